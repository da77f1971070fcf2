"""What arrives of an HTTP response, and which outcome is reported for it."""

import asyncio
import json
import time
from decimal import Decimal

import pytest

from schemaplanner import Router, load
from schemaplanner.execution.errors import OutcomeUnknownError, UpstreamError
from schemaplanner.model.calls import Media
from schemaplanner.sources.config import Api, McpServer

QUERY_KEY = {
    "components": {"securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "api_key"}}},
    "security": [{"key": []}],
}


def declare_response(**response):
    return {"responses": {"200": response}}


def test_numbers_keep_their_digits_and_stay_floats_where_they_round_trip(api, mock):
    body = b'{"a":12345678901234567.89,"b":19.90,"c":1e23,"d":0.1,"e":1e400,"f":123456789012345678901234567890}'
    mock.reply(body)
    result = api("GET /x").call("api.op", fields=["*"])
    assert result.text() == body.decode()
    assert (result.data["a"], result.data["b"] * 2, type(result.data["d"])) == (
        Decimal("12345678901234567.89"),
        39.8,
        float,
    )


@pytest.mark.parametrize("media_type", ["text/plain", "application/json", "application/octet-stream"])
def test_json_file_arrives_byte_for_byte_unless_fields_are_selected(api, mock, media_type):
    text = '\ufeff{\n  "version": 1.10, "a": 1, "a": 2\n}\n'
    router = api("GET /x")
    for _ in range(2):
        mock.reply(text.encode(), Content_Type=media_type)
    assert router.call("api.op").text() == text
    assert router.call("api.op", fields=["version"]).text() == '{"version":1.10}'


def test_declared_records_are_compact(api, mock):
    mock.reply(b'{\n  "id": 1.50\n}')
    operation = declare_response(content={"application/json": {"schema": {"properties": {"id": {}}}}})
    assert api("GET /x", operation).call("api.op").text() == '{"id":1.50}'


def test_invalid_json_values_are_reported(api, mock):
    mock.reply(b'{"a": NaN, "b": "\\ud83d"}')
    result = api("GET /x").call("api.op")
    assert (result.data, "not valid JSON" in result.warnings[0]) == ({"a": None, "b": "?"}, True)


@pytest.mark.parametrize(
    "media_type", ["text/csv", "application/json", "text/csv; charset=ascii", "text/x; charset=base64"]
)
def test_text_that_is_invalid_in_its_charset_arrives_as_bytes(api, mock, media_type):
    mock.reply(b'"Jos\xe9"', Content_Type=media_type)
    result = api("GET /x").call("api.op")
    assert (result.data, result.media) == (None, [Media(media_type.partition(";")[0], b'"Jos\xe9"')])
    assert "returned as bytes" in result.warnings[0]


@pytest.mark.parametrize("media_type", ["application/octet-stream", "application/x-sh"])
def test_utf8_with_a_generic_type_is_text_and_other_bytes_are_not(api, mock, media_type):
    router = api("GET /x")
    for body in ("José\r\n".encode(), b"Jos\xe9", b"a\0b"):
        mock.reply(body, Content_Type=media_type)
    results = [router.call("api.op") for _ in range(3)]
    assert [result.data or result.media[0].data for result in results] == ["José\r\n", b"Jos\xe9", b"a\0b"]


def test_declared_and_informative_headers_arrive_but_no_cookie(api, mock):
    headers = {"ETag": '"v1"', "X-Total-Count": "9", "X-Next-Page": "2", "X-Job": "7"}
    mock.reply([], **headers, Set_Cookie="page=1", X_Frame_Options="deny")
    result = api("GET /x", declare_response(headers={"X-Job": {}, "Set-Cookie": {}})).call("api.op")
    assert dict(result.headers) == {name.lower(): value for name, value in headers.items()}
    assert (result.headers["ETag"], "Header x-job: 7" in result.text()) == ('"v1"', True)


def test_head_returns_its_headers(api, mock):
    mock.replies.append((200, b"", {"Content-Length": "512", "X-Owner": "ann", "Set-Cookie": "a=b"}))
    headers = api("HEAD /x").call("api.op").headers
    assert (headers["content-length"], headers["x-owner"], "set-cookie" in headers) == ("512", "ann", False)


@pytest.mark.parametrize(
    ("link_header", "expected_path"),
    [
        (f'</v1/x?cursor={"c" * 700}>; rel="next"', f"/v1/x?cursor={'c' * 700}"),
        ("</x;v=2?ids=1,2;3>; rel=next", "/x;v=2?ids=1,2;3"),
        ('<?page=2>; REL="Next last"', "/v1/x?page=2"),
        ('<a>; rel="prev"; title="b, <c>; rel=next", <y>; title="d"; rel="next"; rel="prev"', "/v1/y"),
        ('</other>; rel="next"; anchor="#a", </mine>; rel="next"', "/mine"),
    ],
)
def test_next_link_is_whole_and_resolved(api, mock, link_header, expected_path):
    mock.reply([], Link=link_header)
    assert api("GET /v1/x").call("api.op").links["next"] == mock.url + expected_path


def test_long_link_is_paged_rather_than_cut(api, mock):
    mock.reply([1], Link=f'</x?cursor={"c" * 1500}>; rel="next"')
    router = api("GET /x")
    result = router.call("api.op", max_bytes=1000)
    assert len(result.text().encode()) <= 1000
    assert router.call(result.rest, {"path": "/links/next"}).data == f"{mock.url}/x?cursor={'c' * 1500}"


@pytest.mark.parametrize(
    ("data", "fields", "expected"),
    [
        (
            {"items": [{"id": 1, "total": 5}], "has_more": True, "next_cursor": "abc", "debug": "x"},
            ["id"],
            {"items": [{"id": 1}], "has_more": True, "next_cursor": "abc"},
        ),
        (
            {"ok": False, "error": "ratelimited", "items": []},
            ["id"],
            {"ok": False, "error": "ratelimited", "items": []},
        ),
        ({"ok": False, "error": "not_authed"}, ["user.id"], {"ok": False, "error": "not_authed"}),
        ({"status": "error", "message": "quota", "x": 1}, ["id"], {"status": "error", "message": "quota"}),
        (
            {"data": {"nodes": [{"id": 1, "a": 2}], "pageInfo": {"hasNextPage": True}}, "errors": [{"message": "m"}]},
            ["data.nodes.id"],
            {"data": {"nodes": [{"id": 1}], "pageInfo": {"hasNextPage": True}}, "errors": [{"message": "m"}]},
        ),
        ({"value": [{"id": 1}], "@odata.nextLink": "u"}, ["id"], {"value": [{"id": 1}], "@odata.nextLink": "u"}),
        ({"id": 1, "total": 9, "status": "failed", "lines": [{"a": 1, "b": 2}]}, ["lines.a"], {"lines": [{"a": 1}]}),
        (
            {"id": "q", "items": [{"a": 1}], "next_cursor": "c", "total": 9},
            ["a"],
            {"items": [{"a": 1}], "next_cursor": "c", "total": 9},
        ),
        (
            {"id": "q", "ok": False, "message": "m", "items": []},
            ["items.a"],
            {"ok": False, "message": "m", "items": []},
        ),
        ({"nextPageToken": "c", "access_token": "t"}, ["items.a"], {"nextPageToken": "c"}),
        ({"items": None, "code": 429, "msg": "m"}, ["items.a"], {"items": None, "code": 429, "msg": "m"}),
        ({"v": "", "w": 1}, ["v"], {"v": ""}),
        ({"ok": True, "error": None, "name": "a", "total": 3}, ["name"], {"name": "a"}),
    ],
)
def test_selection_keeps_paging_and_error_members(api, mock, data, fields, expected):
    mock.reply(data)
    assert json.loads(api("GET /x").call("api.op", fields=fields).format_data()) == expected


def test_selection_gives_no_warning_about_other_fields(api, mock):
    schema = {"items": {"properties": {"number": {"type": "integer"}, "title": {"type": "string"}}}}
    router = api("GET /x", declare_response(content={"application/json": {"schema": schema}}))
    for _ in range(2):
        mock.reply([{"number": 1, "title": None}])
    assert router.call("api.op", fields=["number"]).warnings == []
    assert "title" in router.call("api.op", fields=["title"]).warnings[0]


def test_response_with_too_many_values_is_refused_for_selection_and_otherwise_text(api, mock):
    body = b"[" + b"{}," * 3_000_000 + b"{}]"
    for _ in range(3):
        mock.reply(body)
    with pytest.raises(UpstreamError, match="more than 5,000,000 values"):
        api("GET /x").call("api.op", fields=["id"])
    assert api("GET /x").call("api.op").data == api("POST /x").call("api.op", fields=["id"]).data == body.decode()


def test_commas_within_strings_do_not_count_as_values(api, mock):
    mock.reply({"csv": "," * 6_000_000, "rows": [{"id": 1.5}] * 100_000})
    assert api("GET /x").call("api.op", fields=["id"]).data == {"rows": [{"id": 1.5}] * 100_000}


def test_every_page_of_a_nested_string_is_json(api, mock):
    text = 'a "line"\n' * 500
    mock.reply({"sha": "abc", "content": text})
    router = api("GET /x")
    result = router.call("api.op", max_bytes=2000)
    received = json.loads(result.format_data())["content"]
    while result.cuts:
        result = router.call(result.rest, {"path": "/content", "offset": result.cuts[0].end}, max_bytes=2000)
        received += json.loads(result.format_data())
    assert received == text


@pytest.mark.parametrize(
    ("status", "body", "error_type"),
    [
        *((status, b"", OutcomeUnknownError) for status in (502, 504, 520, 524)),
        (503, b"upstream connect error or disconnect/reset before headers", OutcomeUnknownError),
        *((status, b"", UpstreamError) for status in (409, 429, 500, 503)),
    ],
)
def test_write_is_unknown_where_a_proxy_lost_the_response(api, mock, status, body, error_type):
    mock.reply(body, status)
    with pytest.raises(error_type) as error:
        api("POST /x").call("api.op")
    assert (error.value.status, len(mock.seen)) == (status, 1)


@pytest.mark.parametrize(
    ("route", "status", "location", "error_type"),
    [
        ("POST /x", 302, "/login", OutcomeUnknownError),
        ("POST /x", 302, "/orders/7", OutcomeUnknownError),
        ("POST /x", 303, "/users/sign_in?next=/x", OutcomeUnknownError),
        ("POST /x", 303, "/saml/start", OutcomeUnknownError),
        ("GET /x", 302, "/user/login", UpstreamError),
    ],
)
def test_redirect_to_a_login_or_after_a_write_is_not_a_success(api, mock, route, status, location, error_type):
    mock.reply(b"", status, Location=location)
    with pytest.raises(error_type, match=f"redirects to {mock.url}/"):
        api(route).call("api.op")


def test_see_other_after_a_write_is_a_success(api, mock):
    mock.reply(b"", 303, Location="/orders/7")
    assert api("POST /x").call("api.op").data == {"location": f"{mock.url}/orders/7"}


def test_redirect_within_the_origin_keeps_the_query_key(api, mock):
    mock.reply(b"", 301, Location="/y?a=%2F")
    api("GET /x", document=QUERY_KEY, connection={"token": "k+1"}).call("api.op")
    assert [request.line for request in mock.seen] == ["GET /x?api_key=k%2B1", "GET /y?a=%2F&api_key=k%2B1"]


@pytest.mark.parametrize(("base_path", "names_path"), [("", True), ("/api/v3/", False)])
def test_404_names_the_server_path_that_the_base_url_dropped(api, mock, base_path, names_path):
    mock.reply({}, 404)
    router = api("GET /x", document={"servers": [{"url": "/api/v3"}]}, connection={"base_url": mock.url + base_path})
    with pytest.raises(UpstreamError) as error:
        router.call("api.op")
    assert ("/api/v3" in str(error.value)) == names_path


@pytest.mark.parametrize("is_async", [False, True])
def test_deadline_covers_headers_that_arrive_a_byte_at_a_time(api, mock, is_async):
    def send_slowly(handler):
        for byte in b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nX-Padding: " + b"x" * 400 + b"\r\n\r\n":
            handler.wfile.write(bytes([byte]))
            time.sleep(0.02)

    mock.replies.append(send_slowly)
    router = api("POST /x", timeout=0.5)
    with pytest.raises(OutcomeUnknownError, match=r"no answer within 0\.5 s"):
        asyncio.run(router.acall("api.op")) if is_async else router.call("api.op")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "LocalHost"])
