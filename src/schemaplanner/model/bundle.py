"""An endpoint's schemas as self-contained JSON Schema 2020-12."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import filterfalse
from typing import Any
from urllib.parse import unquote

from schemaplanner.json_schema.dialects import ONE_SCHEMA, modernised
from schemaplanner.json_schema.schema import Definitions, FragmentResolver
from schemaplanner.json_schema.subschemas import (
    COMPOSITION_KEYWORDS,
    SCHEMA_LIST_KEYWORDS,
    SCHEMA_MAP_KEYWORDS,
    JsonSchema,
    Resolver,
    list_parts,
    replace_one_of,
)
from schemaplanner.json_schema.summary import MAX_NESTING, SchemaSummarizer
from schemaplanner.model.specs import EndpointSpec, ParameterSpec

DEFINITION_PREFIX = "#/$defs/"
_MAX_REFERENCE_CHAIN_DEPTH = 128


def input_schema(endpoint: EndpointSpec) -> JsonSchema:
    """Return the object schema of a call's arguments. Every `$ref` points into its own `$defs`."""
    bundler = _Bundler(endpoint, hidden_flag="read_only")
    return bundler.attach_definitions(_convert_inputs(endpoint, bundler))


def create_input_view(endpoint: EndpointSpec) -> tuple[JsonSchema, Resolver]:
    """Return `input_schema` without `$defs`, and a resolver that converts them on demand. They may form any cycle."""
    bundler = _Bundler(endpoint, hidden_flag="read_only")
    return _convert_inputs(endpoint, bundler), lambda ref: bundler.get_definition(ref.removeprefix(DEFINITION_PREFIX))


def output_schema(endpoint: EndpointSpec) -> JsonSchema | None:
    """Return the schema of a successful response, if the source declares one."""
    return _bundle_schema(endpoint.output_schema, _Bundler(endpoint, hidden_flag="write_only"))


def body_schema(endpoint: EndpointSpec) -> JsonSchema | None:
    """Return the schema of the whole HTTP request body, with the constraints that span several parameters."""
    return _bundle_schema(endpoint.http and endpoint.http.body_schema, _Bundler(endpoint, hidden_flag="read_only"))


def create_resolver(endpoint: EndpointSpec) -> Resolver:
    """Return a resolver for the `$ref`s of `endpoint` that gives their targets as the source wrote them."""
    schemas = endpoint.definitions.schemas if endpoint.definitions else {}
    return cache(lambda ref: schemas[ref].load() if ref in schemas else None)


def is_legacy_dialect(endpoint: EndpointSpec) -> bool:
    """Return whether `endpoint` comes from an OpenAPI 3.0 or Swagger 2.0 document."""
    return endpoint.definitions is not None and endpoint.definitions.dialect == "openapi-3.0"


def list_parameter_parts(endpoint: EndpointSpec, parameter: ParameterSpec) -> list[JsonSchema]:
    """Return the source's subschemas that may apply to the value of `parameter`, or to one of its array items."""
    summary = {"type": parameter.type or None, "format": parameter.format}
    schemas = [summary] if parameter.schema is None else [_load_schema(parameter.schema), summary]
    return list_parts(schemas, create_resolver(endpoint), (*COMPOSITION_KEYWORDS, "items"))


def _convert_inputs(endpoint: EndpointSpec, bundler: _Bundler) -> JsonSchema:
    schema: JsonSchema = {"type": "object", "properties": {}}
    if endpoint.input_schema is not None:
        return schema | bundler.convert_root(_load_schema(endpoint.input_schema))
    for parameter in endpoint.parameters:
        schema["properties"][parameter.name] = _convert_parameter(parameter, bundler)
    if required := [parameter.name for parameter in endpoint.parameters if parameter.required]:
        schema["required"] = required
    return schema


def _bundle_schema(schema: Any, bundler: _Bundler) -> JsonSchema | None:
    return None if schema is None else bundler.attach_definitions(bundler.convert_root(_load_schema(schema)))


def _load_schema(schema: Any) -> JsonSchema:
    loaded: JsonSchema = schema.load()  # Specs convert every schema to a Schema.
    return loaded


