"""Exact scores and top hits from one version of the index."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, repeat
from operator import attrgetter, getitem

import numpy as np

from schemaplanner.index.segment import Entries, Segment
from schemaplanner.index.segment_group import Shard, best
from schemaplanner.index.snapshot import IndexSnapshot
from schemaplanner.index.string_table import Array, picked
from schemaplanner.model.entries import EntrySequence
from schemaplanner.model.results import Entry, Hit
from schemaplanner.ranking.query import Query, SearchFilter
from schemaplanner.ranking.scorer import DocumentFeatures, extract_document_features

_OWN_SHARD_FROM = 24_000  # rows; for fewer, making columns again costs no more than searching another shard
_TERMS_READ_BACK = 600
_CLAUSES = attrgetter("groups")


class Searcher:
    """Each large segment is a shard of its own, which keeps its columns through changes. The small ones share one."""

    def __init__(self, index: IndexSnapshot, earlier: Searcher | None = None) -> None:
        self.index = index
        self._runs = runs = index.runs
        self.doc_count = sum(run.size for run in runs)
        self._numberings = [(run.segment.number_of, run.frequency) for run in runs]
        large = sum(len(run.segment) >= _OWN_SHARD_FROM for run in runs)  # the largest come first
        groups = filter(None, [*([run] for run in runs[:large]), runs[large:]])
        before = earlier.shards if earlier else []
        self.shards: list[Shard] = [Shard(group, not place, before) for place, group in enumerate(groups)]
        self._first, *self._others = self.shards

    def get_document_frequency(self, term: str) -> int:
        found = 0
        for number_of, frequency in self._numberings:
            if (number := number_of(term)) is not None:
                found += frequency(number)
        return found

    def find_terms(self, prefix: str, substring: str = "") -> Iterable[str]:
        return chain.from_iterable(run.segment.vocabulary(prefix, substring) for run in self._runs)

    def has_endpoint(self, endpoint_id: str) -> bool:
        return self._find(endpoint_id) is not None

    def entry(self, endpoint_id: str) -> Entry | None:
        found = self._find(endpoint_id)
        return found[0].entries[found[1]] if found else None

    def profile(self, entry: Entry, query: Query) -> DocumentFeatures:
        """Read back from the postings term by term, unless the query has so many that analysing the text is quicker."""
        found = self._find(entry.id)
        if not found or sum(map(len, chain.from_iterable(map(_CLAUSES, query.clauses)))) > _TERMS_READ_BACK:
            return extract_document_features(entry)
        return found[0].profile(found[1])

    def entries(self, scope: SearchFilter | None) -> EntrySequence:
        places: dict[str, tuple[Entries, int]] = {}
        for run in self._runs:
            rows = run.allowed(scope).nonzero()[0]
            places.update(
                zip(picked(run.segment.ids, rows), zip(repeat(run.segment.entries), rows.tolist()), strict=True)
            )
        return EntrySequence(sorted(places), lambda name: getitem(*places[name]))

    def runs(self, scope: SearchFilter | None) -> list[tuple[Sequence[str], Array]]:
        return [(run.segment.ids, run.allowed(scope)) for run in self._runs]

    @cached_property
    def sources(self) -> dict[str, int]:
        return self.counts(None)

    def counts(self, scope: SearchFilter | None) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for run in self._runs:
            numbers = np.bincount(run.segment.tool_of[run.allowed(scope)])
            counts.update(dict(zip(run.segment.tools[:], numbers.tolist(), strict=False)))
        return dict(sorted((+counts).items()))

    def top(self, query: Query, scope: SearchFilter | None, count: int) -> tuple[list[Hit], int]:
        """The best `count` hits, and how many there are in all."""
        hits, total = self._first.top(query, scope, count, 0)
        for shard in self._others:
            more, matches = shard.top(query, scope, count, hits[-1].score if 0 < count == len(hits) else 0)
            total += matches
            if more:
                hits = best(hits + more, count)
        return hits, total

    def page(self, query: Query, scope: SearchFilter | None, start: int, stop: int) -> list[Hit]:
        """The hits in these places, which must exist. No other entry is read, however far down they are."""
        scores = self._scores(query, scope)
        ordered = np.concatenate([part[part != 0] for part in scores.values()], dtype=np.int64)
        ordered.partition((-stop, -1 - start))
        lowest, highest = ordered.item(-stop), ordered.item(-1 - start)
        hits, ties = list[Hit](), list[tuple[int, str, Entries, int]]()
        for segment, part in scores.items():
            # By row, since stored neighbours are unpacked together.
            rows = ((part > lowest) & (part < highest)).nonzero()[0]
            hits += map(Hit, map(segment.entries.__getitem__, rows.tolist()), part.take(rows).tolist(), strict=True)
            for score in {lowest, highest}:
                rows = (part == score).nonzero()[0][:stop]
                ties += zip(repeat(-score), picked(segment.ids, rows), repeat(segment.entries), rows.tolist())
        # Of the rows that tie with the first hit or the last, ids say which are on the page.
        above = np.count_nonzero(ordered > highest)
        ties = sorted(ties)[start - above : stop - above - len(hits)]
        hits += [Hit(entries[row], -negated) for negated, _, entries, row in ties]
        return best(hits, len(hits))

    def matches(self, query: Query, scope: SearchFilter | None) -> list[str]:
        """The ids that score above zero, in order, without reading any entry."""
        found = list[str]()
        for segment, scores in self._scores(query, scope).items():
            found += picked(segment.ids, scores.nonzero()[0])
        return sorted(found) if len(self._runs) > 1 else found

    def place(self, query: Query, scope: SearchFilter | None, endpoint_id: str) -> int | None:
        scores, found = self._scores(query, scope), self._find(endpoint_id)
        if not found or not (score := scores[found[0]].item(found[1])):
            return None
        above = sum(np.count_nonzero(part > score) for part in scores.values())
        ties = (part[: bisect_right(segment.ids, endpoint_id)] == score for segment, part in scores.items())
        return int(above + sum(map(np.count_nonzero, ties)))

    def _scores(self, query: Query, scope: SearchFilter | None) -> dict[Segment, Array]:
        return dict(chain.from_iterable(shard.scores(query, scope) for shard in self.shards))

    def _find(self, endpoint_id: str) -> tuple[Segment, int] | None:
        for run in self._runs:
            if (row := run.row_of(endpoint_id)) is not None:
                return run.segment, row
        return None
