"""Servers for the call and gateway benchmarks: `http DESCRIPTOR`, `mcp NAME`, or `fastmcp DOCUMENT LIST...`."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ITEM = {"id": 7, "name": "crate", "owner": {"login": "dock", "id": 1}, "tags": ["a", "b"], "note": "x" * 500}


def build_command(*arguments: str) -> dict[str, Any]:
    """A config entry, or the arguments of `StdioServerParameters`, that runs this module."""
    return {"command": sys.executable, "args": [__file__, *arguments]}


def build_gateway_command(config: Path, *options: str) -> dict[str, Any]:
    return {"command": sys.executable, "args": ["-m", "schemaplanner", "serve", "--config", str(config), *options]}


@contextmanager
def start_http_server() -> Iterator[str]:
    """The URL of a process that answers every request at once, so that a client's own cost shows."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        descriptor = listener.fileno()
        with subprocess.Popen([sys.executable, __file__, "http", str(descriptor)], pass_fds=[descriptor]) as process:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                process.kill()


async def serve_http(descriptor: str) -> None:
    body = json.dumps(ITEM).encode()
    reply = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)

    class Answer(asyncio.Protocol):
        def connection_made(self, transport: Any) -> None:
            self.transport = transport

        def data_received(self, data: bytes) -> None:
            self.transport.write(reply * data.count(b"\r\n\r\n"))

    server = await asyncio.get_running_loop().create_server(Answer, sock=socket.socket(fileno=int(descriptor)))
    await server.serve_forever()


async def serve_mcp(name: str) -> None:
    from mcp.server.mcpserver import MCPServer
    from mcp.types import ToolAnnotations

    server = MCPServer(name, log_level="ERROR")

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    async def echo(text: str) -> dict[str, Any]:
        """Repeat a text."""
        return {"text": text, "server": name, "pid": os.getpid()}

    await server.run_stdio_async()


async def serve_fastmcp(document: str, *lists: str) -> None:
    """FastMCP's BM25 search over an OpenAPI document and some saved tool lists. Nothing is ever called."""
    import httpx2
    from fastmcp import FastMCP
    from fastmcp.server.transforms.search import BM25SearchTransform
    from fastmcp.tools import Tool

    client = httpx2.AsyncClient(base_url="http://127.0.0.1")
    server = FastMCP.from_openapi(json.loads(Path(document).read_bytes()), client=client)
    for path in map(Path, lists):
        for tool in json.loads(path.read_bytes())["tools"]:
            name = f"{path.stem}_{tool['name']}"
            server.add_tool(Tool(name=name, description=tool.get("description"), parameters=tool["inputSchema"]))
    server.add_transform(BM25SearchTransform())
    await server.run_stdio_async(show_banner=False, log_level="ERROR")


if __name__ == "__main__":
    sys.path.pop(0)  # this folder has a `requests` of its own
    asyncio.run({"http": serve_http, "mcp": serve_mcp, "fastmcp": serve_fastmcp}[sys.argv[1]](*sys.argv[2:]))