def _convert_parameter(parameter: ParameterSpec, bundler: _Bundler) -> JsonSchema:
    if parameter.schema is not None:
        schema = bundler.convert_document(_load_schema(parameter.schema))
    else:
        keywords: JsonSchema = {"format": parameter.format, "enum": list(parameter.enum)}
        keywords = {keyword: value for keyword, value in keywords.items() if value}
        if keywords and parameter.type == "array":
            keywords = {"items": keywords}
        schema = bundler.convert_document({"type": parameter.type, **keywords})
    return schema | {"description": parameter.description} if parameter.description else schema


class _Bundler:
    """Converts schemas and collects the target of each `$ref` once, so cycles and shared schemas stay references."""

    def __init__(self, endpoint: EndpointSpec, hidden_flag: str) -> None:
        self._source_definitions = endpoint.definitions or Definitions()
        self._is_legacy = is_legacy_dialect(endpoint)
        self._hidden_flag = hidden_flag if endpoint.http else ""
        self._document = FragmentResolver(None)
        self._shapes = SchemaSummarizer(self._resolve_ref)
        self._targets: dict[str, Any] = {}
        self._names_by_id: dict[int, str] = {}
        self._definitions: dict[str, JsonSchema] = {}
        self._pending_definitions: dict[str, tuple[Any, FragmentResolver]] = {}

    def convert_root(self, schema: JsonSchema) -> JsonSchema:
        """Convert a whole input or output schema. One that is only a `$ref` is replaced by its target."""
        self._document = FragmentResolver(schema)
        ref = schema.get("$ref")
        if isinstance(ref, str) and schema.keys() <= {"$ref", "$defs", "definitions", "$schema"}:
            schema = self._resolve_ref(ref)
        return _to_schema_object(self._convert_schema(schema))

    def convert_document(self, schema: JsonSchema) -> JsonSchema:
        self._document = FragmentResolver(schema)
        return _to_schema_object(self._convert_schema(schema))

    def get_definition(self, name: str) -> JsonSchema | None:
        if name in self._pending_definitions:
            target, self._document = self._pending_definitions.pop(name)
            self._definitions[name] = _to_schema_object(self._convert_schema(target))
        return self._definitions.get(name)

    def attach_definitions(self, schema: JsonSchema) -> JsonSchema:
        while self._pending_definitions:  # Converting a definition adds those that it refers to.
            for name in list(self._pending_definitions):
                self.get_definition(name)
        if _remove_unbounded_refs(self._definitions):
            # A branch that lost a `$ref` accepts more values, so `oneOf` could reject a valid one.
            for root in (schema, *self._definitions.values()):
                for part, _ in _iterate_in_place_parts(root):
                    replace_one_of(part)
        return schema | {"$defs": self._definitions} if self._definitions else schema

    def _resolve_ref(self, ref: str) -> Any:
        if ref not in self._targets and ref in self._source_definitions.schemas:
            self._targets[ref] = self._source_definitions.schemas[ref].load()
        if ref in self._targets:
            return self._targets[ref]
        return self._document(ref)

    def _convert_schema(self, schema: Any, depth: int = 0) -> Any:
        if not isinstance(schema, dict) or depth > MAX_NESTING:
            return schema if isinstance(schema, bool) else {}
        result = modernised(schema, legacy=self._is_legacy)
        if self._hidden_flag and ("properties" in result or "required" in result or "allOf" in result):
            self._remove_hidden_properties(schema, result)
        for keyword, value in list(result.items()):
            if keyword in ONE_SCHEMA:
                result[keyword] = self._convert_schema(value, depth + 1)
            elif keyword in SCHEMA_LIST_KEYWORDS:
                result[keyword] = [self._convert_schema(item, depth + 1) for item in value]
            elif keyword in SCHEMA_MAP_KEYWORDS:
                result[keyword] = {name: self._convert_schema(item, depth + 1) for name, item in value.items()}
            elif keyword == "$ref":
                target = self._resolve_ref(value)
                if isinstance(target, dict | bool):
                    result["$ref"] = DEFINITION_PREFIX + self._register_definition(value, target)
                else:  # The loader has reported the unresolved `$ref`, which accepts any value.
                    del result["$ref"]
        return result

    def _remove_hidden_properties(self, schema: JsonSchema, result: JsonSchema) -> None:
        """Requests have no `readOnly` properties and responses no `writeOnly` ones, even where they are required."""
        properties = self._shapes.summarize(schema).properties
        names = {name for name, item in properties.items() if getattr(self._shapes.summarize(item), self._hidden_flag)}
        if names:
            result.update(_remove_properties(result, names))

    def _register_definition(self, ref: str, target: Any) -> str:
        """Return the name of `target` in `$defs`."""
        if id(target) not in self._names_by_id:
            name = stem = re.sub(r"[^\w.-]+", "_", unquote(ref.rpartition("/")[2]), flags=re.ASCII).strip("_") or "root"
            while name in self._definitions:
                name = f"{stem}_{len(self._definitions)}" if name == stem else f"{name}_"
            self._names_by_id[id(target)] = name
            self._definitions[name] = {}
            self._pending_definitions[name] = target, self._document
        return self._names_by_id[id(target)]


