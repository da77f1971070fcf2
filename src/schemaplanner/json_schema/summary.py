"""What a schema describes at its top level, once `$ref`s are followed and compositions are merged."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from schemaplanner.json_schema.scalars import coerce_scalar, json_type
from schemaplanner.json_schema.schema import FragmentResolver

MAX_NESTING = 64
"""How deep one schema may nest its parts before the rest is taken to accept anything."""

_MAX_PARTS = 256
_TYPE_OF_VALUE = {str: "string", int: "integer", float: "number", bool: "boolean"}
_NOTES = frozenset(("description", "title", "xml", "example", "nullable", "deprecated"))
_COMPOSING = frozenset(("$ref", "allOf", "oneOf", "anyOf"))


class SchemaSummary:
    """A schema's summary. Nested schemas stay as they are written until someone asks for their shape."""

    type = ""
    format = ""
    description = ""
    enum: tuple[Any, ...] = ()
    """The allowed scalars; for an array, those of its items."""
    properties: Mapping[str, Any] = {}
    required: frozenset[str] = frozenset()
    items: Any = None
    read_only = False
    write_only = False
    expandable = False
    """Whether the object behind this property is only sent on request (Stripe's and OData's `expand`)."""


_ANYTHING = SchemaSummary()


class SchemaSummarizer:
    """The shapes of one document's schemas. Each is worked out once, so a `$ref` graph never becomes a tree."""

    def __init__(self, resolve: Callable[[str], Any]) -> None:
        self.flaws: list[str] = []
        """What was found broken so far, for a loader to report."""
        self._resolve = resolve
        self._depth = 0
        self._known: dict[int, SchemaSummary] = {}
        self._alive: list[Any] = []  # an id stands for an object only while that object lives

    @classmethod
    def within(cls, root: Any) -> Self:
        """For a schema whose `$ref`s point into itself."""
        return cls(FragmentResolver(root))

    def summarize(self, schema: Any) -> SchemaSummary:
        shape = self._known.get(id(schema))
        if shape is not None:
            return shape
        if type(schema) is not dict:
            if schema is not None and type(schema) is not bool:
                self.flaws.append(f"{schema!r:.40} is not a schema")
            return _ANYTHING
        if self._depth >= MAX_NESTING:
            self.flaws.append(f"its references and compositions are nested more than {MAX_NESTING} deep")
            return _ANYTHING
        self._alive.append(schema)
        self._known[id(schema)] = _ANYTHING  # what a cycle finds
        self._depth += 1
        try:
            if _COMPOSING.isdisjoint(schema):
                shape = self._plain(schema)
            elif len(schema) == 1 and type(ref := schema.get("$ref")) is str:
                shape = self.summarize(self._resolve(ref))
            else:
                shape = self._wrapped(schema) or self._composed(schema)
        finally:
            self._depth -= 1
        self._known[id(schema)] = shape
        return shape

    def _plain(self, schema: dict[str, Any]) -> SchemaSummary:
        """The shape that a schema's own keywords give."""
        shape = _declared(schema)
        if not shape.properties and schema.get("properties"):
            self.flaws.append("its properties are not an object")
        if not shape.type and type(schema.get("type")) is str and schema["type"].lower() not in ("", "any"):
            self.flaws.append(f"the type {schema['type']!r:.40} is unknown")
        if "const" in schema and type(schema["const"]) in _TYPE_OF_VALUE:
            shape.enum = (schema["const"],)
        if shape.enum:
            if type(schema.get("type")) is not list or len(schema["type"]) <= 1 + ("null" in schema["type"]):
                shape.enum = tuple(coerce_scalar(value, shape.type) for value in shape.enum)
            shape.type = shape.type or _one_type([_TYPE_OF_VALUE.get(type(each), "null") for each in shape.enum])
        elif shape.properties and not shape.type:
            shape.type = "object"
        if shape.items:
            item = self._target(shape.items) or shape.items
            if type(item) is dict and ("enum" in item or "format" in item):  # other items may lead back to the array
                shape.enum, shape.format = (
                    shape.enum or self.summarize(item).enum,
                    shape.format or self.summarize(item).format,
                )
        return shape

    def _wrapped(self, schema: dict[str, Any]) -> SchemaSummary | None:
        """A short cut for most compositions: OpenAPI 3.0 needs an `allOf` just to give a `$ref` a description."""
        parts = schema.get("allOf")
        if type(parts) is not list or not 0 < len(parts) < 3 or not _NOTES.issuperset(schema.keys() - {"allOf"}):
            return None
        target, notes = self._target(parts[0]), parts[1] if len(parts) == 2 else {}
        if type(target) is not dict or type(notes) is not dict or not _NOTES.issuperset(notes):
            return None
        if "oneOf" in target or "anyOf" in target or len(parts[0]) > 1:
            return None
        return _described(self.summarize(target), schema.get("description") or notes.get("description"))

    def _composed(self, schema: dict[str, Any]) -> SchemaSummary:
        parts = self._conjuncts(schema)
        shapes = [self.summarize(part) if _COMPOSING.isdisjoint(part) else self._plain(part) for part in parts.values()]
        for part in parts.values():
            for keyword in ("oneOf", "anyOf"):
                branches = part.get(keyword)
                # A subtype includes its parent, whose list of subtypes says nothing more about it.
                if type(branches) is list and not any(id(self._target(branch)) in parts for branch in branches):
                    shapes.append(_either([self.summarize(branch) for branch in branches]))
        return _merged(shapes, "allOf")

    def _conjuncts(self, schema: dict[str, Any]) -> dict[int, dict[str, Any]]:
        """The schema and all that it includes through `$ref` and `allOf`, each once, outermost first."""
        parts: dict[int, dict[str, Any]] = {}
        waiting = [schema]
        while waiting:
            part = waiting.pop()
            if len(parts) == _MAX_PARTS:
                self.flaws.append(f"it is composed of more than {_MAX_PARTS} parts")
                break
            if type(part) is dict and id(part) not in parts:
                parts[id(part)] = part
                if type(part.get("allOf")) is list:
                    waiting += reversed(part["allOf"])
                if "$ref" in part:
                    waiting.append(self._target(part))
        return parts

    def _target(self, schema: Any) -> Any:
        ref = schema.get("$ref") if type(schema) is dict else None
        return self._resolve(ref) if type(ref) is str else None


