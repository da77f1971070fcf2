import pytest

from schemaplanner.model.results import PlanRequest
from schemaplanner.model.specs import EndpointSpec, FieldSpec, ParameterSpec
from schemaplanner.planning.response_fields.selection import select_fields


def endpoint(name, fields, effect="read", **more):
    return EndpointSpec(name, effect=effect, output_fields=[FieldSpec(path) for path in fields.split()], **more)


FIELDS = """id name size stargazers_count time_zone created_at closed_at avatar_url owner owner.login owner.email
    parent parent.id parent.size parent.created_at"""
GET = endpoint("get_project", FIELDS)


def select(spec, query="", **more):
    return select_fields(PlanRequest(query, **more), spec)


@pytest.mark.parametrize(
    ("query", "asked"),
    [
        ("size of project 7", ["size"]),
        ("how many stars does it have", ["stargazers_count"]),
        ("how big is the project", ["size"]),
        ("which timezone", ["time_zone"]),
        ("when did it happen", ["created_at", "closed_at"]),
        ("who runs it", ["owner"]),
        ("email of project 7", ["owner.login", "owner.email"]),
    ],
)
def test_asked_fields_come_with_identifiers_and_without_nested_namesakes(query, asked):
    assert select(GET, query) == ["id", "name", *asked]


@pytest.mark.parametrize("query", ["", "get project 7", 'project "size"', "full details and size", "get_project"])
def test_a_request_that_names_no_field_gets_the_whole_response(query):
    assert select(GET, query) == []


def test_commands_and_filters_name_no_fields():
    assert select(endpoint("edit_project", FIELDS, "write"), "double the size") == []
    listing = endpoint("list_projects", FIELDS, returns_list=True, parameters=[ParameterSpec("state", enum=["closed"])])
    assert select(listing, "closed projects by size") == []


def test_a_field_name_among_many_other_words_is_chance():
    assert select(GET, "a cheap family size holiday in spring") == []


@pytest.mark.parametrize(
    "query",
    [
        "size and flavour",
        "get the flavour and the size of project 7",
        "get the size, flavour and name of project 7",
        "get the size and the VAT of project 7",
        "get the size and the views of project 7",
        "get project 7 and its size",
        "which flavour has that size",
        "what size is it, and has it any flavour",
        "is that size tasty",
    ],
)
def test_requested_noun_without_field_keeps_whole_response(query):
    assert select(GET, query) == []


def test_requested_noun_without_field_overrides_concepts():
    assert select(GET, "size and flavour", concepts=["timezone"]) == []


def test_yes_no_question_keeps_status():
    order = endpoint("get_order", "id status shipping_address total")
    assert select(order, "has order 7 shipped") == ["id", "status", "shipping_address"]


def test_a_page_keeps_its_cursor():
    page = endpoint("list_users", "next_cursor took items items.id items.email items.bio", returns_list=True)
    assert select(page, "emails of users") == ["next_cursor", "items.id", "items.email"]


def test_concepts_match_by_stem_substring_and_alias_but_not_by_synonym():
    fields = [FieldSpec("density"), FieldSpec("thermalconductivity"), FieldSpec("main.t", aliases=["temperature"])]
    spec = EndpointSpec("measure", output_fields=[*fields, FieldSpec("size")])
    assert select(spec, concepts=["conductivity", "temperatures"]) == ["thermalconductivity", "main.t"]
    assert select(spec, concepts=["Si", "big"]) == []


def test_a_question_that_names_its_answer_is_not_widened_by_its_other_words():
    assert select(GET, "what size did the project reach") == ["id", "name", "size"]


def test_who_and_why_find_their_own_kind_of_field():
    job = endpoint("get_job", "id state error_message author assignee tries")
    assert select(job, "who is assigned to it") == ["id", "assignee"]
    assert select(job, "why did it fail") == ["id", "state", "error_message"]


@pytest.mark.parametrize("query", ["who did it when", "when did who do it"])
def test_one_questions_answer_does_not_hide_anothers(query):
    spec = endpoint("get_ticket", "id closed_at created_by owner weight")
    assert select(spec, query) == ["id", "closed_at", "created_by", "owner"]
