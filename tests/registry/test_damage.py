"""A damaged catalog gives its original tools or a `RegistryError`, and nothing else."""

import random
from collections import Counter
from pathlib import Path

import pytest

from schemaplanner import RegistryError, SchemaPlanner, open_registry
from tests.registry.samples import tool, wait_until

TOOLS = (
    tool("a", text="x" * 300),
    tool("café", "brew"),
    tool("sky", "forecast", text=random.Random(0).randbytes(5000).hex()),
)


def damage_bytes(content, random_generator):
    damaged = bytearray(content)
    used_offsets = [offset for offset, byte in enumerate(content[: 5 * 4096]) if byte]
    for offset in random_generator.sample(used_offsets, random_generator.choice([1, 1, 3])):
        match random_generator.randrange(8):
            case 0:
                del damaged[offset:]
                break
            case 1:
                damaged[offset : offset + 64] = random_generator.randbytes(64)
            case 2 | 3:
                damaged[offset] ^= 1 << random_generator.randrange(8)
            case _:
                damaged[offset] = random_generator.randrange(256)
    return damaged


def use_catalog(location, cache_directory):
    """Read, search and write. Return whether that succeeded."""
    try:
        with open_registry(location, create=False, cache_dir=cache_directory) as registry:
            assert registry.tools() == TOOLS
            assert SchemaPlanner(registry, warm_up=False).search("forecast").hits[0].id == "sky.forecast"
            registry.update_many([tool("a"), tool("new")], replace=True)
    except RegistryError as error:
        assert str(error).isprintable() and len(str(error)) < len(str(location)) + 250
        return False
    return True


@pytest.mark.parametrize("seed", range(2))
def test_fuzzed_sqlite_file_gives_original_tools_or_registry_error(sqlite, tmp_path, seed):
    with sqlite.open() as registry:
        registry.update_many(TOOLS)
    sqlite.sql(f"UPDATE schemaplanner_catalog SET stamp = '{'0' * 32}'")  # It is random otherwise.
    content, random_generator, outcomes = Path(sqlite.location).read_bytes(), random.Random(seed), Counter()
    for index in range(300):
        path = tmp_path / f"{index}.db"
        path.write_bytes(damage_bytes(content, random_generator))
        outcomes[use_catalog(path, None)] += 1
    assert outcomes[False] > 100 and outcomes[True] > 0


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE schemaplanner_tools SET key = 'renamed' WHERE key = 'a'",
        "UPDATE schemaplanner_tools SET digest = 'a,b c' WHERE key = 'a'",
        "UPDATE schemaplanner_tools SET digest = 'a,b' WHERE key = 'a'",
        "UPDATE schemaplanner_tools SET digest = '' WHERE key = 'a'",
        "UPDATE schemaplanner_tools SET data = ''",
        "UPDATE schemaplanner_catalog SET version = 9223372036854775807",
        "DELETE FROM schemaplanner_catalog",
        "DROP TABLE schemaplanner_tools",
        "ALTER TABLE schemaplanner_tools RENAME COLUMN data TO other",
    ],
)
def test_damaged_rows_raise_registry_error(store, statement):
    with store.open() as registry:
        registry.update_many(TOOLS)
    store.sql(statement)
    assert not use_catalog(store.location, store.cache)


@pytest.mark.parametrize(
    "object_name", ["schemaplanner_tools", *(f"sqlite_autoindex_schemaplanner_tools_{n}" for n in "12")]
)
def test_page_with_too_low_cell_count_raises_damage_error(sqlite, object_name):
    with sqlite.open() as registry:
        registry.update_many(map(tool, "abc"))
    [(page_number,)] = sqlite.sql(f"SELECT rootpage FROM sqlite_master WHERE name = '{object_name}'")
    with open(sqlite.location, "r+b") as file:
        file.seek((page_number - 1) * 4096 + 3)
        file.write((1).to_bytes(2))
    with pytest.raises(RegistryError, match="is damaged"):
        sqlite.open()


def test_undecodable_schema_raises_damage_error(sqlite):
    sqlite.open().close()
    path = Path(sqlite.location)
    path.write_bytes(path.read_bytes().replace(b"CREATE TABLE", b"CREATE T\xffBLE"))
    with pytest.raises(RegistryError, match=r"is damaged .* restore it from a backup"):
        sqlite.open()


def test_running_process_fetches_repaired_tool(store, quick_polls):
    store.open().register(tool("a"))
    store.sql("UPDATE schemaplanner_tools SET data = substr(data, 2)")
    reader = store.open()
    store.open().register(tool("a"), replace=True)
    wait_until(lambda: reader.version == 2)
    assert reader.tools() == (tool("a"),)
