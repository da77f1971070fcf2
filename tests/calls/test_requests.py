"""The exact bytes that reach a server."""

import json
from decimal import Decimal
from email import message_from_bytes
from urllib.parse import quote

import pytest

from schemaplanner.execution.errors import ArgumentError
from schemaplanner.json_codec import decode_json
from schemaplanner.storage.codec import PackedTool

STRING = {"type": "string"}
INTEGER, NUMBER = {"type": "integer"}, {"type": "number"}
BINARY = {"type": "string", "format": "binary"}
OPENAPI_3_2 = {"openapi": "3.2.0"}
PNG, PNG_URL = b"\x89\xff", "data:image/png;name=a.png;base64,if8="
LIST, OBJECT = ["blue", "b,k"], {"R": 100, "G": 200}


def build_parameter(name, location, schema=None, **fields):
    return {"name": name, "in": location, "schema": schema or {}, **fields}


def build_body(media_type, schema, **fields):
    return {"requestBody": {"content": {media_type: {"schema": schema, **fields}}}}


def build_object(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def parse_multipart(request):
    """Return the name, filename, content type and content of each part of `request`."""
    message = message_from_bytes(f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode() + request.body)
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part["content-type"],
            part.get_payload(decode=True),
        )
        for part in message.get_payload()
    ]


@pytest.mark.parametrize(
    ("location", "style", "explode", "value", "expected"),
    [
        ("path", "simple", False, "a b/é", "/a%20b%2F%C3%A9"),
        ("path", "simple", False, LIST, "/blue,b%2Ck"),
        ("path", "simple", False, OBJECT, "/R,100,G,200"),
        ("path", "simple", True, OBJECT, "/R=100,G=200"),
        ("path", "simple", False, 7.0, "/7.0"),
        ("path", "simple", False, 0, "/0"),
        ("path", "label", False, LIST, "/.blue,b%2Ck"),
        ("path", "label", True, LIST, "/.blue.b%2Ck"),
        ("path", "label", True, OBJECT, "/.R=100.G=200"),
        ("path", "matrix", False, "blue", "/;c=blue"),
        ("path", "matrix", False, OBJECT, "/;c=R,100,G,200"),
        ("path", "matrix", True, LIST, "/;c=blue;c=b%2Ck"),
        ("path", "matrix", True, OBJECT, "/;R=100;G=200"),
        ("query", "form", True, True, "/?c=true"),
        ("query", "form", True, "", "/?c="),
        ("query", "form", True, None, "/"),
        ("query", "form", True, "a&b=c#d+e", "/?c=a%26b%3Dc%23d%2Be"),
        ("query", "form", True, LIST, "/?c=blue&c=b%2Ck"),
        ("query", "form", True, OBJECT, "/?R=100&G=200"),
        ("query", "form", False, LIST, "/?c=blue,b%2Ck"),
        ("query", "form", False, OBJECT, "/?c=R,100,G,200"),
        ("query", "spaceDelimited", False, LIST, "/?c=blue%20b%2Ck"),
        ("query", "pipeDelimited", False, LIST, "/?c=blue%7Cb%2Ck"),
        ("query", "deepObject", True, {"a": {"b": [1, 2]}}, "/?c%5Ba%5D%5Bb%5D%5B0%5D=1&c%5Ba%5D%5Bb%5D%5B1%5D=2"),
        ("header", "simple", False, ["a b", "c"], "a b,c"),
        ("header", "simple", True, OBJECT, "R=100,G=200"),
        ("cookie", "form", True, "a; admin=1", "c=a%3B%20admin%3D1"),
        ("cookie", "form", False, LIST, "c=blue,b%2Ck"),
        ("cookie", "cookie", True, "a/b=%2B c", "c=a/b=%2B c"),
        ("cookie", "cookie", True, ["blue", "black"], "c=blue; c=black"),
        ("cookie", "cookie", False, ["blue", "black"], "c=blue,black"),
        ("cookie", "cookie", True, OBJECT, "R=100; G=200"),
        ("query", "form", True, {"a": None, "b": 1}, "/?b=1"),
        ("query", "form", True, b"\xff\x00", "/?c=%FF%00"),
        ("path", "simple", False, b"\xff", "/%FF"),
        ("header", "simple", False, b"a\xffb", "a\xffb"),
        ("header", "simple", False, "a,  %20b\xa0", "a,  %20b\xc2\xa0"),
    ],
)
def test_parameter_styles_follow_openapi(api, mock, location, style, explode, value, expected):
    declared = {"parameters": [build_parameter("c", location, style=style, explode=explode)]}
    api("GET /{c}" if location == "path" else "GET /", declared).call("api.op", {"c": value})
    [request] = mock.seen
    assert {"header": request.headers["c"], "cookie": request.headers["cookie"]}.get(
        location, request.line[4:]
    ) == expected


