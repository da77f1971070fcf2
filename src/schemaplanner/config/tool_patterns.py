"""Matching of MCP tool names against the patterns in a config file."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct

Action = Literal["allow", "ask_for_writes", "ask", "deny"]
Rule = tuple[str, Action]

_SEPARATOR = re.compile(r"[^A-Za-z0-9_*?-]")


class ToolRules(Struct, frozen=True):
    """An ordered list of a client's permission rules. The last rule that matches a tool applies."""

    rules: Sequence[Rule]
    prefixes: Sequence[str] = ("",)
    """What the client puts before a tool's name, such as `mcp__github__`. Patterns match the prefixed name."""

    def get_action(self, tool_name: str) -> Action:
        """Return the action for `tool_name`, or `allow` if no rule matches."""
        for pattern, action in reversed(self.rules):
            if any(match_qualified_name(pattern, prefix + tool_name, action != "allow") for prefix in self.prefixes):
                return action
        return "allow"


def match_wildcard(pattern: str, name: str) -> bool:
    """Return whether `pattern` matches all of `name`. Only `*` and `?` are special, since names may hold brackets."""
    return fnmatchcase(name, pattern.replace("[", "[[]"))


def match_allow_pattern(pattern: str, server_name: str, tool_name: str) -> bool:
    """Return whether `pattern` matches `tool_name`, as written or without a leading `server_name` qualifier."""
    server = re.escape(server_name)
    unqualified = re.sub(rf"^(?:(?:mcp__)?{server}(?:__|[./:])|mcp_{server}_)", "", pattern)
    return match_wildcard(pattern, tool_name) or (bool(server_name) and match_wildcard(unqualified, tool_name))


def match_deny_pattern(pattern: str, server_name: str, tool_name: str) -> bool:
    """Like `match_allow_pattern`, but ignore case, and also accept the ambiguous qualifier in `server_tool`."""
    pattern, server_name, tool_name = pattern.casefold(), server_name.casefold(), tool_name.casefold()
    return pattern == f"{server_name}_{tool_name}" or match_allow_pattern(pattern, server_name, tool_name)


def match_qualified_name(pattern: str, name: str, ignore_case: bool) -> bool:
    """Match after replacing punctuation with `_` on both sides, as clients do when they name a tool for a model."""
    pattern, name = _SEPARATOR.sub("_", pattern), _SEPARATOR.sub("_", name)
    return match_wildcard(pattern.lower(), name.lower()) if ignore_case else match_wildcard(pattern, name)
