"""Serves a `GlobTool` over MCP. Needs the extra `aioglob[mcp]`."""

import hmac
import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

try:
    from mcp import MCPError, types
except ModuleNotFoundError as _error:
    raise ModuleNotFoundError("aioglob.mcp needs the extra: pip install 'aioglob[mcp]'", name="mcp") from _error
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import PlainTextResponse
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

import aioglob
from aioglob._model.checks import strings
from aioglob._model.errors import GlobError
from aioglob._model.text import printable, shortened
from aioglob._scanner import Scanner
from aioglob._tool.tool import GlobTool

__all__ = ["create_app", "create_server"]

_WARM_UP_SECONDS = 60


def _warm_up(scanner: Scanner) -> None:
    """Fill the cache, and load what a search for near names needs, so that the first call pays for neither."""
    with suppress(GlobError, OSError):  # The first call will report it.
        # A second look at the roots shows whether the cache keeps anything there. On NFS, for one, it does not.
        looks = [scanner.find_sync("*", order="path", limit=0, timeout=_WARM_UP_SECONDS) for _ in range(2)]
        if looks[-1].stats.cached_directories:
            scanner.nearest_sync("warm up", limit=0, timeout=_WARM_UP_SECONDS)


def create_server(tool: GlobTool, *, text_only: bool = False) -> Server[Any]:
    """An SDK server with this one tool, for any transport. It starts filling the cache in the background.

    With `text_only` it gives no structured output, which some clients would show the model in place of the text.
    """

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        definition = tool.definition("mcp")
        if text_only:
            del definition["outputSchema"]
        return types.ListToolsResult(tools=[types.Tool.model_validate(definition)])

    # The low-level server passes arguments on as they came. The high-level one would drop unknown ones.
    async def call_tool(_context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name != tool.name:
            raise MCPError(
                types.INVALID_PARAMS, f"No tool is named {printable(shortened(params.name))}; use {tool.name}"
            )
        answer = await tool.call(params.arguments or {})
        result = types.CallToolResult(
            content=[types.TextContent(type="text", text=answer.llm_content)], is_error=answer.is_error
        )
        if not text_only:
            result.structured_content = answer.data
        return result

    if tool.scanner.caches:
        threading.Thread(target=_warm_up, args=(tool.scanner,), name="aioglob-warm-up", daemon=True).start()
    return Server("aioglob", version=aioglob.__version__, on_list_tools=list_tools, on_call_tool=call_tool)


def create_app(
    tool: GlobTool,
    *,
    allowed_hosts: Sequence[str],
    allowed_origins: Sequence[str] = (),
    token: str | None = None,
    host_authenticates: bool = False,
    text_only: bool = False,
) -> ASGIApp:
    """A streamable HTTP app that keeps no state per client and needs no lifespan, so it mounts anywhere.

    Give a bearer `token`, or say with `host_authenticates=True` that the application around it checks who
    is calling. An allowed host without a port is accepted on any port. Web pages from `allowed_origins` may call it.
    `text_only` is as for `create_server`.
    """
    if not token and not host_authenticates:
        raise ValueError("give a token, or host_authenticates=True if the application around this one authenticates")
    hosts = strings("allowed_hosts", allowed_hosts)
    if not hosts:
        raise ValueError("allowed_hosts must name at least one host")
    accepted_hosts = [*hosts, *(f"{host}:*" for host in hosts if not re.search(r":[\d*]+$", host))]
    origin_regex = "(?i)" + "|".join(map(_origin_regex, strings("allowed_origins", allowed_origins)))
    server = create_server(tool, text_only=text_only)

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        if token and not _carries(token, headers):
            refusal = PlainTextResponse("A valid bearer token is needed", 401, {"WWW-Authenticate": "Bearer"})
            await refusal(scope, receive, send)
            return
        # The SDK's versions read wildcards differently. So it gets our verdict, and can't disagree with CORS.
        origin = headers.get("origin", "")
        security = TransportSecuritySettings(
            allowed_hosts=accepted_hosts,
            allowed_origins=[origin] if re.fullmatch(origin_regex, origin) else [],
        )
        # Each request has its own manager, so whatever it started is cancelled when its connection closes.
        manager = StreamableHTTPSessionManager(server, stateless=True, security_settings=security)
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    without_routes = Router()  # It answers lifespan events, and turns WebSockets away.

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await (serve if scope["type"] == "http" else without_routes)(scope, receive, send)

    # A browser asks whether it may call before it sends any token, so this must come before the token's check.
    return CORSMiddleware(
        app,
        allow_origin_regex=origin_regex,
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],
    )


def _origin_regex(entry: str) -> str:
    """The origins that an entry allows. A last `*` stands for any port, or for any extension of a browser."""
    origin = entry.lower().removesuffix("/")
    if origin.endswith(":*"):
        return re.escape(origin[:-1]) + r"\d+"
    if origin.endswith("://*") and not origin.startswith("http"):
        return re.escape(origin[:-1]) + ".+"
    return re.escape(origin)


def _carries(token: str, headers: Headers) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
