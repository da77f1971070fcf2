"""The settings of one upstream: how to connect to it, and which of its tools may be called."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from schemaplanner.config.tool_patterns import Action, ToolRules, match_allow_pattern, match_deny_pattern
from schemaplanner.config.values import normalize_key
from schemaplanner.errors import LoadError

DEFAULT_STARTUP_TIMEOUT_SECONDS = 60.0

_TRANSPORT_TYPES = {
    **dict.fromkeys(("", "stdio", "local", "remote"), ""),
    **dict.fromkeys(("http", "streamablehttp", "streamable"), "http"),
    "sse": "sse",
}

_Seconds = Annotated[float, Meta(gt=0)]
_get_fields = cache(msgspec.structs.fields)


class _Connection(Struct, frozen=True, kw_only=True):
    headers: Mapping[str, str] = {}
    overlay: str = ""
    """The path of a file with corrections to the upstream's tool definitions."""
    tool_timeout_sec: _Seconds | None = None
    enabled_tools: Sequence[str] | None = None
    """Patterns of the only tools that exist. None enables every tool."""
    disabled_tools: Sequence[str] = ()
    approval_tools: Sequence[str] = ()
    """Patterns of the tools that need a user's approval for each call, whatever the policy allows."""
    tool_rules: Sequence[ToolRules] = ()
    """The client's own permission rules. The strictest result of all the lists applies."""
    name: str = ""
    """The entry's key in its config file. A pattern may be qualified with it, as in `name.tool`."""
    variables: Mapping[str, str] = {}
    """Each variable that was substituted into the entry, with its value, for redaction."""
    warnings: Sequence[str] = ()
    """Messages about settings in the entry that have no effect."""

    def __post_init__(self) -> None:
        """Validate every field, so that `token=None` from an unset variable cannot become an anonymous call."""
        for field in _get_fields(type(self)):
            try:
                value = msgspec.to_builtins(getattr(self, field.name), enc_hook=_convert_to_builtin)
                force_setattr(self, field.name, msgspec.convert(value, field.type))
            except (TypeError, msgspec.ValidationError) as error:
                raise LoadError(f"{field.name} of an {type(self).__name__} is invalid: {error}") from None
        force_setattr(self, "headers", {name.strip(): value.strip() for name, value in self.headers.items()})

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"  # Any field may hold a secret.

    @property
    def has_tool_filters(self) -> bool:
        """Whether `is_tool_enabled` can return False."""
        return self.enabled_tools is not None or bool(self.disabled_tools or self.tool_rules)

    def is_tool_enabled(self, tool_name: str) -> bool:
        """Return whether the tool may be listed and called."""
        if self._is_denied_by(self.disabled_tools, tool_name) or "deny" in self._get_actions(tool_name):
            return False
        patterns = self.enabled_tools
        return patterns is None or any(match_allow_pattern(pattern, self.name, tool_name) for pattern in patterns)

    def requires_approval(self, tool_name: str, is_read: bool = False) -> bool:
        """Return whether a user must approve each call of the tool. `is_read` exempts it from rules for writes only."""
        actions = self._get_actions(tool_name)
        is_asked = "ask" in actions or ("ask_for_writes" in actions and not is_read)
        return is_asked or self._is_denied_by(self.approval_tools, tool_name)

    def list_unmatched_filters(self, tool_names: Iterable[str]) -> list[str]:
        """Return the patterns in `disabled_tools` and `enabled_tools` that match none of `tool_names`."""
        names = list(tool_names)
        filters = ((self.disabled_tools, match_deny_pattern), (self.enabled_tools or (), match_allow_pattern))
        return [
            pattern
            for patterns, match_pattern in filters
            for pattern in patterns
            if not any(match_pattern(pattern, self.name, tool_name) for tool_name in names)
        ]

    def _get_actions(self, tool_name: str) -> list[Action]:
        return [rules.get_action(tool_name) for rules in self.tool_rules]

    def _is_denied_by(self, patterns: Iterable[str], tool_name: str) -> bool:
        return any(match_deny_pattern(pattern, self.name, tool_name) for pattern in patterns)


def _convert_to_builtin(value: Any) -> object:
    return dict(value) if isinstance(value, Mapping) else os.fspath(value)


class Api(_Connection, frozen=True, kw_only=True):
    """An HTTP API. Its credentials go to the origin of `base_url` (or else of an `openapi` URL) and nowhere else."""

    base_url: str = ""
    """Replaces the document's servers."""
    token: str = ""
    """Sent as each operation requires: as an API key, as a bearer token, or as `user:password`."""
    credentials: Mapping[str, str] = {}
    """Secrets by security scheme name, for operations that need several."""
    openapi: str = ""
    """A path or URL to load. Without it, the router's registry must hold the tool."""


class McpServer(_Connection, frozen=True, kw_only=True):
    """An MCP server: a `command` to start, or a `url`."""

    command: str = ""
    args: Sequence[str] = ()
    env: Mapping[str, str] = {}
    cwd: str | None = None
    url: str = ""
    type: str = ""
    """The transport of `url`: `http` (Streamable HTTP), `sse` (its predecessor), or empty if it is not stated."""
    startup_timeout_sec: _Seconds = DEFAULT_STARTUP_TIMEOUT_SECONDS
    headers_helper: str = ""
    """A shell command line that prints a JSON object of additional headers."""
    oauth: Mapping[str, Any] | bool | None = None
    """False disables OAuth. A mapping may have the keys `client_id`, `client_secret`, `scopes` (a list),
    `redirect_uri`, `callback_port`, `metadata_url` and `resource`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        transport_type = _TRANSPORT_TYPES.get(normalize_key(self.type))
        if transport_type is None:
            raise LoadError(f"the transport type {self.type!r} is not supported; use stdio, http or sse")
        force_setattr(self, "type", transport_type)


class Unusable(Struct, frozen=True):
    """An entry that cannot be used. It is reported as unavailable, and the other entries are unaffected."""

    reason: str


Connection = Api | McpServer | Unusable


def check_usable(connections: Mapping[str, Connection]) -> None:
    """Raise `LoadError` if `connections` is not empty and all of them are `Unusable`."""
    reasons = [f"{name}: {entry.reason}" for name, entry in connections.items() if isinstance(entry, Unusable)]
    if reasons and len(reasons) == len(connections):
        raise LoadError("; ".join(reasons))
