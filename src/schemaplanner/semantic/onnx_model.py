"""Embedding models that run on ONNX Runtime."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from schemaplanner.documents.reading import redact_url
from schemaplanner.errors import require_extra
from schemaplanner.semantic.base import MAX_TIMEOUT_SECONDS, EmbeddingError, format_cause
from schemaplanner.semantic.model_config import (
    CONFIG_FILE_PATTERNS,
    infer_directory_prefixes,
    infer_prefixes,
    read_model_config,
)

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_GRAPH_FILES = ("onnx/model.onnx", "model.onnx")
_INPUT_NAMES = {"input_ids", "attention_mask", "token_type_ids", "position_ids"}
_POOLED_OUTPUT = "sentence_embedding"  # An export of the whole Sentence Transformers pipeline has this output.


def _find_graph_file(directory: Path) -> Path | None:
    paths = [directory / name for name in _GRAPH_FILES if (directory / name).is_file()]
    return paths[0] if paths and (directory / "tokenizer.json").is_file() else None


def _download_model(name: str) -> Path:
    with require_extra("semantic"):
        from httpx2 import HTTPError
        from huggingface_hub import constants, snapshot_download
        from huggingface_hub.errors import HFValidationError
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)  # It overrides arguments.
    patterns = ["tokenizer.json", *CONFIG_FILE_PATTERNS, *(f"{file}*" for file in _GRAPH_FILES)]  # And external data.
    try:
        with suppress(OSError):  # Raised unless the local snapshot has every matching file.
            directory = Path(snapshot_download(name, allow_patterns=patterns, local_files_only=True))
            if _find_graph_file(directory):
                return directory
        return Path(snapshot_download(name, allow_patterns=patterns))
    except HFValidationError:
        raise EmbeddingError(f"the model {redact_url(name)!r} is neither a folder nor a Hugging Face name") from None
    except (OSError, HTTPError) as error:
        raise EmbeddingError(
            f"cannot download the model {name!r} ({format_cause(error)}); "
            "check the name and the network, or give a folder"
        ) from error


class OnnxModel:
    """A sentence model in ONNX form, from a directory or by its Hugging Face name (downloaded on first use).

    `pooling`, `query_prefix` and `document_prefix` override the model's configuration.
    """

    def __init__(
        self,
        name: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        threads: int = 0,
        pooling: str | Sequence[str] | None = None,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
    ) -> None:
        with require_extra("semantic", " with Python 3.14"):
            import onnxruntime
            from tokenizers import Tokenizer, Truncation
        directory = Path(name).expanduser()
        if isinstance(name, str) and not directory.is_dir():
            directory, default_prefixes = _download_model(name), infer_prefixes(name)
        else:
            default_prefixes = infer_directory_prefixes(directory)
        if (graph_path := _find_graph_file(directory)) is None:
            raise EmbeddingError(
                f"the model {str(name)!r} needs the files tokenizer.json and {' or '.join(_GRAPH_FILES)}"
            )
        self._config = config = read_model_config(directory, default_prefixes, pooling)
        self._query_prefix = config.query_prefix if query_prefix is None else query_prefix
        self._document_prefix = config.document_prefix if document_prefix is None else document_prefix
        self._truncation = Truncation(config.max_token_count)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Leave the cores free when idle.
        try:
            self._session = onnxruntime.InferenceSession(str(graph_path), options, providers=["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_file(directory / "tokenizer.json").compile()
        except Exception as error:  # ONNX Runtime's errors have no narrower base.
            raise EmbeddingError(f"cannot read the model {str(name)!r}: {format_cause(error)}") from error
        self._input_types = {
            node.name: "int32" if "int32" in node.type else "int64" for node in self._session.get_inputs()
        }
        if unknown_inputs := self._input_types.keys() - _INPUT_NAMES:
            raise EmbeddingError(f"the model {str(name)!r} needs the unsupported input {min(unknown_inputs)!r}")
        output_names = [node.name for node in self._session.get_outputs()]
        if config.extra_modules and _POOLED_OUTPUT not in output_names:
            raise EmbeddingError(
                f"the model {str(name)!r} has a {config.extra_modules[0]} module that its ONNX graph lacks; "
                f"use an export with the output {_POOLED_OUTPUT!r}, or an embeddings endpoint"
            )
        # Without a pooling file, only the graph knows the model's pooling.
        uses_graph_pooling = config.extra_modules or (_POOLED_OUTPUT in output_names and not config.pooling_modes)
        self._output_name = _POOLED_OUTPUT if uses_graph_pooling else output_names[0]
        paths = [*sorted(graph_path.parent.glob(f"{graph_path.name}*")), directory / "tokenizer.json"]
        files = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
        self.identity = repr([files, config, self._document_prefix])

    def __call__(self, texts: list[str]) -> ArrayLike:
        return self._embed_texts(self._document_prefix, texts)

    def embed_queries(self, texts: list[str]) -> ArrayLike:
        return self._embed_texts(self._query_prefix, texts)

    def _tokenize_text(self, text: str) -> list[int]:
        text = text.lower() if self._config.lowercases else text
        return list(self._tokenizer.encode(text, padding=None, truncation=self._truncation).ids)

    def _embed_texts(self, prefix: str, texts: list[str]) -> ArrayLike:
        skipped_count = 0
        if prefix and not self._config.includes_prefix:
            prefix_ids = self._tokenize_text(prefix)
            skipped_count = len(prefix_ids) - (prefix_ids[-1:] == self._tokenize_text("")[-1:])  # Not a final [SEP].
        token_ids = [self._tokenize_text(prefix + text) for text in texts]
        indexes_by_length: dict[int, list[int]] = {}
        for index, ids in enumerate(token_ids):
            indexes_by_length.setdefault(len(ids), []).append(index)
        vectors: list[Any] = [None] * len(texts)
        for length, indexes in indexes_by_length.items():  # Equal lengths need no padding, which costs as much as text.
            output = self._run_graph(np.array([token_ids[index] for index in indexes]))
            if output.ndim == 3:
                output = self._config.pool_vectors(output, min(skipped_count, length - 1))
            for index, vector in zip(indexes, output, strict=True):
                vectors[index] = vector[: self._config.dimension_limit]
        return vectors

    def _run_graph(self, input_ids: NDArray[Any]) -> NDArray[np.float32]:
        inputs: dict[str, NDArray[Any]] = {
            "input_ids": input_ids,
            "attention_mask": np.ones_like(input_ids),
            "token_type_ids": np.zeros_like(input_ids),
            "position_ids": np.broadcast_to(np.arange(input_ids.shape[1]), input_ids.shape),
        }
        feed = {name: inputs[name].astype(input_type, order="C") for name, input_type in self._input_types.items()}
        return np.asarray(self._session.run([self._output_name], feed)[0], np.float32)
