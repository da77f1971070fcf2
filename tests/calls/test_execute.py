"""`execute` runs what the request asked for, or nothing."""

from pathlib import Path

import pytest

from schemaplanner import CallError, PlanRequest, Router, load
from schemaplanner.execution.errors import RefusedError
from schemaplanner.sources.config import Api

EXAMPLES = Path(__file__).parents[2] / "examples" / "sources"


def create_router(mock, **options):
    return Router(load(EXAMPLES), connect={key: Api(base_url=mock.url) for key in ("shop", "helpdesk")}, **options)


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("list orders before 2027-01-05", "before 2027-01-05"),
        ("list reviews of product MUG-204 under 3 stars", "under 3 stars"),
        ("list orders that are not paid", "not paid"),
        ("list orders from last week", "last week"),
        ("list orders of customer 77", "77"),
        ("get the invoice 5512", "5512"),
    ],
)
def test_plan_with_an_unbound_constraint_is_refused_with_its_words(mock, query, words):
    with create_router(mock, allow="*") as router, pytest.raises(CallError, match=words):
        router.execute(router.planner.plan(query))
    assert mock.seen == []


def test_approve_decides_on_a_plan_with_an_unbound_constraint(mock):
    reasons = []
    with create_router(mock, approve=lambda approval: reasons.append(approval.reason) or len(reasons) > 1) as router:
        plan = router.planner.plan("list orders from last week")
        with pytest.raises(RefusedError, match="approval was not given"):
            router.execute(plan)
        router.execute(plan)
    assert ("last week" in reasons[0], [request.line for request in mock.seen]) == (True, ["GET /orders"])


@pytest.mark.parametrize(
    ("query", "expected_line", "expected_keys"),
    [
        ("list orders since 2027-01-05", "GET /orders?since=2027-01-05", {"id", "status", "total", "lines"}),
        ("get order 1042 without the total", "GET /orders/1042", {"id", "status", "lines"}),
        ("get the status and the items of order 1042", "GET /orders/1042", {"id", "status", "total", "lines"}),
    ],
)
def test_complete_plan_runs_and_keeps_what_was_requested(mock, query, expected_line, expected_keys):
    mock.reply({"id": 1042, "status": "paid", "total": 5, "lines": []})
    with create_router(mock) as router:
        [result] = router.execute(router.planner.plan(query))
    assert (mock.seen[0].line, result.data.keys()) == (expected_line, expected_keys)


def test_ambiguous_plan_is_refused_with_its_alternatives_unless_the_endpoint_is_named():
    def get_balance() -> int:
        """Get the balance of the account."""
        return 5

    get_balance.effect = "read"
    with Router(load([get_balance], name="checking") + load([get_balance], name="savings")) as router:
        with pytest.raises(RefusedError, match=r"ambiguous.* savings\.get_balance"):
            router.execute(router.planner.plan("get the account balance"))
        request = PlanRequest("get the account balance", preferred_endpoints=["savings.get_balance"])
        assert router.execute(router.planner.plan(request))[0].data == 5
