"""What an endpoint's parameters take, and the words by which a request can point at each."""

import re
from collections import defaultdict
from functools import cached_property, lru_cache
from itertools import filterfalse, pairwise
from typing import Any

from schemaplanner.analysis.tokens import Token, name_stems, parse_number, per_endpoint, stem_set
from schemaplanner.analysis.words import split_words
from schemaplanner.model.specs import EndpointSpec, ParameterSpec
from schemaplanner.planning.arguments.bounds import Bound, find_bounds
from schemaplanner.planning.vocabulary import get_vocabulary

ID_WORDS = stem_set("id ids uuid guid gid sid iid number index")
NAME_WORDS = stem_set("name slug key code")
_FILLERS = ID_WORDS | NAME_WORDS | stem_set("or of the is")

# A parameter has a role if its name, less the fillers, ends in one of these words.
ROLES = {
    role: stem_set(names)
    for role, names in {
        "email": "email mail emailaddress",
        "url": "url website homepage",
        "domain": "domain hostname host",
        "path": "path filepath filename file directory",
        "date": "date time at on since until after before day deadline datetime",
        "ip": "ip cidr",
        "phone": "phone mobile msisdn telephone tel",
        "version": "version tag",
        "timezone": "timezone",
        "mention": "user username login handle assignee reviewer collaborator member author screen",
        "hashtag": "channel hashtag room",
        "place": "city location place town country",
        "revision": "ref sha branch revision commit head base",
        "title": "title subject summary topic label",
        "text": "text body message content comment note",
        "code": "sql script command cmd expr expression equation html xml json prompt reason properties description",
        "query": "q query search keyword term pattern",
        "secret": "token secret password apikey signature auth authorization license",
        "choice": "sort order orderby by field expand expansion include exclude",
    }.items()
}
_ROLES_OF = {word: [role for role in ROLES if word in ROLES[role]] for word in set().union(*ROLES.values())}
_FORMATS = {"email": "email", "uri": "url", "url": "url", "date": "date", "date-time": "date", "hostname": "domain"}
_LIMIT = re.compile(r"limit|count|top|first|n|(page|per|max|num)(size|page|limit|count|results|items|records|rows)")

# Prepositions, and the words of the names that they point at.
_DIRECTIONS = {
    stem_set("from source origin head sender old start"): ("from",),
    stem_set("to target destination base recipient new end"): ("to", "into", "onto"),
}
_DIRECTED = frozenset[str]().union(*_DIRECTIONS)
_OWNERS = stem_set("owner namespace organization workspace")
_CREDENTIALS = ("apikey", "appkey", "accesskey", "appid", "idempotencykey")
NEGATING_WORDS = stem_set("not non exclude except without omit ignore hide neq nin")
_SCALARS = ("string", "integer", "number", "boolean")
_NOT_KEYS = frozenset(("text", "code", "limit", "query", "date", "choice"))
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}").search
_SPECIFIC = frozenset(("email", "url", "domain", "path", "date", "ip", "phone", "timezone"))


def loose(name: str) -> str:
    """A name without its case and separator style."""
    return name.casefold().replace("_", "").replace("-", "").replace(" ", "").replace(".", "")


