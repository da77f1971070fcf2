"""`OnnxModel` on a real ONNX graph that looks each token up in a table."""

import json
from pathlib import Path

import numpy as np
import pytest

from schemaplanner import EndpointSpec, SchemaPlanner, ToolRegistry, ToolSpec
from schemaplanner.semantic import EmbeddingError, HybridPlanner, OnnxModel
from schemaplanner.semantic.base import MAX_TIMEOUT_SECONDS
from schemaplanner.semantic.model_config import infer_directory_prefixes

pytest.importorskip("onnxruntime", reason="ONNX Runtime has no build for this Python")

TOKEN_VECTORS = {
    "[UNK]": [0, 0],
    "[CLS]": [1, 0],
    "[SEP]": [0, 1],
    "a": [7, -2],
    "b": [0, 5],
    "query": [100, 0],
    "passage": [0, 100],
    ":": [0, 0],
}
POOLING_FILE, PIPELINE_FILE = "1_Pooling/config.json", "config_sentence_transformers.json"
POOLED_VECTORS = {  # Of "[CLS] a b [SEP]".
    "cls": [1, 0],
    "max": [7, 5],
    "mean": [2, 1],
    "mean_sqrt_len_tokens": [4, 2],
    "weightedmean": [1.5, 1.5],
    "lasttoken": [0, 1],
}


def encode_varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + encode_varint(number >> 7)


def encode_message(*fields):
    """Return Protocol Buffers for pairs of a field number and an int, str or bytes."""
    message = b""
    for number, value in fields:
        if isinstance(value, int):
            message += encode_varint(number << 3) + encode_varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            message += encode_varint(number << 3 | 2) + encode_varint(len(data)) + data
    return message


def encode_graph(extra_inputs, has_pooled_output):
    """Return an ONNX model. Its optional output `sentence_embedding` is the minimum of the token vectors."""

    def encode_value_info(name, element_type):
        return encode_message((1, name), (2, encode_message((1, encode_message((1, element_type))))))

    table = np.array(list(TOKEN_VECTORS.values()), "<f4")
    fields = [
        (1, encode_message((1, "table"), (1, "input_ids"), (2, "tokens"), (4, "Gather"))),
        (2, "graph"),
        (5, encode_message((1, len(table)), (1, 2), (2, 1), (8, "table"), (9, table.tobytes()))),
        (11, encode_value_info("input_ids", 7)),
        *((11, encode_value_info(name, 6)) for name in extra_inputs),
        (12, encode_value_info("tokens", 1)),
    ]
    if has_pooled_output:
        axes, keepdims = encode_message((1, "axes"), (8, 1), (20, 7)), encode_message((1, "keepdims"), (3, 0), (20, 2))
        node = encode_message((1, "tokens"), (2, "sentence_embedding"), (4, "ReduceMin"), (5, axes), (5, keepdims))
        fields += (1, node), (12, encode_value_info("sentence_embedding", 1))
    return encode_message((1, 8), (7, encode_message(*fields)), (8, encode_message((2, 13))))


@pytest.fixture
def write_model(tmp_path):
    def write(files=(), name="model", extra_inputs=(), has_pooled_output=False):
        tokenizer = {
            "version": "1.0",
            "added_tokens": [],
            "pre_tokenizer": {"type": "Whitespace"},
            "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
            "model": {
                "type": "WordLevel",
                "unk_token": "[UNK]",
                "vocab": {token: index for index, token in enumerate(TOKEN_VECTORS)},
            },
        }
        for file_name, content in {"tokenizer.json": tokenizer, **dict(files)}.items():
            (tmp_path / name / file_name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / file_name).write_text(content if isinstance(content, str) else json.dumps(content))
        (tmp_path / name / "model.onnx").write_bytes(encode_graph(extra_inputs, has_pooled_output))
        return tmp_path / name

    return write


def embed_document(directory, text="a b", **options):
    return OnnxModel(directory, **options)([text, "a"])[0].tolist()


def list_modules(*types):
    return [
        {"type": f"sentence_transformers.models.{name}", "path": f"{index}_{name}"} for index, name in enumerate(types)
    ]


