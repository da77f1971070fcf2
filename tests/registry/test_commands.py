"""`schemaplanner add` and `remove`."""

import json
import os
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from click.testing import CliRunner

from schemaplanner import open_registry
from schemaplanner.cli import main
from schemaplanner.model.results import to_json_value
from tests.registry.samples import keys, run_command, write_api

pytestmark = pytest.mark.usefixtures("working_directory")


def stored_keys():
    with open_registry("catalog.db") as registry:
        return keys(registry)


def test_adding_again_reports_the_difference(store, monkeypatch):
    monkeypatch.setenv("SCHEMAPLANNER_CATALOG", store.location)
    write_api("port.json", "getBoat", "getTide", "getFog")
    assert run_command("add", "port.json") == "added port (3 endpoints)\ncatalog version 1\n"
    assert run_command("add", "port.json") == "unchanged port (3 endpoints)\ncatalog version 1\n"
    write_api("port.json", "getBoat", "getTide", "getWind", depth="double")
    assert run_command("add", "port.json").splitlines() == [
        "changed port (3 endpoints)",
        "  1 added: getWind",
        "  1 changed: getBoat",
        "  1 removed: getFog",
        "catalog version 2",
    ]
    assert json.loads(run_command("search", "wind", "--json"))["hits"][0]["id"] == "port.getWind"
    removed = json.loads(run_command("remove", "port", "--json"))
    assert (removed["version"], removed["tools"][0]["removed"]) == (3, ["getBoat", "getTide", "getWind"])


def test_a_moved_source_is_unchanged_and_the_index_is_ready():
    write_api("a/port.json", "getBoat")
    write_api("b/port.json", "getBoat")
    run_command("add", "a/port.json")
    assert run_command("add", "b/port.json") == "unchanged port (1 endpoint)\ncatalog version 1\n"
    assert os.path.exists("catalog.db.index")


def test_an_unrelated_namesake_does_not_replace_a_tool_unasked():
    write_api("a/openapi.json", "getBoat")
    write_api("b/openapi.json", "getTide")
    run_command("add", "a/openapi.json")
    assert "NAME=SOURCE" in run_command("add", "b/openapi.json", status=1)
    assert "1 removed: getBoat" in run_command("add", "openapi=b/openapi.json")


def test_a_folder_loses_the_tools_of_deleted_files_but_not_of_broken_ones():
    for name in ("apis/kept.json", "apis/deleted.json", "apis/broken.json", "other.json"):
        write_api(name, "getBoat")
    run_command("add", "apis", "other.json")
    os.remove("apis/deleted.json")
    assert "removed deleted" in run_command("add", "apis")
    Path("apis/broken.json").write_text("{")
    CliRunner().invoke(main, ["add", "apis"])
    assert stored_keys() == ["broken", "kept", "other"]


def test_a_broken_server_list_does_not_lose_its_tools():
    write_api("apis/port.json", "getBoat")
    Path("apis/dump.json").write_text('{"servers": [{"name": "tea", "tools": [{"name": "brew"}]}]}')
    run_command("add", "apis")
    Path("apis/dump.json").write_text('{"servers": [{"na')
    assert "kept tea" in CliRunner().invoke(main, ["add", "apis"]).stderr
    assert stored_keys() == ["port", "tea"]


def test_a_failed_command_stores_and_removes_nothing():
    write_api("port.json", "getBoat")
    assert "there is no catalog" in run_command("remove", "port", status=1)
    assert "missing.json" in run_command("add", "port.json", "missing.json", status=1)
    assert os.listdir() == ["port.json"]
    run_command("add", "port.json")
    assert "the keys are: port" in run_command("remove", "port", "sea", status=1)
    assert stored_keys() == ["port"]


def test_the_default_catalog_is_in_the_users_data_folder(monkeypatch, tmp_path):
    monkeypatch.delenv("SCHEMAPLANNER_CATALOG")
    for variable in ("HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    write_api("port.json", "getBoat")
    run_command("add", "port.json")
    assert "port" in run_command("list")
    assert len(list(tmp_path.glob("home/**/schemaplanner/catalog.db"))) == 1


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.mark.parametrize("servers", [[], [{"url": ""}], [{"url": "v1"}], [{"url": "https://me:hush@port.example"}]])
def test_a_secret_in_a_source_url_is_neither_stored_nor_shown(tmp_path, servers):
    write_api("site/port.json", "getBoat", servers=servers, security=[{"undeclared": []}])
    with HTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=tmp_path / "site")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        site = f"http://me:hush@127.0.0.1:{server.server_port}"
        shown = CliRunner().invoke(main, ["add", f"{site}/port.json?token=hush"]).output
        shown += run_command("add", f"{site}/missing.json?token=hush", status=1)
        server.shutdown()
    with open_registry("catalog.db") as registry:
        assert "hush" not in f"{shown} {to_json_value(registry.get('port'))}"
