import asyncio

from fastmcp import Client, FastMCP

from schemaplanner.integrations.fastmcp import tool_search


def test_a_client_finds_a_tool_calls_it_and_sees_changes(functions, builds):
    server = FastMCP("shop", tools=functions)
    server.add_transform(tool_search(k=1, planner=builds))

    async def session():
        async with Client(server) as client:

            async def found(query):
                result = await client.call_tool("search_tools", {"query": query})
                return [tool["name"] for tool in result.structured_content["result"]]

            assert [tool.name for tool in await client.list_tools()] == ["search_tools", "call_tool"]
            assert await found("cancel deliveries") == ["cancel_delivery"]
            result = await client.call_tool("call_tool", {"name": "cancel_delivery", "arguments": {"delivery_id": 7}})
            assert result.content[0].text == "stopped 7"
            assert await found("postcode") == ["outlook"]
            assert len(builds) == 1

            server.disable(names={"outlook"})
            assert "outlook" not in await found("postcode")

    asyncio.run(session())
