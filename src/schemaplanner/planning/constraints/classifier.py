"""Whether a token that no argument expresses restricts the request, and in which way.

The kinds are `value`, `name`, `count`, `time`, `comparison`, `order`, `condition`, `negation` and `filter`. An
empty string means none.
"""

from collections.abc import Sequence
from functools import cached_property

from schemaplanner.analysis.analyzers import is_plural
from schemaplanner.analysis.english import (
    CONNECTIVES,
    INTENT_WORDS,
    NOUN_LIKE_VERBS,
    PRE_VERB_WORDS,
    VERB_ACTIONS,
    Action,
    parse_word_set,
)
from schemaplanner.analysis.tokens import (
    ARTICLES,
    MARGIN,
    MONTHS,
    PREPOSITIONS,
    TIME_UNITS,
    TOPICAL,
    WEEKDAYS,
    Token,
    get_close_stems,
    stem_set,
)
from schemaplanner.model.results import Entry
from schemaplanner.planning.arguments.binding import Binding
from schemaplanner.planning.arguments.slots import slots_of
from schemaplanner.planning.clauses import starts_command
from schemaplanner.planning.response_fields.tree import outline_of
from schemaplanner.planning.vocabulary import (
    DEFAULT_ORDER_WORDS,
    GENERIC_STEMS,
    get_tool_description_stems,
    get_vocabulary,
)

PERIODS = (TIME_UNITS - stem_set("time am pm second")) | stem_set("morning afternoon evening night summer winter")
PERIOD_MODIFIERS = parse_word_set(
    "this last next past previous prior coming few several couple recent upcoming current"
)
SUPERLATIVES = DEFAULT_ORDER_WORDS | parse_word_set("""
    most least best worst oldest earliest cheapest priciest biggest largest smallest highest lowest longest shortest
    heaviest lightest fastest slowest busiest closest nearest fewest greatest second third half
""")
_TIME_WORDS = WEEKDAYS.union(MONTHS) | parse_word_set("today tomorrow yesterday tonight ago lately recently ytd")
_BOUND_WORDS = parse_word_set("before after since until till than")
_SORT_WORDS = parse_word_set(
    "sort sorted ordered ranked grouped ascending descending asc desc alphabetical alphabetically"
)
MARKED_WORDS = _TIME_WORDS.union(_BOUND_WORDS, _SORT_WORDS, SUPERLATIVES, PERIOD_MODIFIERS, ("if", "unless", "one"))
"""Words that may be a constraint even though they are function words or generic."""

_CONJUNCTIONS = CONNECTIVES | {"and"}
_NEWEST_FIRST_WORDS = parse_word_set("last latest newest recent")
_FILTER_PREPOSITIONS = TOPICAL | parse_word_set("in from by at for on of near within inside under over above below")
_FIELD_INTRODUCERS = parse_word_set("their its with and including include show showing return returning only just plus")
_LABEL_LINKS = parse_word_set("is of to by as in for with")
_SPEAKERS = parse_word_set("i we my our it that this he she they")
_FRAMING_VERBS = parse_word_set("let remind remember confirm generate open")
_OMISSION_WORDS = parse_word_set("omitted excluded removed hidden dropped stripped")
_ASKING_WORDS = parse_word_set("check see know me us ask wondering out confirm verify")
_STATE_VERBS = parse_word_set("open new draft")
_MAX_PHRASE_LENGTH = 6


