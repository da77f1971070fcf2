"""Which constraints of a request the caller has already expressed in `PlanRequest.arguments`."""

from collections.abc import Iterable, Sequence

from schemaplanner.analysis.tokens import Token, name_stems, stem_set
from schemaplanner.planning.arguments.binding import Binding
from schemaplanner.planning.arguments.slots import Slot, Slots
from schemaplanner.planning.vocabulary import GENERIC_STEMS

_EXPRESSION_NAMES = stem_set("filter jql cql sql where expression criteria")
_ORDER_NAMES = stem_set("sort order orderby direction")
_PERIOD_NAMES = stem_set("period range day week month year hour duration window")
_MAX_VALUE_LENGTH = 2000


class SuppliedArguments:
    """The supplied arguments of one call, compared with the tokens of its request."""

    def __init__(self, tokens: Sequence[Token], slots: Slots, binding: Binding) -> None:
        self._tokens, self._slots = tokens, slots
        texts = {
            slots.by_name[name]: str(value)[:_MAX_VALUE_LENGTH]
            for name, value in binding.arguments.items()
            if binding.origins[name] == "supplied"
        }
        self._supplied = list(texts)
        self._value_stems = stem_set(" ".join(texts.values()))
        query_stems = stem_set(" ".join(token.text for token in tokens))
        self._resolved_count = sum(
            (slot.is_id or slot.spec.required) and not query_stems.issuperset(stem_set(text))
            for slot, text in texts.items()
        )
        """How many identifying values the text does not hold. Each may stand for a name, as an id does for "Ana"."""

    def drop_covered(self, constraints: Iterable[tuple[range, str]]) -> list[tuple[range, str]]:
        """Return the constraints that no supplied argument covers."""
        remaining, name_starts = [], set[int]()
        for span, kind in constraints:
            tokens = self._tokens[span.start : span.stop]
            if self._holds_words(tokens) or any(self._covers(slot, tokens, kind) for slot in self._supplied):
                continue
            if kind == "name" and tokens[0].lower not in ("by", "from", "with", "about"):
                name_starts.add(span.start)
                if len(name_starts) <= self._resolved_count:
                    continue
            remaining.append((span, kind))
        return remaining

    def _holds_words(self, tokens: Sequence[Token]) -> bool:
        """Return whether the supplied values hold the last word or value of a constraint."""
        content = [token for token in tokens if token.is_value] or [t for t in tokens if t.kind != "function"]
        return self._value_stems.issuperset(stem_set((content or tokens)[-1].text))

    def _covers(self, slot: Slot, tokens: Sequence[Token], kind: str) -> bool:
        if not _EXPRESSION_NAMES.isdisjoint(slot.parts[-1:]):
            return kind != "command"  # a query language can express any of them
        if kind == "order" and not _ORDER_NAMES.isdisjoint(slot.parts):
            return True
        if kind == "count" or (kind == "order" and "limit" in slot.roles):
            return "limit" in slot.roles and kind == "count"
        is_dated = any(bound.name == slot.name and bound.date_format for bound in self._slots.bounds)
        if is_dated or "date" in slot.roles or not _PERIOD_NAMES.isdisjoint(slot.parts):
            return kind == "time" or (kind == "comparison" and not any(token.is_value for token in tokens))
        stems = {stem for token in tokens for stem in token.stems} - GENERIC_STEMS
        choices = {stem for choice in slot.spec.enum for stem in name_stems(str(choice))}
        return not stems.isdisjoint(choices.union(*slot.nouns))
