"""Columns: a probe's points for every row, worked out from postings.

At these sizes a NumPy call's fixed cost, about half a microsecond, matters as much as the work that it does.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from schemaplanner.caching import BoundedCache
from schemaplanner.index.inverter import ROW_SHIFT, WEIGHT_MASK
from schemaplanner.index.string_table import Array
from schemaplanner.ranking.query import MAX_TERM_WEIGHT, WEIGHT_SHIFT

NARROW = 1 << 16
"""Points and sums below this are kept as uint16, which moves a quarter of the bytes of int64."""
UINT16, INT64 = np.dtype(np.uint16), np.dtype(np.int64)

BLOCKS_FROM = 24_000
"""The rows of a large catalog. With fewer, adding them all up is quicker than ruling out blocks first."""
BLOCK = 32
"""Rows that share a bound. Neighbours in id order are alike, so their bound is tight."""
MEMBERS = np.dtype("<u4")
"""A bit for each row of a block."""
LANES = 256
"""A large catalog is padded to a multiple of this many blocks."""

_DENSE_FROM = 64  # scattering points to one row in this many costs as much as adding a whole column
_SPARSE_AT_MOST = 512

# NumPy converts a Python number on every call.
_UINT32, _INTP = np.dtype(np.uint32), np.dtype(np.intp)
_SHIFT = np.array(WEIGHT_SHIFT, _UINT32)
_BLOCK_SHIFT, _IN_BLOCK, _NO_POINTS = np.array(BLOCK.bit_length() - 1), np.array(BLOCK - 1), np.array(0, UINT16)
_BITS = 1 << np.arange(BLOCK, dtype=MEMBERS)
_array, _zeros, _add, _maximum, _frombuffer = np.array, np.zeros, np.add, np.maximum, np.frombuffer


class Column(Struct, gc=False):
    """Sparse (`rows` is set) or dense. All after `rows` is for a large catalog only."""

    points: Array
    """For each of `rows`, or for every row; in a large catalog, for the rows of each block in `places`."""
    most: int
    """No row has more points."""
    rows: Array | None = None
    """A row may repeat, with the same points."""
    places: Any = None
    """The block of each of `rows`; or for each block, its place in `points`. Blocks without points share a place."""
    bounds: Any = None
    """No row in the block has more points."""
    members: Any = None
    """The rows in the block that have points."""
    recent: bool = False
    """Whether it was used since the cache last looked."""


def width_for(rows: int) -> int:
    return rows if rows < BLOCKS_FROM else rows + -rows % (BLOCK * LANES)


def kind_for(most: int) -> np.dtype[Any]:
    return UINT16 if most < NARROW else INT64


def bytes_of(column: Column) -> int:
    if column.rows is not None:
        return 24 * len(column.rows)
    return column.points.nbytes + (0 if column.places is None else 2 * column.bounds.nbytes + column.members.nbytes)


def dense(points: Array) -> Column:
    if len(points) < BLOCKS_FROM:
        return Column(points, _most(points))
    members = np.packbits(points != _NO_POINTS, bitorder="little").view(MEMBERS)
    filled = (members != 0).nonzero()[0]
    kept = _zeros((len(filled) + 1, BLOCK), points.dtype)
    points.reshape(-1, BLOCK).take(filled, 0, kept[1:], "clip")
    places = _zeros(len(members), np.min_scalar_type(len(members)))
    places[filled] = np.arange(1, len(kept), dtype=places.dtype)
    spread = kept.ravel()
    for step in (1, 2, 4, 8):  # several times quicker than reducing short rows
        spread = _maximum(spread[:-step], spread[step:])
    maxima = _maximum(spread[::BLOCK], spread[BLOCK // 2 :: BLOCK])
    return Column(kept, _most(maxima), places=places, bounds=maxima.take(places), members=members)


def sparse(width: int, points: Array, rows: Array) -> Column:
    most = _most(points)
    if width < BLOCKS_FROM:
        return Column(points, most, rows)
    members = _BITS.take(rows & _IN_BLOCK) * (points != _NO_POINTS)
    return Column(points, most, rows, places=rows >> _BLOCK_SHIFT, bounds=_array(most, points.dtype), members=members)


def points_by_row(column: Column) -> Array:
    """Of a dense column."""
    return column.points if column.places is None else column.points.take(column.places, 0).ravel()


def from_postings(
    width: int, postings: Sequence[memoryview], weights: list[int], ends: list[int], offsets: list[int]
) -> Column:
    """From each term's postings, weight and segment's first row (none if all are 0). `ends` ends each clause."""
    sizes = list(map(len, postings))
    found = _frombuffer(b"".join(postings), _UINT32)
    if len(sizes) == 1:
        points = _points_by_feature(weights[0]).take(found & WEIGHT_MASK)
    else:
        kind = kind_for(max(weights) * len(ends))
        products: Array = _array(weights, _UINT32 if kind is UINT16 else INT64).repeat(sizes)
        products *= found & WEIGHT_MASK
        products >>= _SHIFT
        points = products.astype(kind)
    rows = found >> ROW_SHIFT
    if offsets:
        rows += _array(offsets, _UINT32).repeat(sizes)
    rows = rows.astype(_INTP)
    if len(rows) * _DENSE_FROM >= width or len(rows) > _SPARSE_AT_MOST:
        return dense(_best_of_each_clause(width, points, rows, sizes, ends))
    if len(sizes) > 1:
        points = _best_of_each_clause(width, points, rows, sizes, ends).take(rows)
    return sparse(width, points, rows)


def _most(points: Array) -> int:
    """Never too little for the points' type, since a sum's type is chosen by it."""
    most: int = points.item(points.argmax()) if len(points) else 0
    return most if points.itemsize == UINT16.itemsize else max(most, NARROW)


def _best_of_each_clause(width: int, points: Array, rows: Array, sizes: list[int], ends: list[int]) -> Array:
    total, first, stop = _zeros(width, points.dtype), 0, 0
    for last in ends:
        start, stop = stop, stop + sum(sizes[first:last])
        if last - first == 1:
            _add.at(total, rows[start:stop], points[start:stop])
        elif last > first:
            most = _zeros(width, points.dtype) if start else total
            _maximum.at(most, rows[start:stop], points[start:stop])
            if start:
                _add(total, most, total)
        first = last
    return total


_points_by_feature = BoundedCache[int, Array](
    lambda weight: (np.arange(MAX_TERM_WEIGHT + 1) * weight >> WEIGHT_SHIFT).astype(kind_for(weight)), 1 << 12
).__getitem__
