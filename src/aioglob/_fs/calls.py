"""The batched system calls that both readers provide.

They deal in plain tuples, which C can build. `reader.py` gives names to the parts, and is their only user.
"""

from typing import Protocol

RawFile = tuple[int, bytes, bytes]
"""The fields of a `FileRead`."""

RawColumns = tuple[list[int], list[str], list[str], list[str], list[str], list[bytes], list[int], list[int]]
"""The columns of a `Page`, from `errors` to `watches`."""

RawListing = tuple[RawColumns, list[tuple[int, str, RawFile]], float]
"""The columns, then the row, name and file of each marked entry, then the seconds that the call took."""

RawStats = tuple[list[int], bytes, bytes, bytes, float]
"""Each folder's errno, then the sizes, mtimes and stamps as arrays of 8-byte numbers, then the seconds."""


class Calls(Protocol):
    """Each call answers for every path that it is given, with an errno where it fails."""

    def list_folders(
        self, folders: list[str], marked_names: bytes, mark_bytes: int, inotify: int, mask: int, watched: bytes, /
    ) -> RawListing:
        """List folders. One is opened only if no part of its path is a link, so a swap cannot lead outside.

        An entry whose name is in the section `marked_names` is also read, up to `mark_bytes`. A folder
        whose byte in `watched` is set gets a watch on `inotify` before it is read.
        """

    def stat_names(self, folders: list[str], sections: list[str], /) -> RawStats:
        """Examine the names of each folder's section, and follow no link. A negative size is an errno."""

    def stat_paths(self, paths: list[str], /) -> list[bytes]:
        """The signature of what each path leads to, or empty bytes."""

    def read_files(self, paths: list[str], starts: list[int], most: int, follows_links: bool, /) -> list[RawFile]:
        """Read up to `most` bytes of each regular file, from its offset in `starts` on."""

    def real_paths(self, paths: list[str], /) -> list[str | int]:
        """Resolve every link in each path."""
