"""The gateway on standard input and output.

The SDK's default streams cross to a worker thread three times a message, and their blocked reads and writes outlast a
signal.
"""

import asyncio
import os
import select
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from threading import Semaphore, Thread
from typing import Any

import anyio
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from schemaplanner.gateway.server import mask_request
from schemaplanner.json_codec import unmask_numbers

_MAX_QUEUED_LINES = 64


class StdioStreams:
    """Takes the process's standard streams for the protocol. Whatever else is printed goes to standard error."""

    def __init__(self) -> None:
        sys.stdout.flush()
        self._input_fd, self._output_fd = os.dup(0), os.dup(1)
        os.dup2(2, 1)

    async def serve(self, server: Server[Any]) -> None:
        """Run `server` until the client closes its end."""
        streams: Any = self
        async with stdio_server(streams, streams) as (read_stream, write_stream):
            await server.run(read_stream, write_stream, server.create_initialization_options())

    async def __aiter__(self) -> AsyncIterator[str]:
        loop, lines, free_slots = asyncio.get_running_loop(), asyncio.Queue[bytes](), Semaphore(_MAX_QUEUED_LINES)

        def read_lines() -> None:
            with suppress(RuntimeError), open(self._input_fd, "rb") as stream:  # The loop may have closed.
                for line in stream:
                    free_slots.acquire()
                    loop.call_soon_threadsafe(lines.put_nowait, mask_request(line))
                loop.call_soon_threadsafe(lines.put_nowait, b"")

        Thread(target=read_lines, daemon=True).start()
        while line := await lines.get():
            free_slots.release()
            yield line.decode(errors="surrogateescape")  # The SDK answers invalid UTF-8 with a parse error.

    async def write(self, text: str) -> None:
        unsent = memoryview(unmask_numbers(text.encode()))
        with suppress(ConnectionError):  # The client has gone, and the end of the input follows.
            while unsent:
                unsent = unsent[os.write(self._output_fd, unsent[: await self._wait_for_capacity() or None]) :]

    async def flush(self) -> None:
        """Do nothing, since nothing is buffered."""

    async def _wait_for_capacity(self) -> int:
        """Return how many bytes can be written without blocking, or 0 on Windows, where a pipe cannot be polled."""
        if sys.platform == "win32":
            return 0
        if not select.select([], [self._output_fd], [], 0)[1]:
            await anyio.wait_writable(self._output_fd)
        return select.PIPE_BUF
