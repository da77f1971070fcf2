"""The in-memory registry."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from threading import Lock

from schemaplanner.errors import build_unknown_tool_error
from schemaplanner.model.specs import ToolSpec
from schemaplanner.registry.base import Changes, Registry, duplicate_endpoint, duplicate_tool

_REMOVALS_KEPT = 1024


class ToolRegistry(Registry):
    """Tools in memory. A mutation costs in proportion to the tools that it touches."""

    def __init__(self, tools: Iterable[ToolSpec] = ()) -> None:
        self._lock = Lock()
        self._version = 0
        self._tools: dict[str, ToolSpec] = {}
        self._owners: dict[str, str] = {}  # endpoint id -> tool key
        self._changed_at: dict[str, int] = {}  # oldest change first
        self._history_start = 0
        self.update_many(tools)

    @property
    def version(self) -> int:
        return self._version

    def get(self, key: str) -> ToolSpec:
        with self._lock:
            if key not in self._tools:
                raise build_unknown_tool_error(key, self._tools)
            return self._tools[key]

    def changes(self, since: int | None = None) -> Changes:
        with self._lock:
            if since is None or since < self._history_start:
                return Changes(self._version, dict(self._tools), complete=True)
            recent = takewhile(lambda change: change[1] > since, reversed(self._changed_at.items()))
            return Changes(self._version, {key: self._tools.get(key) for key, _ in recent}, complete=False)

    def _commit(self, batch: Mapping[str, ToolSpec | None], *, replace: bool) -> None:
        with self._lock:
            claimed = self._claim_ids(batch, replace)
            version = self._version + 1
            for key, tool in batch.items():
                for endpoint_id in _ids(self._tools.pop(key, None)):
                    del self._owners[endpoint_id]
                if tool is not None:
                    self._tools[key] = tool
                self._changed_at.pop(key, None)
                self._changed_at[key] = version
            self._owners.update(claimed)
            self._forget_old_removals()
            self._version = version

    def _claim_ids(self, batch: Mapping[str, ToolSpec | None], replace: bool) -> dict[str, str]:
        """Check the whole batch before anything changes. Ids can clash across tools: `a` + `b.c` and `a.b` + `c`."""
        claimed: dict[str, str] = {}
        for key, tool in batch.items():
            if tool is None and key not in self._tools:
                raise build_unknown_tool_error(key, self._tools)
            if key in self._tools and not replace:
                raise duplicate_tool(key)
            for endpoint_id in _ids(tool):
                if endpoint_id in claimed or self._owners.get(endpoint_id, key) not in batch:
                    raise duplicate_endpoint(endpoint_id)
                claimed[endpoint_id] = key
        return claimed

    def _forget_old_removals(self) -> None:
        """Bound the history. Only a reader that is further behind than what is kept has to start afresh."""
        kept = _REMOVALS_KEPT + len(self._tools)
        if len(self._changed_at) - len(self._tools) > 2 * kept:
            for key in [key for key in self._changed_at if key not in self._tools][:-kept]:
                self._history_start = self._changed_at.pop(key)


def _ids(tool: ToolSpec | None) -> Iterator[str]:
    if tool is not None:
        key = tool.key
        yield from (f"{key}.{endpoint.name}" for endpoint in tool.endpoints)
