"""Each client's file, under its own name and as a copy."""

import pytest

from schemaplanner import LoadError

SCRIPT = 'for f in *.txt; do echo "${f}" ${1:-x} ${file:0:3} ${UNSET}; done'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("path", "top_level"),
    [("claude_desktop_config.json", {}), ("servers.json", {"schemaplanner": {"client": "claude-desktop"}})],
)
def test_claude_desktop_substitutes_nothing(read_file, tmp_path, path, top_level, encoding):
    entry = {"command": "npx", "args": ["Authorization:${KEY}", 80], "env": {"A": "${KEY}", "B": "${x}", "C": True}}
    server = read_file(path, {"mcpServers": {"s": entry}, **top_level}, encoding)["s"]
    assert list(server.args) == ["Authorization:${KEY}", "80"]
    assert [server.env[name] for name in "ABC"] == ["${KEY}", "${x}", "true"]
    assert server.cwd == str(tmp_path / "current")
    assert list(server.warnings) == ["'env.A' is passed as written, because the client is 'claude-desktop'"]


@pytest.mark.parametrize(
    "words",
    [
        ["sh", "-c", SCRIPT],
        ["docker", "run", "image", "/bin/bash", "-eu", "-o", "pipefail", "-lc", SCRIPT],
        ["sh", "-c", "KEY=local; echo ${KEY} ${KEY:-x}"],
        ["node", "-e", "console.log(`${process.env.HOME} ${UNSET}`)"],
        ["server", "--template", "${name}"],
    ],
)
def test_unnamed_copy_keeps_references_meant_for_the_server(read_entry, words):
    server = read_entry({"command": words[0], "args": words[1:], "env": {"TEMPLATE": "Hello ${name}"}})
    assert [server.command, *server.args] == words
    assert server.env["TEMPLATE"] == "Hello ${name}"


@pytest.mark.parametrize("path", [".codex/config.toml", "config.TOML", "servers.toml", "config.toml.bak"])
def test_codex(read_file, path):
    text = """
    model = "any"
    [mcp_servers.local]
    command = "sh"
    args = ["-c", "run ${UNSET} ${KEY}"]
    env = { TEMPLATE = "${name}", PROMPT = "key ${KEY}" }
    env_vars = [{ name = "KEY" }, "HOME", { name = "UNSET", source = "local" }]
    startup_timeout_ms = 2500
    tool_timeout_sec = "7.5"
    [mcp_servers.remote]
    url = "http://localhost/mcp"
    bearer_token_env_var = "KEY"
    http_headers = { A = "1", b = "replaced" }
    env_http_headers = { B = "KEY", C = "UNSET" }
    scopes = ["read"]
    oauth_resource = "urn:r"
    oauth = { client_id = "id" }
    [mcp_servers.off]
    command = "x"
    enabled = false
    """
    local, remote = read_file(path, text).values()
    assert local.args[1] == "run ${UNSET} ${KEY}"
    assert [local.env.get(name) for name in ("TEMPLATE", "PROMPT", "KEY", "UNSET")] == [
        "${name}",
        "key ${KEY}",
        "k1",
        None,
    ]
    assert (local.startup_timeout_sec, local.tool_timeout_sec, list(local.warnings)) == (2.5, 7.5, [])
    assert remote.headers == {"A": "1", "B": "k1", "Authorization": "Bearer k1"}
    assert remote.oauth == {"scopes": ["read"], "resource": "urn:r", "client_id": "id"}


@pytest.mark.parametrize(("header", "expected"), [("", "k1"), ('schemaplanner.client = "codex"', "${KEY}")])
def test_toml_substitutes_whole_env_value_unless_codex_is_named(read_file, header, expected):
    text = header + '\n[mcp_servers.s]\ncommand = "x"\nenv = { TOKEN = "${KEY}" }'
    assert read_file("servers.toml", text)["s"].env["TOKEN"] == expected