def _to_schema_object(schema: Any) -> JsonSchema:
    return schema if isinstance(schema, dict) else {} if schema else {"not": {}}


def _remove_properties(schema: Any, names: set[str]) -> Any:
    """Return a copy of `schema` that neither declares nor requires `names`, in its inline `allOf` parts too."""
    if not isinstance(schema, dict):
        return schema
    result = dict(schema)
    if isinstance(schema.get("properties"), dict):
        result["properties"] = {name: item for name, item in schema["properties"].items() if name not in names}
    if isinstance(schema.get("required"), list):
        result["required"] = [name for name in schema["required"] if not isinstance(name, str) or name not in names]
    if isinstance(schema.get("allOf"), list):
        result["allOf"] = [_remove_properties(part, names) for part in schema["allOf"]]
    return result


def _iterate_in_place_parts(schema: Any, depth: int = 1) -> Iterator[tuple[JsonSchema, int]]:
    """Yield `schema` and its inline subschemas that apply to the same value, each with its depth."""
    if isinstance(schema, dict):
        yield schema, depth
        parts = [schema.get(keyword) for keyword in ("not", "if", "then", "else")]
        parts += (part for keyword in COMPOSITION_KEYWORDS for part in schema.get(keyword, ()))
        for part in (*parts, *schema.get("dependentSchemas", {}).values()):
            yield from _iterate_in_place_parts(part, depth + 1)


def _remove_unbounded_refs(definitions: dict[str, JsonSchema]) -> bool:
    """Remove each in-place `$ref` that closes a cycle or exceeds the chain depth, and return whether there was one.

    A validator does not terminate on a cycle, and recurses through a chain once for each level of a value.
    """
    chain_depths, visited_names, has_removed = dict.fromkeys(definitions, 0), set(), False
    for name in reversed(_sort_topologically(definitions)):
        visited_names.add(name)
        for part, depth in _iterate_in_place_parts(definitions[name]):
            if target := _get_target_name(part):
                if target in visited_names or chain_depths[name] + depth > _MAX_REFERENCE_CHAIN_DEPTH:
                    del part["$ref"]
                    has_removed = True
                else:
                    chain_depths[target] = max(chain_depths[target], chain_depths[name] + depth)
    return has_removed


def _sort_topologically(definitions: dict[str, JsonSchema]) -> list[str]:
    """Return each name after those that its schema refers to in place, except where that closes a cycle."""
    sorted_names, visited_names = [], {""}
    stack: list[tuple[str, Iterator[str]]] = [("", iter(definitions))]
    while stack:
        if name := next(filterfalse(visited_names.__contains__, stack[-1][1]), ""):
            visited_names.add(name)
            stack.append((name, (_get_target_name(part) for part, _ in _iterate_in_place_parts(definitions[name]))))
        else:
            sorted_names.append(stack.pop()[0])
    return sorted_names[:-1]


def _get_target_name(part: JsonSchema) -> str:
    return str(part.get("$ref", "")).removeprefix(DEFINITION_PREFIX)
