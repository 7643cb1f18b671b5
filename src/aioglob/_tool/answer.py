"""Puts a call's findings into words for the model, into words for the person, and into JSON."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from aioglob._model.match import Match
from aioglob._model.options import RecentSpan
from aioglob._model.results import Problem, Result
from aioglob._model.text import printable, shortened
from aioglob._tool import hints
from aioglob._tool.call import RECENT_SECONDS, Call, Json, Refusal, ToolOrder
from aioglob._tool.spelling import Spelled, spelled_exclude
from aioglob._tool.wording import Examples, Note, quoted, quoted_all
from aioglob._tool.workspace import Workspace

ListOrder = ToolOrder | Literal["partial"]
"""The order that a list has. It is `partial` if time ran out before every match had been ranked."""

_FEW = 5
_MOST_EXAMPLES = 4
_ROOM_BESIDE_THE_PATHS = 400
"""The characters that an answer should need besides its paths. Notes give fewer examples to stay within them."""

_ORDER_IN_WORDS: dict[ListOrder, str] = {
    "recent": "recently changed first",
    "newest": "newest first",
    "largest": "largest first",
    "path": "by path",
    "partial": "in partial order",
}


class Findings(NamedTuple):
    """The outcome of a call that was not refused."""

    typed: Call
    call: Call
    """The call that gave the result, which may be another reading."""
    result: Result
    changes: Sequence[str] = ()
    """What that reading changed."""
    is_a_guess: bool = False
    page: Sequence[Match] = ()
    """The matches to list."""
    folders: int | None = 0
    """How many of all the matches are folders, or None if there was no time to count them."""
    notes: Sequence[Note] = ()
    near: Sequence[Match] = ()
    """For an empty answer, the files with similar names."""
    repeat_may_help: bool = False
    """Time ran out, but the same call would get further."""
    missing: Sequence[str] = ()
    """The entries of `path` that could not be searched."""

    def searched(self, workspace: Workspace) -> list[str]:
        """The folders and files that were searched, as results list them."""
        present = tuple(path for path in self.call.path if path not in self.missing)
        return list(map(workspace.shown, workspace.searched(self.call._replace(path=present))))


@dataclass(frozen=True)
class ToolAnswer:
    """The answer to one call, in the forms that a model, a person and a program need."""

    llm_content: str
    """The text for the model."""
    display: str
    """The text for a person."""
    summary: str
    """One line for a person."""
    is_error: bool
    """Whether the call was refused or failed. Finding nothing is no error."""
    data: Json
    """The same facts as JSON. The manual lists its keys."""


def _empty_data() -> Json:
    return {
        "results": [],
        "matched_count": 0,
        "total": None,
        "truncated": False,
        "timed_out": False,
        "searched": [],
        "read_as": None,
        "order": None,
        "ignored_files": 0,
        "ignored_dirs": [],
        "problems": [],
        "suggestions": [],
        "notes": [],
    }


def failure(workspace: Workspace, refusal: Refusal, notes: Sequence[str]) -> ToolAnswer:
    """The answer to a call that was refused."""
    message = workspace.scrubbed(printable(refusal.message))
    notes = list(map(workspace.scrubbed, [*notes, *_near_names(workspace, refusal.near)]))
    data = _empty_data() | {
        "suggestions": [workspace.shown(match.path) for match in refusal.near],
        "notes": notes,
        "error": {"code": refusal.code, "message": message},
    }
    summary = f"Error: {refusal.code.replace('_', ' ')}"
    return ToolAnswer("\n".join([f"Error: {message}", *notes]), message, summary, True, data)


def success(workspace: Workspace, findings: Findings, announcements: Sequence[str]) -> ToolAnswer:
    """The answer to a call that was run. `announcements` say how its arguments were taken."""
    result, page = findings.result, findings.page
    recent = RecentSpan.of_the_last(RECENT_SECONDS)
    order = _order_of(findings, recent)
    rows = [_row(workspace, match) for match in page]
    problems = [_problem(workspace, problem) for problem in result.problems[:_FEW]]
    not_entered = hints.not_entered(result)
    excludes = {typed: spelled_exclude(workspace, findings.call, typed) for typed in findings.call.exclude}

    heading, summary = _heading_and_summary(workspace, findings, order)
    notes = [
        *announcements,
        *_how_it_was_read(workspace, findings, excludes),
        *findings.notes,
        *_near_names(workspace, findings.near),
        *_what_is_missing(workspace, findings),
        *_left_out(workspace, result, problems, not_entered),
    ]
    if not all(printable(match.path) == match.path for match in page):
        notes.append("Backslash escapes in these names stand for characters that cannot be shown; ? matches one.")
    room = _ROOM_BESIDE_THE_PATHS - len(heading) - min(len(page), 50) if page else None
    texts = list(map(workspace.scrubbed, _fitted(notes, room)))

    data = _empty_data() | {
        "results": rows,
        "matched_count": len(rows),
        "total": result.total,
        "truncated": result.truncated,
        "timed_out": result.timed_out,
        "searched": findings.searched(workspace),
        "read_as": _read_as(workspace, findings, excludes),
        "order": order,
        "ignored_files": result.ignored_files,
        "ignored_dirs": list(map(workspace.shown, not_entered[:_FEW])),
        "problems": problems,
        "suggestions": [workspace.shown(match.path) for match in findings.near],
        "notes": texts,
    }
    lines = [_line(findings.call.order, recent, match, row) for match, row in zip(page, rows, strict=True)]
    for_people = [summary, *(workspace.brief(match.path) + _slash(match) for match in page), *texts]
    return ToolAnswer("\n".join([heading, *lines, *texts]), "\n".join(for_people), summary, False, data)


def _is_recent(match: Match, recent: RecentSpan) -> bool:
    return match.mtime is not None and match.mtime in recent


def _order_of(findings: Findings, recent: RecentSpan) -> ListOrder:
    asked, result = findings.call.order, findings.result
    if result.timed_out and (asked != "path" or result.total is None):
        return "partial"
    if asked == "recent" and not any(_is_recent(match, recent) for match in findings.page):
        return "path"
    return asked


def _amount(findings: Findings) -> str | None:
    """How many were found, in words."""
    result, folders = findings.result, findings.folders
    count = max(len(result), sum(result.tally.values())) if result.total is None else result.total
    if not count:
        return None
    at_least = "at least " if result.total is None else ""
    if folders is None:
        return f"{at_least}{count} file(s) and folder(s)"
    parts = [f"{number} {noun}" for number, noun in ((count - folders, "file(s)"), (folders, "folder(s)")) if number]
    return at_least + " and ".join(parts)


def _heading_and_summary(workspace: Workspace, findings: Findings, order: ListOrder) -> tuple[str, str]:
    call, result, page = findings.call, findings.result, findings.page
    amount = _amount(findings)
    summary = f"Found {amount}" if amount else "No files found" + (" so far" if result.total is None else "")
    searched = findings.searched(workspace)
    within = "the workspace" if searched == ["."] else shortened(", ".join(searched), 300)
    heading = f"{summary} matching {workspace.scrubbed(quoted_all(call.pattern))} within {within}"
    hidden = result.ignored_files
    if hidden:
        heading += f" ({hidden} {'more ' if amount else ''}{'is' if hidden == 1 else 'are'} ignored)"
    if page and (call.offset or result.truncated):
        shown = f"showing {call.offset + 1}-{call.offset + len(page)}"
        heading, summary = f"{heading}, {shown}", f"{summary}, {shown}"
    heading += f", {_ORDER_IN_WORDS[order]}:" if page else "."
    if findings.is_a_guess:
        typed = findings.typed
        inside = f" in {quoted_all(typed.path)}" if typed.path else ""
        heading = f"Nothing matches {workspace.scrubbed(quoted_all(typed.pattern) + inside)} as typed. {heading}"
    return heading, summary + (" (timed out)" if result.timed_out else "")


def _row(workspace: Workspace, match: Match) -> Json:
    row: Json = {"path": workspace.shown(match.path), "size": match.size, "modified": None}
    if match.mtime is not None:
        with suppress(OverflowError, ValueError, OSError):  # A file may have a time that no calendar holds.
            row["modified"] = datetime.fromtimestamp(match.mtime, UTC).isoformat(timespec="seconds")
    if match.kind == "dir":
        row["is_dir"] = True
    if match.is_symlink:
        row["is_symlink"] = True
    return row


def _slash(match: Match) -> str:
    return "/" if match.kind == "dir" else ""


def _line(order: ToolOrder, recent: RecentSpan, match: Match, row: Json) -> str:
    """A match's line has its time or size only if that is why it stands where it does."""
    facts = ["symlink"] if match.is_symlink else []
    if order == "newest" or (order == "recent" and _is_recent(match, recent)):
        facts.append(f"modified: {(row['modified'] or 'unknown')[:10]}")
    if order == "largest" and match.size is not None:
        facts.append(f"{match.size} bytes")
    return f"{row['path']}{_slash(match)}" + (f" ({', '.join(facts)})" if facts else "")


