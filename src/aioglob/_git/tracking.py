"""Says which paths git tracks. An index is read only once a question needs it."""

import os
from collections.abc import Callable, Collection, Iterator
from typing import Generic, NamedTuple, TypeVar

from aioglob._fs import status
from aioglob._fs.files import Files
from aioglob._git.index import Index
from aioglob._git.index_format import BadIndex
from aioglob._ignore.scope import Repository
from aioglob._match.names import compose
from aioglob._threads import Lock, new_lock

K = TypeVar("K")
T = TypeVar("T")


class Answer(NamedTuple, Generic[T]):
    """Something that was worked out from one version of the index."""

    value: T
    index_version: object


class Tracking:
    """The indexes of one query. Each has a lock of its own, so that two workers do not both parse it.

    A path counts as tracked if the index of its own repository lists it, or that of one around it.
    """

    def __init__(self, files: Files) -> None:
        self._files = files
        self._indexes: dict[str, Index | None] = {}
        self._locks: dict[str, Lock] = {}

    def remembered(self, memory: dict[K, Answer[T]], key: K, repository: Repository | None, ask: Callable[[], T]) -> T:
        """What `ask` says of a repository's tracked files. `memory` keeps it for as long as the index is the same."""
        version, known = self._version(repository), memory.get(key)
        if known is None or known.index_version != version:
            known = Answer(ask(), version)
            if self._version(repository) == version:  # Otherwise the index turned out to be corrupt.
                memory[key] = known
        return known.value

    def _version(self, repository: Repository | None) -> list[object]:
        return [index and index.version for index in map(self._index, _with_outer_ones(repository))]

    def tracked_names(self, repository: Repository | None, folder: str, names: Collection[str]) -> set[str]:
        """Those of a folder's files that git tracks."""
        tracked: set[str] = set()
        for each in _with_outer_ones(repository):
            index_paths = [
                (key, name) for name in names if name not in tracked for key in _index_paths(each, folder + name)
            ]
            found = self._ask(each, Index.among, [key for key, _ in index_paths]) if index_paths else None
            tracked.update(name for key, name in index_paths if found and key in found)
        return tracked

    def tracks(self, repository: Repository | None, path: str) -> bool:
        """Whether git tracks this file, or, for a path that ends in a slash, anything at or below it."""
        return any(self._ask(each, _has_at_or_below, _index_paths(each, path)) for each in _with_outer_ones(repository))

    def report_if_unsure(self, repository: Repository | None, folder: str, names: Collection[str]) -> None:
        """Report those of some entries that are taken as untracked, although a sparse index cannot tell."""
        for each in _with_outer_ones(repository):
            for path in [folder + name for name in names] if each.is_sparse else ():
                if self._ask(each, _is_in_sparse_folder, _index_paths(each, path)):
                    self._files.report(path, "Taken as untracked: git's sparse index does not list this folder")

    def is_outside_sparse_checkout(self, repository: Repository | None, missing: str) -> bool:
        """Whether a sparse checkout is the likely reason that a path is not on disk."""
        if not (repository and repository.is_sparse):
            return False
        index_paths = _index_paths(repository, missing + "/")
        return any(
            self._ask(repository, question, index_paths) for question in (_has_at_or_below, _is_in_sparse_folder)
        )

    def _ask(
        self, repository: Repository, question: Callable[[Index, list[bytes]], T], index_paths: list[bytes]
    ) -> T | None:
        index = self._index(repository)
        try:
            return question(index, index_paths) if index else None
        except (BadIndex, OSError) as error:
            self._give_up(f"{repository.git_dir}/index", error)
            return None

    def _index(self, repository: Repository) -> Index | None:
        if repository.git_dir is None:
            return None
        path = f"{repository.git_dir}/index"
        if path not in self._indexes:
            with self._locks.setdefault(path, new_lock()):
                if path not in self._indexes:
                    try:
                        self._indexes[path] = self._load(path, repository)
                    except (BadIndex, OSError) as error:
                        self._give_up(path, error)
        return self._indexes[path]

    def _load(self, path: str, repository: Repository) -> Index | None:
        files, read_at = self._files, status.clock()
        start = files.get(path)
        if start.is_no_file:
            return None
        if start.error:
            raise OSError(start.error, os.strerror(start.error))

        def parse() -> Index:
            return Index(files.reader, path, start, repository.hash_name, repository.ignore_case)

        if not (status.is_settled(status.unpack(start.signature).ctime, read_at) and files.shows_changes(path)):
            return parse()
        key = (path, repository.hash_name, repository.ignore_case)
        return files.memo(key, start.signature, parse, lambda index: index.weight)

    def _give_up(self, path: str, error: Exception) -> None:
        self._indexes[path] = None
        cause = "Git's index was not used, so tracked files that match a rule are missing"
        if isinstance(error, OSError):
            self._files.report(path, f"{cause}: {error.strerror}", error.errno)
        else:
            self._files.report(path, f"{cause}: {error}")


def _with_outer_ones(repository: Repository | None) -> Iterator[Repository]:
    while repository:
        yield repository
        repository = repository.outer


def _index_paths(repository: Repository, path: str) -> list[bytes]:
    """The forms in which a repository's index may hold a path."""
    relative = path[len(repository.top) :]
    index_paths = map(os.fsencode, {relative, compose(relative)} if repository.composes else [relative])
    return list(map(bytes.lower, index_paths) if repository.ignore_case else index_paths)


def _has_at_or_below(index: Index, index_paths: list[bytes]) -> bool:
    is_entry = index.among(key.removesuffix(b"/") for key in index_paths)
    return bool(is_entry) or any(index.has_below(key) for key in index_paths if key.endswith(b"/"))


def _is_in_sparse_folder(index: Index, index_paths: list[bytes]) -> bool:
    return any(map(index.is_in_sparse_folder, index_paths))
