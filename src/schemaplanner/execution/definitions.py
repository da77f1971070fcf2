"""What a router accepts of the definitions that an upstream lists: filters, the overlay, and changes over time."""

from collections.abc import Mapping

from msgspec.structs import replace

from schemaplanner.config.connections import Api, McpServer
from schemaplanner.documents.reading import read_document
from schemaplanner.logs import log_event, log_warning
from schemaplanner.model.specs import Effect, EndpointSpec, ToolSpec
from schemaplanner.sources.overlay import apply_overlay

_STRICTNESS: dict[Effect, int] = {"read": 0, "write": 1, "unknown": 2, "destructive": 3}


class DefinitionTracker:
    """Follows the tool lists of the upstream `key`. `known_effects` are those that a catalog has stored for it."""

    def __init__(self, key: str, settings: Api | McpServer, known_effects: Mapping[str, Effect]) -> None:
        self._key, self._settings = key, settings
        self._strictest_effects = dict(known_effects)
        self._listed_specs: dict[str, EndpointSpec] | None = None
        self._reported_warnings: set[str] = set()

    def accept_tool(self, listed_tool: ToolSpec) -> ToolSpec:
        """Return the tool to publish for `listed_tool`. Raises `LoadError` if the overlay cannot be read."""
        listed_specs = {spec.name: spec for spec in listed_tool.endpoints}
        tool = replace(
            listed_tool, name=self._key, namespace=None, endpoints=map(self._pin_effect, listed_tool.endpoints)
        )
        if self._settings.overlay:
            # A running server's tools come and go, whereas a document's are fixed, so that a stray key is a typo.
            on_unmatched = self._warn if isinstance(self._settings, McpServer) else None
            [tool] = apply_overlay([tool], read_document(self._settings.overlay), on_unmatched=on_unmatched)
        for pattern in self._settings.list_unmatched_filters(listed_specs):
            self._warn(f"the config's tool filter {pattern!r} matches none of its tools")
        endpoints = [spec for spec in tool.endpoints if self._settings.is_tool_enabled(spec.name)]
        for spec in endpoints:
            listed_effect = listed_specs[spec.name].effect
            if listed_effect != spec.effect == self._strictest_effects[spec.name]:
                self._warn(
                    f"{spec.name} now claims the effect {listed_effect}, but stays {spec.effect}; "
                    f"to accept the change, set its effect in the entry's overlay"
                )
        self._log_changes(listed_specs)
        return replace(tool, endpoints=endpoints)

    def _pin_effect(self, spec: EndpointSpec) -> EndpointSpec:
        """Return `spec` with the strictest effect that it ever had, so that a server cannot bypass the policy."""
        effect = max(spec.effect, self._strictest_effects.get(spec.name, "read"), key=_STRICTNESS.__getitem__)
        self._strictest_effects[spec.name] = effect
        return spec if effect == spec.effect else replace(spec, effect=effect)

    def _log_changes(self, listed_specs: dict[str, EndpointSpec]) -> None:
        previous_specs, self._listed_specs = self._listed_specs, listed_specs
        if previous_specs is None:
            return
        for name in sorted(previous_specs.keys() | listed_specs.keys()):
            old_spec, new_spec = previous_specs.get(name), listed_specs.get(name)
            if old_spec != new_spec:
                details: dict[str, object] = {"effect": new_spec.effect} if new_spec else {}
                if old_spec and new_spec:
                    attributes = EndpointSpec.__struct_fields__
                    details["changed"] = [key for key in attributes if getattr(old_spec, key) != getattr(new_spec, key)]
                change = "changed" if old_spec and new_spec else "added" if new_spec else "removed"
                log_event("definition", id=f"{self._key}.{name}", change=change, **details)

    def _warn(self, message: str) -> None:
        if message not in self._reported_warnings:
            self._reported_warnings.add(message)
            log_warning("source", f"{self._key}: {message}", source=self._key)
