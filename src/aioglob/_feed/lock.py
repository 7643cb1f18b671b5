"""The feed's lock.

The holder of this lock must take no other lock, and that includes the locks of log handlers. So a message that is
logged under the lock is written only once the lock is released.
"""

import logging
import sys
from collections.abc import Callable
from functools import partial

from aioglob._model import logger
from aioglob._threads import SharedLock


class FeedLock:
    """A lock whose holder can put calls off until the lock is released."""

    def __init__(self) -> None:
        self._lock = SharedLock()
        self._put_off: list[Callable[[], None]] = []

    def once_released(self, function: Callable[[], None]) -> None:
        """Have the holder call a function as soon as it has released the lock."""
        self._put_off.append(function)

    def log(self, message: str, *arguments: object, level: int = logging.DEBUG) -> None:
        """Log a message once the lock is released. Above debug level, the exception being handled is logged with it."""
        if logger.isEnabledFor(level):
            error = sys.exception() if level > logging.DEBUG else None
            self.once_released(partial(logger.log, level, message, *arguments, exc_info=error))

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        put_off = self._put_off
        self._put_off = []
        self._lock.release()
        for function in put_off:
            function()
