"""Git's side of one query, read from its files: repositories, their ignore rules and what they track."""

import codecs
import os
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from aioglob._disk import gitconfig
from aioglob._disk.files import VANISHED, NotARegularFile, as_folder, parent_of, read_confined, read_regular
from aioglob._disk.gitindex import Index, IndexFault
from aioglob._disk.roots import real_folder
from aioglob._disk.source import Parsed, Source
from aioglob._rules import ignore
from aioglob._rules.ignore import MAX_FILE_BYTES, Rules
from aioglob._rules.visibility import Git, Repository, Scope

T = TypeVar("T")

_GLOBAL_LEVEL, _INFO_LEVEL = -2, -1  # a `.gitignore` ranks by the length of its folder's path


def parsed_text(value: T, content: bytes) -> Parsed[T]:
    return Parsed(value, 600 + len(content) + 700 * content.count(b"\n"), content)


_remembered_rules = lru_cache(maxsize=32)(ignore.git_rules)


def _parsed_rules(content: bytes, path: str, level: int, ignore_case: bool) -> Parsed[tuple[Rules, str | None]]:
    """The rules as git reads them, and why that may not be as they were meant."""
    flaw = None
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        flaw = "Saved as UTF-16, which git does not read; save it as UTF-8"
    elif b"\n" not in content and b"\r" in content.rstrip(b"\r"):
        flaw = "Its lines end in CR alone, so git reads them as one; save it with LF or CRLF"
    # Indexing a project's main ignore file is most of a narrow query's work, so it is kept by its content.
    parse = _remembered_rules if 512 <= len(content) <= 32 * 1024 else ignore.git_rules
    return parsed_text((parse(content, path, level, ignore_case), flaw), content)


