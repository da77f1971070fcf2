import copy
import gc
import json
import random

import jsonschema_rs
import pytest

from schemaplanner import LoadError, ToolRegistry, load
from schemaplanner.model.bundle import body_schema, input_schema, output_schema
from schemaplanner.model.specs import SecurityScheme
from schemaplanner.sources.outputs import MAX_DEPTH, MAX_FIELDS

STRING = {"type": "string"}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def record(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def parameter(name, location="query", **more):
    return {"name": name, "in": location, "schema": STRING, **more}


def inputs(endpoint):
    return [(each.name, each.location, each.required) for each in endpoint.parameters]


def fields(endpoint):
    return [each.name for each in endpoint.output_fields]


def test_path_parameters_are_inherited_overridden_and_first(api):
    item = {
        "parameters": [parameter("shelf", "path"), parameter("unit", description="old"), parameter("kiln", "path")],
        "patch": {
            "parameters": [parameter("unit", description="new"), parameter("Accept", "header")],
            "requestBody": {"content": {"application/merge-patch+json": {"schema": record(heat={"type": "integer"})}}},
        },
    }
    (endpoint,) = api({"/kilns/{kiln}/{shelf}/{unlisted}": item}).endpoints
    assert inputs(endpoint) == [
        ("kiln", "path", True),
        ("shelf", "path", True),
        ("unlisted", "path", True),
        ("unit", "query", False),
        ("heat", "body", False),
    ]
    assert endpoint.parameters[3].description == "new"
    assert endpoint.http.body_type == "application/merge-patch+json"


@pytest.mark.parametrize("path", ["/files/:key", "/files/{key+}", "/files/{*key}", "/files/{key:.*}"])
def test_placeholders_in_a_framework_spelling_are_understood(api, path):
    tool = api({path: {"get": {"parameters": [parameter("key", "path")]}}})
    assert (tool.endpoints[0].http.path, inputs(tool.endpoints[0])) == ("/files/{key}", [("key", "path", True)])
    assert not tool.warnings


def test_one_name_in_several_locations_gives_distinct_arguments(api):
    body = {"content": {"application/json": {"schema": record(id=STRING, query_id=STRING)}}}
    operation = {"parameters": [parameter("id"), parameter("id", "path")], "requestBody": body}
    (endpoint,) = api({"/a/{id}": {"put": operation}}).endpoints
    assert [(each.name, each.wire_name) for each in endpoint.parameters] == [
        ("id", ""),
        ("query_id_", "id"),
        ("body_id", "id"),
        ("query_id", ""),
    ]


def test_serialisation_is_kept(api):
    declared = [
        parameter("where", style="deepObject", explode=True),
        parameter("beds", explode=False, allowReserved=True),
        {"name": "filter", "in": "query", "content": {"application/json": {"schema": {"type": "object"}}}},
    ]
    where, beds, filter_ = api({"/plants": {"get": {"parameters": declared}}}).endpoints[0].parameters
    assert (where.style, where.explode, beds.explode, beds.allow_reserved) == ("deepObject", True, False, True)
    assert (filter_.media_type, filter_.type) == ("application/json", "object")


@pytest.mark.parametrize(("body", "needed"), [({}, True), ({"required": True}, True), ({"required": False}, False)])
def test_required_body_fields_stay_required_unless_the_body_is_stated_optional(posting, body, needed):
    endpoint = posting(record("size", size=STRING, note=STRING), **body)
    assert inputs(endpoint) == [("size", "body", needed), ("note", "body", False)]
    assert body_schema(endpoint)["required"] == ["size"]


def test_composed_bodies_are_flattened_without_read_only_properties(posting):
    schemas = {"Base": record("id", "name", id={"type": "integer", "readOnly": True}, name=STRING)}
    card, bank = (record("kind", key, kind={"const": key}, **{key: STRING}) for key in ("card", "iban"))
    endpoint = posting({"allOf": [ref("Base"), {"oneOf": [card, bank]}]}, schemas)
    assert {each.name: each.required for each in endpoint.parameters} == {
        "name": True,
        "kind": True,
        "card": False,
        "iban": False,
    }
    assert next(each.enum for each in endpoint.parameters if each.name == "kind") == ("card", "iban")
    assert "id" in fields(endpoint)


@pytest.mark.parametrize("order", [1, -1])
def test_a_subtype_has_its_parents_properties_and_not_its_siblings(api, order):
    schemas = {
        "Pet": record(name=STRING) | {"oneOf": [ref("Cat"), ref("Dog"), ref("Fish")]},
        "Cat": {"allOf": [ref("Pet"), record(lives=STRING)]},
        "Dog": {"allOf": [ref("Pet"), record(bark=STRING)]},
        "Fish": {"allOf": [ref("Pet")]},
    }
    responses = {name: {"200": {"content": {"application/json": {"schema": ref(name)}}}} for name in schemas}
    paths = {f"/{name}": {"get": {"operationId": name, "responses": responses[name]}} for name in [*schemas][::order]}
    assert {each.name: set(fields(each)) for each in api(paths, schemas).endpoints} == {
        "Pet": {"name", "lives", "bark"},
        "Cat": {"name", "lives"},
        "Dog": {"name", "bark"},
        "Fish": {"name"},
    }


@pytest.mark.parametrize("schema", [{"type": "array", "items": record(a=STRING)}, {"type": "object"}, STRING])
def test_other_bodies_are_one_parameter(posting, schema):
    assert inputs(posting(schema, required=True)) == [("body", "whole_body", True)]


def test_the_best_media_type_is_chosen(api):
    def body(*types):
        content = {each: {"schema": record(choice=STRING)} for each in types}
        return api({"/votes": {"post": {"requestBody": {"content": content}}}}).endpoints[0].http.body_type

    assert body("application/xml", "application/json; charset=utf-8") == "application/json; charset=utf-8"
    assert body("multipart/form-data", "application/x-www-form-urlencoded") == "application/x-www-form-urlencoded"
    assert body("*/*") == body("") == "application/json"
    (upload,) = api({"/scans": {"put": {"requestBody": {"content": {"image/png": {}}}}}}).endpoints
    assert (upload.http.body_type, upload.parameters[0].format) == ("image/png", "binary")


def test_missing_and_repeated_ids_get_names_that_ignore_the_order():
    paths = {
        "/a": {"get": {"operationId": "same"}},
        "/b": {"get": {"operationId": "same"}},
        "/pets/{id}": {"get": {}},
        "/x-y": {"get": {}},
        "/x_y": {"get": {}},
        "/z": {"get": {}, "put": {"operationId": "get_z"}},
        "/#Action=Run": {"post": {"operationId": "a/b. c"}},
    }

    def names(items):
        (tool,) = load({"openapi": "3.1.0", "paths": dict(items)})
        return {(each.http.method, each.http.path): each.name for each in tool.endpoints}

    found = names(paths.items())
    assert found == names(reversed(paths.items()))
    assert len(set(found.values())) == 8
    assert [found["GET", path] for path in ("/a", "/b", "/pets/{id}")] == ["same", "same_get_b", "get_pets_by_id"]
    assert (found["PUT", "/z"], found["POST", "/#Action=Run"]) == ("get_z", "a/b. c")


def test_the_nearest_servers_and_security_apply(api):
    server = {"url": "https://{region}.example.com:{port}/v1/", "variables": {"region": {"enum": ["eu"]}}}
    server["variables"]["port"] = {"default": 8443}
    item = {"servers": [{"url": "/item"}], "get": {"security": []}}
    item["put"] = {"servers": [{"url": "//own.example.com"}], "security": [{}, {"oauth": []}]}
    schemes = {"key": {"type": "apiKey", "in": "query", "name": "k"}, "oauth": {"type": "oauth2"}}
    paths = {"/a": {"get": {"deprecated": True}}, "/b": item}
    tool = api(paths, servers=[server], security=[{"key": []}], components={"securitySchemes": schemes})
    assert [(each.http.servers, each.http.security) for each in tool.endpoints] == [
        (("https://eu.example.com:8443/v1",), ((SecurityScheme("key", "api_key", "query", "k"),),)),
        (("/item",), ()),
        (("https://own.example.com",), ((), (SecurityScheme("oauth", "bearer"),))),
    ]
    assert [each.deprecated for each in tool.endpoints] == [True, False, False]


def test_openapi_32_operations_and_streams(api):
    stream = {"200": {"content": {"application/jsonl": {"itemSchema": record(line=STRING)}}}}
    whole = {"name": "q", "in": "querystring", "content": {"application/x-www-form-urlencoded": {"schema": record()}}}
    item = {"query": {"responses": stream, "parameters": [whole]}, "additionalOperations": {"COPY": {}}}
    query, copy_ = api({"/logs": item}, version="3.2.0").endpoints
    assert (query.http.method, query.effect, fields(query), query.returns_list) == ("QUERY", "read", ["line"], True)
    assert inputs(query) == [("q", "querystring", False)]
    assert (copy_.http.method, copy_.effect) == ("COPY", "write")


def test_swagger_2(api):
    pet = {"$ref": "#/definitions/Pet"}
    lists = [
        {"name": form or "plain", "in": "query", "type": "array", "items": STRING, "collectionFormat": form}
        for form in (None, "multi", "pipes", "tsv")
    ]
    form = [{"name": "photo", "in": "formData", "type": "file", "required": True}, {**lists[0], "in": "formData"}]
    item = {
        "get": {"parameters": lists, "responses": {"200": {"schema": {"type": "array", "items": pet}}}},
        "post": {"parameters": [{"name": "pet", "in": "body", "required": True, "schema": pet}]},
        "put": {"parameters": form, "schemes": ["http"]},
    }
    site = {"host": "pets.example.com", "basePath": "/v2", "schemes": ["http", "https"]}
    login = {"securityDefinitions": {"login": {"type": "basic"}}, "security": [{"login": []}]}
    get, post, put = api({"/pets": item}, {"Pet": record("name", name=STRING)}, "2.0", **site, **login).endpoints
    assert [(each.style, each.explode) for each in get.parameters] == [
        ("", False),
        ("", True),
        ("pipeDelimited", False),
        ("tabDelimited", False),
    ]
    assert (fields(get), get.returns_list, get.http.servers[0]) == (["name"], True, "https://pets.example.com/v2")
    assert (inputs(post), post.http.body_type) == ([("name", "body", True)], "application/json")
    assert post.http.security == ((SecurityScheme("login", "basic"),),)
    assert (put.http.body_type, put.http.servers) == ("multipart/form-data", ("http://pets.example.com/v2",))
    assert input_schema(put)["properties"]["photo"] == {"type": "string", "format": "binary"}
    assert put.parameters[1].explode is False


def test_fields_are_dotted_shallow_first_and_shared(api):
    schemas = {
        "User": record(login={"type": "string", "description": "Handle"}, password={"writeOnly": True}),
        "Page": record(items={"type": "array", "items": record(user=ref("User"))}, total_count={"type": "integer"}),
    }
    get = {"responses": {"default": {"content": {"application/json": {"schema": ref("User")}}}}}
    get["responses"]["200"] = {"content": {"application/json": {"schema": ref("Page")}}}
    first, second = api({"/a": {"get": get}, "/b": {"get": get}}, schemas).endpoints
    assert fields(first) == ["items", "total_count", "items.user", "items.user.login"]
    assert (first.output_fields[-1].description, first.output_fields[-1].type) == ("Handle", "string")
    assert first.output_fields is second.output_fields
    assert first.returns_list


def test_a_record_that_holds_an_array_is_not_a_list(posting):
    assert not posting(record(id=STRING, items={"type": "array"})).returns_list
    assert not posting(record(title=STRING, labels={"type": "array"})).returns_list


def test_objects_that_come_only_on_request_are_not_entered(posting):
    customer = {"anyOf": [STRING, ref("Customer")], "x-expansionResources": {}}
    assert fields(posting(record(customer=customer), {"Customer": record(email=STRING)})) == ["customer"]


@pytest.mark.parametrize("keyword", ["properties", "allOf", "oneOf"])
def test_a_graph_that_doubles_at_each_step_is_not_expanded(posting, keyword):
    def step(target):
        return {keyword: {"l": target, "r": target} if keyword == "properties" else [target, target]}

    schemas = {f"S{n}": step(ref(f"S{n + 1}")) for n in range(30)} | {"S30": record(leaf=STRING)}
    endpoint = posting(ref("S0"), schemas)
    assert len(fields(endpoint)) == (2 ** (MAX_DEPTH + 1) - 2 if keyword == "properties" else 1)
    assert len(json.dumps(output_schema(endpoint))) < 5_000


def test_nested_fields_are_bounded_but_top_level_ones_are_not(posting):
    def wide(count, schema):
        return record(**{f"p{n}": schema for n in range(count)})

    assert len(fields(posting(wide(40, ref("Wide")), {"Wide": wide(40, STRING)}))) == MAX_FIELDS
    assert len(fields(posting(wide(MAX_FIELDS + 9, ref("Wide")), {"Wide": wide(2, STRING)}))) == MAX_FIELDS + 9


def test_each_broken_part_costs_only_itself_and_is_reported(api):
    lost = {"$ref": "#/nowhere"}
    body = {"content": {"application/json": {"schema": record(a=ref("Gone"), b="string", c={"example": lost})}}}
    paths = {
        "/a": {"get": "soon", "gett": {}, "put": {"parameters": [lost, {"in": "query"}, parameter("ok")]}},
        "/b": {"post": {"requestBody": body, "responses": {"200": lost}, "parameters": [parameter("id", "path")]}},
        "/c": lost,
    }
    tool = api(paths)
    assert [[each.name for each in endpoint.parameters] for endpoint in tool.endpoints] == [["ok"], ["a", "b", "c"]]
    assert sorted(tool.warnings) == [
        "/a: 'gett' is skipped: it is not an HTTP method",
        "/c: skipped: the $ref '#/nowhere' leads to no definition",
        "GET /a: skipped: it is plain text, not an object",
        "POST /b: a schema accepts anything, because 'string' is not a schema",
        "POST /b: a schema accepts anything, because the $ref '#/components/schemas/Gone' leads to no definition",
        "POST /b: the path parameter 'id' is skipped: it is not in the path",
        "POST /b: the response is unknown: the $ref '#/nowhere' leads to no definition",
        "PUT /a: parameter 1 is skipped: the $ref '#/nowhere' leads to no definition",
        "PUT /a: parameter 2 is skipped: it has no name",
    ]


def test_a_very_long_chain_of_references_is_reported(api):
    schemas = {f"S{n}": ref(f"S{n + 1}") for n in range(3_000)} | {"S3000": STRING}
    tool = api({"/a": {"get": {"parameters": [parameter("q", schema=ref("S0"))]}}}, schemas)
    assert "nested more than" in tool.warnings[0]
    assert len(input_schema(tool.endpoints[0])["$defs"]) == 3_001


def test_loading_leaves_no_cycles_and_the_collector_on(posting):
    gc.collect()
    gc.disable()
    gc.set_debug(gc.DEBUG_SAVEALL)  # other tests' threads leave cycles too, so look at whose they are
    try:
        posting(ref("A"), {"A": record(a=ref("A"))})
        gc.collect()
        ours = [each for each in gc.garbage if str(type(each).__module__).startswith("schemaplanner")]
        assert (gc.isenabled(), ours) == (False, [])
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
        gc.enable()
    posting(STRING)
    assert gc.isenabled()


def places(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list):
            yield from places(value)


@pytest.mark.parametrize("kind", ["openapi", "swagger", "tools"])
def test_any_value_in_any_place_loads_or_is_refused_cleanly(kind):
    pet = record("a", a={"enum": ["x"], "nullable": True}, b={"type": "array", "items": ref("Pet"), "minItems": 1})
    pet |= {"allOf": [record(c={"minimum": 1, "exclusiveMinimum": True})], "oneOf": [record(), {"not": STRING}]}
    pet |= {"dependencies": {"a": ["b"]}}
    content = {"content": {"application/json": {"schema": ref("Pet"), "encoding": {"a": {"style": "form"}}}}}
    old = [{"name": "f", "in": "formData", "type": "array", "collectionFormat": "csv"}, {"name": "q", "in": "query"}]
    operation = {"operationId": "a", "tags": ["t"], "summary": "s", "security": [{"key": ["write"]}]}
    operation |= {"parameters": [parameter("id", "path"), *old], "responses": {"200": content}, "schemes": ["http"]}
    key = {"key": {"type": "apiKey", "in": "header", "name": "K"}}
    document = {
        kind: "3.0",
        "info": {"title": "t"},
        "host": "example.com",
        "servers": [{"url": "/{v}", "variables": {"v": {"default": "1", "enum": ["1"]}}}],
        "paths": {"/a/{id}": {"get": operation, "post": {"requestBody": content}}},
        "components": {"schemas": {"Pet": pet}, "securitySchemes": key},
    }
    if kind == "tools":
        tool = {"name": "a", "inputSchema": pet, "outputSchema": pet, "annotations": {"readOnlyHint": True}}
        document = {"servers": [{"name": "s", "tools": [tool, {"type": "function", "function": {"name": "b"}}]}]}
    junk = [None, True, -1, 1.5, "", "x", [], [None], [[]], [{}], ["x"], {}, {"": {}}, {"$ref": "#"}, {"$ref": "//["}]
    chance = random.Random(0)
    for position in range(len(list(places(document)))):
        for value in chance.sample(junk, 6):
            broken = copy.deepcopy(document)
            node, key = list(places(broken))[position]
            node[key] = value
            try:
                tools = load(broken)
            except LoadError:
                continue
            for endpoint in (each for tool in ToolRegistry(tools).tools() for each in tool.endpoints):
                for schema in (input_schema(endpoint), output_schema(endpoint) or {}, body_schema(endpoint) or {}):
                    jsonschema_rs.Draft202012Validator(schema, offline=True)
