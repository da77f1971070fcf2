"""One endpoint in full, within a size that a model can afford to read."""

from collections.abc import Sequence
from typing import Any

import msgspec

from schemaplanner.model.bundle import input_schema
from schemaplanner.model.prose import format_description, format_route
from schemaplanner.model.results import Entry
from schemaplanner.model.specs import FieldSpec
from schemaplanner.providers.schemas import bounded

_CUT_NOTE = len(',"fields":[],"omitted_fields":1000000')


def describe(entry: Entry, max_bytes: int = 8000, *, under: str = "") -> dict[str, Any]:
    """What is needed to call an endpoint, in at most `max_bytes` of compact UTF-8 JSON (but never a cut id).

    The keys are `id`, `description`, `effect`, `input_schema` (self-contained, and never stricter than the real one)
    and `fields` (dotted response paths), and where they apply `deprecated`, `route` and `omitted_fields` (a count).
    Deep fields are the first to go; `under` lists only those below one path.
    """
    spec = entry.spec
    text = _clip(format_description(spec), max_bytes // 5)
    result: dict[str, Any] = {"id": entry.id, "description": text, "effect": spec.effect}
    if spec.deprecated:
        result["deprecated"] = True
    if spec.http:
        result["route"] = _clip(format_route(spec), max_bytes // 5)

    fields = [field.name for field in list_fields_under(spec.output_fields, under)]
    room = max_bytes - _size(result) - len(',"input_schema":') - _CUT_NOTE
    result["input_schema"] = bounded(input_schema(spec), max(room - min(_size(fields), room // 4), 64))
    room -= _size(result["input_schema"])

    kept = set()
    for name in sorted(fields, key=lambda name: name.count(".")):
        room -= _size(name) + 1
        if room < 0:
            break
        kept.add(name)
    result["fields"] = [name for name in fields if name in kept]
    if omitted := len(fields) - len(result["fields"]):
        result["omitted_fields"] = omitted
    return result


def list_fields_under(fields: Sequence[FieldSpec], path: str) -> list[FieldSpec]:
    """The field at a dotted path and those below it; all of them for the empty path."""
    return [field for field in fields if not path or f"{field.name}.".startswith(f"{path}.")]


def _size(value: Any) -> int:
    return len(msgspec.json.encode(value))


def _clip(text: str, max_bytes: int) -> str:
    """The start of a text whose JSON form fits."""
    kept = text[:max_bytes]
    while kept and (size := _size(kept) + len("…".encode())) > max_bytes:
        kept = kept[: len(kept) * max_bytes // size]
    return text if kept == text else kept.rstrip() + "…"
