"""What is common to every client's file."""

import pytest

from schemaplanner import LoadError, Router
from schemaplanner.sources.config import PARENT_CONFIGS, Api, McpServer, read_config


def test_api_entry_is_loaded_and_invalid_entries_are_unavailable(write_file):
    write_file("api.json", {"openapi": "3.1.0", "paths": {"/x": {"get": {"operationId": "op"}}}})
    invalid = {"unset": {"command": "${UNSET}"}, "gone": {"openapi": "gone.json"}, "odd": {"args": 1}, "text": "x"}
    path = write_file("mcp.json", {"mcpServers": {"api": {"openapi": "api.json"}, **invalid}})
    with Router.from_config(path) as router:
        assert list(router.unavailable()) == list(invalid)
        assert router.planner.search("op").hits[0].id == "api.op"


@pytest.mark.parametrize("path", ["servers.json", "claude_desktop_config.json", ".vscode/mcp.json"])
def test_api_entry_has_the_same_variables_in_every_file(read_entry, tmp_path, path):
    entry = {"openapi": "api.json", "baseUrl": "http://localhost", "headers": {"A": "${UNSET:-demo} ${KEY}\n"}}
    api = read_entry(entry | {"credentials": {"basic": "${T}"}, "env": {"T": "${KEY}"}}, path)
    assert (api.openapi, api.base_url) == (str(tmp_path / "api.json"), "http://localhost")
    assert (api.headers, api.credentials) == ({"A": "demo k1"}, {"basic": "k1"})
    assert "UNSET is not set" in read_entry(entry | {"token": "${env:UNSET}"}, path).reason


@pytest.mark.parametrize("key", ["baseurl", "url", "header"])
def test_misspelt_api_key_is_an_error(read_entry, key):
    entry = {"openapi": "api.json", "description": "mine", "_note": "x", key: "http://localhost"}
    assert read_entry(entry).reason.endswith(f"not {key}")


def test_overlay_of_mcp_server_is_resolved(read_entry, tmp_path):
    assert read_entry({"overlay": "fix-${KEY}.yaml"}, ".cursor/mcp.json").overlay == str(tmp_path / "fix-k1.yaml")


@pytest.mark.parametrize(
    "entry",
    [
        {"env": {"A": "${UNSET}"}},
        {"env": {"A": "Bearer ${UNSET}"}},
        {"env": {"A": "${env:UNSET}"}},
        {"args": ["-c", "${UNSET}"]},
        {"command": "docker", "args": ["run", "-e", "${UNSET}"]},
        {"url": "http://localhost/${UNSET}"},
        {"url": "http://localhost/", "bearer_token_env_var": "UNSET"},
        {"args": ["${input:unset}"]},
    ],
)
def test_unset_variable_makes_entry_unusable(read_entry, entry):
    assert "the environment variable UNSET is not set" in read_entry(entry).reason


def test_variables_are_substituted_once_and_recorded(read_entry, monkeypatch):
    monkeypatch.setenv("NESTED", "${KEY}")
    server = read_entry({"command": "sh", "args": ["-c", "run ${KEY} $KEY ${A} ${NESTED}"], "env": {"A": "a", "_B": 1}})
    assert (server.args[1], server.env["_B"]) == ("run k1 $KEY a ${KEY}", "1")
    assert server.variables == {"KEY": "k1", "A": "a", "NESTED": "${KEY}"}


@pytest.mark.parametrize(
    ("stated", "expected"),
    [(None, ""), ("SSE", "sse"), ("http", "http"), ("streamable-http", "http"), ("streamable_http", "http")],
)
def test_transport_type_is_normalized(read_entry, stated, expected):
    assert read_entry({"url": "http://localhost/sse", "type": stated}).type == expected


def test_unknown_transport_type_is_unusable(read_entry):
    assert "'ws' is not supported" in read_entry({"url": "ws://localhost/", "type": "ws"}).reason


@pytest.mark.parametrize(
    ("path", "settings", "expected_seconds", "warning_count"),
    [
        ("servers.json", {"tool_timeout_sec": " 30 "}, 30, 0),
        ("servers.json", {"toolTimeoutSec": "${UNSET:-1.5}", "timeout": 60}, 1.5, 0),
        ("servers.json", {"timeout": "30"}, 30, 0),
        ("servers.json", {"timeout": 30000}, 30, 0),
        ("servers.json", {"timeout": 2000}, 2, 1),
        ("servers.json", {"timeout": "soon"}, None, 1),
        (".mcp.json", {"timeout": 30}, None, 1),
    ],
)
def test_tool_timeout(read_entry, path, settings, expected_seconds, warning_count):
    server = read_entry(settings, path)
    assert (server.tool_timeout_sec, len(server.warnings)) == (expected_seconds, warning_count)


@pytest.mark.parametrize("value", [0, -1, "nan", "inf", "30s", True, []])
def test_invalid_timeout_is_unusable(read_entry, value):
    assert "'startup_timeout_sec' must be a positive number" in read_entry({"startup_timeout_sec": value}).reason


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('A=1\n\n\nB="hunter22\nC=2\n', 4),
        ("A=1\r\nB='hunter22\r\nC=2\r\nD='x'\r\n", 2),
        ('A="hunter22\nB=2\nC=3"\n', 1),
        ('A="hunter22" trailing\n', 1),
        ("# comment\nA: hunter22\n", 2),
        ("A:hunter22\n", 1),
        ("$env:A=hunter22\n", 1),
    ],
)
def test_invalid_env_file_reports_line_without_value(read_entry, write_file, text, line):
    write_file(".env", text)
    reason = read_entry({"envFile": ".env"}).reason
    assert f".env, line {line}: " in reason and "hunter22" not in reason


