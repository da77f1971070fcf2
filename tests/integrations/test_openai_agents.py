import asyncio
import json

from agents import Agent, RunConfig, Runner
from agents.testing import ScriptedModel, assistant_message, function_call

from schemaplanner import Router, load
from schemaplanner.integrations.openai_agents import gateway_tools
from schemaplanner.model.calls import CallResult, Media


def outputs(router, *calls):
    """What the model is told after each of its calls."""
    steps = [[function_call(name, arguments, call_id=str(at))] for at, (name, arguments) in enumerate(calls)]
    model = ScriptedModel([*steps, [assistant_message("done")]])
    agent = Agent(name="clerk", model=model, tools=gateway_tools(router))
    assert asyncio.run(Runner.run(agent, "go", run_config=RunConfig(tracing_disabled=True))).final_output == "done"
    assert len(model.last_call.tools) == 4
    return [item["output"] for item in model.last_call.input if item.get("type") == "function_call_output"]


def test_an_agent_searches_describes_and_calls_under_the_policy(functions):
    with Router(load(functions, "shop"), allow=["shop.cancel_delivery"]) as router:
        found, described, done, refused, garbled = outputs(
            router,
            ("search_tools", {"query": "cancel deliveries"}),
            ("describe_tool", {"id": "shop.cancel_delivery"}),
            ("call_write_tool", {"id": "shop.cancel_delivery", "arguments": {"delivery_id": 7}}),
            ("call_write_tool", {"id": "shop.cancel_payment", "arguments": {"payment_id": 7}}),
            ("search_tools", '{"query": '),
        )
    assert json.loads(found)["hits"][0]["id"] == "shop.cancel_delivery"
    assert json.loads(described)["input_schema"]["required"] == ["delivery_id"]
    assert "stopped 7" in done
    assert refused.startswith("Error:") and "allow" in refused
    assert garbled.startswith("Error: invalid arguments")


def test_an_image_reaches_the_model_as_an_image():
    class Camera(Router):
        async def acall(self, endpoint_id, *_, **__):
            return CallResult(endpoint_id, "taken", media=[Media("image/png", b"PNG"), Media("audio/wav", b"")])

    with Camera() as router:
        ((text, image),) = outputs(router, ("call_read_tool", {"id": "camera.snap"}))
    assert text["text"].startswith("taken")
    assert image == {"type": "input_image", "image_url": "data:image/png;base64,UE5H"}
