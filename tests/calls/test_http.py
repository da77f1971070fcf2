"""Replies, retries, redirects and credentials."""

import asyncio
import gzip
import json
import logging
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from schemaplanner import CallError, EndpointSpec, Router, ToolSpec, load
from schemaplanner.execution.errors import (
    ArgumentError,
    OutcomeUnknownError,
    RefusedError,
    UnavailableError,
    UpstreamError,
)
from schemaplanner.model.calls import Media
from schemaplanner.sources.config import Api
from tests.support.gateway import wait_until

SECRET = "s3cr3t/t0ken"


def secured(*schemes):
    named = {f"s{n}": scheme for n, scheme in enumerate(schemes)}
    return {"components": {"securitySchemes": named}, "security": [{name: [] for name in named}]}


def key_in(place, name="key"):
    return {"type": "apiKey", "in": place, "name": name}


@pytest.fixture(params=["blocking", "async"])
def call(request):
    if request.param == "blocking":
        return lambda router, **arguments: router.call("api.op", arguments)
    return lambda router, **arguments: asyncio.run(router.acall("api.op", arguments))


@pytest.mark.parametrize(
    ("content", "media_type", "data", "media"),
    [
        (b"", "application/json", None, ()),
        (b'\xef\xbb\xbf{"n": 12345678901234567890123}', "application/hal+json", {"n": 12345678901234567890123}, ()),
        ("café".encode("latin-1"), "text/plain; charset=latin-1", "café", ()),
        (b"\x89PNG\0", "image/png", None, [Media("image/png", b"\x89PNG\0")]),
    ],
)
def test_replies_are_decoded_by_their_type(api, mock, call, content, media_type, data, media):
    mock.reply(content, Content_Type=media_type)
    result = call(api("GET /x"))
    assert (result.data, result.media, result.warnings) == (data, media, [])


@pytest.mark.parametrize("nullable", [True, False])
def test_a_response_that_departs_from_its_schema_is_returned(api, mock, nullable):
    schema = {"properties": {"nickname": {"type": "string", "nullable": nullable}}}
    mock.reply({"nickname": None})
    result = api("GET /boats/1", {"responses": {"200": {"content": {"application/json": {"schema": schema}}}}}).call(
        "api.op"
    )
    assert result.data == {"nickname": None}
    assert ["nickname" in warning for warning in result.warnings] == ([] if nullable else [True])


def test_a_huge_response_full_of_departures_is_not_itemised(api, mock):
    schema = {"type": "array", "items": {"required": list("abcdefgh")}}
    router = api("GET /x", {"responses": {"200": {"content": {"application/json": {"schema": schema}}}}})
    mock.reply(400_000 * [{}])
    assert router.call("api.op").warnings == ["the response departs from its schema: it is too large to say where"]


def test_an_error_carries_the_upstreams_status_and_message(api, mock):
    mock.reply({"message": "Name is taken"}, 422)
    with pytest.raises(UpstreamError, match=r"HTTP 422 .*Name is taken") as error:
        api("POST /x").call("api.op")
    assert error.value.status == 422


def test_connections_are_reused_and_cookies_are_not_kept(api, mock):
    router = api("GET /x")
    mock.reply({}, Set_Cookie="session=1")

    async def twice():
        await router.acall("api.op"), await router.acall("api.op")

    router.call("api.op"), router.call("api.op"), asyncio.run(twice()), asyncio.run(twice())
    assert [len({seen.peer for seen in mock.seen[n : n + 2]}) for n in (0, 2, 4)] == [1, 1, 1]
    assert not any("cookie" in seen.headers for seen in mock.seen)


def test_threads_and_running_loops_share_a_router(api, mock):
    router = api("GET /{n}")

    async def both(n):
        return router.call("api.op", {"n": n}), await router.acall("api.op", {"n": n})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: asyncio.run(both(n)), range(8)))
    assert sorted(seen.line for seen in mock.seen) == sorted(2 * [f"GET /{n}" for n in range(8)])


def test_a_read_is_retried_a_bounded_number_of_times(api, mock, call):
    for _ in range(5):
        mock.reply({}, 503, Retry_After="0")
    with pytest.raises(UpstreamError, match="503"):
        call(api("GET /x"))
    assert len(mock.seen) == 3


