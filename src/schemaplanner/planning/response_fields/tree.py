"""The shape of an endpoint's response, and the fields that a word or a question can mean."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache, wraps
from itertools import chain
from types import MethodType
from typing import NamedTuple

from schemaplanner.analysis.identifiers import matches_concept
from schemaplanner.analysis.tokens import name_stems, per_endpoint, stem_set
from schemaplanner.analysis.words import split_words, stem_word
from schemaplanner.caching import BoundedCache
from schemaplanner.model.specs import EndpointSpec, FieldSpec

_IDS = stem_set("id uuid guid gid sid iid key number sha slug login username name title ts")
_ID_PHRASES = {name_stems(name) for name in ("display_name", "full_name", "friendly_name")}
_PAGING = stem_set("next cursor more total truncated error ok")
_SMALL_OBJECT = 12
"""An object with more fields than this is kept as its own plain fields, not whole."""
_MOST_REMEMBERED = 256

_TIMES = stem_set("at date time timestamp created updated modified expires expiration expiry due start end since ts")
_PEOPLE = stem_set("user author owner creator assignee by actor member sender committer organizer attendee login lead")
_AMOUNTS = stem_set("count total num size amount quantity length")
_PLACES = stem_set("location address city country region url path place")
_REASONS = stem_set("reason cause error message")
_ANSWERS = {"when": _TIMES, "who": _PEOPLE, "whose": _PEOPLE, "where": _PLACES, "why": _REASONS}
_ANSWERS |= dict.fromkeys(("how many", "how much"), _AMOUNTS)
_ALIKE = [
    stem_set(group)
    for group in (
        "size big large small bytes length kb mb gb storage space quota",
        "price cost amount fee balance owe spend spent pay expensive cheap",
        "status state ready pass fail succeed conclusion result done finished completed",
        "duration long elapsed runtime",
        "description bio about summary purpose",
        "text body content message say said",
        "author creator user owner wrote opened reporter",
        "expires expiry expiration exp end until renewal deadline due",
        "updated modified changed edited touched",
        "created old age joined",
        "version tag",
        "branch ref",
        "location city country based",
        "private public visibility",
        "password passcode",
    )
]
_ALIKE_TO = {word: frozenset[str]().union(*(group for group in _ALIKE if word in group)) for word in chain(*_ALIKE)}


class Match(NamedTuple):
    """What one word can mean."""

    fields: tuple[int, ...]
    """The outermost fields whose names hold it."""
    exact: tuple[int, ...]
    """The plain outermost fields of just that name."""
    related: tuple[int, ...]
    qualified: tuple[tuple[int, frozenset[str]], ...]
    """Nested namesakes, each with the words that would single it out."""


_NO_MATCH = Match((), (), (), ())


def _remembered[Key, T](method: Callable[[Outline, Key], T]) -> cached_property[Callable[[Key], T]]:
    """A method whose results each outline keeps."""
    return cached_property(
        wraps(method)(lambda self: BoundedCache(MethodType(method, self), _MOST_REMEMBERED).__getitem__)
    )


class Outline:
    """Fields are numbered in their declared order. A field's depth counts the records around it, but no envelopes.

    Most requests are settled by the subject or by the fields' words alone, so everything else is lazy.
    """

    def __init__(self, endpoint: EndpointSpec) -> None:
        self.fields, self._parameters = endpoint.output_fields, endpoint.parameters
        self.is_list = endpoint.returns_list
        self.subject = stem_set(f"{endpoint.name} {endpoint.headline if endpoint.summary else ''}")

    @cached_property
    def inputs(self) -> frozenset[str]:
        return self.subject.union(*[name_stems(parameter.name) for parameter in self._parameters])

    @cached_property
    def _allowed(self) -> set[tuple[str, ...]]:
        return {name_stems(str(value)) for parameter in self._parameters for value in parameter.enum}

    def is_filter(self, word: str) -> bool:
        """Whether it is a parameter's allowed value and no field's name, as the `closed` of "closed issues" is."""
        return (word,) in self._allowed and (word,) not in self.names

    @cached_property
    def _leaves(self) -> list[str]:
        return [field.name.rpartition(".")[2] for field in self.fields]

    @cached_property
    def names(self) -> list[tuple[str, ...]]:
        return list(map(name_stems, self._leaves))

    @cached_property
    def _spellings(self) -> list[tuple[str, ...]]:
        return [
            sum(map(name_stems, field.aliases), spellings) if field.aliases else spellings
            for field, spellings in zip(self.fields, map(_spellings, self._leaves), strict=True)
        ]

    @cached_property
    def known(self) -> set[str]:
        """The stems that find a field."""
        return set().union(*self._spellings)

    @cached_property
    def _sorted_stems(self) -> list[str]:
        return sorted(self.known)

    @cached_property
    def parents(self) -> list[str]:
        return [field.name.rpartition(".")[0] for field in self.fields]

    @cached_property
    def children(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for number, parent in enumerate(self.parents):
            found[parent].append(number)
        return found

    @cached_property
    def depths(self) -> list[int]:
        depths = {parent: self._depth(parent) for parent in self.children}
        return list(map(depths.__getitem__, self.parents))

    @cached_property
    def outermost(self) -> set[int]:
        return {number for number, depth in enumerate(self.depths) if depth == 0}

    @cached_property
    def plain(self) -> list[int]:
        return list(filter(self._is_plain, self.outermost))

    @cached_property
    def _paging(self) -> list[int]:
        return [n for n in self.outermost if "." not in self.parents[n] and self._is_paging(n)]

    def _is_plain(self, number: int) -> bool:
        """Whether it is a single value, and not one of the many links that responses tend to carry."""
        field = self.fields[number]
        return field.name not in self.children and field.type != "object" and "url" not in self.names[number][1:]

    @_remembered
    def _identifiers_of(self, parent: str) -> list[int]:
        own, names = name_stems(parent.rpartition(".")[2]), self.names
        return [
            number
            for number in self.children.get(parent, ())
            if (name := names[number])
            and name[-1] in _IDS
            and (name[:-1] in ((), own) or name in _ID_PHRASES)
            and self.fields[number].name not in self.children
        ]

    def _depth(self, parent: str) -> int:
        """An envelope, as in `{"ok": true, "user": {...}}`, has no identifier and few fields of its own."""
        above = _ancestors(parent)[1:]
        return sum(len(self.children.get(path, ())) > 10 or bool(self._identifiers_of(path)) for path in above)

    def _nearest(self, numbers: Iterable[int]) -> tuple[int, ...]:
        found = list(numbers)
        if len(found) < 2:
            return tuple(found)
        depths = self.depths
        least = min(map(depths.__getitem__, found))
        return tuple([number for number in found if depths[number] == least])

    def _finding(self, asked: str) -> list[str]:
        """The known stems that a word spells: "star" also finds `stargazers`, and "temperature" finds `temp`."""
        found = [asked] if asked in self.known else []
        if len(asked) >= 4:
            stems = self._sorted_stems
            start = bisect_left(stems, asked)
            shorter = [] if found or asked[:4] in _IDS or asked[:4] not in self.known else [asked[:4]]
            found += [known for known in stems[start : start + 8] if known.startswith(asked)] + shorter
        return found

    def may_mean(self, asked: str) -> bool:
        """A quick test that is false only for a word that matches nothing."""
        return bool(self._finding(asked)) or not self.known.isdisjoint(_ALIKE_TO.get(asked, ()))

    @_remembered
    def _holding(self, known: str) -> list[int]:
        return [number for number, spellings in enumerate(self._spellings) if known in spellings]

    @_remembered
    def word(self, asked: str) -> Match:
        holding = [n for known in self._finding(asked) for n in self._holding(known)]
        alike = [n for known in _ALIKE_TO.get(asked, ()) if known in self.known for n in self._holding(known)]
        if not holding and not alike:
            return _NO_MATCH
        holding = [n for n in holding if self.depths[n] < 2 or len(self.names[n]) <= 2]
        exact = self._nearest(number for number in holding if self.names[number] == (asked,))
        fields = {*self._nearest(holding), *(number for number in exact if self.depths[number] <= 1)}
        exact = tuple(number for number in exact if self.depths[number] == 0 and self._is_plain(number))
        qualified = [
            (number, frozenset((*name_stems(self.parents[number].rpartition(".")[2]), *self.names[number])) - {asked})
            for number in set(holding) - fields
            if self.depths[number] == 1 or len(holding) <= 4
        ]
        return Match(tuple(fields), exact, self._nearest(alike), tuple(qualified[:40]))

    @_remembered
    def answers(self, question: str) -> set[int]:
        """The outermost fields of the kind that "when", "who", "where", "why" or "how many" asks for."""
        signs = _ANSWERS.get(question, frozenset())
        found = {
            number
            for number in self.outermost
            if (
                not signs.isdisjoint(self.names[number])
                and self.fields[number].type != "boolean"
                and "zone" not in self.names[number]
            )
            or (signs is _AMOUNTS and self.fields[number].type in ("integer", "number"))
            or (signs is _TIMES and "date" in split_words(self.fields[number].description[:80]))
        }
        # A person's identifiers say who it is.
        return {n for number in found for n in self._person(number)} if signs is _PEOPLE else found

    def has_answer(self, chosen: set[int], kind: str) -> bool:
        """Whether a chosen field is already of the kind that the question asks for."""
        if _ANSWERS[kind] is _PEOPLE:
            return any(self.depths[n] == 0 and self._is_person(n) for n in chosen)
        return not chosen.isdisjoint(self.answers(kind))

    def _is_person(self, number: int) -> bool:
        return self.fields[number].type != "boolean" and not _PEOPLE.isdisjoint(self.names[number][-1:])

    def _person(self, number: int) -> list[int]:
        name = self.fields[number].name
        is_large = len(self.children.get(name, ())) > _SMALL_OBJECT
        return (is_large and self._identifiers_of(name)) or [number]

    @_remembered
    def concept(self, concept: str) -> tuple[int, ...]:
        """The outermost fields that match by their own name, or else by their path."""

        def holds(field: FieldSpec, name: str) -> bool:
            return any(matches_concept(concept, text) for text in (name, *field.aliases))

        found = [n for n, field in enumerate(self.fields) if holds(field, field.name)]
        own = [n for n in found if holds(self.fields[n], self.fields[n].name.rpartition(".")[2])]
        return self._nearest(own or found)

    @_remembered
    def _with_context(self, number: int) -> tuple[int, ...]:
        """What is kept for a chosen field: it or its plain parts, the identifiers around it, and the way to page."""
        name = self.fields[number].name
        kept = [number]
        if name in self.children:
            inside = sum(len(own) for parent, own in self.children.items() if f"{parent}.".startswith(f"{name}."))
            if inside > _SMALL_OBJECT and inside > len(self.children[name]):
                kept = [n for n in self.children[name] if self._is_plain(n)] or kept
        for parent in _ancestors(self.parents[number]):
            kept += self._identifiers_of(parent)
        if self.parents[number] and not self._identifiers_of(""):
            kept += self._paging
        return tuple(kept)

    def _is_paging(self, number: int) -> bool:
        return not _PAGING.isdisjoint(self.names[number]) and not self._identifiers_of(self.parents[number])

    @_remembered
    def paths(self, chosen: frozenset[int]) -> list[str]:
        """The chosen fields and their context in declared order, without those that a kept parent covers."""
        fields = self.fields
        names = [fields[number].name for number in sorted(set().union(*map(self._with_context, chosen)))]
        if self.children.keys().isdisjoint(names):
            return names
        whole = tuple([f"{name}." for name in names if name in self.children])
        return [name for name in names if not name.startswith(whole)]


@lru_cache(maxsize=1 << 14)
def _spellings(name: str) -> tuple[str, ...]:
    """All stems that find a name: `time_zone` is also "timezone"."""
    parts = name_stems(name)
    return (*parts, stem_word("".join(parts)))


def _ancestors(path: str) -> list[str]:
    """The path itself, then each one above it, ending with the root's empty one."""
    found = [path]
    while path:
        path = path.rpartition(".")[0]
        found.append(path)
    return found


outline_of = per_endpoint(Outline, most=512)
