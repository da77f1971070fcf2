"""JSON Schemas cut down to a size that a model can be shown. Sizes are those of compact JSON in UTF-8."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from heapq import heappop, heappush
from itertools import chain, count
from typing import Any, NamedTuple

from msgspec.json import decode, encode

from schemaplanner.json_schema.schema import FragmentResolver, typed
from schemaplanner.json_schema.subschemas import Resolver
from schemaplanner.model.prose import strip_html

# Keywords that hold no schema and stand alone, so that leaving one out can only accept more.
_MEANING = ("const", "enum", "format", "deprecated", "contentMediaType", "contentEncoding")
_LIMITS = (
    *("default", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties"),
)
_EXTRAS = ("title", "examples")
_BRIEF = 100  # characters of a description that come before anything deeper
_SHORT_ENUM = 30  # a longer one, such as of time zones, waits for the descriptions beside it
_MAX_NESTING = 16
_UNROLLED = 2  # a recursive type is spelled out this many times, which is enough to show that it recurs

# When each piece is written, counted from the turn of its schema. A level of properties takes _LEVEL turns.
_TYPE, _DETAIL, _SUMMARY, _LIMIT, _LEVEL, _PROSE, _EXTRA = 0, 1, 2, 3, 4, 10, 40


def bounded(schema: Mapping[str, Any], max_bytes: int) -> dict[str, Any]:
    """A self-contained schema of at most `max_bytes` that accepts all that `schema` does: itself, if it fits."""
    whole = dict(schema)
    if _size(whole, max_bytes) > max_bytes:
        return inlined(whole, max_bytes)
    copy: dict[str, Any] = decode(encode(whole))
    _remove_html(copy)
    return copy


def inlined(schema: Mapping[str, Any], max_bytes: int, targets: Resolver | None = None) -> dict[str, Any]:
    """Like `bounded`, but always in common keywords only: no `$ref`, `allOf`, `oneOf`, `not` or `if`.

    The schema is written level by level until the space runs out. Required names come first, then the other names,
    types, enums and the start of each description; depth, the rest of long descriptions and examples come last.
    References point into the schema itself, unless `targets` says otherwise.
    """
    return _Writer(targets or FragmentResolver(schema), max_bytes).write(schema)


def flattened(schema: Any, targets: Resolver) -> tuple[dict[str, Any], list[str]]:
    """`schema` with its own `$ref` and `allOf` merged in, never stricter; and the references that this followed."""
    if isinstance(schema, dict) and "$ref" not in schema and "allOf" not in schema:
        return schema, []
    merged: dict[str, Any] = {}
    followed: list[str] = []
    parts = [schema]
    while parts:
        part = parts.pop()
        if not isinstance(part, Mapping):
            continue
        parts += reversed(typed(part, "allOf", list))
        if (ref := typed(part, "$ref", str)) and ref not in followed:
            followed.append(ref)
            parts.append(targets(ref))
        for keyword, value in part.items():
            if keyword not in merged:
                merged[keyword] = value
            elif keyword == "required":
                merged[keyword] = [*typed(merged, keyword, list), *typed(part, keyword, list)]
            elif keyword == "properties":
                old, new = typed(merged, keyword, dict), typed(part, keyword, dict)
                merged[keyword] = old | {k: {"allOf": [old[k], v]} if k in old else v for k, v in new.items()}
    return {keyword: value for keyword, value in merged.items() if keyword not in ("$ref", "allOf")}, followed


def shortened(text: str, length: int) -> str:
    """At most `length` characters, ending on a whole word unless that loses much."""
    if len(text) <= length:
        return text
    space = text.rfind(" ", length * 3 // 4, length)
    return text[: space if space > 0 else length - 1] + "…"


def _remove_html(schema: Any) -> None:
    """From descriptions, in place. Values such as a `const` are data, whatever their keys."""
    for keyword, value in schema.items() if isinstance(schema, dict) else enumerate(schema):
        if keyword == "description" and isinstance(value, str):
            schema[keyword] = strip_html(value)
        elif keyword in ("properties", "$defs") and isinstance(value, dict):
            _remove_html(list(value.values()))
        elif keyword not in ("const", "enum", "default", "examples") and isinstance(value, dict | list):
            _remove_html(value)


def _size(value: Any, limit: int) -> int:
    """The size of a value, or some number above `limit`, found without reading much more than that."""
    least, pending = 0, [value]
    while pending:
        item = pending.pop()
        least += 1 + (len(item) if isinstance(item, str | list | dict) else 0)
        if least > limit + 1:
            return least
        if isinstance(item, list | dict):
            pending += item.values() if isinstance(item, dict) else item
            least -= len(item)
    return len(encode(value))


class _Place(NamedTuple):
    """A schema of the output, and how it was reached."""

    out: dict[str, Any]
    turn: int
    nesting: int = 0
    refs: tuple[str, ...] = ()


class _Writer:
    """Writes the most useful piece that is left, if it fits. Only a piece that was paid for queues others."""

    def __init__(self, targets: Resolver, max_bytes: int) -> None:
        self.targets = targets
        self.left = max_bytes - len("{}")
        self.queue: list[tuple[int, int, partial[object]]] = []
        self.order = count()

    def write(self, schema: Mapping[str, Any]) -> dict[str, Any]:
        out: dict[str, Any] = {}
        self.open(schema, _Place(out, 0))
        while self.queue and self.left > 0:
            heappop(self.queue)[2]()
        return out

    def later(self, turn: int, step: Callable[..., object], *arguments: Any) -> None:
        heappush(self.queue, (turn, next(self.order), partial(step, *arguments)))

    def spend(self, size: int) -> bool:
        if size > self.left:
            return False
        self.left -= size
        return True

    def put(self, out: dict[str, Any], keyword: str, value: Any) -> bool:
        overhead = -len(encode(out[keyword])) if keyword in out else len(keyword) + len('"":') + bool(out)
        if not self.spend(_size(value, self.left - overhead) + overhead):
            return False
        out[keyword] = decode(encode(value)) if value and isinstance(value, list | dict) else value
        return True

    def descend(self, schema: Any, out: dict[str, Any], parent: _Place, turns: int = 0) -> None:
        place = _Place(out, parent.turn + turns, parent.nesting + 1, parent.refs)
        self.later(place.turn + _TYPE, self.open, schema, place)

    def open(self, source: Any, place: _Place) -> None:
        schema, refs = flattened(source, self.targets)
        out, turn = place.out, place.turn
        if "type" in schema:
            self.put(out, "type", schema["type"])
        if place.nesting < _MAX_NESTING and all(place.refs.count(ref) < _UNROLLED for ref in refs):
            place = place._replace(refs=(*place.refs, *refs))
            if not schema.keys().isdisjoint(("properties", "required", "additionalProperties")):
                # The names of the arguments themselves come before all else.
                self.later(turn + (_LIMIT if place.nesting else _TYPE), self.members, schema, place)
            if not schema.keys().isdisjoint(("anyOf", "oneOf", "items", "prefixItems")):
                self.later(turn + (_DETAIL if place.nesting else _LEVEL + _LIMIT), self.parts, schema, place)
        turn += 0 if place.nesting else _LEVEL
        if text := strip_html(typed(schema, "description", str)):
            brief = shortened(text, _BRIEF)
            self.later(turn + _SUMMARY, self.put, out, "description", brief)
            if brief is not text:
                self.later(turn + _PROSE, self.put, out, "description", text)
        for delay, keywords in ((_DETAIL, _MEANING), (_LIMIT, _LIMITS), (_EXTRA, _EXTRAS)):
            for keyword in keywords:
                if keyword in schema:
                    long = keyword == "enum" and len(typed(schema, keyword, list)) > _SHORT_ENUM
                    self.later(turn + (_LIMIT if long else delay), self.put, out, keyword, schema[keyword])

    def parts(self, schema: dict[str, Any], place: _Place) -> None:
        """Alternatives and items. Loosened alternatives may overlap, so `oneOf` becomes `anyOf`."""
        branches = typed(schema, "anyOf", list) or typed(schema, "oneOf", list)
        for keyword, parts in (("anyOf", branches), ("prefixItems", typed(schema, "prefixItems", list))):
            if 0 < len(parts) < self.left and self.put(place.out, keyword, [{}] * len(parts)):
                for part, out in zip(parts, place.out[keyword], strict=True):
                    self.descend(part, out, place)
        if "prefixItems" not in schema and typed(schema, "items", dict) and self.put(place.out, "items", {}):
            self.descend(schema["items"], place.out["items"], place)

    def members(self, schema: dict[str, Any], place: _Place) -> None:
        """The names of an object's properties, as many as fit."""
        out, properties = place.out, typed(schema, "properties", dict)
        required = dict.fromkeys(name for name in typed(schema, "required", list) if isinstance(name, str))
        if "properties" in schema and not self.put(out, "properties", {}):
            return
        if required and not self.put(out, "required", []):
            return
        names = chain(required, (name for name in properties if name not in required))
        kept = list(self.affordable(names, properties, required))
        if required:
            out["required"] = kept[: len(required)]
        complete = len(kept) == len(properties) + sum(name not in properties for name in required)
        members: dict[str, Any] = {name: {} for name in kept if properties.get(name, False) is not False}
        for name, member in members.items():
            self.descend(properties[name], member, place, _LEVEL)
        if members:
            out["properties"] = {name: members[name] for name in properties if name in members} if complete else members
        # What is said about other properties would also bind those that were left out.
        if complete and "additionalProperties" in schema and "patternProperties" not in schema:
            self.later(place.turn + _LEVEL + _LIMIT, self.others, schema["additionalProperties"], place)

    def affordable(self, names: Iterator[str], properties: dict[str, Any], required: dict[str, None]) -> Iterator[str]:
        for name in names:
            size = len(encode(name))
            if not self.spend((size + len(":{},")) * (name in properties) + (size + len(",")) * (name in required)):
                return
            yield name

    def others(self, schema: Any, place: _Place) -> None:
        if isinstance(schema, bool):
            self.put(place.out, "additionalProperties", schema)
        elif self.put(place.out, "additionalProperties", {}):
            self.descend(schema, place.out["additionalProperties"], place, _LEVEL + _LIMIT)
