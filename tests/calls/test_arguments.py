"""Validation and coercion of arguments, through an MCP server, a Python function, a JSON body and a query."""

import json
import sys
import time
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from schemaplanner import Router, ToolSpec, load
from schemaplanner.execution.errors import ArgumentError
from schemaplanner.execution.validation.endpoint_validator import EndpointValidator
from schemaplanner.json_codec import decode_json, format_json
from schemaplanner.model.results import iterate_entries
from schemaplanner.sources.config import McpServer

INTEGER, NUMBER, STRING, BOOLEAN, NULL = ({"type": name} for name in ("integer", "number", "string", "boolean", "null"))


def build_object(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def build_array(items):
    return {"type": "array", "items": items}


def build_ref(name):
    return {"$ref": f"#/$defs/{name}"}


DEFINITIONS = {
    "Count": INTEGER,
    "Tree": build_object(size=build_ref("Count"), children=build_array(build_ref("Tree"))),
    "Card": build_object(["kind"], kind={"const": "card"}, digits=STRING),
    "Cash": build_object(["kind"], kind={"const": "cash"}, coins=INTEGER),
}
PROPERTIES = {
    "count": INTEGER | {"maximum": 100},
    "big": INTEGER,
    "weight": NUMBER,
    "ripe": BOOLEAN,
    "label": STRING,
    "slug": STRING | {"minLength": 1},
    "beds": build_array(STRING),
    "sizes": build_array(INTEGER),
    "grid": build_array(build_array(INTEGER)),
    "pair": {"type": "array", "prefixItems": [INTEGER, STRING]},
    "state": {"enum": ["open", "in_progress", "created", "mb", "MB"]},
    "level": {"enum": [1, 2]},
    "version": STRING | {"enum": ["1", "1.10"]},
    "limit": {"anyOf": [build_ref("Count"), NULL]},
    "key": {"type": ["string", "integer"], "maximum": 100},
    "flag_or_count": {"anyOf": [INTEGER, BOOLEAN]},
    "ids": {"oneOf": [INTEGER, build_array(INTEGER)]},
    "tree": build_ref("Tree"),
    "trees": build_array(build_ref("Tree")),
    "payment": {"oneOf": [build_ref("Card"), build_ref("Cash")]},
    "overlap": {"anyOf": [build_object(x=INTEGER, y=INTEGER), build_object(x=INTEGER)]},
    "composed": {"allOf": [{"required": ["unit"]}, build_object(unit=STRING | {"default": "kg"}, amount=NUMBER)]},
    "address": build_object(["postal_code"], postal_code=STRING, care_of=STRING),
    "scores": {"type": "object", "additionalProperties": INTEGER, "patternProperties": {"^is_": BOOLEAN}},
    "shape": {"if": {"required": ["round"]}, "then": build_object(radius=INTEGER)},
    "document": STRING | {"contentMediaType": "application/json"},
    "blob": STRING | {"contentEncoding": "base64"},
    "per_page": INTEGER,
    "created>": STRING,
    "user_id": STRING,
    "userId": STRING,
    "a/b %25~": INTEGER,
    "anything": {},
    "untyped": {"allOf": [{"properties": {"sizes": {"items": INTEGER}}}]},
}
SCHEMAS = {
    "plant": build_object(**PROPERTIES),
    "capture": build_object(
        ["type", "scale", "engine", "page"],
        type={"enum": ["png", "jpeg"], "default": "png"},
        scale=INTEGER | {"default": "2"},
        engine={"enum": ["v2"]},
        page=STRING | {"default": None},
        quality=INTEGER | {"default": 80},
    ),
    "free": {"type": "object"},
    "open": build_object(["user_id"], user_id=INTEGER, per_page=INTEGER) | {"additionalProperties": True},
    "search": build_object(["params"], params=build_object(["city"], city=STRING, days=INTEGER)),
}
TOOLS = [{"name": name, "inputSchema": schema | {"$defs": DEFINITIONS}} for name, schema in SCHEMAS.items()]


@pytest.fixture(scope="module")
def mcp_router(tmp_path_factory):
    path = tmp_path_factory.mktemp("mcp") / "tools.json"
    path.write_text(json.dumps(TOOLS))
    server = McpServer(
        command=sys.executable, args=[str(Path(__file__).with_name("argument_echo_server.py")), str(path)]
    )
    with Router(connect={"echo": server}, allow="*", wait=60) as router:
        yield router


@pytest.fixture
def call_function():
    """Return a function that calls the Python function `function` through a router, and returns its data."""
    with ExitStack() as stack:
        yield (
            lambda function, **arguments: (
                stack.enter_context(Router(load([function], name="py"), allow="*"))
                .call(f"py.{function.__name__}", arguments)
                .data
            )
        )


@pytest.fixture(params=["mcp", "function", "body", "query"])
def send_arguments(request):
    """Return a function that calls a tool of `SCHEMAS`, and returns the arguments that the upstream received."""

    def send_to_mcp(name, arguments):
        return json.loads(request.getfixturevalue("mcp_router").call(f"echo.{name}", arguments).data[1:])

    def send_to_function(name, arguments):
        received = {}
        [endpoint] = load([each for each in TOOLS if each["name"] == name])[0].endpoints
        endpoint = msgspec.structs.replace(endpoint, function=lambda **keywords: received.update(keywords))
        with Router([ToolSpec("py", endpoints=[endpoint])], allow="*") as router:
            router.call(f"py.{name}", arguments)
        return received

    def send_to_api(name, arguments):
        api, mock, schema = request.getfixturevalue("api"), request.getfixturevalue("mock"), SCHEMAS[name]
        parameters = [
            {
                "name": key,
                "in": "query",
                "required": key in schema["required"],
                "content": {"application/json": {"schema": item}},
            }
            for key, item in schema["properties"].items()
        ]
        body = {"required": True, "content": {"application/json": {"schema": schema}}}
        operation = {"requestBody": body} if request.param == "body" else {"parameters": parameters}
        api("POST /x", operation, document={"openapi": "3.1.0", "$defs": DEFINITIONS}).call("api.op", arguments)
        if request.param == "body":
            return json.loads(mock.seen[-1].body)
        return {key: json.loads(text) for key, text in parse_qsl(mock.seen[-1].line.partition("?")[2])}

    return {"mcp": send_to_mcp, "function": send_to_function}.get(request.param, send_to_api)


def create_validator(input_schema, output_schema=None):
    [tool] = load([{"name": "op", "inputSchema": input_schema, "outputSchema": output_schema}], name="tool")
    return EndpointValidator(next(iter(iterate_entries(tool))))


def assert_same_json(actual, expected):
    """Unlike `==`, distinguish 1 from 1.0 and from True."""
    assert json.dumps(actual, sort_keys=True) == json.dumps(expected, sort_keys=True)


CONVERSIONS = [
    ("count", "12", 12),
    ("count", " -3 ", -3),
    ("count", 12.0, 12),
    ("count", "12.0", 12),
    ("count", Decimal("12.00"), 12),
    ("count", ["12"], 12),
    ("big", 1e23, 10**23),
    ("big", "12345678901234567890123", 12345678901234567890123),
    ("weight", "1.5", 1.5),
    ("ripe", "false", False),
    ("ripe", "True", True),
    ("ripe", 0, False),
    ("label", 77, "77"),
    ("label", True, "true"),
    ("label", decode_json("1.10"), "1.10"),
    ("label", Decimal("1.123456789012345678"), "1.123456789012345678"),
    ("beds", '["north"]', ["north"]),
    ("beds", "['north', \"it's\"]", ["north", "it's"]),
    ("beds", "north", ["north"]),
    ("beds", 5, ["5"]),
    ("sizes", ["1", 2.0], [1, 2]),
    ("sizes", "1, 2", [1, 2]),
    ("pair", ["1", 2], [1, "2"]),
    ("state", "OPEN", "open"),
    ("state", "In Progress", "in_progress"),
    ("level", "2", 2),
    ("level", 2.0, 2),
    ("version", decode_json("1.10"), "1.10"),
    ("limit", "5", 5),
    ("limit", 5.0, 5),
    ("flag_or_count", "7", 7),
    ("flag_or_count", "true", True),
    ("ids", "7", 7),
    ("ids", "[7]", [7]),
    ("tree", '{"children": [{"size": "3"}]}', {"children": [{"size": 3}]}),
    ("tree", {"size": None, "children": {"size": 3.0}}, {"children": [{"size": 3}]}),
    ("trees", '{"size": "1"}', [{"size": 1}]),
    ("payment", {"kind": "CARD", "digits": 4242}, {"kind": "card", "digits": "4242"}),
    ("payment", {"coins": "3"}, {"kind": "cash", "coins": 3}),
    ("overlap", {"x": "1", "y": "2"}, {"x": 1, "y": 2}),
    ("composed", {"amount": "2.5"}, {"amount": 2.5, "unit": "kg"}),
    ("address", {"postalCode": 10115, "careOf": "x"}, {"postal_code": "10115", "careOf": "x"}),
    ("scores", {"ann": "1", "is_final": "1"}, {"ann": 1, "is_final": True}),
    ("shape", {"round": True, "radius": "4"}, {"round": True, "radius": 4}),
    ("document", {"a": [1]}, '{"a":[1]}'),
    ("blob", b"\xfb\xff", "+/8="),
    ("a/b %25~", "1", 1),
    ("untyped", '{"sizes": "[1]"}', {"sizes": [1]}),
    ("untyped", "id_7", "id_7"),
]
REJECTIONS = [
    ("count", "12.5", 'count: "12.5" is not of type "integer"'),
    ("count", 12.5, "is not of type"),
    ("count", "007", "is not of type"),
    ("count", "1_0", "is not of type"),
    ("count", "12 apples", "is not of type"),
    ("count", True, "is not of type"),
    ("count", "150", "count: 150 is greater than the maximum"),
    ("count", [1, 2], "is not of type"),
    ("count", decode_json("100.50"), "count: 100.50"),
    ("big", Decimal("1.000000000000000000001"), "is not of type"),
    ("weight", "NaN", "is not of type"),
    ("weight", "1,5", "is not of type"),
    ("ripe", 2, "is not of type"),
    ("ripe", "maybe", "is not of type"),
    ("label", {"a": 1}, "is not of type"),
    ("label", ["a"], "is not of type"),
    ("slug", "", "is shorter than 1"),
    ("beds", "north, south", r'is ambiguous; give \["north, south"\] or \["north","south"\]'),
    ("beds", '["north", "sou', "is not of type"),
    ("beds", [None], "beds.0: null is not of type"),
    ("grid", [1, 2], "grid.0: 1 is not of type"),
    ("state", "Mb", 'is ambiguous; give "mb" or "MB"'),
    ("state", "-created", "is not allowed"),
    ("state", "opn", r"\(did you mean 'open'\?\); use one of"),
    ("key", 150, "greater than the maximum"),
    ("flag_or_count", "1", "is ambiguous"),
    ("payment", {}, "is ambiguous"),
    ("payment", {"coins": "many"}, "kind is required"),
    ("address", {"postal_code": None}, "address.postal_code: null is not of type"),
    ("scores", {"ann": None}, "scores.ann: null is not of type"),
    ("userid", "1", "unknown argument 'userid'"),
    ("created<", "1", "unknown argument 'created<'"),
]


def test_sloppy_arguments_are_converted_by_every_transport(send_arguments):
    received = send_arguments("plant", {"count": "12", "ripe": "false", "beds": '["north"]'})
    assert_same_json(received, {"count": 12, "ripe": False, "beds": ["north"]})


def test_each_value_with_one_interpretation_is_converted(send_arguments):
    remaining = CONVERSIONS
    while remaining:  # Each call carries one case for every property.
        batch = {case[0]: case for case in remaining}
        remaining = [case for case in remaining if batch[case[0]] is not case]
        received = send_arguments("plant", {name: value for name, value, _ in batch.values()})
        assert_same_json(received, {name: expected for name, _, expected in batch.values()})


@pytest.mark.parametrize(
    ("name", "value", "expected"), [*CONVERSIONS, ("scores", {"a": 1.0}, {"a": 1}), ("grid", [[1.0]], [[1]])]
)
def test_each_conversion_applies_without_other_invalid_arguments(name, value, expected):
    assert_same_json(PLANT_VALIDATOR.validate_arguments({name: value}), {name: expected})


def test_ambiguous_or_lossy_values_are_rejected(send_arguments):
    for name, value, message in REJECTIONS:
        with pytest.raises(ArgumentError, match=message):
            send_arguments("plant", {name: value})


def test_valid_values_are_unchanged_beside_an_invalid_one(send_arguments):
    valid = {"key": "12", "label": "null", "weight": 12.0, "anything": '{"a": "1"}', "state": "MB", "beds": ["[1]"]}
    arguments = valid | {"count": "1", "tree": {"size": "2"}}
    original = deepcopy(arguments)
    assert_same_json(send_arguments("plant", arguments), valid | {"count": 1, "tree": {"size": 2}})
    assert arguments == original


@pytest.mark.parametrize("omission", [None, "", "null", "None", "undefined"])
def test_omitted_optional_arguments_are_not_sent(send_arguments, omission):
    arguments = dict.fromkeys(["count", "ripe", "beds", "state", "tree"], omission)
    assert send_arguments("plant", arguments | {"label": None, "weight": 1}) == {"weight": 1}


@pytest.mark.parametrize("send_arguments", ["mcp", "function", "body"], indirect=True)
@pytest.mark.parametrize("null", [None, "null"])
def test_null_is_sent_for_a_nullable_argument(send_arguments, null):
    assert send_arguments("plant", {"limit": null}) == {"limit": None}


@pytest.mark.parametrize(
    "arguments",
    [
        {"perPage": 5, "Label": "a"},
        {"PER-PAGE": "5", "label": "a"},
        {"body": {"per_page": 5, "label": "a"}},
        {"arguments": '{"perPage": "5", "label": "a"}'},
        {"params": {"per_page": 5}, "label": "a"},
        {"arguments": {"body": {"per_page": 5, "label": "a"}}},
        '{"per_page": 5, "label": "a"}',
    ],
)
def test_argument_names_and_wrappers_are_resolved(send_arguments, arguments):
    assert send_arguments("plant", arguments) == {"per_page": 5, "label": "a"}


@pytest.mark.parametrize(
    "arguments",
    [
        {"perPage": 5, "per_page": 6},
        {"perPage": 5, "PerPage": 6},
        {"body": {"per_page": 5}, "per_page": 6},
        {"filter": {"count": 1}},
    ],
)
def test_conflicting_or_unknown_names_are_rejected(send_arguments, arguments):
    with pytest.raises(ArgumentError, match="unknown argument"):
        send_arguments("plant", arguments)


def test_properties_of_the_only_object_parameter_may_be_given_flat(send_arguments):
    assert send_arguments("search", {"city": "Oslo", "days": "2"}) == {"params": {"city": "Oslo", "days": 2}}


@pytest.mark.parametrize("arguments", [{}, {"type": None, "scale": ""}])
def test_required_arguments_get_their_default_or_only_choice(send_arguments, arguments):
    received = send_arguments("capture", arguments | {"page": "a"})
    assert received == {"type": "png", "scale": 2, "engine": "v2", "page": "a"}


def test_invalid_default_is_not_sent(send_arguments):
    with pytest.raises(ArgumentError, match=r"was not called: page is required$"):
        send_arguments("capture", {"quality": "5"})


@pytest.mark.parametrize("send_arguments", ["mcp", "function"], indirect=True)
def test_schema_without_properties_accepts_any_argument(send_arguments):
    arguments = {"any": [1, "2"], "params": {"a": None}}
    assert send_arguments("free", arguments) == arguments


@pytest.mark.parametrize("send_arguments", ["mcp", "function", "body"], indirect=True)
def test_open_schema_renames_only_to_supply_a_required_argument(send_arguments):
    extras = {"perPage": "5", "params": {"a": 1}}
    assert send_arguments("open", {"userId": "7"} | extras) == {"user_id": 7} | extras
    assert send_arguments("open", {"body": {"user_id": 7}}) == {"user_id": 7}


@pytest.mark.parametrize("send_arguments", ["mcp", "body", "query"], indirect=True)
def test_bytes_are_rejected_in_json_without_a_content_encoding(send_arguments):
    with pytest.raises(ArgumentError, match=r"address\.postal_code: bytes cannot be sent"):
        send_arguments("plant", {"address": {"postal_code": b"\xff"}})


def test_schema_without_additional_properties_rejects_any_argument():
    with pytest.raises(ArgumentError, match="unknown argument 'a'"):
        create_validator({"type": "object", "additionalProperties": False}).validate_arguments({"a": 1})


def test_alias_names_its_parameter():
    definition = {"name": "op", "inputSchema": build_object(city=STRING) | {"additionalProperties": True}}
    [tool] = load([definition], name="t", overlay={"t": {"endpoints": {"op": {"parameters": {"city": ["town"]}}}}})
    assert EndpointValidator(next(iter(iterate_entries(tool)))).validate_arguments({"town": "Oslo"}) == {"city": "Oslo"}


def test_query_and_path_arguments_are_converted_before_serialization(api, mock):
    parameters = [
        {"name": "id", "in": "path", "schema": INTEGER},
        {"name": "id", "in": "query", "schema": BOOLEAN},
        {"name": "beds", "in": "query", "schema": build_array(STRING)},
        {"name": "fields", "in": "query", "explode": False, "schema": build_array(STRING)},
        {"name": "X-Api-Version", "in": "header", "required": True, "schema": STRING | {"default": "3"}},
    ]
    arguments = {"path": {"id": 7.0}, "query": {"id": "True"}, "beds": '["a", "b"]', "fields": "x,y"}
    api("GET /{id}", {"parameters": parameters}).call("api.op", arguments)
    assert (mock.seen[0].line, mock.seen[0].headers["x-api-version"]) == (
        "GET /7?id=true&beds=a&beds=b&fields=x,y",
        "3",
    )


def test_body_wrapper_selects_the_body_parameter_of_a_shared_name(api, mock):
    body = {"content": {"application/json": {"schema": build_object(id={"type": "integer", "nullable": True})}}}
    api("PUT /{id}", {"requestBody": body}).call("api.op", {"id": 1, "body": {"id": "2"}})
    assert (mock.seen[0].line, mock.seen[0].body) == ("PUT /1", b'{"id":2}')


def test_default_does_not_replace_a_value_from_the_connection(api, mock):
    parameters = [
        {"name": name, "in": "query", "required": True, "schema": {"default": "old"}} for name in ("v", "comp")
    ]
    router = api("GET /x?comp=list", {"parameters": parameters}, connection={"base_url": f"{mock.url}?v=new"})
    router.call("api.op"), router.call("api.op", {"comp": "list"})
    assert [request.line for request in mock.seen] == 2 * ["GET /x?v=new&comp=list"]


def test_null_is_not_omitted_from_a_merge_patch(api, mock):
    body = {"content": {"application/merge-patch+json": {"schema": build_object(note=STRING)}}}
    with pytest.raises(ArgumentError, match="note: null is not of type"):
        api("PATCH /x", {"requestBody": body}).call("api.op", {"note": None})
    assert not mock.seen


def test_only_patterns_that_do_not_compile_are_ignored():
    properties = {
        "broken": STRING | {"pattern": "([", "maxLength": 3},
        "pattern": {"pattern": "^a"},
        "negated": {"not": {"pattern": "(["}},
        "map": {"patternProperties": {"([": INTEGER, "^n": INTEGER}, "additionalProperties": False},
    }
    validator = create_validator(build_object(**properties))
    valid = {"broken": "x", "pattern": "ab", "negated": "x", "map": {"other": "x"}}
    assert validator.validate_arguments(valid) == valid
    for invalid in ({"broken": "long"}, {"pattern": "b"}, {"map": {"n": "x"}}):
        with pytest.raises(ArgumentError, match=f"called: {min(invalid)}"):
            validator.validate_arguments(invalid)


def test_nested_unions_are_coerced_in_polynomial_time():
    branches = [build_object(["op"], op={"const": name}, value=INTEGER, child=build_ref("Node")) for name in "abcdefgh"]
    validator = create_validator(build_object(root=build_ref("Node")) | {"$defs": {"Node": {"oneOf": branches}}})
    sloppy, expected = {"op": "h", "value": "1"}, {"op": "h", "value": 1}
    for _ in range(20):
        sloppy, expected = {"op": "h", "child": sloppy}, {"op": "h", "child": expected}
    started = time.process_time()
    assert validator.validate_arguments({"root": sloppy}) == {"root": expected}
    assert time.process_time() - started < 5


def test_recursive_default_is_rejected():
    node = build_object(["a", "b"], a=build_ref("Node"), b=build_ref("Node")) | {"default": {}}
    with pytest.raises(ArgumentError, match="a is required"):
        create_validator(node | {"$defs": {"Node": node}}).validate_arguments({})


def test_python_types_become_json_values():
    arguments = {"a": (date(2031, 3, 9), Enum("Color", {"RED": "r"}).RED, {1: None})}
    assert create_validator(SCHEMAS["free"]).validate_arguments(arguments) == {"a": ["2031-03-09", "r", {"1": None}]}


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-3, 200) | st.floats(-3, 3) | st.text("01.,[]{}'\"-e truabopn", max_size=6),
    lambda members: (
        st.lists(members, max_size=3)
        | st.dictionaries(
            st.sampled_from(["size", "children", "kind", "coins", "x", "postalCode"]), members, max_size=3
        )
    ),
    max_leaves=6,
)
PLANT_VALIDATOR = create_validator(TOOLS[0]["inputSchema"])


