"""Comparisons, ranges and negations bind to the parameter that expresses them, or are reported."""

import pytest

from schemaplanner import EndpointSpec, FieldSpec, ParameterSpec, PlanRequest, SchemaPlanner, ToolRegistry, ToolSpec

PARAMETER_TYPES = {"int": ("integer", ""), "float": ("number", ""), "bool": ("boolean", ""), "list": ("array", "")}


def build_parameter(declaration):
    """Return the parameter for `name`, `name:TYPE_OR_FORMAT`, `name:TYPE:description` or `name=a|b`."""
    if "=" in declaration:
        name, choices = declaration.split("=")
        return ParameterSpec(name, type="string", enum=choices.split("|"))
    name, kind, description = (*declaration.split(":", 2), "", "")[:3]
    json_type, json_format = PARAMETER_TYPES.get(kind, ("string", kind))
    return ParameterSpec(name, description, type=json_type, format=json_format)


def plan_request(query, parameters, name="list_orders", effect="read", **spec_options):
    if isinstance(parameters, str):
        parameters = [build_parameter(declaration.strip()) for declaration in parameters.split(",")]
    endpoint = EndpointSpec(name, parameters=parameters, effect=effect, **spec_options)
    planner = SchemaPlanner(ToolRegistry([ToolSpec("shop", endpoints=[endpoint])]), warm_up=False)
    return planner.plan(PlanRequest(query, preferred_endpoints=[f"shop.{name}"]))


def get_binding(query, parameters, **options):
    call = plan_request(query, parameters, **options).calls[0]
    return call.arguments, call.unbound_constraints


DATE_BOUND_NAMES = [
    *("since until", "after before", "from to", "start end", "start_date end_date", "dateFrom dateTo"),
    *("created_after created_before", "created[gte] created[lte]", "created__gt created__lt", "min_date max_date"),
    *("timeMin timeMax", "DateCreated> DateCreated<", "not_before not_after", "oldest latest"),
]


@pytest.mark.parametrize("names", DATE_BOUND_NAMES)
@pytest.mark.parametrize("date_format", ["date", ""])
@pytest.mark.parametrize(
    ("phrase", "is_upper"),
    [
        *((phrase, False) for phrase in ("since", "after", "from", "on or after", "newer than", "not before", ">=")),
        *((phrase, True) for phrase in ("until", "before", "up to", "prior to", "older than", "no later than", "<")),
    ],
)
def test_date_comparison_never_binds_opposite_bound(names, date_format, phrase, is_upper):
    lower, upper = names.split()
    matching, opposite = (upper, lower) if is_upper else (lower, upper)
    query = f"list orders {phrase} 2027-01-05"
    arguments, constraints = get_binding(query, f"{lower}:{date_format}, {upper}:{date_format}")
    assert (list(arguments), constraints) == ([matching], [])
    assert get_binding(query, f"{opposite}:{date_format}") == ({}, [f"{phrase} 2027-01-05"])


