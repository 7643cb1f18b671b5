"""The interface that both readers share, and the choice between them."""

import os
import sys
from contextlib import suppress
from typing import NamedTuple, Protocol

from aioglob._disk import scandir
from aioglob._disk.files import Signature


class Calls(Protocol):
    """Each call takes folder paths and answers for each, with an errno where it fails.

    A folder is opened only if no part of its path is a link, so a swap in mid-scan cannot lead outside.
    """

    def list_folders(self, paths: list[str], /) -> list[str | int]:
        """Whole listings, in the form that `visibility` describes."""

    def list_and_sign(self, paths: list[str], /) -> list[tuple[str, Signature] | int]:
        """Listings, each with the signature that its folder had before it was read."""

    def sign_folders(self, paths: list[str], /) -> list[Signature | int]: ...

    def stat_names(self, paths: list[str], names: list[str], /) -> list[tuple[list[int], list[float]] | int]:
        """Sizes and mtimes of each folder's slash-separated names. A negative size is an errno."""


class Reader(NamedTuple):
    name: str
    calls: Calls
    cores: int
    """How many threads it can keep busy when the disk answers at once."""


CPUS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_USEFUL_CORES = min(CPUS, 4)  # past that, the Python part of each slice is the bottleneck
HAS_GIL: bool = getattr(sys, "_is_gil_enabled", lambda: True)()

READERS = {"scandir": Reader("scandir", scandir, 1 if HAS_GIL else _USEFUL_CORES)}
with suppress(ImportError):
    from aioglob._disk import _native

    READERS["native"] = Reader("native", _native, _USEFUL_CORES)


def chosen_reader() -> Reader:
    name = os.environ.get("AIOGLOB_READER") or ("native" if "native" in READERS else "scandir")
    if name not in READERS:
        raise ValueError(f"AIOGLOB_READER is {name!r}, but this installation has: {', '.join(READERS)}")
    return READERS[name]
