"""Sorted texts, either in a list or read from flat arrays one at a time, so that a saved index opens at once."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class StoredTexts(Sequence[str]):
    def __init__(self, characters: Array, ends: Array) -> None:
        self.characters, self.ends = characters, ends
        self._bytes, self._ends = characters.data, ends.data

    @classmethod
    def of(cls, texts: Sequence[str]) -> StoredTexts:
        if isinstance(texts, StoredTexts):
            return texts
        encoded = [text.encode("utf-8", "surrogatepass") for text in texts]
        return cls(np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)]))

    def __len__(self) -> int:
        return len(self._ends) - 1

    @overload
    def __getitem__(self, place: int) -> str: ...
    @overload
    def __getitem__(self, place: slice) -> list[str]: ...
    def __getitem__(self, place: int | slice) -> str | list[str]:
        if isinstance(place, int):
            return self._text(self._ends[place], self._ends[place + 1])
        start, stop, _ = place.indices(len(self))
        ends = self._ends[start : stop + 1]
        if start < stop and (whole := self._text(first := ends[0], ends[-1])).isascii():  # one decoding serves all
            return [whole[left - first : right - first] for left, right in pairwise(ends)]
        return [self._text(*span) for span in pairwise(ends)]

    def _text(self, start: int, stop: int) -> str:
        return str(self._bytes[start:stop], "utf-8", "surrogatepass")


def place_of(texts: Sequence[str], text: str) -> int | None:
    place = bisect_left(texts, text)
    return place if place < len(texts) and texts[place] == text else None


def picked(texts: Sequence[str], places: Array) -> list[str]:
    first, last = (int(places.min()), int(places.max())) if len(places) else (0, 0)
    if 4 * len(places) > last - first:  # many stored texts are quicker to decode all at once
        texts, places = texts[first : last + 1], places - first
    return list(map(texts.__getitem__, places.tolist()))


def starting_with(texts: Sequence[str], prefix: str) -> slice:
    start = bisect_left(texts, prefix)
    return slice(start, bisect_left(texts, prefix[:-1] + chr(ord(prefix[-1]) + 1), start))
