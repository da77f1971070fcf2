"""The vectors of a catalog, in blocks that outlast its changes."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from schemaplanner.index.string_table import Array
from schemaplanner.model.results import Entry, Hit
from schemaplanner.semantic.base import EmbeddingError
from schemaplanner.semantic.texts import endpoint_texts
from schemaplanner.semantic.vectors import Vectors, VectorStore, unit


class Block:
    """A row for each of `ids`. Only the rows in `entries`, of which there must be some, are embedded."""

    def __init__(
        self, ids: Sequence[str], entries: Mapping[int, Entry], store: VectorStore, earlier: Collection[Block]
    ) -> None:
        self._ids = ids  # views find the block by their identity, which must not be reused while it lives
        self._entries = entries
        self.rows = {entry.id: row for row, entry in entries.items()}
        texts = list(map(endpoint_texts, entries.values()))
        self._row_with = dict(zip(texts, entries, strict=True))
        known: dict[tuple[str, str], Vectors] = {
            pair: block._matrix[block._row_with[pair]]
            for block in earlier
            for pair in block._row_with.keys() & self._row_with.keys()
        }
        new = [pair for pair in self._row_with if pair not in known]
        vectors = store.get_vectors([text for pair in new for text in pair])
        lengths = {*map(len, vectors.values()), *(block._matrix.shape[1] for block in earlier)}
        if len(lengths) > 1:
            raise _changed_model()
        known |= {(full, short): unit(vectors[full] + vectors[short]) for full, short in new}
        self._matrix: Vectors = np.zeros((len(ids), lengths.pop()), np.float32)
        for row, pair in zip(entries, texts, strict=True):
            self._matrix[row] = known[pair]

    def points(self, asked: Vectors, scale: int) -> Array:
        """For each row, its cosine times `scale`, and never less than 0."""
        if len(asked) != self._matrix.shape[1]:
            raise _changed_model()
        # A matrix product would round a row by its place, and so an edited catalog unlike a fresh one.
        points: Array = np.rint(np.maximum(np.vecdot(self._matrix, asked), 0) * scale).astype(np.int64)
        return points

    def best(self, points: Array, count: int) -> list[Hit]:
        """Of the rows with any points. Equal ones are taken in id order."""
        least = np.partition(points, -count).item(-count) if len(points) > count else 0
        rows = (points >= max(least, 1)).nonzero()[0]
        rows = rows[np.argsort(-points[rows], kind="stable")[:count]]
        return [Hit(self._entries[row], points.item(row)) for row in rows.tolist()]


def _changed_model() -> EmbeddingError:
    return EmbeddingError("the model's vectors changed in length; delete its cache, or give it a new identity")
