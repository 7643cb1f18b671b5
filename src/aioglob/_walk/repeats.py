"""Reports a file once, where the starts of a walk overlap."""

from collections.abc import Sequence

from aioglob._fs.roots import Root, to_native
from aioglob._match.names import names_in
from aioglob._walk.found import Found
from aioglob._walk.work import Outcome


class Repeats:
    """Remembers every match of a query. The starts are walked one after another, so the first to list a file wins."""

    def __init__(self, roots: Sequence[Root]) -> None:
        self._real_roots = {to_native(root.shown): root.real for root in roots}
        self._is_listed: dict[str, bool] = {}

    def drop(self, out: Outcome) -> None:
        """Remove the matches that were listed before, and count a file as ignored only if no start lists it."""
        is_listed, kept = self._is_listed, []
        for found in out.found:
            paths = self._paths(found)
            kept.append(found.where([not is_listed.get(path) for path in paths]))
            out.ignored_files -= sum(is_listed.get(path) is False for path in paths)
            is_listed.update(dict.fromkeys(paths, True))
        out.found = [found for found in kept if found.count]
        for found in out.ignored:
            new_paths = [path for path in self._paths(found) if path not in is_listed]
            out.ignored_files += len(new_paths)
            is_listed.update(dict.fromkeys(new_paths, False))

    def _paths(self, found: Found) -> list[str]:
        root = self._real_roots[found.route.root]
        prefixes = [root + found.origin(folder).relative for folder in found.folders]
        return [
            prefix + name
            for prefix, section in zip(prefixes, found.sections, strict=True)
            for name in names_in(section)
        ]
