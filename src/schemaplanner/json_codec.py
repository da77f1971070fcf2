"""The JSON of arguments and results. Every number keeps the digits that it was written with."""

import gc
import re
from decimal import Decimal, InvalidOperation
from secrets import token_hex
from typing import Any, Self

import msgspec

MAX_DEPTH = 500
"""The decoder stops only at the end of the stack, which the schema validator would overrun."""
MAX_VALUE_COUNT = 5_000_000
"""A decoded value takes up to 30 times the memory of its JSON. Each object and array counts twice."""

_INCREMENTAL_DECODE_BYTES = 1 << 20
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"', re.DOTALL)
# A match covers at most 1,000 tokens before its find, so that the GIL is released between matches.
_NON_FINITE_NUMBER = re.compile(r'(?s)((?:[^"NI-]++|"(?:[^"\\]++|\\.)*+"?|-(?!I)){0,1000}+)(-?Infinity|NaN)?')
_LONE_SURROGATE = re.compile(r"(?i)(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w")
_NUMBER_MASK = f"number-{token_hex(8)}:"
_MASKED_NUMBER = re.compile(f'"{_NUMBER_MASK}([-+.\\dEe]+)"'.encode())


class JsonLimitError(ValueError):
    """A document exceeds `MAX_DEPTH` or `MAX_VALUE_COUNT`."""


class LiteralFloat(float):
    """A float that is encoded as its source text, such as `1.10` or `1E5`."""

    __slots__ = ("literal",)
    literal: str

    def __new__(cls, literal: str | float) -> Self:
        number = super().__new__(cls, literal)
        number.literal = str(literal)
        return number

    def __str__(self) -> str:
        return self.literal  # Pydantic converts a float to a Decimal through `str`.


class LiteralDecimal(Decimal):
    """A Decimal that is encoded as its source text, where `str` would move the decimal point."""

    literal: str

    def __new__(cls, literal: str) -> Self:
        number = super().__new__(cls, literal)
        number.literal = literal
        return number

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.literal,)


def parse_float_literal(literal: str) -> float | Decimal:
    """Return the value of a JSON number `literal`: a float if that round-trips, and a Decimal otherwise."""
    number = float(literal)
    shortest_literal = repr(number)
    if shortest_literal == literal and "e" not in literal:
        return number
    try:
        exact_number = Decimal(literal)
    except InvalidOperation:
        raise ValueError(f"the exponent of the number {literal:.40} is out of range") from None
    if Decimal(shortest_literal) == exact_number:
        return LiteralFloat(literal)
    return exact_number if str(exact_number) == literal else LiteralDecimal(literal)


def _encode_literal(value: object) -> msgspec.Raw:
    if isinstance(value, LiteralFloat | LiteralDecimal):
        return msgspec.Raw(value.literal)
    raise TypeError(f"a {type(value).__name__} is not a JSON value")


_decode = msgspec.json.Decoder(float_hook=parse_float_literal).decode
_decode_decimals = msgspec.json.Decoder(float_hook=Decimal).decode
encode_json = msgspec.json.Encoder(enc_hook=_encode_literal, decimal_format="number").encode


def format_json(value: Any) -> str:
    """Return `value` as compact JSON text."""
    return encode_json(value).decode()


def decode_json(document: str | bytes | bytearray | msgspec.Raw) -> Any:
    """Return the value of `document`. Raises ValueError if it is invalid, and JsonLimitError if it exceeds a limit."""
    try:
        if len(document) <= _INCREMENTAL_DECODE_BYTES:
            value = _decode(document)
        else:
            encoded = document.encode() if isinstance(document, str) else bytes(document)
            _check_value_count(encoded)
            value = _decode_incrementally(encoded.strip(), remaining_depth=6)
        if len(document) > MAX_DEPTH and exceeds_depth(value, MAX_DEPTH):
            raise RecursionError
    except RecursionError:
        raise JsonLimitError(f"the JSON is nested more than {MAX_DEPTH} levels deep") from None
    return value


def _check_value_count(document: bytes) -> None:
    def exceeds_limit(text: bytes) -> bool:
        return text.count(b",") + text.count(b"{") + text.count(b"[") > MAX_VALUE_COUNT

    # Removing the strings is slower than counting, and few documents need it.
    if exceeds_limit(document) and exceeds_limit(_STRING.sub(b"", document)):
        raise JsonLimitError(f"the JSON has more than {MAX_VALUE_COUNT:,} values")


def _decode_incrementally(document: bytes | msgspec.Raw, remaining_depth: int) -> Any:
    """Decode a large container member by member, since one call of the decoder holds the GIL throughout."""
    if len(document) > _INCREMENTAL_DECODE_BYTES and remaining_depth:
        match memoryview(document)[:1].tobytes():
            case b"[":
                items = msgspec.json.decode(document, type=list[msgspec.Raw])
                return [_decode_incrementally(item, remaining_depth - 1) for item in items]
            case b"{":
                members = msgspec.json.decode(document, type=dict[str, msgspec.Raw])
                return {key: _decode_incrementally(item, remaining_depth - 1) for key, item in members.items()}
    return _decode(document)


def strip_literals(value: Any) -> Any:
    """Return a copy of `value` with plain Decimals for its fractions, for libraries that reject numeric subclasses."""
    return _decode_decimals(encode_json(value))


def exceeds_depth(value: Any, max_depth: int) -> bool:
    """Return whether the lists and dicts in `value` are nested more than `max_depth` levels deep."""
    level = [value]
    for _ in range(max_depth + 1):
        # The referents of plain JSON containers are their members, so each level takes one call.
        level = gc.get_referents(*[member for member in level if type(member) in (dict, list)])
        if not level:
            return False
    return True


def repair_json(text: str) -> bytes:
    """Return `text` with null for each NaN and Infinity, and `?` for each escape of half a surrogate pair."""
    text = _NON_FINITE_NUMBER.sub(lambda match: match[1] + ("null" if match[2] else ""), text)
    return _LONE_SURROGATE.sub(lambda match: match[1] or "?", text).encode(errors="replace")


def mask_numbers(value: Any) -> Any:
    """Return `value` with a string for each number that another JSON library would round or respell.

    Once that library has encoded it, `unmask_numbers` restores the digits.
    """
    if isinstance(value, dict):
        return {key: mask_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [mask_numbers(item) for item in value]
    return _NUMBER_MASK + format_json(value) if isinstance(value, LiteralFloat | Decimal) else value


def unmask_numbers(document: bytes) -> bytes:
    """Return `document` with the numbers that `mask_numbers` replaced."""
    return _MASKED_NUMBER.sub(rb"\1", document)
