"""HTTP servers on loopback, each served by a daemon thread until its `with` block ends."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

_POLL_INTERVAL_SECONDS = 0.005


class LoopbackHandler(BaseHTTPRequestHandler):
    """An HTTP/1.1 handler that logs nothing."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read_body(self):
        return self.rfile.read(int(self.headers.get("content-length", 0)))

    def write_response(self, status, body, headers):
        """Send a complete response. `headers` may override `Content-Length`."""
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class LoopbackServer(ThreadingHTTPServer):
    """Serves `handler_class` on a free port, at `url`."""

    def __init__(self, handler_class):
        super().__init__(("127.0.0.1", 0), handler_class)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[_POLL_INTERVAL_SECONDS], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _MockHandler(LoopbackHandler):
    def handle_request(self):
        self.body = self.read_body()
        request = SimpleNamespace(
            line=f"{self.command} {self.requestline.split()[1]}",
            path=self.path,
            headers=self.headers,
            body=self.body,
            peer=self.client_address,
        )
        self.server.seen.append(request)
        response = self.server.replies.pop(0) if self.server.replies else self.server.build_response(request)
        if callable(response):
            self.close_connection = True
            with suppress(ConnectionError):
                response(self)
        else:
            status, body, headers = response
            self.write_response(status, encode_body(body), {"Content-Type": "application/json"} | headers)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = handle_request


class MockServer(LoopbackServer):
    """Records each request in `seen`, and responds with the next of `replies`, or else with `build_response(request)`.

    A request has a `line` (method and target), `path`, `headers`, `body` and `peer`. A response is either
    `(status, body, headers)`, where `body` is bytes or a JSON value, or a function that writes to the handler itself.
    """

    def __init__(self, build_response=lambda request: (200, {}, {})):
        self.seen, self.replies, self.build_response = [], [], build_response
        super().__init__(_MockHandler)

    def reply(self, body, status=200, **headers):
        """Queue a response. A `_` in the name of a header stands for `-`."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self.replies.append((status, encode_body(body), headers))


class EchoServer(MockServer):
    """Returns the body of each request, with the `status`, content `type` and `link` header that its query gives."""

    def __init__(self):
        super().__init__(_build_echo_response)


def encode_body(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


def _build_echo_response(request):
    query = dict(parse_qsl(urlsplit(request.path).query))
    headers = {"Content-Type": query.get("type", request.headers["content-type"]), "Link": query.get("link", "")}
    return int(query.get("status", 200)), request.body, headers
