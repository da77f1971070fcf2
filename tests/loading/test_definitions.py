import json

import pytest
from mcp.types import ListToolsResult, Tool

from schemaplanner import LoadError, load
from schemaplanner.model.bundle import input_schema
from schemaplanner.sources.function_definitions import build_endpoint_from_definition

SCHEMA = {"type": "object", "properties": {"city": {"type": "string", "description": "Where"}}, "required": ["city"]}
NAMED = {"name": "weather", "description": "Forecast"}
MCP = NAMED | {"inputSchema": SCHEMA}
PLAIN = NAMED | {"parameters": SCHEMA}
CHAT = {"type": "function", "function": PLAIN}
FORMS = {
    "chat list": [CHAT],
    "chat request": {"model": "m", "messages": [], "tools": [CHAT]},
    "batch line": {"custom_id": "1", "body": {"tools": [CHAT]}},
    "legacy functions": {"functions": [PLAIN]},
    "responses": [{"type": "function", **PLAIN}],
    "responses namespace": [{"type": "namespace", "name": "sky", "tools": [PLAIN]}],
    "anthropic": {"tools": [NAMED | {"input_schema": SCHEMA}]},
    "gemini": {"tools": [{"functionDeclarations": [PLAIN]}]},
    "gemini json schema": {"function_declarations": [NAMED | {"parameters_json_schema": SCHEMA}]},
    "bedrock": {"toolConfig": {"tools": [{"toolSpec": NAMED | {"inputSchema": {"json": SCHEMA}}}]}},
    "mcp": {"tools": [MCP]},
    "json-rpc": {"jsonrpc": "2.0", "id": 1, "result": {"tools": [MCP]}},
    "one definition": PLAIN,
    "schema as text": [NAMED | {"parameters": json.dumps(SCHEMA)}],
    "required beside": [NAMED | {"parameters": SCHEMA["properties"], "required": ["city"]}],
    "sdk objects": ListToolsResult(tools=[Tool(**NAMED, input_schema=SCHEMA)]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_same_endpoint(form):
    (tool,) = load(FORMS[form], name="sky")
    assert (tool.endpoints, tool.warnings) == ((build_endpoint_from_definition(MCP),), ())
    (city,) = tool.endpoints[0].parameters
    assert (city.name, city.description, city.type, city.required) == ("city", "Where", "string", True)
    assert input_schema(tool.endpoints[0]) == SCHEMA


def test_json_lines_of_definitions_and_of_replies():
    lines = [{"id": 1, "result": {"tools": [MCP], "nextCursor": "2"}}, {"tools": [MCP, {"name": "b"}]}, {"name": "c"}]
    (tool,) = load("\n\n".join(map(json.dumps, lines)).encode())
    assert ([each.name for each in tool.endpoints], tool.warnings) == (["weather", "b", "c"], ())


def test_loose_type_names_become_json_types():
    spellings = {"dict": "object", "float": "number", "str": "string", "tuple": "array", "List[int]": "array"}
    spellings |= {"BOOLEAN": "boolean", "int, optional": "integer", "any": ""}
    schema = {"type": "dict", "properties": {name: {"type": name} for name in spellings}}
    endpoint = build_endpoint_from_definition({"name": "f", "parameters": schema})
    assert {each.name: each.type for each in endpoint.parameters} == spellings
    assert {name: each.get("type", "") for name, each in input_schema(endpoint)["properties"].items()} == spellings
    assert input_schema(endpoint)["type"] == "object"


@pytest.mark.parametrize(
    ("annotations", "effect"),
    [
        (None, "unknown"),
        ({"title": "T"}, "unknown"),
        ({"readOnlyHint": "true"}, "unknown"),
        ({"readOnlyHint": True, "destructiveHint": True}, "read"),
        ({"readOnlyHint": False}, "destructive"),
        ({"destructiveHint": False}, "write"),
    ],
)
def test_effects_come_from_annotations_alone(annotations, effect):
    assert build_endpoint_from_definition({"name": "get_list", "annotations": annotations}).effect == effect


def test_output_fields_follow_local_refs():
    rows = {"type": "array", "items": {"$ref": "#/$defs/Row"}}
    output = {"properties": {"rows": rows}, "$defs": {"Row": {"properties": {"id": {}}}}}
    endpoint = build_endpoint_from_definition({"name": "f", "title": "Rows", "outputSchema": output})
    assert [each.name for each in endpoint.output_fields] == ["rows", "rows.id"]
    assert (endpoint.returns_list, endpoint.summary) == (True, "Rows")


def test_servers_keep_their_names():
    servers = [{"name": "east", "description": "E", "tools": [MCP]}, {"name": "west", "tools": []}, {"name": "east"}]
    tools = load({"servers": servers}, name="dump")
    assert [(tool.key, tool.description, len(tool.endpoints)) for tool in tools] == [
        ("east", "E", 1),
        ("west", "", 0),
        ("east_3", "", 0),
    ]
    assert tools[2].warnings == ("server 3: it has no list of tools",)
    assert [tool.key for tool in load(servers[:2], namespace="n")] == ["n.east", "n.west"]


def test_broken_definitions_are_reported_and_the_rest_load():
    remote = {"name": "r", "inputSchema": {"properties": {"a": {"$ref": "https://example.com/a.json"}}}}
    (tool,) = load([MCP, {"type": "web_search"}, NAMED, {"name": "x", "parameters": 3}, remote])
    assert [each.name for each in tool.endpoints] == ["weather", "x", "r"]
    assert [each.partition(": ")[0] for each in tool.warnings] == ["definition 2", "definition 3", "x", "r"]
    assert input_schema(tool.endpoints[2])["properties"] == {"a": {}}
    with pytest.raises(LoadError, match="no usable function"):
        load({"tools": [{"type": "web_search"}]})
