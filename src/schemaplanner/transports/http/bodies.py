"""Request bodies: JSON, forms, multipart, XML, text and bytes. A value is always content, never a file to read."""

import re
from collections.abc import Iterable, Iterator, Mapping
from secrets import token_hex
from typing import Any

from msgspec.structs import replace

from schemaplanner.json_codec import encode_json
from schemaplanner.json_schema.schema import Schema
from schemaplanner.json_schema.subschemas import (
    COMPOSITION_KEYWORDS,
    JsonSchema,
    get_keyword,
    get_types,
    list_member_schemas,
    list_parts,
)
from schemaplanner.model.bundle import create_resolver, is_legacy_dialect, list_parameter_parts
from schemaplanner.model.files import OCTET_STREAM, File, get_content_encoder, is_binary_schema, is_file, parse_file
from schemaplanner.model.media_types import get_body_format, get_essence
from schemaplanner.model.request_bodies import collect_body_properties
from schemaplanner.model.specs import EndpointSpec, ParameterSpec
from schemaplanner.transports.http import styles
from schemaplanner.transports.http.xml_bodies import serialize_xml

_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(?:; ?[\w.+-]+=[\w.+-]+)*(?![\w.+*-])", re.ASCII)
_CHARSET = re.compile(r';\s*charset="?([\w-]+)', re.IGNORECASE)
_BOUNDARY = re.compile(r";\s*boundary=[^;]*", re.IGNORECASE)
# The HTML standard's escapes for the name and filename of a part, with the backslash of RFC 2183.
_DISPOSITION_ESCAPES = {code: f"%{code:02X}" for code in (*range(0x20), ord('"'))} | {ord("\\"): "\\\\"}


def encode_request_body(spec: EndpointSpec, arguments: Mapping[str, Any]) -> tuple[str, bytes] | None:
    """Return the content type and content of the body, or None. Raises ValueError if it cannot hold `arguments`."""
    assert spec.http
    if not (media_type := spec.http.body_type):
        return None
    value: Any = collect_body_properties(spec, arguments)
    whole = next((parameter for parameter in spec.parameters if parameter.location == "whole_body"), None)
    if whole and whole.name in arguments:
        value = (
            arguments[whole.name] | value
            if value and isinstance(arguments[whole.name], dict)
            else arguments[whole.name]
        )
    elif value is None:
        return None
    body_format = get_body_format(media_type)
    if whole and isinstance(value, str | bytes):
        parts = list_parameter_parts(spec, whole)
        if body_format != "json" or isinstance(value, bytes) or is_binary_schema(parts):
            return _encode_raw_body(media_type, value, parts)
    if body_format == "form" and isinstance(value, dict):
        return media_type, encode_form(spec, value).encode()
    if body_format == "multipart" and isinstance(value, dict | list):
        return _encode_multipart(spec, media_type, value, whole.part_media_types if whole else ())
    if body_format == "xml":
        return media_type, _encode_string(serialize_xml(spec, _list_body_schemas(spec), value), media_type)
    if body_format == "json_sequence":
        prefix = b"\x1e" if get_essence(media_type).endswith("json-seq") else b""
        records = value if isinstance(value, list) else [value]
        return media_type, b"".join(prefix + encode_json(record) + b"\n" for record in records)
    return media_type.replace("*+", ""), encode_json(value)


def encode_form(spec: EndpointSpec, properties: dict[str, Any]) -> str:
    """Return `properties` as `application/x-www-form-urlencoded`, by the Encoding Objects of the body of `spec`."""
    pairs = []
    for parameter, value in _iterate_fields(spec, properties):
        if is_file(value) and is_binary_schema(list_parameter_parts(spec, parameter)):
            value = parse_file(value).content
        if styles.has_style(parameter) or "json" in parameter.media_type:
            pairs += styles.serialize_pairs(parameter, value)
        else:  # Each array item is a field, and an object is JSON.
            name = styles.percent_encode(styles.get_wire_name(parameter))
            items = value if isinstance(value, list) else [value]
            pairs += ((name, styles.percent_encode(styles.format_value(item))) for item in items)
    return "&".join(map("=".join, pairs)).replace("%20", "+")


def _encode_raw_body(media_type: str, value: str | bytes, parts: list[JsonSchema]) -> tuple[str, bytes]:
    is_text = get_essence(media_type) == "text/plain" and not is_binary_schema(parts)
    if isinstance(value, str) and (is_text or not is_file(value)):
        file = File(_encode_string(value, media_type))
    else:
        file = _read_file(value, parts)
    if "*" in media_type:
        media_type = file.media_type or _match_media_type(get_keyword(parts, "contentMediaType")) or OCTET_STREAM
    return media_type, file.content


def _encode_string(text: str, media_type: str) -> bytes:
    charset = match[1] if (match := _CHARSET.search(media_type)) else "utf-8"
    try:
        return text.encode(charset)
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"the text cannot be sent as {media_type}: {error}; give bytes") from None


def _read_file(value: str | bytes, parts: list[JsonSchema]) -> File:
    """Return the file in `value`. A `data:` URL's content gets the `contentEncoding` of the schema `parts`."""
    file, encode_content = parse_file(value), get_content_encoder(parts)
    return file._replace(content=encode_content(file.content)) if encode_content and is_file(value) else file


