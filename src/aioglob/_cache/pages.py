"""The cached pages, and the table of which page holds each folder's current listing.

A page never changes, but it loses its folders one by one: a folder changes on disk, or a newer page takes the folder
over. The page that holds a folder's current listing is the folder's *owner*. A page is freed once it owns no folder.

Locks: the feed's lock guards the table. Making a `Lookup` only reads the table, and needs no lock.
"""

from collections.abc import Iterable
from itertools import chain, compress
from operator import not_

from aioglob._cache.source import HeldPage
from aioglob._fs.changes import Checks, checks_of
from aioglob._fs.page import Page, assembled
from aioglob._match.strings import count_names

# These estimates of memory, in bytes, include the view that the walk attaches to a page.
_PAGE_BYTES = 2200
_FOLDER_BYTES = 420
_SUBFOLDER_BYTES = 75
_MARK_BYTES = 900


class CachedPage(HeldPage):
    """A page, with what the cache needs to know of it."""

    __slots__ = ("checks", "current_rows", "weight")

    def __init__(self, page: Page, mount_points: frozenset[str]) -> None:
        super().__init__(page)
        self.current_rows = 0
        """How many of its folders the page owns."""
        rows = zip(page.folders, page.watches, strict=True)
        needs_stat = [not is_watched or folder in mount_points for folder, is_watched in rows]
        self.checks = checks_of(page, needs_stat)
        """What stat must still say each time that the page is used."""
        self.weight = _weight_of(page)

    def is_exactly(self, folders: list[str]) -> bool:
        """Whether this is the page of just these folders, in this order, and still owns them all."""
        return self.current_rows == len(folders) and self.page.folders == folders


def _weight_of(page: Page) -> int:
    """About how many bytes a page and its view take."""
    names = "".join(chain(page.subfolders, page.files, page.links, page.others))
    weight = _PAGE_BYTES + 2 * names.__sizeof__()
    # These steps cover every folder, and `map` and `filter` keep the loops in C.
    weight += _FOLDER_BYTES * len(page.folders) + 2 * sum(map(len, page.folders))
    for marks in filter(None, page.marks):
        weight += sum(_MARK_BYTES + len(file.content) for file in marks.values())
    # The view holds the whole path of each subfolder, even after the subfolder's own page has been dropped.
    weight += count_names(page.subfolders) * (_SUBFOLDER_BYTES + len(page.folders[-1]))
    return weight


class Lookup:
    """What the cache had for one list of folders, at the moment when a query looked.

    A lookup covers every folder of a query, so its methods use `map`, `filter` and `compress` to keep the loops in C.
    """

    def __init__(self, folders: list[str], owner_of: dict[str, CachedPage]) -> None:
        self.folders = folders
        first = owner_of.get(folders[0])
        self.exact = first if first and first.is_exactly(folders) else None
        """The page of just these folders, if the cache has one. That is the usual case for a repeated query."""
        self._owners = None if self.exact else list(map(owner_of.get, folders))

    def owners(self) -> list[CachedPage | None]:
        """Each folder's owner, or None for a folder that is not cached."""
        if self._owners is None:
            self._owners = [self.exact] * len(self.folders)
        return self._owners

    def pages(self) -> list[CachedPage]:
        """The pages that own any of the folders, once each."""
        if self.exact:
            return [self.exact]
        return [owner for owner in dict.fromkeys(self.owners()) if owner]

    def missing(self) -> Iterable[str]:
        """The folders that have no owner, and must be read."""
        if self.exact:
            return ()
        is_missing = map(not_, self.owners())
        return compress(self.folders, is_missing)

    def checks(self) -> list[Checks]:
        """What stat must say of the folders that were found. The other rows of their pages are not checked."""
        if self.exact:
            return [self.exact.checks]
        return [page.checks.only(self._owned_by(page)) for page in self.pages() if page.checks.paths]

    def discard(self, changed: set[str]) -> None:
        """Count some folders as missing after all."""
        if not changed.isdisjoint(self.folders):
            rows = zip(self.folders, self.owners(), strict=True)
            self._owners = [None if folder in changed else owner for folder, owner in rows]
            self.exact = None

    def completed_by(self, fresh: Page, old_pages: list[CachedPage]) -> Page:
        """Make the page of these folders from their rows in `old_pages`, and from `fresh` for the missing folders."""
        if not old_pages:
            # All the folders were just read, so they are usually consecutive rows of the fresh page.
            start = fresh.folders.index(self.folders[0])
            page = fresh.part(start, start + len(self.folders))
            if page.folders == self.folders:
                return page
        # An old page may also hold stale rows for folders that it has lost, and those rows must stay out.
        old_rows = [_rows_of(old.page, self._owned_by(old)) for old in old_pages]
        return assembled(self.folders, [fresh, *old_rows])

    def _owned_by(self, page: CachedPage) -> set[str]:
        return {folder for folder, owner in zip(self.folders, self.owners(), strict=True) if owner is page}


