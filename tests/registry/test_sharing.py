"""Several processes on one catalog."""

import gc
import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.soak_store import soak
from schemaplanner import RegistryError, SchemaPlanner, ToolRegistry, open_registry
from schemaplanner.model.results import to_json_value
from schemaplanner.storage import stored_registry
from schemaplanner.storage.database import Database
from tests.registry.samples import keys, tool, wait_until

FORK = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def test_another_writers_change_arrives_by_itself_and_alone(store):
    writer = store.open()
    writer.update_many([tool("a"), tool("b"), tool("c")])
    reader = store.open()
    untouched = reader.get("c")
    writer.register(tool("a", "other"), replace=True)
    writer.remove("b")
    wait_until(lambda: reader.version == 3)
    assert reader.changes(1) == (3, {"a": tool("a", "other"), "b": None}, False)
    assert reader.get("c") is untouched


def test_a_search_makes_no_round_trip(store, monkeypatch):
    registry, threads, begin = store.open(), set(), Database.transaction
    registry.register(tool("sky", "forecast"))
    monkeypatch.setattr(Database, "transaction", lambda self: threads.add(threading.current_thread()) or begin(self))
    planner = SchemaPlanner(registry)
    wait_until(lambda: planner.search("forecast").hits and threads)
    assert threading.current_thread() not in threads


def test_a_write_is_checked_against_changes_not_yet_seen(store, monkeypatch):
    monkeypatch.setattr(stored_registry, "_POLL_SECONDS", 60)
    one, other = store.open(), store.open()
    one.register(tool("a", "b.c"))
    with pytest.raises(RegistryError, match="two endpoints would have the id"):
        other.register(tool("a.b", "c"))
    one.register(tool("d"))
    other.remove("d")
    assert (other.version, keys(other), keys(store.open())) == (3, ["a"], ["a"])


def test_changes_span_versions_that_a_process_skipped_or_forgot(sqlite, monkeypatch):
    monkeypatch.setattr(stored_registry, "_POLL_SECONDS", 60)
    monkeypatch.setattr(stored_registry, "_STEPS_KEPT", 1)
    one, other = sqlite.open(), sqlite.open()
    for name in "abc":
        one.register(tool(name))
    other.register(tool("d"))
    assert other.changes(2).tools.keys() >= {"c", "d"}
    other.register(tool("e"))
    assert other.changes(2) == other.changes()


def test_racing_to_create_a_catalog_makes_one(store, monkeypatch):
    def has_catalog(database):  # all four find none before any may create it
        found = look(database)
        if database not in looked:
            looked.add(database)
            together.wait(20)
        return found

    kind = type(stored_registry._database(store.location))
    look, looked, together = kind._has_catalog, set(), threading.Barrier(4)
    with monkeypatch.context() as patch, ThreadPoolExecutor(4) as pool:
        patch.setattr(kind, "_has_catalog", has_catalog)
        list(pool.map(lambda name: store.open().register(tool(name)), "abcd"))
    assert (store.open().version, keys(store.open())) == (4, list("abcd"))


def plans(registry):
    planner = SchemaPlanner(registry)
    return lambda: [to_json_value(planner.plan(query).calls) for query in ("weigh crate", "shared mark", "step3")]


def write_and_plan(store, name, results):
    with open_registry(store.location, cache_dir=store.cache) as registry:
        current = plans(registry)
        for step in range(6):
            shared = tool("shared", f"mark_{name}", text=f"step{step}")
            registry.update_many([tool(f"{name}{step}", "weigh_crate", text=f"step{step}"), shared], replace=True)
            current()
        registry.remove(f"{name}0")
        wait_until(lambda: registry.version == 21, 30)
        results.put(current())


def test_three_writing_processes_converge_on_identical_plans(store):
    results = FORK.Queue()
    writers = [FORK.Process(target=write_and_plan, args=(store, name, results), daemon=True) for name in "xyz"]
    for writer in writers:
        writer.start()
    answers = [results.get(timeout=30) for _ in writers]
    tools = store.open().tools()
    assert len(tools) == 16 and all(answers[0])
    assert answers == [plans(ToolRegistry(tools))()] * 3


def test_a_forked_worker_follows_and_writes_without_disturbing_its_parent(store, quick_polls):
    def work():
        registry.register(tool("child"))
        wait_until(lambda: "parent" in keys(registry))
        registry.close()

    registry = store.open()
    worker = FORK.Process(target=work, daemon=True)
    worker.start()
    wait_until(lambda: keys(registry) == ["child"])
    registry.register(tool("parent"))
    worker.join(20)
    assert (worker.exitcode, registry.stale) == (0, None)


def test_killed_writers_lose_no_acknowledged_batch_and_leave_no_half(store):
    seen = soak(store.location, store.cache, kills=6)
    assert seen["batches"] > 0
    assert seen["lost batches"] == seen["half batches"] == seen["wrong searches"] == 0


def test_a_registry_that_is_closed_or_dropped_leaves_no_thread_or_connection(postgres, quick_polls):
    before = set(threading.enumerate())
    closed, dropped = postgres.open(), open_registry(postgres.location, cache_dir=postgres.cache)
    closed.register(tool("a"))
    time.sleep(0.03)
    closed.close()
    del dropped
    gc.collect()
    wait_until(lambda: set(threading.enumerate()) <= before)
    wait_until(lambda: not postgres.sql("SELECT 1 FROM pg_stat_activity WHERE application_name = 'schemaplanner'"))
    assert keys(closed) == ["a"]
    with pytest.raises(RegistryError, match="was closed"):
        closed.remove("a")
