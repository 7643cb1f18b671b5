"""The course of one tool call.

The call is first run as typed. Only if that finds nothing are its other readings tried, and if they all fail, the
answer gets an explanation. An answer with matches gets a few hints. Every step shares the call's one deadline.
"""

from collections.abc import Sequence
from typing import NamedTuple

from aioglob._model.errors import OutsideRootError
from aioglob._model.match import Match
from aioglob._model.results import Result
from aioglob._one_shot import escape
from aioglob._tool import explanations, globs, hints, readings
from aioglob._tool.answer import Findings
from aioglob._tool.call import Call, Refusal
from aioglob._tool.explanations import EXPLANATIONS, NOTHING_VISIBLE, Attempt, Case
from aioglob._tool.readings import READINGS, Proposal
from aioglob._tool.searcher import MISSING, OutOfTime, Searcher
from aioglob._tool.wording import Note, quoted, quoted_all, sentences

_MOST_REMEMBERED = 64
_NEARLY_ALL = 0.9
_SHARE_FOR_HINTS = 0.25
"""An answer that is ready waits for its hints for at most this share of the call's time."""
_SHARE_FOR_NEAR_NAMES = 0.5
_PATHS_PER_QUERY = 100


class Progress:
    """How far a tool's calls got before their time ran out. Tasks and threads may share one."""

    def __init__(self, has_cache: bool) -> None:
        self._has_cache = has_cache
        self._folders_reached: dict[Call, int] = {}

    def repeat_may_help(self, call: Call, cut_short: Result | None) -> bool:
        """It helps only if the time went on folders that are in the cache by now."""
        if cut_short is None:
            return False
        stats, before = cut_short.stats, self._folders_reached.get(call, 0)
        if len(self._folders_reached) >= _MOST_REMEMBERED:
            self._folders_reached.clear()
        self._folders_reached[call] = stats.directories

        has_filled_the_cache = self._has_cache and stats.directories > stats.cached_directories
        waits_for_a_mount = any("mount" in problem.cause for problem in cut_short.problems)
        # A tree that is too large for the cache is read afresh each time, and the call gets no further.
        has_built_on_the_last = stats.cached_directories >= before * _NEARLY_ALL and stats.directories > before
        return has_filled_the_cache and has_built_on_the_last and not waits_for_a_mount


class Explained(NamedTuple):
    """What an empty answer says."""

    notes: list[str]
    near: Sequence[Match] = ()


