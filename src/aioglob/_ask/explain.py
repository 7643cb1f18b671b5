"""The work behind `Scanner.explain`. It says whether wildcards would find a path, and which rule decides that."""

import os

from aioglob._cache.source import Source
from aioglob._fs.paths import expand_home, inner, starts_at_home
from aioglob._fs.roots import Location, outside, to_native
from aioglob._ignore import precedence
from aioglob._ignore.precedence import WORKTREE_SKIP, skip_rule
from aioglob._ignore.rules import Rule
from aioglob._match.names import compose
from aioglob._model.results import Explanation, Reason
from aioglob._visible.listing import StopReason
from aioglob._visible.policy import Query
from aioglob._visible.tree import Links, PathEnd, Tree
from aioglob._walk.start.opening import open_tree
from aioglob._walk.step.links import Barred, Target, target_for_a_tenant
from aioglob._walk.work.routine import Routine, task_of
from aioglob._walk.work.units import Outcome, Walker

_OUTSIDE_SPARSE_CHECKOUT = "git tracks it, but it is outside the sparse checkout"


class Explainer(Walker):
    """Explains one path.

    The explanation counts as the one match at which the job halts. So the job does not wait for the probe of another
    root whose mount hangs.
    """

    halt_at = 1
    _explanation: Explanation | None = None

    def __init__(self, query: Query, source: Source, typed: str) -> None:
        super().__init__(task_of(self._answer(query, source, typed)))

    def _answer(self, query: Query, source: Source, typed: str) -> Routine[Outcome]:
        first_root = to_native(query.policy.innermost_roots()[0])
        absolute = inner(os.path.join(first_root, typed))
        opened = yield from open_tree(query, source, self.problems, other_paths=[absolute])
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
    """Explain a path, which is tried in every root if it is relative.

    The best answer is from a root where the path is visible, and the next best from a root where it is not missing.
    """
    path = inner(typed)
    answers = [_explain_location(tree, location) for location in tree.roots.locate_typed(path)]
    best = max(answers, key=lambda answer: (answer.visible, answer.reason != "missing"))
    # A `~` in front is the home folder, unless the root has an entry `~`.
    if starts_at_home(path) and best.reason == "missing" and best.at and best.at.endswith("~"):
        return _explain(tree, expand_home(path))
    return best


def _explain_location(tree: Tree, location: Location) -> Explanation:
    """Explain a path in one root."""
    path = to_native(location.shown)
    # No folder on the way counts as named, since the question is what wildcards see.
    end = tree.follow(location, Links.ALL_BUT_THE_LAST, compose, named_up_to="")
    if tree.is_for_a_tenant and end.is_file:
        end = _as_a_tenant_sees(tree, end)
    folder, scope, route = end.place
    entry = folder + end.rest[0] if end.rest else folder
    at = route.reported(entry)

    if end.is_denied:
        return _with_rule(tree, path, "denied", at, end.rule)
    if end.stopped_by is StopReason.UNREADABLE:
        return _unreadable(tree, path, at)
    if end.stopped_by is StopReason.MISSING or len(end.rest) > 1:
        return Explanation(path, "missing", at, cause=_why_missing(tree, location, end))
    if end.stopped_by is StopReason.SPECIAL:
        return Explanation(path, "special", at)
    if end.rest == (".git",) and precedence.hides_dot_git(scope):
        return _with_rule(tree, path, "skipped", at, skip_rule(".git"))

    # The path is a file or folder that exists, so the ignore rules decide.
    rule = precedence.rule_hiding_file(scope, end.rest[0]) if end.is_file else _rule_hiding_folder(tree, location, end)
    if rule is None:
        return Explanation(path, "visible", at)
    reason = precedence.verdict_under(rule, is_tracked=tree.is_shown_as_tracked(entry, scope.ignored(rule)))
    if rule == scope.ignored_by:
        at = _first_folder_hidden_by(rule, end) or at
    return _with_rule(tree, path, reason, at, rule)


def _with_rule(tree: Tree, path: str, reason: Reason, at: str, rule: Rule | None) -> Explanation:
    """Make an explanation that quotes a rule. A tenant is not shown a rule from a file outside the tenant's root."""
    if rule is None:
        return Explanation(path, reason, at)
    if rule == WORKTREE_SKIP:  # No file or option spells this rule, so there is nothing to quote.
        return Explanation(path, reason, at, cause=rule.text)
    if tree.is_for_a_tenant and rule.file and not tree.roots.around(rule.file):
        return Explanation(path, reason, at)
    shown_file = rule.file and tree.roots.shown(rule.file)
    return Explanation(path, reason, at, shown_file, rule.line or None, rule.text)


def _as_a_tenant_sees(tree: Tree, end: PathEnd) -> PathEnd:
    """If a file is a link, let it be denied or unreadable as its target is. It raises `OutsideRootError`."""
    path = end.place.folder + end.rest[0]
    target = target_for_a_tenant(tree, tree.files.real_path(path))
    if target is Target.OUTSIDE:
        raise outside(end.place.route.reported(path))
    if isinstance(target, Barred):
        return end._replace(stopped_by=target.reason, rule=target.rule)
    return end


def _rule_hiding_folder(tree: Tree, location: Location, end: PathEnd) -> Rule | None:
    """The rule that ignores or skips the folder at the end of a path."""
    inherited_rule = end.place.scope.ignored_by
    is_root = not location.names
    if inherited_rule or is_root:
        return inherited_rule
    return tree.open(end.place).scope.ignored_by  # Only a look inside shows a folder's own skip.


def _first_folder_hidden_by(rule: Rule, end: PathEnd) -> str | None:
    """The outermost folder from which a rule hides the whole rest of the way, as results report that folder."""
    outermost = None
    for place in reversed(end.way):
        if place.scope.ignored_by != rule:
            break
        outermost = place
    return outermost.route.reported(outermost.folder) if outermost else None


def _unreadable(tree: Tree, path: str, at: str) -> Explanation:
    """Explain a path whose way could not be read, by the latest problem."""
    tree.report_file_problems()
    problems = tree.problems.in_order_found()
    if not problems:
        return Explanation(path, "missing", at)
    latest = problems[-1]
    return Explanation(path, "unreadable", latest.path, cause=latest.cause)


def _why_missing(tree: Tree, location: Location, end: PathEnd) -> str | None:
    """The cause for a missing path. The only cause that can be known is a sparse checkout."""
    folder, scope, _ = end.place
    real = folder + "/".join(end.rest)
    if not tree.tracking.is_outside_sparse_checkout(scope.repository, real):
        return None
    # The index must not give away a name that would be denied if it were a folder on disk.
    if tree.follow(location, Links.ALL, compose).is_denied:
        return None
    return _OUTSIDE_SPARSE_CHECKOUT
