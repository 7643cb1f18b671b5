"""The `aioglob-mcp` command."""

import argparse
import ipaddress
import os
import socket
from importlib.util import find_spec

import uvloop

from aioglob._cli.terminal import Parser, exit_at_once_on_interrupt, new_parser
from aioglob._model.errors import GlobError
from aioglob._scanner import Scanner
from aioglob._tool.tool import GlobTool

TOKEN_VARIABLE = "AIOGLOB_MCP_TOKEN"
_TOOL_FLAGS = ("timeout", "default_results", "max_results", "paths", "case_sensitive", "respect_git_ignore")
_EXAMPLES = f"""\
examples:
  aioglob-mcp ~/code/app                       over stdio, as MCP clients start it
  aioglob-mcp app docs --deny '*.pem'          two roots, with keys hidden
  aioglob-mcp app --http 8765                  at http://127.0.0.1:8765/mcp

If {TOKEN_VARIABLE} is set, HTTP clients must send it as a bearer token.
Any --host but loopback needs it."""


def _parser() -> Parser:
    parser = new_parser("aioglob-mcp", "Serve the glob_search_files tool over MCP.", _EXAMPLES)
    parser.add_argument("roots", nargs="+", metavar="ROOT", help="the folders that may be searched")
    parser.add_argument(
        "--deny", action="append", default=[], metavar="RULE", help="hide by a gitignore rule (repeatable)"
    )
    parser.add_argument("--workers", type=int, metavar="N", help="most reader threads")
    parser.add_argument("--no-cache", dest="cache", action="store_false", help="read the disk afresh for each call")

    add = parser.add_argument_group("tool", argument_default=argparse.SUPPRESS).add_argument
    add("--timeout", type=float, metavar="SECONDS", help="deadline of a call (default: 0.8)")
    add("--default-results", type=int, metavar="N", help="results per call (default: 50)")
    add("--max-results", type=int, metavar="N", help="most results that a call may ask for (default: 200)")
    add("--paths", choices=("absolute", "relative"), help="how paths are shown (default: absolute)")
    add("--case-sensitive", action="store_true", help="tell upper from lower case, unless a call says otherwise")
    add("--no-git-ignore", dest="respect_git_ignore", action="store_false", help="list what git ignores, likewise")

    add = parser.add_argument_group("HTTP").add_argument
    add("--http", type=int, metavar="PORT", help="serve streamable HTTP instead of stdio")
    add("--host", default="127.0.0.1", help="address to listen on (default: %(default)s)")
    add("--allowed-host", action="append", default=[], metavar="NAME", help="another Host to accept (repeatable)")
    add("--allowed-origin", action="append", default=[], metavar="URL", help="another Origin to accept (repeatable)")
    return parser


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def _serve_stdio(tool: GlobTool) -> None:
    from mcp.server.stdio import stdio_server

    from aioglob.mcp import create_server

    server = create_server(tool)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def _serve_http(tool: GlobTool, flags: argparse.Namespace, token: str | None) -> None:
    import uvicorn

    from aioglob.mcp import create_app

    is_ipv6 = ":" in flags.host
    own_names = ["127.0.0.1", "localhost", "[::1]", f"[{flags.host}]" if is_ipv6 else flags.host]
    with socket.create_server(
        (flags.host, flags.http), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET
    ) as listener:
        port = listener.getsockname()[1]
        app = create_app(
            tool,
            allowed_hosts=own_names + flags.allowed_host,
            allowed_origins=[f"http://{name}:{port}" for name in own_names] + flags.allowed_origin,
            token=token,
            host_authenticates=token is None,  # only on loopback, where the machine's own users are trusted
        )
        os.write(2, f"aioglob-mcp: serving http://{own_names[-1]}:{port}/mcp\n".encode())
        await uvicorn.Server(uvicorn.Config(app, log_level="warning")).serve([listener])


def main() -> None:
    exit_at_once_on_interrupt()
    parser = _parser()
    flags = parser.parse_intermixed_args()
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    if not _is_loopback(flags.host) and not token:
        parser.fail(f"--host {flags.host} is not loopback, so {TOKEN_VARIABLE} must hold a bearer token")
    if not find_spec("mcp"):
        parser.fail("the MCP server needs the extra: pip install 'aioglob[mcp]'")
    try:
        with Scanner(flags.roots, deny=flags.deny, workers=flags.workers, cache=flags.cache) as scanner:
            scanner.find_sync(".")  # matches nothing, but fails now if a root is missing
            settings = {name: value for name, value in vars(flags).items() if name in _TOOL_FLAGS}
            tool = GlobTool(scanner, name="glob_search_files", **settings)
            uvloop.run(_serve_stdio(tool) if flags.http is None else _serve_http(tool, flags, token))
    except (GlobError, OSError, OverflowError, ValueError) as error:
        parser.fail(error)
