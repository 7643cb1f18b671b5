"""Works out the settings in force in a repository: the order of git's files, and what they include."""

import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from aioglob._fs.files import Files
from aioglob._fs.paths import IS_WINDOWS, expand_home, home, inner
from aioglob._git.syntax import Setting, from_environment, is_true
from aioglob._ignore.rules import escape, path_matches

_MOST_DEPTH = 10
"""This is git's own limit."""
_MOST_FILES = 200


class Checkout(NamedTuple):
    """What the conditions of `includeIf` ask about."""

    top: str
    git_dir: str
    other_git_dirs: Callable[[], list[str]]
    """Gives the spellings of the git folder that lead through links, as a shell in `top` would have them."""
    branch: str | None
    """Empty on a detached head, and None if it is kept in a reftable, which aioglob cannot read."""


def user_file(name: str) -> str:
    """A file in git's XDG folder."""
    return posixpath.join(inner(os.environ.get("XDG_CONFIG_HOME", "")) or f"{_git_home()}/.config", "git", name)


def _git_home() -> str:
    return inner(os.environ.get("HOME", "")) or home()  # Git prefers HOME on Windows too.


def expand_path(value: str) -> str:
    """Read a setting's value as an inner path."""
    return _git_home() + value[1:] if value.startswith("~/") else expand_home(inner(value))


def shared_files() -> list[str]:
    """The system's and the user's configuration files, in the order in which git reads them."""
    files = []
    if not is_true(os.environ.get("GIT_CONFIG_NOSYSTEM", "")):
        system = (
            os.path.join(os.environ.get("PROGRAMFILES", ""), "Git/etc/gitconfig") if IS_WINDOWS else "/etc/gitconfig"
        )
        files.append(inner(os.environ.get("GIT_CONFIG_SYSTEM", system)))
    if "GIT_CONFIG_GLOBAL" in os.environ:
        return [*files, inner(os.environ["GIT_CONFIG_GLOBAL"])]
    return [*files, user_file("config"), f"{_git_home()}/.gitconfig"]


class Config:
    """The settings in force in one repository.

    `read` gives a file's own settings, and none for a missing one. `report` takes a file and its fault.
    """

    def __init__(
        self, checkout: Checkout, files: Files, read: Callable[[str], list[Setting]], report: Callable[[str, str], None]
    ) -> None:
        self._checkout = checkout
        self._files = files
        self._read = read
        self._report = report
        self._remote_urls: list[str] | None = None
        self._paths: Sequence[str] = ()
        self._files_left = _MOST_FILES

    def settings(self, paths: Sequence[str]) -> dict[str, str | None]:
        """The last value of each key, from these files and then the environment."""
        self._paths = paths
        return dict(self._all())

    def _all(self) -> list[Setting]:
        from_files = [setting for path in self._paths for setting in self._from_file(path, 0)]
        return from_files + list(self._with_includes(from_environment(), "", 0))

    def _from_file(self, path: str, depth: int) -> Iterator[Setting]:
        self._files_left -= 1
        if depth > _MOST_DEPTH or self._files_left < 0:
            self._report(path, f"Includes go past the limit of {_MOST_DEPTH} levels or {_MOST_FILES} files")
        else:
            yield from self._with_includes(self._read(path), path, depth)

    def _with_includes(self, settings: list[Setting], file: str, depth: int) -> Iterator[Setting]:
        for setting in settings:
            if setting.value and (setting.key == "include.path" or self._is_met_condition(setting.key, file)):
                included = posixpath.join(posixpath.dirname(file), expand_path(setting.value))
                if included.startswith("/"):  # The environment has no folder that a path could be relative to.
                    yield from self._from_file(included, depth + 1)
                if self._files_left < 0:
                    return
            else:
                yield setting

    def _is_met_condition(self, key: str, file: str) -> bool:
        if not (key.startswith("includeif.") and key.endswith(".path")) or "\0" in key:
            return False
        checkout = self._checkout
        kind, _, pattern = key.removeprefix("includeif.").removesuffix(".path").partition(":")
        if kind == "hasconfig" and pattern.startswith("remote.*.url:"):
            return any(path_matches(pattern.partition(":")[2], url, False) for url in self._urls())
        if pattern.endswith("/"):
            pattern += "**"
        if kind == "onbranch":
            if checkout.branch is None:
                cause = "The branch is kept in a reftable, so the configuration that `onbranch:` includes was not used"
                self._report(f"{checkout.git_dir}/HEAD", cause)
            return bool(checkout.branch) and path_matches(pattern, checkout.branch or "", False)
        if kind in ("gitdir", "gitdir/i"):
            paths = [self._files.real_path(checkout.git_dir) or checkout.git_dir, *checkout.other_git_dirs()]
        elif kind in ("worktree", "worktree/i"):
            paths = [checkout.top[:-1]]
        else:
            return False
        pattern = self._absolute(pattern, file)
        return any(path_matches(pattern, path, ignore_case=kind.endswith("/i")) for path in paths)

    def _absolute(self, pattern: str, file: str) -> str:
        if pattern.startswith("./"):
            return escape(posixpath.dirname(self._files.real_path(file) or file)) + pattern[1:]
        if pattern.startswith("~"):
            user, slash, rest = pattern.partition("/")
            folder = expand_path(user + "/")
            return (self._files.real_path(folder) or folder).rstrip("/") + slash + rest
        if pattern[1:3] == ":/":
            pattern = inner(pattern[:3]) + pattern[3:]
        return pattern if pattern.startswith("/") else "**/" + pattern

    def _urls(self) -> list[str]:
        if self._remote_urls is None:
            self._remote_urls = []  # No such condition holds while the URLs are being collected.
            self._remote_urls = [
                value for key, value in self._all() if value and key.startswith("remote.") and key.endswith(".url")
            ]
        return self._remote_urls
