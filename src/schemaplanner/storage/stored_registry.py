"""The stored registry: a copy of a database's catalog in this process, kept fresh by a thread.

Reads never touch the database, so they are quick and outlast it. A write first brings the copy up to date under the
database's write lock, which lets it check the batch against the copy.
"""

import os
import re
import time
import weakref
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import takewhile
from threading import Event, Lock, Thread
from typing import TYPE_CHECKING, NamedTuple, Self

from schemaplanner.errors import RegistryError, build_unknown_tool_error
from schemaplanner.model.specs import ToolSpec
from schemaplanner.registry.base import Changes, Registry, duplicate_endpoint, duplicate_tool
from schemaplanner.storage.codec import PackedTool
from schemaplanner.storage.database import (
    DAMAGED_DIGEST,
    DATABASE_TIMEOUT_SECONDS,
    CatalogRevision,
    Database,
    UnreachableError,
)
from schemaplanner.storage.index_cache import Cache, read_cache, write_cache

if TYPE_CHECKING:
    from schemaplanner.index.snapshot import IndexSnapshot

_POLL_SECONDS = 0.2
_SILENCE_SECONDS = 3
_STEPS_KEPT = 256
_CACHE_LAG = 0.001
"""The share of a catalog's bytes that may be newer than its cache. Catching up on so little beats a rewrite."""


def open_registry(
    location: str | os.PathLike[str], *, create: bool = True, cache_dir: str | os.PathLike[str] | None = None
) -> StoredRegistry:
    """The catalog in a SQLite file or at a `postgresql://` URL. Close it, or use it in a `with` block.

    The index cache is kept in `cache_dir`: by default beside the file, or for a URL in the user's cache folder.
    """
    database = _database(os.fspath(location))
    return StoredRegistry(database, database.cache_files(os.fspath(cache_dir) if cache_dir else None), create)


def _database(location: str) -> Database:
    scheme, is_url, rest = location.partition("://")
    if is_url and scheme.strip().lower().partition("+")[0] in ("postgresql", "postgres"):
        from schemaplanner.storage.postgres import Postgres

        return Postgres(f"postgresql://{rest}")
    # The text is not repeated in the message, as it may hold a password.
    if is_url or location in ("", ":memory:") or re.search(r"\bpassword\s*=|^postgres(ql)?:|\0", location):
        raise RegistryError("a catalog is the path of a file, or a URL that starts with postgresql://")
    from schemaplanner.storage.sqlite import SQLite

    return SQLite(location)


class WriteConflictError(RegistryError):
    """Another process changed a tool after the writer had read it."""


class _Snapshot(NamedTuple):
    version: int
    """The database's, unless that went back (a restored backup): a process's version only ever rises."""
    head: CatalogRevision
    tools: Mapping[str, PackedTool]
    steps: Sequence[tuple[int, frozenset[str]]] = ()
    """Newest first: an earlier version, and the keys that changed on leaving it."""

    def followed_by(self, head: CatalogRevision, tools: Mapping[str, PackedTool], changed: frozenset[str]) -> _Snapshot:
        steps = ((self.version, changed), *self.steps[:_STEPS_KEPT])
        return _Snapshot(max(head.version, self.version + 1), head, tools, steps)

    def get(self, key: str) -> PackedTool:
        if key not in self.tools:
            raise build_unknown_tool_error(key, self.tools)
        return self.tools[key]

    def changes(self, keys: frozenset[str]) -> Changes:
        tools = {key: self.tools[key].tool if key in self.tools else None for key in sorted(keys)}
        return Changes(self.version, tools, complete=False)


