"""JSON Schemas held as compact, immutable text, and made self-contained only on demand."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import msgspec

_encode = msgspec.json.Encoder().encode


class Schema(Mapping[str, Any]):
    """One schema as JSON text. It reads like a dict; `load()` gives a fresh one to work on."""

    __slots__ = ("json",)

    def __init__(self, value: Mapping[str, Any] | bytes) -> None:
        self.json: bytes = value if isinstance(value, bytes) else _encode(value if type(value) is dict else dict(value))

    def load(self) -> dict[str, Any]:
        value: dict[str, Any] = msgspec.json.decode(self.json)
        return value

    def __getitem__(self, key: str) -> Any:
        return self.load()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.load())

    def __len__(self) -> int:
        return len(self.load())

    def __eq__(self, other: object) -> bool:
        return self.json == other.json if isinstance(other, Schema) else self.load() == other

    def __hash__(self) -> int:
        return hash(self.json)

    def __repr__(self) -> str:
        return f"Schema({self.json.decode()})"


class Definitions(msgspec.Struct, frozen=True):
    """The targets of a document's `$ref`s, shared by all of its endpoints."""

    schemas: Mapping[str, Schema] = {}
    """By the exact text of the `$ref`."""
    dialect: str = "2020-12"
    """`openapi-3.0` (also for Swagger 2.0) or `2020-12`: how these schemas and the endpoint's own are to be read."""

    def __hash__(self) -> int:
        return hash((len(self.schemas), self.dialect))

    def __repr__(self) -> str:
        return f"Definitions({len(self.schemas)} schemas)"


def _pointed_at(root: Any, pointer: str, resolve: Callable[[str], Any] | None) -> Any:
    node = root
    for step in pointer.removeprefix("/").split("/") if pointer else ():
        # Sloppy documents leave a literal `%` or `~` unescaped, so the plain spelling counts too.
        key = step if isinstance(node, dict) and step in node else unquote(step).replace("~1", "/").replace("~0", "~")
        if resolve and isinstance(node, dict) and key not in node and isinstance(node.get("$ref"), str):
            node = resolve(node["$ref"])
        if isinstance(node, dict):
            node = node.get(key)
        elif isinstance(node, list) and key.isdecimal() and int(key[:12]) < len(node):
            node = node[int(key[:12])]
        else:
            return None
    return node


class FragmentResolver:
    """Finds what the part of a `$ref` after `#` names in one document: a JSON Pointer or an anchor."""

    def __init__(self, root: Any) -> None:
        self._root = root

    def __call__(self, ref: str, resolve: Callable[[str], Any] | None = None) -> Any:
        """The target of a `$ref` into this document, or None. With `resolve`, a pointer may lead through a `$ref`."""
        if not ref.startswith("#"):
            return None
        if len(ref) > 1 and "/" not in ref and ref[1:] in self._anchors:
            return self._anchors[ref[1:]]
        return _pointed_at(self._root, ref[1:], resolve)

    @cached_property
    def _anchors(self) -> dict[str, Any]:
        anchors, nodes = {}, [self._root]
        for node in nodes:
            if isinstance(node, dict):
                name = node.get("$anchor") or node.get("$dynamicAnchor") or node.get("$id")
                if isinstance(name, str):
                    anchors[name.removeprefix("#")] = node
                nodes += node.values()
            elif isinstance(node, list):
                nodes += node
        return anchors


def typed(schema: Mapping[str, Any], keyword: str, kind: type) -> Any:
    """A keyword's value, or an empty one if the source has it wrong (`required: true` is common)."""
    value = schema.get(keyword)
    return value if isinstance(value, kind) else kind()
