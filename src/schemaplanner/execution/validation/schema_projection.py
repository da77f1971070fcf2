"""Reducing a response schema to its constraints on selected fields."""

from typing import Any

from schemaplanner.json_schema.subschemas import JsonSchema, get_types, list_member_schemas
from schemaplanner.model.bundle import DEFINITION_PREFIX


def project_schema(schema: JsonSchema, paths: frozenset[str]) -> JsonSchema:
    """Return a schema that constrains only the values at and below the dotted `paths`, as the bundled `schema` does.

    Arrays are transparent and `*` matches any key. `schema` must have no `oneOf`.
    """
    definitions = dict(schema.get("$defs", {}))
    projected_names: dict[tuple[str, frozenset[str]], str] = {}
    pending: list[tuple[str, frozenset[str]]] = []

    def project_subschema(subschema: Any, paths: frozenset[str]) -> Any:
        if "" in paths:
            return subschema
        if not (paths and isinstance(subschema, dict)):
            return True
        result: JsonSchema = {}
        if "$ref" in subschema:
            target = subschema["$ref"].removeprefix(DEFINITION_PREFIX), paths
            if target not in projected_names:
                projected_names[target] = f"projected:{len(projected_names)}"
                pending.append(target)
            result["$ref"] = DEFINITION_PREFIX + projected_names[target]
        for keyword in ("allOf", "anyOf", "prefixItems"):
            # The projection of a scalar branch accepts every value, which would hide the other branches' violations.
            parts = [part for part in subschema.get(keyword, ()) if keyword != "anyOf" or _allows_members(part)]
            if parts:
                result[keyword] = [project_subschema(part, paths) for part in parts]
        result["items"] = project_subschema(subschema.get("items"), paths)
        result["required"] = [name for name in subschema.get("required", ()) if "" in _get_subpaths(paths, name)]
        result["properties"] = {}
        for name in {*subschema.get("properties", ()), *(path.partition(".")[0] for path in paths)} - {"*"}:
            subpaths = _get_subpaths(paths, name)
            parts = [project_subschema(part, subpaths) for part in list_member_schemas([subschema], name)]
            result["properties"][name] = {"allOf": parts} if subpaths and parts else True
        if "additionalProperties" in subschema and "patternProperties" not in subschema:
            subpaths = _get_subpaths(paths, "*")
            result["additionalProperties"] = project_subschema(subschema["additionalProperties"], subpaths)
        return result

    root: JsonSchema = project_subschema(schema, paths)
    for name, subpaths in pending:
        definitions[projected_names[name, subpaths]] = project_subschema(definitions[name], subpaths)
    return root | {"$defs": definitions}


def _get_subpaths(paths: frozenset[str], name: str) -> frozenset[str]:
    """Return the remainder of each of `paths` below the property `name`, which may contain dots; "" is all of it."""
    prefixes = (f"{name}.", "*.")
    return frozenset(path[len(prefix) :] for path in paths for prefix in prefixes if f"{path}.".startswith(prefix))


def _allows_members(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return bool(schema)
    types = get_types(schema)
    return not types.isdisjoint(("object", "array")) if types else schema.keys().isdisjoint(("enum", "const"))
