"""A parsed query, and the catalog statistics that parsing needs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct

WEIGHT_SHIFT = 8
MAX_TERM_WEIGHT = 1 << WEIGHT_SHIFT
"""The maximum weight of a term in a document. A term scores `query weight * document weight >> WEIGHT_SHIFT`."""

DisjunctionMaxGroup = Mapping[str, int]
"""Alternative terms with their query weights. The group's score is the maximum of its terms' scores."""


class SearchFilter(NamedTuple):
    """The tool keys and effects that a search is restricted to. An empty set is no restriction."""

    tool_keys: frozenset[str]
    effects: frozenset[str]


class TermExpansions(Struct, gc=False):
    """The stems related to a query term, which match in the head namespace. Ids avoid building their strings."""

    stem_ids: Sequence[int]
    """Lexicon ids. They never include the query term itself."""
    strengths: Sequence[int]
    weight: int
    """Each expansion has the query weight `strength * weight >> WEIGHT_SHIFT`."""
    strengths_by_stem_id: dict[int, int] | None = None
    """Cached by the scorer."""


class QueryClause(Struct, eq=False, gc=False):
    """One unit of a query, such as a word or an argument name. Its score is the sum over its `groups`."""

    signal: str
    text: str
    groups: Sequence[DisjunctionMaxGroup]
    expected_score: int = 0
    """The approximate score of a good match, which measures the clause's importance. 0 for a hint."""
    confidence_weight: int = 0
    """`expected_score`, or 0 if that estimate is unreliable, as for names and non-English words."""
    is_unmatched: bool = False
    """Whether `expected_score` is positive and the catalog has neither the term nor a synonym."""
    expansions: TermExpansions | None = None
    """Additional terms of the first group."""
    cache_key: str = ""
    """`groups` and `expansions`, serialized by the index on first use. They must not change afterwards."""
    key: str = ""
    """Deduplicates the clauses of a query. Object identity would depend on cache evictions."""

    def __post_init__(self) -> None:
        self.key = f"{self.signal}:{self.text}"


def index_by_key(clauses: Iterable[QueryClause]) -> dict[str, QueryClause]:
    return {clause.key: clause for clause in clauses}


class Query(Struct, gc=False):
    """All inputs of a score other than the endpoint."""

    clauses: Collection[QueryClause]
    query_features: int
    """The bit set that selects the prior weights."""
    document_boosts: Mapping[str, int] = {}
    """Score additions by endpoint id: for a preferred or named endpoint, or the top hit of a subquery."""
    name_terms: Sequence[str] = ()
    """The terms of the exact names and routes in the query."""
    subqueries: Sequence[Query] = ()
    """The parts of a compound query."""


class CatalogStatistics(Protocol):
    """The term statistics of one version of a catalog."""

    doc_count: int

    def get_document_frequency(self, term: str) -> int: ...

    def find_terms(self, prefix: str, substring: str = "") -> Iterable[str]:
        """Return the terms that start with `prefix` and contain `substring`, possibly with those of deleted docs."""

    def has_endpoint(self, endpoint_id: str) -> bool: ...
