"""A plan accounts for its whole request, on the example catalog."""

import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemaplanner import EndpointSpec, ParameterSpec, PlanRequest, SchemaPlanner, ToolRegistry, ToolSpec, load

ORDER_FIELDS = ["id", "status", "placed_at", "customer", "lines", "total", "shipping_address"]


@pytest.fixture(scope="module")
def planner():
    return SchemaPlanner(ToolRegistry(load(Path(__file__).parents[2] / "examples" / "sources")))


def plan_call(planner, query, endpoint_name, **options):
    return planner.plan(PlanRequest(query, preferred_endpoints=[endpoint_name], **options)).calls[0]


@pytest.mark.parametrize(
    ("query", "endpoint_name", "arguments", "constraint"),
    [
        ("list orders before 2027-01-05", "listOrders", {}, "before 2027-01-05"),
        ("list reviews of product MUG-204 under 3 stars", "listProductReviews", {"sku": "MUG-204"}, "under 3 stars"),
        ("list orders that are not paid", "listOrders", {}, "not paid"),
        ("list orders from last week", "listOrders", {}, "from last week"),
        ("list orders of customer 77", "listOrders", {}, "of customer 77"),
        ("get the invoice 5512", "getInvoice", {}, "invoice 5512"),
    ],
)
def test_plan_reports_constraint_that_it_cannot_bind(planner, query, endpoint_name, arguments, constraint):
    call = planner.plan(query).calls[0]
    assert (call.endpoint, call.arguments, call.unbound_constraints) == (endpoint_name, arguments, [constraint])


@pytest.mark.parametrize(
    "template",
    [
        "list orders [until January 5,  2027]",
        "list orders [on 2027-01-05]",
        "list orders that [aren’t paid]",
        "list orders that have [not yet been paid]",
        "list orders that are [neither paid nor shipped]",
        "list orders [other than paid]",
        "list orders with status [!= paid]",
        "list orders, [skip the cancelled] ones",
        "list orders to be [shipped]",
        "list orders [without a coupon]",
        "list [unpaid] orders",
        "list [overdue] orders",
        "list [paid or shipped] orders",
        "list [today's] orders",
        "list orders [in March]",
        "list orders [two days ago]",
        "list orders [in the last 30 days]",
        "list orders [since Monday]",
        "list orders [over $100]",
        "list orders [sorted by total]",
        "list orders, [oldest first]",
        "list the [second page] of orders",
        "list [one order]",
        "list orders [by Jane Doe]",
        "list orders [from germany]",
        "list orders [for jo@example.com]",
        'list orders [about "gift wrap"]',
        "list orders [with a coupon]",
        'list orders [{"tag": "gift"}]',
        "list orders and [cancel them]",
        "[delete] the orders",
    ],
)
def test_constraint_is_quoted_as_written(planner, template):
    constraint = template[template.index("[") + 1 : template.index("]")]
    call = plan_call(planner, template.replace("[", "").replace("]", ""), "listOrders")
    assert (call.arguments, call.unbound_constraints) == ({}, [constraint])


@pytest.mark.parametrize(
    ("query", "endpoint_name", "arguments", "constraint"),
    [
        ("list tickets with priority above normal", "list_tickets", {}, "above normal"),
        ("list tickets assigned to me", "list_tickets", {}, "assigned"),
        ("list online agents", "list_agents", {}, "online"),
        ("list the top 3 agents", "list_agents", {}, "top 3 agents"),
        ("list the 5 biggest orders", "listOrders", {"limit": 5}, "biggest orders"),
        ("get the sales report for next month", "getSalesReport", {"period": "month"}, "for next month"),
        ("get order 1042 of customer 77", "getOrder", {"order_id": 1042}, "of customer 77"),
        ("get orders 1042 and 1043", "getOrder", {}, "1042 and 1043"),
        ("get order 1042 without the flavour", "getOrder", {"order_id": 1042}, "without the flavour"),
        ("get order 1042 with the total omitted", "getOrder", {"order_id": 1042}, "with the total omitted"),
        ("cancel order 1042 unless it has shipped", "cancelOrder", {"order_id": 1042}, "unless it has shipped"),
        ("get the stock of MUG-204 in leeds", "getStock", {"sku": "MUG-204"}, "in leeds"),
        ("list events before 2027-01-05", "list_events", {}, "before 2027-01-05"),
    ],
)
def test_constraint_is_reported_beside_bound_arguments(planner, query, endpoint_name, arguments, constraint):
    call = plan_call(planner, query, endpoint_name)
    assert (call.arguments, call.unbound_constraints) == (arguments, [constraint])


