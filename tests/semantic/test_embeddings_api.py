"""`EmbeddingsApi` against loopback servers."""

import json
import logging
import socket
import threading
import time
import traceback
from base64 import b64encode
from contextlib import ExitStack
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from schemaplanner import EndpointSpec, SchemaPlanner, ToolRegistry, ToolSpec
from schemaplanner.semantic import EmbeddingError, EmbeddingsApi, HybridPlanner, embeddings_api

TEXTS = ["x" * length for length in range(1, 301)]
VECTORS = [[len(text), 1] for text in TEXTS]
SECRET = "k7Qx2Lm9Vt4Rb8Zs1Nw6Hd3Fy5"


def respond_with_vectors(request):
    data = [{"index": index, "embedding": [len(text), 1]} for index, text in enumerate(request.inputs)]
    return 200, {}, json.dumps({"data": data[::-1]})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = SimpleNamespace(
            path=self.path, authorization=self.headers["Authorization"], model=body["model"], inputs=body["input"]
        )
        self.server.requests.append(request)
        status, headers, text = self.server.respond(request) or respond_with_vectors(request)
        if status:  # Otherwise the connection closes without a response.
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def start_server():
    """`respond` returns a status, headers and a body, or None for the right vectors."""

    def start(respond=lambda request: None):
        server = cleanup.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
        server.respond, server.requests, server.url = respond, [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        cleanup.callback(server.shutdown)
        return server

    with ExitStack() as cleanup:
        yield start


@pytest.fixture
def delays(monkeypatch):
    """The seconds that the client would have slept."""
    recorded = []
    monkeypatch.setattr(embeddings_api, "time", SimpleNamespace(sleep=recorded.append, time=time.time))
    return recorded


def respond_in_order(*responses):
    remaining = iter(responses)
    return lambda request: next(remaining, None)


def create_planner(model, cache=False):
    registry = ToolRegistry([ToolSpec("sky", endpoints=[EndpointSpec("forecast", "Rain")])])
    return HybridPlanner(SchemaPlanner(registry), model, cache=cache)


def test_url_and_key_variable_configure_planner(start_server, monkeypatch):
    monkeypatch.setenv("SCHEMAPLANNER_EMBEDDINGS_KEY", SECRET)
    server = start_server()
    assert create_planner(f"{server.url}/?api-version=1#small").search("qqzz").hits[0].stage == "semantic"
    assert {(request.path, request.model, request.authorization) for request in server.requests} == {
        ("/v1/embeddings?api-version=1", "small", f"Bearer {SECRET}")
    }
    assert EmbeddingsApi(f"{server.url}/embeddings", "small", timeout=1e9)(["ab"]) == [[2, 1]]


@pytest.mark.parametrize("limit", [1, 16, 32, 96, 100])
@pytest.mark.parametrize(
    ("status", "text"), [(400, "bad"), (413, ""), (422, "bad"), (500, "input is too large"), (429, "Request too large")]
)
def test_rejected_batch_is_halved_and_size_is_remembered(start_server, delays, limit, status, text):
    server = start_server(lambda request: (status, {}, text) if len(request.inputs) > limit else None)
    model = EmbeddingsApi(server.url, "small")
    assert model(TEXTS) == VECTORS
    server.requests.clear()
    assert model(TEXTS) == VECTORS
    assert limit / 2 < max(len(request.inputs) for request in server.requests) <= limit
    assert delays == []


@pytest.mark.parametrize("status", [500, 504, None])
def test_repeated_unexplained_failure_shrinks_batch(start_server, delays, status):
    server = start_server(lambda request: (status, {}, "") if len(request.inputs) > 16 else None)
    assert EmbeddingsApi(server.url, "small")(TEXTS) == VECTORS
    assert delays == [0.5, 1, 2, 4, 8]


def test_silently_truncated_batch_is_halved(start_server):
    server = start_server(lambda request: respond_with_vectors(SimpleNamespace(inputs=request.inputs[:100])))
    assert EmbeddingsApi(server.url, "small")(TEXTS) == VECTORS


def test_retry_waits_for_retry_after(start_server):
    server, start_time = start_server(respond_in_order((429, {"Retry-After": "1"}, "slow down"))), time.monotonic()
    assert EmbeddingsApi(server.url, "small")(TEXTS[:20]) == VECTORS[:20]
    assert time.monotonic() - start_time >= 1
    assert [len(request.inputs) for request in server.requests] == [20, 20]


def test_retry_after_accepts_seconds_and_dates(start_server, delays):
    values = ["7", "2.5", formatdate(time.time() + 60, usegmt=True), "soon", "-3", "nan"]
    server = start_server(respond_in_order(*((429, {"Retry-After": value}, "too large") for value in values)))
    assert EmbeddingsApi(server.url, "small")(TEXTS) == VECTORS
    assert delays == [7, 2.5, pytest.approx(57, abs=3), 4, 8, 16]
    assert len(server.requests[-2].inputs) == 256


@pytest.mark.parametrize(
    ("response", "message", "request_count"),
    [
        ((503, {}, "down"), r"answered 503: down \(after 5 retries\)", 6),
        ((429, {}, "slow"), r"answered 429: slow \(after 7 retries\)", 8),
        ((429, {"Retry-After": "3600"}, "slow"), "retry after 3,600 s", 1),
        ((429, {}, '{"code": "insufficient_quota"}'), "insufficient_quota", 1),
        ((400, {}, "unknown model"), "answered 400: unknown model", 3),
        ((401, {}, ""), "check SCHEMAPLANNER_EMBEDDINGS_KEY", 1),
        ((307, {"Location": "/other"}, ""), "answered 307", 1),
        ((200, {}, "<html>"), "did not answer with embeddings", 1),
        ((200, {}, '{"data": []}'), "answered 1 inputs with 0 embeddings", 3),
    ],
)
def test_persistent_failure_raises_after_bounded_requests(start_server, delays, response, message, request_count):
    server = start_server(lambda request: response)
    with pytest.raises(EmbeddingError, match=message):
        EmbeddingsApi(server.url, "small")(TEXTS[:4])
    assert len(server.requests) == request_count


def test_loopback_is_never_proxied(start_server, monkeypatch):
    server, proxy = start_server(), start_server()
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, proxy.url.removesuffix("/v1"))
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    for url in (server.url, server.url.replace("127.0.0.1", "localhost"), "http://embeddings.invalid/v1"):
        assert EmbeddingsApi(url, "small", api_key=SECRET)(["ab"]) == [[2, 1]]
    assert len(server.requests) == 2
    assert [request.path for request in proxy.requests] == ["http://embeddings.invalid/v1/embeddings"]


