"""Tool definitions for model providers, and the way back from their tool calls."""

from schemaplanner.providers.calls import resolve_call
from schemaplanner.providers.definitions import tool_definitions
from schemaplanner.providers.names import portable_name
from schemaplanner.providers.search import ToolSearch

__all__ = ["ToolSearch", "portable_name", "resolve_call", "tool_definitions"]