def _match_media_type(media_types: object) -> str:
    """Return the first media type without a wildcard in the comma-separated `media_types`, or ""."""
    matches = (_MEDIA_TYPE.match(item.strip()) for item in str(media_types or "").split(","))
    return next((match[0] for match in matches if match), "")


def _list_body_schemas(spec: EndpointSpec) -> list[JsonSchema]:
    return [spec.http.body_schema.load()] if spec.http and spec.http.body_schema is not None else []


def _create_field(spec: EndpointSpec, key: str | int, media_type: str = "") -> ParameterSpec:
    """Return a parameter for the member of the body at `key`, which has none of its own."""
    parts = list_parts(_list_body_schemas(spec), create_resolver(spec), COMPOSITION_KEYWORDS)
    return ParameterSpec(str(key), schema=Schema({"allOf": list_member_schemas(parts, key)}), media_type=media_type)


def _iterate_fields(spec: EndpointSpec, properties: dict[str, Any]) -> Iterator[tuple[ParameterSpec, Any]]:
    parameters = {styles.get_wire_name(each): each for each in spec.parameters if each.location == "body"}
    for name, value in properties.items():
        if not name:
            raise ValueError("the name of a form field cannot be empty")
        if value is not None:
            yield parameters.get(name) or _create_field(spec, name), value


def _encode_multipart(
    spec: EndpointSpec, media_type: str, value: dict[str, Any] | list[Any], part_media_types: tuple[str, ...]
) -> tuple[str, bytes]:
    parts: Iterable[bytes]
    if isinstance(value, dict):
        parts = (part for field in _iterate_fields(spec, value) for part in _encode_field_parts(spec, *field))
    else:
        types = part_media_types or ("",)
        fields = (_create_field(spec, index, types[min(index, len(types) - 1)]) for index in range(len(value)))
        parts = (_encode_part(spec, field, None, item) for field, item in zip(fields, value, strict=True))
    boundary = token_hex(16).encode()
    content = b"".join(b"--%b\r\n%b\r\n" % (boundary, part) for part in parts) + b"--%b--\r\n" % boundary
    media_type = _BOUNDARY.sub("", media_type).replace("*", "form-data" if isinstance(value, dict) else "mixed")
    return f"{media_type}; boundary={boundary.decode()}", content


def _encode_field_parts(spec: EndpointSpec, parameter: ParameterSpec, value: Any) -> Iterator[bytes]:
    name = styles.get_wire_name(parameter)
    items = value if isinstance(value, list) else [value]
    has_files = any(map(is_file, items)) or is_binary_schema(list_parameter_parts(spec, parameter))
    if styles.has_style(parameter) and not (has_files or is_legacy_dialect(spec)):
        parameter = replace(parameter, media_type="")  # From OpenAPI 3.1, a style overrides `contentType` here too.
    members: Iterable[tuple[str, Any]]
    if parameter.style == "deepObject" and isinstance(value, dict | list):
        members = styles.iterate_deep_members(name, value)
    elif "json" in parameter.media_type and not has_files:
        members = [(name, value)]
    elif styles.has_style(parameter) and not (has_files or parameter.media_type):
        members = styles.serialize_pairs(parameter, value, is_url_encoded=False)
    else:
        members = ((name, item) for item in items)
    return (_encode_part(spec, parameter, *member) for member in members)


def _encode_part(spec: EndpointSpec, parameter: ParameterSpec, name: str | None, value: Any) -> bytes:
    """Return the headers and content of one part. A `name` of None gives a part without `Content-Disposition`."""
    parts = list_parameter_parts(spec, parameter)
    declared_types = parameter.media_type or str(get_keyword(parts, "contentMediaType") or "")
    media_type, filename = _match_media_type(declared_types), None
    if isinstance(value, bytes) or (isinstance(value, str) and _is_file_part(value, parts, declared_types)):
        content, stated_type, filename = _read_file(value, parts)
        media_type = stated_type or media_type or OCTET_STREAM
    elif isinstance(value, dict) and get_body_format(media_type) == "xml":
        content = _encode_string(serialize_xml(spec, parts, value, name or ""), media_type)
    elif isinstance(value, dict | list):
        content, media_type = encode_json(value), media_type or "application/json"
    else:
        text = styles.format_value(value)
        content = _encode_string(text, media_type) if media_type else styles.encode_text(text)
    headers = []
    if name is not None:
        options = {"name": name} | ({} if filename is None else {"filename": filename or name})
        quoted = "".join(f'; {key}="{text.translate(_DISPOSITION_ESCAPES)}"' for key, text in options.items())
        headers.append(f"Content-Disposition: form-data{quoted}")
    if media_type:
        headers.append(f"Content-Type: {media_type}")
    if get_keyword(parts, "contentEncoding") == "base64":
        headers.append("Content-Transfer-Encoding: base64")
    return "".join(f"{header}\r\n" for header in headers).encode() + b"\r\n" + content


def _is_file_part(text: str, parts: list[JsonSchema], declared_types: str) -> bool:
    """Return whether the string `text` is a file. Servers take any part with a filename for an upload."""
    is_untyped = all(get_types(part) <= {"array", "null"} for part in parts)
    has_file_type = declared_types != "" and not re.match(r"text/plain|[^;]*json", declared_types)
    if is_binary_schema(parts):
        return True
    if is_file(text):
        return is_untyped or has_file_type or get_content_encoder(parts) is not None
    return has_file_type and (is_untyped or get_keyword(parts, "contentMediaType") is not None)
