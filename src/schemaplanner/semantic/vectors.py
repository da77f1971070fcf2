"""Unit vectors for texts, kept on disk by model and content."""

import hashlib
import logging
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from itertools import batched
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from schemaplanner.errors import SchemaPlannerError
from schemaplanner.semantic.base import EmbeddingError, Model, format_cause

Vectors = NDArray[np.float32]

_BATCH_SIZE = 256
_CHECKSUM_BYTES = 8
_DAMAGE_CODES = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR}


def embed(model: Model, texts: list[str]) -> Vectors:
    """One row of length 1 for each text, or of zeros if that is what the model gives."""
    try:
        vectors = np.array(model([text.encode(errors="replace").decode() for text in texts]), np.float32)
    except SchemaPlannerError:
        raise
    except Exception as error:  # the model may be any callable
        raise EmbeddingError(f"the embedding model failed: {type(error).__name__}: {format_cause(error)}") from error
    if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
        raise EmbeddingError(
            f"the embedding model must give one finite vector for each of {len(texts)} texts; it gave the shape"
            f" {vectors.shape}"
        )
    return unit(vectors)


def embed_query(model: Model, text: str) -> Vectors:
    """Return the unit vector of a request."""
    vector: Vectors = embed(getattr(model, "embed_queries", model), [text])[0]
    return vector


def unit(vectors: Vectors) -> Vectors:
    vectors /= np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return vectors


def _hash_text(text: str, key: bytes = b"") -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16, key=key).digest()


class VectorStore:
    """Embeds each text once. One SQLite file for each model lets processes share the work, and resume it.

    A row's digest covers the model's identity, and its vector ends in a checksum, so a file that was damaged or
    overwritten with another model's can only cause misses.
    """

    def __init__(self, model: Model, directory: Path | None) -> None:
        self._model = model
        identity = getattr(model, "identity", None)  # Without one, two callables could not be told apart.
        self._model_digest = _hash_text(str(identity))
        self._path = directory / f"{self._model_digest.hex()}.db" if directory and identity else None

    def get_vectors(self, texts: Sequence[str]) -> dict[str, Vectors]:
        """Return the unit vector of each of `texts`, and embed those that are not cached."""
        digests = {text: _hash_text(text, self._model_digest) for text in texts}
        vectors: dict[str, Vectors] = {}
        for batch in batched(digests, _BATCH_SIZE, strict=False):
            marks = ", ".join("?" * len(batch))
            sql = f"SELECT CAST(digest AS BLOB), CAST(vector AS BLOB) FROM vectors WHERE digest IN ({marks})"
            blobs = dict(self._execute(sql, [digests[text] for text in batch]))
            for text in batch:
                blob = blobs.get(digests[text]) or b""
                if blob == _append_checksum(data := blob[:-_CHECKSUM_BYTES], digests[text]):
                    vectors[text] = np.frombuffer(data, "<f4")
        missing_texts = sorted(digests.keys() - vectors.keys(), key=lambda text: (len(text), text))
        for batch in batched(missing_texts, _BATCH_SIZE, strict=False):
            values: list[bytes] = []
            for text, vector in zip(batch, embed(self._model, list(batch)), strict=True):
                vectors[text] = vector
                values += digests[text], _append_checksum(vector.astype("<f4").tobytes(), digests[text])
            self._execute(f"INSERT OR REPLACE INTO vectors VALUES {', '.join(['(?, ?)'] * len(batch))}", values)
        return vectors

    def _execute(self, sql: str, values: Sequence[bytes]) -> list[tuple[bytes, bytes]]:
        """Run one statement on a new connection, as the file may have been replaced. A damaged file is deleted."""
        if self._path is None:
            return []
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with closing(sqlite3.connect(self._path, timeout=60, autocommit=True)) as database:
                    database.execute(
                        "CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB NOT NULL)"
                    )
                    return database.execute(sql, values).fetchall()
            except (sqlite3.Error, UnicodeDecodeError) as error:  # The latter if SQLite's message quotes the damage.
                if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF not in _DAMAGE_CODES:
                    raise
            logging.getLogger("schemaplanner").warning("the embedding cache %s is damaged; rebuilding it", self._path)
            self._path.unlink(missing_ok=True)
            return []
        except (OSError, sqlite3.Error) as error:
            raise EmbeddingError(
                f"cannot use the embedding cache {self._path} ({format_cause(error)}); "
                "delete it, or choose another folder"
            ) from error


def _append_checksum(data: bytes, digest: bytes) -> bytes:
    return data + xxh3_64_digest(digest + data)
