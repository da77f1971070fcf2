"""From the names that callers use to tool keys and endpoint ids."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from schemaplanner.analysis.words import split_words
from schemaplanner.caching import BoundedCache
from schemaplanner.errors import PlanningError
from schemaplanner.formatting import format_name_list
from schemaplanner.ranking.features import NAME_PREFIX
from schemaplanner.ranking.query import Query, QueryClause

if TYPE_CHECKING:
    from schemaplanner.search.snapshot import SearchBackend

_DECORATIONS = frozenset(("mcp", "server", "api", "tool", "tools", "service"))


def resolve_source(name: str, keys: Collection[str]) -> str:
    """The tool key that is meant, allowing for case, separators, a namespace and suffixes such as `-mcp-server`."""
    if name in keys:
        return name
    wanted = _core(name)
    meant = [key for key in keys if key.casefold() == name.casefold()] or [
        key for key in keys if wanted and wanted in (_core(key), _core(key.partition(".")[2]))
    ]
    if len(meant) == 1:
        return meant[0]
    problem = "ambiguous" if meant else "unknown"
    raise PlanningError(f"{problem} source {name!r:.200}; the sources are: {format_name_list(meant or keys)}")


def endpoints_named(name: str, engine: SearchBackend) -> list[str]:
    """The ids of the endpoints with exactly this name, alias or route."""
    return engine.matches(Query([QueryClause("name", name, [{NAME_PREFIX + name: 1}])], 0), None)


def _core_of(name: str) -> str:
    return "".join(word for word in split_words(name) if word not in _DECORATIONS)


_core = BoundedCache(_core_of, 1 << 14).__getitem__  # a near miss is compared with every key
