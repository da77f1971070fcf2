"""Whether another endpoint is nearly as likely as a planned call.

A multinomial logit model gives the odds, against the call's endpoint, of each of its closest rivals and of the tail of
lower hits. `scripts/fit_ambiguity.py` fits the weights. All arithmetic is in integers, so every machine agrees.
"""

from collections.abc import Sequence
from itertools import filterfalse
from math import isqrt
from operator import mul, sub

from schemaplanner.analysis.english import parse_word_set
from schemaplanner.analysis.tokens import get_close_stems, stem_set, tokenize
from schemaplanner.model.results import Hit
from schemaplanner.planning.arguments.binding import Binding
from schemaplanner.planning.arguments.slots import slots_of
from schemaplanner.planning.vocabulary import DEFAULT_ORDER_WORDS, GENERIC_STEMS, get_tool_stems, get_vocabulary
from schemaplanner.ranking.confidence import CONFIDENCE_RANK_DEPTH
from schemaplanner.ranking.priors import QUERY_FEATURE_BITS
from schemaplanner.ranking.query import Query
from schemaplanner.ranking.weights import BASE_PRIOR, PINNED_BOOST

RIVAL_COUNT = 2
UNIT = 64
"""The value of a feature that is true. A weight is in 256ths of a bit of log-odds for each `UNIT`."""
RIVAL_WEIGHTS = {
    "score": 479,
    "unmentioned label words": -79,
    "plural mismatch": -149,
    "list for a count": -642,
    "own record for 'my'": 491,
    "other words are its fields": 425,
    "requires more arguments": -208,
    "is dominated": -459,
}
TAIL_WEIGHTS = {
    "bias": 466,
    "lead over the last hit": -1446,
    "unknown words": 216,
    "label is mentioned": -181,
    "label is mentioned and all words are known": -310,
    "list for a count": 579,
    "read for a write verb": 144,
    "arguments": -359,
    "unlabelled argument": 354,
}
MAX_ODDS = 144
"""In 256ths. A call is ambiguous if the odds of all others add up to more."""
MAX_ALTERNATIVES = 4

_WRITE_CUES = (
    QUERY_FEATURE_BITS["create"]
    | QUERY_FEATURE_BITS["update"]
    | QUERY_FEATURE_BITS["delete"]
    | QUERY_FEATURE_BITS["act"]
)
_FIRST_PERSON = parse_word_set("i my we our")
_WORD_KINDS = parse_word_set("word capitalized capitals slug")
_ORDER_STEMS = stem_set(" ".join(DEFAULT_ORDER_WORDS))
_MIN_EARNED_SCORE = 300
_MAX_LEAD = 3  # in score units; a rival further behind counts as part of the tail


def find_alternatives(text: str, query: Query, hits: Sequence[Hit], binding: Binding, is_confident: bool) -> list[str]:
    """Return the ids of the endpoints that are nearly as likely as `hits[0]` for `text`, best first, if any are.

    `hits` comes from `list_contenders`, and `binding` holds the arguments of its first.
    """
    if len(hits) < 2:
        return []
    margin = max(hits[0].score - BASE_PRIOR, _MIN_EARNED_SCORE) // 4
    # The words of a weak match explain too little for the model, so its scores alone decide.
    if Contest(text, query, hits, binding).is_close() if is_confident else hits[1].score >= hits[0].score - margin:
        min_score = min(hits[0].score, hits[1].score) - margin
        return [rival.entry.id for rival in hits[1 : MAX_ALTERNATIVES + 1] if rival.score >= min_score]
    return []


def list_contenders(query: Query, hit: Hit, others: Sequence[Hit]) -> list[Hit]:
    """Return `hit` and the `others` that no name or preference ranks below it, with the scores of their words alone."""
    hits, tier = [hit, *others[: CONFIDENCE_RANK_DEPTH - 1]], hit.score // PINNED_BOOST
    if not (tier or query.document_boosts):
        return hits
    first, *rest = (
        Hit(each.entry, (each.score - query.document_boosts.get(each.entry.id, 0)) % PINNED_BOOST)
        for each in hits
        if each.score // PINNED_BOOST >= tier
    )
    return [first, *sorted(rest, key=lambda each: -each.score)]


def _compute_odds(weights: dict[str, int], features: Sequence[int]) -> int:
    """Return 2 to the power of the log-odds, in 256ths, interpolated linearly between powers of two."""
    log_odds: int = sum(map(mul, weights.values(), features, strict=True)) // UNIT
    exponent, fraction = divmod(max(-2048, min(log_odds, 2048)), 256)
    return (256 + fraction) << (exponent + 8) >> 8


