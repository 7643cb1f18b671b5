"""The three ways in which running a call can end."""

from typing import NamedTuple, TypeAlias

from aioglob._model.results import Result
from aioglob._tool.request.call import Call


class Found(NamedTuple):
    """The call ran, and its result lists at least one match."""

    result: Result


class Empty(NamedTuple):
    """The call ran, and its result lists no match. The result still says what was ignored, skipped or unreadable."""

    result: Result


class Refused(NamedTuple):
    """The scanner would not run the call, for example because its `path` is missing."""

    error: Exception


Outcome: TypeAlias = Found | Empty | Refused

Attempts: TypeAlias = dict[Call, Outcome]
"""The calls that have been tried in search of an answer, in order. The first is the call as typed."""


def results_of(attempts: Attempts) -> dict[Call, Result]:
    """The result of each attempt that was not refused."""
    return {call: outcome.result for call, outcome in attempts.items() if not isinstance(outcome, Refused)}