def test_deep_objects_and_unexploded_lists_share_a_query(api, mock):
    declared = [build_parameter("where", "query", style="deepObject"), build_parameter("beds", "query", explode=False)]
    api("GET /plants", {"parameters": declared}).call("api.op", {"where": {"soil": "clay"}, "beds": [2, 5]})
    assert mock.seen[0].line == "GET /plants?where%5Bsoil%5D=clay&beds=2,5"


def test_reserved_characters_pass_where_allowed_but_never_end_the_value(api, mock):
    declared = [
        build_parameter("a", "query", allowReserved=True),
        {"name": "b", "in": "query", "content": {"application/json": {}}},
    ]
    api("GET /x", {"parameters": declared}).call("api.op", {"a": "x/y:z&admin=1#", "b": {"k": [1]}})
    assert mock.seen[0].line == "GET /x?a=x/y:z%26admin=1%23&b=%7B%22k%22%3A%5B1%5D%7D"


def test_swagger_lists_default_to_commas(api, mock):
    declared = [{"name": "ids", "in": "query", "type": "array", "items": {"type": "integer"}}]
    api("GET /x", {"parameters": declared}, document={"swagger": "2.0"}).call("api.op", {"ids": [1, 2]})
    assert mock.seen[0].line == "GET /x?ids=1,2"


@pytest.mark.parametrize(
    ("path", "arguments", "expected"),
    [
        ("/things#Action=List", {}, "/v2/things"),
        ("/things?kind=all", {"q": "x"}, "/v2/things?kind=all&q=x"),
        ("/files/{key+}", {"key+": "a/b c"}, "/v2/files/a/b%20c"),
        ("/{name}:run", {"name": "a?b#c"}, "/v2/a%3Fb%23c:run"),
    ],
)
def test_the_path_is_appended_to_the_base(api, mock, path, arguments, expected):
    router = api(
        f"GET {path}", {"parameters": [build_parameter("q", "query")]}, connection={"base_url": f"{mock.url}/v2/"}
    )
    router.call("api.op", arguments)
    assert mock.seen[0].line == f"GET {expected}"


def test_path_item_parameters_and_plus_json_bodies_are_sent(api, mock):
    operation = build_body("application/merge-patch+json", build_object(heat={"type": "integer"}))
    router = api("PATCH /kilns/{kilnId}", operation, item={"parameters": [build_parameter("kilnId", "path", STRING)]})
    router.call("api.op", {"kilnId": "k4", "heat": 900})
    [request] = mock.seen
    assert (request.line, request.body) == ("PATCH /kilns/k4", b'{"heat":900}')
    assert request.headers["content-type"] == "application/merge-patch+json"


def test_one_name_in_three_locations_has_three_values(api, mock):
    declared = {"parameters": [build_parameter("id", "path"), build_parameter("id", "query")]}
    router = api("PUT /x/{id}", declared | build_body("application/json", build_object(id={})))
    router.call("api.op", {"id": 1, "query_id": 2, "body_id": 3})
    assert (mock.seen[0].line, mock.seen[0].body) == ("PUT /x/1?id=2", b'{"id":3}')


def test_missing_body_property_is_rejected(api, mock):
    router = api("POST /lockers", build_body("application/json", build_object(["size"], size=STRING, note=STRING)))
    with pytest.raises(ArgumentError, match="size is required"):
        router.call("api.op", {"note": "n"})
    assert not mock.seen


def test_a_composed_body_is_checked_as_a_whole(api, mock):
    either = {"oneOf": [build_object(["card"], card=STRING), build_object(["iban"], iban=STRING)]}
    router = api(
        "POST /pay", build_body("application/json", {"allOf": [build_object(["sum"], sum={"type": "integer"}), either]})
    )
    with pytest.raises(ArgumentError, match="card is required, or iban is required"):
        router.call("api.op", {"sum": 1})
    router.call("api.op", {"sum": 1, "iban": "X"})
    assert [request.body for request in mock.seen] == [b'{"sum":1,"iban":"X"}']


def test_overlapping_alternatives_do_not_make_an_operation_uncallable(api, mock):
    router = api("POST /x", build_body("application/json", {"oneOf": [build_object(a=STRING), build_object(b=STRING)]}))
    router.call("api.op", {"a": "1"})
    assert mock.seen[0].body == b'{"a":"1"}'


