"""The tool search of a FastMCP server."""

from collections.abc import Sequence
from typing import Annotated, Any

from anyio import to_thread

from schemaplanner.errors import require_extra
from schemaplanner.integrations.finder import Facts, Finder, Wrapper

with require_extra("fastmcp"):
    from fastmcp import Context
    from fastmcp.server.transforms.search.base import BaseSearchTransform
    from fastmcp.tools import Tool


def tool_search(*, k: int = 5, planner: Wrapper | None = None, **options: Any) -> BaseSearchTransform:
    """A transform that lists `search_tools` and `call_tool` in place of a server's tools. `options` are FastMCP's."""
    return _Transform(Finder(_facts, planner), max_results=k, **options)


class _Transform(BaseSearchTransform):
    def __init__(self, finder: Finder[Tool], **options: Any) -> None:
        super().__init__(**options)
        self._finder = finder

    def _make_search_tool(self) -> Tool:
        async def search(query: Annotated[str, "What you want to do"], ctx: Context) -> str | list[dict[str, Any]]:
            """Find tools by what they do. Gives their definitions, best first."""
            found = await self._search(await self._get_visible_tools(ctx), query)
            shown: str | list[dict[str, Any]] = await self._render_results(found)
            return shown

        return Tool.from_function(search, name=self._search_tool_name)

    async def _search(self, tools: Sequence[Tool], query: str) -> Sequence[Tool]:
        return await to_thread.run_sync(self._finder.find, query, tools, self._max_results)


def _facts(tool: Tool) -> Facts:
    return Facts(tool.name, tool.description, tool.parameters, tool.output_schema)
