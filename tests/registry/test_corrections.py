"""Overlays survive when `add` updates a source."""

import json
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from schemaplanner import load, open_registry
from schemaplanner.cli import main
from schemaplanner.storage.codec import PackedTool
from schemaplanner.storage.stored_registry import StoredRegistry
from tests.registry.samples import run_command, write_api

pytestmark = pytest.mark.usefixtures("working_directory")

BOAT_CORRECTION = {
    "effect": "destructive",
    "aliases": ["scuttle"],
    "description": "Sinks it.",
    "fields": {"hull.depth": {"unit": "m"}, "flag": ["ensign"]},
}
OVERLAY = {"port": {"aliases": ["harbour"], "endpoints": {"getBoat": BOAT_CORRECTION}}}
REAPPLIED = "  re-applied the stored corrections (--drop-overlay discards them)\n"


@pytest.fixture(autouse=True)
def source(working_directory):
    write_api("port.json", "getBoat", "getTide")


def run_add(*arguments, overlay=None):
    if overlay is not None:
        Path("overlay.json").write_text(json.dumps(overlay))
        arguments += ("--overlay", "overlay.json")
    result = CliRunner().invoke(main, ["add", *arguments])
    assert result.exit_code == 0, result.output
    return result


def build_overlay(key="port", **endpoints):
    return {key: {"endpoints": endpoints}}


def read_tool(key="port"):
    with open_registry(os.environ["SCHEMAPLANNER_CATALOG"], create=False) as registry:
        return registry.get(key)


def read_effects(key="port"):
    return {endpoint.name: endpoint.effect for endpoint in read_tool(key).endpoints}


def store_without_record(overlay):
    """Store the result of `overlay` alone, as Python programs and earlier releases do."""
    with open_registry("catalog.db") as registry:
        registry.update_many(load("port.json", overlay=overlay))


def test_add_reapplies_stored_overlay(store, monkeypatch):
    monkeypatch.setenv("SCHEMAPLANNER_CATALOG", store.location)
    assert "  stored the overlay\n" in run_add("port.json", overlay=OVERLAY).stdout
    os.remove("overlay.json")
    assert run_add("port.json").output == f"unchanged port (2 endpoints)\n{REAPPLIED}catalog version 1\n"
    write_api("port.json", "getBoat", "getWind", depth="double")
    assert json.loads(run_add("port.json", "--json").stdout)["tools"][0]["corrections"] == ["reapplied"]
    assert [read_tool()] == load("port.json", overlay=OVERLAY)
    assert read_effects() == {"getBoat": "destructive", "getWind": "read"}


def test_repeated_overlay_writes_nothing():
    run_add("port.json", overlay=OVERLAY)
    assert run_add("port.json", overlay=OVERLAY).output == "unchanged port (2 endpoints)\ncatalog version 1\n"


def test_new_overlay_is_applied_after_stored_overlay():
    run_add("port.json", overlay=OVERLAY)
    assert REAPPLIED in run_add("port.json", overlay=build_overlay(getBoat="vessel")).stdout
    assert read_effects()["getBoat"] == "destructive"
    result = run_add("port.json", overlay=build_overlay(getBoat={"effect": "write"}))
    assert result.stderr == "warning: port: effects are now weaker: getBoat (destructive to write)\n"
    run_add("port.json")
    boat = read_tool().endpoints[0]
    assert (boat.effect, boat.aliases, boat.description) == ("write", ("scuttle", "vessel"), "Sinks it.")


def test_drop_overlay_discards_or_replaces_stored_overlay():
    run_add("port.json", overlay=OVERLAY)
    replacement = build_overlay(getTide="ebb")
    result = run_add("port.json", "--drop-overlay", overlay=replacement)
    assert "  dropped the stored corrections\n  stored the overlay\n" in result.stdout
    run_add("port.json")
    assert [read_tool()] == load("port.json", overlay=replacement)
    run_add("port.json", "--drop-overlay")
    assert run_add("port.json").output == "unchanged port (2 endpoints)\ncatalog version 3\n"
    assert [read_tool()] == load("port.json")


