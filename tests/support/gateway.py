"""The gateway as a real process, with clients that do not parse its numbers or its text."""

import json
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2

COMMAND = [sys.executable, "-m", "schemaplanner"]
INITIALIZE = {
    "jsonrpc": "2.0",
    "id": 0,
    "method": "initialize",
    "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}},
}
INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}


class Number(str):
    """A JSON number, which compares by its digits."""

    def __eq__(self, other):
        return isinstance(other, Number) and str.__eq__(self, other)

    __hash__ = str.__hash__


def parse_exact(document):
    """Return the value of a JSON `document`, with each number as a `Number`."""
    return json.loads(document, parse_float=Number, parse_int=Number)


def format_exact(value):
    """Return JSON for a `value` that may hold `Number`s."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(key)}:{format_exact(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(format_exact, value)) + "]"
    return value if isinstance(value, Number) else json.dumps(value)


def wait_until(condition, timeout=30):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


def write_config(directory, **entries):
    path = Path(directory, "servers.json")
    path.write_text(json.dumps({"mcpServers": entries}))
    return str(path)


def run_command(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, timeout=120, **options)


class Gateway:
    """A running `schemaplanner serve`. Its log lines collect in `log_lines`."""

    def __init__(self, process):
        self.process, self.log_lines = process, []
        self.log_reader = threading.Thread(target=lambda: self.log_lines.extend(process.stderr), daemon=True)
        self.log_reader.start()
        self.http, self._request_count = None, 0

    def list_events(self, event):
        return [record for record in map(json.loads, list(self.log_lines)) if record["event"] == event]

    def connect(self, over_http):
        if over_http:
            url = wait_until(lambda: self.list_events("listening"))[0]["url"].removesuffix("mcp")
            headers = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
            self.http = httpx2.Client(base_url=url, headers=headers, timeout=60, trust_env=False)
        self.send_message(INITIALIZE)
        self.send_message(INITIALIZED)

    def send_message(self, message):
        """Send a JSON-RPC `message`, and return the parsed response if it is a request."""
        if self.http:
            response = self.http.post("mcp", content=format_exact(message))
            self.http.headers["mcp-session-id"] = response.headers["mcp-session-id"]
            documents = [response.text]
            if "event-stream" in response.headers.get("content-type", ""):
                documents = [line[5:] for line in response.text.split("\r\n") if line.startswith("data:")]
            return parse_exact(documents[-1]) if "id" in message else None
        self.process.stdin.write(format_exact(message).encode() + b"\n")
        self.process.stdin.flush()
        while "id" in message:
            if "method" not in (response := parse_exact(self.process.stdout.readline())):
                return response
        return None

    def call_tool(self, name, **arguments):
        self._request_count += 1
        params = {"name": name, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": self._request_count, "method": "tools/call", "params": params}
        return self.send_message(message)["result"]

    def post_json(self, route, **body):
        return parse_exact(self.http.post(route, content=format_exact(body)).content)


@contextmanager
def start_gateway(config, *arguments, over_http=False, **options):
    command = [*COMMAND, "serve", "--config", config, *map(str, arguments), *(["--http", "0"] if over_http else [])]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, **options) as process:
        gateway = Gateway(process)
        try:
            gateway.connect(over_http)
            yield gateway
        finally:
            if gateway.http:
                gateway.http.close()
            process.terminate()
            gateway.log_reader.join(30)