def _rows_of(page: Page, wanted: set[str]) -> Page:
    """The part of a page that holds the wanted folders."""
    if len(wanted) == len(page.folders):
        return page
    is_wanted = map(wanted.__contains__, page.folders)  # This runs for every folder, and `map` keeps the loop in C.
    rows = compress(range(len(page.folders)), is_wanted)
    return page.only(list(rows))


class PageTable:
    """Maps each cached folder to its owner, and keeps count of the pages' memory."""

    def __init__(self) -> None:
        self.owner_of: dict[str, CachedPage] = {}
        self.pages: set[CachedPage] = set()
        """The pages that own at least one folder."""
        self.weight = 0
        """About how many bytes those pages take."""

    def take_over(self, cached: CachedPage, lookup: Lookup, keepable: set[str]) -> None:
        """Make a new page the owner of each of its folders whose row is still current.

        The page was made for `lookup`. `keepable` holds the folders whose fresh listing may be kept.
        """
        folders = lookup.folders
        # On a first query every folder is fresh and has no owner, so the folders need no look one by one.
        is_all_new = not any(lookup.owners()) and self.owner_of.keys().isdisjoint(folders)
        if not (is_all_new and keepable.issuperset(folders)):
            folders = self._still_current(lookup, keepable)
            for folder in folders:
                old_owner = self.owner_of.get(folder)
                if old_owner:
                    self._release(old_owner, rows=1)
        if folders:
            self._add(cached, folders)

    def _still_current(self, lookup: Lookup, keepable: set[str]) -> list[str]:
        """The folders of a lookup whose rows in the new page are good for later queries too.

        Say that a query finds `a/` in the cache, and goes to read `b/`. Meanwhile `a/` changes, and another thread
        takes it out of the table. The old row of `a/` is right for this query, which began before the change. But the
        new page must not own `a/`, or later queries would miss the change.
        """
        folders = []
        for folder, owner_at_lookup in zip(lookup.folders, lookup.owners(), strict=True):
            if owner_at_lookup:
                if self.owner_of.get(folder) is owner_at_lookup:
                    folders.append(folder)
            elif folder in keepable:
                folders.append(folder)
        return folders

    def shrink(self, cached: CachedPage, mount_points: frozenset[str]) -> None:
        """If a page has lost most of its folders, replace it by a page of the rest, so that the lost rows are freed."""
        page = cached.page
        if 0 < 2 * cached.current_rows < len(page.folders):
            owned_rows = [row for row, folder in enumerate(page.folders) if self.owner_of.get(folder) is cached]
            rest = page.only(owned_rows)
            self._release(cached, cached.current_rows)
            self._add(CachedPage(rest, mount_points), rest.folders)

    def forget_folder(self, folder: str) -> bool:
        """Take a folder out of the table. Return whether it was there."""
        owner = self.owner_of.pop(folder, None)
        if owner:
            self._release(owner, rows=1)
        return owner is not None

    def forget_page(self, cached: CachedPage) -> None:
        """Take a page out of the table, with all the folders that it owns."""
        for folder in cached.page.folders:
            if self.owner_of.get(folder) is cached:
                del self.owner_of[folder]
        self._release(cached, cached.current_rows)

    def clear(self) -> None:
        """Take every page out of the table."""
        for cached in list(self.pages):
            self._release(cached, cached.current_rows)  # A query may still hold the page, and must see it as stale.
        self.owner_of.clear()

    def _add(self, cached: CachedPage, folders: list[str]) -> None:
        self.owner_of.update(dict.fromkeys(folders, cached))
        cached.current_rows = len(folders)
        self.pages.add(cached)
        self.weight += cached.weight

    def _release(self, cached: CachedPage, rows: int) -> None:
        """Record that a page has lost some folders, and drop the page if it has none left."""
        cached.current_rows -= rows
        if not cached.current_rows:
            self.pages.remove(cached)
            self.weight -= cached.weight
