"""What every registry of ours offers, whatever it keeps its tools in."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from schemaplanner.errors import RegistryError
from schemaplanner.model.specs import ToolSpec

if TYPE_CHECKING:
    from schemaplanner.index.snapshot import IndexSnapshot


class ToolSource(Protocol):
    """The least that a planner needs. `version` must change whenever the tools do."""

    @property
    def version(self) -> int: ...

    def tools(self) -> Iterable[ToolSpec]: ...


class Changes(NamedTuple):
    """One atomic read of what happened after some version."""

    version: int
    tools: Mapping[str, ToolSpec | None]
    """By key; None for a removed tool."""
    complete: bool
    """True if `tools` is the whole content rather than a difference."""


class Registry(ABC):
    """A thread-safe set of tools. Each successful mutation raises `version`; a failed one changes nothing."""

    stale: str | None = None
    """Why reads are served from an old snapshot, while they are."""

    @property
    @abstractmethod
    def version(self) -> int: ...

    @abstractmethod
    def changes(self, since: int | None = None) -> Changes:
        """The tools that differ from version `since`, or all of them."""

    @abstractmethod
    def get(self, key: str) -> ToolSpec:
        """The tool with this key. Raises `UnknownToolError`, a `KeyError`."""

    @abstractmethod
    def _commit(self, batch: Mapping[str, ToolSpec | None], *, replace: bool) -> None:
        """Apply a non-empty batch and raise the version, or do neither."""

    def load_saved_index(self) -> IndexSnapshot | None:
        """An index of some recent version, if the registry can produce one faster than a planner builds it."""
        return None

    def tools(self) -> Sequence[ToolSpec]:
        """All tools of one version, ordered by key."""
        return tuple(tool for _, tool in sorted(self.changes().tools.items()) if tool is not None)

    def list_tool_keys(self) -> Collection[str]:
        """A store answers this and `warnings` without decoding any endpoint."""
        return self.changes().tools.keys()

    def warnings(self, key: str) -> Sequence[str]:
        return self.get(key).warnings

    def list_endpoint_names(self, key: str) -> Sequence[str]:
        return [endpoint.name for endpoint in self.get(key).endpoints]

    def register(self, tool: ToolSpec, replace: bool = False) -> None:
        self.update_many([tool], replace)

    def update_many(self, tools: Iterable[ToolSpec], replace: bool = False) -> None:
        """Register all of these tools as one version, or none of them."""
        if batch := validate_batch(tools):
            self._commit(batch, replace=replace)

    def remove(self, key: str) -> None:
        self._commit({key: None}, replace=True)


def validate_batch(tools: Iterable[ToolSpec]) -> dict[str, ToolSpec]:
    """The tools by key, provided that no key repeats, nor an endpoint name within a tool."""
    batch: dict[str, ToolSpec] = {}
    for tool in tools:
        if not isinstance(tool, ToolSpec):
            raise RegistryError(f"expected a ToolSpec, not {type(tool).__name__}; load() gives a list for update_many")
        if tool.key in batch:
            raise RegistryError(f"two tools have the key {tool.key!r}; give one of them another name or a namespace")
        names = [endpoint.name for endpoint in tool.endpoints]
        if len(set(names)) < len(names):
            raise duplicate_endpoint(f"{tool.key}.{Counter(names).most_common(1)[0][0]}")
        batch[tool.key] = tool
    return batch


def duplicate_endpoint(endpoint_id: str) -> RegistryError:
    return RegistryError(f"two endpoints would have the id {endpoint_id!r}; rename one of them or its tool")


def duplicate_tool(key: str) -> RegistryError:
    return RegistryError(f"the tool {key!r} is already registered; pass replace=True or use another name")
