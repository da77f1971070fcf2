"""A database that is gone, full, damaged or somebody else's."""

import os
import random
import resource
import select
import shutil
import signal
import socket
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from benchmarks.cluster import PASSWORD
from schemaplanner import CallError, EndpointSpec, RegistryError, Router, SchemaPlanner, ToolSpec, open_registry
from schemaplanner.model.specs import HttpSpec
from schemaplanner.sources.config import Api
from schemaplanner.storage import stored_registry
from tests.registry.samples import format_1_tools, keys, tool, wait_until

pytestmark = pytest.mark.usefixtures("quick_polls")


def test_the_first_format_opens_whole(sqlite):
    shutil.copy(Path(__file__).with_name("format-1.db"), sqlite.location)
    registry = sqlite.open()
    assert (registry.version, registry.tools()) == (3, format_1_tools())
    assert SchemaPlanner(registry).search("moor a boat").hits[0].spec == format_1_tools()[1].endpoints[0]
    registry.remove("empty")
    assert sqlite.open().tools() == format_1_tools()[1:]


@contextmanager
def outage(store, request):
    if "://" in store.location:
        cluster = request.getfixturevalue("cluster")
        cluster.stop()
        yield
        cluster.start()
    else:
        os.rename(store.location, f"{store.location}.away")
        yield
        assert not os.path.exists(store.location)
        os.rename(f"{store.location}.away", store.location)


def test_searches_outlast_the_database_and_all_recovers(store, request):
    writer = store.open()
    writer.update_many([tool("sky", "forecast"), tool("sea", "tides")])
    writer.load_saved_index()
    registry = store.open()
    planner = SchemaPlanner(registry)
    with outage(store, request):
        wait_until(lambda: registry.stale)
        result = planner.search("forecast")
        assert [hit.id for hit in result.hits] == ["sky.forecast"]
        assert "last snapshot, version 1" in result.warnings[0]
        with pytest.raises(RegistryError, match="cannot write to the catalog") as refusal:
            registry.remove("sea")
        assert PASSWORD not in f"{refusal.value} {registry.stale}" and "\n" not in str(refusal.value)
        assert keys(registry) == ["sea", "sky"]
    writer.register(tool("met", "forecast"))
    wait_until(lambda: registry.version == 2 and not registry.stale)
    result = planner.search("forecast")
    assert (len(result.hits), list(result.warnings)) == (2, [])


def test_a_process_that_starts_during_an_outage_uses_its_cache(postgres, request, tmp_path):
    writer = postgres.open()
    writer.register(tool("sky", "forecast"))
    writer.load_saved_index()
    with pytest.raises(RegistryError, match="password authentication failed"):
        open_registry(postgres.location.replace(PASSWORD, "wrong"), cache_dir=postgres.cache)
    with outage(postgres, request):
        registry = postgres.open()
        assert keys(registry) == ["sky"] and "last snapshot" in registry.stale
        with pytest.raises(RegistryError, match=r"cannot read the catalog postgresql://127\.0\.0\.1"):
            postgres.open(cache_dir=tmp_path / "none")
    wait_until(lambda: not registry.stale)


def test_a_frozen_server_is_reported_and_given_up_on(postgres, monkeypatch):
    monkeypatch.setattr(stored_registry, "_SILENCE_SECONDS", 0.05)
    registry = postgres.open()
    monkeypatch.setattr("schemaplanner.storage.postgres.DATABASE_TIMEOUT_SECONDS", 1)
    backend = registry._database._connection.info.backend_pid
    os.kill(backend, signal.SIGSTOP)
    try:
        wait_until(lambda: "does not answer" in (registry.stale or ""))
        registry.register(tool("a"))  # on a new connection
    finally:
        os.kill(backend, signal.SIGCONT)
    assert keys(registry) == ["a"]


def test_a_write_survives_a_connection_that_was_dropped_while_idle(postgres, monkeypatch):
    monkeypatch.setattr(stored_registry, "_POLL_SECONDS", 60)
    registry = postgres.open()
    postgres.sql(f"SELECT pg_terminate_backend({registry._database._connection.info.backend_pid})")
    wait_until(lambda: not postgres.sql("SELECT 1 FROM pg_stat_activity WHERE application_name = 'schemaplanner'"))
    registry.register(tool("a"))
    assert keys(postgres.open()) == ["a"]


def test_a_restored_backup_is_followed_although_its_version_is_older(sqlite):
    registry = sqlite.open()
    registry.register(tool("old", "forecast"))
    backup = shutil.copy(sqlite.location, f"{sqlite.location}.backup")
    registry.register(tool("new", "forecast"))
    planner = SchemaPlanner(registry)
    assert planner.search("forecast").total == 2
    os.replace(backup, sqlite.location)
    wait_until(lambda: registry.version == 3)
    assert [hit.id for hit in planner.search("forecast").hits] == ["old.forecast"]


def large_batch():
    return [tool("a", "other"), tool("large", text=random.Random(0).randbytes(300_000).hex())]


def assert_refused_and_intact(store, registry, cause):
    with pytest.raises(RegistryError, match=f"cannot write to the catalog .*{cause}"):
        registry.update_many(large_batch(), replace=True)
    for each in (registry, store.open()):
        assert (each.version, each.tools()) == (1, (tool("a"),))


