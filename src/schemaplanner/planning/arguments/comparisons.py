"""Bind each comparison to the bound on its own side, and never to an equality parameter."""

from collections.abc import Sequence
from typing import Any

from schemaplanner.analysis.english import parse_word_set
from schemaplanner.analysis.tokens import (
    POSSESSION_WORDS,
    RESULT_WORDS,
    Token,
    get_lower,
    name_stems,
    parse_number,
    stem_set,
)
from schemaplanner.planning.arguments.bounds import QUANTITY_KEYWORDS, TEMPORAL_KEYWORDS, Bound
from schemaplanner.planning.arguments.operators import (
    LABELLED_OPERATORS,
    LOWER,
    MEASURE,
    OPERATOR_WORDS,
    ORDERED_KINDS,
    QUANTITY_KINDS,
    RANGE_WORDS,
    UPPER,
    Comparison,
    Operator,
    has_keyword,
    parse_comparisons,
)
from schemaplanner.planning.arguments.state import Reading, likeliest

_LINKING_WORDS = parse_word_set("is are was were been be of that which a an with has have date time")
_IRREGULAR_PARTICIPLES = parse_word_set("due sent paid made born seen sold built written starting ending expiring")
_CURRENCY_WORDS = stem_set("dollar euro pound buck usd eur gbp")
_CREATION_WORDS = stem_set("created creation placed made opened added posted submitted")
_PRICE_WORDS = stem_set("price cost amount total worth")
_TIME_ATTRIBUTES = [_CREATION_WORDS, stem_set("updated modified changed edited"), stem_set("due deadline")]
_SYNONYM_GROUPS = [
    *_TIME_ATTRIBUTES,
    _PRICE_WORDS,
    *map(stem_set, ("star rating score", "weight weigh", "length duration long", "age aged old")),
]


def bind_comparisons(reading: Reading, value_indexes: Sequence[int]) -> None:
    """Bind each compared value to its bound. Reject the others, so that no later rule binds them."""
    tokens = reading.tokens
    if OPERATOR_WORDS.isdisjoint(map(get_lower, tokens)):
        return
    previous_end, attribute = 0, frozenset[str]()
    for index in value_indexes:
        if tokens[index].kind not in ORDERED_KINDS or index in reading.used or index < previous_end:
            continue
        comparisons = parse_comparisons(reading, index)
        if not comparisons:
            _bind_bare_date(reading, index)
            continue
        start = comparisons[0].span.start
        if start - previous_end > 1:  # in "created after X and before Y", both compare the creation
            attribute = frozenset()
        attribute = _find_attribute(reading, start, index) or attribute
        for comparison in comparisons:
            if not (_bind_limit(reading, comparison, attribute) or _bind_bound(reading, comparison, attribute)):
                reading.reject(comparison.span, "comparison")
            else:
                reading.consume(
                    i for i in range(start - 4, start) if tokens[i].stem in attribute and i not in reading.used
                )
        previous_end = comparisons[-1].span.stop


def _has_attribute(reading: Reading, index: int) -> bool:
    stems = _expand_synonyms(frozenset(reading.tokens[index].stems))
    return any(not stems.isdisjoint(bound.attribute) for bound in reading.slots.bounds)


def _find_attribute(reading: Reading, start: int, value_index: int) -> frozenset[str]:
    """Return the stems that say what is compared, from the words before `start` or between it and the value."""
    tokens, slots = reading.tokens, reading.slots
    if tokens[start].lower in LABELLED_OPERATORS and (labels := tokens[start + 1 : value_index]):
        return frozenset(stem for token in labels for stem in token.stems)
    index = start - 1
    while tokens[index].lower in _LINKING_WORDS and not tokens[index].mark:
        index -= 1
    word = tokens[index]
    if word.mark or not word.stems or (word.is_value and not _has_attribute(reading, index)):
        return frozenset()
    is_participle = word.lower.endswith("ed") or word.lower in _IRREGULAR_PARTICIPLES
    if _has_attribute(reading, index):
        return frozenset(word.stems + (tokens[index - 1].stems if _has_attribute(reading, index - 1) else ()))
    is_introduced = tokens[index - 1].lower in ("a", "an", "with", "whose")
    is_noun = (is_introduced or word.stem in slots.vocabulary) and index not in reading.used
    return frozenset(word.stems) - slots.subject if is_participle or is_noun else frozenset()


