import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemaplanner.model.results import PlanRequest
from schemaplanner.model.specs import EndpointSpec, HttpSpec
from schemaplanner.model.specs import ParameterSpec as P
from schemaplanner.planning.arguments.binding import bind_arguments


def in_path(name, type="string"):
    return P(name, required=True, type=type, location="path")


EDIT = EndpointSpec(
    "tickets/edit",
    effect="write",
    http=HttpSpec("PATCH", "/repos/{owner}/{repo}/tickets/{index}"),
    parameters=[
        in_path("owner"),
        in_path("repo"),
        in_path("index", "integer"),
        P("title"),
        P("state", enum=["open", "closed"]),
        P("milestone", type="integer"),
        P("reviewers", type="array"),
        P("due_date", format="date"),
        P("private", type="boolean"),
        P("X-Token", location="header"),
    ],
)
LIST = EndpointSpec(
    "listInvoices",
    effect="read",
    parameters=[
        P("customer"),
        P("email"),
        P("status", enum=["draft", "paid", "past_due"]),
        P("sort", enum=["created", "amount"]),
        P("pageSize", type="integer", aliases=["size"]),
        P("since", format="date-time"),
    ],
)
MOVE = EndpointSpec("move_file", parameters=[P("source", required=True), P("destination", required=True)])
SEND = EndpointSpec("send", parameters=[P("to", required=True), P("body", required=True), P("api_key", required=True)])
SKY = EndpointSpec("forecast", parameters=[P("city", required=True), P("days", type="integer"), P("timezone")])
BRANCH = EndpointSpec("delete_branch", parameters=[P("branch", required=True)])
NOTE = EndpointSpec(
    "delete_note",
    effect="destructive",
    http=HttpSpec("DELETE", "/cases/{case_id}/notes/{note_id}"),
    parameters=[in_path("case_id", "integer"), in_path("note_id", "integer")],
)
BOOKING = EndpointSpec("cancel", parameters=[P("booking_id", required=True), P("idempotency_key", required=True)])
FOLDER = EndpointSpec("create_folder", parameters=[P("name", required=True), P("path")])
ALL = [EDIT, LIST, MOVE, SEND, SKY, BRANCH, NOTE, FOLDER]


def bind(endpoint, query="", **arguments):
    return bind_arguments(PlanRequest(query, arguments=arguments), endpoint)


@pytest.mark.parametrize(
    ("endpoint", "query", "expected"),
    [
        (EDIT, "close ticket 7 in kite/ui", {"owner": "kite", "repo": "ui", "index": 7, "state": "closed"}),
        (EDIT, "kite/ui#12", {"owner": "kite", "repo": "ui", "index": 12}),
        (EDIT, 'rename #3 to "Slow, at times"', {"index": 3, "title": "Slow, at times"}),
        (EDIT, "put ticket 3 in milestone 9", {"index": 3, "milestone": 9}),
        (EDIT, "ask @ana and @bo-k", {"reviewers": ["ana", "bo-k"]}),
        (EDIT, "ticket 3 is due June 14, 2027", {"index": 3, "due_date": "2027-06-14"}),
        (EDIT, "make it private", {"private": True}),
        (EDIT, 'private=false title="a b"', {"private": False, "title": "a b"}),
        (LIST, "last 5 past due invoices of cus_81", {"pageSize": 5, "status": "past_due", "customer": "cus_81"}),
        (LIST, "invoices for jo@example.com sorted by amount", {"email": "jo@example.com", "sort": "amount"}),
        (LIST, "invoices since 2027-01-05", {"since": "2027-01-05T00:00:00Z"}),
        (MOVE, "move from /tmp/a.txt to /srv/b.txt", {"source": "/tmp/a.txt", "destination": "/srv/b.txt"}),
        (MOVE, "move /tmp/a.txt to /srv/b.txt", {"source": "/tmp/a.txt", "destination": "/srv/b.txt"}),
        (SEND, 'tell jo@example.com "on my way"', {"to": "jo@example.com", "body": "on my way"}),
        (SKY, "forecast in New York for 3 days, Asia/Tokyo", {"city": "New York", "days": 3, "timezone": "Asia/Tokyo"}),
        (BOOKING, "cancel bk_4471", {"booking_id": "bk_4471"}),
        (BRANCH, "drop the staging branch", {"branch": "staging"}),
        (NOTE, "delete note 5 of case 8", {"note_id": 5, "case_id": 8}),
        (FOLDER, "a folder called Tax Returns in ~/docs", {"name": "Tax Returns", "path": "~/docs"}),
    ],
)
def test_unambiguous_values_are_taken_from_the_text(endpoint, query, expected):
    binding = bind(endpoint, query)
    assert binding.arguments == expected
    assert binding.origins.keys() == expected.keys()
    assert all(origin.startswith("text: ") for origin in binding.origins.values())


