import json

import pytest
from msgspec.structs import replace

from schemaplanner import CallError, LoadError, Router, load
from schemaplanner.model.bundle import input_schema
from schemaplanner.storage.codec import PackedTool

CLOSED = {"type": "object", "properties": {"id": {"type": "integer"}}, "additionalProperties": False}
REFERENCE = {"$ref": "#/components/schemas/Closed"}


def apply_parameters(tool, parameters, endpoint_pattern=None):
    """Return `tool` with notes on its first endpoint's parameters. The result must be storable and idempotent."""
    overlay = {tool.key: {"endpoints": {endpoint_pattern or tool.endpoints[0].name: {"parameters": parameters}}}}
    (result,) = load([tool], overlay=overlay)
    assert load([result], overlay=overlay) == [result]
    return result if result.endpoints[0].function else PackedTool.of(result).tool


def build_paths(schema, media_type="application/json"):
    return {"/things": {"post": {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}}}


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"id": {}}},
        CLOSED,
        REFERENCE,
        {"allOf": [REFERENCE, {"required": ["id"]}]},
        {"oneOf": [REFERENCE, {"properties": {"other": {}}, "required": ["other"]}]},
        {"allOf": [{"properties": {"id": {}}}], "unevaluatedProperties": False},
    ],
)
def test_added_body_property_is_validated_and_sent(api, send_call, schema):
    tool = apply_parameters(
        api(build_paths(schema), {"Closed": CLOSED}), {"color": {"type": "string", "enum": ["red"]}}
    )
    assert json.loads(send_call(tool, {"id": 1, "color": "red"}).body) == {"id": 1, "color": "red"}
    assert json.loads(send_call(tool, {"id": 1}).body) == {"id": 1}
    with pytest.raises(CallError, match="color: 'blue' is not allowed"):
        send_call(tool, {"id": 1, "color": "blue"})
    with pytest.raises(CallError, match="unknown argument 'size'"):
        send_call(tool, {"id": 1, "size": 2})


def test_added_property_does_not_affect_endpoint_that_shares_schema(api):
    original = api(build_paths(REFERENCE) | {"/others": build_paths(REFERENCE)["/things"]}, {"Closed": CLOSED})
    tool = apply_parameters(original, {"color": {"type": "string"}})
    assert tool.endpoints[1] == original.endpoints[1]


@pytest.mark.parametrize("paths", [build_paths({"type": "object"}), build_paths(None), {"/things": {"post": {}}}])
def test_added_properties_replace_free_form_or_missing_body(api, send_call, paths):
    parameters = {"color": {"type": "string", "in": "body"}, "body": {"type": "integer"}}
    request = send_call(apply_parameters(api(paths), parameters), {"color": "red", "body": 2})
    assert (request.headers["content-type"], json.loads(request.body)) == (
        "application/json",
        {"color": "red", "body": 2},
    )


def test_free_form_body_accepts_property_named_body(api, send_call):
    tool = apply_parameters(api(build_paths({"type": "object"})), {"body": {"type": "string", "in": "body"}})
    assert json.loads(send_call(tool, {"body": "text"}).body) == {"body": "text"}


def test_added_form_property_is_sent(api, send_call):
    original = api(build_paths(CLOSED, "application/x-www-form-urlencoded"))
    tool = apply_parameters(original, {"color": {"type": "string"}})
    assert send_call(tool, {"id": 1, "color": "red"}).body == b"id=1&color=red"


def test_added_query_header_and_cookie_parameters_are_sent(api, send_call):
    parameters = {
        "tags": {"type": "array", "enum": ["a", "b"], "required": True, "aliases": ["labels"]},
        "X-Tenant": {"type": "string", "in": "header"},
        "theme": {"type": "string", "location": "cookie"},
        "id": {"type": "integer", "in": "query"},
    }
    tool = apply_parameters(api({"/things/{id}": {"get": {}}}), parameters)
    request = send_call(tool, {"id": 1, "query_id": 2, "labels": ["a", "b"], "X-Tenant": "acme", "theme": "dark"})
    assert request.path == "/things/1?tags=a&tags=b&id=2"
    assert (request.headers["x-tenant"], request.headers["cookie"]) == ("acme", "theme=dark")
    with pytest.raises(CallError, match="tags is required"):
        send_call(tool, {"id": 1})


def test_added_parameter_is_sent_by_http_endpoint_with_input_schema(api, send_call):
    tool = api(build_paths(CLOSED))
    tool = replace(tool, endpoints=[replace(tool.endpoints[0], input_schema=CLOSED)])
    tool = apply_parameters(tool, {"color": {"type": "string"}})
    assert json.loads(send_call(tool, {"id": 1, "color": "red"}).body) == {"id": 1, "color": "red"}


def test_declaration_replaces_schema_of_existing_parameter(api, send_call):
    original = api(build_paths(REFERENCE), {"Closed": CLOSED | {"required": ["id"]}})
    tool = apply_parameters(original, {"id": {"type": "string", "required": False}})
    assert [json.loads(send_call(tool, arguments).body) for arguments in ({"id": "a1"}, {})] == [{"id": "a1"}, {}]


@pytest.mark.parametrize("schema", [CLOSED, {"$ref": "#/$defs/Arguments", "$defs": {"Arguments": CLOSED}}])
def test_added_argument_is_in_input_schema_of_definition(schema):
    (tool,) = load([{"name": "f", "inputSchema": schema}])
    note = {"type": "string", "description": "The color", "required": True}
    (endpoint,) = apply_parameters(tool, {"color": note}).endpoints
    properties = CLOSED["properties"] | {"color": {"type": "string", "description": "The color"}}
    assert input_schema(endpoint) == CLOSED | {"properties": properties, "required": ["color"]}
    assert [(each.name, each.location, each.required) for each in endpoint.parameters][1] == ("color", "argument", True)


def test_added_argument_reaches_python_function_only_through_kwargs():
    def echo(**options):
        return options

    def ping():
        return "pong"

    with Router([apply_parameters(load([echo])[0], {"color": {"type": "string"}})], allow="*") as router:
        assert router.call("tools.echo", {"color": "red"}).data == {"color": "red"}
    with pytest.raises(LoadError, match=r"no \*\*kwargs"):
        apply_parameters(load([ping])[0], {"color": {"type": "string"}})


@pytest.mark.parametrize(
    ("note", "endpoint_pattern", "message"),
    [
        ({"description": "A typo"}, None, r"no parameter is named 'color'.*to add it, give its `type`"),
        ({"required": True}, None, "need its `type`"),
        ({"type": "strnig"}, None, "not 'strnig'"),
        ({"type": "string"}, "*", "needs the exact names"),
        ({"type": "string", "in": "path"}, None, "must be one of query, header, cookie, body"),
        ({"type": "string", "in": "body"}, None, "the body is not an object"),
    ],
)
def test_invalid_declaration_raises_load_error(api, note, endpoint_pattern, message):
    with pytest.raises(LoadError, match=message):
        apply_parameters(api(build_paths({"type": "array"})), {"color": note}, endpoint_pattern)
