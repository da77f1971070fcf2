"""Searching and planning on one version of a catalog. Both modes share all of it, and differ only in the engine."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from schemaplanner.analysis.words import split_words
from schemaplanner.errors import PlanningError
from schemaplanner.formatting import format_name_list
from schemaplanner.index.string_table import Array
from schemaplanner.model.entries import EntrySequence
from schemaplanner.model.results import Entry, Explanation, Hit, Plan, PlanRequest, SearchResult
from schemaplanner.planning.call_selection import CoverageSelector
from schemaplanner.ranking import weights
from schemaplanner.ranking.confidence import CONFIDENCE_RANK_DEPTH, estimate_confidence
from schemaplanner.ranking.query import CatalogStatistics, Query, SearchFilter
from schemaplanner.ranking.query_parser import QueryParser
from schemaplanner.ranking.scorer import DocumentFeatures
from schemaplanner.ranking.weights import BASE_PRIOR
from schemaplanner.search.explain import explain_score
from schemaplanner.search.name_resolution import endpoints_named, resolve_source

if TYPE_CHECKING:
    from schemaplanner.planning.planner import SchemaPlanner

Runs = list[tuple[Sequence[str], Array]]
"""Sorted ids, and whether each is present and passes the filters.

Later versions share the very same sequence of ids for as long as they can, and its absent ids never come back to it.
"""

_DEEPEST_TOP = 256  # hits; `top` reads every entry that it passes, where `page` scores every row


class SearchBackend(CatalogStatistics, Protocol):
    @property
    def sources(self) -> Mapping[str, int]: ...

    def entry(self, endpoint_id: str) -> Entry | None: ...

    def profile(self, entry: Entry, query: Query) -> DocumentFeatures: ...

    def entries(self, scope: SearchFilter | None) -> EntrySequence: ...

    def runs(self, scope: SearchFilter | None) -> Runs: ...

    def counts(self, scope: SearchFilter | None) -> Mapping[str, int]: ...

    def top(self, query: Query, scope: SearchFilter | None, count: int) -> tuple[list[Hit], int]: ...

    def page(self, query: Query, scope: SearchFilter | None, start: int, stop: int) -> list[Hit]: ...

    def matches(self, query: Query, scope: SearchFilter | None) -> list[str]: ...

    def place(self, query: Query, scope: SearchFilter | None, endpoint_id: str) -> int | None: ...


class CatalogSnapshot:
    """See `SchemaPlanner` for the methods."""

    def __init__(self, engine: SearchBackend, version: int, planner: SchemaPlanner) -> None:
        self.version = version
        self._engine = engine
        self._planner = planner
        self._registry = planner.registry
        self._reader = QueryParser(engine)

    def search(self, request: PlanRequest | str, k: int = 10, offset: int = 0) -> SearchResult:
        if not (isinstance(k, int) and isinstance(offset, int)) or k < 0 or offset < 0:
            raise PlanningError(f"k and offset must be whole numbers from 0 up, not {k!r} and {offset!r}")
        query, scope, warnings = self._prepare(request)
        end = offset + k
        hits, total = self._engine.top(
            query, scope, end if CONFIDENCE_RANK_DEPTH < end <= _DEEPEST_TOP else CONFIDENCE_RANK_DEPTH
        )
        confident, unmatched = estimate_confidence(query, hits)
        if end > _DEEPEST_TOP and k and total > max(offset, len(hits)):
            hits = self._engine.page(query, scope, offset, min(end, total))
        elif k < len(hits) or offset:
            hits = hits[offset:end]
        return SearchResult(hits, confident, unmatched, total, self.version, warnings)

    def plan(self, request: PlanRequest | str) -> Plan:
        query, scope, warnings = self._prepare(request)
        request = as_request(request)
        ranked, total = self._engine.top(query, scope, max(request.max_calls, CONFIDENCE_RANK_DEPTH))
        result = SearchResult(ranked, *estimate_confidence(query, ranked), total, self.version, warnings)
        hits = ranked[: request.max_calls]
        if len(hits) > 1:
            selector = CoverageSelector(query, self._engine.profile, request.max_calls).add_candidates(hits)
            hits = selector.cover_remaining_clauses(lambda rest: self._engine.top(rest, scope, 1)[0])
        if self._planner.candidate_index or request.max_calls > 1:  # otherwise the scorer has just given this score
            hits = [self._score_hit(hit, query) for hit in hits]
            hits.sort(key=lambda hit: (-hit.score, hit.entry.id))
        return self._plan(request, query, result, hits)

    def plan_hits(self, request: PlanRequest, result: SearchResult) -> Plan:
        """A plan from hits that were ranked elsewhere: the first, and those after it that add something."""
        query, _, _ = self._prepare(request)
        hits = CoverageSelector(query, self._engine.profile, request.max_calls).add_candidates(result.hits).hits
        return self._plan(request, query, replace(result, registry_version=self.version), hits)

    def candidates(self, request: PlanRequest | str) -> Sequence[str]:
        query, scope, _ = self._prepare(request)
        return self._engine.matches(query, scope)

    def explain(self, request: PlanRequest | str, endpoint_id: str) -> Explanation:
        query, scope, _ = self._prepare(request)
        entry = self.entry(endpoint_id)
        profile = self._engine.profile(entry, query)
        score = self._planner._score_endpoint(profile, query)
        place = self._engine.place(query, scope, entry.id) if score else None
        return Explanation(entry.id, score, place, *explain_score(entry, profile, query))

    def entry(self, name: str) -> Entry:
        if entry := self._engine.entry(name):
            return entry
        match endpoints_named(name, self._engine):
            case [only]:
                return self.entry(only)
            case []:
                alike = [hit.id for hit in self.search(" ".join(split_words(name[:500])), 50).hits]
                nearest = get_close_matches(name[:500], alike, cutoff=0.5)
                advice = f"the nearest are: {', '.join(nearest)}" if nearest else "search for it first"
                raise PlanningError(f"no endpoint has the id {name!r:.200}; {advice}")
            case several:
                raise PlanningError(f"{name!r} is ambiguous; use one of these ids: {format_name_list(several)}")

    def entries(self, request: PlanRequest | None = None) -> EntrySequence:
        return self._engine.entries(self._scope(request))

    def sources(self, request: PlanRequest | None = None) -> Mapping[str, int]:
        scope = self._scope(request)
        return self._engine.counts(scope) if scope else dict(self._engine.sources)

    def runs(self, request: PlanRequest | None = None) -> Runs:
        """The ids of `entries`, for a caller that keeps something for each and follows the catalog's changes."""
        return self._engine.runs(self._scope(request))

    def _prepare(self, request: PlanRequest | str) -> tuple[Query, SearchFilter | None, list[str]]:
        stale = getattr(self._registry, "stale", None)
        warnings = [stale] if stale else []
        if isinstance(request, str):
            query, scope = self._reader.parse_query(request), None
        elif isinstance(request, PlanRequest):
            query, scope = self._reader.parse_query(request.query), self._scope(request)
            if request.concepts or request.arguments:
                self._reader.add_details(query, request.concepts, request.arguments)
            if request.preferred_tools or request.preferred_endpoints:
                self._add_preferences(query, request, warnings)
        else:
            raise PlanningError(f"a request must be a text or a PlanRequest, not {type(request).__name__}")
        if query.subqueries:
            self._lift_part_winners(query, scope)
        return query, scope, warnings

    def _scope(self, request: PlanRequest | None) -> SearchFilter | None:
        if request is None or not (request.sources or request.effects):
            return None
        tool_keys = frozenset(resolve_source(name, self._engine.sources) for name in request.sources)
        return SearchFilter(tool_keys, frozenset(request.effects))

    def _add_preferences(self, query: Query, request: PlanRequest, warnings: list[str]) -> None:
        tools = []
        for name in request.preferred_tools:
            try:
                tools.append(name if self._reader.has_tool(name) else resolve_source(name, self._engine.sources))
            except PlanningError as error:
                warnings.append(f"preferred_tools: {error}")
        self._reader.prefer_tools(query, tools)
        query.document_boosts = lifts = dict(query.document_boosts)
        for name in request.preferred_endpoints:
            try:
                lifts[name if self._engine.has_endpoint(name) else self.entry(name).id] = (
                    weights.PREFERRED_ENDPOINT_BOOST
                )
            except PlanningError as error:
                warnings.append(f"preferred_endpoints: {error}")

    def _lift_part_winners(self, query: Query, scope: SearchFilter | None) -> None:
        """Give each part of a compound request a hit, which would otherwise sit below the strongest part's twins."""
        winners = [
            hit
            for part in query.subqueries
            for hit in self._engine.top(part, scope, 1)[0]
            if max(0, hit.score - BASE_PRIOR) ** 2
            > weights.SUBQUERY_THRESHOLD * sum([probe.expected_score for probe in part.clauses])
        ]
        if winners:
            strongest = max(winners, key=lambda hit: hit.score)
            lift = strongest.score * weights.SUBQUERY_BOOST_FACTOR >> 8
            query.document_boosts = {hit.entry.id: lift for hit in winners} | dict(query.document_boosts)
            query.clauses = [*query.clauses, self._reader.get_same_tool_clause(strongest.entry.tool)]

    def _plan(self, request: PlanRequest, query: Query, result: SearchResult, hits: Sequence[Hit]) -> Plan:
        # A process that only searches is spared this import.
        from schemaplanner.planning.calls import build_plan

        named = [hit.score >= weights.PINNED_BOOST and self._is_named(query, hit.entry) for hit in hits]
        return build_plan(request, query, result, hits, named, self._rank_part)

    def _rank_part(self, part: PlanRequest, hit: Hit) -> tuple[Query, Hit, Sequence[Hit]]:
        """Return the query for a part of a request, `hit` with its score for that query, and the best hits."""
        query, scope, _ = self._prepare(part)
        hits = self._engine.top(query, scope, CONFIDENCE_RANK_DEPTH)[0]
        return query, next((each for each in hits if each.id == hit.id), None) or self._score_hit(hit, query), hits

    def _score_hit(self, hit: Hit, query: Query) -> Hit:
        return Hit(hit.entry, self._planner._score_endpoint(self._engine.profile(hit.entry, query), query))

    def _is_named(self, query: Query, entry: Entry) -> bool:
        """By its id, or by the exact spelling of a name or route that no other endpoint has."""
        feature = self._engine.profile(entry, query).get_term_weight
        return query.document_boosts.get(entry.id, 0) >= weights.EXACT_ID_BOOST or any(
            feature(term) and self._engine.get_document_frequency(term) == 1 for term in query.name_terms
        )


def as_request(request: PlanRequest | str) -> PlanRequest:
    return request if isinstance(request, PlanRequest) else PlanRequest(request)
