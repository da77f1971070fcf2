"""Search over a framework's own tool objects, which the framework hands over anew with every query."""

from collections import deque
from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from schemaplanner.model.results import MAX_QUERY_LENGTH
from schemaplanner.planning.planner import SchemaPlanner
from schemaplanner.providers.calls import Planner
from schemaplanner.registry.memory import ToolRegistry
from schemaplanner.sources.function_definitions import build_tool_from_definitions

Wrapper = Callable[[SchemaPlanner], Planner]
"""Puts another planner, such as `HybridPlanner`, around the one that an adapter builds."""

_SETS_KEPT = 16  # a framework may offer each user or role its own set of tools
_NO_SOURCE = "_"  # a key with no word in it, so that no query matches it


class Facts(Struct, frozen=True, gc=False):
    """What a framework knows of a tool. Reading and comparing these must be cheap."""

    name: str
    description: str | None
    arguments: Any
    """A JSON Schema, or whatever the finder's `schema_of` makes one from."""
    returns: dict[str, Any] | None = None
    source: str | None = None
    """The server or toolset that it belongs to."""


class Finder[Tool]:
    """Indexes a set of tools when it first meets it, and again only if one of them changes. Thread-safe."""

    def __init__(
        self,
        facts_of: Callable[[Tool], Facts],
        wrapper: Wrapper | None = None,
        schema_of: Callable[[Tool], dict[str, Any]] | None = None,
    ) -> None:
        self._facts_of, self._wrapper, self._schema_of = facts_of, wrapper, schema_of
        self._known: deque[tuple[list[Facts], Planner, dict[str, int]]] = deque(maxlen=_SETS_KEPT)
        self._lock = Lock()

    def find(self, query: str, tools: Sequence[Tool], k: int) -> list[Tool]:
        """The best `k` of exactly these tools, best first."""
        facts = [self._facts_of(tool) for tool in tools]
        with self._lock:
            at = next((at for at, known in enumerate(self._known) if known[0] == facts), None)
            if at is None:
                known = (facts, *self._index(tools, facts))
            else:
                known = self._known[at]
                del self._known[at]
            self._known.appendleft(known)
        _, planner, places = known
        # A model wrote the query, and an error here would end its whole run.
        return [tools[places[hit.id]] for hit in planner.search(query[:MAX_QUERY_LENGTH], k).hits]

    def _index(self, tools: Sequence[Tool], facts: list[Facts]) -> tuple[Planner, dict[str, int]]:
        places = {f"{fact.source or _NO_SOURCE}.{fact.name}": at for at, fact in enumerate(facts)}
        sources: dict[str, list[dict[str, Any]]] = {}
        for at in places.values():
            name, description, arguments, returns, source = astuple(facts[at])
            schema = self._schema_of(tools[at]) if self._schema_of else arguments
            definition = {"name": name, "description": description, "inputSchema": schema, "outputSchema": returns}
            sources.setdefault(source or _NO_SOURCE, []).append(definition)
        planner = SchemaPlanner(
            ToolRegistry(build_tool_from_definitions(key, listed) for key, listed in sources.items())
        )
        return self._wrapper(planner) if self._wrapper else planner, places
