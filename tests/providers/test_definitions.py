import json
import random
import re
import subprocess
import sys
from collections import defaultdict

import jsonschema_rs
import pytest

from benchmarks.providers import KEYS, NAME, accepted_by_sdk, broken_rules, faults, is_original, sdk_call
from schemaplanner import CallError, EndpointSpec, PlanningError, SchemaPlanner, ToolRegistry, ToolSpec
from schemaplanner.providers import portable_name, resolve_call, tool_definitions
from schemaplanner.providers.names import _recent_ids

TEXT = {"type": "string"}
AWKWARD = {
    "type": "object",
    "required": ["$top", "undeclared"],
    "properties": {
        **dict.fromkeys(["$top", "top", "filter[id]", "X-Trace", "sent", "sent<", "sent>=", "+1", "-1", "2fa"], TEXT),
        **dict.fromkeys(["größe", "名前", "住所", "", "k" * 70 + "a", "k" * 70 + "b", "properties"], TEXT),
        "rows": {"type": "array", "items": {"$ref": "#/$defs/Row"}},
        "labels": {"type": "object", "additionalProperties": {"$ref": "#/$defs/Row"}},
        "either": {"oneOf": [{"properties": {"a b": TEXT}}, {"properties": {"a/b": TEXT}}]},
        "wrong": {"type": "any", "minimum": "1", "pattern": r"\p{L}+", "maxLength": -1, "enum": []},
        "bare": {"type": ["array", "null"], "uniqueItems": True},
        "fixed": {"const": "v1"},
        "flag": {"enum": [True, None]},
        "noted": {"exclusiveMinimum": 0, "exclusiveMaximum": 9, "multipleOf": 2, "examples": [2], "deprecated": True},
        "file": {"contentMediaType": "image/png", "contentEncoding": "base64", "pattern": "^[a-z]+$"},
    },
    "$defs": {"Row": {"type": "object", "properties": {"@type": TEXT, "next": {"$ref": "#/$defs/Row"}}}},
}


def planner_of(schema=None, names=("list/all",), **options):
    endpoints = [EndpointSpec(name, input_schema=schema, effect="read") for name in names]
    return SchemaPlanner(ToolRegistry([ToolSpec("shop", endpoints=endpoints)]), **options)


def exported(planner, provider, **options):
    return accepted_by_sdk(tool_definitions(planner.entries(), provider, **options)[0], provider)


@pytest.mark.parametrize("provider", KEYS)
@pytest.mark.parametrize("schema", [AWKWARD, None, {}, {"$ref": "#/$defs/Row", "$defs": AWKWARD["$defs"]}])
def test_an_export_meets_the_rules_and_maps_back(provider, schema):
    planner = planner_of(schema)
    assert faults(planner.entries()[0], provider, planner, random.Random(0), defaultdict(list)) == []


def test_the_checks_notice_a_plain_copy_and_a_wrong_way_back():
    broken = {
        "name",
        "description",
        "valid 2020-12",
        "self-contained",
        "keys",
        "arrays have items",
        "keywords",
        "enums",
    }
    assert set(broken_rules("a/b", "", AWKWARD, "gemini")) == {*broken, "required is declared"}
    assert is_original({"filter[id]": 1}, {"filter_id": 1}, [AWKWARD], AWKWARD, KEYS["gemini"])
    for back in ({"filter_id": 1}, {"$top": 1}, {"filter[id]": 2}, {}):
        assert not is_original(back, {"filter_id": 1}, [AWKWARD], AWKWARD, KEYS["gemini"])


@pytest.mark.parametrize("provider", ["openai", "gemini"])
def test_the_size_holds_although_stand_ins_are_longer(provider):
    planner = planner_of(AWKWARD)
    for limit in range(100, 2000, 37):
        assert broken_rules(*exported(planner, provider, max_bytes=limit), provider, limit) == []


def test_only_keys_that_the_provider_refuses_are_renamed():
    openai, anthropic, gemini = (
        exported(planner_of(AWKWARD), p)[2]["properties"] for p in ("openai", "anthropic", "gemini")
    )
    assert openai.keys() == {*AWKWARD["properties"], "undeclared"}
    assert anthropic.keys() >= {"top", "filter_id", "X-Trace", "sent", "sent_lt", "sent_gte", "plus_1", "-1", "2fa"}
    assert gemini.keys() >= {"filter_id", "X_Trace", "minus_1", "_2fa"}
    assert len(gemini) == len(anthropic) == len(openai)
    assert {"名前", "住所", "$top"} <= {member.get("title") for member in gemini.values()}
    assert (openai["fixed"], gemini["fixed"]) == ({"const": "v1"}, {"enum": ["v1"]})


def test_free_form_keys_and_original_keys_pass_through():
    sent = {
        "filter[id]": 1,
        "filter_id": 2,
        "labels": {"filter_id": {"type": "x", "next": {"type": "y"}}},
        "z": {"type": 1},
    }
    back = {**sent, "labels": {"filter_id": {"@type": "x", "next": {"@type": "y"}}}}
    assert resolve_call({"name": portable_name("shop.list/all"), "input": sent}, planner_of(AWKWARD))[1] == back


def test_alternatives_at_the_root_become_optional_arguments():
    either = [{"properties": {"id": {"type": kind}, kind: TEXT}, "required": [kind]} for kind in ("string", "integer")]
    schema = exported(
        planner_of({"allOf": [{"properties": {"a": TEXT}, "required": ["a"]}], "oneOf": either}), "openai"
    )[2]
    assert (schema["properties"].keys(), schema["required"]) == ({"a", "id", "string", "integer"}, ["a"])
    assert [jsonschema_rs.is_valid(schema, {"a": "", "id": value}) for value in ("x", 1, [])] == [True, True, False]


