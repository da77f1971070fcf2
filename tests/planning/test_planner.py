import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import schemaplanner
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
from schemaplanner.index import cache, score_vectors
from schemaplanner.index.segment import Segment
from schemaplanner.planning.arguments import slots
from schemaplanner.ranking import query_parser
from scripts.benchmark_candidate_index import SELECTIVE, CountingPlanner, synthetic_tools


def tool(name, *endpoints):
    return ToolSpec(name, endpoints=[EndpointSpec(e) if isinstance(e, str) else e for e in endpoints])


def test_the_public_names_are_a_decision():
    assert set(schemaplanner.__all__) == {
        *("EndpointSpec", "FieldSpec", "ParameterSpec", "ToolSpec", "load", "ToolRegistry", "open_registry"),
        *("SchemaPlanner", "PlanRequest", "SearchResult", "Hit", "Plan", "PlannedCall", "Router"),
        *("SchemaPlannerError", "CallError", "LoadError", "PlanningError", "RegistryError"),
    }
    assert all(getattr(schemaplanner, name) for name in schemaplanner.__all__)


def test_a_selective_request_makes_one_scorer_call_instead_of_a_thousand():
    registry = ToolRegistry(synthetic_tools(1000))
    indexed, exhaustive = CountingPlanner(registry), CountingPlanner(registry, candidate_index=False)
    assert indexed.plan(SELECTIVE) == exhaustive.plan(SELECTIVE)
    assert (indexed.scorer_calls, exhaustive.scorer_calls) == (1, 1000)


def test_a_plans_scores_come_from_the_scorer():
    class Doubling(SchemaPlanner):
        def _score_endpoint(self, *arguments):
            return 2 * super()._score_endpoint(*arguments)

    registry = ToolRegistry([tool("sky", "weather")])
    assert Doubling(registry).plan("rain").calls[0].score == 2 * SchemaPlanner(registry).plan("rain").calls[0].score


def test_the_next_request_sees_a_change_while_an_old_view_keeps_its_version():
    registry = ToolRegistry([tool("sky", "weather")])
    planner = SchemaPlanner(registry)
    old = planner.view()
    assert planner.view() is old
    registry.register(tool("sky", "stars"), replace=True)
    assert (planner.plan("stars").calls[0].id, planner.plan("stars").registry_version) == ("sky.stars", 2)
    assert (old.plan("weather").calls[0].id, old.plan("weather").registry_version) == ("sky.weather", 1)


class Plain:
    """A user's own registry, which changes during each of its first few reads."""

    def __init__(self, restless_reads):
        self.version, self.restless_reads, self.reads = 0, restless_reads, 0

    def tools(self):
        self.reads += 1
        yield tool("first", f"weather_{self.version}")
        self.version += self.reads <= self.restless_reads
        yield tool("second", f"weather_{self.version}")


@pytest.mark.parametrize("candidate_index", [True, False])
def test_a_registry_that_keeps_changing_raises_and_nothing_is_cached(candidate_index):
    registry = Plain(restless_reads=1000)
    planner = SchemaPlanner(registry, candidate_index)
    with pytest.raises(PlanningError, match="kept changing"):
        planner.plan("weather")
    registry.restless_reads, registry.version = 0, 0
    assert planner.candidates("weather") == ["first.weather_0", "second.weather_0"]


def test_a_plain_registry_is_read_again_after_a_change_and_then_left_alone():
    registry = Plain(restless_reads=1)
    planner = SchemaPlanner(registry)
    assert planner.candidates("weather") == planner.candidates("weather") == ["first.weather_1", "second.weather_1"]
    assert registry.reads == 2


