"""What an answer is written from: the `Findings` of a call that was run, or the `Refusal` of a call that was not."""

import os
from collections.abc import Collection, Sequence
from typing import NamedTuple

from aioglob._model.match import Match
from aioglob._model.options import RecentSpan
from aioglob._model.results import Result
from aioglob._tool.request.call import Call
from aioglob._tool.request.schema import ErrorCode
from aioglob._tool.request.workspace import Workspace


class WhyEmpty(NamedTuple):
    """What an answer without matches says instead."""

    notes: Sequence[str] = ()
    near: Sequence[Match] = ()
    """The files with similar names, which may have been meant."""


class Refusal(Exception):
    """A call cannot be answered. The message says why, and what to send instead."""

    def __init__(self, code: ErrorCode, message: str, why_empty: WhyEmpty | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.why_empty = why_empty or WhyEmpty()


class Findings(NamedTuple):
    """All that is known about a call that was not refused."""

    typed: Call
    call: Call
    """The call that gave the result, which may be another reading of the typed call."""
    result: Result
    changes: Sequence[str] = ()
    """How that reading differs from the typed call, in words."""
    is_a_guess: bool = False
    page: Sequence[Match] = ()
    """The matches to list."""
    folder_count: int | None = 0
    """How many of all the matches are folders, or None if the folders were not counted."""
    notes: Sequence[str] = ()
    near: Sequence[Match] = ()
    """For an empty answer, the files with similar names."""
    ignored: Collection[str] = ()
    """The paths in the page that are visible only because the call names them."""
    passed_over: Sequence[str] = ()
    """The ignored and skipped folders that the call does not name."""
    missing: Sequence[str] = ()
    """The entries of `path` that could not be searched."""
    recent: RecentSpan | None = None
    """The times that put a file first in the list, or None if the list has another order."""
    is_cut_short: bool = False
    """Whether time ran out before every place had been searched in which the call's package may be installed."""

    @property
    def total(self) -> int | None:
        """How many matches there are, or None if that is not known."""
        return None if self.is_cut_short else self.result.total

    @property
    def timed_out(self) -> bool:
        """Whether time ran out before the list was complete and in order."""
        return self.is_cut_short or self.result.timed_out

    @property
    def are_all_ignored(self) -> bool:
        """Whether every listed match is ignored. The heading then says so once, and the lines don't."""
        return len(self.ignored) == len(self.page)

    def is_recent(self, match: Match) -> bool:
        """Whether a match owes its place in the list to having changed lately."""
        if self.recent is None or match.kind != "file" or match.mtime is None:
            return False
        return match.mtime in self.recent

    def searched(self, workspace: Workspace) -> list[str]:
        """The folders and files that were searched, as results list them."""
        present = tuple(path for path in self.call.path if path not in self.missing)
        places = workspace.searched(self.call._replace(path=present))
        unreadable = tuple(problem.path + os.sep for problem in self.result.problems)
        readable = [place for place in places if not (place + os.sep).startswith(unreadable)]
        return [workspace.shown(place) for place in readable or places]
