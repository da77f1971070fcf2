"""Values that nothing names, which are bound only if there is no other way to read them."""

import re
from collections.abc import Sequence

from schemaplanner.analysis.english import CONNECTIVES, STOP_WORDS, VERB_ACTIONS, parse_word_set
from schemaplanner.analysis.tokens import (
    ARTICLES,
    MARGIN,
    MONTHS,
    PREPOSITIONS,
    Token,
    name_stems,
    stem_set,
)
from schemaplanner.planning.arguments.identifiers import is_foreign_id
from schemaplanner.planning.arguments.slots import ID_WORDS, ROLES, Slot, Slots
from schemaplanner.planning.arguments.state import Reading, likeliest

_SAYING = parse_word_set("saying says say reading")
_MAKING = stem_set("create new open add post")
_SETTING = stem_set("set change update")
_ACTIONS = stem_set("get list find search show create update")
_CLAUSE_ENDS = ".!?,;"
_JOINERS = CONNECTIVES | {"and"}
_SHORT_QUERY = 9 + 2 * MARGIN
_LONG_QUERY = 15 + 2 * MARGIN
_SCOPES = stem_set("account user project organization workspace team tenant subscription")
_KEY_KINDS = parse_word_set("id number ticket slug capitals domain version email pair path quoted mention")
_ID_PREFIX = re.compile(r"([a-z]{2,5})_\w|([A-Z]{2})\d|([A-Z])\d[A-Z\d]{5}").match


def by_kind(reading: Reading, left: list[int]) -> None:
    """An email address goes to the parameter for email addresses, if there is one of each."""
    tokens, slots = reading.tokens, reading.slots
    kinds = [tokens[at].kind for at in left]
    for at in left[:20]:
        value = tokens[at]
        kind = value.kind
        if at in reading.used:
            continue
        if len(tokens) > _LONG_QUERY and _is_in_another_command(reading, at):
            reading.used.add(at)
        elif kind == "quoted":
            _quotation(reading, at, kinds.count(kind) == 1)
        elif kind == "id":
            _prefixed_id(reading, at)
        elif kind in ("email", "phone") and kind not in slots.by_role and tokens[at - 1].lower != "from":
            recipients = [s for s in reading.open(slots.by_direction.get("to", ()), value) if s.spec.required]
            if len(recipients) == 1 and (kinds.count(kind) == 1 or recipients[0].is_list):
                reading.bind(recipients[0], at, f"the only {kind}")
        elif kind in ROLES and kind in slots.by_role:
            fitting = reading.open(slots.by_role[kind], value)
            if kind == "date" and not slots.is_write:  # a date without a comparison is no optional `since`
                may_be_bound = tokens[at - 1].lower != "on"
                fitting = [
                    s for s in fitting if s.name not in slots.bound_keywords or (s.spec.required and may_be_bound)
                ]
            if kind in ("mention", "date", "version", "url"):  # these play many parts
                fitting = [s for s in fitting if s.is_central or (s.noun and len(s.noun) == 1 and len(fitting) == 1)]
            slot = likeliest(fitting)
            if slot and (kinds.count(kind) == 1 or slot.is_list):
                reading.bind(slot, at, f"the only {kind}")


def _is_in_another_command(reading: Reading, at: int) -> bool:
    """As the quotation is in `post the job, and create an event "Sync"`, for the endpoint that posts jobs."""
    tokens, clause = reading.tokens, reading.around(at, _CLAUSE_ENDS, _JOINERS)
    if tokens[clause.start - 1].lower not in _JOINERS or tokens[clause.start].lower not in VERB_ACTIONS:
        return False
    topic, earlier = reading.slots.subject - _ACTIONS, tokens[max(clause.start - 20, 0) : clause.start]
    return topic.isdisjoint(tokens[place].stem for place in clause) and any(each.stem in topic for each in earlier)


