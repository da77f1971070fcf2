"""One schema's own keywords, from any older or sloppier dialect, as valid JSON Schema 2020-12."""

import math
import sys
from typing import Any

import msgspec

from schemaplanner.json_schema.scalars import coerce_scalar, is_inexact, json_type, parse_number

_SCHEMA = (dict, bool)
_KEYWORDS_BY_KIND: dict[type | tuple[type, ...], str] = {
    str: "$ref title description format pattern contentMediaType contentEncoding",
    bool: "uniqueItems deprecated readOnly writeOnly",
    list: "enum required allOf anyOf oneOf prefixItems examples type",
    dict: "properties patternProperties dependentSchemas dependentRequired",
    _SCHEMA: "items additionalProperties not if then else contains propertyNames unevaluatedItems "
    "unevaluatedProperties contentSchema",
    object: "const default",
}
_KINDS = {keyword: kind for kind, keywords in _KEYWORDS_BY_KIND.items() for keyword in keywords.split()}
ONE_SCHEMA = frozenset(_KEYWORDS_BY_KIND[_SCHEMA].split())
"""The keywords whose value is one subschema."""
BOUND_KEYWORDS = frozenset(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"))
_COUNTS = frozenset(f"{end}{what}" for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains"))
_NOTES = ("title", "description", "default", "examples", "deprecated")


def modernised(schema: dict[str, Any], *, legacy: bool) -> dict[str, Any]:
    """A shallow copy with only standard keywords that hold values of the right kind. Subschemas are left as they are.

    `legacy` is for OpenAPI 3.0 and 2.0, where a `$ref`'s siblings do not constrain it.
    """
    nullable = schema.get("nullable") is True or schema.get("x-nullable") is True
    if legacy and isinstance(schema.get("$ref"), str):
        schema = {keyword: schema[keyword] for keyword in ("$ref", *_NOTES) if keyword in schema}
    result: dict[str, Any] = {}
    for keyword, value in _respelled(schema).items():
        if keyword in BOUND_KEYWORDS or keyword in _COUNTS:
            if (limit := _parse_limit(keyword, value)) is not None:
                result[keyword] = limit
        elif isinstance(value, _KINDS.get(keyword, ())):
            result[keyword] = value
    _tidy_lists(result)
    if "discriminator" in schema and "oneOf" in result and "anyOf" not in result:
        result["anyOf"] = result.pop("oneOf")  # the discriminator picks the branch, so branches may overlap
    return _or_null(result) if nullable else result


def _parse_limit(keyword: str, value: Any) -> float | None:
    """Return the value of a bound or count, or None if it is invalid. Rounding never excludes a valid number."""
    number = parse_number(value)
    if number is None:
        return None
    if keyword in _COUNTS:
        return int(number) if number >= 0 else None
    if keyword == "multipleOf":
        return number if number > 0 and not is_inexact(value) else None
    # Toward the outermost finite float, so that the result is never infinite.
    outward = -sys.float_info.max if keyword.endswith("inimum") else sys.float_info.max
    return math.nextafter(number, outward) if is_inexact(value) else number


def _respelled(schema: dict[str, Any]) -> dict[str, Any]:
    """Older keywords under their present names."""
    result = dict(schema)
    if isinstance(schema.get("type"), str):
        result["type"] = [schema["type"]]
        if schema["type"] == "file":
            result["format"] = "binary"
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if schema.get(flag) is True:
            result[flag] = result.pop(bound, None)
    if isinstance(schema.get("items"), list):
        result["prefixItems"], result["items"] = schema["items"], schema.get("additionalItems")
    if "example" in schema:
        result.setdefault("examples", [schema["example"]])
    if isinstance(schema.get("dependencies"), dict):
        for keyword, kind in (("dependentRequired", list), ("dependentSchemas", dict)):
            if found := {name: each for name, each in schema["dependencies"].items() if isinstance(each, kind)}:
                result[keyword] = found
    return result


def _tidy_lists(schema: dict[str, Any]) -> None:
    """Make the list-valued keywords valid: known type names, no repeats, none empty."""
    if "type" in schema:
        types = list(dict.fromkeys(json_type(str(each)) for each in schema["type"]))
        schema["type"] = [] if "" in types else types[0] if len(types) == 1 else types
    if "required" in schema:
        schema["required"] = _names(schema["required"])
    if "dependentRequired" in schema:
        schema["dependentRequired"] = {name: _names(each) for name, each in schema["dependentRequired"].items()}
    if "allOf" in schema:
        schema["allOf"] = list({msgspec.json.encode(part): part for part in schema["allOf"]}.values())
    _coerce_values(schema)
    for keyword in ("type", "required", "enum", "allOf", "anyOf", "oneOf", "prefixItems"):
        if schema.get(keyword) == []:
            del schema[keyword]


def _names(value: Any) -> list[str]:
    """Return the distinct property names in `value`. YAML reads the name `404` as an integer."""
    names = value if isinstance(value, list) else []
    return list(dict.fromkeys(str(name) for name in names if type(name) in (str, int)))


def _coerce_values(schema: dict[str, Any]) -> None:
    """Convert `enum`, `const`, `default` and `examples` to the declared type."""
    types = schema.get("type")
    value_types = [name for name in types if name != "null"] if isinstance(types, list) else [types]
    if len(value_types) != 1:
        return
    (value_type,) = value_types
    if value_type == "array" and "enum" in schema and not any(isinstance(each, list) for each in schema["enum"]):
        items = schema.get("items")  # an array's enum of scalars is meant for its items
        schema["items"] = {"enum": schema.pop("enum")} | (items if isinstance(items, dict) else {})
    for keyword in ("enum", "examples"):
        if keyword in schema:
            schema[keyword] = [coerce_scalar(value, value_type) for value in schema[keyword]]
    for keyword in ("const", "default"):
        if keyword in schema:
            schema[keyword] = coerce_scalar(schema[keyword], value_type)
    allowed_values = [schema["const"]] if "const" in schema else schema.get("enum", [])
    if value_type in ("number", "integer") and any(map(is_inexact, allowed_values)):
        # No float equals such a value, so the schema lists the values and leaves the check to the server.
        schema.pop("const", None)
        schema.pop("enum", None)
        schema["examples"] = allowed_values


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    """`nullable` as authors use it, which includes beside a `$ref` or a composition. An `enum` still has its say."""
    if schema.keys().isdisjoint(("$ref", "allOf", "anyOf", "oneOf")):
        if "type" in schema:
            types = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
            schema["type"] = types if "null" in types else [*types, "null"]
        return schema
    notes = {keyword: schema.pop(keyword) for keyword in _NOTES if keyword in schema}
    branches = schema["anyOf"] if schema.keys() == {"anyOf"} else [schema]
    return notes | {"anyOf": [*branches, {"type": "null"}]}