def test_a_recursive_body_is_validated_at_depth(api, mock):
    recipe = {"$ref": "#/components/schemas/Recipe"}
    schemas = {"Recipe": build_object(name=STRING, parts={"type": "array", "items": recipe})}
    router = api("POST /recipes", build_body("application/json", recipe), document={"components": {"schemas": schemas}})
    router.call("api.op", {"parts": [{"parts": [{"name": "salt"}]}]})
    with pytest.raises(ArgumentError, match=r"parts\.0\.parts\.0\.name: \{\} is not of type"):
        router.call("api.op", {"parts": [{"parts": [{"name": {}}]}]})
    assert len(mock.seen) == 1


def test_undeclared_body_properties_require_additional_properties(api, mock):
    api("POST /x", build_body("application/json", build_object(a={}) | {"additionalProperties": STRING})).call(
        "api.op", {"b": "1"}
    )
    assert mock.seen[0].body == b'{"b":"1"}'
    with pytest.raises(ArgumentError, match="unknown argument 'b'"):
        api("POST /x", build_body("application/json", build_object(a={}))).call("api.op", {"b": "1"})


@pytest.mark.parametrize(
    ("media_type", "schema", "value", "expected"),
    [
        ("application/json", {"type": "array"}, [1, "é", None], '[1,"é",null]'.encode()),
        ("application/json", STRING, "hi", b'"hi"'),
        ("text/plain", STRING, "/etc/passwd", b"/etc/passwd"),
        ("image/png", {"type": "string", "format": "binary"}, b"\x89\xff", b"\x89\xff"),
        ("image/png", {"type": "string", "format": "binary"}, "data:image/png;base64,if8=", b"\x89\xff"),
        ("application/x-ndjson", {"type": "array"}, [{"a": 1}, 2], b'{"a":1}\n2\n'),
    ],
)
def test_a_whole_body_is_sent_in_its_media_type(api, mock, media_type, schema, value, expected):
    api("PUT /x", build_body(media_type, schema)).call("api.op", {"body": value})
    assert (mock.seen[0].headers["content-type"], mock.seen[0].body) == (media_type, expected)


def test_forms_follow_their_encodings(api, mock):
    fields = build_object(choice=STRING, tags={"type": "array"}, meta={"type": "object"}, extra={"type": "object"})
    router = api(
        "POST /votes",
        build_body("application/x-www-form-urlencoded", fields, encoding={"meta": {"style": "deepObject"}}),
    )
    router.call("api.op", {"choice": "a b", "tags": ["x+y", 2], "meta": {"k": "v"}, "extra": {"n": 1}})
    assert mock.seen[0].body == b"choice=a+b&tags=x%2By&tags=2&meta%5Bk%5D=v&extra=%7B%22n%22%3A1%7D"
    assert mock.seen[0].headers["content-type"] == "application/x-www-form-urlencoded"


def test_multipart_parts_are_content_and_never_files_to_read(api, mock, tmp_path):
    (private := tmp_path / "private").write_text("classified")
    file = {"type": "string", "format": "binary"}
    fields = build_object(choice=STRING, meta={"type": "object"}, scan=file, pages={"type": "array", "items": file})
    pages = ["data:image/png;name=a%22%0D%0AX:1.png;base64,if8=", f"@{private}"]
    router = api("POST /scans", build_body("multipart/form-data", fields))
    router.call("api.op", {"choice": "a b", "meta": {"k": 1}, "scan": str(private), "pages": pages})
    assert [part[1:] for part in parse_multipart(mock.seen[0])] == [
        (None, None, b"a b"),
        (None, "application/json", b'{"k":1}'),
        ("scan", "application/octet-stream", str(private).encode()),
        ("a%22%0D%0AX:1.png", "image/png", b"\x89\xff"),
        ("pages", "application/octet-stream", f"@{private}".encode()),
    ]


def test_xml_body_follows_xml_objects(api, mock):
    tags = {"type": "array", "xml": {"wrapped": True}, "items": {"type": "string", "xml": {"name": "tag"}}}
    schemas = {"Pet": build_object(id={"type": "integer", "xml": {"attribute": True}}, name=STRING, tags=tags)}
    operation = build_body("application/xml", {"$ref": "#/components/schemas/Pet"})
    router = api("POST /pets", operation, document={"components": {"schemas": schemas}})
    router.call("api.op", {"id": 1, "name": "<a>", "tags": ["x", "y"]})
    assert mock.seen[0].body == b'<Pet id="1"><name>&lt;a&gt;</name><tags><tag>x</tag><tag>y</tag></tags></Pet>'


def test_errors_suggest_names_and_list_allowed_values(api, mock):
    declared = [
        build_parameter("state", "query", {"enum": ["open", "closed", "all", "draft"]}),
        build_parameter("per_page", "query"),
    ]
    with pytest.raises(ArgumentError) as error:
        api("GET /x", {"parameters": declared}).call("api.op", {"state": "opn", "perPages": 5})
    assert "unknown argument 'perPages' (did you mean 'per_page'?)" in str(error.value)
    assert """(did you mean 'open'?); use one of "all", "closed", "draft", "open\"""" in str(error.value)


