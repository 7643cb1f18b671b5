"""Says whether wildcards would find a path, and which rule decides it."""

from aioglob._disk.roots import Location, names_of, real_folder
from aioglob._disk.tree import Place, Tree, Unreadable
from aioglob._results import Explanation, Reason
from aioglob._rules import ignore
from aioglob._rules.ignore import Rule
from aioglob._rules.names import compose, names_in
from aioglob._rules.visibility import View, denying_rule, is_skip, skip_rule

_FOLDERS, _FILES, _LINKS, _OTHERS = range(4)


def explain(tree: Tree, typed: str) -> Explanation:
    """A relative path is tried in every root, and the root that shows most of it answers."""
    answers = [_Explainer(tree, location).explain() for location in tree.roots.locate_typed(typed)]
    return max(answers, key=lambda answer: (answer.visible, answer.reason != "missing"))


class _Explainer:
    def __init__(self, tree: Tree, location: Location) -> None:
        self._tree = tree
        self._root, self._names = location
        self._path = self._at = "/".join((self._root.path.rstrip("/"), *self._names)) or "/"

    def _answer(self, reason: Reason, rule: Rule | None = None, at: str | None = None) -> Explanation:
        if rule is None:
            return Explanation(self._path, reason, self._at)
        file = rule.file and self._tree.roots.shown(rule.file)
        return Explanation(self._path, reason, at or self._at, file, rule.line or None, rule.text)

    def explain(self) -> Explanation:
        try:
            return self._follow_names()
        except Unreadable:
            if problems := self._tree.problems.in_order_found():
                return Explanation(self._path, "unreadable", problems[-1].path, cause=problems[-1].cause)
            return self._answer("missing")
        except (FileNotFoundError, NotADirectoryError):
            return self._answer("missing")

    def _follow_names(self) -> Explanation:
        tree = self._tree
        if denial := self._denial_on_the_way(self._root.real):
            return self._answer("denied", denial, self._root.path)
        place = tree.root_place(self._root)
        veiled_at = None
        for depth, name in enumerate(self._names, 1):
            is_last = depth == len(self._names)
            view = tree.open(place.folder, place.scope)
            name, section = _find(view, name)
            self._at = place.route.absolute(place.folder) + name
            if denial := denying_rule(view.scope.denials, name, section == _FOLDERS or not is_last):
                return self._answer("denied", denial)
            if section is None:
                return self._answer("missing")
            veiled_at = veiled_at if view.scope.veil else None
            if hidden := next((h for h in view.hidden if h.path == f"{place.folder}{name}/"), None):
                veiled_at = veiled_at or self._at
                if is_last:
                    return self._hidden(hidden.veiled.veil, tree.tracks(hidden.veiled, hidden.path), veiled_at)
                place = Place(hidden.path, hidden.veiled, place.route)
            elif is_last and section != _FOLDERS:
                return self._answer("special") if section == _OTHERS else self._file(place, view, name, veiled_at)
            else:
                target = real_folder(place.folder + name) if section == _LINKS else None
                if target and (denial := self._denial_on_the_way(target)):
                    return self._answer("denied", denial)
                place = tree.enter(place, view, name)
        return self._answer("visible")

    def _denial_on_the_way(self, real: str) -> Rule | None:
        holders = [root for root in self._tree.roots.all if real.startswith(root.real)]
        if not holders:
            return None
        outermost = min(holders, key=lambda root: len(root.real))
        place = self._tree.root_place(outermost)
        for name in names_of(real[len(outermost.real) :]):
            view = self._tree.open(place.folder, place.scope)
            if denial := denying_rule(view.scope.denials, name, is_folder=True):
                return denial
            place = self._tree.enter(place, view, name)
        return None

    def _file(self, place: Place, view: View, name: str, veiled_at: str | None) -> Explanation:
        scope = self._tree.file_scope(place.folder, view)
        if name == ".git" and scope.hides_dot_git():
            return self._answer("skipped", skip_rule(name))
        rule = scope.veil or ignore.file_verdict(scope.rules, scope.git_key(name))
        if rule is None:
            return self._answer("visible")
        return self._hidden(rule, self._tree.tracks(scope, place.folder + name), veiled_at if scope.veil else None)

    def _hidden(self, rule: Rule | None, is_tracked: bool, at: str | None) -> Explanation:
        assert rule
        return self._answer("tracked" if is_tracked else "skipped" if is_skip(rule) else "ignored", rule, at)


def _find(view: View, name: str) -> tuple[str, int | None]:
    """A name as it is on disk, and its section of the listing. Denied names count here."""
    sections = view.raw.split("\0")
    for number, section in enumerate(sections):
        if f"/{name}/" in section:
            return name, number
    for number, section in enumerate(sections):
        for other in names_in(section):
            if compose(other) == compose(name):
                return other, number
    return name, None
