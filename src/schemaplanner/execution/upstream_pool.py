"""The upstreams of one router, and the event loop that their connections live on."""

import asyncio
import atexit
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import cached_property

import anyio

from schemaplanner.auth.redaction import MIN_DISTINCT_SECRET_LENGTH, SecretRedactor
from schemaplanner.auth.secrets import list_secrets
from schemaplanner.concurrency import BackgroundEventLoop, run_blocking_coroutine
from schemaplanner.config.connections import Api, Connection, McpServer, Unusable
from schemaplanner.errors import LoadError, UnavailableError
from schemaplanner.execution.upstream import STARTING, Upstream
from schemaplanner.logs import log_event, log_warning
from schemaplanner.model.results import Entry
from schemaplanner.model.specs import Effect, ToolSpec
from schemaplanner.transports.base import Transport
from schemaplanner.transports.python import PythonTransport

_STARTUP_WAIT_SECONDS = 3.0
_CALL_REFRESH_WAIT_SECONDS = 2.0
_SEARCH_REFRESH_WAIT_SECONDS = 0.5
_CHANGE_WAIT_SECONDS = 0.1


class UpstreamPool:
    def __init__(self, connections: Mapping[str, Connection | Transport]) -> None:
        self.event_loop = BackgroundEventLoop()
        self.is_closed = False
        secrets = {
            key: list_secrets(connection) if isinstance(connection, Api | McpServer) else set()
            for key, connection in connections.items()
        }
        # One source may return another's secret, for example by reading the config file.
        shared_secrets = {
            item for group in secrets.values() for item in group if len(item) >= MIN_DISTINCT_SECRET_LENGTH
        }
        self.redactor = SecretRedactor(shared_secrets)
        self.upstreams = {
            key: _create_upstream(key, connection, SecretRedactor(secrets[key] | shared_secrets))
            for key, connection in connections.items()
        }
        self.supervised = [upstream for upstream in self.upstreams.values() if upstream.unavailable_reason == STARTING]
        self._started_at = 0.0
        self._stop_event = asyncio.Event()
        self._supervisor: Future[None] | None = None

    def start(
        self,
        publish_tool: Callable[[ToolSpec], None],
        get_known_effects: Callable[[str], Mapping[str, Effect]],
        on_started: Callable[[], None],
        timeout: float,
    ) -> None:
        """Start the upstreams that list their own tools, and wait up to `timeout` seconds for them.

        `on_started` is called in a worker thread once none of them is still starting.
        """
        for upstream in self.upstreams.values():
            upstream.redactor.install_log_filter()
        if not self.supervised:
            on_started()
            return

        async def supervise() -> None:
            async with anyio.create_task_group() as tasks:
                for upstream in self.supervised:
                    tasks.start_soon(upstream.supervise, publish_tool, get_known_effects(upstream.key))
                tasks.start_soon(report_start)
                await self._stop_event.wait()
                tasks.cancel_scope.cancel()

        async def report_start() -> None:
            for upstream in self.supervised:
                await upstream.wait_until_ready(float("inf"), 0, 0)
            await anyio.to_thread.run_sync(on_started, abandon_on_cancel=True)
            started_event.set()

        async def wait_for_start() -> None:
            with anyio.move_on_after(timeout):
                await started_event.wait()

        started_event = asyncio.Event()
        self._started_at = time.monotonic()
        atexit.register(self.close)
        self._supervisor = self.event_loop.submit(supervise())
        try:
            self.event_loop.submit(wait_for_start()).result()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Close every transport. If this is interrupted, it runs again at exit."""
        self.is_closed = True
        if self._supervisor and not self._supervisor.done():
            self.event_loop.submit(self._request_stop())
            self._supervisor.result()
        for upstream in [*self.upstreams.values(), *filter(None, [vars(self).get("_default_http_upstream")])]:
            upstream.redactor.remove_log_filter()
            if upstream not in self.supervised:
                run_blocking_coroutine(upstream.transport.close())
        self.event_loop.close()
        atexit.unregister(self.close)

    def get_unavailable_reasons(self) -> dict[str, str]:
        return {key: item.unavailable_reason for key, item in self.upstreams.items() if item.unavailable_reason}

    def find_owner(self, endpoint_id: str) -> Upstream | None:
        """Return the upstream whose key starts `endpoint_id`, even if its tools are not known yet."""
        keys = [key for key in self.upstreams if endpoint_id.startswith((f"{key}.", f"{key}/"))]
        return self.upstreams[max(keys, key=len)] if keys else None

    def select_upstream(self, entry: Entry) -> Upstream:
        """Return the upstream that calls `entry`. A tool without a connection is called as its spec says."""
        upstream = self.upstreams.get(entry.tool)
        if upstream in self.supervised or (upstream and entry.spec.http):
            assert upstream
            return upstream
        return self._default_http_upstream if entry.spec.http else self._python_upstream

    async def wait_for_search(self, blocking: bool = False) -> None:
        """Wait briefly for the upstreams whose tool list is stale and, just after launch, for those that start."""

        async def wait_for_all() -> None:
            connect_timeout = self._started_at + _STARTUP_WAIT_SECONDS - time.monotonic()
            async with anyio.create_task_group() as tasks:
                for upstream in busy_upstreams:
                    # A list with a TTL of 0 is nearly always stale, so it is only refreshed for the next search.
                    expiry_timeout = _SEARCH_REFRESH_WAIT_SECONDS if upstream.transport.tools_ttl_seconds else 0
                    tasks.start_soon(upstream.wait_until_ready, connect_timeout, _CHANGE_WAIT_SECONDS, expiry_timeout)

        if busy_upstreams := [upstream for upstream in self.supervised if not upstream.is_ready]:
            await self.event_loop.run(wait_for_all(), blocking)

    async def wait_for_call(self, upstream: Upstream, timeout: float, blocking: bool) -> None:
        """Wait up to `timeout` seconds until `upstream` is connected and its tool list is fresh, or raise."""
        if not upstream.is_ready:
            connect_timeout = (
                min(_STARTUP_WAIT_SECONDS, timeout) if upstream.unavailable_reason == STARTING else timeout
            )
            wait = upstream.wait_until_ready(connect_timeout, timeout, min(_CALL_REFRESH_WAIT_SECONDS, timeout / 2))
            if not await self.event_loop.run(wait, blocking):
                raise UnavailableError(f"{upstream.key} has changed its tools, and did not list them in {timeout:g} s")
        upstream.check_available()

    @cached_property
    def _default_http_upstream(self) -> Upstream:
        return _create_upstream("", Api(), self.redactor)

    @cached_property
    def _python_upstream(self) -> Upstream:
        return Upstream("", PythonTransport(), Api(), self.redactor)

    async def _request_stop(self) -> None:
        self._stop_event.set()


def _create_upstream(key: str, connection: object, redactor: SecretRedactor) -> Upstream:
    # The transports are imported on demand, since the MCP SDK alone takes half a second.
    transport: Transport
    match connection:
        case McpServer():
            from schemaplanner.transports.mcp.transport import McpTransport

            transport = McpTransport(connection)
        case Api():
            from schemaplanner.transports.http.transport import HttpTransport

            transport = HttpTransport(connection)
        case Transport():
            transport = connection
        case Unusable():
            transport = Transport()
        case _:
            raise LoadError(f"connect[{key!r}] must be an Api, McpServer or Transport, not {type(connection).__name__}")
    upstream = Upstream(key, transport, connection if isinstance(connection, Api | McpServer) else Api(), redactor)
    if isinstance(connection, Unusable):
        upstream.unavailable_reason = connection.reason
        log_event("source", source=key, state="unusable", reason=connection.reason)
    elif not isinstance(connection, Api) or connection.openapi:
        upstream.mark_starting()
    elif connection.overlay:
        upstream.unavailable_reason = 'its "overlay" needs an "openapi"; otherwise give --overlay with the source'
    for warning in upstream.settings.warnings:
        log_warning("source", f"{key}: {warning}", source=key)
    return upstream
