"""A damaged or overwritten vector cache never changes a vector."""

import random
import shutil

import pytest

from schemaplanner.semantic import EmbeddingError
from schemaplanner.semantic.vectors import VectorStore

TEXTS = ["x" * length for length in range(1, 40)]


class LengthModel:
    def __init__(self, offset):
        self.offset, self.identity, self.text_count = offset, f"length {offset}", 0

    def __call__(self, texts):
        self.text_count += len(texts)
        return [[len(text), self.offset, 1] for text in texts]


def get_vectors(model, directory):
    return {text: vector.tolist() for text, vector in VectorStore(model, directory).get_vectors(TEXTS).items()}


def create_cache_file(model, directory):
    get_vectors(model, directory)
    [path] = directory.iterdir()
    return path


@pytest.mark.parametrize("content", ["other model", "junk", "truncated", "empty"])
def test_overwritten_cache_is_rebuilt(tmp_path, content):
    path = create_cache_file(LengthModel(1), tmp_path / "cache")
    if content == "other model":
        shutil.copy(create_cache_file(LengthModel(2), tmp_path / "other"), path)
    else:
        path.write_bytes({"junk": b"junk" * 100, "truncated": path.read_bytes()[:5000], "empty": b""}[content])
    model, expected = LengthModel(1), get_vectors(LengthModel(1), None)
    assert get_vectors(model, path.parent) == get_vectors(model, path.parent) == expected
    assert model.text_count == len(TEXTS)


def test_fuzzed_cache_gives_original_vectors(tmp_path):
    path, random_generator = create_cache_file(LengthModel(1), tmp_path), random.Random(0)
    content, model, expected = path.read_bytes(), LengthModel(1), get_vectors(LengthModel(1), None)
    for offset in random_generator.sample([offset for offset, byte in enumerate(content) if byte], 300):
        path.write_bytes(content[:offset] + random_generator.randbytes(1) + content[offset + 1 :])
        assert get_vectors(model, tmp_path) == expected
    assert model.text_count > 100


def test_unusable_cache_directory_raises(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(EmbeddingError, match="cannot use the embedding cache"):
        get_vectors(LengthModel(1), tmp_path / "file")