@pytest.mark.parametrize(
    ("endpoint", "query"),
    [
        (EDIT, "tickets/edit"),
        (EDIT, "PATCH /repos/{owner}/{repo}/tickets/{index}"),
        (EDIT, "edit tickets 4 and 5"),
        (EDIT, "edit and/or reword it"),
        (EDIT, "reopen the closed ticket"),
        (EDIT, "it is no longer private"),
        (EDIT, "the ticket from 2 weeks ago"),
        (EDIT, "due 03/04/2027"),
        (EDIT, "not in kite/ui"),
        (LIST, "invoices that aren't paid"),
        (LIST, "draft or paid invoices"),
        (LIST, "amount of invoices in the last 30 days"),
        (LIST, "a@example.com b@example.com"),
        (BRANCH, "delete branch protection"),
        (BRANCH, "delete the latest branch"),
        (NOTE, "delete 5"),
        (BOOKING, "my 2 o'clock is not coming"),
        (BOOKING, "send the car to 55 Market St"),
        (BOOKING, "paid from DE00 1234 5678"),
        (BOOKING, "it is on web-3"),
        (SKY, "forecast for Monday"),
    ],
)
def test_doubtful_values_are_left_out(endpoint, query):
    binding = bind(endpoint, query)
    assert binding.arguments == {}
    assert binding.missing == [parameter.name for parameter in endpoint.parameters if parameter.required]


def test_supplied_arguments_win_and_their_text_is_not_used_twice():
    assert bind(EDIT, "ticket 7", index=9).arguments == {"index": 9}
    binding = bind(NOTE, "delete 5", note_id=5)
    assert (binding.arguments, binding.origins, binding.missing) == (
        {"note_id": 5},
        {"note_id": "supplied"},
        ["case_id"],
    )


@pytest.mark.parametrize("name", ["pageSize", "size", "page_size", "PAGE-SIZE"])
def test_supplied_names_bind_by_alias_case_and_separator(name):
    binding = bind(LIST, **{name: 0})
    assert (binding.arguments, binding.warnings) == ({"pageSize": 0}, [])


def test_the_exact_name_beats_a_respelling():
    binding = bind(LIST, page_size=1, pageSize=2)
    assert binding.arguments == {"pageSize": 2}
    assert binding.warnings == ["the argument 'page_size' is not sent: 'pageSize' is already given"]


def test_unknown_and_ambiguous_names_are_warned_about_and_not_sent():
    binding = bind(LIST, custommer="c", zzz=1)
    assert binding.arguments == {}
    assert "did you mean 'customer'?" in binding.warnings[0]
    assert "it takes customer, email" in binding.warnings[1]
    binding = bind(EndpointSpec("twins", parameters=[P("userId"), P("user_id")]), USERID=1)
    assert binding.arguments == {}
    assert "any of userId, user_id" in binding.warnings[0]


PIECES = """ticket note 7 #8 kite/ui a/b#1 to from called named rename "x" " ' = : , . and or not the last main @a x=
    title= title: branch closed due 2027-01-05 cus_1 /tmp/a in Paris days 库存 ٣ ² a@example.com for about""".split()  # noqa: SIM905


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=9).map(" ".join))
def test_every_value_is_in_the_query(query):
    for endpoint in ALL:
        binding = bind(endpoint, query)
        for parameter in endpoint.parameters:
            value = binding.arguments.get(parameter.name)
            assert (parameter.name in binding.missing) == (parameter.required and value is None)
            if isinstance(value, str) and not parameter.enum and not parameter.format:
                assert all(word in query for word in value.split())


