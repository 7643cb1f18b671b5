"""Finds what a path was meant to be from its ending, when its start is missing or belongs to another machine."""

from typing import NamedTuple

from aioglob._model.match import Match
from aioglob._one_shot import escape
from aioglob._tool.call import Call
from aioglob._tool.inquiry import Inquiry
from aioglob._tool.workspace import with_forward_slashes

_MOST_COMPARED = 1000


class Ending(NamedTuple):
    """The visible files or folders that share the longest ending with a path."""

    matches: list[Match]
    length: int
    """How many names they share with it."""
    is_certain: bool
    """Just one shares that many, and they include a folder's name. A bare name could be any project's."""


def names_of(path: str) -> list[str]:
    """The names in a path that has forward slashes."""
    return [name for name in path.split("/") if name not in ("", ".")]


async def longest_ending(inquiry: Inquiry, call: Call, path: str, of_folders: bool = False) -> Ending:
    """Look for the files, or folders, that end most like `path`, in the whole workspace."""
    names = names_of(path)
    if not names or ".." in names[-2:]:
        return Ending([], 0, is_certain=False)
    slash = "/" if of_folders else ""
    name, with_parent = escape(names[-1]) + slash, escape("/".join(names[-2:])) + slash
    everywhere = call._replace(path=())
    # One directly in a root has the root as its parent.
    in_a_root = await inquiry.all_of(everywhere.looking_for(f"**/{name}")._replace(max_depth=1), _MOST_COMPARED)
    deeper = await inquiry.all_of(everywhere.looking_for(f"**/{with_parent}"), _MOST_COMPARED)
    matches = list(dict.fromkeys([*in_a_root, *deeper]))
    if not deeper:
        matches = list(dict.fromkeys([*matches, *await inquiry.all_of(everywhere.looking_for(f"**/{name}"), 10)]))

    def shared(match: Match) -> int:
        pairs = zip(reversed(names), reversed(names_of(with_forward_slashes(match.path))), strict=False)
        is_same = [one == other if call.case_sensitive else one.lower() == other.lower() for one, other in pairs]
        return [*is_same, False].index(False)

    length = max(map(shared, matches), default=0)
    best = [match for match in matches if shared(match) == length]
    return Ending(best, length, is_certain=len(best) == 1 and length >= 2 and len(deeper) < _MOST_COMPARED)


async def only_one_ending_in(inquiry: Inquiry, call: Call, ending: str) -> Match | None:
    """The one match of a relative pattern without wildcards at any depth, if there is exactly one."""
    if not names_of(ending) or ".." in names_of(ending) or ending.startswith("~/"):
        return None
    matches = await inquiry.all_of(call.looking_for(f"**/{ending}"), 2)
    return matches[0] if len(matches) == 1 else None
