"""Parse comparisons and ranges, such as "at least 4 stars" or "between A and B"."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from schemaplanner.analysis.english import parse_word_set
from schemaplanner.analysis.tokens import (
    ARTICLES,
    MARGIN,
    NEGATIONS,
    TIME_UNITS,
    Token,
    name_stems,
)
from schemaplanner.planning.arguments.state import Reading


class Operator(NamedTuple):
    is_upper: bool
    is_inclusive: bool
    is_temporal: bool = False
    attribute: str = ""
    """The stem of what it implies to be compared, such as `price` for "cheaper than"."""


def _build_operators(phrases: str, *properties: Any) -> dict[tuple[str, ...], Operator]:
    return {tuple(phrase.split()): Operator(*properties) for phrase in phrases.split(",")}


_PREFIX_OPERATORS = {
    **_build_operators(">, over, above, exceeding, more than, greater than, higher than, in excess of", False, False),
    **_build_operators("beyond, upwards of", False, False),
    **_build_operators("<, under, below, beneath, less than, fewer than, lower than", True, False),
    **_build_operators(">=, ≥, at least, at or above, min, minimum, min of, minimum of", False, True),
    **_build_operators("<=, ≤, at most, at or below, up to, max, maximum, max of, maximum of", True, True),
    **_build_operators("greater than or equal to, more than or equal to, equal to or greater than", False, True),
    **_build_operators("less than or equal to, equal to or less than", True, True),
    **_build_operators("after, later than, newer than, more recent than, more recently than", False, False, True),
    **_build_operators("before, earlier than, older than, prior to, ahead of, preceding", True, False, True),
    **_build_operators("since, on or after, at or after, starting, starting on, starting from", False, True, True),
    **_build_operators("until, till, through, on or before, at or before, up to and including", True, True, True),
    **_build_operators("up until, up till, ending, ending on, by", True, True, True),
    **_build_operators("cheaper than, less expensive than", True, False, False, "price"),
    **_build_operators("pricier than, more expensive than", False, False, False, "price"),
    **_build_operators("smaller than", True, False, False, "size"),
    **_build_operators("larger than, bigger than", False, False, False, "size"),
    **_build_operators("shorter than", True, False, False, "length"),
    **_build_operators("longer than", False, False, False, "length"),
    **_build_operators("lighter than", True, False, False, "weight"),
    **_build_operators("heavier than", False, False, False, "weight"),
    **_build_operators("younger than", True, False, False, "age"),
    **_build_operators("worse than", True, False, False, "rate"),
    **_build_operators("better than", False, False, False, "rate"),
}
_POSTFIX_OPERATORS = {
    **_build_operators("+, or more, or higher, or greater, or above, or over, or better, minimum", False, True),
    **_build_operators("and up, and above, and over, and higher, or up, plus", False, True),
    **_build_operators("or less, or fewer, or lower, or below, or under, or worse, and under, and below", True, True),
    **_build_operators("max, maximum, at most", True, True),
    **_build_operators("at least", False, True),
    **_build_operators("or later, or after, or newer, and later, and after, onward, onwards", False, True, True),
    **_build_operators("or earlier, or before, or older, and earlier, and before, at the latest", True, True, True),
}
COMPARATIVES = frozenset(phrase[0] for phrase, operator in _PREFIX_OPERATORS.items() if not operator.is_inclusive)
"""The words that start a strict comparison, which a negation turns into the opposite inclusive one."""
LOWER, UPPER = Operator(False, True), Operator(True, True)
RANGE_WORDS = parse_word_set("to through until till - –")
_APPROXIMATIONS = parse_word_set("about around roughly approximately nearly almost")
LABELLED_OPERATORS = parse_word_set("min minimum max maximum after before since until")
OPERATOR_WORDS = RANGE_WORDS.union(
    ("between", "from", "on", "for", "than"),
    _APPROXIMATIONS,
    (phrase[-1 - (phrase[-1] == "of")] for phrase in _PREFIX_OPERATORS),
    (phrase[-1] for phrase in _POSTFIX_OPERATORS),
)
QUANTITY_KINDS = parse_word_set("number numeral money measure")
ORDERED_KINDS = QUANTITY_KINDS | parse_word_set("date time version id ticket")
MEASURE = re.compile(r"([\d.]+)-?(.*)")


class Comparison(NamedTuple):
    operator: Operator | None
    """None if its direction is unknown, as in "tastier than 3"."""
    value_index: int
    span: range
    unit: str
    """The stem of the word that follows a quantity."""


def parse_comparisons(reading: Reading, index: int) -> list[Comparison]:
    """Return the comparison that holds the value at `index`, or both ends of the range that it starts."""
    return _parse_range(reading, index) or _parse_comparison(reading, index)


def is_compared(tokens: Sequence[Token], index: int) -> bool:
    """Return whether the word at `index` is an operand, as in "above normal" or "high priority or above"."""
    spans = [range(start, index) for start in (index - 2, index - 1)]
    operator, span = _match_operator(_PREFIX_OPERATORS, tokens, spans)
    if tokens[index - 1].lower == "than" or (operator and tokens[span.start].lower not in ("by", "under", "through")):
        return True
    spans = [range(start, start + 2) for start in (index + 1, index + 2)]
    return _match_operator(_POSTFIX_OPERATORS, tokens, spans)[0] is not None


def _parse_unit(tokens: Sequence[Token], index: int) -> tuple[str, int]:
    """Return the stem of the unit of the value at `index`, and the index after both."""
    value, following = tokens[index : index + 2]
    if value.kind == "money":
        return "dollar", index + 1
    if value.kind == "measure" and (match := MEASURE.fullmatch(value.text)):
        return "".join(name_stems(match[2].replace("%", "percent"))), index + 1
    is_unit = value.kind in QUANTITY_KINDS and not value.mark and following.stem
    if is_unit and not following.lower.endswith("ed") and (following.lower,) not in _POSTFIX_OPERATORS:
        return following.stem, index + 2
    return "", index + 1


def _match_operator(
    operators: dict[tuple[str, ...], Operator], tokens: Sequence[Token], spans: Sequence[range]
) -> tuple[Operator | None, range]:
    """Return the operator that the first matching span spells, and that span."""
    for span in spans:
        phrase = tokens[span.start : span.stop]
        operator = operators.get(tuple([token.lower for token in phrase]))
        if operator and not any(token.mark for token in phrase[: -1 if operators is _POSTFIX_OPERATORS else None]):
            return operator, span
    return None, range(0)


def _parse_range(reading: Reading, index: int) -> list[Comparison]:
    """Parse `between A and B`, `from A to B` or `A to B`, where A is at `index`."""
    tokens = reading.tokens
    opening, kind = tokens[index - 1].lower, tokens[index].kind
    first_unit, separator = _parse_unit(tokens, index)
    if tokens[separator].lower not in (("and", "to") if opening == "between" else RANGE_WORDS):
        return []
    second = separator + 1
    are_quantities = kind in QUANTITY_KINDS and tokens[second].kind in QUANTITY_KINDS
    if not (are_quantities or kind == tokens[second].kind in ("date", "time")):
        return []
    # "Change the price from 10 to 12" and "move it from DATE to DATE" give an old and a new value.
    if reading.slots.is_write and opening != "between" and (are_quantities or len(reading.slots.bounds) < 2):
        return []
    second_unit, end = _parse_unit(tokens, second)
    start = index - (opening in ("between", "from"))
    if (
        start == index
        and are_quantities
        and not second_unit
        and not any(tokens[index - 1].stem in bound.attribute for bound in reading.slots.bounds)
    ):
        return []  # "compare 12 to 15"
    if opening in ("since", "after"):
        return []  # two comparisons, each with its own strictness
    end += tokens[end].lower == "inclusive"
    return [
        Comparison(LOWER, index, range(start, separator), first_unit or second_unit),
        Comparison(UPPER, second, range(separator, end), second_unit or first_unit),
    ]


def _parse_comparison(reading: Reading, index: int) -> list[Comparison]:
    """Parse an operator before or after the value at `index`."""
    tokens, value = reading.tokens, reading.tokens[index]
    unit, end = _parse_unit(tokens, index)
    spans = [range(start, index) for start in range(max(index - 5, MARGIN), index)]
    label = index - 1 - (tokens[index - 1].lower in ("of", "is"))  # "max price of 20", "after order 7"
    if tokens[label].stem:
        labelled = (label - 1, label - 2) if tokens[label - 1].lower in ARTICLES or tokens[label - 1].stem else ()
        starts = labelled or (label - 1,)
        spans += [range(start, start + 1) for start in starts if tokens[start].lower in LABELLED_OPERATORS]
    operator, span = _match_operator(_PREFIX_OPERATORS, tokens, spans)
    if operator:
        start = span.start
        if not _is_comparison(reading, operator, tokens[start].lower, value, unit):
            return []
        if tokens[start - 1].lower in NEGATIONS and not tokens[start - 1].mark:
            operator, start = Operator(not operator.is_upper, not operator.is_inclusive, *operator[2:]), start - 1
        if tokens[end].lower in ("inclusive", "exclusive"):
            operator, end = operator._replace(is_inclusive=tokens[end].lower == "inclusive"), end + 1
        return [Comparison(operator, index, range(start, end), unit)]
    if tokens[index - 1].lower == "than":
        return [Comparison(None, index, range(index - 2, end), unit)]
    if tokens[index - 1].lower in _APPROXIMATIONS and unit and not reading.slots.is_write:
        return [Comparison(None, index, range(index - 1, end), unit)]
    if tokens[end - 1].mark or value.kind in ("id", "ticket"):
        return []
    operator, span = _match_operator(_POSTFIX_OPERATORS, tokens, [range(end, end + length) for length in (3, 2, 1)])
    if not operator or (tokens[span.stop].is_value and not tokens[span.stop - 1].mark):
        return []  # in "order 7 and over 3 stars", the operator belongs to the next value
    end, following = span.stop, tokens[span.stop]
    if operator.is_temporal and value.kind == "number" and len(value.text) != 4:
        return []  # "get issue 7 and later close it"
    if tokens[end - 1].lower in ("plus", "max", "maximum", "minimum") and not (tokens[end - 1].mark or following.mark):
        return []  # "order 7 plus its invoice", "order 7 max price"
    if not unit and following.stem and value.kind != "date" and not tokens[end - 1].mark:  # "4 or more stars"
        unit, end = following.stem, end + 1
    return [Comparison(operator, index, range(index - (tokens[index - 1].lower == "from"), end), unit)]


def _is_comparison(reading: Reading, operator: Operator, first_word: str, value: Token, unit: str) -> bool:
    """Return False for the other senses of an operator's words: "by 5", "under ENG-4", "expire after 30 days"."""
    is_write = reading.slots.is_write
    if first_word == "by":
        return value.kind == "date" and not is_write
    if first_word in ("starting", "ending", "through"):
        return value.kind in ("date", "time") and (not is_write or bool(reading.slots.bounds))
    if is_write and first_word in ("after", "up") and value.kind in QUANTITY_KINDS:
        return first_word == "after" and unit not in TIME_UNITS and has_keyword(reading, "after")
    return operator.is_temporal or value.kind not in ("id", "ticket")


def has_keyword(reading: Reading, keyword: str) -> bool:
    return keyword in reading.slots.bound_keywords.values()
