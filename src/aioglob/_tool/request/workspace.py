"""The roots as a model sees them: how paths are shown to the model, and how the model may send paths back."""

import os
import re

from aioglob._model.text import printable, shortened
from aioglob._tool.request.call import Call

_WHERE_A_PATH_STARTS = r"(?:(?<![\w*?.)\]}-])|(?<=localhost))"
"""A path does not start right after a name, as `/app` would in `src/app`, unless the name is a file URL's host."""
_WHERE_A_NAME_ENDS = r"(?![\w-]|\.\w)"
"""The root `/app` is not the start of `/apple`, `/app-old` or `/app.py`."""


def with_forward_slashes(path: str) -> str:
    """Write a path of the system with `/` between its names, as patterns do."""
    return path.replace(os.sep, "/")


def is_absolute(text: str) -> bool:
    """Whether a path or pattern is absolute on any system, since a model may quote a path from another machine."""
    return text.startswith("/") or bool(re.match(r"[A-Za-z]:[/\\]", text))


def relative_pattern(text: str) -> str:
    """Put `./` before a leading `!` or `~`, which would otherwise mean a negation or the home folder."""
    return f"./{text}" if text.startswith(("!", "~")) else text


def with_home_expanded(text: str) -> str:
    """Replace the `~` that starts a path or pattern by the home folder. `~user` stays as it is."""
    return os.path.expanduser(text) if text.startswith("~/") or text == "~" else text


class Workspace:
    """The roots of a tool. With `is_relative` and a single root, no text that it makes names the root's own path."""

    def __init__(self, roots: tuple[str, ...], *, is_relative: bool) -> None:
        self.roots = roots
        self.is_relative = is_relative and len(roots) == 1
        # A path's start is looked up once for each length that a root has, so many roots cost no more than a few.
        prefixes = [os.path.join(root, "") for root in roots]
        self._prefixes = {os.path.normcase(prefix) for prefix in prefixes}
        self._prefix_lengths = list(dict.fromkeys(len(prefix) for prefix in prefixes))

    def name(self) -> str:
        """What a sentence calls the whole workspace."""
        return "the workspace" if self.is_relative else printable(shortened(", ".join(self.roots), 1000))

    def relative(self, path: str) -> str | None:
        """Make an absolute path or pattern relative to its root, with `/` between names.

        A root itself gives `.`, and a path outside the roots gives None.
        """
        as_a_folder = path + os.sep if path else path
        for length in self._prefix_lengths:
            if os.path.normcase(as_a_folder[:length]) in self._prefixes:
                return with_forward_slashes(path[length:]).lstrip("/") or "."
        return None

    def contains(self, path: str) -> bool:
        """Whether an absolute path is spelled as a root, or as inside a root."""
        return self.relative(path) is not None

    def addressable(self, path: str) -> str:
        """The shortest form of an absolute path that a later call can use. With several roots, it stays absolute."""
        relative = self.relative(path) if len(self.roots) == 1 else None
        return relative or path

    def is_from_elsewhere(self, text: str) -> bool:
        """Whether a path or pattern is absolute, and is not spelled as inside a root."""
        text = with_home_expanded(text)
        return is_absolute(text) and not self.contains(text)

    def below(self, folder: str, text: str, *, folder_may_be_a_root: bool = False) -> str | None:
        """Take a folder off the start of a text that begins at the root: `ROOT/src` and `src/*.py` give `*.py`.

        The result is None if the text does not start with the folder, and by default also if the folder is a root.
        """
        start = self.relative(folder)
        text = text.removeprefix("./").lstrip("/")
        if start == ".":
            return text if folder_may_be_a_root else None
        if start and f"{text}/".startswith(f"{start}/"):
            return text[len(start) + 1 :]
        return None

    def shown(self, path: str) -> str:
        """Write an absolute path as results list it, which the tool's option `paths` decides."""
        return printable(self.addressable(path) if self.is_relative else path)

    def brief(self, path: str) -> str:
        """Write an absolute path in its shortest form, for a note."""
        return printable(self.addressable(path))

    def searched(self, call: Call) -> list[str]:
        """The absolute paths of the folders and files that a call searches. A relative `path` is in every root."""
        paths = [with_home_expanded(typed) for typed in call.path] or ["."]
        places = [os.path.normpath(os.path.join(root, path)) for path in paths for root in self.roots]
        return list(dict.fromkeys(places))

    def without_root(self, call: Call) -> Call:
        """Make a call's paths and patterns relative, as far as that keeps the call's meaning."""
        if len(self.roots) > 1:
            return call
        call = call._replace(path=tuple(self.addressable(path) for path in call.path))
        if len(call.path) > 1:
            return call
        searched_folder = Workspace(tuple(self.searched(call)), is_relative=True)

        def pattern_from_folder(pattern: str) -> str:
            relative = searched_folder.relative(pattern)
            return relative_pattern(relative) if relative else pattern

        def exclude_from_folder(exclude: str) -> str:
            relative = searched_folder.relative(exclude)
            return f"./{relative}" if relative else exclude  # Without a slash, it would apply at any depth.

        return call._replace(
            pattern=tuple(pattern_from_folder(pattern) for pattern in call.pattern),
            exclude=tuple(exclude_from_folder(exclude) for exclude in call.exclude),
        )

    def as_shown(self, call: Call) -> Call:
        """Give a call the form in which answers may quote it."""
        return self.without_root(call) if self.is_relative else call

    def scrubbed(self, text: str) -> str:
        """If paths are shown as relative, put `.` for the root's path in a text that quotes an argument or an error."""
        root = self.roots[0]
        if not self.is_relative or root == os.sep:
            return text
        # On Windows, a model may use either slash, and an error doubles each backslash.
        separator = "/" if os.sep == "/" else r"[/\\]+"
        root_regex = separator.join(re.escape(name) for name in root.split(os.sep))
        return re.sub(_WHERE_A_PATH_STARTS + root_regex + _WHERE_A_NAME_ENDS, ".", text)
