"""Find the right endpoint among thousands of tools, plan its call and run it safely."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from schemaplanner.errors import CallError as CallError
    from schemaplanner.errors import LoadError as LoadError
    from schemaplanner.errors import PlanningError as PlanningError
    from schemaplanner.errors import RegistryError as RegistryError
    from schemaplanner.errors import SchemaPlannerError as SchemaPlannerError
    from schemaplanner.model.results import Hit as Hit
    from schemaplanner.model.results import Plan as Plan
    from schemaplanner.model.results import PlannedCall as PlannedCall
    from schemaplanner.model.results import PlanRequest as PlanRequest
    from schemaplanner.model.results import SearchResult as SearchResult
    from schemaplanner.model.specs import EndpointSpec as EndpointSpec
    from schemaplanner.model.specs import FieldSpec as FieldSpec
    from schemaplanner.model.specs import ParameterSpec as ParameterSpec
    from schemaplanner.model.specs import ToolSpec as ToolSpec
    from schemaplanner.planning.planner import SchemaPlanner as SchemaPlanner
    from schemaplanner.registry.memory import ToolRegistry as ToolRegistry
    from schemaplanner.router import Router as Router
    from schemaplanner.sources import load as load
    from schemaplanner.storage.stored_registry import open_registry as open_registry

# Names load on first use, so that `schemaplanner --help` does not wait for NumPy or the MCP SDK.
_HOMES = {
    "errors": ("CallError", "LoadError", "PlanningError", "RegistryError", "SchemaPlannerError"),
    "model.results": ("Hit", "Plan", "PlannedCall", "PlanRequest", "SearchResult"),
    "model.specs": ("EndpointSpec", "FieldSpec", "ParameterSpec", "ToolSpec"),
    "planning.planner": ("SchemaPlanner",),
    "registry.memory": ("ToolRegistry",),
    "storage.stored_registry": ("open_registry",),
    "router": ("Router",),
    "sources": ("load",),
}
_MODULE_OF = {name: module for module, names in _HOMES.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
