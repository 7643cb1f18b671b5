"""Uses stat to tell whether folders have changed. Both the cache and the walk's detector of moves rely on this."""

from collections.abc import Collection, Iterable
from itertools import chain, compress
from operator import ne
from typing import NamedTuple

from aioglob._fs.page import Page
from aioglob._fs.reader import Reader


class Checks(NamedTuple):
    """The signatures that some paths still have if their folders have not changed. The lists are parallel."""

    paths: list[str]
    signatures: list[bytes]
    folders: list[str]
    """The folder that has changed if the signature differs: the path itself, or the folder that holds a rule file."""

    def only(self, folders: Collection[str]) -> "Checks":
        """The checks for some of the folders."""
        # This runs for every folder, and `map` and `compress` keep the loops in C.
        is_wanted = list(map(folders.__contains__, self.folders))
        return Checks._make(list(compress(column, is_wanted)) for column in self)


def checks_of(page: Page, is_unwatched: list[bool]) -> Checks:
    """The checks for a page: for all its rule files, and for each folder that inotify does not watch."""
    # Most folders are watched and have no marks, and `compress` passes over them in C.
    folders = list(compress(page.folders, is_unwatched))
    signatures = list(compress(page.signatures, is_unwatched))
    checks = Checks(folders, signatures, folders.copy())
    for folder, marks in compress(zip(page.folders, page.marks, strict=True), page.marks):
        for name, file in (marks or {}).items():
            if not file.error:
                checks.paths.append(folder + name)
                checks.signatures.append(file.signature)
                checks.folders.append(folder)
    return checks


def changed_folders(reader: Reader, batch: Iterable[Checks]) -> dict[str, bytes]:
    """Run the checks in one call of the reader. Give each folder that has changed, with the signature that differs."""
    paths: list[str] = []
    before: list[bytes] = []
    folders = []
    for checks in batch:
        paths += checks.paths
        before += checks.signatures
        folders.append(checks.folders)
    now = reader.stat_paths(paths)
    if now == before:
        return {}
    # This runs for every folder, and the iterators keep the loop in C.
    has_changed = map(ne, now, before)
    folders_with_signatures = zip(chain.from_iterable(folders), now, strict=True)
    return dict(compress(folders_with_signatures, has_changed))