@pytest.mark.parametrize(
    ("phrase", "parameters", "expected"),
    [
        ("before January 5, 2027", "since:date, until:date", {"until": "2027-01-05"}),
        ("after 2027-01-05", "since:date:Placed on or after this day", {"since": "2027-01-06"}),
        ("before 2027-01-01", "until:date:The last day (inclusive)", {"until": "2026-12-31"}),
        ("until 2027-01-05", "end:date:The end (exclusive)", {"end": "2027-01-06"}),
        ("since 2027-01-05", "created_gt:date", {"created_gt": "2027-01-04"}),
        ("after 2027-01-05", "created_gt:date, created_gte:date", {"created_gt": "2027-01-05"}),
        ("since 2027-01-05", "created_gt:date, created_gte:date", {"created_gte": "2027-01-05"}),
        ("after 2027-01-05", "since:date-time", {"since": "2027-01-05T23:59:59Z"}),
        ("before 2027-01-05", "until:date-time", {"until": "2027-01-05T00:00:00Z"}),
        ("until 2027-01-05", "until:date-time", {"until": "2027-01-05T23:59:59Z"}),
        ("until 2027-01-05", "created_lt:date-time", {"created_lt": "2027-01-06T00:00:00Z"}),
        ("before 2027-01-05T10:00:00Z", "until:date-time", {"until": "2027-01-05T10:00:00Z"}),
        ("since 2027-01-05", "since:int:A Unix timestamp", {"since": 1799107200}),
        ("since 2027-01-05", "since:int:Milliseconds since the epoch", {"since": 1799107200000}),
        ("between 2027-01-01 and 2027-01-05", "since, until", {"since": "2027-01-01", "until": "2027-01-05"}),
        ("from 2027-01-01 to 2027-01-05", "start, end", {"start": "2027-01-01", "end": "2027-01-05"}),
        ("from 2027-01-01 to 2027-01-05 inclusive", "since, until", {"since": "2027-01-01", "until": "2027-01-05"}),
        ("from 2027-01-01 until 2027-01-05", "start, end", {"start": "2027-01-01", "end": "2027-01-05"}),
        ("before 2027-01-05 and after 2027-01-01", "after, before", {"after": "2027-01-01", "before": "2027-01-05"}),
        ("on 2027-01-05", "since:date, until:date", {"since": "2027-01-05", "until": "2027-01-05"}),
        ("on 2027-01-05", "since:date, until:date, date:date", {"date": "2027-01-05"}),
        ("from 2027-01-05 onwards", "since:date, date:date", {"since": "2027-01-05"}),
        ("updated since 2027-01-05", "created_after, updated_after", {"updated_after": "2027-01-05"}),
        ("modified since 2027-01-05", "created_after, updated_after", {"updated_after": "2027-01-05"}),
        ("since 2027-01-05", "created_after, updated_after", {"created_after": "2027-01-05"}),
        ("due before 2027-01-05", "created_before, due_before", {"due_before": "2027-01-05"}),
        (
            "updated after 2027-01-01 and before 2027-01-05",
            "created_before, updated_after, updated_before",
            {"updated_after": "2027-01-01", "updated_before": "2027-01-05"},
        ),
        ("before 2027-01-05", "date:date:Only orders before this day", {"date": "2027-01-05"}),
        ("with over 3 stars", "stars:int:The minimum rating", {"stars": 4}),
        ("since 2020", "year_from:int, year_to:int", {"year_from": 2020}),
        ("before 2020", "min_year:int, max_year:int", {"max_year": 2019}),
        ("after ord_1042", "starting_after::A cursor, ending_before::A cursor", {"starting_after": "ord_1042"}),
        ("under 3 stars", "stars:int, min_stars:int, max_stars:int", {"max_stars": 2}),
        ("with at most three stars", "stars:int, min_stars:int, max_stars:int", {"max_stars": 3}),
        ("with more than 3 stars", "stars:int, min_stars:int, max_stars:int", {"min_stars": 4}),
        ("with at least 4 stars", "min_rating:int, max_rating:int, min_price:float", {"min_rating": 4}),
        ("with 4+ stars", "stars:int, stars_gte:int", {"stars_gte": 4}),
        ("with 4 stars or more", "stars:int, stars_gte:int", {"stars_gte": 4}),
        ("with 2 or fewer stars", "stars:int, stars_lt:int", {"stars_lt": 3}),
        ("with no more than 3 stars", "min_stars:int, max_stars:int", {"max_stars": 3}),
        ("with 2 to 4 stars", "min_stars:int, max_stars:int", {"min_stars": 2, "max_stars": 4}),
        ("rated above 3.5", "min_rating:int, min_price:int", {"min_rating": 4}),
        ("with total>=100", "total_gte:float, total_lte:float", {"total_gte": 100}),
        ("with a total of at least 1,000", "min_total:float, min_weight:float", {"min_total": 1000}),
        ("under $20.50", "price_lt:float, weight_lt:float", {"price_lt": 20.5}),
        ("cheaper than 20 euros", "price_lt:float, weight_lt:float", {"price_lt": 20}),
        ("between $10 and $20", "minPrice:float, maxPrice:float", {"minPrice": 10, "maxPrice": 20}),
        ("priced from 10 to 20", "price_from:float, price_to:float", {"price_from": 10, "price_to": 20}),
        ("with a max price of 20", "price:float, max_price:float", {"max_price": 20}),
        ("with min total 5 and max total 9", "min_total:int, max_total:int", {"min_total": 5, "max_total": 9}),
        ("over 5kg", "weight_gt:float:In kg", {"weight_gt": 5}),
        ("with at least 3 items", "min_items:int, limit:int", {"min_items": 3}),
        ("with at most 3 items", "max_items_count:int, limit:int", {"max_items_count": 3}),
        ("older than 30 days", "older_than_days:int", {"older_than_days": 30}),
        (", max 5", "max_results:int, max_price:float", {"max_results": 5}),
        ("that are not archived", "archived:bool", {"archived": False}),
        ("that are not paid", "is_paid:bool", {"is_paid": False}),
        ("that are unpaid", "paid:bool", {"paid": False}),
        ("that are not read", "unread:bool", {"unread": True}),
        ("that are not paid", "status=paid|unpaid", {"status": "unpaid"}),
        ("excluding archived ones", "exclude_archived:bool", {"exclude_archived": True}),
        ("without drafts", "include_drafts:bool", {"include_drafts": False}),
        ("except paid", "status=paid|open, status_not=paid|open", {"status_not": "paid"}),
        ("that are paid", "status=paid|open, status[ne]=paid|open", {"status": "paid"}),
        ("without label urgent", "labels:list, exclude_labels:list", {"exclude_labels": ["urgent"]}),
        ("neither archived nor paid", "archived:bool, paid:bool", {"archived": False, "paid": False}),
        (
            "not archived since 2027-01-05",
            "archived:bool, since:date:Archived since",
            {"archived": False, "since": "2027-01-05"},
        ),
    ],
)
def test_constraint_binds_matching_parameter(phrase, parameters, expected):
    assert get_binding(f"list orders {phrase}", parameters) == (expected, [])