def test_long_and_lookalike_names_each_reach_their_own_operation():
    names = ["listEveryTree" + "InTheOrchard" * 5 + last for last in ("ByColor", "ByWidth")] + [
        "trees/prune",
        "trees.prune",
    ]
    planner = planner_of(names=names)
    shown = [tool["name"] for tool in tool_definitions([planner.entry(name) for name in names], "anthropic")]
    assert shown == [  # saved conversations hold these names, so they must never change
        "shop__listEveryTreeInThe_heOrchardInTheOrchardByColor-f38a72eaca",
        "shop__listEveryTreeInThe_heOrchardInTheOrchardByWidth-daadd31abb",
        "shop__trees_prune-ef8351adfc",
        "shop__trees__prune",
    ]
    assert [resolve_call({"name": name}, planner)[0] for name in shown] == [f"shop.{name}" for name in names]


def test_any_ids_get_distinct_legal_names_that_lead_back():
    rng = random.Random(0)
    pieces = ["a", "b", ".", "_", "__", "-", "/", "é", "\u0301", "木", "7", "\n", "-0123456789", "x" * 25]

    def text():
        return "".join(rng.choices(pieces, k=rng.randrange(1, 5)))

    ids = {
        f"{key}.{name}": (key, name)
        for key in sorted({text() for _ in range(40)})
        for name in (text() for _ in range(20))
    }
    tools = defaultdict(list)
    for key, name in ids.values():
        tools[key].append(EndpointSpec(name))
    planner = SchemaPlanner(ToolRegistry(ToolSpec(key, endpoints=endpoints) for key, endpoints in tools.items()))
    for endpoint_id in ids:
        name = portable_name(endpoint_id)
        assert re.fullmatch(NAME, name)
        _recent_ids.clear()
        assert resolve_call({"name": name}, planner) == (endpoint_id, {})


def test_a_process_that_exported_nothing_finds_the_way_back():
    name, _, schema = exported(planner_of(AWKWARD), "gemini")
    script = """
import json, sys
from schemaplanner import EndpointSpec, SchemaPlanner, ToolRegistry, ToolSpec
from schemaplanner.providers import resolve_call
schema, call = json.load(sys.stdin)
tool = ToolSpec("shop", endpoints=[EndpointSpec("list/all", input_schema=schema)])
print(json.dumps(resolve_call(call, SchemaPlanner(ToolRegistry([tool])))))
"""
    given = json.dumps([AWKWARD, {"name": name, "args": dict.fromkeys(schema["required"], "x")}])
    output = subprocess.check_output([sys.executable, "-c", script], input=given, text=True)
    assert json.loads(output) == ["shop.list/all", {"$top": "x", "undeclared": "x"}]


@pytest.mark.parametrize("provider", KEYS)
def test_a_call_is_read_as_an_object_or_as_a_dict(provider):
    call = sdk_call(provider, "shop__find", {"filter_id": "7"})
    dumps = [] if isinstance(call, dict) else [call.model_dump(), call.model_dump(by_alias=True)]
    for shape in (call, *dumps):
        assert resolve_call(shape, planner_of(AWKWARD, ["find"])) == ("shop.find", {"filter[id]": "7"})


@pytest.mark.parametrize("arguments", ["", " ", "{}", "null", None])
def test_a_call_may_have_no_arguments(arguments):
    assert resolve_call({"name": "shop__a", "arguments": arguments}, planner_of(names=["a"])) == ("shop.a", {})


@pytest.mark.parametrize("arguments", ['{"a": ', "[]", [1], "[" * 100_000, '{"a": "\ud800"}'], ids=range(5))
def test_bad_arguments_get_a_message_for_the_model(arguments):
    with pytest.raises(CallError, match="JSON object"):
        resolve_call({"name": "shop__a", "arguments": arguments}, planner_of(names=["a"]))


@pytest.mark.parametrize("name", ["shop__wipe", portable_name("shop.wipe/all"), "a", "x__y", "", "shop__a-0123456789"])
def test_a_hidden_or_invented_name_reaches_nothing(name):
    planner = planner_of(names=["a", "x.y", "wipe", "wipe/all"], visible=lambda endpoint_id: "wipe" not in endpoint_id)
    with pytest.raises(PlanningError, match="no tool is named"):
        resolve_call({"name": name}, planner)


def test_an_unknown_provider_is_told_the_known_ones():
    with pytest.raises(PlanningError, match="anthropic, bedrock"):
        tool_definitions([], "claude")


def test_mcp_definitions_carry_the_effect():
    assert tool_definitions(planner_of().entries(), "mcp")[0]["annotations"] == {"readOnlyHint": True}


def test_only_patterns_that_every_provider_can_compile_are_shown():
    members = exported(planner_of(AWKWARD), "openai")[2]["properties"]
    assert (members["wrong"].get("pattern"), members["file"]["pattern"]) == (None, "^[a-z]+$")


@pytest.mark.parametrize("keyword", ["allOf", "anyOf", "oneOf"])
def test_a_schema_that_is_part_of_itself_is_exported_and_restored(keyword):
    loop = {keyword: [{"$ref": "#/$defs/Loop"}, {"properties": {"a b": TEXT}}]}
    schema = {"properties": {"x": {"$ref": "#/$defs/Loop"}}, "$defs": {"Loop": loop}}
    planner = SchemaPlanner(ToolRegistry([ToolSpec("t", endpoints=[EndpointSpec("e", input_schema=schema)])]))
    [definition] = tool_definitions(planner.entries(), "anthropic")
    assert '"a_b"' in json.dumps(definition)
    assert resolve_call({"name": "t__e", "input": {"x": {"a_b": "v"}}}, planner) == ("t.e", {"x": {"a b": "v"}})
