"""The gateway's four tools, apart from any transport."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from schemaplanner.concurrency import WorkerPool
from schemaplanner.describe import describe
from schemaplanner.errors import ArgumentError, PlanningError, SchemaPlannerError
from schemaplanner.execution.lookup import format_unavailable_upstreams
from schemaplanner.execution.truncation import validate_max_bytes
from schemaplanner.formatting import format_name_list, format_single_line
from schemaplanner.gateway.tools import (
    DEFINITIONS,
    MAX_HITS,
    CallRequest,
    DescribeRequest,
    SearchRequest,
    parse_request,
)
from schemaplanner.json_codec import encode_json, format_json
from schemaplanner.model.calls import CallResult, Media
from schemaplanner.model.results import Entry, Plan, PlanRequest
from schemaplanner.planning.planner import SchemaPlanner
from schemaplanner.router import Router
from schemaplanner.transports.base import CallContext

DEFAULT_MAX_BYTES = 16_000
_MAX_UNAVAILABLE_SOURCES = 40
_MAX_REQUIRED_NAMES = 12
_MAX_INLINE_QUERY_LENGTH = 200
_NOT_CONFIDENT_NOTE = "No tool clearly matches. Try other words, or give only `source` to list one of `sources`."


class Reply(Struct, frozen=True):
    """What one of the four tools answers."""

    parts: Sequence[str]
    """The answer, then any notes on it."""
    is_error: bool = False
    data: Any = None
    media: Sequence[Media] = ()
    result: CallResult | None = None
    """The result of a call, also if the tool reported an error."""

    @property
    def text(self) -> str:
        return "\n".join(self.parts)


class Toolbox:
    """Four fixed tools over a router. No reply's text is longer than `max_bytes`."""

    definitions: Sequence[Mapping[str, Any]] = DEFINITIONS

    def __init__(self, router: Router, max_bytes: int = DEFAULT_MAX_BYTES) -> None:
        self.router, self.max_bytes = router, validate_max_bytes(max_bytes) or DEFAULT_MAX_BYTES
        self._indexed_version: int | None = None
        self._workers = WorkerPool(max_threads=2)
        self._long_query_workers = WorkerPool(max_threads=1)  # They wait for each other, and delay nothing else.

    async def dispatch(self, name: str, arguments: Mapping[str, Any] | str | bytes | None) -> Reply:
        """Run one of the four tools. A failure is a reply that says how to recover, not an exception."""
        try:
            if name in ("call_read_tool", "call_write_tool"):
                result = await self.call(parse_request(arguments, CallRequest), read_only=name == "call_read_tool")
                return Reply(result.format_parts("call_read_tool"), False, result.data, result.media, result)
            if name == "search_tools":
                data = await self.search(parse_request(arguments, SearchRequest))
            elif name == "describe_tool":
                data = await self.describe(parse_request(arguments, DescribeRequest))
            else:
                names = format_name_list(definition["name"] for definition in self.definitions)
                raise ArgumentError(f"no tool is named {name!r:.200}; the tools are: {names}")
            return Reply([format_json(data)], data=data)
        except (SchemaPlannerError, UnicodeError) as error:
            if (failed := getattr(error, "result", None)) and (failed.data or failed.message or failed.media):
                return Reply(failed.format_parts("call_read_tool"), True, failed.data, failed.media, failed)
            return Reply([str(error).encode(errors="replace")[: self.max_bytes].decode(errors="ignore")], is_error=True)

    async def call(self, request: CallRequest, read_only: bool = False) -> CallResult:
        arguments, fields = request.arguments, request.fields
        arguments = parse_request(arguments, dict[str, Any]) if isinstance(arguments, str) else arguments
        fields = parse_request(fields, list[str]) if fields[:1] == "[" else fields
        return await self.router.acall(request.id, arguments, fields, max_bytes=self.max_bytes, read_only=read_only)

    async def describe(self, request: DescribeRequest) -> dict[str, Any]:
        entry = self._hide_provided_parameters(await self.router.lookup.find_entry(request.id, CallContext()))
        description = await self._workers.run(
            lambda: describe(entry, self.max_bytes // 2, under=request.under), inline=not entry.spec.definitions
        )
        return self._redact(description)

    async def search(self, request: SearchRequest) -> dict[str, Any]:
        return await self._run_planner(lambda: self._search(request), len(request.query) + request.offset)

    async def plan(self, request: PlanRequest) -> Plan:
        size = sum(map(len, [request.query, *request.concepts, *request.arguments, *request.preferred_endpoints]))
        return await self._run_planner(lambda: self.router.planner.plan(request), size + 20 * request.max_calls)

    async def _run_planner[T](self, function: Callable[[], T], request_size: int) -> T:
        """A short lookup is quicker than a change of threads. Indexing, embedding and long queries are not."""
        await self.router.pool.wait_for_search()
        version = self.router.registry.version
        is_long = request_size > _MAX_INLINE_QUERY_LENGTH
        is_quick = version == self._indexed_version and isinstance(self.router.planner, SchemaPlanner) and not is_long
        workers = self._long_query_workers if request_size > 10 * _MAX_INLINE_QUERY_LENGTH else self._workers
        result = await workers.run(function, inline=is_quick)
        self._indexed_version = version
        return result

    def _search(self, request: SearchRequest) -> dict[str, Any]:
        unavailable = self.router.unavailable()
        try:
            entries, summary = self._find_entries(request)
        except PlanningError as error:
            raise PlanningError(f"{error}{format_unavailable_upstreams(unavailable)}") from None
        reply: dict[str, Any] = {"hits": [], **summary}
        if unavailable:
            max_length = min(max(self.max_bytes // 8 // len(unavailable), 20), 300)
            reply["unavailable"] = {
                key: format_single_line(reason, max_length)
                for key, reason in list(unavailable.items())[:_MAX_UNAVAILABLE_SOURCES]
            }
        if not reply.get("confident", request.source):
            offset = 0 if request.query.strip() else request.offset
            reply |= _summarize_sources(self.router.planner.sources(), offset, self.max_bytes // 16)
        remaining_bytes = self.max_bytes - len(encode_json(reply)) - len(',"next_offset":1000000')
        for entry in entries:
            hit = _summarize_entry(self._hide_provided_parameters(entry))
            remaining_bytes -= len(encode_json(hit)) + 1
            if remaining_bytes < 0 and reply["hits"]:
                break
            reply["hits"].append(hit)
        if (next_offset := request.offset + len(reply["hits"])) < reply["total"]:
            reply["next_offset"] = next_offset
        return self._redact(reply)

    def _find_entries(self, request: SearchRequest) -> tuple[Sequence[Entry], dict[str, Any]]:
        planner, limit = self.router.planner, min(request.limit, MAX_HITS)
        plan_request = PlanRequest(request.query, sources=[request.source] if request.source else [])
        if not request.query.strip():
            entries = planner.entries(plan_request) if request.source else []
            return entries[request.offset : request.offset + limit], {"total": len(entries)}
        result = planner.search(plan_request, limit, request.offset)
        notes = {
            "unmatched": [word[:30] for word in result.unmatched[:8]],
            "warnings": [format_single_line(warning, 200) for warning in result.warnings[:2]],
            "note": "" if result.confident else _NOT_CONFIDENT_NOTE,
        }
        summary = {"confident": result.confident, "total": result.total}
        return [hit.entry for hit in result.hits], summary | {key: note for key, note in notes.items() if note}

    def _hide_provided_parameters(self, entry: Entry) -> Entry:
        """Return `entry` without the parameters that the connection fills in, for which a model would invent a key."""
        if not (provided_names := self.router.pipeline.list_provided(entry)):
            return entry
        parameters = [parameter for parameter in entry.spec.parameters if parameter.name not in provided_names]
        return replace(entry, spec=replace(entry.spec, parameters=parameters))

    def _redact(self, reply: dict[str, Any]) -> dict[str, Any]:
        """Return `reply` without the secrets that a server may have put into its definitions."""
        redacted_reply: dict[str, Any] = self.router.pool.redactor.redact_value(reply)
        return redacted_reply


def _summarize_entry(entry: Entry) -> dict[str, Any]:
    spec = entry.spec
    hit: dict[str, Any] = {"id": entry.id, "summary": spec.headline, "effect": spec.effect}
    hit["required"] = [parameter.name for parameter in spec.parameters if parameter.required][:_MAX_REQUIRED_NAMES]
    return hit | {"deprecated": True} if spec.deprecated else hit


def _summarize_sources(endpoint_counts: Mapping[str, int], offset: int, max_bytes: int) -> dict[str, Any]:
    sources = {}
    for key in sorted(endpoint_counts)[offset:]:
        sources[key] = endpoint_counts[key]
        if (max_bytes := max_bytes - len(key.encode()) - 8) < 0:
            break
    remaining_count = len(endpoint_counts) - offset - len(sources)
    return {"sources": sources, "more_sources": remaining_count} if remaining_count > 0 else {"sources": sources}
