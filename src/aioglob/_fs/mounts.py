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

# Every change to these kinds passes through this kernel. No other kind is known to show all changes: NFS answers stat
# from a cache of its own for up to a minute, and FUSE, SMB and FAT may not move a folder's times at all.
_LOCAL_KINDS = {"apfs", "bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "hfs", "overlay", "tmpfs", "xfs", "zfs"}
_NETWORK_KINDS = (
    *("fuse", "nfs", "cifs", "smb", "9p", "virtiofs", "autofs", "ceph", "lustre", "gpfs", "afs"),
    *("afpfs", "webdav", "ftp", "macfuse", "osxfuse"),  # These are macOS's own.
)
_MOST_TABLE_BYTES = 256 * 2**20
_MOST_LINKS = 40
"""The kernel follows no more links in one path."""
_OCTAL_ESCAPE = re.compile(rb"\\([0-3][0-7]{2})")
"""Linux's table writes a space in a path as `\\040`."""
_NO_PARENT = b""


class Mount(NamedTuple):
    """One file system, at one place."""

    point: str
    """The folder that the file system is mounted on."""
    kind: str
    source: tuple[bytes, ...]
    """What is mounted there. It only serves to tell one mount from another."""
    number: bytes = b""
    parent: bytes = b""
    """The number of the mount that holds `point`. Only Linux has numbers."""

    @property
    def is_local(self) -> bool:
        """Whether every change to the file system passes through this kernel."""
        return self.kind in _LOCAL_KINDS


class Lane(NamedTuple):
    """The folders of one remote mount, or else the folders of one root. A slice of work never mixes lanes."""

    path: str
    """The mount point or the root."""
    is_remote: bool = False
    """The lane is a mount that is not known to be local, such as NFS or FUSE, and so it may hang."""
    is_local: bool = False
    """The lane is known to be on a local disk. Where the mounts are unknown, as on Windows, both flags are false."""

    @property
    def shows_changes(self) -> bool:
        """Whether stat and inotify are sure to show every change, so that what was read may be kept."""
        return self.is_local

    @property
    def has_stable_inodes(self) -> bool:
        """Whether a file keeps its inode. FUSE, FAT and some shares renumber a file that they have forgotten."""
        return self.is_local

    @property
    def has_true_times(self) -> bool:
        """Whether an mtime tells how long a file has been quiet. A server's clock may be behind this machine's."""
        return self.is_local


NO_LANE = Lane("")
"""For work that does not touch the searched folders."""


def _uncovered(mounts: list[Mount]) -> dict[str, Mount]:
    """The mounts that paths lead to, by their points. Linux's table also lists mounts that another mount covers."""
    numbers = {mount.number for mount in mounts}
    children: defaultdict[bytes, dict[str, Mount]] = defaultdict(dict)
    for mount in mounts:
        has_a_parent = mount.parent in numbers and mount.parent != mount.number
        children[mount.parent if has_a_parent else _NO_PARENT][mount.point] = mount
    by_point = {}
    parents = [_NO_PARENT]
    for parent in parents:  # The list grows as the loop goes down the tree of mounts.
        siblings = children.pop(parent, {})
        for point, mount in siblings.items():
            # A sibling on a folder above covers this mount. A sibling on `/` does not, since paths start below it.
            above = parent_of(point)
            while above and above not in siblings:
                above = parent_of(above)
            if above in ("", "/"):
                by_point[point] = mount
                parents.append(mount.number)
    return by_point


def _mounts_from_table(table: bytes) -> dict[str, Mount]:
    """The mounts in Linux's table, by their points. `man 5 proc` describes the fields of `mountinfo`."""
    mounts = []
    for line in table.split(b"\n")[:-1]:
        fields = line.split(b" ")
        number, parent, device, mounted_folder, escaped_point = fields[:5]
        point = _OCTAL_ESCAPE.sub(lambda escape: bytes([int(escape[1], 8)]), escaped_point)
        kind = fields[fields.index(b"-", 6) + 1]  # A dash ends the optional fields.
        source = (device, mounted_folder)
        mounts.append(Mount(as_folder(os.fsdecode(point)), os.fsdecode(kind), source, number, parent))
    return _uncovered(mounts)


def _mounts_from_volumes(volumes: Sequence[Volume]) -> dict[str, Mount]:
    """The mounts in a list of volumes, by their case-folded points."""
    by_point: dict[str, Mount] = {}
    for volume in volumes:
        mount = Mount(volume.point, volume.kind, source=(os.fsencode(volume.device),))
        folded = fold(volume.point)
        if not mount.is_local:
            # The list does not say which mounts are covered. So drop each earlier mount that this mount may cover,
            # or else a part of a share could pass for local.
            by_point = {point: earlier for point, earlier in by_point.items() if not point.startswith(folded)}
        by_point[folded] = mount
    return by_point


def _link_target(path: str) -> str | None:
    """What a link says, or None if the path is no link or cannot be read."""
    try:
        return os.readlink(path)
    except (OSError, ValueError):
        return None


class Mounts:
    """The mounts at one moment, from Linux's table or else from `volumes`. With neither, no path is local."""

    def __init__(self, table: bytes, volumes: Sequence[Volume] = ()) -> None:
        self._by_point = _mounts_from_volumes(volumes) if volumes else _mounts_from_table(table)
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
        if mount.is_local:
            return Lane(root, is_local=True)
        return Lane(mount.point, is_remote=True)

    def lane_to(self, path: str, root: str) -> Lane:
        """The lane in which a path may be looked at, wherever its links lead. This touches no remote mount.

        The path is followed one name at a time. A name on a remote mount is taken as it is spelled, as if it were
        no link.
        """
        if not self._has_network_mounts:
            return self.lane(path, root)
        folder = "/"
        names_left = list(reversed(names_of(path)))  # The next name is at the end.
        links = 0
        while names_left and links <= _MOST_LINKS:
            name = names_left.pop()
            if name == ".":
                continue
            if name == "..":
                if not self._is_local(folder):
                    break
                folder = parent_of(folder) or "/"
                continue
            target = _link_target(folder + name) if self._is_local(folder + name) else None
            if target is None:
                folder = f"{folder}{name}/"
                continue
            links += 1
            names_left += reversed(names_of(target))
            if target.startswith("/"):
                folder = "/"
        return self.lane(folder, root)

    def may_hang(self, path: str) -> bool:
        """Whether looking at a path could wait for a server. This touches no remote mount."""
        return self._has_network_mounts and self.lane_to(path, path).is_remote

    def points_below(self, folders: Iterable[str]) -> frozenset[str]:
        """The mount points that lie inside any of the folders. Each starts with the given spelling of its folder."""
        tops = tuple(folders)
        if not self._ignores_case:
            return frozenset(point for point in self._by_point if point.startswith(tops) and point not in tops)
        points = set()
        for top in tops:
            folded_top = fold(top)
            for folded_point, mount in self._by_point.items():
                if folded_point.startswith(folded_top):
                    below_top = mount.point.split("/", top.count("/"))[-1]
                    points.add(top + below_top)
        return frozenset(points).difference(tops)

    def around(self, folders: Collection[str]) -> frozenset[Mount | None]:
        """The mounts that some folders are on, and the mounts that lie inside those folders."""
        paths = self.points_below(folders).union(folders)
        return frozenset([self.holding(path) for path in paths])

    def differs_from(self, earlier: "Mounts", folders: Collection[str]) -> bool:
        """Whether a mount has come or gone at or below any of the folders."""
        return self is not earlier and self.around(folders) != earlier.around(folders)


_remembered_mounts = lru_cache(maxsize=1)(Mounts)
"""Gives the same object for as long as the table stays the same."""


def read_mounts(reader: Reader) -> Mounts:
    """Read the mounts afresh. This never waits for any of the mounted file systems."""
    (table,) = reader.read_files([TABLE_FILE], _MOST_TABLE_BYTES)
    if table.error:
        return _remembered_mounts(b"", list_volumes())
    return _remembered_mounts(table.content)