def test_loopback_is_never_proxied(mock, other_origin, monkeypatch, host):
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, other_origin.url)
    monkeypatch.setenv("no_proxy", "")
    url, headers = mock.url.replace("127.0.0.1", host), {"Authorization": "Bearer hunter22"}
    mock.reply({"openapi": "3.1.0", "paths": {"/x": {"get": {"operationId": "op"}}}})
    connect = {"api": Api(base_url=url, headers=headers), "sse": McpServer(url=url, type="sse", headers=headers)}
    with Router(load(f"{url}/api.json", headers=headers), connect=connect) as router:
        router.call("api.op")
    assert ({request.line for request in mock.seen}, other_origin.seen) == ({"GET /api.json", "GET /", "GET /x"}, [])


@pytest.mark.parametrize(
    ("description", "token", "expected"),
    [
        ('API tokens must be prepended with "token" followed by a space.', "abc", "token abc"),
        ("Send `Bearer <key>`.", "abc", "Bearer abc"),
        ("Send `Bearer <key>`.", "Token abc", "Token abc"),
        ("Put only your Bearer token here.", "abc", "abc"),
    ],
)
def test_api_key_gets_the_prefix_that_its_scheme_describes(api, mock, description, token, expected):
    scheme = {"type": "apiKey", "in": "header", "name": "Authorization", "description": description}
    document = {"components": {"securitySchemes": {"key": scheme}}, "security": [{"key": []}]}
    api("GET /x", document=document, connection={"token": token}).call("api.op")
    assert mock.seen[0].headers["authorization"] == expected


