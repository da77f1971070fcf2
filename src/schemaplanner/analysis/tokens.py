"""A query as a row of words and values, for the rules that fill arguments and choose fields."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import lru_cache
from operator import attrgetter

from msgspec import Struct

from schemaplanner.analysis.english import parse_word_set
from schemaplanner.analysis.lexicon import load_lexicon
from schemaplanner.analysis.literals import QUOTATION_PATTERN, classify_literal, strip_punctuation
from schemaplanner.analysis.words import split_words, stem_word
from schemaplanner.caching import BoundedCache
from schemaplanner.model.specs import EndpointSpec

NEGATIONS = parse_word_set("not no non never without except excluding exclude neither nor cannot !=").union(
    f"{verb}n{apostrophe}t"
    for verb in split_words("is are was were do does did has have had ca could should wo would")
    for apostrophe in ("'", "’", "")
)
ARTICLES = parse_word_set("the a an my our your their his her its this that these those")
PREPOSITIONS = parse_word_set("""
    about across after against as at before between by for from in inside into near of off on onto out over per
    since through to under until up via with within
""")
NAMING = parse_word_set("called named titled entitled")
TOPICAL = parse_word_set("about mentioning matching containing regarding")
TRUNKS = parse_word_set("main master develop trunk")
TRIGGERS = NAMING | TOPICAL | TRUNKS | {"rename"}
"""Words that announce or are a value, whatever the endpoint."""
NUMERALS = {
    word: number
    for number, word in enumerate(split_words("two three four five six seven eight nine ten eleven twelve"), 2)
} | {"zero": 0, "fifteen": 15, "twenty": 20, "thirty": 30, "fifty": 50, "hundred": 100}
"""Excludes `one`, which is usually a pronoun."""
WEEKDAYS = parse_word_set("monday tuesday wednesday thursday friday saturday sunday")
MONTHS = split_words("january february march april may june july august september october november december")
_FUNCTION_WORDS = NEGATIONS.union(ARTICLES, PREPOSITIONS, MONTHS, WEEKDAYS) | parse_word_set("""
    again ago all already also am and another any anybody anyone anything are back be been being both but can could
    currently did do does done down each either else ever every everybody everyone everything far got had has have
    he here him how i if is it just let lately many me might mine more most much must need now once one ones only or
    other ours please really same she should so some somebody someone something still such thank thanks them then
    there they thing things too us very vs want was we were what whats when where whether which while who whom whose
    why will would yet you today tomorrow yesterday tonight than
