"""The gateway over HTTP: Streamable HTTP at /mcp, and JSON routes for programs that do not speak MCP."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from hmac import compare_digest
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from mcp.server.transport_security import RequestBodyLimitMiddleware, TransportSecuritySettings
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from schemaplanner.errors import (
    OutcomeUnknownError,
    RefusedError,
    SchemaPlannerError,
    UnavailableError,
    UpstreamError,
)
from schemaplanner.gateway.server import mask_request, mcp_server
from schemaplanner.gateway.toolbox import Toolbox
from schemaplanner.gateway.tools import CallRequest, DescribeRequest, SearchRequest, parse_request
from schemaplanner.json_codec import encode_json, unmask_numbers
from schemaplanner.logs import log_event
from schemaplanner.model.results import PlanRequest, to_json_value
from schemaplanner.network import is_loopback_host
from schemaplanner.transports.base import CallContext

MAX_REQUEST_BYTES = 4 * 2**20
_ERROR_STATUSES: dict[type, int] = {
    RefusedError: 403,
    UpstreamError: 502,
    UnavailableError: 503,
    OutcomeUnknownError: 504,
}
_CLIENT_CLOSED_STATUS = 499


def create_app(toolbox: Toolbox, token: str | None = None, is_local: bool = True) -> ASGIApp:
    """With `is_local`, a request must name a loopback host, which keeps out a page whose name was rebound."""
    router = toolbox.router

    async def get_health(request: Request) -> Response:
        if token and not _is_authorized(request.headers, token):
            return _build_response({"status": "ok"})
        return _build_response({"status": "ok", "unavailable": router.unavailable()})

    async def plan(plan_request: PlanRequest, request: Request) -> object:
        return to_json_value(await toolbox.plan(plan_request))

    async def call(call_request: CallRequest, request: Request) -> object:
        """If the client disconnects, cancel a read. A write goes on, so that the log has its outcome."""
        call_task, disconnect_task = (
            asyncio.create_task(toolbox.call(call_request)),
            asyncio.ensure_future(request.receive()),
        )
        try:
            await asyncio.wait([call_task, disconnect_task], return_when=asyncio.FIRST_COMPLETED)
            if not call_task.done():
                with suppress(SchemaPlannerError):
                    if (await router.lookup.find_entry(call_request.id, CallContext())).spec.effect == "read":
                        call_task.cancel()
                await asyncio.wait([call_task])
            return None if call_task.cancelled() else call_task.result().to_dict()
        finally:
            call_task.cancel()
            disconnect_task.cancel()

    routes = [
        Route("/healthz", get_health),
        _create_route("/search", SearchRequest, lambda body, _: toolbox.search(body)),
        _create_route("/describe", DescribeRequest, lambda body, _: toolbox.describe(body)),
        _create_route("/plan", PlanRequest, plan),
        _create_route("/call", CallRequest, call),
    ]
    app = mcp_server(toolbox, masks_numbers=True).streamable_http_app(
        json_response=True,  # Clients limit the size of an event, which an image can exceed.
        json_cancel_on_disconnect=True,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),  # See `guard_request`.
        custom_starlette_routes=routes,
    )

    async def route_request(scope: Scope, receive: Receive, send: Send) -> None:
        is_mcp_post = scope["type"] == "http" and scope["method"] == "POST" and scope["path"].startswith("/mcp")
        await (_serve_with_masked_numbers(app, scope, receive, send) if is_mcp_post else app(scope, receive, send))

    limited_app = RequestBodyLimitMiddleware(route_request, MAX_REQUEST_BYTES)

    async def guard_request(scope: Scope, receive: Receive, send: Send) -> None:
        refusal = _find_refusal(scope, token, is_local) if scope["type"] == "http" else None
        try:
            await (refusal or limited_app)(scope, receive, send)
        except ClientDisconnect:
            log_event("disconnect")
            await Response(status_code=_CLIENT_CLOSED_STATUS)(scope, receive, send)

    return guard_request


async def serve_http(app: ASGIApp, listener: socket.socket) -> None:
    """Serve `app` until cancelled."""
    config = uvicorn.Config(app, log_config=None, access_log=False, ws="none", timeout_keep_alive=75)
    server = uvicorn.Server(config)
    try:
        await server.serve([listener])
    finally:
        logging.getLogger("uvicorn.error").disabled = True  # It would report each request that the exit cuts short.
        if server.started:
            for listening_server in server.servers:
                listening_server.close()


def create_listener(host: str, port: int) -> socket.socket:
    try:
        family, _, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address[:2], family=family, backlog=2048)
    except OSError as error:
        raise SchemaPlannerError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    # asyncio turns off Nagle's algorithm only on sockets that name their protocol.
    return socket.socket(family, socket.SOCK_STREAM, protocol, listener.detach())


async def _serve_with_masked_numbers(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """Run `app` on a masked request, and unmask its response. The SDK sends each message in one piece."""
    pending = [{"type": "http.request", "body": mask_request(await Request(scope, receive).body())}]
    start_message: Message | None = None

    async def receive_masked() -> Message:
        return pending.pop() if pending else await receive()

    async def send_unmasked(message: Message) -> None:
        nonlocal start_message
        if message["type"] == "http.response.start" and any(
            name == b"content-length" for name, _ in message["headers"]
        ):
            start_message = message
            return
        if "body" in message:
            message["body"] = unmask_numbers(message["body"])
        if start_message:
            MutableHeaders(scope=start_message)["content-length"] = str(len(message.get("body", b"")))
            await send(start_message)
            start_message = None
        await send(message)

    await app(scope, receive_masked, send_unmasked)


def _find_refusal(scope: Scope, token: str | None, is_local: bool) -> Response | None:
    headers = Headers(scope=scope)
    if is_local and not _is_loopback_url(f"//{headers.get('host', '')}"):
        return _build_response({"error": "the Host header must name this machine's loopback interface"}, 421)
    if "origin" in headers and not _is_loopback_url(headers["origin"]):
        return _build_response({"error": "requests from web pages of other origins are refused"}, 403)
    if token and scope["path"] != "/healthz" and not _is_authorized(headers, token):
        challenge = {"www-authenticate": "Bearer"}
        return _build_response({"error": "send the header Authorization: Bearer TOKEN"}, 401, challenge)
    return None


def _is_loopback_url(url: str) -> bool:
    try:
        return is_loopback_host(urlsplit(url).hostname)
    except ValueError:
        return False


def _is_authorized(headers: Headers, token: str) -> bool:
    scheme, _, credential = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and compare_digest(credential.encode("latin-1"), token.encode())


def _create_route(path: str, request_type: type, handle: Callable[[Any, Request], Awaitable[object]]) -> Route:
    async def respond(request: Request) -> Response:
        # A page cannot send this type to another origin without a preflight, which is never granted.
        if not request.headers.get("content-type", "").lower().startswith("application/json"):
            return _build_response({"error": "send the header Content-Type: application/json"}, 415)
        try:
            return _build_response(await handle(parse_request(await request.body(), request_type), request))
        except SchemaPlannerError as error:
            error_type = next(filter(_ERROR_STATUSES.__contains__, type(error).__mro__), type(error))
            body = {"error": str(error), "kind": error_type.__name__, "status": getattr(error, "status", None)}
            return _build_response(body, _ERROR_STATUSES.get(error_type, 400))

    return Route(path, respond, methods=["POST"])


def _build_response(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(encode_json(value), status, headers, "application/json")
