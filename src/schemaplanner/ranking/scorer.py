"""The reference scorer, which scores one endpoint at a time."""

from collections.abc import Callable, KeysView, Mapping
from operator import mul
from typing import NamedTuple

from schemaplanner.analysis.lexicon import load_lexicon
from schemaplanner.model.results import Entry
from schemaplanner.ranking.features import HEAD_PREFIX, compute_term_weights
from schemaplanner.ranking.priors import extract_static_features, get_prior_weights
from schemaplanner.ranking.query import WEIGHT_SHIFT, Query, QueryClause
from schemaplanner.ranking.weights import BASE_PRIOR


class DocumentFeatures(NamedTuple):
    """All inputs of a score that come from the endpoint."""

    id: str
    get_term_weight: Callable[[str], int | None]
    head_weights: Mapping[int, int]
    """The weights of the terms in the head namespace, by lexicon stem id, for matching expansions."""
    static_features: bytes
    terms: KeysView[str] | None = None
    """All terms of the document, if they are in memory."""


def extract_document_features(entry: Entry) -> DocumentFeatures:
    term_weights, get_stem_id = compute_term_weights(entry), load_lexicon().get_stem_id
    head_weights = {
        stem_id: weight
        for term, weight in term_weights.items()
        if term[0] == HEAD_PREFIX and (stem_id := get_stem_id(term[1:])) is not None
    }
    static_features = extract_static_features(entry.spec)
    return DocumentFeatures(entry.id, term_weights.get, head_weights, static_features, term_weights.keys())


def find_best_terms(document: DocumentFeatures, clause: QueryClause) -> list[tuple[int, str]]:
    """Return the score and the best term of each group of `clause`, or `(0, "")` if `document` matches none."""
    _, get_term_weight, head_weights, _, terms = document
    best_terms = []
    for group in clause.groups:
        best = 0, ""
        for term in group if terms is None else group.keys() & terms:
            if (weight := get_term_weight(term)) and (match := (group[term] * weight >> WEIGHT_SHIFT, term)) > best:
                best = match
        best_terms.append(best)
    if expansions := clause.expansions:
        if not expansions.strengths_by_stem_id:
            expansions.strengths_by_stem_id = dict(zip(expansions.stem_ids, expansions.strengths, strict=True))
        for stem_id in head_weights.keys() & expansions.strengths_by_stem_id.keys():
            query_weight = expansions.strengths_by_stem_id[stem_id] * expansions.weight >> WEIGHT_SHIFT
            match = query_weight * head_weights[stem_id] >> WEIGHT_SHIFT, HEAD_PREFIX + load_lexicon().stems[stem_id]
            best_terms[0] = max(best_terms[0], match)
    return best_terms


def score_clause(document: DocumentFeatures, clause: QueryClause) -> int:
    return sum([score for score, _ in find_best_terms(document, clause)])


def compute_prior(document: DocumentFeatures, query: Query) -> int:
    offset: int = sum(map(mul, get_prior_weights(query.query_features), document.static_features, strict=True))
    return BASE_PRIOR + max(-BASE_PRIOR, min(BASE_PRIOR, offset))


def score_document(document: DocumentFeatures, query: Query) -> int:
    """Return 0 if `document` does not match `query`, and otherwise its match score plus its non-negative prior."""
    match_score = sum([score_clause(document, clause) for clause in query.clauses])
    match_score += query.document_boosts.get(document.id, 0)
    return match_score + compute_prior(document, query) if match_score else 0
