import os
import shutil
import sqlite3
from contextlib import ExitStack, closing
from importlib.util import find_spec

import pytest

from benchmarks.cluster import Cluster, binaries
from schemaplanner import ToolRegistry, open_registry
from schemaplanner.storage import stored_registry


def skip_missing_dependency(reason):
    (pytest.fail if os.environ.get("SCHEMAPLANNER_REQUIRE_POSTGRES") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def pgbouncer_path():
    path = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
    return path or skip_missing_dependency("PgBouncer is not tested: install pgbouncer")


@pytest.fixture(scope="session")
def cluster():
    if binaries() is None or find_spec("psycopg") is None:
        skip_missing_dependency("PostgreSQL is not tested: install its server and the extra `postgres`")
    with Cluster() as running:
        yield running


class Store:
    """One catalog, with a way round the registry to its database."""

    def __init__(self, location, cache, cleanup):
        self.location = location
        self.cache = cache
        self._cleanup = cleanup

    def open(self, **options):
        return self._cleanup.enter_context(open_registry(self.location, **{"cache_dir": self.cache, **options}))

    def connect(self):
        if "://" not in self.location:
            return closing(sqlite3.connect(self.location, isolation_level=None))
        import psycopg

        return psycopg.connect(self.location, autocommit=True)

    def sql(self, statement):
        with self.connect() as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None


@pytest.fixture
def make_store(request, tmp_path):
    def make(kind):
        if kind == "sqlite":
            return Store(str(tmp_path / "catalog.db"), tmp_path / "cache", cleanup)
        cluster = request.getfixturevalue("cluster")
        cleanup.callback(cluster.start)
        return Store(cluster.fresh_url(), tmp_path / "cache", cleanup)

    with ExitStack() as cleanup:
        yield make


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, make_store):
    return make_store(request.param)


@pytest.fixture
def sqlite(make_store):
    return make_store("sqlite")


@pytest.fixture
def postgres(make_store):
    return make_store("postgres")


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def registry(request, make_store):
    return ToolRegistry() if request.param == "memory" else make_store(request.param).open()


@pytest.fixture
def quick_polls(monkeypatch):
    monkeypatch.setattr(stored_registry, "_POLL_SECONDS", 0.01)


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SCHEMAPLANNER_CATALOG", "catalog.db")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
