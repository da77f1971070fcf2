"""The exhaustive mode judges the index: equal ids, scores, order and plans, whatever the catalog has been through."""

import os
import random
import subprocess
import sys
from collections import Counter
from unittest import mock

import numpy as np
import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from schemaplanner import EndpointSpec, FieldSpec, ParameterSpec, PlanRequest, SchemaPlanner, ToolRegistry, ToolSpec
from schemaplanner.index import score_vectors, searcher, snapshot
from schemaplanner.index.searcher import Searcher
from schemaplanner.index.snapshot import IndexSnapshot
from schemaplanner.model.results import iterate_entries
from schemaplanner.model.specs import EFFECTS, HttpSpec
from schemaplanner.ranking.features import ANYWHERE_PREFIX, ZONE_EXTRACTORS, analyze_zones, compute_term_weights
from schemaplanner.ranking.priors import extract_static_features
from schemaplanner.ranking.query import Query
from schemaplanner.ranking.scorer import extract_document_features
from schemaplanner.search.snapshot import CatalogSnapshot, as_request

# Few words, so that ties, shared terms and every kind of match are common.
WORDS = """get list create delete remove search user users order orders invoice refund weather temperature timezone time
    zone email file log login in the density Si thermalconductivity conductivity translate eventhubs s3 café 库存 会議室
    прививка прививки Urlaubstage""".split()  # noqa: SIM905
ASKED = [
    *WORDS,
    *"""tranlsate invoce umbrella erase temperatures please what how many and then . ? , called 412 U03LEE7PK acme/shop
    a@example.com https://example.com/x /tmp/a.txt 2027-01-02 $5 #general "big order" Lisbon main.temperature get_user
    getUser a.get_user my-shop qqqqxx привиться 库 GET /users/{id}""".split(),  # noqa: SIM905
    "log in",
    "GET /users/{user}",
    ". Then delete the",
]
KEYS = ["a", "a.b", "a-b", "my-shop", "weather", "z"]
NAMES = ["get_user", "getUser", "user", "c", "b.d", "list orders", "orders/delete", "now", "库存"]
PATHS = ["/users", "/users/{id}", "/orders/{a}/{b}/refund", "/search#Action=Find"]

words = st.sampled_from(WORDS)
texts = st.lists(words | st.just("."), max_size=6).map(" ".join)
few_words = st.lists(words, max_size=2)
paths = st.lists(words, min_size=1, max_size=3).map(".".join) | st.just("main.temperature")
parameters = st.builds(
    ParameterSpec, words, texts, st.booleans(), few_words, st.sampled_from(["", "string"]), enum=few_words
)
endpoints = st.builds(
    EndpointSpec,
    name=st.sampled_from(NAMES) | st.lists(words, min_size=1, max_size=3).map("_".join),
    description=texts,
    summary=texts,
    aliases=few_words,
    tags=few_words,
    parameters=st.lists(parameters, max_size=3, unique_by=lambda parameter: parameter.name),
    output_fields=st.lists(st.builds(FieldSpec, paths, texts, few_words, unit=st.just("") | words), max_size=3),
    effect=st.sampled_from(EFFECTS),
    deprecated=st.booleans(),
    returns_list=st.booleans(),
    http=st.none() | st.builds(HttpSpec, st.sampled_from(["GET", "POST", "DELETE"]), st.sampled_from(PATHS)),
)
tools = st.builds(
    ToolSpec,
    name=st.sampled_from(KEYS),
    description=texts,
    aliases=few_words,
    namespace=st.sampled_from([None, None, "n"]),
    endpoints=st.lists(endpoints, max_size=5, unique_by=lambda endpoint: endpoint.name),
)
catalogs = st.lists(tools, max_size=5, unique_by=lambda tool: tool.key)


@st.composite
def requests(draw, registry):
    keys = st.lists(st.sampled_from([tool.key for tool in registry.tools() if tool.endpoints] or [None]), max_size=2)
    ids = [entry.id for tool in registry.tools() for entry in iterate_entries(tool)]
    query = " ".join(draw(st.lists(st.sampled_from(ASKED + ids), max_size=9)))
    if draw(st.booleans()):
        return PlanRequest(query, max_calls=draw(st.integers(1, 4)))
    return PlanRequest(
        query,
        concepts=draw(st.lists(st.sampled_from(ASKED) | paths, max_size=2)),
        arguments=dict.fromkeys(draw(few_words), "x"),
        preferred_tools=draw(st.lists(st.sampled_from(KEYS), max_size=1)),
        preferred_endpoints=draw(st.lists(st.sampled_from(NAMES + ids), max_size=1)),
        max_calls=draw(st.integers(1, 4)),
        sources=[key for key in draw(keys) if key],
        effects=draw(st.lists(st.sampled_from(EFFECTS), max_size=2)),
    )