def test_remove_discards_stored_overlay():
    run_add("port.json", overlay=OVERLAY)
    run_command("remove", "port")
    run_add("port.json")
    assert [read_tool()] == load("port.json")


def test_correction_of_missing_endpoint_warns_and_is_kept():
    run_add("port.json", overlay=OVERLAY)
    write_api("port.json", "getTide")
    for _ in range(2):
        warning = "warning: port: no endpoint is named 'getBoat'; its stored correction is kept\n"
        assert run_add("port.json").stderr == warning
    write_api("port.json", "getBoat", "getTide")
    assert run_add("port.json").stderr == ""
    assert read_effects()["getBoat"] == "destructive"


def test_unmatched_name_in_new_overlay_fails_before_catalog_is_created():
    Path("overlay.json").write_text(json.dumps(build_overlay(getBot="typo")))
    error = run_command("add", "port.json", "--overlay", "overlay.json", status=1)
    assert error.startswith("error: overlay.json: no endpoint is named 'getBot'")
    assert not os.path.exists("catalog.db")


def test_overlay_for_several_sources_survives_update_of_each():
    write_api("sky.json", "getWind")
    run_add("port.json", "sky.json", overlay=build_overlay("*", getBoat={"effect": "write"}) | {"sky": ["meteo"]})
    assert (run_add("sky.json").stderr, run_add("port.json").stderr) == ("", "")
    assert (read_effects()["getBoat"], read_tool().aliases, read_tool("sky").aliases) == ("write", (), ("meteo",))
    write_api("port.json", "getTide")
    assert "no endpoint is named 'getBoat'" in run_add("port.json").stderr


def test_stored_pattern_covers_new_tool_of_directory():
    write_api("apis/a.json", "getBoat")
    run_add("apis", overlay=build_overlay("*", **{"getB*": {"effect": "destructive"}}) | {"a": ["first"]})
    write_api("apis/b.json", "getBuoy")
    run_add("apis")
    assert (read_effects("b"), read_tool("b").aliases) == ({"getBuoy": "destructive"}, ())


def test_corrections_survive_while_tool_is_absent_from_directory():
    for name in "abc":
        write_api(f"apis/{name}.json", "getBoat")
    run_add("apis", overlay=build_overlay("a", getBoat={"effect": "destructive"}))
    for name in "ab":  # `b` holds the corrections of `a` when it leaves too.
        os.remove(f"apis/{name}.json")
        result = run_add("apis")
        assert f"removed {name}" in result.stdout
        assert result.stderr == "warning: kept the corrections of tools that their source lacks: a\n"
    write_api("apis/a.json", "getBoat")
    assert run_add("apis").stderr == ""
    assert (read_effects("a"), read_effects("c")) == ({"getBoat": "destructive"}, {"getBoat": "read"})


def test_stored_overlay_that_weakens_changed_endpoint_warns():
    run_add("port.json", overlay=build_overlay(getBoat={"effect": "read"}))
    Path("port.json").write_text(Path("port.json").read_text().replace('"get":', '"delete":'))
    assert "a stored overlay weakens the effects of new or changed endpoints: getBoat (" in run_add("port.json").stderr


def test_concurrent_overlay_is_not_overwritten(monkeypatch):
    def commit_after_other_writer(registry, *arguments, **options):
        monkeypatch.setattr(StoredRegistry, "commit_packed", commit_packed)
        with open_registry("catalog.db") as other_writer:
            commit_packed(other_writer, corrected_tools, replace=True)
        commit_packed(registry, *arguments, **options)

    run_add("port.json", "--catalog", "other.db", overlay=OVERLAY)
    with open_registry("other.db") as other_catalog:
        corrected_tools, commit_packed = other_catalog.packed(), StoredRegistry.commit_packed
    write_api("port.json", "getBoat", "getWind")
    monkeypatch.setattr(StoredRegistry, "commit_packed", commit_after_other_writer)
    run_add("port.json")
    assert read_effects() == {"getBoat": "destructive", "getWind": "read"}


