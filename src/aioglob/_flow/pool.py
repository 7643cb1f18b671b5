"""A bounded pool of reader threads that gives its jobs fair turns.

The threads are daemons of its own, started on demand, so one that is stuck on a hung mount blocks neither
the caller nor the interpreter's exit. A worker runs one slice of a job and never waits for a consumer.
"""

import heapq
import itertools
import os
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable

from aioglob._errors import ScannerClosedError
from aioglob._flow.throttle import WINDOW, Throttle

IDLE_SECONDS = 10.0

# The job with the least work behind and before it goes first, so a narrow query passes wide ones. Work is
# counted from a clock that slowly follows it, and only so far, so new jobs cannot starve an old one.
_MOST_AHEAD = 0.05  # seconds
_CLOCK_RATE = 0.25
_WAITING_COST = 0.1  # of the time spent waiting, which is mostly for the GIL and no fault of the job's

Commit = Callable[[], None]
Slice = Callable[[], Commit]
"""Runs without the pool's lock, and returns what is then to be done with it."""


class Job(ABC):
    """Work that is done in slices. The pool's lock guards its state."""

    def __init__(self, pool: "Pool", timeout: float | None) -> None:
        self.pool = pool
        self.process = os.getpid()
        self.began = time.monotonic()
        self.deadline = None if timeout is None else self.began + timeout
        self.is_stopped = False
        """Anyone may set this, without the lock: a finalizer can run on a thread that holds it."""
        self.is_done = False
        self.error: BaseException | None = None
        self.waiter: Callable[[], None] | None = None
        self.is_queued = False
        self.served = 0.0

    @abstractmethod
    def has_work(self) -> bool: ...

    @abstractmethod
    def take(self) -> Slice: ...

    def backlog(self) -> float:
        """Seconds of work that are known to lie ahead."""
        return 0.0

    def has_news(self) -> bool:
        return self.is_done or self.is_stopped

    def is_late(self) -> bool:
        return self.deadline is not None and time.monotonic() >= self.deadline

    def finish(self, error: BaseException | None = None) -> None:
        if not self.is_done:
            self.is_done, self.error = True, error

    def notify(self) -> None:
        if (waiter := self.waiter) and self.has_news():
            self.waiter = None
            try:
                waiter()
            except RuntimeError:  # its event loop has closed
                self.is_stopped = True

    def is_runnable(self) -> bool:
        return not (self.is_stopped or self.is_done or self.is_late()) and self.has_work()


class Pool:
    def __init__(self, workers: int, cores: int) -> None:
        self._workers = workers
        self._cores = cores
        self._is_closed = False
        self._reset()
        _pools.add(self)

    def _reset(self) -> None:
        self.lock = threading.Lock()
        self._call = threading.Condition(self.lock)
        self._throttle = Throttle(self._cores, self._workers)
        self._jobs: weakref.WeakSet[Job] = weakref.WeakSet()
        self._queue: list[tuple[float, int, Job]] = []
        self._tickets = itertools.count()
        self._clock = 0.0
        self._threads: set[threading.Thread] = set()
        self._running = 0
        self._has_lookout = False

    def submit(self, job: Job) -> None:
        with self.lock:
            if self._is_closed:
                raise ScannerClosedError("the scanner is closed")
            self._jobs.add(job)
            self.resume(job)

    def resume(self, job: Job) -> None:
        """Schedule a job that may have work again. The caller holds the lock."""
        if self._enqueue(job):
            if not self._running:
                self._throttle.restart(time.monotonic())
            self._call_a_worker()

    def _enqueue(self, job: Job) -> bool:
        if job.is_queued or not job.is_runnable():
            return False
        job.is_queued = True
        job.served = min(max(job.served, self._clock), self._clock + _MOST_AHEAD)
        heapq.heappush(self._queue, (job.served + min(job.backlog(), _MOST_AHEAD), next(self._tickets), job))
        return True

    def _call_a_worker(self) -> None:
        # Even when the throttle admits no more, one idle worker keeps watch in case the others hang.
        if self._running >= self._throttle.width and self._has_lookout:
            return
        if len(self._threads) > self._running:
            self._call.notify()
        elif len(self._threads) < self._workers:
            thread = threading.Thread(target=self._work, name="aioglob-reader", daemon=True)
            try:
                thread.start()
            except RuntimeError:
                if not self._threads:
                    raise
            else:
                self._threads.add(thread)

    def _work(self) -> None:
        with self.lock:
            while self._await_turn():
                self._run_next()
            self._threads.discard(threading.current_thread())

    def _await_turn(self) -> bool:
        while not self._is_closed:
            if self._queue and self._throttle.admits(self._running, time.monotonic()):
                return True
            if self._queue and not self._has_lookout:
                self._has_lookout = True
                self._call.wait(WINDOW)
                self._has_lookout = False
            elif not self._call.wait(IDLE_SECONDS) and not self._queue:
                break
        return False

    def _run_next(self) -> None:
        job = heapq.heappop(self._queue)[2]
        job.is_queued = False
        if not job.is_runnable():
            return
        work = job.take()
        self._running += 1
        self._enqueue(job)
        if self._queue:
            self._call_a_worker()
        began, cpu_before = time.monotonic(), time.thread_time()
        self.lock.release()
        try:
            try:
                commit = work()
            finally:
                cpu, elapsed = time.thread_time() - cpu_before, time.monotonic() - began
                self.lock.acquire()
                self._running -= 1
            commit()
        except Exception as error:
            job.finish(error)
        self._throttle.record(cpu)
        cost = cpu + _WAITING_COST * max(0.0, elapsed - cpu)
        job.served += cost
        self._clock += _CLOCK_RATE * cost / (len(self._queue) + self._running + 1)
        job.notify()
        self._enqueue(job)

    def close(self) -> list[threading.Thread]:
        """Fail the unfinished jobs, and tell the threads to end. Returns them."""
        with self.lock:
            self._is_closed = True
            for job in self._jobs:
                job.finish(ScannerClosedError("the scanner was closed before the query finished"))
                job.notify()
            self._queue.clear()
            self._call.notify_all()
            return list(self._threads)


_pools: "weakref.WeakSet[Pool]" = weakref.WeakSet()


def _restart_all() -> None:
    for pool in _pools:
        pool._reset()


os.register_at_fork(after_in_child=_restart_all)
