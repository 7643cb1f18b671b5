"""Repairs excludes. One with a slip leaves no trace in the answer, so this happens before the search.

Leaving out too much would hide files without a word. So an exclude keeps its own meaning, and loses part of its
text only where that is no guess: it matches nothing as typed, and what it becomes is anchored and does match.
"""

import os
from collections.abc import Iterator

from aioglob._tool import globs, slips
from aioglob._tool.call import Call
from aioglob._tool.inquiry import Inquiry
from aioglob._tool.slips import Repair
from aioglob._tool.wording import listed_changes, quoted, quoted_all
from aioglob._tool.workspace import Workspace, is_absolute, with_forward_slashes

_SHARE_OF_TIME = 0.5


async def repair_excludes(inquiry: Inquiry, call: Call) -> list[str]:
    """Record in the inquiry what stands in for each exclude with a slip, and return the notes that say so."""
    notes: list[str] = []
    inquiry.repaired_excludes.clear()
    inquiry.path_of_excludes = call.path
    with inquiry.hurried(_SHARE_OF_TIME):
        for typed in call.exclude if globs.is_short(call.exclude) else ():
            sign = "!" if globs.is_negated(typed) else ""
            notes += await _repair_one(inquiry, call, sign, typed.removeprefix(sign))
    return notes


async def _repair_one(inquiry: Inquiry, call: Call, sign: str, typed: str) -> list[str]:
    if not typed:
        return []
    tidy = slips.tidied((typed,))
    changes = list(tidy.changes)
    meant: list[str] = []
    for glob in tidy.texts if globs.is_short(tidy.texts) else (typed,):
        repair = await _placed(inquiry, call, glob)
        meant += repair.texts
        changes += repair.changes
    if not changes:
        return []
    # A name may really hold a comma or a quote, so the exclude also stays as typed, unless that would be refused.
    kept = [] if _is_outside(inquiry.workspace, typed) else [typed]
    inquiry.repaired_excludes[sign + typed] = tuple(sign + glob for glob in dict.fromkeys([*kept, *meant]))
    shown = quoted_all(inquiry.workspace.without_root(call._replace(exclude=tuple(meant))).exclude)
    return [f"Also {'brought back' if sign else 'excluded'} {shown} for {quoted(typed)}: {listed_changes(changes)}."]


def _is_outside(workspace: Workspace, glob: str) -> bool:
    return with_forward_slashes(glob).startswith("/") and workspace.relative(glob) is None


async def _placed(inquiry: Inquiry, call: Call, glob: str) -> Repair:
    """Repair an exclude whose spelling is right, but which starts in the wrong place or has the wrong spaces."""
    candidates = list(_candidates(inquiry.workspace, call, glob))
    if not candidates or await _matches_anything(inquiry, call, glob):
        return Repair((glob,))
    for repair in candidates:
        if any([await _matches_anything(inquiry, call, each) for each in repair.texts]):
            return repair
    if _is_outside(inquiry.workspace, glob) and await inquiry.guess(call.looking_for(glob), limit=0) is None:
        return Repair((f".{glob}",), (slips.LEADING_SLASH.change, "it matches nothing there"))
    return Repair((glob,))


def _candidates(workspace: Workspace, call: Call, glob: str) -> Iterator[Repair]:
    def from_the_roots(relative: str, *changes: str) -> Repair:
        return Repair(tuple(f"{globs.escaped_path(root).rstrip('/')}/{relative}" for root in workspace.roots), changes)

    relative = glob.removeprefix("./")
    if _is_outside(workspace, glob):
        if glob.strip("/"):
            yield from_the_roots(glob.lstrip("/"), slips.LEADING_SLASH.change)
            yield Repair((f".{glob}",), ("read the leading / as the searched folder",))
    elif "/" in glob.rstrip("/") and not is_absolute(glob):
        repeat = "dropped the part that repeats the searched folder"
        for folder in workspace.searched(call):
            for start in {workspace.relative(folder) or ".", os.path.basename(folder)}:
                rest = relative.removeprefix(f"{start}/")
                if rest and rest != relative:
                    yield Repair((f"{globs.escaped_path(folder).rstrip('/')}/{rest}",), (repeat,))
        without_prefix = Repair((glob,)).after(slips.DIFF_PREFIX)
        if without_prefix.changes:
            yield from_the_roots(without_prefix.texts[0], *without_prefix.changes)
    spaced = Repair((glob,)).after(slips.ANY_SPACE)
    if spaced.changes:
        yield spaced


async def _matches_anything(inquiry: Inquiry, call: Call, exclude: str) -> bool:
    """Whether there is a file or folder that an exclude would leave out."""
    is_anywhere = "/" not in exclude.rstrip("/")
    probe = call.looking_for(f"**/{exclude}" if is_anywhere else exclude)
    folders = tuple(path for path in call.path if path not in inquiry.files)
    return bool(await inquiry.guess(probe._replace(path=folders), order="none", limit=1, kind="any"))