def _expand_synonyms(stems: frozenset[str]) -> frozenset[str]:
    return stems.union(*(group for group in _SYNONYM_GROUPS if not group.isdisjoint(stems)))


def _describe_bound(bound: Bound) -> frozenset[str]:
    """Return the stems of the name, unit and description of `bound`."""
    return stem_set(f"{bound.name} {bound.spec.unit} {bound.spec.description[:200]}")


def _select_bound(reading: Reading, candidates: list[Bound], attribute: frozenset[str], is_date: bool) -> list[Bound]:
    """Return the candidates that compare `attribute`, or the default ones if it is empty."""
    synonyms = _expand_synonyms(attribute)
    for stems in (attribute, synonyms):
        if named := [bound for bound in candidates if not stems.isdisjoint(bound.attribute)]:
            best = min(len(bound.attribute - stems) for bound in named)
            return [bound for bound in named if len(bound.attribute - stems) == best]
    generic = [bound for bound in candidates if bound.attribute <= reading.slots.subject]
    if attribute:
        described = [b for b in candidates if not (synonyms - reading.slots.subject).isdisjoint(_describe_bound(b))]
        if described or not is_date or attribute.isdisjoint(_CREATION_WORDS):
            return described
        return [b for b in generic if all(group.isdisjoint(_describe_bound(b)) for group in _TIME_ATTRIBUTES)]
    if is_date:
        return generic or [bound for bound in candidates if bound.attribute & _CREATION_WORDS] or candidates
    # A lone `max` or `maxCandidates` is usually a page size, so a default needs both ends of its range.
    ranges = {bound.attribute for bound in reading.slots.bounds if not bound.is_upper}
    prices = [bound for bound in candidates if bound.attribute & _PRICE_WORDS]
    return prices or [bound for bound in candidates if bound.attribute in ranges]


def _find_candidates(reading: Reading, operator: Operator, value: Token) -> list[Bound]:
    """Return the bounds on the side of `operator` that take a value of this kind."""
    limits = reading.slots.by_role.get("limit", ())
    bounds = [
        b for b in reading.slots.bounds if b.is_upper == operator.is_upper and all(b.name != s.name for s in limits)
    ]
    if value.kind == "date":
        return [bound for bound in bounds if bound.date_format]
    bounds = [bound for bound in bounds if bound.spec.format not in ("date", "date-time", "datetime")]
    if value.kind == "time":
        return [bound for bound in bounds if "time" in name_stems(bound.name) and bound.date_format == "date"]
    is_year = value.kind == "number" and len(value.text) == 4 and "1900" < value.text < "2100"
    years = [bound for bound in bounds if "year" in bound.attribute]
    if is_year and (years or operator.is_temporal):
        return years
    if operator.is_temporal:  # a cursor or an id, as in `starting_after` and `since_id`
        return [b for b in bounds if b.keyword in TEMPORAL_KEYWORDS and (len(value.text) > 2 or not b.date_format)]
    return [
        bound
        for bound in bounds
        if bound.keyword in QUANTITY_KEYWORDS or (bound.attribute and not bound.attribute & {"index", "page", "id"})
        if not bound.date_format or (bound.attribute and not bound.spec.description)
    ]


def _bind_bound(reading: Reading, comparison: Comparison, attribute: frozenset[str]) -> bool:
    operator, value, unit = comparison.operator, reading.tokens[comparison.value_index], comparison.unit
    if operator is None:
        return False
    first_word = reading.tokens[comparison.span.start].lower
    if first_word == "older" and value.kind != "date" and not has_keyword(reading, "older"):
        operator, unit = Operator(False, False, False, "age"), "" if unit == "year" else unit
    candidates = _find_candidates(reading, operator, value)
    if operator.attribute:
        attribute = frozenset((operator.attribute,))
    if unit in _CURRENCY_WORDS:  # an amount in cents would need converting
        candidates = [bound for bound in candidates if _describe_bound(bound).isdisjoint(("cent", "minor", "smallest"))]
        attribute = attribute or frozenset(("price",))
    elif unit:
        units = _expand_synonyms(frozenset((unit,)))
        candidates = [bound for bound in candidates if not units.isdisjoint(_describe_bound(bound))]
        attribute = attribute or (frozenset() if operator.is_temporal else frozenset((unit,)))
    if value.kind != "date" and (operator.is_temporal or value.kind == "time" or _is_year_range(candidates)):
        bounds = candidates
    else:
        bounds = _select_bound(reading, candidates, attribute, value.kind == "date")
    return _record_bound(reading, bounds, operator, value, comparison.span)


