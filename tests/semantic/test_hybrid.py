import random
import sys
import zlib
from importlib.util import find_spec

import numpy as np
import pytest

from schemaplanner import EndpointSpec, ParameterSpec, PlanRequest, SchemaPlanner, ToolRegistry, ToolSpec
from schemaplanner.semantic import EmbeddingError, HybridPlanner, blocks, hybrid
from schemaplanner.semantic.texts import endpoint_texts

needs_onnx = pytest.mark.skipif(
    sys.version_info >= (3, 15) and not find_spec("onnxruntime"), reason="ONNX Runtime has no build for this Python"
)
TOPICS = [("forecast", "qqrain"), ("invoice", "qqowe"), ("lamp", "qqdark")]


class Topics:
    """Has one dimension for each topic, and remembers what it was asked."""

    def __init__(self, identity="topics"):
        self.identity, self.seen = identity, []

    def __call__(self, texts):
        self.seen += texts
        return [[float(any(word in text.lower() for word in topic)) for topic in TOPICS] for text in texts]


def catalog():
    city = [ParameterSpec("city", required=True)]
    return ToolRegistry(
        [
            ToolSpec("sky", endpoints=[EndpointSpec("forecast", "Get the weather forecast", city, effect="read")]),
            ToolSpec("books", endpoints=[EndpointSpec("bill", "Send an invoice to a customer", effect="write")]),
            ToolSpec("home", endpoints=[EndpointSpec("switch", "Turn a lamp on or off", effect="write")]),
        ]
    )


def planner(model=None, cache=False, registry=None, **options):
    return HybridPlanner(SchemaPlanner(registry or catalog(), **options), model or Topics(), cache=cache)


def ids(result):
    return [hit.id for hit in result.hits]


@needs_onnx
def test_the_default_model_finds_endpoints_by_meaning(tmp_path):
    real = HybridPlanner(SchemaPlanner(catalog()), cache=tmp_path)
    assert ids(real.search("will I need an umbrella"))[0] == "sky.forecast"
    assert ids(real.search("it is too dark in the bedroom"))[0] == "home.switch"
    call = real.plan("is it drizzling in Oslo").calls[0]
    assert (call.id, call.arguments) == ("sky.forecast", {"city": "Oslo"})


def test_hits_name_their_stage_and_meaning_alone_is_not_confident():
    result = planner().search("qqrain")
    assert ([(hit.id, hit.stage) for hit in result.hits], result.confident) == ([("sky.forecast", "semantic")], False)
    stages = {hit.id: hit.stage for hit in planner().search("forecast customer").hits}
    assert stages == {"sky.forecast": "both", "books.bill": "lexical"}
    assert ids(planner().search("")) == []


def test_filters_and_hidden_endpoints_hold():
    query = "qqrain qqowe qqdark"
    assert ids(planner().search(PlanRequest(query, sources=["home"]))) == ["home.switch"]
    assert ids(planner().search(PlanRequest(query, effects=["read"]))) == ["sky.forecast"]
    model = Topics()
    assert ids(planner(model, visible=lambda id: id != "books.bill").search(query)) == ["home.switch", "sky.forecast"]
    assert not any("invoice" in text for text in model.seen)


def test_preferred_endpoints_and_tools_outrank_meaning():
    request = PlanRequest("qqrain", preferred_endpoints=["books.bill"], preferred_tools=["home"])
    assert ids(planner().search(request)) == ["books.bill", "home.switch", "sky.forecast"]
    assert planner().plan(request).calls[0].named
    assert not planner().plan("qqrain").calls[0].named


def test_pages_join_up_beyond_the_pool(monkeypatch):
    monkeypatch.setattr(hybrid, "POOL", 4)
    endpoints = [EndpointSpec(f"e{n}", f"widget {'lamp' * (n % 2)} {'pad ' * n}") for n in range(12)]
    paged = planner(registry=ToolRegistry([ToolSpec("t", endpoints=endpoints)]))
    whole = paged.search("widget qqdark", 50)
    assert len(set(ids(whole))) == whole.total == 12
    assert [id for start in range(0, 12, 2) for id in ids(paged.search("widget qqdark", 2, start))] == ids(whole)


