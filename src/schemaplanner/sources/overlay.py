"""Aliases, units and corrections that are added to loaded tools without editing their sources."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from itertools import chain
from os import PathLike
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from schemaplanner.documents.reading import read_document
from schemaplanner.errors import LoadError
from schemaplanner.formatting import format_name_list
from schemaplanner.json_schema.scalars import json_type
from schemaplanner.model.specs import Effect, EndpointSpec, FieldSpec, Location, ParameterSpec, ToolSpec
from schemaplanner.sources.declarations import declare_parameter

_Aliases = str | list[str]
_Reporter = Callable[[str], None]


class _Note(Struct, forbid_unknown_fields=True):
    aliases: _Aliases = []
    description: str | None = None


class _ValueNote(_Note):
    unit: str | None = None


class _ParameterNote(_ValueNote):
    """With a `type`, it declares the parameter."""

    type: str | None = None
    format: str | None = None
    enum: list[str | int | float | bool | None] | None = None
    required: bool | None = None
    location: Location | None = None
    openapi_location: Location | None = msgspec.field(default=None, name="in")

    def __post_init__(self) -> None:
        self.location = self.location or self.openapi_location
        if self.type is None and (self.format, self.enum, self.required, self.location) != (None,) * 4:
            raise ValueError("`format`, `enum`, `required` and `in` declare a parameter, so they need its `type`")
        if self.type not in (None, "any") and not json_type(self.type or ""):
            raise ValueError(
                f"`type` must be string, integer, number, boolean, array, object or any, not {self.type!r}"
            )

    def build_schema(self) -> dict[str, Any]:
        value_keywords = {keyword: value for keyword in ("format", "enum") if (value := getattr(self, keyword))}
        declared_type = json_type(self.type or "")
        schema = {"items": value_keywords} if declared_type == "array" else value_keywords
        return {
            key: value for key, value in (("type", declared_type), ("description", self.description)) if value
        } | schema


class _EndpointNote(_Note):
    effect: Effect | None = None
    deprecated: bool | None = None
    parameters: dict[str, _ParameterNote | _Aliases] = {}
    fields: dict[str, _ValueNote | _Aliases] = {}


class _ToolNote(_Note):
    endpoints: dict[str, _EndpointNote | _Aliases] = {}


def apply_overlay(
    tools: Iterable[ToolSpec],
    overlay: Mapping[str, Any] | str | PathLike[str],
    *,
    on_unmatched: Callable[[str], None] | None = None,
) -> list[ToolSpec]:
    """Return `tools` with the notes of `overlay`, a mapping or a file path, applied.

    A key that matches nothing raises `LoadError`. If `on_unmatched` is given, it receives the error message
    instead and the key is skipped. A malformed overlay always raises.
    """
    origin = "the overlay" if isinstance(overlay, Mapping) else str(overlay)
    content = overlay if isinstance(overlay, Mapping) else read_document(overlay)
    result = list(tools)

    def report_unmatched(message: str) -> None:
        if on_unmatched is None:
            raise LoadError(message)
        on_unmatched(f"{origin}: {message}")

    try:
        for pattern, value in msgspec.convert(content, dict[str, Any]).items():
            indexes = _match_names(pattern, [tool.key for tool in result], "tool", report_unmatched)
            try:
                note = msgspec.convert(value, _ToolNote | _Aliases)
            except msgspec.ValidationError as error:
                raise LoadError(f"{pattern}: {error}") from error
            for index in indexes:
                result[index] = _apply_note(result[index], note)
            if indexes and isinstance(note, _ToolNote):
                _apply_endpoint_notes(result, indexes, note, report_unmatched)
    except (LoadError, msgspec.ValidationError) as error:
        raise LoadError(f"{origin}: {error}") from error
    return result


def _apply_endpoint_notes(
    tools: list[ToolSpec], tool_indexes: Sequence[int], tool_note: _ToolNote, report_unmatched: _Reporter
) -> None:
    endpoints = [endpoint for index in tool_indexes for endpoint in tools[index].endpoints]
    names = [endpoint.name for endpoint in endpoints]
    for pattern, note in tool_note.endpoints.items():
        indexes = _match_names(pattern, names, "endpoint", report_unmatched)
        if indexes and isinstance(note, _EndpointNote):
            declarations = {name: each for name, each in note.parameters.items() if getattr(each, "type", None)}
            for index in indexes:
                if pattern in names:  # a schema may omit a field, or hold it deeper than loading looks
                    endpoints[index] = _add_fields(endpoints[index], [name for name in note.fields if "*" not in name])
                for name, declaration in declarations.items():
                    endpoints[index] = _apply_declaration(endpoints[index], pattern, name, declaration)
            parameter_notes = {name: each for name, each in note.parameters.items() if name not in declarations}
            _apply_member_notes(endpoints, indexes, "parameters", parameter_notes, report_unmatched)
            _apply_member_notes(endpoints, indexes, "output_fields", note.fields, report_unmatched)
        for index in indexes:
            endpoints[index] = _apply_note(endpoints[index], note)
    start = 0
    for index in tool_indexes:
        end = start + len(tools[index].endpoints)
        tools[index], start = replace(tools[index], endpoints=endpoints[start:end]), end


def _add_fields(endpoint: EndpointSpec, names: list[str]) -> EndpointSpec:
    declared = {field.name for field in endpoint.output_fields}
    added = [FieldSpec(name) for name in names if name not in declared]
    return replace(endpoint, output_fields=(*endpoint.output_fields, *added)) if added else endpoint


def _apply_declaration(endpoint: EndpointSpec, endpoint_pattern: str, name: str, note: Any) -> EndpointSpec:
    try:
        if endpoint_pattern != endpoint.name or not name or "*" in name:
            raise LoadError("a `type` needs the exact names of the endpoint and the parameter, not patterns")
        endpoint, argument_name = declare_parameter(endpoint, name, note.build_schema(), note.location, note.required)
    except LoadError as error:
        raise LoadError(f"cannot declare the parameter {name!r} of {endpoint_pattern!r}: {error}") from error
    parameters = [_apply_note(each, note) if each.name == argument_name else each for each in endpoint.parameters]
    return replace(endpoint, parameters=parameters)


def _apply_member_notes(
    endpoints: list[EndpointSpec],
    indexes: list[int],
    attribute: str,
    notes: Mapping[str, Any],
    report_unmatched: _Reporter,
) -> None:
    """Apply `notes` to the parameters or fields in `attribute`. Endpoints that share that tuple keep sharing it."""
    member_kind = attribute.removesuffix("s").replace("_", " ")
    for pattern, note in notes.items():
        groups = {id(group): group for group in (getattr(endpoints[index], attribute) for index in indexes)}
        names = list({member.name for group in groups.values() for member in group})
        matched_names = {names[index] for index in _match_names(pattern, names, member_kind, report_unmatched)}
        updated_groups = {
            key: tuple(_apply_note(member, note) if member.name in matched_names else member for member in group)
            for key, group in groups.items()
        }
        for index in indexes:
            group = updated_groups[id(getattr(endpoints[index], attribute))]
            endpoints[index] = replace(endpoints[index], **{attribute: group})


def _apply_note[Spec: (ToolSpec, EndpointSpec, ParameterSpec, FieldSpec)](spec: Spec, note: _Note | _Aliases) -> Spec:
    """Return `spec` with the aliases of `note` added, and its other values replaced."""
    note_aliases: _Aliases = note.aliases if isinstance(note, _Note) else note
    aliases = (note_aliases,) if isinstance(note_aliases, str) else note_aliases
    values = {name: getattr(note, name, None) for name in ("description", "unit", "effect", "deprecated")}
    changes = {name: value for name, value in values.items() if value is not None}
    return replace(spec, aliases=tuple(dict.fromkeys(chain(spec.aliases, aliases))), **changes)


def _match_names(pattern: str, names: Sequence[str], kind: str, report_unmatched: _Reporter) -> list[int]:
    """Return the indexes of the names that equal `pattern`, or else of those that match it as a glob."""
    indexes = [index for index, name in enumerate(names) if name == pattern]
    indexes = indexes or [index for index, name in enumerate(names) if fnmatchcase(name, pattern)]
    if not indexes:
        similar_names = get_close_matches(pattern, set(names))
        hint = (
            f"did you mean {format_name_list(similar_names)}?"
            if similar_names
            else f"there are: {format_name_list(set(names))}"
        )
        report_unmatched(
            f"no {kind} is named {pattern!r}; {hint}" + " (to add it, give its `type`)" * (kind == "parameter")
        )
    return indexes
