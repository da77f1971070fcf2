"""The catalog's tables and all the SQL on them. `sqlite` and `postgres` add only connections and locking."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import batched
from typing import Any, ClassVar, NamedTuple

from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

from schemaplanner.errors import RegistryError
from schemaplanner.storage.codec import PackedTool

FORMAT = 1
DATABASE_TIMEOUT_SECONDS = 20
"""Seconds to wait for another writer, or for the database to answer one statement."""

_TABLES = (
    "CREATE TABLE schemaplanner_catalog (format INTEGER NOT NULL, version BIGINT NOT NULL, stamp TEXT NOT NULL)",
    "CREATE TABLE schemaplanner_tools (key TEXT PRIMARY KEY, digest TEXT NOT NULL UNIQUE, data {bytes} NOT NULL)",
)
_TOOLS_PER_STATEMENT = 200
DAMAGED_DIGEST = ""
"""Replaces the digest of a tool whose data does not match it, so that it is fetched again until it is repaired."""


class UnreachableError(RegistryError):
    """The database's server does not answer."""


class CatalogRevision(NamedTuple):
    version: int
    stamp: str
    """Random for each write. It tells a restored or recreated catalog from the one that had this version before."""


class Database(ABC):
    """One catalog. Its user runs one transaction at a time."""

    name: str
    """For messages. It holds no password."""
    words: ClassVar[Mapping[str, str]]
    """How the dialect spells the placeholders in the SQL."""
    failure: ClassVar[type[Exception]]
    file_signature: object = None
    """As of the last transaction. It changes when a file is overwritten, which can leave the revision as it was."""

    @abstractmethod
    def _begin(self, write: bool) -> None:
        """Start a consistent read, or wait to be the only writer."""

    @abstractmethod
    def _execute(self, sql: str, values: Sequence[object] = ()) -> list[Any]: ...

    @abstractmethod
    def _has_catalog(self) -> bool:
        """False if a catalog can be created here. Raises if the place belongs to something else."""

    @abstractmethod
    def _parse_tool_rows(self, rows: list[Any]) -> Iterator[tuple[str, str, bytes]]:
        """Yield the key, digest and data of each tool that `{tools}` selected."""

    @abstractmethod
    def _explain(self, error: Exception, action: str) -> RegistryError: ...

    @abstractmethod
    def cache_files(self, folder: str | None) -> list[str]:
        """Where this machine may find the index. It is written to the first."""

    def _encode_key(self, key: str) -> str:
        """Return the value of the column `key` for this tool key."""
        return key

    def cache_permissions(self) -> int:
        """The cache holds the whole catalog, so it is for those who may read that."""
        return 0o600

    @abstractmethod
    def disconnect(self) -> None:
        """Abandon any transaction. The next one connects again."""

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[None]:
        try:
            self._begin(write)
            yield
            self._execute("COMMIT")
        except BaseException as error:
            self.disconnect()
            if isinstance(error, self.failure):
                raise self._explain(error, "write to" if write else "read") from error
            raise

    def prepare(self, create: bool) -> None:
        """Make sure that the tables exist. An existing catalog is only read."""
        with self.transaction():
            if self._has_catalog():
                return
        if not create:
            raise self.absent()
        with self.transaction(write=True):
            if not self._has_catalog():
                for table in _TABLES:
                    self._run(table)
                self._run("INSERT INTO schemaplanner_catalog VALUES (?, 0, '')", FORMAT)

    def absent(self) -> RegistryError:
        return RegistryError(f"there is no catalog at {self.name}; `schemaplanner add SOURCE` creates it")

    def foreign(self) -> RegistryError:
        return RegistryError(
            f"{self.name} is not a schemaplanner catalog and was left untouched; "
            "name another, or restore it from a backup if it was one"
        )

    def create_damage_error(self, cause: object) -> RegistryError:
        return RegistryError(
            f"the catalog {self.name} is damaged ({cause!s:.100}); "
            "restore it from a backup, or delete it and add its sources again"
        )

    def head(self) -> CatalogRevision:
        # Every format keeps this table, with one row and `format` first. The rest may change.
        match self._run("SELECT * FROM schemaplanner_catalog"):
            case [(int(stored), *_)] if stored > FORMAT:
                raise RegistryError(
                    f"the catalog {self.name} has format {stored}, which is newer than this release's {FORMAT}; "
                    "it was left untouched, so upgrade schemaplanner to use it"
                )
            case [(stored, int(version), str(stamp))] if stored == FORMAT and 0 <= version < 2**62:
                return CatalogRevision(version, stamp)
        raise self.foreign()

    def tools(self, known: Iterable[PackedTool]) -> dict[str, PackedTool]:
        """All tools. Only those that are not among `known` are transferred."""
        [(digest_list,)] = self._run("SELECT {join}(digest, ' ') FROM schemaplanner_tools")
        # The condition selects the other index, as a damaged index can omit rows without an error.
        [(row_count,)] = self._run("SELECT count(*) FROM schemaplanner_tools WHERE key >= ''")
        stored_digests = set((digest_list or "").split())
        tools = {tool.key: tool for tool in known if tool.digest in stored_digests}
        missing_digests = stored_digests.difference(tool.digest for tool in tools.values())
        for digests in batched(missing_digests, _TOOLS_PER_STATEMENT, strict=False):
            marks = ", ".join("?" * len(digests))
            rows = self._run(f"SELECT {{tools}} FROM schemaplanner_tools WHERE digest IN ({marks})", *digests)
            try:
                for key, digest, data in self._parse_tool_rows(rows):
                    tools[key] = PackedTool(key, digest if xxh3_128_hexdigest(data) == digest else DAMAGED_DIGEST, data)
            except ValueError as error:
                raise self.create_damage_error("a row of schemaplanner_tools cannot be decoded") from error
        if len(tools) != row_count:
            raise self.create_damage_error(f"it lists {row_count} keys, but {len(tools)} tools can be read")
        return tools

    def write(self, batch: Mapping[str, PackedTool | None], version: int) -> CatalogRevision:
        for key, tool in batch.items():
            stored_key = self._encode_key(key)
            self._run("DELETE FROM schemaplanner_tools WHERE key = ?", stored_key)
            if tool is not None:
                self._run("INSERT INTO schemaplanner_tools VALUES (?, ?, ?)", stored_key, tool.digest, tool.data)
        head = CatalogRevision(version, os.urandom(16).hex())
        self._run("UPDATE schemaplanner_catalog SET version = ?, stamp = ?", *head)
        return head

    def _run(self, sql: str, *values: object) -> list[Any]:
        return self._execute(sql.format_map(self.words).replace("?", self.words["mark"]), values)


def user_cache_file(folder: str | None, identity: str) -> str:
    """A file of its own for each catalog, in the given folder or the user's cache folder."""
    from platformdirs import user_cache_dir

    name = f"{xxh3_64_hexdigest(os.fsencode(identity))}.index"
    return os.path.join(folder or user_cache_dir("schemaplanner", appauthor=False), name)