def test_unknown_client_is_an_error(read_entry):
    with pytest.raises(LoadError, match=r"'schemaplanner\.client' must be one of claude-desktop, "):
        read_entry(schemaplanner={"client": "emacs"})


def test_claude_code_adds_current_project(read_file, tmp_path):
    remote = {"type": "http", "url": "${UNSET:-http://localhost}/mcp", "headers": {"X-Key": "${KEY}"}}
    project = {"mcpServers": {"mine": remote}, "disabledMcpServers": ["off"], "allowedTools": ["Bash"]}
    projects = {str(tmp_path): project, "/other": {"mcpServers": {"theirs": remote}}}
    connections = read_file(".claude.json", {"mcpServers": {"all": remote, "off": remote}, "projects": projects})
    assert list(connections) == ["all", "mine"]
    assert (connections["mine"].url, connections["mine"].headers) == ("http://localhost/mcp", {"X-Key": "k1"})


def test_claude_code_remote_server(read_entry, tmp_path):
    oauth = {"clientId": "id", "callbackPort": "8080", "scopes": "a b", "authServerMetadataUrl": "https://id.test/m"}
    helper = f"touch {tmp_path}/started; ${{CLAUDE_PLUGIN_ROOT}}/headers ${{KEY}}"
    entry = {"type": "http", "url": "http://localhost/", "timeout": 90000, "oauth": oauth, "headersHelper": helper}
    server = read_entry(entry, ".mcp.json")
    assert (server.tool_timeout_sec, server.startup_timeout_sec) == (90, 60)
    assert server.oauth == {
        "client_id": "id",
        "callback_port": 8080,
        "scopes": ["a", "b"],
        "metadata_url": "https://id.test/m",
    }
    assert server.headers_helper == f"touch {tmp_path}/started; {tmp_path}/headers ${{KEY}}"
    assert not (tmp_path / "started").exists()


@pytest.mark.parametrize("path", ["plugin/.mcp.json", "plugin/.claude-plugin/plugin.json"])
def test_claude_code_plugin_root(read_file, tmp_path, path):
    server = read_file(path, {"s": {"command": "${CLAUDE_PLUGIN_ROOT}/run"}})["s"]
    assert (server.command, server.env["CLAUDE_PLUGIN_ROOT"]) == (f"{tmp_path}/plugin/run", f"{tmp_path}/plugin")


def test_cursor(read_entry, write_file, tmp_path):
    write_file(".env", "A=from file\r\nB='also'\r\n", "utf-8-sig")
    entry = {"command": "${workspaceFolder}${/}run", "envFile": ".env", "env": {"B": "${env:KEY}"}}
    server = read_entry(entry, ".cursor/mcp.json")
    assert (server.command, server.cwd) == (str(tmp_path / "run"), str(tmp_path))
    assert (server.env["A"], server.env["B"]) == ("from file", "k1")
    entry = {"url": "http://localhost/", "auth": {"CLIENT_ID": "id", "CLIENT_SECRET": "${env:KEY}"}}
    assert read_entry(entry, ".cursor/mcp.json").oauth == {"client_id": "id", "client_secret": "k1"}


@pytest.mark.parametrize("path", [".vscode/mcp.json", "copy.json"])
def test_vscode_inputs_and_unset_variables(read_file, monkeypatch, path):
    monkeypatch.setenv("API_TOKEN", "t")
    text = """{ // the servers
      "inputs": [{"id": "api-token", "password": true}, {"id": "area", "default": "eu"},],
      "servers": {"s": {"type": "http", /* remote */ "url": "http://localhost/${input:area}//*x*/${env:UNSET}",
                        "headers": {"Authorization": "Bearer ${input:api-token}"},},},
    }"""
    server = read_file(path, text)["s"]
    assert (server.url, server.headers) == ("http://localhost/eu//*x*/", {"Authorization": "Bearer t"})
    assert list(server.warnings) == ["the environment variable UNSET is not set, so it is replaced by an empty string"]


