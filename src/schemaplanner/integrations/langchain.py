"""The tool search of a LangChain or LangGraph agent."""

from collections.abc import Callable, Sequence
from typing import Any

from schemaplanner.errors import require_extra
from schemaplanner.integrations.finder import Facts, Finder, Wrapper

with require_extra("langchain"):
    from langchain.agents.middleware.tool_search import SearchHit, ToolSearchMiddleware
    from langchain_core.tools import BaseTool
    from langchain_core.utils.function_calling import convert_to_openai_tool


class Retriever:
    """A `ToolRetriever` that gives the best `k` tools. A graph of your own can call `retrieve` from any node."""

    def __init__(self, k: int = 5, planner: Wrapper | None = None) -> None:
        self._k = k
        self._finder = Finder(_facts, planner, _schema)

    def retrieve(self, query: str, tools: Sequence[BaseTool], runtime: object = None) -> list[SearchHit]:
        return [SearchHit(tool) for tool in self._finder.find(query, tools, self._k)]


def tool_search(
    tools: Sequence[BaseTool | Callable[..., Any] | str], *, k: int = 5, planner: Wrapper | None = None, **options: Any
) -> ToolSearchMiddleware[Any, Any]:
    """Middleware that hides these of an agent's tools until a search finds them. `options` are the middleware's."""
    names = [tool if isinstance(tool, str | BaseTool) else tool.__name__ for tool in tools]
    return ToolSearchMiddleware(retriever=Retriever(k, planner), searchable_tools=names, **options)


def _facts(tool: BaseTool) -> Facts:
    match tool.metadata:
        case {"mcp": {"server": {"name": str(server)} | str(server)}}:
            return Facts(tool.name, tool.description, tool.args_schema, source=server)
    return Facts(tool.name, tool.description, tool.args_schema)


def _schema(tool: BaseTool) -> dict[str, Any]:
    schema: dict[str, Any] = convert_to_openai_tool(tool)["function"].get("parameters", {})
    return schema
