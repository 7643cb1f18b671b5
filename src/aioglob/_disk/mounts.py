"""Says how far a path's file system can be trusted to show its changes."""

import os
import re
from collections.abc import Sequence
from enum import Enum, auto

from aioglob._disk.files import as_folder


class Trust(Enum):
    EVENTS = auto()  # local: every change passes through this kernel
    TIMES = auto()  # changes move a folder's times, but may come from another machine
    NOTHING = auto()  # FUSE, /proc, FAT and whatever else is not known to be better


_LOCAL = ("bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs")
_TRUST = dict.fromkeys(_LOCAL, Trust.EVENTS) | dict.fromkeys(("nfs", "nfs4"), Trust.TIMES)
_OCTAL = re.compile(rb"\\([0-3][0-7]{2})")


def read_table() -> bytes | None:
    """The mount table: None where there is none, and empty, which trusts nothing, if it can't be read."""
    try:
        with open("/proc/self/mountinfo", "rb", buffering=0) as table:
            return table.readall()
    except FileNotFoundError:
        return None
    except OSError:
        return b""


class Mounts:
    def __init__(self, table: bytes | None, roots: Sequence[str]) -> None:
        self._otherwise = Trust.TIMES if table is None else Trust.NOTHING
        mounts = []
        for line in (table or b"").split(b"\n")[:-1]:
            fields = line.split(b" ")
            point = as_folder(os.fsdecode(_OCTAL.sub(lambda digits: bytes([int(digits[1], 8)]), fields[4])))
            kind = os.fsdecode(fields[fields.index(b"-", 6) + 1])
            mounts.append((point, _TRUST.get(kind, Trust.NOTHING), tuple(fields[:4])))
        # The deepest mount point decides, and of two at one point, the later.
        self._all = sorted(mounts, key=lambda mount: len(mount[0]))[::-1]
        self._roots = tuple(roots)
        self.near_roots = [
            mount for mount in self._all if any(r.startswith(mount[0]) or mount[0].startswith(r) for r in roots)
        ]

    def trust(self, real_path: str) -> Trust:
        for point, trust, _ in self.near_roots if real_path.startswith(self._roots) else self._all:
            if real_path.startswith(point):
                return trust
        return self._otherwise