def test_unrecorded_corrections_are_recovered():
    store_without_record(OVERLAY)
    result = run_add("port.json")
    assert (
        "kept the stricter stored effects; pass --drop-overlay to change: getBoat (destructive to read)"
        in result.stderr
    )
    assert "no overlays were recorded for port" in result.stderr
    write_api("port.json", "getTide")
    run_add("port.json")
    write_api("port.json", "getBoat", "getTide")
    run_add("port.json")
    assert [read_tool()] == load("port.json", overlay=build_recovered_overlay())
    run_add("port.json", "--drop-overlay")
    assert [read_tool()] == load("port.json")


def build_recovered_overlay():
    """A description cannot be told from one that the source has changed."""
    boat_correction = {key: value for key, value in BOAT_CORRECTION.items() if key != "description"}
    return {"port": {"aliases": ["harbour"], "endpoints": {"getBoat": boat_correction}}}


def test_recovered_effect_never_weakens_source_and_yields_to_overlay():
    store_without_record(build_overlay(getBoat={"effect": "write"}, getTide={"effect": "write"}))
    run_add("port.json", overlay=build_overlay(getTide={"effect": "read"}))
    assert read_effects() == {"getBoat": "write", "getTide": "read"}
    Path("port.json").write_text(Path("port.json").read_text().replace('"get":', '"delete":', 1))
    run_add("port.json")
    assert read_effects() == {"getBoat": "destructive", "getTide": "read"}


def test_unrecorded_tool_is_unchanged_and_records_repeated_overlay():
    store_without_record(OVERLAY)
    result = run_add("port.json", overlay=OVERLAY)
    assert result.output == "unchanged port (2 endpoints)\n  stored the overlay\ncatalog version 2\n"
    run_add("port.json")
    assert [read_tool()] == load("port.json", overlay=OVERLAY)


def test_unrecorded_tool_without_corrections_is_not_rewritten():
    store_without_record(None)
    assert run_add("port.json").output == "unchanged port (2 endpoints)\ncatalog version 1\n"


def test_corrections_version_1_fixture_is_reapplied():
    """corrections-1.db holds an overlay, a minimum effect and an absent tool. Never regenerate it."""
    shutil.copy(Path(__file__).with_name("corrections-1.db"), "catalog.db")
    write_api("apis/port.json", "getBoat", "getTide")
    write_api("apis/sky.json", "getWind")
    run_add("apis")
    assert [read_tool()] == load("port.json", overlay={**OVERLAY, "*": {"endpoints": {"getTide": {"effect": "write"}}}})
    assert read_effects("sky") == {"getWind": "destructive"}


@pytest.mark.parametrize("document", ['{"version": 2}', '{"version": 1, "deny": []}'])
def test_newer_corrections_format_blocks_only_add(document):
    [port] = load("port.json", overlay=OVERLAY)
    with open_registry("catalog.db") as registry:
        registry.commit_packed({"port": PackedTool.of(port, "", document)}, replace=True)
    assert "written by a newer release" in run_command("add", "port.json", status=1)
    assert read_tool() == port
    run_add("port.json", "--drop-overlay")
    assert [read_tool()] == load("port.json")


def test_add_repairs_damage_that_index_cache_conceals(sqlite):
    run_add("port.json", overlay=OVERLAY)
    sqlite.sql("UPDATE schemaplanner_tools SET data = substr(data, 2)")
    run_add("port.json")
    os.remove("catalog.db.index")
    assert [read_tool()] == load("port.json", overlay=OVERLAY)


def test_add_warns_that_damaged_tool_loses_corrections(sqlite):
    run_add("port.json", overlay=OVERLAY)
    sqlite.sql("UPDATE schemaplanner_tools SET data = substr(data, 2)")
    os.remove("catalog.db.index")
    assert "any corrections that it had are lost" in run_add("port.json").stderr
    assert [read_tool()] == load("port.json")
