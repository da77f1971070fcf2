"""Whether the noun that labels an id is the noun of a parameter: "invoice 5512" is no `order_id`."""

from schemaplanner.analysis.analyzers import is_plural
from schemaplanner.analysis.english import VERB_ACTIONS, parse_word_set
from schemaplanner.analysis.tokens import MARGIN, NAMING, Token, get_close_stems, stem_set
from schemaplanner.planning.arguments.slots import ID_WORDS, NAME_WORDS, Slot
from schemaplanner.planning.arguments.state import Reading

_CONNECTORS = NAMING | parse_word_set("with no no. ref reference")
_VERB_PRECEDERS = parse_word_set("who who's whoever i we you they he she it already just also now kindly let's can")
_GENERIC_NOUNS = stem_set("record entry item object resource detail info information data")
_MIN_SYNONYM_STRENGTH = 125  # of 256: "purchase" and "order" have 152, "shipment" and "order" 110


def is_foreign_id(reading: Reading, index: int, slot: Slot) -> bool:
    """Return whether the value at `index` is labelled as the id of something other than what `slot` identifies."""
    slots = reading.slots
    if not (slot.is_id or slot.spec.location == "path") or (label := _find_label(reading, index)) is None:
        return False
    nouns = frozenset[str]().union(*slot.nouns) - ID_WORDS - NAME_WORDS or slots.subject
    description = stem_set(slot.spec.description[:80])
    if not nouns.isdisjoint(label.stems) or label.stem in _GENERIC_NOUNS:
        return False
    if label.stem in description and description.isdisjoint(nouns):
        return False  # `photoset_id` is "The id of the album"
    if label.stem in slots.subject:
        return slots.may_return_id  # "stock MUG-204" is a product's stock, which has no id of its own
    if label.kind == "capitals" and any(label.lower == "".join(part[0] for part in noun) for noun in slot.nouns):
        return False  # "MR 12" for `merge_request_id`
    strengths = {noun: _measure_similarity(label.stem, noun) for noun in nouns | slots.subject}
    best = max(strengths.values(), default=0)
    return best < _MIN_SYNONYM_STRENGTH or all(strengths[noun] < best for noun in nouns)


def _measure_similarity(first_stem: str, second_stem: str) -> int:
    return max(get_close_stems(first_stem).get(second_stem, 0), get_close_stems(second_stem).get(first_stem, 0))


def _find_label(reading: Reading, value_index: int) -> Token | None:
    """Return the singular noun in `invoice 5512`, `invoice with id 5512` or `the 5512 invoice`."""
    tokens, index = reading.tokens, value_index - 1
    value, following = tokens[value_index : value_index + 2]
    if tokens[index].lower == "the" and value.kind == "number" and not value.mark and following.stem:
        return None if is_plural(following.lower) else following
    while tokens[index].lower in _CONNECTORS or tokens[index].stem in ID_WORDS or tokens[index].lower == "the":
        index -= 1
    previous, word = tokens[index - 1 : index + 1]
    skipped = {token.lower for token in tokens[index + 1 : value_index]}
    if not word.stem or word.mark not in ("", ":") or (skipped and skipped <= {"with", "the"}):
        return None
    if is_plural(word.lower) or word.lower.endswith("ed") or previous.lower in _VERB_PRECEDERS:
        return None
    if index == MARGIN or previous.mark or previous.lower in ("and", "then", "please"):
        slots = reading.slots
        is_verb = (
            slots.is_write or word.stem == slots.verb or (word.lower in VERB_ACTIONS and word.stem not in slots.subject)
        )
        return None if is_verb else word
    return None if previous.lower == "to" and word.lower in VERB_ACTIONS else word
