"""From the `model` argument to an embedding model."""

import os

from schemaplanner.documents.reading import is_url
from schemaplanner.semantic.base import Model
from schemaplanner.semantic.embeddings_api import EmbeddingsApi
from schemaplanner.semantic.onnx_model import OnnxModel


def open_model(model: str | os.PathLike[str] | Model) -> Model:
    """Return a callable as it is, `URL#MODEL` as an API, and anything else as an ONNX model's directory or name."""
    if callable(model):
        return model
    if isinstance(model, str) and is_url(model):
        return EmbeddingsApi(model, model.partition("#")[2])
    return OnnxModel(model)
