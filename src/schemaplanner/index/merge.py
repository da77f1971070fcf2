"""Join segments from their postings, which is several times quicker than analysing their endpoints again."""

from collections.abc import Sequence
from itertools import chain, count

import numpy as np

from schemaplanner.index.inverter import ROW_SHIFT, WEIGHT_BITS, WEIGHT_MASK, Transposed, check_size
from schemaplanner.index.segment import Entries, LazyEntries, Segment
from schemaplanner.index.string_table import Array, picked


def merged(parts: Sequence[tuple[Segment, Array]]) -> Segment:
    """The segment that a fresh build would make of these rows of these segments."""
    check_size(sum(len(rows) for _, rows in parts))
    ids, keys, origins = list[str](), list[str](), list[tuple[Entries, int]]()
    for segment, rows in parts:
        ids += picked(segment.ids, rows)
        keys += picked(segment.tools, segment.tool_of[rows])
        origins += ((segment.entries, row) for row in rows.tolist())
    order = sorted(range(len(ids)), key=ids.__getitem__)
    ids, keys, origins = [ids[at] for at in order], [keys[at] for at in order], [origins[at] for at in order]
    effects = np.concatenate([segment.effect_of[rows] for segment, rows in parts])[order]
    traits = np.concatenate([segment.traits[:, rows].T for segment, rows in parts])[order].tobytes()
    transposed = Transposed(*_postings(parts, np.argsort(order)), traits)
    return Segment.of(ids, keys, effects, transposed, _entries(ids, keys, origins))


def _entries(ids: list[str], keys: list[str], origins: list[tuple[Entries, int]]) -> Entries:
    """Stored entries stay unread."""
    stored = next((entries for entries, _ in origins if isinstance(entries, LazyEntries)), None)
    if stored is None:
        return [entries[row] for entries, row in origins]
    joined = LazyEntries(ids, keys, np.arange(len(ids)), stored.resolve)
    for new_row, (entries, row) in enumerate(origins):
        if not isinstance(entries, LazyEntries) or row in entries:
            joined[new_row] = entries[row]
    return joined


def _postings(parts: Sequence[tuple[Segment, Array]], new_rows: Array) -> tuple[list[str], Array, Array]:
    by_part = np.split(new_rows, np.cumsum([len(rows) for _, rows in parts])[:-1])
    moved = [_moved(*part, rows) for part, rows in zip(parts, by_part, strict=True)]
    terms = sorted(dict.fromkeys(chain.from_iterable(own for own, _, _ in moved)))  # sorted runs sort quickly
    numbers = dict(zip(terms, count()))
    packed = np.concatenate([postings for _, _, postings in moved], dtype=np.int64)
    places = [np.fromiter(map(numbers.__getitem__, own), np.int64) for own, _, _ in moved]
    packed |= (np.concatenate(places) << 32).repeat(np.concatenate([sizes for _, sizes, _ in moved]))
    del moved, numbers
    packed.sort()
    return terms, packed.searchsorted(np.arange(len(terms) + 1) << 32), packed.astype(np.uint32)


def _moved(segment: Segment, rows: Array, new_rows: Array) -> tuple[list[str], Array, Array]:
    """The terms that these rows have, how many of the rows have each, and their postings under the new numbers."""
    wanted, renumbered = np.zeros(len(segment), bool), np.zeros(len(segment), np.uint32)
    wanted[rows], renumbered[rows] = True, new_rows << WEIGHT_BITS
    postings = np.asarray(segment.postings)
    old_rows = postings >> ROW_SHIFT
    kept = wanted[old_rows]
    sizes = np.add.reduceat(kept, np.asarray(segment.starts)[:-1], dtype=np.int32)
    used = sizes.nonzero()[0]
    return picked(segment.terms, used), sizes[used], (renumbered[old_rows] | postings & WEIGHT_MASK)[kept]