def test_retry_after_is_waited_for_or_else_reported(api, mock):
    router, began = api("GET /x"), time.monotonic()
    mock.reply({}, 429, Retry_After="1")
    assert router.call("api.op").status == 200
    assert time.monotonic() - began >= 1
    mock.reply({}, 429, Retry_After="Fri, 01 Jan 2100 00:00:00 GMT")
    with pytest.raises(UpstreamError, match="retry after Fri"):
        router.call("api.op")
    assert len(mock.seen) == 3


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ((503, b"", {"Retry-After": "0"}), UpstreamError),
        (lambda handler: None, OutcomeUnknownError),
        (lambda handler: time.sleep(1), OutcomeUnknownError),
    ],
)
def test_a_write_is_never_sent_twice(api, mock, mock_servers, call, reply, error):
    mock.replies.append(reply)
    with pytest.raises(error):
        call(api("POST /x", timeout=0.3 if callable(reply) else 60))
    wait_until(lambda: mock.seen)
    assert len(mock.seen) == 1


def test_a_write_that_cannot_connect_is_known_not_to_have_run(api):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        router = api("POST /x", connection={"base_url": f"http://127.0.0.1:{closed.getsockname()[1]}"})
        with pytest.raises(UnavailableError, match="was not called"):
            router.call("api.op")


