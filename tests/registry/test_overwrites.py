"""The index cache or the SQLite file is overwritten in place under a running process."""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from schemaplanner import SchemaPlanner, ToolSpec, open_registry
from schemaplanner.storage import file_snapshot
from tests.registry.samples import keys, tool, wait_until

# Runs in its own process, so that a SIGBUS fails one test. The view has decoded nothing before the overwrite.
SEARCH_PROGRAM = """
import os, sys
from schemaplanner import SchemaPlanner, open_registry

def search_on_input():
    print("mapped" if sys.argv[1] + ".index" in open("/proc/self/maps").read() else "copied", flush=True)
    input()
    for planner in (view, SchemaPlanner(registry)):
        [hit] = planner.search("forecast").hits
        print(hit.id, hit.spec.description, len(registry.warnings("padding")[0]), flush=True)

registry = open_registry(sys.argv[1], create=False)
view = SchemaPlanner(registry, warm_up=False).view()
if sys.argv[2] == "fork" and os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
search_on_input()
"""
OVERWRITES = {
    "older": lambda path, backup: subprocess.run(["cp", backup, path], check=True),
    "truncated": lambda path, backup: os.truncate(path, 0),
    "same size": lambda path, backup: path.write_bytes(bytes(path.stat().st_size)),
}


def create_catalog(directory, padding_bytes):
    """Return the paths of a catalog, of its index cache, and of an older and shorter index cache."""
    catalog, index, backup = directory / "c.db", directory / "c.db.index", directory / "backup.index"
    with open_registry(catalog) as registry:
        registry.register(tool("old", "forecast"))
        registry.load_saved_index()
        shutil.copy(index, backup)
        registry.remove("old")
        padding = ToolSpec("padding", warnings=[random.Random(0).randbytes(padding_bytes).hex()])
        registry.update_many([padding, tool("sky", "forecast", text="Rain")])
        registry.load_saved_index()
    return catalog, index, backup


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("overwrite", "padding_bytes", "mode", "expected_access"),
    [
        *((overwrite, 2 << 20, "", "copied") for overwrite in OVERWRITES),
        *((overwrite, 16 << 20, "", "mapped") for overwrite in OVERWRITES),
        ("older", 16 << 20, "fork", "copied"),
    ],
)
def test_search_survives_overwritten_index_cache(tmp_path, overwrite, padding_bytes, mode, expected_access):
    catalog, index, backup = create_catalog(tmp_path, padding_bytes)
    command = [sys.executable, "-c", SEARCH_PROGRAM, catalog, mode]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        access = process.stdout.readline().strip()
        OVERWRITES[overwrite](index, backup)
        output, _ = process.communicate("\n", timeout=30)
    assert (process.returncode, output) == (0, f"sky.forecast Rain {2 * padding_bytes}\n" * 2)
    assert access == expected_access
    with open_registry(catalog) as registry:
        assert [hit.id for hit in SchemaPlanner(registry).search("forecast").hits] == ["sky.forecast"]


def test_snapshot_is_copied_while_file_is_open_for_writing(tmp_path, monkeypatch):
    monkeypatch.setattr(file_snapshot, "_MIN_MAPPED_BYTES", 1)
    with open(tmp_path / "file", "wb", buffering=0) as writer, open(tmp_path / "file", "rb") as reader:
        writer.write(b"content")
        snapshot = file_snapshot.read_file_snapshot(reader)
        writer.truncate(0)
    assert snapshot == b"content"


@pytest.mark.parametrize("open_mode", ["wb", "r+b"], ids=["cp", "rsync --inplace"])
def test_registry_follows_slow_in_place_restore(sqlite, quick_polls, open_mode):
    """Between two pages, the file can hold the backup's revision with the newer version's tools."""
    writer, path = sqlite.open(), Path(sqlite.location)
    writer.update_many([tool("kept"), tool("old", "forecast")])
    backup = path.read_bytes()
    writer.remove("old")
    writer.register(tool("new", "forecast"))
    writer.close()
    registry = sqlite.open()
    with open(path, open_mode, buffering=0) as file:
        for start in range(0, len(backup), 4096):
            file.write(backup[start : start + 4096])
            registry._poll()
    wait_until(lambda: not registry.stale and keys(registry) == ["kept", "old"])
    assert [hit.id for hit in SchemaPlanner(registry).search("forecast").hits] == ["old.forecast"]


def test_registry_recovers_when_damaged_file_is_restored_at_same_revision(sqlite, quick_polls):
    sqlite.open().register(tool("a"))
    backup = shutil.copy(sqlite.location, f"{sqlite.location}.backup")
    sqlite.sql("UPDATE schemaplanner_tools SET data = substr(data, 2)")
    registry = sqlite.open()
    shutil.copy(backup, sqlite.location)
    wait_until(lambda: registry.version == 2)
    assert registry.tools() == (tool("a"),)
