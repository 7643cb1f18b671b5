"""The course of one tool call.

The call is first run as typed. Only if that finds nothing are its other readings tried, and if they all fail, the
answer gets an explanation. An answer with matches gets a few notes. Every step shares the call's one deadline.
"""

from collections.abc import Iterable

from aioglob._model.errors import OutsideRootError
from aioglob._tool.repair import guesses, readings
from aioglob._tool.repair.outcomes import Attempts, Empty, Found, Refused, results_of
from aioglob._tool.repair.queries import OutOfTime, Queries
from aioglob._tool.repair.readings import Reading
from aioglob._tool.reply import advice, details, hidden, omissions
from aioglob._tool.reply.explanations import Case, why_empty
from aioglob._tool.reply.findings import Findings, Refusal, WhyEmpty
from aioglob._tool.request import globs
from aioglob._tool.request.call import Call
from aioglob._tool.wording import quoted, quoted_all


class CallHandler:
    """Takes one call from its first query to the findings that the answer is written from."""

    def __init__(self, queries: Queries, typed: Call) -> None:
        self._queries = queries
        self._workspace = queries.workspace
        self._typed = typed
        self._meant = Reading(typed)
        """The call without its slips of spelling, once the slips have been undone."""
        self._attempts: Attempts = {}

    async def run(self) -> Findings:
        """Search. It raises `Refusal` or `PatternError` if the call cannot be answered."""
        typed = self._typed
        as_typed = await self._queries.run_as_typed(typed)
        if isinstance(as_typed, Found):
            return await self._with_matches(Findings(typed, typed, as_typed.result))
        self._attempts[typed] = as_typed

        has_timed_out = isinstance(as_typed, Empty) and as_typed.result.timed_out
        if has_timed_out or not globs.is_short(typed.pattern + typed.path):
            return await self._without_matches(as_typed, WhyEmpty())
        try:
            findings = await self._try_other_readings()
            if findings is not None:
                return await self._with_matches(findings)
            meant = self._workspace.without_root(self._meant.call)
            why = await why_empty(Case(self._queries, self._attempts, meant))
        except OutOfTime:
            why = WhyEmpty(["Time ran out while looking for hidden matches and typos."])
        return await self._without_matches(as_typed, why)

    async def _try_other_readings(self) -> Findings | None:
        """The findings of the first reading that has a match, if any reading has."""
        queries = self._queries
        path_repaired = await readings.with_path_repaired(queries, self._typed)
        self._meant = readings.with_patterns_repaired(queries, path_repaired)
        findings = await self._try_in_turn(readings.spellings(queries, path_repaired, self._meant), is_a_guess=False)
        if findings is not None or not await self._may_guess():
            return findings
        for guess in (guesses.deeper, guesses.shorter):
            findings = await self._try_in_turn(await guess(queries, self._meant), is_a_guess=True)
            if findings is not None:
                return findings
        return None

    async def _try_in_turn(self, candidates: Iterable[Reading], *, is_a_guess: bool) -> Findings | None:
        for call, changes in candidates:
            if call in self._attempts:
                continue
            outcome = await self._queries.probe(call, tally=True)
            self._attempts[call] = outcome
            if isinstance(outcome, Found):
                return Findings(self._typed, self._workspace.as_shown(call), outcome.result, changes, is_a_guess)
        return None

    async def _may_guess(self) -> bool:
        """Whether a guess is safe. If a rule may have hidden the wanted file, no other file may stand in for it."""
        for result in results_of(self._attempts).values():
            if result.ignored_files or omissions.folders_not_entered(result):
                return False
        return not await hidden.why_out_of_reach(self._queries, self._attempts)

    async def _with_matches(self, findings: Findings) -> Findings:
        """Complete the findings of a call that has matches. What matters most comes first, since time may run out."""
        queries = self._queries
        call = findings.call
        result = findings.result
        page = result[call.offset :]
        ignored = await details.visible_only_by_name(queries, call, page)
        if call.order == "path":
            page = await details.with_sizes_and_times(queries, call, page)
        folder_count = await details.count_folders(queries, call, result, page)
        notes = await advice.beside_matches(queries, call, result)
        return await self._with_omissions(
            findings._replace(page=page, folder_count=folder_count, ignored=ignored, notes=notes)
        )

    async def _without_matches(self, as_typed: Empty | Refused, why: WhyEmpty) -> Findings:
        """Make the findings of a call for which no reading has a match, or raise the `Refusal` that is due."""
        typed = self._typed
        meant = self._meant.call
        if isinstance(as_typed, Empty):
            findings = Findings(typed, typed, as_typed.result)
        else:
            # The error stands, unless the call could be run once its slips were undone.
            as_meant = self._attempts.get(meant, as_typed)
            if isinstance(as_meant, Refused):
                raise self._refusal_for(as_typed.error, why)
            findings = Findings(typed, meant, as_meant.result, self._meant.changes)
        if meant.pattern != typed.pattern or meant.path != typed.path:
            refusal = self._refusal_if_outside(why)
            if refusal:
                raise refusal
        return await self._with_omissions(findings._replace(notes=why.notes, near=why.near))

    async def _with_omissions(self, findings: Findings) -> Findings:
        """Add what every answer says about what it leaves out."""
        queries = self._queries
        call = findings.call
        passed_over = await omissions.folders_passed_over(queries, call, findings.result)
        notes = [
            *findings.notes,
            *omissions.why_incomplete(queries, call, findings.result),
            *await omissions.not_searched(queries, findings.result, passed_over),
        ]
        missing = [path for path in call.path if path in queries.missing]
        return findings._replace(notes=notes, passed_over=passed_over, missing=missing)

    def _refusal_for(self, error: Exception, why: WhyEmpty) -> Refusal:
        """Put into words the error with which the scanner refused the call as typed."""
        if isinstance(error, OutsideRootError):
            return self._outside_root(str(error), why)
        refusal = self._refusal_if_outside(why)
        if refusal:
            return refusal
        if isinstance(error, OSError) and str(error.filename) in self._workspace.roots:
            what = "The workspace" if self._workspace.is_relative else f"The folder {quoted(str(error.filename))}"
            return Refusal("not_found", f"{what} is not there any more.", why)
        paths = self._typed.path
        if isinstance(error, NotADirectoryError):
            return Refusal("not_a_directory", f"path must be a folder or a file, and {quoted(paths[0])} is not.", why)
        return Refusal("not_found", f"There is no visible folder {quoted_all(paths)}.", why)

    def _refusal_if_outside(self, why: WhyEmpty) -> Refusal | None:
        """Refuse a path outside the roots, such as `file:///etc` or `C:\\work`, that the scanner took as relative."""
        typed_texts = self._typed.pattern + self._typed.path
        for text in self._meant.call.pattern + self._meant.call.path:
            scanner_has_judged_it = text in typed_texts and text.startswith(("/", "~"))
            if self._workspace.is_from_elsewhere(text) and not scanner_has_judged_it:
                return self._outside_root(f"{quoted(text)} leads outside the roots", why)
        return None

    def _outside_root(self, cause: str, why: WhyEmpty) -> Refusal:
        return Refusal("outside_root", f"{cause}. Only {self._workspace.name()} can be searched.", why)
