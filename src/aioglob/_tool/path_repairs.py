"""Works out what each entry of a `path` that a query refused was meant to be."""

import os
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto

from aioglob._model.errors import OutsideRootError
from aioglob._one_shot import escape
from aioglob._tool import endings, globs, path_advice, slips
from aioglob._tool.arguments import NOTHING
from aioglob._tool.call import Call
from aioglob._tool.inquiry import Inquiry, OutOfTime
from aioglob._tool.slips import Repair, Rewrite
from aioglob._tool.wording import listed_changes, quoted, quoted_all
from aioglob._tool.workspace import is_absolute


class _Kind(Enum):
    """What an entry of `path` leads to."""

    FOLDER = auto()
    FILE = auto()
    MISSING = auto()
    NOT_A_FOLDER = auto()
    """It goes on below a file, or names something that is never listed."""
    OUTSIDE = auto()


_SEARCHABLE = (_Kind.FOLDER, _Kind.FILE)


async def with_paths_repaired(inquiry: Inquiry, call: Call, notes: list[str]) -> Call:
    """The call with a `path` that can be searched. It raises `Refusal` if there is none."""
    await inquiry.run(Call(pattern=(".",)))  # It matches nothing, but raises the error of a root that is missing.
    usable: list[str] = []
    lost: dict[str, _Kind] = {}
    for typed in call.path:
        kind = await _kind_or(_Kind.FOLDER, inquiry, call, typed)  # Without time, the search itself will say so.
        if kind in _SEARCHABLE:
            usable.append(typed)
            continue
        repair = None
        with suppress(OutOfTime):
            repair = await _repaired(inquiry, call, typed)
        if repair is None:
            lost[typed] = kind
        elif repair.texts:
            usable += repair.texts
            used = quoted_all([inquiry.workspace.addressable(path) for path in repair.texts])
            notes.append(f"There is no folder {quoted(typed)}, so {used} was used: {listed_changes(repair.changes)}.")
        else:
            notes.append(f"There is no folder {quoted(typed)}, so it was left out of path.")

    for typed, kind in lost.items():
        tidy = Repair((typed,)).after(*slips.OF_PATHS).texts[0]
        if _Kind.OUTSIDE in (kind, await _kind_or(kind, inquiry, call, tidy)) or is_foreign(inquiry, tidy):
            raise await path_advice.outside(inquiry, call, typed, tidy)
        if not usable and kind is _Kind.NOT_A_FOLDER:
            raise await path_advice.not_a_folder(inquiry, call, typed)
        if not usable:
            raise await path_advice.missing(inquiry, call, typed, tidy)
    if lost:
        notes.append(f"There is no folder {quoted_all(list(lost))}, so only the rest of path was searched.")
    return call._replace(path=tuple(dict.fromkeys(usable)))


def is_foreign(inquiry: Inquiry, path: str) -> bool:
    """Whether a path is absolute in the spelling of another system, which this one would take as relative."""
    return is_absolute(path) and not os.path.isabs(path) and inquiry.workspace.relative(path) is None


async def _kind_or(otherwise: _Kind, inquiry: Inquiry, call: Call, path: str) -> _Kind:
    try:
        return await _kind_of(inquiry, call, path)
    except OutOfTime:
        return otherwise


async def _kind_of(inquiry: Inquiry, call: Call, path: str) -> _Kind:
    """Look at one path. A file is also recorded in the inquiry, so that queries can take it as `path`."""
    try:
        result = await inquiry.run(call.looking_for(".")._replace(path=(path,)))
    except OutsideRootError:
        return _Kind.OUTSIDE
    except FileNotFoundError:
        return _Kind.MISSING
    except NotADirectoryError:
        folder, name = os.path.split(path.rstrip("/"))
        in_its_folder = call.looking_for(f"./{escape(name)}")._replace(path=(folder,) if folder else ())
        files = await inquiry.all_of(in_its_folder, 10)
        if not files:
            return _Kind.NOT_A_FOLDER
        inquiry.files[path] = files
        return _Kind.FILE
    if result.timed_out:
        raise OutOfTime
    return _Kind.FILE if path in inquiry.files else _Kind.FOLDER


def _candidates(inquiry: Inquiry, typed: str) -> Iterator[Repair]:
    """Repairs of the text alone, the likeliest first."""
    root_names = [os.path.basename(root) for root in inquiry.workspace.roots]

    def without_root_name(path: str) -> list[str]:
        first, _, rest = path.removeprefix("./").partition("/")
        return [(rest or ".") if first in root_names and first else path]

    repeat = Rewrite("dropped the part that repeats the workspace's name", without_root_name)
    plans: list[list[Rewrite]] = [
        [],
        [slips.LEADING_SLASH],
        [slips.DIFF_PREFIX],
        [repeat],
        [slips.COMMAS, slips.QUOTES],
    ]
    as_typed = Repair((typed,))
    starts = [as_typed.after(*slips.OF_PATHS), as_typed, *map(as_typed.after, slips.OF_PATHS)]
    return slips.distinct((start.after(*plan) for plan in plans for start in starts), (typed,))


async def _repaired(inquiry: Inquiry, call: Call, typed: str) -> Repair | None:
    """The paths that one entry stands for. There are none if it stands for "no value"."""
    if not globs.is_short((typed,)):
        return None
    tidy = Repair((typed,)).after(*slips.OF_PATHS)
    (path,) = tidy.texts
    if path in NOTHING or not path.strip("\"'` "):
        return Repair(())
    for repair in _candidates(inquiry, typed):
        if len(repair.texts) <= 16 and all(
            [await _kind_of(inquiry, call, each) in _SEARCHABLE for each in repair.texts]
        ):
            return repair
    if await path_advice.is_outside_sparse_checkout(inquiry, inquiry.workspace.places(path)):
        return None
    found = await _looked_up(inquiry, call._replace(path=()), tidy)
    if found and await _kind_of(inquiry, call, found.texts[0]) in _SEARCHABLE:
        return found
    return None


async def _looked_up(inquiry: Inquiry, call: Call, tidy: Repair) -> Repair | None:
    """Repair a path by searching for it: with other spaces, or by its ending."""
    (path,) = tidy.texts
    workspace = inquiry.workspace

    def found(whole: str, *changes: str) -> Repair:
        return Repair((workspace.addressable(whole),), (*tidy.changes, *changes))

    pattern = escape(path.rstrip("/").removeprefix("./"))
    spaced = Repair((pattern,)).after(slips.ANY_SPACE)
    if spaced.changes:
        (either,) = spaced.texts
        matches = await inquiry.all_of(call.looking_for(either, f"{either}/"), 2)
        if len(matches) == 1:
            return found(matches[0].path, *spaced.changes)

    if is_absolute(path):
        if workspace.relative(path) is not None or globs.is_wild(os.path.basename(path)):
            return None
        ending = await endings.longest_ending(inquiry, call, path)
        return found(ending.matches[0].path, "only one file ends that way") if ending.is_certain else None

    for repair in slips.distinct([spaced, spaced.after(slips.DIFF_PREFIX)], ()):
        (end,) = repair.texts
        folder = await endings.only_one_ending_in(inquiry, call, f"{end}/")
        if folder:
            return found(folder.path, *repair.changes, "only one folder ends that way")
        file = await endings.only_one_ending_in(inquiry, call, end)
        if file and not await inquiry.works(call.looking_for(f"**/{end}/")):
            return found(file.path, *repair.changes, "only one file ends that way")
    return None
