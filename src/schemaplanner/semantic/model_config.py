"""How a model turns text into a vector, according to the configuration files of Sentence Transformers."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from schemaplanner.semantic.base import EmbeddingError, format_cause

CONFIG_FILE_PATTERNS = (
    "modules.json",
    "*/config.json",
    "config_sentence_transformers.json",
    "sentence_bert_config.json",
)
MAX_TOKEN_COUNT = 128

# Each takes token vectors of the shape (text, token, dimension), and each token's position from 1. The order is that in
# which the boolean keys concatenate.
_POOLING_FUNCTIONS: dict[str, Callable[[NDArray[Any], NDArray[Any]], Any]] = {
    "cls": lambda vectors, positions: vectors[:, 0],
    "max": lambda vectors, positions: vectors.max(axis=1),
    "mean": lambda vectors, positions: vectors.mean(axis=1),
    "mean_sqrt_len_tokens": lambda vectors, positions: vectors.sum(axis=1) / len(positions) ** 0.5,
    "weightedmean": lambda vectors, positions: np.average(vectors, axis=1, weights=positions),
    "lasttoken": lambda vectors, positions: vectors[:, -1],
}
# E5 models state their prefixes only in their model card. The `instruct` variants need others.
_E5_NAME = re.compile(r"(?<![a-z\d])e5[-_](small|base|large)(?!.*instruct)", re.IGNORECASE)
_E5_MODEL_CARD = b'should start with "query: " or "passage: "'

_PositiveInt = Annotated[int, msgspec.Meta(gt=0)]


class _Module(Struct):
    type: str
    path: str = ""


class _PipelineConfig(Struct):
    prompts: dict[str, str | None] | None = None
    default_prompt_name: str | None = None
    truncate_dim: _PositiveInt | None = None


class _TransformerConfig(Struct):
    max_seq_length: _PositiveInt | None = None
    do_lower_case: bool = False


class ModelConfig(Struct, frozen=True):
    pooling_modes: list[str]
    """Their results are concatenated. Empty if the model names none, which means `mean`."""
    includes_prefix: bool
    """Whether the prefix's tokens take part in pooling."""
    query_prefix: str
    document_prefix: str
    max_token_count: int
    lowercases: bool
    dimension_limit: int | None
    extra_modules: list[str]
    """The modules that we do not implement, such as `Dense`."""

    def pool_vectors(self, token_vectors: NDArray[Any], start_index: int) -> NDArray[Any]:
        """Return one vector for each text in `token_vectors`, from its tokens at `start_index` and later."""
        modes, positions = self.pooling_modes or ["mean"], np.arange(start_index, token_vectors.shape[1]) + 1
        pooled = [_POOLING_FUNCTIONS[mode](token_vectors[:, start_index:], positions) for mode in modes]
        return np.concatenate(pooled, axis=1)


def infer_prefixes(model_name: str, model_card: bytes = b"") -> tuple[str, str]:
    """Return the query prefix and the document prefix of a model whose configuration has no prompts."""
    return ("query: ", "passage: ") if _E5_NAME.search(model_name) or _E5_MODEL_CARD in model_card else ("", "")


def infer_directory_prefixes(directory: Path) -> tuple[str, str]:
    """Return `infer_prefixes` for a model in `directory`, which may be an export under another name."""
    exported_name = _read_config(directory / "config.json", dict[str, Any]).get("_name_or_path")
    model_card = (directory / "README.md").read_bytes() if (directory / "README.md").is_file() else b""
    return infer_prefixes(f"{directory.absolute().name} {exported_name}", model_card)


def read_model_config(
    directory: Path, default_prefixes: tuple[str, str], pooling: str | Sequence[str] | None
) -> ModelConfig:
    """Return the configuration in `directory`. `pooling`, if given, overrides its pooling mode."""
    pooling_path, extra_modules = directory / "1_Pooling/config.json", []
    for module in _read_config(directory / "modules.json", list[_Module], b"[]"):
        class_name = module.type.rpartition(".")[2]
        if class_name == "Pooling":
            pooling_path = directory / module.path / "config.json"
            if pooling is None and not pooling_path.exists():
                raise EmbeddingError(f"modules.json lists a Pooling module, but {pooling_path} is missing")
        elif class_name not in ("Transformer", "Normalize", "Dropout"):  # Vectors are always normalized.
            extra_modules.append(class_name)
    pooling_config = _read_config(pooling_path, dict[str, Any])
    transformer = _read_config(directory / "sentence_bert_config.json", _TransformerConfig)
    pipeline = _read_config(directory / "config_sentence_transformers.json", _PipelineConfig)
    query_prefix, document_prefix = _select_prefixes(pipeline) or default_prefixes
    return ModelConfig(
        pooling_modes=_parse_pooling_modes(pooling_config if pooling is None else {"pooling_mode": pooling}),
        includes_prefix=bool(pooling_config.get("include_prompt", True)),
        query_prefix=query_prefix,
        document_prefix=document_prefix,
        max_token_count=min(transformer.max_seq_length or MAX_TOKEN_COUNT, MAX_TOKEN_COUNT),
        lowercases=transformer.do_lower_case,
        dimension_limit=pipeline.truncate_dim,
        extra_modules=extra_modules,
    )


def _read_config[Config](path: Path, config_type: type[Config], default: bytes = b"{}") -> Config:
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig") if path.exists() else default, type=config_type)
    except (OSError, ValueError) as error:
        raise EmbeddingError(f"cannot read {path}: {format_cause(error)}") from error


def _select_prefixes(pipeline: _PipelineConfig) -> tuple[str, str] | None:
    """Return the prompts of `encode_query` and `encode_document`, or None if both are empty."""
    prompts, default_name = pipeline.prompts or {}, pipeline.default_prompt_name
    if default_name is not None and default_name not in prompts:
        raise EmbeddingError(f"the model's default_prompt_name {default_name!r} is not among its prompts")
    query_prefix, document_prefix = (
        next(filter(None, map(prompts.get, [*names, default_name or ""])), "")
        for names in (["query"], ["document", "passage", "corpus"])
    )
    return (query_prefix, document_prefix) if query_prefix or document_prefix else None


def _parse_pooling_modes(config: dict[str, Any]) -> list[str]:
    if (value := config.get("pooling_mode")) is not None:
        return [
            _resolve_pooling_mode(name) for name in (value if value and isinstance(value, list | tuple) else [value])
        ]
    names = [key.removeprefix("pooling_mode_") for key in config if key.startswith("pooling_mode_") and config[key]]
    return sorted(map(_resolve_pooling_mode, names), key=list(_POOLING_FUNCTIONS).index)


def _resolve_pooling_mode(name: object) -> str:
    """Return the mode that `name` spells: `cls_token` is `cls`, and `last-token` is `lasttoken`."""

    def normalize_name(spelling: object) -> str:
        return re.sub(r"[-_]|tokens?$", "", str(spelling).lower())

    for mode in _POOLING_FUNCTIONS:
        if normalize_name(mode) == normalize_name(name):
            return mode
    raise EmbeddingError(f"the pooling mode {name!r:.80} is unknown; use one of {', '.join(_POOLING_FUNCTIONS)}")
