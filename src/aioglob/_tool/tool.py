"""`GlobTool`: the scanner as a tool for a language model."""

import logging
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Literal

from aioglob._model.checks import choice, count, flag, seconds
from aioglob._model.closing import Closing
from aioglob._model.errors import OutsideRootError, PatternError
from aioglob._model.options import Paths
from aioglob._model.results import Result
from aioglob._model.text import printable, shortened
from aioglob._scanner import Scanner
from aioglob._tool import arguments as reading
from aioglob._tool import diagnosis, repairs, schema
from aioglob._tool.answer import ToolAnswer, failure, quoted_patterns, success
from aioglob._tool.arguments import BadArguments, Call, quoted
from aioglob._tool.inquiry import Inquiry, OutOfTime

PathStyle = Literal["absolute", "relative"]

_MOST_REPAIRS = 16
_LONGEST_TO_REPAIR = 4096  # characters in all patterns together; rewriting runs on the event loop

_logger = logging.getLogger("aioglob")


class GlobTool(Closing):
    """Given roots rather than a `Scanner`, it makes one of its own, which `close` releases."""

    display_name = schema.DISPLAY_NAME

    def __init__(
        self,
        scanner_or_root: Scanner | Paths,
        *,
        name: str = "glob",
        timeout: float = 0.8,
        default_results: int = 50,
        max_results: int = 200,
        paths: PathStyle = "absolute",
        case_sensitive: bool = False,
        respect_git_ignore: bool = True,
    ) -> None:
        self.name = name
        self._timeout = seconds("timeout", timeout)
        self._cap = count(1)("max_results", max_results)
        self._is_relative = choice(PathStyle)("paths", paths) == "relative"
        self._defaults = Call(
            pattern=(),
            path=None,
            exclude=(),
            case_sensitive=flag("case_sensitive", case_sensitive),
            respect_git_ignore=flag("respect_git_ignore", respect_git_ignore),
            max_results=min(count(1)("default_results", default_results), self._cap),
            offset=0,
        )
        self.scanner = scanner_or_root if isinstance(scanner_or_root, Scanner) else Scanner(scanner_or_root)
        self._owns_scanner = self.scanner is not scanner_or_root
        self.description = schema.description(printable(", ".join(self.scanner.roots)))

    @property
    def input_schema(self) -> schema.Json:
        return schema.input_schema(self._defaults, self._cap)

    def definition(self, vendor: schema.Vendor) -> schema.Json:
        """The tool as that vendor's API takes it."""
        return schema.definition(vendor, self.name, self.description, self.input_schema)

    def describe(self, arguments: object) -> str:
        """One line for a user interface, whatever the arguments are."""
        try:
            call = reading.read(arguments, self._defaults, self._cap, [])
        except BadArguments:
            return "invalid arguments"
        patterns = ", ".join(f"'{pattern}'" for pattern in call.pattern)
        within = f" within {shortened(call.path)}" if call.path and call.path not in reading.NOTHING else ""
        return printable(shortened(patterns) + within)

    async def call(self, arguments: object) -> ToolAnswer:
        """Answer a call, given as a mapping or as JSON text. Only cancellation escapes."""
        notes: list[str] = []
        try:
            inquiry = Inquiry(self.scanner, self._defaults, self._timeout, self._is_relative)
            return await _answer(inquiry, reading.read(arguments, self._defaults, self._cap, notes), notes)
        except BadArguments as error:
            return failure("invalid_arguments", str(error), notes)
        except Exception as error:
            _logger.exception("a glob call failed")
            # The message could name a path outside the roots, so only the log has it.
            cause = error.strerror if isinstance(error, OSError) else type(error).__name__
            return failure("internal", f"The search failed ({cause}). This says nothing about the files.", notes)

    def close(self) -> None:
        if self._owns_scanner:
            self.scanner.close()

    async def aclose(self) -> None:
        if self._owns_scanner:
            await self.scanner.aclose()


