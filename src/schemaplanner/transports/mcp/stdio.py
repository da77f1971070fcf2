"""An MCP server as a child process.

The SDK's stdio transport reads lines of any length, does not say why a server ended, and leaves the children of a
server that exits by itself.
"""

import asyncio
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp.types import METHOD_NOT_FOUND, jsonrpc_message_adapter

from schemaplanner.config.connections import McpServer
from schemaplanner.errors import UnavailableError
from schemaplanner.json_codec import encode_json
from schemaplanner.model.calls import MAX_RESPONSE_BYTES, RESPONSE_TOO_LARGE
from schemaplanner.transports.mcp.exchanges import (
    Exchange,
    ExchangeTable,
    MalformedResponseError,
    RequestId,
    parse_message,
)

_SHUTDOWN_GRACE_SECONDS = 0.75  # Twice this stays below the two seconds that MCP clients give the gateway itself.
_FINAL_OUTPUT_SECONDS = 0.05
_DISCOVER_TIMEOUT_SECONDS = 1.0
_UNATTRIBUTED_OUTPUT_SECONDS = 0.5
_STDERR_TAIL_BYTES = 8000
_MAX_QUEUED_LINES = 256
_LINES_PER_CHECKPOINT = 64
_INHERITED_VARIABLE = re.compile(
    r"LANG|LC_ALL|TZ|TMPDIR|SSL_CERT_(?:FILE|DIR)|NODE_EXTRA_CA_CERTS|REQUESTS_CA_BUNDLE|(?i:(?:https?|all|no)_proxy)"
)
_MALFORMED_RESPONSE = re.compile(rb"""(?s)(?!.*?["']method["']\s*:)(?=.*?["']jsonrpc["']\s*:)\s*\{""")
_RESPONSE_ID = re.compile(rb"""\s*\{(?:\s*["']jsonrpc["'][^,]*,)?\s*["']id["']\s*:\s*["']?(?!null)([\w-]+)""")


def build_environment(server: McpServer) -> dict[str, str]:
    """Return the variables of `server`, and of ours only those that `npx` or `uvx` needs on this machine."""
    inherited = {name: value for name, value in os.environ.items() if _INHERITED_VARIABLE.fullmatch(name)}
    return get_default_environment() | inherited | dict(server.env)


