"""Says which file system a path is on, and so whether it can be trusted to show its changes or may hang.

*Lanes* keep the work on each file system apart, so that a mount which hangs holds up only its own folders.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from aioglob._fs.paths import as_folder, names_of, parent_of
from aioglob._fs.reader import Reader
from aioglob._fs.volumes import Volume, list_volumes
from aioglob._match.names import fold

TABLE_FILE = "/proc/self/mountinfo"

# Every change to these passes through this kernel. No other kind is known to be sound: NFS answers stat
# from a cache of its own for up to a minute, and FUSE, SMB and FAT may not move a folder's times at all.
_LOCAL_KINDS = {"apfs", "bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "hfs", "overlay", "tmpfs", "xfs", "zfs"}
_NETWORK_KINDS = (
    *("fuse", "nfs", "cifs", "smb", "9p", "virtiofs", "autofs", "ceph", "lustre", "gpfs", "afs"),
    *("afpfs", "webdav", "ftp", "macfuse", "osxfuse"),  # These are macOS's own.
)
_MOST_TABLE_BYTES = 256 * 2**20
_MOST_LINKS = 40
"""The kernel follows no more in one path."""
_OCTAL = re.compile(rb"\\([0-3][0-7]{2})")


class Mount(NamedTuple):
    """One file system, at one place."""

    point: str
    """The folder that it is mounted on."""
    kind: str
    source: tuple[bytes, ...]
    """What is mounted there. It only serves to tell one mount from another."""
    number: bytes = b""
    parent: bytes = b""
    """The number of the mount that holds `point`. Only Linux has numbers."""

    @property
    def is_local(self) -> bool:
        """Whether every change to it passes through this kernel."""
        return self.kind in _LOCAL_KINDS


class Lane(NamedTuple):
    """The folders of one remote mount, or else those of one root. A slice of work never mixes lanes."""

    path: str
    """The mount point or the root."""
    is_remote: bool = False
    """It is a mount that is not known to be local, such as NFS or FUSE, and so it may hang."""
    is_local: bool = False
    """It is known to be on a local disk. Where the mounts are unknown, as on Windows, a lane is neither."""

    @property
    def shows_changes(self) -> bool:
        """Whether stat and any inotify are sure to show every change, so that what was read may be kept."""
        return self.is_local

    @property
    def has_stable_inodes(self) -> bool:
        """Whether a file keeps its inode. FUSE, FAT and some shares give it another once they have forgotten it."""
        return self.is_local

    @property
    def has_true_times(self) -> bool:
        """Whether an mtime tells how long a file has been quiet. A server's clock may be behind this one."""
        return self.is_local


NO_LANE = Lane("")
"""For work that does not touch the searched folders."""


def _uncovered(mounts: list[Mount]) -> dict[str, Mount]:
    """The mounts that paths lead to, by their points. The table also lists those that another one covers."""
    numbers = {mount.number for mount in mounts}
    children: defaultdict[bytes, dict[str, Mount]] = defaultdict(dict)
    for mount in mounts:
        is_top = mount.parent not in numbers or mount.parent == mount.number
        children[b"" if is_top else mount.parent][mount.point] = mount
    by_point, parents = {}, [b""]
    for parent in parents:
        siblings = children.pop(parent, {})
        for point, mount in siblings.items():
            above = parent_of(point)
            while above and above not in siblings:
                above = parent_of(above)
            if above in ("", "/"):  # A mount over `/` covers nothing, since paths start below it.
                by_point[point] = mount
                parents.append(mount.number)
    return by_point


def _mounts_in(table: bytes) -> dict[str, Mount]:
    """The mounts of Linux's table, by their points."""
    mounts = []
    for line in table.split(b"\n")[:-1]:
        fields = line.split(b" ")
        point = as_folder(os.fsdecode(_OCTAL.sub(lambda digits: bytes([int(digits[1], 8)]), fields[4])))
        kind = os.fsdecode(fields[fields.index(b"-", 6) + 1])
        mounts.append(Mount(point, kind, source=tuple(fields[2:4]), number=fields[0], parent=fields[1]))
    return _uncovered(mounts)