@pytest.mark.parametrize(
    ("config", "expected_modes"),
    [
        *(({"pooling_mode": mode}, [mode]) for mode in POOLED_VECTORS),
        ({"pooling_mode": "last-token"}, ["lasttoken"]),
        ({"pooling_mode": "mean_sqrt_len"}, ["mean_sqrt_len_tokens"]),
        ({"pooling_mode": ["mean", "cls"]}, ["mean", "cls"]),
        ({"pooling_mode": "cls", "pooling_mode_mean_tokens": True}, ["cls"]),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, ["cls"]),
        ({"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True}, ["max", "mean"]),
        ({"pooling_mode_mean_sqrt_len_tokens": True}, ["mean_sqrt_len_tokens"]),
        ({"pooling_mode_weightedmean_tokens": True}, ["weightedmean"]),
        ({"pooling_mode_lasttoken": True}, ["lasttoken"]),
        ({}, ["mean"]),
    ],
)
def test_pooling_follows_config(write_model, config, expected_modes):
    expected = [value for mode in expected_modes for value in POOLED_VECTORS[mode]]
    assert embed_document(write_model({POOLING_FILE: config})) == expected


def test_modules_file_locates_pooling_and_argument_overrides_it(write_model):
    modules = list_modules("Transformer", "Dropout", "Pooling", "Normalize")
    directory = write_model({"modules.json": modules, "2_Pooling/config.json": {"pooling_mode": "max"}})
    assert (embed_document(directory), embed_document(directory, pooling="cls")) == ([7, 5], [1, 0])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({POOLING_FILE: {"pooling_mode": "attention"}}, "pooling mode 'attention' is unknown"),
        ({POOLING_FILE: {"pooling_mode_attention": True}}, "pooling mode 'attention' is unknown"),
        ({POOLING_FILE: {"pooling_mode": []}}, r"pooling mode \[\] is unknown"),
        ({POOLING_FILE: "[]"}, "cannot read .*config.json"),
        ({PIPELINE_FILE: "{"}, f"cannot read .*{PIPELINE_FILE}"),
        ({PIPELINE_FILE: {"default_prompt_name": "x"}}, "default_prompt_name 'x' is not among"),
        ({"modules.json": list_modules("Transformer", "Pooling")}, "1_Pooling/config.json is missing"),
        ({"modules.json": list_modules("Transformer", "Pooling", "Dense"), POOLING_FILE: {}}, "has a Dense module"),
    ],
)
def test_unsupported_config_raises(write_model, files, message):
    with pytest.raises(EmbeddingError, match=message):
        OnnxModel(write_model(files))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, [0, -2]),
        (
            {"modules.json": list_modules("Transformer", "Pooling", "Dense"), POOLING_FILE: {"pooling_mode": "max"}},
            [0, -2],
        ),
        ({POOLING_FILE: {"pooling_mode": "max"}}, [7, 5]),
    ],
)
def test_pooled_graph_output_replaces_missing_modules(write_model, files, expected):
    assert embed_document(write_model(files, has_pooled_output=True)) == expected


def test_graph_inputs_are_supplied_or_refused(write_model):
    assert embed_document(write_model(extra_inputs=["attention_mask", "position_ids"])) == [2, 1]
    with pytest.raises(EmbeddingError, match="unsupported input 'past_key_values'"):
        OnnxModel(write_model(extra_inputs=["past_key_values"]))


def test_length_case_and_dimension_follow_config(write_model):
    transformer = {"max_seq_length": 4, "do_lower_case": True}
    directory = write_model({"sentence_bert_config.json": transformer, PIPELINE_FILE: {"truncate_dim": 1}})
    assert embed_document(directory, "A B query") == [2]


@pytest.mark.parametrize(
    ("name", "files", "expected_query", "expected_document"),
    [
        ("model", {}, [7, 1], [7, 1]),
        ("model", {PIPELINE_FILE: {"prompts": {"query": "query: ", "document": "passage: "}}}, [100, 1], [7, 100]),
        ("model", {PIPELINE_FILE: {"prompts": {"document": "", "passage": "b "}}}, [7, 1], [7, 5]),
        ("model", {PIPELINE_FILE: {"prompts": {"any": "b "}, "default_prompt_name": "any"}}, [7, 5], [7, 5]),
        ("e5-small-v2", {PIPELINE_FILE: {"prompts": {"query": "b "}}}, [7, 5], [7, 1]),
        ("e5-small-v2", {PIPELINE_FILE: {"prompts": {"query": "", "document": ""}}}, [100, 1], [7, 100]),
        ("model", {"config.json": {"_name_or_path": "intfloat/multilingual-e5-base"}}, [100, 1], [7, 100]),
        ("bge5-small", {}, [7, 1], [7, 1]),
    ],
)
def test_prefixes_follow_config(write_model, name, files, expected_query, expected_document):
    model = OnnxModel(write_model({POOLING_FILE: {"pooling_mode": "max"}, **files}, name))
    assert (model.embed_queries(["a"])[0].tolist(), model(["a"])[0].tolist()) == (expected_query, expected_document)


def test_real_e5_files_give_prefixes_under_any_directory_name(monkeypatch):
    from huggingface_hub import constants, snapshot_download

    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS))
    directory = Path(snapshot_download("intfloat/e5-small-v2", allow_patterns=["README.md", "config.json"]))
    assert infer_directory_prefixes(directory) == ("query: ", "passage: ")


@pytest.mark.parametrize(("mode", "expected"), [("mean", [7 / 3, 4 / 3]), ("weightedmean", [28 / 15, 23 / 15])])
def test_prefix_is_excluded_from_pooling(write_model, mode, expected):
    directory = write_model({POOLING_FILE: {"pooling_mode": mode, "include_prompt": False}})
    assert embed_document(directory, document_prefix="passage: ") == pytest.approx(expected)


def test_config_change_invalidates_cached_vectors(write_model, tmp_path):
    def get_score(cache):
        registry = ToolRegistry([ToolSpec("t", endpoints=[EndpointSpec("e", "a b")])])
        return HybridPlanner(SchemaPlanner(registry), directory, cache=cache).search("b").hits[0].score

    directory, scores = write_model({POOLING_FILE: {}}), set()
    for file_name, config in [
        (POOLING_FILE, {"pooling_mode": "mean"}),
        (POOLING_FILE, {"pooling_mode": "max"}),
        (PIPELINE_FILE, {"prompts": {"document": "passage: "}}),
        (PIPELINE_FILE, {"prompts": {"document": "passage: ", "query": "query: "}}),
        (POOLING_FILE, {"pooling_mode": "max", "include_prompt": False}),
    ]:
        (directory / file_name).write_text(json.dumps(config))
        scores.add(score := get_score(tmp_path / "cache"))
        assert score == get_score(False)
    assert len(scores) == 5
