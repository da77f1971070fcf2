"""The tool search of a Pydantic AI agent."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from anyio import to_thread

from schemaplanner.errors import require_extra
from schemaplanner.integrations.finder import Facts, Finder, Wrapper

with require_extra("pydantic-ai"):
    from pydantic_ai import RunContext, ToolDefinition
    from pydantic_ai.capabilities import ToolSearch
    from pydantic_ai.tools import ToolSelector


def tool_search(
    tools: ToolSelector[Any] | None = "all", *, k: int = 5, planner: Wrapper | None = None, **options: Any
) -> ToolSearch[Any]:
    """A capability that hides the selected tools until a search finds them. `options` are those of `ToolSearch`."""
    finder = Finder(_facts, planner)

    async def search(_: RunContext[Any], queries: Sequence[str], offered: Sequence[ToolDefinition]) -> list[str]:
        rankings = [await to_thread.run_sync(finder.find, query, offered, k) for query in queries]
        # The queries take turns, so that each has its best tool among the first.
        return list(dict.fromkeys(tool.name for rank in zip_longest(*rankings) for tool in rank if tool))

    return ToolSearch(strategy=search, tools=tools, max_results=k, **options)


def _facts(tool: ToolDefinition) -> Facts:
    return Facts(tool.name, tool.description, tool.parameters_json_schema, tool.return_schema)