def assert_same(indexed, exhaustive, request):
    everything = exhaustive.search(request, k=10_000)
    assert indexed.candidates(request) == sorted(hit.id for hit in everything.hits)
    for k in (*range(min(everything.total, 12) + 2), 10_000):
        found = indexed.search(request, k)
        assert (found.hits, found.total) == (everything.hits[:k], everything.total)
        assert (found.confident, found.unmatched) == (everything.confident, everything.unmatched)
    assert indexed.search(request, 2, offset=1).hits == everything.hits[1:3]
    with mock.patch.multiple("schemaplanner.search.snapshot", _DEEPEST_TOP=0, CONFIDENCE_RANK_DEPTH=1):
        for offset in range(min(everything.total, 8) + 1):
            assert indexed.search(request, 3, offset).hits == everything.hits[offset : offset + 3]
    filters = as_request(request)
    assert indexed.entries(filters) == exhaustive.entries(filters)
    assert indexed.sources(filters) == Counter(entry.tool for entry in exhaustive.entries(filters))
    assert indexed.plan(request) == exhaustive.plan(request)
    for rank, hit in enumerate(everything.hits[:3], 1):
        explanation = indexed.explain(request, hit.id)
        assert explanation == exhaustive.explain(request, hit.id)
        assert (explanation.rank, sum(part.points for part in explanation.parts)) == (rank, hit.score)