@pytest.mark.parametrize(
    ("url_template", "api_key"),
    [
        ("http://{host}/v1", SECRET),
        ("http://{host}/v1?key={secret}", ""),
        ("HTTP://{host}/{secret}/v1", ""),
        ("http://user:{secret}@{host}/v1", ""),
        ("http://user:{secret}/x@{host}/v1", ""),
    ],
)
@pytest.mark.parametrize("status", [401, 503, "refused"])
def test_key_is_absent_from_errors_and_logs(start_server, delays, caplog, url_template, api_key, status):
    caplog.set_level(logging.DEBUG)
    server = start_server(lambda request: (status, {}, f"{request.path} {request.authorization} {SECRET}"))
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        port = unused_socket.getsockname()[1] if status == "refused" else server.server_port
        url = url_template.format(host=f"127.0.0.1:{port}", secret=SECRET)
        with pytest.raises(EmbeddingError) as raised:
            EmbeddingsApi(url, "small", api_key=api_key)(["ab"])
    output = "".join(traceback.format_exception(raised.value)) + caplog.text
    assert SECRET not in output and b64encode(f"user:{SECRET}".encode()).decode() not in output


def test_userinfo_is_sent_as_basic_authentication(start_server):
    server = start_server()
    EmbeddingsApi(server.url.replace("//", "//user:p%40ss@"), "small")(["ab"])
    assert server.requests[0].authorization == f"Basic {b64encode(b'user:p@ss').decode()}"


def test_prefixes_are_sent_and_key_cached_vectors(start_server, tmp_path):
    def list_inputs(model_name, **options):
        server.requests.clear()
        create_planner(EmbeddingsApi(server.url, model_name, **options), tmp_path).search("wet")
        return [text for request in server.requests for text in request.inputs]

    server = start_server()
    assert list_inputs("intfloat/e5-small-v2") == ["passage: Rain", "passage: sky: forecast. Rain", "query: wet"]
    assert list_inputs("intfloat/e5-small-v2", query_prefix="q ") == ["q wet"]
    assert list_inputs("intfloat/e5-small-v2", document_prefix="") == ["Rain", "sky: forecast. Rain", "query: wet"]
    assert list_inputs("intfloat/multilingual-e5-large-instruct") == ["Rain", "sky: forecast. Rain", "wet"]
