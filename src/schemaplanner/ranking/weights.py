"""The weights of the ranking. All are integers, so that scores are identical on every platform."""

from pathlib import Path

import msgspec

WEIGHTS_PATH = Path(__file__).with_name("weights.json")


class FittedWeights(msgspec.Struct, forbid_unknown_fields=True):
    """The output of scripts/fit_weights.py. Read it by subscript, so that a missing key raises KeyError."""

    zones: dict[str, dict[str, tuple[int, int]]]
    """By zone and namespace prefix: the weight of a term in an empty zone, and the zone length that halves it."""
    clauses: dict[str, dict[str, int]]
    """By clause signal and match type."""
    priors: dict[str, dict[str, int]]
    """By query feature and static feature."""


FITTED_WEIGHTS = msgspec.json.decode(WEIGHTS_PATH.read_bytes(), type=FittedWeights)

BASE_PRIOR = 768
"""The prior of an endpoint whose static features are neutral. Priors are clamped between 0 and twice this."""

# Boost tiers. Each exceeds the sum of the lower tiers and the term scores of the longest query.
PINNED_BOOST = 1_000_000_000
"""The query contains a spelling variant of the endpoint's name, such as `getUser` for `get_user`."""
EXACT_NAME_BOOST = 2 * PINNED_BOOST
"""The query contains the exact name, alias or route."""
EXACT_ID_BOOST = 3 * PINNED_BOOST
PREFERRED_TOOL_BOOST = 10 * PINNED_BOOST
PREFERRED_ENDPOINT_BOOST = 100 * PINNED_BOOST

TOOL_KEY_WEIGHT = 1500
"""A tool key in the query is about as selective as two informative words."""
SAME_TOOL_WEIGHT = 200
ARGUMENT_WEIGHT = 500
CONCEPT_WORD_WEIGHT = 400
CONCEPT_FIELD_WEIGHT = 900
SUBQUERY_THRESHOLD = 400
"""A subquery's top hit is boosted if its match score, squared, exceeds this times the subquery's expected score."""
CONFIDENCE_THRESHOLD = 6400
"""Calibrated so that about 80% of the correct top hits on benchmarks/requests are confident."""

# Factors out of 256.
SUBSTRING_FACTOR = 170
TYPO_FACTOR = 190
COMMON_PREFIX_FACTOR = 150
SUBQUERY_BOOST_FACTOR = 192