@pytest.mark.parametrize("value", [float("nan"), Decimal("Infinity"), "\ud800", {"\ud800": 1}, object(), json])
def test_non_json_values_are_rejected(api, mock, value):
    with pytest.raises(ArgumentError, match="not JSON values"):
        api("GET /x", {"parameters": [build_parameter("q", "query")]}).call("api.op", {"q": value})


def test_invalid_pattern_keeps_other_constraints(api, mock):
    declared = [build_parameter("a", "query", {"pattern": "(["}), build_parameter("n", "query", {"type": "integer"})]
    router = api("GET /x", {"parameters": declared})
    router.call("api.op", {"a": "x"})
    with pytest.raises(ArgumentError, match="integer"):
        router.call("api.op", {"n": "x"})


@pytest.mark.parametrize(
    "media_type", ["application/json", "application/x-www-form-urlencoded", "multipart/form-data", "application/xml"]
)
@pytest.mark.parametrize(
    ("value", "literal"),
    [
        *(
            (decode_json(literal), literal)
            for literal in ("1.123456789012345678", "1e23", "1.10", "-2.50E+3", "10.0", "9" * 30)
        ),
        (Decimal("12345678901234567.890"), "12345678901234567.890"),
        (1e23, "1e23"),
        ("0.30000000000000000001", "0.30000000000000000001"),
    ],
)
def test_numbers_keep_their_digits_in_every_location(api, mock, media_type, value, literal):
    parameters = [build_parameter(name, name, NUMBER) for name in ("path", "query", "header", "cookie")]
    router = api("POST /{path}", {"parameters": parameters} | build_body(media_type, build_object(n=NUMBER)))
    router.call("api.op", dict.fromkeys(["path", "query", "header", "cookie", "n"], value))
    [request], escaped = mock.seen, quote(literal)
    assert request.line == f"POST /{escaped}?query={escaped}"
    assert (request.headers["header"], request.headers["cookie"]) == (literal, f"cookie={escaped}")
    content = parse_multipart(request)[0][3] if "multipart" in media_type else request.body
    expected = {"json": f'{{"n":{literal}}}', "x-www-form-urlencoded": f"n={escaped}", "xml": f"<n>{literal}</n>"}
    assert content.decode() == expected.get(media_type.partition("/")[2], literal)


@pytest.mark.parametrize(
    ("location", "style", "value", "message"),
    [
        ("header", "simple", " padded", "whitespace"),
        ("header", "simple", "padded\t", "whitespace"),
        ("header", "simple", ["a,b", "c"], "delimiter"),
        ("query", "spaceDelimited", ["a b"], "delimiter"),
        ("query", "pipeDelimited", ["a|b"], "delimiter"),
        ("cookie", "cookie", "a; admin=1", "cookie is sent as it is"),
        ("cookie", "cookie", {"a=1; admin": 1}, "cookie is sent as it is"),
        ("cookie", "cookie", "a\r\nX-Admin: 1", "line break"),
    ],
)
def test_value_that_its_style_would_alter_is_rejected(api, mock, location, style, value, message):
    router = api("GET /", {"parameters": [build_parameter("c", location, style=style)]})
    with pytest.raises(ArgumentError, match=message):
        router.call("api.op", {"c": value})
    assert not mock.seen


@pytest.mark.parametrize("keyword", ["allowReserved", "x-ms-skip-url-encoding"])
@pytest.mark.parametrize(
    ("path", "location", "value", "expected"),
    [
        ("/x", "query", "a%2Bb+c/100%", "/x?c=a%2Bb%2Bc/100%25"),
        ("/{c}/locks", "path", "/subscriptions/a%20b/c:d", "/subscriptions/a%20b/c:d/locks"),
        ("/x/{c}", "path", "a?b#c\r\n", "/x/a%3Fb%23c%0D%0A"),
        ("/x?q={c}", "path", "a/b&admin=1", "/x?q=a/b%26admin=1"),
    ],
)
def test_reserved_expansion_is_encoded_once(api, mock, keyword, path, location, value, expected):
    api(f"GET {path}", {"parameters": [build_parameter("c", location, **{keyword: True})]}).call("api.op", {"c": value})
    assert mock.seen[0].line == f"GET {expected}"


