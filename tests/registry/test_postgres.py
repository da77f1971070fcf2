"""Database encodings, refused connections, and PgBouncer."""

import os
import socket
import subprocess
import uuid
from contextlib import ExitStack, contextmanager
from urllib.parse import quote

import pytest

from benchmarks.cluster import PASSWORD
from schemaplanner import RegistryError
from tests.registry.samples import format_1_tools, keys, tool, wait_until

psycopg = pytest.importorskip("psycopg")
pytestmark = pytest.mark.usefixtures("quick_polls")


@pytest.fixture
def create_database(postgres, cluster):
    """Point `postgres` at a new database, owned by a new role of the same name that is no superuser."""

    def create(encoding="UTF8"):
        name = f"db_{uuid.uuid4().hex}"
        execute_as_admin(cluster, f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
        execute_as_admin(cluster, f"CREATE DATABASE {name} OWNER {name} ENCODING '{encoding}' TEMPLATE template0")
        postgres.location = f"postgresql://{name}:{PASSWORD}@127.0.0.1:{cluster.port}/{name}"
        return name

    return create


def execute_as_admin(cluster, statement):
    with psycopg.connect(cluster.url(), autocommit=True) as connection:
        connection.execute(statement)


def populate_cache(store):
    with store.open() as registry:
        registry.register(tool("sky", "forecast"))
        registry.load_saved_index()


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1", "WIN1251", "EUC_JP", "UTF8"])
def test_catalog_works_in_database_encoding(postgres, create_database, encoding, monkeypatch):
    create_database(encoding)
    monkeypatch.setenv("PGCLIENTENCODING", "SQL_ASCII")
    tools = [*format_1_tools(), *map(tool, ["café", "潮汐🌊", "\x1b61"])]
    writer = postgres.open()
    writer.update_many(tools)
    assert postgres.open().tools() == tuple(sorted(tools, key=lambda spec: spec.key))
    writer.register(tool("潮汐🌊", "replaced"), replace=True)
    writer.remove("café")
    writer.remove("\x1b61")
    assert postgres.open().tools() == (*format_1_tools(), tool("潮汐🌊", "replaced"))


def test_only_unrepresentable_keys_are_escaped(postgres, create_database):
    create_database("LATIN1")
    postgres.open().update_many([tool("café"), tool("潮")])
    assert sorted(postgres.sql("SELECT key FROM schemaplanner_tools")) == [("\x1be6bdae",), ("café",)]


@contextmanager
def exhaust_connections(url):
    with ExitStack() as connections:
        with pytest.raises(psycopg.OperationalError):
            while True:
                connections.enter_context(psycopg.connect(url))
        yield


def assert_starts_from_cache(store, refusal, cause):
    with refusal:
        registry = store.open()
        assert keys(registry) == ["sky"]
        assert cause in registry.stale
    wait_until(lambda: not registry.stale)


def test_start_uses_cache_when_server_has_too_many_clients(postgres):
    populate_cache(postgres)
    assert_starts_from_cache(postgres, exhaust_connections(postgres.location), "too many clients")


def test_start_uses_cache_when_only_reserved_slots_remain(postgres, create_database):
    create_database()
    populate_cache(postgres)
    assert_starts_from_cache(postgres, exhaust_connections(postgres.location), "remaining connection slots")


@pytest.mark.parametrize(
    ("statement", "values", "cause"),
    [
        ("ALTER ROLE {} CONNECTION LIMIT {}", (0, -1), "too many connections for role"),
        ("ALTER DATABASE {} CONNECTION LIMIT {}", (0, -1), "too many connections for database"),
        ("ALTER DATABASE {} ALLOW_CONNECTIONS {}", (False, True), "not currently accepting connections"),
    ],
)
def test_start_uses_cache_when_connections_are_limited(postgres, cluster, create_database, statement, values, cause):
    name = create_database()
    populate_cache(postgres)
    execute_as_admin(cluster, statement.format(name, values[0]))
    refusal = ExitStack()
    refusal.callback(execute_as_admin, cluster, statement.format(name, values[1]))
    assert_starts_from_cache(postgres, refusal, cause)


def test_start_uses_cache_while_server_shuts_down(postgres, cluster):
    @contextmanager
    def shut_down_slowly():
        with postgres.connect():  # A smart shutdown waits for this session.
            cluster._run("pg_ctl", "stop", "-W", "-m", "smart")
            wait_until(lambda: "stopping" in (cluster.folder / "data" / "postmaster.pid").read_text())
            yield
        wait_until(lambda: not cluster.running)
        cluster.start()

    populate_cache(postgres)
    assert_starts_from_cache(postgres, shut_down_slowly(), "the database system is shutting down")


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("ALTER ROLE {0} NOLOGIN", "not permitted to log in"),
        ("REVOKE CONNECT ON DATABASE {0} FROM {0}, PUBLIC", "permission denied for database"),
        ("DROP DATABASE {0} (FORCE)", "does not exist"),
    ],
)
def test_permanent_refusal_raises_despite_cache(postgres, cluster, create_database, statement, cause):
    name = create_database()
    populate_cache(postgres)
    execute_as_admin(cluster, statement.format(name))
    with pytest.raises(RegistryError, match=cause):
        postgres.open()