def function(signature):
    """`name a:integer b?` is an endpoint whose parameters are required unless they end in a question mark."""
    name, *parameters = signature.split()
    typed = [(text.rstrip("?").partition(":"), not text.endswith("?")) for text in parameters]
    return EndpointSpec(name, parameters=[P(key, type=kind, required=needed) for (key, _, kind), needed in typed])


@pytest.mark.parametrize(
    ("signature", "query", "expected"),
    [
        ("set_heat degrees:number", "make it 22", {"degrees": 22}),
        ("circle_area radius:number", "A round rug is 3 m across. How much floor does it cover?", {}),
        ("choose n:integer k:integer", "groups of 4", {}),
        ("apply_for_loan amount:number", "quiero 6.000", {}),
        ("run_query sql", "rows that are 'refunded'", {}),
        ("pods_exec name command", 'run "df -h" in worker-2', {"name": "worker-2"}),
        ("append_to_note title text", 'append "order toner"', {}),
        ("create_note title text", 'jot down "Order toner"', {"title": "Order toner"}),
        ("create_note title", "a note titled Vendor options", {}),
        ("update_profile display_name?", 'change my bio to "birds"', {}),
        ("restart host service", "it hangs on web-03", {}),
        ("restart host service", "restart host web-03", {"host": "web-03"}),
        ("flight_status flight_number", "is UA 482 late", {}),
        ("lookup_sha256 sha256", "look up its SHA-256", {}),
        ("log_workout activity", "log a 40-minute row", {}),
        ("get_person slug", "ask my brother-in-law", {}),
        ("rate address", "cet appartement est-il cher", {}),
        ("refund order_id", "订单3392我要退款", {}),
        ("geocode address", "the address 41 Tanner Row", {}),
        ("enqueue body", 'drop {"job":42} on it', {}),
        ("leave_balance employee_id", "See how much time off I have. Then put in for 2731 as well.", {}),
        ("leave_balance employee_id", "I am planning my summer. Show the balance for E904.", {"employee_id": "E904"}),
        ("post_job title", 'Post a job for a new lead at our depot, and create a calendar event "Sync" for Sam', {}),
        ("create_topic topic_id", 'add "Unit 3"', {}),
        ("showtimes city", "showtimes for Glass Orchard in Omaha", {"city": "Omaha"}),
        ("tax_rate country_code", "the rate in Sweden", {}),
        ("search_jobs query", "search for night nurse jobs", {"query": "night nurse"}),
        ("create_branch owner repo", "a branch called fix/tax", {}),
    ],
)
def test_a_value_needs_more_than_being_the_only_one(signature, query, expected):
    assert bind(function(signature), query).arguments == expected


def test_the_story_before_a_request_sets_no_option():
    homes = EndpointSpec("find_homes", effect="read", parameters=[P("kind", enum=["flat", "house"])])
    assert bind(homes, "We have outgrown our flat. Find us something near the river.").arguments == {}
    assert bind(homes, "We want to move to a flat. Find one near the river.").arguments == {"kind": "flat"}


@pytest.mark.parametrize(
    "name",
    [
        "repos/get-latest-release",
        "`repos/get-latest-release`",
        "github.repos/get-latest-release",
        "github/repos/get-latest-release",
        "Repos/Get-Latest-Release",
        "repos/compare",
        "issues/create",
    ],
)
def test_the_name_of_an_endpoint_is_no_argument(name):
    latest = function("repos/get-latest-release owner repo path?")
    assert bind(latest, f"call {name}").arguments == {}
    assert bind(latest, f"{name} in actions/create-release").arguments == {"owner": "actions", "repo": "create-release"}


def test_each_word_before_a_colon_names_a_parameter_even_a_function_word():
    assert bind_arguments(PlanRequest("send to: bob, body: hello."), SEND).arguments == {"to": "bob", "body": "hello"}


def test_a_lists_last_item_may_stand_before_a_colon():
    spec = EndpointSpec("create_issue", parameters=[P("title"), P("labels", type="array")])
    request = PlanRequest('create an issue labelled bug and urgent: "Login fails"')
    assert bind_arguments(request, spec).arguments["labels"] == ["bug", "urgent"]
