"""What should come first, and what should not come at all."""

import pytest

from schemaplanner import (
    EndpointSpec,
    FieldSpec,
    ParameterSpec,
    PlanningError,
    PlanRequest,
    SchemaPlanner,
    ToolRegistry,
    ToolSpec,
)
from schemaplanner.model.specs import HttpSpec

EFFECTS = {"GET": "read", "DELETE": "destructive"}


def planner_of(*endpoints, name="shop", others=()):
    specs = [e if isinstance(e, EndpointSpec) else EndpointSpec(*e.split(": ", 1)) for e in endpoints]
    return SchemaPlanner(ToolRegistry([ToolSpec(name, endpoints=specs), *others]))


def rest(name, route, summary="", **more):
    method, path = route.split()
    more.setdefault("parameters", [ParameterSpec("id", required=True, location="path")] if "{" in path else [])
    return EndpointSpec(name, summary=summary, http=HttpSpec(method, path), effect=EFFECTS.get(method, "write"), **more)


def names(planner, request, k=10):
    return [hit.endpoint for hit in planner.search(request, k).hits]


def test_tools_named_in_the_query_are_not_cut_by_the_limit():
    audits = [f"audit_{n}: Audit depot scan, crate, pallet and truck records" for n in range(12)]
    planner = planner_of("scan_crate", "weigh_pallet", "seal_truck", *audits, name="depot")
    assert {*names(planner, "scan_crate weigh_pallet seal_truck depot", 5)[:3]} == {
        "scan_crate",
        "weigh_pallet",
        "seal_truck",
    }


def test_a_tool_without_a_description_wins_on_its_own_name():
    sensors = [f"sensor_{n}: Get a barn reading; get the reading log for a barn" for n in range(30)]
    assert names(planner_of("get_barn_reading", *sensors), "get_barn_reading")[0] == "get_barn_reading"


@pytest.mark.parametrize(
    ("catalog", "query", "first"),
    [
        (["fleet_v2_driverShift_fetch", "fleet_v2_busStopTimetable_fetch"], "stop timetable", 1),
        (["print_shipping_label", "voidShippingLabel"], "printShippingLabel", 0),
        (["print_shipping_label", "voidShippingLabel"], "VoidShippingLabel", 1),
        (["cancel_a_payment: Cancel a payment", "cancel_delivery: Cancel a delivery"], "cancel deliveries", 1),
        (["t1: 查询仓库的库存数量", "t2: 会議室を予約します", "t3: Send a fax"], "库存", 0),
        (["t1: 查询仓库的库存数量", "t2: 会議室を予約します", "t3: Send a fax"], "会議室を予約したい", 1),
        (["t1: 환율을 조회합니다", "t2: 날씨를 조회합니다"], "오늘 날씨 어때", 1),
        (["t1: Lister les villes", "t2: Réserver un hôtel"], "reserver hotel", 1),
        (["t1: Запись к врачу", "t2: История прививок"], "мои прививки", 1),
        (["rotate_image", "translate_text"], "tranlsate", 1),
        (["rotate_image", "translate_text"], "tanslate", 1),
        (["rotate_image", "translate_text"], "transllate", 1),
        (["eventgrid_list", "eventhubs_list"], "list event hubs", 1),
        (["get_locale", "get_timezone"], "time zone", 1),
        (["ec2_list", "s3_list"], "list s3", 1),
        (["create_user", "delete_user", "get_user"], "erase that user", 1),
        (["list_branches", "list_repositories"], "list repos", 1),
        (["list_disks", "list_virtual_machines"], "list VMs", 1),
        (["get_stock_price", "get_weather"], "will I need an umbrella", 1),
        (["create_invoice", "get_invoice"], "when is invoice 77 due?", 1),
        (["add_label", "remove_label"], "take the urgent label off 19", 1),
        (["delete_file", "send_message"], 'send "please delete the file" to @kim', 1),
        (["lookup_user_by_phone", "lookup_user_email"], "look up kim@example.com", 1),
    ],
)
def test_everyday_wording_finds_its_endpoint(catalog, query, first):
    assert names(planner_of(*catalog), query)[0] == catalog[first].partition(":")[0]


