"""The notes that say what a slightly different call would find, which can save the model a second try.

A function that makes a note returns a list, which is empty if there is nothing to say.
"""

from aioglob._model.results import Result
from aioglob._tool.repair import guesses, spelling
from aioglob._tool.repair.outcomes import Found, Refused
from aioglob._tool.repair.queries import Queries
from aioglob._tool.request import globs
from aioglob._tool.request.call import Call
from aioglob._tool.wording import quoted_all, sentences, some_of

_MOST_FOLDERS_SEEN = 100


def suggest(queries: Queries, call: Call) -> str | None:
    """Write "Try {...}" for a call that is known to have matches, unless that would give away the root's path."""
    present = tuple(path for path in call.path if path not in queries.missing)
    arguments = queries.workspace.without_root(call._replace(path=present, offset=0)).as_json(queries.defaults)
    return f"Try {arguments}" if queries.workspace.scrubbed(arguments) == arguments else None


async def beside_matches(queries: Queries, call: Call, result: Result) -> list[str]:
    """Gather the advice for an answer that has matches. If time runs out, the notes made by then are kept."""
    notes = ignored_matches(queries, call, result)

    async def add_notes_that_take_a_query() -> None:
        notes.extend(await _excludes_that_start_too_high(queries, call, result))
        notes.extend(await _contents_of_a_folder(queries, call, result))
        notes.extend(await _matching_folders(queries, call))
        notes.extend(await _deeper_matches(queries, call, result))

    if not result.timed_out and not call.offset and globs.is_short(call.pattern):
        await queries.in_time(add_notes_that_take_a_query(), default=None)
    return notes


def ignored_matches(queries: Queries, call: Call, result: Result) -> list[str]:
    """Say how to list the ignored matches, if a pattern spells out the start of their names.

    A model that asks for `.env*` wants the ignored files. A model whose `*.js` also matches build output does not.
    """
    first_characters = [globs.last_segment(pattern)[:1] for pattern in globs.alternatives(call.pattern)]
    if not result.ignored_files or all(globs.looks_wild(character) for character in first_characters):
        return []
    suggestion = suggest(queries, call._replace(respect_git_ignore=False))
    return [f"The ignored ones can be listed too. {suggestion}"] if suggestion else []


async def _matching_folders(queries: Queries, call: Call) -> list[str]:
    """Name the folders that match a pattern for files, since the files in those folders may be what is wanted."""
    folder_patterns = [pattern for pattern in globs.as_folder_patterns(call) if globs.looks_wild(pattern)]
    if call.with_folders or not folder_patterns:
        return []
    for_folders = call._replace(pattern=(*folder_patterns, *globs.negations(call.pattern)))
    outcome = await queries.probe(for_folders, order="path", limit=_MOST_FOLDERS_SEEN)
    if not isinstance(outcome, Found):
        return []
    highest_first = sorted(outcome.result, key=lambda folder: folder.relative.count("/"))
    names = [queries.workspace.brief(folder.path) + "/" for folder in highest_first]
    return [f"Folders that match: {some_of(names, total=outcome.result.total)}."]


async def _excludes_that_start_too_high(queries: Queries, call: Call, result: Result) -> list[str]:
    """Suggest `**/mocks/**` for the exclude `mocks/**`, if only the first would leave anything out."""

    def deepened(excludes: list[str]) -> Call:
        return call._replace(exclude=tuple(f"**/{each}" if each in excludes else each for each in call.exclude))

    anchored = [each for each in call.exclude if "/" in each.rstrip("/") and guesses.may_lie_deeper(each)]
    if not anchored or not globs.is_short(call.exclude) or await queries.count(deepened(anchored)) == result.total:
        return []
    idle = []
    for exclude in anchored:
        without_it = call._replace(exclude=tuple(each for each in call.exclude if each != exclude))
        would_remove_more = await queries.count(deepened([exclude])) != result.total
        if would_remove_more and await queries.count(without_it) == result.total:
            idle.append(exclude)
    if not idle:
        return []
    left = await queries.count(deepened(idle))
    note = f"The exclude {quoted_all(idle)} removed nothing, since a slash makes it start at the top."
    if not left:
        return [f"{note} With **/ before it, no match would be left."]
    return [sentences(note, suggest(queries, deepened(idle)))]


async def _contents_of_a_folder(queries: Queries, call: Call, result: Result) -> list[str]:
    """Suggest `src/*` for `src/`, since a model that names a folder usually wants what is in the folder."""
    pattern = call.pattern[0]
    if not pattern.endswith("/") or result.total != 1 or globs.looks_wild(pattern):
        return []
    contents = call._replace(pattern=(f"{pattern}*",))
    suggestion = suggest(queries, contents) if await queries.finds_something(contents) else None
    return [f"A trailing slash asks for the folder itself, not for what is in it. {suggestion}"] if suggestion else []


async def _deeper_matches(queries: Queries, call: Call, result: Result) -> list[str]:
    """Say how many more matches a pattern like `*.py` would find at any depth."""
    files_found = 0 if call.with_folders else result.total
    call = call._replace(with_folders=False)
    deep = call._replace(pattern=tuple(_at_any_depth(pattern) for pattern in call.pattern))
    if deep == call or call.max_depth is not None or files_found is None or globs.folder_patterns(call):
        return []
    combined = await queries.probe(call._replace(pattern=call.pattern + deep.pattern), order="none", limit=None)
    if isinstance(combined, Refused):
        return []
    more = len(combined.result) - files_found
    if more <= 0:
        return []
    amount = f"At least {more}" if combined.result.total is None else str(more)
    verb = "lies" if more == 1 else "lie"
    return [sentences(f"{amount} more {verb} deeper.", suggest(queries, deep))]


def _at_any_depth(pattern: str) -> str:
    """Turn `src/*.py` into `src/**/*.py`. A listing such as `src/*`, or a path such as `src/a.py`, is meant as is."""
    folder, slash, name = pattern.rpartition("/")
    is_definite = name in ("", "*") or "{" in folder or (slash and not globs.looks_wild(name))
    if "**" in pattern or is_definite or globs.is_negated(pattern):
        return spelling.GLUED_STARS.apply(pattern)[0]  # Only `**.py` changes, into `**/*.py`.
    return f"{folder}{slash}**/{name}"
