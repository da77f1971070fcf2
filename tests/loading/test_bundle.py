import json

import jsonschema_rs
import pytest

from schemaplanner import EndpointSpec, ParameterSpec
from schemaplanner.model.bundle import body_schema, input_schema, output_schema

STRING = {"type": "string"}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def accepts(schema, value):
    return jsonschema_rs.Draft202012Validator(json.loads(json.dumps(schema)), offline=True).is_valid(value)


@pytest.mark.parametrize(("links", "reaches_the_end"), [(60, True), (65, False), (1000, False)])
def test_a_chain_of_references_that_would_overrun_the_validators_stack_is_cut(posting, links, reaches_the_end):
    schemas = {
        f"S{n}": {"allOf": [ref(f"S{n + 1}")], "propertyNames": {"not": {"const": f"p{n}"}}} for n in range(links)
    }
    schemas[f"S{links}"] = {"type": "object", "properties": {"a": ref("S0")}}
    schema = output_schema(posting(ref("S0"), schemas))
    assert not any(accepts(schema, {f"p{n}": 1}) for n in range(60))
    assert accepts(schema, json.loads('{"a":' * 499 + "1" + "}" * 499)) != reaches_the_end


def test_self_referring_schemas_stay_finite_and_check_every_level(posting):
    schemas = {
        "Recipe": {"properties": {"name": STRING, "parts": {"items": ref("Recipe")}, "chef": ref("Chef")}},
        "Chef": {"properties": {"best": ref("Recipe")}},
        "Unused": STRING,
    }
    endpoint = posting(ref("Recipe"), schemas)
    for schema in (input_schema(endpoint), output_schema(endpoint), body_schema(endpoint)):
        assert set(schema["$defs"]) == {"Recipe", "Chef"}
        assert accepts(schema, {"parts": [{"chef": {"best": {"name": "soup"}}}]})
        assert not accepts(schema, {"parts": [{"chef": {"best": {"name": 1}}}]})


def test_references_that_only_lead_to_each_other_accept_anything(posting):
    schema = input_schema(posting(ref("A"), {"A": ref("B"), "B": {"allOf": [ref("A")]}}))
    assert schema["$defs"]["B"] == {"allOf": [{}]}
    assert accepts(schema, {"body": 1})


def test_a_parent_that_lists_its_subtypes_accepts_each_of_them(posting):
    schemas = {
        "Pet": {"required": ["name"], "oneOf": [ref("Cat"), ref("Dog")]},
        "Cat": {"allOf": [ref("Pet"), {"properties": {"lives": {"type": "integer"}}}]},
        "Dog": {"allOf": [ref("Pet"), {"properties": {"bark": STRING}}]},
    }
    for name in schemas:
        schema = body_schema(posting(ref(name), schemas))
        assert accepts(schema, {"name": "Tom", "lives": 9})
        assert not accepts(schema, {"lives": 9})


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "string", "nullable": True}, None, 1),
        ({"type": "string", "nullable": True, "enum": ["a"]}, "a", None),
        ({"allOf": [ref("Text")], "nullable": True}, None, 1),
        ({**ref("Text"), "maxLength": 1}, "long", 1),
        ({"minimum": 1, "exclusiveMinimum": True}, 2, 1),
        ({"maximum": "5", "exclusiveMaximum": False}, 5, 6),
        ({"type": "string", "enum": [1, True]}, "true", "2"),
        ({"type": "integer", "enum": ["1"]}, 1, 2),
        ({"type": "array", "enum": ["a"], "items": STRING}, ["a"], ["b"]),
        ({"items": [STRING], "additionalItems": False}, ["a"], ["a", "b"]),
        ({"dependencies": {"a": ["b"]}}, {"a": 1, "b": 1}, {"a": 1}),
        ({"oneOf": [{"type": "object"}, {"type": "object"}], "discriminator": {"propertyName": "k"}}, {}, 1),
        ({"properties": {"$ref": STRING, "nullable": STRING}, "required": True}, {"$ref": "a"}, {"nullable": 1}),
    ],
)
def test_older_dialects_keep_their_meaning(posting, schema, good, bad):
    bundled = input_schema(posting({"properties": {"value": schema}}, {"Text": STRING}))
    assert (accepts(bundled, {"value": good}), accepts(bundled, {"value": bad})) == (True, False)


def test_siblings_of_a_ref_apply_from_openapi_31(posting):
    endpoint = posting({"properties": {"value": {**ref("Text"), "maxLength": 1}}}, {"Text": STRING}, "3.1.0")
    assert not accepts(input_schema(endpoint), {"value": "long"})


def test_one_way_properties_are_left_out_of_the_other_way(posting):
    base = {"properties": {"id": ref("Id"), "password": {"writeOnly": True}}}
    schemas = {
        "Id": {"readOnly": True},
        "Base": base,
        "User": {"allOf": [ref("Base"), {"required": ["id", "password"]}]},
    }
    endpoint = posting({"properties": {"user": ref("User")}}, schemas)
    assert accepts(input_schema(endpoint), {"user": {"password": "p"}})
    assert not accepts(input_schema(endpoint), {"user": {"id": 1}})
    assert accepts(output_schema(endpoint), {"user": {"id": 1}})
    assert not accepts(output_schema(endpoint), {"user": {"password": "p"}})


def test_targets_with_one_name_stay_apart():
    document = {
        "properties": {"a": {"$ref": "#/definitions/a~1b/T"}, "b": {"$ref": "#/$defs/T"}, "c": {"$ref": "#flag"}},
        "definitions": {"a/b": {"T": STRING}},
        "$defs": {"T": {"type": "integer"}, "F": {"$anchor": "flag", "type": "boolean"}},
    }
    schema = input_schema(EndpointSpec("e", input_schema=document))
    assert accepts(schema, {"a": "x", "b": 1, "c": True})
    assert not any(accepts(schema, {name: 1.5}) for name in "abc")


def test_hand_built_parameters_give_a_schema():
    parameters = [
        ParameterSpec("city", "Where", required=True, type="string"),
        ParameterSpec("days", type="array", enum=["mon"]),
        ParameterSpec("anything"),
    ]
    assert input_schema(EndpointSpec("e", parameters=parameters)) == {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "Where"},
            "days": {"type": "array", "items": {"enum": ["mon"]}},
            "anything": {},
        },
        "required": ["city"],
    }


def test_a_hand_built_schema_gives_the_summary():
    schema = {"anyOf": [{"$ref": "#/$defs/Day"}, {"type": "null"}], "$defs": {"Day": {"enum": ["a"], "format": "date"}}}
    parameter = ParameterSpec("day", schema=schema)
    assert (parameter.type, parameter.format, parameter.enum) == ("string", "date", ("a",))
    assert not accepts(input_schema(EndpointSpec("e", parameters=[parameter])), {"day": "b"})


def test_very_deep_schemas_are_cut_to_what_a_validator_takes():
    schema = STRING
    for _ in range(350):
        schema = {"properties": {"a": schema}}
    assert accepts(input_schema(EndpointSpec("e", input_schema=schema)), {"a": {}})
