"""The slow path that judges the index: it runs the scorer on every endpoint, and shares no code with `index/`."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain, compress

import numpy as np

from schemaplanner.model.entries import EntrySequence
from schemaplanner.model.results import Entry, Hit
from schemaplanner.ranking.query import Query, SearchFilter
from schemaplanner.ranking.scorer import DocumentFeatures, extract_document_features
from schemaplanner.search.snapshot import Runs


class ExhaustiveBackend:
    def __init__(self, entries: Iterable[Entry], scorer: Callable[[DocumentFeatures, Query], int]) -> None:
        self._entries = {entry.id: entry for entry in sorted(entries, key=lambda entry: entry.id)}
        self._profiles = {name: extract_document_features(entry) for name, entry in self._entries.items()}
        self._frequencies = Counter(chain.from_iterable(profile.terms or () for profile in self._profiles.values()))
        self._ids = list(self._entries)
        self._scorer = scorer
        self.doc_count = len(self._entries)
        self.sources = self.counts(None)

    def get_document_frequency(self, term: str) -> int:
        return self._frequencies[term]

    def find_terms(self, prefix: str, substring: str = "") -> Iterable[str]:
        return [term for term in self._frequencies if term.startswith(prefix) and substring in term]

    def has_endpoint(self, endpoint_id: str) -> bool:
        return endpoint_id in self._entries

    def entry(self, endpoint_id: str) -> Entry | None:
        return self._entries.get(endpoint_id)

    def profile(self, entry: Entry, query: Query) -> DocumentFeatures:
        return self._profiles.get(entry.id) or extract_document_features(entry)

    def entries(self, scope: SearchFilter | None) -> EntrySequence:
        return EntrySequence(list(compress(self._ids, self._passing(scope))), self._entries.__getitem__)

    def runs(self, scope: SearchFilter | None) -> Runs:
        return [(self._ids, np.array(self._passing(scope), bool))]

    def counts(self, scope: SearchFilter | None) -> dict[str, int]:
        return dict(sorted(Counter(entry.tool for entry in self.entries(scope)).items()))

    def top(self, query: Query, scope: SearchFilter | None, count: int) -> tuple[list[Hit], int]:
        entries = compress(self._entries.values(), self._passing(scope))
        scored = ((e, self._scorer(self._profiles[e.id], query)) for e in entries)
        hits = [Hit(entry, score) for entry, score in scored if score > 0]
        hits.sort(key=lambda hit: hit.score, reverse=True)  # stable, so ties stay in id order
        return hits[:count], len(hits)

    def page(self, query: Query, scope: SearchFilter | None, start: int, stop: int) -> list[Hit]:
        return self.top(query, scope, stop)[0][start:]

    def matches(self, query: Query, scope: SearchFilter | None) -> list[str]:
        return sorted(hit.id for hit in self.top(query, scope, self.doc_count)[0])

    def place(self, query: Query, scope: SearchFilter | None, endpoint_id: str) -> int | None:
        ranked = enumerate(self.top(query, scope, self.doc_count)[0], 1)
        return next((place for place, hit in ranked if hit.id == endpoint_id), None)

    def _passing(self, scope: SearchFilter | None) -> list[bool]:
        keys, effects = scope or ((), ())
        return [
            (not keys or entry.tool in keys) and (not effects or entry.spec.effect in effects)
            for entry in self._entries.values()
        ]
