"""`GlobTool`: the scanner as a tool for a language model."""

from typing import Literal, TypeAlias

from aioglob._model import logger
from aioglob._model.checks import choice, count, flag, plain_names, seconds
from aioglob._model.closing import Closing
from aioglob._model.errors import PatternError
from aioglob._model.options import Paths, Strings
from aioglob._model.text import printable, shortened
from aioglob._scanner import Scanner
from aioglob._tool.handler import CallHandler
from aioglob._tool.repair.checkout import Checkout
from aioglob._tool.repair.queries import Queries
from aioglob._tool.repair.spelling import with_choices_between_stars
from aioglob._tool.reply.answer import ToolAnswer, failure, success
from aioglob._tool.reply.findings import Refusal
from aioglob._tool.request import schema
from aioglob._tool.request.arguments import NO_VALUE, BadArguments, read_call
from aioglob._tool.request.call import Call, Json
from aioglob._tool.request.schema import Vendor
from aioglob._tool.request.workspace import Workspace

PathStyle: TypeAlias = Literal["absolute", "relative"]

AGENT_IGNORE_FILES = (
    ".mcpignore",
    ".aiignore",
    ".aiexclude",
    ".geminiignore",
    ".cursorignore",
    ".codeiumignore",
    ".clineignore",
    ".rooignore",
)
"""The files in which a project's owner hides things from coding agents."""

_positive_number = count(1)
_path_style = choice(PathStyle)


class GlobTool(Closing):
    """A tool with which a language model finds files. Tasks, threads and event loops may share one tool.

    Given roots rather than a `Scanner`, the tool makes a scanner of its own, which `close` or a `with` block releases.

    `timeout` is the seconds for a whole call. A call lists `default_results` matches, and may ask for up to
    `max_results`. `paths` says whether answers show absolute or relative paths. `case_sensitive` and
    `respect_git_ignore` are the defaults of a call's arguments. `ignore_files` names the files whose rules hide
    things from the model. The rules in `.mcpignore` always apply.
    """

    display_name: str = schema.DISPLAY_NAME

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
        ignore_files: Strings | None = AGENT_IGNORE_FILES,
    ) -> None:
        self.name: str = schema.checked_name(name)
        self._timeout = seconds("timeout", timeout)
        self._cap = _positive_number("max_results", max_results)
        self._defaults = Call(
            case_sensitive=flag("case_sensitive", case_sensitive),
            respect_git_ignore=flag("respect_git_ignore", respect_git_ignore),
            max_results=min(_positive_number("default_results", default_results), self._cap),
        )
        ignore_file_names = (".mcpignore", *plain_names("ignore_files", ignore_files))
        self._own_scanner: Scanner | None = None
        if isinstance(scanner_or_root, Scanner):
            scanner = scanner_or_root
        else:
            scanner = Scanner(scanner_or_root)
            self._own_scanner = scanner
        self.scanner: Scanner = scanner.within(ignore_files=ignore_file_names, missing_ok=True)
        """The scanner that answers the calls. It sees just what the model does."""
        self._workspace = Workspace(self.scanner.roots, is_relative=_path_style("paths", paths) == "relative")
        self._checkout = Checkout()
        self.description: str = schema.description(self._workspace.name())

    @property
    def input_schema(self) -> Json:
        """The JSON Schema of a call's arguments."""
        return schema.input_schema(self._defaults, self._cap)

    def definition(self, vendor: Vendor, strict: bool = False) -> Json:
        """Define the tool for a vendor's API. With `strict`, the definition fits the vendor's strict mode."""
        return schema.definition(vendor, self.name, self.description, self.input_schema, strict=flag("strict", strict))

    def describe(self, arguments: object) -> str:
        """Describe a call in one line, for a user interface. Even invalid arguments get a line."""
        try:
            call = self._read(arguments, notes=[])
        except BadArguments:
            return "invalid arguments"
        patterns = ", ".join(f"'{pattern}'" for pattern in call.pattern)
        paths = ", ".join(path for path in call.path if path not in NO_VALUE)
        within = f" within {shortened(paths)}" if paths else ""
        return self._workspace.scrubbed(printable(shortened(patterns) + within))

    async def call(self, arguments: object) -> ToolAnswer:
        """Answer a call, given as a mapping or as JSON text. An error is an answer too, so only cancellation raises."""
        return await self._answer(arguments, blocks=False)

    def call_sync(self, arguments: object) -> ToolAnswer:
        """`call` for code that cannot await. It blocks the calling thread, even if that thread runs an event loop."""
        # With blocking queries the coroutine never suspends, so one `send` runs it to its end without any event loop.
        try:
            self._answer(arguments, blocks=True).send(None)
        except StopIteration as end:
            answer: ToolAnswer = end.value
            return answer
        raise RuntimeError("a blocking tool call tried to wait for an event loop")

    def _read(self, arguments: object, notes: list[str]) -> Call:
        call = read_call(arguments, self._defaults, self._cap, notes)
        return self._workspace.as_shown(call)

    async def _answer(self, arguments: object, *, blocks: bool) -> ToolAnswer:
        notes: list[str] = []
        queries = Queries(self.scanner, self._workspace, self._defaults, self._timeout, blocks=blocks)
        try:
            typed = self._read(arguments, notes)
            call = with_choices_between_stars(typed, notes)
            findings = await CallHandler(queries, self._checkout, call).run()
            return success(self._workspace, findings._replace(typed=typed), notes)
        except Refusal as error:
            refusal = error
        except BadArguments as error:
            refusal = Refusal("invalid_arguments", str(error))
        except PatternError as error:
            refusal = Refusal("invalid_pattern", f'Invalid pattern: {error}. Send a glob such as "**/*.py".')
        except Exception as error:
            logger.exception("a glob call failed")
            # The error's message could name a path outside the roots, so only the log gets the message.
            cause = error.strerror if isinstance(error, OSError) else type(error).__name__
            refusal = Refusal("internal", f"The search failed ({cause}). This says nothing about the files.")
        return failure(self._workspace, refusal, notes)

    def close(self) -> None:
        """Release the tool's own scanner. A scanner that the tool was given stays open."""
        if self._own_scanner:
            self._own_scanner.close()

    async def aclose(self) -> None:
        """`close`, without blocking the event loop."""
        if self._own_scanner:
            await self._own_scanner.aclose()
