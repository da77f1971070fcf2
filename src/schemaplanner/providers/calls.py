"""From a model's tool call, in any provider's shape, back to an endpoint and its own arguments."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Protocol

from schemaplanner.errors import CallError, PlanningError
from schemaplanner.json_codec import decode_json
from schemaplanner.model.bundle import create_input_view
from schemaplanner.model.entries import EntrySequence
from schemaplanner.model.results import Entry, PlanRequest, SearchResult
from schemaplanner.providers.keys import Position
from schemaplanner.providers.names import digest, known_id, may_belong, portable_name

# Where a call sits in OpenAI's tool call, Gemini's part, Bedrock's content block and MCP's request.
_WRAPPERS = ("function", "function_call", "functionCall", "toolUse", "params")


class Planner(Protocol):
    """A `SchemaPlanner` or a `HybridPlanner`."""

    def search(self, request: PlanRequest | str, k: int = ...) -> SearchResult: ...

    def entry(self, name: str) -> Entry: ...

    def entries(self, request: PlanRequest | None = ...) -> EntrySequence: ...

    def sources(self) -> Mapping[str, int]: ...


def resolve_call(call: object, planner: Planner) -> tuple[str, dict[str, Any]]:
    """The endpoint id and the arguments that a model's tool call stands for: `router.call(*resolve_call(...))`.

    `call` is any provider's, as a dict or as its SDK's object. Another process may have made the definition.
    Raises `PlanningError` for a name that no visible endpoint has, and `CallError` for arguments that are no JSON
    object; both messages can go back to the model.
    """
    name = called_name(call)
    entry = find_entry(name, planner)
    if entry is None:
        raise PlanningError(f"no tool is named {name!r:.100}; use a name exactly as it was offered")
    schema, targets = create_input_view(entry.spec)
    try:
        return entry.id, Position([schema], targets).restored(called_arguments(call))
    except RecursionError:
        raise CallError("the arguments are nested too deeply") from None


def find_entry(name: str, planner: Planner) -> Entry | None:
    """The visible endpoint with this portable name."""
    if (endpoint_id := known_id(name)) is not None:
        matching = [endpoint_id]
    else:
        keys = [key for key in planner.sources() if may_belong(name, key)]
        ids = planner.entries(PlanRequest(sources=keys)).ids if keys else ()
        matching = [endpoint_id for endpoint_id in ids if name.endswith(digest(endpoint_id))]
    candidates = []
    with suppress(PlanningError):
        candidates = list(map(planner.entry, matching))
    found = [entry for entry in candidates if portable_name(entry.id) == name]
    if len(found) > 1:
        raise PlanningError(f"{found[0].id!r} and {found[1].id!r} are both exported as {name}; rename one of them")
    return found[0] if found else None


def called_name(call: object) -> str:
    name = field(_unwrapped(call), "name")
    if not isinstance(name, str):
        raise CallError(f"expected one tool call with a name, not {call!r:.80}")
    return name


def called_arguments(call: object) -> Mapping[str, Any]:
    arguments = field(_unwrapped(call), "arguments", "input", "args")
    if isinstance(arguments, str):
        try:
            arguments = decode_json(arguments.strip() or "{}")
        except (ValueError, RecursionError) as error:
            raise CallError(f"the arguments are not valid JSON ({error}); send one JSON object") from error
    if arguments is not None and not isinstance(arguments, Mapping):
        raise CallError(f"the arguments must be a JSON object, not {arguments!r:.80}")
    return arguments or {}


def field(message: object, *names: str) -> Any:
    """The first of these fields that is set, in a dict or in an SDK's object."""
    values = (message.get(name) if isinstance(message, Mapping) else getattr(message, name, None) for name in names)
    return next((value for value in values if value is not None), None)


def _unwrapped(call: object) -> object:
    return field(call, *_WRAPPERS) or call
