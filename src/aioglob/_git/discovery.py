"""Finds git's folders: where a `.git` leads, and in which folders above a root git would look for a `.git`."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from aioglob._fs.files import Files
from aioglob._fs.paths import as_folder, inner, native, parent_of
from aioglob._fs.status import is_folder, unpack
from aioglob._git import config
from aioglob._git.tenants import TenantBounds
from aioglob._model.text import decoded

_USUAL_ENTRIES = ("", "/HEAD", "/commondir", "/objects", "/refs", "/config", "/info/exclude")
"""What a query looks at in an ordinary `.git`. The empty path stands for `.git` itself."""


class GitFolders(NamedTuple):
    """Where git keeps the files of one work tree. The paths have no last slash."""

    own: str
    """The folder with the work tree's `HEAD` and index, which is usually `.git`."""
    common: str
    """The folder with the objects and the configuration. It differs from `own` in a linked worktree."""
    head: str
    """The first line of `HEAD`, such as `ref: refs/heads/main`."""

    @property
    def is_linked(self) -> bool:
        """Whether the work tree is a linked worktree, as `git worktree add` makes one."""
        return self.own != self.common


class Discovery:
    """Finds git's folders for one query. `shared_files` are the system's and the user's, which any repository needs."""

    def __init__(self, files: Files, bounds: TenantBounds, shared_files: Sequence[str]) -> None:
        self._files = files
        self._bounds = bounds
        self._shared_files = shared_files

    def prefetch(self, tops: Iterable[str]) -> None:
        """Read, in one batch, all that an ordinary repository at each of these folders would need."""
        own_files = [f"{top}.git{entry}" for top in tops for entry in _USUAL_ENTRIES]
        self._files.prefetch([*own_files, *self._shared_files])

    def git_folders(self, top: str) -> GitFolders | None:
        """The folders that `top/.git` leads to, or None if it leads to no valid repository."""
        files = self._files
        own = top + ".git"
        if not files.get(own).signature:
            self._first_line(own)  # This reports any failure other than that `.git` is absent.
            return None
        self.prefetch([top])
        pointer = self._first_line(own)
        if pointer.startswith("gitdir: "):  # In a submodule or a linked worktree, `.git` is a file with this line.
            own = files.resolved(pointer.removeprefix("gitdir: "), relative_to=top)
            files.prefetch([f"{own}/{name}" for name in ("HEAD", "commondir", "objects", "refs", "config")])
        if self._bounds.roots and self._has_a_link_out(own):
            return None
        head = self._first_line(f"{own}/HEAD")
        way_to_common = self._first_line(f"{own}/commondir")
        common = files.resolved(way_to_common, relative_to=own) if way_to_common else own
        for name in ("objects", "refs"):
            if not is_folder(files.get(f"{common}/{name}").signature):
                return None
        if not head and not os.path.islink(native(f"{own}/HEAD")):
            return None
        return GitFolders(own, common, head)

    def _first_line(self, path: str) -> str:
        content = self._files.usable_content(path, self._files.get(path), follows_links=True)
        before_any_nul = content.partition(b"\0")[0]
        line = before_any_nul.partition(b"\n")[0]
        return decoded(line.rstrip(b"\r"))

    def _has_a_link_out(self, git_dir: str) -> bool:
        """Whether one of git's own entries in a tenant's git folder is a link that leads out of the tenant's root."""
        real = self._files.resolved(git_dir)
        paths = [f"{real}/{name}" for name in ("HEAD", "commondir", "objects", "refs", "index")]
        return not all(self._bounds.may_lead(path, to=path) for path in paths)

    def ancestors(self, root: str) -> list[str]:
        """The folders above a root in which git would look for a repository, nearest first."""
        stops = self._ceilings()
        stops.add("")  # This is the parent of `/`.
        folders = []
        folder = parent_of(root)
        while folder not in stops:
            folders.append(folder)
            folder = parent_of(folder)
        if config.is_true(os.environ.get("GIT_DISCOVERY_ACROSS_FILESYSTEM", "")):
            return folders
        signatures = self._files.reader.stat_paths([root, *folders])
        root_device, *devices = [unpack(signature).device if signature else None for signature in signatures]
        for number, device in enumerate(devices):
            if device != root_device:
                return folders[:number]
        return folders

    def _ceilings(self) -> set[str]:
        """The real folders in `GIT_CEILING_DIRECTORIES`, which git does not enter on its way up."""
        listed = [inner(path) for path in os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)]
        real_paths = self._files.reader.real_paths([path for path in listed if path.startswith("/")])
        return {as_folder(real) for real in real_paths if real}

    def is_kept_by(self, folders: GitFolders, outer_top: str) -> bool:
        """Whether a repository lies below the git folder of another work tree, as in `.git/modules/lib`.

        This goes by the common folder, because a linked worktree is no repository of its own.
        """
        outer_folders = self.git_folders(outer_top)
        if outer_folders is None:
            return False
        outer_common = self._files.resolved(outer_folders.common, relative_to=outer_top)
        inner_common = self._files.resolved(folders.common, relative_to=outer_top)
        return inner_common.startswith(as_folder(outer_common))

    def declared_submodules(self, top: str) -> list[str | None]:
        """The paths that a work tree's `.gitmodules` gives. Git follows no link to that file."""
        path = top + ".gitmodules"
        start = self._files.get(path, follows_links=False)
        content = self._files.usable_content(path, start, follows_links=False)
        try:
            settings = config.parse(content)
        except config.BadConfig:  # The file may be in the midst of a merge. The index then decides.
            return []
        return [value for key, value in settings if key.startswith("submodule.") and key.endswith(".path")]