def _problem(workspace: Workspace, problem: Problem) -> Json:
    if workspace.relative(problem.path) is None:
        return {"path": "a git file outside the workspace", "cause": "It could not be used"}
    return {"path": workspace.shown(problem.path), "cause": workspace.scrubbed(printable(problem.cause))}


def _how_it_was_read(workspace: Workspace, findings: Findings, excludes: Mapping[str, Spelled]) -> Iterator[str]:
    if findings.changes:
        start = "This is a guess" if findings.is_a_guess else "Nothing matched as typed"
        yield f"{start}: {'; '.join(dict.fromkeys(findings.changes))}."
    if findings.missing:
        yield f"There is no visible folder {quoted_all(findings.missing)}, so only the rest of path was searched."
    for typed, (texts, changes) in excludes.items():
        if texts:
            shown = quoted_all(workspace.without_root(findings.call._replace(exclude=texts)).exclude)
            yield f"Also applied {shown} for the exclude {quoted(typed)}: {'; '.join(dict.fromkeys(changes))}."


def _read_as(workspace: Workspace, findings: Findings, excludes: Mapping[str, Spelled]) -> Json | None:
    """The call that was run in place of the one that was typed, in the form in which a call takes its arguments."""
    exclude = tuple(each for typed, spelled in excludes.items() for each in (typed, *spelled.texts))
    call = findings.call._replace(exclude=exclude)
    if call == findings.typed:
        return None
    pattern, path, others = (
        [workspace.scrubbed(printable(text)) for text in texts] for texts in workspace.as_shown(call)[:3]
    )
    only_path = path[0] if len(path) == 1 else path or None
    return {"pattern": pattern[0] if len(pattern) == 1 else pattern, "path": only_path, "exclude": others}


