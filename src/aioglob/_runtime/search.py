"""A walk as a job: it cuts the walk's work into slices, and adds up what they bring in.

A slice is sized by its own time on the CPU and the disk. Waiting for the GIL does not count, since smaller
slices would only mean more waiting.
"""

import time
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from operator import attrgetter

from aioglob._fs.reader import has_gil
from aioglob._fs.threads import let_others_run
from aioglob._model.results import Problem, Stats
from aioglob._runtime.frontier import Frontier
from aioglob._runtime.job import Commit, Job, Owner, Slice
from aioglob._runtime.pool import Pool
from aioglob._runtime.quota import Quota
from aioglob._walk.found import Found, first_of
from aioglob._walk.lanes import Lane
from aioglob._walk.walk import Walk
from aioglob._walk.work import Chore, Outcome, Visit

_LISTING_SECONDS = 0.005
"""How long a slice should take to list its folders."""
_PYTHON_SECONDS = 0.002
"""How long a slice should hold the GIL."""
_FIRST_READS, _MOST_READS = 4, 512
_FIRST_FOLDERS, _MOST_FOLDERS = 512, 8192
_SECONDS_PER_SUBTREE = 0.0002
"""A guess, which only bears on the order of turns."""
_FEW_DISK_CALLS = 32
_SILENT_AT_A_DEADLINE = 0.025
"""A mount that has not answered for this many seconds gets the blame for a timeout."""


class _Task:
    """The work of a slice that is running."""

    def __init__(self, work: Chore | list[Visit]) -> None:
        self.work = work
        self.lane = work.lane if isinstance(work, Chore) else work[0].route.lane
        self.can_wait = isinstance(work, Chore) and work.can_wait


