"""The index cache makes a start quick, and never changes a result."""

import os
import random
from pathlib import Path

from schemaplanner import EndpointSpec, PlanRequest, SchemaPlanner, ToolRegistry, ToolSpec, load
from schemaplanner.index import fingerprint
from schemaplanner.index.snapshot import IndexSnapshot
from schemaplanner.model.specs import EFFECTS
from schemaplanner.providers import names
from schemaplanner.providers.calls import find_entry
from schemaplanner.storage import index_cache, stored_registry
from schemaplanner.storage.codec import PackedTool
from tests.registry.samples import tool

QUERIES = ("cancel order 17", "close a ticket", "list customers", "forecast")


def filled(store):
    registry = store.open()
    registry.update_many(load("examples/sources"))
    registry.load_saved_index()
    [path] = store.cache.iterdir()
    return registry, path


def answers(registry):
    planner = SchemaPlanner(registry)
    return [(planner.search(query).hits, planner.plan(query).calls) for query in QUERIES]


def assert_right(registry):
    assert answers(registry) == answers(ToolRegistry(registry.tools()))


def test_a_start_from_the_cache_neither_indexes_nor_decodes_a_whole_tool(store, monkeypatch):
    registry, _ = filled(store)
    expected = answers(ToolRegistry(registry.tools()))
    monkeypatch.delattr(IndexSnapshot, "build")
    monkeypatch.delattr(PackedTool, "tool")
    assert answers(store.open()) == expected


def test_pages_counts_and_names_decode_only_the_endpoints_that_they_give(sqlite, monkeypatch):
    endpoints = [EndpointSpec(f"get widget {n:03}", "pad " * (n % 7), effect=EFFECTS[n % 2]) for n in range(600)]
    tools = [ToolSpec("big", endpoints=endpoints, warnings=["one"]), ToolSpec("empty", warnings=["two"])]
    expected = SchemaPlanner(ToolRegistry(tools), candidate_index=False)
    writer = sqlite.open()
    writer.update_many(tools)
    writer.load_saved_index()
    registry, decoded, decode = sqlite.open(), [], PackedTool.entry
    monkeypatch.delattr(PackedTool, "tool")
    monkeypatch.setattr(PackedTool, "entry", lambda tool, name: decoded.append(name) or decode(tool, name))
    planner, reads = SchemaPlanner(registry), PlanRequest(effects=["read"])
    assert {key: registry.warnings(key) for key in registry.list_tool_keys()} == {"big": ("one",), "empty": ("two",)}
    assert (planner.sources(reads), len(planner.entries(reads)), decoded) == ({"big": 300}, 300, [])
    assert planner.entries(reads)[200:202] == list(expected.entries(reads))[200:202]
    name = names.portable_name("big.get widget 301")
    names._recent_ids.clear()
    assert find_entry(name, planner).id == "big.get widget 301"
    assert len(decoded) == 3
    assert planner.search("widget", 5, 500).hits == expected.search("widget", 600).hits[500:505]
    assert len(decoded) <= 3 + 10 + 5  # the first ten settle the confidence


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


def test_a_damaged_cache_is_rebuilt(sqlite):
    registry, path = filled(sqlite)
    good, expected = path.read_bytes(), answers(registry)
    places = [0, 16, 30, len(good) - 1, *random.Random(0).sample(range(len(good)), 4)]
    cut = [good[:size] for size in (0, 10, len(good) // 2, len(good) - 1)]
    for bad in [*cut, good + b"\0", bytes(len(good)), *(flipped(good, place) for place in places)]:
        path.unlink()
        path.write_bytes(bad)
        assert answers(sqlite.open()) == expected
        assert index_cache.read_cache(str(path))


def test_a_stale_cache_is_brought_up_to_date(store):
    registry, path = filled(store)
    registry.remove("helpdesk")
    registry.update_many([tool("shop", "cancelOrder"), tool("sky", "forecast")], replace=True)
    assert_right(store.open())
    assert sorted(index_cache.read_cache(str(path)).tools) == ["office", "shop", "sky"]
    assert_right(store.open())


def test_a_cache_that_lags_a_little_is_used_but_not_rewritten(sqlite, monkeypatch):
    monkeypatch.setattr(stored_registry, "_CACHE_LAG", 0.5)
    registry, path = filled(sqlite)
    before = path.read_bytes()
    registry.register(tool("sky", "forecast"))
    assert_right(sqlite.open())
    assert path.read_bytes() == before


def test_the_cache_of_another_catalog_with_the_same_version_is_not_believed(sqlite):
    filled(sqlite)[0].close()
    os.remove(sqlite.location)
    sqlite.open().register(tool("sky", "forecast"))
    assert SchemaPlanner(sqlite.open()).sources() == {"sky": 1}


def test_other_scoring_rules_rebuild_the_cache(sqlite, monkeypatch):
    _, path = filled(sqlite)
    monkeypatch.setattr(fingerprint, "compute_rules_fingerprint", lambda: "other rules")
    monkeypatch.delattr(IndexSnapshot, "from_arrays")
    assert_right(sqlite.open())
    assert index_cache.read_cache(str(path)).rules == "other rules"


def test_a_hit_belongs_to_its_index_after_the_tool_and_the_cache_were_replaced(store):
    writer, path = filled(store)
    original = {spec.name: spec for spec in writer.get("shop").endpoints}
    view = SchemaPlanner(store.open()).view()
    writer.register(ToolSpec("shop"), replace=True)
    writer.load_saved_index()
    path.unlink()
    hit = view.search("cancel order").hits[0]
    assert (hit.id, hit.spec) == ("shop.cancelOrder", original["cancelOrder"])


def test_a_cache_that_cannot_be_written_is_done_without(sqlite):
    sqlite.cache.write_text("a file where the folder should be")
    sqlite.open().update_many(load("examples/sources"))
    assert_right(sqlite.open())


def test_the_cache_of_a_private_catalog_is_private(store):
    store.open()
    if os.path.exists(store.location):
        os.chmod(store.location, 0o600)
    assert filled(store)[1].stat().st_mode & 0o077 == 0


def test_the_cache_is_beside_the_file_and_only_old_drafts_are_cleared(tmp_path):
    registry = stored_registry.open_registry(tmp_path / "new" / "c.db")
    old, recent = (Path(tmp_path, "new", f"c.db.index.{digit * 12}.tmp") for digit in "01")
    old.touch(), recent.touch(), os.utime(old, (0, 0))
    with registry:
        registry.load_saved_index()
    assert sorted(os.listdir(tmp_path / "new")) == ["c.db", "c.db.index", recent.name]
