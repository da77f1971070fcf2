"""A restriction is enforced, or its entry is unusable."""

import sys
from pathlib import Path

import pytest

from schemaplanner import LoadError, Router, SchemaPlannerError
from schemaplanner.sources.config import McpServer, Unusable

TOOLS = ["query", "drop_table", "drop_view"]


def list_enabled(connection):
    return [name for name in TOOLS if connection.is_tool_enabled(name)]


def list_requiring_approval(connection):
    return [name for name in list_enabled(connection) if connection.requires_approval(name)]


@pytest.mark.parametrize(
    "flags",
    [
        *({"disabled": value} for value in (True, "yes", " TRUE ", "on", "Y", 1)),
        *({"enabled": value} for value in (False, "no", "Off", 0)),
        {"Disabled": True},
        {"_disabled": True},
        {"isActive": False},
        {"disabled": False, "enabled": False},
        {"disabled": False, "DISABLED": "yes"},
        {"disabled": True, "envFile": "missing.env", "sandboxEnabled": True},
    ],
)
def test_disabled_entry_is_omitted(read_entry, flags):
    assert read_entry(flags) is None


@pytest.mark.parametrize("flags", [{"disabled": "no"}, {"disabled": None}, {"enabled": "yes"}])
def test_enabled_entry_is_read(read_entry, flags):
    assert read_entry(flags).command == "server"


@pytest.mark.parametrize(
    "settings",
    [
        *({key: ["drop_table", "drop_view"]} for key in ("disabled-tools", "DisabledTools", "DISABLED_TOOLS")),
        *({key: ["drop_*"]} for key in ("excludeTools", "exclude_tools", "blockedTools", "disallowedTools")),
        *({"disabledTools": [f"{prefix}drop_*"]} for prefix in ("db.", "db/", "db__", "mcp__db__", "mcp_db_", "DB:")),
        {"disabledTools": ["db_drop_table", " Drop_View "]},
        {"disabledTools": "drop_table, drop_view"},
        {"disabledTools": '["drop_table", "drop_view"]'},
        {"disabledTools": ["drop_table(a, b),drop_view(c)"]},
        {"disabledTools": ["${UNSET:-drop_*}"]},
        {"disabledTools": ["drop_table"], "disabled_tools": ["drop_view"], "excludeTools": []},
        {"enabled_tools": ["query"]},
        {"includeTools": "db.query"},
        {"includeTools": ["query(sql)"]},
        {"enabledTools": ["query", "drop_table"], "includeTools": ["q*", "drop_view"]},
        {"includeTools": ["*"], "excludeTools": ["drop_*"]},
        {"tools": ["query"]},
        {"available_tools": ["query"]},
        {"tools": {"drop_table": {"enabled": "false"}, "drop_view": False}},
        {"transport": {"command": "server", "disabledTools": ["drop_*"]}},
    ],
)
def test_entry_filters_tools(read_entry, settings):
    connection = read_entry(settings)
    assert list_enabled(connection) == ["query"]
    assert connection.has_tool_filters
    assert connection.list_unmatched_filters(TOOLS) == []


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"tools": ["*"]}, TOOLS),
        ({"tools": []}, []),
        ({"available_tools": []}, TOOLS),
        ({"enabled_tools": ["db*", "db_*", "QUERY"]}, []),
        ({"disabled_tools": ["db*", "other.query"]}, TOOLS),
    ],
)
def test_filter_edge_cases(read_entry, settings, expected):
    assert list_enabled(read_entry(settings)) == expected


def test_only_own_patterns_are_reported_as_unmatched(read_entry):
    entry = {"disabledTools": ["db.dorp", "drop_*"], "enabledTools": ["qeury", "*"]}
    assert read_entry(entry, excludeTools=["run_shell_command"]).list_unmatched_filters(TOOLS) == ["db.dorp", "qeury"]