@pytest.mark.parametrize(("status", "location"), [(301, "/repos/login"), (302, "/login.png"), (302, "/a/auth-service")])
def test_redirect_that_only_resembles_a_login_is_followed(api, mock, status, location):
    mock.reply(b"", status, Location=location)
    assert api("GET /x").call("api.op").status == 200


def test_error_body_is_decoded_by_its_charset(api, mock):
    mock.reply(b"Jos\xe9", 404, Content_Type="text/plain; charset=iso-8859-1")
    with pytest.raises(UpstreamError, match="José"):
        api("GET /x").call("api.op")


def test_null_that_is_left_out_of_a_write_is_reported(api, mock):
    body = {"content": {"application/json": {"schema": {"properties": {"due": {"type": "string"}}}}}}
    assert api("PATCH /x", {"requestBody": body}).call("api.op", {"due": None}).warnings == [
        "due cannot be null, and was not sent"
    ]


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        ({"type": "integer"}, "+5", 5),
        ({"type": "number"}, ".5", 0.5),
        ({"type": "object"}, '```json\n{"a": 1}\n```', {"a": 1}),
        ({"type": "object"}, json.dumps('{"a": 1}'), {"a": 1}),
        ({"enum": ["yes", "no"]}, True, "yes"),
    ],
)
def test_loosely_written_argument_is_converted(api, mock, schema, value, expected):
    body = {"content": {"application/json": {"schema": {"properties": {"v": schema}}}}}
    api("POST /x", {"requestBody": body}).call("api.op", {"v": value})
    assert json.loads(mock.seen[0].body) == {"v": expected}
