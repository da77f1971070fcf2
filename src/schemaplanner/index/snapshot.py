"""One version of the index: a few segments, and which of their rows are live."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from schemaplanner.index.inverter import ROW_SHIFT, WEIGHT_BITS
from schemaplanner.index.merge import merged
from schemaplanner.index.segment import Resolve, Segment
from schemaplanner.index.string_table import Array, place_of
from schemaplanner.model.results import Entry, iterate_entries
from schemaplanner.model.specs import EFFECTS, ToolSpec
from schemaplanner.ranking.query import SearchFilter

Visible = Callable[[str], bool]

_GROWTH = 4  # each segment is at least this many times the next: every one more slows every request
_TINY = 64  # rows
_MOST_RETIRED = 1 / 8
_POSTINGS_PER_EDGE = 16  # looking up one edge costs as much as checking this many postings


class Run(NamedTuple):
    segment: Segment
    live: Array | None
    """None while every row is live."""
    size: int
    edges: Array
    """The least posting of each row at which a stretch of retired rows starts or ends."""

    def frequency(self, number: int) -> int:
        """The live rows that have this term."""
        start, stop = self.segment.starts[number], self.segment.starts[number + 1]
        if self.live is None:
            return stop - start
        postings = np.frombuffer(self.segment.postings[start:stop], np.uint32)
        if len(postings) < _POSTINGS_PER_EDGE * len(self.edges):
            return int(np.count_nonzero(self.live.take(postings >> ROW_SHIFT)))
        places = postings.searchsorted(self.edges)
        return len(postings) - int(np.add.reduce(places[1::2] - places[::2]))

    def row_of(self, endpoint_id: str) -> int | None:
        row = place_of(self.segment.ids, endpoint_id)
        return row if row is not None and (self.live is None or self.live[row]) else None

    def allowed(self, scope: SearchFilter | None) -> Array:
        """Whether each row is live and in the scope."""
        keys, effects = scope or ((), ())
        allowed = np.full(len(self.segment), not keys)
        for key in keys:
            allowed[self.segment.rows_of_tool(key)] = True
        if effects:
            allowed &= np.array([effect in effects for effect in EFFECTS]).take(self.segment.effect_of)
        return allowed if self.live is None else allowed & self.live

    def without(self, rows: Array | Sequence[int]) -> Run:
        if not len(rows):
            return self
        live = np.ones(len(self.segment), bool) if self.live is None else self.live.copy()
        live[rows] = False
        edges = np.flatnonzero(np.diff(live, prepend=True, append=True)) << WEIGHT_BITS
        return Run(self.segment, live, int(np.count_nonzero(live)), edges.clip(max=2**32 - 1).astype(np.uint32))

    def rows(self) -> Array:
        return np.arange(len(self.segment)) if self.live is None else self.live.nonzero()[0]


def _run(segment: Segment) -> Run:
    return Run(segment, None, len(segment), np.zeros(0, np.uint32))


class IndexSnapshot:
    """Immutable. An update shares the segments that it does not touch."""

    def __init__(self, runs: Sequence[Run], version: int, visible: Visible | None = None) -> None:
        self.runs = runs
        self.version = version
        self._visible = visible

    @classmethod
    def build(cls, tools: Iterable[ToolSpec], version: int, visible: Visible | None = None) -> Self:
        return cls([_run(Segment.build(visible_entries(tools, visible)))], version, visible)

    def updated(self, changes: tuple[int, Mapping[str, ToolSpec | None], bool]) -> IndexSnapshot:
        """Retire the changed tools' rows and add one segment for their new ones.

        The new segment takes in the earlier ones that are tiny, not much larger, or much retired. So there are
        O(log n) segments, an endpoint is moved O(log n) times in all, and retired rows stay a bounded share.
        """
        version, tools, complete = changes
        new = _run(Segment.build(visible_entries(filter(None, tools.values()), self._visible)))
        kept, joined, size = list[Run](), list[Run](), new.size
        for before in [] if complete else reversed(self.runs):
            run = _retire(before, tools)
            small = size and run.size <= max(_GROWTH * size, _TINY)
            # Rows that a policy hides are no reason to merge a segment that this change leaves alone.
            worn = run.size < before.size and run.size < (1 - _MOST_RETIRED) * len(run.segment)
            if run.size and (small or worn):
                joined.append(run)
                size += run.size
            elif run.size:
                kept.append(run)
        if joined:
            new = _run(merged([(run.segment, run.rows()) for run in (*joined, new) if run.size]))
        if new.size or not kept:
            kept.append(new)
        return IndexSnapshot(sorted(kept, key=lambda run: -len(run.segment)), version, self._visible)

    def restricted(self, visible: Visible) -> IndexSnapshot:
        """The index of a catalog that has only the visible endpoints."""
        runs = [
            run.without([row for row, name in enumerate(run.segment.ids[:]) if not visible(name)]) for run in self.runs
        ]
        return IndexSnapshot(runs, self.version, visible)

    def to_arrays(self) -> dict[str, Array]:
        """Flat arrays, named `<run>:<part>`."""
        arrays: dict[str, Array] = {}
        for number, (segment, live, *_) in enumerate(self.runs):
            retired = np.flatnonzero([] if live is None else ~live)
            arrays |= {f"{number}:{name}": array for name, array in {**segment.to_arrays(), "retired": retired}.items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], version: int, resolve: Resolve) -> Self:
        """`resolve(tool key, endpoint name)` is called only for the live entries that are asked for."""
        runs: dict[str, dict[str, Array]] = {}
        for name, array in arrays.items():
            number, _, part = name.partition(":")
            runs.setdefault(number, {})[part] = array
        return cls([_run(Segment.from_arrays(run, resolve)).without(run["retired"]) for run in runs.values()], version)


def visible_entries(tools: Iterable[ToolSpec], visible: Visible | None) -> list[Entry]:
    return [entry for tool in tools for entry in iterate_entries(tool) if visible is None or visible(entry.id)]


def _retire(run: Run, keys: Iterable[str]) -> Run:
    return run.without(np.concatenate([np.empty(0, np.intp), *map(run.segment.rows_of_tool, keys)]))