def _declared(schema: dict[str, Any]) -> SchemaSummary:
    """One pass over the keywords, ignoring any whose value is of the wrong kind."""
    shape = SchemaSummary()
    for keyword, value in schema.items():
        kind = type(value)
        if kind is str:
            if keyword == "type":
                shape.type = json_type(value)
                if value == "file":
                    shape.format = "binary"
            elif keyword == "description":
                shape.description = value
            elif keyword == "format":
                shape.format = value
        elif kind is dict:
            if keyword == "properties":
                shape.properties = value
            elif keyword == "items":
                shape.items = value
            elif keyword == "x-expansionResources":
                shape.expandable = True
        elif kind is list:
            if keyword == "required":
                shape.required = frozenset(str(name) for name in value if type(name) in (str, int))
            elif keyword == "enum":
                shape.enum = tuple(each for each in value if not isinstance(each, dict | list))
            elif keyword == "type":
                shape.type = _one_type([json_type(str(each)) for each in value])
            elif keyword in ("items", "prefixItems"):
                shape.items = shape.items or {"anyOf": value}
        elif value is True:
            if keyword == "readOnly":
                shape.read_only = True
            elif keyword == "writeOnly":
                shape.write_only = True
            elif keyword == "x-ms-navigationProperty":
                shape.expandable = True
    return shape


def _described(shape: SchemaSummary, description: Any) -> SchemaSummary:
    if not description or type(description) is not str:
        return shape
    copy = SchemaSummary()
    vars(copy).update(vars(shape), description=description)
    return copy


def _one_type(types: list[str]) -> str:
    """The type to show for a union: the first but for null, where integers count as numbers."""
    real = [name for name in types if name != "null"] or types
    return "" if not real else "number" if real[0] == "integer" and "number" in real else real[0]


def _merged(shapes: list[SchemaSummary], keyword: str) -> SchemaSummary:
    """The first value that any shape has for each attribute, and the properties of all."""
    merged = SchemaSummary()
    for shape in reversed(shapes):
        for name, value in vars(shape).items():
            if value:
                setattr(merged, name, value)
    holders = [shape.properties for shape in shapes if shape.properties]
    if len(holders) > 1:
        properties = merged.properties = dict(holders[0])
        rivals: dict[str, dict[int, Any]] = {}
        for holder in holders[1:]:
            for name, schema in holder.items():
                first = properties.setdefault(name, schema)
                if first is not schema and first != schema:
                    rivals.setdefault(name, {id(first): first})[id(schema)] = schema
        properties.update((name, {keyword: list(schemas.values())}) for name, schemas in rivals.items())
    if sum(bool(shape.required) for shape in shapes) > 1:
        merged.required = frozenset().union(*(shape.required for shape in shapes))
    return merged


def _either(branches: list[SchemaSummary]) -> SchemaSummary:
    """The shape of a value that fits one of the branches."""
    real = [shape for shape in branches if shape.type != "null"] or branches
    if len(real) == 1:
        return real[0]
    merged = _merged(real, "anyOf")
    merged.type = _one_type([shape.type for shape in real if shape.type])
    if merged.type == "array" and any(shape.properties and shape.type == "object" for shape in real):
        merged.type = "object"  # one thing or a list of them: the object is the form that has names
    objects = [shape.required for shape in real if shape.type in ("object", "")]
    merged.required = frozenset.intersection(*objects) if objects else frozenset()
    closed = all(shape.enum for shape in real)
    merged.enum = tuple(dict.fromkeys(each for shape in real for each in shape.enum)) if closed else ()
    merged.format = merged.format if all(shape.format == merged.format for shape in real) else ""
    merged.read_only = merged.read_only and all(shape.read_only for shape in real)
    merged.write_only = merged.write_only and all(shape.write_only for shape in real)
    return merged
