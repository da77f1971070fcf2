import json
import shutil
import sys
from pathlib import Path

import pytest

from schemaplanner.cli.options import split_name
from schemaplanner.storage.codec import PackedTool

OFFICE, SHOP = "examples/sources/office.json", "examples/sources/shop.yaml"
SERVER = """
import sys, json
for line in sys.stdin:
    message = json.loads(line)
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}},
        "tools/list": {"tools": [{"name": "brew_tea", "inputSchema": {"type": "object"}}]},
    }
    if "id" in message:
        method = message["method"]
        reply = {"result": results[method]} if method in results else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
"""  # noqa: E501


@pytest.fixture
def keys(data):
    return lambda options="": {row["tool"]: row["endpoints"] for row in data(f"list --summary {options}")}


def test_an_equals_sign_in_a_url_or_a_files_name_is_no_separator(run):
    shutil.copy(OFFICE, "v=2.json")
    assert split_name("v=2.json") == (None, "v=2.json")
    assert split_name("a=v=2.json") == ("a", "v=2.json")
    assert split_name("https://example.com/api?v=2") == (None, "https://example.com/api?v=2")
    assert split_name("a=https://example.com/api?v=2") == ("a", "https://example.com/api?v=2")


def test_the_default_catalog_serves_only_when_no_other_source_is_given(run, keys):
    run(f"add {OFFICE}")
    assert keys() == {"office": 8}
    assert keys(f"--from store={SHOP}") == {"store": 26}


def test_the_variable_names_the_catalog_which_need_not_exist_yet(run, keys, monkeypatch):
    monkeypatch.setenv("SCHEMAPLANNER_CATALOG", "mine.db")
    assert keys(f"--from {SHOP}") == {"shop": 26}
    assert not Path("mine.db").exists()
    run(f"add {OFFICE}")
    assert keys(f"--from {SHOP}") == {"office": 8, "shop": 26}


def test_a_loaded_source_hides_its_stored_namesake_without_changing_the_catalog(run, keys):
    run(f"add {OFFICE} {SHOP} --catalog c.db")
    assert keys(f"--catalog c.db --from shop={OFFICE}") == {"office": 8, "shop": 8}
    assert keys("--catalog c.db") == {"office": 8, "shop": 26}


def test_all_three_kinds_combine_and_a_dead_server_is_named(run):
    Path("server.py").write_text(SERVER)
    servers = {"tea": {"command": sys.executable, "args": ["server.py"]}, "tides": {"command": "./absent"}}
    Path("mcp.json").write_text(json.dumps({"mcpServers": servers}))
    run(f"add {OFFICE} --catalog c.db")
    result = run(f"list --catalog c.db --from {SHOP} --config mcp.json --json")
    assert {"tea.brew_tea", "office.send_email", "shop.getOrder"} <= {row["id"] for row in json.loads(result.stdout)}
    assert "warning: tides is unavailable" in result.stderr


@pytest.mark.parametrize("mode", ["", "--no-index"])
def test_a_tool_that_the_config_disables_is_not_found(data, mode):
    Path("server.py").write_text(SERVER)
    entry = f"command = {json.dumps(sys.executable)}\nargs = ['server.py']\n"
    Path("c.toml").write_text(f"[mcp_servers.a]\n{entry}[mcp_servers.b]\n{entry}disabled_tools = ['brew_tea']")
    assert [hit["id"] for hit in data(f"search tea --config c.toml {mode}")["hits"]] == ["a.brew_tea"]


@pytest.mark.parametrize(
    "line",
    [
        "search 'send an email'",
        "search qqqqxx",
        "plan 'send an email'",
        "list --summary",
        "list office",
        "describe send_email",
        "search 'send an email' --from more.json --catalog c.db",
    ],
)
def test_a_stored_catalog_is_not_read_whole(run, monkeypatch, line):
    monkeypatch.setenv("SCHEMAPLANNER_CATALOG", "c.db")
    Path("more.json").write_text('[{"name": "brew_tea", "inputSchema": {}}]')
    run(f"add {OFFICE} {SHOP}")
    monkeypatch.setattr(PackedTool, "tool", property(lambda _: pytest.fail("whole tools were read")))
    assert "office" in run(line).stdout


def test_an_overlay_applies_across_sources(data):
    Path("overlay.yaml").write_text("office: {endpoints: {send_email: {effect: write}}}")
    described = data(f"describe send_email --from {SHOP} --from {OFFICE} --overlay overlay.yaml")
    assert described["effect"] == "write"


def test_a_reference_leaves_its_folder_only_when_allowed(data):
    for folder in ("api", "common"):
        Path(folder).mkdir()
    Path("common/id.json").write_text('{"name": "id", "in": "query", "schema": {"type": "string"}}')
    operation = {"operationId": "get", "parameters": [{"$ref": "../common/id.json"}]}
    Path("api/api.json").write_text(json.dumps({"openapi": "3.1.0", "paths": {"/": {"get": operation}}}))
    assert data("describe get --from api/api.json")["parameters"] == []
    assert data("describe get --from api/api.json --allow-refs common")["parameters"][0]["name"] == "id"


def test_load_warnings_go_to_standard_error_and_do_not_flood_it(run, data):
    Path("odd.json").write_text(
        json.dumps({"tools": [{"name": "ok", "inputSchema": {}}, *[{"description": "x"}] * 20]})
    )
    result = run("list --from odd.json --json")
    assert len(json.loads(result.stdout)) == 1
    lines = result.stderr.splitlines()
    assert len(lines) == 9 and lines[0].startswith("warning: odd: ") and "12 more" in lines[-1]
    assert len(data("list --from odd.json --warnings")) == 20


def test_the_warnings_of_a_source_without_endpoints_are_listed(data):
    Path("bare.json").write_text('{"openapi": "3.1.0", "paths": {}}')
    assert data("list --from bare.json --warnings") == [{"tool": "bare", "warning": "paths: there is no operation"}]
