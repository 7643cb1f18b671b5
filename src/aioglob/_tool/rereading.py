"""Tries the other readings of a call that found nothing as typed, from the surest to the least sure.

1. The call without its slips of spelling.
2. The call with the places where its package is installed.
3. The guesses: the call lies deeper, or has too many leading folders.

If all of these fail, a pattern with spaces is read as a list, and the three steps are taken again. Every reading may
match folders, which are the answer if the reading matches no file.
"""

from collections.abc import Iterable
from typing import NamedTuple

from aioglob._model.results import Result
from aioglob._tool.repair import guesses, packages, readings, spelling
from aioglob._tool.repair.outcomes import Attempts, Empty, Found, Refused, results_of
from aioglob._tool.repair.queries import Queries
from aioglob._tool.repair.readings import Reading
from aioglob._tool.reply import hidden, omissions
from aioglob._tool.request import globs
from aioglob._tool.request.call import Call


class Success(NamedTuple):
    """A reading that has matches."""

    reading: Reading
    result: Result
    is_a_guess: bool


class Rereading:
    """The search for a reading that has matches. If there is none, the attributes say what was tried."""

    def __init__(self, queries: Queries, typed: Call, as_typed: Empty | Refused) -> None:
        self._queries = queries
        self._typed = typed
        self.outcome = as_typed
        """How the call ends if no reading has matches."""
        self.attempts: Attempts = {typed: as_typed}
        self.meant = Reading(typed)
        """The call without its slips of spelling, once the slips have been undone."""
        self.closest = typed
        """The reading that an empty answer should explain: `meant`, with the places of its package if it has any."""
        self.deepest = typed
        """The guess that looked at any depth, if that guess was run. Otherwise `closest`."""
        self.is_looking_for_a_package = False
        """This stays true if time runs out during that step."""

    async def first_success(self) -> Success | None:
        """Try the readings in turn. It may raise `OutOfTime`."""
        success = await self._try_from(await readings.with_path_repaired(self._queries, self._typed))
        if success:
            return success
        as_a_list = await readings.split_at_spaces(self._queries, self.meant)
        if as_a_list is None:
            return None
        self.attempts = {self._typed: self.attempts[self._typed]}
        return await self._try_from(as_a_list)

    async def _try_from(self, start: Reading) -> Success | None:
        queries = self._queries
        self.meant = readings.with_patterns_repaired(queries, start)
        self._explain_this(self.meant)
        self.is_looking_for_a_package = globs.spells_a_package_folder(self.meant.call)
        success = await self._try_in_turn(readings.spellings(queries, start, self.meant), is_a_guess=False)
        if success:
            return success
        is_within_reach = not await hidden.obstacle(queries, self.attempts)
        success = await self._try_where_installed() if is_within_reach else None
        self.is_looking_for_a_package = False
        if success or not is_within_reach or self._may_be_hidden():
            return success

        deeper = await guesses.deeper(queries, self.meant)
        if deeper and self.closest == queries.workspace.without_root(self.meant.call):
            self.deepest = queries.workspace.without_root(deeper[0].call)
        success = await self._try_in_turn(deeper, is_a_guess=True)
        return success or await self._try_in_turn(await guesses.shorter(queries, self.meant), is_a_guess=True)

    def _explain_this(self, reading: Reading) -> None:
        self.closest = self._queries.workspace.without_root(reading.call)
        self.deepest = self.closest

    async def _try_where_installed(self) -> Success | None:
        installed = await packages.where_installed(self._queries, self.meant)
        if installed is None:
            return None
        self._explain_this(installed.reading)
        success = await self._try_in_turn([installed.reading], is_a_guess=installed.is_a_guess)
        outcome = self.attempts.get(installed.reading.call)
        if isinstance(self.outcome, Empty) and isinstance(outcome, Empty):
            self.outcome = outcome  # The typed call's result would list an environment as not searched.
        return success

    def _may_be_hidden(self) -> bool:
        """Whether a rule may have hidden the wanted file. Then no guess may put another file in its place."""
        workspace = self._queries.workspace
        results = results_of(self.attempts).values()
        return any(result.ignored_files or omissions.folders_not_entered(workspace, result) for result in results)

    async def _try_in_turn(self, candidates: Iterable[Reading], *, is_a_guess: bool) -> Success | None:
        for candidate in candidates:
            reading = readings.with_roots_as_their_contents(self._queries.workspace, candidate)
            # Most readings find nothing, and one query for both files and folders shows that.
            wide = reading.call._replace(with_folders=bool(globs.as_folder_patterns(reading.call)))
            outcome = self.attempts.get(wide) or await self._queries.probe(wide, tally=True)
            if isinstance(outcome, Found):
                return await self._files_or_folders(Success(reading._replace(call=wide), outcome.result, is_a_guess))
            self.attempts.setdefault(reading.call, outcome)
        return None

    async def _files_or_folders(self, wide: Success) -> Success:
        """Narrow a result to its files. Without any, give the contents of a folder that is spelled out, as `src` is."""
        total = wide.result.total
        if total is None or not wide.reading.call.with_folders:
            return wide
        files = wide.reading._replace(call=wide.reading.call._replace(with_folders=False))
        candidates = [] if files.call in self.attempts else [files]
        names = [pattern for pattern in globs.alternatives(files.call.pattern) if spelling.is_a_name(pattern)]
        if total <= len(names):
            candidates.append(files.after(spelling.CONTENTS))
        for reading in candidates:
            outcome = await self._queries.probe(reading.call, tally=True)
            if isinstance(outcome, Found):
                return Success(reading, outcome.result, wide.is_a_guess)
        return wide