@settings(max_examples=500, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(list(PROPERTIES)), JSON_VALUES)
def test_coercion_is_idempotent_and_raises_only_argument_errors(name, value):
    try:
        arguments = PLANT_VALIDATOR.validate_arguments({name: value})
    except ArgumentError as error:
        assert f"was not called: {name}" in str(error)
    else:
        assert format_json(PLANT_VALIDATOR.validate_arguments(arguments)) == format_json(arguments)


USER = build_object(["login", "url"], login=STRING, url=STRING, age=INTEGER)
ISSUE = build_object(
    ["number", "title"],
    number=INTEGER,
    title=STRING,
    user={"anyOf": [build_ref("User"), NULL]},
    labels={"type": "object", "additionalProperties": STRING},
    **{"@odata.count": INTEGER},
)


@pytest.mark.parametrize("wrapper", [None, "items"])
@pytest.mark.parametrize(
    ("fields", "violation"),
    [
        (["number"], None),
        (["user.login", "labels.ok"], None),
        (["*.login"], None),
        (["title"], "title is required"),
        (["number", "user.age"], "user.age: 1.50 is not of type"),
        (["user"], "user.url is required"),
        (["labels.*"], "labels.bad: 1 is not of type"),
        (["@odata.count"], "@odata.count"),
    ],
)
def test_response_warnings_cover_only_selected_fields(wrapper, fields, violation):
    schema = build_array(build_ref("Issue"))
    schema = build_object(["total"], items=schema) if wrapper else schema
    validator = create_validator({}, schema | {"$defs": {"Issue": ISSUE, "User": USER}})
    row = '{"number": 1, "user": {"login": "a", "age": 1.50}, "labels": {"ok": "x", "bad": 1}, "@odata.count": "1"}'
    rows = decode_json(f'[{{"number": 2, "title": "t", "user": null}}, {row}]')
    warnings = validator.get_response_warnings({wrapper: rows, "next": None} if wrapper else rows, fields)
    assert [violation in warning for warning in warnings] == ([True] if violation else [])


