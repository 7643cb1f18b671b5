"""Decides which job gets the next slice.

Small jobs go first, so a narrow query overtakes wide queries. They run to their end one after another, in the order
in which they came, since hundreds that took turns would all finish late together. Large jobs take turns, and get a
slice every so often even if small jobs never stop coming.

Locks: the pool's lock guards everything here.
"""

from collections import deque
from collections.abc import Iterator

from aioglob._runtime.job import Job

_SMALL_TURNS_IN_A_ROW = 16
"""After this many slices of small jobs, a large job gets a slice."""


class Turns:
    """The jobs that have work or are running, in one line for the small jobs and one for the large jobs."""

    def __init__(self) -> None:
        self.small: deque[Job] = deque()
        self.large: deque[Job] = deque()
        self._line_of: dict[Job, deque[Job]] = {}
        self._small_in_a_row = 0
        """How many slices small jobs have had while a large job was in line, since a large job last had a slice."""

    def __len__(self) -> int:
        return len(self._line_of)

    def line_up(self, job: Job) -> None:
        """Put a job at the back of its line, unless it is in that line already. A large job never becomes small."""
        old_line = self._line_of.get(job)
        new_line = self.small if old_line is not self.large and job.is_small() else self.large
        if new_line is not old_line:
            self._line_of[job] = new_line
            if old_line:
                old_line.remove(job)
            new_line.append(job)

    def runnable(self) -> Iterator[Job]:
        """Yield the jobs that have work, in the order of their turns.

        A job that has neither work nor a running slice is removed on the way. `line_up` brings it back.
        """
        is_large_due = self._small_in_a_row >= _SMALL_TURNS_IN_A_ROW
        lines = (self.large, self.small) if is_large_due else (self.small, self.large)
        for line in lines:
            place = 0
            while place < len(line):
                job = line[place]
                if job.is_runnable():
                    yield job
                elif not job.running:
                    del line[place]
                    del self._line_of[job]
                    continue
                place += 1

    def note_turn(self, job: Job) -> None:
        """Record that a job has got a slice. A large job goes to the back of its line, and a small job stays put."""
        if self._line_of[job] is self.large:
            self.large.remove(job)
            self.large.append(job)
            self._small_in_a_row = 0
        elif self.large:
            self._small_in_a_row += 1