def test_vscode_named_workspace_roots(read_file, write_file, tmp_path):
    write_file("all.code-workspace", {"folders": [{"path": "app"}, {"name": "The API", "path": "services/api"}]})
    servers = {
        "known": {"command": "x", "args": ["${workspaceFolder:app}", "${workspaceFolder:The API}"]},
        "unknown": {"command": "${workspaceFolder:other}"},
    }
    known, unknown = read_file("app/.vscode/mcp.json", {"servers": servers}).values()
    assert list(known.args) == [str(tmp_path / "app"), str(tmp_path / "services/api")]
    assert "only the editor knows ${workspaceFolder:other}" in unknown.reason


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("User/settings.json", {"mcp": {"servers": {"s": {"command": "x"}}}, "files.exclude": {"a": True}}),
        ("a.code-workspace", {"settings": {"mcp": {"servers": {"s": {"command": "x"}}}}}),
    ],
)
def test_vscode_settings_files(read_file, path, content):
    assert read_file(path, content)["s"].command == "x"


def test_gemini_process(read_entry, write_file, tmp_path):
    write_file("project/.env", "FROM_FILE=f1\nKEY=overridden")
    entry = {
        "args": ["$KEY/${KEY}", "$UNSET", "$5"],
        "env": {"A": "$FROM_FILE", "B": "$UNSET", "C": "pa$WORD"},
        "cwd": "./server",
        "timeout": 500,
    }
    server = read_entry(entry, "project/.gemini/settings.json")
    assert list(server.args) == ["k1/k1", "$UNSET", "$5"]
    assert [server.env[name] for name in "ABC"] == ["f1", "", "pa$WORD"]
    assert (server.cwd, server.tool_timeout_sec) == (str(tmp_path / "project/server"), 0.5)
    assert server.variables == {"KEY": "k1", "FROM_FILE": "f1"}
    assert len(server.warnings) == 2 and "WORD" not in str(server.warnings)


def test_gemini_remote_server(read_entry):
    oauth = {"enabled": True, "clientId": "id", "redirectUri": "http://localhost:7777/cb", "tokenUrl": "http://t.test"}
    entry = {"url": "http://localhost/sse", "httpUrl": "http://localhost/$KEY", "timeout": 600000, "oauth": oauth}
    server = read_entry(entry)
    assert (server.url, server.type, server.startup_timeout_sec) == ("http://localhost/k1", "http", 600)
    assert server.oauth == {"client_id": "id", "redirect_uri": "http://localhost:7777/cb"}
    assert list(server.warnings) == [
        "the key 'url' is ignored, because 'httpUrl' is set",
        "the key 'oauth.tokenUrl' is ignored",
    ]
    assert read_entry({"url": "http://localhost/", "oauth": {"enabled": False, "clientId": "id"}}).oauth is False


def test_copilot(read_entry):
    server = read_entry({"type": "local", "tools": ["*"], "env": {"A": "$KEY"}, "timeout": 800})
    assert (server.type, server.env["A"], server.tool_timeout_sec, list(server.warnings)) == ("", "k1", 0.8, [])


def test_windsurf_reads_secret_file(read_file, write_file):
    write_file("home/token.txt", " s3cret\n")
    entries = {
        "s": {"serverUrl": "http://localhost/${env:UNSET}", "headers": {"A": "Bearer ${file:~/token.txt}"}},
        "missing": {"command": "x", "env": {"A": "${file:~/missing.txt}"}},
    }
    server, missing = read_file("home/.codeium/windsurf/mcp_config.json", {"mcpServers": entries}).values()
    assert (server.url, server.headers) == ("http://localhost/", {"A": "Bearer s3cret"})
    assert server.variables == {"file:~/token.txt": "s3cret"}
    assert "missing.txt" in missing.reason