def _is_year_range(candidates: Sequence[Bound]) -> bool:
    return len(candidates) == 1 and "year" in candidates[0].attribute


def _record_bound(reading: Reading, bounds: list[Bound], operator: Operator, value: Token, span: range) -> bool:
    """Bind `value` if exactly one of `bounds` fits, preferring the strictness of `operator`, as in `gt` or `gte`."""
    if len(bounds) > 1 and len({bound.attribute for bound in bounds}) == 1:
        bounds = [bound for bound in bounds if bound.is_inclusive == operator.is_inclusive]
    if len(bounds) != 1 or (argument := _convert_value(bounds[0], value, operator.is_inclusive)) is None:
        return False
    bound = bounds[0]
    rule = f"{'upper' if bound.is_upper else 'lower'} bound"
    reading.record(reading.slots.by_name[bound.name], [argument], rule, span, bound.member)
    if bound.is_inclusive and not operator.is_inclusive and value.kind != "date" and bound.spec.type != "integer":
        reading.warnings.append(f"{bound.name} is an inclusive bound, so the result may include {argument} itself")
    return True


def _convert_value(bound: Bound, value: Token, is_inclusive: bool) -> Any:
    if value.kind == "date":
        return bound.convert_date(value.text, is_inclusive)
    if value.kind not in QUANTITY_KINDS:
        return value.text if bound.spec.type in ("", "string") else None
    text = match[1] if value.kind == "measure" and (match := MEASURE.fullmatch(value.text)) else value.text
    number = parse_number(text.lstrip("$€£¥"), allows_decimal=True)
    return None if number is None else bound.convert_number(number, is_inclusive)


def _bind_limit(reading: Reading, comparison: Comparison, attribute: frozenset[str]) -> bool:
    """Bind "at most 5 orders" or "max 5" to the page size."""
    tokens, slots, span = reading.tokens, reading.slots, comparison.span
    value = tokens[comparison.value_index]
    if comparison.operator != UPPER or value.kind not in ("number", "numeral"):
        return False
    if tokens[span.start].lower in RANGE_WORDS | {"and"} or tokens[span.start - 1].lower in POSSESSION_WORDS:
        return False  # "orders with at most 3 items" counts something else
    nouns = {stem for token in tokens[span.start : span.stop + bool(comparison.unit)] for stem in token.stems}
    nouns -= {"maximum"}
    if nouns.isdisjoint(slots.subject | RESULT_WORDS) and (nouns or attribute or tokens[span.start].lower == "<="):
        return False
    slot = likeliest([slot for slot in slots.by_role.get("limit", ()) if slot.read(value) is not None])
    if slot:
        reading.record(slot, [slot.read(value)], "count", range(span.start, comparison.value_index + 1))
    return slot is not None


def _bind_bare_date(reading: Reading, index: int) -> None:
    """Bind `from DATE` to a lower bound, and `on DATE` to both bounds unless a parameter takes that one day."""
    tokens, slots = reading.tokens, reading.slots
    preposition, value, span = tokens[index - 1].lower, tokens[index], range(index - 1, index + 1)
    if value.kind != "date" or preposition not in ("from", "on", "for"):
        return
    if preposition != "from" and (
        slots.is_write or any(slot.name not in slots.bound_keywords for slot in slots.by_role.get("date", ()))
    ):
        return
    attribute = _find_attribute(reading, index - 1, index)
    operators = (LOWER,) if preposition == "from" else (LOWER, UPPER)
    sides = [_select_bound(reading, _find_candidates(reading, each, value), attribute, True) for each in operators]
    if all(sides):
        for bounds, operator in zip(sides, operators, strict=True):
            if not _record_bound(reading, bounds, operator, value, span):
                reading.reject(span, "comparison")
