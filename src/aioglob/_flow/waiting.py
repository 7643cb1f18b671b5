"""Waits for a job's news, on any event loop or on a plain thread."""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

import anyio
import anyio._backends._asyncio  # anyio would import it in the first query, on the loop, for 20 ms
import anyio.lowlevel

from aioglob._errors import ScannerClosedError
from aioglob._flow.pool import Commit, Job, Pool, Slice

T = TypeVar("T")


def check_process(job: Job) -> None:
    if job.process != os.getpid():
        raise ScannerClosedError("this query began before a fork, and goes on only in the parent process")


def _must_wait(job: Job, waiter: Callable[[], Any]) -> bool:
    check_process(job)
    with job.pool.lock:
        if job.has_news() or job.is_late():
            return False
        job.waiter = waiter
        job.pool.resume(job)  # a job that had run far enough ahead is wanted again
        return True


def _time_left(job: Job) -> float | None:
    return None if job.deadline is None else min(job.deadline - time.monotonic(), 86400)


async def wait(job: Job) -> None:
    """Return when the job has news or its deadline has passed. Always a checkpoint."""
    await anyio.lowlevel.checkpoint()
    loop: Any = anyio.lowlevel.current_token().native_token
    # anyio's own call from a thread waits for the loop, and a worker must never do that.
    call_soon = loop.call_soon_threadsafe if isinstance(loop, asyncio.AbstractEventLoop) else loop.run_sync_soon
    while _must_wait(job, partial(call_soon, (event := anyio.Event()).set)):
        with anyio.move_on_after(_time_left(job)):
            await event.wait()


def wait_sync(job: Job) -> None:
    while _must_wait(job, (event := threading.Event()).set):
        event.wait(_time_left(job))


class _Call(Job, Generic[T]):
    def __init__(self, pool: Pool, function: Callable[[], T]) -> None:
        super().__init__(pool, None)
        self._function = function
        self._is_taken = False

    def has_work(self) -> bool:
        return not self._is_taken

    def take(self) -> Slice:
        self._is_taken = True
        return self._run

    def _run(self) -> Commit:
        self.value = self._function()
        return self.finish


async def call(pool: Pool, function: Callable[[], T]) -> T:
    """Run one blocking function on the pool."""
    job = _Call(pool, function)
    try:
        pool.submit(job)
        await wait(job)
    finally:
        job.is_stopped = True
    if job.error:
        raise job.error
    return job.value
