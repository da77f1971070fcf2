"""The toolbox as an MCP server."""

import json
import re
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.server.lowlevel import Server
from pydantic import ValidationError

from schemaplanner.gateway.toolbox import Reply, Toolbox
from schemaplanner.json_codec import decode_json, encode_json, exceeds_depth, mask_numbers, unmask_numbers
from schemaplanner.model.calls import Media

_INSTRUCTIONS = (
    "One gateway to the user's servers and APIs. Find a tool with search_tools, read its arguments with describe_tool, "
    "then run it with call_read_tool or call_write_tool."
)
_MAX_STRUCTURED_DEPTH = 150  # The SDKs stop at about 200 levels. Deeper data is still sent as text.
_FRACTION_OR_EXPONENT = re.compile(rb"\d[.eE][-+\d]")


def mcp_server(toolbox: Toolbox, *, masks_numbers: bool = False) -> Server[Any]:
    """Return the server of `toolbox`.

    The SDK rounds numbers. To keep their digits, a transport passes `masks_numbers`, and applies `mask_request` to
    its input and `unmask_numbers` to its output.
    """
    tools = [types.Tool.model_validate(definition) for definition in toolbox.definitions]
    tool_names = [tool.name for tool in tools]

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        # `json` writes NaN, which is then refused. msgspec would write null.
        reply = await toolbox.dispatch(params.name, unmask_numbers(json.dumps(params.arguments).encode()))
        if params.name not in tool_names:
            raise MCPError(types.INVALID_PARAMS, reply.text)
        return _convert_reply(reply, masks_numbers)

    return Server(
        "schemaplanner",
        version=version("schemaplanner"),
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def mask_request(document: bytes) -> bytes:
    """Return the JSON-RPC message `document` with the numbers in a tool call's arguments masked."""
    if _FRACTION_OR_EXPONENT.search(document.replace(b'"2.0"', b"", 1)):
        with suppress(ValueError):  # The SDK reports it.
            match message := decode_json(document):
                case {"method": "tools/call", "params": {"arguments": arguments} as params}:
                    params["arguments"] = mask_numbers(arguments)
                    return encode_json(message)
    return document


def _convert_reply(reply: Reply, masks_numbers: bool) -> types.CallToolResult:
    result = reply.result
    content: list[Any] = [*(types.TextContent(text=part) for part in reply.parts), *map(_convert_media, reply.media)]
    structured_content = result.data if result and result.structured and not result.cuts else None
    if result and result.mcp_result and result.mcp_result["content"]:
        # Nothing was selected or cut, so the server's own blocks go through, followed by any notes.
        with suppress(ValidationError):
            blocks = types.CallToolResult.model_validate({"content": result.mcp_result["content"]}).content
            notes = "\n".join(result.format_notes())
            content = [*blocks, types.TextContent(text=notes)] if notes else blocks
            structured_content = result.mcp_result.get("structuredContent")
    converted = types.CallToolResult(content=content, is_error=reply.is_error)
    if structured_content is not None and not exceeds_depth(structured_content, _MAX_STRUCTURED_DEPTH):
        structured_content = mask_numbers(structured_content) if masks_numbers else structured_content
        is_object = isinstance(structured_content, dict)  # Before revision 2026-07-28 it had to be one.
        converted.structured_content = structured_content if is_object else {"result": structured_content}
    return converted


def _convert_media(media: Media) -> types.ContentBlock:
    if media.kind == "file":
        blob = types.BlobResourceContents(uri="schemaplanner:result", mime_type=media.type, blob=media.base64)
        return types.EmbeddedResource(resource=blob)
    block_type = types.ImageContent if media.kind == "image" else types.AudioContent
    return block_type(data=media.base64, mime_type=media.type)