def seeded(examples):
    limits = settings(max_examples=examples, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    return lambda test: seed(2027)(limits(test))


@pytest.fixture(params=["row by row", "by blocks"])
def either_kernel(request, monkeypatch):
    if request.param == "by blocks":
        monkeypatch.setattr(score_vectors, "BLOCKS_FROM", 0)


@pytest.mark.usefixtures("either_kernel")
@seeded(100)
@given(catalogs, st.data())
def test_both_modes_agree(catalog, data):
    registry = ToolRegistry(catalog)
    planners = SchemaPlanner(registry), SchemaPlanner(registry, candidate_index=False)
    for _ in range(3):
        assert_same(*planners, data.draw(requests(registry)))


@pytest.fixture(params=["merging", "piling up segments", "piling up shards"])
def any_upkeep(request, monkeypatch):
    if request.param == "piling up shards":
        monkeypatch.setattr(searcher, "_OWN_SHARD_FROM", 3)
    if request.param != "merging":
        monkeypatch.setattr(snapshot, "_GROWTH", 0)
        monkeypatch.setattr(snapshot, "_TINY", 0)
        monkeypatch.setattr(snapshot, "_MOST_RETIRED", 1)


@pytest.mark.usefixtures("either_kernel", "any_upkeep")
@seeded(25)
@given(catalogs, st.lists(tools | st.sampled_from(KEYS), max_size=8), st.data())
def test_both_modes_agree_after_every_edit(catalog, edits, data):
    registry = ToolRegistry(catalog)
    planners = SchemaPlanner(registry), SchemaPlanner(registry, candidate_index=False)
    for edit in edits:
        if isinstance(edit, ToolSpec):
            registry.register(edit, replace=True)
        elif edit in [tool.key for tool in registry.tools()]:
            registry.remove(edit)
        assert_same(*planners, data.draw(requests(registry)))
        assert planners[0].entries() == planners[1].entries()
        assert planners[0].sources() == planners[1].sources()


@pytest.mark.usefixtures("any_upkeep")
@seeded(25)
@given(catalogs, tools, st.data())
def test_a_saved_index_with_hidden_endpoints_equals_a_catalog_without_them(catalog, edit, data):
    def visible(endpoint_id):
        return "user" not in endpoint_id

    registry = ToolRegistry(catalog)
    index, before = IndexSnapshot.build(catalog, registry.version), registry.version
    registry.register(edit, replace=True)
    entries = {(entry.tool, entry.spec.name): entry for tool in registry.tools() for entry in iterate_entries(tool)}
    arrays = index.updated(registry.changes(before)).to_arrays()
    restored = IndexSnapshot.from_arrays(arrays, registry.version, lambda *key: entries[key]).restricted(visible)
    exhaustive = SchemaPlanner(registry, candidate_index=False, visible=visible)
    view = CatalogSnapshot(Searcher(restored), registry.version, exhaustive)
    assert_same(view, exhaustive, data.draw(requests(ToolRegistry())))


def test_the_generated_catalogs_reach_every_zone():
    reached = set()

    @seeded(40)
    @given(catalogs)
    def collect(catalog):
        for entry in (entry for tool in catalog for entry in iterate_entries(tool)):
            reached.update(zone.name for zone, terms in analyze_zones(entry) if terms)

    collect()
    assert reached == {zone.name for source in ZONE_EXTRACTORS for zone in source.zones}


@seeded(40)
@given(catalogs)
def test_the_index_reads_back_each_endpoints_own_features(catalog):
    engine = Searcher(IndexSnapshot.build(catalog, 1))
    entries = engine.entries(None)
    terms = {term for entry in entries for term in compute_term_weights(entry)}
    for entry in entries:
        profile = engine.profile(entry, Query([], 0))
        assert {term: weight for term in terms if (weight := profile.get_term_weight(term))} == compute_term_weights(
            entry
        )
        assert profile.static_features == extract_static_features(entry.spec)
        assert profile.head_weights == extract_document_features(entry).head_weights


@seeded(40)
@given(catalogs, catalogs)
def test_a_merge_gives_the_arrays_of_a_fresh_build(catalog, edits):
    registry = ToolRegistry(catalog)
    index = IndexSnapshot.build(catalog, registry.version)
    registry.update_many([*edits, ToolSpec("more", endpoints=[EndpointSpec("one")])], replace=True)
    found, fresh = index.updated(registry.changes(index.version)), IndexSnapshot.build(registry.tools(), 0)
    np.testing.assert_equal(found.to_arrays(), fresh.to_arrays())


def many_tools(count):
    chance = random.Random(1)
    return [
        ToolSpec(f"t{number}", endpoints=[EndpointSpec(name, " ".join(chance.sample(WORDS, 2))) for name in NAMES[:8]])
        if number % 500
        else ToolSpec(f"t{number}", endpoints=[EndpointSpec("rare", "zebra umbrella")])
        for number in range(count)
    ]


@pytest.mark.usefixtures("either_kernel")
@pytest.mark.parametrize("own_shard_from", [1000, 24_000])
def test_both_modes_agree_on_many_blocks_with_ties_between_segments(monkeypatch, own_shard_from):
    monkeypatch.setattr(searcher, "_OWN_SHARD_FROM", own_shard_from)
    catalog, chance = many_tools(1100), random.Random(2)
    registry = ToolRegistry(catalog[::2])
    indexed, exhaustive = SchemaPlanner(registry), SchemaPlanner(registry, candidate_index=False)
    for batch in ([], catalog[1:100:2], [replace(catalog[0], name="t10")]):
        registry.update_many(batch, replace=True)
        indexed.view()
    assert len(indexed._searcher.index.runs) == 3
    queries = ["zebra", "t10", "delete the invoice for zebra", "get_user zebra", " ".join(WORDS * 2 + ASKED)]
    queries += (" ".join(chance.sample(WORDS, 1 + number % 5)) for number in range(15))
    for query in queries:
        sources = [tool.key for tool in chance.sample(catalog[:100], chance.choice([0, 0, 2, 60]))]
        request = PlanRequest(query, sources=sources)
        everything = exhaustive.search(request, 700)
        for k in (1, 10, 60, 700):
            found = indexed.search(request, k)
            assert (found.hits, found.total) == (everything.hits[:k], everything.total)


def test_results_depend_on_neither_the_hash_seed_nor_the_order_of_registration():
    program = """
import random, sys
from schemaplanner import *
from tests.index.test_parity import ASKED, many_tools
tools = many_tools(30)
random.Random(sys.argv[1]).shuffle(tools)
registry = ToolRegistry()
planner = SchemaPlanner(registry)
for tool in tools:
    registry.register(tool)
    planner.view()
for start in range(0, len(ASKED), 4):
    request = PlanRequest(" ".join(ASKED[start : start + 6]), concepts=["conductivity"], max_calls=3)
    print(planner.search(request), planner.plan(request), planner.explain(request, "t1.user"))
"""
    outputs = {
        subprocess.check_output([sys.executable, "-c", program, number], env=os.environ | {"PYTHONHASHSEED": number})
        for number in "12"
    }
    assert len(outputs) == 1
    assert b"t1.user" in outputs.pop()


def test_a_merge_leaves_stored_entries_unread():
    catalog, read = many_tools(5), []
    entries = {(entry.tool, entry.spec.name): entry for tool in catalog for entry in iterate_entries(tool)}
    stored = IndexSnapshot.from_arrays(
        IndexSnapshot.build(catalog, 1).to_arrays(), 1, lambda *key: read.append(key) or entries[key]
    )
    index = stored.updated((2, {"new": ToolSpec("new", endpoints=[EndpointSpec("one")]), "t2": None}, False))
    engine = Searcher(index)
    assert (len(index.runs), engine.entry("new.one").spec.name, read) == (1, "one", [])
    assert (engine.entry("t3.user"), read) == (entries["t3", "user"], [("t3", "user")])


@pytest.mark.usefixtures("either_kernel", "any_upkeep")
def test_hundreds_of_ties_in_several_segments_are_settled_by_id():
    registry = ToolRegistry()
    planner = SchemaPlanner(registry)
    for key, size in (("zebra", 901), ("yak", 205), ("ant", 45)):
        registry.register(ToolSpec(key, endpoints=[EndpointSpec(f"n{1000 + n}", "widgets") for n in range(size)]))
        found = planner.search("widgets", 60)
        assert [hit.id for hit in found.hits] == planner.candidates("widgets")[:60]
        assert len({hit.score for hit in found.hits}) == 1


def test_a_large_segment_keeps_its_columns_through_changes(monkeypatch):
    monkeypatch.setattr(searcher, "_OWN_SHARD_FROM", 1000)
    catalog, query = many_tools(400), "refund the invoice"
    registry, widths, make = ToolRegistry(catalog), [], score_vectors.from_postings
    planners = SchemaPlanner(registry), SchemaPlanner(registry, candidate_index=False)
    before = planners[0].view()
    first = before.search(query)
    monkeypatch.setattr(
        score_vectors, "from_postings", lambda width, *parts: widths.append(width) or make(width, *parts)
    )
    registry.remove(first.hits[0].tool)
    registry.register(ToolSpec("new", endpoints=[EndpointSpec("refund_invoice")]))
    found = planners[0].search(query)
    assert (found, found.hits[0].tool) == (planners[1].search(query), "new")
    assert before.search(query) == first
    assert set(widths) == {1}


@pytest.mark.usefixtures("either_kernel")
def test_kept_columns_give_way_when_a_word_grows_common(monkeypatch):
    monkeypatch.setattr(searcher, "_OWN_SHARD_FROM", 100)
    registry = ToolRegistry(many_tools(50))
    planners = SchemaPlanner(registry), SchemaPlanner(registry, candidate_index=False)
    scores = set()
    for number in range(4):
        assert_same(*planners, "zebra umbrella")
        scores.add(planners[0].explain("zebra umbrella", "t0.rare").score)
        registry.register(ToolSpec(f"new{number}", endpoints=[EndpointSpec("one", "zebra")]))
    assert len(scores) == 4


@pytest.mark.parametrize("retired", [[0], [799], range(8, 40), [0, 1, 5, 6, 798, 799], range(0, 800, 2)])
def test_a_terms_frequency_leaves_out_retired_rows(retired):
    endpoints = [EndpointSpec(f"n{1000 + row}", "widget" if row % 3 else "gadget") for row in range(800)]
    [run] = IndexSnapshot.build([ToolSpec("a", endpoints=endpoints)], 1).runs
    engine = Searcher(IndexSnapshot([run.without(retired)], 1))
    live = sorted({*range(800)} - {*retired})
    assert engine.get_document_frequency(ANYWHERE_PREFIX + "widget") == sum(row % 3 > 0 for row in live)
    assert engine.get_document_frequency(ANYWHERE_PREFIX + "gadget") == sum(row % 3 == 0 for row in live)


@pytest.mark.usefixtures("either_kernel", "any_upkeep")
def test_each_part_of_a_request_lifts_one_hit_when_ties_end_a_segment():
    filler = [EndpointSpec(f"n{number}", "widgets") for number in range(299)]
    twins = [ToolSpec(f"z{number}", endpoints=[EndpointSpec("send_email")]) for number in range(3)]
    registry = ToolRegistry([ToolSpec("b", endpoints=[*filler, EndpointSpec("delete_invoice")]), *twins])
    planners = SchemaPlanner(registry), SchemaPlanner(registry, candidate_index=False)
    planners[0].view()
    registry.register(ToolSpec("later", endpoints=filler[:5]))
    request = PlanRequest("delete the invoice and send an email", max_calls=3)
    assert_same(*planners, request)
    assert {call.id for call in planners[0].plan(request).calls} == {"b.delete_invoice", "z0.send_email"}
