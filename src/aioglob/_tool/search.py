"""The course of one tool call.

The call is first run as typed. If its `path` is refused, that is repaired and it runs again. If it finds
something, a few quick queries add hints. If it finds nothing, repairs of the pattern are tried, and if they
all fail, the answer gets the cause and the nearest names. Every step shares the call's one deadline.
"""

from collections.abc import Sequence
from contextlib import suppress

from aioglob._model.errors import OutsideRootError
from aioglob._model.match import Match
from aioglob._model.results import Result
from aioglob._one_shot import escape
from aioglob._tool import diagnosis, globs, hints, path_advice, regexes
from aioglob._tool.answer import Findings
from aioglob._tool.call import Call, Refusal
from aioglob._tool.diagnosis import near_names
from aioglob._tool.exclude_repairs import repair_excludes
from aioglob._tool.inquiry import Inquiry, OutOfTime
from aioglob._tool.path_repairs import is_foreign, with_paths_repaired
from aioglob._tool.pattern_repairs import Attempt, PatternRepairs
from aioglob._tool.wording import Note, quoted

_MOST_REMEMBERED = 64
_NEARLY_ALL = 0.9
_SHARE_FOR_HINTS = 0.25
"""An answer that is ready waits for its hints for at most this share of the call's time."""
_SHARE_FOR_NEAR_NAMES = 0.5
_PATHS_PER_QUERY = 100
_LOST = (FileNotFoundError, NotADirectoryError)


class Progress:
    """How far a tool's calls got before their time ran out. Tasks and threads may share one."""

    def __init__(self, has_cache: bool) -> None:
        self._has_cache = has_cache
        self._folders_reached: dict[Call, int] = {}

    def repeat_may_help(self, call: Call, cut_short: Result) -> bool:
        """It helps only if the time went on folders that are in the cache by now."""
        stats = cut_short.stats
        before = self._folders_reached.get(call, 0)
        if len(self._folders_reached) >= _MOST_REMEMBERED:
            self._folders_reached.clear()
        self._folders_reached[call] = stats.directories

        has_filled_the_cache = self._has_cache and stats.directories > stats.cached_directories
        waits_for_a_mount = any("mount" in problem.cause for problem in cut_short.problems)
        # A tree that is too large for the cache is read afresh each time, and the call gets no further.
        has_built_on_the_last = stats.cached_directories >= before * _NEARLY_ALL and stats.directories > before
        return has_filled_the_cache and has_built_on_the_last and not waits_for_a_mount