def test_read_only_option_still_refuses_writes(postgres):
    populate_cache(postgres)
    postgres.location += quote(" -c default_transaction_read_only=on")
    with pytest.raises(RegistryError, match="read-only transaction"):
        postgres.open().remove("sky")


def can_connect(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def start_pgbouncer(pgbouncer_path, postgres, cluster):
    """Start a pool of one server connection, and point `postgres` at it."""

    def start(**settings):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        users, config = cluster.folder / "users.txt", cluster.folder / "pgbouncer.ini"
        users.write_text(f'"team" "{PASSWORD}"\n')
        settings = {"pool_mode": "transaction", "default_pool_size": 1, "server_login_retry": 1, **settings}
        settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": "", "auth_file": users}
        lines = "".join(f"{name} = {value}\n" for name, value in settings.items())
        config.write_text(f"[databases]\npostgres = host=127.0.0.1 port={cluster.port}\n[pgbouncer]\n{lines}")
        user = "nobody" if os.geteuid() == 0 else None  # PgBouncer refuses to run as root.
        process = cleanup.enter_context(subprocess.Popen([pgbouncer_path, config], user=user))
        cleanup.callback(process.kill)
        wait_until(lambda: can_connect(port))
        postgres.location = postgres.location.replace(f":{cluster.port}/", f":{port}/")
        return postgres.location.partition("?")[0]

    with ExitStack() as cleanup:
        yield start


@pytest.mark.parametrize(
    "settings",
    [{}, {"ignore_startup_parameters": "options"}, {"pool_mode": "session", "default_pool_size": 9}],
    ids=["transaction", "options ignored", "session"],
)
def test_options_select_schema_through_pgbouncer(make_store, postgres, cluster, start_pgbouncer, settings):
    direct_url, other_store = postgres.location, make_store("postgres")
    base_url = start_pgbouncer(**settings)
    other_store.location = f"{base_url}?{other_store.location.partition('?')[2]}"
    writer, reader, other_writer = postgres.open(), postgres.open(), other_store.open()
    for name in "abcdefg":  # More than psycopg's default threshold for preparing a statement.
        writer.register(tool(name))
        other_writer.register(tool(name.upper()))
    wait_until(lambda: keys(reader) == list("abcdefg"))
    assert keys(other_store.open()) == list("ABCDEFG")
    with psycopg.connect(base_url) as other_client:
        assert other_client.execute("SHOW search_path").fetchall() == [('"$user", public',)]
    postgres.location = direct_url
    assert postgres.sql("SELECT count(*) FROM schemaplanner_tools") == [(7,)]


@pytest.mark.parametrize("uses_environment", [False, True])
@pytest.mark.parametrize("option", ["-c search_path={}", "--search-path={}", "-cwork_mem=5MB  -csearch_path={},public"])
def test_option_syntax_through_pgbouncer(postgres, cluster, start_pgbouncer, monkeypatch, option, uses_environment):
    schema = f'"Tëam\'s 100% {uuid.uuid4().hex}"'
    execute_as_admin(cluster, f"CREATE SCHEMA {schema}")
    options, postgres.location = option.format(schema.replace(" ", "\\ ")), start_pgbouncer()
    if uses_environment:
        monkeypatch.setenv("PGOPTIONS", options)
    else:
        postgres.location += f"?options={quote(options)}"
    postgres.open().register(tool("a"))
    postgres.location = cluster.url()
    assert postgres.sql(f"SELECT key FROM {schema}.schemaplanner_tools") == [("a",)]


def test_start_uses_cache_when_pgbouncer_has_too_many_clients(postgres, start_pgbouncer):
    base_url = start_pgbouncer(max_client_conn=3)
    populate_cache(postgres)
    assert_starts_from_cache(postgres, exhaust_connections(base_url), "no more connections allowed")


def test_start_uses_cache_when_server_behind_pgbouncer_is_down(postgres, cluster, start_pgbouncer):
    start_pgbouncer(query_wait_timeout=1)
    populate_cache(postgres)
    cluster.stop()
    refusal = ExitStack()
    refusal.callback(cluster.start)
    assert_starts_from_cache(postgres, refusal, "last snapshot")


def test_wrong_password_through_pgbouncer_raises_despite_cache(postgres, start_pgbouncer):
    start_pgbouncer()
    populate_cache(postgres)
    postgres.location = postgres.location.replace(PASSWORD, "wrong")
    with pytest.raises(RegistryError, match="authentication failed"):
        postgres.open()
