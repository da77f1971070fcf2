"""Converting the return value of a Python function to JSON values, without changing a number or a byte."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from decimal import Decimal
from math import isfinite
from typing import Any

import msgspec
from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_jsonable_python

from schemaplanner.json_codec import MAX_DEPTH, LiteralFloat
from schemaplanner.json_schema.schema import FragmentResolver
from schemaplanner.json_schema.subschemas import (
    COMPOSITION_KEYWORDS,
    JsonSchema,
    get_types,
    list_member_schemas,
    list_parts,
)
from schemaplanner.model.files import format_data_url, get_content_encoder

_PLAIN_TYPES = frozenset((str, int, bool, type(None)))
_ANY_ADAPTER = TypeAdapter[Any](Any)


def convert_return_value(value: Any, schema: JsonSchema) -> Any:
    """Return `value`, whose declared schema is `schema`, as JSON values.

    A Decimal stays a number unless its schema says string. JSON has no form for bytes or non-finite numbers, so they
    become strings that say what they are: a `data:` URL (or the schema's `contentEncoding`), `NaN` and `Infinity`.
    """
    resolve = FragmentResolver(schema)

    def list_parts_at(path: tuple[str | int, ...]) -> list[JsonSchema]:
        parts = list_parts([schema], resolve, COMPOSITION_KEYWORDS)
        for key in path:
            parts = parts and list_parts(list_member_schemas(parts, key), resolve, COMPOSITION_KEYWORDS)
        return parts

    def convert_value(value: Any, path: tuple[str | int, ...]) -> Any:
        if len(path) > MAX_DEPTH:
            raise ValueError(f"the return value is nested more than {MAX_DEPTH} levels deep")
        if type(value) is dict:
            members = value.items() if all(type(key) is str for key in value) else _convert_keys(value)
            return {
                key: item if type(item) in _PLAIN_TYPES else convert_value(item, (*path, key)) for key, item in members
            }
        if type(value) is list:
            return [
                item if type(item) in _PLAIN_TYPES else convert_value(item, (*path, index))
                for index, item in enumerate(value)
            ]
        if type(value) is float or type(value) is LiteralFloat:
            return value if isfinite(value) else str(Decimal(value))
        if isinstance(value, Decimal):
            types = {name for part in list_parts_at(path) for name in get_types(part)}
            is_string = "string" in types and "number" not in types
            return str(value) if is_string or not value.is_finite() else value
        if isinstance(value, bytes | bytearray | memoryview):
            encode_content = get_content_encoder(list_parts_at(path))
            return encode_content(bytes(value)).decode() if encode_content else format_data_url(bytes(value))
        return value if type(value) in _PLAIN_TYPES else convert_value(_convert_object(value), path)

    return convert_value(value, ())


def _convert_keys(value: dict[Any, Any]) -> list[tuple[str, Any]]:
    keys = (next(iter(to_jsonable_python({key: None}, bytes_mode="base64", fallback=str))) for key in value)
    return list(zip(keys, value.values(), strict=True))


def _convert_object(value: Any) -> Any:
    """Return `value` as a built-in type. Its members may need further conversion."""
    if hasattr(type(value), "__pydantic_serializer__"):
        # Only JSON mode runs all of a model's serializers, and only Python mode keeps its numbers.
        json_value = _ANY_ADAPTER.dump_python(value, mode="json", by_alias=True, fallback=_convert_unknown)
        return _restore_numbers(json_value, _ANY_ADAPTER.dump_python(value, by_alias=True))
    if isinstance(value, msgspec.Struct):
        builtin_types = (Decimal, bytes, bytearray, memoryview)
        return msgspec.to_builtins(value, builtin_types=builtin_types, enc_hook=_convert_unknown)
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple | set | frozenset | deque | Iterator):
        return list(value)
    return to_jsonable_python(value, inf_nan_mode="constants", fallback=_convert_unknown)


def _convert_unknown(value: Any) -> Any:
    if isinstance(value, LiteralFloat | Decimal):
        return Decimal(str(value))
    if isinstance(value, msgspec.Struct | BaseModel):
        return _convert_object(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _restore_numbers(json_value: Any, python_value: Any) -> Any:
    """Return `json_value` with the numbers of `python_value` that Pydantic's JSON mode made strings or null."""
    if isinstance(json_value, dict) and isinstance(python_value, dict) and json_value.keys() == python_value.keys():
        return {key: _restore_numbers(item, python_value[key]) for key, item in json_value.items()}
    if isinstance(json_value, list) and isinstance(python_value, list | tuple) and len(json_value) == len(python_value):
        return list(map(_restore_numbers, json_value, python_value, strict=True))
    if isinstance(python_value, Decimal) and json_value == str(python_value):
        return python_value
    is_same_float = isinstance(python_value, float) and (json_value == python_value or not isfinite(python_value))
    return python_value if is_same_float else json_value
