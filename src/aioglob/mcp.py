"""Serves a `GlobTool` over MCP. This module needs the extra `aioglob[mcp]`."""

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
    with suppress(GlobError, OSError):  # The first call will report the error.
        # The roots are listed twice, to see whether the cache keeps anything there. On NFS, for example, it does not.
        scanner.find_sync("*", order="path", limit=0, timeout=_WARM_UP_SECONDS)
        second_look = scanner.find_sync("*", order="path", limit=0, timeout=_WARM_UP_SECONDS)
        if second_look.stats.cached_directories:
            scanner.nearest_sync("warm up", limit=0, timeout=_WARM_UP_SECONDS)


def create_server(tool: GlobTool, *, text_only: bool = False) -> Server[Any]:
    """Make a server of the MCP SDK that offers this one tool on any transport, and start filling the cache.

    The cache is filled in the background. With `text_only`, answers have no structured output, which some clients
    would show to the model in place of the text.
    """

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        definition = tool.definition("mcp")
        if text_only:
            del definition["outputSchema"]
        return types.ListToolsResult(tools=[types.Tool.model_validate(definition)])

    # The SDK's low-level server passes arguments on as they came. Its high-level server would drop unknown arguments.
    async def call_tool(_context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name != tool.name:
            unknown_name = printable(shortened(params.name))
            raise MCPError(types.INVALID_PARAMS, f"No tool is named {unknown_name}; use {tool.name}")
        answer = await tool.call(params.arguments or {})
        text = types.TextContent(type="text", text=answer.llm_content)
        result = types.CallToolResult(content=[text], is_error=answer.is_error)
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
    """Make an app for streamable HTTP. It keeps no state per client and needs no lifespan, so it mounts anywhere.

    Give a bearer `token`, or say with `host_authenticates=True` that the surrounding application checks who is
    calling. An allowed host without a port is accepted on any port. Web pages from `allowed_origins` may call the
    app. `text_only` is as for `create_server`.
    """
    if not token and not host_authenticates:
        raise ValueError("give a token, or host_authenticates=True if the application around this one authenticates")
    hosts = strings("allowed_hosts", allowed_hosts)
    if not hosts:
        raise ValueError("allowed_hosts must name at least one host")
    on_any_port = [f"{host}:*" for host in hosts if not re.search(r":[\d*]+$", host)]
    accepted_hosts = [*hosts, *on_any_port]
    origins = strings("allowed_origins", allowed_origins)
    origin_regex = "(?i)" + "|".join(_origin_regex(origin) for origin in origins)
    server = create_server(tool, text_only=text_only)

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        if token and not _has_token(headers, token):
            refusal = PlainTextResponse("A valid bearer token is needed", 401, headers={"WWW-Authenticate": "Bearer"})
            await refusal(scope, receive, send)
            return
        # Versions of the SDK read wildcards in origins differently. So the origin is judged here, and the SDK is told
        # only the verdict, which then can't disagree with the verdict of CORS.
        origin = headers.get("origin", "")
        security = TransportSecuritySettings(
            allowed_hosts=accepted_hosts,
            allowed_origins=[origin] if re.fullmatch(origin_regex, origin) else [],
        )
        # Each request has its own manager, so whatever a request started is cancelled when its connection closes.
        manager = StreamableHTTPSessionManager(server, stateless=True, security_settings=security)
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    without_routes = Router()  # An empty router answers lifespan events, and turns WebSockets away.

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        handle = serve if scope["type"] == "http" else without_routes
        await handle(scope, receive, send)

    # A browser asks whether it may call before it sends any token, so CORS must come before the token's check.
    return CORSMiddleware(
        app,
        allow_origin_regex=origin_regex,
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],
    )


def _origin_regex(entry: str) -> str:
    """The regex for an entry of `allowed_origins`. A last `*` stands for any port, or for any browser extension."""
    origin = entry.lower().removesuffix("/")
    if origin.endswith(":*"):
        return re.escape(origin.removesuffix("*")) + r"\d+"
    if origin.endswith("://*") and not origin.startswith("http"):
        return re.escape(origin.removesuffix("*")) + ".+"
    return re.escape(origin)


def _has_token(headers: Headers, token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
