"""Type names and scalar values as authors write them in schemas, converted to what JSON Schema requires."""

import math
import re
from decimal import Decimal
from functools import lru_cache
from typing import Any

_NUMBER = re.compile(
    r"[-+]?(?:(?P<integer>\d{1,40})|(?:\d{1,400}(?:\.\d{0,400})?|\.\d{1,400})(?:[eE][-+]?\d{1,3})?)", re.ASCII
)
_SPELLINGS = {
    "string": "string str text char file date datetime uuid enum",
    "integer": "integer int long int32 int64 short bigint",
    "number": "number float double decimal numeric",
    "boolean": "boolean bool",
    "array": "array list tuple set sequence arraylist",
    "object": "object dict map hashmap mapping dictionary",
    "null": "null none nonetype",
}
_TYPES = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split()}


@lru_cache(maxsize=1024)
def json_type(spelling: str) -> str:
    """The JSON type behind a loose name such as `STRING`, `dict` or `List[int]`; "" for `any` and unknown names."""
    return _TYPES.get(re.split(r"[\[<(,]", spelling, maxsplit=1)[0].strip().lower(), "")


def parse_number(value: Any) -> int | float | None:
    """Return `value` as a finite number, also if it is quoted, or None if it is not one."""
    if isinstance(value, str) and (match := _NUMBER.fullmatch(value)):
        return int(value) if match["integer"] else number if math.isfinite(number := float(value)) else None
    return value if type(value) in (int, float) else None


def is_inexact(value: Any) -> bool:
    """Return whether `value` is the text of a number that has more digits than a float holds."""
    number = parse_number(value) if isinstance(value, str) else None
    return type(number) is float and Decimal(repr(number)) != Decimal(value)


def coerce_scalar(value: Any, declared_type: Any) -> Any:
    """Return `value` in `declared_type`. Authors quote values, or forget to, so that none could be valid.

    An inexact number stays text, because a float would change it.
    """
    if declared_type == "string":
        return str(value).lower() if isinstance(value, int | float) else value
    if declared_type in ("integer", "number"):
        number = parse_number(value)
        return value if number is None or is_inexact(value) else number
    if declared_type == "boolean" and isinstance(value, str):
        return {"true": True, "false": False}.get(value.lower(), value)
    return value