def test_skip_url_encoding_cannot_leave_the_path_or_the_host(api, mock, other_origin):
    parameter = {"name": "scope", "in": "path", "type": "string", "x-ms-skip-url-encoding": True}
    router = api("GET /{scope}/locks", {"parameters": [parameter]}, document={"swagger": "2.0"})
    for value in ("../a", "a/%2e%2E/b", "a/..%2Fb", "a/%252e%252e/b", "a/..;/b", "a%5C..%5Cb", "a/.", "/"):
        with pytest.raises(ArgumentError, match=r"segment|empty"):
            router.call("api.op", {"scope": value})
    for value in (other_origin.url, other_origin.url.removeprefix("http:"), other_origin.url.replace("http://", "@")):
        router.call("api.op", {"scope": value})
    assert ([f"http://{request.headers['host']}" for request in mock.seen], other_origin.seen) == (3 * [mock.url], [])


@pytest.mark.parametrize(
    ("placeholder", "expected"),
    [
        ("{key}", "a%2Fb%2520"),
        ("{key+}", "a/b%2520"),
        ("{key:path}", "a/b%2520"),
        ("{key:.*}", "a/b%2520"),
        ("{+key}", "a/b%20"),
    ],
)
def test_greedy_placeholder_keeps_slashes(api, mock, placeholder, expected):
    api(f"GET /files/{placeholder}", {"parameters": [build_parameter("key", "path")]}).call("api.op", {"key": "a/b%20"})
    assert mock.seen[0].line == f"GET /files/{expected}"


@pytest.mark.parametrize("arguments", [{}, {"stateKey": ""}, {"stateKey": None}])
def test_last_path_segment_may_be_empty_if_that_is_its_default(api, mock, arguments):
    operation = {"parameters": [build_parameter("stateKey", "path", STRING | {"default": ""})]}
    api("PUT /state/{stateKey}", operation).call("api.op", arguments)
    with pytest.raises(ArgumentError, match="stateKey cannot be empty"):
        api("PUT /state/{stateKey}/x", operation).call("api.op", arguments)
    assert [request.line for request in mock.seen] == ["PUT /state/"]


def test_querystring_parameter_follows_the_fixed_query(api, mock):
    parameter = {"name": "q", "in": "querystring", "content": {"application/x-www-form-urlencoded": {}}}
    router = api("GET /x?Action=List", {"parameters": [parameter]}, document=OPENAPI_3_2)
    router.call("api.op", {"q": {"a": "b c", "d": [1, 2]}})
    with pytest.raises(ArgumentError, match="cannot set the parameter Action"):
        router.call("api.op", {"q": {"Action": "Delete"}})
    assert [request.line for request in mock.seen] == ["GET /x?Action=List&a=b+c&d=1&d=2"]


FILE_SCHEMAS = [
    {},
    BINARY,
    {"contentMediaType": "image/png"},
    {"type": "string", "contentMediaType": "application/octet-stream"},
    {"$ref": "#/components/schemas/File"},
    {"anyOf": [{"$ref": "#/components/schemas/File"}, {"type": "null"}]},
]
FILE_DOCUMENT = {"openapi": "3.1.0", "components": {"schemas": {"File": FILE_SCHEMAS[3]}}}


@pytest.mark.parametrize("schema", [*FILE_SCHEMAS, STRING, {"type": "object", "format": "file"}])
@pytest.mark.parametrize("media_type", ["image/png", "image/*", "*/*"])
def test_raw_upload_sends_the_bytes(api, mock, schema, media_type):
    router = api("PUT /x", build_body(media_type, schema), document=FILE_DOCUMENT)
    router.call("api.op", {"body": PNG_URL}), router.call("api.op", {"body": bytearray(PNG)})
    assert [request.body for request in mock.seen] == [PNG, PNG]
    assert mock.seen[0].headers["content-type"] == "image/png"


@pytest.mark.parametrize("schema", FILE_SCHEMAS)
def test_multipart_upload_sends_the_bytes(api, mock, schema):
    fields = build_object(scan=schema, pages={"type": "array", "items": schema}, note=STRING)
    router = api("POST /x", build_body("multipart/form-data", fields), document=FILE_DOCUMENT)
    router.call("api.op", {"scan": PNG_URL, "pages": [PNG, PNG_URL], "note": PNG_URL})
    assert [(name, filename, content) for name, filename, _, content in parse_multipart(mock.seen[0])] == [
        ("scan", "a.png", PNG),
        ("pages", "pages", PNG),
        ("pages", "a.png", PNG),
        ("note", None, PNG_URL.encode()),
    ]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("data:text/csv;charset=utf-8;filename=a%20b.csv;base64,YSxi", ("a b.csv", "text/csv; charset=utf-8", b"a,b")),
        ("data:text/csv,a%2Cb", ("file", "text/csv", b"a,b")),
        ("data:;base64,-_\n8", ("file", "application/octet-stream", b"\xfb\xff")),
        ("data: a,b", ("file", "application/octet-stream", b"data: a,b")),
    ],
)
def test_data_url_forms_are_parsed(api, mock, value, expected):
    api("POST /x", build_body("multipart/form-data", build_object(file=BINARY))).call("api.op", {"file": value})
    assert parse_multipart(mock.seen[0]) == [("file", *expected)]


