"""Runs a chain of chores on the pool, for the calls that are not a walk."""

from collections.abc import Callable
from functools import partial

from aioglob._runtime.job import Commit, Job, Owner, Slice
from aioglob._runtime.pool import Pool
from aioglob._runtime.waiting import wait, wait_sync
from aioglob._walk.lanes import NO_LANE, Lane
from aioglob._walk.work import Chore, Outcome


class _Errand(Job):
    """It is done as soon as `is_answered` says so, even if a chore for a mount that hangs is still waiting."""

    def __init__(
        self,
        owner: Owner,
        first: Callable[[Outcome], None],
        is_answered: Callable[[], bool],
        timeout: float | None = None,
    ) -> None:
        super().__init__(owner, timeout)
        self._chores = [Chore(NO_LANE, first)]
        self._is_answered = is_answered

    def has_work(self) -> bool:
        return bool(self._chores)

    def take(self, is_open: Callable[[Lane], bool]) -> Slice | None:
        chore = next((chore for chore in self._chores if is_open(chore.lane)), None)
        if chore is None:
            return None
        self._chores.remove(chore)
        return Slice(chore.lane, partial(self._run, chore))

    def _run(self, chore: Chore) -> Commit:
        out = Outcome()
        chore.run(out)
        return self.finish if self._is_answered() else partial(self._chores.extend, out.chores)


async def run_errand(
    pool: Pool, owner: Owner, first: Callable[[Outcome], None], is_answered: Callable[[], bool] = lambda: True
) -> None:
    """Run a chore and those that it leads to, until `is_answered` is true."""
    job = _Errand(owner, first, is_answered)
    try:
        pool.submit(job)
        await wait(pool, job)
    finally:
        job.stop()
    if job.error:
        raise job.error


def run_errand_sync(
    pool: Pool, owner: Owner, first: Callable[[Outcome], None], is_answered: Callable[[], bool], timeout: float | None
) -> None:
    """`run_errand` for code that cannot await. After `timeout` seconds it raises `TimeoutError`."""
    job = _Errand(owner, first, is_answered, timeout)
    try:
        pool.submit(job)
        wait_sync(pool, job)
    finally:
        job.stop()
    if job.error:
        raise job.error
    if not is_answered():
        raise TimeoutError("the disk did not answer in time")
