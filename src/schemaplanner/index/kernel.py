"""The sum of a request's columns, and its top, in as few NumPy calls as possible."""

from bisect import bisect_left
from collections.abc import Sequence
from operator import index

import numpy as np

from schemaplanner.index.score_vectors import (
    BLOCK,
    INT64,
    LANES,
    MEMBERS,
    NARROW,
    UINT16,
    Column,
    kind_for,
    points_by_row,
)
from schemaplanner.index.string_table import Array

Ranked = dict[int, int]
"""Scores by row, the highest first and equal ones in the order of their rows."""

_SORT_FROM = 64  # hits
_LANES_PER_COLUMN = 14
_zeros, _add, _or, _count = np.zeros, np.add, np.bitwise_or, np.count_nonzero


def all_scores(columns: Sequence[Column], most: int, prior: Column, mask: Column | None) -> Array:
    """Where the columns' sum is positive and the mask is 1, that sum plus the prior. None exceeds `most`."""
    priors = points_by_row(prior)
    match = _add_up([Column(points_by_row(c), c.most) if c.rows is None else c for c in columns], most, len(priors))
    if mask:
        match *= points_by_row(mask)
    scores: Array = match + priors * (match != 0)
    return scores


def top_of_rows(
    columns: Sequence[Column],
    most: int,
    prior: Column,
    mask: Column | None,
    count: int,
    least: int,
    ties_from: list[int],
) -> tuple[Ranked, int]:
    """The best `count` of those scores, though any below `least` may be left out, and how many are positive.

    From each row in `ties_from` on, at least the first `count` rows that tie with the last hit are given too.
    """
    match = _add_up(columns, most, len(prior.points))
    if mask:
        match *= mask.points
    total = index(_count(match))
    return _best(match, prior.points, prior.most, count if count < total else total, least, ties_from), total


def top_of_blocks(
    columns: Sequence[Column],
    most: int,
    prior: Column,
    mask: Column | None,
    count: int,
    least: int,
    ties_from: list[int],
) -> tuple[Ranked, int]:
    """The same for a large catalog: it adds up only the blocks whose bound reaches the last hit's score."""
    kind = kind_for(most)
    bounds, members = prior.bounds.astype(kind), _zeros(len(prior.bounds), MEMBERS)
    dense, scattered = [], None
    for column in columns:
        if column.rows is None:
            _add(bounds, column.bounds, bounds)
            _or(members, column.members, members)
            dense.append(column)
        else:
            bounds[column.places] += column.bounds
            _or.at(members, column.places, column.members)
            if scattered is None:
                scattered = _zeros(len(bounds) * BLOCK, kind)
            scattered[column.rows] += column.points
    if mask:
        members &= mask.members
        bounds *= mask.bounds
    total = index(_add.reduce(np.bitwise_count(members.view(np.uint64))))
    count = min(count, total)
    if not count:
        return {}, total
    # A first guess at the score to reach. Each lane's maximum is some block's bound, so this leaves enough blocks.
    lanes = np.maximum.reduce(bounds.reshape(-1, LANES)).astype(np.int64)
    lanes.sort()
    floor = lanes.item(-min(LANES * 3 // 4, _LANES_PER_COLUMN * len(columns)))
    floor = max(floor, least, 1)
    blocks = (bounds >= floor).nonzero()[0]
    while True:
        scores = (
            _zeros((len(blocks), BLOCK), kind) if scattered is None else scattered.reshape(-1, BLOCK).take(blocks, 0)
        )
        for column in dense:
            _add(scores, column.points.take(column.places.take(blocks), 0), scores)
        if mask:
            scores *= mask.points.take(mask.places.take(blocks), 0)
        priors = prior.points.take(prior.places.take(blocks), 0).ravel()
        later = ties_from and [BLOCK * bisect_left(blocks.data, row // BLOCK) for row in ties_from]
        found = _best(scores.ravel(), priors, prior.most, min(count, index(_count(scores))), least, later)
        # With too few hits, every block that reaches `least` has to be read.
        reached = min(found.values()) if len(found) >= count else least
        if reached >= floor:
            numbers = blocks.data
            return {numbers[row // BLOCK] * BLOCK + row % BLOCK: score for row, score in found.items()}, total
        floor = reached
        blocks = ((bounds >= floor) & (members != 0)).nonzero()[0]


def _add_up(columns: Sequence[Column], most: int, width: int) -> Array:
    match: Array = _zeros(width, UINT16 if most < NARROW else INT64)
    for column in columns:
        if column.rows is None:
            _add(match, column.points, match)
        else:
            match[column.rows] += column.points
    return match


def _best(scores: Array, priors: Array, highest_prior: int, count: int, least: int, ties_from: list[int]) -> Ranked:
    """From the rows' matches, which it spoils. At least `count` of them must be positive."""
    found: Ranked = {}
    _add(scores, priors, scores)
    if least:
        count = min(count, index(_count(scores >= least)))
    if not count:
        return found
    last = 0
    if count < _SORT_FROM:
        # `argmax` is the cheapest call there is, and it takes the first of equals, so a few hits need no sort.
        cells, argmax = scores.data, scores.argmax
        for _ in range(count):
            row = index(argmax())
            found[row] = last = cells[row]
            cells[row] = 0
    if last <= highest_prior:  # a prior alone is no score, but it seldom gets this far
        scores[list(found)] = list(found.values())
        scores *= scores != priors
        rows = scores.nonzero()[0]
        rows = rows.take((~scores.take(rows)).argsort(kind="stable")[:count])
        found, last = dict(zip(rows.tolist(), scores.take(rows).tolist(), strict=True)), scores.item(rows[-1])
    if ties_from and len(later := scores[ties_from[0] :]) and later.item(later.argmax()) >= last:
        for start in ties_from:  # which may be up to a block early
            found |= dict.fromkeys(((scores[start:] == last).nonzero()[0][: count + BLOCK] + start).tolist(), last)
    return found