def test_invalid_base64_is_rejected(api, mock):
    with pytest.raises(ArgumentError, match="not valid base64"):
        api("PUT /x", build_body("image/png", BINARY)).call("api.op", {"body": "data:image/png;base64,i*8="})
    assert not mock.seen


@pytest.mark.parametrize("value", [PNG, PNG_URL, "if8="])
def test_content_encoding_is_applied_once(api, mock, value):
    schema = {"type": "string", "contentEncoding": "base64", "contentMediaType": "image/png"}
    api("PUT /x", build_body("image/png", schema), document=OPENAPI_3_2).call("api.op", {"body": value})
    api("PUT /x", build_body("multipart/form-data", build_object(f=schema)), document=OPENAPI_3_2).call(
        "api.op", {"f": value}
    )
    assert mock.seen[0].body == b"if8="
    assert b"Content-Type: image/png\r\nContent-Transfer-Encoding: base64\r\n\r\nif8=\r\n" in mock.seen[1].body


@pytest.mark.parametrize(
    ("media_type", "schema", "value", "expected"),
    [
        ("application/json", build_object(a=build_object(b={"format": "byte"})), {"b": PNG}, b'{"a":{"b":"if8="}}'),
        (
            "application/json",
            build_object(a={"items": {"contentEncoding": "base64url"}}),
            [b"\xfb\xff"],
            b'{"a":["-_8="]}',
        ),
        ("application/json", build_object(a=BINARY), PNG, b'{"a":"if8="}'),
        ("application/json", build_object(a={"contentEncoding": "base64"}), PNG_URL, b'{"a":"%b"}' % PNG_URL.encode()),
        ("application/xml", build_object(a={"format": "byte"}), PNG, b"<a>if8=</a>"),
        ("application/x-www-form-urlencoded", build_object(a=STRING), PNG, b"a=%89%FF"),
    ],
)
def test_nested_bytes_follow_their_schema(api, mock, media_type, schema, value, expected):
    api("POST /x", build_body(media_type, schema)).call("api.op", {"a": value})
    assert mock.seen[0].body == expected


def test_text_is_sent_in_the_declared_charset(api, mock):
    router = api("PUT /x", build_body("text/plain; charset=iso-8859-1", STRING))
    router.call("api.op", {"body": "José"}), router.call("api.op", {"body": PNG_URL})
    with pytest.raises(ArgumentError, match="cannot be sent as text/plain"):
        router.call("api.op", {"body": "€"})
    assert [request.body for request in mock.seen] == [b"Jos\xe9", PNG_URL.encode()]


def test_swagger_form_with_several_files(api, mock):
    parameters = [{"name": "pages", "in": "formData", "type": "array", "items": {"type": "file"}}]
    api("POST /x", {"parameters": parameters}, document={"swagger": "2.0"}).call("api.op", {"pages": [PNG_URL, "text"]})
    assert [(filename, content) for _, filename, _, content in parse_multipart(mock.seen[0])] == [
        ("a.png", PNG),
        ("pages", b"text"),
    ]


ALTERNATIVE_CONTENT = {
    "image/jpeg": {},
    "image/png": {},
    "text/csv": {"schema": STRING},
    "multipart/form-data": {"schema": build_object(["file"], id=INTEGER, image=BINARY, file=BINARY)},
    "application/json-patch+json": {"schema": {"type": "array"}},
    "application/json": {"schema": build_object(id=INTEGER, image=STRING, url=STRING)},
}


@pytest.mark.parametrize(
    ("arguments", "media_type", "expected"),
    [
        ({"body_id": "2", "image": "a.png"}, "application/json", b'{"id":2,"image":"a.png"}'),
        ({"body": {"url": "u"}}, "application/json", b'{"url":"u"}'),
        ({"body_id": "2", "file": PNG_URL, "url": None}, "multipart/form-data", [b"2", PNG]),
        ({"body": {"File": PNG}}, "multipart/form-data", [PNG]),
        ({"file": "text"}, "multipart/form-data", [b"text"]),
        ({"body": PNG_URL}, "image/png", PNG),
        ({"body": PNG}, "image/jpeg", PNG),
        ({"body": "a,b\n"}, "text/csv", b"a,b\n"),
        ({"body": '[{"op": "add"}]'}, "application/json-patch+json", b'[{"op":"add"}]'),
    ],
)
def test_media_type_is_selected_by_the_arguments(api, mock, arguments, media_type, expected):
    api("POST /{id}", {"requestBody": {"content": ALTERNATIVE_CONTENT}}).call("api.op", {"id": 1} | arguments)
    [request] = mock.seen
    assert request.headers.get_content_type() == media_type
    assert ([part[3] for part in parse_multipart(request)] if "multipart" in media_type else request.body) == expected