@pytest.mark.parametrize(
    "settings",
    [
        *({"disabled": value} for value in ("maybe", "", 2, [], {})),
        {"enabled": "sometimes"},
        *({"disabledTools": value} for value in (True, {"a": True}, [1], [{"name": "a"}], ["^drop"], ["a|b"], ["!a"])),
        {"tools": {"query": True}},
        {"tools": {"include": ["query"]}},
        {"tools": {"query": {"approval_mode": "sometimes"}}},
        {"tools": {"query": {"allowed_paths": ["/tmp"]}}},
        {"default_tools_approval_mode": "never"},
        {"sandboxEnabled": True},
        {"sandbox_enabled": "yes", "sandbox": {}},
        {"sandbox": {"network": {"allowedDomains": []}}},
        {"experimental_environment": "remote"},
        {"environment_id": "cloud"},
        {"env_vars": [{"name": "KEY", "source": "remote"}]},
        *({key: True} for key in ("readOnly", "requireApproval", "disbaled", "blockNetwork", "localOnly")),
        *(
            {key: ["a"]}
            for key in ("deny", "allowedPaths", "permissions", "omit_tools_from", "hiddenTools", "toolsets")
        ),
        {"allowWrites": False},
        {"allowedDirectories": []},
        {"mode": "read-only"},
        {"options": {"security": [{"denyList": ["a"]}]}},
    ],
)
def test_unenforceable_entry_restriction_is_unusable(read_entry, settings):
    connection = read_entry(settings)
    assert isinstance(connection, Unusable)
    assert f"'{next(iter(settings))}" in connection.reason


@pytest.mark.parametrize("settings", [{"foo": 1}, {"readOnly": False}, {"blockedHosts": []}, {"enableLogs": True}])
def test_ignored_key_is_named(read_entry, settings):
    assert list(read_entry(settings).warnings) == [f"the key {next(iter(settings))!r} is ignored"]


def test_harmless_keys_give_no_warning(read_entry):
    entry = {"description": "x", "autoApprove": ["a"], "alwaysAllow": [], "trust": False, "//": "deny", "_note": "x"}
    inactive = {"sandboxEnabled": False, "sandbox": {"network": {}}, "experimental_environment": "local"}
    assert list(read_entry(entry | inactive).warnings) == []


def test_codex_approval_modes(read_file):
    text = """
    approval_policy = "never"
    sandbox_mode = "read-only"
    permissions.readonly.network.enabled = false
    [mcp_servers.all]
    command = "x"
    default_tools_approval_mode = "prompt"
    tools.query.approval_mode = "approve"
    [mcp_servers.one]
    command = "x"
    tools.drop_view.approval_mode = "prompt"
    [mcp_servers.writes]
    command = "x"
    default_tools_approval_mode = "writes"
    """
    connections = read_file("config.toml", text)
    assert list_requiring_approval(connections["all"]) == ["drop_table", "drop_view"]
    assert list_requiring_approval(connections["one"]) == ["drop_view"]
    assert connections["one"].requires_approval("drop_view", is_read=True)
    assert connections["writes"].requires_approval("query")
    assert not connections["writes"].requires_approval("query", is_read=True)


def test_python_connection_has_approval_patterns():
    assert list_requiring_approval(McpServer(command="x", approval_tools=["drop_t*"])) == ["drop_table"]


@pytest.mark.parametrize(
    "top_level",
    [
        {"mcp": {"excluded": ["db"]}},
        {"mcp": {"excluded": "other, DB"}},
        {"mcp.excluded": ["d*"]},
        {"mcp": {"allowed": ["other"]}},
        {"mcp": {"allowed": ["db"], "excluded": ["db"]}},
        {"excludeMCPServers": ["db"]},
        {"allowMCPServers": ["other"]},
        {"admin": {"mcp": {"enabled": False}}},
        {"disabledMcpjsonServers": ["db"]},
        {"disabledMcpServers": {"db": {"command": "server"}}},
        {"deniedMcpServers": [{"serverName": "db"}]},
        {"deniedMcpServers": [{"serverCommand": ["server"]}]},
        {"allowedMcpServers": [{"serverName": "db"}, {"serverCommand": ["other"]}]},
        {"allowedMcpServers": [{"serverUrl": "*"}]},
        {"policies": [{"action": "mcp.use", "resource": "*", "effect": "deny"}]},
    ],
)
def test_file_excludes_server(read_entry, top_level):
    assert read_entry(**top_level) is None


