import asyncio

from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from schemaplanner.integrations.pydantic_ai import tool_search


def test_an_agent_finds_a_tool_for_each_query_and_calls_it(functions, builds):
    offered = []
    script = [
        ToolCallPart("search_tools", {"queries": ["cancel deliveries", "postcode"]}),
        ToolCallPart("cancel_delivery", {"delivery_id": 7}),
        ToolCallPart("search_tools", {"queries": ["zzzz"]}),
        TextPart("done"),
    ]

    def model(messages, info):
        offered.append({tool.name for tool in info.function_tools})
        return ModelResponse([script[len(offered) - 1]])

    agent = Agent(FunctionModel(model), tools=functions, capabilities=[tool_search(k=2, planner=builds)])
    messages = asyncio.run(agent.run("Stop delivery 7")).all_messages()

    assert offered[0] == {"search_tools"}
    assert offered[-1] == {"search_tools", "cancel_delivery", "outlook"}
    assert messages[4].parts[0].content == "stopped 7"
    assert len(builds) == 1
