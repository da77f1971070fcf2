"""The gateway's four tools for an agent of the OpenAI Agents SDK, whose runner takes no client-side tool search."""

from functools import partial
from typing import Any

from schemaplanner.errors import require_extra
from schemaplanner.gateway.toolbox import Toolbox
from schemaplanner.router import Router

with require_extra("openai-agents"):
    from agents import FunctionTool, Tool, ToolOutputImage, ToolOutputText


def gateway_tools(router: Router, **options: Any) -> list[Tool]:
    """Tools that search, describe and call the router's endpoints, under its policy. `options` are the gateway's."""
    toolbox = Toolbox(router, **options)
    # A strict schema cannot hold the free-form arguments of a call.
    return [
        FunctionTool(
            tool["name"],
            tool["description"],
            tool["inputSchema"],
            partial(_invoke, toolbox, tool["name"]),
            strict_json_schema=False,
        )
        for tool in toolbox.definitions
    ]


async def _invoke(
    toolbox: Toolbox, name: str, _: object, arguments: str
) -> str | list[ToolOutputText | ToolOutputImage]:
    reply = await toolbox.dispatch(name, arguments)
    text = f"Error: {reply.text}" if reply.is_error else reply.text
    images = [
        ToolOutputImage(image_url=f"data:{media.type};base64,{media.base64}")
        for media in reply.media
        if media.type in ("image/png", "image/jpeg", "image/gif", "image/webp")
    ]
    return [ToolOutputText(text=text), *images] if images else text
