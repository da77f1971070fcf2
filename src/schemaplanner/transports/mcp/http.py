"""The HTTP side of an MCP session, below the SDK's Streamable HTTP and SSE transports."""

import asyncio
import os
import subprocess
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, suppress
from typing import Any

import anyio
import httpx2
import msgspec

from schemaplanner.config.connections import McpServer
from schemaplanner.errors import UnavailableError
from schemaplanner.json_codec import encode_json
from schemaplanner.model.calls import MAX_RESPONSE_BYTES, RESPONSE_TOO_LARGE
from schemaplanner.network import ProxyAwareTransport
from schemaplanner.transports.mcp.exchanges import Exchange, ExchangeTable, MalformedResponseError, parse_message

_HEADERS_HELPER_TIMEOUT_SECONDS = 10
_BACKGROUND_TIMEOUT_SECONDS = 10
_MAX_BACKGROUND_REQUESTS = 64
_FRAMING_HEADERS = ("content-length", "content-encoding", "transfer-encoding")


class ExchangeHttpTransport(ProxyAwareTransport):
    """Passes each message through `exchanges`, and records each request's own status, which the SDK discards."""

    def __init__(self, exchanges: ExchangeTable) -> None:
        self.last_error_status: int | None = None
        """The status of the latest request outside an exchange, such as the handshake, if it was an error."""
        self.on_sse_stream_end: Callable[[], None] | None = None
        """Set for the SSE transport, in which one event stream carries every response."""
        self._exchanges = exchanges
        self._background_tasks: set[asyncio.Task[None]] = set()

    @property
    def uses_sse_transport(self) -> bool:
        return self.on_sse_stream_end is not None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        exchange, message_kind = None, request.extensions.get("mcp.message_kind")
        if request.method == "POST" and message_kind:
            content, exchange = self._exchanges.encode_message(msgspec.json.decode(await request.aread()))
            headers = [*_strip_framing(request.headers), *(exchange.headers.items() if exchange else ())]
            request = httpx2.Request(
                "POST", request.url, headers=headers, content=content, extensions=request.extensions
            )
        if message_kind in ("background", "response") and len(self._background_tasks) < _MAX_BACKGROUND_REQUESTS:
            # The SDK would send nothing else until the server has accepted this, and on SSE nothing after a failure.
            self._background_tasks.add(task := asyncio.create_task(self._send_in_background(request)))
            task.add_done_callback(self._background_tasks.discard)
            return httpx2.Response(202)
        try:
            response = await super().handle_async_request(request)
            response.request = request
            return await self._convert_response(response, exchange)
        except httpx2.RequestError as error:
            if exchange is None:
                raise
            return self._fail_exchange(exchange, error)

    async def aclose(self) -> None:
        for task in self._background_tasks:
            task.cancel()
        await super().aclose()

    async def _send_in_background(self, request: httpx2.Request) -> None:
        with anyio.move_on_after(_BACKGROUND_TIMEOUT_SECONDS), suppress(httpx2.RequestError):
            response = await super().handle_async_request(request)
            await response.aclose()
            if response.status_code in (307, 308):
                url = request.url.join(response.headers.get("location", ""))
                if (url.scheme, url.netloc) == (request.url.scheme, request.url.netloc):
                    redirect = httpx2.Request("POST", url, headers=request.headers, content=request.content)
                    await (await super().handle_async_request(redirect)).aclose()

    def _fail_exchange(self, exchange: Exchange, failure: Exception) -> httpx2.Response:
        """On Streamable HTTP, status 202 makes the SDK end the request without cancelling it at the server."""
        exchange.fail(failure, cancels=self.uses_sse_transport)
        return httpx2.Response(202)

    async def _convert_response(self, response: httpx2.Response, exchange: Exchange | None) -> httpx2.Response:
        status, headers = response.status_code, _strip_framing(response.headers)
        if exchange:
            exchange.http_response = response
        elif response.request.method == "POST" or self.uses_sse_transport:
            self.last_error_status = status if response.is_error else None
        if response.is_success and "event-stream" in response.headers.get("content-type", ""):
            on_end = self.on_sse_stream_end if response.request.method == "GET" else None
            stream = _EventStream(response, self._exchanges, exchange, on_end)
            return httpx2.Response(status, headers=headers, stream=stream)
        body = bytearray()
        async with aclosing(response):
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_RESPONSE_BYTES:
                    raise httpx2.DecodingError(RESPONSE_TOO_LARGE)
        content = bytes(body)
        if exchange is None:
            is_sse_post = self.uses_sse_transport and response.request.method == "POST"
            # The SDK's SSE transport would stop sending after an error status.
            return httpx2.Response(202 if is_sse_post else status, headers=headers, content=content)
        exchange.http_body = content
        if self.uses_sse_transport and response.is_success:  # The response follows on the event stream.
            return httpx2.Response(202)
        if status in (307, 308, 401, 403) and not self.uses_sse_transport:  # The SDK redirects or authenticates.
            return httpx2.Response(status, headers=headers, content=content)
        if not self.uses_sse_transport and (message := await parse_message(content)) and message.is_response:
            message.id = exchange.request_id if message.id is None else message.id  # An error may have no id.
            if self._exchanges.find_exchange(message.id) is exchange and (response.is_success or message.has_error):
                return httpx2.Response(200, json=self._exchanges.route_message(message))
        return self._fail_exchange(exchange, MalformedResponseError(content))


