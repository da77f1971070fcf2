"""Declaring a parameter on a loaded endpoint, so that validation accepts it and the request carries it."""

from typing import Any

from msgspec.structs import replace

from schemaplanner.documents.values import as_list, as_texts
from schemaplanner.errors import LoadError
from schemaplanner.json_schema.schema import Definitions, FragmentResolver, Schema, typed
from schemaplanner.model.specs import EndpointSpec, Location, ParameterSpec

_HTTP_LOCATIONS = ("query", "header", "cookie", "body")


def declare_parameter(
    endpoint: EndpointSpec, name: str, schema: dict[str, Any], location: Location | None, required: bool | None
) -> tuple[EndpointSpec, str]:
    """Return `endpoint` with the parameter `name` added, or its schema replaced, and the parameter's argument name.

    If `location` or `required` is None, an existing parameter keeps its own. Declaring twice changes nothing more.
    """
    previous = _find_parameter(endpoint, name, location)
    base = previous or _build_parameter(endpoint, name, location)
    required = base.required if required is None else required or base.location == "path"
    # An empty summary is derived from the new schema.
    parameter = replace(base, schema=schema, required=required, type="", format="", enum=())
    if parameter.location == "body":
        endpoint = _declare_in_body(endpoint, parameter.wire_name or parameter.name)
    if endpoint.input_schema is not None:
        input_schema, endpoint = _declare_property(endpoint, endpoint.input_schema, parameter.name, schema, required)
        endpoint = replace(endpoint, input_schema=input_schema)
    parameters = [parameter if each is previous else each for each in endpoint.parameters]
    return replace(endpoint, parameters=parameters if previous else [*parameters, parameter]), parameter.name


def _find_parameter(endpoint: EndpointSpec, name: str, location: Location | None) -> ParameterSpec | None:
    candidates = [each for each in endpoint.parameters if location in (None, each.location)]
    matches = [each for each in candidates if each.name == name] or [
        each for each in candidates if each.wire_name == name
    ]
    return matches[0] if matches else None


def _build_parameter(endpoint: EndpointSpec, name: str, location: Location | None) -> ParameterSpec:
    """Return a new parameter, by default in the body if that is an object, and otherwise in the query."""
    if endpoint.http is None:
        if location not in (None, "argument"):
            raise LoadError(f"its location cannot be {location!r}, because the endpoint is not an HTTP operation")
        if endpoint.function is not None and not (endpoint.input_schema or {}).get("additionalProperties"):
            raise LoadError("the Python function has no such parameter and no **kwargs")
        return ParameterSpec(name)
    whole_body = next((each for each in endpoint.parameters if each.location == "whole_body"), None)
    accepts_properties = whole_body is None or whole_body.type in ("object", "")
    location = location or ("body" if endpoint.http.body_type and accepts_properties else "query")
    if location not in _HTTP_LOCATIONS:
        raise LoadError(f"its location must be one of {', '.join(_HTTP_LOCATIONS)}, not {location!r}")
    if location == "body" and not accepts_properties:
        raise LoadError("it cannot be in the body, because the body is not an object")
    used_names = {each.name for each in endpoint.parameters if each is not whole_body or location != "body"}
    argument_name = name
    while argument_name in used_names:
        argument_name = f"{location}_{argument_name}"
    return ParameterSpec(argument_name, location=location, wire_name=name if argument_name != name else "")


def _declare_in_body(endpoint: EndpointSpec, wire_name: str) -> EndpointSpec:
    """Let the body have the property `wire_name`. The parameter's own schema constrains its value."""
    http = endpoint.http
    assert http
    body_schema, endpoint = _declare_property(endpoint, http.body_schema or {}, wire_name, {}, False)
    return replace(
        endpoint,
        # A body is sent either whole or as its properties, so a free-form one becomes the latter.
        parameters=[each for each in endpoint.parameters if each.location != "whole_body"],
        http=replace(http, body_schema=body_schema, body_type=http.body_type or "application/json"),
    )


def _declare_property(
    endpoint: EndpointSpec, object_schema: Any, name: str, property_schema: dict[str, Any], required: bool
) -> tuple[Schema, EndpointSpec]:
    """Return `object_schema` with the property `name`, and `endpoint` with its own copies of changed `$ref` targets.

    Each part of a composition gets the property, because each may forbid additional ones.
    """
    definitions = endpoint.definitions or Definitions()
    root = Schema(object_schema).load()
    shared_targets: dict[str, dict[str, Any]] = {}
    parts: dict[int, dict[str, Any]] = {}
    pending: list[Any] = [root]
    for part in pending:
        if not isinstance(part, dict) or id(part) in parts:
            continue
        parts[id(part)] = part
        ref = typed(part, "$ref", str)
        if ref in definitions.schemas and ref not in shared_targets:
            shared_targets[ref] = definitions.schemas[ref].load()
        pending += (shared_targets.get(ref) or FragmentResolver(root)(ref), part.get("then"), part.get("else"))
        pending += (branch for keyword in ("allOf", "anyOf", "oneOf") for branch in as_list(part.get(keyword)))
    # A schema that is only a `$ref` is shown as its target, so the property belongs there.
    outermost = next((part for part in parts.values() if "$ref" not in part or "properties" in part), root)
    for part in parts.values():
        properties = typed(part, "properties", dict)
        if part is outermost or name in properties or "additionalProperties" in part or "unevaluatedProperties" in part:
            part["properties"] = properties | {name: property_schema}
        if name in as_list(part.get("required")):
            part["required"] = [each for each in part["required"] if each != name]
    if required:
        outermost["required"] = [*as_texts(outermost.get("required")), name]
    if shared_targets:
        schemas = {**definitions.schemas, **{ref: Schema(target) for ref, target in shared_targets.items()}}
        endpoint = replace(endpoint, definitions=replace(definitions, schemas=schemas))
    return Schema(root), endpoint
