"""Take arguments from the text of a request.

The rules run from the surest to the least sure. Each uses up the tokens that it reads, and binds a value only if one
parameter fits best. A value is always a piece of the text, at most respelled for the parameter's type.
"""

import re
from collections.abc import Mapping
from itertools import filterfalse
from typing import Any

from schemaplanner.analysis.analyzers import get_token_words
from schemaplanner.analysis.tokens import MARGIN, PREPOSITIONS, Token
from schemaplanner.planning.arguments.adjacent_values import by_neighbours
from schemaplanner.planning.arguments.comparisons import bind_comparisons
from schemaplanner.planning.arguments.negations import bind_negations, bind_negative_word
from schemaplanner.planning.arguments.phrases import INTRODUCERS, by_choice_word, word_beside_noun, words_by_cue
from schemaplanner.planning.arguments.slots import Slots
from schemaplanner.planning.arguments.state import Reading
from schemaplanner.planning.arguments.unlabeled_values import by_kind, only_candidate

_NAME_KINDS = frozenset(("slug", "id", "pair", "path", "domain", "quoted"))
_GROUPED_NAME = re.compile(r"[\w.-]+s/(?:get|list|create|update|delete)(?:-[a-z-]+)?").fullmatch


def extract(query: str, slots: Slots, supplied: Mapping[str, Any]) -> Reading:
    """Return the arguments that `query` gives, and which of its tokens they express."""
    reading = Reading(query, slots, supplied)
    tokens, used = reading.tokens, reading.used
    values, cues, choices, negative_words = [], [], [], []
    options = slots.options
    for at, each in enumerate(tokens[MARGIN:-MARGIN], MARGIN):
        if each.stems and each.lower.startswith(("un", "non")):
            negative_words.append(at)
        if each.is_value:
            values.append(at)
            if each.kind == "pair":
                reading.pairs.append(at)
            elif each.stems and each.stems[0] in options:
                choices.append(at)
        elif each.stem:
            cues.append((at, words_by_cue if each.is_cue else word_beside_noun))
            if each.stem in options:
                choices.append(at)
        elif each.lower in INTRODUCERS or each.mark == ":":
            cues.append((at, words_by_cue))
    deferred_negations = bind_negations(reading)
    if values:
        bind_comparisons(reading, values)
        _set_aside(reading, values)
    for span in deferred_negations:
        if span.start not in used:
            reading.reject(span, "negation")
    for index in filterfalse(used.__contains__, negative_words):
        bind_negative_word(reading, index)
    for at in values:
        if at not in used:
            by_neighbours(reading, at)
    for at, follow in cues:
        if at not in used:
            follow(reading, at)
    for at in choices:
        if at not in used:
            by_choice_word(reading, at)
    for rule in (by_kind, only_candidate):
        if not used.issuperset(values):
            rule(reading, list(filterfalse(used.__contains__, values)))
    for name in reading.disputed:
        del reading.found[name]
    reading.rejected += [(range(i, i + 1), "value") for i, name in reading.sources.items() if name in reading.disputed]
    return reading


def _set_aside(reading: Reading, values: list[int]) -> None:
    """Drop values that are no arguments: the endpoint's own name, and what is supplied."""
    tokens = reading.tokens
    given = reading.supplied and {str(value) for value in reading.supplied.values() if isinstance(value, str | int)}
    slots = reading.slots
    for at in filterfalse(reading.used.__contains__, values):
        text, before = tokens[at].text, tokens[at - 1]
        if (
            text in given
            or text in slots.own_names
            or (tokens[at].kind in _NAME_KINDS and _names_an_endpoint(text, before, slots))
        ):
            reading.consume([at])


def _names_an_endpoint(text: str, before: Token, slots: Slots) -> bool:
    """Whether it is this endpoint's id in any spelling, or reads like another's name, as `issues/create` does."""
    parts, own = get_token_words(text[-200:]), slots.own_words
    if parts[-len(own) :] == own:
        return len(own) > 1 or text.endswith((f".{slots.name}", f"/{slots.name}", f"__{slots.name}"))
    if "/" not in text or before.lower in PREPOSITIONS:
        return False
    return bool(_GROUPED_NAME(text)) or slots.name.startswith(text[: text.index("/") + 1])