class ToolSearch:
    """Answers one call. What it changes about the call is announced in `notes`."""

    def __init__(self, inquiry: Inquiry, progress: Progress, ignore_files: Sequence[str], notes: list[str]) -> None:
        self._inquiry = inquiry
        self._progress = progress
        self._ignore_files = ignore_files
        self._notes = notes
        self._exclude_notes: list[str] = []

    async def run(self, call: Call) -> Findings:
        """Search. It raises `Refusal` or `PatternError` if the call cannot be answered."""
        try:
            return await self._findings(call)
        except _LOST as error:
            shown = self._inquiry.workspace.shown(str(error.filename))
            what = "workspace" if shown == "." else f"folder {quoted(shown)}"
            raise Refusal("not_found", f"The {what} is not there any more.") from None
        except Refusal as refusal:
            if refusal.code == "not_found":
                self._notes += await self._ignore_file_notes()
            raise

    async def _findings(self, call: Call) -> Findings:
        try:
            outcome = await self._as_typed(call)
        except _LOST:
            if not call.path:
                raise
            outcome = None
        if call.path and not isinstance(outcome, Result):
            call = await with_paths_repaired(self._inquiry, call, self._notes)
            outcome = await self._as_typed(call)
        self._notes += self._exclude_notes

        if not isinstance(outcome, Result):
            return await self._found(await self._brought_inside(call, f"{outcome}."))
        await self._announce_home(call)
        if outcome:
            return await self._found(Attempt(call, outcome))
        return await self._not_found(Attempt(call, outcome))

    async def _as_typed(self, call: Call) -> Result | OutsideRootError:
        self._exclude_notes = await repair_excludes(self._inquiry, call)
        try:
            return await self._inquiry.run(call, tally=True)
        except OutsideRootError as error:
            return error

    async def _announce_home(self, call: Call) -> None:
        """The scanner reads `~` as the home folder by itself, unless there is an entry of that name."""
        if any(text == "~" or text.startswith("~/") for text in (*call.pattern, *call.path, *call.exclude)):
            with self._inquiry.hurried(_SHARE_FOR_HINTS):
                if not await self._inquiry.works(Call(("./~", "./~/"))):
                    self._notes.append("Read ~ as the home folder.")

    async def _brought_inside(self, call: Call, cause: str) -> Attempt:
        """Repair a pattern that leads outside the roots, or refuse it."""
        if globs.is_short(call.pattern):
            repairs = PatternRepairs(self._inquiry, call, self._notes)
            with suppress(OutOfTime):
                attempt = await repairs.of_a_leading_slash() or await repairs.of_a_foreign_path()
                if not attempt and any(map(regexes.is_regex, call.pattern)):
                    attempt = await repairs.of_spelling()  # A regex that starts with a slash is not absolute.
                if attempt:
                    return attempt
            call = repairs.meant
        raise await path_advice.outside_pattern(self._inquiry, call, cause)

    async def _found(self, attempt: Attempt) -> Findings:
        """Complete an answer that has matches."""
        inquiry = self._inquiry
        call, result = attempt
        page = result[call.offset :]
        if call.order == "path":
            page = await self._with_sizes_and_times(call, page)
        folders = await self._count_folders(call, result, page)
        notes: list[Note] = []
        if not result.timed_out and not call.offset and globs.is_short(call.pattern):
            with inquiry.hurried(_SHARE_FOR_HINTS):
                notes += await hints.contents_of_a_folder(inquiry, call, result)
                notes += await hints.matching_folders(inquiry, call)
                notes += await hints.deeper_matches(inquiry, call, result)
        is_cut_short = result.timed_out and result.total is None
        return Findings(call, result, page, folders, notes, (), is_cut_short and self._repeat_may_help(call))

    async def _with_sizes_and_times(self, call: Call, page: Sequence[Match]) -> list[Match]:
        """The order by path reads no sizes or times, which is why it is fast. Only the page's are read."""
        examined: dict[str, Match] = {}
        with self._inquiry.hurried(_SHARE_FOR_HINTS):
            for start in range(0, len(page), _PATHS_PER_QUERY):
                part = page[start : start + _PATHS_PER_QUERY]
                patterns = [f"./{escape(match.relative)}{'/' if match.kind == 'dir' else ''}" for match in part]
                by_name = call.looking_for(*patterns)._replace(path=(), case_sensitive=True)
                result = await self._inquiry.guess(by_name, order="none", limit=None, stat=True)
                examined |= {match.path: match for match in result or ()}
        return [examined.get(match.path, match) for match in page]

    async def _count_folders(self, call: Call, result: Result, page: Sequence[Match]) -> int | None:
        in_the_page = sum(match.kind == "dir" for match in page)
        patterns = globs.for_folders(call.pattern)
        if len(page) == result.total:
            return in_the_page
        if not patterns:
            return None if in_the_page else 0
        if all(pattern.endswith("/") for pattern in globs.alternatives(call.pattern)):
            return result.total
        with self._inquiry.hurried(_SHARE_FOR_HINTS):
            only_folders = call._replace(pattern=patterns + globs.negations(call.pattern))
            counted = await self._inquiry.guess(only_folders, order="path", limit=0)
            if counted is not None and result.total is not None:
                return counted.total
        return None

    async def _not_found(self, empty: Attempt) -> Findings:
        """Try what was probably meant. Failing that, say why nothing matched."""
        inquiry = self._inquiry
        call, result = empty
        # This comes first, since a slow repair must not leave it without time.
        last_notes = await self._ignore_file_notes()
        if result.total is None or not globs.is_short(call.pattern):
            may_help = result.total is None and self._repeat_may_help(call)
            return Findings(call, result, hints=last_notes, repeat_may_help=may_help)

        repairs = PatternRepairs(inquiry, call, self._notes)
        notes: list[Note] = []
        near: list[Match] = []
        try:
            not_on_disk = await diagnosis.why_not_on_disk(inquiry, repairs.meant)
            if not_on_disk:
                return Findings(call, result, hints=[not_on_disk, *last_notes])
            attempt = await self._repaired(repairs, call, result)
            if attempt:
                return await self._found(attempt)
            with inquiry.hurried(_SHARE_FOR_NEAR_NAMES):
                notes += await hints.matching_folders(inquiry, repairs.meant)
                near = await near_names(inquiry, repairs.meant)
            notes.insert(0, await diagnosis.why_empty(inquiry, [empty, *repairs.empty], repairs.meant, near))
        except OutOfTime:
            advice = "Narrow path, or repeat the call." if self._repeat_may_help(call) else "Narrow path."
            notes.insert(0, f"Time ran out while looking for hidden matches and typos. {advice}")
        return Findings(call, result, hints=[*notes, *last_notes], near=near)

    async def _repaired(self, repairs: PatternRepairs, call: Call, empty: Result) -> Attempt | None:
        attempt = await repairs.of_spelling()
        if attempt:
            return attempt
        # With its spelling repaired, a pattern such as `file:///etc/hosts` may turn out to lead outside.
        first = repairs.meant.pattern[0]
        if repairs.foreign_path() or (first.startswith("~") and repairs.meant.pattern != call.pattern):
            is_refused = await self._inquiry.guess(repairs.meant, order="none", limit=0) is None
            if is_refused or is_foreign(self._inquiry, first):
                return await self._brought_inside(call, f"{quoted(call.pattern[0])} leads outside the roots.")
        # A folder that could not be read may well hold the match, so no other folder may stand in for it.
        return None if empty.problems else await repairs.of_a_missing_start()

    async def _ignore_file_notes(self) -> list[str]:
        with self._inquiry.using_the_reserve():
            return await hints.ignore_files_in_force(self._inquiry, self._ignore_files)
        return []

    def _repeat_may_help(self, call: Call) -> bool:
        cut_short = self._inquiry.cut_short
        return cut_short is not None and self._progress.repeat_may_help(call, cut_short)