@pytest.mark.parametrize(
    ("query", "endpoint_name", "arguments"),
    [
        ("get order 1042", "getOrder", {"order_id": 1042}),
        ("get the details of order #1042 right now", "getOrder", {"order_id": 1042}),
        ("what is the status of order 1042?", "getOrder", {"order_id": 1042}),
        ("get the status and the items of order 1042", "getOrder", {"order_id": 1042}),
        ("get order 1042 without the total", "getOrder", {"order_id": 1042}),
        ("shop.getOrder 1042", "getOrder", {"order_id": 1042}),
        ("Could you please list the orders? Thanks a lot!", "listOrders", {}),
        ("list orders if you don't mind", "listOrders", {}),
        ("list recent orders", "listOrders", {}),
        ("list orders with their totals", "listOrders", {}),
        ("list orders that have been shipped", "listOrders", {"status": "shipped"}),
        ("list orders with status paid", "listOrders", {"status": "paid"}),
        ("list five paid orders", "listOrders", {"limit": 5, "status": "paid"}),
        ("list the last 10 orders", "listOrders", {"limit": 10}),
        ("list at most 5 orders", "listOrders", {"limit": 5}),
        ("list orders since 2027-01-05", "listOrders", {"since": "2027-01-05"}),
        ("list orders after 2027-01-05", "listOrders", {"since": "2027-01-06"}),
        ("list reviews of product MUG-204 with 3 stars", "listProductReviews", {"sku": "MUG-204", "stars": 3}),
        ("list tickets assigned to jo@example.com", "list_tickets", {"assignee": "jo@example.com"}),
        ("list the most recently updated tickets", "list_tickets", {}),
        ('search tickets for "not working"', "search_tickets", {"query": "not working"}),
        ("get the invoice for order 5512", "getInvoice", {"order_id": 5512}),
        ("get the invoice for 5512", "getInvoice", {"order_id": 5512}),
        ("get stock MUG-204", "getStock", {"sku": "MUG-204"}),
        ("get the sales report for this month", "getSalesReport", {"period": "month"}),
        ("list events today", "list_events", {}),
        ("refund order 977", "createRefund", {"order_id": 977}),
    ],
)
def test_complete_request_passes_every_check(planner, query, endpoint_name, arguments):
    plan = planner.plan(query)
    call = plan.calls[0]
    assert (call.endpoint, call.arguments, call.unbound_constraints) == (endpoint_name, arguments, [])
    assert (plan.confident, plan.ambiguous, plan.alternatives, call.missing) == (True, False, [], [])


@pytest.mark.parametrize(
    ("query", "endpoint_name"),
    [
        *((f"get {label}", "getInvoice") for label in ("invoice #5512", "invoice number 5512", "the 5512 invoice")),
        ("invoice 5512", "getInvoice"),
        ("get the receipt 5512", "getInvoice"),
        ("track shipment 5512", "trackShipment"),
        ("get refund 5512", "listRefunds"),
        ("get the status of shipment 5512", "getOrder"),
        ("get customer 5512", "getOrder"),
    ],
)
def test_id_of_other_noun_does_not_fill_order_id(planner, query, endpoint_name):
    call = plan_call(planner, query, endpoint_name)
    assert (call.arguments, call.missing) == ({}, ["order_id"])
    assert "5512" in call.unbound_constraints[0]


@pytest.mark.parametrize(
    ("query", "endpoint_name"),
    [("get purchase 7", "getOrder"), ("track 7", "trackShipment"), ("refunds 7", "listRefunds")],
)
def test_id_after_synonym_verb_or_plural_fills_order_id(planner, query, endpoint_name):
    assert plan_call(planner, query, endpoint_name).arguments == {"order_id": 7}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("get order 1042 without the total", [name for name in ORDER_FIELDS if name != "total"]),
        ("get everything but the total of order 1042", [name for name in ORDER_FIELDS if name != "total"]),
        ("get order 1042, leave out the id", ORDER_FIELDS[1:]),
        ("get order 1042 except for the total and the shipping address", ORDER_FIELDS[:5]),
        ("get the status of order 1042, not the total", ["id", "status"]),
        ("get the customer of order 1042 without the email", ["id", "customer.id", "customer.name"]),
        ("get the status and the items of order 1042", []),
    ],
)
def test_excluded_field_is_never_selected(planner, query, expected):
    call = plan_call(planner, query, "getOrder")
    assert (call.fields, call.unbound_constraints) == (expected, [])


def test_list_excludes_definite_field_and_keeps_cursor(planner):
    call = plan_call(planner, "list orders without their totals", "listOrders")
    assert call.fields == [*(f"items.{name}" for name in ORDER_FIELDS if name != "total"), "next_cursor"]
    call = plan_call(planner, "list orders without a total", "listOrders")
    assert (call.fields, call.unbound_constraints) == ([], ["without a total"])


