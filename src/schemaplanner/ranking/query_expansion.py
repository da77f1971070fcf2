"""Build the weighted terms of each query clause for one version of a catalog.

IDF, expansions, typos and substrings are all applied on the query side, so that a catalog change reweights no document.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from math import isqrt

from schemaplanner.analysis.analyzers import is_plural
from schemaplanner.analysis.english import FILLER_WORDS
from schemaplanner.analysis.identifiers import (
    MIN_SUBSTRING_LENGTH,
    count_common_prefix,
    extract_root,
    normalize_identifier,
)
from schemaplanner.analysis.lexicon import DEFAULT_STEM_WEIGHT, load_lexicon
from schemaplanner.analysis.words import extract_stems, stem_word
from schemaplanner.caching import BoundedCache
from schemaplanner.ranking import features, weights
from schemaplanner.ranking.features import ANYWHERE_PREFIX, FIELD_PREFIX, HEAD_PREFIX
from schemaplanner.ranking.query import CatalogStatistics, DisjunctionMaxGroup, QueryClause, TermExpansions

VALUE_TYPE_WORDS = {
    **{value_type: value_type for value_type in ("email", "date", "time", "domain", "id")},
    "url": "url link",
    "ip": "ip address",
    "phone": "phone sms",
    "money": "amount price",
    "version": "version release tag",
    "mention": "user",
    "hashtag": "channel tag",
    "path": "file path",
    "number": "id number",
    "quotation": "text title message name search",
    "proper name": "search",
}
"""By type of literal value, the words that tend to occur in an endpoint that accepts it."""

_MIN_TYPO_WORD_LENGTH = 5
_MIN_COMMON_PREFIX_LENGTH = 5
_MIN_SUBWORD_LENGTH = 6
_FILLER_STEMS = frozenset(map(stem_word, FILLER_WORDS))
_CLAUSE_WEIGHTS = weights.FITTED_WEIGHTS.clauses


def approximate_log2(number: int) -> int:
    """Return `256 * log2(number)`, interpolated linearly between powers of two to avoid floating point."""
    exponent = number.bit_length() - 1
    return (exponent << 8) + (number << 8 >> exponent) - 256


class QueryExpander:
    def __init__(self, statistics: CatalogStatistics) -> None:
        self._get_frequency, self._find_terms = statistics.get_document_frequency, statistics.find_terms
        self._lexicon = load_lexicon()
        log_doc_count = approximate_log2(2 * statistics.doc_count + 4)
        # In a larger catalog, expansions match more often by chance, and the query word itself matches more often.
        self._expansion_factor = 256 - (min(max(log_doc_count, 8 * 256), 13 * 256) - 10 * 256) // 8
        self._max_expansions = max(16, 60_000 // max(1, statistics.doc_count))
        self._get_idf_weight = BoundedCache(partial(_compute_idf_weight, log_doc_count), 1 << 12).__getitem__

    def build_word_clause(self, word: str, stem: str, is_in_value: bool) -> QueryClause:
        """Return the clause for `stem`, which is the stem of `word` or of one of its subwords."""
        frequency, is_known = self._get_frequency(ANYWHERE_PREFIX + stem), stem in self._lexicon
        signal = "value" if is_in_value else _classify_word(stem, is_known, frequency)
        signal_weights, stem_weight = _CLAUSE_WEIGHTS[signal], self._lexicon.get_weight(stem)
        weight = signal_weights["anywhere"] * stem_weight * self._get_idf_weight(frequency) // DEFAULT_STEM_WEIGHT >> 8
        head_weight = signal_weights["head"] * stem_weight // DEFAULT_STEM_WEIGHT
        expansions, synonym_ids = self._expand_stem(
            stem, signal_weights["related"] * stem_weight // DEFAULT_STEM_WEIGHT
        )
        group = {ANYWHERE_PREFIX + stem: weight} if frequency else {}
        head_group = {HEAD_PREFIX + stem: head_weight} if frequency else {}
        groups = [head_group, group]
        if is_in_value:
            return QueryClause(signal, word, groups, expansions=expansions)
        if not is_known and stem.isalpha():
            for variant, factor in self._find_spelling_variants(word, stem, frequency):
                group[ANYWHERE_PREFIX + variant] = weight * factor >> 8
                head_group[HEAD_PREFIX + variant] = head_weight * factor >> 8
        if not frequency and len(root := extract_root(word)) >= _MIN_SUBWORD_LENGTH:
            group |= dict.fromkeys(self._find_compound_fields(root), weight * weights.SUBSTRING_FACTOR >> 9)
        if frequency and is_plural(word):
            groups.append({features.PLURAL_PREFIX + stem: _CLAUSE_WEIGHTS["plural"]["anywhere"]})
        expected_score = 0 if signal == "filler" else (weight + head_weight) // 2
        synonyms = (HEAD_PREFIX + self._lexicon.stems[stem_id] for stem_id in synonym_ids)
        is_unmatched = bool(expected_score) and not group and not any(self._filter_indexed(synonyms))
        confidence_weight = expected_score if is_known else 0
        return QueryClause(signal, word, groups, expected_score, confidence_weight, is_unmatched, expansions)

    def build_bigram_clause(self, stems: tuple[str, str]) -> QueryClause | None:
        """Return the clause for `stems`, or None if they are not adjacent in any endpoint's name or title."""
        text = " ".join(stems)
        if frequency := self._get_frequency(term := features.BIGRAM_PREFIX + text):
            weight = _CLAUSE_WEIGHTS["pair"]["anywhere"] * self._get_idf_weight(frequency) >> 8
            return QueryClause("pair", text, [{term: weight}])
        return None

    def build_phrase_clause(self, phrase: str) -> QueryClause:
        """Return the clause for a two-stem lexicon `phrase`, such as `log in`."""
        expansions, _ = self._expand_stem(phrase, _CLAUSE_WEIGHTS["phrase"]["related"])
        return QueryClause("phrase", phrase, [{}], expansions=expansions)

    def build_value_type_clause(self, value_type: str) -> QueryClause:
        signal = f"{value_type} hint"
        terms = (HEAD_PREFIX + stem for stem in extract_stems(VALUE_TYPE_WORDS[value_type]))
        return QueryClause(signal, f"<{value_type}>", [dict.fromkeys(terms, _CLAUSE_WEIGHTS[signal]["related"])])

    def build_argument_clause(self, name: str) -> QueryClause:
        term = features.ARGUMENT_PREFIX + normalize_identifier(name)
        weight = weights.ARGUMENT_WEIGHT * self._get_idf_weight(self._get_frequency(term)) >> 8
        return QueryClause("argument", name, [{term: weight}])

    def build_concept_clause(self, concept: str) -> QueryClause:
        """Return the clause that matches `concept` by stem and substring, without expansions."""
        terms = dict.fromkeys(ANYWHERE_PREFIX + stem for stem in extract_stems(concept))
        groups: list[DisjunctionMaxGroup] = [
            {term: weights.CONCEPT_WORD_WEIGHT * self._get_idf_weight(frequency) // (256 * len(terms)) + 128}
            for term in terms
            if (frequency := self._get_frequency(term))
        ]
        leaf = normalize_identifier(concept.rpartition(".")[2])
        root, weight = extract_root(leaf), weights.CONCEPT_FIELD_WEIGHT
        fields = self._find_terms(FIELD_PREFIX, root) if len(root) >= MIN_SUBSTRING_LENGTH else [FIELD_PREFIX + leaf]
        field_weights = {
            term: weight if stem_word(term[1:]) == stem_word(leaf) else weight * weights.SUBSTRING_FACTOR >> 8
            for term in fields
        }
        path = features.normalize_field_path(".".join(concept.split()))
        field_weights[features.FIELD_PATH_PREFIX + path] = weight * 3 // 2
        if field_group := {term: field_weights[term] for term in self._filter_indexed(field_weights)}:
            groups.append(field_group)
        return QueryClause("concept", concept, groups, weight, weight, is_unmatched=not groups)

    def _expand_stem(self, stem: str, weight: int) -> tuple[TermExpansions, Sequence[int]]:
        """Return the expansions of `stem`, and the stem ids of those that are synonyms."""
        stem_ids, strengths, synonym_count = self._lexicon.get_expansions(stem, self._max_expansions)
        return TermExpansions(stem_ids, strengths, weight * self._expansion_factor >> 8), stem_ids[:synonym_count]

    def _find_spelling_variants(self, word: str, stem: str, frequency: int) -> Iterator[tuple[str, int]]:
        """Yield the indexed inflections and typo corrections of a non-English `word`, each with a factor out of 256."""
        if len(stem) >= _MIN_COMMON_PREFIX_LENGTH:
            for term in self._filter_indexed(self._find_terms(ANYWHERE_PREFIX + stem[:_MIN_COMMON_PREFIX_LENGTH])):
                variant = term[1:]
                if variant != stem and 3 * count_common_prefix(variant, stem) >= 2 * min(len(variant), len(stem)):
                    yield variant, weights.COMMON_PREFIX_FACTOR
        if not frequency and _MIN_TYPO_WORD_LENGTH <= len(word) <= 30:
            # One edit leaves either half of the stem intact.
            middle = len(stem) // 2
            candidates = (
                *self._find_terms(ANYWHERE_PREFIX + stem[: max(middle, 1)]),
                *self._find_terms(ANYWHERE_PREFIX + stem[0], stem[middle:]),
            )
            corrections = {term for term in candidates if _is_within_one_edit(term[1:], stem)}
            for index in range(len(word) - 1):  # Transposed before stemming, because a suffix affects the stem.
                transposed = word[:index] + word[index + 1] + word[index] + word[index + 2 :]
                corrections.add(ANYWHERE_PREFIX + stem_word(transposed))
            yield from ((term[1:], weights.TYPO_FACTOR) for term in self._filter_indexed(corrections))

    def _find_compound_fields(self, root: str) -> Iterator[str]:
        """Return the terms of the field names that start or end with `root`."""
        terms = self._find_terms(FIELD_PREFIX, root)
        return self._filter_indexed(
            term for term in terms if term.startswith(root, 1) or extract_root(term).endswith(root)
        )

    def _filter_indexed(self, terms: Iterable[str]) -> Iterator[str]:
        return filter(self._get_frequency, terms)


def _compute_idf_weight(log_doc_count: int, frequency: int) -> int:
    """Return the square root of the IDF of a term in `frequency` documents, scaled to a maximum of 256."""
    idf = log_doc_count - approximate_log2(2 * max(frequency, 1) + 1)
    max_idf = max(1, log_doc_count - approximate_log2(3))
    return max(64, isqrt(max(0, (idf << 16) // max_idf)))


def _classify_word(stem: str, is_known: bool, frequency: int) -> str:
    if is_known:
        return "filler" if stem in _FILLER_STEMS else "word" if frequency else "absent word"
    return "character" if len(stem) == 1 else "unknown word"


def _is_within_one_edit(first: str, second: str) -> bool:
    """Return whether `first` and `second` differ by at most one insertion, deletion or substitution."""
    if abs(len(first) - len(second)) > 1 or len(first) < _MIN_TYPO_WORD_LENGTH - 1:
        return False
    offset = count_common_prefix(first, second)
    return first[offset + (len(first) >= len(second)) :] == second[offset + (len(second) >= len(first)) :]
