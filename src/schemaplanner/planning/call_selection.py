"""Select calls that cover different query clauses, because the top hits are usually near duplicates."""

from collections.abc import Callable, Iterable
from typing import Self

from schemaplanner.model.results import Entry, Hit
from schemaplanner.ranking.query import Query
from schemaplanner.ranking.scorer import DocumentFeatures, score_clause


class CoverageSelector:
    """Selects the first hit, then each hit that the query names or that covers enough of the uncovered clauses."""

    def __init__(self, query: Query, get_document: Callable[[Entry, Query], DocumentFeatures], max_calls: int) -> None:
        self.hits: list[Hit] = []
        self._query, self._get_document, self._max_calls = query, get_document, max_calls
        self._uncovered = [clause for clause in query.clauses if clause.expected_score]
        self._min_gain = 0

    def add_candidates(self, hits: Iterable[Hit]) -> Self:
        for hit in hits:
            if len(self.hits) == self._max_calls:
                break
            self._add_candidate(hit)
        return self

    def cover_remaining_clauses(self, search: Callable[[Query], list[Hit]]) -> list[Hit]:
        """Call `search` for the uncovered clauses, within the preferred tools first, and return the selected hits."""
        preferred = [clause for clause in self._query.clauses if clause.signal == "preferred"]
        for preferences in (preferred, []) if preferred else ([],):
            while self._uncovered and len(self.hits) < self._max_calls:
                hits = search(Query([*self._uncovered, *preferences], self._query.query_features))
                if not any(map(self._add_candidate, hits)):
                    break
        return self.hits

    def _add_candidate(self, hit: Hit) -> bool:
        if any(hit.entry.id == selected.entry.id for selected in self.hits):
            return False
        document = self._get_document(hit.entry, self._query)
        # Any match covers a concept. A word needs more than an incidental match.
        covered = {
            clause: score
            for clause in self._uncovered
            if (score := score_clause(document, clause))
            > (0 if clause.signal == "concept" else clause.expected_score // 4)
        }
        gain = sum(covered.values())
        if not self.hits:
            self._min_gain = max(1, gain // 3)
        elif not (
            gain >= self._min_gain
            or any(clause.signal == "concept" for clause in covered)
            or document.id in self._query.document_boosts
            or any(map(document.get_term_weight, self._query.name_terms))
        ):
            return False
        self.hits.append(hit)
        self._uncovered = [clause for clause in self._uncovered if clause not in covered]
        return True
