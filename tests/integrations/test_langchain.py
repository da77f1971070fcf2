import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool

from schemaplanner.integrations.langchain import Retriever, tool_search

pytestmark = pytest.mark.filterwarnings("ignore::langchain_core._api.LangChainBetaWarning")


def calls(name, **arguments):
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": str(arguments)}])


@pytest.mark.parametrize(
    "run", [lambda agent, state: agent.invoke(state), lambda agent, state: asyncio.run(agent.ainvoke(state))]
)
def test_an_agent_finds_a_tool_and_calls_it(functions, builds, run):
    offered = []

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            offered.append([tool.name for tool in tools])
            return self

    script = [calls("tool_search", query="cancel deliveries"), calls("cancel_delivery", delivery_id=7)]
    model = Model(messages=iter([*script, calls("tool_search", query="postcode"), "done"]))
    agent = create_agent(model, functions, middleware=[tool_search(functions, k=1, planner=builds)])
    messages = run(agent, {"messages": ["Stop delivery 7"]})["messages"]

    assert offered[0] == ["tool_search"]
    assert offered[-1] == ["tool_search", "cancel_delivery", "outlook"]
    assert messages[4].content == "stopped 7"
    assert len(builds) == 1


def test_mcp_tools_are_found_by_their_server():
    tools = [
        StructuredTool(name=name, description="Post a note", args_schema={}, metadata={"mcp": {"server": server}})
        for name, server in (("post1", "slack"), ("post2", {"name": "trello"}))
    ]
    assert [Retriever(k=1).retrieve(f"{name} note", tools)[0].tool for name in ("slack", "trello")] == tools
