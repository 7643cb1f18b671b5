"""The first line of an answer: the heading for the model, and the shorter summary for a person."""

from typing import Literal

from aioglob._model.text import shortened
from aioglob._tool.repair.spelling import tidied
from aioglob._tool.reply.findings import Findings
from aioglob._tool.request.call import Call, ToolOrder
from aioglob._tool.request.workspace import Workspace
from aioglob._tool.wording import quoted_all

ListOrder = ToolOrder | Literal["partial"]
"""The order that a list has. It is `partial` if time ran out before every match had been ranked."""

_ORDER_IN_WORDS: dict[ListOrder, str] = {
    "recent": "recently changed first",
    "newest": "newest first",
    "largest": "largest first",
    "path": "by path",
    "partial": "in partial order",
}


def order_of(findings: Findings) -> ListOrder:
    """The order that the list really has. If nothing changed lately, the order `recent` is just the order by path."""
    asked = findings.call.order
    result = findings.result
    page = findings.page
    if result.timed_out and (asked != "path" or result.total is None):
        return "partial"
    if asked == "recent" and not any(findings.is_recent(match) for match in page):
        return "path"
    return asked


def summary_of(findings: Findings) -> str:
    """Write a line such as "Found 410 file(s), showing 1-50"."""
    timed_out = " (timed out)" if findings.timed_out else ""
    return _what_was_found(findings) + _what_is_shown(findings) + timed_out


def heading_of(workspace: Workspace, findings: Findings, order: ListOrder) -> str:
    """Write a line such as 'Found 410 file(s) matching "**/*.c" within /linux, showing 1-50, by path:'."""
    patterns = workspace.scrubbed(quoted_all(findings.call.pattern))
    searched = findings.searched(workspace)
    places = "the workspace" if searched == ["."] else shortened(", ".join(searched), 300)
    heading = f"{_what_was_found(findings)} matching {patterns} within {places}"
    ignored_count = findings.result.ignored_files
    if ignored_count:
        more = " more" if _count(findings) else ""
        verb = "is" if ignored_count == 1 else "are"
        heading += f" ({ignored_count}{more} {verb} ignored)"
    heading += _what_is_shown(findings)
    if findings.page:
        all_ignored = ", all ignored" if findings.are_all_ignored else ""
        heading += f"{all_ignored}, {_ORDER_IN_WORDS[order]}:"
    else:
        heading += "."
    if findings.is_a_guess:
        return f"{_nothing_as_typed(workspace, findings.typed)} {heading}"
    return heading


def _count(findings: Findings) -> int:
    """How many matches there are, or how many were seen before the search was cut short."""
    result = findings.result
    return max(len(result), sum(result.tally.values())) if result.total is None else result.total


def _what_was_found(findings: Findings) -> str:
    count = _count(findings)
    is_partial = findings.total is None
    if not count:
        return "No files found so far" if is_partial else "No files found"
    found = "Found at least" if is_partial else "Found"
    folder_count = findings.folder_count
    if folder_count is None:
        return f"{found} {count} file(s) and folder(s)"
    counts = {"file(s)": count - folder_count, "folder(s)": folder_count}
    amounts = [f"{number} {noun}" for noun, number in counts.items() if number]
    return f"{found} {' and '.join(amounts)}"


def _what_is_shown(findings: Findings) -> str:
    offset = findings.call.offset
    if findings.page and (offset or findings.result.truncated):
        return f", showing {offset + 1}-{offset + len(findings.page)}"
    return ""


def _nothing_as_typed(workspace: Workspace, typed: Call) -> str:
    """Write the sentence that warns the model of a guess."""
    asked = quoted_all(typed.pattern)
    if typed.path:
        asked += f" in {quoted_all(typed.path)}"
    is_outside = any(workspace.is_from_elsewhere(pattern) for pattern in tidied(typed.pattern).texts)
    reason = ", since it lies outside the workspace" if is_outside else ""
    return f"Nothing matches {workspace.scrubbed(asked)} as typed{reason}."