class GitFiles:
    def __init__(self, source: Source, report: Callable[[str, str], None]) -> None:
        self._source = source
        self._report = report
        self._indexes: dict[str, Index | None] = {}
        self._index_lock = threading.Lock()

    def above(self, root: str, scope: Scope) -> Scope:
        """What a root inherits from the repository around it, if there is one."""
        if os.path.lexists(root + ".git") and self._git_dirs(root):
            return scope
        for top in _ancestors(root):
            if os.path.lexists(top + ".git") and (inside := self.with_repository(top, scope)).repository:
                break
        else:
            return scope
        # The rules are followed even if they are off, since they decide whether the top skips apply.
        inside = self.with_repository(top, scope._replace(git=Git.ON)) if scope.git is Git.OFF else inside
        folder = top
        for name in root[len(top) : -1].split("/"):
            inside = self.with_ignore_file(folder, inside)
            hidden_by, rules = ignore.enter(inside.rules, inside.git_key(name))
            if hidden_by or name == ".git":
                return scope._replace(repository=inside.repository)
            inside, folder = inside._replace(rules=rules), f"{folder}{name}/"
        return inside._replace(git=scope.git, rules=inside.rules if scope.git is Git.ON else ())

    def with_repository(self, top: str, scope: Scope) -> Scope:
        """The scope in a folder that has a `.git` entry."""
        # Inside a hidden folder, only a submodule starts afresh.
        if (scope.veil and not self.tracks(scope, top[:-1])) or not (dirs := self._git_dirs(top)):
            return scope
        git_dir, common_dir, head = dirs
        own = dict(self._config_file(f"{common_dir}/config"))
        files = [f"{common_dir}/config"]
        if gitconfig.is_true(own.get("extensions.worktreeconfig", "")):
            files.append(f"{git_dir}/config.worktree")
        branch = head.partition("refs/heads/")[2]
        settings = gitconfig.Config(git_dir, branch, self._config_file, self._report).settings(files)
        ignore_case = gitconfig.is_true(settings.get("core.ignorecase", ""))
        hash_name = "sha256" if own.get("extensions.objectformat") == "sha256" else "sha1"
        repository = Repository(top, git_dir, ignore_case, hash_name, scope.repository)
        scope = scope._replace(repository=repository, rules=(), veil=None, top_skips=frozenset())
        if scope.git is Git.OFF:
            return scope
        rules = self._shared_rules(f"{common_dir}/info/exclude", _INFO_LEVEL, ignore_case)
        if excludes := settings.get("core.excludesfile", gitconfig.user_file("ignore")):
            rules += self._shared_rules(os.path.join(top, os.path.expanduser(excludes)), _GLOBAL_LEVEL, ignore_case)
        return scope._replace(git=Git.ON, rules=rules)

    def with_ignore_file(self, folder: str, scope: Scope) -> Scope:
        if scope.git is not Git.ON or scope.veil or not scope.repository:
            return scope
        # Git follows no link to a `.gitignore` either.
        rules = self._rules(folder + ".gitignore", len(folder), scope.repository.ignore_case, read_confined)
        return scope._replace(rules=scope.rules + rules) if rules else scope

    def _shared_rules(self, path: str, level: int, ignore_case: bool) -> Rules:
        # Under its real name, so that nobody takes a file outside the roots for one inside.
        real = real_folder(path) if os.path.lexists(path) else path + "/"
        return self._rules(real[:-1], level, ignore_case, read_regular) if real else ()

    def _rules(self, path: str, level: int, ignore_case: bool, read: Callable[[str, int], bytes]) -> Rules:
        def parse() -> Parsed[tuple[Rules, str | None]]:
            return _parsed_rules(read(path, MAX_FILE_BYTES), path, level, ignore_case)

        rules, flaw = self._load(path, (level, ignore_case), parse) or ((), None)
        if flaw:
            self._report(path, flaw)
        return rules

    def _config_file(self, path: str) -> list[gitconfig.Setting]:
        def parse() -> Parsed[list[gitconfig.Setting]]:
            content = read_regular(path, MAX_FILE_BYTES)
            return parsed_text(gitconfig.parse(content), content)

        return self._load(path, "config", parse) or []

    def _first_line(self, path: str) -> str:
        def parse() -> Parsed[str]:
            line = os.fsdecode(read_regular(path, 2**20).partition(b"\0")[0].partition(b"\n")[0].rstrip(b"\r"))
            return Parsed(line, 600 + len(line))

        return self._load(path, "line", parse) or ""

    def _load(self, path: str, variant: object, parse: Callable[[], Parsed[T]]) -> T | None:
        """None if there is no such file, or after reporting why it is of no use."""
        try:
            return self._source.load(path, variant, parse)
        except OSError as error:
            if error.errno not in VANISHED and not isinstance(error, NotARegularFile):
                self._report(path, f"{error.strerror}; the search went on without this file")
        except gitconfig.ConfigFault as fault:
            self._report(path, f"Git's configuration was not used: {fault}")
        except IndexFault as fault:
            self._report_index(path, fault)
        return None

    def _report_index(self, path: str, fault: Exception) -> None:
        self._report(path, f"Git's index was not used, so tracked files that match a rule are missing: {fault}")

    def _git_dirs(self, top: str) -> tuple[str, str, str] | None:
        """The repository's own and common folder and its HEAD, if `top/.git` leads to one."""
        git_dir = top + ".git"
        if (pointer := self._first_line(git_dir)).startswith("gitdir: "):
            git_dir = os.path.join(top, pointer.removeprefix("gitdir: "))
        head = self._first_line(f"{git_dir}/HEAD")
        common_dir = os.path.join(git_dir, self._first_line(f"{git_dir}/commondir"))
        is_valid = (head or os.path.islink(f"{git_dir}/HEAD")) and all(
            os.path.isdir(os.path.join(common_dir, name)) for name in ("objects", "refs")
        )
        return (os.path.realpath(git_dir), os.path.realpath(common_dir), head) if is_valid else None

    def tracks(self, scope: Scope, path: str) -> bool:
        """Whether git tracks this file, or, for a path that ends in a slash, anything at or below it."""
        repository = scope.repository
        while repository:
            if index := self._index(repository):
                relative = os.fsencode(path[len(repository.top) :])
                try:
                    if index.has(relative.removesuffix(b"/")) or (path[-1] == "/" and index.has_below(relative)):
                        return True
                    if index.is_in_sparse_folder(relative):
                        self._report(path, "Taken as untracked: git's sparse index does not list this folder")
                except (IndexFault, OSError) as fault:
                    self._indexes[repository.git_dir] = None
                    self._report_index(f"{repository.git_dir}/index", fault)
            repository = repository.outer
        return False

    def _index(self, repository: Repository) -> Index | None:
        path = f"{repository.git_dir}/index"

        def parse() -> Parsed[Index]:
            index = Index(path, repository.hash_name)
            return Parsed(index, index.weight)

        if repository.git_dir not in self._indexes:
            with self._index_lock:
                if repository.git_dir not in self._indexes:
                    self._indexes[repository.git_dir] = self._load(path, repository.hash_name, parse)
        return self._indexes[repository.git_dir]


def _ancestors(root: str) -> list[str]:
    """The folders in which git would look for a repository, nearest first."""
    ceilings = os.environ.get("GIT_CEILING_DIRECTORIES", "").split(":")
    stops = {"", *(as_folder(os.path.realpath(ceiling)) for ceiling in ceilings if ceiling.startswith("/"))}
    crosses = gitconfig.is_true(os.environ.get("GIT_DISCOVERY_ACROSS_FILESYSTEM", ""))
    device = os.stat(root).st_dev
    found = []
    folder = root
    while (folder := parent_of(folder)) not in stops and (crosses or os.stat(folder).st_dev == device):
        found.append(folder)
    return found
