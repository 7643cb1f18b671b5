"""How users spell patterns, which on Windows differs from how the engine reads them.

There a backslash separates folders, so it cannot escape. A special character is written in brackets instead.
"""

import re

from aioglob._fs.paths import IS_WINDOWS, inner
from aioglob._match import patterns

_SPECIAL = r"[*?\[\]{},!()|~]"


def escape(name: str) -> str:
    """Make a pattern that matches just this name or path."""
    return re.sub(_SPECIAL, lambda special: f"[{special[0]}]", name) if IS_WINDOWS else patterns.escape(name)


def inner_pattern(pattern: str) -> str:
    """Turn a user's pattern into the one that the engine reads."""
    if not IS_WINDOWS:
        return pattern
    negation = "!" if pattern.startswith("!") else ""
    with_slashes = negation + inner(pattern.removeprefix("!"))
    return re.sub(rf"\[({_SPECIAL})\]", lambda bracketed: "\\" + bracketed[1], with_slashes)
