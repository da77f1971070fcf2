"""Listing and calling the tools of one MCP server."""

import time
from contextlib import suppress
from typing import Any

import anyio
import msgspec
from mcp.shared.inbound import find_invalid_x_mcp_header, mcp_param_headers, x_mcp_header_map
from mcp.types import METHOD_NOT_FOUND
from msgspec import Raw, Struct
from msgspec.structs import replace

from schemaplanner.auth.secrets import find_secrets
from schemaplanner.config.connections import McpServer
from schemaplanner.documents.reading import parse_document
from schemaplanner.errors import UnavailableError, UpstreamError, build_no_response_error
from schemaplanner.formatting import format_single_line
from schemaplanner.model.calls import REPAIRED_JSON_WARNING, CallResult
from schemaplanner.model.results import Entry
from schemaplanner.model.specs import ToolSpec
from schemaplanner.network import NOT_SENT_ERRORS
from schemaplanner.sources.function_definitions import build_tool_from_definitions
from schemaplanner.transports.base import CallContext, SessionLostError, Transport
from schemaplanner.transports.mcp.exchanges import Exchange
from schemaplanner.transports.mcp.http import run_headers_helper
from schemaplanner.transports.mcp.results import build_exchange_error, convert_tool_result, format_exchange_failure
from schemaplanner.transports.mcp.session import HandshakeMode, McpSession

_MAX_LIST_PAGES = 10_000
_MAX_ROUND_TRIPS = 10
_ROUND_TRIP_BACKOFF_SECONDS = 0.1
_SESSION_PROBE_TIMEOUT_SECONDS = 2.0


class _ToolPage(Struct, rename="camel"):
    tools: list[Raw] | None = None
    next_cursor: str | int | None = None
    ttl_ms: float | None = None


class _ResultHeader(Struct, rename="camel"):
    """The members of a `tools/call` result that say whether it is the final one."""

    result_type: Any = None
    request_state: Any = None
    input_requests: Any = None
    task: Any = None
    is_error: Any = False


