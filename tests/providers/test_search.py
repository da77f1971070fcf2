import anthropic.types
import openai.types.responses as responses
import pytest
from pydantic import TypeAdapter

from schemaplanner import EndpointSpec, SchemaPlanner, ToolRegistry, ToolSpec
from schemaplanner.providers import ToolSearch, resolve_call


@pytest.fixture
def planner():
    endpoints = [EndpointSpec("invoices/list", "List invoices"), EndpointSpec("refund", "Refund a payment")]
    return SchemaPlanner(ToolRegistry([ToolSpec("billing", endpoints=endpoints)]))


def asks(**arguments):
    return anthropic.types.ToolUseBlock(type="tool_use", id="t1", name="search_tools", input=arguments)


def fits(kind, value):
    return TypeAdapter(kind).validate_python(value) == value


def test_anthropic_gets_a_deferred_definition_for_each_reference(planner):
    search = ToolSearch(planner, "anthropic", k=1)
    assert [tool["name"] for tool in search.tools()] == ["search_tools"]
    result = search.answer(asks(query="list invoices"))
    (reference,) = result["content"]
    assert result["tool_use_id"] == "t1"
    assert fits(anthropic.types.ToolReferenceBlockParam, reference)

    messages = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": [asks()]}]
    messages += [{"role": "user", "content": [result, result]}]
    first, found = ToolSearch(planner, "anthropic").tools(messages)
    assert fits(list[anthropic.types.ToolParam], [first, found])
    assert "defer_loading" not in first
    assert (found["name"], found["description"], found["defer_loading"]) == (
        reference["tool_name"],
        "List invoices",
        True,
    )

    call = {"type": "tool_use", "id": "t2", "name": found["name"], "input": {}}
    assert search.answer(call) is None
    assert resolve_call(call, planner) == ("billing.invoices/list", {})

    planner.registry.remove("billing")
    assert search.tools(messages)[1].items() >= {"name": found["name"], "description": "No longer available."}.items()


def test_anthropic_is_told_why_nothing_was_found(planner):
    search = ToolSearch(planner, "anthropic")
    assert "billing" in search.answer(asks(query="zzzz"))["content"]
    assert search.answer(asks(words="x"))["is_error"]


@pytest.mark.parametrize(
    ("arguments", "names"),
    [({"query": "refund"}, ["billing__refund"]), ('{"query": "refund"}', ["billing__refund"]), ({}, [])],
)
def test_openai_gets_the_definitions_in_its_output_item(planner, arguments, names):
    search = ToolSearch(planner, "openai-responses")
    assert fits(list[responses.ToolSearchToolParam], search.tools())
    call = responses.ResponseToolSearchCall(
        type="tool_search_call", id="i", call_id="c", execution="client", status="completed", arguments=arguments
    )
    output = search.answer(call)
    assert responses.ResponseToolSearchOutputItemParam.model_validate(output).call_id == "c"
    assert fits(list[responses.FunctionToolParam], output["tools"])
    assert [tool["name"] for tool in output["tools"]] == names
    assert search.answer(call.model_copy(update={"execution": "server"})) is None
