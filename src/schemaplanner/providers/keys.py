"""Stand-ins for the argument keys that a provider refuses, such as `$top` or `filter[id]`, and the way back.

A stand-in depends on the endpoint's whole schema, not on the provider or on how much of the schema was shown.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from schemaplanner.json_schema.schema import typed
from schemaplanner.json_schema.subschemas import Resolver
from schemaplanner.providers.names import MAX_LENGTH, digest, fitted, unaccented

PORTABLE_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")

# Signs that tell keys apart: `DateSent<` from `DateSent>`, `+1` from `-1`.
_SIGNS = {"<=": "lte", ">=": "gte", "<": "lt", ">": "gt", "!": "not", "+": "plus", "-": "minus"}
_SIGN = re.compile(r"[<>]=?|!|^[+-](?=\d)")


class Position:
    """One place in an endpoint's arguments, with every schema that may apply to a value there."""

    def __init__(self, schemas: Iterable[Any], targets: Resolver) -> None:
        self._schemas = schemas
        self.targets = targets

    @cached_property
    def _parts(self) -> list[Mapping[str, Any]]:
        parts = list(self._schemas)
        seen: dict[int, Mapping[str, Any]] = {}
        for part in parts:  # grows while it is read
            if isinstance(part, dict) and id(part) not in seen:
                seen[id(part)] = part
                parts.append(self.targets(typed(part, "$ref", str)))
                for keyword in ("allOf", "anyOf", "oneOf"):
                    parts += typed(part, keyword, list)
        return list(seen.values())

    @cached_property
    def properties(self) -> dict[str, list[Any]]:
        """Each key that is declared or required here, with its schemas."""
        found: dict[str, list[Any]] = {}
        for part in self._parts:
            for key, schema in typed(part, "properties", dict).items():
                found.setdefault(key, []).append(schema)
            for key in typed(part, "required", list):
                if isinstance(key, str):
                    found.setdefault(key, [])
        return found

    @cached_property
    def stand_ins(self) -> dict[str, str]:
        """For each key here that is not portable, one that is, and that nothing else here has."""
        wanted = {key: _readable(key) for key in self.properties if not PORTABLE_KEY.fullmatch(key)}
        uses = Counter(wanted.values())
        taken = {*self.properties, *uses, "_"}
        for key, name in wanted.items():
            if uses[name] > 1 or name in self.properties or name == "_" or len(name) > MAX_LENGTH:
                unique, salt = name, key
                while unique in taken:
                    unique = f"{fitted(name)}_{(salt := digest(salt))}"
                wanted[key] = unique
                taken.add(unique)
        return wanted

    def member(self, key: str) -> Position:
        return Position(schemas, self.targets) if (schemas := self.properties.get(key)) else self.others

    @cached_property
    def others(self) -> Position:
        return Position((part.get("additionalProperties") for part in self._parts), self.targets)

    @cached_property
    def items(self) -> Position:
        schemas = (item for part in self._parts for item in (part.get("items"), *typed(part, "prefixItems", list)))
        return Position(schemas, self.targets)

    def restored(self, value: Any) -> Any:
        """A value under its original keys. Keys that are no stand-ins, as in a free-form map, stay as they are."""
        if not isinstance(value, list | Mapping) or not self._parts:
            return value
        if isinstance(value, list):
            return [self.items.restored(item) for item in value]
        originals = {name: key for key, name in self.stand_ins.items() if key not in value}
        renamed: dict[Any, Any] = {originals.get(name, name): item for name, item in value.items()}
        return {key: self.member(key).restored(item) for key, item in renamed.items()}


def is_readable(key: str, stand_in: str) -> bool:
    """Whether a stand-in says all that its key does."""
    return key.isascii() and stand_in == _readable(key)


def _readable(key: str) -> str:
    words = _SIGN.sub(lambda sign: f" {_SIGNS[sign[0]]} ", unaccented(key))
    name = "_".join(re.findall(r"[A-Za-z0-9_]+", words))
    return name if PORTABLE_KEY.match(name) else f"_{name}"
