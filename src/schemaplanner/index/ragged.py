"""Many lists of numbers in two flat arrays, so that NumPy can work on all of them at once."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from functools import reduce
from itertools import count, pairwise
from operator import iadd, itemgetter
from typing import Any, NamedTuple

import numpy as np

from schemaplanner.index.string_table import Array

Numbering = defaultdict[Any, int]

_PART = 1 << 14  # numbers that are looked up together, which bounds the working memory


def numbering() -> Numbering:
    """Gives each new key the next number."""
    return defaultdict(count().__next__)


class Ragged(NamedTuple):
    """List n is `values[bounds[n]:bounds[n + 1]]`."""

    values: Array
    bounds: Array

    @property
    def sizes(self) -> Array:
        sizes: Array = self.bounds[1:] - self.bounds[:-1]
        return sizes

    def picked(self, which: Array) -> Ragged:
        """The lists that have these numbers."""
        starts = self.bounds.take(which)
        sizes = self.bounds[1:].take(which) - starts
        bounds = _bounds(sizes)
        places = (starts - bounds[:-1]).repeat(sizes)
        places += np.arange(len(places))
        return Ragged(self.values.take(places), bounds)

    def through(self, table: Ragged, distinct: bool = False) -> Ragged:
        """With each number replaced by the table's list for it. `distinct` drops a list's repeats, and its order."""
        cuts = self.bounds.searchsorted(range(_PART, len(self.values), _PART)).tolist()
        parts = []
        for start, end in pairwise([0, *cuts, len(self.bounds) - 1]):
            bounds = self.bounds[start : end + 1]
            found = table.picked(self.values[bounds[0] : bounds[-1]])
            part = Ragged(found.values, found.bounds.take(bounds - bounds[0]))
            parts.append(part.distinct() if distinct else part)
        return Ragged(np.concatenate([p.values for p in parts]), _bounds(np.concatenate([p.sizes for p in parts])))

    def distinct(self) -> Ragged:
        owners = np.arange(len(self.bounds)) << 32
        packed = owners[:-1].repeat(self.sizes) | self.values
        packed.sort()
        packed = packed.take(firsts(packed))
        return Ragged(packed.astype(np.uint32), packed.searchsorted(owners))


class Collector:
    """Takes lists of keys, and keeps their numbers."""

    def __init__(self, numbers: Numbering) -> None:
        self._numbers, self._values, self._sizes = numbers, array("I"), array("I")

    def add(self, lists: Sequence[Collection[Hashable]]) -> None:
        keys: list[Hashable] = reduce(iadd, lists, [])
        # `itemgetter` is the quickest way to look up many keys, but gives a tuple only for several.
        numbers = itemgetter(*keys)(self._numbers) if len(keys) > 1 else map(self._numbers.__getitem__, keys)
        self._values.fromlist(list(numbers))
        self._sizes.fromlist(list(map(len, lists)))

    def collected(self) -> Ragged:
        return Ragged(np.asarray(self._values), _bounds(np.asarray(self._sizes)))


def firsts(ordered: Array) -> Array:
    """Where each value first appears."""
    first = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return first.nonzero()[0]


def _bounds(sizes: Array) -> Array:
    bounds = np.zeros(len(sizes) + 1, np.intp)
    sizes.cumsum(out=bounds[1:])
    return bounds
