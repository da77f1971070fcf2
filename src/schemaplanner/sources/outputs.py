"""A response schema's fields, as a flat and bounded list of dotted paths."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from schemaplanner.analysis.english import parse_word_set
from schemaplanner.json_schema.summary import SchemaSummarizer, SchemaSummary
from schemaplanner.model.specs import FieldSpec

MAX_FIELDS = 600
"""Nested fields are listed until there are this many. Top-level fields are always listed."""
MAX_DEPTH = 6

_PAGE_CONTENT = parse_word_set("items data results value values records elements entries list resources")
_PAGE_NOTE = re.compile("next|prev|page|pagin|cursor|total|count$|more|offset|limit|truncated|meta|marker|token")
_ASIDES = parse_word_set(
    "ok success status kind object etag message apiversion requestid errors warnings included links"
)


class Output(NamedTuple):
    fields: tuple[FieldSpec, ...] = ()
    is_list: bool = False


_Properties = Mapping[str, Any]


class _Level(NamedTuple):
    """The fields directly under one path, and the objects among them."""

    fields: list[FieldSpec]
    objects: list[tuple[str, _Properties]]


class Outputs:
    """The fields of one document's responses. Equal schemas share one tuple, and equal paths one FieldSpec.

    Objects are told apart by the id of their properties, which stays the same under any description or wrapper.
    """

    def __init__(self, shapes: SchemaSummarizer) -> None:
        self._shapes = shapes
        self._outputs: dict[int, Output] = {}
        self._levels: dict[tuple[str, int], _Level] = {}
        self._members: dict[int, list[tuple[str, str, str, _Properties]]] = {}

    def of(self, schema: Any) -> Output:
        shape = self._shapes.summarize(schema)
        properties = self._properties(shape)
        output = self._outputs.get(id(properties))
        if output is None:
            is_page = _is_page(self._level("", properties).fields)
            output = self._outputs[id(properties)] = Output(self._breadth_first(properties), is_page)
        return Output(output.fields, True) if shape.type == "array" else output

    def _properties(self, shape: SchemaSummary) -> _Properties:
        """Those of an object or, since arrays are transparent, of an array's items."""
        depth = 0
        while shape.items is not None and not shape.properties and depth < MAX_DEPTH:
            shape, depth = self._shapes.summarize(shape.items), depth + 1
        return shape.properties

    def _breadth_first(self, root: _Properties) -> tuple[FieldSpec, ...]:
        top = self._level("", root)
        fields, most = list(top.fields), max(MAX_FIELDS, len(top.fields))
        waiting: list[tuple[list[tuple[str, _Properties]], tuple[int, ...]]] = [(top.objects, ())]
        for objects, above in waiting:
            for prefix, properties in objects:
                if len(fields) >= most:
                    return tuple(fields[:most])
                if id(properties) not in above:
                    level = self._level(prefix, properties)
                    fields += level.fields
                    if level.objects and len(above) + 2 < MAX_DEPTH:
                        waiting.append((level.objects, (*above, id(properties))))
        return tuple(fields[:most])

    def _level(self, prefix: str, properties: _Properties) -> _Level:
        level = self._levels.get((prefix, id(properties)))
        if level is None:
            members = self._members_of(properties)[: MAX_FIELDS if prefix else None]
            level = self._levels[prefix, id(properties)] = _Level(
                [FieldSpec(prefix + name, description, (), kind) for name, description, kind, _ in members],
                [(f"{prefix}{name}.", inner) for name, _, _, inner in members if inner],
            )
        return level

    def _members_of(self, properties: _Properties) -> list[tuple[str, str, str, _Properties]]:
        """Name, description, type and own properties of each property that a response can hold."""
        members = self._members.get(id(properties))
        if members is None:
            shapes = zip(properties, map(self._shapes.summarize, properties.values()), strict=True)
            members = self._members[id(properties)] = [
                (name, shape.description, shape.type, {} if shape.expandable else self._properties(shape))
                for name, shape in shapes
                if name and not shape.write_only
            ]
        return members


def _is_page(fields: list[FieldSpec]) -> bool:
    """Whether an object is there to carry an array, with little more than notes on paging and status beside it."""
    if not any(field.type == "array" for field in fields):
        return False
    arrays, notes, others = [], 0, 0
    for field in fields:
        name = field.name.lower().replace("_", "")
        if name in ("id", "name", "uuid"):
            return False
        if field.type == "array" and name not in _ASIDES:
            arrays.append(name)
        elif _PAGE_NOTE.search(name):
            notes += 1
        elif name not in _ASIDES:
            others += 1
    if not _PAGE_CONTENT.isdisjoint(arrays):
        return others <= 3 + notes
    return len(arrays) == 1 and others <= min(3, 2 * notes)
