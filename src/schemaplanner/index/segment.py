"""An immutable run of endpoints with their postings."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import count
from operator import attrgetter
from typing import Self

import numpy as np

from schemaplanner.analysis.lexicon import load_lexicon
from schemaplanner.index.inverter import ROW_SHIFT, WEIGHT_BITS, WEIGHT_MASK, Transposed, transpose
from schemaplanner.index.ngram_index import Substrings
from schemaplanner.index.ragged import Ragged
from schemaplanner.index.string_table import Array, StoredTexts, place_of, starting_with
from schemaplanner.model.results import Entry
from schemaplanner.model.specs import EFFECTS
from schemaplanner.ranking.features import HEAD_PREFIX
from schemaplanner.ranking.priors import QUERY_FEATURE_BITS, STATIC_FEATURE_NAMES, get_prior_weights
from schemaplanner.ranking.scorer import DocumentFeatures

Resolve = Callable[[str, str], Entry]

Entries = Sequence[Entry] | Mapping[int, Entry]

_TEXTS = ("ids", "tools", "terms")
_ARRAYS = ("starts", "postings", "tool_of", "effect_of", "traits", "linked", "heads", "head_starts")


class Segment:
    """Ids, tools and terms are sorted, and a row is a place in `ids`. Nothing here depends on other segments."""

    def __init__(
        self,
        texts: Sequence[Sequence[str]],
        arrays: Mapping[str, Array],
        entries: Entries,
        number_of: Callable[[str], int | None],
    ) -> None:
        self.ids, self.tools, self.terms = texts
        self.entries = entries
        self.number_of = number_of
        """A term's place in `terms`. Term t has the postings `postings[starts[t]:starts[t + 1]]`."""
        self._arrays = arrays
        self.tool_of, self.effect_of = arrays["tool_of"], arrays["effect_of"]
        self.starts, self.postings = arrays["starts"].data, arrays["postings"].data  # memoryviews slice faster
        self.traits = arrays["traits"].reshape(len(STATIC_FEATURE_NAMES), -1)
        self.linked = arrays["linked"].data
        """For each stem of the lexicon, the number of its HEAD_PREFIX term, or -1."""
        self._heads, self._head_starts = arrays["heads"].data, arrays["head_starts"].data
        self._cue_points: dict[int, Array] = {}
        self._substrings: dict[str, Substrings] = {}

    @classmethod
    def build(cls, entries: Iterable[Entry]) -> Self:
        ordered = sorted(entries, key=attrgetter("id"))
        ids, keys = [entry.id for entry in ordered], [entry.tool for entry in ordered]
        effects = np.array([EFFECTS.index(entry.spec.effect) for entry in ordered], np.uint8)
        return cls.of(ids, keys, effects, transpose(ordered), ordered)

    @classmethod
    def of(cls, ids: list[str], keys: list[str], effects: Array, transposed: Transposed, entries: Entries) -> Self:
        terms, starts, postings, traits = transposed
        tools = dict(zip(sorted(set(keys)), count()))
        arrays = {
            "starts": starts,
            "postings": postings,
            "tool_of": np.array([tools[key] for key in keys], np.int32),
            "effect_of": effects,
            "traits": np.frombuffer(traits, np.uint8).reshape(-1, len(STATIC_FEATURE_NAMES)).T.ravel(),
            **_by_lexicon(transposed, len(ids)),
        }
        return cls((ids, list(tools), terms), arrays, entries, dict(zip(terms, count())).get)

    def to_arrays(self) -> dict[str, Array]:
        arrays = {name: self._arrays[name] for name in _ARRAYS}
        for name in _TEXTS:
            texts = StoredTexts.of(getattr(self, name))
            arrays |= {name: texts.characters, f"{name} ends": texts.ends}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], resolve: Resolve) -> Self:
        ids, tools, terms = texts = [StoredTexts(arrays[name], arrays[f"{name} ends"]) for name in _TEXTS]
        entries = LazyEntries(ids, tools, arrays["tool_of"], resolve)
        return cls(texts, arrays, entries, lru_cache(1 << 16)(partial(place_of, terms)))

    def __len__(self) -> int:
        return len(self.ids)

    def profile(self, row: int) -> DocumentFeatures:
        pairs = self._heads[self._head_starts[row] : self._head_starts[row + 1]]
        heads = dict(zip(pairs[::2], pairs[1::2], strict=True))
        return DocumentFeatures(self.ids[row], partial(self._feature, row), heads, self.traits[:, row].tobytes())

    def _feature(self, row: int, term: str) -> int | None:
        number = self.number_of(term)
        if number is None:
            return None
        stop = self.starts[number + 1]
        place = bisect_left(self.postings, row << WEIGHT_BITS, self.starts[number], stop)
        if place < stop and (posting := self.postings[place]) >> WEIGHT_BITS == row:
            return posting - (row << WEIGHT_BITS)
        return None

    def rows_of_tool(self, key: str) -> Array:
        """A tool's ids all start with its key and a dot, so they lie together, perhaps among another tool's."""
        span = starting_with(self.ids, key + ".")
        rows: Array = np.flatnonzero(self.tool_of[span] == place_of(self.tools, key)) + span.start
        return rows

    def vocabulary(self, prefix: str, piece: str) -> Sequence[str]:
        if not piece:
            return self.terms[starting_with(self.terms, prefix)]
        if prefix not in self._substrings:
            self._substrings[prefix] = Substrings(self.vocabulary(prefix, ""))
        return self._substrings[prefix].holding(piece)

    def prior_points(self, cues: int) -> Array:
        """The prior is linear in the cues, so any mix of them is a sum of a few cached columns."""
        total = np.zeros(len(self), np.int16)
        for cue in QUERY_FEATURE_BITS.values():
            if cue & cues:
                if cue not in self._cue_points:
                    weighted = (
                        row * np.int16(weight)
                        for row, weight in zip(self.traits, get_prior_weights(cue), strict=True)
                        if weight
                    )
                    self._cue_points[cue] = sum(weighted, np.zeros_like(total))
                total += self._cue_points[cue]
        return total


