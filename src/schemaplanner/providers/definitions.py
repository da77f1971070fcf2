"""Endpoints as tool definitions, in the shape that each provider's SDK takes."""

from collections.abc import Callable, Iterable
from typing import Any

from schemaplanner.errors import PlanningError
from schemaplanner.formatting import format_name_list
from schemaplanner.model.prose import format_description, format_route
from schemaplanner.model.results import Entry, Hit, SearchResult
from schemaplanner.providers.dialects import ANTHROPIC, GEMINI, OPENAI, Dialect
from schemaplanner.providers.names import portable_name
from schemaplanner.providers.schemas import shortened

MAX_BYTES = 8_000
_MIN_BYTES = 100
_MAX_DESCRIPTION = 1_024

_Json = dict[str, Any]

_ANNOTATIONS: dict[str, _Json] = {
    "read": {"readOnlyHint": True},
    "write": {"readOnlyHint": False, "destructiveHint": False},
    "destructive": {"readOnlyHint": False, "destructiveHint": True},
}

# Each provider's dialect, and where a tool's name and description, and its schema, go. Bedrock and MCP clients hand
# definitions on to Claude, among other models, so they get Anthropic's keys.
_PROVIDERS: dict[str, tuple[Dialect, Callable[[_Json, _Json], _Json]]] = {
    "openai": (OPENAI, lambda head, schema: {"type": "function", "function": {**head, "parameters": schema}}),
    # The Responses API is strict unless told otherwise, which would make every optional argument required.
    "openai-responses": (
        OPENAI,
        lambda head, schema: {"type": "function", **head, "parameters": schema, "strict": False},
    ),
    "anthropic": (ANTHROPIC, lambda head, schema: {**head, "input_schema": schema}),
    "gemini": (GEMINI, lambda head, schema: {**head, "parameters_json_schema": schema}),
    "bedrock": (ANTHROPIC, lambda head, schema: {"toolSpec": {**head, "inputSchema": {"json": schema}}}),
    "mcp": (ANTHROPIC, lambda head, schema: {**head, "inputSchema": schema}),
}


def tool_definitions(
    hits: SearchResult | Iterable[Hit | Entry], provider: str, *, max_bytes: int = MAX_BYTES
) -> list[_Json]:
    """One tool definition for each hit, in order. `resolve_call` turns a model's call of one back.

    `provider` is `openai` (Chat Completions), `openai-responses`, `anthropic`, `gemini`, `bedrock` or `mcp`.
    Each schema of arguments takes at most `max_bytes` as compact JSON.
    """
    if provider not in _PROVIDERS:
        raise PlanningError(f"unknown provider {provider!r}; use one of {format_name_list(_PROVIDERS)}")
    if max_bytes < _MIN_BYTES:
        raise PlanningError(f"max_bytes is {max_bytes}, which leaves no room for arguments; give {_MIN_BYTES} or more")
    dialect, shaped = _PROVIDERS[provider]
    definitions = []
    for hit in hits.hits if isinstance(hits, SearchResult) else hits:
        head: _Json = {"name": portable_name(hit.id), "description": _description(hit)}
        if provider == "mcp" and hit.spec.effect in _ANNOTATIONS:
            head["annotations"] = dict(_ANNOTATIONS[hit.spec.effect])
        definitions.append(shaped(head, dialect.arguments(hit.spec, max_bytes)))
    return definitions


def _description(hit: Hit | Entry) -> str:
    """Never empty, which Bedrock refuses."""
    spec = hit.spec
    text = format_description(spec) or format_route(spec) or hit.id
    return shortened(f"Deprecated. {text}" if spec.deprecated else text, _MAX_DESCRIPTION)
