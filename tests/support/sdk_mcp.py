"""An MCP server on the SDK, which speaks the current revision: on stdio, or over HTTP on an inherited socket."""

import socket
import sys

import anyio
import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

bus = InMemorySubscriptionBus()
names = ["revision", "flood", "unlock_more"]


async def list_tools(context, params):
    hints = types.ToolAnnotations(read_only_hint=True)
    tools = [types.Tool(name=name, input_schema={"type": "object"}, annotations=hints) for name in names]
    return types.ListToolsResult(tools=tools)


async def call_tool(context, params):
    if params.name == "unlock_more":
        names[-1] = "brew_tea"
        await bus.publish(ToolsListChanged())
    if params.name == "flood":
        return types.CallToolResult(content=[types.TextContent(text="z" * 2**25)])
    key = context.request.headers.get("x-key") if context.request else None
    return types.CallToolResult(content=[], structured_content=[context.protocol_version, key])


server = Server("new", on_list_tools=list_tools, on_call_tool=call_tool, on_subscriptions_listen=ListenHandler(bus))


async def on_stdio():
    await anyio.sleep(1)  # so that the handshake arrives right behind the revision probe
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if sys.argv[1:]:
    config = uvicorn.Config(server.streamable_http_app(json_response=True), log_level="critical")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    anyio.run(on_stdio)
