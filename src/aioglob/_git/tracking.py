"""Says which paths git tracks. An index is read only once a question needs it."""

import os
from collections.abc import Callable

from aioglob._fs import status
from aioglob._fs.threads import Lock, new_lock
from aioglob._git.access import Access
from aioglob._git.index import Index
from aioglob._git.index_format import IndexFault
from aioglob._ignore.scope import Repository
from aioglob._match.names import compose


class Tracking:
    """The indexes of one query. Each has a lock of its own, so that two workers do not both parse it."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._indexes: dict[str, Index | None] = {}
        self._locks: dict[str, Lock] = {}

    def tracks(self, repository: Repository | None, path: str) -> bool:
        """Whether git tracks this file, or, for a path that ends in a slash, anything at or below it."""
        while repository:
            if self._ask(repository, path, _has_at_or_below):
                return True
            if repository.is_sparse and self._ask(repository, path, Index.is_in_sparse_folder):
                self._access.report(path, "Taken as untracked: git's sparse index does not list this folder")
            repository = repository.outer
        return False

    def is_outside_sparse_checkout(self, repository: Repository | None, missing: str) -> bool:
        """Whether a sparse checkout is the likely reason that a path is not on disk."""
        if not (repository and repository.is_sparse):
            return False
        folder = missing + "/"
        return self._ask(repository, folder, _has_at_or_below) or self._ask(
            repository, folder, Index.is_in_sparse_folder
        )

    def _ask(self, repository: Repository, path: str, question: Callable[[Index, bytes], bool]) -> bool:
        index = self._index(repository)
        if index is None:
            return False
        relative = path[len(repository.top) :]
        forms = {relative, compose(relative)} if repository.composes else {relative}
        try:
            keys = map(os.fsencode, forms)
            return any(question(index, key.lower() if repository.ignore_case else key) for key in keys)
        except (IndexFault, OSError) as fault:
            self._give_up(f"{repository.git_dir}/index", fault)
            return False

    def _index(self, repository: Repository) -> Index | None:
        if repository.git_dir is None:
            return None
        path = f"{repository.git_dir}/index"
        if path not in self._indexes:
            with self._locks.setdefault(path, new_lock()):
                if path not in self._indexes:
                    try:
                        self._indexes[path] = self._load(path, repository)
                    except (IndexFault, OSError) as fault:
                        self._give_up(path, fault)
        return self._indexes[path]

    def _load(self, path: str, repository: Repository) -> Index | None:
        files, read_at = self._access.files, status.clock()
        start = files.get(path)
        if start.is_no_file:
            return None
        if start.error:
            raise OSError(start.error, os.strerror(start.error))

        def parse() -> Index:
            return Index(files.reader, path, start, repository.hash_name, repository.ignore_case)

        is_settled = status.is_settled(status.unpack(start.signature).ctime, read_at)
        if not (is_settled and self._access.is_local(files.real_path(path) or path)):
            return parse()
        key = (path, repository.hash_name, repository.ignore_case)
        return self._access.memo(key, start.signature, parse, lambda index: index.weight)

    def _give_up(self, path: str, fault: Exception) -> None:
        self._indexes[path] = None
        cause = fault.strerror if isinstance(fault, OSError) else fault
        self._access.report(path, f"Git's index was not used, so tracked files that match a rule are missing: {cause}")


def _has_at_or_below(index: Index, path: bytes) -> bool:
    return index.has(path.removesuffix(b"/")) or (path.endswith(b"/") and index.has_below(path))
