"""Conversion of a config file's entries to connections. Nothing here starts a process or sends a request."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from schemaplanner.config.clients import GENERIC
from schemaplanner.config.connections import Api, Connection, McpServer, Unusable
from schemaplanner.config.document import PARENT_CONFIGS, ConfigDocument
from schemaplanner.config.entry import Entry
from schemaplanner.config.entry_restrictions import check_isolation, is_disabled, read_tool_restrictions
from schemaplanner.config.oauth import read_oauth
from schemaplanner.config.server_restrictions import check_file_restrictions, is_excluded_by_name, is_excluded_by_target
from schemaplanner.config.timeouts import read_timeouts
from schemaplanner.config.tool_permissions import read_tool_rules
from schemaplanner.config.values import Setting, normalize_key
from schemaplanner.config.variables import Variables
from schemaplanner.errors import LoadError
from schemaplanner.formatting import format_name_list

_GATEWAY_COMMAND = re.compile(r"(?:^|[\s/\\])schemaplanner(?:\.exe|[@=\[]\S*)?[\"']?\s+serve\b")
_GOOSE_INTERNAL_TYPES = ("builtin", "platform")
_BASE_URL_KEYS = ("baseUrl", "baseURL", "base_url")


class _ForwardedVariable(Struct):
    """An item of Codex's `env_vars`."""

    name: str
    source: str = "local"


def read_config(path: str | os.PathLike[str]) -> dict[str, Connection]:
    """Return the enabled entries of an MCP client's config file, by name. An invalid entry is `Unusable`."""
    file = Path(path).expanduser().absolute()
    if str(file.resolve()) in os.environ.get(PARENT_CONFIGS, "").split(os.pathsep):
        raise LoadError(f"{file} starts this gateway, which would start itself again; remove or disable that entry")
    document = ConfigDocument(file)
    connections: dict[str, Connection] = {}
    for name, content in document.list_entries().items():
        try:
            if connection := _read_entry(document, Entry(name, content)):
                connections[name] = connection
        except (LoadError, ValueError) as error:  # `os.path` raises ValueError for a path with a NUL character.
            connections[name] = Unusable(f"{file.name}: {error}")
        except RecursionError:
            connections[name] = Unusable(f"{file.name}: its entry is nested too deeply")
    return connections


def _read_entry(document: ConfigDocument, entry: Entry) -> Api | McpServer | None:
    """Return None for an entry that is disabled, is excluded, or is not an upstream."""
    if (
        any(setting.value in _GOOSE_INTERNAL_TYPES for setting in entry.peek_settings("type"))
        or _is_gateway(entry)
        or is_disabled(entry)
        or is_excluded_by_name(document, entry.name)
    ):
        return None
    check_isolation(entry)
    connection = _ConnectionBuilder(document, entry).build_connection()
    if is_excluded_by_target(document, connection):
        return None
    check_file_restrictions(document, connection)
    return connection


def _is_gateway(entry: Entry) -> bool:
    words = _list_words(entry.peek_settings("command", "cmd", "args"))
    return bool(_GATEWAY_COMMAND.search(" ".join(str(word.value) for word in words)))


def _list_words(settings: list[Setting]) -> list[Setting]:
    """Flatten `settings`, each of which is one word or a list of words."""
    return [Setting(key, word) for key, value in settings for word in (value if isinstance(value, list) else [value])]