class StdioConnection(
    asyncio.SubprocessProtocol, ObjectReceiveStream[SessionMessage], ObjectSendStream[SessionMessage]
):
    """Both streams of the SDK's client. `on_end` is called with the reason before any pending request fails."""

    def __init__(
        self, server: McpServer, exchanges: ExchangeTable, on_end: Callable[[str], None], limits_discover: bool
    ) -> None:
        self.discover_timed_out = False
        self.has_exited = False
        """Whether the process ended by itself."""
        self.stderr_tail = b""
        self._server, self._exchanges, self._on_end = server, exchanges, on_end
        self._limits_discover = limits_discover
        self._discover_timer: asyncio.TimerHandle | None = None
        self._partial_line = bytearray()
        self._lines: deque[bytes] = deque()
        self._line_count = 0
        self._unanswered_notification_count = 0
        self._unattributed_output: tuple[bytes, list[Exchange]] | None = None
        self._has_ended = False
        self._output_event = asyncio.Event()
        self._exit_event = asyncio.Event()

    @asynccontextmanager
    async def open_streams(self) -> AsyncIterator[tuple[Any, Any]]:
        server, environment = self._server, build_environment(self._server)
        # Windows finds `npx.cmd` only by its whole name.
        command = sys.platform == "win32" and shutil.which(server.command, path=environment.get("PATH"))
        try:
            with anyio.CancelScope(shield=True):
                self._process, _ = await asyncio.get_running_loop().subprocess_exec(
                    lambda: self,
                    command or server.command,
                    *server.args,
                    env=environment,
                    cwd=server.cwd,
                    start_new_session=True,
                )
        except OSError as error:
            raise UnavailableError(f"cannot start it: {error.filename or server.command}: {error.strerror}") from None
        try:
            yield self, self
        finally:
            with anyio.CancelScope(shield=True):
                await self._stop_process()

    async def send(self, item: SessionMessage) -> None:
        message = item.message.model_dump(by_alias=True, mode="json", exclude_unset=True)
        if self._discover_timer:
            self._discover_timer.cancel()
        elif self._limits_discover and message.get("method") == "server/discover":
            loop = asyncio.get_running_loop()
            self._discover_timer = loop.call_later(_DISCOVER_TIMEOUT_SECONDS, self._reject_discover, message["id"])
        stdin = self._get_pipe(0)
        if stdin.get_write_buffer_size() > MAX_RESPONSE_BYTES:
            self._end("the server does not read its input")
        if self._has_ended:
            raise anyio.ClosedResourceError
        if stdin.is_closing():  # The request fails, with the exit code, when the process has ended.
            return
        self._unanswered_notification_count += "id" not in message
        stdin.write(self._exchanges.encode_message(message)[0] + b"\n")

    async def receive(self) -> SessionMessage:
        while True:
            while not self._lines:
                if self._has_ended:
                    raise anyio.EndOfStream
                self._get_pipe(1).resume_reading()
                self._output_event.clear()
                await self._output_event.wait()
            self._line_count += 1
            if self._line_count % _LINES_PER_CHECKPOINT == 0:  # A flood must not keep other servers' calls waiting.
                await asyncio.sleep(0)
            with suppress(ValueError, RecursionError):  # Servers do print other things among their messages.
                if message := await self._route_line(self._lines.popleft()):
                    return SessionMessage(jsonrpc_message_adapter.validate_python(message, by_name=False))

    async def aclose(self) -> None:
        self._get_pipe(0).close()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.stderr_tail = (self.stderr_tail + data)[-_STDERR_TAIL_BYTES:]
        elif self._has_ended:
            return
        elif len(self._partial_line) + len(data.partition(b"\n")[0]) > MAX_RESPONSE_BYTES:
            self._partial_line.clear()
            self._end(RESPONSE_TOO_LARGE)
        elif b"\n" in data:
            *lines, remainder = data.split(b"\n")
            lines[0] = bytes(self._partial_line) + lines[0]
            self._partial_line[:] = remainder
            self._lines += lines
            if len(self._lines) > _MAX_QUEUED_LINES:
                self._get_pipe(1).pause_reading()
            self._output_event.set()
        else:
            self._partial_line += data

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.pipe_data_received(fd, b"\n")  # The last response may lack its newline.
        if fd != 2:  # An exit code is the better reason, if one follows.
            asyncio.get_running_loop().call_later(_SHUTDOWN_GRACE_SECONDS, self._end)

    def process_exited(self) -> None:
        self._exit_event.set()
        asyncio.get_running_loop().call_later(_FINAL_OUTPUT_SECONDS, self._end)

    def _get_pipe(self, fd: int) -> Any:
        return self._process.get_pipe_transport(fd)

    async def _route_line(self, line: bytes) -> dict[str, Any] | None:
        message = await parse_message(line)
        if message and (message.id is not None or message.method):
            if message.is_response:
                self._unanswered_notification_count = 0
                if self._unattributed_output:
                    asyncio.get_running_loop().call_soon(self._attribute_output)
            return self._exchanges.route_message(message)
        if message and self._unanswered_notification_count:  # Some servers reply to a notification with an error.
            self._unanswered_notification_count -= 1
        elif (message and message.has_error) or _MALFORMED_RESPONSE.match(line[:200] + line[-200:]):
            match = _RESPONSE_ID.match(line[:200])
            candidates = (
                [self._exchanges.find_exchange(match[1].decode())] if match else self._exchanges.pending.values()
            )
            if not self._unattributed_output:
                asyncio.get_running_loop().call_later(_UNATTRIBUTED_OUTPUT_SECONDS, self._attribute_output, True)
            self._unattributed_output = line, list(filter(None, candidates))
        return None

    def _attribute_output(self, is_due: bool = False) -> None:
        """Fail the request that an unreadable or id-less response belongs to, once it is the only candidate left."""
        if self._unattributed_output is None:
            return
        line, candidates = self._unattributed_output
        unanswered = [exchange for exchange in candidates if exchange.response is None and exchange.failure is None]
        if len(unanswered) == 1 and (is_due or len(candidates) > 1):
            unanswered.pop().fail(MalformedResponseError(line))
        if not unanswered:
            self._unattributed_output = None

    def _reject_discover(self, request_id: RequestId) -> None:
        """Older servers leave `server/discover` unanswered, and the SDK would wait ten seconds before its handshake."""
        self.discover_timed_out = True
        self._lines.append(encode_json({"id": request_id, "error": {"code": METHOD_NOT_FOUND, "message": "no answer"}}))
        self._output_event.set()

    def _end(self, reason: str = "") -> None:
        match self._process.get_returncode():
            case None:
                default_reason = "the server closed its pipes"
            case exit_code if exit_code < 0:
                default_reason = f"the server was killed by signal {-exit_code}"
            case exit_code:
                default_reason = f"the server exited with code {exit_code}"
        if not self._has_ended:
            self._has_ended, self.has_exited = True, not reason
            self._on_end(reason or default_reason)
            self._output_event.set()

    async def _stop_process(self) -> None:
        """Close its input, then terminate, then kill. Its whole group ends, even if the server itself already has."""
        self._has_ended = True
        try:
            self._get_pipe(0).close()
            self._get_pipe(1).resume_reading()
            await self._wait_for_exit()
            self._signal_group("SIGTERM")
            await self._wait_for_exit()
        finally:
            self._signal_group("SIGKILL")
            await self._wait_for_exit()
            self._process.close()

    async def _wait_for_exit(self) -> None:
        with anyio.move_on_after(_SHUTDOWN_GRACE_SECONDS):
            await self._exit_event.wait()

    def _signal_group(self, signal_name: str) -> None:
        if sys.platform == "win32":
            if not self._exit_event.is_set():
                subprocess.run(["taskkill", "/F", "/T", "/PID", str(self._process.get_pid())], capture_output=True)
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.get_pid(), getattr(signal, signal_name))