""")

# The first word of each group stands for the others, in requests and in names alike.
_SPELLINGS = """repository repo, organization org organisation, directory dir folder, message msg, description desc,
    latitude lat, longitude lon lng, number num nr, environment env, certificate cert, database db, timezone tz,
    destination dest dst, source src, maximum max, minimum min, application app, configuration config, color colour,
    assignee assign, language lang, identifier id, url uri link href, address addr, quantity qty, license licence"""
_STANDARD = {stem_word(word): stem_word(group.split()[0]) for group in _SPELLINGS.split(",") for word in group.split()}

_SHAPES = re.compile(
    r"""(?P<setting>[A-Za-z_][\w.\[\]-]*=.*)
      | (?P<reference>[\w.-]+/[\w.-]+[#!]\d+)
      | (?P<timezone>(?:Africa|America|Antarctica|Asia|Atlantic|Australia|Europe|Indian|Pacific)/[A-Z][\w/-]+|UTC)
      | (?P<ticket>[#!]\d+)
      | (?P<measure>\d+(?:\.\d+)?(?:[a-z]{1,3}|[KMGT]i?B|%|-[a-z]{3,}))""",
    re.VERBOSE,
)
_NAMES = re.compile(
    r"(?P<slug>[^\W\d_]+(?:[-_.][^\W\d_]+)+|[A-Za-z]\d|[a-z]+\d|(?:sha|md|utf|base)-?\d+)|(?P<id>(?a:(?=.*\d)\w[\w.:-]*\w))"
)
_NUMBERED_NAME = re.compile(r"[a-z]{3,}-\d").fullmatch  # `web-3` is a name, where `WEB-3` is an id
_INTEGER = re.compile(r"[#!+]?(-?(?:\d{1,3}(?:,\d{3}){1,5}|\d{1,19}))")
_DECIMAL = re.compile(r"-?(?![1-9]\d{0,2}\.\d\d0$)\d{1,19}\.\d{1,19}")  # 6.000 may be six thousand
_MONTH = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in MONTHS)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_YEAR = r"\s(?:19|20|21)\d\d\b"
# Tokens that whitespace does not delimit. The keys and values of a JSON object are not the request's own.
_SEGMENTS = re.compile(
    rf"(?P<quoted>{QUOTATION_PATTERN.pattern})"
    r'|(?P<object>(?s:\{"(?:.*\}|.*)))'
    rf"|\b(?P<date>(?ai:(?:{_MONTH})\.?\s+{_DAY}|{_DAY}\s+(?:of\s+)?(?:{_MONTH})),?\s*{_YEAR}[,;:.!?)]*)"
    r"|(?<!\S)[\w.]{0,60}(?P<operator>[<>]=?|[≤≥]|!=)(?!\w{0,60}>)"
    r"|(?<!\S)[$€£]?\d[\d.,]{0,20}(?P<plus>\+)(?!\w)"
)
_PIECE = re.compile(r"\S+")
_MAY_HAVE_SEGMENTS = re.compile(rf"[\"`<>+]|'[^']*'|!=|{_YEAR}").search
_LONGEST = 300  # longer pieces are kept out of the cache and away from the patterns


class Token(Struct, frozen=True, gc=False):
    """One word or value of a query."""

    text: str
    """Without quotes and surrounding punctuation."""
    kind: str
    """`function`, `word`, `capitalized`, `capitals`, `slug`, `quoted`, `numeral`, `object`, `other` or a literal's."""
    lower: str = ""
    stem: str = ""
    """Empty unless it is one word."""
    stems: tuple[str, ...] = ()
    mark: str = ""
    """The punctuation that follows it and ends its phrase."""
    is_value: bool = False
    """Whether its shape alone sets it apart from the sentence's words."""
    is_cue: bool = False
    """Whether it announces a value whatever the endpoint, as `called` and `title:` do."""


get_lower = attrgetter("lower")
EDGE = Token("", "function", mark=".")
"""Stands before and after a query, so that a rule can look at any token's neighbours."""
MARGIN = 3


@lru_cache(maxsize=1 << 14)
def _standard_stem(word: str) -> str:
    stemmed = stem_word(word)
    return _STANDARD.get(stemmed, stemmed)


@lru_cache(maxsize=1 << 14)
def name_stems(name: str) -> tuple[str, ...]:
    """The stems of a name, with common abbreviations spelled out."""
    if name.isalpha() and name.isascii() and name[1:].islower():
        return (_standard_stem(name.lower()),)
    return tuple(map(_standard_stem, split_words(name)))


def stem_set(text: str) -> frozenset[str]:
    return frozenset(map(_standard_stem, split_words(text)))


TIME_UNITS = stem_set("second sec minute min hour hr day week weekend month quarter year am pm time")
POSSESSION_WORDS = parse_word_set("with has have having containing")
RESULT_WORDS = stem_set("result item record row entry")


@lru_cache(maxsize=1 << 12)
def get_close_stems(word_stem: str) -> dict[str, int]:
    """Return the stems that are close in meaning to `word_stem`, each with its strength out of 256."""
    stem_ids, strengths, _ = load_lexicon().get_expansions(word_stem, 0)
    stems = map(load_lexicon().stems.__getitem__, stem_ids)
    return {_STANDARD.get(close, close): strength for close, strength in zip(stems, strengths, strict=True)}


def parse_number(text: str, allows_decimal: bool) -> int | float | None:
    """Return the number that `text` spells, or None if it spells none or is ambiguous."""
    if integer := _INTEGER.fullmatch(text):
        return int(integer[1].replace(",", ""))
    return float(text) if allows_decimal and _DECIMAL.fullmatch(text) else NUMERALS.get(text.lower())


def _kind(text: str) -> str:
    if text.lower().replace("’", "'") in _FUNCTION_WORDS and (len(text) == 1 or not text.isupper()):
        return "function"
    if text.lower() in NUMERALS:
        return "numeral"
    if text.isalpha() and text != "UTC":
        return "capitals" if text.isupper() else "capitalized" if text[0].isupper() else "word"
    if shape := _SHAPES.fullmatch(text):
        return shape.lastgroup or ""
    if "'" in text or "’" in text or not text:
        return "function"  # a contraction, or bare punctuation
    if _NUMBERED_NAME(text):
        return "slug"
    name = _NAMES.fullmatch(text)
    return classify_literal(text) or (name and name.lastgroup) or "other"


def _token(raw: str) -> Token:
    """Read a piece of text without spaces."""
    if raw.isalpha() and raw.isascii() and raw.islower() and raw not in _FUNCTION_WORDS and raw not in NUMERALS:
        only = _standard_stem(raw)
        return Token(raw, "word", raw, only, (only,), "", False, raw in TRIGGERS)
    text = strip_punctuation(raw)
    kind = _kind(text)
    mark = raw[-1] if raw[-1] in ",;:.!?)" else ""
    parts = name_stems(text) if kind in ("word", "capitalized", "capitals", "slug", "setting") else ()
    is_value = kind not in ("function", "word", "capitalized", "other")
    lower, only = text.lower(), parts[0] if len(parts) == 1 else ""
    return Token(text, kind, lower, only, parts, mark, is_value, mark == ":" or lower in TRIGGERS)


token = BoundedCache(_token, 1 << 14).__getitem__


def _plain(text: str) -> list[Token]:
    pieces = text.split()
    if len(text) > _LONGEST:
        return [token(piece) if len(piece) <= _LONGEST else _blob(piece) for piece in pieces]
    return list(map(token, pieces))


def _blob(raw: str) -> Token:
    text = strip_punctuation(raw)
    return Token(text, "url", is_value=True) if classify_literal(text) == "url" else Token(text, "other")


def _parse_written_date(text: str) -> Token:
    """Return a token with the ISO 8601 form of a date such as `June 14, 2027`."""
    day, year = map(int, re.findall(r"\d+", text))
    month = next(number for number, name in enumerate(MONTHS, 1) if name[:3] in text.lower())
    try:
        return token(date(year, month, day).isoformat() + text.rpartition(str(year))[2])
    except ValueError:
        return Token(text, "other")


def _split_segments(query: str) -> Iterator[tuple[int, int, Token | None]]:
    """Yield the offsets of each segment of `query` with its token, or None for text to split at whitespace."""
    offset = 0
    for match in _SEGMENTS.finditer(query) if not query.isascii() or _MAY_HAVE_SEGMENTS(query) else ():
        kind = match.lastgroup or ""
        text, (start, end) = match[kind], match.span(kind)
        yield offset, start, None
        if kind == "date":
            yield start, end, _parse_written_date(text)
        elif kind in ("operator", "plus"):
            yield start, end, Token(text, "function", text)
        else:
            yield start, end, Token(text[1:-1], kind, is_value=True) if kind == "quoted" else Token("{}", kind)
        offset = end
    yield offset, len(query), None


@lru_cache(maxsize=1)  # a plan reads its query for the arguments, fields and constraints of each call
def tokenize(query: str) -> Sequence[Token]:
    """Return the tokens of `query` between two margins of `EDGE`. A quotation or a written date is one token."""
    tokens = [EDGE] * MARGIN
    for start, end, segment in _split_segments(query):
        tokens += [segment] if segment else _plain(query[start:end])
    return tokens + [EDGE] * MARGIN


def locate_tokens(query: str) -> list[tuple[int, int]]:
    """Return the start and end offsets in `query` of the tokens of `tokenize(query)`, at the same indexes."""
    offsets = [(0, 0)] * MARGIN
    for start, end, segment in _split_segments(query):
        offsets += [(start, end)] if segment else map(re.Match.span, _PIECE.finditer(query, start, end))
    return offsets


def per_endpoint[T](prepare: Callable[[EndpointSpec], T], most: int = 2048) -> Callable[[EndpointSpec], T]:
    """Remember `prepare` by the endpoint's identity, because hashing a spec walks all of it."""
    known: dict[int, tuple[T, EndpointSpec]] = {}  # holding the endpoint keeps its id from being reused

    def prepared(endpoint: EndpointSpec) -> T:
        entry = known.get(id(endpoint))
        if entry is None:
            if len(known) >= most:
                known.clear()
            entry = known[id(endpoint)] = (prepare(endpoint), endpoint)
        return entry[0]

    return prepared
