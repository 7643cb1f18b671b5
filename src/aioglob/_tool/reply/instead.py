"""Says what is there instead of the segment at which a pattern stopped: similar names, or else what the place holds."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aioglob._model.match import Match
from aioglob._model.options import Kind
from aioglob._model.results import Result
from aioglob._model.text import printable
from aioglob._tool.repair.queries import Queries
from aioglob._tool.reply import omissions
from aioglob._tool.reply.stops import Stop
from aioglob._tool.request import globs
from aioglob._tool.request.call import Call
from aioglob._tool.request.workspace import Workspace
from aioglob._tool.wording import quoted, sentences, slash_if_a_folder, some_of

MOST_SIMILAR = 5

_MOST_LISTED = 8
_MOST_EXTENSIONS = 5
_MOST_NAMES_TO_COMPARE = 2
_LETTERS_OF_A_START = 4
_MOST_TO_STUDY = 1000
"""What a place holds is studied on the event loop. Of more entries than this, an even sample is taken."""


class Contents(NamedTuple):
    """What the place of a stop holds."""

    words: str
    """Such as "8 .yml files", or "expo/, nextjs/"."""
    extensions: Counter[str]
    """How often each extension occurs among the files that `words` speaks of."""


def notes_on(workspace: Workspace, stop: Stop, similar: Sequence[Match], contents: Contents | None) -> Iterator[str]:
    """Put a stop into words. Where the answer's heading already says what is missing, the notes don't repeat it."""
    place = _place_in_words(workspace, stop)
    if stop.after and "/".join(stop.after) != stop.folded_pattern:
        missing = f"folder {quoted(stop.segment)} at any depth" if stop.is_deep else f"subfolder {quoted(stop.segment)}"
        yield sentences(f"{place} has no visible {missing}.", contents and f"It holds {contents.words}.")
    elif contents:
        yield f"{place} holds {contents.words}."
    if similar:
        names = [workspace.shown(match.path) + slash_if_a_folder(match) for match in similar]
        yield f"Similar names: {', '.join(names)}"


def _place_in_words(workspace: Workspace, stop: Stop) -> str:
    if stop.folders == list(workspace.roots):
        return "The workspace"
    if len(stop.folders) == 1:
        return quoted(workspace.brief(stop.folders[0]) + "/")
    if stop.before in ([], ["**"]):
        return "The given path"
    return quoted("/".join(stop.before).removesuffix("/**") + "/")


async def similar_in_the_place(queries: Queries, stop: Stop) -> list[Match]:
    """The files and folders in the place whose names are like the segment."""
    place = stop.call._replace(path=tuple(stop.folders), max_depth=None if stop.is_deep else 1)
    return await _similar(queries, stop, place, [stop.segment])


async def similar_anywhere(queries: Queries, stop: Stop) -> list[Match]:
    """The files and folders in the workspace that are like what the pattern spells: `src/client` for `src/*client*`."""
    was_just_searched = stop.segments == ["**", stop.segment] and not stop.call.path
    if was_just_searched or not globs.has_a_name([stop.segment, *stop.after]):
        return []
    return await _similar(queries, stop, stop.call._replace(path=(), max_depth=None), stop.segments)


async def _similar(queries: Queries, stop: Stop, place: Call, segments: Sequence[str]) -> list[Match]:
    all_texts = []
    for choice in globs.alternatives(("./" + "/".join(segments),)):
        names = [globs.name_in(segment) for segment in choice.split("/")]
        all_texts.append("/".join(name for name in names if name))
    texts = [text for text in dict.fromkeys(all_texts) if text][:_MOST_NAMES_TO_COMPARE]
    place = place._replace(exclude=globs.negations(place.pattern) + place.exclude)
    wanted_kind = "dir" if stop.after else "file"
    similar = []
    for text in texts:
        matches = await queries.near_names(place, text)
        if stop.extension and "*" in stop.segment:  # A part of a name, as in `*_test.py`, is too little to go by.
            matches = [match for match in matches if match.suffix.lower() == os.path.splitext(text)[1].lower()]
        # The other kind, such as `models.py` for the folder `models`, is of interest only if it is the best match.
        if matches and matches[0].kind == wanted_kind:
            matches = [match for match in matches if match.kind == wanted_kind]
        similar += matches[: MOST_SIMILAR // len(texts)]
    return list(dict.fromkeys(similar))


async def contents_of(queries: Queries, stop: Stop) -> Contents | None:
    """Describe the place's files with the wanted extension, or else all its files, or else its own entries."""

    async def listing(above: list[str], extension: str, kind: Kind) -> Result | None:
        # A lone `*` would make the tool ask for folders too, and so follow every link to see whether it is one.
        call = omissions.without_caches(stop.call.looking_for("/".join([*above, f"?*{extension}"])))
        return await queries.to_the_end(call, limit=None, kind=kind)

    if stop.extension:
        is_only_an_extension = stop.segment == f"*{stop.extension}"
        extensions = [""] if is_only_an_extension else [stop.extension, ""]
        for extension in extensions:
            files = await listing(stop.before, extension, "file")
            if files:
                return _of_files(queries.workspace, stop, files, extension)
    folders = stop.before[:-1] if stop.is_deep else stop.before
    entries = await listing(folders, "", "any")
    return Contents(_first_names(queries.workspace, stop, entries), Counter()) if entries else None


def _of_files(workspace: Workspace, stop: Stop, files: Result, shared_extension: str) -> Contents:
    """Write "8 .yml files", and add their names if these may help, or else their commonest extensions.

    `shared_extension` is empty unless the files were chosen by their extension.
    """
    extensions = Counter(file.suffix for file in _sample_of(files) if file.suffix)
    commonest = [printable(extension) for extension, _ in extensions.most_common(_MOST_EXTENSIONS)]
    if len(extensions) == 1 and extensions.total() == len(files):
        shared_extension = commonest[0]
    words = sentences(str(len(files)), shared_extension, "file" if len(files) == 1 else "files")
    if len(files) <= _MOST_LISTED or (globs.name_in(stop.segment) and not stop.is_deep):
        words += f": {_first_names(workspace, stop, files)}"
    elif commonest and not shared_extension:
        words += f", most often {', '.join(commonest)}"
    return Contents(words, extensions)


def _first_names(workspace: Workspace, stop: Stop, entries: Result) -> str:
    """Name a few entries. Those that start as the segment does come first, and then the folders."""
    wanted_start = _start_of(globs.name_in(stop.segment))

    def rank(entry: Match) -> tuple[bool, bool]:
        return _start_of(entry.name) != wanted_start, entry.kind != "dir"

    names = []
    for entry in sorted(_sample_of(entries), key=rank)[:_MOST_LISTED]:
        is_directly_in_the_place = os.path.dirname(entry.path) in stop.folders
        name = printable(entry.name) if is_directly_in_the_place else workspace.brief(entry.path)
        names.append(name + slash_if_a_folder(entry))
    different_names = list(dict.fromkeys(names))
    repeated = len(names) - len(different_names)
    return some_of(different_names, total=len(entries) - repeated, most=_MOST_LISTED)


def _start_of(name: str) -> str:
    """`.eslintrc` and `ESLint.config.js` have the same start."""
    return name.lstrip(".").lower()[:_LETTERS_OF_A_START]


def _sample_of(result: Result) -> list[Match]:
    return result[:: len(result) // _MOST_TO_STUDY + 1]