class TokenClassifier:
    """Classifies the tokens of one request against one call."""

    def __init__(self, tokens: Sequence[Token], entry: Entry, binding: Binding, subject: frozenset[str]) -> None:
        self._tokens, self._entry, self._binding, self._subject = tokens, entry, binding, subject
        self._vocabulary, self._slots = get_vocabulary(entry.spec), slots_of(entry.spec)
        self.is_collection = self._vocabulary.is_collection

    def is_remark(self, clause: range) -> bool:
        """Return whether `clause` gives background or a reason: "I am in a hurry", "so I can print it"."""
        words = [token.lower for token in self._tokens[clause.start : clause.stop]]
        if words[0] in ("because", "so"):
            return 0 < self._anchor < clause.start
        is_statement = words[0].replace("’", "'").partition("'")[0] in _SPEAKERS and INTENT_WORDS.isdisjoint(words)
        return is_statement and not any(index in self._binding.expressed for index in clause)

    def find_other_command(self, clause: range, unexplained: Sequence[int]) -> range | None:
        """Return the span in `clause` that commands something other than the call, such as "cancel it" for a read."""
        tokens = self._tokens
        verb = next((index for index in clause if tokens[index].lower not in PRE_VERB_WORDS), clause.start)
        action = VERB_ACTIONS.get(tokens[verb].lower)
        if not (action and starts_command(tokens, verb)):
            return None
        is_joined = tokens[clause.start].lower in _CONJUNCTIONS
        is_separate = self._anchor not in clause and self._binding.expressed.keys().isdisjoint(clause)
        if action < Action.CREATE:
            return (
                range(verb, clause.stop)
                if is_joined and is_separate and not any(map(self._is_known, unexplained))
                else None
            )
        if verb not in unexplained or tokens[verb].lower in _FRAMING_VERBS:
            return None
        has_object = tokens[verb + 1].lower in ARTICLES or tokens[verb + 1].lower in ("it", "them")
        if not has_object and verb > MARGIN and self._is_known(verb):
            return None  # "the name and publish date"
        if is_separate and (is_joined or (self._vocabulary.is_read and clause.start > MARGIN)):
            return range(verb, clause.stop)
        is_verb = tokens[verb].lower not in NOUN_LIKE_VERBS or has_object
        return range(verb, verb + 1) if is_verb and self._entry.spec.effect == "read" else None

    def classify_value(self, index: int) -> str:
        """Return the kind of constraint that a literal or a proper name is."""
        previous, word, following = self._tokens[index - 1 : index + 2]
        if word.kind in ("word", "function") or (word.kind == "other" and not any(map(str.isdigit, word.text))):
            return ""
        if word.kind in ("capitalized", "capitals", "slug"):
            return "name" if self._is_proper_name(index) else ""
        is_route = word.text.startswith("/") and previous.kind == "capitals"  # `GET /orders`
        if is_route or (word.kind in ("id", "measure") and word.lower in self._vocabulary.text.split()):
            return ""
        if word.kind in ("number", "numeral") and not word.mark:
            if following.stem in PERIODS or following.lower in MONTHS:
                return "time"
            if previous.lower in SUPERLATIVES or following.lower in SUPERLATIVES or is_plural(following.lower):
                return "count"
        return "time" if word.kind in ("date", "time") or previous.lower in MONTHS else "value"

    def classify_word(self, index: int) -> str:
        """Return the kind of constraint that an ordinary word is part of."""
        previous, word, following = self._tokens[index - 1 : index + 2]
        if word.lower in _TIME_WORDS or (word.stem in PERIODS and previous.lower in PERIOD_MODIFIERS):
            return "" if self._is_expressed_time(index) else "time"
        if word.lower in PERIOD_MODIFIERS and following.stem in PERIODS:
            # "Last month" is the value of a `period` parameter, but "next month" is not.
            is_period = index + 1 in self._binding.expressed and word.lower not in ("next", "coming", "upcoming")
            is_own_phrase = f"{word.lower} {following.lower}" in self._vocabulary.text
            return "" if is_period or is_own_phrase else "time"
        if word.lower in _BOUND_WORDS:
            is_bound = index + 1 in self._binding.expressed and not self._vocabulary.is_read
            return "" if is_bound or word.lower in self._slots.subject else "comparison"
        if word.lower in _SORT_WORDS or (word.lower == "order" and following.lower == "by"):
            return "" if self._has_role("choice") and not word.lower.startswith(("asc", "desc")) else "order"
        if word.lower in ("if", "unless"):  # but not "check if" or "if you can"
            is_framing = previous.lower in _ASKING_WORDS or following.lower in (
                "you",
                "possible",
                "any",
                "so",
                "that's",
            )
            return "" if word.lower == "if" and is_framing else "condition"
        if word.lower == "one":
            is_count = following.stem and not word.mark and previous.lower not in ARTICLES and previous.lower != "which"
            return "count" if is_count and self.is_collection else ""
        is_omission = word.lower in _OMISSION_WORDS or (word.lower, following.lower) == ("left", "out")
        if is_omission and self._tokens[self._find_phrase_start(index, _FIELD_INTRODUCERS) - 2].lower == "with":
            return "negation"  # "with the total omitted"
        if word.lower in SUPERLATIVES:
            return "order" if self.is_collection and self._is_unbound_superlative(index) else ""
        if all(stem in GENERIC_STEMS or stem in self._subject for stem in word.stems) or self._is_label(index):
            return ""
        is_filter = self.is_collection and self._is_collection_filter(index)
        return "filter" if is_filter or self._is_unknown_object(index) else ""

    @cached_property
    def _anchor(self) -> int:
        """The index of the first token that refers to the endpoint, or 0."""
        tokens, subject = self._tokens, self._vocabulary.subject
        indexes = range(MARGIN, len(tokens) - MARGIN)
        literal = (index for index in indexes if not subject.isdisjoint(tokens[index].stems))
        names = (index for index in self._binding.expressed if self._entry.spec.name in tokens[index].text)
        return next(literal, 0) or next(names, 0) or next(filter(self._is_paraphrase, indexes), 0)

    @cached_property
    def _unused_subject(self) -> frozenset[str]:
        return self._vocabulary.subject.difference(*(token.stems for token in self._tokens))

    def _is_paraphrase(self, index: int) -> bool:
        """Return whether the word is a synonym of a word of the subject that the request does not use."""
        word = self._tokens[index]
        stem = word.stem or "".join(word.stems)
        return stem not in GENERIC_STEMS and not self._unused_subject.isdisjoint(get_close_stems(stem))

    def _is_known(self, index: int) -> bool:
        """Return whether the word occurs in the endpoint's description, parameter names or field names."""
        stems = self._tokens[index].stems
        unexplained = (stem for stem in stems if stem not in self._subject and stem not in GENERIC_STEMS)
        return bool(stems) and all(map(self._vocabulary.mentions, unexplained))

    def _is_state(self, index: int) -> bool:
        """Return whether the word is a participle or an allowed value, which a description may mention to exclude."""
        word = self._tokens[index]
        return word.lower.endswith("ed") or word.stem in self._slots.options

    def _has_role(self, role: str) -> bool:
        return any(slot.name in self._binding.arguments for slot in self._slots.by_role.get(role, ()))

    def _is_label(self, index: int) -> bool:
        """Return whether the word names an argument of the call, as `priority` does in "with high priority"."""
        word, following = self._tokens[index : index + 2]
        binding = self._binding
        if any(slot.name in binding.arguments for slot, _ in self._slots.by_noun.get(word.stem, ())):
            return True
        is_linked = following.lower in _LABEL_LINKS
        origin = binding.origins.get(binding.expressed.get(index + 1 + is_linked, ""), "")
        if word.mark or not origin or origin.endswith(("allowed value", "negation", "bound", "count")):
            return False
        return not is_linked or (self._is_known(index) and not self._is_state(index))

    def _is_proper_name(self, index: int) -> bool:
        previous, word, following = self._tokens[index - 1 : index + 2]
        if word.lower in MARKED_WORDS or self._is_known(index) or self._is_label(index):
            return False
        is_acronym = word.text.removesuffix("s").isupper()
        if word.kind == "capitalized" and not is_acronym:
            is_name = previous.mark in ("", ",")  # otherwise it starts a sentence
        else:  # "the ETA of order 7" asks for a field, for which the whole response is kept
            is_noun = previous.lower in ARTICLES or previous.lower == "and" or previous.mark == ","
            is_name = not (is_noun and (following.kind == "function" or word.mark)) and not self._is_paraphrase(index)
        is_modifier = following.stem in self._subject and not word.mark  # "NBA teams" for an API of the NBA
        return is_name and not (is_modifier and get_tool_description_stems(self._entry.owner).issuperset(word.stems))

    def _is_expressed_time(self, index: int) -> bool:
        previous, word, following = self._tokens[index - 1 : index + 2]
        text = self._vocabulary.text
        if word.lower == "may":
            return previous.lower not in PREPOSITIONS and not following.is_value and not previous.is_value
        if word.stem in PERIODS:
            return f"{previous.lower} {word.lower}" in text
        if word.lower == "today" and previous.lower not in _BOUND_WORDS:
            descriptions = (parameter.description.lower() for parameter in self._entry.spec.parameters)
            is_default = any("default" in description and "today" in description for description in descriptions)
            return is_default or "today" in text or (not self.is_collection and "current" in text)
        return word.lower == "recently" and "recent" in text

    def _is_unbound_superlative(self, index: int) -> bool:
        tokens, text = self._tokens, self._vocabulary.text
        previous, word, following = tokens[index - 1 : index + 2]
        if word.lower == "first" and (previous.lower in SUPERLATIVES or word.mark or following.lower in VERB_ACTIONS):
            return False  # "oldest first" is reported once, and "first list the orders" is no order
        if word.lower == "second" and (word.mark or not following.stem):
            return False
        if word.lower == "last" and following.lower.endswith(("ed", "seen")) and following.stem not in self._subject:
            return not tokens[MARGIN].lower.startswith("when")  # "when was it last used" asks for a field
        means_newest = word.lower in _NEWEST_FIRST_WORDS or (word.lower, following.stem) == ("most", "recent")
        if means_newest and any(stated in text for stated in ("oldest", "recent", "newest", "latest")):
            return "oldest" in text
        if word.lower not in DEFAULT_ORDER_WORDS and not means_newest:
            return f"{word.lower} {following.lower if word.lower in ('most', 'least') else ''}" not in f"{text} "
        # "The last 10 commits" and "recent orders" rely on the usual default order, but "the last order" is one record.
        is_many = self._has_role("limit") or any(is_plural(token.lower) for token in tokens[index + 1 : index + 4])
        return not is_many or following.lower == "first"

    def _is_collection_filter(self, index: int) -> bool:
        """Return whether the word modifies the records of a list: "overdue orders", "orders with a coupon"."""
        tokens, anchor = self._tokens, self._anchor
        previous, word = tokens[index - 1 : index + 1]
        if index < anchor:
            is_verb = (
                word.lower in VERB_ACTIONS
                and word.lower not in _STATE_VERBS
                and (previous.mark or previous.lower in PRE_VERB_WORDS)
            )
            modifiers = tokens[index : min(anchor, index + _MAX_PHRASE_LENGTH)]
            if is_verb or any(token.mark or (token.kind == "function" and token.lower != "or") for token in modifiers):
                return False
        elif index == anchor or not anchor or self._is_requested_field(index):
            return False
        if self._is_state(index):
            return True
        follows_noun = previous.stem in self._subject and not (previous.mark or is_plural(previous.lower))
        if follows_noun and tokens[index + 1].stem not in self._subject:
            return False  # the head of a compound noun, as in "commit history"
        return not (self._vocabulary.description.issuperset(word.stems) or self._is_paraphrase(index))

    def _find_phrase_start(self, index: int, stop_words: frozenset[str]) -> int:
        """Return the index of the first of the consecutive content words that end at `index`."""
        start = index
        while index - start < _MAX_PHRASE_LENGTH and (word := self._tokens[start - 1]).stem:
            if word.mark or word.lower in stop_words:
                break
            start -= 1
        return start

    def _is_requested_field(self, index: int) -> bool:
        """Return whether the word is a field to report, as in "orders with their totals and statuses"."""
        tokens, start = self._tokens, self._find_phrase_start(index, _FIELD_INTRODUCERS)
        if tokens[start - 1].lower in ("their", "its"):
            return True
        introducer = tokens[start - 1 - (tokens[start - 1].lower == "the")]
        is_introduced = (
            introducer.lower in _FIELD_INTRODUCERS or introducer.lower in ("what", "which") or introducer.mark
        )
        is_field = all(map(outline_of(self._entry.spec).may_mean, tokens[index].stems))
        return bool(is_introduced) and is_field and not self._is_state(index)

    def _is_unknown_object(self, index: int) -> bool:
        """Return whether the word is an unknown object of a preposition, as in "in the leeds warehouse"."""
        tokens, start = self._tokens, self._find_phrase_start(index, TOPICAL)
        preposition = tokens[start - 1 - (tokens[start - 1].lower in ("the", "a", "an"))]
        if preposition.mark or preposition.lower not in _FILTER_PREPOSITIONS:
            return False
        is_idiom = (preposition.lower, tokens[index].lower) in (("in", "total"), ("on", "file"), ("in", "advance"))
        return not (is_idiom or self._is_known(index) or self._is_paraphrase(index))
