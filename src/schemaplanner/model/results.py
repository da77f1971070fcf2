"""Requests, and what a planner answers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import force_setattr, replace

from schemaplanner.errors import PlanningError
from schemaplanner.json_schema.schema import Schema
from schemaplanner.model.specs import EFFECTS, Effect, EndpointSpec, ToolSpec

MAX_QUERY_LENGTH = 20_000
"""Characters in a query; also in all of a request's concepts together."""


class PlanRequest(Struct, frozen=True):
    """What the caller wants. A plain string serves wherever a request does."""

    query: str = ""
    concepts: Sequence[str] = ()
    """Things that the response should hold. They match by stem and substring, without synonyms."""
    arguments: Mapping[str, Any] = {}
    preferred_tools: Sequence[str] = ()
    preferred_endpoints: Sequence[str] = ()
    max_calls: int = 1
    sources: Sequence[str] = ()
    """Only endpoints of these tools. A near miss such as `Ledger-MCP` resolves to the key `ledger`."""
    effects: Sequence[Effect] = ()
    """Only endpoints with one of these effects."""

    def __post_init__(self) -> None:
        for name in ("concepts", "preferred_tools", "preferred_endpoints", "sources", "effects"):
            value = getattr(self, name)
            if value != ():
                value = (value,) if isinstance(value, str) else tuple(value or ())
                if not all(isinstance(item, str) for item in value):
                    raise PlanningError(f"{name} must be a list of texts, not {value!r:.80}")
                force_setattr(self, name, value)
        if not isinstance(self.query, str):
            raise PlanningError(f"the query must be a text, not {type(self.query).__name__}")
        if self.arguments != {}:
            if not isinstance(self.arguments, Mapping) or not all(isinstance(name, str) for name in self.arguments):
                raise PlanningError("arguments must map parameter names to values")
            force_setattr(self, "arguments", dict(self.arguments))
        if not isinstance(self.max_calls, int) or self.max_calls < 1:
            raise PlanningError(f"max_calls is {self.max_calls!r}; give a whole number of at least 1")
        if self.concepts and sum(map(len, self.concepts)) > MAX_QUERY_LENGTH:
            raise PlanningError(f"the concepts are longer than {MAX_QUERY_LENGTH:,} characters; give fewer")
        for effect in self.effects:
            if effect not in EFFECTS:
                raise PlanningError(f"unknown effect {effect!r}; use one of {', '.join(EFFECTS)}")


class Entry(Struct, frozen=True, gc=False):
    """An endpoint in its place in a catalog."""

    id: str
    tool: str
    spec: EndpointSpec
    owner: ToolSpec
    """The tool without its endpoints, so that a store can hand out one entry without reading the others."""


def iterate_entries(tool: ToolSpec) -> Iterator[Entry]:
    key, owner = tool.key, replace(tool, endpoints=(), warnings=())
    return (Entry(f"{key}.{spec.name}", key, spec, owner) for spec in tool.endpoints)


class Hit(Struct, frozen=True, gc=False):
    """A scored endpoint."""

    entry: Entry
    score: int
    stage: str = "lexical"
    """What found it: `lexical`, or with a `HybridPlanner` also `semantic` or `both`."""

    shown: ClassVar[tuple[str, ...]] = ("id", "tool", "endpoint", "score", "stage")

    @property
    def id(self) -> str:
        return self.entry.id

    @property
    def tool(self) -> str:
        return self.entry.tool

    @property
    def endpoint(self) -> str:
        return self.entry.spec.name

    @property
    def spec(self) -> EndpointSpec:
        return self.entry.spec

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in self.shown)})"


class PlannedCall(Hit, frozen=True, gc=True):
    """A hit with the arguments to send and the response fields to keep."""

    arguments: Mapping[str, Any] = {}
    origins: Mapping[str, str] = {}
    """For each argument: `supplied`, or `text: ` and the rule that took it from the query."""
    missing: Sequence[str] = []
    fields: Sequence[str] = []
    """Dotted paths. Empty means the whole response."""
    named: bool = False
    """Whether the request named this endpoint (by id, name, route or `preferred_endpoints`) and no other like it."""
    unbound_constraints: Sequence[str] = []
    """Spans of the query, as written, that restrict the request but that no argument or field expresses."""

    shown: ClassVar[tuple[str, ...]] = (
        *Hit.shown,
        *("arguments", "origins", "missing", "fields", "named", "unbound_constraints"),
    )


class SearchResult(Struct, frozen=True, gc=False):
    """One page of hits, best first."""

    hits: Sequence[Hit]
    confident: bool
    """False if even the best endpoint is a weak match, or there is none."""
    unmatched: Sequence[str]
    """Words of the query that match nothing in the catalog."""
    total: int
    """How many endpoints score above zero and pass the filters."""
    registry_version: int
    warnings: Sequence[str] = ()


class Plan(Struct, frozen=True):
    """Calls that together answer a request."""

    calls: Sequence[PlannedCall]
    confident: bool
    unmatched: Sequence[str]
    registry_version: int
    warnings: Sequence[str] = ()
    ambiguous: bool = False
    """Whether another endpoint is nearly as likely as one of the calls. It is independent of `confident`."""
    alternatives: Sequence[str] = []
    """The ids of those other endpoints, best first. Empty unless `ambiguous`."""


class ScorePart(Struct, frozen=True):
    """One line of an explanation."""

    signal: str
    """The kind of rule, such as `word`, `related`, `typo`, `concept`, `argument`, `name` or `prior`."""
    asked: str
    """The piece of the request."""
    matched: str
    """What it met in the endpoint, and where."""
    points: int


class Explanation(Struct, frozen=True):
    """An endpoint's score, itemised. The parts add up to `score`."""

    id: str
    score: int
    rank: int | None
    """Its place in the search results, from 1; None if it is not among them."""
    parts: Sequence[ScorePart]
    unmatched: Sequence[str]
    """Words of the query that this endpoint does not match."""


def to_json_value(value: Any) -> Any:
    """A result or a spec as plain JSON values, under its attribute names."""
    if isinstance(value, Struct):
        names = getattr(value, "shown", value.__struct_fields__)
        return {name: to_json_value(getattr(value, name)) for name in names}
    if isinstance(value, Schema):
        return value.load()
    if isinstance(value, Mapping):
        return {key: to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    return value
