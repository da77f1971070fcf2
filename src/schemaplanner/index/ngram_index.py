"""Find the terms that hold a piece of text, without reading a whole vocabulary."""

from collections.abc import Iterable

import numpy as np

_GRAM = 4  # characters, which make one uint32
_GRAMS_CHECKED = 12
_STRETCHES = 64  # a bit for each
_SHORTEST_STRETCH = 4096


class Substrings:
    """The terms as lines of one text, and for each hash of four characters, the stretches of the text that have it."""

    def __init__(self, terms: Iterable[str]) -> None:
        self._text = text = "\n".join(terms)
        self._stretch = max(_SHORTEST_STRETCH, len(text) // _STRETCHES + 1)
        starts = range(0, len(text), self._stretch)
        self._all = (1 << len(starts)) - 1
        table = np.zeros(len(text) // 8 | 1, np.uint64)
        grams = np.ndarray(len(text), "<u4", _low_bytes(text) + bytes(_GRAM), strides=1)
        for number, start in enumerate(starts):  # a match that starts in one stretch may end in the next
            hashes = (grams[start : start + self._stretch + _GRAMS_CHECKED] % len(table)).astype(np.intp)
            table[hashes] |= np.uint64(1 << number)
        self._table = table.data

    def holding(self, piece: str) -> list[str]:
        """The piece is letters and digits, so it never spans two lines."""
        stretches, table, codes = self._all, self._table, _low_bytes(piece)
        for start in range(min(_GRAMS_CHECKED, len(piece) - _GRAM + 1)):
            stretches &= table[int.from_bytes(codes[start : start + _GRAM], "little") % len(table)]
        text, terms, end = self._text, [], 0
        while stretches:
            start = ((stretches & -stretches).bit_length() - 1) * self._stretch
            stretches &= stretches - 1
            while (found := text.find(piece, max(start, end), start + self._stretch + len(piece))) >= 0:
                end = text.find("\n", found) % (len(text) + 1)
                terms.append(text[text.rfind("\n", 0, found) + 1 : end])
        return terms


def _low_bytes(text: str) -> bytes:
    """One for each character."""
    return text.encode("utf-32-le", "surrogatepass")[::4]
