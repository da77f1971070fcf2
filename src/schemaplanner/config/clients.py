"""What differs between MCP clients that spell a setting alike, and how a file's client is detected."""

import re
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from schemaplanner.config.values import find_settings, find_value


class Client(Struct, frozen=True, kw_only=True):
    name: str
    path_pattern: str = ""
    """A regular expression for the paths of the client's own files."""
    marker_paths: tuple[str, ...] = ()
    """Settings that identify a copy of the client's file."""
    marker_keys: tuple[str, ...] = ()
    """Keys of a server entry that identify a copy of the client's file."""
    server_paths: tuple[str, ...] = ()
    """Where the client lists servers, besides the paths that all clients share."""
    is_user_wide: bool = False
    """The client has no per-project file, so the workspace is the current directory."""
    timeout_unit: Literal["s", "ms"] | None = None
    min_timeout: float = 0
    timeout_covers_startup: bool = False
    substitutes_variables: bool = True
    """Whether `${...}` is substituted in `command`, `args` and `env`."""
    extra_syntax: Literal["$NAME", "{env:NAME}"] | None = None
    unset_is_empty: bool = False
    """Whether an unset `${env:NAME}` or `{env:NAME}` is an empty string."""
    env_files: tuple[str, ...] = ()
    """Files in which the client looks up a variable that the environment lacks."""


GENERIC = Client(name="generic")
_CLIENTS = (
    Client(
        name="claude-desktop",
        path_pattern=r"/claude_desktop_config[^/]*$",
        marker_paths=("globalShortcut", "preferences", "isUsingBuiltInNodeForMcp"),
        is_user_wide=True,
        substitutes_variables=False,
    ),
    Client(
        name="claude-code",
        path_pattern=r"/(\.mcp\.json|\.claude\.json|managed-mcp\.json|\.claude(-plugin)?/[^/]+)$",
        marker_paths=("numStartups", "projects"),
        marker_keys=("headersHelper",),
        timeout_unit="ms",
        min_timeout=1000,
    ),
    Client(name="codex", path_pattern=r"/(\.codex/[^/]+|config)\.toml$", substitutes_variables=False),
    Client(name="cursor", path_pattern=r"/\.cursor/[^/]+$"),
    Client(
        name="opencode",
        path_pattern=r"/opencode\.jsonc?$",
        server_paths=("mcp",),
        timeout_unit="ms",
        timeout_covers_startup=True,
        extra_syntax="{env:NAME}",
        unset_is_empty=True,
    ),
    Client(
        name="vscode",
        path_pattern=r"/(\.vscode/[^/]+|user/(profiles/[^/]+/)?(mcp|settings)\.json)$|\.code-workspace$",
        marker_paths=("servers", "settings.mcp.servers"),
        server_paths=("settings.mcp.servers",),
        unset_is_empty=True,
    ),
    Client(
        name="gemini",
        path_pattern=r"/(\.gemini/settings[^/]*|gemini-extension\.json)$",
        marker_paths=("mcp.allowed", "mcp.excluded", "excludeTools", "security.auth", "selectedAuthType", "ui.theme"),
        marker_keys=("httpUrl", "trust", "includeTools", "excludeTools"),
        timeout_unit="ms",
        timeout_covers_startup=True,
        extra_syntax="$NAME",
        env_files=(".gemini/.env", ".env", "~/.gemini/.env", "~/.env"),
    ),
    Client(
        name="copilot",
        path_pattern=r"/\.copilot/[^/]+$",
        marker_keys=("tools",),
        is_user_wide=True,
        timeout_unit="ms",
        extra_syntax="$NAME",
    ),
    Client(
        name="windsurf",
        path_pattern=r"/mcp_config\.json$",
        marker_keys=("serverUrl",),
        is_user_wide=True,
        unset_is_empty=True,
    ),
    Client(
        name="zed",
        path_pattern=r"/\.?zed/settings\.json$",
        marker_paths=("context_servers",),
        server_paths=("context_servers",),
        timeout_unit="s",
        substitutes_variables=False,
    ),
    Client(
        name="goose",
        path_pattern=r"/goose/(config/)?config\.ya?ml$",
        marker_keys=("cmd", "uri", "bundled"),
        server_paths=("extensions",),
        is_user_wide=True,
        timeout_unit="s",
        timeout_covers_startup=True,
        substitutes_variables=False,
        extra_syntax="$NAME",
    ),
    Client(
        name="continue",
        path_pattern=r"/\.continue/(mcpservers/)?[^/]+$",
        marker_paths=("schema", "experimental.modelContextProtocolServers"),
        server_paths=("experimental.modelContextProtocolServers",),
        env_files=(".env", ".continue/.env", "~/.continue/.env"),
    ),
    Client(
        name="cline",
        path_pattern=r"/cline_mcp_settings\.json$",
        marker_keys=("transport.type", "transportType", "autoApprove"),
        is_user_wide=True,
        timeout_unit="s",
    ),
    Client(
        name="roo", path_pattern=r"/(\.roo/[^/]+|mcp_settings\.json)$", marker_keys=("alwaysAllow",), timeout_unit="s"
    ),
)
CLIENTS = {client.name: client for client in (*_CLIENTS, GENERIC)}


def detect_client_by_path(path: Path) -> Client | None:
    """Return the client that keeps its config at `path`."""
    return next((client for client in _CLIENTS if re.search(client.path_pattern, path.as_posix().lower())), None)


def detect_client_by_content(document: dict[str, Any], is_toml: bool) -> Client:
    """Return the client whose file `document` appears to be a copy of. Top-level markers outrank those in entries."""
    if is_toml:
        return CLIENTS["codex"]
    mcp_section = document.get("mcp")
    if "opencode" in str(document.get("$schema")) or any(map(is_server_entry, _list_values(mcp_section))):
        return CLIENTS["opencode"]
    if nested_entries := _list_values(find_value(mcp_section, "servers")):
        is_opencode = any(find_value(entry, "type") in ("local", "remote") for entry in nested_entries)
        return CLIENTS["opencode" if is_opencode else "vscode"]
    for client in _CLIENTS:
        if any(find_settings(document, *client.marker_paths)):
            return client
    for client in _CLIENTS:
        for _, table in find_settings(document, "mcpServers", *client.server_paths):
            if any(any(find_settings(entry, *client.marker_keys)) for entry in _list_values(table)):
                return client
    return GENERIC


def is_server_entry(value: object) -> bool:
    return isinstance(find_value(value, "command", "url"), str | list)


def _list_values(mapping: object) -> list[Any]:
    return list(mapping.values()) if isinstance(mapping, dict) else []
