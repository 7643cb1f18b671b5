"""The system's own threads and locks, and state that belongs to one process.

gevent and eventlet replace the contents of `threading` and `_thread` with greenlets, before or after
aioglob is imported. Disk reads need real threads, and a lock of one kind cannot wake a thread of the other.
So aioglob takes threads and locks from a private copy of the built-in module, which nobody has patched.
"""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import BuiltinImporter
from importlib.util import module_from_spec
from types import BuiltinFunctionType
from typing import TYPE_CHECKING, Any, Generic, TypeVar

T = TypeVar("T")

if TYPE_CHECKING:
    import _thread
else:
    _thread = module_from_spec(BuiltinImporter.find_spec("_thread"))
    BuiltinImporter.exec_module(_thread)

Lock = _thread.LockType
new_lock = _thread.allocate_lock

PYTHON_SECONDS = 0.002
"""How long a worker should hold the GIL before it gives the event loop a turn."""

_POLL_SECONDS = 0.002
"""The pause between two checks whether some threads have ended."""

_shared_locks: list[Any] = []
_this_thread = _thread._local()
_background_work: set[object] = set()


class SharedLock(_thread.RLock):  # type: ignore[misc]  # The type stubs call RLock final, but it is not.
    """A lock that every query of the process needs. It knows which thread holds it, which `must_work_alone` asks."""

    def __init__(self) -> None:
        _shared_locks.append(self)

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        """Take the lock. If the call is interrupted, the lock is left free.

        Python can raise `KeyboardInterrupt` just as a built-in returns, before the caller's `try` has begun. In 3.14
        that can also happen to a `with` statement. A program that went on after Ctrl-C would then keep the lock for
        ever, and block its other threads.
        """
        try:
            return super().acquire(blocking, timeout)
        except BaseException:
            if self._is_owned():  # type: ignore[attr-defined]
                self.release()
            raise

    __enter__ = acquire


def must_work_alone() -> bool:
    """Whether the calling thread could wait for ever if it waited for aioglob's threads or shared locks.

    The application's code can run in the midst of aioglob's: a log handler on a worker, or a `__del__` wherever
    the garbage collector runs. And once the interpreter is finalizing, aioglob's threads are gone, and may have
    left a lock held.
    """
    if sys.is_finalizing() or hasattr(_this_thread, "is_ours"):
        return True
    return any(lock._is_owned() for lock in _shared_locks)


def may_fork_without_hooks() -> bool:
    """Whether this is the process from which uWSGI forks its workers. uWSGI forks without running Python's hooks.

    A thread that waits for the GIL during the fork stays a waiter in the child, and the child then hangs. So in this
    process no thread may outlive a call. A query can't wait for its threads to end, so it starts none.
    """
    uwsgi: Any = sys.modules.get("uwsgi")
    if not hasattr(uwsgi, "masterpid"):
        return False
    # Mules and spoolers are worker 0 too. Without a master, the first process becomes worker 1 once it has forked.
    return uwsgi.worker_id() == 0 and uwsgi.masterpid() in (0, os.getpid())


def start_thread(function: Callable[[], None]) -> None:
    """Start a thread that does not hold up the interpreter's exit. Raise `RuntimeError` if no thread can start."""

    def run() -> None:
        _this_thread.is_ours = True
        function()

    _thread.start_new_thread(run, ())


def run_in_the_background(function: Callable[[], None]) -> None:
    """Have another thread call a function that may block or take shared locks, and don't wait for the call.

    This is for finalizers. A finalizer may run on an event loop or under any lock, and Python drops a Ctrl-C that
    arrives during a finalizer.
    """

    def run() -> None:
        try:
            function()
        finally:
            _background_work.discard(run)

    if may_fork_without_hooks() and not must_work_alone():
        function()
    elif not sys.is_finalizing():
        _background_work.add(run)
        try:
            start_thread(run)
        except RuntimeError:  # The interpreter is exiting, and will release everything.
            _background_work.discard(run)


def has_background_work() -> bool:
    """Whether a thread from `run_in_the_background` is still at work."""
    return bool(_background_work)


