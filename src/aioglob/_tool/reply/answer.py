"""Puts a call's findings into words for the model, into words for the person, and into JSON."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Literal, NamedTuple

from aioglob._model.match import Match
from aioglob._model.options import RecentSpan
from aioglob._model.results import Problem, Result
from aioglob._model.text import printable, shortened
from aioglob._tool.repair.spelling import Spelled, spelled_exclude, tidied
from aioglob._tool.request.call import RECENT_SECONDS, Call, Json, Refusal, ToolOrder
from aioglob._tool.request.workspace import Workspace
from aioglob._tool.wording import NOTHING_VISIBLE, quoted, quoted_all, some_of

ListOrder = ToolOrder | Literal["partial"]
"""The order that a list has. It is `partial` if time ran out before every match had been ranked."""

_FEW = 5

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
    notes: Sequence[str] = ()
    near: Sequence[Match] = ()
    """For an empty answer, the files with similar names."""
    ignored: Collection[str] = ()
    """The paths in the page that only naming made visible."""
    passed_over: Sequence[str] = ()
    """The ignored and skipped folders that the call does not name."""
    missing: Sequence[str] = ()
    """The entries of `path` that could not be searched."""

    @property
    def are_all_ignored(self) -> bool:
        """Whether the heading says once what each line would."""
        return len(self.ignored) == len(self.page)

    def is_recent(self, match: Match) -> bool:
        """Whether a match stands where it does because it has changed lately."""
        mtime = match.mtime if match.mtime and match.kind == "file" and self.call.order == "recent" else 0
        return mtime > (self.result.burst_end or 0) and mtime in RecentSpan.of_the_last(RECENT_SECONDS)

    def searched(self, workspace: Workspace) -> list[str]:
        """The folders and files that were searched, as results list them."""
        present = tuple(path for path in self.call.path if path not in self.missing)
        places = workspace.searched(self.call._replace(path=present))
        unread = tuple(problem.path + os.sep for problem in self.result.problems)
        read = [place for place in places if not (place + os.sep).startswith(unread)]
        return list(map(workspace.shown, read or places))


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
    message, (causes, near) = workspace.scrubbed(printable(refusal.message)), refusal.explained
    notes = [workspace.scrubbed(note) for note in (*notes, *causes) if note != NOTHING_VISIBLE]
    data = _empty_data() | {
        "suggestions": [workspace.shown(match.path) for match in near],
        "notes": notes,
        "error": {"code": refusal.code, "message": message},
    }
    summary = f"Error: {refusal.code.replace('_', ' ')}"
    return ToolAnswer("\n".join([f"Error: {message}", *notes]), "\n".join([message, *notes]), summary, True, data)


def success(workspace: Workspace, findings: Findings, announcements: Sequence[str]) -> ToolAnswer:
    """The answer to a call that was run. `announcements` say how its arguments were taken."""
    result, page = findings.result, findings.page
    order = _order_of(findings)
    rows = [_row(workspace, match, match.path in findings.ignored) for match in page]
    problems = [_problem(workspace, problem) for problem in result.problems[:_FEW]]
    excludes = {typed: spelled_exclude(workspace, findings.call, typed) for typed in findings.call.exclude}

    heading, summary = _heading_and_summary(workspace, findings, order)
    notes = [*announcements, *_how_it_was_read(workspace, findings, excludes), *findings.notes]
    if problems:
        named = [f"{problem['path']} ({problem['cause']})" for problem in problems]
        notes.append(f"Could not read: {some_of(named, len(result.problems))}.")
    if not all(printable(match.path) == match.path for match in page):
        notes.append("Backslash escapes in these names stand for characters that cannot be shown; ? matches one.")
    texts = list(map(workspace.scrubbed, notes))
    # The model is told of a guess by the heading, which the person and the JSON do not get.
    guess = [f"This is a guess: {'; '.join(dict.fromkeys(findings.changes))}."] if findings.is_a_guess else []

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
        "ignored_dirs": list(map(workspace.shown, findings.passed_over[:_FEW])),
        "problems": problems,
        "suggestions": [workspace.shown(match.path) for match in findings.near],
        "notes": guess + texts,
    }
    lines = [_line(findings, match, row) for match, row in zip(page, rows, strict=True)]
    for_people = [summary, *(workspace.brief(match.path) + _slash(match) for match in page), *guess, *texts]
    return ToolAnswer("\n".join([heading, *lines, *texts]), "\n".join(for_people), summary, False, data)


def _order_of(findings: Findings) -> ListOrder:
    asked, result, page = findings.call.order, findings.result, findings.page
    if result.timed_out and (asked != "path" or result.total is None):
        return "partial"
    return "path" if asked == "recent" and not any(map(findings.is_recent, page)) and sorted(page) == page else asked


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
    heading += f"{', all ignored' if findings.are_all_ignored else ''}, {_ORDER_IN_WORDS[order]}:" if page else "."
    if findings.is_a_guess:
        typed = findings.typed
        inside = f" in {quoted_all(typed.path)}" if typed.path else ""
        is_outside = any(map(workspace.is_from_elsewhere, tidied(typed.pattern).texts))
        why = ", since it lies outside the workspace" if is_outside else ""
        heading = f"Nothing matches {workspace.scrubbed(quoted_all(typed.pattern) + inside)} as typed{why}. {heading}"
    return heading, summary + (" (timed out)" if result.timed_out else "")


def _row(workspace: Workspace, match: Match, is_ignored: bool) -> Json:
    row: Json = {"path": workspace.shown(match.path), "size": match.size, "modified": None}
    if match.mtime is not None:
        with suppress(OverflowError, ValueError, OSError):  # A file may have a time that no calendar holds.
            row["modified"] = datetime.fromtimestamp(match.mtime, UTC).isoformat(timespec="seconds")
    flags = {"is_dir": match.kind == "dir", "is_symlink": match.is_symlink, "is_ignored": is_ignored}
    return row | {name: True for name, is_so in flags.items() if is_so}


def _slash(match: Match) -> str:
    return "/" if match.kind == "dir" else ""


def _line(findings: Findings, match: Match, row: Json) -> str:
    """A match's line has its time or size only if that is why it stands where it does."""
    facts = ["symlink"] if match.is_symlink else []
    if "is_ignored" in row and not findings.are_all_ignored:
        facts.append("ignored")
    if match.kind == "file" and (findings.call.order == "newest" or findings.is_recent(match)):
        facts.append(f"modified: {_day_or_time(row['modified'])}")
    if findings.call.order == "largest" and match.size is not None:
        facts.append(f"{match.size} bytes")
    return f"{row['path']}{_slash(match)}" + (f" ({', '.join(facts)})" if facts else "")


def _day_or_time(modified: str | None) -> str:
    """In local time, as the model's shell would show it."""
    with suppress(OverflowError, ValueError, OSError):
        moment = datetime.fromisoformat(modified or "").astimezone()
        return f"{moment:%H:%M} today" if moment.date() == date.today() else moment.date().isoformat()
    return "unknown"


def _problem(workspace: Workspace, problem: Problem) -> Json:
    if workspace.relative(problem.path) is None:
        return {"path": "a git file outside the workspace", "cause": "It could not be used"}
    return {"path": workspace.shown(problem.path), "cause": workspace.scrubbed(printable(problem.cause))}


def _how_it_was_read(workspace: Workspace, findings: Findings, excludes: Mapping[str, Spelled]) -> Iterator[str]:
    if findings.changes and not findings.is_a_guess:
        yield f"Nothing matched as typed: {'; '.join(dict.fromkeys(findings.changes))}."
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
