"""Says which file system a path is on, and so whether it can be trusted to show its changes or may hang."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from aioglob._fs.paths import as_folder, parent_of
from aioglob._fs.reader import Reader

TABLE_FILE = "/proc/self/mountinfo"

# Every change to these passes through this kernel. No other kind is known to be sound: NFS answers stat
# from a cache of its own for up to a minute, and FUSE, SMB and FAT may not move a folder's times at all.
_LOCAL_KINDS = {"bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}
_NETWORK_KINDS = ("fuse", "nfs", "cifs", "smb", "9p", "virtiofs", "autofs", "ceph", "lustre", "gpfs", "afs")
_MOST_TABLE_BYTES = 256 * 2**20
_OCTAL = re.compile(rb"\\([0-3][0-7]{2})")


class Mount(NamedTuple):
    """One line of the mount table."""

    point: str
    """The folder that it is mounted on."""
    is_local: bool
    source: tuple[bytes, ...]
    """What is mounted there. It only serves to tell one mount from another."""


class Mounts:
    """The mount table at one moment. Where there is none, no path is local and no mount is known."""

    def __init__(self, table: bytes) -> None:
        self._by_point: dict[str, Mount] = {}
        self.has_network_mounts = False
        """Some mount is served by another process or machine, which may stop answering."""
        for line in table.split(b"\n")[:-1]:
            fields = line.split(b" ")
            point = as_folder(os.fsdecode(_OCTAL.sub(lambda digits: bytes([int(digits[1], 8)]), fields[4])))
            kind = os.fsdecode(fields[fields.index(b"-", 6) + 1])
            self.has_network_mounts |= kind.startswith(_NETWORK_KINDS)
            # Of two mounts at one point, the later covers the earlier.
            self._by_point[point] = Mount(point, kind in _LOCAL_KINDS, tuple(fields[:4]))

    def holding(self, path: str) -> Mount | None:
        """The mount that a real path is on."""
        folder = as_folder(path)
        while folder and folder not in self._by_point:
            folder = parent_of(folder)
        return self._by_point.get(folder)

    def is_local(self, path: str) -> bool:
        """Whether stat and inotify can be trusted to show every change to a real path."""
        mount = self.holding(path)
        return mount is not None and mount.is_local

    def below(self, folders: Iterable[str]) -> frozenset[Mount]:
        """The mounts that lie inside any of the folders."""
        tops = tuple(folders)
        return frozenset(each for point, each in self._by_point.items() if point.startswith(tops) and point not in tops)


_parsed = lru_cache(maxsize=1)(Mounts)


def read_mounts(reader: Reader) -> Mounts:
    """Read the table afresh. This never waits for any of the mounts."""
    (table,) = reader.read_files([TABLE_FILE], _MOST_TABLE_BYTES)
    return _parsed(b"" if table.error else table.content)
