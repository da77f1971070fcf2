import json
from decimal import Decimal

import jsonschema_rs
import pytest

from schemaplanner import CallError, load
from schemaplanner.model.bundle import input_schema
from schemaplanner.storage.codec import PackedTool

PRECISE = "1.123456789012345678"


def load_schema(schema, components="{}"):
    """Return the tool of a YAML description whose only parameter, `code`, has `schema`."""
    text = f"""
openapi: 3.0.3
components: {{schemas: {components}}}
paths:
  /a:
    get:
      parameters:
        - {{name: code, in: query, schema: {schema}}}
"""
    (tool,) = load(text.encode())
    assert PackedTool.of(tool).tool == tool
    return tool


def get_code_schema(tool):
    return input_schema(tool.endpoints[0])["properties"]["code"]


@pytest.mark.parametrize(
    "text", ["007", "1.10", "0x1F", "0o17", "1e3", "True", "FALSE", "+5", "-0", ".5", "1.", "12", "true", PRECISE]
)
def test_unquoted_scalar_keeps_spelling_in_string_schema(text):
    tool = load_schema(f"{{type: string, enum: [{text}], const: {text}, default: {text}, example: {text}}}")
    assert get_code_schema(tool) == {
        "type": "string",
        "enum": [text],
        "const": text,
        "default": text,
        "examples": [text],
    }
    assert tool.endpoints[0].parameters[0].enum == (text,)


def test_string_enum_is_validated_and_sent_as_written(send_call):
    tool = load_schema("{type: string, enum: [007, 1.10]}")
    assert [send_call(tool, {"code": code}).path for code in ("007", "1.10")] == ["/a?code=007", "/a?code=1.10"]
    with pytest.raises(CallError, match="is not allowed"):
        send_call(tool, {"code": "7"})


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ("{type: integer, enum: [007, 0x1F, +5], maximum: 0x20}", {"enum": [7, 31, 5], "maximum": 32}),
        ("{type: number, enum: [1.10, 1e3], default: 1.10}", {"enum": [1.1, 1000.0], "default": 1.1}),
        ("{type: boolean, default: True, deprecated: True}", {"default": True, "deprecated": True}),
        ("{type: [string, 'null'], enum: [1.10, 2, null]}", {"enum": ["1.10", "2", None]}),
        ("{type: [string, number], enum: [1.10, a]}", {"enum": [1.1, "a"]}),
        ("{type: string, enum: [NULL, NOT_NULL], default: NULL}", {"enum": ["NULL", "NOT_NULL"], "default": None}),
        ("{enum: [007, 010]}", {"enum": ["007", "010"]}),
        ("{enum: [auto, 2.50]}", {"enum": ["auto", 2.5]}),
        ("{type: array, items: {type: string, enum: [007]}}", {"items": {"type": "string", "enum": ["007"]}}),
        ("{type: array, items: {type: string}, default: [1.10]}", {"default": ["1.10"]}),
        ("{$ref: '#/components/schemas/Code', default: 007}", {"default": "007"}),
        ("{allOf: [{$ref: '#/components/schemas/Code'}], enum: [1.10]}", {"enum": ["1.10"]}),
        (
            "{properties: {zip: {type: string}, version: {type: number}}, default: {zip: 01234, version: 1.10}}",
            {"default": {"zip": "01234", "version": 1.1}},
        ),
        ("{properties: {007: {}, 404: {}}, required: [007, 404]}", {"required": ["007", "404"]}),
        ("{type: string, pattern: 007, title: 1.10}", {"pattern": "007", "title": "1.10"}),
    ],
)
def test_declared_type_decides_scalar_value(schema, expected):
    actual = get_code_schema(load_schema(schema, "{Code: {type: string}}"))
    assert json.dumps({keyword: actual[keyword] for keyword in expected}) == json.dumps(expected)


def test_aliased_enum_has_the_type_of_each_schema():
    tool = load_schema("{properties: {a: {type: integer, enum: &codes [007]}, b: {type: string, enum: *codes}}}")
    assert [each["enum"] for each in get_code_schema(tool)["properties"].values()] == [[7], ["007"]]


def test_names_and_server_variables_keep_spelling():
    text = """
openapi: 3.0
info: {title: 1.10, version: 1.10}
servers:
  - url: http://127.0.0.1/{version}/{shard}/{beta}
    variables: {version: {default: 1.10}, shard: {enum: [007]}, beta: {default: true}}
paths:
  /a/{01}:
    get:
      operationId: 007
      tags: [1.10]
      parameters: [{name: 01, in: path}, {name: 1e3, in: query, required: True}]
"""
    (tool,) = load(text.encode())
    (endpoint,) = tool.endpoints
    assert (tool.title, tool.warnings, endpoint.name, endpoint.tags) == ("1.10", (), "007", ("1.10",))
    assert endpoint.http.servers == ("http://127.0.0.1/1.10/007/true",)
    assert [(each.name, each.required) for each in endpoint.parameters] == [("01", True), ("1e3", True)]


def test_swagger_inline_parameters_keep_spelling():
    text = """
swagger: 2.0
paths:
  /a:
    post:
      parameters:
        - {name: a, in: query, type: string, enum: [007], default: 007}
        - {name: b, in: query, type: array, items: {type: string}, enum: [1.10]}
        - {name: c, in: formData, type: string, enum: [0x1F]}
"""
    (endpoint,) = load(text.encode())[0].endpoints
    assert [each.enum for each in endpoint.parameters] == [("007",), ("1.10",), ("0x1F",)]
    assert input_schema(endpoint)["properties"]["a"]["default"] == "007"


@pytest.mark.parametrize("prefix", ["", "// a comment selects the tolerant parser\n"])
def test_json_number_keeps_spelling_in_string_schema(prefix):
    properties = '{"a": {"type": "string", "enum": [1.10, 1E3, 2]}, "b": {"type": "number", "enum": [1.10]}}'
    (tool,) = load(f'{prefix}[{{"name": "f", "inputSchema": {{"properties": {properties}}}}}]'.encode())
    assert [each.enum for each in tool.endpoints[0].parameters] == [("1.10", "1E3", "2"), (1.1,)]


@pytest.mark.parametrize(
    "keywords",
    [f"enum: [{PRECISE}]", f"const: {PRECISE}", f"minimum: {PRECISE}, maximum: {PRECISE}", f"multipleOf: {PRECISE}"],
)
def test_high_precision_keyword_accepts_its_own_value(keywords):
    schema = get_code_schema(load_schema(f"{{type: number, {keywords}}}"))
    assert jsonschema_rs.is_valid(json.loads(json.dumps(schema)), Decimal(PRECISE))


def test_high_precision_bound_still_rejects_and_default_keeps_digits():
    schema = get_code_schema(load_schema(f"{{type: number, maximum: {PRECISE}, default: {PRECISE}}}"))
    assert not jsonschema_rs.is_valid(schema, Decimal("1.12345678901235"))
    assert schema["default"] == PRECISE
