"""Negations. They bind only to a parameter that expresses them, and keep their operands from every other rule."""

from itertools import dropwhile
from typing import Any

from schemaplanner.analysis.tokens import Token, name_stems, stem_set
from schemaplanner.planning.arguments.operators import COMPARATIVES
from schemaplanner.planning.arguments.slots import NEGATING_WORDS, Slot, loose
from schemaplanner.planning.arguments.state import Reading
from schemaplanner.planning.clauses import find_negations

_SWITCH_WORDS = NEGATING_WORDS | stem_set("no skip has with include show")
_NEGATIVE_PREFIXES = ("non", "not", "no", "un", "in")


def bind_negations(reading: Reading) -> list[range]:
    """Bind `not archived` or `except paid` where a parameter expresses it, and reject the other negations.

    Returns the spans of those that may be part of a comparison, such as "no more than 3", without doing either.
    """
    deferred = []
    for span, operands in find_negations(reading.tokens):
        if reading.tokens[span.start + 1].lower in COMPARATIVES:
            deferred.append(span)
        elif (start := _bind_operands(reading, span, operands)) < span.stop:
            reading.reject(range(start, span.stop), "negation")
    return deferred


def _bind_operands(reading: Reading, span: range, operands: list[int]) -> int:
    """Bind each listed operand in turn, and return the index in `span` from which the negation is unbound."""
    tokens, start = reading.tokens, span.start
    while operands and not reading.slots.is_write and (length := _bind_operand(reading, start, operands)):
        start = operands[length - 1] + 1
        operands = [*dropwhile(lambda index: tokens[index].stem in reading.slots.subject, operands[length:])]
        separators = tokens[start - 1 : operands[0]] if operands else ()
        if not any(token.mark or token.lower in ("and", "or", "nor") for token in separators):
            return span.stop  # the words after "not archived" are negated only if they continue a list
    return start


def bind_negative_word(reading: Reading, index: int) -> None:
    """Bind `unpaid` or `non-public` to false if the endpoint has a boolean `paid` or `public`."""
    word = reading.tokens[index]
    if not reading.slots.is_write and word.stems[0] not in reading.slots.options:
        stems = name_stems(word.lower.removeprefix("un").removeprefix("non"))
        switches = [slot for slot in reading.slots.scalars if slot.type == "boolean" and slot.noun == stems]
        if len(switches) == 1:
            reading.record(switches[0], [False], "negation", [index])


def _bind_operand(reading: Reading, start: int, operands: list[int]) -> int:
    """Bind the negation of the first operands, and return how many of them it took."""
    word = reading.tokens[operands[0]]
    following = reading.tokens[operands[1]] if operands[1:2] == [operands[0] + 1] and not word.mark else None
    matches = [(slot, *match) for slot in reading.slots.scalars if (match := _negate(reading, slot, word, following))]
    longest = [match for match in matches if match[2] == max(length for _, _, length in matches)]
    if len(longest) != 1:
        return 0
    slot, value, length = longest[0]
    reading.record(slot, [value], "negation", range(start, operands[length - 1] + 1))
    return length


def _negate(reading: Reading, slot: Slot, word: Token, following: Token | None) -> tuple[Any, int] | None:
    """Return the value of `slot` that excludes `word`, and the count of tokens that it takes."""
    noun = set(slot.noun) - _SWITCH_WORDS - {"ne"}
    names_slot = bool(word.stems) and noun.issuperset(word.stems) and noun - set(word.stems) <= reading.slots.subject
    if slot.type == "boolean":
        if len(noun) == 1 and noun == {*name_stems(f"un{word.lower}")}:
            return True, 1
        return (slot.is_negated, 1) if names_slot else None
    if not slot.is_negated:
        opposites = (slot.choices.get(prefix + loose(word.text)) for prefix in _NEGATIVE_PREFIXES)
        return next(((value, 1) for value in opposites if value is not None), None)
    if names_slot and following and (value := slot.read(following)) is not None:
        return value, 2
    is_typed = slot.choices or word.kind in slot.roles
    return (value, 1) if is_typed and (value := slot.read(word)) is not None else None
