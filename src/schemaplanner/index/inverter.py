"""`features()` and `traits()` of many endpoints at once, with the features turned around into postings by term.

Endpoints share pieces, pieces share texts and texts share tokens. So each step of the rules runs once for each distinct
input, and NumPy joins the results, as numbers.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from schemaplanner.analysis.analyzers import Analyzer
from schemaplanner.errors import PlanningError
from schemaplanner.index.ragged import Collector, Numbering, Ragged, firsts, numbering
from schemaplanner.index.string_table import Array
from schemaplanner.model.results import Entry
from schemaplanner.ranking.features import (
    SATURATION,
    ZONE_EXTRACTORS,
    TermNamespace,
    Zone,
    ZoneExtractor,
    compute_term_weights,
)
from schemaplanner.ranking.priors import extract_static_features
from schemaplanner.ranking.query import MAX_TERM_WEIGHT

WEIGHT_BITS = MAX_TERM_WEIGHT.bit_length()
"""A posting is a uint32: the row, then this many bits of feature weight."""
MAX_ROWS = 1 << (32 - WEIGHT_BITS)
# As arrays, because NumPy converts a Python number on every call.
ROW_SHIFT, WEIGHT_MASK = np.array(WEIGHT_BITS, np.uint32), np.array((1 << WEIGHT_BITS) - 1, np.uint32)

_FEW = 20  # rows that are quicker done one by one than with NumPy
_BATCH = 64  # results that are held together: too few to wake the garbage collector
_CHUNK = 1024  # rows whose occurrences are expanded together: few enough to stay in the processor's cache
_RAW_BITS = (len(SATURATION) - 1).bit_length()
_SATURATION = np.array(SATURATION)


class Transposed(NamedTuple):
    terms: list[str]
    """Sorted."""
    starts: Array
    postings: Array
    traits: bytes
    """One row after another."""


class _Filled(NamedTuple):
    """One zone of all rows."""

    words: list[str]
    by_piece: Ragged
    """Places in `words`."""
    piece_of: Array


_Zones = list[tuple[TermNamespace, _Filled]]


def check_size(rows: int) -> None:
    if rows > MAX_ROWS:
        raise PlanningError(f"an index holds at most {MAX_ROWS:,} endpoints; split the catalog")


def transpose(entries: Sequence[Entry]) -> Transposed:
    check_size(len(entries))
    return _one_by_one(entries) if len(entries) <= _FEW else _together(entries)


def _one_by_one(entries: Sequence[Entry]) -> Transposed:
    by_term = defaultdict(list)
    for row, entry in enumerate(entries):
        for term, weight in compute_term_weights(entry).items():
            by_term[term].append(row << WEIGHT_BITS | weight)
    terms = sorted(by_term)
    lists = [by_term[term] for term in terms]
    starts, postings = np.cumsum([0, *map(len, lists)]), np.fromiter(chain.from_iterable(lists), np.uint32)
    return Transposed(terms, starts, postings, b"".join([extract_static_features(entry.spec) for entry in entries]))


def _together(entries: Sequence[Entry]) -> Transposed:
    by_prefix, lengths = _fill_zones(entries)
    terms, sizes, postings = [], [np.zeros(1, np.intp)], []
    for prefix in sorted(by_prefix):
        found, packed = _channel(prefix, by_prefix.pop(prefix), len(entries))
        terms += found
        sizes.append(np.diff(packed.searchsorted(np.arange(len(found) + 1) << 32)))
        postings.append(packed.astype(np.uint32))
    rows = map(extract_static_features, [entry.spec for entry in entries], lengths, strict=True)
    return Transposed(terms, np.concatenate(sizes).cumsum(), np.concatenate(postings), b"".join(rows))


def _fill_zones(entries: Sequence[Entry]) -> tuple[dict[str, _Zones], Iterator[tuple[int, int]]]:
    """Each prefix's zones, and how many terms each row's name and title have."""
    strings = defaultdict[Analyzer, Numbering](numbering)
    read = [zone for source in ZONE_EXTRACTORS for zone in _read(source, entries, strings)]
    tables = {steps: _analyse(steps, list(strings.pop(steps))) for steps in list(strings)}
    by_prefix, lengths = defaultdict(list), {}
    for zone, given, piece_of in read:
        table, words = tables[zone.analyzer]
        if zone.term_mode == "bigrams":
            by_piece, words = _pairs(given, table, words)
        else:
            by_piece = given.through(table, zone.term_mode == "distinct")
        if zone.name in ("name", "title"):
            lengths[zone.name] = given.through(table).sizes[piece_of].tolist()
        for channel in zone.namespaces:
            by_prefix[channel.prefix].append((channel, _Filled(words, by_piece, piece_of)))
    return by_prefix, zip(lengths["name"], lengths["title"], strict=True)


def _read(
    source: ZoneExtractor, entries: Sequence[Entry], strings: dict[Analyzer, Numbering]
) -> list[tuple[Zone, Ragged, Array]]:
    """For each zone: the numbers of the strings that each distinct piece gives it, and each row's piece."""
    pieces = list(map(source.get_component, entries))
    keys = list(map(id, pieces))  # specs are slow to hash
    piece_of = np.fromiter(map(numbering().__getitem__, keys), np.intp, len(keys))
    collectors = [Collector(strings[zone.analyzer]) for zone in source.zones]
    for batch in _in_batches(source.extract_strings, list(dict(zip(keys, pieces, strict=True)).values())):
        for collector, given in zip(collectors, zip(*batch, strict=True), strict=True):
            collector.add(given)
    return [(zone, collector.collected(), piece_of) for zone, collector in zip(source.zones, collectors, strict=True)]


