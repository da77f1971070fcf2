"""Values that stand beside a word which says what they are."""

import re

from schemaplanner.analysis.analyzers import is_plural
from schemaplanner.analysis.english import VERB_ACTIONS, parse_word_set
from schemaplanner.analysis.tokens import (
    ARTICLES,
    MARGIN,
    NAMING,
    POSSESSION_WORDS,
    PREPOSITIONS,
    RESULT_WORDS,
    TIME_UNITS,
    Token,
    token,
)
from schemaplanner.planning.arguments.slots import ID_WORDS, NAME_WORDS, Slot, Slots, loose
from schemaplanner.planning.arguments.state import Reading, likeliest

_LINKS = NAMING | {"is", "as", "to", "of", "=", ""}
_RANKING = parse_word_set("first last top latest newest oldest recent next biggest largest")


def by_neighbours(reading: Reading, at: int) -> None:
    tokens, slots = reading.tokens, reading.slots
    value, before = tokens[at], tokens[at - 1]
    kind = value.kind
    if kind == "setting":
        name, _, text = value.text.partition("=")
        if bind_setting(reading, name, at if text else at + 1, token(text) if text else None) and not text:
            reading.consume([at])
        reading.used.add(at)
    elif kind == "numeral":
        if not (_count(reading, at) or _before_noun(reading, at)):
            _bind_record_count(reading, at)
    elif before.mark == ":" and bind_setting(reading, before.text, at, None):
        pass
    elif kind == "reference":
        _reference(reading, at)
    elif (
        not (kind == "number" and _count(reading, at))
        and not _after_noun(reading, at)
        and not (kind == "pair" and _pair(reading, at, value.text))
        and not _before_noun(reading, at)
        and not (kind == "number" and _bind_record_count(reading, at))
        and (before.lower in slots.by_direction or "from" in slots.by_direction)
    ):
        is_origin = tokens[at + 1].lower in ("to", "into") and tokens[at + 2].kind == kind  # "move A to B"
        preposition = "from" if is_origin and before.lower not in slots.by_direction else before.lower
        directed = slots.by_direction.get(preposition, ())
        fitting = [s for s in reading.open(directed, value) if s.suits(value)]
        if slot := likeliest([s for s in fitting if kind in s.roles] or [s for s in fitting if _direct(s, kind)]):
            reading.bind(slot, at, f"direction {preposition!r}")


def bind_setting(reading: Reading, name: str, at: int, given: Token | None) -> bool:
    named = reading.slots.by_loose_name.get(loose(name), ())
    return len(named) == 1 and reading.bind(named[0], at, "named", given)


def _reference(reading: Reading, at: int) -> None:
    """`a/b#7` is a pair and a number."""
    pair, number = re.split("(?=[#!])", reading.tokens[at].text)
    if _pair(reading, at, pair):
        fitting = reading.open([s for s in reading.slots.keys if s.is_numeric or s.is_id], token(number))
        if len(fitting) == 1:
            reading.bind(fitting[0], at, "number of the pair", token(number))


def _pair(reading: Reading, at: int, text: str) -> bool:
    slots, tokens = reading.slots, reading.tokens
    if not slots.pair:
        return False
    left, right = map(token, text.split("/"))
    if (left.kind == right.kind and left.kind in ("function", "number")) or {
        left.stem,
        right.stem,
    } <= slots.subject:
        return False  # "and/or", "24/7", "create/update"
    before, after = tokens[at - 1], tokens[at + 1]
    ends = after.mark or tokens[at + 2].kind == "function"
    if tokens[at - 1 - (before.lower in NAMING)].lower == "branch" or (after.lower == "branch" and ends):
        return False
    if "from" in slots.by_direction and before.lower == "from" and after.lower in ("to", "into"):
        return False
    pairs = reading.pairs
    if len(pairs) > 1:
        pairs = [place for place in pairs[:8] if place not in reading.used]
    if len(pairs) > 1 and ("revision" in slots.by_role or "path" in slots.by_role):
        # Branches and folders are spelled with a slash too; the container is the one that things are "in".
        inside = [place for place in pairs if tokens[place - 1].lower in ("in", "of", "on", "for")]
        if inside != [at]:
            return False
    elif (slots.pair[0].name in reading.found and "revision" in slots.by_role) or (
        len(pairs) > 1 and tokens[at - 1].lower in ("to", "into") and slots.pair[0].name in reading.found
    ):
        return False
    for slot, half in zip(slots.pair, text.split("/"), strict=True):
        reading.record(slot, [half], "pair", [at])
    return True