def test_nonsense_finds_nothing():
    result = planner_of("translate_text", "rotate_image").search("qqqqxx")
    assert (result.hits, result.confident, result.unmatched, result.total) == ([], False, ["qqqqxx"], 0)


def test_a_chance_word_gives_a_flagged_result():
    planner = planner_of("create_invoice: Create an invoice and play a chime", "refund_payment", "list_customers")
    result = planner.search("play a jazz playlist")
    assert not result.confident
    assert {"jazz", "playlist"} <= set(result.unmatched)
    assert not planner.plan("play a jazz playlist").confident
    assert planner.search("create an invoice").confident


def test_a_word_inside_another_word_earns_nothing():
    planner = planner_of("get_cat", "get_location", "get_certificate", "get_notification")
    assert names(planner, "get cat", 1) == ["get_cat"]
    for other in ("get_location", "get_certificate", "get_notification"):
        assert "cat" in planner.explain("get cat", other).unmatched


def test_a_long_server_name_narrows_without_drowning_the_other_words():
    fillers = [f"gauge_{n}: Read a crane control gauge" for n in range(16)]
    elsewhere = ToolSpec("gym", endpoints=[EndpointSpec("lift"), EndpointSpec("rotate")])
    key = "north-harbour-crane-control-mcp"
    planner = planner_of("lift", "lift_slowly", "lift_twin", "rotate", *fillers, name=key, others=[elsewhere])
    assert {f"{key}.lift", f"{key}.rotate"} <= {hit.id for hit in planner.search(f"{key} lift rotate", 3).hits}


def test_a_near_miss_source_resolves_and_an_unknown_one_names_the_real_ones():
    planner = planner_of("post_entry", name="ledger", others=[ToolSpec("blog", endpoints=[EndpointSpec("post_entry")])])
    for source in ("ledger-mcp-server", "Ledger"):
        assert [hit.id for hit in planner.search(PlanRequest("post an entry", sources=[source])).hits] == [
            "ledger.post_entry"
        ]
    with pytest.raises(PlanningError, match="unknown source 'payroll'; the sources are: blog, ledger"):
        planner.search(PlanRequest("post an entry", sources=["payroll"]))


def test_a_servers_name_pages_through_its_tools():
    planner = planner_of(
        *(f"job_{n}" for n in range(23)), name="apiary", others=[ToolSpec("x", endpoints=[EndpointSpec("y")])]
    )
    pages = [planner.search("apiary", 10, offset) for offset in (0, 10, 20)]
    assert [(len(page.hits), page.total) for page in pages] == [(10, 23), (10, 23), (3, 23)]
    assert pages[0].confident
    assert len({hit.id for page in pages for hit in page.hits}) == 23


@pytest.mark.parametrize("returns_list", [True, False])
def test_a_plain_list_comes_before_its_longer_siblings(returns_list):
    things = [f"{a}{b}" for a in ("rooms", "staff", "events", "fees", "x") for b in range(39)]
    things += ["buildings", "students", "courses", "maps", "menus"]
    siblings = [rest(f"get_campuses_{x}", f"GET /campuses/{{id}}/{x}", returns_list=returns_list) for x in things]
    plain = rest("get_campuses", "GET /campuses", returns_list=returns_list)
    assert names(planner_of(plain, *siblings), "list campuses")[0] == "get_campuses"


def test_a_current_endpoint_comes_before_its_deprecated_twin():
    planner = planner_of(rest("a", "GET /teams", "List teams", deprecated=True), rest("b", "GET /teams", "List teams"))
    assert names(planner, "list teams") == ["b", "a"]