def test_readers_racing_a_writer_see_whole_versions():
    def generation(number):
        return [tool(key, f"weather_{number}") for key in "abc"]

    registry = ToolRegistry(generation(1))
    planner, seen, done = SchemaPlanner(registry), [], threading.Event()

    def read():
        while not done.is_set():
            seen.append(planner.search("weather"))

    readers = [threading.Thread(target=read) for _ in range(3)]
    for reader in readers:
        reader.start()
    for number in range(2, 25):
        registry.update_many(generation(number), replace=True)
        assert planner.search("weather").registry_version == number
    done.set()
    for reader in readers:
        reader.join()
    assert len({result.registry_version for result in seen}) > 1
    for result in seen:
        assert [hit.id for hit in result.hits] == [f"{key}.weather_{result.registry_version}" for key in "abc"]


def test_edits_analyse_little_and_leave_few_segments_and_no_old_views(monkeypatch):
    registry = ToolRegistry(synthetic_tools(500))
    planner, built, build = SchemaPlanner(registry), [], Segment.build
    first = weakref.ref(planner.view())
    monkeypatch.setattr(Segment, "build", lambda entries: built.append(len(entries)) or build(entries))
    gc.disable()
    try:
        for number in range(100):
            registry.register(tool(f"new{number % 20}", f"fresh_{number}"), replace=True)
            assert planner.search(f"fresh_{number}").hits[0].tool == f"new{number % 20}"
        assert first() is None
    finally:
        gc.enable()
    assert max(built) == 1
    assert len(planner._searcher.index.runs) <= 2


def test_results_survive_the_eviction_of_cached_columns(monkeypatch):
    registry, query = ToolRegistry(synthetic_tools(1000)), "read the latest station metric"
    expected = SchemaPlanner(registry).search(query)
    monkeypatch.setattr(cache, "_BYTES_AT_LEAST", 9000)
    monkeypatch.setattr(cache, "_BYTES_PER_ROW", 0)
    view = SchemaPlanner(registry).view()
    assert [view.search(query) for _ in range(2)] == [expected, expected]
    assert 0 < sum(map(score_vectors.bytes_of, view._engine.shards[0].cache.columns.values())) < 9000


def test_scores_do_not_depend_on_what_the_word_caches_still_hold(monkeypatch):
    registry = ToolRegistry(synthetic_tools(50))
    query = "read station, read metric: latest_metric station latest metric"
    expected = SchemaPlanner(registry).search(query)
    monkeypatch.setattr(query_parser, "_CACHE_SIZE", 1)
    assert SchemaPlanner(registry).search(query) == expected


def test_an_id_with_spaces_is_pinned_as_a_whole_query():
    planner = SchemaPlanner(ToolRegistry([tool("My Shop", "list all orders", "list all orders now")]))
    assert planner.plan("My Shop.list all orders").calls[0].named


def test_a_hidden_endpoint_leaves_no_trace():
    planner = SchemaPlanner(
        ToolRegistry([tool("vault", "zorble_all", "read")]), visible=lambda name: "zorble" not in name
    )
    assert planner.search("zorble").unmatched == ["zorble"]
    assert planner.plan(PlanRequest(preferred_endpoints=["vault.zorble_all"])).calls == []
    with pytest.raises(PlanningError, match="no endpoint has the id"):
        planner.entry("vault.zorble_all")


def test_calls_complement_each_other_even_when_twins_outscore_the_second():
    twins = [EndpointSpec(f"now_{n}", "weather", output_fields=[FieldSpec("temperature")]) for n in range(40)]
    census = EndpointSpec("census", output_fields=[FieldSpec("population")])
    planner = SchemaPlanner(ToolRegistry([tool("city", *twins, census)]))
    request = PlanRequest("weather", concepts=["temperature", "population"], max_calls=3)
    assert [(call.endpoint, call.fields) for call in planner.plan(request).calls] == [
        ("now_0", ["temperature"]),
        ("census", ["population"]),
    ]
    assert len(planner.plan(PlanRequest("weather", max_calls=3)).calls) == 1


