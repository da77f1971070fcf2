"""Search by meaning as well as by words. An explicit opt-in: nothing here changes what `SchemaPlanner` returns."""

from schemaplanner.semantic.base import EmbeddingError
from schemaplanner.semantic.embeddings_api import EmbeddingsApi
from schemaplanner.semantic.hybrid import HybridPlanner
from schemaplanner.semantic.onnx_model import DEFAULT_MODEL, OnnxModel

__all__ = ["DEFAULT_MODEL", "EmbeddingError", "EmbeddingsApi", "HybridPlanner", "OnnxModel"]