class StoredRegistry(Registry):
    """Tools in a database. It sees its own writes at once, and those of other processes within a second."""

    def __init__(self, database: Database, cache_files: Sequence[str], create: bool) -> None:
        self._database = database
        self._cache_files = cache_files
        self._lock = Lock()  # one transaction at a time, so snapshots are published in order
        self._closed = Event()
        self._failure: str | None = None
        self._asked_at: float | None = None
        self._cache: Cache | None = None
        self._file_signature: object = None
        self._load_cache()
        self._snapshot = self._first_snapshot(create)
        weakref.finalize(self, database.disconnect).atexit = False
        _OPEN.add(self)
        self._start_polling()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop following the database. The last snapshot stays readable."""
        self._closed.set()
        if self._lock.acquire(timeout=_POLL_SECONDS):  # otherwise its holder disconnects
            self._release()

    @property
    def version(self) -> int:
        return self._snapshot.version

    @property
    def stale(self) -> str | None:  # type: ignore[override]
        cause, asked_at = self._failure, self._asked_at
        if not cause and asked_at and time.monotonic() - asked_at > _SILENCE_SECONDS:
            cause = f"the catalog {self._database.name} does not answer"
        return cause and f"using the last snapshot, version {self.version}, which may be out of date: {cause}"

    def get(self, key: str) -> ToolSpec:
        return self._snapshot.get(key).tool

    def list_tool_keys(self) -> Collection[str]:
        return self._snapshot.tools.keys()

    def warnings(self, key: str) -> Sequence[str]:
        return self._snapshot.get(key).warnings

    def list_endpoint_names(self, key: str) -> Sequence[str]:
        return self._snapshot.get(key).endpoint_names()

    def packed(self) -> Mapping[str, PackedTool]:
        """The tools of one version, not yet decoded."""
        return self._snapshot.tools

    def changes(self, since: int | None = None) -> Changes:
        now = self._snapshot
        if since == now.version:
            return now.changes(frozenset())
        if since is None or not now.steps or not now.steps[-1][0] <= since < now.version:
            return now.changes(frozenset(now.tools))._replace(complete=True)
        later = sum(1 for _ in takewhile(lambda step: step[0] > since, now.steps))
        return now.changes(frozenset().union(*(keys for _, keys in now.steps[: later + 1])))

    def load_saved_index(self) -> IndexSnapshot:
        """The current version's index, from the cache as far as that goes. The cache is renewed if it lags."""
        from schemaplanner.index.fingerprint import compute_rules_fingerprint
        from schemaplanner.index.snapshot import IndexSnapshot

        now, rules = self._snapshot, compute_rules_fingerprint()
        if self._cache is None or (self._cache.head, self._cache.rules) != (now.head, rules):
            self._load_cache()
        cache = self._cache
        if cache is None or cache.rules != rules:
            index = IndexSnapshot.build([tool.tool for tool in now.tools.values()], now.version)
        else:
            saved = cache.tools
            index = IndexSnapshot.from_arrays(cache.arrays, now.version, lambda key, name: saved[key].entry(name))
            if not (changed := _differing(saved, now.tools)):
                return index
            index = index.updated(now.changes(changed))
            lag = sum(len((now.tools.get(key) or saved[key]).data) for key in changed)
            if lag < _CACHE_LAG * sum(len(tool.data) for tool in now.tools.values()):
                return index
        cache = Cache(now.head, now.tools, rules, index.to_arrays())
        write_cache(self._cache_files[0], cache, self._database.cache_permissions())
        return index

    def _commit(self, batch: Mapping[str, ToolSpec | None], *, replace: bool) -> None:
        packed = {key: None if tool is None else PackedTool.of(tool) for key, tool in batch.items()}
        self.commit_packed(packed, replace=replace)

    def list_damaged_keys(self, keys: Collection[str]) -> list[str]:
        """Return those of `keys` whose data is damaged in the database, which the index cache may conceal."""
        other_tools = (tool for key, tool in self._snapshot.tools.items() if key not in keys)
        with self._acquire_lock(), self._database.transaction():
            tools = self._database.tools(other_tools)
        return [key for key in keys if key in tools and tools[key].digest == DAMAGED_DIGEST]

    def commit_packed(
        self,
        batch: Mapping[str, PackedTool | None],
        *,
        replace: bool,
        expected_tools: Mapping[str, PackedTool] | None = None,
    ) -> None:
        """Store and (for None) remove these tools as one version, or do none of it.

        Raises `WriteConflictError` if the stored tool of any key in `batch` differs from that in `expected_tools`.
        """
        with self._acquire_lock():
            if self._closed.is_set():
                raise RegistryError(f"the catalog {self._database.name} was closed; open it again to change it")
            with self._database.transaction(write=True):
                before = self._catch_up()
                if expected_tools is not None and not _differing(expected_tools, before.tools).isdisjoint(batch):
                    raise WriteConflictError(f"another process changed the catalog {self._database.name}; try again")
                tools = _applied(batch, before.tools, replace)
                head = self._database.write(batch, before.version + 1)
            self._snapshot = before.followed_by(head, tools, frozenset(batch))
            self._asked_at = None  # a poll that waited for this write was not left unanswered

    def _load_cache(self) -> None:
        caches = (read_cache(path, self._cache) for path in self._cache_files)
        self._cache = next(filter(None, caches), self._cache)

    def _first_snapshot(self, create: bool) -> _Snapshot:
        cache, database = self._cache, self._database
        try:
            database.prepare(create)
            with database.transaction():
                head, tools = database.head(), database.tools(cache.tools.values() if cache else ())
            self._file_signature = database.file_signature
            return _Snapshot(head.version, head, tools)
        except UnreachableError as error:
            if cache is None:
                raise
            self._failure = str(error)
            return _Snapshot(cache.head.version, cache.head, cache.tools)

    def _catch_up(self) -> _Snapshot:
        """Within a transaction, make the snapshot the database's."""
        before, head = self._snapshot, self._database.head()
        if (
            head != before.head
            or self._file_signature != self._database.file_signature
            or any(tool.digest == DAMAGED_DIGEST for tool in before.tools.values())
        ):
            tools = self._database.tools(before.tools.values())
            if (changed_keys := _differing(before.tools, tools)) or head != before.head:
                self._snapshot = before.followed_by(head, tools, changed_keys)
            self._file_signature = self._database.file_signature
        self._failure = self._asked_at = None
        return self._snapshot

    def _poll(self) -> None:
        self._asked_at = time.monotonic()
        try:
            with self._acquire_lock(), self._database.transaction():
                self._catch_up()
        except Exception as error:  # whatever it is, the searches report it and the next poll tries again
            self._failure = str(error) or type(error).__name__

    def _start_polling(self) -> None:
        arguments = (weakref.ref(self), self._closed)
        Thread(target=_poll_until_closed, args=arguments, name="schemaplanner-catalog", daemon=True).start()

    @contextmanager
    def _acquire_lock(self) -> Iterator[None]:
        if not self._lock.acquire(timeout=DATABASE_TIMEOUT_SECONDS):
            raise RegistryError(
                f"the catalog {self._database.name} has not answered for {DATABASE_TIMEOUT_SECONDS} s; try again"
            )
        try:
            yield
        finally:
            self._release()

    def _release(self) -> None:
        if self._closed.is_set():
            self._database.disconnect()
        self._lock.release()