def test_large_response_has_no_warning_for_unselected_fields(api, mock):
    content = {"application/json": {"schema": build_array(build_object(["title"], number=INTEGER))}}
    mock.reply(100_000 * [{"number": 1}])
    router = api("GET /x", {"responses": {"200": {"content": content}}})
    assert router.call("api.op", fields=["number"]).warnings == []


def test_response_with_number_literals_is_validated():
    validator = create_validator({}, build_object(price=NUMBER, name=STRING))
    assert validator.get_response_warnings(decode_json('{"price": 1.10, "name": "a"}')) == []
    assert (
        "name: 1.10 is not of type" in validator.get_response_warnings(decode_json('{"price": 1.10, "name": 1.10}'))[0]
    )


@dataclass
class DataclassPrice:
    amount: Decimal
    extra: Any


class ModelPrice(BaseModel):
    amount: Decimal
    extra: Any


class StructPrice(msgspec.Struct):
    amount: Decimal
    extra: Any


LITERALS = ["1.10", "0.1", "1.123456789012345678", "12345678901234567.89", "1E+23", "12345678901234567890123", "12.0"]


@pytest.mark.parametrize("literal", LITERALS)
def test_function_parameters_get_exact_numbers(call_function, literal):
    def describe_numbers(exact: Decimal, inexact: float, anything: Any, plain):
        return [repr(exact), repr(inexact), anything, plain]

    number = decode_json(literal)
    data = call_function(describe_numbers, exact=number, inexact=number, anything=number, plain=number)
    assert format_json(data) == f'["Decimal(\'{literal}\')","{float(literal)!r}",{literal},{literal}]'


