"""The layer between the SDK's client and the wire, through which payloads bypass the SDK.

The SDK rounds numbers, stops at about 200 levels of nesting, rejects a whole result for one invalid member, and
parses on the event loop. So it gets a request without its payload and a placeholder for the response, and the
caller's `Exchange` carries the real ones.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import anyio
import httpx2
import msgspec
from msgspec import Raw, Struct

from schemaplanner.json_codec import encode_json, repair_json
from schemaplanner.transports.base import CallContext

RequestId = int | str

_JSON_START = re.compile(rb'\{\s*"')
_MAX_JSON_START_ATTEMPTS = 8
# Without `jsonrpc`, only this tells a response from a log line that has an id.
_BARE_RESPONSE = re.compile(rb'\s*\{\s*(?:"id"\s*:[^,]+,\s*)?(?:"result"\s*:\s*\{|"error"\s*:\s*\{\s*"code")')
# The notifications that the SDK needs. Any other is dropped before it costs the SDK a task.
_HANDLED_NOTIFICATIONS = ("notifications/subscriptions/acknowledged", "notifications/cancelled")
_PLACEHOLDER_RESULT = {"content": [], "tools": [], "resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


class MalformedResponseError(Exception):
    def __init__(self, output: bytes) -> None:
        super().__init__(f"the server's answer is malformed: {output[:8000].decode(errors='replace') or 'it is empty'}")


class Message(Struct):
    """A JSON-RPC message whose payload is not decoded yet."""

    jsonrpc: str = ""
    id: RequestId | None = None
    method: str | None = None
    params: Raw = Raw()
    result: Raw = Raw()
    error: Raw = Raw()
    was_repaired: bool = False

    @property
    def has_error(self) -> bool:
        return bool(self.error) and self.error != Raw(b"null")

    @property
    def is_response(self) -> bool:
        return not self.method and (self.has_error or bool(self.result))


_decode_message = msgspec.json.Decoder(Message).decode


class Exchange:
    """One request, and what came of it."""

    def __init__(self, params: dict[str, Any], headers: dict[str, str] | None = None) -> None:
        self.params = params
        self.headers = headers or {}
        self.request_id: RequestId | None = None
        """Set when the request is handed to the connection."""
        self.response: Message | None = None
        self.http_response: httpx2.Response | None = None
        """The response to its POST. Its body is in `http_body`, unless it is an event stream."""
        self.http_body = b""
        self.failure: Exception | None = None
        """Why there is no `response`."""
        self.cancel_scope = anyio.CancelScope()

    def fail(self, failure: Exception, *, cancels: bool = True) -> None:
        """Record `failure` unless the outcome is known already. `cancels` also ends the SDK's wait."""
        if self.response is None and self.failure is None:
            self.failure = failure
            if cancels:
                self.cancel_scope.cancel()


current_exchange: ContextVar[Exchange | None] = ContextVar("current_exchange", default=None)
"""The SDK sends each request in a copy of its caller's context."""


class ExchangeTable:
    """The exchanges of one session that await a response, by request id."""

    def __init__(self, on_tools_changed: Callable[[], None]) -> None:
        self.pending: dict[RequestId | None, Exchange] = {}
        self._on_tools_changed = on_tools_changed

    def encode_message(self, message: dict[str, Any]) -> tuple[bytes, Exchange | None]:
        """Return the SDK's outgoing `message` with its payload, and its exchange if it has one."""
        exchange = current_exchange.get()
        if exchange is None or "method" not in message or "id" not in message:
            return encode_json(message), None
        if exchange.params:
            params = message.get("params", {})
            meta = exchange.params.get("_meta", {}) | params.get("_meta", {})
            message["params"] = params | exchange.params | ({"_meta": meta} if meta else {})
        exchange.request_id = message["id"]
        self.pending[message["id"]] = exchange
        return encode_json(message), exchange

    def route_message(self, message: Message) -> dict[str, Any] | None:
        """Store a response in its exchange, and return what the SDK gets instead of `message`, if anything."""
        converted: dict[str, Any] = {"jsonrpc": "2.0"} | ({} if message.id is None else {"id": message.id})
        if message.method:
            if message.method == "notifications/tools/list_changed":
                self._on_tools_changed()
            if message.id is None and message.method not in _HANDLED_NOTIFICATIONS:
                return None
            return converted | {"method": message.method, "params": msgspec.json.decode(message.params or b"{}")}
        if exchange := self.find_exchange(message.id):
            exchange.response = message
            return converted | {"result": dict(_PLACEHOLDER_RESULT)}
        if message.has_error:
            return converted | {"id": message.id, "error": msgspec.json.decode(message.error)}
        # A late response to an abandoned call may be large, and the SDK would only discard it.
        return converted | {"result": msgspec.json.decode(message.result)} if len(message.result) < 1 << 20 else None

    def find_exchange(self, request_id: RequestId | None) -> Exchange | None:
        """Return the exchange of `request_id`, which some servers echo as a string."""
        is_digits = isinstance(request_id, str) and request_id.isascii() and request_id.isdecimal()
        return self.pending.get(int(str(request_id)[:20]) if is_digits else request_id)


async def parse_message(data: bytes) -> Message | None:
    """Return the JSON-RPC message in `data`, or None if there is none."""
    try:
        data.isascii() or data.decode()  # The decoder does not validate the strings that it skips.
        message = _decode_message(data)
    except ValueError, RecursionError:
        if b'"jsonrpc"' not in data:
            return None
        return await CallContext().run_cpu_bound(lambda: _recover_response(data), 10 * len(data))
    is_message = message.method or (message.is_response and (message.jsonrpc or _BARE_RESPONSE.match(data)))
    return message if is_message else None


def _recover_response(data: bytes) -> Message | None:
    """Return a response that has invalid JSON values, or that is beside a byte order mark or other output."""
    end = data.rfind(b"}") + 1
    for _, match in zip(range(_MAX_JSON_START_ATTEMPTS), _JSON_START.finditer(data), strict=False):
        candidate = data[match.start() : end]
        with suppress(ValueError, RecursionError):
            repaired = repair_json(candidate.decode(errors="replace"))
            try:
                message = _decode_message(repaired)
            except msgspec.DecodeError as error:  # The output that follows may itself end in a brace.
                message = _decode_message(
                    repaired[: int(str(error).partition("trailing characters (byte ")[2][:-1]) - 1]
                )
            message.was_repaired = repaired != candidate
            if message.is_response and message.jsonrpc:
                return message
    return None
