"""Segments that are searched together, as one range of rows."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from operator import attrgetter

import numpy as np

from schemaplanner.index import score_vectors
from schemaplanner.index.cache import ColumnCache
from schemaplanner.index.kernel import all_scores, top_of_blocks, top_of_rows
from schemaplanner.index.score_vectors import UINT16, Column
from schemaplanner.index.segment import Segment
from schemaplanner.index.snapshot import Run
from schemaplanner.index.string_table import Array
from schemaplanner.model.results import Entry, Hit
from schemaplanner.ranking.query import WEIGHT_SHIFT, Query, QueryClause, SearchFilter
from schemaplanner.ranking.weights import BASE_PRIOR

_SCOPES_KEPT = 32
_NOTHING = Column(np.zeros(0, UINT16), 0, np.zeros(0, np.intp))
_ID, _SCORE = attrgetter("entry.id"), attrgetter("score")


def best(hits: list[Hit], count: int) -> list[Hit]:
    hits.sort(key=_ID)
    hits.sort(key=_SCORE, reverse=True)
    return hits[:count]


class Shard:
    """Retired rows keep their points and are masked, so the columns hold for every version with these segments."""

    def __init__(self, runs: Sequence[Run], first: bool, earlier: Iterable[Shard]) -> None:
        self._runs = runs
        *self._offsets, rows = accumulate((len(run.segment) for run in runs), initial=0)
        self._width = score_vectors.width_for(rows)
        self._top = top_of_rows if self._width < score_vectors.BLOCKS_FROM else top_of_blocks
        self._first_entries = runs[0].segment.entries
        self._later_offsets = self._offsets[1:]
        self._segments = [(run.segment, offset) for run, offset in zip(runs, self._offsets, strict=True)]
        self._has_retired = any(run.live is not None for run in runs)
        self._masks: dict[SearchFilter | None, Column] = {}
        inherited = next((shard.cache for shard in earlier if shard._segments == self._segments), None)
        self.cache: ColumnCache = inherited or ColumnCache()
        self.cache.set_limit(sum(run.size for run in runs), first)
        self._cached = self.cache.columns.get

    def top(self, query: Query, scope: SearchFilter | None, count: int, least: int) -> tuple[list[Hit], int]:
        """The best `count` hits, though any below `least` may be left out, and how many there are in all."""
        wanted, most, prior = self.operands(query)
        if not wanted:
            return [], 0
        later = self._later_offsets
        mask = self._mask(scope) if scope or self._has_retired else None
        found, total = self._top(wanted, most, prior, mask, count, least, later)
        if later and (len(found) > count or max(found, default=0) >= later[0]):
            # Rows are in id order only within a segment, so ties between segments are settled here.
            return best([Hit(self._entry_at(row), score) for row, score in found.items()], count), total
        entries = self._first_entries
        return [Hit(entries[row], score) for row, score in found.items()], total

    def scores(self, query: Query, scope: SearchFilter | None) -> list[tuple[Segment, Array]]:
        """Of every row, by segment."""
        scores = all_scores(*self.operands(query), self._mask(scope) if scope or self._has_retired else None)
        return [(segment, scores[offset : offset + len(segment)]) for segment, offset in self._segments]

    def operands(self, query: Query) -> tuple[list[Column], int, Column]:
        """The columns to add up, the most that a score can be, and the prior."""
        cached = self._cached
        prior = cached(query.query_features) or self._prior(query.query_features)
        prior.recent = True
        wanted, most = [], prior.most
        for probe in query.clauses:
            column = cached(probe.cache_key) or self._column(probe)
            if column.most:
                column.recent = True
                most += column.most
                wanted.append(column)
        if query.document_boosts and (lifted := self._lifted(query.document_boosts)).most:
            most += lifted.most
            wanted.append(lifted)
        return wanted, most, prior

    def _column(self, probe: QueryClause) -> Column:
        if not probe.cache_key:
            related = (links := probe.expansions) and (bytes(links.stem_ids), links.strengths, links.weight)
            probe.cache_key = repr((probe.groups, related))
        return self._cached(probe.cache_key) or self.cache.keep(probe.cache_key, self._merged(probe))

    def _merged(self, probe: QueryClause) -> Column:
        pieces: list[memoryview] = []
        weights: list[int] = []
        offsets: list[int] = []
        ends, links = [], probe.expansions
        for clause in probe.groups:
            for segment, offset in self._segments:
                starts, postings = segment.starts, segment.postings
                for term in clause:
                    if (number := segment.number_of(term)) is not None:
                        pieces.append(postings[starts[number] : starts[number + 1]])
                        weights.append(clause[term])
                if links:
                    linked, weight = segment.linked, links.weight
                    for place, strength in zip(links.stem_ids, links.strengths, strict=True):
                        if (number := linked[place]) >= 0:
                            pieces.append(postings[starts[number] : starts[number + 1]])
                            weights.append(strength * weight >> WEIGHT_SHIFT)
                if self._later_offsets:
                    offsets += [offset] * (len(pieces) - len(offsets))
            ends.append(len(pieces))
            links = None  # they belong to the first clause
        return score_vectors.from_postings(self._width, pieces, weights, ends, offsets) if pieces else _NOTHING

    def _lifted(self, lifts: Mapping[str, int]) -> Column:
        by_row = {
            offset + row: points
            for run, offset in zip(self._runs, self._offsets, strict=True)
            for name, points in lifts.items()
            if (row := run.row_of(name)) is not None
        }
        points = np.array(list(by_row.values()), score_vectors.kind_for(max(lifts.values())))
        return score_vectors.sparse(self._width, points, np.array(list(by_row), np.intp))

    def _prior(self, cues: int) -> Column:
        leanings = (run.segment.prior_points(cues) for run in self._runs)
        return self.cache.keep(
            cues, self._dense(np.minimum(np.maximum(part, -BASE_PRIOR), BASE_PRIOR) + BASE_PRIOR for part in leanings)
        )

    def _mask(self, scope: SearchFilter | None) -> Column:
        mask = self._masks.get(scope)
        if mask is None:
            if len(self._masks) >= _SCOPES_KEPT:
                self._masks.clear()
            mask = self._masks[scope] = self._dense(run.allowed(scope) for run in self._runs)
        return mask

    def _dense(self, parts: Iterable[Array]) -> Column:
        joined: Array = np.zeros(self._width, UINT16)
        for part, offset in zip(parts, self._offsets, strict=True):
            joined[offset : offset + len(part)] = part
        return score_vectors.dense(joined)

    def _entry_at(self, row: int) -> Entry:
        segment, offset = self._segments[bisect_right(self._offsets, row) - 1]
        return segment.entries[row - offset]
