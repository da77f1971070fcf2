import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from schemaplanner import Router, load
from schemaplanner.sources.config import Api


@pytest.fixture
def api():
    """Load a description with these paths and schemas, and give its tool."""

    def build(paths, schemas=None, version="3.0.3", **more):
        root = {"swagger": version} if version == "2.0" else {"openapi": version}
        shared = {"definitions": schemas or {}} if version == "2.0" else {"components": {"schemas": schemas or {}}}
        (tool,) = load({**root, "info": {"title": "Test"}, "paths": paths, **shared, **more}, name="api")
        return tool

    return build


@pytest.fixture
def posting(api):
    """The endpoint of one POST that takes and returns a schema."""

    def build(schema, schemas=None, version="3.0.3", **body):
        content = {"content": {"application/json": {"schema": schema}}}
        operation = {"requestBody": content | body, "responses": {"200": content}}
        return api({"/things": {"post": operation}}, schemas, version).endpoints[0]

    return build


@pytest.fixture
def website():
    """Start a loopback server for {path: bytes, or a URL to redirect to}. It records its requests."""
    servers = []

    def start(pages):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                server.requests.append((self.path, self.headers.get("X-Key")))
                page = pages.get(self.path.partition("?")[0])
                self.send_response(404 if page is None else 302 if isinstance(page, str) else 200)
                if isinstance(page, str):
                    self.send_header("Location", page)
                self.end_headers()
                self.wfile.write(page if isinstance(page, bytes) else b"")

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def send_call():
    """Call the only endpoint of a tool through a `Router`, and return the request that a loopback server received."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
            requests.append(self)
            self.send_response(204)
            self.end_headers()

        do_POST = do_GET

        def log_message(self, *_):
            pass

    def send(tool, arguments):
        connect = {tool.key: Api(base_url=f"http://127.0.0.1:{server.server_port}")}
        with Router([tool], connect=connect, allow="*") as router:
            router.call(f"{tool.key}.{tool.endpoints[0].name}", arguments)
        return requests.pop()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield send
        server.shutdown()
