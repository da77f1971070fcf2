"""A tool as bytes, from which one endpoint can be read without the others.

Each distinct spec, schema and tuple of a tool is one numbered row, written once however often it is shared. A row is
a MessagePack array: its kind, then its values, in which an integer is the number of another row. Rows are compressed
in small pages. The header lists each spec's attributes by `STORED_SPECS`, so a later release can append attributes.

    header size (4 bytes) | header | page | page | ...
"""

import re
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from functools import cached_property, lru_cache
from itertools import accumulate
from operator import attrgetter
from typing import Any

from msgspec import Struct, msgpack
from msgspec.structs import replace
from xxhash import xxh3_128_hexdigest

from schemaplanner.errors import RegistryError
from schemaplanner.json_schema.schema import Schema
from schemaplanner.model.results import Entry
from schemaplanner.model.specs import HttpSpec, ToolSpec
from schemaplanner.storage.stored_names import STORED_SPECS

_TUPLE, _SCHEMA, _INTEGER, _LIST, _DICT, _TABLE, _FIRST_SPEC = range(7)
_INLINE = frozenset({str, bool, float, type(None)})
_PAGE_BYTES = 16_384
_URL_SECRETS = re.compile(r"(?<=//)[^/?#]*@|[?#].*")


class NewerFormatError(RegistryError):
    """Stored data uses a name or version that this release does not know."""

    def __init__(self, key: str, unknown_feature: str) -> None:
        super().__init__(
            f"the stored tool {key!r} was written by a newer release ({unknown_feature} is unknown); "
            "upgrade schemaplanner, or remove the tool"
        )


class _Header(Struct, array_like=True, omit_defaults=True):
    specs: list[tuple[str, list[str]]]
    """The class and the attributes of each kind of row, from `_FIRST_SPEC` on."""
    first_rows: list[int]
    offsets: list[int]
    root: int
    corrections: int | None = None
    """The row of `PackedTool.corrections`. Releases that predate it ignore it, and still read the tool."""


class PackedTool:
    """A stored tool. Nothing is checked or decoded until it is asked for."""

    def __init__(self, key: str, digest: str, data: bytes | memoryview) -> None:
        self.key = key
        self.digest = digest
        self.data = data

    @classmethod
    def of(cls, tool: ToolSpec, origin: str = "", corrections: str | None = None) -> PackedTool:
        endpoints = {endpoint.name: endpoint for endpoint in tool.endpoints}
        try:
            root = replace(tool, endpoints=(), warnings=()), endpoints, tool.warnings, origin
            data = _Writer().write(root, corrections)
        except (TypeError, ValueError, RecursionError) as error:
            raise RegistryError(f"the tool {tool.key!r} cannot be stored: {error}") from error
        return cls(tool.key, xxh3_128_hexdigest(data), data)

    @property
    def origin(self) -> str:
        """What the writer said about where the tool came from."""
        with self._reading():
            return str(self._root[3])

    @property
    def corrections(self) -> str | None:
        """The writer's record of the overlays that it applied, if it stored one."""
        with self._reading():
            row_number = self._pages.header.corrections
            return None if row_number is None else str(self._pages.row(row_number))

    @property
    def owner(self) -> ToolSpec:
        """The tool without its endpoints and warnings."""
        with self._reading():
            owner: ToolSpec = self._root[0]
            return owner

    @property
    def warnings(self) -> tuple[str, ...]:
        with self._reading():
            return tuple(self._root[2])

    def endpoint_names(self) -> list[str]:
        with self._reading():
            return list(self._root[1])

    def entry(self, name: str) -> Entry:
        with self._reading():
            owner, endpoints, _, _ = self._root
            return Entry(f"{self.key}.{name}", self.key, endpoints[name], owner)

    @cached_property
    def tool(self) -> ToolSpec:
        with self._reading():
            owner, endpoints, warnings, _ = self._root
            tool: ToolSpec = replace(owner, endpoints=endpoints.decoded() if endpoints else (), warnings=warnings)
            return tool

    @cached_property
    def _pages(self) -> _Pages:
        if xxh3_128_hexdigest(self.data) != self.digest:
            raise ValueError("wrong checksum")
        return _Pages(self.key, self.data)

    @cached_property
    def _root(self) -> Any:
        root = _Values(self._pages)[self._pages.header.root]
        if root[0].key != self.key:  # The checksum does not cover the key column.
            raise ValueError(f"its data belongs to {root[0].key!r}")
        return root

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, LookupError, RecursionError, zlib.error) as error:
            raise RegistryError(
                f"the stored tool {self.key!r} is damaged ({error}); add it again, or remove it"
            ) from error


