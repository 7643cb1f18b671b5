"""All that a look needs of the ordinary walk. No other file of the watch reaches into a walk's plan or its tree."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from aioglob._ask.judge import Judge, Names, view_of_names
from aioglob._cache.source import Workload
from aioglob._fs.mounts import Lane, Mounts
from aioglob._fs.page import Page
from aioglob._fs.paths import is_at_or_below
from aioglob._fs.roots import Root
from aioglob._model.options import Options
from aioglob._model.results import Problem
from aioglob._visible.policy import Query
from aioglob._visible.problems import Problems
from aioglob._visible.tree import Tree
from aioglob._walk.step.step import Step
from aioglob._walk.walk import Walk
from aioglob._walk.work.units import Outcome, Visit, Walker
from aioglob._watch.look.rule_files import WatchedFiles
from aioglob._watch.look.source import WatchingSource
from aioglob._watch.state.folders import Entrance, Folders


class LostStart(NamedTuple):
    """A folder where the walk should have started, but which it could not reach."""

    path: str
    """The folder's shown path, as the query spells it."""
    error: OSError | None
    """What `find` would have raised. It is None where `find` would have gone on with a problem."""
    is_missing_in_its_root: bool
    """Whether the root is there, and the way from the root has been read and leads to no folder."""


class Site(NamedTuple):
    """Where on the disk a folder lies, whichever links lead to it."""

    real: str
    root: str
    """The shown path of the root that holds the real folder."""
    mount: tuple[str, str] | None
    """The point and the kind of the mount that holds it. None where the mounts are unknown."""


class LinkedFile(NamedTuple):
    """A file that a link leads to, inside the roots and not denied."""

    real: str
    """The file's real path. It has a last slash, so that `parent_of` and `name_of` can take it apart."""
    reported: str
    has_stable_inode: bool


class Steps:
    """Applies the query's patterns to single folders, outside the course of a walk."""

    def __init__(self, tree: Tree, options: Options) -> None:
        self._tree = tree
        self._options = options

    def on_names(self, entrance: Entrance, folder: str, names: Names) -> Outcome:
        """What the walk would make of a real folder that held just these names. The folder is not read."""
        visit = entrance.visit(folder)
        step = Step(self._tree, self._options)
        step.visit(visit, view_of_names(visit, [names]))
        step.outcome.visited = []  # The page was made up, and must not be taken for the folder's listing.
        return step.outcome

    def next_page(self, visit: Visit, most_reads: int) -> Workload:
        """See `Walker.next_page`."""
        return self._tree.source.next_page(visit.folders, most_reads)

    def on_disk(self, visits: Sequence[Visit]) -> Outcome:
        """Read the folders of some visits, and apply the patterns to them."""
        step = Step(self._tree, self._options)
        for visit, held in zip(visits, step.read(visits), strict=True):
            step.visit(visit, self._tree.viewer.view(held, visit.scopes))
        return step.outcome

    def could_match(self, folders: Folders, shown: str, names: list[str]) -> set[str]:
        """Those of some names in a folder that would be matches if they existed. The folder need not exist either."""
        known = folders.nearest_known(shown)
        if not known:  # The folder is not below any start. A start that is merely missing would count as lost.
            return set()
        judge = Judge(self._tree, self._options)
        candidates = judge.candidates_in(shown)
        # Nothing says whether a name was that of a file or of a folder, so each is tried as both.
        candidates.entries = dict.fromkeys(names, False)
        candidates.subfolders = dict.fromkeys(names, False)
        folder = folders.by_shown[known]
        judge.imagine([entrance.visit(folder.real_path(known)) for entrance in folder.entrances])
        return {name for name in names if candidates.entries[name] or candidates.subfolders[name]}


