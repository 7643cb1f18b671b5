"""Puts a call's findings into words for the model, into words for the person, and into JSON."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime

from aioglob._model.match import Match
from aioglob._model.results import Problem
from aioglob._model.text import printable
from aioglob._tool.repair.spelling import Spelled, extra_excludes
from aioglob._tool.reply.findings import Findings, Refusal
from aioglob._tool.reply.heading import heading_of, order_of, summary_of
from aioglob._tool.request.call import Json
from aioglob._tool.request.workspace import Workspace
from aioglob._tool.wording import quoted, quoted_all, slash_if_a_folder, some_of

_MOST_IN_DATA = 5
"""`data` lists at most this many problems, and this many ignored folders."""
_BAD_TIME = (OverflowError, ValueError, OSError)
"""What `datetime` raises for a file whose time no calendar holds."""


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


def failure(workspace: Workspace, refusal: Refusal, argument_notes: Sequence[str]) -> ToolAnswer:
    """Write the answer to a call that was refused. `argument_notes` say how the call's arguments were taken."""
    message = workspace.scrubbed(printable(refusal.message))
    notes = [workspace.scrubbed(note) for note in (*argument_notes, *refusal.why_empty.notes)]
    return ToolAnswer(
        llm_content="\n".join([f"Error: {message}", *notes]),
        display="\n".join([message, *notes]),
        summary=f"Error: {refusal.code.replace('_', ' ')}",
        is_error=True,
        data={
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
            "suggestions": [workspace.shown(match.path) for match in refusal.why_empty.near],
            "notes": notes,
            "error": {"code": refusal.code, "message": message},
        },
    )


def success(workspace: Workspace, findings: Findings, argument_notes: Sequence[str]) -> ToolAnswer:
    """Write the answer to a call that was run. `argument_notes` say how the call's arguments were taken."""
    result = findings.result
    page = findings.page
    order = order_of(findings)
    summary = summary_of(findings)
    rows = [_row(workspace, match, is_ignored=match.path in findings.ignored) for match in page]
    problems = [_problem(workspace, problem) for problem in result.problems[:_MOST_IN_DATA]]
    extras = {typed: extra_excludes(workspace, findings.call, typed) for typed in findings.call.exclude}

    notes = [*argument_notes, *_notes_on_the_reading(workspace, findings, extras), *findings.notes]
    if problems:
        named = [f"{problem['path']} ({problem['cause']})" for problem in problems]
        notes.append(f"Could not read: {some_of(named, total=len(result.problems))}.")
    if any(printable(match.path) != match.path for match in page):
        notes.append("Backslash escapes in these names stand for characters that cannot be shown; ? matches one.")
    notes = [workspace.scrubbed(note) for note in notes]
    # The heading tells the model of a guess. The person and the JSON get no heading, so they get a note instead.
    guess_notes = [f"This is a guess: {_listed(findings.changes)}."] if findings.is_a_guess else []

    lines_for_the_model = [_line(findings, match, row) for match, row in zip(page, rows, strict=True)]
    lines_for_a_person = [workspace.brief(match.path) + slash_if_a_folder(match) for match in page]
    return ToolAnswer(
        llm_content="\n".join([heading_of(workspace, findings, order), *lines_for_the_model, *notes]),
        display="\n".join([summary, *lines_for_a_person, *guess_notes, *notes]),
        summary=summary,
        is_error=False,
        data={
            "results": rows,
            "matched_count": len(rows),
            "total": findings.total,
            "truncated": result.truncated,
            "timed_out": findings.timed_out,
            "searched": findings.searched(workspace),
            "read_as": _read_as(workspace, findings, extras),
            "order": order,
            "ignored_files": result.ignored_files,
            "ignored_dirs": [workspace.shown(folder) for folder in findings.passed_over[:_MOST_IN_DATA]],
            "problems": problems,
            "suggestions": [workspace.shown(match.path) for match in findings.near],
            "notes": guess_notes + notes,
        },
    )


def _row(workspace: Workspace, match: Match, *, is_ignored: bool) -> Json:
    """A match as JSON. A flag is present only if it is true."""
    row: Json = {"path": workspace.shown(match.path), "size": match.size, "modified": None}
    if match.mtime is not None:
        with suppress(*_BAD_TIME):
            row["modified"] = datetime.fromtimestamp(match.mtime, UTC).isoformat(timespec="seconds")
    flags = {"is_dir": match.kind == "dir", "is_symlink": match.is_symlink, "is_ignored": is_ignored}
    return row | {name: True for name, is_set in flags.items() if is_set}


def _line(findings: Findings, match: Match, row: Json) -> str:
    """A match as the model reads it. The line gives a time or a size only if the match is ranked by that."""
    facts = ["symlink"] if match.is_symlink else []
    if "is_ignored" in row and not findings.are_all_ignored:
        facts.append("ignored")
    if match.kind == "file" and (findings.call.order == "newest" or findings.is_recent(match)):
        facts.append(f"modified: {_day_or_time(row['modified'])}")
    if findings.call.order == "largest" and match.size is not None:
        facts.append(f"{match.size} bytes")
    path = f"{row['path']}{slash_if_a_folder(match)}"
    return f"{path} ({', '.join(facts)})" if facts else path


def _day_or_time(modified: str | None) -> str:
    """Write a row's time as a date, or as the time of day if it is today. It is local, as in the model's shell."""
    if modified is None:
        return "unknown"
    try:
        moment = datetime.fromisoformat(modified).astimezone()
    except _BAD_TIME:
        return "unknown"
    return f"{moment:%H:%M} today" if moment.date() == date.today() else moment.date().isoformat()


def _problem(workspace: Workspace, problem: Problem) -> Json:
    if not workspace.contains(problem.path):
        return {"path": "a git file outside the workspace", "cause": "It could not be used"}
    return {"path": workspace.shown(problem.path), "cause": workspace.scrubbed(printable(problem.cause))}


def _listed(changes: Sequence[str]) -> str:
    return "; ".join(dict.fromkeys(changes))


def _notes_on_the_reading(workspace: Workspace, findings: Findings, extras: Mapping[str, Spelled]) -> Iterator[str]:
    """Say how the call that was run differs from the typed call. `extras` has the repaired forms of each exclude."""
    if findings.changes and not findings.is_a_guess:
        yield f"Nothing matched as typed: {_listed(findings.changes)}."
    if findings.missing:
        yield f"There is no visible folder {quoted_all(findings.missing)}, so only the rest of path was searched."
    for typed, extra in extras.items():
        if extra.texts:
            shown = workspace.without_root(findings.call._replace(exclude=extra.texts)).exclude
            yield f"Also applied {quoted_all(shown)} for the exclude {quoted(typed)}: {_listed(extra.changes)}."


def _read_as(workspace: Workspace, findings: Findings, extras: Mapping[str, Spelled]) -> Json | None:
    """The arguments of the call that was run, as a model could send them. It is None if the typed call was run."""
    excludes: list[str] = []
    for typed, extra in extras.items():
        excludes += [typed, *extra.texts]
    call = findings.call._replace(exclude=tuple(excludes), with_folders=False)
    if call == findings.typed:
        return None

    def safe(texts: tuple[str, ...]) -> list[str]:
        return [workspace.scrubbed(printable(text)) for text in texts]

    def one_or_a_list(texts: list[str]) -> str | list[str]:
        return texts[0] if len(texts) == 1 else texts

    shown = workspace.as_shown(call)
    return {
        "pattern": one_or_a_list(safe(shown.pattern)),
        "path": one_or_a_list(safe(shown.path)) if shown.path else None,
        "exclude": safe(shown.exclude),
    }
