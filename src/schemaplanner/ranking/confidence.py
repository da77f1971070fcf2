"""Estimate whether the top hit is correct."""

from collections.abc import Sequence

from schemaplanner.model.results import Hit
from schemaplanner.ranking.query import Query
from schemaplanner.ranking.weights import BASE_PRIOR, CONFIDENCE_THRESHOLD, PINNED_BOOST, PREFERRED_TOOL_BOOST

CONFIDENCE_RANK_DEPTH = 10
"""The top hit is compared with the hit at this rank."""

_SMOOTHING = 100


def estimate_confidence(query: Query, hits: Sequence[Hit]) -> tuple[bool, list[str]]:
    """Return whether the top hit is confident, and the words of `query` that match nothing in the catalog.

    `hits` must contain the top `CONFIDENCE_RANK_DEPTH` hits, or all hits if there are fewer. A correct hit tends to
    have a high score and a wide margin relative to the query's length. A wrong one is usually one of many weak matches.
    """
    query_weight, unmatched_words = _SMOOTHING, []
    for clause in query.clauses:
        query_weight += clause.confidence_weight
        if clause.is_unmatched:
            unmatched_words.append(clause.text)
    if not hits:
        return False, unmatched_words
    tier, top_score = divmod(hits[0].score, PINNED_BOOST)
    if tier and tier * PINNED_BOOST != PREFERRED_TOOL_BOOST:
        return True, unmatched_words
    is_full_depth = len(hits) >= CONFIDENCE_RANK_DEPTH
    baseline_score = hits[CONFIDENCE_RANK_DEPTH - 1].score % PINNED_BOOST if is_full_depth else BASE_PRIOR
    match_score = (top_score - BASE_PRIOR if top_score > BASE_PRIOR else 0) + _SMOOTHING
    margin = (top_score - baseline_score if top_score > baseline_score else 0) + _SMOOTHING
    return (match_score * margin // CONFIDENCE_THRESHOLD) ** 5 >= query_weight**3, unmatched_words