class Contest:
    """The words of one request, compared with its first hit and that hit's rivals."""

    def __init__(self, text: str, query: Query, hits: Sequence[Hit], binding: Binding) -> None:
        self._hits, self._binding = hits, binding
        self._vocabulary = vocabulary = get_vocabulary(hits[0].entry.spec)
        tokens = tokenize(text)
        stems = {stem for token in tokens if token.kind in _WORD_KINDS for stem in token.stems} - GENERIC_STEMS
        words = {token.lower for token in tokens}
        self._is_personal, self._asks_count = not words.isdisjoint(_FIRST_PERSON), "many" in words and "how" in words
        self._is_plural, self._is_write = (
            bool(query.query_features & QUERY_FEATURE_BITS["plural"]),
            bool(query.query_features & _WRITE_CUES),
        )
        self._stems = stems | get_tool_stems(hits[0].entry.owner)
        if "text: pair" in binding.origins.values():  # `acme/web` mentions a repository
            self._stems.update(*(slot.noun for slot in slots_of(hits[0].entry.spec).pair or ()))
        self._has_key = bool(vocabulary.required) and not binding.missing
        self._free_stems = stems.difference(get_tool_stems(hits[0].entry.owner), binding.expressed_stems, _ORDER_STEMS)
        """The words that are neither the tool's name nor an argument."""
        self._unknown = [*filterfalse(vocabulary.mentions, self._free_stems - vocabulary.subject)]
        self._is_mentioned = any(map(self._stems.issuperset, vocabulary.labels))

    def is_close(self) -> bool:
        """Return whether the odds of the tail and the rivals together exceed `MAX_ODDS`."""
        odds = _compute_odds(TAIL_WEIGHTS, tail) if (tail := self.describe_tail()) else 0
        return (
            odds > MAX_ODDS or odds + sum([_compute_odds(RIVAL_WEIGHTS, r) for r in self.describe_rivals()]) > MAX_ODDS
        )

    def describe_tail(self) -> list[int]:
        """Return the features of `TAIL_WEIGHTS`, or none if every hit is a rival."""
        hits, vocabulary = self._hits, self._vocabulary
        if len(hits) <= RIVAL_COUNT + 1:
            return []
        last_score = hits[-1].score if len(hits) == CONFIDENCE_RANK_DEPTH else min(hits[-1].score, BASE_PRIOR)
        return [
            UNIT,
            UNIT * (hits[0].score - last_score) // max(hits[0].score - BASE_PRIOR, _MIN_EARNED_SCORE),
            UNIT * min(sum(map(vocabulary.subject.isdisjoint, map(get_close_stems, self._unknown))), 3),
            UNIT * self._is_mentioned,
            UNIT * (self._is_mentioned and not self._unknown),
            UNIT * (self._asks_count and vocabulary.is_collection),
            UNIT * (self._is_write and vocabulary.is_read),
            UNIT * min(len(self._binding.arguments), 2),
            UNIT * ("text: the only" in "".join(self._binding.origins.values())),
        ]

    def describe_rivals(self) -> list[list[int]]:
        """Return the features of `RIVAL_WEIGHTS` for each rival within reach, less those of the first hit."""
        first = self._hits[0]
        score_unit = 3 * isqrt(max(first.score, BASE_PRIOR))
        rivals = [hit for hit in self._hits[1 : RIVAL_COUNT + 1] if first.score - hit.score < _MAX_LEAD * score_unit]
        baseline = self._describe_endpoint(first, score_unit) if rivals else []
        return [[*map(sub, self._describe_endpoint(rival, score_unit), baseline, strict=True)] for rival in rivals]

    def _describe_endpoint(self, hit: Hit, score_unit: int) -> list[int]:
        vocabulary = get_vocabulary(hit.entry.spec)
        unmentioned = min([label - self._stems for label in vocabulary.labels], key=len)
        if unmentioned:
            unmentioned = unmentioned.difference(
                get_tool_stems(hit.entry.owner), *map(get_close_stems, self._free_stems)
            )
        remaining = self._free_stems - vocabulary.subject
        # The first hit explains the whole request, and the rival needs a word that it lacks or ignores its id.
        is_dominated = (
            self._is_mentioned
            and not self._unknown
            and self._free_stems - self._vocabulary.subject <= remaining
            and (bool(unmentioned) or (self._has_key and not vocabulary.required))
        )
        return [
            UNIT * hit.score // score_unit,
            UNIT * min(len(unmentioned), 3),
            UNIT * (vocabulary.is_read and self._is_plural != vocabulary.is_collection),
            UNIT * (self._asks_count and vocabulary.is_collection),
            UNIT * (self._is_personal and vocabulary.is_personal),
            UNIT * (vocabulary.is_read and all(map(vocabulary.has_field, remaining))),
            UNIT * (self._has_key and vocabulary.required > self._vocabulary.required),
            UNIT * (is_dominated and hit is not self._hits[0]),
        ]
