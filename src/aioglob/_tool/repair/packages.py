"""Finds a package wherever it is installed, for a call that spells `node_modules` or `site-packages`.

`**/site-packages/orm/**` finds nothing as typed, since `**` stays out of a virtual environment. Under pnpm,
`node_modules/timer` does not exist if `timer` is only a package's dependency. So one query finds the folders that the
call must mean, and the call is then rewritten to spell those folders out.
"""

import os
from typing import NamedTuple

from aioglob._model.match import Match
from aioglob._tool.repair.queries import Queries
from aioglob._tool.repair.readings import Reading, with_missing_paths_replaced
from aioglob._tool.repair.spelling import Spelled
from aioglob._tool.request import globs
from aioglob._tool.request.call import Call
from aioglob._tool.request.workspace import Workspace, relative_pattern

_CHANGE = "looked wherever packages are installed"
_MOST_FOLDERS = 500

_PYTHON_FOLDERS = Call(
    pattern=("**/site-packages/", "**/dist-packages/"),
    exclude=(".git", "node_modules", "**/site-packages/*", "**/dist-packages/*"),
    respect_git_ignore=False,
)
"""Finds the folder for packages in each environment. The excludes keep the search out of the packages themselves."""

_INSIDE_NODE_PACKAGES = ("**/node_modules/[!.@]*/!(node_modules)", "**/node_modules/@*/*/!(node_modules)")
"""What a package holds besides further packages. A store such as `node_modules/.pnpm` starts with a dot."""


class Installed(NamedTuple):
    """A reading that spells out where packages are installed."""

    reading: Reading
    is_a_guess: bool
    """This is false if the call asked for the package at any depth, since the reading then means the same."""


async def where_installed(queries: Queries, tidy: Reading) -> Installed | None:
    """Rewrite a call that spells a folder for packages. The new call stays inside a `path` that exists.

    The result is None if no other place holds the package. It may raise `OutOfTime`.
    """
    if not globs.spells_a_package_folder(tidy.call):
        return None
    moved = await with_missing_paths_replaced(queries, tidy, _installed_path)
    if moved != tidy:
        return Installed(moved, is_a_guess=True)

    patterns: list[str] = []
    is_a_guess = False
    for pattern in globs.alternatives(tidy.call.pattern):
        installed = await _installed_patterns(queries, tidy.call, pattern)
        patterns += installed or [pattern]
        if installed and not (pattern.startswith("**/") and globs.PACKAGE_FOLDER.match(pattern, len("**/"))):
            is_a_guess = True
    if patterns == globs.alternatives(tidy.call.pattern):
        return None
    spelled = Spelled((*dict.fromkeys(patterns), *globs.negations(tidy.call.pattern)), (_CHANGE,))
    return Installed(tidy.with_patterns(spelled), is_a_guess)


async def installed_paths(queries: Queries, call: Call, path: str) -> tuple[str, ...]:
    """Find the folders or files of a package that an entry of `path` may stand for. It may raise `OutOfTime`."""
    present = []
    for pattern in await _spelled_out(queries, globs.escaped_path(path)):
        candidate = queries.workspace.addressable(os.path.normpath(globs.unescaped(pattern)))
        if await queries.can_search(call, candidate):
            present.append(candidate)
    return tuple(present)


async def _installed_path(queries: Queries, call: Call, path: str) -> Spelled:
    if not queries.workspace.is_from_elsewhere(path):  # A `path` outside the roots may be another worktree.
        present = await installed_paths(queries, call, path)
        if present:
            return Spelled(present, (_CHANGE,))
    return Spelled((path,))


async def _installed_patterns(queries: Queries, call: Call, pattern: str) -> list[str]:
    """Spell out the places for one pattern, as far as they lie inside the call's `path`."""
    searched = queries.workspace.searched(call)
    folder_name = os.path.basename(searched[0])
    if call.path and globs.PACKAGE_FOLDER.fullmatch(folder_name):
        pattern = f"{folder_name}/{pattern}"
    inside = Workspace(tuple(globs.escaped_path(folder) for folder in searched), is_relative=False)
    patterns = [spelled for spelled in await _spelled_out(queries, pattern) if inside.contains(spelled)]
    return [relative_pattern(inside.addressable(spelled)) for spelled in patterns]


async def _spelled_out(queries: Queries, pattern: str) -> list[str]:
    """Replace the start of a pattern, up to its last folder for packages, by each such folder of the workspace."""
    spelled = list(globs.PACKAGE_FOLDER.finditer(pattern))
    if not spelled:
        return []
    last = spelled[-1]
    rest = pattern[last.end() :]
    if last[0].lower() != "node_modules":
        folders = await _folders(queries, _PYTHON_FOLDERS)
        return [globs.escaped_path(folder.path) + rest for folder in folders]

    # Under pnpm every package has a `node_modules` of its own, so the query asks for the one package.
    names = rest.removeprefix("/").split("/")
    package = "/".join(names[:2] if names[0].startswith("@") else names[:1])
    if not package or "**" in package:
        return []
    rest = rest.removeprefix(f"/{package}")
    patterns = (f"**/node_modules/{package}/", f"**/node_modules/**/node_modules/{package}/")
    folders = await _folders(queries, Call(patterns, exclude=_INSIDE_NODE_PACKAGES))
    return [globs.escaped_path(folder.path) + rest for folder in _each_package_once(folders)]


async def _folders(queries: Queries, call: Call) -> list[Match]:
    """Find folders, also in skipped folders if the call lifts git's rules. Too many folders count as none."""
    with queries.without_cache():  # Packages outnumber a project's own files by far, and would crowd the cache.
        result = await queries.to_the_end(call, limit=_MOST_FOLDERS, respect_skip_dirs=call.respect_git_ignore)
    return list(result) if result and not result.truncated else []


def _each_package_once(folders: list[Match]) -> list[Match]:
    """Drop the links to a package. One link is kept if the package lies elsewhere, as a workspace's member does."""
    kept = [folder for folder in folders if not folder.is_symlink]
    names = {_package_name(folder) for folder in kept}
    for link in sorted(folders, key=lambda folder: len(folder.path)):
        if _package_name(link) not in names:
            names.add(_package_name(link))
            kept.append(link)
    return kept


def _package_name(folder: Match) -> str:
    return folder.relative.rpartition("node_modules/")[2]