def _after_noun(reading: Reading, at: int) -> bool:
    """`issue 7`, `branch named next`, `pull request 7`, `user id 7`."""
    tokens = reading.tokens
    value, nearest = tokens[at], at - 1
    before = tokens[nearest]
    if before.mark and before.mark != ":":
        return False
    slot = reading.slot_named(nearest, -1, value)
    direct = slot is not None
    if slot is None and not tokens[at - 2].mark and any(stem in reading.slots.by_noun for stem in tokens[at - 2].stems):
        links = before.lower in _LINKS
        if links or before.stem in ID_WORDS or before.stem in NAME_WORDS or before.stem in reading.slots.subject:
            slot = reading.slot_named(nearest := at - 2, -1, value)
            if slot and before.lower in ("to", "of", "as") and not _settable(slot, before.lower, value):
                return False
    if slot is None or nearest in reading.used:
        return False
    is_verb = nearest == MARGIN and not (slot.is_id and value.kind in ("number", "ticket", "id"))
    if (is_verb or not direct or value.kind != "quoted") and not _plausible(slot, value, reading.slots):
        return False
    if value.kind == "pair" and reading.slots.pair and (slot in reading.slots.pair or not (direct and slot.roles)):
        return False
    if value.kind in ("number", "ticket") and not (slot.is_numeric or slot.is_id):
        starts_an_address = not value.mark and tokens[at + 1].kind == "capitalized"
        if is_verb or starts_an_address:
            return False
    reading.used.add(nearest)
    return reading.bind(slot, at, f"after {tokens[nearest].lower!r}")


def _before_noun(reading: Reading, at: int) -> bool:
    """`2 adults`, `the v2 branch`."""
    tokens = reading.tokens
    value = tokens[at]
    if (
        value.mark
        or (tokens[at + 2].is_value and not tokens[at + 1].mark)
        or not (slot := reading.slot_named(at + 1, 1, value))
    ):
        return False
    if value.kind in ("number", "numeral"):
        if not slot.is_numeric or slot.is_id or slot.spec.location == "path" or "page" in slot.parts:
            return False
    elif tokens[at - 1].lower not in ARTICLES or not slot.suits(value) or not _plausible(slot, value, reading.slots):
        return False
    elif not any(noun[-1] in (*tokens[at + 1].stems, tokens[at + 2].stem) for noun in slot.nouns):
        return False  # "the etl-1 machine" is no `machine_type`
    reading.used.add(at + 1)
    return reading.bind(slot, at, f"before {tokens[at + 1].lower!r}")


def _count(reading: Reading, at: int) -> bool:
    """`the last 10 commits` limits a list; `the last 10 days` does not. Neither number is an id."""
    tokens = reading.tokens
    value, after = tokens[at], tokens[at + 1]
    if after.stem in TIME_UNITS and not value.mark:
        _before_noun(reading, at)  # "7 days" may fill `days`, but a parameter named otherwise has an unknown unit
        reading.used.add(at)
        return True
    before = tokens[at - 1]
    if before.lower in _RANKING or (before.kind == "function" and (after.lower in _RANKING or after.lower == "most")):
        if slot := likeliest(reading.open(reading.slots.by_role.get("limit", ()), value)):
            reading.bind(slot, at, "count")
        reading.used.add(at)
        return True
    return False


def _bind_record_count(reading: Reading, index: int) -> bool:
    """Bind the number in `list 5 paid orders` to the page size."""
    tokens, slots = reading.tokens, reading.slots
    previous, value = tokens[index - 1 : index + 1]
    if value.mark or (len(value.text) > 3 and value.kind == "number") or previous.lower in PREPOSITIONS:
        return False
    if (previous.stem and previous.lower not in VERB_ACTIONS) or previous.lower in POSSESSION_WORDS:
        return False  # "customer 77 orders", "that have 3 items"
    for word in tokens[index + 1 : index + 4]:
        if is_plural(word.lower) and word.stem:
            slot = likeliest(reading.open(slots.by_role.get("limit", ()), value))
            return bool(
                slot
                and (word.stem in slots.subject or word.stem in RESULT_WORDS)
                and reading.bind(slot, index, "count")
            )
        if word.mark or not word.stem:
            break
    return False


def _direct(slot: Slot, kind: str) -> bool:
    """Whether a preposition is enough to give this slot a value of this kind."""
    if slot.is_numeric or slot.is_id or kind == "number":
        return kind in ("phone", "id") and (slot.spec.required or len(slot.parts) == 1)
    return slot.spec.required or len(slot.parts) == 1 or "revision" in slot.roles


def _settable(slot: Slot, link: str, value: Token) -> bool:
    """`set the size to 5` and `a size of 5` give a value; `move the card to X` and `the name of X` do not."""
    if slot.is_id or slot.spec.location == "path":
        return False
    return (slot.is_numeric and len(value.text) < 5) or (link != "of" and value.kind in ("quoted", *slot.roles))


def _plausible(slot: Slot, value: Token, slots: Slots) -> bool:
    if "text" in slot.roles or "title" in slot.roles:
        fits = value.kind == "quoted" or ("title" in slot.roles and value.kind in ("slug", "id", "version"))
    else:
        fits = slot.suits(value) or (value.kind == "number" and not slot.roles - {"version"}) or value.kind == "quoted"
    may_be_a_term = value.kind in ("slug", "capitals") and not slot.choices
    return fits and not (may_be_a_term and slots.vocabulary.issuperset(value.stems))
