"""The state of one reading of a query: which tokens are used up, and which parameters are bound."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from schemaplanner.analysis.english import INTENT_WORDS
from schemaplanner.analysis.tokens import EDGE, MARGIN, Token, tokenize
from schemaplanner.planning.arguments.slots import Slot, Slots, loose

_LONGEST_CLAUSE = 40


def _ends(token: Token, marks: str, joiners: Collection[str]) -> bool:
    return bool(token.mark and token.mark in marks) or token.lower in joiners


def likeliest(slots: Sequence[Slot]) -> Slot | None:
    """The only slot, or else the only required, central or plainly named one."""
    if len(slots) < 2:
        return slots[0] if slots else None
    for rank in (lambda s: s.spec.required, lambda s: s.is_central, lambda s: len(s.parts) == 1):
        if best := [slot for slot in slots if rank(slot)]:
            if len(best) == 1:
                return best[0]
            slots = best
    single = [slot for slot in slots if not slot.is_list]  # as with `assignee` beside `assignees`
    return single[0] if len(single) == 1 and all(slot.noun == single[0].noun for slot in slots) else None


class Reading:
    """`found` maps the names of parameters to a value and the rule that gave it."""

    def __init__(self, query: str, slots: Slots, supplied: Mapping[str, Any]) -> None:
        self.slots, self.supplied = slots, supplied
        self.tokens = tokenize(query)
        self.found: dict[str, tuple[Any, str]] = {}
        self.used: set[int] = set()
        self.disputed: set[str] = set()
        """Parameters that were given two different values."""
        self.pairs: list[int] = []
        self.sources: dict[int, str] = {}
        """By token index: the parameter that expresses the token, or "" if it needs none."""
        self.rejected: list[tuple[range, str]] = []
        """The token indexes and the kind of each comparison or negation that no parameter expresses."""
        self.warnings: list[str] = []

    def bind(self, slot: Slot, at: int, rule: str, given: Token | None = None) -> bool:
        """Bind the token at `at`, with any others of its kind that are listed after it."""
        tokens = self.tokens
        value = slot.read(given or tokens[at])
        if value is None:
            return False
        start, listed, kind = at, [value], tokens[at].kind
        while given is None and kind in (tokens[at + 1].kind, tokens[at + 2].kind):
            joined = tokens[at + 1].lower in ("and", "or")
            following = at + 1 + joined
            if not (joined or tokens[at].mark == ",") or tokens[following].kind != kind or following in self.used:
                break
            if tokens[following].mark == ":" and loose(tokens[following].text) in self.slots.by_loose_name:
                break  # in "to: bob, cc: ann", a new setting starts
            more = slot.read(tokens[following])
            if more is None or (
                kind == "number" and tokens[following + 1].kind == "word" and not tokens[following].mark
            ):
                break  # in "issue 4 and 2 others", the second number counts something
            listed.append(more)
            at = following
        self.record(slot, listed, rule, range(start, at + 1))
        return True

    def record(self, slot: Slot, values: list[Any], rule: str, indexes: Collection[int], member: str = "") -> None:
        """Give `values`, taken from the tokens at `indexes`, to `slot`, or to its property `member`."""
        self.consume(indexes, slot.name)
        given = values if slot.is_list else values[0]
        kept = self.found.setdefault(slot.name, ({} if member else given, rule))[0]
        if member:
            if kept.setdefault(member, given) != given:
                self.disputed.add(slot.name)
        elif not slot.is_list:
            if kept != given or len(values) > 1:
                self.disputed.add(slot.name)
        elif kept is not values:
            kept.extend(value for value in values if value not in kept[:50])

    def consume(self, indexes: Iterable[int], parameter_name: str = "") -> None:
        """Mark the tokens at `indexes` as expressed by the call."""
        for index in indexes:
            self.used.add(index)
            self.sources[index] = parameter_name

    def reject(self, span: range, kind: str) -> None:
        """Mark the tokens in `span` as a constraint that no parameter expresses, and keep them from later rules."""
        self.used.update(span)
        self.rejected.append((span, kind))

    def around(self, at: int, marks: str, joiners: Collection[str] = ()) -> range:
        """The places of the sentence or clause that holds `at`."""
        tokens, start, end = self.tokens, at, at
        while at - start < _LONGEST_CLAUSE and not _ends(tokens[start - 1], marks, joiners):
            start -= 1
        while end - at < _LONGEST_CLAUSE and not _ends(tokens[end], marks, joiners):
            end += 1
        return range(start, end + 1)

    def is_backstory(self, at: int) -> bool:
        """Whether `at` is in a sentence about the speaker that leads up to the request: "I sold my car. Find…"."""
        tokens = self.tokens
        if len(tokens) < 8 + 2 * MARGIN:
            return False
        sentence = self.around(at, ".!?")
        return (
            tokens[sentence.stop] is not EDGE
            and tokens[sentence.start].lower.replace("’", "'").partition("'")[0] in ("i", "we", "my", "our")
            and not any(tokens[place].lower in INTENT_WORDS for place in sentence)
        )

    def open(self, slots: Collection[Slot], value: Token) -> list[Slot]:
        found, supplied = self.found, self.supplied
        return [s for s in slots if s.name not in found and s.name not in supplied and s.read(value) is not None]

    def slot_named(self, nearest: int, step: int, value: Token) -> Slot | None:
        """The slot that the words from `nearest` outwards name most fully."""
        tokens = self.tokens
        stems = tokens[nearest].stems
        if not stems or not (named := self.slots.by_noun.get(stems[-1])):
            return None
        context = {*stems, tokens[nearest + step].stem, tokens[nearest + 2 * step].stem}
        best: list[Slot] = []
        most = 0
        for slot, noun in named:
            whole = context.issuperset(noun)
            if not (whole or slot.is_central or (value.kind in slot.roles) or (slot.is_numeric and noun[0] in context)):
                continue
            if not whole and self.slots.bound_keywords.get(slot.name, "") not in ("", *context):
                continue  # "price 20" is no `price_max`
            if not whole and len(noun) > 2 and (slot.is_id or slot.spec.location == "path"):
                continue  # "post 7" is no `post_action_type_id`
            if slot.read(value) is None or (not whole and not slot.suits(value)):
                continue
            points = 2 * len(noun) if whole else 1
            if points > most:
                best, most = [slot], points
            elif points == most and slot not in best:
                best.append(slot)
        if len(best) > 1:
            return likeliest([slot for slot in best if slot.suits(value)])
        return best[0] if best else None
