"""`Plan.ambiguous` and `Plan.alternatives`."""

import pytest

from schemaplanner import EndpointSpec, ParameterSpec, PlanRequest, SchemaPlanner, ToolRegistry, ToolSpec
from schemaplanner.model.results import to_json_value
from schemaplanner.semantic import HybridPlanner


def build_tracker(name):
    issue_id = [ParameterSpec("issue_id", required=True, type="integer")]
    endpoints = [
        EndpointSpec("list_issues", "List issues.", effect="read", returns_list=True),
        EndpointSpec("get_issue", "Get an issue.", issue_id, effect="read"),
    ]
    return ToolSpec(name, endpoints=endpoints)


def build_planner(mode="indexed", tracker_names=("alpha", "beta")):
    shop = ToolSpec(
        "shop",
        endpoints=[
            EndpointSpec("list_orders", "List orders.", effect="read", returns_list=True),
            EndpointSpec("list_order_refunds", "List the refunds of all orders.", effect="read", returns_list=True),
            EndpointSpec("get_forecast", "Get the weather forecast.", effect="read"),
        ],
    )
    registry = ToolRegistry([shop, *map(build_tracker, tracker_names)])
    planner = SchemaPlanner(registry, candidate_index=mode != "exhaustive")
    return HybridPlanner(planner, embed_topics, cache=False) if mode == "hybrid" else planner


def embed_topics(texts):
    return [[float(topic in text.lower()) for topic in ("issue", "order", "forecast")] for text in texts]


@pytest.fixture(params=["indexed", "exhaustive", "hybrid"])
def planner(request):
    return build_planner(request.param)


@pytest.mark.parametrize("query", ["list issues", "list_issues"])
def test_same_endpoint_in_two_tools_is_ambiguous(planner, query):
    plan = planner.plan(query)
    assert (plan.calls[0].id, plan.confident, plan.ambiguous) == ("alpha.list_issues", True, True)
    assert plan.alternatives[0] == "beta.list_issues"
    assert to_json_value(plan)["alternatives"] == plan.alternatives


@pytest.mark.parametrize(
    ("plan_request", "expected_id"),
    [
        (PlanRequest("list orders"), "shop.list_orders"),
        (PlanRequest("list beta issues"), "beta.list_issues"),
        (PlanRequest("beta.list_issues"), "beta.list_issues"),
        (PlanRequest("listOrders"), "shop.list_orders"),
        (PlanRequest("list issues", preferred_endpoints=["beta.list_issues"]), "beta.list_issues"),
        (PlanRequest("list issues", preferred_tools=["beta"]), "beta.list_issues"),
        (PlanRequest("list issues", sources=["beta"]), "beta.list_issues"),
    ],
)
def test_request_that_singles_out_endpoint_is_not_ambiguous(planner, plan_request, expected_id):
    plan = planner.plan(plan_request)
    assert (plan.calls[0].id, plan.ambiguous, plan.alternatives) == (expected_id, False, [])


def test_each_call_is_compared_with_rivals_for_its_own_part(planner):
    plan = planner.plan(PlanRequest("get the weather forecast and list issues", max_calls=2))
    assert {call.id for call in plan.calls} == {"shop.get_forecast", "alpha.list_issues"}
    assert plan.alternatives[0] == "beta.list_issues"
    plan = planner.plan(PlanRequest("get the weather forecast and list orders", max_calls=2))
    assert ({call.id for call in plan.calls}, plan.ambiguous) == ({"shop.get_forecast", "shop.list_orders"}, False)


def test_alternatives_are_at_most_four_in_rank_order():
    plan = build_planner(tracker_names=[f"tracker{letter}" for letter in "abcdefg"]).plan("get issue 7")
    assert plan.alternatives == [f"tracker{letter}.get_issue" for letter in "bcde"]


def test_plan_without_calls_is_not_ambiguous():
    plan = build_planner().plan("qqqq")
    assert (plan.calls, plan.ambiguous, plan.alternatives) == ([], False, [])
