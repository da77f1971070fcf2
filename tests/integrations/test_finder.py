import importlib
import subprocess
import sys

import pytest
from msgspec.structs import replace

from schemaplanner.errors import MissingExtraError
from schemaplanner.integrations.finder import Facts, Finder

FAX, PRUNE = Facts("send/fax", "Send a fax", {}), Facts("prune", None, {"properties": {"orchard": {}}})
FRAMEWORKS = {"langchain": "langchain", "pydantic_ai": "pydantic_ai", "fastmcp": "fastmcp", "openai_agents": "agents"}


def test_each_set_of_tools_is_indexed_once_and_searched_alone(builds):
    finder = Finder(lambda tool: tool, builds)
    for _ in range(3):
        assert finder.find("fax", [PRUNE, replace(FAX, arguments={})], 5) == [FAX]
        assert finder.find("fax", [PRUNE], 5) == []
    assert len(builds) == 2


def test_a_changed_tool_is_found_by_its_new_words():
    finder = Finder(lambda tool: tool)
    assert finder.find("xylophone", [FAX], 5) == []
    changed = replace(FAX, description="Tune a xylophone")
    assert finder.find("xylophone", [changed], 5) == [changed]


def test_a_server_name_tells_like_tools_apart():
    east, west = replace(FAX, source="acme"), replace(FAX, source="zenith")
    assert Finder(lambda tool: tool).find("zenith fax", [east, west], 1) == [west]


def test_odd_input_finds_nothing_rather_than_ending_the_run():
    finder = Finder(lambda tool: tool)
    assert finder.find("fax", [], 5) == finder.find("", [FAX], 5) == finder.find("q" * 50_000, [FAX], 5) == []
    assert finder.find("fax", [FAX, FAX], 5) == [FAX]


@pytest.mark.parametrize(("adapter", "package"), FRAMEWORKS.items())
def test_a_missing_framework_names_the_install_command(monkeypatch, adapter, package):
    for name in [package, *(name for name in sys.modules if name.startswith(f"{package}."))]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"schemaplanner.integrations.{adapter}", raising=False)
    with pytest.raises(MissingExtraError, match=rf'pip install "\.\[{adapter.replace("_", "-")}\]"'):
        importlib.import_module(f"schemaplanner.integrations.{adapter}")


def test_exporting_definitions_loads_no_framework_or_sdk():
    script = "import sys, schemaplanner.providers, schemaplanner.integrations; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {*FRAMEWORKS.values(), "openai", "anthropic", "mcp", "numpy", "pydantic"} & set(loaded)
