"""A parsed config file: its client, its directories and its raw server entries."""

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from schemaplanner.config.clients import (
    CLIENTS,
    Client,
    detect_client_by_content,
    detect_client_by_path,
    is_server_entry,
)
from schemaplanner.config.values import Setting, find_settings, is_comment, list_settings, normalize_key
from schemaplanner.documents.reading import read_document, read_text
from schemaplanner.errors import LoadError

PARENT_CONFIGS = "SCHEMAPLANNER_PARENT_CONFIGS"
"""Lists, in a server's environment, the files that led to its start, so that a wrapped gateway cannot recurse."""

_CLIENT_DIRECTORY = re.compile(
    r"/\.(?:vscode|cursor|codex|gemini|zed|roo|opencode|claude|claude-plugin|continue(?:/mcpServers)?)$"
)
_USER_DIRECTORY = re.compile(r"/(?:User(?:/profiles/[^/]+|/globalStorage/.+)?|\.config/(?:zed|opencode))$")


class ConfigDocument:
    def __init__(self, path: Path) -> None:
        self.path = path
        is_toml = ".toml" in (suffix.lower() for suffix in path.suffixes)
        content = _parse_toml(path) if is_toml else read_document(path)
        self.content: dict[str, Any] = content if isinstance(content, dict) else {}
        known_client = self._get_declared_client() or detect_client_by_path(path)
        self.client = known_client or detect_client_by_content(self.content, is_toml)
        self.is_client_known = known_client is not None
        """False if the client was inferred from the content: the file may then be written for this program."""
        client_directory = _CLIENT_DIRECTORY.search(path.parent.as_posix())
        self.directory = path.parents[client_directory[0].count("/") if client_directory else 0]
        """The base of relative file paths."""
        is_user_wide = (
            (known_client and known_client.is_user_wide)
            or self.directory == Path.home()
            or _USER_DIRECTORY.search(self.directory.as_posix())
        )
        self.workspace = Path.cwd() if is_user_wide else self.directory
        """The default working directory of servers."""
        self.scopes = [self.content, *self._find_current_project()]
        """The mappings that hold servers and restrictions."""

    def find_settings(self, *paths: str) -> Iterator[Setting]:
        """Yield the settings at `paths` in every scope."""
        for scope in self.scopes:
            yield from find_settings(scope, *paths)

    def resolve_path(self, path: str) -> Path:
        return self.directory / os.path.expanduser(path)

    def list_entries(self) -> dict[str, Any]:
        """Return the raw server entries by name. A project's entry replaces a user-wide one."""
        paths = ("servers", "mcpServers", "mcp.mcpServers", *self.client.server_paths)
        tables = [table for table in self.find_settings(*paths) if _is_server_table(table)]
        if not tables:  # A Claude Code plugin's file has no wrapper.
            entries = {name: entry for name, entry in self.content.items() if is_server_entry(entry)}
            if entries and all(name in entries or name == "schemaplanner" for name, _ in list_settings(self.content)):
                return entries
            raise LoadError(
                f'{self.path} lists no servers; it needs an object named "mcpServers", "servers" or "mcp_servers"'
            )
        return {name: entry for table in tables for name, entry in self._list_table_entries(table)}

    def _list_table_entries(self, table: Setting) -> list[tuple[str, Any]]:
        if isinstance(table.value, list):  # Continue
            names = [str(entry.get("name") or f"server{index}") for index, entry in enumerate(table.value, 1)]
            if repeated_name := next((name for name in names if names.count(name) > 1), None):
                raise LoadError(f"{self.path} lists two servers named {repeated_name!r}; rename one")
            return list(zip(names, table.value, strict=True))
        # OpenCode 1 lists servers directly under `mcp`, where OpenCode 2 has settings.
        setting_names = ("servers", "timeout") if table.key == "mcp" else ()
        return [
            (name, entry)
            for name, entry in table.value.items()
            if name not in setting_names
            and (isinstance(entry, dict) or not (is_comment(name, entry) or name == "description"))
        ]

    def _get_declared_client(self) -> Client | None:
        client = None
        for section in find_settings(self.content, "schemaplanner"):
            if is_server_entry(section.value):
                continue
            try:
                for key, value in section.list_members():
                    if normalize_key(key) != "client":
                        raise LoadError(f"'schemaplanner.{key}' is not a setting; the only one is 'client'")
                    client = Setting("schemaplanner.client", value).parse_choice(CLIENTS)
            except LoadError as error:
                raise LoadError(f"{self.path}: {error}") from None
        return client

    def _find_current_project(self) -> list[Any]:
        """Return the section of `~/.claude.json` for the current directory or its closest ancestor, if there is one."""
        projects = self.content.get("projects")
        directories = (str(directory) for directory in (Path.cwd(), *Path.cwd().parents))
        return [projects[key] for key in directories if key in projects][:1] if isinstance(projects, dict) else []


def _parse_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise LoadError(f"{path} is not valid TOML: {error}") from None


def _is_server_table(table: Setting) -> bool:
    """An OpenAPI document has a list named `servers` too, which is not a table of MCP servers."""
    if isinstance(table.value, list):
        return table.key != "servers" and all(isinstance(entry, dict) for entry in table.value)
    return isinstance(table.value, dict)
