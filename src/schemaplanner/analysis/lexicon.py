"""The catalog-independent weights and expansions of English stems. scripts/derive_lexicon.py generates the data."""

from collections.abc import Sequence
from functools import cache, cached_property
from itertools import count
from pathlib import Path

import msgspec
import numpy as np

LEXICON_PATH = Path(__file__).with_name("lexicon.bin")
DEFAULT_STEM_WEIGHT = 128
"""The weight of a stem of average informativeness."""


class LexiconData(msgspec.Struct, forbid_unknown_fields=True):
    """The content of `LEXICON_PATH`. A stem id is an index into the lines of `stems`."""

    stems: str
    """One per line. Phrases of two stems come last."""
    weights: bytes
    offsets: bytes = msgspec.field(name="starts")
    """Stem s has the expansions `offsets[2s]:offsets[2s + 2]`, best first. Its synonyms end at `offsets[2s + 1]`."""
    targets: bytes
    strengths: bytes
    subwords: str = msgspec.field(name="pieces")
    """The words into which an unknown compound may be split, one per line."""
    compounds: dict[str, int]
    """The split offset of each known word that is also written as two words."""


class Lexicon:
    def __init__(self, data: LexiconData) -> None:
        self._data = data
        self.stems = data.stems.split("\n")
        self._stem_ids = dict(zip(self.stems, count()))
        self.get_stem_id = self._stem_ids.get
        self._offsets = np.frombuffer(data.offsets, "<u4").astype(np.uint32, copy=False).data
        self._targets = np.frombuffer(data.targets, "<u2").astype(np.uint16, copy=False).data

    def __contains__(self, stem: str) -> bool:
        return stem in self._stem_ids

    def get_weight(self, stem: str) -> int:
        """Return how informative `stem` is in general text: low for `information`, high for `invoice`."""
        stem_id = self._stem_ids.get(stem)
        return DEFAULT_STEM_WEIGHT if stem_id is None else self._data.weights[stem_id]

    def get_expansions(self, stem: str, max_count: int) -> tuple[Sequence[int], bytes, int]:
        """Return the ids of the stems related to `stem`, their strengths out of 256, and the number of synonyms.

        All synonyms are returned, and come first. Weaker expansions follow, up to a total of `max_count`.
        """
        stem_id = self._stem_ids.get(stem)
        start, synonyms_end, end = (0, 0, 0) if stem_id is None else self._offsets[2 * stem_id : 2 * stem_id + 3]
        end = max(synonyms_end, min(end, start + max_count))
        return self._targets[start:end], self._data.strengths[start:end], synonyms_end - start

    def split_compound(self, word: str, stem: str) -> list[str]:
        """Return the subwords of `word`, whose stem is `stem`, or [] if it is no compound: `eventhubs` has two."""
        if stem in self._stem_ids:
            offset = self._data.compounds.get(word)
            return [word[:offset], word[offset:]] if offset else []
        return self._segment_word(word, 3) if 6 <= len(word) <= 40 else []

    def _segment_word(self, word: str, max_count: int) -> list[str]:
        """Split `word` into the fewest subwords, at most `max_count`, preferring a longer first one."""
        subwords = self._subwords
        if word in subwords:
            return [word]
        segmentations = [
            [word[:end], *remainder]
            for end in (range(len(word) - 3, 2, -1) if max_count > 1 else ())
            if word[:end] in subwords and (remainder := self._segment_word(word[end:], max_count - 1))
        ]
        return min(segmentations, key=len, default=[])

    @cached_property
    def phrases(self) -> dict[str, set[str]]:
        """The second stems of the phrases, by first stem."""
        second_stems: dict[str, set[str]] = {}
        for first, _, second in (phrase.partition(" ") for phrase in self.stems if " " in phrase):
            second_stems.setdefault(first, set()).add(second)
        return second_stems

    @cached_property
    def _subwords(self) -> frozenset[str]:
        return frozenset(self._data.subwords.split("\n"))


@cache
def load_lexicon() -> Lexicon:
    return Lexicon(msgspec.msgpack.decode(LEXICON_PATH.read_bytes(), type=LexiconData))
