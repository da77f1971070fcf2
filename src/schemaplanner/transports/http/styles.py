"""OpenAPI's parameter styles. Each function raises ValueError for a value that its style cannot represent."""

import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from schemaplanner.json_codec import format_json
from schemaplanner.model.specs import ParameterSpec

Escape = Callable[[str], str]

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
# RFC 3986's reserved characters, without those that would end the component or, in a query, change the value.
RESERVED_IN_PATH = "/:@!$&'()*+,;="
RESERVED_IN_QUERY = "/?:@!$'()*,="
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


def percent_encode(text: str, safe: str = "") -> str:
    return quote(text, safe, errors="surrogateescape")


def encode_reserved(text: str, reserved: str = RESERVED_IN_QUERY) -> str:
    """Return the reserved expansion (RFC 6570) of `text`, which keeps `reserved` and percent-encoded triplets."""
    return percent_encode(_STRAY_PERCENT.sub("%25", text), f"{reserved}%")


def format_value(value: Any) -> str:
    """Return `value` as text. Bytes that are not UTF-8 become surrogates, which `encode_text` restores."""
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return value if isinstance(value, str) else "" if value is None else format_json(value)


def encode_text(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def get_wire_name(parameter: ParameterSpec) -> str:
    return parameter.wire_name or parameter.name


def has_style(parameter: ParameterSpec) -> bool:
    """Return whether `parameter` has an RFC 6570 field, which overrides the `contentType` of an Encoding Object."""
    return bool(parameter.style) or parameter.explode is not None or parameter.allow_reserved


def serialize_string(parameter: ParameterSpec, value: Any, escape: Escape) -> str:
    """Return `value` in the `simple`, `label` or `matrix` style, for a path or a header."""
    value = _apply_media_type(parameter, value)
    if parameter.style == "matrix":
        pairs = _serialize_form(parameter, value, bool(parameter.explode), escape, escape)
        return "".join(f";{name}={text}" if text else f";{name}" for name, text in pairs)
    prefix = "." if parameter.style == "label" else ""
    delimiter = prefix if prefix and parameter.explode else _get_delimiter(parameter, escape)
    return prefix + _join_items(parameter, value, delimiter, escape, bool(parameter.explode))


def serialize_pairs(parameter: ParameterSpec, value: Any, *, is_url_encoded: bool = True) -> list[tuple[str, str]]:
    """Return the names and values of `value` in the `form`, `cookie`, `deepObject` or a delimited style."""
    value, style = _apply_media_type(parameter, value), parameter.style or "form"
    escape_name: Escape = percent_encode if is_url_encoded else str
    escape: Escape = encode_reserved if is_url_encoded and parameter.allow_reserved else escape_name
    if style == "deepObject":
        members = iterate_deep_members(get_wire_name(parameter), value)
        return [(escape_name(name), escape(format_value(item))) for name, item in members]
    explode = style in ("form", "cookie") if parameter.explode is None else parameter.explode
    return _serialize_form(parameter, value, explode, escape_name, escape)


def iterate_deep_members(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield each scalar in `value` with its `deepObject` name, such as `name[key][0]`."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from iterate_deep_members(f"{name}[{key}]", item)
    elif value is not None:
        yield name, value


def _get_delimiter(parameter: ParameterSpec, escape: Escape) -> str:
    return escape(_DELIMITERS[parameter.style]) if parameter.style in _DELIMITERS else ","


def _apply_media_type(parameter: ParameterSpec, value: Any) -> Any:
    if parameter.media_type and not has_style(parameter):
        return (
            format_json(value)
            if "json" in parameter.media_type and not isinstance(value, bytes)
            else format_value(value)
        )
    # RFC 6570 skips the members of an object that are undefined.
    return {key: item for key, item in value.items() if item is not None} if isinstance(value, dict) else value


def _serialize_form(
    parameter: ParameterSpec, value: Any, explode: bool, escape_name: Escape, escape: Escape
) -> list[tuple[str, str]]:
    if value in (None, [], {}):
        return []
    name = get_wire_name(parameter)
    if not explode:
        return [(escape_name(name), _join_items(parameter, value, _get_delimiter(parameter, escape), escape, False))]
    return [
        (escape_name(key), escape(format_value(item)))
        for key, member in (value.items() if isinstance(value, dict) else [(name, value)])
        for item in (member if isinstance(member, list) else [member])
    ]


def _join_items(parameter: ParameterSpec, value: Any, delimiter: str, escape: Escape, explode: bool) -> str:
    if not isinstance(value, dict | list):
        return escape(format_value(value))
    members = [part for member in value.items() for part in member] if isinstance(value, dict) else value
    items = [escape(format_value(member)) for member in members]
    if any(delimiter in item for item in items):
        raise ValueError(f"{parameter.name}: an item contains the delimiter {delimiter!r}, so it would arrive as two")
    if explode and isinstance(value, dict):
        items = [f"{key}={item}" for key, item in zip(items[::2], items[1::2], strict=True)]
    return delimiter.join(items)