ORDERS = [
    rest("orders/list", "GET /orders", "List orders", returns_list=True),
    rest("orders/get", "GET /orders/{id}", "Get an order"),
    rest("orders/create", "POST /orders", "Create an order"),
    rest("orders/update", "PATCH /orders/{id}", "Update an order"),
    rest("orders/delete", "DELETE /orders/{id}", "Delete an order"),
    rest("user", "GET /me", "Who is signed in"),
]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("which orders are there", "orders/list"),
        ("what's in order 7", "orders/get"),
        ("close order 7", "orders/update"),
        ("get rid of order 7", "orders/delete"),
        ("I need a new order for the user", "orders/create"),
        ("user", "user"),
        ("shop.orders/delete", "orders/delete"),
        ("list things with orders/update please", "orders/update"),
        ("PATCH /orders/{order_id}", "orders/update"),
        ("call get /orders/{id} to list orders", "orders/get"),
    ],
)
def test_the_form_of_a_request_chooses_among_siblings(query, first):
    assert names(planner_of(*ORDERS), query)[0] == first


def test_each_part_of_a_compound_request_gets_a_hit():
    forecasts = [f"forecast_{n}: Get the hourly weather forecast for a city" for n in "abcdefgh"]
    planner = planner_of(*forecasts, "translate: Translate a text")
    query = "Get the hourly weather forecast for the city of Oslo and then translate it"
    assert "translate" in names(planner, query, 2)
    assert {call.endpoint for call in planner.plan(PlanRequest(query, max_calls=5)).calls} == {
        "forecast_a",
        "translate",
    }


def test_a_part_without_a_verb_shares_the_questions_and_plans_no_write():
    fields = [FieldSpec("carrier"), FieldSpec("estimated_delivery")]
    planner = planner_of(
        rest("track", "GET /orders/{id}/shipment", "Track an order's shipment", output_fields=fields),
        rest("createShipment", "POST /orders/{id}/shipment", "Ship an order", output_fields=fields),
    )
    request = PlanRequest("what is the carrier and estimated delivery of the shipment for order 1042", max_calls=2)
    assert [call.endpoint for call in planner.plan(request).calls] == ["track"]


def with_field(name, field, **more):
    return EndpointSpec(name, output_fields=[FieldSpec(field, **more)])


@pytest.mark.parametrize(
    ("concept", "found"),
    [
        ("conductivity", ["e1"]),
        ("temperatures", ["e2"]),
        ("main.temperature", ["e2"]),
        ("Si", []),
        ("rho", ["e3"]),
        ("heat", []),
        ("qzxv", ["e4"]),
    ],
)
def test_concepts_match_by_stem_and_substring_but_not_by_synonym(concept, found):
    planner = planner_of(
        with_field("e1", "thermalconductivity"),
        with_field("e2", "main.temperature"),
        with_field("e3", "density", aliases=["rho"]),
        with_field("e4", "aaqzxvbb"),
    )
    assert names(planner, PlanRequest(concepts=[concept])) == found


def test_a_dotted_path_prefers_the_endpoint_with_that_very_path():
    scattered = EndpointSpec("a", output_fields=[FieldSpec("owner.id"), FieldSpec("user.login")])
    planner = planner_of(scattered, with_field("b", "owner.login"))
    assert names(planner, PlanRequest(concepts=["owner.login"]))[0] == names(planner, "owner.login")[0] == "b"


def test_a_query_word_finds_a_field_that_glues_it_to_another():
    assert names(planner_of(with_field("a", "mass"), with_field("b", "qzxconductivity")), "conductivity")[0] == "b"


def test_argument_names_match_parameters_and_their_aliases():
    planner = planner_of("a", EndpointSpec("b", parameters=[ParameterSpec("q", aliases=["city_name"])]))
    assert names(planner, PlanRequest(arguments={"cityName": "Oslo"})) == ["b"]


def test_preferred_endpoints_outrank_preferred_tools_which_outrank_exact_names():
    others = [ToolSpec("t", namespace="n", endpoints=[EndpointSpec("x")]), ToolSpec("u", endpoints=[EndpointSpec("y")])]
    planner = planner_of("get_user", others=others)
    for tool in ("n.t", "t"):
        request = PlanRequest("get_user shop.get_user", preferred_tools=[tool], preferred_endpoints=["u.y"])
        assert names(planner, request) == ["y", "x", "get_user"]
