"""The facade over a registry, its planner and the call pipeline."""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self

from schemaplanner.concurrency import run_blocking_coroutine
from schemaplanner.errors import ArgumentError, RegistryError
from schemaplanner.execution.lookup import EndpointLookup, get_stored_effects
from schemaplanner.execution.pipeline import CallPipeline
from schemaplanner.execution.policy import Approver, Policy
from schemaplanner.execution.truncation import validate_max_bytes
from schemaplanner.execution.upstream_pool import UpstreamPool
from schemaplanner.model.calls import CallResult
from schemaplanner.model.results import Plan
from schemaplanner.model.specs import ToolSpec
from schemaplanner.planning.planner import SchemaPlanner
from schemaplanner.registry.base import Registry
from schemaplanner.registry.layered import LayeredRegistry
from schemaplanner.registry.memory import ToolRegistry
from schemaplanner.sources.config import Connection, check_usable, read_config
from schemaplanner.transports.base import CallContext, Transport

MAX_TIMEOUT_SECONDS = 86_400


class Router:
    """Calls endpoints safely. It may be shared between threads and event loops; close it, or use it in `with`.

    `tools` is a registry, which is never written to, or tools. `connect` says how to reach each tool, by its key. Its
    servers start at once, concurrently, and the constructor waits up to `wait` seconds for their tools. Reads run;
    other endpoints need an `allow` pattern or `approve`; `deny` hides and refuses. `planner` wraps the router's own
    planner in another. `timeout` (seconds) and `max_bytes` bound each call and each result.
    """

    def __init__(
        self,
        tools: Registry | Iterable[ToolSpec] = (),
        *,
        connect: Mapping[str, Connection | Transport] | None = None,
        allow: Iterable[str] = (),
        deny: Iterable[str] = (),
        approve: Approver | None = None,
        planner: Callable[[SchemaPlanner], Any] | None = None,
        timeout: float = 60.0,
        max_bytes: int | None = None,
        wait: float = 10.0,
    ) -> None:
        if not (isinstance(timeout, int | float) and 0 < timeout <= MAX_TIMEOUT_SECONDS):
            raise ArgumentError(f"timeout is {timeout!r}; give seconds, above 0 and at most {MAX_TIMEOUT_SECONDS:,}")
        self._max_bytes = validate_max_bytes(max_bytes)
        self.pool = UpstreamPool(connect or {})
        catalog: Any = [tools] if isinstance(tools, ToolSpec) else tools
        live_registry = ToolRegistry(() if hasattr(catalog, "version") else catalog)
        self.registry: Registry = catalog if hasattr(catalog, "version") else live_registry
        get_known_effects = partial(get_stored_effects, self.registry)
        if self.registry is not live_registry and self.pool.supervised:
            if not isinstance(catalog, Registry):
                raise RegistryError("servers can be added only to a ToolRegistry or a stored registry")
            self.registry = LayeredRegistry(catalog, live_registry)
        policy = Policy(allow, deny)
        self.lookup = EndpointLookup(self.registry, self.pool, policy, timeout)
        self.pipeline = CallPipeline(self.pool, self.lookup, policy, approve)
        self.planner: SchemaPlanner = planner(self.lookup.planner) if planner else self.lookup.planner
        publish_tool = partial(_publish_tool, live_registry)
        self.pool.start(publish_tool, get_known_effects, self.lookup.report_unmatched_deny_patterns, wait)

    @classmethod
    def from_config(
        cls, path: str | os.PathLike[str], tools: Registry | Iterable[ToolSpec] = (), **options: Any
    ) -> Self:
        """Return a router for the servers and APIs of an MCP client's config file. `options` are those of `Router`."""
        connect = read_config(path) | dict(options.pop("connect", None) or {})
        check_usable(connect)
        return cls(tools, connect=connect, **options)

    def call(
        self,
        endpoint_id: str,
        arguments: Mapping[str, Any] | None = None,
        fields: Sequence[str] = (),
        *,
        max_bytes: int | None = None,
        read_only: bool = False,
    ) -> CallResult:
        """Check and run one call, keeping only `fields` of its response. `read_only` refuses all but reads."""
        context = self._create_context(max_bytes, blocking=True, read_only=read_only)
        return run_blocking_coroutine(self.pipeline.call(endpoint_id, arguments, fields, context))

    async def acall(
        self,
        endpoint_id: str,
        arguments: Mapping[str, Any] | None = None,
        fields: Sequence[str] = (),
        *,
        max_bytes: int | None = None,
        read_only: bool = False,
    ) -> CallResult:
        return await self.pipeline.call(
            endpoint_id, arguments, fields, self._create_context(max_bytes, read_only=read_only)
        )

    def execute(self, plan: Plan) -> list[CallResult]:
        """Run the calls of `plan` in order. None runs unless all pass their checks."""
        return run_blocking_coroutine(self.pipeline.execute(plan, self._create_context(blocking=True)))

    async def aexecute(self, plan: Plan) -> list[CallResult]:
        return await self.pipeline.execute(plan, self._create_context())

    def unavailable(self) -> dict[str, str]:
        """Return the configured tools that cannot be called now, each with the reason or `starting`."""
        return self.pool.get_unavailable_reasons()

    def close(self) -> None:
        """End all sessions and child processes."""
        self.pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await asyncio.to_thread(self.close)

    def _create_context(self, max_bytes: int | None = None, **options: Any) -> CallContext:
        return CallContext(max_bytes=validate_max_bytes(max_bytes) or self._max_bytes, **options)


def _publish_tool(registry: ToolRegistry, tool: ToolSpec) -> None:
    """Register `tool` unless it is unchanged, so that a restart leaves the version, and the index, as they are."""
    if registry.changes().tools.get(tool.key) != tool:
        registry.register(tool, replace=True)
