"""What differs between two versions of a stored tool, endpoint by endpoint."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec import json
from msgspec.structs import replace

from schemaplanner.errors import RegistryError
from schemaplanner.json_schema.schema import Definitions, Schema
from schemaplanner.model.specs import EndpointSpec
from schemaplanner.storage.codec import PackedTool

_REFERENCE = re.compile(rb'"\$ref":\s*("(?:[^"\\]|\\.)*")')


class Difference(NamedTuple):
    key: str
    status: Literal["added", "changed", "removed", "unchanged"]
    endpoints: int
    """How many the tool now has or, if it is removed, had."""
    added: list[str]
    changed: list[str]
    removed: list[str]


def compare(key: str, old: PackedTool | None, new: PackedTool | None) -> Difference:
    try:
        before = old.endpoint_names() if old else []
    except RegistryError:  # a damaged tool can still be replaced or removed
        old, before = None, []
    if new is None:
        return Difference(key, "removed", len(before), [], [], before)
    after = new.endpoint_names()
    if old is None:
        return Difference(key, "added", len(after), after, [], [])
    # Equal tools have other bytes if another release wrote them, or if their file has moved.
    if old.digest == new.digest or old.tool == new.tool:
        return Difference(key, "unchanged", len(after), [], [], [])
    added, removed = sorted({*after} - {*before}), sorted({*before} - {*after})
    return Difference(key, "changed", len(after), added, sorted(_changed(old, new)), removed)


def _changed(old: PackedTool, new: PackedTool) -> Iterator[str]:
    """All endpoints of a document share its definitions, but each is changed only by those that it reaches."""
    earlier = {endpoint.name: endpoint for endpoint in old.tool.endpoints}
    affected: dict[tuple[int, int], set[str]] = {}
    for after in new.tool.endpoints:
        if (before := earlier.get(after.name)) is None:
            continue
        pair = id(before.definitions), id(after.definitions)
        if pair not in affected:
            affected[pair] = _affected(before.definitions or Definitions(), after.definitions or Definitions())
        same = replace(before, definitions=None) == replace(after, definitions=None)
        if not (same and affected[pair].isdisjoint(_references_of(after))):
            yield after.name


def _affected(old: Definitions, new: Definitions) -> set[str]:
    """The references that lead, directly or not, to a schema that differs."""
    users = defaultdict(list)
    for name, schema in new.schemas.items():
        for reference in _references(schema):
            users[reference].append(name)
    waiting = [name for name in {*old.schemas, *new.schemas} if old.schemas.get(name) != new.schemas.get(name)]
    for name in waiting:
        waiting += users.pop(name, ())
    return set(waiting)


def _references_of(endpoint: EndpointSpec) -> Iterator[str]:
    own = (endpoint.input_schema, endpoint.output_schema, endpoint.http and endpoint.http.body_schema)
    alternatives = [schema for _, schema, _ in endpoint.http.alternative_bodies] if endpoint.http else []
    for schema in (*own, *alternatives, *(parameter.schema for parameter in endpoint.parameters)):
        yield from _references(schema)


def _references(schema: object) -> list[str]:
    return list(map(json.decode, _REFERENCE.findall(schema.json))) if isinstance(schema, Schema) else []
