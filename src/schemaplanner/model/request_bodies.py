"""Which of an operation's media types a call uses, and which arguments make up its body."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from msgspec.structs import replace

from schemaplanner.json_codec import decode_json
from schemaplanner.model.bundle import list_parameter_parts
from schemaplanner.model.files import get_file_type, is_binary_schema, is_file
from schemaplanner.model.media_types import get_body_format, get_essence
from schemaplanner.model.specs import BODY_LOCATIONS, EndpointSpec, ParameterSpec


def collect_body_properties(spec: EndpointSpec, arguments: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the properties of a flattened body by wire name, undeclared ones included, or None if none is sent."""
    properties = dict(arguments)
    for parameter in spec.parameters:
        if parameter.location != "body":
            properties.pop(parameter.name, None)
    wire_names = {parameter.name: parameter.wire_name for parameter in spec.parameters if parameter.wire_name}
    if wire_names:
        properties = {wire_names.get(name, name): value for name, value in properties.items()}
    return properties if properties or (spec.http and spec.http.body_required) else None


def list_body_variants(spec: EndpointSpec) -> list[EndpointSpec]:
    """Return `spec`, and a copy of it for each of its `alternative_bodies`."""
    if not (spec.http and spec.http.alternative_bodies):
        return [spec]
    shared_parameters = [parameter for parameter in spec.parameters if parameter.location not in BODY_LOCATIONS]
    variants = [spec]
    for media_type, schema, parameters in spec.http.alternative_bodies:
        http = replace(spec.http, body_type=media_type, body_schema=schema, alternative_bodies=())
        variants.append(replace(spec, http=http, parameters=(*shared_parameters, *parameters)))
    return variants


def select_body_variant(variants: list[EndpointSpec], arguments: Mapping[str, Any]) -> int:
    """Return the index of the first of `variants` that best matches the names and value types in `arguments`."""
    if len(variants) == 1:
        return 0
    return min(range(len(variants)), key=lambda index: _count_mismatches(variants[index], arguments))


def _count_mismatches(spec: EndpointSpec, arguments: Mapping[str, Any]) -> tuple[int, bool]:
    """Return how many `arguments` the body of `spec` cannot hold, and whether a string has another media type."""
    assert spec.http
    parameters = {parameter.name: parameter for parameter in spec.parameters}
    mismatch_count, has_other_type = 0, False
    for name, value in arguments.items():
        parameter = parameters.get(name)
        if value is not None and (parameter is None or parameter.location in BODY_LOCATIONS):
            mismatch_count += parameter is None or not _can_hold(spec, parameter, value)
        if parameter and parameter.location == "whole_body" and isinstance(value, str):
            file_type, essence = get_file_type(value), get_essence(spec.http.body_type)
            has_other_type = not fnmatchcase(file_type, essence) if file_type else _is_binary(spec, parameter)
    return mismatch_count, has_other_type


def _can_hold(spec: EndpointSpec, parameter: ParameterSpec, value: Any) -> bool:
    assert spec.http
    body_format = get_body_format(spec.http.body_type)
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    if parameter.location == "body":
        files = list(filter(is_file, members))
        return not files or (
            body_format == "multipart"
            and (isinstance(files[0], bytes) or not parameter.type or _is_binary(spec, parameter))
        )
    if is_file(value):
        return _is_binary(spec, parameter) or (body_format in ("raw", "xml") and parameter.type in ("", "string"))
    if isinstance(value, dict | list):
        has_bytes = any(isinstance(member, bytes) for member in members)
        json_type = "object" if isinstance(value, dict) and body_format != "json_sequence" else "array"
        return parameter.type in ("", json_type) and (body_format == "multipart" or not has_bytes)
    if isinstance(value, str) and parameter.type in ("object", "array"):
        try:
            return isinstance(decode_json(value), dict if parameter.type == "object" else list)
        except ValueError, RecursionError:
            return False
    return True


def _is_binary(spec: EndpointSpec, parameter: ParameterSpec) -> bool:
    return is_binary_schema(list_parameter_parts(spec, parameter))
