"""The restrictions inside one entry."""

from functools import partial, reduce
from typing import Any

from schemaplanner.config.entry import Entry
from schemaplanner.config.tool_patterns import Action, Rule, ToolRules, match_allow_pattern
from schemaplanner.config.unknown_keys import build_restriction_error
from schemaplanner.config.values import Setting, normalize_key
from schemaplanner.config.variables import Variables
from schemaplanner.errors import LoadError

DISABLED_TOOLS_KEYS = (
    *("disabledTools", "disableTools", "excludeTools", "excludedTools"),
    *("deniedTools", "denyTools", "blockedTools", "disallowedTools"),
)
_ENABLED_TOOLS_KEYS = ("enabledTools", "includeTools", "includedTools", "allowedTools")
_APPROVAL_MODES: dict[str, Action] = {"auto": "allow", "approve": "allow", "writes": "ask_for_writes", "prompt": "ask"}


def is_disabled(entry: Entry) -> bool:
    """Return whether any flag disables `entry`. Raise `LoadError` for a flag that is not a boolean."""
    disabled_flags = entry.pop_settings("disabled", "disable", "isDisabled")
    enabled_flags = entry.pop_settings("enabled", "enable", "isEnabled", "active", "isActive")
    return any(flag.parse_boolean() for flag in disabled_flags) or not all(map(Setting.parse_boolean, enabled_flags))


def check_isolation(entry: Entry) -> None:
    """Raise `LoadError` if the client would run the server in a sandbox or on another machine."""
    flags, sandbox_rules = entry.pop_settings("sandboxEnabled"), entry.pop_settings("sandbox")
    if any(flag.parse_boolean() for flag in flags):
        raise build_restriction_error(flags[0].key)
    if not flags and any(setting.value is not False for setting in sandbox_rules):
        raise build_restriction_error(sandbox_rules[0].key)
    for setting in entry.pop_settings("experimental_environment", "environment_id"):
        if setting.value != "local":
            raise LoadError(f"{setting.key!r} runs the server in another environment, which is not supported")


def read_tool_restrictions(entry: Entry, variables: Variables) -> dict[str, Any]:
    """Return the connection fields that restrict tools. Every spelling of a restriction applies."""

    def parse_patterns(setting: Setting) -> list[str]:
        names = setting.value if isinstance(setting.value, list) else setting.parse_names()
        items = [Setting(setting.key, name) for name in Setting(setting.key, names).parse_names()]
        return Setting(setting.key, [variables.expand_string(item) for item in items]).parse_tool_patterns()

    disabled_tools = [item for setting in entry.pop_settings(*DISABLED_TOOLS_KEYS) for item in parse_patterns(setting)]
    approval_tools = [item for setting in entry.pop_settings("approval_tools") for item in parse_patterns(setting)]
    allowlists = entry.pop_settings(*_ENABLED_TOOLS_KEYS)
    allowlists += [setting for setting in entry.pop_settings("available_tools") if setting.value != []]  # Goose
    tool_modes: list[Rule] = []
    for setting in entry.pop_settings("tools"):
        if not isinstance(setting.value, dict):  # Copilot
            allowlists.append(setting)
            continue
        for tool_name, options in setting.value.items():  # Codex
            is_enabled, action = _read_tool_options(entry, Setting(f"{setting.key}.{tool_name}", options))
            disabled_tools += [] if is_enabled else [tool_name]
            tool_modes += [(tool_name, action)] if action else []
    default_modes = [mode.parse_choice(_APPROVAL_MODES) for mode in entry.pop_settings("default_tools_approval_mode")]
    rule_lists = [[("*", action), *tool_modes] for action in default_modes] or [tool_modes]
    pattern_lists = [parse_patterns(setting) for setting in allowlists]
    entry.warnings += [
        f"the argument lists in {setting.key!r} are ignored: each enables its whole tool"
        for setting in allowlists
        if "(" in str(setting.value)
    ]
    return {
        "enabled_tools": reduce(partial(_intersect_patterns, entry.name), pattern_lists) if allowlists else None,
        "disabled_tools": disabled_tools,
        "approval_tools": approval_tools,
        "tool_rules": [ToolRules(rules) for rules in rule_lists if rules],
    }


def _read_tool_options(entry: Entry, tool: Setting) -> tuple[bool, Action | None]:
    """Return whether one member of a `tools` table enables its tool, and the approval action that it sets."""
    if tool.value is False:
        return False, None
    is_enabled, action = True, None
    for key, value in tool.list_members():
        option = Setting(f"{tool.key}.{key}", value)
        match normalize_key(key):
            case "enabled":
                is_enabled &= option.parse_boolean()
            case "disabled":
                is_enabled &= not option.parse_boolean()
            case "approvalmode":
                action = option.parse_choice(_APPROVAL_MODES)
            case _:
                entry.report_ignored([option])
    return is_enabled, action


def _intersect_patterns(server_name: str, first: list[str], second: list[str]) -> list[str]:
    """Return the patterns of either list that the other covers. Two wildcards that only overlap are both dropped."""
    return list(
        dict.fromkeys(
            pattern
            for patterns, others in ((first, second), (second, first))
            for pattern in patterns
            if any(match_allow_pattern(other, server_name, pattern) for other in others)
        )
    )