class Slot:
    """One parameter, as the rules see it."""

    def __init__(self, spec: ParameterSpec, path_noun: tuple[str, ...], subject: frozenset[str]) -> None:
        self.spec, self.name = spec, spec.name
        self.kind = _FORMATS.get(spec.format)
        """The only kind of unquoted value that its format allows."""
        self.is_list = spec.type == "array"
        self.type = _item_type(spec) if self.is_list else spec.type or "string"
        self.is_numeric = self.type in ("integer", "number")
        self.parts, self.noun, is_id = _read_name(spec.wire_name or spec.name)
        self.is_id = is_id or spec.format == "uuid"
        self.nouns = [*filter(None, (self.noun or self.parts, path_noun, *map(name_stems, spec.aliases)))]
        self.is_central = spec.required or bool(self.noun and subject.issuperset(self.noun))
        """Whether a request is likely to give it even without naming it."""
        self.is_negated = not NEGATING_WORDS.isdisjoint(self.parts) or (
            len(self.parts) > 1
            and (self.parts[-1] == "ne" or (self.parts[0] in ("no", "skip") and not self.is_numeric))
        )
        """Whether its value is excluded from the result, as for `exclude_forks` or `status[ne]`."""

    @cached_property
    def choices(self) -> dict[str, Any]:
        return {loose(str(value)): value for value in self.spec.enum if value is not None}

    @cached_property
    def takes_names(self) -> bool:
        return not self.is_numeric and (
            not self.is_id or "or" in self.parts or " name" in self.spec.description[:80].lower()
        )

    @cached_property
    def roles(self) -> set[str]:
        spec = self.spec
        whole, named = _name_roles(spec.wire_name or self.name)
        roles = set(named)
        if whole.endswith(_CREDENTIALS) or (whole == "key" and spec.location == "query"):
            roles.add("secret")
        if self.is_id:
            roles &= {"phone", "mention", "hashtag", "secret"}
        elif self.parts[-1:] == ("name",) and (len(self.parts) == 1 or self.parts[0] in ("display", "friend", "new")):
            roles.add("title")
        if self.is_list or whole.endswith("s"):
            roles.discard("title")
        if "code" in self.parts:
            roles.discard("place")  # `country_code` takes SE, not Sweden
        if self.kind:
            roles.add(self.kind)
        if self.is_numeric:
            roles &= {"choice", "phone"}
            if _LIMIT.fullmatch(whole):
                roles.add("limit")
        return roles

    def read(self, token: Token) -> Any:
        """The token as a value of this parameter's type, or None if it cannot be one."""
        text, kind = token.text, token.kind
        if self.choices:
            return self.choices.get(loose(text))
        if self.is_numeric:
            return parse_number(text, self.type == "number")
        if self.type == "boolean":
            return {"true": True, "false": False}.get(token.lower)
        if self.type != "string" or self.spec.format == "binary" or not text or kind == "numeral":
            return None
        if self.kind and kind != "quoted":
            return None if kind != self.kind else self._date(text) if kind == "date" else text
        has_sign = kind in ("mention", "ticket") or (kind == "hashtag" and "hashtag" in self.parts)
        return text[1:] if has_sign and "query" not in self.roles else text

    def _date(self, text: str) -> str | None:
        if "/" in text:
            return None  # the day and the month could be either way round
        if (self.spec.format == "date-time") == ("T" in text):
            return text
        starts = self.spec.format == "date-time" and not {"sinc", "start", "from"}.isdisjoint(self.parts)
        return f"{text}T00:00:00Z" if starts else None

    def suits(self, token: Token) -> bool:
        """Whether the token looks like what this parameter is for, which matters when nothing names the parameter."""
        kind = token.kind
        if kind in self.roles or self.choices or ("phone" in self.roles and token.text.replace("-", "").isdigit()):
            return True
        if specific := self.roles & _SPECIFIC:
            if "domain" in specific and kind in ("slug", "id"):
                return not token.text.isalnum() and token.text.islower()  # a host such as `web-03`
            return kind == "quoted" or {"pair": "path", "domain": "url"}.get(kind) in specific
        if "revision" in self.roles and kind in ("pair", "version"):
            return True
        if kind in ("number", "numeral", "ticket"):
            return self.is_numeric or self.is_id
        return kind == "id" or (self.takes_names and kind not in ("measure", "time", "money", "setting"))


@lru_cache(maxsize=1 << 14)
def _read_name(name: str) -> tuple[tuple[str, ...], tuple[str, ...], bool]:
    """A name's stems, those that are no fillers, and whether it is an id's."""
    parts = name_stems(name)
    is_id = not ID_WORDS.isdisjoint(parts[parts[:1] == ("number",) and len(parts) > 1 :])
    return parts, tuple(filterfalse(_FILLERS.__contains__, parts)), is_id


@lru_cache(maxsize=1 << 14)
def _name_roles(name: str) -> tuple[str, tuple[str, ...]]:
    """A name's loose spelling, and the roles that its ending suggests."""
    noun, whole = _read_name(name)[1], loose(name)
    ends = [*noun[-1:], "".join(noun[-2:]).replace("timezone", "timezon"), whole]
    if len(noun) > 1 and noun[-1] == "address":
        ends.append(noun[-2])
    return whole, tuple([role for end in ends if end in _ROLES_OF for role in _ROLES_OF[end]])