class McpTransport(Transport):
    def __init__(self, server: McpServer) -> None:
        self._server = server
        self._mode: HandshakeMode = "sse" if server.type == "sse" else "auto"
        self._session: McpSession | None = None
        self._has_listed = False
        self._raw_definitions: list[Raw] = []
        self._tool: ToolSpec | None = None
        self._task_tool_names: set[str] = set()
        self._header_maps: dict[str, dict[tuple[str, ...], str]] = {}

    async def list_tools(self) -> ToolSpec:
        timeout = self._server.startup_timeout_sec
        try:
            with anyio.fail_after(timeout):
                session = self._session or await self._connect()
                raw_definitions = await self._fetch_definitions(session)
        except (TimeoutError, ConnectionError, ValueError) as error:
            cause = str(error) or f"no answer within {timeout:g} s{'' if self._has_listed else ' of its start'}"
            # Once a server has had calls, its standard error may hold their arguments.
            stdio = self._session.stdio if self._session and not self._has_listed else None
            stderr = self.redactor.redact_text(stdio.stderr_tail.decode(errors="replace")) if stdio else ""
            cause = format_single_line(self.redactor.redact_text(cause), 200)
            raise UnavailableError(f"{cause}: {' '.join(stderr.split())[-300:]}" if stderr.strip() else cause) from None
        if self._tool is None or raw_definitions != self._raw_definitions:
            definition_bytes = sum(map(len, raw_definitions))
            # Building specs takes about ten times as long as decoding a result of the same size.
            await CallContext().run_cpu_bound(lambda: self._load_definitions(raw_definitions), 10 * definition_bytes)
        if session.end_reason:  # It ended while the definitions were loaded.
            raise UnavailableError(session.end_reason)
        self._has_listed = True
        assert self._tool
        return self._tool

    async def call_tool(self, entry: Entry, arguments: dict[str, Any], context: CallContext) -> CallResult:
        session = self._session
        if session is None or session.end_reason:
            raise SessionLostError(f"{entry.id} was not run: {entry.tool} is restarting; call it again")
        with anyio.move_on_after(context.remaining_seconds):
            try:
                exchange, header = await self._run_round_trips(session, entry, arguments)
                assert exchange.response
                raw_result = exchange.response.result
                result = await context.run_cpu_bound(lambda: convert_tool_result(entry.id, raw_result), len(raw_result))
            except (ValueError, RecursionError) as error:
                cause = f"the server's answer is malformed: {format_single_line(str(error), 200)}"
                raise build_no_response_error(entry.id, entry.spec.effect, cause) from None
            result.warnings += [REPAIRED_JSON_WARNING] if exchange.response.was_repaired else []
            if header.is_error in (True, "true"):
                raise UpstreamError(f"{entry.id} failed", result=result)
            return result
        raise context.build_timeout_error(entry)

    async def close(self) -> None:
        session, self._session, self._has_listed = self._session, None, False
        if session:
            await session.close()

    async def _connect(self) -> McpSession:
        server = self._server
        if server.headers_helper and server.url:
            headers = await run_headers_helper(server)
            self.redactor.add_secrets(find_secrets(headers.items()))
            server = replace(server, headers={**server.headers, **headers})
        mode, first_reason = self._mode, None
        while True:
            session = self._session = McpSession(server, mode, self.on_tools_changed, self._report_end)
            if await session.open():
                self._mode = mode
                return session
            if (fallback_mode := session.get_fallback_mode()) is None:
                # The SSE transport's own failure says little if the server does not use that transport.
                raise ConnectionError(first_reason if mode == "sse" and first_reason else session.end_reason)
            await session.close()
            mode, first_reason = fallback_mode, session.end_reason

    def _report_end(self, reason: str) -> None:
        if self._has_listed:
            self.on_disconnected(reason)

    async def _send_request(self, session: McpSession, method: str, exchange: Exchange) -> Raw | None:
        """Return the raw result, or None if `exchange` failed. End the session if the failure shows that it is over."""
        await session.send_request(method, exchange)
        if exchange.response and not exchange.response.has_error:
            return exchange.response.result
        # The protocol has 404 for a lost session. Many servers answer 400, which a valid `tools/list` never gets.
        if _get_session_status(exchange) in ((400, 404) if method == "tools/list" else (404,)):
            session.end("the server lost the session")
        elif isinstance(exchange.failure, NOT_SENT_ERRORS) and not session.exchanges.pending:
            session.end(format_exchange_failure(exchange))
        return None

    async def _fetch_definitions(self, session: McpSession) -> list[Raw]:
        raw_definitions: list[Raw] = []
        cursors: dict[str | int | None, None] = {}
        cursor, ttls_ms, started_at = None, [], time.monotonic()
        while cursor not in cursors and len(cursors) < _MAX_LIST_PAGES:
            cursors[cursor] = None
            exchange = Exchange({} if cursor is None else {"cursor": cursor})
            if (raw_page := await self._send_request(session, "tools/list", exchange)) is None:
                if not self._has_listed and _get_error_code(exchange) == METHOD_NOT_FOUND:
                    break  # A server of prompts or resources has no tools.
                raise ConnectionError(session.end_reason or format_exchange_failure(exchange))
            page = msgspec.json.decode(raw_page, type=_ToolPage, strict=False)
            raw_definitions += page.tools or ()
            ttls_ms += [] if page.ttl_ms is None else [page.ttl_ms]
            cursor = page.next_cursor
        self.tools_ttl_seconds = max(min(ttls_ms) / 1000 - (time.monotonic() - started_at), 0) if ttls_ms else None
        return raw_definitions

    def _load_definitions(self, raw_definitions: list[Raw]) -> None:
        document = parse_document(b"[%s]" % b",".join(raw_definitions), "its tool list")
        definitions = [item for item in document if isinstance(item, dict)]
        task_tool_names, header_maps, warnings = set(), {}, []
        for definition in list(definitions):
            name, input_schema = str(definition.get("name")), definition.get("inputSchema")
            if (
                isinstance(execution := definition.get("execution"), dict)
                and execution.get("taskSupport") == "required"
            ):
                task_tool_names.add(name)
            if self._server.url and self._session and self._session.is_modern:
                if problem := find_invalid_x_mcp_header(input_schema):  # The protocol has clients exclude such a tool.
                    definitions.remove(definition)
                    warnings.append(f"{name}: skipped: its x-mcp-header is invalid: {problem}")
                else:
                    header_maps[name] = x_mcp_header_map(input_schema)
        tool = build_tool_from_definitions("mcp", definitions)
        self._tool, self._raw_definitions = replace(tool, warnings=(*tool.warnings, *warnings)), raw_definitions
        self._task_tool_names, self._header_maps = task_tool_names, header_maps

    async def _run_round_trips(
        self, session: McpSession, entry: Entry, arguments: dict[str, Any]
    ) -> tuple[Exchange, _ResultHeader]:
        """Return the exchange that holds the final result of the call."""
        name = entry.spec.name
        params: dict[str, Any] = {"name": name, "arguments": arguments}
        params |= {"task": {}} if name in self._task_tool_names else {}
        headers = mcp_param_headers(header_map, arguments) if (header_map := self._header_maps.get(name)) else None
        for round_trip in range(_MAX_ROUND_TRIPS):
            exchange = Exchange(params, headers)
            if (raw_result := await self._send_request(session, "tools/call", exchange)) is None:
                error = build_exchange_error(entry, exchange, self.redactor)
                if round_trip and isinstance(error, UnavailableError):
                    raise build_no_response_error(entry.id, entry.spec.effect, format_exchange_failure(exchange))
                if not round_trip and await self._was_session_lost(session, entry, exchange):
                    raise SessionLostError(f"{entry.id} was not run: {entry.tool} had restarted; call it again")
                raise error
            header = msgspec.json.decode(raw_result, type=_ResultHeader)
            if "task" in params and isinstance(header.task, dict):
                return await self._fetch_task_result(session, entry, header.task.get("taskId"))
            if header.result_type != "input_required":
                return exchange, header
            if header.input_requests:
                raise UpstreamError(f"{entry.id} failed: it asks the client for input, which cannot be given here")
            params = params | {"requestState": header.request_state}
            await anyio.sleep(_ROUND_TRIP_BACKOFF_SECONDS)
        raise build_no_response_error(entry.id, entry.spec.effect, f"no result after {_MAX_ROUND_TRIPS} round trips")

    async def _was_session_lost(self, session: McpSession, entry: Entry, exchange: Exchange) -> bool:
        """Return whether a call may be sent again in a new session. After a 400, that is safe only for a read."""
        status = _get_session_status(exchange)
        if status == 400:
            with anyio.move_on_after(_SESSION_PROBE_TIMEOUT_SECONDS):
                await self._send_request(session, "tools/list", Exchange({}))
        return status == 404 or (status == 400 and bool(session.end_reason) and entry.spec.effect == "read")

    async def _fetch_task_result(
        self, session: McpSession, entry: Entry, task_id: object
    ) -> tuple[Exchange, _ResultHeader]:
        """Wait for a tool that runs only as a task (revision 2025-11-25)."""
        exchange = Exchange({"taskId": task_id})
        try:
            raw_result = await self._send_request(session, "tasks/result", exchange)
        except anyio.get_cancelled_exc_class():
            with anyio.move_on_after(1, shield=True):
                await session.send_request("tasks/cancel", Exchange({"taskId": task_id}))
            raise
        if raw_result is None:
            cause = format_single_line(self.redactor.redact_text(format_exchange_failure(exchange)))
            raise build_no_response_error(entry.id, entry.spec.effect, f"its task gave no result: {cause}")
        return exchange, msgspec.json.decode(raw_result, type=_ResultHeader)


def _get_session_status(exchange: Exchange) -> int | None:
    """Return the HTTP status of `exchange` if its request carried a session id."""
    response = exchange.http_response
    return response.status_code if response and "mcp-session-id" in response.request.headers else None


def _get_error_code(exchange: Exchange) -> object:
    with suppress(ValueError):
        return msgspec.json.decode(exchange.response.error, type=dict).get("code") if exchange.response else None
    return None