class LazyEntries(dict[int, Entry]):
    """By row. A stored entry is decoded when it is first asked for."""

    def __init__(self, ids: Sequence[str], tools: Sequence[str], tool_of: Array, resolve: Resolve) -> None:
        self._ids, self._tools, self._tool_of, self.resolve = ids, tools, tool_of, resolve

    def __missing__(self, row: int) -> Entry:
        key = self._tools[self._tool_of.item(row)]
        entry = self[row] = self.resolve(key, self._ids[row][len(key) + 1 :])
        return entry


def _by_lexicon(transposed: Transposed, rows: int) -> dict[str, Array]:
    """The HEAD terms that links can name: each one's number, and for each row, pairs of a place and its weight."""
    terms, starts, postings, _ = transposed
    span, known = starting_with(terms, HEAD_PREFIX), load_lexicon().get_stem_id
    places = np.array([known(term[1:], -1) for term in terms[span]], np.intp)
    numbers, places = (places >= 0).nonzero()[0] + span.start, places[places >= 0]
    linked = np.full(len(load_lexicon().stems), -1, np.int32)
    linked[places] = numbers
    found = Ragged(postings, starts).picked(numbers)
    owners = found.values >> ROW_SHIFT
    order = owners.argsort(kind="stable")
    pairs = np.stack([places.astype(np.uint16).repeat(found.sizes), (found.values & WEIGHT_MASK).astype(np.uint16)], 1)
    head_starts = 2 * owners.take(order).searchsorted(np.arange(rows + 1))
    return {"linked": linked, "heads": pairs.take(order, 0).ravel(), "head_starts": head_starts}
