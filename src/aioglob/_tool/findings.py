"""What a tool call has found out, before it is put into words."""

from collections.abc import Sequence
from typing import NamedTuple

from aioglob._model.match import Match
from aioglob._model.results import Result
from aioglob._tool.call import Call
from aioglob._tool.wording import Note


class Findings(NamedTuple):
    """The outcome of a call that was not refused."""

    call: Call
    """The call that gave the result, after any repair."""
    result: Result
    page: Sequence[Match] = ()
    """The matches to list."""
    folders: int | None = 0
    """How many of all the matches are folders, or None if there was no time to count them."""
    hints: Sequence[Note] = ()
    near: Sequence[Match] = ()
    """For an empty answer, the files with similar names."""
    repeat_may_help: bool = False
    """Time ran out, but the same call would get further."""