class WatchWalk:
    """One walk of a watch. Most members can be used only once the walk has started up."""

    def __init__(self, walk: Walk) -> None:
        self._walk = walk
        self.walker: Walker = walk
        """Runs the walk's slices."""
        self.began = walk.began
        """When the walk began, by the clock that stamps files."""
        self.follows_links = walk.query.options.follow_symlinks

    @classmethod
    def of_everything(cls, query: Query, source: WatchingSource) -> "WatchWalk":
        """A walk that runs the whole query, with a new plan."""
        return cls(Walk(query, source, is_lenient=True))

    def again(self, mounts: Mounts, tops: Collection[str]) -> "WatchWalk":
        """A later walk under this walk's plan. It begins at the starts that lie at or below some shown paths."""
        starts = self._walk.starts
        wanted = [start for start in starts.all if is_at_or_below(starts.shown_path_of(start), tops)]
        return WatchWalk(self._walk.again(mounts, wanted))

    def steps(self) -> Steps:
        """Steps that count as a part of this walk."""
        return Steps(self._walk.tree, self._walk.query.options)

    def steps_apart(self) -> Steps:
        """Steps under this walk's plan that read the folders anew, and add nothing to this walk's own problems."""
        tree = self._walk.tree
        return Steps(Tree(tree.context, tree.mounts, Problems()), self._walk.query.options)

    # The plan

    @property
    def roots(self) -> list[Root]:
        """The query's roots."""
        return self._walk.tree.roots.all

    @property
    def mounts(self) -> Mounts:
        """The mounts as they were when the walk began."""
        return self._walk.tree.mounts

    @property
    def mount_points(self) -> frozenset[str]:
        """The real paths of the mount points below the roots, each with a last slash."""
        return self._walk.tree.mount_points

    def starts_as_found(self) -> list[str]:
        """The shown path of each start. Where the walk has reached a start, the path is spelled as on the disk."""
        starts = self._walk.starts
        return [starts.shown_path_of(start) for start in starts.all]

    def starts_as_typed(self) -> list[str]:
        """The shown path of each start, as the query spells it."""
        return [start.shown for start in self._walk.starts.all]

    def names_on_the_way(self) -> set[str]:
        """The names that lead from the roots to the starts."""
        return {name for start in self._walk.starts.all for name in start.names}

    # Reading single things

    def list_folder(self, real: str, lane: Lane) -> Page:
        """A page that holds one folder."""
        return self._walk.tree.read([[real]], lane).pages[0].page

    def link_target(self, real: str) -> LinkedFile | None:
        """The file at a real path, unless the path is denied, lies outside the roots, or is that of no file."""
        tree = self._walk.tree
        end = tree.follow_real(real)
        if not (end and end.is_file):
            return None
        path = f"{real}/"
        return LinkedFile(path, tree.roots.shown(path), tree.lane(path).has_stable_inodes)

    # What the walk has met

    def folders_on_the_way(self) -> set[str]:
        """The real folders that were read in order to reach a start, or the target of a link."""
        return self._walk.tree.opened_folders()

    def files_read(self) -> dict[str, bytes]:
        """The signatures of the files that were read outside the pages, by any walk under this plan."""
        files = self._walk.tree.files
        assert isinstance(files, WatchedFiles)
        return files.signatures.copy()

    @property
    def has_rule_file_problems(self) -> bool:
        """Whether a rule file, or one of git's files, could not be used."""
        return self._walk.tree.has_file_problems

    def problems(self) -> list[Problem]:
        """The walk's problems."""
        return self._walk.problems.in_order_found()

    def unread_folders(self) -> set[str]:
        """The shown paths below which matches may be missing."""
        return self._walk.unread.copy()

    def lost_starts(self) -> list[LostStart]:
        """The starts that the walk could not reach."""
        lost_starts = []
        for start, error in self._walk.lost_starts.copy().items():
            is_below_a_root = bool(start.names and start.root.identity)
            is_missing = error is not None and is_below_a_root and not self._walk.starts.is_unreadable(start)
            lost_starts.append(LostStart(start.shown, error, is_missing))
        return lost_starts

    def unreached_starts(self) -> set[str]:
        """The shown path, as the query spells it, of each start that has not turned out to be a folder."""
        starts = self._walk.starts
        return {start.shown for start in starts.all if starts.real_path_of(start) is None}

    def sites_of_starts(self) -> dict[str, Site]:
        """Where each start lies that the walk has reached, by its shown path as the query spells it."""
        starts = self._walk.starts
        sites = {}
        for start in starts.all:
            real = starts.real_path_of(start)
            site = self.site_of(real) if real else None
            if site:
                sites[start.shown] = site
        return sites

    def site_of(self, real: str) -> Site | None:
        """Where a real folder lies, whether or not it exists. None if no root that is there holds it."""
        root = self._walk.tree.roots.around(real)
        if not (root and root.identity):
            return None
        mount = self.mounts.holding(real)
        return Site(real, root.shown, (mount.point, mount.kind) if mount else None)
