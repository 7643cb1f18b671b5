"""Asks Linux which files are open for writing, without opening any of them.

How it works: `/proc/PID/fd/` holds a link for each descriptor of a process. The link leads to the open file, and has
its owner's write bit if the file is open for writing. One pass reads all these links.

The pass shows only the processes that this one may inspect. It misses another user's process, unless this one runs as
root, and any process outside this container or machine.
"""

import os
import stat
import sys
from collections.abc import Iterable
from typing import NamedTuple

from aioglob._fs.mounts import Mounts
from aioglob._fs.reader import Reader, WatchRequest
from aioglob._match.names import names_in

CAN_SEE_WRITERS = sys.platform == "linux"


class _Descriptor(NamedTuple):
    link: str
    """The path of its link, such as `/proc/12/fd/3`."""
    target: str
    """The path of the open file, as the process that has it open would spell it."""


class OpenFiles:
    """The files that were open when this object was made. Make one for a whole batch, since a pass reads every link."""

    def __init__(self, reader: Reader, mounts: Mounts) -> None:
        self._mounts = mounts
        self._by_name: dict[str, list[_Descriptor]] = {}
        processes = reader.list_folders(["/proc/"], (), WatchRequest()).page.subfolders[0]
        folders = [f"/proc/{name}/fd/" for name in names_in(processes) if name.isdigit()]
        for folder, links in zip(folders, reader.read_links(folders), strict=True):
            for number, target in links.items():
                if target.startswith("/"):  # A socket or a pipe has a target such as `socket:[4711]`.
                    name = target.rpartition("/")[2]
                    self._by_name.setdefault(name, []).append(_Descriptor(folder + number, target))

    def may_include(self, names: Iterable[str]) -> bool:
        """Whether a file with one of these names was open, in any folder and for any purpose."""
        return not self._by_name.keys().isdisjoint(names)

    def has_a_writer(self, real: str, inode: int | None) -> bool:
        """Whether a process has the file at a real path open for writing. Give its inode, if that can be trusted."""
        name = real.rpartition("/")[2]
        return any(self._writes(descriptor, real, inode) for descriptor in self._by_name.get(name, ()))

    def _writes(self, descriptor: _Descriptor, real: str, inode: int | None) -> bool:
        try:
            if not os.lstat(descriptor.link).st_mode & stat.S_IWUSR:
                return False
            if inode is None:
                return descriptor.target == real
            # A container or a bind mount spells the path in its own way, so only the inode tells. Following the link
            # asks the file's own mount, which is why that is done only for a file of the same name.
            return not self._mounts.may_hang(descriptor.target) and os.stat(descriptor.link).st_ino == inode
        except OSError:  # The descriptor has been closed since.
            return False