def _analyse(steps: Analyzer, strings: list[str]) -> tuple[Ragged, list[str]]:
    """Each string's terms, as places in the list of all terms."""
    tables = []
    for step in steps:
        collector = Collector(found := numbering())
        for batch in _in_batches(step, strings):
            collector.add(batch)
        tables.append(collector.collected())
        strings = list(found)
    table = tables.pop() if tables else Ragged(np.arange(len(strings), dtype=np.uint32), np.arange(len(strings) + 1))
    while tables:
        table = tables.pop().through(table)
    return table, strings


def _in_batches(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[list[Any]]:
    return (list(map(function, items[start : start + _BATCH])) for start in range(0, len(items), _BATCH))


def _pairs(given: Ragged, table: Ragged, words: list[str]) -> tuple[Ragged, list[str]]:
    values, bounds = table.picked(given.values)
    follows = np.ones(len(values) + 1, bool)
    follows[bounds] = False
    seconds = follows.nonzero()[0]
    pairs, numbers = np.unique(values[seconds - 1].astype(np.int64) << 32 | values[seconds], return_inverse=True)
    spelled = [f"{words[pair >> 32]} {words[pair & 0xFFFFFFFF]}" for pair in pairs.tolist()]
    return Ragged(numbers, seconds.searchsorted(bounds[given.bounds])).distinct(), spelled


def _channel(prefix: str, zones: _Zones, rows: int) -> tuple[list[str], Array]:
    """The terms that occur, sorted, and their postings in order, each with its term's place above it."""
    words = zones[0][1].words
    used = np.zeros(len(words), bool)
    for _, zone in zones:
        used[zone.by_piece.values] = True
    order = sorted(used.nonzero()[0].tolist(), key=words.__getitem__)
    places = np.empty(len(words), np.int64)
    places[order] = np.arange(len(order)) << (32 - WEIGHT_BITS + _RAW_BITS)
    # Pages that are never written cost no memory, so there is room for every occurrence.
    packed, size = np.empty(sum(zone.by_piece.sizes[zone.piece_of].sum() for _, zone in zones), np.int64), 0
    for start in range(0, rows, _CHUNK):
        chunk = _postings(zones, places, slice(start, min(start + _CHUNK, rows)))
        packed[size : size + len(chunk)] = chunk
        size += len(chunk)
    if rows > _CHUNK:
        packed[:size].sort()
    return [prefix + words[number] for number in order], packed[:size]


def _postings(zones: _Zones, places: Array, rows: slice) -> Array:
    """Term and posting in one sorted number each: pack every occurrence, sort, and add up equal (term, row) pairs."""
    row_numbers = np.arange(rows.start, rows.stop) << _RAW_BITS
    occurrences = []
    for channel, zone in zones:
        by_row = zone.by_piece.picked(zone.piece_of[rows])
        sizes = by_row.sizes
        occurrences.append(
            places.take(by_row.values) | (row_numbers | channel.compute_occurrence_weight(sizes)).repeat(sizes)
        )
    packed = np.concatenate(occurrences)
    del occurrences  # touching fresh memory takes longer than the arithmetic, so it is reused
    packed.sort()
    weights = packed & ((1 << _RAW_BITS) - 1)
    packed >>= _RAW_BITS
    starts = firsts(packed)
    packed, weights = packed.take(starts), np.add.reduceat(weights, starts)
    postings: Array = packed << WEIGHT_BITS | _SATURATION.take(weights, mode="clip")
    return postings
