"""Traversal of the subschemas of a JSON Schema. Keywords with a value of the wrong type are ignored."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from schemaplanner.json_schema.dialects import ONE_SCHEMA
from schemaplanner.json_schema.schema import typed

JsonSchema = dict[str, Any]
Resolver = Callable[[str], Any]
"""Returns the schema that a `$ref` names, or None."""

COMPOSITION_KEYWORDS = ("allOf", "anyOf", "oneOf")
SCHEMA_LIST_KEYWORDS = frozenset((*COMPOSITION_KEYWORDS, "prefixItems"))
SCHEMA_MAP_KEYWORDS = frozenset(("properties", "patternProperties", "dependentSchemas", "$defs"))


def iterate_subschemas(root: JsonSchema) -> Iterator[tuple[tuple[str | int, ...], JsonSchema]]:
    """Yield the path and value of each schema object in the bundled schema `root`. The caller may edit each."""
    pending: list[tuple[tuple[str | int, ...], Any]] = [((), root)]
    for path, schema in pending:
        if isinstance(schema, dict):
            yield path, schema
            for keyword, value in schema.items():
                if keyword in ONE_SCHEMA:
                    pending.append(((*path, keyword), value))
                elif keyword in SCHEMA_LIST_KEYWORDS:
                    pending += (((*path, keyword, index), item) for index, item in enumerate(value))
                elif keyword in SCHEMA_MAP_KEYWORDS:
                    pending += (((*path, keyword, name), item) for name, item in value.items())


def list_parts(schemas: Iterable[Any], resolve: Resolver, keywords: Sequence[str] = ("allOf",)) -> list[JsonSchema]:
    """Return `schemas` and the subschemas that they include through `$ref` and `keywords`, outermost first."""
    parts: dict[int, JsonSchema] = {}
    pending = list(schemas)
    for schema in pending:
        if isinstance(schema, dict) and id(schema) not in parts:
            parts[id(schema)] = schema
            if isinstance(ref := schema.get("$ref"), str):
                pending.append(resolve(ref))
            for keyword in keywords:
                if keyword in schema:
                    pending += value if isinstance(value := schema[keyword], list) else [value]
    return list(parts.values())


def list_member_schemas(parts: Iterable[JsonSchema], key: str | int) -> list[Any]:
    """Return the schemas that `parts` give the property or array item at `key`."""
    schemas: list[Any] = []
    for part in parts:
        if isinstance(key, int):
            matches, other_keyword = typed(part, "prefixItems", list)[key : key + 1], "items"
        else:
            properties, other_keyword = typed(part, "properties", dict), "additionalProperties"
            matches = [properties[key]] if key in properties else []
            if "patternProperties" in part:
                patterns = typed(part, "patternProperties", dict)
                matches += (schema for pattern, schema in patterns.items() if _compile_pattern(pattern)(key))
        schemas += matches or ([part[other_keyword]] if other_keyword in part else [])
    return schemas


def list_property_names(parts: Iterable[JsonSchema]) -> list[str]:
    return list(dict.fromkeys(name for part in parts for name in typed(part, "properties", dict)))


def get_keyword(parts: Iterable[JsonSchema], keyword: str) -> Any:
    """Return the value of `keyword` in the first of `parts` that has it, or None."""
    return next((part[keyword] for part in parts if keyword in part), None)


def get_types(part: JsonSchema) -> set[str]:
    """Return the names in the `type` keyword of `part`."""
    declared = part.get("type")
    return {name for name in (declared if isinstance(declared, list) else [declared]) if isinstance(name, str)}


def replace_one_of(schema: JsonSchema) -> None:
    """Turn the `oneOf` of `schema` into an `anyOf`, which accepts a value that matches several branches."""
    if "oneOf" in schema and "anyOf" in schema:
        schema["allOf"] = [*schema.get("allOf", ()), {"anyOf": schema.pop("oneOf")}]
    elif "oneOf" in schema:
        schema["anyOf"] = schema.pop("oneOf")


@lru_cache(maxsize=256)
def _compile_pattern(pattern: str) -> Callable[[str], bool]:
    """Use the validator's regex engine: `re` has another syntax and no backtracking limit."""
    import jsonschema_rs

    try:
        return jsonschema_rs.Draft202012Validator({"pattern": pattern}).is_valid
    except ValueError:
        return lambda name: False