def _near_names(workspace: Workspace, near: Sequence[Match]) -> list[str]:
    names = [workspace.shown(match.path) + _slash(match) for match in near]
    return [f"Similar names: {', '.join(names)}"] if names else []


def _what_is_missing(workspace: Workspace, findings: Findings) -> list[Note]:
    call, result = findings.call, findings.result
    if result.total is None:
        advice = "Narrow path or the pattern" + (", or repeat the call." if findings.repeat_may_help else ".")
        return [f"The search timed out, so this list is partial and other matches may exist. {advice}"]
    if result.total and call.offset >= result.total:
        return [f"offset {call.offset} is past the last match. Use an offset below {result.total}."]
    if result.timed_out and call.order != "path":
        return [
            "The count is exact, but time ran out while ranking, so the order is partial."
            ' Narrow the search, or page with order "path".'
        ]
    return [hints.about_the_rest(workspace, result)] if result.truncated else []


def _left_out(workspace: Workspace, result: Result, problems: list[Json], not_entered: list[str]) -> list[Note]:
    notes: list[Note] = []
    if problems:
        named = [f"{problem['path']} ({problem['cause']})" for problem in problems[:3]]
        count = len(result.problems)
        notes.append(Examples("Could not read: {}.", named, count, f"Could not read {count} path(s)."))
    if not_entered:
        named, count = list(map(workspace.brief, not_entered[:3])), len(not_entered)
        template = "Not searched (ignored or skipped): {}; name one to search it."
        notes.append(Examples(template, named, count, f"Not searched: {count} ignored or skipped folder(s)."))
    return notes


def _fitted(notes: Sequence[Note], room: int | None) -> list[str]:
    """The notes as text, with as many examples as fit. If even none are too many, the notes keep one each."""

    def with_examples(most: int) -> list[str]:
        return [note if isinstance(note, str) else note.text(most) for note in notes]

    for most in range(_MOST_EXAMPLES, -1, -1):
        texts = with_examples(most)
        if room is None or sum(len(text) + 1 for text in texts) <= room:
            return texts
    return with_examples(1)
