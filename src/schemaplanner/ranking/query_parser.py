"""Parse the text and details of a request into a `Query`, for one version of a catalog."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from schemaplanner.analysis.analyzers import get_token_terms, get_token_words, is_plural
from schemaplanner.analysis.english import CONNECTIVES, VALUE_INTRODUCERS, Action
from schemaplanner.analysis.lexicon import load_lexicon
from schemaplanner.analysis.literals import QUOTATION_PATTERN, classify_literal, strip_punctuation
from schemaplanner.analysis.words import stem_word
from schemaplanner.caching import BoundedCache
from schemaplanner.errors import PlanningError
from schemaplanner.model.results import MAX_QUERY_LENGTH
from schemaplanner.ranking import features, grammar, weights
from schemaplanner.ranking.features import NAME_PREFIX, TOOL_PREFIX
from schemaplanner.ranking.grammar import NO_ACTION, START_TOKEN, QueryToken, classify_query_action
from schemaplanner.ranking.priors import QUERY_FEATURE_BITS
from schemaplanner.ranking.query import CatalogStatistics, Query, QueryClause, index_by_key
from schemaplanner.ranking.query_expansion import VALUE_TYPE_WORDS, QueryExpander

_MAX_SUBQUERIES = 8
_MAX_TOOL_NAME_TOKENS = 3  # A query with this few tokens may be only the name of a tool.
_CACHE_SIZE = 1 << 15
_QUOTED_MARKER = "\0"  # Prefix of each token of a quotation.
_QUOTED_PROSE_MARKER = 2 * _QUOTED_MARKER  # The same, if the quotation is no name or route. It pins no endpoint.
_IDENTIFIER_PATTERN = re.compile(r"\w[_./:-]+\w|[a-z][A-Z]")
_HTTP_METHODS = frozenset(("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "TRACE", "QUERY"))
_TERMLESS_TYPES = frozenset(("number", "date", "time", "ip", "phone", "money", "version", "email", "mention"))
_NON_NAME_TYPES = _TERMLESS_TYPES | {"url"}
_TERMINATORS = {**dict.fromkeys(".!;。！；", "."), **dict.fromkeys("?？", "?"), **dict.fromkeys(",:，", ",")}

_VALUE_TYPE_FEATURES = {"id": "id", "number": "id", "pair": "a/b pair"}
_ACTION_BITS = [QUERY_FEATURE_BITS[action.name.lower()] | QUERY_FEATURE_BITS["always"] for action in Action]
_PLURAL_BIT, _PROPER_NAME_BIT = QUERY_FEATURE_BITS["plural"], QUERY_FEATURE_BITS["proper name"]
# Token flags. The first pass over the tokens collects them, and each enables one additional pass.
_MAY_BE_NAME, _MAY_BE_COMPOUND, _MAY_BE_ACTION, _MAY_BE_PLURAL = 1, 2, 4, 8


class QueryParser:
    """Caches the analysis of tokens, which recur between queries. It never caches a whole query."""

    def __init__(self, statistics: CatalogStatistics) -> None:
        self._get_frequency, self._has_endpoint = statistics.get_document_frequency, statistics.has_endpoint
        expander = QueryExpander(statistics)
        self._get_token = BoundedCache(_TokenAnalyzer(statistics, expander).analyze_token, _CACHE_SIZE).__getitem__
        self._bigram_clauses = BoundedCache(expander.build_bigram_clause, _CACHE_SIZE)
        self._phrase_clauses = BoundedCache(expander.build_phrase_clause, _CACHE_SIZE)
        self._concept_clauses = BoundedCache(expander.build_concept_clause, _CACHE_SIZE)
        self._argument_clauses = BoundedCache(expander.build_argument_clause, _CACHE_SIZE)
        self._preference_clauses = BoundedCache(_build_preference_clause, _CACHE_SIZE)
        self.get_same_tool_clause = BoundedCache(_build_same_tool_clause, _CACHE_SIZE).__getitem__
        self._proper_name_clause = expander.build_value_type_clause("proper name")

    def parse_query(self, text: str) -> Query:
        if len(text) > MAX_QUERY_LENGTH:
            raise PlanningError(f"the query has {len(text):,} characters; shorten it to {MAX_QUERY_LENGTH:,}")
        marked_text = text
        if '"' in text or "'" in text or "`" in text or _QUOTED_MARKER in text or not text.isascii():
            marked_text = QUOTATION_PATTERN.sub(_mark_quotation, text.replace(_QUOTED_MARKER, " "))
        tokens = [*map(self._get_token, marked_text.split())]
        query, flags = self._build_query(tokens, NO_ACTION)
        if flags & _MAY_BE_COMPOUND:
            # A part without a verb inherits the query's action: `what is A and B` must not select a write.
            action, parts = classify_query_action(tokens), list(grammar.split_compound_query(tokens))
            if len(parts) > 1:
                subqueries = [self._build_query(part, action)[0] for part in parts if grammar.is_request(part)]
                subqueries = [each for each in subqueries if any(clause.expected_score for clause in each.clauses)]
                query.subqueries = subqueries[:_MAX_SUBQUERIES] if len(subqueries) > 1 else ()
        text = text.strip()
        if (
            flags & _MAY_BE_NAME
            or self._get_frequency(NAME_PREFIX + text)
            or ("." in text and self._has_endpoint(text))
        ):
            self._pin_named_endpoints(query, text, tokens)
        if len(tokens) <= _MAX_TOOL_NAME_TOKENS and self.has_tool(text):
            query.clauses = [*query.clauses, QueryClause("tool", text, [{TOOL_PREFIX + text: weights.TOOL_KEY_WEIGHT}])]
        return query

    def add_details(self, query: Query, concepts: Iterable[str], argument_names: Iterable[str]) -> None:
        concept_clauses = map(self._concept_clauses.__getitem__, concepts)
        argument_clauses = map(self._argument_clauses.__getitem__, argument_names)
        query.clauses = index_by_key((*query.clauses, *concept_clauses, *argument_clauses)).values()

    def has_tool(self, name: str) -> bool:
        return self._get_frequency(TOOL_PREFIX + name) > 0

    def prefer_tools(self, query: Query, names: Sequence[str]) -> None:
        if names:
            query.clauses = [*query.clauses, self._preference_clauses[tuple(names)]]

    def _build_query(self, tokens: Sequence[QueryToken], default_action: Action) -> tuple[Query, int]:
        """Return the query for `tokens`, and the union of their flags."""
        clauses: dict[str, QueryClause] = {}
        feature_bits, flags, previous, last_term = 0, 0, START_TOKEN, ""
        for token in tokens:
            if previous.affects_next:
                if previous.terminator:
                    flags |= _MAY_BE_COMPOUND
                    last_term = ""
                elif previous.word in VALUE_INTRODUCERS:
                    flags |= token.flags & (_MAY_BE_ACTION | _MAY_BE_PLURAL)  # The grammar still parses it as a word.
                    token = self._get_token(_QUOTED_MARKER + token.text)
                elif token.stem in previous.phrase_continuations:
                    phrase = self._phrase_clauses[f"{previous.stem} {token.stem}"]
                    clauses[phrase.key] = phrase
            flags |= token.flags
            if token.query_features:
                # The first word of a sentence is capitalized without being a proper name.
                feature_bits |= (
                    token.query_features & ~_PROPER_NAME_BIT if previous.terminator else token.query_features
                )
            if token.clauses:
                clauses |= token.clauses
                if last_term and token.first_term and (bigram := self._bigram_clauses[last_term, token.first_term]):
                    clauses[bigram.key] = bigram
                last_term = token.last_term
            previous = token
        if feature_bits & _PROPER_NAME_BIT:
            clauses[self._proper_name_clause.key] = self._proper_name_clause
        if flags & _MAY_BE_PLURAL and grammar.has_plural_object(tokens):
            feature_bits |= _PLURAL_BIT
        action = (flags & _MAY_BE_ACTION and classify_query_action(tokens)) or default_action
        return Query(clauses.values(), feature_bits | _ACTION_BITS[action]), flags

    def _pin_named_endpoints(self, query: Query, text: str, tokens: Sequence[QueryToken]) -> None:
        """Boost the endpoints that are named by all of `text`, by an identifier token, or by a method and path."""
        names = [token.text for token in tokens if token.flags & _MAY_BE_NAME]
        routes = [
            features.normalize_route(method.text.upper(), path.text.partition("?")[0])
            for method, path in pairwise(tokens)
            if path.text.startswith("/") and method.text.upper() in _HTTP_METHODS
        ]
        if endpoint_ids := [name for name in (text, *names) if "." in name and self._has_endpoint(name)]:
            query.document_boosts = dict.fromkeys(endpoint_ids, weights.EXACT_ID_BOOST)
        query.name_terms = [term for name in (text, *names, *routes) if self._get_frequency(term := NAME_PREFIX + name)]
        variants = [NAME_PREFIX + variant for name in names for variant in self._get_token(name).name_variants]
        group = dict.fromkeys(variants, weights.PINNED_BOOST) | dict.fromkeys(
            query.name_terms, weights.EXACT_NAME_BOOST
        )
        if group:
            query.clauses = [*query.clauses, QueryClause("name", " ".join(term[1:] for term in group), [group])]


class _TokenAnalyzer:
    """Separate from `QueryParser`, so that its token cache creates no reference cycle."""

    def __init__(self, statistics: CatalogStatistics, expander: QueryExpander) -> None:
        self._get_frequency, self._has_endpoint = statistics.get_document_frequency, statistics.has_endpoint
        self._expander = expander
        self._word_clauses = BoundedCache[tuple[str, str, bool], QueryClause](
            lambda key: expander.build_word_clause(*key), _CACHE_SIZE
        )
        self._value_type_clauses = BoundedCache(expander.build_value_type_clause, len(VALUE_TYPE_WORDS))

    def analyze_token(self, raw_text: str) -> QueryToken:
        is_quoted = raw_text.startswith(_QUOTED_MARKER)
        text = strip_punctuation(raw_text.lstrip(_QUOTED_MARKER))
        token = QueryToken(text, terminator="" if is_quoted else _TERMINATORS.get(raw_text.rstrip(")\"'")[-1:], ""))
        value_type = classify_literal(text)
        is_plain_word = text.isalpha() and text[1:].islower()
        if not (value_type in _NON_NAME_TYPES or is_plain_word or raw_text.startswith(_QUOTED_PROSE_MARKER)):
            self._analyze_name(token)
        if not token.clauses:
            if is_quoted or value_type:
                self._analyze_value(token, value_type, is_quoted)
            else:
                self._analyze_words(token)
        token.affects_next = bool(token.terminator or token.word in VALUE_INTRODUCERS or token.phrase_continuations)
        return token

    def _analyze_name(self, token: QueryToken) -> None:
        text, get_frequency = token.text, self._get_frequency
        if text.startswith("/"):
            token.flags |= _MAY_BE_NAME
        elif _IDENTIFIER_PATTERN.search(text):
            if get_frequency(TOOL_PREFIX + text):
                # One clause for the whole key, because a clause for each word would outweigh the rest of the query.
                weight = weights.TOOL_KEY_WEIGHT
                token.clauses = index_by_key(
                    [QueryClause("tool", text, [{TOOL_PREFIX + text: weight}], weight, weight)]
                )
            token.name_variants = [name for name in _list_case_variants(text) if get_frequency(NAME_PREFIX + name)]
            if token.name_variants or get_frequency(NAME_PREFIX + text) or ("." in text and self._has_endpoint(text)):
                token.flags |= _MAY_BE_NAME

    def _analyze_value(self, token: QueryToken, value_type: str | None, is_quoted: bool) -> None:
        """Add clauses for `value_type`, and low-weight clauses for the words of the value."""
        value_types = [value_type, "quotation"] if is_quoted else [value_type]
        clauses = [self._value_type_clauses[name] for name in value_types if name in VALUE_TYPE_WORDS]
        if value_type == "id":
            terms = get_token_terms(token.text)[-1:] if len(token.text) <= 6 else ()
        else:
            terms = () if value_type in _TERMLESS_TYPES else get_token_terms(token.text.rpartition("://")[2])
        clauses += (self._word_clauses[term, term, True] for term in terms)
        if value_type == "path":
            clauses += self._build_field_path_clauses(token.text)
        token.clauses = index_by_key(clauses)
        if value_type:
            token.query_features |= QUERY_FEATURE_BITS[_VALUE_TYPE_FEATURES.get(value_type, "other value")]
        if is_quoted:
            token.query_features |= QUERY_FEATURE_BITS["quotation"]

    def _analyze_words(self, token: QueryToken) -> None:
        words, terms = get_token_words(token.text), get_token_terms(token.text)
        words_by_stem = {stem_word(word): word for word in words}
        clauses = [self._word_clauses[words_by_stem.get(term, term), term, False] for term in terms]
        if "." in token.text:
            clauses += self._build_field_path_clauses(token.text)
        clauses += filter(None, map(self._expander.build_bigram_clause, pairwise(terms)))
        token.clauses = index_by_key(clauses)
        if terms:
            token.first_term, token.last_term = terms[0], terms[-1]
            if token.text.istitle():
                token.query_features |= _PROPER_NAME_BIT
        if len(words) == 1 or "'" in token.text or "’" in token.text:
            token.word = words[0] if words else ""
            token.stem = stem_word(token.word)
            token.phrase_continuations = load_lexicon().phrases.get(token.stem, ())
            token.is_plural = token.word in ("all", "each", "every") or is_plural(token.word)
        token.flags |= _MAY_BE_ACTION * (token.word in grammar.ACTION_WORDS) | _MAY_BE_PLURAL * token.is_plural
        if token.word == "and" or token.word in CONNECTIVES:
            token.flags |= _MAY_BE_COMPOUND

    def _build_field_path_clauses(self, path: str) -> list[QueryClause]:
        is_indexed = self._get_frequency(features.FIELD_PATH_PREFIX + features.normalize_field_path(path))
        return [self._expander.build_concept_clause(path)] if is_indexed else []


def _mark_quotation(match: re.Match[str]) -> str:
    tokens = match[0][1:-1].split()
    marker = _QUOTED_MARKER if len(tokens) == 1 or (tokens and tokens[0] in _HTTP_METHODS) else _QUOTED_PROSE_MARKER
    return f" {' '.join(marker + token for token in tokens)} "


def _list_case_variants(identifier: str) -> set[str]:
    """Return the snake, kebab, Pascal and camel case spellings of `identifier`, other than itself."""
    words = get_token_words(identifier)
    pascal_case = "".join(map(str.capitalize, words))
    return {"_".join(words), "-".join(words), pascal_case, pascal_case[:1].lower() + pascal_case[1:]} - {identifier}


def _build_same_tool_clause(tool_key: str) -> QueryClause:
    return QueryClause("tool", "another part of the request", [{TOOL_PREFIX + tool_key: weights.SAME_TOOL_WEIGHT}])


def _build_preference_clause(tool_names: tuple[str, ...]) -> QueryClause:
    group = {TOOL_PREFIX + name: weights.PREFERRED_TOOL_BOOST for name in tool_names}
    return QueryClause("preferred", ", ".join(tool_names), [group])
