"""One query's walk, in slices. It blocks, and knows nothing of who runs the slices or in what order."""

import errno
from collections.abc import Callable, Iterator, Sequence

from aioglob._disk.files import VANISHED
from aioglob._disk.plan import plan
from aioglob._disk.shortcuts import skim, without_plain_leaves
from aioglob._disk.source import Answer, Source
from aioglob._disk.tree import Policy, Tree
from aioglob._disk.turn import pause, turn
from aioglob._options import QueryOptions
from aioglob._rules.patterns import parse
from aioglob._rules.step import Step
from aioglob._rules.work import Found, Harvest, Piece, Visit


class Walk:
    """Slices of one round may run at once. Rounds overlap on disk, so each waits for the one before."""

    def __init__(self, policy: Policy, source: Source, patterns: Sequence[str], options: QueryOptions) -> None:
        globs = parse(patterns, options["exclude"], policy.roots)
        self.tree = Tree(policy, source, options["respect_git_ignore"], options["respect_skip_dirs"])
        if any(glob.absolute for glob in globs):
            globs = parse(patterns, options["exclude"], self.tree.roots.spellings())
        starts = plan(self.tree, globs, options)
        folders = sorted(start[0] for start in starts)
        overlaps = any(map(str.startswith, folders[1:], folders))
        self.rounds = [[start] for start in starts] if overlaps else [starts]
        self._is_listed: dict[str, bool] | None = {} if overlaps else None
        self._searched = {route.absolute(folder)[:-1] for folder, _, _, route in starts}
        self._real_roots = dict(self.tree.roots.all)
        self._source = source
        self._step = Step(self.tree, options)
        self._is_skim_futile = False  # in the last slice no folder was cached, or many held a match
        self._stats = options["stat"]
        self._skims = not options["follow_symlinks"]  # then any link matters, whatever its name

    def run(self, visits: list[Visit], pieces: list[Piece], most_reads: int) -> Harvest:
        out = Harvest()
        if self._source.fresh and self._skims and not self._is_skim_futile:
            visits = skim(visits, self._source.fresh, out)
            out.visits += visits[most_reads:]
            del visits[most_reads:]
        folders = [visit[0] for visit in visits]
        out.used_disk = not all(map(self._source.fresh.__contains__, folders))
        listings, cached = self._source.read(folders)
        out.cached_directories += cached
        with turn() as breathe:
            self._examine(visits, listings, pieces, out, breathe)
        if visits:
            self._is_skim_futile = not out.cached_directories or len(out.found) * 4 > out.directories
        if self._stats and out.found:
            out.found = list(self._with_stats(out.found))
            out.used_disk = True
        if not out.used_disk:
            pause()
        return out

    def _examine(
        self,
        visits: list[Visit],
        listings: Sequence[Answer],
        pieces: list[Piece],
        out: Harvest,
        breathe: Callable[[], None],
    ) -> None:
        view_of, step = self.tree.view, self._step
        pairs = list(zip(visits, listings, strict=True))
        if pairs:
            pairs, leaves = without_plain_leaves(pairs, self.tree.marker, out)
            pieces = pieces + leaves
        for piece in pieces:
            step.match(piece, out)
            breathe()
        for (folder, scope, state, route), listing in pairs:
            if isinstance(listing, int):
                self.tree.problems.report_errno(folder, listing)
            elif view := view_of(folder, scope, listing):
                step.visit(folder, view, state, route, out)
                breathe()
        if self._is_listed is None:
            out.ignored_files = sum(found.count for found in out.ignored)
        else:
            self._drop_repeats(self._is_listed, out)

    def _drop_repeats(self, is_listed: dict[str, bool], out: Harvest) -> None:
        """Report a file once, and count it as ignored only if no round lists it."""
        kept = []
        for found in out.found:
            paths = self._identities(found)
            if new := [at for at, path in enumerate(paths) if not is_listed.get(path)]:
                kept.append(found.only(new))
            out.ignored_files -= sum(is_listed.get(path) is False for path in paths)
            is_listed.update(dict.fromkeys(paths, True))
        out.found = kept
        for found in out.ignored:
            new_paths = [path for path in self._identities(found) if path not in is_listed]
            out.ignored_files += len(new_paths)
            is_listed.update(dict.fromkeys(new_paths, False))
        out.ignored_dirs = [path for path in out.ignored_dirs if path not in self._searched]

    def _identities(self, found: Found) -> list[str]:
        _, relative, root, _, _ = found.origin()
        return [self._real_roots[root] + relative + name for name in found.names()]

    def _with_stats(self, batch: list[Found]) -> Iterator[Found]:
        """A match that has vanished is dropped. One that refuses to be examined stays, with a problem."""
        folders, names = [found.folder for found in batch], [found.section[1:-1] for found in batch]
        for found, facts in zip(batch, self._source.reader.calls.stat_names(folders, names), strict=True):
            sizes, mtimes = ([-facts] * found.count, []) if isinstance(facts, int) else facts
            if min(sizes) >= 0:
                found.sizes, found.mtimes = sizes, mtimes
                yield found
                continue
            if refused := [at for at, size in enumerate(sizes) if size < 0 and -size not in VANISHED]:
                code = -sizes[refused[0]]
                culprit = found.folder if code == errno.EACCES else found.folder + found.names()[refused[0]]
                self.tree.problems.report_errno(culprit, code)
                yield found.only(refused)
            if examined := [at for at, size in enumerate(sizes) if size >= 0]:
                found.sizes, found.mtimes = sizes, mtimes
                yield found.only(examined)
