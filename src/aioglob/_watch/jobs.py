"""The jobs by which a watch uses the pool."""

import time
from collections.abc import Callable
from functools import partial

from aioglob._fs.threads import new_lock
from aioglob._runtime import waiting
from aioglob._runtime.job import Commit, Job, Owner, Slice
from aioglob._runtime.pool import Pool
from aioglob._runtime.search import Search
from aioglob._walk.found import Found
from aioglob._walk.lanes import NO_LANE, Lane
from aioglob._walk.work import Outcome
from aioglob._watch.survey import Survey

_PATIENCE = 2.0
"""The seconds after which a survey goes on without a mount that does not answer."""


class SurveyJob(Search):
    """Runs a survey. Its lock guards the survey's notes, and is never held together with another."""

    def __init__(self, pool: Pool, owner: Owner, survey: Survey) -> None:
        super().__init__(pool, owner, survey, None)
        self.survey = survey
        self._lock = new_lock()

    def _deliver(self, found: list[Found], out: Outcome) -> Commit:
        with self._lock:
            if not self.is_done:
                self.survey.take_notes(out)
        return lambda: None

    async def wait(self) -> None:
        """Wait until the survey has ended. If this is cancelled, it may be called again."""
        while not self.has_news():
            self.deadline = time.monotonic() + _PATIENCE / 10
            await waiting.wait(self.pool, self)
            self.give_up_on_silent_mounts(_PATIENCE)


class SingleCall(Job):
    """Runs one blocking function. Unlike an errand, it goes on if the wait for it is cancelled."""

    def __init__(self, owner: Owner, function: Callable[[], object] | None) -> None:
        super().__init__(owner, None)
        self._function = function

    def has_work(self) -> bool:
        """There is work until the function has been started."""
        return self._function is not None

    def take(self, is_open: Callable[[Lane], bool]) -> Slice | None:
        """The one slice."""
        function, self._function = self._function, None
        assert function
        return Slice(NO_LANE, partial(self._run, function))

    def _run(self, function: Callable[[], object]) -> Commit:
        function()
        return self.finish
