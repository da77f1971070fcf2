import json
import random

import jsonschema_rs
import pytest

from schemaplanner.providers.schemas import bounded, inlined

NAMES = ["a", "b", "né", "$ref"]
LEAVES = [None, True, 0, 7, "", "x", "long"]


def size(schema):
    return len(json.dumps(schema, separators=(",", ":"), ensure_ascii=False).encode())


def any_schema(rng, depth, nested=False):
    if rng.random() < 0.08:
        return rng.random() < 0.7

    def same():
        return any_schema(rng, depth - 1, nested)

    def inner():
        return any_schema(rng, depth - 1, True)

    makers = {
        "type": lambda: rng.choice(["object", "array", "string", ["integer", "null", "object"]]),
        "enum": lambda: rng.sample(LEAVES, 4),
        "required": lambda: rng.sample(NAMES, 1),
        "description": lambda: "wörd " * rng.randrange(40),
        "maxLength": lambda: 1,
    }
    if nested:
        makers["$ref"] = lambda: rng.choice(["#", "#/$defs/x~1y"])
    if depth:
        makers |= dict.fromkeys(["allOf", "anyOf", "oneOf"], lambda: [same(), same()])
        makers |= dict.fromkeys(["not", "if", "then"], same)
        makers |= dict.fromkeys(["items", "additionalProperties", "unevaluatedProperties"], inner)
        makers["prefixItems"] = lambda: [inner()]
        makers["patternProperties"] = lambda: {"^a": inner()}
    schema = {keyword: makers[keyword]() for keyword in rng.sample(sorted(makers), rng.randrange(4))}
    if depth and rng.random() < 0.5:
        schema["properties"] = {name: inner() for name in rng.sample(NAMES, 2)}
    return schema


def any_value(rng, depth=3):
    kind = rng.randrange(4) if depth else 0
    if kind == 0:
        return rng.choice(LEAVES)
    if kind == 1:
        return [any_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    return {name: any_value(rng, depth - 1) for name in rng.sample(NAMES, rng.randrange(3))}


def test_any_schema_comes_out_within_its_size_and_never_stricter():
    rng = random.Random(1)
    values = [any_value(rng) for _ in range(150)]
    for _ in range(600):
        schema = {"allOf": [any_schema(rng, 3)], "$defs": {"x/y": any_schema(rng, 2)}}
        accepted = list(filter(jsonschema_rs.validator_for(schema).is_valid, values))
        for limit in (2, rng.randrange(20, 120), rng.randrange(120, 600), 5000):
            for cut in (bounded(schema, limit), inlined(schema, limit)):
                assert size(cut) <= limit
                assert all(map(jsonschema_rs.validator_for(cut).is_valid, accepted)), (schema, cut)


def test_a_schema_that_fits_is_kept_exactly():
    schema = {"oneOf": [{"$ref": "#/$defs/a"}, {"not": {"type": "null"}}], "$defs": {"a": {"enum": [1, 2, 3]}}}
    assert bounded(schema, size(schema)) == schema
    assert bounded(schema, size(schema) - 1) == {"anyOf": [{"enum": [1, 2, 3]}, {}]}


def test_required_names_come_first_then_other_names_then_prose():
    properties = {f"p{n}": {"type": "string", "description": "word " * 200} for n in range(30)}
    schema = {"type": "object", "properties": properties, "required": ["p29"], "additionalProperties": False}
    assert bounded(schema, 65) == {"type": "object", "properties": {"p29": {}}, "required": ["p29"]}
    assert bounded(schema, 830)["properties"] == {name: {"type": "string"} for name in properties}
    assert all(p["description"].endswith("word…") for p in bounded(schema, 5000)["properties"].values())


def test_descriptions_go_to_required_arguments_first_and_before_a_long_enum():
    zone = {"enum": [f"z{n}" for n in range(40)]}
    properties = {"zone": zone, "a": {"description": "x" * 99}, "b": {"description": "y" * 99}}
    assert bounded({"properties": properties, "required": ["b"]}, 200)["properties"] == properties | {
        "zone": {},
        "a": {},
    }
    assert bounded({"properties": properties}, 320)["properties"] == properties | {"zone": {}}


def test_a_recursive_type_is_spelled_out_twice():
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}
    twice = {"type": "object", "properties": {"next": {"type": "object", "properties": {"next": {"type": "object"}}}}}
    assert inlined({"$ref": "#/$defs/Node", "$defs": {"Node": node}}, 5000) == twice


def test_only_the_definitions_that_are_shown_are_read():
    read = []

    class Counting(dict):
        def __getitem__(self, name):
            read.append(name)
            return super().__getitem__(name)

        def get(self, name, default=None):
            return self[name] if name in self else default

    def node(n):
        return {"properties": {f"p{i}": {"$ref": f"#/$defs/{(n * 5 + i) % 5000}"} for i in range(5)}}

    cut = bounded({"$ref": "#/$defs/1", "$defs": Counting({str(n): node(n) for n in range(5000)})}, 1000)
    assert 900 < size(cut) <= 1000
    assert 5 < len(read) < 150


@pytest.mark.parametrize("broken", [{"$ref": "#/nowhere"}, {"$ref": "other.json"}, {"required": True}, {"allOf": 3}])
def test_a_broken_part_accepts_anything(broken):
    assert inlined({"properties": {"a": broken}}, 100) == {"properties": {"a": {}}}
