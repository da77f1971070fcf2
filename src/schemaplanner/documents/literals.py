"""Unquoted scalars whose spelling matters: `007` is the integer 7, but in `type: string, enum: [007]` it is "007"."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from schemaplanner.documents.values import DATA_KEYWORDS, as_list, as_object
from schemaplanner.json_schema.dialects import BOUND_KEYWORDS
from schemaplanner.json_schema.scalars import is_inexact, json_type
from schemaplanner.json_schema.summary import SchemaSummarizer

_STRING_KEYS = frozenset(
    ("operationId", "name", "title", "summary", "description", "version", "openapi", "swagger", "pattern", "unit")
)
_STRING_LIST_KEYS = frozenset(("required", "tags", "aliases", "args"))
_TYPE_KEYWORDS = ("type", "$ref", "allOf", "anyOf", "oneOf", "items", "properties")
_MAX_VALUE_DEPTH = 8
_LEADING_ZERO = re.compile(r"0\d+")

type _Location = tuple[Any, Any, _Location | None]
"""A container, a key or index in it, and the container's own location."""


class _Literal(NamedTuple):
    text: str
    value: float | None

    def __str__(self) -> str:
        return self.text


class LiteralTracker:
    """Marks the scalars of one document that would lose their spelling, and resolves them once it is parsed."""

    def __init__(self) -> None:
        self._has_literals = False

    def mark_scalar(self, text: str, value: float | None) -> Any:
        """Return a placeholder for `value`, which the document spells as `text`."""
        self._has_literals = True
        return _Literal(text, value)

    def parse_float(self, text: str) -> Any:
        value = float(text)
        return value if repr(value) == text else self.mark_scalar(text, value)

    def resolve_literals(self, document: Any) -> Any:
        """Return `document` with each placeholder replaced: by its text where a string belongs, else by its value."""
        if not self._has_literals:
            return document
        root, shapes = [document], SchemaSummarizer.within(document)
        decisions = [
            (location, literal, _needs_text(literal, location, shapes)) for location, literal in _find_literals(root)
        ]
        # A YAML alias can put one list in a string schema and a numeric one. The text wins, as it converts back.
        for (container, key, _), literal, needs_text in decisions:
            if needs_text or container[key] is literal:
                container[key] = literal.text if needs_text else literal.value
        return root[0]


def _find_literals(root: list[Any]) -> Iterator[tuple[_Location, _Literal]]:
    pending: list[tuple[Any, _Location | None]] = [(root, None)]
    for container, parent in pending:
        for key, member in container.items() if type(container) is dict else enumerate(container):
            member_type = type(member)
            if member_type is dict or member_type is list:
                pending.append((member, (container, key, parent)))
            elif member_type is _Literal:
                yield (container, key, parent), member


def _needs_text(literal: _Literal, location: _Location, shapes: SchemaSummarizer) -> bool:
    """Return whether `literal` must stay text: it stands for a string, or a float would round it."""
    container, key, parent = location
    if literal.value is None:  # `NULL` is a common enum value, but also a common spelling of "no default"
        return (
            parent is not None
            and parent[1] == "enum"
            and parent[0].get("type") == "string"
            and "nullable" not in parent[0]
        )
    declared_type = _find_declared_type(location, shapes)
    if declared_type in ("number", "integer") or key in BOUND_KEYWORDS:
        return is_inexact(literal.text)
    if declared_type:
        return declared_type == "string"
    if type(container) is list and parent:
        return parent[1] in _STRING_LIST_KEYS or (parent[1] == "enum" and bool(_LEADING_ZERO.fullmatch(literal.text)))
    return key in _STRING_KEYS


def _find_declared_type(location: _Location | None, shapes: SchemaSummarizer) -> str:
    """Return the type of the value at `location` if it is in a schema's `enum`, `default` or example, else ""."""
    steps: list[Any] = []
    while location and len(steps) < _MAX_VALUE_DEPTH:
        container, key, location = location
        if key in DATA_KEYWORDS:
            if (
                "type" not in container and location and location[2] and location[2][1] == "variables"
            ):  # a server variable
                return "string"
            if value_type := _get_member_type(as_object(container.get("schema")) or container, steps, shapes):
                return value_type
        steps.insert(0, key)
    return ""


def _get_member_type(schema: dict[str, Any], steps: list[Any], shapes: SchemaSummarizer) -> str:
    """Return the type that `schema` declares for the member that `steps`, keys and indexes, lead to."""
    if len({json_type(str(name)) for name in as_list(schema.get("type"))} - {"null"}) > 1:
        return ""
    # Without its `enum`, so that the type is never inferred from the values.
    shape = shapes.summarize({keyword: schema[keyword] for keyword in _TYPE_KEYWORDS if keyword in schema})
    for step in steps:
        if type(step) is str:
            shape = shapes.summarize(shape.properties.get(step))
        elif shape.items:
            shape = shapes.summarize(shape.items)
    return shape.type
