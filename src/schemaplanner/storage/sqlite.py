"""A catalog in one SQLite file.

It keeps the rollback journal: the catalog stays a single file that can be copied, or read from a read-only folder.
Each transaction opens the file anew, and so notices if it was deleted or replaced.
"""

import os
import sqlite3
from binascii import unhexlify
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote

from schemaplanner.errors import RegistryError
from schemaplanner.storage.database import DATABASE_TIMEOUT_SECONDS, Database, user_cache_file

_ADVICE = {
    "FULL": "free some disk space and try again",
    "IOERR": "check that the disk works and is not full",
    "BUSY": f"another process has held it for {DATABASE_TIMEOUT_SECONDS} s, so try again",
    "CANTOPEN": "check that the file exists and that you may use it and its folder",
    "READONLY": "check that you may write to the file and its folder",
}
# The statements are constant, so a missing column or a violated constraint also means damage. The sqlite3 module's own
# error for undecodable text has no code.
_DAMAGE_CODES = {"CORRUPT", "ERROR", "CONSTRAINT", "MISMATCH", "TOOBIG", ""}


class SQLite(Database):
    words: ClassVar[Mapping[str, str]] = {
        "mark": "?",
        "bytes": "BLOB",
        "join": "group_concat",
        # All in one row: sqlite3 lets go of the interpreter for each row, and a busy thread then keeps it for 5 ms.
        "tools": "group_concat(hex(key) || ',' || digest || ',' || hex(data), ' ')",
    }
    failure = sqlite3.Error

    def __init__(self, path: str) -> None:
        self.name = path
        self._path = Path(os.path.realpath(os.path.expanduser(path)))
        self._mode = "rw"
        self._connection: sqlite3.Connection | None = None

    def prepare(self, create: bool) -> None:
        if not os.path.exists(self._path):
            if not create:
                raise self.absent()
            with suppress(OSError):  # SQLite then reports that it cannot open the file
                self._path.parent.mkdir(parents=True, exist_ok=True)
            self._mode = "rwc"
        elif not self._path.is_file() or self._path.stat().st_size == 1:  # SQLite takes one byte for an empty database
            raise self.foreign()
        try:
            super().prepare(create)
        finally:
            self._mode = "rw"

    def cache_files(self, folder: str | None) -> list[str]:
        beside = f"{self._path}.index"
        read_only = os.path.exists(self._path.parent) and not os.access(self._path.parent, os.W_OK)
        return [user_cache_file(folder, beside), beside] if folder or read_only else [beside]

    def cache_permissions(self) -> int:
        with suppress(OSError):
            return self._path.stat().st_mode & 0o666
        return super().cache_permissions()

    def disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _begin(self, write: bool) -> None:
        self.disconnect()
        with suppress(OSError):  # SQLite then reports that it cannot open the file.
            status = self._path.stat()
            self.file_signature = status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns
        # A reader needs write access to undo a killed writer's half batch, but must not merge a stranger's log.
        mode = "ro" if not write and os.path.exists(f"{self._path}-wal") else self._mode
        self._connection = sqlite3.connect(
            f"file:{quote(bytes(self._path), safe='')}?mode={mode}",  # `Path.as_uri` would import urllib.request.
            timeout=DATABASE_TIMEOUT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        if write:
            self._execute("PRAGMA synchronous = EXTRA")  # a commit also survives a power cut
            self._execute("PRAGMA cache_spill = OFF")  # readers wait only for the commit itself
        self._execute("BEGIN IMMEDIATE" if write else "BEGIN")

    def _execute(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        assert self._connection is not None
        try:
            return self._connection.execute(sql, values).fetchall()
        except UnicodeDecodeError as error:  # SQLite's own message quotes the damaged bytes.
            raise self.create_damage_error("its schema is not valid UTF-8") from error

    def _has_catalog(self) -> bool:
        objects = self._execute("SELECT type, name FROM sqlite_master")
        if ("table", "schemaplanner_catalog") in objects:
            return True
        if objects or any(self._execute(f"PRAGMA {mark}") != [(0,)] for mark in ("application_id", "user_version")):
            raise self.foreign()
        return False

    def _parse_tool_rows(self, rows: list[Any]) -> Iterator[tuple[str, str, bytes]]:
        for row in (rows[0][0] or "").split():
            key, digest, data = row.split(",")
            yield unhexlify(key).decode(), digest, unhexlify(data)

    def _explain(self, error: Exception, action: str) -> RegistryError:
        code = getattr(error, "sqlite_errorname", "_").split("_")[1]
        if code == "NOTADB":
            return self.foreign()
        if code in _DAMAGE_CODES:
            return self.create_damage_error(ascii(str(error))[1:-1])
        advice = f"; {_ADVICE[code]}" if code in _ADVICE else ""
        return RegistryError(f"cannot {action} the catalog {self.name}: {error}{advice}")
