"""Answers to the client-side tool search of Anthropic's Messages API and OpenAI's Responses API."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from schemaplanner.errors import CallError, PlanningError
from schemaplanner.formatting import format_name_list
from schemaplanner.model.results import Hit
from schemaplanner.providers.calls import Planner, called_arguments, field, find_entry
from schemaplanner.providers.definitions import MAX_BYTES, tool_definitions
from schemaplanner.providers.names import portable_name

_NAME = "search_tools"  # no endpoint's portable name: those hold `__` or a digest


class ToolSearch:
    """Lets a model load the tools that it needs. It keeps no state, so one serves any number of conversations."""

    def __init__(
        self,
        planner: Planner,
        provider: Literal["anthropic", "openai-responses"],
        *,
        k: int = 5,
        max_bytes: int = MAX_BYTES,
    ) -> None:
        if provider not in ("anthropic", "openai-responses"):
            raise PlanningError(f"{provider!r} has no client-side tool search; use anthropic or openai-responses")
        self._planner, self._provider, self._k, self._max_bytes = planner, provider, k, max_bytes

    def tools(self, messages: Iterable[object] = ()) -> list[dict[str, Any]]:
        """The `tools` of the next request. Anthropic needs a definition of each tool that `messages` refer to."""
        text = f"Find tools by what they do, and load them so that you can call them. {self._sources()}"
        query = {"type": "string", "description": "One action and its object, such as 'list open invoices'."}
        schema = {
            "type": "object",
            "properties": {"query": query},
            "required": ["query"],
            "additionalProperties": False,
        }
        if self._provider != "anthropic":
            return [{"type": "tool_search", "execution": "client", "description": text, "parameters": schema}]
        found = [{**self._definition(name), "defer_loading": True} for name in dict.fromkeys(_references(messages))]
        return [{"name": _NAME, "description": text, "input_schema": schema}, *found]

    def answer(self, call: object) -> dict[str, Any] | None:
        """The reply to a block or item of the model's output if that is a search, and otherwise None."""
        if self._provider == "anthropic":
            return self._result(call) if (field(call, "type"), field(call, "name")) == ("tool_use", _NAME) else None
        if field(call, "type") == "tool_search_call" and field(call, "execution") != "server":
            return self._output(call)
        return None

    def _result(self, call: object) -> dict[str, Any]:
        result = {"type": "tool_result", "tool_use_id": field(call, "id")}
        try:
            references = [{"type": "tool_reference", "tool_name": portable_name(hit.id)} for hit in self._hits(call)]
        except (CallError, PlanningError) as error:
            return {**result, "content": str(error), "is_error": True}
        return {**result, "content": references or f"No tool matches; try other words. {self._sources()}"}

    def _output(self, call: object) -> dict[str, Any]:
        try:
            definitions = tool_definitions(self._hits(call), self._provider, max_bytes=self._max_bytes)
        except CallError, PlanningError:
            definitions = []  # the item has no place for a message
        return {
            "type": "tool_search_output",
            "execution": "client",
            "call_id": field(call, "call_id"),
            "status": "completed",
            "tools": [{**definition, "defer_loading": True} for definition in definitions],
        }

    def _hits(self, call: object) -> Sequence[Hit]:
        query = called_arguments(call).get("query")
        if not isinstance(query, str):
            raise CallError('give the words to search for as "query"')
        return self._planner.search(query, self._k).hits

    def _definition(self, name: str) -> dict[str, Any]:
        if entry := find_entry(name, self._planner):
            return tool_definitions([entry], self._provider, max_bytes=self._max_bytes)[0]
        # A reference without a definition would fail every later request of the conversation.
        return {"name": name, "description": "No longer available.", "input_schema": {"type": "object"}}

    def _sources(self) -> str:
        return f"The sources are: {format_name_list(self._planner.sources(), 40)}."


def _references(blocks: Iterable[object]) -> Iterator[str]:
    for block in blocks:
        if field(block, "type") == "tool_reference":
            yield field(block, "tool_name")
        elif isinstance(content := field(block, "content"), list | tuple):
            yield from _references(content)
