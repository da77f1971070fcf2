"""Ordinary words, which are values only in a few patterns."""

from msgspec.structs import replace

from schemaplanner.analysis.analyzers import get_token_words
from schemaplanner.analysis.tokens import (
    ARTICLES,
    EDGE,
    MARGIN,
    NAMING,
    PREPOSITIONS,
    TOPICAL,
    TRUNKS,
    Token,
    stem_set,
    token,
)
from schemaplanner.planning.arguments.adjacent_values import bind_setting
from schemaplanner.planning.arguments.operators import is_compared
from schemaplanner.planning.arguments.slots import Slot
from schemaplanner.planning.arguments.state import Reading, likeliest

INTRODUCERS = frozenset(("in", "near", "for", "about"))
"""Prepositions after which an ordinary word can be a value."""
_SEARCHING = stem_set("search find look grep")
_QUALIFIERS = stem_set(
    """first second third last latest newest oldest recent next previous current new old whole entire default given
    specific single particular right wrong correct existing full original parent remote local public private
    active open closed target source details info information data list status settings history metadata overview
    summary page itself called named"""
)


def words_by_cue(reading: Reading, at: int) -> None:
    tokens, slots = reading.tokens, reading.slots
    cue, after = tokens[at], tokens[at + 1]
    if cue.mark == ":":
        if not after.is_value and after.mark and at > MARGIN and after.kind != "function":
            bind_setting(reading, cue.text, at + 1, None)
    elif cue.lower in TRUNKS:
        _trunk(reading, at)
    elif cue.lower == "rename":
        _new_name(reading, at)
    elif cue.lower in NAMING:
        _name(reading, at)
    elif cue.lower in ("in", "near", "for") and after.kind == "capitalized" and "place" in slots.by_role:
        _place(reading, at)
    elif cue.lower in TOPICAL or cue.lower == "for":
        _search_terms(reading, at)


def _phrase(reading: Reading, start: int, *, is_name: bool = True) -> Token | None:
    """The few ordinary words from `start` to the end of their phrase, as one token."""
    tokens, end = reading.tokens, start
    capitalized = is_name and tokens[start].kind == "capitalized"
    while tokens[end].kind != "function" and tokens[end].kind != "quoted":
        if end in reading.used or end - start == 4:
            return None
        if capitalized and tokens[end].kind == "word":
            break
        end += 1
        if tokens[end - 1].mark:
            break
    if end == start or (not tokens[end - 1].mark and tokens[end].lower in ("of", "the", "a")):
        return None
    return replace(tokens[start], text=" ".join(each.text for each in tokens[start:end]))


def _end_of(reading: Reading, start: int, phrase: Token) -> tuple[Token, Token]:
    """A phrase's last token, and the one after it."""
    end = start + phrase.text.count(" ")
    return reading.tokens[end], reading.tokens[end + 1]


def _bind_phrase(reading: Reading, slot: Slot | None, start: int, phrase: Token) -> None:
    if slot and reading.bind(slot, start, f"after {reading.tokens[start - 1].lower!r}", phrase):
        reading.consume(range(start, start + phrase.text.count(" ") + 1), slot.name)


def _place(reading: Reading, at: int) -> None:
    tokens = reading.tokens
    places = reading.open(reading.slots.by_role["place"], tokens[at + 1])
    if len(places) == 1 and places[0].is_central and (phrase := _phrase(reading, at + 1)):
        last, after = _end_of(reading, at + 1, phrase)
        # "For" also introduces other things: "for British customers", "for Casablanca in Leeds".
        if tokens[at].lower != "for" or last.mark or (after.kind == "function" and after.lower not in ("in", "near")):
            _bind_phrase(reading, places[0], at + 1, phrase)


def _name(reading: Reading, at: int) -> None:
    value = reading.tokens[at + 1]
    phrase = value if value.kind == "quoted" else _phrase(reading, at + 1)
    if phrase and phrase is not value:
        last, after = _end_of(reading, at + 1, phrase)
        if after.kind == "word" and not last.mark:
            return  # "titled Vendor options" has no clear end
    if phrase and at + 1 not in reading.used:
        slot = reading.slot_named(at - 1, -1, phrase)
        if slot is None or not slot.takes_names or slot.name in reading.found:
            slot = _title(reading, phrase, "titl" if "titl" in reading.tokens[at].lower else "name")
        if slot and reading.bind(slot, at + 1, f"after {reading.tokens[at].lower!r}", phrase) and phrase is not value:
            reading.consume(range(at + 1, at + phrase.text.count(" ") + 2), slot.name)


def _new_name(reading: Reading, at: int) -> None:
    """`rename … to X`."""
    tokens = reading.tokens
    for place, each in enumerate(tokens[at : at + 10], at + 1):
        if each.lower == "to" and place not in reading.used and tokens[place].kind != "quoted":
            if (phrase := _phrase(reading, place)) and _end_of(reading, place, phrase)[1] is EDGE:
                slot = _title(reading, phrase, "name")
                _bind_phrase(reading, slot if slot and slot.spec.location != "path" else None, place, phrase)
            return


def _trunk(reading: Reading, at: int) -> None:
    """The customary names of a main line of work are names wherever a branch can be given."""
    before, value, after = reading.tokens[at - 1 : at + 2]
    if before.lower in PREPOSITIONS and (value.mark or after.kind == "function"):
        fitting = reading.open(reading.slots.by_role.get("revision", ()), value)
        directed = [slot for slot in fitting if slot in reading.slots.by_direction.get(before.lower, ())]
        if directed or len(fitting) == 1:
            _bind_phrase(reading, likeliest(directed or fitting), at, value)