class _Writer:
    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}  # by content, so equal tools give equal bytes however they share
        self._seen: dict[int, int] = {}  # by identity, so a shared object is walked once
        self._alive: list[object] = []
        self._encode = msgpack.Encoder().encode
        self._spec_layouts: dict[type, tuple[int, Callable[[Any], Any]]] = {
            spec: (kind, attrgetter(*attributes.values()))
            for kind, (spec, attributes) in enumerate(STORED_SPECS.values(), _FIRST_SPEC)
        }

    def write(self, root: object, corrections: str | None) -> bytes:
        number = self._add(root)
        corrections_row = None if corrections is None else self._number(corrections)
        groups: list[list[bytes]] = []
        room = 0
        for row in self._numbers:
            if len(row) > room:
                groups.append([])
                room = _PAGE_BYTES
            groups[-1].append(row)
            room -= len(row)
        pages = [zlib.compress(b"\xdd" + len(rows).to_bytes(4) + b"".join(rows), 2) for rows in groups]  # \xdd: array
        specs = [(name, list(attributes)) for name, (_, attributes) in STORED_SPECS.items()]
        first_rows, offsets = (list(accumulate(map(len, parts), initial=0)) for parts in (groups, pages))
        header = self._encode(_Header(specs, first_rows, offsets, number, corrections_row))
        return b"".join([len(header).to_bytes(4), header, *pages])

    def _add(self, value: Any) -> Any:
        """What stands for the value within a row."""
        kind = type(value)
        if kind is tuple:
            row = self._row(_TUPLE, value)
        elif kind in self._spec_layouts:
            row_kind, get_values = self._spec_layouts[kind]
            row = self._row(row_kind, get_values(_without_secrets(value) if kind is HttpSpec else value))
        elif kind is Schema:
            row = [_SCHEMA, value.json]
        elif kind is int:
            row = [_INTEGER, str(value)]
        elif kind is list:
            row = self._row(_LIST, value)
        elif isinstance(value, Mapping):
            row = self._mapping(value)
        elif isinstance(value, Enum):
            return self._row(_TUPLE, [value.value])[1]
        elif callable(value):  # a live function belongs to this process alone
            return None
        else:
            raise TypeError(f"it holds a {kind.__name__}, which is not plain data")
        self._alive.append(value)
        number = self._seen[id(value)] = self._number(row)
        return number

    def _row(self, kind: int, values: Any) -> list[Any]:
        seen = self._seen
        return [kind] + [v if type(v) in _INLINE else seen[id(v)] if id(v) in seen else self._add(v) for v in values]

    def _mapping(self, value: Mapping[Any, Any]) -> list[Any]:
        if value and all(type(key) is str and isinstance(item, Schema | Struct) for key, item in value.items()):
            numbers = self._row(_TUPLE, value.values())[1:]
            return [_TABLE, self._number(dict(zip(value, numbers, strict=True)))]
        return self._row(_DICT, value.items())

    def _number(self, row: object) -> int:
        return self._numbers.setdefault(self._encode(row), len(self._numbers))


def _without_secrets(http: HttpSpec) -> HttpSpec:
    return replace(http, servers=tuple(map(_bare_url, http.servers)))


@lru_cache(256)
def _bare_url(url: str) -> str:
    return _URL_SECRETS.sub("", url)


class _Pages:
    def __init__(self, key: str, data: bytes | memoryview) -> None:
        end = 4 + int.from_bytes(data[:4])
        self.header = msgpack.decode(data[4:end], type=_Header)
        self.body = memoryview(data)[end:]
        self.builders = [_create_spec_factory(key, *spec) for spec in self.header.specs]

    def row(self, number: int) -> Any:
        page = bisect_right(self.header.first_rows, number) - 1
        return _page(self, page)[number - self.header.first_rows[page]]


@lru_cache(128)
def _page(pages: _Pages, page: int) -> Any:
    start, end = pages.header.offsets[page : page + 2]
    return msgpack.decode(zlib.decompress(pages.body[start:end]))


class _Values(dict[int, Any]):
    """What each row stands for, built on first use."""

    def __init__(self, pages: _Pages) -> None:
        self._pages = pages

    def __missing__(self, number: int) -> Any:
        kind, *row = self._pages.row(number)
        value: object
        if kind == _TABLE:
            value = _Table(self._pages, row[0])
        elif kind == _SCHEMA:
            value = Schema(row[0])
        elif kind == _INTEGER:
            value = int(row[0])
        else:
            items = [self[item] if type(item) is int else item for item in row]
            if kind >= _FIRST_SPEC:
                value = self._pages.builders[kind - _FIRST_SPEC](*items)
            else:
                value = tuple(items) if kind == _TUPLE else dict(items) if kind == _DICT else items
        self[number] = value
        return value


def _create_spec_factory(key: str, class_name: str, stored_names: list[str]) -> Callable[..., object]:
    """Return a function that builds a spec of the tool `key` from row values in the order of `stored_names`."""
    if class_name not in STORED_SPECS:
        raise NewerFormatError(key, f"the class {class_name!r}")
    spec, attributes = STORED_SPECS[class_name]
    if unknown_names := [name for name in stored_names if name not in attributes]:
        raise NewerFormatError(key, f"the attribute {class_name}.{unknown_names[0]}")
    python_names = tuple(attributes[name] for name in stored_names)
    if python_names == spec.__struct_fields__[: len(python_names)]:
        return spec
    return lambda *values: spec(**dict(zip(python_names, values, strict=True)))


class _Table(Mapping[str, Any]):
    """A tool's endpoints or a document's schemas, each decoded when it is looked up."""

    def __init__(self, pages: _Pages, number: int) -> None:
        self._pages = pages
        self._number = number
        self._values = _Values(pages)  # its own: the collector cannot free a cycle that passes through a spec
        self._equal = object()

    def decoded(self) -> tuple[Any, ...]:
        return tuple(map(_Values(self._pages).__getitem__, self._numbers.values()))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        numbers: dict[str, int] = self._pages.row(self._number)
        return numbers

    def __getitem__(self, key: str) -> Any:
        return self._values[self._numbers[key]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)

    def __eq__(self, other: object) -> bool:
        # Comparing two tools compares their definitions once for every endpoint.
        if isinstance(other, _Table) and other is not self:
            other = other._plain
        if other is not self and other is not self._equal:
            if self._plain != other:
                return False
            self._equal = other
        return True

    @cached_property
    def _plain(self) -> dict[str, Any]:
        return dict(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)
