"""The planner: it follows a registry, and answers each request from one version of it."""

from collections.abc import Iterable, Mapping, Sequence
from threading import Lock

from schemaplanner.errors import PlanningError
from schemaplanner.index.searcher import Searcher
from schemaplanner.index.snapshot import IndexSnapshot, Visible, visible_entries
from schemaplanner.model.entries import EntrySequence
from schemaplanner.model.results import Entry, Explanation, Plan, PlanRequest, SearchResult
from schemaplanner.model.specs import ToolSpec
from schemaplanner.ranking.query import Query
from schemaplanner.ranking.scorer import DocumentFeatures, score_document
from schemaplanner.registry.base import Changes, Registry, ToolSource, validate_batch
from schemaplanner.search.exhaustive import ExhaustiveBackend
from schemaplanner.search.snapshot import CatalogSnapshot
from schemaplanner.search.warmup import prepare_common_words

_STABLE_READ_ATTEMPTS = 3


class SchemaPlanner:
    """Ranks a registry's endpoints against requests. One planner can serve many threads.

    With `candidate_index=False` it scores every endpoint, and gives the same results. Endpoints whose id `visible`
    rejects are treated as if they were not registered; its answer for an id must never change. `warm_up=False` makes
    the first build quicker and the first requests slower, which suits a process that asks only a few.
    """

    def __init__(
        self, registry: ToolSource, candidate_index: bool = True, visible: Visible | None = None, warm_up: bool = True
    ) -> None:
        if not hasattr(registry, "tools"):
            raise PlanningError(f"a planner needs a registry, not {type(registry).__name__}; use ToolRegistry(tools)")
        self.registry = registry
        self.candidate_index = candidate_index
        self.warm_up = warm_up
        self._visible = visible
        self._view: CatalogSnapshot | None = None
        self._searcher: Searcher | None = None
        self._refreshing = Lock()

    def search(self, request: PlanRequest | str, k: int = 10, offset: int = 0) -> SearchResult:
        """The best `k` endpoints after the first `offset`. Equal scores are ordered by id."""
        return self.view().search(request, k, offset)

    def plan(self, request: PlanRequest | str) -> Plan:
        """Up to `max_calls` calls that complement each other, with their arguments and response fields."""
        return self.view().plan(request)

    def candidates(self, request: PlanRequest | str) -> Sequence[str]:
        """The ids of all endpoints that score above zero, in id order."""
        return self.view().candidates(request)

    def explain(self, request: PlanRequest | str, endpoint_id: str) -> Explanation:
        """Any endpoint's score for this request, itemised."""
        return self.view().explain(request, endpoint_id)

    def entry(self, name: str) -> Entry:
        """The endpoint with this id, or with this name if only one has it."""
        return self.view().entry(name)

    def entries(self, request: PlanRequest | None = None) -> EntrySequence:
        """All endpoints in id order, or those that pass a request's `sources` and `effects`."""
        return self.view().entries(request)

    def sources(self, request: PlanRequest | None = None) -> Mapping[str, int]:
        """How many of those each tool key has."""
        return self.view().sources(request)

    def view(self) -> CatalogSnapshot:
        """The current version, with the methods above. It never changes, and never waits for a newer one."""
        view, version = self._view, self.registry.version
        if view is not None and view.version == version:
            return view
        with self._refreshing:
            if self._view is view or self._view is None or not self._serves(self._view, version):
                self._view = self._next_view()
            return self._view

    def _score_endpoint(self, profile: DocumentFeatures, query: Query) -> int:
        """The definition of the ranking. The index must agree with it on every endpoint."""
        return score_document(profile, query)

    def _serves(self, view: CatalogSnapshot, version: int) -> bool:
        """Whether a view that another thread has just built is new enough. Only our own versions are ordered."""
        return view.version >= version if isinstance(self.registry, Registry) else view.version == version

    def _next_view(self) -> CatalogSnapshot:
        if not self.candidate_index:
            tools, version = self._everything()
            entries = visible_entries(tools, self._visible)
            return CatalogSnapshot(
                ExhaustiveBackend(entries, lambda profile, query: self._score_endpoint(profile, query)), version, self
            )
        known = self._searcher.index if self._searcher else self._saved_index()
        if known is None:
            index = IndexSnapshot.build(*self._everything(), self._visible)
        else:
            index = known if known.version == self.registry.version else known.updated(self._changes(known.version))
        searcher = self._searcher = Searcher(index, self._searcher)
        view = CatalogSnapshot(searcher, index.version, self)
        if known is None and self.warm_up:
            prepare_common_words(view._reader, searcher.shards[0], index.runs[0].segment)
        return view

    def _saved_index(self) -> IndexSnapshot | None:
        index = self.registry.load_saved_index() if isinstance(self.registry, Registry) else None
        return index.restricted(self._visible) if index and self._visible else index

    def _everything(self) -> tuple[Iterable[ToolSpec], int]:
        version, tools, _ = self._changes(None)
        return filter(None, tools.values()), version

    def _changes(self, since: int | None) -> Changes:
        if isinstance(self.registry, Registry):
            return self.registry.changes(since)
        for _ in range(_STABLE_READ_ATTEMPTS):
            version = self.registry.version
            try:
                tools = list(self.registry.tools())
            except RuntimeError:  # a dict that changed size while it was read
                if self.registry.version == version:
                    raise
            if self.registry.version == version:
                return Changes(version, validate_batch(tools), complete=True)
        raise PlanningError("the registry kept changing while it was read; try again, or use a ToolRegistry")
