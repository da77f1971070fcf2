"""Copying a caller's Python values as JSON values."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from enum import Enum
from math import isfinite
from typing import Any
from uuid import UUID

from schemaplanner.json_codec import MAX_DEPTH, LiteralFloat, format_json

_MAX_INTEGER = 10**4300  # Python refuses to format an int with more digits.
_BUILTIN_CONVERTERS: list[tuple[Any, Callable[[Any], Any]]] = [
    (Mapping, dict),
    (list | tuple, list),
    (bytes | bytearray | memoryview, bytes),
    (int, int),
    (float, float),
    (UUID, str),
]


def copy_json_value(value: Any, special_names: set[str | None], name: str = "", depth: int = 0) -> Any:
    """Return a deep copy of `value` that holds only JSON values, Decimals and bytes. Raises ValueError otherwise.

    For each special value, adds to `special_names` None if it is a file, and otherwise the `name` of its property.
    """
    value_type = type(value)
    if value_type is str:
        if not value.isascii():
            value.encode()  # Raises for a lone surrogate.
        if value.startswith("data:"):
            special_names.add(None)
        return value
    if value_type is int:
        if abs(value) >= _MAX_INTEGER:
            raise ValueError("an integer has more than 4,300 digits")
        return value
    if value is None or value_type is bool:
        return value
    if value_type is dict or value_type is list:
        if depth >= MAX_DEPTH:
            raise ValueError(f"the nesting is more than {MAX_DEPTH} levels deep")
        depth += 1
        if value_type is list:
            return [copy_json_value(item, special_names, name, depth) for item in value]
        members = {}
        for key, item in value.items():
            name = key if type(key) is str and key.isascii() else _convert_key(key)
            members[name] = copy_json_value(item, special_names, name, depth)
        return members
    if value_type is float or value_type is LiteralFloat or isinstance(value, Decimal):
        if not (value.is_finite() if isinstance(value, Decimal) else isfinite(value)):
            raise ValueError(f"{value} is not a finite number")
    elif value_type is not bytes:
        return copy_json_value(_convert_to_builtin(value), special_names, name, depth)
    if is_special_value(value):
        special_names.add(None if value_type is bytes else name)
    return value


def is_special_value(value: Any) -> bool:
    """Return whether the form in which `value` is sent depends on its schema: a file, or a number such as 12.0."""
    if isinstance(value, float):
        return value.is_integer()
    if isinstance(value, Decimal):
        return value == value.to_integral_value()
    return isinstance(value, bytes) or (isinstance(value, str) and value.startswith("data:"))


def _convert_key(key: Any) -> str:
    plain_key = copy_json_value(key, set())
    if isinstance(plain_key, dict | list | bytes):
        raise ValueError(f"a {type(key).__name__} cannot be the key of an object")
    return plain_key if isinstance(plain_key, str) else format_json(plain_key)


def _convert_to_builtin(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return "".join(value)  # `str(value)` would call a subclass's `__str__`.
    if hasattr(value, "isoformat"):
        return value.isoformat()
    for source_type, convert in _BUILTIN_CONVERTERS:
        if isinstance(value, source_type):
            return convert(value)
    raise ValueError(f"one of them holds a {type(value).__name__}")
