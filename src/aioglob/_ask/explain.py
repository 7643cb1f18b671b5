"""Says whether wildcards would find a path, and which rule decides it."""

import os
from functools import partial
from itertools import takewhile

from aioglob._cache.source import Source
from aioglob._fs.paths import expand_home, inner, starts_at_home
from aioglob._fs.roots import Location, outside, to_native
from aioglob._ignore.rules import Rule
from aioglob._ignore.scope import Scope, is_skip, skip_rule
from aioglob._match.names import compose
from aioglob._model.results import Explanation, Reason
from aioglob._visible.listing import StopReason
from aioglob._visible.policy import Query
from aioglob._visible.tree import Links, PathEnd, Tree
from aioglob._walk.start.opening import open_tree
from aioglob._walk.step.links import kept_from_a_tenant
from aioglob._walk.work.routine import Routine, task_of
from aioglob._walk.work.units import Outcome, Walker

OUTSIDE_SPARSE_CHECKOUT = "git tracks it, but it is outside the sparse checkout"


class Explainer(Walker):
    """Explains one path. That is its one match, so it need not wait for another root's mount that hangs."""

    halt_at = 1
    _explanation: Explanation | None = None

    def __init__(self, query: Query, source: Source, typed: str) -> None:
        super().__init__(task_of(self._answer(query, source, typed)))

    def _answer(self, query: Query, source: Source, typed: str) -> Routine[Outcome]:
        target = inner(os.path.join(to_native(query.policy.innermost_roots()[0]), typed))
        opened = yield from open_tree(query, source, self.problems, [target])
        self._explanation = _explain(opened.tree, typed)
        outcome = Outcome()
        outcome.counts.matches = 1
        return outcome

    def explanation(self) -> Explanation:
        """The answer. It raises `TimeoutError` if the work was cut short."""
        if self._explanation is None:
            raise TimeoutError("the disk did not answer in time")
        return self._explanation


def _explain(tree: Tree, typed: str) -> Explanation:
    """A relative path is tried in every root, and the root that shows most of it answers."""
    path = inner(typed)
    answers = map(partial(_explain_location, tree), tree.roots.locate_typed(path))
    best = max(answers, key=lambda answer: (answer.visible, answer.reason != "missing"))
    if starts_at_home(path) and best.reason == "missing" and best.at and best.at.endswith("~"):
        return _explain(tree, expand_home(path))
    return best


def _explain_location(tree: Tree, location: Location) -> Explanation:
    path = to_native(location.shown)
    end = tree.follow(location, Links.ALL_BUT_THE_LAST, compose, named_up_to="")
    if tree.is_for_a_tenant and end.stopped_by is StopReason.FILE and len(end.rest) == 1:
        end = _as_a_tenant_sees(tree, end)
    folder, scope, route = end.place
    entry = folder + "".join(end.rest[:1])
    at = route.reported(entry)
    rule: Rule | None = None
    reason: Reason
    if end.is_denied:
        reason, rule = "denied", end.rule
    elif end.stopped_by is StopReason.UNREADABLE:
        return _unreadable(tree, path, at)
    elif end.stopped_by is StopReason.MISSING or len(end.rest) > 1:
        return Explanation(path, "missing", at, cause=_why_missing(tree, location, end))
    elif end.stopped_by is StopReason.SPECIAL:
        reason = "special"
    elif end.rest == (".git",) and scope.hides_dot_git():
        reason, rule = "skipped", skip_rule(".git")
    else:
        if end.stopped_by:
            rule = scope.rule_hiding_file(end.rest[0])
        else:  # Only a look inside shows that a folder is an environment.
            rule = scope.ignored_by or (tree.open(end.place).scope.ignored_by if location.names else None)
        reason = _reason(tree, entry, scope, rule)
        if rule and rule == scope.ignored_by:
            at = _first_folder_hidden_by(rule, end) or at
    if rule is None or (tree.is_for_a_tenant and rule.file and not tree.roots.around(rule.file)):
        return Explanation(path, reason, at)
    return Explanation(path, reason, at, rule.file and tree.roots.shown(rule.file), rule.line or None, rule.text)


def _as_a_tenant_sees(tree: Tree, end: PathEnd) -> PathEnd:
    """A file that is a link shares the fate of its target. It raises `OutsideRootError`."""
    path = end.place.folder + end.rest[0]
    reason = kept_from_a_tenant(tree, tree.files.real_path(path))
    if isinstance(reason, PathEnd):
        return end._replace(stopped_by=reason.stopped_by, rule=reason.rule)
    if reason:
        raise outside(end.place.route.reported(path))
    return end


def _first_folder_hidden_by(rule: Rule, end: PathEnd) -> str | None:
    """The folder on the way from which on a rule hides everything, as results report it."""
    hidden = list(takewhile(lambda place: place.scope.ignored_by == rule, reversed(end.way)))
    return hidden[-1].route.reported(hidden[-1].folder) if hidden else None


def _reason(tree: Tree, real: str, scope: Scope, rule: Rule | None) -> Reason:
    if rule is None:
        return "visible"
    if tree.is_shown_as_tracked(real, scope.ignored(rule)):
        return "tracked"
    return "skipped" if is_skip(rule) else "ignored"


def _unreadable(tree: Tree, path: str, at: str) -> Explanation:
    tree.report_file_problems()
    problems = tree.problems.in_order_found()
    if problems:
        return Explanation(path, "unreadable", problems[-1].path, cause=problems[-1].cause)
    return Explanation(path, "missing", at)


def _why_missing(tree: Tree, location: Location, end: PathEnd) -> str | None:
    folder, scope, _ = end.place
    if not tree.tracking.is_outside_sparse_checkout(scope.repository, folder + "/".join(end.rest)):
        return None
    # The index must not give away a name that would be denied if it were a folder on disk.
    return None if tree.follow(location, Links.ALL, compose).is_denied else OUTSIDE_SPARSE_CHECKOUT