def _title(reading: Reading, value: Token, preferred: str) -> Slot | None:
    titles = reading.open(reading.slots.by_role.get("title", ()), value)
    return likeliest([slot for slot in titles if slot.parts == (preferred,)] or titles)


def _search_terms(reading: Reading, at: int) -> None:
    tokens = reading.tokens
    searches = any(each.stem in _SEARCHING for each in tokens[max(at - 5, 0) : at])
    if tokens[at].lower == "for" and not searches:
        return
    slot = likeliest(reading.open(reading.slots.by_role.get("query", ()), tokens[at + 1]))
    if slot and (searches or slot.spec.required):
        phrase = _phrase(reading, at + 1, is_name=False)
        if (
            phrase
            and phrase.kind not in ("money", "number")
            and phrase.stem not in reading.slots.subject
            and tokens[at + 1].stem not in _QUALIFIERS
        ):
            terms, _, last = phrase.text.rpartition(" ")
            if terms and token(last).stem in reading.slots.subject:  # "nurse jobs", where jobs are what is searched
                phrase = replace(phrase, text=terms)
            _bind_phrase(reading, slot, at + 1, phrase)


def word_beside_noun(reading: Reading, at: int) -> None:
    """`on branch next` and `the staging environment`, but not the keywords `branch protection`."""
    tokens = reading.tokens
    before, noun, after = tokens[at - 1], tokens[at], tokens[at + 1]
    if (noun.mark or after.kind == "function") and tokens[at - 2].lower in ("the", "my", "our") and not before.mark:
        place, side = at - 1, "before"
    elif not noun.mark and after.kind != "function" and (after.mark or tokens[at + 2].kind == "function"):
        place, side = at + 1, "after"
        labels = noun.lower in ("labelled", "labeled", "tagged")
        if before.lower not in PREPOSITIONS and before.lower != "the" and after.kind == "word" and not labels:
            return
    else:
        return
    if noun.lower.endswith("s") and not noun.lower.endswith("ss"):
        return
    value = tokens[place]
    if value.kind not in ("word", "capitalized") or place in reading.used or not _may_be_a_name(value):
        return
    slot = reading.slot_named(at, -1, value)
    if slot is None or slot.choices or slot.name in reading.found or slot.roles & {"text", "title", "query"}:
        return
    if not slot.spec.required and reading.is_backstory(at):
        return
    fits = slot.takes_names and slot.suits(value) and (side == "after" or slot.is_central or "revision" in slot.roles)
    if fits and value.stem not in reading.slots.vocabulary:
        reading.bind(slot, place, f"{side} {noun.lower!r}")


def _may_be_a_name(word: Token) -> bool:
    if word.stem in _QUALIFIERS:
        return False
    return word.kind == "capitalized" or not word.lower.endswith(("ed", "ly", "est"))


def by_choice_word(reading: Reading, at: int) -> None:
    """A word that is one of a parameter's allowed values, or the name of a switch."""
    tokens, slots = reading.tokens, reading.slots
    word, before = tokens[at], tokens[at - 1]
    if before.lower == "from" and not slots.reads:
        return
    if not slots.is_write and (is_compared(tokens, at) or (tokens[at - 2].lower, before.lower) == ("to", "be")):
        return  # orders "to be shipped" are not shipped
    ahead = (*word.stems, *tokens[at + 1].stems, *tokens[at + 2].stems)
    matches = [
        (slot, value, len(parts))
        for slot, parts, value in slots.by_choice.get(word.stems[0], ())
        if ahead[: len(parts)] == parts and len(parts) >= len(word.stems) and _means(reading, slot, value, at)
    ]
    if not matches:
        return
    longest = max(length for _, _, length in matches)
    values = {slot: value for slot, value, length in matches if length == longest}
    named = [slot for slot in values if before.stem in slot.parts or tokens[at + 1].stem in slot.parts]
    if len(chosen := named or [s for s in values if s.spec.required] or list(values)) == 1:
        if not (named or chosen[0].spec.required) and reading.is_backstory(at):
            return
        reading.record(chosen[0], [values[chosen[0]]], "allowed value", range(at, at + longest - len(word.stems) + 1))


def _means(reading: Reading, slot: Slot, value: str | bool, at: int) -> bool:
    """Whether the word at `at` stands for this value, and is not just a word of the sentence."""
    tokens, slots = reading.tokens, reading.slots
    before, word, after = tokens[at - 1 : at + 2]
    if value is not True and (before.stem in slot.noun or after.stem in slot.noun) and word.stem not in slot.noun:
        return True
    if "choice" in slot.roles:
        return before.lower == "by" and tokens[at - 2].stem in ("sort", "order", "rank")
    if word.stem in slots.subject and (not slot.spec.required or len(slot.choices) == 1 or at == MARGIN):
        return False
    if not slots.reads and not slot.spec.required and before.lower in ("can", "will", "could", "should"):
        return False
    if not slots.reads and any(key in slots.keys for key, _ in slots.by_noun.get(after.stem, ())) and at > MARGIN:
        return False  # "reopen the closed issue" says how it is now
    if value is True:
        return word.lower in get_token_words(slot.name) and at > MARGIN and tokens[-MARGIN - 1].mark != "?"
    if len(word.text) <= 2 or len(slot.choices) > 30:
        return word.text == value and word.is_value
    if at == MARGIN and after.lower in ARTICLES and not slots.reads and not slots.keys:
        return False
    said, allowed = word.lower, get_token_words(str(value))[0]
    if not said.startswith(allowed[: len(said)]):
        return False
    is_its_verb = not slots.reads and (len(allowed) < len(said) or allowed.endswith("ed"))  # "close" for `closed`
    return said.rstrip("s") == allowed.rstrip("s") or is_its_verb or len(word.stems) > 1