def test_an_explanation_adds_up_to_the_hit():
    explained = planner().explain("weather qqrain", "sky.forecast")
    assert sum(part.points for part in explained.parts) == explained.score
    assert (explained.score, explained.rank) == (planner().search("weather qqrain").hits[0].score, 1)


def test_only_new_texts_are_embedded_and_models_do_not_share_vectors(tmp_path):
    planner(cache=tmp_path).view()
    model, registry = Topics(), catalog()
    again = planner(model, tmp_path, registry)
    again.view()
    assert model.seen == []
    registry.register(ToolSpec("home", endpoints=[EndpointSpec("print", "Print an invoice")]), replace=True)
    assert ids(again.search("qqowe qqdark")) == ["books.bill", "home.print"]
    assert model.seen == ["Print an invoice", "home: print. Print an invoice", "qqowe qqdark"]
    other = Topics("other")
    planner(other, tmp_path).view()
    assert len(other.seen) == 6


def scattered(texts):
    """Unrelated vectors, on which the order of a sum shows."""
    return [np.random.default_rng(zlib.crc32(text.encode())).random(50) - 0.4 for text in texts]


def numbered_tool(key, count, word="widget"):
    endpoints = [EndpointSpec(f"e{n}", f"{word} {n % 5}", effect=("read", "write")[n % 2]) for n in range(count)]
    return ToolSpec(key, endpoints=endpoints)


def test_an_edited_catalog_answers_like_a_fresh_one(monkeypatch):
    monkeypatch.setattr(hybrid, "POOL", 20)
    rng, registry = random.Random(0), ToolRegistry([numbered_tool(f"t{n}", 9) for n in range(40)])
    edited, most_blocks = planner(scattered, registry=registry, visible=lambda id: "7" not in id), 0
    for _ in range(25):
        key = f"t{rng.randrange(45)}"
        registry.register(numbered_tool(key, rng.randrange(12), rng.choice(["widget", "lamp"])), replace=True)
        fresh = planner(scattered, registry=registry, visible=lambda id: "7" not in id, candidate_index=False)
        for request in ("widget 3", "qqnothing", PlanRequest("lamp", effects=["read"])):
            assert edited.search(request, 30) == fresh.search(request, 30)
        most_blocks = max(most_blocks, len(edited.view()._blocks))
    assert most_blocks > 1


def test_equal_texts_earn_equal_points_wherever_they_stand():
    tools = [ToolSpec("t", endpoints=[EndpointSpec("e" + "_" * n, "widget") for n in range(1, 24)])]
    [block] = planner(scattered, registry=ToolRegistry(tools)).view()._blocks.values()
    for asked in np.array(scattered(list("abcdefgh")), np.float32):
        assert len(set(block.points(asked, 2**30).tolist())) == 1


def test_an_edit_neither_reads_other_tools_nor_embeds_unchanged_texts(monkeypatch):
    model, registry = Topics(), ToolRegistry([numbered_tool("large", 200), numbered_tool("small", 2)])
    changing, read = planner(model, registry=registry), []
    changing.view()
    model.seen.clear()
    monkeypatch.setattr(blocks, "endpoint_texts", lambda entry: read.append(entry.id) or endpoint_texts(entry))
    registry.register(numbered_tool("small", 3), replace=True)
    changing.view()
    assert (read, model.seen) == (["small.e0", "small.e1", "small.e2"], ["widget 2", "small: e2. widget 2"])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        pytest.param("./no/such/folder", "neither a folder nor", marks=needs_onnx),
        ("http://127.0.0.1/v1", "name the model"),
        (lambda texts: [[1.0]], "one finite vector for each"),
        (lambda texts: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_an_unusable_model_is_an_error(model, message):
    with pytest.raises(EmbeddingError, match=message):
        planner(model).search("forecast")


@needs_onnx
def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(EmbeddingError, match="needs the files"):
        planner(tmp_path)
