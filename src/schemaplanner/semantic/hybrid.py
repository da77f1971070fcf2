"""A planner that adds similarity of meaning to the lexical score."""

import os
import threading
from collections.abc import KeysView, Mapping
from math import isqrt
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from schemaplanner.index.segment_group import best
from schemaplanner.model.entries import EntrySequence
from schemaplanner.model.results import Entry, Explanation, Hit, Plan, PlanRequest, ScorePart, SearchResult
from schemaplanner.planning.planner import SchemaPlanner
from schemaplanner.ranking.weights import BASE_PRIOR, PINNED_BOOST
from schemaplanner.search.snapshot import CatalogSnapshot, as_request
from schemaplanner.semantic.base import Model
from schemaplanner.semantic.blocks import Block
from schemaplanner.semantic.models import open_model
from schemaplanner.semantic.onnx_model import DEFAULT_MODEL
from schemaplanner.semantic.texts import request_text
from schemaplanner.semantic.vectors import VectorStore, embed_query

SEMANTIC_WEIGHT = 30
"""A cosine of 1 is worth this times the root of the best lexical score: the better words match, the more they count."""
POOL = 200
"""How many endpoints each stage puts forward. It does not depend on the page, so that pages never overlap."""
_SPARE_HITS = 9  # a plan passes over hits that add nothing to its earlier calls


class HybridView:
    """One version of a catalog, with a vector for each visible endpoint."""

    def __init__(self, lexical: CatalogSnapshot, model: Model, store: VectorStore, earlier: HybridView | None) -> None:
        self.lexical, self.version, self._model = lexical, lexical.version, model
        self.entry, self.entries, self.sources = lexical.entry, lexical.entries, lexical.sources
        self._size = 0
        self._blocks: dict[int, Block] = {}  # by the identity of their ids
        before = earlier._blocks if earlier else {}
        for ids, present in lexical.runs():
            if not (size := int(np.count_nonzero(present))):
                continue
            self._size += size
            if (block := before.get(id(ids))) is None:
                entries = {row: lexical.entry(ids[row]) for row in present.nonzero()[0].tolist()}
                block = Block(ids, entries, store, (before | self._blocks).values())
            self._blocks[id(ids)] = block

    def _ranked(self, request: PlanRequest, depth: int) -> tuple[SearchResult, dict[str, int]]:
        """The first `depth` hits or more, and the points that meaning gave to each."""
        text = request_text(request)
        if not text or not self._size:
            return self.lexical.search(request, max(depth, 1)), {}
        everything = depth > POOL or request.preferred_tools or len(request.preferred_endpoints) > POOL
        lexical = self.lexical.search(request, self._size if everything else POOL)
        size = max(POOL, sum(hit.score >= PINNED_BOOST for hit in lexical.hits))
        pool = {hit.id: hit for hit in lexical.hits[:size]}
        top = max([BASE_PRIOR, *(hit.score % PINNED_BOOST for hit in pool.values())])
        near, meaning = self._by_meaning(request, text, SEMANTIC_WEIGHT * isqrt(top), pool.keys())
        hits = [
            Hit(hit.entry, hit.score + meaning[name], "both" if name in near else "lexical")
            for name, hit in pool.items()
        ]
        hits += [Hit(hit.entry, hit.score, "semantic") for name, hit in near.items() if name not in pool]
        hits = best(hits, len(hits))
        hits += [Hit(hit.entry, 1) for hit in lexical.hits[size:] if hit.id not in meaning]
        total = max(lexical.total, len(hits))  # a lower bound, until a page lies beyond the pool
        confident = lexical.confident and bool(hits) and hits[0].stage != "semantic"
        return replace(lexical, hits=hits, total=total, confident=confident), meaning

    def _by_meaning(
        self, request: PlanRequest, text: str, scale: int, pool: KeysView[str]
    ) -> tuple[dict[str, Hit], dict[str, int]]:
        """The nearest endpoints, and the points of those and of the pool."""
        asked, nearest, meaning = embed_query(self._model, text), list[Hit](), dict.fromkeys(pool, 0)
        for ids, allowed in self.lexical.runs(request):
            if allowed.any():
                block = self._blocks[id(ids)]
                points = block.points(asked, scale) * allowed
                nearest += block.best(points, POOL)
                for name in pool & block.rows.keys():
                    meaning[name] += points.item(block.rows[name])  # a retired namesake adds nothing
        near = {hit.id: hit for hit in best(nearest, POOL)}
        return near, meaning | {name: hit.score for name, hit in near.items()}

    def search(self, request: PlanRequest | str, k: int = 10, offset: int = 0) -> SearchResult:
        request = as_request(request)
        if not (isinstance(k, int) and isinstance(offset, int)) or k < 0 or offset < 0:
            return self.lexical.search(request, k, offset)  # it words the error
        result, _ = self._ranked(request, offset + k)
        return replace(result, hits=result.hits[offset : offset + k])

    def plan(self, request: PlanRequest | str) -> Plan:
        request = as_request(request)
        return self.lexical.plan_hits(request, self.search(request, request.max_calls + _SPARE_HITS))

    def explain(self, request: PlanRequest | str, endpoint_id: str) -> Explanation:
        lexical = self.lexical.explain(request, endpoint_id)
        result, meaning = self._ranked(as_request(request), self._size)
        rank, score = next(((n, h.score) for n, h in enumerate(result.hits, 1) if h.id == lexical.id), (None, 0))
        points = meaning.get(lexical.id, 0)
        added = [
            ScorePart("pool", "", f"not among the best {POOL} by words", score - points - lexical.score),
            ScorePart("semantic", "", "similarity of meaning", points),
        ]
        return replace(lexical, score=score, rank=rank, parts=[*lexical.parts, *(p for p in added if p.points)])


