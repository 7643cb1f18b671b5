"""The error by which a tool call ends without a list."""

from collections.abc import Sequence
from typing import Literal

from aioglob._model.match import Match

ErrorCode = Literal["invalid_arguments", "invalid_pattern", "outside_root", "not_found", "not_a_directory", "internal"]


class Refusal(Exception):
    """A call cannot be answered. The message says why, and what to send instead."""

    def __init__(self, code: ErrorCode, message: str, near: Sequence[Match] = ()) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.near = near
        """The files or folders that may have been meant."""
