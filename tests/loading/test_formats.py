import json

import pytest

from schemaplanner import LoadError, load

DISCOVERY = {
    "kind": "discovery#restDescription",
    "name": "tasks",
    "description": "Manages tasks.",
    "parameters": {"alt": {"type": "string", "location": "query"}},
    "resources": {"tasks": {"methods": {"list": {"httpMethod": "GET", "path": "tasks"}}}},
}
DOCUMENTS = [
    ("Google Discovery document", DISCOVERY),
    ("Postman collection", {"info": {"name": "Shop"}, "item": [{"name": "List", "request": {}}]}),
    ("Postman collection", {"collection": {"info": {}, "item": []}}),
    ("Insomnia export", {"_type": "export", "__export_format": 4, "resources": []}),
    ("Insomnia export", "type: collection.insomnia.rest/5.0\nname: Shop\ncollection: []"),
    ("HTTP Archive", {"log": {"version": "1.2", "entries": []}}),
    ("Swagger 1.x", {"swaggerVersion": "1.2", "apis": [{"path": "/pets"}]}),
    ("Smithy model", {"smithy": "2.0", "shapes": {}}),
    ("Smithy model", '$version: "2"\nnamespace example.shop\n\nservice Shop {\n    version: "1"\n}'),
    ("botocore service model", {"metadata": {"protocol": "json"}, "operations": {}, "shapes": {}}),
    ("AsyncAPI", "asyncapi: 3.0.0\ninfo: {title: Events}\nchannels: {}"),
    ("OpenRPC", {"openrpc": "1.2.6", "info": {}, "methods": [{"name": "add", "params": []}]}),
    ("GraphQL introspection", {"data": {"__schema": {"types": []}}}),
    ("GraphQL schema", '"""The root."""\ntype Query {\n  user(id: ID!): User\n}'),
    ("GraphQL schema", "type User implements Node @key { id: ID }"),
    ("RAML", "#%RAML 1.0\ntitle: Shop\n/orders:\n  get:"),
    ("API Blueprint", "FORMAT: 1A\n\n# Shop"),
    ("WSDL", '<?xml version="1.0"?>\n<definitions xmlns="http://schemas.xmlsoap.org/wsdl/"/>'),
    ("OData metadata", '<edmx:Edmx Version="4.0"/>'),
    ("Protocol Buffers", '// Shop\nsyntax = "proto3";\nservice Shop { rpc Get(A) returns (B); }'),
    ("JSON Schema", {"$schema": "https://json-schema.org/draft/2020-12/schema", "name": "a", "parameters": {}}),
    ("JSON Schema", {"type": "object", "properties": {"name": {"type": "string"}}}),
    ("package.json", {"name": "shop", "config": {"name": "port"}, "dependencies": {}}),
]


@pytest.mark.parametrize(("format_name", "document"), DOCUMENTS)
def test_unsupported_format_error_names_format(tmp_path, format_name, document):
    (tmp_path / "source").write_text(document if isinstance(document, str) else json.dumps(document))
    with pytest.raises(LoadError, match=f"source is an? {format_name}.*, which cannot be loaded; "):
        load(tmp_path / "source")


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        ({"name": "ci", "parameters": [{"name": "image"}], "steps": [{"script": "make"}]}, "functions lack: steps"),
        ({"name": "Fetch", "type": "nodes.http", "parameters": {"options": {}}}, "functions lack: type"),
        ({"name": "weather", "parameters": {"city": "Paris"}}, "are values, not a JSON Schema"),
        ({"name": "build", "parameters": ["--fast"]}, "are values, not a JSON Schema"),
        ([{"type": "function", "function": {"name": "weather", "arguments": "{}"}}], "it is a call or a prompt"),
        ([DISCOVERY], "functions lack: kind, resources"),
    ],
)
def test_object_with_name_and_parameters_is_not_a_function(document, reason):
    with pytest.raises(LoadError, match=reason):
        load(document)


def test_doubtful_entry_of_tools_list_loads_with_warning():
    (tool,) = load({"tools": [{"name": "weather", "parameters": {"city": "Paris"}}]})
    assert [each.name for each in tool.endpoints] == ["weather"]
    assert [each.partition(": the")[0] for each in tool.warnings] == ["weather: this may not be a function definition"]


@pytest.mark.parametrize(
    "document",
    [
        {"name": "f", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}, "labels": ["a"]},
        {"name": "f", "parameters": {"city": {"type": "string"}}, "category": "weather", "returns": {"type": "str"}},
        {"name": "f", "parameters": {"city": "string"}},
        {"name": "bundle", "version": "1", "license": "MIT", "tools": [{"name": "f", "parameters": {"city": "str"}}]},
    ],
)
def test_loose_definition_loads_without_warning(document):
    (tool,) = load(document)
    assert [(each.name, each.type) for each in tool.endpoints[0].parameters] == [("city", "string")]
    assert tool.warnings == ()


def test_description_that_quotes_another_format_loads():
    text = "openapi: 3.1.0\ninfo:\n  description: |\n    type Query {\n    message A {\npaths: {/a: {get: {}}}"
    assert [each.name for each in load(text.encode())[0].endpoints] == ["get_a"]