@pytest.mark.parametrize(
    "top_level",
    [
        {"mcp": {"allowed": ["db"], "excluded": ["other"]}},
        {"allowedMcpServers": [{"serverCommand": ["server"]}], "deniedMcpServers": []},
        {"allowedMcpServers": [{"serverName": "db"}, {"serverUrl": "https://a.test/*"}]},
        {"enabledMcpjsonServers": [], "enableAllProjectMcpServers": False, "sandbox": {"enabled": False}},
        {"permissions": {"allow": ["mcp__db"], "deny": ["Query(.env)", "mcp__other", "mcp__db2__*"]}},
        {"security": {"auth": {}}, "hideCWD": True, "allowedTools": ["x"], "tools": {"allowed": ["x"], "core": []}},
    ],
)
def test_unrelated_file_settings_restrict_nothing(read_entry, top_level):
    connection = read_entry(**top_level)
    assert (list_enabled(connection), list_requiring_approval(connection)) == (TOOLS, [])


@pytest.mark.parametrize(
    ("key", "url", "is_read"),
    [
        ("deniedMcpServers", "https://A.corp.test/mcp", False),
        ("deniedMcpServers", "https://a.corp.test", False),
        ("deniedMcpServers", "https://other.test/mcp", True),
        ("allowedMcpServers", "https://a.corp.test/mcp", True),
        ("allowedMcpServers", "https://other.test/.corp.test/mcp", False),
    ],
)
def test_server_url_patterns(read_entry, key, url, is_read):
    assert (read_entry({"url": url}, **{key: [{"serverUrl": "https://*.corp.test/*"}]}) is not None) == is_read


@pytest.mark.parametrize(
    ("top_level", "key"),
    [
        ({"mcp": {"excluded": 5}}, "mcp.excluded"),
        ({"mcp": {"allowed": []}}, "mcp.allowed"),
        ({"mcp": {"blocked": ["db"]}}, "mcp.blocked"),
        ({"deniedMcpServers": [{"serverVendor": "x"}]}, "deniedMcpServers.serverVendor"),
        ({"permissions": {"deny": {"a": 1}}}, "permissions.deny"),
        ({"permissions": {"block": ["a"]}}, "permissions.block"),
        ({"tools": {"sandbox": "docker"}}, "tools.sandbox"),
        ({"tools": {"deny": ["a"]}}, "tools.deny"),
        ({"policyPaths": ["rules.toml"]}, "policyPaths"),
        ({"chat.mcp.access": "none"}, "chat.mcp.access"),
        ({"blockedServers": ["other"]}, "blockedServers"),
        ({"allowedTools": ["query"]}, "allowedTools"),
        ({"readOnly": True}, "readOnly"),
        ({"permission": {"db_*": "sometimes"}}, "permission.db_*"),
    ],
)
def test_unenforceable_file_restriction_is_unusable(read_entry, top_level, key):
    assert repr(key) in read_entry(**top_level).reason


def test_unknown_own_setting_is_an_error(read_entry):
    with pytest.raises(LoadError, match=r"'schemaplanner\.denny' is not a setting"):
        read_entry(schemaplanner={"denny": ["*"]})


@pytest.mark.parametrize(
    ("top_level", "enabled", "requiring_approval"),
    [
        ({"excludeTools": ["drop_table", "db__drop_view", "run_shell_command(rm -rf)"]}, ["query"], []),
        ({"tools": {"exclude": ["mcp_db_drop_*"], "confirmationRequired": ["query"]}}, ["query"], ["query"]),
        ({"disabledTools": ["db.drop_*"]}, ["query"], []),
        ({"permissions": {"deny": ["mcp__db"]}}, [], []),
        ({"permissions": {"deny": ["mcp__*"]}}, [], []),
        ({"permissions": {"deny": ["mcp__*__drop_*"], "ask": ["mcp__db"], "allow": ["*"]}}, ["query"], ["query"]),
    ],
)
def test_file_restricts_tools(read_entry, top_level, enabled, requiring_approval):
    connection = read_entry(**top_level)
    assert (list_enabled(connection), list_requiring_approval(connection)) == (enabled, requiring_approval)
    assert connection.has_tool_filters


