"""From the id that a caller gives to the endpoint as it is defined now."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping

from schemaplanner.concurrency import WorkerPool
from schemaplanner.config.connections import Api
from schemaplanner.errors import PlanningError, UnavailableError, UnknownToolError
from schemaplanner.execution.policy import Policy
from schemaplanner.execution.upstream_pool import UpstreamPool
from schemaplanner.formatting import format_name_list, truncate_text
from schemaplanner.logs import log_warning
from schemaplanner.model.results import Entry
from schemaplanner.model.specs import Effect
from schemaplanner.planning.planner import SchemaPlanner
from schemaplanner.registry.base import Registry, ToolSource
from schemaplanner.transports.base import CallContext

_index_workers = WorkerPool(max_threads=4)


class EndpointLookup:
    """`planner` ranks the endpoints of `registry` that the policy and the connections' filters leave visible."""

    def __init__(self, registry: ToolSource, pool: UpstreamPool, policy: Policy, timeout: float) -> None:
        self._registry, self._pool, self._policy, self._timeout = registry, pool, policy, timeout
        has_filters = any(upstream.settings.has_tool_filters for upstream in pool.upstreams.values())
        self.planner = SchemaPlanner(
            registry, visible=self._is_visible if policy.deny_patterns or has_filters else None
        )
        self._indexed_version: int | None = None
        self._unmatched_keys = {
            key
            for key, upstream in pool.upstreams.items()
            if isinstance(upstream.settings, Api) and upstream.unavailable_reason is None
        }

    async def find_entry(
        self, name: str, context: CallContext, on_resolved: Callable[[str], None] = lambda endpoint_id: None
    ) -> Entry:
        """Return the endpoint with the id or unique name `name`, and start the deadline of `context`.

        `on_resolved` gets the id as soon as it is known to be one, even if the endpoint is denied or unavailable.
        """
        if self._pool.is_closed:
            raise UnavailableError("the router is closed")
        upstream = self._pool.find_owner(name)
        if upstream:
            name = f"{upstream.key}.{name[len(upstream.key) + 1 :]}"
        if upstream or not self._policy.is_visible(name):
            on_resolved(truncate_text(self._pool.redactor.redact_text(name), 200))
        self._policy.check_visible(name)
        timeout = context.timeout or (upstream and upstream.settings.tool_timeout_sec) or self._timeout
        context.timeout, context.deadline = timeout, time.monotonic() + timeout
        if upstream:
            await self._pool.wait_for_call(upstream, timeout, context.blocking)
            if upstream.entries and (entry := upstream.entries.get(name)):  # This needs no index.
                return entry
        elif not self._is_registered(name):
            await self._pool.wait_for_search(context.blocking)
        entry = await self._search_entry(name, context.blocking, names_outages=upstream is None)
        if entry.id != name:
            context.timeout = 0
            return await self.find_entry(entry.id, context, on_resolved)
        on_resolved(entry.id)
        return entry

    def check_connection_keys(self, entry: Entry) -> None:
        """Refuse an API without a connection while some connection names no tool, since its key may be mistyped."""
        if self._unmatched_keys and entry.spec.http and entry.tool not in self._pool.upstreams:
            self._unmatched_keys.difference_update(_list_tool_keys(self._registry))
            if self._unmatched_keys:
                raise UnavailableError(
                    f"{entry.id} was not called: {entry.tool!r} has no connection, and the one for "
                    f"{format_name_list(self._unmatched_keys)} names no tool; "
                    'correct its key, give it an "openapi", or remove it'
                )

    def report_unmatched_deny_patterns(self) -> None:
        """Log each deny pattern that matches no endpoint, unless it names a source whose tools are unknown."""
        unlisted_prefixes = tuple(f"{key.lower()}." for key in self._pool.get_unavailable_reasons())
        for pattern in self._policy.find_unmatched_deny_patterns(self._iterate_endpoint_ids()):
            if not f"{pattern.lower()}.".startswith(unlisted_prefixes):
                log_warning("policy", f"the deny pattern {pattern!r} matches no endpoint", pattern=pattern)

    async def _search_entry(self, name: str, blocking: bool, names_outages: bool) -> Entry:
        version = self._registry.version
        try:
            # After a change, the planner first updates its index.
            is_quick = blocking or version == self._indexed_version
            entry = self.planner.entry(name) if is_quick else await _index_workers.run(lambda: self.planner.entry(name))
        except PlanningError as error:
            outages = format_unavailable_upstreams(self._pool.get_unavailable_reasons()) if names_outages else ""
            raise PlanningError(f"{error}{outages}") from None
        self._indexed_version = version
        return entry

    def _is_registered(self, name: str) -> bool:
        """Return whether `name` starts with the key of a registered tool, so that no upstream can be meant."""
        return not self._pool.supervised or name.rpartition(".")[0] in _list_tool_keys(self._registry)

    def _is_visible(self, endpoint_id: str) -> bool:
        upstream = self._pool.find_owner(endpoint_id)
        is_enabled = upstream is None or upstream.settings.is_tool_enabled(endpoint_id[len(upstream.key) + 1 :])
        return is_enabled and self._policy.is_visible(endpoint_id)

    def _iterate_endpoint_ids(self) -> Iterator[str]:
        if isinstance(self._registry, Registry):
            for key in self._registry.list_tool_keys():
                yield from (f"{key}.{name}" for name in self._registry.list_endpoint_names(key))
        else:
            yield from (f"{tool.key}.{spec.name}" for tool in self._registry.tools() for spec in tool.endpoints)


def get_stored_effects(registry: ToolSource, key: str) -> Mapping[str, Effect]:
    """Return the effects that `registry` states for the endpoints of the tool `key`."""
    try:
        endpoints = registry.get(key).endpoints if isinstance(registry, Registry) else ()
    except UnknownToolError:
        return {}
    return {spec.name: spec.effect for spec in endpoints if spec.effect != "unknown"}


def format_unavailable_upstreams(reasons: Mapping[str, str]) -> str:
    """Return the end of a message about an unknown name, which may only be unknown because its source is down."""
    return "".join(f"; {key} is unavailable: {reason}" for key, reason in reasons.items())


def _list_tool_keys(registry: ToolSource) -> Collection[str]:
    return registry.list_tool_keys() if isinstance(registry, Registry) else [tool.key for tool in registry.tools()]
