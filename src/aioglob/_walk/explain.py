"""Says whether wildcards would find a path, and which rule decides it."""

from contextlib import suppress

from aioglob._fs.page import Page
from aioglob._fs.paths import as_folder, expand_home, inner, names_of, starts_at_home
from aioglob._fs.roots import Location, to_native
from aioglob._ignore.deny import denying_rule
from aioglob._ignore.rules import Rule
from aioglob._ignore.scope import Naming, Scope
from aioglob._ignore.skips import ENVIRONMENT_MARK, is_skip, skip_rule
from aioglob._match.names import compose, has_name, names_in
from aioglob._model.results import Explanation, Reason
from aioglob._walk.tree import Tree, Unreadable
from aioglob._walk.view import View
from aioglob._walk.work import Place

OUTSIDE_SPARSE_CHECKOUT = "git tracks it, but it is outside the sparse checkout"


def explain(tree: Tree, typed: str) -> Explanation:
    """Explain a path. A relative one is tried in every root, and the root that shows most of it answers."""
    path = inner(typed)
    answers = [_Explainer(tree, location).explain() for location in tree.roots.locate_typed(path)]
    best = max(answers, key=lambda answer: (answer.visible, answer.reason != "missing"))
    if starts_at_home(path) and best.reason == "missing" and best.at and best.at.endswith("~"):
        return explain(tree, expand_home(path))
    return best


class _Explainer:
    """Follows one path's names from its root, as wildcards would."""

    def __init__(self, tree: Tree, location: Location) -> None:
        self._tree = tree
        self._root, self._names = location
        self._path = self._at = to_native(self._root.shown + "/".join(self._names))
        self._ignored_at: str | None = None
        """The first folder on the way that is ignored or skipped."""

    def explain(self) -> Explanation:
        """The explanation of the path."""
        try:
            return self._follow_names()
        except Unreadable:
            self._tree.report_faults()
            problems = self._tree.problems.in_order_found()
            if problems:
                return Explanation(self._path, "unreadable", problems[-1].path, cause=problems[-1].cause)
            return self._answer("missing")
        except (FileNotFoundError, NotADirectoryError):
            return self._answer("missing")

    def _answer(self, reason: Reason, rule: Rule | None = None, at: str | None = None) -> Explanation:
        if rule is None:
            return Explanation(self._path, reason, self._at)
        if self._tree.is_narrowed and rule.file and not self._tree.roots.around(rule.file):
            return Explanation(self._path, reason, at or self._at)
        file = rule.file and self._tree.roots.shown(rule.file)
        return Explanation(self._path, reason, at or self._at, file, rule.line or None, rule.text)

    def _follow_names(self) -> Explanation:
        tree = self._tree
        denial = self._denial_on_the_way(self._root.real)
        if denial:
            return self._answer("denied", denial, to_native(self._root.shown))
        place = tree.root_place(self._root)
        for depth, typed_name in enumerate(self._names, 1):
            view = self._open(place)
            scope, page = view.scopes[0], view.page
            name = _as_on_disk(page, typed_name)
            is_last, is_folder = depth == len(self._names), has_name(page.subfolders[0], name)
            self._at = place.route.reported(place.folder + name)
            denial = denying_rule(scope.denials, name, is_folder or not is_last)
            if not denial and not is_last and has_name(page.links[0], name):
                denial = self._denial_on_the_way(as_folder(tree.files.real_path(place.folder + name) or "?"))
            if denial:
                return self._answer("denied", denial)
            if not has_name(_all_names(page), name):
                return self._missing(scope, place.folder, self._names[depth - 1 :])
            if is_folder:
                place = Place(f"{place.folder}{name}/", scope.below(place.folder, name).unnamed, place.route)
                self._note_if_ignored(place.scope)
            elif is_last:
                return self._answer("special") if has_name(page.others[0], name) else self._file(place, view, name)
            else:
                place = tree.enter(place, view, name)
        return self._folder(place)

    def _open(self, place: Place) -> View:
        view = self._tree.open(place.folder, place.scope)
        if view.environments:
            view = self._tree.open(place.folder, place.scope.ignored(skip_rule(ENVIRONMENT_MARK)))
        self._note_if_ignored(view.scopes[0])
        return view

    def _note_if_ignored(self, scope: Scope) -> None:
        self._ignored_at = (self._ignored_at or self._at) if scope.ignored_by else None

    def _denial_on_the_way(self, real: str) -> Rule | None:
        holders = [root for root in self._tree.roots.all if real.startswith(root.real)]
        if not holders:
            return None
        outermost = min(holders, key=lambda root: len(root.real))
        place = self._tree.root_place(outermost)
        for name in names_of(real[len(outermost.real) :]):
            view = self._tree.open(place.folder, place.scope)
            denial = denying_rule(view.scopes[0].denials, name, is_folder=True)
            if denial:
                return denial
            place = self._tree.enter(place, view, name)
        return None

    def _missing(self, scope: Scope, folder: str, names: tuple[str, ...]) -> Explanation:
        if not self._tree.tracking.is_outside_sparse_checkout(scope.repository, folder + "/".join(names)):
            return self._answer("missing")
        # The index must not give away a name that would be denied if it were on disk.
        for name in names:
            if denying_rule(scope.denials, name, is_folder=True):
                return self._answer("missing")
            scope, folder = scope.below(folder, name).named, f"{folder}{name}/"
        return Explanation(self._path, "missing", self._at, cause=OUTSIDE_SPARSE_CHECKOUT)

    def _folder(self, place: Place) -> Explanation:
        scope = place.scope
        if not scope.ignored_by and scope.naming is Naming.NONE and scope.skips_environments:
            with suppress(Unreadable):  # The folder itself is listed all the same.
                scope = self._open(place).scopes[0]
        return self._verdict(scope.ignored_by, scope, place.folder)

    def _file(self, place: Place, view: View, name: str) -> Explanation:
        scope = self._tree.viewer.file_scope(view, 0)
        if name == ".git" and scope.hides_dot_git():
            return self._answer("skipped", skip_rule(name))
        return self._verdict(scope.rule_hiding_file(name), scope, place.folder + name)

    def _verdict(self, rule: Rule | None, scope: Scope, real: str) -> Explanation:
        if rule is None:
            return self._answer("visible")
        reason: Reason = "skipped" if is_skip(rule) else "ignored"
        return self._answer(
            "tracked" if self._tree.tracking.tracks(scope.repository, real) else reason, rule, self._ignored_at
        )


def _all_names(page: Page) -> str:
    """The entries of a page's first folder, denied ones included."""
    return page.subfolders[0] + page.files[0] + page.links[0] + page.others[0]


def _as_on_disk(page: Page, name: str) -> str:
    if has_name(_all_names(page), name):
        return name
    return next((other for other in names_in(_all_names(page)) if compose(other) == compose(name)), name)
