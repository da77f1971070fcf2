"""Converting a file in the arguments to the form that its position requires."""

from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress

from schemaplanner.execution.validation.coercion import ValuePath
from schemaplanner.json_schema.subschemas import JsonSchema, get_keyword
from schemaplanner.model.files import get_content_encoder, is_binary_schema, is_file, parse_file
from schemaplanner.model.media_types import get_body_format
from schemaplanner.model.specs import BODY_LOCATIONS, EndpointSpec, ParameterSpec


def convert_file_argument(
    spec: EndpointSpec,
    parameters: Mapping[str, ParameterSpec],
    value: str | bytes,
    parts: list[JsonSchema],
    path: ValuePath,
) -> str | bytes:
    """Return the form of `value`, which has the schema `parts` and is at `path` below one of `parameters`.

    Raises ValueError for bytes that must become a string if the schema does not say how.
    """
    encode_content = get_content_encoder(parts)
    if isinstance(value, str):
        is_for_bytes_parameter = spec.function is not None and is_binary_schema(parts) and not encode_content
        return parse_file(value).content if is_for_bytes_parameter and is_file(value) else value
    if encode_content:
        return encode_content(value).decode()
    if spec.function is not None or _can_send_bytes(spec, parameters.get(str(path[0])), path[1:]):
        return value
    if spec.http and get_keyword(parts, "format") == "binary":  # OpenAPI 3.0 documents use it for base64 in JSON.
        return b64encode(value).decode()
    if is_binary_schema(parts) or get_keyword(parts, "contentMediaType"):  # The string is the content itself.
        with suppress(UnicodeDecodeError):
            return value.decode()
    name = ".".join(map(str, path))
    raise ValueError(
        f"{name}: bytes cannot be sent here, as its schema names no encoding; give a string (text or base64)"
    )


def _can_send_bytes(spec: EndpointSpec, parameter: ParameterSpec | None, subpath: ValuePath) -> bool:
    """Return whether the value at `subpath` in `parameter` is sent outside of any JSON or XML document."""
    if spec.http is None:
        return False
    parameter = parameter or ParameterSpec("undeclared", location="body")
    if parameter.location in BODY_LOCATIONS and get_body_format(spec.http.body_type) not in ("form", "multipart"):
        return parameter.location == "whole_body" and not subpath
    if parameter.location == "whole_body":
        subpath = subpath[1:]
    is_value_or_item = not subpath or (len(subpath) == 1 and isinstance(subpath[0], int))
    if "json" in parameter.media_type and not parameter.style:
        return not subpath and parameter.location == "body"
    return is_value_or_item or parameter.style == "deepObject"
