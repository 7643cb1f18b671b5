"""Puts a result into words for the model, into words for the person, and into JSON."""

from bisect import bisect_left
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate

from aioglob._model.match import Match
from aioglob._model.results import Problem, Result
from aioglob._model.text import printable
from aioglob._tool.arguments import Call, quoted
from aioglob._tool.inquiry import Inquiry
from aioglob._tool.schema import ErrorCode, Json

_FEW = 5


@dataclass(frozen=True)
class ToolAnswer:
    llm_content: str
    """The text for the model."""
    display: str
    """The text for a person."""
    summary: str
    """One line."""
    is_error: bool
    data: Json


def _data(notes: list[str]) -> Json:
    return {
        "results": [],
        "matched_count": 0,
        "total": None,
        "truncated": False,
        "timed_out": False,
        "ignored_files": 0,
        "ignored_dirs": [],
        "problems": [],
        "notes": notes,
    }


def failure(code: ErrorCode, message: str, notes: list[str]) -> ToolAnswer:
    message = printable(message)
    data = _data(notes) | {"error": {"code": code, "message": message}}
    return ToolAnswer("\n".join([f"Error: {message}", *notes]), message, f"Error: {code.replace('_', ' ')}", True, data)


def quoted_patterns(patterns: tuple[str, ...]) -> str:
    return ", ".join(map(quoted, patterns[:_FEW])) + ", ..." * (len(patterns) > _FEW)


def success(inquiry: Inquiry, call: Call, result: Result, notes: list[str]) -> ToolAnswer:
    page = list(result[call.offset :])
    rows = [_row(inquiry, match) for match in page]
    problems = [_problem(inquiry, problem) for problem in result.problems[:_FEW]]
    notes = [*notes, *_about_the_rest(inquiry, call, result), *_left_out(inquiry, result, problems)]
    if not all(printable(match.path) == match.path for match in page):
        notes.append("Backslash escapes in these names stand for characters that cannot be shown; ? matches one.")

    noun = "file(s)" if all(match.kind == "file" for match in page) else "folder(s)"
    count = len(result) if result.total is None else result.total
    amount = f"at least {max(count, sum(result.tally.values()))}" if result.timed_out else str(count)
    summary = f"Found {amount} {noun}" if count else "No files found" + " so far" * result.timed_out
    within = ", ".join(map(printable, inquiry.searched(call)))
    heading = f"{summary} matching {quoted_patterns(call.pattern)} within {within}"
    if hidden := result.ignored_files:
        heading += f" ({hidden} {'more ' * bool(count)}{'is' if hidden == 1 else 'are'} git-ignored)"
    if page and (call.offset or result.truncated):
        shown = f"showing {call.offset + 1}-{call.offset + len(page)}"
        heading, summary = f"{heading}, {shown}", f"{summary}, {shown}"
    heading += ", recently changed first:" if page else "."
    summary += " (timed out)" * result.timed_out

    data = _data(notes) | {
        "results": rows,
        "matched_count": len(rows),
        "total": result.total,
        "truncated": result.truncated,
        "timed_out": result.timed_out,
        "ignored_files": result.ignored_files,
        "ignored_dirs": [inquiry.shown(path) for path in _telling_first(result.ignored_dirs)[:_FEW]],
        "problems": problems,
    }
    for_people = [summary, *(printable(inquiry.addressable(match.path)) for match in page), *notes]
    return ToolAnswer("\n".join([heading, *map(_line, rows), *notes]), "\n".join(for_people), summary, False, data)


def _row(inquiry: Inquiry, match: Match) -> Json:
    row: Json = {"path": inquiry.shown(match.path), "size": match.size, "modified": None}
    if match.mtime is not None:
        with suppress(OverflowError, ValueError, OSError):  # a time that no calendar holds
            row["modified"] = datetime.fromtimestamp(match.mtime, UTC).isoformat(timespec="seconds")
    if match.kind == "dir":
        row["is_dir"] = True
    if match.is_symlink:
        row["is_symlink"] = True
    return row


def _line(row: Json) -> str:
    facts = "symlink, " * ("is_symlink" in row) + f"modified: {(row['modified'] or 'unknown')[:10]}"
    return f"{row['path']}{'/' * ('is_dir' in row)} ({facts})"


def _problem(inquiry: Inquiry, problem: Problem) -> Json:
    if inquiry.relative(problem.path) is None:
        return {"path": "a git file outside the workspace", "cause": "It could not be used"}
    return {"path": inquiry.shown(problem.path), "cause": printable(problem.cause)}


def _telling_first(folders: list[str]) -> list[str]:
    return sorted(folders, key=lambda path: (path.endswith("/.git"), path.count("/")))


def _listed(items: list[str], count: int) -> str:
    return ", ".join(items) + (f" and {count - len(items)} more" if count > len(items) else "")


def _left_out(inquiry: Inquiry, result: Result, problems: list[Json]) -> list[str]:
    parts = []
    if problems:
        named = [f"{problem['path']} ({problem['cause']})" for problem in problems[:3]]
        parts.append(f"Could not read: {_listed(named, len(result.problems))}.")
    if folders := [path for path in _telling_first(result.ignored_dirs) if not path.endswith("/.git")]:
        named = [printable(inquiry.addressable(path)) for path in folders[:3]]
        parts.append(f"Not searched (ignored or skipped): {_listed(named, len(folders))}; name one to search it.")
    return [" ".join(parts)] if parts else []


def _about_the_rest(inquiry: Inquiry, call: Call, result: Result) -> list[str]:
    if result.timed_out:
        return [
            "The search timed out, so this list is partial and other matches may exist."
            " Narrow path or the pattern, or repeat the call."
        ]
    if result.total and call.offset >= result.total:
        return [f"offset {call.offset} is past the last match. Use an offset below {result.total}."]
    if not (result.total and result.truncated):
        return []
    rest = dict(result.tally)
    for match in result:
        rest[match.path.rpartition("/")[0] or "/"] -= 1
    places = ", ".join(f"{printable(inquiry.addressable(folder))} ({count})" for folder, count in _fullest(rest))
    return [
        f"{result.total - len(result)} more not shown, most in: {places}."
        f" Narrow with path, exclude or the pattern, or page with offset={len(result)}."
    ]


def _fullest(counts: dict[str, int]) -> list[tuple[str, int]]:
    """The few folders that hold the most, just below the point where the matches spread out."""
    folders = sorted(counts)
    sums = [0, *accumulate(map(counts.__getitem__, folders))]

    def held_below(prefix: str) -> tuple[int, int]:
        start, end = bisect_left(folders, prefix + "/"), bisect_left(folders, prefix + "0")  # "0" follows "/"
        return sums[end] - sums[start], end

    shares = Counter({"": sums[-1]})
    opened = set()
    while (top := shares.most_common(1)[0])[0] not in opened and top[1] * 10 > sums[-1] * 9:
        folder = top[0]
        opened.add(folder)
        shares[folder] = counts.get(folder or "/", 0)
        at, end = bisect_left(folders, folder + "/\0"), held_below(folder)[1]
        while at < end:
            child = f"{folder}/{folders[at][len(folder) + 1 :].partition('/')[0]}"
            below, after = held_below(child)
            shares[child] = counts.get(child, 0) + below
            at = at + 1 if folders[at] == child else after
    return [(folder or "/", count) for folder, count in shares.most_common(4) if count]
