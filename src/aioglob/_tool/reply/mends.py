"""The calls that differ from an empty call in one respect. The first that finds something is offered with "Try"."""

import os
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from aioglob._model.match import Match
from aioglob._tool.repair import guesses
from aioglob._tool.repair.queries import Queries
from aioglob._tool.reply.advice import suggest
from aioglob._tool.reply.instead import Contents
from aioglob._tool.reply.stops import Stop
from aioglob._tool.request import globs
from aioglob._tool.request.call import Call
from aioglob._tool.wording import sentences

_MOST_NAMES_TO_TRY = 2
_AKIN = 0.75
"""On difflib's scale, `yaml` and `yml` are more alike than this, and so are `ts` and `tsx`. `js` and `json` are not."""


class Mend(NamedTuple):
    """A changed call."""

    call: Call
    finding: str | None = None
    """What it shows if the call finds something."""


async def first_that_works(queries: Queries, mends: Iterable[Mend]) -> str | None:
    """Write the note for the first mend that finds something, if any does."""
    for mend in mends:
        if await queries.finds_something(mend.call):
            return sentences(mend.finding, suggest(queries, mend.call)) or None
    return None


def with_another_option(queries: Queries, call: Call) -> Iterator[Mend]:
    """Undo, one at a time, the arguments that could keep a right pattern from its matches."""
    positive = tuple(pattern for pattern in call.pattern if not globs.is_negated(pattern))
    if call.case_sensitive:
        yield Mend(call._replace(case_sensitive=False), "There are matches in another case.")
    if call.exclude or positive != call.pattern:
        yield Mend(call._replace(pattern=positive or ("**",), exclude=()), "Every match is excluded.")
    if call.max_depth is not None:
        yield Mend(call._replace(max_depth=None), "There are matches below max_depth.")
    for file in queries.named_files(call)[:1]:
        in_its_folder = call._replace(path=(os.path.dirname(file.path),))
        yield Mend(in_its_folder, "path names a file, which the pattern does not match.")


def in_another_place(stop: Stop) -> Iterator[Mend]:
    """Look for just what the pattern spells, but deeper down or outside `path`."""
    segments = stop.segments
    *folders, name = segments
    if name and folders[-1:] != ["**"]:
        yield Mend(stop.with_segments([*folders, "**", name]), "There are matches deeper down.")
    if folders and guesses.goes_straight_down("/".join(folders) + "/"):
        from_any_folder = ["**", *(segment for segment in segments if segment != ".")]
        yield Mend(stop.with_segments(from_any_folder), "There are matches below another folder.")
    if stop.call.path and any(segment.strip("*.") for segment in segments):
        yield Mend(stop.call._replace(path=()), "There are matches outside this path.")


def with_another_segment(stop: Stop, similar: Sequence[Match], contents: Contents | None) -> Iterator[Mend]:
    """Replace the segment at which the pattern stopped by a similar name, by another extension, or by `**`."""
    for match in similar[:_MOST_NAMES_TO_TRY]:
        may_be_a_folder = match.kind == "dir" or (match.is_symlink and stop.after)
        rest = (stop.after or ["*"]) if may_be_a_folder else []
        yield Mend(stop.with_segments([*stop.before, *_names_that_are_similar(stop, match), *rest]))

    extension = _other_extension(stop, contents) if contents else None
    if extension:
        stem = stop.segment.removesuffix(stop.extension)
        yield Mend(stop.with_segments([*stop.before, stem + globs.escape(extension)]))

    if _may_be_left_open(stop):
        yield Mend(stop.with_segments([*stop.before, "**", *stop.after]))


def _may_be_left_open(stop: Stop) -> bool:
    """Whether the call would still ask its question with `**` for a folder. `apps/**` and `**/*.py` would not."""
    folders_above = [segment for segment in stop.before if not segment.startswith("@")]
    is_a_package = bool(folders_above) and globs.PACKAGE_FOLDER.fullmatch(folders_above[-1])
    asks_for_more = any(segment.strip("*") for segment in stop.after)
    return asks_for_more and globs.has_a_name(stop.before + stop.after) and not is_a_package


def _names_that_are_similar(stop: Stop, match: Match) -> list[str]:
    """The end of a match's path, as segments. `useMouse/index.ts` is like `useMouse.ts` only by its folder's name."""
    *folders, name = match.relative.split("/")
    is_below_the_place = os.path.dirname(match.path) not in stop.folders
    closest = get_close_matches(stop.segment, [*folders[-1:], name], n=1, cutoff=0)
    names = [*folders[-1:], name] if is_below_the_place and closest != [name] else [name]
    return [globs.escape(each) for each in names]


def _other_extension(stop: Stop, contents: Contents) -> str | None:
    """An extension that is akin to the segment's. In a folder that the call names, most files' extension will do."""
    wanted = stop.extension
    if not wanted or wanted in contents.extensions:
        return None
    without_dots = [extension.removeprefix(".") for extension in contents.extensions]
    for akin in get_close_matches(wanted.removeprefix("."), without_dots, n=1, cutoff=_AKIN):
        return f".{akin}"
    if stop.call.path or globs.has_a_name(stop.before):
        for commonest, count in contents.extensions.most_common(1):
            if 2 * count > contents.extensions.total():
                return commonest
    return None
