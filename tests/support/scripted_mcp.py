"""An MCP server without the SDK, whose every byte a test controls. As a script it serves stdio.

Usage: scripted_mcp.py [JSON], where the JSON object holds the initial `settings`.
"""

import base64
import json
import os
import queue
import select
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

READ, WRITE = {"readOnlyHint": True}, {"destructiveHint": True}
TOOL_HINTS = {"echo": READ, "emit": READ, "configure": READ, "get_log": READ, "flood": READ, "emit_write": WRITE}


class ScriptedServer:
    """The tools:

    - `echo` returns its arguments as structured content, with the bytes that it received.
    - `emit` and `emit_write` sleep for `delay`, then answer with the base64 `output`, in which `@ID@` stands for the
      request's id. Over HTTP they also take `status` and `content_type`.
    - `configure` updates the settings, and with `notify` announces a changed tool list.
    - `get_log` returns the methods and tool names received so far. `flood` sends notifications for `seconds`.

    The settings: `modern`, `ttl_ms`, `extra_tools`, `list_failures`, `listen_failures`, `rejects_notifications`.
    """

    def __init__(self, **settings):
        self.settings = {"extra_tools": [], "list_failures": 0, "listen_failures": 0, **settings}
        self.log = []
        self.send_notification = None

    def handle(self, line, send):
        """Answer the message `line` by calling `send(body, status, content_type)`."""
        message = json.loads(line)
        method, params = message.get("method"), message.get("params", {})
        self.log.append(params["name"] if method == "tools/call" else method)

        def send_result(result_json):
            send(b'{"result":%s,"jsonrpc":"2.0","id":%s}' % (result_json.encode(), request_id))

        def send_error(code, text):
            send(
                json.dumps(
                    {"jsonrpc": "2.0", "id": message.get("id"), "error": {"code": code, "message": text}}
                ).encode()
            )

        request_id = json.dumps(message.get("id")).encode()
        capabilities = {"tools": {"listChanged": self.settings.get("list_changed", True)}}
        cache_hints = {
            "resultType": "complete",
            "ttlMs": self.settings.get("ttl_ms", 3_600_000),
            "cacheScope": "private",
        }
        if "id" not in message:
            if self.settings.get("rejects_notifications"):
                send_error(-32601, "unknown notification")
        elif method == "server/discover" and self.settings.get("modern"):
            send_result(json.dumps({"supportedVersions": ["2026-07-28"], "capabilities": capabilities, **cache_hints}))
        elif method == "initialize":
            server_info = {"name": "scripted", "version": "1"}
            send_result(
                json.dumps({"protocolVersion": "2025-11-25", "capabilities": capabilities, "serverInfo": server_info})
            )
        elif method in ("tools/list", "subscriptions/listen") and self._consume_failure(method):
            send_error(-32603, "try later")
        elif method == "tools/list":
            time.sleep(self.settings.get("list_delay", 0))
            schema = {"type": "object", "additionalProperties": True}
            tools = [{"name": name, "annotations": hints} for name, hints in TOOL_HINTS.items()]
            tools = [{"inputSchema": schema, **tool} for tool in (*tools, *self.settings["extra_tools"])]
            send_result(json.dumps({"tools": tools, **(cache_hints if self.settings.get("modern") else {})}))
        elif method == "subscriptions/listen":
            meta = {"io.modelcontextprotocol/subscriptionId": message["id"]}
            self._notify("subscriptions/acknowledged", {"_meta": meta, "notifications": params["notifications"]})
        elif method == "tools/call":
            self._call_tool(params["name"], params["arguments"], line, request_id, send, send_result)
        else:
            send_error(-32601, "Method not found")

    def _call_tool(self, name, arguments, line, request_id, send, send_result):
        if name == "echo":
            text = line.decode()
            start = text.index('"arguments":') + len('"arguments":')
            arguments_json = text[start : json.JSONDecoder().raw_decode(text, start)[1]]
            send_result(f'{{"content":[],"structuredContent":{arguments_json}}}')
        elif name.startswith("emit"):
            time.sleep(arguments.get("delay", 0))
            body = base64.b64decode(arguments["output"]).replace(b"@ID@", request_id)
            send(body, arguments.get("status", 200), arguments.get("content_type"))
        else:
            if name == "configure":
                self.settings.update(arguments)
                if arguments.get("notify"):
                    self._notify("tools/list_changed", {})
            deadline = time.monotonic() + (arguments["seconds"] if name == "flood" else 0)
            while time.monotonic() < deadline:
                self._notify(arguments["method"], {"level": "info", "data": "x" * 100}, count=500)
            text = json.dumps(self.log) if name == "get_log" else f"ran {name}"
            send_result(json.dumps({"content": [{"type": "text", "text": text}]}))

    def _consume_failure(self, method):
        key = "list_failures" if method == "tools/list" else "listen_failures"
        self.settings[key] -= 1
        return self.settings[key] >= 0

    def _notify(self, method, params, count=1):
        line = json.dumps({"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params}).encode()
        self.send_notification(b"\n".join(count * [line]))


class ScriptedHttpHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        if self.server.mode != "sse":
            return self.send_body(b"", 405)
        self.close_connection = True
        with suppress(ConnectionError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
            self.wfile.write(b"event: endpoint\ndata: /messages\n\n")
            while not select.select([self.connection], [], [], 0)[0]:
                with suppress(queue.Empty):
                    self.wfile.write(b"data: %s\n\n" % self.server.events.get(timeout=0.05))
        return None

    def do_DELETE(self):
        self.send_body(b"", 200)

    def do_POST(self):
        server, line = self.server, self.rfile.read(int(self.headers["content-length"]))
        server.request_headers.append(self.headers)
        session_id = self.headers["mcp-session-id"]
        if self.path.endswith("/"):
            self.wfile.write(b"HTTP/1.1 307 Moved\r\nLocation: /events\r\nContent-Length: 0\r\n\r\n")
            return None
        if b"notifications/cancelled" in line and server.drops_cancellations:
            time.sleep(server.drops_cancellations)
            self.close_connection = True
            return None
        if server.mode == "sse" and self.path != "/messages":
            return self.send_body(b"", 405)
        if session_id and session_id not in server.session_ids:
            return self.send_body(b"", server.lost_session_status)
        if b'"initialize"' in line:
            server.session_ids.append(f"session-{len(server.request_headers)}")
        if b'"id"' not in line:
            server.scripted.log.append(json.loads(line)["method"])
            return self.send_body(b"", server.notification_status)
        server.scripted.handle(line, self.send_response_message)
        return None

    def send_response_message(self, body, status=200, content_type=None):
        if self.server.mode == "sse" and status == 200:
            self.server.events.put(body)
            self.send_body(b"", 202)
        elif self.server.mode == "stream" and status == 200 and not content_type:
            self.send_body(b"data: %s\n\n" % body, status, "text/event-stream")
        else:
            self.send_body(body, status, content_type or "application/json")

    def send_body(self, body, status, content_type="text/plain"):
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", len(body))
            if self.server.session_ids and self.server.mode != "sse":
                self.send_header("Mcp-Session-Id", self.server.session_ids[-1])
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class ScriptedHttpServer(ThreadingHTTPServer):
    """`mode` is `json` or `stream` for the two kinds of Streamable HTTP response, or `sse` for the older transport."""

    def __init__(self, mode="json", **settings):
        super().__init__(("127.0.0.1", 0), ScriptedHttpHandler)
        self.mode, self.scripted = mode, ScriptedServer(**settings)
        self.session_ids, self.request_headers, self.events = [], [], queue.Queue()
        self.lost_session_status, self.notification_status = 404, 202
        self.drops_cancellations = 0  # The seconds after which it closes the connection of a cancellation.
        self.scripted.send_notification = self.events.put
        self.url = f"http://127.0.0.1:{self.server_port}/events"
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


def build_stdio_entry(**settings):
    """Return the config entry that starts this file."""
    return {"command": sys.executable, "args": ["-S", __file__, json.dumps(settings)]}


def build_output(raw_response=None, **members):
    """Return the arguments with which `emit` answers `raw_response`, or a JSON-RPC response with `members`."""
    if raw_response is None:
        raw_response = json.dumps({"jsonrpc": "2.0", "id": "@ID@", **members}).replace('"@ID@"', "@ID@").encode()
    return {"output": base64.b64encode(raw_response).decode()}


def build_text_output(*texts, **members):
    return build_output(result={"content": [{"type": "text", "text": text} for text in texts], **members})


def serve_stdio():
    server, lock = ScriptedServer(**json.loads(sys.argv[1])), threading.Lock()

    def send(body, status=200, content_type=None):
        with lock, suppress(BrokenPipeError):
            sys.stdout.buffer.write(body + b"\n")
            sys.stdout.buffer.flush()

    server.send_notification = send
    for line in sys.stdin.buffer:
        if b'"tools/call"' in line:
            threading.Thread(target=server.handle, args=[line, send], daemon=True).start()
        else:
            server.handle(line, send)
    os._exit(0)


if __name__ == "__main__":
    serve_stdio()