@pytest.mark.parametrize(
    ("phrase", "parameters"),
    [
        ("before 2027-01-05", "date:date"),
        ("on 2027-01-05", "since:date"),
        ("on 2027-01-05", "date:date:Only orders before this day"),
        ("before 03/04/2027", "until:date"),
        ("before 5 January", "until:date, limit:int"),
        ("before 2027-02-30", "until:date"),
        ("after 2027-01-05", "after::A cursor for pagination"),
        ("since 2020", "since:int:An order id"),
        ("under 3 stars", "stars:int"),
        ("under 3 stars", "min_stars:int"),
        ("under 3 stars", "max_price:float"),
        ("under 3 days", "days:int"),
        ("over 100", "start:int, limit:int"),
        ("under 20", "max_results:int"),
        ("under 20", "max:int"),
        ("over 20", "min_weight:int, max_weight:int, min_length:int, max_length:int"),
        ("over 5 kg", "min_weight:int:In grams"),
        ("under $20", "max_amount:int:In cents"),
        ("at least $20", "price_gt:float"),
        ("between 2 and 4 stars", "stars:int"),
        ("tastier than 3", "min_taste:int, max_taste:int"),
        ("older than 30 days", "until:date, days:int"),
        ("not paid", "status=paid|open"),
        ("not paid", "only_paid:bool"),
        ("not yet marked as paid", "status=paid|open"),
        ("except paid, open or late", "status=paid|open|late"),
        ("not created before 2027-01-05", "until:date"),
        ("not over budget", "budget:bool"),
    ],
)
def test_constraint_without_matching_parameter_is_reported(phrase, parameters):
    assert get_binding(f"list orders {phrase}", parameters) == ({}, [phrase])


@pytest.mark.parametrize(
    ("query", "parameters"),
    [
        ("list orders updated before 2027-01-05", "created_before:date"),
        ("list orders created since 2027-01-05", "since:date:Only those updated after this day"),
        ("list orders ending after 2027-01-05", "start_date:date, end_date:date"),
        ("list orders with a height under 20", "max_price:float"),
        ("list orders with price 20", "price_max:float"),
        ("list paid orders", "status_not=paid|open"),
        ("list orders with at most 3 items", "limit:int"),
        ("list orders since 2027-01-05 and since 2027-02-01", "since:date"),
    ],
)
def test_parameter_for_other_attribute_is_not_bound(query, parameters):
    arguments, constraints = get_binding(query, parameters)
    assert arguments == {}
    assert constraints


def test_range_with_one_bound_reports_other_end():
    binding = get_binding("list orders from 2027-01-01 to 2027-01-05", "since:date")
    assert binding == ({"since": "2027-01-01"}, ["to 2027-01-05"])


def test_strict_comparison_on_inclusive_decimal_bound_warns():
    plan = plan_request("list orders under $20", "max_price:float")
    assert (plan.calls[0].arguments, plan.calls[0].unbound_constraints) == ({"max_price": 20}, [])
    assert plan.warnings == ["max_price is an inclusive bound, so the result may include 20 itself"]


def test_range_binds_properties_of_object_parameter():
    operators = {name: {"type": "integer"} for name in ("gt", "gte", "lt", "lte")}
    created = ParameterSpec(
        "created", schema={"anyOf": [{"type": "object", "properties": operators}, {"type": "integer"}]}
    )
    fields = [FieldSpec("data.created", "Measured in seconds since the Unix epoch.")]
    binding = get_binding("list orders since 2027-01-05 and before 2027-01-06", [created], output_fields=fields)
    assert binding == ({"created": {"gte": 1799107200, "lt": 1799193600}}, [])


@pytest.mark.parametrize(
    ("query", "parameters", "expected"),
    [
        ("create a coupon valid until 2027-03-01", "expires_on:date", {"expires_on": "2027-03-01"}),
        ("create a coupon that expires after 30 days", "days:int", {"days": 30}),
        ("create a coupon from 2027-03-01 to 2027-03-05", "start, end", {"start": "2027-03-01", "end": "2027-03-05"}),
        ("create a coupon with max uses 5", "max_uses:int", {"max_uses": 5}),
    ],
)
def test_write_takes_deadline_and_duration_as_values(query, parameters, expected):
    assert get_binding(query, parameters, name="create_coupon", effect="write") == (expected, [])
