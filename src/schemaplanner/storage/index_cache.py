"""The index cache: one version's tools and index in a file that needs no parsing.

It holds the tools too, so that a hit can be resolved after its tool was replaced or the database has gone.

    checksum of the rest (16 bytes) | header size (8 bytes) | header | arrays and tools, each aligned
"""

import os
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct, msgpack
from xxhash import xxh3_128, xxh3_128_digest

from schemaplanner.storage.codec import PackedTool
from schemaplanner.storage.database import FORMAT, CatalogRevision

if TYPE_CHECKING:
    from numpy.typing import NDArray

_LAYOUT = f"1 {FORMAT} {sys.byteorder}"
_ALIGNMENT = 64
_ABANDONED_AFTER = 600  # seconds


class _Header(Struct, array_like=True):
    layout: str
    rules: str
    head: CatalogRevision
    arrays: list[tuple[str, str, int, int]]
    """Name, type, start and end."""
    tools: list[tuple[str, str, int, int]]
    """Key, digest, start and end."""


class Cache(NamedTuple):
    head: CatalogRevision
    tools: Mapping[str, PackedTool]
    rules: str
    """The fingerprint of the scoring rules that made the arrays."""
    arrays: dict[str, NDArray[Any]]
    checksum: bytes = b""
    """Of the file that it was read from."""


def read_cache(path: str, loaded_cache: Cache | None = None) -> Cache | None:
    """Return the cache at `path`, or None if it is missing or damaged. `loaded_cache` is reused if it is the same."""
    try:
        with open(path, "rb", buffering=0) as file:
            checksum = file.read(16)
            if loaded_cache is not None and loaded_cache.checksum == checksum:
                return loaded_cache
            # Deferred: a process that finds no cache may never need NumPy.
            import numpy as np

            from schemaplanner.storage.file_snapshot import read_file_snapshot

            file.seek(0)
            data = read_file_snapshot(file)
        if xxh3_128_digest(data[16:]) != checksum:
            return None
        end = 24 + int.from_bytes(data[16:24])
        header = msgpack.decode(data[24:end], type=_Header)
        if header.layout != _LAYOUT:
            return None
        body = data[end + -end % _ALIGNMENT :]
        arrays = {name: np.frombuffer(body[start:end], kind) for name, kind, start, end in header.arrays}
    except OSError, ValueError, TypeError, MemoryError:
        return None
    tools = {key: PackedTool(key, digest, body[start:end]) for key, digest, start, end in header.tools}
    return Cache(header.head, tools, header.rules, arrays, checksum)


def write_cache(path: str, cache: Cache, permissions: int) -> None:
    """Replace the file in one step. A cache that cannot be written only makes the next start slower."""
    target = Path(path)
    draft = target.with_name(f"{target.name}.{os.urandom(6).hex()}.tmp")
    with suppress(OSError):
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(target)
        try:
            # No fsync: the checksum exposes what a power cut leaves.
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, permissions)) as file:
                checksum = xxh3_128()
                file.seek(16)
                for part in _parts(cache):
                    checksum.update(part)
                    file.write(part)
                file.seek(0)
                file.write(checksum.digest())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _parts(cache: Cache) -> list[bytes | memoryview]:
    body: list[bytes | memoryview] = []
    size = 0

    def place(data: bytes | memoryview) -> tuple[int, int]:
        nonlocal size
        start, padding = size, bytes(-len(data) % _ALIGNMENT)
        body.extend((data, padding))
        size += len(data) + len(padding)
        return start, start + len(data)

    arrays = [(name, array.dtype.str, *place(array.ravel().view("B").data)) for name, array in cache.arrays.items()]
    tools = [(key, tool.digest, *place(tool.data)) for key, tool in cache.tools.items()]
    header = msgpack.encode(_Header(_LAYOUT, cache.rules, cache.head, arrays, tools))
    return [len(header).to_bytes(8), header, bytes(-(24 + len(header)) % _ALIGNMENT), *body]


def _remove_abandoned_drafts(target: Path) -> None:
    """A killed writer leaves its draft behind."""
    for draft in target.parent.glob("*.index.????????????.tmp"):
        if draft.name.startswith(target.name) and draft.stat().st_mtime < time.time() - _ABANDONED_AFTER:
            draft.unlink()
