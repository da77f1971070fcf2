"""One connection to an MCP server, from its handshake to its end."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from importlib.metadata import version
from typing import Any, Literal

import anyio
import httpx2
from mcp import Client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from schemaplanner.config.connections import McpServer
from schemaplanner.errors import UnavailableError
from schemaplanner.formatting import format_cause
from schemaplanner.model.calls import MAX_RESPONSE_BYTES
from schemaplanner.network import CONNECT_TIMEOUT_SECONDS
from schemaplanner.transports.mcp.exchanges import Exchange, ExchangeTable, current_exchange
from schemaplanner.transports.mcp.http import ExchangeHttpTransport
from schemaplanner.transports.mcp.stdio import StdioConnection

HandshakeMode = Literal["auto", "slow_discover", "legacy", "sse"]
"""`auto` asks for the server's revision first. The others are for servers with which that failed."""

_INITIAL_LISTEN_BACKOFF_SECONDS = 0.5
_MAX_LISTEN_BACKOFF_SECONDS = 30.0
_CLOSE_TIMEOUT_SECONDS = 1.0
_SSE_FALLBACK_STATUSES = (400, 404, 405)
_Request = types.Request[dict[str, Any], str]

# Unless the program sets up logging, Python would print the SDK's tracebacks, which quote messages.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class McpSession:
    """`on_end` is called once, with the reason, if the connection is lost."""

    def __init__(
        self,
        server: McpServer,
        mode: HandshakeMode,
        on_tools_changed: Callable[[], None],
        on_end: Callable[[str], None],
    ) -> None:
        self.end_reason: str | None = None
        self.exchanges = ExchangeTable(on_tools_changed)
        self.stdio: StdioConnection | None = None
        self._server, self._mode = server, mode
        self._on_tools_changed, self._on_end = on_tools_changed, on_end
        self._http = ExchangeHttpTransport(self.exchanges)
        self._client: Client | None = None
        self._task: asyncio.Task[None] | None = None
        self._cancel_scope = anyio.CancelScope()
        self._handshake_event = asyncio.Event()

    @property
    def is_modern(self) -> bool:
        """Whether the revision is 2026-07-28 or later, which has no sessions."""
        return self._client is not None and self._client.protocol_version in MODERN_PROTOCOL_VERSIONS

    async def open(self) -> bool:
        """Connect, and return whether the handshake succeeded. If not, `end_reason` says why."""
        self._task = asyncio.create_task(self._run())
        await self._handshake_event.wait()
        return self._client is not None

    def get_fallback_mode(self) -> HandshakeMode | None:
        """Return the mode to try after a failed handshake, if there is one."""
        if self._mode != "auto":
            return None
        if self.stdio is None:
            return "sse" if not self._server.type and self._http.last_error_status in _SSE_FALLBACK_STATUSES else None
        # Some older servers exit on `server/discover`, and a newer one that was slow to answer it has no handshake.
        return "legacy" if self.stdio.has_exited else "slow_discover" if self.stdio.discover_timed_out else None

    async def send_request(self, method: str, exchange: Exchange) -> None:
        """Send the request, and return once `exchange` has its response or its failure."""
        assert self._client
        # The SDK copies these into routing headers.
        routing_params: dict[str, Any] = {
            key: exchange.params[key] for key in ("name", "uri") if key in exchange.params
        }
        token = current_exchange.set(exchange)
        try:
            with exchange.cancel_scope:
                await self._client.session.send_request(_Request(method=method, params=routing_params), types.Result)
        except Exception as error:
            exchange.fail(ConnectionError(self.end_reason or format_cause(error.__cause__ or error)))
            if exchange.request_id is None and isinstance(error, ConnectionClosedError) and not error.__cause__:
                self.end("the connection was closed")
        finally:
            current_exchange.reset(token)
            self.exchanges.pending.pop(exchange.request_id, None)
        exchange.fail(ConnectionError("the server sent no response"))

    def end(self, reason: str) -> None:
        if self.end_reason is None:
            self.end_reason = reason
            self._on_end(reason)

    async def close(self) -> None:
        self.end_reason = self.end_reason or "the connection was closed"
        self._cancel_scope.cancel()
        if self._task:
            with anyio.CancelScope(shield=True):
                # A child process ends within its own limits. A remote server may never confirm the session's end.
                await asyncio.wait([self._task], timeout=None if self.stdio else _CLOSE_TIMEOUT_SECONDS)

    async def _run(self) -> None:
        """Hold the client open. Its context managers must be entered and left by one task."""
        try:
            with self._cancel_scope:
                async with AsyncExitStack() as stack:
                    client = Client(
                        await self._create_transport(stack),
                        mode="legacy" if self._mode in ("legacy", "sse") else "auto",
                        client_info=types.Implementation(name="schemaplanner", version=version("schemaplanner")),
                        cache=None,
                    )
                    self._client = await stack.enter_async_context(client)
                    self._handshake_event.set()
                    await self._listen_for_changes(client)
                    await anyio.sleep_forever()
        except Exception as error:
            status = self._http.last_error_status
            self.end(format_cause(error) + (f" (HTTP {status})" if status else ""))
        finally:
            self._handshake_event.set()

    async def _create_transport(self, stack: AsyncExitStack) -> Any:
        server = self._server
        if server.command:
            self.stdio = StdioConnection(server, self.exchanges, self.end, limits_discover=self._mode == "auto")
            return self.stdio.open_streams()
        if not server.url.startswith(("http://", "https://")):
            raise UnavailableError('its "url" must start with http:// or https://')
        timeout = httpx2.Timeout(None, connect=CONNECT_TIMEOUT_SECONDS)
        client = httpx2.AsyncClient(headers=dict(server.headers), timeout=timeout, transport=self._http)
        if self._mode == "sse":
            self._http.on_sse_stream_end = lambda: self.end("the server closed its event stream")
            return sse_client(server.url, httpx_client_factory=lambda *_, **__: client, max_sse_event_size=None)
        await stack.enter_async_context(client)
        return streamable_http_client(
            server.url, http_client=client, max_sse_event_size=MAX_RESPONSE_BYTES, keep_open_on_network_error=True
        )

    async def _listen_for_changes(self, client: Client) -> None:
        """Keep a subscription open, since from revision 2026-07-28 only subscribers are told of changes."""
        tools_capability = client.server_capabilities.tools
        backoff_seconds = _INITIAL_LISTEN_BACKOFF_SECONDS
        while self.is_modern and tools_capability and tools_capability.list_changed:
            with suppress(Exception):
                async with client.listen(tools_list_changed=True) as subscription:
                    self._on_tools_changed()  # The tools may have changed while there was no subscription.
                    backoff_seconds = _INITIAL_LISTEN_BACKOFF_SECONDS
                    async for _ in subscription:  # `exchanges` reports the changes themselves.
                        pass
            self._on_tools_changed()
            await anyio.sleep(backoff_seconds)
            backoff_seconds = min(2 * backoff_seconds, _MAX_LISTEN_BACKOFF_SECONDS)
