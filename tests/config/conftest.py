import json

import pytest

from schemaplanner.sources.config import read_config


@pytest.fixture(autouse=True)
def isolate_environment(tmp_path, monkeypatch):
    """Set `KEY`, unset the other variables that tests name, and use empty home and current directories."""
    for name in ("UNSET", "CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT", "f", "name"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("KEY", "k1")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "current").mkdir()
    monkeypatch.chdir(tmp_path / "current")


@pytest.fixture
def write_file(tmp_path):
    def write(relative_path, content, encoding="utf-8"):
        path = tmp_path / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding)
        return path

    return write


@pytest.fixture
def read_file(write_file):
    return lambda *arguments: read_config(write_file(*arguments))


@pytest.fixture
def read_entry(read_file):
    """Read a file whose only entry is named `db`. Return its connection, or None if the entry is left out."""

    def read(entry=None, path="servers.json", **top_level):
        entry = entry or {}
        target = {} if entry.keys() & {"url", "httpUrl", "openapi", "transport"} else {"command": "server"}
        return read_file(path, {"mcpServers": {"db": target | entry}, **top_level}).get("db")

    return read