def _item_type(spec: ParameterSpec) -> str:
    items = spec.schema.get("items") if spec.schema else None
    if not items or not isinstance(items, dict):
        return "string"
    declared = items.get("type")
    return declared if isinstance(declared, str) else ""


def _takes_a_value(slot: Slot) -> bool:
    return slot.type != "boolean" and "secret" not in slot.roles


def _identifies(slot: Slot) -> bool:
    return _takes_a_value(slot) and slot.roles.isdisjoint(_NOT_KEYS) and not slot.choices


class Slots:
    """An endpoint's parameters, indexed for the rules. Most requests need few of the indexes, so each is lazy."""

    def __init__(self, endpoint: EndpointSpec) -> None:
        self._endpoint, self.name, self.reads = endpoint, endpoint.name, endpoint.effect == "read"
        self._path = endpoint.http.path.partition("#")[0] if endpoint.http else ""
        self.required = [spec.name for spec in endpoint.parameters if spec.required]

    @cached_property
    def own_names(self) -> set[str]:
        return {self.name, self._path, *self.name.split(), *self._endpoint.aliases}

    @cached_property
    def own_words(self) -> tuple[str, ...]:
        return tuple(split_words(self.name))

    @cached_property
    def subject(self) -> frozenset[str]:
        """The words that say what the endpoint does."""
        return stem_set(f"{self.name} {self._endpoint.headline}")

    @cached_property
    def is_write(self) -> bool:
        return not get_vocabulary(self._endpoint).is_read

    @cached_property
    def verb(self) -> str:
        """The stem of the first word of the headline, or else of the name."""
        return "".join(name_stems(self._endpoint.headline.partition(" ")[0] or self.name)[:1])

    @cached_property
    def may_return_id(self) -> bool:
        """False if the response is declared and its outermost records have no id."""
        names = [field.name for field in self._endpoint.output_fields if field.name.count(".") < 2]
        return not names or any(not ID_WORDS.isdisjoint(name_stems(name)[-1:]) for name in names)

    @cached_property
    def bounds(self) -> list[Bound]:
        return find_bounds(self._endpoint, self.is_write)

    @cached_property
    def bound_keywords(self) -> dict[str, str]:
        """For each parameter that is a bound of a range, the word of its name that says so."""
        return {bound.name: bound.keyword for bound in self.bounds}

    @cached_property
    def all(self) -> list[Slot]:
        path_nouns = {
            placeholder[1]: name_stems(before)
            for before, segment in pairwise(self._path.split("/"))
            if "{" in segment and (placeholder := _PLACEHOLDER(segment))
            if "{" not in before and before.isascii() and not any(map(str.isdigit, before))
        }
        named = stem_set(self.name)
        made = [
            Slot(spec, path_nouns.get(spec.wire_name or spec.name, ()) if spec.location == "path" else (), named)
            for spec in self._endpoint.parameters
        ]
        # Slots are told apart by identity, so threads that get here together must agree on one list.
        kept: list[Slot] = vars(self).setdefault("all", made)
        return kept

    @cached_property
    def by_name(self) -> dict[str, Slot]:
        return {slot.name: slot for slot in self.all}

    @cached_property
    def by_loose_name(self) -> dict[str, list[Slot]]:
        found: dict[str, list[Slot]] = {}
        for slot in self.all:
            for key in {loose(name) for name in (slot.name, slot.spec.wire_name, *slot.spec.aliases) if name}:
                found.setdefault(key, []).append(slot)
        return found

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        """Words that speak of the endpoint, and so are not values."""
        names = {field.name.rpartition(".")[2] for field in self._endpoint.output_fields if field.name.count(".") < 2}
        route = stem_set(re.sub(r"\{[^{}]*\}", "", self._path))
        return self.subject.union(route, *(slot.parts for slot in self.all), *map(name_stems, names))

    def aliased(self, name: str) -> list[Slot]:
        return [s for s in self.by_loose_name.get(loose(name), ()) if name in (s.spec.wire_name, *s.spec.aliases)]

    @cached_property
    def _fillable(self) -> list[Slot]:
        """Those that the text can fill without spelling out their names."""
        return [slot for slot in self.scalars if not slot.is_negated]

    @cached_property
    def scalars(self) -> list[Slot]:
        """The parameters that take scalar values, except headers and cookies."""
        return [slot for slot in self.all if slot.type in _SCALARS and slot.spec.location not in ("header", "cookie")]

    @cached_property
    def by_noun(self) -> dict[str, list[tuple[Slot, tuple[str, ...]]]]:
        found = defaultdict(list)
        for slot in self._fillable:
            for noun in slot.nouns:
                for part in set(noun):
                    found[part].append((slot, noun))
        return found

    @cached_property
    def by_role(self) -> dict[str, list[Slot]]:
        found = defaultdict(list)
        for slot in filter(_takes_a_value, self._fillable):
            for role in slot.roles:
                found[role].append(slot)
        return found

    @cached_property
    def by_direction(self) -> dict[str, list[Slot]]:
        found = defaultdict(list)
        for slot in self._fillable:
            if not _DIRECTED.isdisjoint(slot.parts) and _takes_a_value(slot):
                for names, prepositions in _DIRECTIONS.items():
                    if slot.parts[0] in names or slot.parts[-1] in names:
                        for preposition in prepositions:
                            found[preposition].append(slot)
        return found

    @cached_property
    def options(self) -> set[str]:
        """All keys of `by_choice` and a few more, which are much quicker to find."""
        found: set[str] = set()
        for spec in self._endpoint.parameters:
            if spec.enum:
                found.update(*map(name_stems, map(str, spec.enum)))
            if spec.type in ("boolean", "array"):
                found.update(name_stems(spec.wire_name or spec.name))
        return found

    @cached_property
    def by_choice(self) -> dict[str, list[tuple[Slot, tuple[str, ...], Any]]]:
        found: dict[str, list[tuple[Slot, tuple[str, ...], Any]]] = defaultdict(list)
        for slot in self._fillable:
            if slot.type == "boolean" and len(slot.noun) == 1 and "secret" not in slot.roles:
                found[slot.noun[0]].append((slot, slot.noun, True))
            elif slot.spec.enum and _takes_a_value(slot):
                for value in slot.choices.values():
                    if isinstance(value, str) and (parts := name_stems(value)) and split_words(value)[0].isalpha():
                        found[parts[0]].append((slot, parts, value))
        return found

    @cached_property
    def keys(self) -> list[Slot]:
        """Central parameters that say which thing is meant, outermost first."""
        central = [slot for slot in self._fillable if slot.is_central and _identifies(slot)]
        keys, path = [s for s in central if s.spec.required or s.is_id or "mention" in s.roles], self._path
        return sorted(keys, key=lambda slot: path.find(f"{{{slot.spec.wire_name or slot.name}}}") % (len(path) + 1))

    @cached_property
    def references(self) -> list[Slot]:
        """Parameters that are named after a kind of thing, and so may hold its id."""
        return [
            slot for slot in self._fillable if not slot.is_numeric and 0 < len(slot.noun) <= 2 and _identifies(slot)
        ]

    @cached_property
    def pair(self) -> tuple[Slot, Slot] | None:
        """The two parameters that `a/b` fills: neighbours in the path, or an owner and what follows it."""
        segments = self._path.split("/")
        in_path = {f"{{{s.spec.wire_name or s.name}}}": s for s in self.all if s.spec.location == "path"}
        pairs = [(in_path[a], in_path[b]) for a, b in pairwise(segments) if a in in_path and b in in_path]
        arguments = [slot for slot in self.all if slot.spec.location == "argument" and slot.spec.required]
        pairs += [
            (first, second)
            for first, second in (*pairwise(arguments), *pairwise(reversed(arguments)))
            if _OWNERS.issuperset(first.parts) and second.noun == name_stems("repository")
        ]
        return next((pair for pair in pairs if not any(s.choices or s.is_numeric for s in pair)), None)


slots_of = per_endpoint(Slots)
