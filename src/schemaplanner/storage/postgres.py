"""A catalog in PostgreSQL, shared by any number of machines."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from schemaplanner.errors import RegistryError, require_extra
from schemaplanner.storage.database import DATABASE_TIMEOUT_SECONDS, Database, UnreachableError, user_cache_file

with require_extra("postgres"):
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
    from psycopg.sql import SQL

_DEFAULTS = {"connect_timeout": 5, "tcp_user_timeout": 10_000, "fallback_application_name": "schemaplanner"}
# Beside host, port and database, what decides which tables a connection sees.
_IDENTITY = {"user", "options", "service", "hostaddr"}
_IDENTITY |= {f"PG{name}".upper() for name in (*_IDENTITY, "host", "port", "database")}
_BEGIN_READ = SQL("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {settings}")
# An advisory lock also orders those who race to create the tables. A frozen writer loses it.
_BEGIN_WRITE = SQL(f"""
    BEGIN ISOLATION LEVEL READ COMMITTED; {{settings}}
    SET LOCAL lock_timeout = '{DATABASE_TIMEOUT_SECONDS - 2}s';
    SET LOCAL idle_in_transaction_session_timeout = '{DATABASE_TIMEOUT_SECONDS - 5}s';
    SELECT pg_advisory_xact_lock({int.from_bytes(b"schemapl")})""")
# One `-c name=value` or `--name=value` in `options`, or any other argument. A backslash escapes the next character.
_OPTION = re.compile(r"(?:-c\s*|--)(?P<name>[\w.-]+)=(?P<value>(?:\\.|\S)*)|(?:\\.|\S)+")
# These have no effect, or cannot be set, once a transaction has begun.
_STARTUP_SETTING = re.compile(
    r"default_transaction_\w+|client_encoding|log_(dis)?connections|\w+_preload_libraries|idle_session_timeout"
)
# libpq reports no SQLSTATE for a refused connection. These are the messages of PostgreSQL and of PgBouncer.
_TRANSIENT_REFUSAL = re.compile(
    r"too many (clients|connections)|connection slots|the database system is|not currently accepting connections"
    r"|terminating connection|out of (shared )?memory|no more connections|max.client.conn|does not allow connections"
    r"|(login|wait)_timeout|login has been failing|cannot connect to server|server conn crashed|shutting down",
    re.IGNORECASE,
)
_ESCAPED_KEY_PREFIX = "\x1b"  # Followed by the key's UTF-8 in hexadecimal.


class _Connection(psycopg.Connection[Any]):
    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        """A frozen server still acknowledges packets, so no TCP timeout would end the wait."""
        return super().wait(gen, interval, timeout or DATABASE_TIMEOUT_SECONDS)


class Postgres(Database):
    words: ClassVar[Mapping[str, str]] = {
        "mark": "%s",
        "bytes": "BYTEA",
        "join": "string_agg",
        "tools": "key, digest, data",
    }
    failure = psycopg.Error

    def __init__(self, url: str) -> None:
        self._settings = _settings(url)
        host, port, database = (self._settings.get(part, "") for part in ("host", "port", "dbname"))
        self.name = f"postgresql://{host}{port and ':'}{port}/{database}"
        # psycopg returns text as bytes from a SQL_ASCII database unless the client names an encoding.
        self._connect_arguments = {**self._settings, "client_encoding": "UTF8"}
        # PgBouncer rejects or ignores `options`, and shares sessions between clients: set them in each transaction.
        uses_service = "service" in self._settings or "PGSERVICE" in os.environ  # Its options override PGOPTIONS.
        options = self._settings.get("options", "" if uses_service else os.environ.get("PGOPTIONS", ""))
        local_settings, startup_options = _split_options(options)
        if local_settings:
            self._connect_arguments["options"] = startup_options
        self._set_local = SQL("").join(SQL("SELECT set_config({}, {}, true);").format(*pair) for pair in local_settings)
        self._connection: _Connection | None = None
        self._pid = os.getpid()
        self._committing = False

    def cache_files(self, folder: str | None) -> list[str]:
        chosen = [f"{name}={value}" for name, value in {**os.environ, **self._settings}.items() if name in _IDENTITY]
        return [user_cache_file(folder, " ".join([self.name, *sorted(chosen)]))]

    def disconnect(self) -> None:
        # A forked child only lets go: closing would end its parent's session.
        if self._connection is not None and self._pid == os.getpid():
            self._connection.close()
        self._connection = None

    def _begin(self, write: bool) -> None:
        begin = (_BEGIN_WRITE if write else _BEGIN_READ).format(settings=self._set_local)
        self._committing = False
        if self._connection is not None and self._pid == os.getpid():
            try:
                self._connection.execute(begin)
                return
            except psycopg.Error:
                if not self._connection.broken:  # if it is, the server may have restarted since its last use
                    raise
        self.disconnect()
        self._pid = os.getpid()
        # Prepared statements would not pass through a pooler such as PgBouncer.
        self._connection = _Connection.connect(autocommit=True, prepare_threshold=None, **self._connect_arguments)
        self._connection.execute(begin)

    def _execute(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        assert self._connection is not None
        self._committing = sql == "COMMIT"
        cursor = self._connection.execute(sql, values or None, binary=True)
        return cursor.fetchall() if cursor.description else []

    def _has_catalog(self) -> bool:
        # Not to_regclass(), which can remember that the table was missing before a rival created it.
        sql = "SELECT 1 FROM pg_class WHERE relname = 'schemaplanner_catalog' AND pg_table_is_visible(oid)"
        return bool(self._execute(sql))

    def _encode_key(self, key: str) -> str:
        """Escape a key that the database's encoding, such as LATIN1, cannot represent."""
        assert self._connection is not None
        if not key.startswith(_ESCAPED_KEY_PREFIX):
            if key.isascii():
                return key
            with suppress(psycopg.errors.UntranslatableCharacter), self._connection.transaction():  # A savepoint.
                if self._execute("SELECT %s::text", [key]) == [(key,)]:
                    return key
        return _ESCAPED_KEY_PREFIX + key.encode().hex()

    def _parse_tool_rows(self, rows: list[Any]) -> Iterator[tuple[str, str, bytes]]:
        for key, digest, data in rows:
            yield bytes.fromhex(key[1:]).decode() if key.startswith(_ESCAPED_KEY_PREFIX) else key, digest, data

    def _explain(self, error: Exception, action: str) -> RegistryError:
        cause = str(error).strip().partition("\n")[0]
        message = f"cannot {action} the catalog {self.name}: {cause}"
        if not isinstance(error, psycopg.OperationalError) or isinstance(error, psycopg.errors.DiskFull):
            return RegistryError(message)
        if self._committing and action != "read":
            return RegistryError(f"{message}; the change was either stored whole or not at all, so check and repeat it")
        is_refused = ("FATAL:" in cause or "password" in cause) and not _TRANSIENT_REFUSAL.search(cause)
        return RegistryError(message) if is_refused else UnreachableError(message)


def _split_options(options: str) -> tuple[list[tuple[str, str]], str]:
    """Return the names and values in libpq's `options` that a transaction can set, and the remaining options."""
    local_settings, startup_options = [], []
    for option in _OPTION.finditer(options):
        name = (option["name"] or "").replace("-", "_").lower()
        if name and not _STARTUP_SETTING.fullmatch(name):
            local_settings.append((name, re.sub(r"\\(.)", r"\1", option["value"])))
        else:
            startup_options.append(option[0])
    return local_settings, " ".join(startup_options)


def _settings(url: str) -> dict[str, Any]:
    """The URL's parts. libpq quotes a bad URL, and takes what follows a stray `@` or `/` for the host or database."""
    try:
        settings = conninfo_to_dict(url)
    except psycopg.Error, UnicodeError:
        settings = None
    if settings is None or any("@" in str(settings.get(part)) for part in ("host", "port", "dbname")):
        raise RegistryError(
            "the catalog's URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE; "
            "percent-encode any @, /, ? or % in the password"
        )
    return {**_DEFAULTS, **settings}