class Search(Job):
    """Runs a walk until it ends, or until it has `halt_at` matches."""

    def __init__(self, pool: Pool, owner: Owner, walk: Walk, halt_at: int | None) -> None:
        super().__init__(owner, walk.query.options.timeout)
        self.pool = pool
        self.walk = walk
        self._halt_at = halt_at
        self._quota = Quota(halt_at)
        self._frontier = Frontier()
        self._frontier.add((), walk.next_round())
        self._most_reads = _FIRST_READS
        self._most_folders = _FIRST_FOLDERS
        self._running: list[_Task] = []
        self._is_in_memory = False
        self._sum = Outcome()
        self._ended: float | None = None
        self.count = 0
        self.has_total = False
        """Every name has been seen, so `count` is the total."""

    @abstractmethod
    def _deliver(self, found: list[Found], out: Outcome) -> Commit:
        """Take a slice's matches, less those past the limit. A worker calls this without the lock."""

    def has_work(self) -> bool:
        """Cached folders are walked under the GIL, so then a second worker would only get in the way."""
        is_crowded = self._is_in_memory and any(not task.lane.is_remote for task in self._running)
        return bool(self._frontier) and not is_crowded

    def backlog(self) -> float:
        """A guess from the number of folders that are waiting."""
        return self._frontier.folders * _SECONDS_PER_SUBTREE

    def _slice_size(self) -> tuple[int, int]:
        """The most folders to list from disk, and the most in all."""
        return self._most_reads, self._most_folders

    def take(self, is_open: Callable[[Lane], bool]) -> Slice | None:
        """Take a chore, or as many folders as fit into a slice."""
        work = self._frontier.take(is_open, self.walk.cut, *self._slice_size())
        if work is None:
            return None
        task = _Task(work)
        self._running.append(task)
        return Slice(task.lane, partial(self._run, task))

    def _run(self, task: _Task) -> Commit:
        work, cpu_before = task.work, time.thread_time()
        out = self.walk.run_chore(work) if isinstance(work, Chore) else self.walk.run_visits(work)
        wanted = sum([found.count for found in out.found])
        granted = 0 if self.is_stopped else self._quota.claim(wanted)
        hand_over = self._deliver(out.found if granted == wanted else first_of(out.found, granted), out)
        cpu = time.thread_time() - cpu_before
        if not isinstance(work, Chore):
            self._resize(out, cpu)
        if not out.disk_calls and cpu > _PYTHON_SECONDS / 4 and has_gil():
            let_others_run()  # No system call has given the event loop its chance.
        return partial(self._commit, task, out, granted, hand_over)

    def _resize(self, out: Outcome, cpu: float) -> None:
        """Let the next slices grow or shrink towards the time that one should take."""
        if out.listed:
            fitting = int(out.listed * _LISTING_SECONDS / max(out.listing_seconds, 1e-6))
            growth = 2 if self._halt_at is not None else 4
            self._most_reads = max(1, min(fitting, growth * self._most_reads, _MOST_READS))
        elif out.cached_directories >= self._most_folders // 2:
            fitting = int(out.cached_directories * _PYTHON_SECONDS / max(cpu, 1e-6))
            self._most_folders = max(_FIRST_FOLDERS // 2, min(fitting, 2 * self._most_folders, _MOST_FOLDERS))

    def _commit(self, task: _Task, out: Outcome, granted: int, hand_over: Commit) -> None:
        if self.is_stopped or self.is_done or task not in self._running:
            return
        self._running.remove(task)
        hand_over()
        self.count += granted + sum(map(len, out.counted)) - sum(map(len, out.recounted))
        self._frontier.add(out.visits, out.chores)
        self._sum.add_counts(out)
        if out.disk_calls or not isinstance(task.work, Chore):
            has_used_the_disk = out.listed or out.disk_calls >= _FEW_DISK_CALLS or task.lane.is_remote
            self._is_in_memory = not has_used_the_disk and has_gil()
        if self.count == self._halt_at and self.walk.has_plan:  # Even with a limit of 0, a missing root is an error.
            self.finish()
            return
        if not self._frontier.urgent and all(other.can_wait for other in self._running):
            self.has_total |= self.walk.is_in_last_round()
        if not (self._running or self._frontier):
            self._end_round()

    def _end_round(self) -> None:
        self._frontier.add((), self.walk.next_round())
        if not self._frontier:
            self.finish()

    def finish(self, error: BaseException | None = None) -> None:
        """Mark the search as done, and stop its clock."""
        super().finish(error)
        self._ended = self._ended or time.monotonic()

    def stop(self) -> None:
        """Give up the search, and stop its clock."""
        super().stop()
        self._ended = self._ended or time.monotonic()

    def blame_silent_mounts(self) -> None:
        """After a timeout, add a problem for each mount that the search was still waiting for."""
        with self.pool.lock:
            waited_for = self.pool.silent_lanes(_SILENT_AT_A_DEADLINE) & self._lanes_with_work()
        for lane in waited_for:
            self.walk.give_up_on(lane)

    def give_up_on_silent_mounts(self, patience: float) -> None:
        """Let the search go on to its end, if all that is left of this round is on mounts that do not answer."""
        with self.pool.lock:
            lanes = self._lanes_with_work()
            if self.is_done or not (lanes and lanes <= self.pool.silent_lanes(patience)):
                return
            for lane in lanes:
                self.walk.give_up_on(lane)
            self._frontier, self._running = Frontier(), []
            self._end_round()

    def _lanes_with_work(self) -> set[Lane]:
        return {*self._frontier.lanes(), *(task.lane for task in self._running)}

    @property
    def total(self) -> int | None:
        """The number of matches, once it is known."""
        return self.count if self.has_total else None

    @property
    def ignored_files(self) -> int:
        """How many matches git's rules have hidden so far."""
        return self._sum.ignored_files

    @property
    def ignored_dirs(self) -> list[str]:
        """The folders that were not entered so far."""
        return sorted(set(self._sum.ignored_dirs))

    @property
    def problems(self) -> list[Problem]:
        """The problems so far, by path."""
        return sorted(self.walk.problems.in_order_found(), key=attrgetter("path"))

    @property
    def stats(self) -> Stats:
        """The work done so far."""
        return Stats(
            directories=self._sum.directories,
            cached_directories=self._sum.cached_directories,
            entries=self._sum.entries,
            seconds=(self._ended or time.monotonic()) - self.began,
            reader=self.walk.source.reader.name,
        )
