"""The course of one tool call.

The call is first run as typed. Only if that finds nothing are its other readings tried, and if they all fail, the
answer gets an explanation. An answer with matches gets a few hints. Every step shares the call's one deadline.
"""

from collections.abc import Iterable, Sequence

from aioglob._model.errors import OutsideRootError
from aioglob._model.match import Match
from aioglob._model.results import Result
from aioglob._one_shot import escape
from aioglob._tool.repair import readings
from aioglob._tool.repair.queries import MISSING, Attempts, OutOfTime, Searcher
from aioglob._tool.repair.readings import Proposal
from aioglob._tool.reply import advice as hints
from aioglob._tool.reply import hidden
from aioglob._tool.reply.answer import Findings
from aioglob._tool.reply.explanations import Case, why_empty
from aioglob._tool.request import globs
from aioglob._tool.request.call import Call, Explained, Refusal
from aioglob._tool.wording import quoted, quoted_all

_PATHS_PER_QUERY = 100


class ToolSearch:
    """Answers one call."""

    def __init__(self, searcher: Searcher, typed: Call) -> None:
        self._searcher = searcher
        self._typed = typed
        self._meant = Proposal(typed)
        self._attempts: Attempts = {}

    async def run(self) -> Findings:
        """Search. It raises `Refusal` or `PatternError` if the call cannot be answered."""
        typed, result, error, explained = self._typed, None, None, Explained()
        try:
            result = await self._searcher.run(typed, tally=True)
        except (OutsideRootError, *MISSING) as refused:
            error = refused
        if result:
            return await self._found(Findings(typed, typed, result))
        self._attempts[typed] = result
        try:
            if (result is None or not result.timed_out) and globs.is_short(typed.pattern + typed.path):
                if findings := await self._other_readings():
                    return await self._found(findings)
                meant = self._searcher.workspace.without_root(self._meant.call)
                explained = await why_empty(Case(self._searcher, self._attempts, meant))
        except OutOfTime:
            explained = Explained(["Time ran out while looking for hidden matches and typos."])
        call, changes = self._meant if result is None else Proposal(typed)
        result = self._attempts.get(call)
        if refusal := self._refusal(error if result is None else None):
            raise Refusal(refusal.code, refusal.message, explained)
        assert result is not None
        return await self._completed(Findings(typed, call, result, changes, notes=explained.notes, near=explained.near))

    async def _other_readings(self) -> Findings | None:
        """The first reading that finds something."""
        searcher = self._searcher
        in_its_path = await readings.with_path_spelled(searcher, self._typed)
        self._meant = tidy = readings.with_patterns_spelled(searcher, in_its_path)
        if findings := await self._first_found(readings.spellings(searcher, in_its_path, tidy), is_a_guess=False):
            return findings
        # What was typed may well exist if a rule kept the search from it, and then no other file may stand in for it.
        ran = [result for result in self._attempts.values() if result is not None]
        if any(each.ignored_files or hints.not_entered(each) for each in ran):
            return None
        for guess in () if await hidden.out_of_reach(searcher, self._attempts) else readings.GUESSES:
            if findings := await self._first_found(await guess(searcher, tidy), is_a_guess=True):
                return findings
        return None

    async def _first_found(self, proposals: Iterable[Proposal], is_a_guess: bool) -> Findings | None:
        for call, changes in proposals:
            if call not in self._attempts:
                self._attempts[call] = await self._searcher.probe(call, tally=True)
                if result := self._attempts[call]:
                    return Findings(self._typed, self._searcher.workspace.as_shown(call), result, changes, is_a_guess)
        return None

    def _refusal(self, error: Exception | None) -> Refusal | None:
        """The error that stands if no reading finds anything."""
        workspace, typed, meant = self._searcher.workspace, self._typed, self._meant.call
        only_here = f"Only {workspace.name()} can be searched."
        if isinstance(error, OutsideRootError):
            return Refusal("outside_root", f"{error}. {only_here}")
        # As `file:///etc` or `C:\\work`, a path outside the roots looks like a relative one that is missing.
        if (meant.pattern, meant.path) != (typed.pattern, typed.path) or error:
            for text in filter(workspace.is_from_elsewhere, meant.pattern + meant.path):
                if text not in typed.pattern + typed.path or not text.startswith(("/", "~")):
                    return Refusal("outside_root", f"{quoted(text)} leads outside the roots. {only_here}")
        if isinstance(error, OSError) and str(error.filename) in workspace.roots:
            what = "The workspace" if workspace.is_relative else f"The folder {quoted(str(error.filename))}"
            return Refusal("not_found", f"{what} is not there any more.")
        if isinstance(error, NotADirectoryError):
            return Refusal("not_a_directory", f"path must be a folder or a file, and {quoted(typed.path[0])} is not.")
        return Refusal("not_found", f"There is no visible folder {quoted_all(typed.path)}.") if error else None

    async def _completed(self, findings: Findings) -> Findings:
        """Add what any answer says of what it leaves out."""
        searcher, call, result = self._searcher, findings.call, findings.result
        folders = await hints.passed_over(searcher, call, result)
        left_out = hints.what_is_missing(searcher, call, result) + await hints.not_searched(searcher, result, folders)
        missing = [path for path in call.path if path in searcher.missing]
        return findings._replace(notes=[*findings.notes, *left_out], passed_over=folders, missing=missing)

    async def _found(self, findings: Findings) -> Findings:
        """Complete an answer that has matches. What matters most comes first, since time may run out."""
        searcher, call, result = self._searcher, findings.call, findings.result
        page = result[call.offset :]
        ignored = await hints.only_named(searcher, call, page)
        if call.order == "path":
            page = await self._with_sizes_and_times(call, page)
        folders = await self._count_folders(call, result, page)
        notes = hints.ignored_matches(searcher, call, result)
        if not result.timed_out and not call.offset and globs.is_short(call.pattern):
            with searcher.hurried():
                notes += await hints.contents_of_a_folder(searcher, call, result)
                notes += await hints.matching_folders(searcher, call)
                notes += await hints.deeper_matches(searcher, call, result)
        return await self._completed(findings._replace(page=page, folders=folders, ignored=ignored, notes=notes))

    async def _with_sizes_and_times(self, call: Call, page: Sequence[Match]) -> list[Match]:
        """The order by path reads no sizes or times, which is why it is fast. Only the page's are read."""
        examined: dict[str, Match] = {}
        with self._searcher.hurried():
            for start in range(0, len(page), _PATHS_PER_QUERY):
                part = page[start : start + _PATHS_PER_QUERY]
                patterns = [f"./{escape(match.relative)}{'/' if match.kind == 'dir' else ''}" for match in part]
                by_name = call.looking_for(*patterns)._replace(path=(), case_sensitive=True)
                result = await self._searcher.probe(by_name, order="none", limit=None, stat=True)
                examined |= {match.path: match for match in result or ()}
        return [examined.get(match.path, match) for match in page]

    async def _count_folders(self, call: Call, result: Result, page: Sequence[Match]) -> int | None:
        in_the_page, its_own = sum(match.kind == "dir" for match in page), globs.with_a_last_slash(call)
        patterns = (*its_own, *globs.folder_patterns(call))
        if len(page) == result.total or not (patterns or in_the_page):
            return in_the_page
        if its_own == globs.alternatives(call.pattern):
            return result.total
        if patterns and result.total is not None and not globs.is_an_overview(call):
            with self._searcher.hurried():
                only_folders = call._replace(pattern=patterns + globs.negations(call.pattern))
                counted = await self._searcher.probe(only_folders, order="path", limit=0)
                return None if counted is None else counted.total
        return None