def finalizer(method: Callable[[T], None]) -> Callable[[T], None]:
    """Make a `__del__` do nothing at exit. The modules may be empty by then, and the system releases everything."""
    is_finalizing = sys.is_finalizing

    def run(self: T) -> None:
        if not is_finalizing():
            method(self)

    return run


def block_for(seconds: float) -> None:
    """Sleep without the GIL. Unlike `time.sleep`, this never switches to another greenlet."""
    if sys.is_finalizing():  # No other thread runs any more, and from 3.15 on Python refuses to wait.
        return
    lock = new_lock()
    lock.acquire()
    lock.acquire(timeout=seconds)


def let_threads_end(are_running: Callable[[], bool], seconds: float) -> None:
    """Wait until `are_running` gives False, but for at most `seconds`."""
    deadline = time.monotonic() + seconds
    while are_running() and time.monotonic() < deadline:
        block_for(_POLL_SECONDS)
    block_for(_POLL_SECONDS)  # A thread has a few steps left after it says that it ends.


def has_gil() -> bool:
    """Whether the GIL is on. In a free-threaded build, importing an extension can turn it on, so ask each time."""
    return sys.version_info < (3, 13) or sys._is_gil_enabled()


def let_others_run() -> None:
    """Release the GIL for long enough that a waiting thread takes it. A sleep of 0 seconds may be too short."""
    block_for(1e-6)


class Breaks:
    """Gives the event loop its turn during a long stretch of Python. Create it when the stretch begins."""

    def __init__(self) -> None:
        self._due = time.monotonic() + PYTHON_SECONDS

    def take_if_due(self) -> None:
        """Let other threads run, if this thread has held the GIL for long enough."""
        if time.monotonic() > self._due:
            if has_gil():
                let_others_run()
            self._due = time.monotonic() + PYTHON_SECONDS


def uses_greenlets() -> bool:
    """Whether gevent or eventlet has patched the application, so that `time.sleep` lets other greenlets run."""
    is_patched = not isinstance(time.sleep, BuiltinFunctionType)
    # Tools that look for blocking calls also replace `time.sleep`.
    return is_patched and ("gevent" in sys.modules or "eventlet" in sys.modules)


class Signal:
    """An event that happens once, and wakes all the threads that wait for it."""

    def __init__(self) -> None:
        self._lock = new_lock()
        self._lock.acquire()

    def send(self) -> None:
        """Wake the waiters. Any thread may call this, any number of times."""
        with suppress(RuntimeError):  # The signal has been sent already.
            self._lock.release()

    def wait(self, seconds: float | None = None) -> bool:
        """Block until the signal is sent or the time is up. True means that it was sent."""
        is_sent = self._lock.acquire(timeout=-1 if seconds is None else max(0.0, seconds))
        if is_sent:
            self.send()  # This passes the signal on to the next waiter.
        return is_sent


class Quota:
    """An atomic counter that stops at a limit. No other lock is ever taken while its lock is held."""

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._lock = new_lock()
        self._claimed = 0

    def claim(self, wanted: int) -> int:
        """Take up to `wanted` places, and return how many were granted."""
        if self._limit is None:
            return wanted
        with self._lock:
            granted = min(wanted, self._limit - self._claimed)
            self._claimed += granted
            return granted

    def is_spent(self) -> bool:
        """Whether every place has been taken."""
        return self._claimed == self._limit


class PerProcess(Generic[T]):
    """A value that is made on first use, and made anew in a forked child.

    A child inherits locks that nobody will release, and descriptors that its parent still reads. The child is
    recognised by its process id, because uWSGI forks without running Python's hooks. Two threads may both call
    `make`, and then both get the same one of the two values. So `make` must have no side effect.
    """

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._by_process: dict[int, T] = {}

    def get(self) -> T:
        """This process's value."""
        process = os.getpid()
        value = self._by_process.get(process)
        if value is None:
            value = self._by_process.setdefault(process, self._make())
            for other_process in list(self._by_process):
                if other_process != process:
                    self._by_process.pop(other_process, None)
        return value
