"""Tells by stat that a folder has changed. The cache and the walk's move detector both ask here."""

from collections.abc import Collection, Iterable
from itertools import chain, compress
from operator import ne
from typing import NamedTuple

from aioglob._fs.page import Page
from aioglob._fs.reader import Reader


class Checks(NamedTuple):
    """What stat must still say if some folders have not changed. The lists run in step."""

    paths: list[str]
    signatures: list[bytes]
    folders: list[str]
    """The folder that has changed if the signature differs. A rule file stands for the folder that holds it."""

    def only(self, folders: Collection[str]) -> "Checks":
        """The checks for some of the folders."""
        is_wanted = list(map(folders.__contains__, self.folders))
        return Checks._make(list(compress(column, is_wanted)) for column in self)


def checks_of(page: Page, is_unwatched: list[bool]) -> Checks:
    """The checks for a page: all its rule files, and the folders that no events cover."""
    folders = list(compress(page.folders, is_unwatched))
    checks = Checks(folders, list(compress(page.signatures, is_unwatched)), folders.copy())
    for folder, marks in compress(zip(page.folders, page.marks, strict=True), page.marks):
        for name, file in marks.items() if marks else ():
            if not file.error:
                checks.paths.append(folder + name)
                checks.signatures.append(file.signature)
                checks.folders.append(folder)
    return checks


def changed_folders(reader: Reader, batch: Iterable[Checks]) -> dict[str, bytes]:
    """Make checks in one call. It gives the folders that fail, each with the new signature that shows it."""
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
    return dict(compress(zip(chain.from_iterable(folders), now, strict=True), map(ne, now, before)))