class ToolSearch:
    """Answers one call."""

    def __init__(self, searcher: Searcher, progress: Progress, typed: Call) -> None:
        self._searcher = searcher
        self._progress = progress
        self._typed = self._meant = typed
        self._attempts: list[Attempt] = []
        self._explained = 0

    async def run(self) -> Findings:
        """Search. It raises `Refusal` or `PatternError` if the call cannot be answered."""
        typed, result, error = self._typed, None, None
        try:
            result = await self._searcher.run(typed, tally=True)
        except (OutsideRootError, *MISSING) as refused:
            error = refused
        if result:
            return await self._found(Findings(typed, typed, result))
        self._attempts.append(Attempt(typed, result))
        outcome: Findings | Explained = Explained([])
        try:
            if (result is None or not result.timed_out) and globs.is_short(typed.pattern + typed.path):
                outcome = await self._other_readings() or await self._why_empty()
        except OutOfTime:
            advice = "Narrow path, or repeat the call." if self._repeat_may_help() else "Narrow path."
            outcome = Explained([f"Time ran out while looking for hidden matches and typos. {advice}"])
        if isinstance(outcome, Findings):
            return await self._found(outcome)
        if refusal := self._refusal(error):
            notes = [note for note in outcome.notes if note != NOTHING_VISIBLE]
            raise Refusal(refusal.code, sentences(refusal.message, *notes), outcome.near)
        assert result is not None
        return self._completed(Findings(typed, typed, result, notes=outcome.notes, near=outcome.near))

    async def _why_empty(self) -> Explained:
        if cause := await self._explanation(before_guesses=False):
            return Explained([cause])
        notes, near = [NOTHING_VISIBLE, *await explanations.ignore_files_in_force(self._searcher)], []
        with self._searcher.hurried(_SHARE_FOR_NEAR_NAMES):
            near = await explanations.near_names(self._searcher, self._meant)
        return Explained(notes, near)

    async def _other_readings(self) -> Findings | Explained | None:
        """The first reading that finds something, or the cause that forbids a guess."""
        searcher, may_guess = self._searcher, False
        respelled = await readings.spelled(searcher, self._typed)
        self._meant = searcher.workspace.without_root(respelled.tidy.call)
        for reading in READINGS:
            if reading.is_a_guess and not may_guess:
                if cause := await self._explanation(before_guesses=True):
                    return Explained([cause])
                may_guess = True
            for proposal in await reading.proposals(searcher, respelled):
                if result := await self._attempt(proposal):
                    call = searcher.workspace.as_shown(proposal.call)
                    return Findings(self._typed, call, result, proposal.changes, reading.is_a_guess)
        return None

    async def _attempt(self, proposal: Proposal) -> Result | None:
        if any(attempt.call == proposal.call for attempt in self._attempts):
            return None
        result = await self._searcher.probe(proposal.call, tally=True)
        self._attempts.append(Attempt(proposal.call, result))
        return result

    async def _explanation(self, before_guesses: bool) -> str | None:
        for cause in EXPLANATIONS:
            if cause.forbids_guesses or not before_guesses:
                # What was tried before the guesses has already been put to the causes that forbid them.
                attempts = self._attempts[self._explained :] if cause.forbids_guesses else self._attempts
                if text := await cause.text(Case(self._searcher, attempts, self._meant)):
                    return text
        self._explained = len(self._attempts)
        return None

    def _refusal(self, error: Exception | None) -> Refusal | None:
        """The error that stands if no reading finds anything."""
        workspace, typed, meant = self._searcher.workspace, self._typed, self._meant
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

    def _completed(self, findings: Findings) -> Findings:
        """Add what is missing from any answer."""
        missing = [path for path in findings.call.path if path in self._searcher.missing]
        is_cut_short = findings.result.timed_out and findings.result.total is None
        return findings._replace(missing=missing, repeat_may_help=is_cut_short and self._repeat_may_help())

    async def _found(self, findings: Findings) -> Findings:
        """Complete an answer that has matches."""
        searcher, call, result = self._searcher, findings.call, findings.result
        page = result[call.offset :]
        if call.order == "path":
            page = await self._with_sizes_and_times(call, page)
        folders = await self._count_folders(call, result, page)
        notes: list[Note] = []
        if not result.timed_out and not call.offset and globs.is_short(call.pattern):
            with searcher.hurried(_SHARE_FOR_HINTS):
                notes += await hints.contents_of_a_folder(searcher, call, result)
                notes += await hints.matching_folders(searcher, call)
                notes += await hints.deeper_matches(searcher, call, result)
        return self._completed(findings._replace(page=page, folders=folders, notes=notes))

    async def _with_sizes_and_times(self, call: Call, page: Sequence[Match]) -> list[Match]:
        """The order by path reads no sizes or times, which is why it is fast. Only the page's are read."""
        examined: dict[str, Match] = {}
        with self._searcher.hurried(_SHARE_FOR_HINTS):
            for start in range(0, len(page), _PATHS_PER_QUERY):
                part = page[start : start + _PATHS_PER_QUERY]
                patterns = [f"./{escape(match.relative)}{'/' if match.kind == 'dir' else ''}" for match in part]
                by_name = call.looking_for(*patterns)._replace(path=(), case_sensitive=True)
                result = await self._searcher.probe(by_name, order="none", limit=None, stat=True)
                examined |= {match.path: match for match in result or ()}
        return [examined.get(match.path, match) for match in page]

    async def _count_folders(self, call: Call, result: Result, page: Sequence[Match]) -> int | None:
        in_the_page, patterns = sum(match.kind == "dir" for match in page), globs.for_folders(call.pattern)
        if len(page) == result.total:
            return in_the_page
        if not patterns:
            return None if in_the_page else 0
        if all(pattern.endswith("/") for pattern in globs.alternatives(call.pattern)):
            return result.total
        with self._searcher.hurried(_SHARE_FOR_HINTS):
            only_folders = call._replace(pattern=patterns + globs.negations(call.pattern))
            counted = await self._searcher.probe(only_folders, order="path", limit=0)
            if counted is not None and result.total is not None:
                return counted.total
        return None

    def _repeat_may_help(self) -> bool:
        return self._progress.repeat_may_help(self._typed, self._searcher.cut_short)
