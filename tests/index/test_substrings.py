import random

import pytest

from schemaplanner.index.ngram_index import Substrings


@pytest.mark.parametrize("count", [0, 1, 300, 3000, 30_000])
@pytest.mark.parametrize("letters", ["ab", "abcdefghijklmnop", "aš\u0161\u0261温度\ud800"])
def test_it_finds_what_a_scan_finds(count, letters):
    chance = random.Random(count)
    terms = ["".join(chance.choices(letters, k=chance.randint(1, 30))) for _ in range(count)]
    found = Substrings(terms)
    for _ in range(20):
        term = chance.choice(terms) if terms else "abcde"
        start = chance.randrange(len(term))
        for piece in (term[start : start + chance.randint(1, 20)], term + "z"):
            assert found.holding(piece) == [term for term in terms if piece in term]


@pytest.mark.parametrize("before", range(4070, 4100))
def test_a_piece_that_crosses_from_one_stretch_into_the_next_is_found_once(before):
    term = "thermalconductivityvalue"
    assert Substrings(["x" * before, term, "y" * 5000]).holding(term[2:]) == [term]