async def _answer(inquiry: Inquiry, call: Call, notes: list[str]) -> ToolAnswer:
    async def refusal(
        code: schema.ErrorCode, cause: str, advise: Callable[[Inquiry, Call], Awaitable[str]]
    ) -> ToolAnswer:
        with suppress(OutOfTime):
            cause += " " + await advise(inquiry, call)
        return failure(code, cause, notes)

    try:
        call = _with_tidy_excludes(call, notes)
        result = await inquiry.run(call, tally=True)
        if result.total == 0 and sum(map(len, call.pattern)) <= _LONGEST_TO_REPAIR:
            call, result = await _second_thoughts(inquiry, call, result, notes)
        else:
            notes += _pitfalls(call, result)
        return success(inquiry, call, result, notes)
    except PatternError as error:
        return failure("invalid_pattern", f'Invalid pattern: {error}. Send a glob such as "**/*.py".', notes)
    except OutsideRootError as error:
        return await refusal("outside_root", f"{error}.", diagnosis.why_outside)
    except (FileNotFoundError, NotADirectoryError) as error:
        is_missing = isinstance(error, FileNotFoundError)
        code: schema.ErrorCode = "not_found" if is_missing else "not_a_directory"
        if call.path is None or error.filename != call.path:
            return failure(code, f"The workspace folder {quoted(str(error.filename))} is not there.", notes)
        if (path := _tidy_path(call.path)) != call.path:
            notes.append(
                f"There is no folder {quoted(call.path)}, so "
                + (f"{quoted(path)} was used." if path else "path was left out.")
            )
            return await _answer(inquiry, replace(call, path=path), notes)
        if is_missing:
            return await refusal(code, f"There is no folder {quoted(call.path)}.", diagnosis.why_no_path)
        return await refusal(
            code, f"path must be a folder, and {quoted(call.path)} is not.", diagnosis.why_not_a_folder
        )


def _tidy_path(path: str) -> str | None:
    path = repairs.with_slashes(repairs.unquoted(path))
    return None if path in (*reading.NOTHING, "None") else path


def _with_tidy_excludes(call: Call, notes: list[str]) -> Call:
    """An exclude with a slip fails without a trace, so its tidy form is added at once."""
    if sum(map(len, call.exclude)) > _LONGEST_TO_REPAIR:
        return call
    tidy = repairs.tidied(call.exclude)
    if added := tuple(p for p in tidy.patterns if p not in call.exclude and not p.startswith("/")):
        notes.append(f"Also excluded {quoted_patterns(added)}: {'; '.join(tidy.changes)}.")
    return replace(call, exclude=call.exclude + added)


def _pitfalls(call: Call, result: Result) -> list[str]:
    """Patterns that match something, but less than a model expects."""
    pattern = call.pattern[0]
    if (deep := repairs.with_any_depth_stars(pattern)) != pattern:
        return [f"** crosses folders only as a whole segment. For any depth, use {quoted(deep)}."]
    if pattern.endswith("/") and result.total == 1 and not repairs.is_wild(pattern):
        return [f"A trailing slash asks for the folder itself. For its files, use {quoted(pattern + '**')}."]
    return []


async def _second_thoughts(inquiry: Inquiry, call: Call, empty: Result, notes: list[str]) -> tuple[Call, Result]:
    """Try what was probably meant. Failing that, say why nothing matched."""
    tried = [(call, empty)]
    searched = [folder.split(os.sep)[1:] for folder in inquiry.searched(call)]
    meant = replace(call, pattern=repairs.tidied(call.pattern).patterns)
    try:
        for repair in islice(repairs.candidates(call.pattern, searched), _MOST_REPAIRS):
            repaired = replace(call, pattern=repair.patterns)
            if (result := await inquiry.guess(repaired, tally=True)) is None:
                continue
            if result.matches:
                notes.append(
                    f"Nothing matched {quoted_patterns(call.pattern)} as typed, so"
                    f" {quoted_patterns(repair.patterns)} was used: {'; '.join(dict.fromkeys(repair.changes))}."
                )
                return repaired, result
            tried.append((repaired, result))
        notes.append(await diagnosis.why_empty(inquiry, tried, meant))
    except OutOfTime:
        notes.append("Time ran out while looking for hidden matches and typos. Narrow path, or repeat the call.")
    return call, empty