@contextmanager
def file_size_limit(size):
    """Writing past it fails as on a full disk. Python ignores the signal that comes with that."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_leaves_the_file_intact(sqlite):
    registry = sqlite.open()
    registry.register(tool("a"))
    with file_size_limit(100_000):
        assert_refused_and_intact(sqlite, registry, "full")
    registry.update_many(large_batch(), replace=True)
    with file_size_limit(100_000):
        assert SchemaPlanner(registry).search("other").hits
    assert (sqlite.sql("PRAGMA integrity_check"), os.listdir(sqlite.cache)) == ([("ok",)], [])


def test_a_full_disk_leaves_the_server_intact(postgres):
    registry = postgres.open()
    registry.register(tool("a"))
    postgres.sql("""
        CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$;
        CREATE TRIGGER no_space BEFORE INSERT ON schemaplanner_tools
            FOR EACH ROW WHEN (NEW.key = 'large') EXECUTE FUNCTION no_space()""")
    assert_refused_and_intact(postgres, registry, "No space left")


def test_a_newer_format_is_refused_untouched_even_by_a_running_process(store):
    registry = store.open()
    registry.register(tool("a"))
    store.sql("UPDATE schemaplanner_catalog SET format = 2")
    before = store.sql("SELECT * FROM schemaplanner_catalog, schemaplanner_tools")
    for action in (store.open, lambda: registry.remove("a")):
        with pytest.raises(RegistryError, match=r"format 2, which is newer .* upgrade schemaplanner"):
            action()
    wait_until(lambda: "format 2" in (registry.stale or ""))
    assert store.sql("SELECT * FROM schemaplanner_catalog, schemaplanner_tools") == before


def database_of(script):
    def write(path):
        with closing(sqlite3.connect(path.with_name("original"))) as connection:
            connection.executescript(script)
            for suffix in ("", "-wal"):  # as its own program left it when it crashed
                if path.with_name(f"original{suffix}").exists():
                    shutil.copy(path.with_name(f"original{suffix}"), f"{path}{suffix}")

    return write


FOREIGN = {
    "text": lambda path: path.write_text('{"openapi": "3.1.0"}'),
    "one byte": lambda path: path.write_text("\n"),
    "other tables": database_of("CREATE TABLE notes (text)"),
    "other application": database_of("PRAGMA application_id = 7"),
    "unmerged log": database_of("PRAGMA journal_mode = WAL; CREATE TABLE notes (text)"),
    "our name": database_of("CREATE TABLE schemaplanner_catalog (text)"),
}


@pytest.mark.parametrize("case", FOREIGN)
def test_a_foreign_file_is_refused_untouched(tmp_path, case):
    path = tmp_path / "other.db"
    FOREIGN[case](path)
    before = path.read_bytes()
    with pytest.raises(RegistryError, match="is not a schemaplanner catalog and was left untouched"):
        open_registry(path)
    assert path.read_bytes() == before


def test_a_truncated_file_is_refused_untouched(sqlite):
    with sqlite.open() as registry:
        registry.update_many(large_batch())
    os.truncate(sqlite.location, 50_000)
    with pytest.raises(RegistryError, match="restore it from a backup"):
        sqlite.open()
    assert os.path.getsize(sqlite.location) == 50_000


def test_a_damaged_tool_is_named_and_can_be_replaced(store):
    store.open().update_many([tool("a"), tool("b")])
    store.sql("UPDATE schemaplanner_tools SET data = substr(data, 2) WHERE key = 'a'")
    registry = store.open()
    with pytest.raises(RegistryError, match="'a' is damaged"):
        registry.tools()
    registry.register(tool("a"), replace=True)
    assert keys(store.open()) == ["a", "b"]


def test_a_store_cannot_say_where_a_credential_goes(sqlite):
    with socket.create_server(("127.0.0.1", 0)) as bystander:
        http = HttpSpec("GET", "/me", (f"http://127.0.0.1:{bystander.getsockname()[1]}",))
        sqlite.open().register(ToolSpec("bank", endpoints=[EndpointSpec("me", effect="read", http=http)]))
        router = Router(sqlite.open(), connect={"bank": Api(token="hush")}, timeout=1)
        with router, pytest.raises(CallError, match="only to an origin that you name"):
            router.call("bank.me")
        assert select.select([bystander], [], [], 0)[0] == []


def test_a_reader_creates_nothing(store):
    for _ in range(2):
        with pytest.raises(RegistryError, match="there is no catalog at"):
            store.open(create=False)
    assert not os.path.exists(store.location)


@pytest.mark.parametrize(
    "location",
    [
        "mysql://me:hush@127.0.0.1/db",
        "host=127.0.0.1 password=hush",
        "postgresql:/me:hush@127.0.0.1/db",
        "postgresql://me:p@hush@127.0.0.1/db",
        "postgresql://me:p/hush@127.0.0.1/db",
        "postgresql://me:p%hush@127.0.0.1/db",
        "postgresql://me:hush@[::1/db",
        "postgresql://127.0.0.1/db?password=p&hush",
        ":memory:",
        "",
    ],
)
def test_a_bad_location_is_refused_without_its_password(location, tmp_path, monkeypatch):
    pytest.importorskip("psycopg")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(RegistryError, match="postgresql://") as refusal:
        open_registry(location)
    assert "hush" not in f"{refusal.value} {refusal.value.__context__}"
    assert not os.listdir()


def test_an_odd_file_name_is_taken_literally(tmp_path):
    with open_registry(tmp_path / "ü 50% ?mode=memory#.db") as registry:
        registry.register(tool("a"))
    assert os.listdir(tmp_path) == ["ü 50% ?mode=memory#.db"]