def test_compared_attribute_selects_no_field(planner):
    call = planner.plan("list orders placed on or after 2027-01-05").calls[0]
    assert (call.arguments, call.fields) == ({"since": "2027-01-05"}, [])


@pytest.mark.parametrize(
    ("query", "endpoint_name", "arguments", "expected"),
    [
        ("list orders from last week", "listOrders", {"since": "2027-01-02"}, []),
        ("list orders from last week", "listOrders", {"limit": 5}, ["from last week"]),
        ("list orders that are not paid", "listOrders", {"status": "pending"}, []),
        ("list orders before 2027-01-05", "listOrders", {"since": "2027-01-01"}, ["before 2027-01-05"]),
        ("list a few orders of Ana", "listCustomerOrders", {"customer_id": 77}, ["few"]),
        ("list reviews by Ana", "listProductReviews", {"sku": "MUG-204"}, ["by Ana"]),
        ("get the invoice 5512", "getInvoice", {"order_id": 5512}, []),
        ("list red products", "listProducts", {"q": "red"}, []),
    ],
)
def test_supplied_argument_covers_only_its_own_words(planner, query, endpoint_name, arguments, expected):
    assert plan_call(planner, query, endpoint_name, arguments=arguments).unbound_constraints == expected


def test_endpoint_that_states_negation_or_period_leaves_none():
    endpoints = [
        EndpointSpec("list_stale_users", "List users who are not active.", effect="read"),
        EndpointSpec("get_usage", "Get the usage for this month.", [ParameterSpec("unit")], effect="read"),
    ]
    planner = SchemaPlanner(ToolRegistry([ToolSpec("admin", endpoints=endpoints)]))
    for query in ("list users that are not active", "get usage this month"):
        assert planner.plan(query).calls[0].unbound_constraints == []
    assert planner.plan("get usage last month").calls[0].unbound_constraints == ["last month"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (
            "get order 1042 and list open tickets",
            {"getOrder": ({"order_id": 1042}, []), "list_tickets": ({"status": "open"}, [])},
        ),
        (
            "list orders from last week and list open tickets",
            {"listOrders": ({}, ["from last week"]), "list_tickets": ({"status": "open"}, [])},
        ),
        (
            "list tickets since 2027-01-05 and list paid orders",
            {"listOrders": ({"status": "paid"}, []), "list_tickets": ({}, ["since 2027-01-05"])},
        ),
        (
            "list 5 tickets, then list paid orders",
            {"listOrders": ({"status": "paid"}, []), "list_tickets": ({"limit": 5}, [])},
        ),
    ],
)
def test_each_call_accounts_for_its_own_part(planner, query, expected):
    plan = planner.plan(PlanRequest(query, max_calls=3))
    assert {call.endpoint: (call.arguments, call.unbound_constraints) for call in plan.calls} == expected


def test_single_call_reports_other_part(planner):
    assert planner.plan("get order 1042 and list open tickets").calls[0].unbound_constraints == ["order 1042"]


PIECES = """list get orders order reviews ticket invoice the a of and or not without than to from between before since
    under at least most max last first week ago paid total stars 3 five 1042 4+ >= < != $20 5kg 2027-01-05 0001-01-01
    9999-12-31 June 14, 2027 MUG-204 "x" " ' {" } , . : ? ( ) if one so then but Ana 库存 ²"""


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES.split()) | st.text(max_size=3), max_size=10).map(" ".join), st.integers(1, 3))
def test_every_constraint_is_substring_of_query(planner, query, max_calls):
    for preferred in ([], ["shop.listOrders"], ["shop.getOrder", "shop.listProductReviews"]):
        plan = planner.plan(PlanRequest(query, max_calls=max_calls, preferred_endpoints=preferred))
        assert all(span and span in query for call in plan.calls for span in call.unbound_constraints)
        assert plan.ambiguous == bool(plan.alternatives)
        assert {call.id for call in plan.calls}.isdisjoint(plan.alternatives)


@pytest.mark.parametrize(
    "piece", ["not paid, ", "under 3 and ", "big red ", "number id 7 ", "without the total, ", "Ana "]
)
def test_longest_query_is_planned_quickly(planner, piece):
    query = f"list orders {piece * (19_900 // len(piece))}"
    start = time.process_time()
    call = planner.plan(PlanRequest(query, max_calls=3, preferred_endpoints=["shop.listOrders"])).calls[0]
    assert time.process_time() - start < 5
    assert len(call.unbound_constraints) <= 20
