"""The settings outside the entries that exclude whole servers."""

import re
from typing import Any

from schemaplanner.config.connections import Api, McpServer
from schemaplanner.config.document import ConfigDocument
from schemaplanner.config.tool_patterns import match_wildcard
from schemaplanner.config.tool_permissions import PATTERN_LIST_PATHS, list_policy_rules
from schemaplanner.config.unknown_keys import build_restriction_error, check_unknown_file_key
from schemaplanner.config.values import Setting, list_settings, normalize_key, normalize_keys
from schemaplanner.errors import LoadError

_DENYLIST_PATHS = (
    *("mcp.excluded", "excludeMCPServers", "deniedMcpServers"),
    *("disabledMcpServers", "disabledMcpjsonServers", "disabledServers"),
)
_ALLOWLIST_PATHS = ("mcp.allowed", "allowMCPServers", "allowedMcpServers")
_MCP_FLAG_PATHS = ("mcp.enabled", "admin.mcp.enabled", "chat.mcp.enabled")
_KNOWN_PATHS = normalize_keys(
    *(*_DENYLIST_PATHS, *_ALLOWLIST_PATHS, *_MCP_FLAG_PATHS, *PATTERN_LIST_PATHS["ask"], *PATTERN_LIST_PATHS["deny"]),
    *("permission", "permissions", "policies", "sandbox", "tools.sandbox"),
    *("permissions.allow", "tools.allowed", "enabledMcpServers"),  # These only widen what the client runs.
)
_MATCHER_TYPES: dict[str, type[object]] = {"servername": str, "serverurl": str, "servercommand": list[str]}
_URL_PARTS = re.compile(r"((?:[^/]*//)?[^/?#]*)(.*)", re.DOTALL)


def is_excluded_by_name(document: ConfigDocument, name: str) -> bool:
    """Return whether the file excludes the entry `name`, whatever its content."""
    flags = document.find_settings(*_MCP_FLAG_PATHS)
    policy_actions = [
        action for pattern, action in list_policy_rules(document, "mcp.use") if match_wildcard(pattern, name)
    ]
    return (
        not all(flag.parse_boolean() for flag in flags)
        or policy_actions[-1:] == ["deny"]
        or _is_denied(document, name, None)
        or any(_is_omitted(setting, name, None) for setting in document.find_settings(*_ALLOWLIST_PATHS))
    )


def is_excluded_by_target(document: ConfigDocument, connection: Api | McpServer) -> bool:
    """Return whether the file excludes the command or the URL of `connection`."""
    if isinstance(connection, Api):
        target = Setting("serverurl", connection.base_url or connection.openapi)
    elif connection.command:
        target = Setting("servercommand", [connection.command, *connection.args])
    else:
        target = Setting("serverurl", connection.url)
    allowlists = document.find_settings(*_ALLOWLIST_PATHS)
    name = connection.name
    return _is_denied(document, name, target) or any(_is_omitted(setting, name, target) for setting in allowlists)


def check_file_restrictions(document: ConfigDocument, connection: Api | McpServer) -> None:
    """Raise `LoadError` if a setting outside the entries may restrict `connection` and cannot be enforced."""
    client_name = document.client.name
    unsupported_paths = ["policyPaths", "adminPolicyPaths", "chat.mcp.access"]
    # Gemini CLI starts servers inside its sandbox. Other clients' sandboxes are for shell commands, or per server.
    if client_name in ("gemini", "generic") and isinstance(connection, McpServer) and connection.command:
        unsupported_paths += ["sandbox", "tools.sandbox"]
    for key, value in document.find_settings(*unsupported_paths):
        if value and value != "all" and not (isinstance(value, dict) and value.get("enabled") is False):
            raise build_restriction_error(key)
    settings = [setting for scope in document.scopes for setting in list_settings(scope)]
    if client_name not in ("opencode", "codex"):  # There, users choose the keys of these sections.
        for section in document.find_settings("mcp", "tools", "permissions"):
            settings += [Setting(f"{section.key}.{key}", value) for key, value in list_settings(section.value)]
    for setting in settings:
        key = normalize_key(setting.key)
        # In these clients `allowedTools` lists what runs without a prompt.
        is_auto_approval = key == "allowedtools" and (client_name in ("gemini", "claude-code") or setting.value == [])
        if key not in _KNOWN_PATHS and not is_auto_approval:
            check_unknown_file_key(setting)


def _is_denied(document: ConfigDocument, name: str, target: Setting | None) -> bool:
    matchers = [matcher for setting in document.find_settings(*_DENYLIST_PATHS) for matcher in _list_matchers(setting)]
    subjects = [Setting("servername", name), *([target] if target else [])]
    return any(_match_server(matcher, subject, ignore_case=True) for matcher in matchers for subject in subjects)


def _is_omitted(allowlist: Setting, name: str, target: Setting | None) -> bool:
    """Return whether `allowlist` omits a server. If `target` is None, return False where the result depends on it."""
    matchers = _list_matchers(allowlist)
    if not matchers:  # Clients, and versions of one client, disagree on what this means.
        raise LoadError(f"{allowlist.key!r} is empty, so it allows no server; add the name or remove the key")
    kinds = {matcher.key for matcher in matchers}
    if target is None and kinds != {"servername"}:
        return False
    # As in Claude Code, a name is not enough once the list has a matcher for the kind of the target.
    subject = target if target and target.key in kinds else Setting("servername", name)
    return not any(_match_server(matcher, subject, ignore_case=False) for matcher in matchers)


def _list_matchers(setting: Setting) -> list[Setting]:
    """Return the items of a list of servers, each with the key `servername`, `serverurl` or `servercommand`."""
    items = setting.parse_names() if isinstance(setting.value, str) else setting.value
    if isinstance(items, dict):  # Some tools move the entries of disabled servers to such a table.
        items = list(items)
    matchers = []
    for item in Setting(setting.key, items).convert_value(list[str | dict[str, Any]]):
        for key, value in [Setting("serverName", item)] if isinstance(item, str) else list_settings(item):
            value_type = _MATCHER_TYPES.get(normalize_key(key))
            if value_type is None:
                raise build_restriction_error(f"{setting.key}.{key}")
            matchers.append(
                Setting(normalize_key(key), Setting(f"{setting.key}.{key}", value).convert_value(value_type))
            )
    return matchers


def _match_server(matcher: Setting, subject: Setting, ignore_case: bool) -> bool:
    if matcher.key != subject.key or matcher.key == "servercommand":
        return matcher == subject
    pattern, text = (value.lower() if ignore_case else value for value in (matcher.value.strip(), subject.value))
    if matcher.key == "servername":
        return match_wildcard(pattern, text)
    # The origin is matched apart from the path, so that `https://*.example.com/*` matches no other host.
    _, origin_pattern, path_pattern, *_ = _URL_PARTS.split(pattern, maxsplit=1)
    _, origin, path, *_ = _URL_PARTS.split(text, maxsplit=1)
    return match_wildcard(origin_pattern.lower(), origin.lower()) and match_wildcard(path_pattern or "*", path or "/")