class _ConnectionBuilder:
    def __init__(self, document: ConfigDocument, entry: Entry) -> None:
        self._document, self._entry = document, entry
        self._is_api = bool(entry.peek_settings("openapi", "baseUrl"))
        # No client reads an API entry, so no client's conventions apply to it.
        self._client = GENERIC if self._is_api else document.client
        self._variables = Variables(document, self._client, entry.warnings)

    def build_connection(self) -> Api | McpServer:
        entry = self._entry
        environment = self._read_environment()  # First, because other values may refer to its variables.
        fields = {
            "name": entry.name,
            "headers": self._read_headers(),
            "overlay": self._resolve_location(self._pop_string("overlay")),
            **read_timeouts(entry, self._client, self._variables),
            **read_tool_restrictions(entry, self._variables),
            **(self._read_api_fields() if self._is_api else self._read_server_fields(environment)),
        }
        entry.report_ignored(entry.list_unread_settings())
        fields["tool_rules"] += read_tool_rules(self._document, entry.name)
        fields |= {"variables": self._variables.substituted, "warnings": list(dict.fromkeys(entry.warnings))}
        if self._is_api:
            fields.pop("startup_timeout_sec", None)
            return Api(**fields)
        return McpServer(**fields)

    def _read_api_fields(self) -> dict[str, Any]:
        entry = self._entry
        unknown_keys = [setting.key for setting in entry.peek_settings("baseUrl") if setting.key not in _BASE_URL_KEYS]
        credentials = entry.pop_setting("credentials")
        fields = {
            "openapi": self._resolve_location(self._pop_string("openapi")),
            "base_url": self._pop_string("baseUrl"),
            "token": self._pop_string("token"),
            "credentials": self._variables.expand_mapping(credentials) if credentials else {},
        }
        entry.pop_settings("type")
        # If a misspelt "baseUrl" were ignored, calls would go to the document's own server.
        if unknown_keys := unknown_keys + [setting.key for setting in entry.list_unread_settings()]:
            raise LoadError(
                f"an API takes openapi, baseUrl, headers, token, credentials, overlay; "
                f"not {format_name_list(unknown_keys)}"
            )
        return fields

    def _read_server_fields(self, environment: dict[str, str]) -> dict[str, Any]:
        entry, document = self._entry, self._document
        # Cline keeps its legacy `transportType` beside `type`.
        types = [setting.convert_value(str) for setting in entry.pop_settings("type", "transport", "transportType")]
        transport_type = types[0] if types else "http" if entry.peek_settings("httpUrl") else ""
        url = self._pop_string("httpUrl", "url", "serverUrl", "uri")
        is_remote = url and normalize_key(transport_type) not in ("", "stdio", "local")
        command, *args = ([] if is_remote else self._read_command_line()) or [""]
        if not (command or url):
            raise LoadError('its entry needs a "command", a "url" or an "openapi"')
        if command and url:
            entry.warnings.append("the URL is ignored, because 'command' is set")
        helper = entry.pop_setting("headersHelper", "http_headers_helper")
        fields = {
            "command": command,
            "args": args,
            "cwd": str(document.workspace / os.path.expanduser(self._pop_string("cwd", "working_directory"))),
            "url": url,
            "type": transport_type,
            "headers_helper": self._variables.expand_directories(helper) if helper else "",
            "oauth": read_oauth(entry, self._variables),
        }
        if plugin_root := self._variables.substituted.get("CLAUDE_PLUGIN_ROOT"):  # Claude Code exports it too.
            environment.setdefault("CLAUDE_PLUGIN_ROOT", plugin_root)
        parent_configs = filter(None, [os.environ.get(PARENT_CONFIGS), str(document.path.resolve())])
        return fields | {"env": environment | {PARENT_CONFIGS: os.pathsep.join(parent_configs)}}

    def _read_command_line(self) -> list[str]:
        command_setting, args_setting = self._entry.pop_setting("command", "cmd"), self._entry.pop_setting("args")
        if args_setting:
            args_setting.convert_value(list[Any])
        if not (command_setting and command_setting.value):
            return []
        words = _list_words([command_setting, args_setting] if args_setting else [command_setting])
        command, *args = self._variables.expand_arguments(words)
        command = os.path.expanduser(command)
        # Cursor accepts a whole command line.
        if " " in command.strip() and not args and not os.path.exists(self._document.workspace / command):
            with suppress(ValueError):
                return shlex.split(command, posix=os.name == "posix")
        return [command, *args]

    def _read_environment(self) -> dict[str, str]:
        entry, variables = self._entry, self._variables
        environment: dict[str, str] = {}
        for setting in _list_words(entry.pop_settings("envFile")):
            environment |= variables.load_env_file(setting) if setting.value else {}
        for setting in entry.pop_settings("env_vars"):
            for item in setting.convert_value(list[str | _ForwardedVariable]):
                variable = _ForwardedVariable(item) if isinstance(item, str) else item
                if variable.source != "local":
                    raise LoadError(f"{setting.key!r} takes {variable.name} from another environment than this one")
                if variable.name in os.environ:
                    environment[variable.name] = os.environ[variable.name]
        for setting in entry.pop_settings("env_keys"):  # Goose would also look in its keyring.
            environment |= {name: variables.get_required(name, repr(setting.key)) for name in setting.parse_names()}
        for setting in entry.pop_settings("env", "envs", "environment"):
            values = variables.expand_environment(setting)
            environment |= values
            variables.environment |= values
        return environment

    def _read_headers(self) -> dict[str, str]:
        entry, variables = self._entry, self._variables
        headers: dict[str, str] = {}
        for setting in entry.pop_settings("headers", "http_headers"):
            headers |= variables.expand_mapping(setting)
        for setting in entry.pop_settings("env_http_headers"):
            names = setting.convert_value(dict[str, str]).items()
            headers |= {header: value for header, name in names if (value := variables.get_optional(name))}
        if name := self._pop_string("bearer_token_env_var"):
            headers["Authorization"] = f"Bearer {variables.get_required(name, "'bearer_token_env_var'")}"
        # Header names ignore case, and the last value of each wins.
        return dict({name.lower(): (name, value) for name, value in headers.items()}.values())

    def _pop_string(self, *keys: str) -> str:
        setting = self._entry.pop_setting(*keys)
        return self._variables.expand_string(setting) if setting else ""

    def _resolve_location(self, location: str) -> str:
        return location if not location or "://" in location else str(self._document.resolve_path(location))
