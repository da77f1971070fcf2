"""The tools of running servers or loaded files, laid over a registry that they must not be written to."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from schemaplanner.errors import UnknownToolError
from schemaplanner.model.specs import ToolSpec
from schemaplanner.registry.base import Changes, Registry

if TYPE_CHECKING:
    from schemaplanner.index.snapshot import IndexSnapshot

_STEP = 10**9


class LayeredRegistry(Registry):
    """Reads see `top` over `base`, and writes go to `base`. `top` never loses a tool.

    A version holds both layers' versions, `top`'s in the digits above the base's. So the base's saved index is valid
    as it is, for the state in which `top` was still empty.
    """

    def __init__(self, base: Registry, top: Registry) -> None:
        self._base, self._top = base, top
        self._step: int = _STEP * (base._step if isinstance(base, LayeredRegistry) else 1)

    @property
    def stale(self) -> str | None:  # type: ignore[override]
        return self._base.stale

    @property
    def version(self) -> int:
        return self._top.version * self._step + self._base.version

    def changes(self, since: int | None = None) -> Changes:
        top = self._top.changes()
        base = self._base.changes(None if since is None else since % self._step)
        # A change that comes between the two reads of `top` is left for the next reader.
        changed = top.tools if base.complete or since is None else self._top.changes(since // self._step).tools
        tools = {key: tool for key, tool in base.tools.items() if key not in top.tools}
        tools |= {key: tool for key, tool in top.tools.items() if key in changed}
        return Changes(top.version * self._step + base.version, tools, base.complete)

    def get(self, key: str) -> ToolSpec:
        return self._select_layer(key).get(key)

    def list_tool_keys(self) -> Collection[str]:
        return {*self._base.list_tool_keys(), *self._top.list_tool_keys()}

    def warnings(self, key: str) -> Sequence[str]:
        return self._select_layer(key).warnings(key)

    def list_endpoint_names(self, key: str) -> Sequence[str]:
        return self._select_layer(key).list_endpoint_names(key)

    def load_saved_index(self) -> IndexSnapshot | None:
        return self._base.load_saved_index()

    def _select_layer(self, key: str) -> Registry:
        try:
            self._top.get(key)
        except UnknownToolError:
            return self._base
        return self._top

    def _commit(self, batch: Mapping[str, ToolSpec | None], *, replace: bool) -> None:
        self._base._commit(batch, replace=replace)