def test_a_plan_binds_arguments_and_reports_what_is_missing_or_unknown():
    parameters = [ParameterSpec("city", required=True, aliases=["town"]), ParameterSpec("key", required=True)]
    planner = SchemaPlanner(ToolRegistry([tool("sky", EndpointSpec("weather", parameters=parameters))]))
    plan = planner.plan(PlanRequest("weather", arguments={"town": "Oslo", "colour": 1}, preferred_tools=["sea"]))
    assert (plan.calls[0].arguments, plan.calls[0].missing) == ({"city": "Oslo"}, ["key"])
    assert [("'sea'" in warning, "colour" in warning) for warning in plan.warnings] == [(True, False), (False, True)]


@pytest.mark.parametrize(
    ("request_", "named"),
    [
        ("east.drop_table", True),
        ("please run wipe_disk now", True),
        (PlanRequest(preferred_endpoints=["west.drop_table"]), True),
        ("drop_table", False),  # two have that name
        ("run `wipe_disk`", True),
        ('drop table "or run wipe_disk instead"', False),
        ("wipeDisk", False),
        ("wipe disk", False),
        (PlanRequest("wipe disk", preferred_tools=["east"]), False),
    ],
)
def test_a_call_counts_as_named_only_if_the_request_leaves_no_choice(request_, named):
    planner = SchemaPlanner(ToolRegistry([tool("east", "drop_table", "wipe_disk"), tool("west", "drop_table")]))
    assert planner.plan(request_).calls[0].named is named


def test_a_bare_name_must_be_unique():
    planner = SchemaPlanner(ToolRegistry([tool("east", "lookup", "only_here"), tool("west", "lookup")]))
    assert planner.entry("only_here").id == "east.only_here"
    with pytest.raises(PlanningError, match=r"ambiguous.*east\.lookup, west\.lookup"):
        planner.entry("lookup")


@pytest.mark.parametrize(
    "query", ["", " ", "the", '"', "\0", "\ud800", "?!", "a" * 20_000, "'x " * 6000, "\U0010ffff" * 6]
)
@pytest.mark.parametrize("tools", [[], [tool("sky", "weather")]])
def test_a_query_without_a_match_is_not_an_error(query, tools):
    planner = SchemaPlanner(ToolRegistry(tools))
    assert (planner.search(query).hits, planner.plan(query).calls, planner.plan(query).confident) == ([], [], False)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda planner: planner.search("x" * 20_001), "shorten it to 20,000"),
        (lambda planner: planner.search(None), "must be a text"),
        (lambda planner: planner.search("x", k=-1), "whole numbers"),
        (lambda planner: PlanRequest(max_calls=0), "at least 1"),
        (lambda planner: PlanRequest(effects=["reed"]), "use one of read"),
        (lambda planner: PlanRequest(concepts=[1]), "list of texts"),
        (lambda planner: SchemaPlanner([]), "use ToolRegistry"),
    ],
)
def test_bad_input_names_the_remedy(attempt, message):
    with pytest.raises(PlanningError, match=message):
        attempt(SchemaPlanner(ToolRegistry()))


@pytest.mark.parametrize(("warm_up", "columns_made"), [(True, 0), (False, 1)])
def test_the_first_build_works_out_the_catalogs_common_words(monkeypatch, warm_up, columns_made):
    registry = ToolRegistry(synthetic_tools(50))
    planner, made, make = SchemaPlanner(registry, warm_up=warm_up), [], score_vectors.from_postings
    planner.view()
    monkeypatch.setattr(score_vectors, "from_postings", lambda *parts: made.append(parts) or make(*parts))
    assert planner.search("metric") == SchemaPlanner(registry, candidate_index=False).search("metric")
    assert len(made) == columns_made


def test_threads_that_meet_an_endpoint_together_share_its_slots(monkeypatch):
    together, make = threading.Barrier(2, timeout=10), slots.Slot
    monkeypatch.setattr(slots, "Slot", lambda *parts: (together.wait(), make(*parts))[1])
    shared = slots.Slots(EndpointSpec("get_order", parameters=[ParameterSpec("order_id")]))
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: shared.all, range(2))
    assert first is second is shared.all
