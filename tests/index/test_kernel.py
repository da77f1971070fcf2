"""Ruling out blocks against plain arithmetic, on columns with so few values that bounds and scores often tie."""

import numpy as np
import pytest

from schemaplanner.index import score_vectors
from schemaplanner.index.kernel import all_scores, top_of_blocks

WIDTH = score_vectors.width_for(score_vectors.BLOCKS_FROM)


def scattered(chance, share, values):
    return (chance.integers(1, values + 1, WIDTH) * (chance.random(WIDTH) < share)).astype(np.uint16)


@pytest.mark.parametrize("seed", range(30))
def test_the_blocks_that_are_ruled_out_hold_no_hit(seed):
    chance = np.random.default_rng(seed)
    words = [scattered(chance, chance.choice([0.0002, 0.01, 0.05]), 3) for _ in range(1 + seed % 4)]
    prior, allowed = scattered(chance, 0.02, seed % 3 + 1), scattered(chance, 0.5 if seed % 2 else 1, 1)
    rare = scattered(chance, 0.002, 2)
    summed = [*map(score_vectors.dense, words), score_vectors.sparse(WIDTH, rare[rare > 0], rare.nonzero()[0])]
    operands = summed, 100, score_vectors.dense(prior), score_vectors.dense(allowed) if seed % 2 else None
    match = (sum(words) + rare) * allowed
    scores = np.where(match > 0, match + prior, 0).astype(int)
    assert (all_scores(*operands) == scores).all()
    ranked = [(row, scores[row]) for row in np.argsort(-scores, kind="stable").tolist() if scores[row]]
    for count in (0, 1, 10, 100, WIDTH):
        found, total = top_of_blocks(*operands, count, 0, [])
        assert (list(found.items()), total) == (ranked[:count], len(ranked))
        for least in range(1, 12, 2):
            found, total = top_of_blocks(*operands, count, least, [])
            assert [hit for hit in found.items() if hit[1] >= least] == [h for h in ranked[:count] if h[1] >= least]
            assert total == len(ranked)