def _quotation(reading: Reading, at: int, alone: bool) -> None:
    value, by_role = reading.tokens[at], reading.slots.by_role
    says = reading.tokens[at - 1].lower in _SAYING
    if not (alone or says):
        return
    roles = ("text",) if says else ("query", "title", "text")
    options = [reading.open(by_role.get(role, ()), value) for role in roles]
    required = [slot for slots in options for slot in slots if slot.spec.required]
    could_be_key = reading.open([slot for slot in reading.slots.keys if not slot.is_id], value)
    if could_be_key and reading.slots.reads and not required and not says:
        return  # it may just as well say which thing is meant
    required += [slot for slot in reading.open(by_role.get("code", ()), value) if slot.spec.required and not says]
    if len(required) > 1 and not says and _MAKING.isdisjoint(reading.slots.subject):
        reading.used.add(at)  # a new thing is known by its title; otherwise it could be either
        return
    groups = [[slot for slot in group if slot in required or not required] for group in options]
    slot = next(filter(None, groups), [])
    if (chosen := likeliest(slot)) and (required or not _sets_something_else(reading.tokens, at)):
        reading.bind(chosen, at, "quoted")


def _sets_something_else(tokens: Sequence[Token], at: int) -> bool:
    """`change my bio to "…"` says what the text is for, and no parameter has that name."""
    article, _, link = tokens[at - 3 : at]
    return link.lower == "to" and article.lower in ARTICLES and tokens[max(at - 4, 0)].stem in _SETTING


def _prefixed_id(reading: Reading, at: int) -> None:
    """Many ids begin with a short form of what they identify, as `cus_81` does for a customer."""
    value = reading.tokens[at]
    if match := _ID_PREFIX(value.text):
        prefix = match[match.lastindex or 0].lower()
        fitting = [
            slot
            for slot in reading.open(reading.slots.references, value)
            if (len(slot.noun) == 1 and slot.noun[0].startswith(prefix) and slot.suits(value))
            or (len(slot.noun) == 2 and slot.noun[0][0] + slot.noun[1][0] == prefix)
        ]
        if len(prefix) == 1:
            fitting = [slot for slot in fitting if slot.is_id or slot.is_central or slot.roles]
        if slot := likeliest(fitting):
            reading.bind(slot, at, "id prefix")


def only_candidate(reading: Reading, left: list[int]) -> None:
    """One value is left that could say which thing is meant, and one parameter is left that needs to know."""
    tokens, slots = reading.tokens, reading.slots
    if len(left) > 8 or not any(tokens[at].kind in _KEY_KINDS for at in left):
        return
    keys = [slot for slot in slots.keys if slot.name not in reading.found and slot.name not in reading.supplied]
    if len(tokens) > _LONG_QUERY:  # a long story mentions many things in passing
        keys = [slot for slot in keys if slot.spec.required]
    fits: dict[int, list[Slot]] = {}
    for at in left:
        value = tokens[at]
        if value.kind in _KEY_KINDS:
            fitting = [s for s in keys if _may_key(s, value, slots) and s.suits(value) and s.read(value) is not None]
            if len(fitting) > 1:
                fitting = [slot for slot in fitting if slot.spec.required] or fitting
                if value.kind in ("number", "ticket"):
                    fitting = [slot for slot in fitting if slot.is_numeric] or fitting
            if fitting and not _is_sentence_part(reading, at):
                fits[at] = fitting
    if len(fits) > 1:
        fits = {at: fitting for at, fitting in fits.items() if tokens[at].kind not in ("slug", "capitals")} or fits
    for at, fitting in fits.items():
        slot = fitting[-1]
        if len(fitting) > 1 and not _is_subject(fitting, tokens[at], slots):
            continue
        is_alone = len(fits) == 1 or sum(slot in others for others in fits.values()) == 1
        if (is_alone or slot.is_list) and at not in reading.used and _is_meant(reading, at, slot, len(left)):
            reading.bind(slot, at, "the only candidate")


def _is_meant(reading: Reading, at: int, slot: Slot, values: int) -> bool:
    """Whether anything ties the value to the slot, besides there being no other."""
    tokens, slots = reading.tokens, reading.slots
    before, value = tokens[at - 1], tokens[at]
    is_short = len(tokens) <= _SHORT_QUERY
    if slot.is_numeric and not slot.is_id and slot.spec.location != "path":  # an amount, which could be of anything
        return is_short and values == 1 and sum(o.is_numeric and o.spec.required for o in slots.all) <= 1
    if _names_another_thing(reading, at, slot) or is_foreign_id(reading, at, slot):
        return False
    is_half = before.kind == "capitals" and value.kind == "number" and not slot.is_numeric  # of "BA 117"
    is_labelled = not slot.is_id and tokens[at - 2].lower in PREPOSITIONS  # "on project atlas-prod" is something else
    may_be_foreign = before.stem and not before.mark and before.stem not in ID_WORDS
    if (is_half or is_labelled) and may_be_foreign and before.stem not in slots.vocabulary:
        return False
    if is_short or not slot.roles.isdisjoint((value.kind, "phone")):
        return True
    # A longer request may be about several things, so the value's own clause has to be about this one.
    clause = reading.around(at, _CLAUSE_ENDS, _JOINERS)
    if len(clause) >= len(tokens) - 2 * MARGIN or (value.kind == "quoted" and " " not in value.text):
        return True
    topic = slots.subject.union(*slot.nouns) - _ACTIONS
    return any(tokens[place].stem in topic for place in clause)