def test_alternative_media_types_are_validated_listed_and_stored(api):
    router = api("POST /x", {"requestBody": {"content": ALTERNATIVE_CONTENT}})
    with pytest.raises(ArgumentError, match="file is required"):
        router.call("api.op", {"image": PNG})
    with pytest.raises(ArgumentError, match=r"\(or, for multipart/form-data: file, id, image\)"):
        router.call("api.op", {"upload": "x"})
    [tool] = router.registry.tools()
    assert PackedTool.of(tool).tool == tool


def test_multipart_fields_follow_their_encodings(api, mock):
    encodings = {
        "deep": {"style": "deepObject"},
        "exploded": {"explode": True, "contentType": "application/json"},
        "piped": {"style": "pipeDelimited"},
        "json": {"contentType": "application/json"},
        "xml": {"contentType": "application/xml"},
        "image": {"contentType": "image/*, image/png"},
    }
    operation = build_body("multipart/form-data", build_object(**{name: {} for name in encodings}), encoding=encodings)
    arguments = {
        "deep": {"a": "x y", "b": [PNG]},
        "exploded": OBJECT,
        "piped": [1, "%"],
        "json": [1],
        "xml": {"a": 1},
        "image": PNG,
    }
    api("POST /x", operation, document=OPENAPI_3_2).call("api.op", arguments)
    assert parse_multipart(mock.seen[0]) == [
        ("deep[a]", None, None, b"x y"),
        ("deep[b][0]", "deep[b][0]", "application/octet-stream", PNG),
        ("R", None, None, b"100"),
        ("G", None, None, b"200"),
        ("piped", None, None, b"1|%"),
        ("json", None, "application/json", b"[1]"),
        ("xml", None, "application/xml", b"<xml><a>1</a></xml>"),
        ("image", "image", "image/png", PNG),
    ]


def test_multipart_array_is_encoded_by_position(api, mock):
    schema = {"type": "array", "prefixItems": [{"type": "object"}], "items": {}}
    operation = build_body("multipart/mixed", schema, prefixEncoding=[{}], itemEncoding={"contentType": "image/png"})
    api("POST /x", operation, document=OPENAPI_3_2).call("api.op", {"body": [{"a": 1}, PNG, PNG]})
    assert parse_multipart(mock.seen[0]) == [
        (None, None, "application/json", b'{"a":1}'),
        *2 * [(None, None, "image/png", PNG)],
    ]


@pytest.mark.parametrize("keyword", ["itemSchema", "schema"])
@pytest.mark.parametrize(
    ("media_type", "value", "expected"),
    [
        ("application/jsonl", [{"n": "1"}, {"n": 2}], b'{"n":1}\n{"n":2}\n'),
        ("application/jsonl", '[{"n": 1}]', b'{"n":1}\n'),
        ("application/x-ndjson", {"n": 1}, b'{"n":1}\n'),
        ("application/x-ndjson", '{"n": 1}\n{"n": 2}\n', b'{"n": 1}\n{"n": 2}\n'),
        ("application/json-seq", [{"n": 1}, {"n": 2}], b'\x1e{"n":1}\n\x1e{"n":2}\n'),
    ],
)
def test_sequential_body_has_one_record_per_item(api, mock, keyword, media_type, value, expected):
    operation = {"requestBody": {"content": {media_type: {keyword: build_object(n=INTEGER)}}}}
    router = api("POST /x", operation, document=OPENAPI_3_2)
    router.call("api.op", {"body": value})
    with pytest.raises(ArgumentError, match=r"body\.1\.n"):
        router.call("api.op", {"body": [{"n": 1}, {"n": "x"}]})
    assert [(request.headers["content-type"], request.body) for request in mock.seen] == [(media_type, expected)]


