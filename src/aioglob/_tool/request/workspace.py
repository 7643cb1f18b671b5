"""The roots as a model sees them: how paths are shown to it, and how it may send them back."""

import os
import re

from aioglob._model.text import printable, shortened
from aioglob._tool.request.call import Call

_WHERE_A_PATH_STARTS = r"(?:(?<![\w*?.)\]}-])|(?<=localhost))"
"""Not after a name, as `/app` is in `src/app`, unless that name is the host of a file URL."""


def with_forward_slashes(path: str) -> str:
    """A path of the system as patterns spell it."""
    return path.replace(os.sep, "/")


def is_absolute(text: str) -> bool:
    """Whether a path or pattern is absolute on any system, since a model may quote one from another machine."""
    return text.startswith("/") or bool(re.match(r"[A-Za-z]:[/\\]", text))


def relative_pattern(text: str) -> str:
    """Keep a first name from being read as a negation or as the home folder."""
    return f"./{text}" if text.startswith(("!", "~")) else text


def at_home(text: str) -> str:
    """A path or pattern with a leading `~/` spelled out."""
    return os.path.expanduser(text) if text.startswith("~/") or text == "~" else text


class Workspace:
    """The roots of a tool. With `is_relative` and a single root, nothing that it shows names the root's own path."""

    def __init__(self, roots: tuple[str, ...], is_relative: bool) -> None:
        self.roots = roots
        self.is_relative = is_relative and len(roots) == 1

    def name(self) -> str:
        """What a sentence calls the whole workspace."""
        return "the workspace" if self.is_relative else printable(shortened(", ".join(self.roots), 1000))

    def relative(self, path: str) -> str | None:
        """An absolute path or pattern from its root on, with `/` between names. It is None outside the roots."""
        for root in self.roots:
            prefix = os.path.join(root, "")
            if os.path.normcase(path) == os.path.normcase(root):
                return "."
            if os.path.normcase(path[: len(prefix)]) == os.path.normcase(prefix):
                return with_forward_slashes(path[len(prefix) :]).lstrip("/") or "."
        return None

    def addressable(self, path: str) -> str:
        """The shortest form of an absolute path that a later call can use."""
        relative = self.relative(path) if len(self.roots) == 1 else None
        return relative or path

    def is_from_elsewhere(self, text: str) -> bool:
        """Whether a path or pattern is absolute, and is not spelled as inside a root."""
        text = at_home(text)
        return is_absolute(text) and self.relative(text) is None

    def below(self, folder: str, text: str, may_be_a_root: bool = False) -> str | None:
        """What follows a searched folder in a path from the root. It is None if the path does not start with it."""
        start, text = self.relative(folder), text.removeprefix("./").lstrip("/")
        if start == ".":
            return text if may_be_a_root else None
        return text[len(start) + 1 :] if start and f"{text}/".startswith(f"{start}/") else None

    def shown(self, path: str) -> str:
        """An absolute path as results list it."""
        return printable(self.addressable(path) if self.is_relative else path)

    def brief(self, path: str) -> str:
        """An absolute path as notes mention it."""
        return printable(self.addressable(path))

    def searched(self, call: Call) -> list[str]:
        """The absolute paths of the folders and files that a call searches. A relative `path` is in every root."""
        places = (os.path.join(root, at_home(typed)) for typed in call.path or (".",) for root in self.roots)
        return list(dict.fromkeys(map(os.path.normpath, places)))

    def without_root(self, call: Call) -> Call:
        """The same call with relative paths and patterns, as far as that keeps its meaning."""
        if len(self.roots) > 1:
            return call
        call = call._replace(path=tuple(map(self.addressable, call.path)))
        if len(call.path) > 1:
            return call
        folder = Workspace(tuple(self.searched(call)), is_relative=True)

        def from_folder(pattern: str) -> str:
            relative = folder.relative(pattern)
            return relative_pattern(relative) if relative else pattern

        def exclude_from_folder(pattern: str) -> str:
            relative = folder.relative(pattern)
            return f"./{relative}" if relative else pattern

        return call._replace(
            pattern=tuple(map(from_folder, call.pattern)), exclude=tuple(map(exclude_from_folder, call.exclude))
        )

    def as_shown(self, call: Call) -> Call:
        """A call as answers may quote it."""
        return self.without_root(call) if self.is_relative else call

    def scrubbed(self, text: str) -> str:
        """A sentence without the root's own path, which may be in it because it quotes an argument or an error."""
        root = self.roots[0]
        if not self.is_relative or root == os.sep:
            return text
        # On Windows, a model may use either slash, and an error doubles each backslash.
        spelled = r"[/\\]+".join(map(re.escape, root.split(os.sep))) if os.sep != "/" else re.escape(root)
        return re.sub(_WHERE_A_PATH_STARTS + spelled + r"(?![\w-]|\.\w)", ".", text)