class _EventStream(httpx2.AsyncByteStream):
    """The events of `response`, with each message replaced by what the SDK should get."""

    def __init__(
        self,
        response: httpx2.Response,
        exchanges: ExchangeTable,
        exchange: Exchange | None,
        on_end: Callable[[], None] | None,
    ) -> None:
        self._response, self._exchanges, self._exchange, self._on_end = response, exchanges, exchange, on_end

    async def __aiter__(self) -> AsyncIterator[bytes]:
        self._response.encoding = "latin-1"  # This keeps the bytes, so that invalid UTF-8 can be reported.
        try:
            async for event in httpx2.EventSource(self._response, max_event_size=2 * MAX_RESPONSE_BYTES):
                data = event.data.encode("latin-1")
                if len(data) > MAX_RESPONSE_BYTES:
                    raise httpx2.SSEError(RESPONSE_TOO_LARGE)
                data = await self._convert_data(data) if event.event == "message" else data
                fields = f"event: {event.event}\n" + (f"id: {event.id}\n" if event.id else "")
                fields += "" if event.retry is None else f"retry: {event.retry}\n"
                yield b"%sdata: %s\n\n" % (fields.encode("latin-1"), data.replace(b"\n", b"\ndata: "))
                await anyio.lowlevel.checkpoint()  # A flood must not keep other servers' calls waiting.
        except httpx2.SSEError:
            if self._exchange:
                self._exchange.fail(ValueError(RESPONSE_TOO_LARGE))
            raise
        finally:
            if self._on_end:
                self._on_end()

    async def aclose(self) -> None:
        await self._response.aclose()

    async def _convert_data(self, data: bytes) -> bytes:
        message = await parse_message(data)
        if message is None:
            if self._exchange and (b'"result"' in data or b'"error"' in data):
                self._exchange.fail(MalformedResponseError(data))
            return b""
        if self._exchange and message.is_response and message.id is None:
            message.id = self._exchange.request_id
        with suppress(ValueError, RecursionError):
            if converted := self._exchanges.route_message(message):
                return encode_json(converted)
        return b""


def _strip_framing(headers: httpx2.Headers) -> list[Any]:
    return [(name, value) for name, value in headers.raw if name.decode().lower() not in _FRAMING_HEADERS]


async def run_headers_helper(server: McpServer) -> dict[str, str]:
    """Return the headers that the `headers_helper` command of `server` prints as a JSON object."""
    variables = {"CLAUDE_CODE_MCP_SERVER_NAME": server.name, "CLAUDE_CODE_MCP_SERVER_URL": server.url}
    try:
        with anyio.fail_after(_HEADERS_HELPER_TIMEOUT_SECONDS):
            process = await anyio.run_process(
                server.headers_helper,
                stdin=subprocess.DEVNULL,
                check=False,
                cwd=server.cwd,
                env={**os.environ, **variables},
            )
        if process.returncode:
            raise UnavailableError(f"its headersHelper exited with code {process.returncode}")
        return msgspec.json.decode(process.stdout, type=dict[str, str])
    except TimeoutError:
        raise UnavailableError(f"its headersHelper took over {_HEADERS_HELPER_TIMEOUT_SECONDS} s") from None
    except ValueError:  # The output is not quoted, since it may hold a token.
        raise UnavailableError("its headersHelper did not print a JSON object of strings") from None
