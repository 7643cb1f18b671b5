"""Checks the options of `watch`, and makes the watch."""

from functools import partial

from aioglob._fs.reader import Reader
from aioglob._model import checks
from aioglob._runtime.job import Owner
from aioglob._walk.policy import Query
from aioglob._watch.stream import Watch, WatchSettings
from aioglob._watch.tracker import Tracker


def new_watch(
    query: Query,
    owner: Owner,
    reader: Reader,
    max_watches: int,
    *,
    initial: bool,
    since: bytes | None,
    settle: float,
    poll_interval: float,
) -> Watch:
    """Make a watch, which does nothing until it is entered or iterated over."""
    if since is not None and not isinstance(since, bytes | bytearray | memoryview):
        raise TypeError(f"since must be the bytes of a checkpoint, not {type(since).__name__}")
    settings = WatchSettings(
        checks.flag("initial", initial),
        None if since is None else bytes(since),
        checks.interval("poll_interval", poll_interval),
    )
    query = query._replace(options=query.options._replace(stat=True))
    return Watch(partial(Tracker, query, reader, max_watches, checks.seconds("settle", settle)), owner, settings)