@pytest.mark.parametrize("path", [".zed/settings.json", "copy.json"])
def test_zed(read_file, path):
    entries = {
        "flat": {"source": "custom", "command": "x", "args": ["${KEY}"], "timeout": 1200},
        "nested": {"command": {"path": "x", "args": ["a"], "env": {"A": "1"}}},
        "extension": {"settings": {}},
    }
    flat, nested, extension = read_file(path, {"context_servers": entries}).values()
    assert (list(flat.args), flat.tool_timeout_sec, list(flat.warnings)) == (["${KEY}"], 1200, [])
    assert (nested.command, list(nested.args), nested.env["A"]) == ("x", ["a"], "1")
    assert 'needs a "command"' in extension.reason


@pytest.mark.parametrize("path", ["opencode.jsonc", "copy.json"])
@pytest.mark.parametrize("version", [1, 2])
def test_opencode(read_file, write_file, path, version):
    write_file("token", "t\n")
    timeout = 5000 if version == 1 else {"startup": 9000, "request": 5000}
    entries = {
        "local": {"type": "local", "command": ["npx", "{env:KEY}"], "environment": {"A": "{file:token}"}},
        "remote": {"type": "remote", "url": "http://localhost/{env:UNSET}", "oauth": False, "timeout": timeout},
        "off": {"enabled": False},
        "gateway": {"type": "local", "command": ["schemaplanner", "serve"]},
    }
    local, remote = read_file(path, {"mcp": entries if version == 1 else {"servers": entries}}).values()
    assert (local.command, list(local.args), local.env["A"]) == ("npx", ["k1"], "t")
    assert (remote.url, remote.type, remote.oauth, remote.tool_timeout_sec) == ("http://localhost/", "", False, 5)


@pytest.mark.parametrize("path", ["home/.config/goose/config.yaml", "copy.yml"])
def test_goose(read_file, path):
    text = """
GOOSE_MODE: auto
extensions:
  developer: {type: builtin, name: developer, enabled: true, bundled: true}
  local: {type: stdio, cmd: npx, args: [-y, "80"], envs: {A: b}, env_keys: [KEY], timeout: 1300, available_tools: []}
  remote:
    type: streamable_http
    uri: http://localhost/mcp
    envs: {T: t}
    headers: {Authorization: Bearer $T}
  keyring: {type: stdio, cmd: x, env_keys: [UNSET]}
"""
    local, remote, keyring = read_file(path, text).values()
    assert (local.command, list(local.args), local.env["A"], local.env["KEY"]) == ("npx", ["-y", "80"], "b", "k1")
    assert (local.tool_timeout_sec, list(local.warnings), local.has_tool_filters) == (1300, [], False)
    assert (remote.url, remote.type, remote.headers) == ("http://localhost/mcp", "http", {"Authorization": "Bearer t"})
    assert "UNSET is not set" in keyring.reason


def test_continue(read_file, write_file, tmp_path):
    write_file(".continue/.env", "SECRET=s1")
    text = """
schema: v1
mcpServers:
  - {name: local, command: x, args: ["${{ secrets.SECRET }}"], connectionTimeout: 5000}
  - {name: remote, type: streamable-http, url: "http://localhost/", requestOptions: {headers: {A: b}}}
  - uses: owner/block
"""
    local, remote, block = read_file(".continue/mcpServers/all.yaml", text).values()
    assert (list(local.args), local.startup_timeout_sec, local.cwd) == (["s1"], 5, str(tmp_path))
    assert (remote.type, remote.headers) == ("http", {"A": "b"})
    assert 'needs a "command"' in block.reason
    legacy = {"experimental": {"modelContextProtocolServers": [{"transport": {"type": "stdio", "command": "x"}}]}}
    assert read_file("config.json", legacy)["server1"].command == "x"


@pytest.mark.parametrize("path", ["cline_mcp_settings.json", "copy.json"])
def test_cline_nested_transport(read_entry, path):
    transport = {"type": "streamableHttp", "url": "http://localhost/", "headers": {"A": "${env:KEY}"}}
    server = read_entry({"transport": transport, "timeout": 1800, "disabled": False, "autoApprove": []}, path)
    assert (server.type, server.url, server.headers) == ("http", "http://localhost/", {"A": "k1"})
    assert (server.tool_timeout_sec, list(server.warnings)) == (1800, [])