def _mounts_among(volumes: Sequence[Volume]) -> dict[str, Mount]:
    """The mounts of a list of volumes, by their folded points."""
    by_point: dict[str, Mount] = {}
    for point, kind, device in volumes:
        mount, folded = Mount(point, kind, source=(os.fsencode(device),)), fold(point)
        if not mount.is_local:  # The list does not say which mounts are covered, and none must pass for local.
            by_point = {other: by_point[other] for other in by_point if not other.startswith(folded)}
        by_point[folded] = mount
    return by_point


class Mounts:
    """The mounts at one moment, from Linux's table or else from `volumes`. With neither, no path is local."""

    def __init__(self, table: bytes, volumes: Sequence[Volume] = ()) -> None:
        self._by_point = _mounts_among(volumes) if volumes else _mounts_in(table)
        self._ignores_case = bool(volumes)
        """On macOS `/volumes/nas` leads to the share at `/Volumes/NAS`, and must not pass for a local folder."""
        self._has_network_mounts = any(mount.kind.startswith(_NETWORK_KINDS) for mount in self._by_point.values())
        """Some mount is served by another process or machine, which may stop answering."""

    def holding(self, path: str) -> Mount | None:
        """The mount that a real path is on."""
        folder = as_folder(fold(path) if self._ignores_case else path)
        while folder and folder not in self._by_point:
            folder = parent_of(folder)
        return self._by_point.get(folder)

    def _is_local(self, path: str) -> bool:
        mount = self.holding(path)
        return mount is not None and mount.is_local

    def lane(self, real: str, root: str) -> Lane:
        """The lane of a real path that is reached from a root."""
        mount = self.holding(real)
        if mount is None:
            return Lane(root)
        return Lane(root, is_local=True) if mount.is_local else Lane(mount.point, is_remote=True)

    def lane_to(self, path: str, root: str) -> Lane:
        """The lane in which a path may be looked at, wherever its links lead. This touches no remote mount.

        It follows the path one name at a time, and takes the names on a remote mount as they are spelled.
        """
        if not self._has_network_mounts:
            return self.lane(path, root)
        folder, names, links = "/", list(reversed(names_of(path))), 0
        while names and links <= _MOST_LINKS:
            name = names.pop()
            if name == ".." and not self._is_local(folder):
                break
            if name in (".", ".."):
                folder = folder if name == "." else parent_of(folder) or "/"
            elif not self._is_local(folder + name):
                folder = f"{folder}{name}/"
            else:
                try:
                    target = os.readlink(folder + name)
                except (OSError, ValueError):
                    folder = f"{folder}{name}/"
                else:
                    folder, links = "/" if target.startswith("/") else folder, links + 1
                    names += reversed(names_of(target))
        return self.lane(folder, root)

    def may_hang(self, path: str) -> bool:
        """Whether looking at a path could wait for a server. This touches no remote mount."""
        return self._has_network_mounts and self.lane_to(path, path).is_remote

    def points_below(self, folders: Iterable[str]) -> frozenset[str]:
        """The mount points that lie inside any of the folders, spelled as those are."""
        tops = tuple(folders)
        if not self._ignores_case:
            return frozenset(point for point in self._by_point if point.startswith(tops) and point not in tops)
        return frozenset(
            top + mount.point.split("/", top.count("/"))[-1]
            for top, folded_top in zip(tops, map(fold, tops), strict=True)
            for folded, mount in self._by_point.items()
            if folded.startswith(folded_top)
        ).difference(tops)

    def around(self, folders: Collection[str]) -> frozenset[Mount | None]:
        """The mounts that some folders are on, and those that lie inside them."""
        return frozenset(map(self.holding, self.points_below(folders).union(folders)))

    def differs_from(self, earlier: "Mounts", folders: Collection[str]) -> bool:
        """Whether a mount has come or gone at or below one of some folders."""
        return self is not earlier and self.around(folders) != earlier.around(folders)


_parsed = lru_cache(maxsize=1)(Mounts)


def read_mounts(reader: Reader) -> Mounts:
    """Read the table afresh. This never waits for any of the mounts."""
    (table,) = reader.read_files([TABLE_FILE], _MOST_TABLE_BYTES)
    return _parsed(b"", list_volumes()) if table.error else _parsed(table.content)
