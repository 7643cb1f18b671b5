"""The `aioglob-mcp` command, which serves the agent tool over stdio or HTTP.

`mcp` and `uvicorn` come with an optional extra. They are imported late, so that `main` can say how to install them.
"""

import argparse
import ipaddress
import os
import socket
from importlib.util import find_spec
from pathlib import Path

from aioglob._cli import system
from aioglob._cli.terminal import Parser, exit_at_once_on_interrupt, make_sure_of_a_log, new_parser, write_to_log
from aioglob._model.errors import GlobError
from aioglob._model.text import printable
from aioglob._scanner import Scanner
from aioglob._tool.repair.spelling import path_of_url
from aioglob._tool.tool import AGENT_IGNORE_FILES, GlobTool

TOKEN_VARIABLE = "AIOGLOB_MCP_TOKEN"
"""The environment variable that holds the bearer token for HTTP."""
_TOOL_FLAGS = ("timeout", "default_results", "max_results", "paths", "case_sensitive", "respect_git_ignore")
"""The flags that `GlobTool` takes under the same names. If a flag is not given, the tool's default holds."""
_SECONDS_TO_CHECK_A_ROOT = 2
_EXAMPLES = f"""\
examples:
  aioglob-mcp ~/code/app                       over stdio, as MCP clients start it
  aioglob-mcp app docs --deny '*.pem'          two roots, with keys hidden
  aioglob-mcp app --http 8765                  at http://127.0.0.1:8765/mcp

If {TOKEN_VARIABLE} is set, HTTP clients must send it as a bearer token.
Any --host but loopback needs it."""


def _parser() -> Parser:
    parser = new_parser("aioglob-mcp", "Serve the glob_search_files tool over MCP.", _EXAMPLES)
    _add_general_flags(parser)
    _add_tool_flags(parser)
    _add_http_flags(parser)
    return parser


def _add_general_flags(parser: Parser) -> None:
    parser.add_argument(
        "roots", nargs="*", metavar="ROOT", help="folders or URLs to serve (default: the current folder)"
    )
    parser.add_argument(
        "--deny", action="append", default=[], metavar="RULE", help="hide by a gitignore rule (repeatable)"
    )
    parser.add_argument(
        "--ignore-file",
        action="append",
        default=[],
        metavar="NAME",
        help="also hide by the rules in files of this name, as by .cursorignore (repeatable)",
    )
    parser.add_argument(
        "--no-agent-ignore-files", action="store_true", help="obey only .mcpignore, not .cursorignore and the like"
    )
    parser.add_argument(
        "--skip-dir",
        action="append",
        metavar="NAME",
        help="keep wildcards out of folders of this name, in place of node_modules and the like (repeatable)",
    )
    parser.add_argument("--text-only", action="store_true", help="give no structured output")
    parser.add_argument("--workers", type=int, metavar="N", help="most reader threads")
    parser.add_argument("--no-cache", dest="cache", action="store_false", help="read the disk afresh for each call")


def _add_tool_flags(parser: Parser) -> None:
    add = parser.add_argument_group("tool", argument_default=argparse.SUPPRESS).add_argument
    add("--timeout", type=float, metavar="SECONDS", help="deadline of a call (default: 0.8)")
    add("--default-results", type=int, metavar="N", help="results per call (default: 50)")
    add("--max-results", type=int, metavar="N", help="most results that a call may ask for (default: 200)")
    add("--paths", choices=("absolute", "relative"), help="how paths are shown (default: absolute)")
    add("--case-sensitive", action="store_true", help="tell upper from lower case, unless a call says otherwise")
    add("--no-git-ignore", dest="respect_git_ignore", action="store_false", help="list what git ignores, likewise")


def _add_http_flags(parser: Parser) -> None:
    add = parser.add_argument_group("HTTP").add_argument
    add("--http", type=int, metavar="PORT", help="serve streamable HTTP instead of stdio")
    add("--host", default="127.0.0.1", help="address to listen on (default: %(default)s)")
    add("--allowed-host", action="append", default=[], metavar="NAME", help="another Host to accept (repeatable)")
    add("--allowed-origin", action="append", default=[], metavar="URL", help="let pages from there call (repeatable)")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_at_or_above_home() -> bool:
    """Whether the current folder is the user's home folder, or holds it."""
    home = Path(os.path.expanduser("~")).resolve()
    return home.is_relative_to(Path.cwd().resolve())


