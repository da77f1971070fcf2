import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.parse import unquote

import pytest

from benchmarks.providers import KEYS, accepted_by_sdk, sdk_call
from schemaplanner import Router, load
from schemaplanner.providers import resolve_call, tool_definitions
from schemaplanner.sources.config import Api

NAMES = [*("x" * 75 + last for last in ("Color", "Width")), "trees/prune", "trees.prune"]


class Echo(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps([unquote(self.path), body]).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def router():
    body = {"properties": {"tree": {"properties": {"@type": {"type": "string"}}}}}
    operation = {
        "parameters": [{"name": "filter[id]", "in": "query", "schema": {"type": "integer"}}],
        "requestBody": {"content": {"application/json": {"schema": body}}},
    }
    paths = {f"/{at}": {"post": {"operationId": name, **operation}} for at, name in enumerate(NAMES)}
    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        connect = {"orchard": Api(base_url=f"http://127.0.0.1:{server.server_port}")}
        with Router(load({"openapi": "3.1.0", "paths": paths}, "orchard"), connect=connect, allow=["*"]) as router:
            yield router
        server.shutdown()


@pytest.mark.parametrize("provider", KEYS)
def test_each_call_reaches_its_own_operation_with_the_original_keys(router, provider):
    definitions = tool_definitions(map(router.planner.entry, NAMES), provider)
    assert len(definitions) == len(NAMES)
    for at, definition in enumerate(definitions):
        name, _, schema = accepted_by_sdk(definition, provider)
        (query, _), (tree, members) = schema["properties"].items()
        call = sdk_call(provider, name, {query: 7, tree: dict.fromkeys(members["properties"], "oak")})
        assert router.call(*resolve_call(call, router.planner)).data == [
            f"/{at}?filter[id]=7",
            {"tree": {"@type": "oak"}},
        ]