def test_claude_rule_matches_sanitized_server_name(read_file):
    content = {"mcpServers": {"my db.1": {"command": "x"}}, "permissions": {"deny": ["mcp__my_db_1__query"]}}
    assert list_enabled(read_file(".mcp.json", content)["my db.1"]) == ["drop_table", "drop_view"]


def build_statement(action, effect, resource="*"):
    return {"action": action, "resource": resource, "effect": effect}


@pytest.mark.parametrize(
    ("top_level", "enabled", "requiring_approval"),
    [
        ({"tools": {"db*": False, "db_query": True, "query": False}}, ["query"], []),
        ({"tools": {"db_*": False}, "agent": {"other": {"tools": {"db_*": True}}}}, [], []),
        ({"agent": {"build": {"permission": {"db_drop_*": "deny"}}}}, ["query"], []),
        ({"permission": "ask"}, TOOLS, TOOLS),
        ({"permission": {"*": "deny", "db_query": "ask", "bash": {"git *": "allow"}}}, ["query"], ["query"]),
        ({"permission": {"db_drop_*": {"*": "deny", "tmp": "allow"}}}, ["query"], []),
        ({"permissions": [build_statement("db_*", "deny"), build_statement("db_query", "allow")]}, ["query"], []),
        ({"policies": [build_statement("tool.use", "deny", "db_drop_*:*")], "permission": "allow"}, ["query"], []),
    ],
)
def test_opencode_rules_apply_in_order(read_file, top_level, enabled, requiring_approval):
    connection = read_file("copy.json", {"mcp": {"db": {"type": "local", "command": ["x"]}}, **top_level})["db"]
    assert (list_enabled(connection), list_requiring_approval(connection)) == (enabled, requiring_approval)


def test_zed_profile_and_permissions(read_file):
    def read_server(agent):
        return read_file("settings.json", {"context_servers": {"db": {"command": "x"}}, "agent": agent})["db"]

    tools = {"mcp:db:drop_table": {"default": "deny"}, "mcp:db:query": {"default": "allow"}}
    connection = read_server({"tool_permissions": {"default": "confirm", "tools": tools}})
    assert (list_enabled(connection), list_requiring_approval(connection)) == (["query", "drop_view"], ["drop_view"])
    profile = {"context_servers": {"db": {"tools": {"query": True, "drop_view": False}}}}
    assert list_enabled(read_server({"profiles": {"write": profile}})) == ["query", "drop_table"]
    assert list_enabled(read_server({"default_profile": "mine", "profiles": {"mine": profile}})) == ["query"]


def test_goose_mode_requires_approval(read_file):
    connection = read_file("copy.yaml", "GOOSE_MODE: approve\nextensions:\n  db: {cmd: x}\n")["db"]
    assert list_requiring_approval(connection) == TOOLS


@pytest.mark.parametrize(
    ("entry", "top_level"),
    [({"disabled-tools": "db.say_hi"}, {}), ({}, {"permissions": {"deny": ["mcp__db__say_*"]}})],
)
def test_router_applies_restrictions_to_real_server(write_file, tmp_path, entry, top_level):
    script = str(Path(__file__).parents[1] / "support" / "legacy_mcp.py")
    entries = {
        name: {"command": sys.executable, "args": ["-S", script, name, str(tmp_path)], **settings}
        for name, settings in {"db": entry, "off": {"disabled": "yes"}, "sandboxed": {"sandboxEnabled": True}}.items()
    }
    with Router.from_config(write_file("servers.json", {"mcpServers": entries, **top_level}), allow="*") as router:
        assert list(router.unavailable()) == ["sandboxed"]
        assert router.planner.search("weather").hits[0].id == "db.weather"
        assert "db.say_hi" not in [hit.id for hit in router.planner.search("say hi").hits]
        with pytest.raises(SchemaPlannerError, match=r"db\.say_hi"):
            router.call("db.say_hi")
    assert [log.stem for log in tmp_path.glob("*.log")] == ["db"]
