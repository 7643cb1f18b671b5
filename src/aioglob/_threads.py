"""The system's own threads and locks, and state that belongs to one process.

gevent and eventlet replace the contents of `threading` and `_thread` with greenlets, before or after
aioglob is imported. Disk reads need real threads, and a lock of one kind cannot wake a thread of the other.
So aioglob takes both from a private copy of the built-in module, which nobody has patched.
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

_MOMENT = 0.002
"""The seconds between two looks at threads that are ending."""

_shared_locks: list[Any] = []
_this_thread = _thread._local()
_background_work: set[object] = set()


class SharedLock(_thread.RLock):  # type: ignore[misc]  # The type stubs call it final, but it is not.
    """A lock that every query of the process needs. It knows its holder, for `must_work_alone`."""

    def __init__(self) -> None:
        _shared_locks.append(self)

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        """Take the lock, and leave it free if that is interrupted.

        Python raises `KeyboardInterrupt` just as a built-in returns, before the caller's `try` has begun. In 3.14 it
        does that to `with` too. A program that went on after Ctrl-C would then have locked out its other threads.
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
    the garbage collector strikes. And once the interpreter is finalizing, the threads are gone, perhaps with a lock.
    """
    if sys.is_finalizing() or hasattr(_this_thread, "is_ours"):
        return True
    return any(lock._is_owned() for lock in _shared_locks)


def may_fork_without_hooks() -> bool:
    """Whether this is the process that uWSGI forks its workers from, which it does without Python's hooks.

    A thread that waits for the GIL at that moment stays a waiter in the child, and the child then hangs. So no
    thread may outlive a call here. A query can't wait for its workers, so it has none.
    """
    uwsgi: Any = sys.modules.get("uwsgi")
    if not hasattr(uwsgi, "masterpid"):
        return False
    # Mules and spoolers are worker 0 too. Without a master, the first process becomes worker 1 once it has forked.
    return uwsgi.worker_id() == 0 and uwsgi.masterpid() in (0, os.getpid())


def start_thread(function: Callable[[], None]) -> None:
    """Start a thread that does not hold up the interpreter's exit. It raises `RuntimeError` if it cannot."""

    def run() -> None:
        _this_thread.is_ours = True
        function()

    _thread.start_new_thread(run, ())


def run_in_the_background(function: Callable[[], None]) -> None:
    """Have another thread call a function that may block or take shared locks, and don't wait for it.

    This is for a finalizer, which may run on an event loop or under any lock, and in which Python drops a Ctrl-C.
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
    """Wait for at most so long until some threads say that they end, and then for the few steps that they have left."""
    deadline = time.monotonic() + seconds
    while are_running() and time.monotonic() < deadline:
        block_for(_MOMENT)
    block_for(_MOMENT)


def has_gil() -> bool:
    """Whether the GIL is on. Importing any extension can turn it on in a free-threaded build, so ask each time."""
    return sys.version_info < (3, 13) or sys._is_gil_enabled()


def let_others_run() -> None:
    """Release the GIL for long enough that a waiting thread takes it, which a sleep of 0 need not be."""
    block_for(1e-6)


class Breaks:
    """Gives the event loop its turn during a long stretch of Python. Make one when the stretch begins."""

    def __init__(self) -> None:
        self._due = time.monotonic() + PYTHON_SECONDS

    def take_if_due(self) -> None:
        """Let other threads run, if this thread has held the GIL for long enough."""
        if time.monotonic() > self._due:
            if has_gil():
                let_others_run()
            self._due = time.monotonic() + PYTHON_SECONDS


def uses_greenlets() -> bool:
    """Whether the application has been patched, so that `time.sleep` lets its other greenlets run."""
    # Tools that look for blocking calls replace it too.
    return not isinstance(time.sleep, BuiltinFunctionType) and ("gevent" in sys.modules or "eventlet" in sys.modules)


class Signal:
    """Happens once, and wakes the threads that wait for it."""

    def __init__(self) -> None:
        self._lock = new_lock()
        self._lock.acquire()

    def send(self) -> None:
        """Wake the waiters. Any thread may call this, any number of times."""
        with suppress(RuntimeError):  # It has been sent already.
            self._lock.release()

    def wait(self, seconds: float | None = None) -> bool:
        """Block until the signal is sent or the time is up. True means that it was sent."""
        is_sent = self._lock.acquire(timeout=-1 if seconds is None else max(0.0, seconds))
        if is_sent:
            self.send()  # This passes it on to the next waiter.
        return is_sent


class Quota:
    """An atomic counter that stops at a limit. Its lock is the innermost of all."""

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._lock = new_lock()
        self._claimed = 0

    def claim(self, wanted: int) -> int:
        """Take up to `wanted` places, and say how many were left to take."""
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

    A child inherits locks that nobody will release and descriptors that its parent still reads. It is
    recognised by its process id, because uWSGI forks without running Python's hooks. Two threads may both
    make a value, but they get the same one, so making it must have no side effect.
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
            for other in [other for other in list(self._by_process) if other != process]:
                self._by_process.pop(other, None)
        return value