def _poll_until_closed(reference: weakref.ref[StoredRegistry], closed: Event) -> None:
    """Holds the registry only while it polls, so that one which is dropped unclosed ends its thread too."""
    while not closed.wait(_POLL_SECONDS) and (registry := reference()):
        registry._poll()
        del registry


def _differing(old: Mapping[str, PackedTool], new: Mapping[str, PackedTool]) -> frozenset[str]:
    changed = (key for key, tool in new.items() if key not in old or old[key].digest != tool.digest)
    return frozenset(changed).union(old.keys() - new.keys())


def _applied(
    batch: Mapping[str, PackedTool | None], before: Mapping[str, PackedTool], replace: bool
) -> dict[str, PackedTool]:
    """The tools after the batch, if it is allowed."""
    tools = dict(before)
    for key, tool in batch.items():
        if key in before and not replace:
            raise duplicate_tool(key)
        if tool is not None:
            tools[key] = tool
        elif tools.pop(key, None) is None:
            raise build_unknown_tool_error(key, before)
    # Ids can clash only between tools such as `a` and `a.b`, where one key and a dot begin the other.
    for key in [key for key in tools if "." in key]:
        outer = key
        while outer := outer.rpartition(".")[0]:
            if outer in tools and (key in batch or outer in batch):
                ids = [{f"{one}.{name}" for name in tools[one].endpoint_names()} for one in (outer, key)]
                if shared := ids[0] & ids[1]:
                    raise duplicate_endpoint(min(shared))
    return tools


# Servers fork their workers after start-up. No transaction may be under way then, and each child needs its own thread.
_OPEN: weakref.WeakSet[StoredRegistry] = weakref.WeakSet()
_FORKING = Lock()
_paused: list[StoredRegistry] = []


def _before_fork() -> None:
    _FORKING.acquire()
    _paused[:] = _OPEN
    for registry in _paused:
        registry._lock.acquire()


def _after_fork(in_child: bool) -> None:
    for registry in _paused:
        registry._lock.release()
        if in_child and not registry._closed.is_set():
            registry._closed, registry._lock = Event(), Lock()  # the old ones may have waiters that no longer exist
            registry._start_polling()
    _paused.clear()
    _FORKING.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=lambda: _after_fork(False), after_in_child=lambda: _after_fork(True)
    )