@pytest.mark.parametrize("price_type", [DataclassPrice, ModelPrice, StructPrice])
@pytest.mark.parametrize("literal", LITERALS)
def test_returned_decimal_is_a_number_unless_its_schema_says_string(call_function, price_type, literal):
    def echo_undeclared(price: price_type):
        return {"prices": [price]}

    def echo_declared(price: price_type) -> dict[str, list[price_type]]:
        return {"prices": [price]}

    price = dict.fromkeys(["amount", "extra"], decode_json(literal))
    for function, amount in ((echo_undeclared, literal), (echo_declared, f'"{literal}"')):
        [returned] = call_function(function, price=price)["prices"]
        assert (format_json(returned["amount"]), Decimal(format_json(returned["extra"]))) == (amount, Decimal(literal))


@pytest.mark.parametrize("value", [b"\xff\x00", "data:image/png;base64,/wA="])
def test_function_parameters_get_exact_bytes(call_function, value):
    def format_hex(content: bytes, pages: list[bytes]):
        return [content.hex(), pages[0].hex()]

    assert call_function(format_hex, content=value, pages=value) == ["ff00", "ff00"]


def test_returned_bytes_and_non_finite_numbers_are_labelled(call_function):
    def read_sensor():
        return {"raw": b"\xfb\xff", "values": (float("nan"), float("-inf"), Decimal("NaN"), None)}

    expected = {"raw": "data:application/octet-stream;base64,+/8=", "values": ["NaN", "-Infinity", "NaN", None]}
    assert call_function(read_sensor) == expected
