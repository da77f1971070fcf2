"""The corrections that `add` stores with a tool, so that they survive when its source is added again."""

from collections.abc import Callable, Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

import msgspec
from msgspec.structs import replace

from schemaplanner.json_codec import decode_json, format_json
from schemaplanner.model.specs import Effect, ToolSpec
from schemaplanner.sources.overlay import apply_overlay
from schemaplanner.storage.codec import NewerFormatError, PackedTool

OverlayEntry = tuple[str, Any]
"""One top-level item of an overlay: a tool key or pattern, and its value."""

_VERSION = 1
_STRICTNESS: dict[Effect, int] = {"read": 0, "unknown": 1, "write": 2, "destructive": 3}
_OVERLAY_KEYS = {"endpoints": "endpoints", "parameters": "parameters", "output_fields": "fields"}  # By attribute.


class Corrections(
    msgspec.Struct,
    frozen=True,
    forbid_unknown_fields=True,
    tag_field="version",
    tag=_VERSION,
    rename={"overlay_entries": "overlays", "minimum_effects": "minimum_effects", "absent_tools": "absent_tools"},
):
    """Stored as JSON. `rename` lists the stored names, which must never change."""

    overlay_entries: list[OverlayEntry] = []
    """In the order of application."""
    minimum_effects: dict[str, Effect] = {}
    """By endpoint name: the effects that a tool had when it was found without a record of its corrections."""
    absent_tools: dict[str, Corrections] = {}
    """By key: the corrections of tools that have left the same source, in case they return."""

    def __bool__(self) -> bool:
        return bool(self.overlay_entries or self.minimum_effects or self.absent_tools)

    def encode(self) -> str:
        return format_json(self)

    def add_entries(self, new_entries: Sequence[OverlayEntry]) -> Corrections:
        """Append `new_entries`, and omit each earlier entry that a later one repeats in full."""
        entries = self.overlay_entries
        for pattern, value in new_entries:
            entries = [entry for entry in entries if not (entry[0] == pattern and _is_subset(entry[1], value))]
            entries.append((pattern, value))
        return replace(self, overlay_entries=entries)

    def apply_to(self, tool: ToolSpec) -> ToolSpec:
        """Return `tool` corrected. An overlay overrides a minimum effect, and skips names that match nothing."""
        endpoints = [
            replace(endpoint, effect=self.minimum_effects[endpoint.name])
            if is_weaker(endpoint.effect, self.minimum_effects.get(endpoint.name, "read"))
            else endpoint
            for endpoint in tool.endpoints
        ]
        tool = replace(tool, endpoints=endpoints)
        for _, value in self.overlay_entries:
            tool = _apply_entry(tool, value, lambda message: None)
        return tool

    def iterate_unmatched_names(self, tool: ToolSpec, stored_tool: ToolSpec | None) -> Iterator[str]:
        """Yield a message for each name in the overlays that the corrected `tool` lacks."""
        for pattern, value in self.overlay_entries:
            messages = _list_unmatched(tool, value)
            if messages and pattern != tool.key:  # An entry for several tools may name the other tools' endpoints.
                other_tools_messages = _list_unmatched(stored_tool or tool, value)
                messages = [message for message in messages if message not in other_tools_messages]
            yield from messages


def is_weaker(effect: Effect, other_effect: Effect) -> bool:
    return _STRICTNESS[effect] < _STRICTNESS[other_effect]


def read_corrections(stored_tool: PackedTool) -> Corrections | None:
    """Return None if `stored_tool` was stored from Python or by a release that did not record corrections."""
    if (document := stored_tool.corrections) is None:
        return None
    try:
        return msgspec.convert(decode_json(document), Corrections)
    except msgspec.ValidationError as error:  # The checksum rules out damage.
        raise NewerFormatError(stored_tool.key, "the format of its corrections") from error


def recover_corrections(stored_tool: ToolSpec, loaded_tool: ToolSpec) -> Corrections:
    """Return what `stored_tool`, which has no record of its corrections, has beyond `loaded_tool`."""
    loaded_effects = {endpoint.name: endpoint.effect for endpoint in loaded_tool.endpoints}
    minimum_effects = {
        endpoint.name: endpoint.effect
        for endpoint in stored_tool.endpoints
        if is_weaker(loaded_effects.get(endpoint.name, "read"), endpoint.effect)
    }
    value = _recover_overlay_value(stored_tool, loaded_tool)
    return Corrections([(stored_tool.key, value)] if value else [], minimum_effects)


def select_entries(entries: Sequence[OverlayEntry], key: str, keys: Collection[str]) -> list[OverlayEntry]:
    """Return the `entries` for the tool `key`. As in `apply_overlay`, a name that is one of `keys` is no pattern."""
    return [(name, value) for name, value in entries if (name == key if name in keys else fnmatchcase(key, name))]


def _apply_entry(tool: ToolSpec, value: Any, on_unmatched: Callable[[str], None]) -> ToolSpec:
    [corrected_tool] = apply_overlay([tool], {tool.key: value}, on_unmatched=on_unmatched)
    return corrected_tool


def _list_unmatched(tool: ToolSpec, value: Any) -> list[str]:
    messages: list[str] = []
    _apply_entry(tool, value, messages.append)
    return [message.partition(": ")[2].partition("; ")[0] for message in messages]  # Without origin and suggestions.


def _is_subset(value: Any, other_value: Any) -> bool:
    if isinstance(value, dict) and isinstance(other_value, dict):
        return all(key in other_value and _is_subset(item, other_value[key]) for key, item in value.items())
    if isinstance(value, list) and isinstance(other_value, list):
        return all(item in other_value for item in value)
    return bool(value == other_value)


def _recover_overlay_value(stored_spec: Any, loaded_spec: Any) -> dict[str, Any]:
    """Return the overlay keys that give `loaded_spec`, which may be None, the aliases and units of `stored_spec`."""
    value: dict[str, Any] = {
        "aliases": [alias for alias in stored_spec.aliases if alias not in getattr(loaded_spec, "aliases", ())],
        "unit": not getattr(loaded_spec, "unit", "") and getattr(stored_spec, "unit", ""),
    }
    for attribute, overlay_key in _OVERLAY_KEYS.items():
        stored_members, loaded_members = getattr(stored_spec, attribute, ()), getattr(loaded_spec, attribute, ())
        if stored_members != loaded_members:
            loaded_by_name = {member.name: member for member in loaded_members}
            value[overlay_key] = {
                member.name: member_value
                for member in stored_members
                if (member_value := _recover_overlay_value(member, loaded_by_name.get(member.name)))
            }
    return {key: item for key, item in value.items() if item}