def _present_roots(typed_roots: list[str]) -> list[str]:
    """The roots that exist. Each missing root gives a warning, but if all are missing, the first error is raised."""
    present: list[str] = []
    errors: list[OSError] = []
    for typed in typed_roots:
        root = path_of_url(typed)
        try:
            with Scanner(root, cache=False) as scanner:
                # The pattern `.` matches nothing, but the query has to look at the root.
                scanner.find_sync(".", timeout=_SECONDS_TO_CHECK_A_ROOT)
            present.append(root)
        except OSError as error:
            errors.append(error)
    if not present:
        raise errors[0]
    for failure in errors:
        write_to_log(printable(f"aioglob-mcp: warning: left out {failure.filename}: {failure.strerror}") + "\n")
    return present


def _make_tool(scanner: Scanner, flags: argparse.Namespace) -> GlobTool:
    ignore_files = flags.ignore_file
    if not flags.no_agent_ignore_files:
        ignore_files = [*AGENT_IGNORE_FILES, *ignore_files]
    settings = {name: value for name, value in vars(flags).items() if name in _TOOL_FLAGS}
    return GlobTool(scanner, name="glob_search_files", ignore_files=ignore_files, **settings)


async def _serve_stdio(tool: GlobTool, flags: argparse.Namespace) -> None:
    from mcp.server.stdio import stdio_server

    from aioglob.mcp import create_server

    server = create_server(tool, text_only=flags.text_only)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def _serve_http(tool: GlobTool, flags: argparse.Namespace, token: str | None) -> None:
    import uvicorn

    from aioglob.mcp import create_app

    is_ipv6 = ":" in flags.host
    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    host_in_url = f"[{flags.host}]" if is_ipv6 else flags.host
    own_names = ["127.0.0.1", "localhost", "[::1]", host_in_url]
    with socket.create_server((flags.host, flags.http), family=family) as listener:
        port = listener.getsockname()[1]
        app = create_app(
            tool,
            allowed_hosts=own_names + flags.allowed_host,
            allowed_origins=[f"http://{name}:{port}" for name in own_names] + flags.allowed_origin,
            token=token,
            # `main` allows a server without a token only on loopback, where the machine's users are trusted.
            host_authenticates=token is None,
            text_only=flags.text_only,
        )
        os.write(2, f"aioglob-mcp: serving http://{host_in_url}:{port}/mcp\n".encode())
        await uvicorn.Server(uvicorn.Config(app, log_level="warning")).serve([listener])


def main() -> None:
    """Serve the tool until the client leaves or the process is interrupted."""
    make_sure_of_a_log()
    exit_at_once_on_interrupt()
    parser = _parser()
    flags = parser.parse_intermixed_args()
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    if not _is_loopback(flags.host) and not token:
        parser.fail(f"--host {flags.host} is not loopback, so {TOKEN_VARIABLE} must hold a bearer token")
    if not find_spec("mcp"):
        parser.fail("the MCP server needs the extra: pip install 'aioglob[mcp]'")
    try:
        # Some clients start their servers in the home folder or in `/`, which nobody means to hand to a model.
        if not flags.roots and _is_at_or_above_home():
            parser.fail("the current folder is your home folder or above it, so give the ROOT to serve")
        roots = _present_roots(flags.roots or ["."])
        scanner = Scanner(roots, deny=flags.deny, skip_dirs=flags.skip_dir, workers=flags.workers, cache=flags.cache)
        with scanner:
            tool = _make_tool(scanner, flags)
            serving = _serve_stdio(tool, flags) if flags.http is None else _serve_http(tool, flags, token)
            system.run_event_loop(serving)
    except (GlobError, OSError, OverflowError, ValueError) as error:
        parser.fail(error)