def endless(chunk, pause):
    def reply(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            handler.wfile.write(chunk)
            time.sleep(pause)

    return reply


def test_endless_and_bloated_responses_are_abandoned(api, mock, call):
    mock.replies += [endless(b"x", 0.02), endless(b"x" * 2**20, 0)]
    mock.reply(gzip.compress(bytes(2**25 + 1), 1), Content_Encoding="gzip")
    with pytest.raises(UpstreamError, match=r"no answer within 0\.3 s"):
        call(api("GET /x", timeout=0.3))
    for _ in range(2):
        with pytest.raises(UpstreamError, match="larger than 32 MiB"):
            call(api("GET /x"))


@pytest.mark.parametrize("value", ["..", ".", "", "../admin", "a/../../b", "..\\x", "%2e%2e/x", [".."], None])
@pytest.mark.parametrize("name", ["id", "id+"])
def test_no_value_climbs_the_path(api, mock, name, value):
    with pytest.raises(ArgumentError):
        api(f"DELETE /items/{{{name}}}").call("api.op", {name: value})
    assert not mock.seen


def test_neither_a_value_nor_a_documents_path_changes_the_host(api, mock, other_origin):
    other = other_origin.url.removeprefix("http://")
    api("GET /{id+}").call("api.op", {"id+": f"/{other}/x"})
    api("GET /{id}").call("api.op", {"id": f"@{other}"})
    api("GET /x", {"parameters": [{"name": "Host", "in": "header", "required": True}]}).call("api.op", {"Host": other})
    [tool] = load({"openapi": "3.0.0", "paths": {"/x": {"get": {"operationId": "op"}}}}, name="api")
    forged = EndpointSpec("op", effect="read", http=type(tool.endpoints[0].http)("GET", f"@{other}/x"))
    with Router([ToolSpec("api", endpoints=[forged])], connect={"api": Api(base_url=mock.url)}) as router:
        router.call("api.op")
    assert not other_origin.seen
    assert [f"http://{seen.headers['host']}" for seen in mock.seen] == 4 * [mock.url]


def test_no_value_adds_a_header(api, mock):
    router = api("GET /x", {"parameters": [{"name": "X-Note", "in": "header"}]})
    with pytest.raises(ArgumentError, match="line break"):
        router.call("api.op", {"X-Note": "a\r\nX-Admin: 1"})
    assert not mock.seen


@pytest.mark.parametrize(
    ("document", "connection", "line", "headers"),
    [
        ({}, {"token": "t"}, "/x", {"authorization": "Bearer t"}),
        (secured({"type": "http", "scheme": "basic"}), {"token": "a:b"}, "/x", {"authorization": "Basic YTpi"}),
        (secured(key_in("query")), {"token": "a&b"}, "/x?key=a%26b", {"authorization": None}),
        (secured(key_in("cookie")), {"token": "t\n"}, "/x", {"cookie": "key=t"}),
        (secured(key_in("header"), key_in("query")), {"credentials": {"s0": "a", "s1": "b"}}, "/x?key=b", {"key": "a"}),
        ({}, {"headers": {"X-Key": "k"}}, "/x", {"x-key": "k"}),
    ],
)
def test_credentials_travel_as_the_operation_asks(api, mock, document, connection, line, headers):
    api("GET /x", document=document, connection=connection).call("api.op")
    assert mock.seen[0].line == f"GET {line}"
    assert {name: mock.seen[0].headers[name] for name in headers} == headers


def test_a_credential_fills_its_parameter_and_no_argument_replaces_it(api, mock):
    declared = {"parameters": [{"name": "key", "in": "query", "required": True}]}
    router = api("GET /x", declared, document=secured(key_in("query")), connection={"token": "t"})
    router.call("api.op"), router.call("api.op", {"key": "mine"})
    assert [seen.line for seen in mock.seen] == 2 * ["GET /x?key=t"]


@pytest.mark.parametrize("secret", [{"token": SECRET}, {"headers": {"X-Key": SECRET}}])
def test_a_credential_never_goes_where_the_document_says(api, mock, other_origin, secret):
    chosen = {"servers": [{"url": other_origin.url}]}
    with pytest.raises(RefusedError, match="baseUrl"):
        api("GET /x", document=chosen, connection={"base_url": "", **secret}).call("api.op")
    api("GET /x", chosen, connection=secret).call("api.op")
    assert (len(mock.seen), other_origin.seen) == (1, [])


def test_a_documents_own_url_counts_as_a_named_origin(mock):
    mock.reply({"openapi": "3.1.0", "servers": [{"url": "/v1"}], "paths": {"/x": {"get": {"operationId": "op"}}}})
    with Router(connect={"api": Api(openapi=f"{mock.url}/openapi.json", token="t")}) as router:
        router.call("api.op")
    assert (mock.seen[1].line, mock.seen[1].headers["authorization"]) == ("GET /v1/x", "Bearer t")


def test_without_credentials_the_documents_server_is_used(api, mock):
    api("GET /x", document={"servers": [{"url": f"{mock.url}/v1"}]}, connection={"base_url": ""}).call("api.op")
    assert mock.seen[0].line == "GET /v1/x"
    with pytest.raises(UnavailableError, match="names no usable server"):
        api("GET /x", document={"servers": [{"url": "file:///tmp"}]}, connection={"base_url": ""}).call("api.op")


def test_redirects_are_followed_within_the_origin_only(api, mock, other_origin, call):
    mock.reply(b"", 301, Location="/moved")
    mock.reply(b"", 302, Location=f"{other_origin.url}/file?key={SECRET}")
    result = call(api("GET /x", connection={"headers": {"X-Key": SECRET}}))
    assert [seen.line for seen in mock.seen] == ["GET /x", "GET /moved"]
    assert (result.data, other_origin.seen) == ({"location": f"{other_origin.url}/file?key=***"}, [])


def test_a_redirected_write_does_not_pass_for_a_success(api, mock):
    mock.reply(b"", 301, Location="/moved")
    with pytest.raises(UpstreamError, match="not followed"):
        api("POST /x").call("api.op")


def test_a_credential_appears_in_no_error_or_log(api, mock, caplog, call):
    caplog.set_level(logging.DEBUG)
    router = api("GET /x", document=secured(key_in("query")), connection={"token": SECRET})
    mock.reply(json.dumps({"error": f"bad key {SECRET}", "url": "/x?key=s3cr3t%2Ft0ken"}).encode(), 401)
    with pytest.raises(CallError, match=r"bad key \*\*\*") as error:
        call(router)
    assert "s3cr3t" not in f"{error.value} {caplog.text} {Api(token=SECRET)!r} {router.planner.plan('op')}"


def test_validators_fetch_no_references(other_origin):
    schema = {"properties": {"a": {"$ref": f"{other_origin.url}/a"}, "b": {"$dynamicRef": f"{other_origin.url}/b"}}}
    tools = load([{"name": "op", "inputSchema": schema | {"$schema": f"{other_origin.url}/meta"}}], name="api")
    with Router(tools, allow="*") as router, pytest.raises(UnavailableError, match="only a list of definitions"):
        router.call("api.op", {"a": 1, "b": 2})
    assert not other_origin.seen


def test_an_error_page_is_reported_by_its_text(api, mock):
    page = f"<!DOCTYPE html><html><head><style>{'a{b:c}' * 900}</style></head><body><h1>Back at 5</h1></body></html>"
    mock.reply(page.encode(), 500, Content_Type="text/html")
    with pytest.raises(UpstreamError, match=r"HTTP 500 Internal Server Error: Back at 5$"):
        api("GET /x").call("api.op")


@pytest.mark.parametrize(("status", "error"), [(504, OutcomeUnknownError), (301, UpstreamError)])
def test_a_write_that_a_proxy_answers_is_no_success(api, mock, status, error):
    mock.reply(b"", status)
    with pytest.raises(error, match=f"HTTP {status}"):
        api("POST /x").call("api.op")


@pytest.mark.parametrize("name", ["Action", "count", "version", "_method"])
def test_no_key_of_an_object_stands_in_for_another_parameter(api, mock, name):
    parameters = [{"name": each, "in": "query", "schema": {}} for each in ("tags", "count")]
    router = api("GET /x?Action=List", {"parameters": parameters}, connection={"base_url": f"{mock.url}?version=1"})
    with pytest.raises(ArgumentError, match=f"cannot set the parameter {name}"):
        router.call("api.op", {"tags": {name: "Delete"}})
    router.call("api.op", {"tags": {"colour": "red"}})
    assert [request.line for request in mock.seen] == ["GET /x?version=1&Action=List&colour=red"]


def test_a_token_may_come_with_its_prefix(api, mock):
    api("GET /x", connection={"token": "Bearer abc"}).call("api.op")
    assert mock.seen[0].headers["authorization"] == "Bearer abc"


def test_credentials_under_a_wrong_scheme_are_reported(api, mock):
    document = {"components": {"securitySchemes": {"Key": {"type": "http", "scheme": "bearer"}}}}
    router = api("GET /x", {"security": [{"Key": []}]}, document=document, connection={"credentials": {"key": "abc"}})
    with pytest.raises(UnavailableError, match="needs credentials for Key; it has key"):
        router.call("api.op")
    assert not mock.seen


def test_a_proxy_that_cannot_be_used_is_reported(api, other_origin, monkeypatch):
    monkeypatch.setenv("http_proxy", other_origin.url.replace("http://", "socks4://me:hunter22@"))
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setattr("schemaplanner.network.is_loopback_host", lambda host: False)
    with pytest.raises(UnavailableError, match=r"proxy .* give an http:// URL"):
        api("GET /x").call("api.op")


def test_an_xml_body_stays_well_formed(api, mock):
    content = {"application/xml": {"schema": {"type": "object", "properties": {"a": {"type": "string"}}}}}
    router = api("POST /x", {"requestBody": {"content": content}})
    router.call("api.op", {"a": "x\r\n"})
    assert mock.seen[0].body == b"<a>x&#13;\n</a>"
    with pytest.raises(ArgumentError, match="cannot hold"):
        router.call("api.op", {"a": "\x1b"})


@pytest.mark.parametrize("media_type", ["application/json", "text/plain"])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
@pytest.mark.parametrize(("depth", "stays_text"), [(500, False), (501, True), (15_000, True), (200_000, True)])
def test_a_reply_that_is_too_deep_stays_text(api, mock, media_type, opening, closing, depth, stays_text):
    text = f"{opening * depth}1{closing * depth}"
    mock.reply(text.encode(), Content_Type=media_type)
    assert api("GET /x").call("api.op", {}).data == (text if stays_text else json.loads(text))


def test_a_deep_value_that_departs_from_a_branching_schema_does_not_end_the_process(api, mock):
    def ref(number):
        return {"$ref": f"#/components/schemas/S{number}"}

    schemas = {f"S{n}": {"anyOf": [ref(n + 1), {"type": "string"}]} for n in range(50)}
    schemas["S50"] = {"type": "object", "properties": {"a": ref(0)}}
    body = {"content": {"application/json": {"schema": {"type": "object", "properties": {"a": ref(0)}}}}}
    operation = {"requestBody": body, "responses": {"200": body}}
    router = api("POST /x", operation, document={"components": {"schemas": schemas}})
    deep, shallow = (json.loads('{"a":' * depth + "[]" + "}" * depth) for depth in (498, 31))
    mock.reply(deep)
    assert "nested too deeply to say where" in router.call("api.op", {"a": "text"}).warnings[0]
    for value, problem in ((deep, "nested too deeply to say where"), (shallow, "was not called")):
        with pytest.raises(ArgumentError, match=problem):
            router.call("api.op", value)


def test_arguments_that_are_too_deep_are_refused(api):
    with pytest.raises(ArgumentError, match="more than 500 levels"):
        api("GET /x").call("api.op", {"a": json.loads("[" * 15_000 + "]" * 15_000)})
