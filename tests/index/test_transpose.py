"""The index analyses many endpoints together, and must find what the rules find in each one alone."""

import random

import pytest

from schemaplanner import EndpointSpec, FieldSpec, ParameterSpec, ToolSpec
from schemaplanner.index.inverter import WEIGHT_BITS
from schemaplanner.index.segment import Segment
from schemaplanner.model.results import iterate_entries
from schemaplanner.model.specs import HttpSpec
from schemaplanner.ranking.features import ZONE_EXTRACTORS, analyze_zones, compute_term_weights
from schemaplanner.ranking.priors import STATIC_FEATURE_NAMES, extract_static_features

BITS = [
    *"abABs19   __-./<>{}#\n\0。éß库存한Ꭰ\ud800",
    *("https://", "<b>", "IDs", "Git", "Hub", "list", "delete", "users", "eventhubs", "the", "id", ". "),
]


def jumbled_entries(count):
    chance = random.Random(count)

    def text(most=7):
        return "".join(chance.choices(BITS, k=chance.randrange(most)))

    def some(make=text):
        return [make() for _ in range(chance.randrange(4))]

    def parameter():
        return ParameterSpec(text() or "p", text(20), chance.random() < 0.5, some(), enum=some())

    def field():
        return FieldSpec(".".join([text() or "f", *some()]), text(20), some(), unit=text(2))

    shared = tuple(field() for _ in range(5))
    specs = [
        EndpointSpec(
            f"{text()}_{number}",
            text(chance.choice([9, 200])),
            some(parameter),
            chance.choice([shared, some(field)]),
            chance.choice(["", text(14)]),
            some(),
            some(),
            http=chance.choice([None, HttpSpec("GET", text(14))]),
        )
        for number in range(count)
    ]
    tools = [ToolSpec(f"t{number}", text(30), specs[number::3], aliases=some()) for number in range(3)]
    return [entry for tool in tools for entry in iterate_entries(tool)]


def assert_as_the_rules_say(entries):
    segment = Segment.build(entries)
    found = [{} for _ in entries]
    for term in segment.terms:
        number = segment.number_of(term)
        postings = segment.postings[segment.starts[number] : segment.starts[number + 1]].tolist()
        rows = [posting >> WEIGHT_BITS for posting in postings]
        assert rows == sorted(set(rows)) != []
        for row, posting in zip(rows, postings, strict=True):
            found[row][term] = posting % (1 << WEIGHT_BITS)
    assert segment.terms == sorted(set(segment.terms))
    assert found == [compute_term_weights(entry) for entry in segment.entries]
    by_row = segment.to_arrays()["traits"].reshape(len(STATIC_FEATURE_NAMES), -1).T
    assert list(map(bytes, by_row)) == [extract_static_features(entry.spec) for entry in segment.entries]


@pytest.mark.parametrize("count", [0, 3, 40, 2100])
def test_postings_and_traits_are_each_endpoints_own(count):
    assert_as_the_rules_say(jumbled_entries(count))


def test_the_jumbled_endpoints_reach_every_zone():
    reached = {zone.name for entry in jumbled_entries(40) for zone, terms in analyze_zones(entry) if terms}
    assert reached == {zone.name for source in ZONE_EXTRACTORS for zone in source.zones}


@pytest.mark.parametrize("description", ["", "Intro. " + "users " * 50_000], ids=["no words", "one huge text"])
def test_empty_and_huge_zones_are_indexed(description):
    specs = [EndpointSpec("_" * size, "" if size > 1 else description) for size in range(1, 40)]
    assert_as_the_rules_say(list(iterate_entries(ToolSpec("a", endpoints=specs))))


def test_a_tag_does_not_reach_from_one_text_into_the_next():
    spec = EndpointSpec("a", parameters=[ParameterSpec("b", "under <zorp"), ParameterSpec("c", "blix> over")])
    assert {"'zorp", "'blix"} <= compute_term_weights(next(iterate_entries(ToolSpec("t", endpoints=[spec])))).keys()