class HybridPlanner:
    """Stands in for a `SchemaPlanner`, and also finds endpoints that share no word with the request.

    `model` is an ONNX model's Hugging Face name or folder, `URL#MODEL` for an OpenAI-compatible endpoint, or a callable
    from texts to vectors. `cache` is a folder for vectors: True for the user's cache folder, False for none.
    """

    def __init__(
        self,
        planner: SchemaPlanner,
        model: str | os.PathLike[str] | Model = DEFAULT_MODEL,
        *,
        cache: str | os.PathLike[str] | bool = True,
    ) -> None:
        if cache is True:
            from platformdirs import user_cache_path

            cache = user_cache_path("schemaplanner") / "embeddings"
        self.planner, self.registry = planner, planner.registry
        self._model = open_model(model)
        self._store = VectorStore(self._model, Path(cache) if cache else None)
        self._view: HybridView | None = None
        self._embedding = threading.Lock()

    def view(self) -> HybridView:
        """The current version of the catalog. Endpoints whose text is new are embedded now."""
        view = self._view
        if view is None or view.lexical is not self.planner.view():
            with self._embedding:
                view, lexical = self._view, self.planner.view()
                if view is None or view.lexical is not lexical:
                    view = self._view = HybridView(lexical, self._model, self._store, view)
        return view

    def search(self, request: PlanRequest | str, k: int = 10, offset: int = 0) -> SearchResult:
        return self.view().search(request, k, offset)

    def plan(self, request: PlanRequest | str) -> Plan:
        return self.view().plan(request)

    def explain(self, request: PlanRequest | str, endpoint_id: str) -> Explanation:
        return self.view().explain(request, endpoint_id)

    def entry(self, name: str) -> Entry:
        return self.planner.entry(name)

    def entries(self, request: PlanRequest | None = None) -> EntrySequence:
        return self.planner.entries(request)

    def sources(self, request: PlanRequest | None = None) -> Mapping[str, int]:
        return self.planner.sources(request)
