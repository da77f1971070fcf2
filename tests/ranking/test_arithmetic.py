"""Scores worked out by hand. The two modes share the rules, so their agreement cannot show that the rules are right."""

import pytest

from schemaplanner import EndpointSpec, FieldSpec, ParameterSpec, PlanRequest, SchemaPlanner, ToolRegistry, ToolSpec
from schemaplanner.analysis.analyzers import analyze_text
from schemaplanner.analysis.lexicon import load_lexicon
from schemaplanner.model.results import iterate_entries
from schemaplanner.ranking.features import compute_term_weights
from schemaplanner.ranking.query_expansion import approximate_log2
from schemaplanner.ranking.weights import FITTED_WEIGHTS


@pytest.fixture(params=[True, False], ids=["indexed", "exhaustive"])
def match_points(request):
    """Each hit's score without its prior."""

    def points(asked, *endpoints):
        planner = SchemaPlanner(ToolRegistry([ToolSpec("t", endpoints=endpoints)]), candidate_index=request.param)
        return {
            hit.endpoint: hit.score - planner.explain(asked, hit.id).parts[-1].points
            for hit in planner.search(asked).hits
        }

    return points


def occurrence(zone, channel, length):
    weight, pivot = FITTED_WEIGHTS.zones[zone][channel]
    return 1 + weight * pivot // (pivot + length)


def saturated(raw):
    return 256 * raw // (raw + 128)


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("getHTTPStatus for the deliveries", ["get", "http", "status", "deliveri"]),
        ("Café <b>menus</b> https://example.com/x", ["cafe", "menu"]),
        ("GitHub PRs", ["git", "hub", "github", "pr"]),
        ("库存数", ["库", "存", "数", "库存", "存数"]),
    ],
)
def test_text_becomes_these_terms(text, terms):
    assert analyze_text(text) == terms


def test_the_logarithm_is_exact_at_powers_of_two_and_straight_between():
    assert [approximate_log2(number) for number in (1, 2, 3, 4, 5, 12, 1024)] == [0, 256, 384, 512, 576, 896, 2560]


def test_occurrences_add_up_over_zones_and_saturate():
    spec = EndpointSpec("zorp_blix", "Quux. Zorp zorp blix.", [ParameterSpec("zorp", required=True)])
    found = compute_term_weights(next(iterate_entries(ToolSpec("t", endpoints=[spec]))))
    raw = occurrence("name", "'", 2) + occurrence("label", "'", 3)  # the label is zorp, blix and the title's quux
    raw += 2 * occurrence("description", "'", 3) + occurrence("required parameters", "'", 1)
    assert found["'zorp"] == saturated(raw)
    assert found["&zorp blix"] == saturated(occurrence("word pairs", "&", 1))
    assert found["=zorp_blix"] == found["$zorp"] == found["#t"] == 256


def test_a_word_earns_its_weights_times_the_features(match_points):
    # One of three endpoints has the word, the rarest case: rarity 256/256. It is not English: general weight 128/128.
    weights = FITTED_WEIGHTS.clauses["unknown word"]
    anywhere = saturated(occurrence("title", "'", 1) + occurrence("label", "'", 1))
    head = saturated(occurrence("title", "^", 1) + occurrence("label", "^", 1))
    expected = weights["anywhere"] * anywhere // 256 + weights["head"] * head // 256
    assert match_points("zorp", EndpointSpec("a", "zorp"), EndpointSpec("b"), EndpointSpec("c")) == {"a": expected}


def test_an_argument_earns_500_times_its_rarity(match_points):
    # N = 6 and f = 2: (log2(16) - log2(5)) / (log2(16) - log2(3)) = (1024 - 576) / (1024 - 384) = 0.7.
    # Its root is 214/256, and 500 * 214 // 256 = 417.
    takers = [EndpointSpec(name, parameters=[ParameterSpec("page_size")]) for name in "ab"]
    others = map(EndpointSpec, "cdef")
    assert match_points(PlanRequest(arguments={"pageSize": 1}), *takers, *others) == {"a": 417, "b": 417}


def test_a_concept_inside_a_field_name_earns_two_thirds_of_900(match_points):
    endpoint = EndpointSpec("a", output_fields=[FieldSpec("qqzorpqq"), FieldSpec("xxzorpxx")])
    assert match_points(PlanRequest(concepts=["zorp"]), endpoint) == {"a": 900 * 170 // 256}  # the best, not the sum


def test_preferences_are_fixed_tiers(match_points):
    request = PlanRequest(preferred_tools=["t"], preferred_endpoints=["t.b"])
    assert match_points(request, EndpointSpec("a"), EndpointSpec("b")) == {"a": 10**10, "b": 10**10 + 10**11}


def test_the_prior_is_768_plus_each_cue_times_each_trait():
    spec = EndpointSpec("zorp", effect="read", deprecated=True)
    planner = SchemaPlanner(ToolRegistry([ToolSpec("t", endpoints=[spec])]))
    traits = ("does get", "deprecated", "read-only", "needs nothing", "name length")  # each is 1 here, all others 0
    leaning = sum(FITTED_WEIGHTS.priors[cue].get(trait, 0) for cue in ("always", "ask", "id") for trait in traits)
    assert planner.explain("what is zorp 7", "t.zorp").parts[-1].points == 768 + leaning


def test_no_word_is_linked_to_itself():
    """The scorer would let such a link replace the word's own weight, where the index takes the greater."""
    words = load_lexicon()
    assert not [
        stem for place, stem in enumerate(words.stems) if place in words.get_expansions(stem, len(words.stems))[0]
    ]