def test_env_file_values(read_entry, write_file):
    write_file(
        ".env", "export A=a # note\nB=${A}-${KEY}\nC='${A}'\nD=x${unset}\nPEM=\"--\nAB+c\nQUJD=\n--\"\nNO_VALUE\n"
    )
    environment = dict(read_entry({"envFile": ".env"}).env)
    del environment[PARENT_CONFIGS]
    assert environment == {"A": "a", "B": "a-k1", "C": "${A}", "D": "x${unset}", "PEM": "--\nAB+c\nQUJD=\n--"}


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("a.json", {"mcpServers": {"s": {"command": "x", "envFile": "gone.env"}}}, "gone.env"),
        ("a.json", {"mcpServers": {"s": {"command": "x", "env": []}}}, "'env' is invalid: Expected `object`"),
        ("a.json", {"mcpServers": [{"name": "s"}, {"name": "s"}]}, "two servers named 's'"),
        ("a.json", {"mcpServers": {"s": {"command": "~\0"}}}, "s: a.json: embedded null"),
        ("a.json", {"openapi": "3.1.0", "servers": [{"url": "/"}]}, "lists no servers"),
        ("a.json", '{"mcpServers": {"s": {"env": {"A": "hunter22" "B"', r"^(?!.*hunter22).*line 1"),
        ("a.toml", '\nkey = "hunter22', r"^(?!.*hunter22).*not valid TOML"),
    ],
)
def test_unusable_file_raises_load_error(write_file, path, content, message):
    with pytest.raises(LoadError, match=message):
        Router.from_config(write_file(path, content))


@pytest.mark.parametrize(
    "words",
    [
        ["/opt/bin/schemaplanner", "serve"],
        ["uvx", "schemaplanner@latest", "serve"],
        ["python", "-m", "schemaplanner", "serve"],
        ["sh", "-c", "exec schemaplanner serve --config x"],
    ],
)
def test_gateway_entry_is_omitted(read_file, words):
    entries = {
        "schemaplanner": {"command": words[0], "args": words[1:]},
        "files": {"command": "fs", "args": ["/src/schemaplanner"]},
    }
    assert list(read_file("mcp.json", {"mcpServers": entries})) == list(read_file(".mcp.json", entries)) == ["files"]


def test_wrapped_gateway_cannot_read_its_parent_config(write_file, monkeypatch):
    path = write_file("mcp.json", {"mcpServers": {"self": {"command": "./wrapper"}}})
    monkeypatch.setenv(PARENT_CONFIGS, read_config(path)["self"].env[PARENT_CONFIGS])
    with pytest.raises(LoadError, match="start itself again"):
        read_config(path)


def test_command_forms(read_file, write_file, tmp_path):
    path_with_space = str(write_file("my server", ""))
    entries = {
        "//": "a comment",
        "line": {"command": "npx -y 'a b' c"},
        "path": {"command": path_with_space},
        "project": {"command": "${CLAUDE_PROJECT_DIR}/run"},
        "editor": {"command": "${config:python.defaultInterpreterPath}"},
    }
    line, path, project, editor = read_file("mcp.json", {"mcpServers": entries}).values()
    assert [line.command, *line.args] == ["npx", "-y", "a b", "c"]
    assert (path.command, project.command) == (path_with_space, f"{tmp_path}/run")
    assert "only the editor knows" in editor.reason


def test_python_connections_are_validated(tmp_path):
    assert (Api(openapi=tmp_path).openapi, McpServer(type="streamableHttp").type) == (str(tmp_path), "http")
    for fields in ({"token": None}, {"headers": {"A": 1}}, {"disabled_tools": "a"}, {"tool_timeout_sec": 0}):
        with pytest.raises(LoadError, match=f"{next(iter(fields))} of an Api is invalid"):
            Api(**fields)


def test_deeply_nested_entry_affects_only_itself(read_file):
    nested = "[" * 3000 + "]" * 3000
    text = f'{{"mcpServers": {{"deep": {{"command": "x", "args": {nested}}}, "plain": {{"command": "x"}}}}}}'
    deep, plain = read_file("mcp.json", text).values()
    assert (deep.reason, plain.command) == ("mcp.json: its entry is nested too deeply", "x")


@pytest.mark.parametrize(("path", "number"), [("a.json", "1.10"), ("a.yaml", "007")])
def test_unquoted_number_that_may_lose_digits_gives_warning(read_file, path, number):
    text = f'"mcpServers": {{"s": {{"command": "x", "env": {{"A": {number}}}}}}}'
    [warning] = read_file(path, text if path.endswith("yaml") else f"{{{text}}}")["s"].warnings
    assert warning.startswith("'env.A' has an unquoted number")


def test_bare_variable_in_generic_file_gives_warning(read_entry):
    server = read_entry({"env": {"A": "$KEY"}})
    assert server.env["A"] == "$KEY"
    assert list(server.warnings) == ["'env.A' is passed as written, because the client is 'generic'"]
