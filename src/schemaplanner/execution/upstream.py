"""One configured upstream: connecting, keeping its tool list fresh, and reconnecting with backoff."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping

import anyio

from schemaplanner.auth.redaction import SecretRedactor
from schemaplanner.config.connections import Api, McpServer
from schemaplanner.errors import UnavailableError
from schemaplanner.execution.definitions import DefinitionTracker
from schemaplanner.formatting import format_cause, format_single_line
from schemaplanner.logs import log_event
from schemaplanner.model.results import Entry, iterate_entries
from schemaplanner.model.specs import Effect, ToolSpec
from schemaplanner.transports.base import Transport

STARTING = "starting"
RESTARTING = "restarting"
_INITIAL_BACKOFF_SECONDS = 1.0
_MAX_BACKOFF_SECONDS = 30.0
_STABLE_UPTIME_SECONDS = 10.0
_MIN_REFRESH_INTERVAL_SECONDS = 0.02
_MIN_POLL_INTERVAL_SECONDS = 1.0
_ZERO_TTL_POLL_INTERVAL_SECONDS = 60.0
# A list with a TTL of 0, which is the SDKs' default, is reused for this multiple of the time that fetching it took.
_ZERO_TTL_COST_RATIO = 20
_MAX_ZERO_TTL_SECONDS = 1.0


class Upstream:
    """A transport with its settings and its state. The coroutines run on the router's event loop."""

    def __init__(self, key: str, transport: Transport, settings: Api | McpServer, redactor: SecretRedactor) -> None:
        self.key, self.transport, self.settings, self.redactor = key, transport, settings, redactor
        self.unavailable_reason: str | None = None
        self.entries: dict[str, Entry] | None = None
        """Its endpoints by id, if it lists its own."""
        self._expires_at = math.inf
        self._is_connecting = False
        self._disconnect_reason: str | None = None
        self._wake_event = asyncio.Event()
        self._state_event = asyncio.Event()
        self.change_count = self._listed_change_count = 0
        self._refresh_failed = False
        self._refresh_started_at: float | None = None
        transport.redactor = redactor
        transport.on_tools_changed, transport.on_disconnected = self._request_refresh, self._report_disconnect

    @property
    def is_ready(self) -> bool:
        """False while waiting is worthwhile: during a start or a restart, or while its tool list is stale."""
        if self.unavailable_reason is not None:
            return not self._is_connecting
        is_fresh = self._listed_change_count == self.change_count and time.monotonic() < self._expires_at
        return is_fresh or self._refresh_failed

    def mark_starting(self) -> None:
        self.unavailable_reason, self._is_connecting = STARTING, True

    def check_available(self) -> None:
        if self.unavailable_reason is not None:
            raise UnavailableError(f"{self.key} is unavailable: {self.unavailable_reason}")

    async def wait_until_ready(self, connect_timeout: float, change_timeout: float, expiry_timeout: float) -> bool:
        """Wait for the connection, for every change that was announced so far, and for an expired list's successor.

        `expiry_timeout` counts from the start of the refresh, so that a slow one delays only the first callers.
        Returns False if an announced change is still not listed.
        """
        called_at, change_count = time.monotonic(), self.change_count
        if self.unavailable_reason is None and called_at >= self._expires_at and self._refresh_started_at is None:
            self._wake_event.set()
        while not self.is_ready:
            is_change_pending = not self._is_connecting and self._listed_change_count < change_count
            if self._is_connecting or is_change_pending:
                deadline = called_at + (change_timeout if is_change_pending else connect_timeout)
            elif self._expires_at <= called_at:
                deadline = min(self._refresh_started_at or called_at, called_at) + expiry_timeout
            else:
                break
            with anyio.move_on_after(deadline - time.monotonic()) as scope:
                await self._state_event.wait()
            if scope.cancelled_caught:
                return not is_change_pending
        return True

    async def supervise(self, publish_tool: Callable[[ToolSpec], None], known_effects: Mapping[str, Effect]) -> None:
        """Keep the upstream connected until cancelled, and pass each version of its tool to `publish_tool`."""
        tracker = DefinitionTracker(self.key, self.settings, known_effects)
        backoff_seconds = 0.0
        while True:
            connected_at = time.monotonic()
            try:
                await self._follow_tool_list(lambda tool: self._publish(tracker.accept_tool(tool), publish_tool))
            except Exception as error:
                reason = self._format_reason(error)
                was_connected = self._disconnect_reason is not None
                if was_connected and time.monotonic() - connected_at > _STABLE_UPTIME_SECONDS:
                    backoff_seconds = 0.0
                if reason != self.unavailable_reason:
                    log_event("source", source=self.key, state="down", reason=reason)
                if not was_connected or backoff_seconds > _INITIAL_BACKOFF_SECONDS:  # Too long for callers to wait.
                    self.unavailable_reason, self._is_connecting = reason, False
                    backoff_seconds = max(backoff_seconds, _INITIAL_BACKOFF_SECONDS)
                    self._notify_waiters()
            finally:
                with anyio.CancelScope(shield=True):
                    await self.transport.close()
            await anyio.sleep(backoff_seconds)
            backoff_seconds = min(max(2 * backoff_seconds, _INITIAL_BACKOFF_SECONDS / 4), _MAX_BACKOFF_SECONDS)

    async def _follow_tool_list(self, publish_tool: Callable[[ToolSpec], None]) -> None:
        """List the tools now and whenever they may have changed. Raises when the connection fails or ends."""
        self._disconnect_reason, previous_tool, backoff_seconds = None, None, _INITIAL_BACKOFF_SECONDS / 4
        is_connected = False
        while self._disconnect_reason is None:
            self._wake_event.clear()
            started_at = self._refresh_started_at = time.monotonic()
            change_count = self.change_count
            try:
                tool = await self.transport.list_tools()
                if tool is not None and tool is not previous_tool:
                    await anyio.to_thread.run_sync(publish_tool, tool, abandon_on_cancel=True)
            except Exception as error:
                if not is_connected:
                    self._disconnect_reason = None
                    raise
                # The calls in flight and the previous definitions are unaffected.
                if not self._refresh_failed and self._disconnect_reason is None:
                    log_event("source", source=self.key, state="stale", reason=self._format_reason(error))
                self._refresh_failed, poll_interval = True, backoff_seconds
                backoff_seconds = min(2 * backoff_seconds, _MAX_BACKOFF_SECONDS)
            else:
                previous_tool, is_connected, backoff_seconds = tool, True, _INITIAL_BACKOFF_SECONDS / 4
                self._listed_change_count, self._refresh_failed = change_count, False
                poll_interval = self._set_expiry(time.monotonic() - started_at)
                if self.unavailable_reason is not None and self._disconnect_reason is None:
                    self.unavailable_reason, self._is_connecting = None, False
                    details = {"endpoints": len(tool.endpoints), "warnings": tool.warnings[:5]} if tool else {}
                    log_event("source", source=self.key, state="ready", **details)
            self._refresh_started_at = None
            self._notify_waiters()
            await anyio.sleep(_MIN_REFRESH_INTERVAL_SECONDS if self._wake_event.is_set() else 0)
            with anyio.move_on_after(poll_interval):
                await self._wake_event.wait()
        raise UnavailableError(self._disconnect_reason)

    def _set_expiry(self, list_seconds: float) -> float:
        """Record when the tool list becomes stale, and return the seconds until it is fetched again unasked."""
        ttl_seconds = self.transport.tools_ttl_seconds
        if ttl_seconds is None:
            self._expires_at = math.inf
            return math.inf
        lifetime = ttl_seconds or min(_ZERO_TTL_COST_RATIO * list_seconds, _MAX_ZERO_TTL_SECONDS)
        self._expires_at = time.monotonic() + lifetime
        return max(ttl_seconds, _MIN_POLL_INTERVAL_SECONDS) if ttl_seconds else _ZERO_TTL_POLL_INTERVAL_SECONDS

    def _publish(self, tool: ToolSpec, publish_tool: Callable[[ToolSpec], None]) -> None:
        publish_tool(tool)
        self.entries = {entry.id: entry for entry in iterate_entries(tool)}

    def _request_refresh(self) -> None:
        self.change_count += 1
        self._wake_event.set()

    def _report_disconnect(self, reason: str) -> None:
        self._disconnect_reason = reason
        self.unavailable_reason, self._is_connecting = RESTARTING, True
        self._wake_event.set()

    def _notify_waiters(self) -> None:
        self._state_event.set()
        self._state_event = asyncio.Event()

    def _format_reason(self, error: Exception) -> str:
        return format_single_line(self.redactor.redact_text(format_cause(error)), 520)