def _is_sentence_part(reading: Reading, at: int) -> bool:
    """Whether a value is an amount, a year or a term, going by the words around it."""
    before, value, after = reading.tokens[at - 1 : at + 2]
    goes_on = not value.mark and after.kind in ("number", "capitals")
    if value.kind in ("number", "id") and (goes_on or (not before.mark and before.kind in ("number", "id"))):
        return True  # a piece of a value with spaces in it
    if value.kind == "id" and reading.slots.vocabulary.issuperset(name_stems(value.text)):
        return True  # "SHA-256", for an endpoint that looks one up
    if value.kind == "number" and len(value.text) < 3:
        has_unit = not value.mark and (after.kind == "capitalized" or not after.text.isascii())  # or a street
        if has_unit or before.lower in ARTICLES or before.lower in ("from", "to", "by", "about", "around"):
            return True
    if value.kind == "number":
        counts = after.kind == "word" and not value.mark and after.lower.endswith("s") and len(value.text) < 4
        is_year = len(value.text) == 4 and "1900" < value.text < "2100" and before.lower in PREPOSITIONS
        return counts or is_year or before.lower in MONTHS or after.lower in MONTHS or before.lower == "at"
    if value.kind in ("slug", "capitals"):
        describes = after.kind == "word" and not value.mark and before.lower in ARTICLES
        return (
            not value.text.isascii()
            or value.text.istitle()
            or any(len(part) > 1 and part in STOP_WORDS for part in value.stems[1:])  # "brother-in-law", "est-il"
            or describes
            or len(value.text) < 3
            or before.lower in ("a", "an")
            or after.kind in ("number", "ticket")
            or not reading.slots.vocabulary.isdisjoint(value.stems)
        )
    return False


def _names_another_thing(reading: Reading, at: int, slot: Slot) -> bool:
    """In `the comment on issue 7`, the number is not the comment's."""
    tokens = reading.tokens
    before = tokens[at - 1]
    if before.kind == "function" or before.mark or at - 1 == MARGIN or tokens[at].kind != "number":
        return False
    if any(other is not slot and other.is_id for other, _ in reading.slots.by_noun.get(before.stem, ())):
        return True
    heads = {noun[-1] for noun in slot.nouns}
    return before.stem not in heads and any(each.stem in heads for each in tokens[MARGIN + 1 :])


def _is_subject(keys: list[Slot], value: Token, slots: Slots) -> bool:
    """Whether a lone id belongs to the innermost key. For a write, the outer ones must be mere scopes."""
    if value.kind not in ("id", "ticket", "number") or not (keys[-1].is_id or "revision" in keys[-1].roles):
        return False
    return slots.reads or all(_SCOPES.issuperset(key.noun) for key in keys[:-1])


def _may_key(slot: Slot, value: Token, slots: Slots) -> bool:
    kind = value.kind
    if kind in slot.roles:
        return True
    if slots.pair and slot in slots.pair:
        return False
    if not slot.is_id and slot.spec.location != "path" and slot.is_list and "mention" not in slot.roles:
        return False
    if kind == "quoted" and value.text.count(" ") > (0 if slot.is_id and not slot.takes_names else 2):
        return "title" in slot.roles  # a sentence identifies nothing else
    if kind == "slug":
        return "_" not in value.text and slot.takes_names
    if kind == "capitals":
        return len(value.text) > 2 and slot.takes_names and ("key" in slot.parts or "code" in slot.parts)
    if kind in ("path", "pair"):
        return kind == "pair" and bool(slot.roles & {"revision", "path"}) and not value.text.isupper()
    if kind in ("number", "ticket"):
        return slot.is_id or slot.spec.location == "path" or len(slots.keys) == 1
    return "title" not in slot.roles or slot.spec.location == "path" or kind in ("quoted", "domain")
