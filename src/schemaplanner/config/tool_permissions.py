"""The settings outside the entries that deny tools or require approval for them."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from schemaplanner.config.document import ConfigDocument
from schemaplanner.config.entry_restrictions import DISABLED_TOOLS_KEYS
from schemaplanner.config.tool_patterns import Action, Rule, ToolRules, match_qualified_name, match_wildcard
from schemaplanner.config.values import Setting, find_settings, find_value

PATTERN_LIST_PATHS: dict[Action, tuple[str, ...]] = {
    "ask": ("permissions.ask", "tools.confirmationRequired"),
    "deny": ("permissions.deny", "tools.exclude", *DISABLED_TOOLS_KEYS),
}
_CLAUDE_BUILTIN_RULE = re.compile(r"[A-Z][A-Za-z]*(?:\(.*)?", re.DOTALL)
_ACTIONS: dict[str, Action] = {"allow": "allow", "ask": "ask", "confirm": "ask", "deny": "deny"}
_GOOSE_MODES: dict[str, Action] = {"auto": "allow", "smart_approve": "ask_for_writes", "approve": "ask", "chat": "deny"}


class _Statement(Struct):
    """An item of OpenCode's `permissions` or `policies`."""

    action: str
    effect: str
    resource: str = "*"


def read_tool_rules(document: ConfigDocument, server_name: str) -> list[ToolRules]:
    """Return the file's rules for the tools of the server `server_name`."""
    opencode_prefixes = [f"{server_name}_"]
    policy_rules = [(pattern.partition(":")[0], action) for pattern, action in list_policy_rules(document, "tool.use")]
    rule_lists = [
        _read_pattern_lists(document, server_name),
        ToolRules(list(_list_opencode_rules(document)), opencode_prefixes),
        ToolRules(policy_rules, opencode_prefixes),
        ToolRules(list(_list_zed_permissions(document)), [f"mcp:{server_name}:"]),
        ToolRules(list(_list_zed_profile_rules(document, server_name))),
        ToolRules([("*", mode.parse_choice(_GOOSE_MODES)) for mode in document.find_settings("GOOSE_MODE")]),
    ]
    return [rule_list for rule_list in rule_lists if any(action != "allow" for _, action in rule_list.rules)]


def list_policy_rules(document: ConfigDocument, operation: str) -> list[Rule]:
    """Return the resource pattern and the effect of each OpenCode policy for `operation`, such as `mcp.use`."""
    return [
        (statement.resource, Setting(f"{setting.key}.effect", statement.effect).parse_choice(_ACTIONS))
        for setting in document.find_settings("experimental.policies", "policies")
        for statement in setting.convert_value(list[_Statement])
        if match_wildcard(statement.action, operation)
    ]


def _read_pattern_lists(document: ConfigDocument, server_name: str) -> ToolRules:
    """Read Claude Code's and Gemini CLI's lists, in which `deny` outranks `ask`."""
    rules: list[Rule] = []
    for action, paths in PATTERN_LIST_PATHS.items():
        for setting in document.find_settings(*paths):
            names = setting.parse_names()
            if setting.key.lower().startswith("permissions"):  # `Read(.env)` is not about an MCP tool named `read`.
                names = [name for name in names if not _CLAUDE_BUILTIN_RULE.fullmatch(name)]
            for pattern in Setting(setting.key, names).parse_tool_patterns():
                is_server = pattern.startswith("mcp__") and match_qualified_name(pattern, f"mcp__{server_name}", True)
                rules.append(("*" if is_server else pattern, action))
    qualifiers = (f"{prefix}{server_name}{end}" for prefix in ("", "mcp_", "mcp__") for end in ("_", "__"))
    return ToolRules(rules, ["", *qualifiers])


def _list_opencode_rules(document: ConfigDocument) -> Iterator[Rule]:
    """Yield the file's rules, then those of the default agent, which override them."""
    agent_name = find_value(document.content, "default_agent", default="build")
    agents = document.find_settings(f"agent.{agent_name}", f"agents.{agent_name}")
    for scope in (document.content, *(agent.value for agent in agents)):
        # In other clients' files `tools` holds unrelated settings.
        for setting in find_settings(scope, "tools") if document.client.name in ("opencode", "generic") else ():
            for pattern, value in setting.convert_value(dict[str, Any]).items():
                if document.client.name == "opencode" or isinstance(value, bool):
                    yield pattern, "allow" if Setting(f"tools.{pattern}", value).parse_boolean() else "deny"
        for statement in _list_opencode_statements(scope):
            action = Setting(f"permission.{statement.action}", statement.effect).parse_choice(_ACTIONS)
            # Arguments are not inspected, so a rule for some resources of a tool can only restrict the whole tool.
            if statement.resource == "*" or (action != "allow" and statement.action != "*"):
                yield statement.action, action


def _list_opencode_statements(scope: object) -> Iterator[_Statement]:
    for setting in find_settings(scope, "permission", "permissions"):
        if isinstance(setting.value, list):
            yield from setting.convert_value(list[_Statement])
        elif isinstance(setting.value, str):
            yield _Statement("*", setting.value)
        elif setting.key.lower() == "permission":  # A mapping named `permissions` is Claude Code's.
            for pattern, effects in setting.convert_value(dict[str, str | dict[str, str]]).items():
                for resource, effect in ({"*": effects} if isinstance(effects, str) else effects).items():
                    yield _Statement(pattern, effect, resource)


def _list_zed_permissions(document: ConfigDocument) -> Iterator[Rule]:
    for default in document.find_settings("agent.tool_permissions.default"):
        yield "*", default.parse_choice(_ACTIONS)
    for tools in document.find_settings("agent.tool_permissions.tools"):
        for tool_name, options in tools.list_members():
            for default in find_settings(options, "default", "default_mode", parent_key=f"{tools.key}.{tool_name}."):
                yield tool_name, default.parse_choice(_ACTIONS)
            # These hold regular expressions for a call's input, which is not inspected.
            if find_value(options, "always_deny"):
                yield tool_name, "deny"
            elif find_value(options, "always_confirm") and find_value(options, "default") != "deny":
                yield tool_name, "ask"


def _list_zed_profile_rules(document: ConfigDocument, server_name: str) -> Iterator[Rule]:
    if document.client.name != "zed":
        return
    profile_name = find_value(document.content, "agent.default_profile", default="write")
    profile = find_value(document.content, f"agent.profiles.{profile_name}")
    enables_all = find_value(profile, "enable_all_context_servers", default=profile_name == "write")
    if not Setting("enable_all_context_servers", enables_all).parse_boolean():
        yield "*", "deny"
    for servers in find_settings(profile, "context_servers"):
        for tools in find_settings(servers.convert_value(dict[str, Any]).get(server_name), "tools"):
            for tool in tools.list_members():
                yield tool.key, "allow" if tool.parse_boolean() else "deny"
