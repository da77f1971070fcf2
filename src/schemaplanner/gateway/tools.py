"""The gateway's four tools as a model sees them, and the requests that they take."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from schemaplanner.errors import ArgumentError
from schemaplanner.json_codec import decode_json

MAX_HITS = 50


class SearchRequest(Struct, forbid_unknown_fields=True):
    query: str = ""
    source: str | None = None
    limit: Annotated[int, Meta(ge=1)] = 8
    offset: Annotated[int, Meta(ge=0)] = 0


class DescribeRequest(Struct, forbid_unknown_fields=True):
    id: str
    under: str = ""


class CallRequest(Struct, forbid_unknown_fields=True):
    id: str
    arguments: dict[str, Any] | str = {}
    fields: list[str] | str = []


def parse_request[T](value: object, kind: type[T]) -> T:
    """Return the request in `value`, an object or its JSON text. A null stands for an argument that is left out."""
    try:
        if isinstance(value, str | bytes):
            value = decode_json(value) if value.strip() else None
        if isinstance(value, Mapping) and isinstance(kind, type) and issubclass(kind, Struct):
            value = {key: item for key, item in value.items() if item is not None}
            value |= {key: value[key] + 0 for key in ("limit", "offset") if isinstance(value.get(key), float)}
            value = _gather_arguments(value) if kind is CallRequest else value
        return msgspec.convert({} if value is None else value, kind, strict=False)
    except (ValueError, RecursionError) as error:
        takes = f"; this takes {', '.join(names)}" if (names := getattr(kind, "__struct_fields__", ())) else ""
        raise ArgumentError(f"invalid arguments: {error!s:.300}{takes}") from None


def _gather_arguments(request: dict[str, Any]) -> dict[str, Any]:
    """Return a call's `request` with its `arguments`, which models also name otherwise or put beside `id`."""
    own_members = {key: item for key, item in request.items() if key in CallRequest.__struct_fields__ and item != []}
    other_members = {key: item for key, item in request.items() if key not in CallRequest.__struct_fields__}
    if other_members and (own_members.get("arguments") or "id" not in request):
        return request
    match list(other_members.items()):
        case [("args" | "params" | "parameters" | "input", dict() as arguments)]:
            return own_members | {"arguments": arguments}
    return own_members | ({"arguments": other_members} if other_members else {})


def _define_tool(
    name: str, text: str, hints: dict[str, bool], required: list[str], **properties: Any
) -> dict[str, Any]:
    schema = {"type": "object", "properties": properties, "required": required}
    return {"name": name, "description": text, "inputSchema": schema, "annotations": hints}


_LOOKUP_HINTS = {"readOnlyHint": True, "openWorldHint": False}
_ID = {"type": "string", "description": "An id from search_tools."}
_CALL = {
    "id": _ID,
    "arguments": {"type": "object", "description": "As describe_tool shows them.", "additionalProperties": True},
    "fields": {
        "type": "array",
        "items": {"type": "string"},
        "description": 'Dotted paths of the response to keep, such as ["id", "owner.name"]. Arrays need no index.',
    },
}
DEFINITIONS = (
    _define_tool(
        "search_tools",
        "Find tools among all of the user's connected servers and APIs. Search here before concluding that something "
        "cannot be done. Each hit has an id, a summary, an effect and its required arguments. If `confident` is "
        "false, the hits may not fit. An empty query lists the sources, or the tools of one source.",
        _LOOKUP_HINTS,
        [],
        query={"type": "string", "description": 'One action in a few words, such as "list open pull requests".'},
        source={"type": "string", "description": "Only this server or API."},
        limit={"type": "integer", "minimum": 1, "maximum": MAX_HITS, "default": SearchRequest().limit},
        offset={"type": "integer", "minimum": 0, "description": "`next_offset` of the previous page."},
    ),
    _define_tool(
        "describe_tool",
        "Get a tool's description, the JSON Schema of its arguments, and the response fields that can be selected.",
        _LOOKUP_HINTS,
        ["id"],
        id=_ID,
        under={"type": "string", "description": "List only the response fields below this dotted path."},
    ),
    _define_tool(
        "call_read_tool",
        "Run a tool whose effect is `read`; any other is refused. Give `fields` to keep the result small. A long "
        "result is cut, with a note on how to read the rest through this tool.",
        {"readOnlyHint": True},
        ["id"],
        **_CALL,
    ),
    _define_tool(
        "call_write_tool",
        "Run a tool whose effect is `write`, `destructive` or `unknown`. It may change or delete data, and runs only "
        "if the user has allowed it.",
        {"readOnlyHint": False, "destructiveHint": True},
        ["id"],
        **_CALL,
    ),
)