def add_xml(schema=None, **fields):
    return (schema or {}) | {"xml": fields}


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        (
            build_object(unit=add_xml(nodeType="attribute"), amount=add_xml(nodeType="text")),
            {"amount": "1 < 2", "unit": 'a"\n'},
            '<v unit="a&quot;&#10;">1 &lt; 2</v>',
        ),
        (build_object(html=add_xml(nodeType="cdata")), {"html": "<b>]]>"}, "<v><![CDATA[<b>]]]]><![CDATA[>]]></v>"),
        (add_xml(prefix="s", namespace="urn:s"), "x", '<s:v xmlns:s="urn:s">x</s:v>'),
        (add_xml(build_object(a={}), namespace="urn:s"), {"a": True}, '<v xmlns="urn:s"><a>true</a></v>'),
        (
            build_object(id=add_xml(nodeType="attribute", prefix="p", namespace="urn:p"), gone=add_xml(attribute=True)),
            {"id": 1, "gone": None},
            '<v xmlns:p="urn:p" p:id="1"></v>',
        ),
        (add_xml({"items": add_xml(name="i")}, nodeType="element", name="all"), [1, 2], "<all><i>1</i><i>2</i></all>"),
        (add_xml({"type": "array"}, name="ignored"), [1, 2], "<v>1</v><v>2</v>"),
        (add_xml(build_object(a={}, b={}), nodeType="none"), {"b": 2, "a": 1}, "<a>1</a><b>2</b>"),
        (
            add_xml({"prefixItems": [add_xml(nodeType="text"), add_xml(name="data")]}, nodeType="element"),
            ["text", 42],
            "<v>text<data>42</data></v>",
        ),
        (
            add_xml({"$ref": "#/components/schemas/Unwrapped"}, nodeType="element", name="w"),
            {"a": 1},
            "<w><a>1</a></w>",
        ),
        (add_xml({"$ref": "#/components/schemas/Pet"}, nodeType="element"), {"a": 1}, "<v><Pet><a>1</a></Pet></v>"),
        ({"oneOf": [build_object(a=add_xml(attribute=True)), INTEGER]}, {"a": 1}, '<v a="1"></v>'),
        ({}, None, '<v xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:nil="true"></v>'),
    ],
)
def test_xml_node_types_and_namespaces(api, mock, schema, value, expected):
    schemas = {"Pet": build_object(a={}), "Unwrapped": add_xml(build_object(a={}), nodeType="none")}
    operation = build_body("application/xml", add_xml(build_object(v=schema), name="root"))
    api("POST /x", operation, document=OPENAPI_3_2 | {"components": {"schemas": schemas}}).call("api.op", {"v": value})
    assert mock.seen[0].body.decode() == f"<root>{expected}</root>"


SECURITY_SCHEMES = {
    "query": {"type": "apiKey", "in": "query", "name": "key"},
    "cookie": {"type": "apiKey", "in": "cookie", "name": "key"},
    "header": {"type": "apiKey", "in": "header", "name": "X-Key"},
    "authorization": {"type": "apiKey", "in": "header", "name": "Authorization"},
    "bearer": {"type": "http", "scheme": "bearer"},
    "basic": {"type": "http", "scheme": "basic"},
    "custom": {"type": "http", "scheme": "token"},
}


@pytest.mark.parametrize(
    ("schemes", "connection", "expected"),
    [
        ("query header", {"token": "abc"}, {"x-key": "abc"}),
        ("query cookie", {"token": "abc"}, {"cookie": "key=abc"}),
        ("query cookie header", {"token": "abc"}, {"x-key": "abc"}),
        ("query bearer", {"token": "abc"}, {"authorization": "Bearer abc"}),
        ("query basic", {"token": "a b:c"}, {"authorization": "Basic YSBiOmM="}),
        ("query header", {"credentials": {"query": "abc", "header": "def"}}, {"x-key": "def"}),
        ("basic query header authorization", {"token": "token abc"}, {"authorization": "token abc"}),
        ("query custom", {"token": "token abc"}, {"authorization": "token abc"}),
        ("bearer basic", {"token": "Bot 1:abc"}, {"authorization": "Bot 1:abc"}),
        *(
            (schemes, {"token": token}, {"authorization": token})
            for schemes in ("", "bearer", "query basic")
            for token in ("token abc", "Bot abc", "Basic xyz", "bearer x")
        ),
    ],
)
def test_token_is_sent_in_a_header_with_its_own_prefix(api, mock, schemes, connection, expected):
    document = {
        "components": {"securitySchemes": SECURITY_SCHEMES},
        "security": [{name: []} for name in schemes.split()],
    }
    parameters = [build_parameter("key", "query", required="query" in schemes)]
    api("GET /x", {"parameters": parameters}, document=document, connection=connection).call("api.op")
    [request] = mock.seen
    assert request.line == "GET /x"
    assert {
        name: request.headers[name] for name in ("x-key", "cookie", "authorization") if name in request.headers
    } == expected


def test_api_key_is_not_sent_as_a_basic_user_name(api, mock):
    document = {"components": {"securitySchemes": SECURITY_SCHEMES}, "security": [{"basic": []}, {"query": []}]}
    api("GET /x", document=document, connection={"token": "abc"}).call("api.op")
    assert (mock.seen[0].line, mock.seen[0].headers["authorization"]) == ("GET /x?key=abc", None)
