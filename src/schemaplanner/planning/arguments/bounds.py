"""Parameters that bound a range, such as `since`, `max_price` or `created[gte]`, and the values that they take."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from math import ceil, floor
from typing import NamedTuple

from schemaplanner.analysis.tokens import name_stems, stem_set
from schemaplanner.json_schema.summary import SchemaSummarizer
from schemaplanner.model.bundle import create_input_view
from schemaplanner.model.specs import EndpointSpec, ParameterSpec

# In order of precedence: `min_end_date` and `end_after` are lower bounds of the end.
_KEYWORD_GROUPS = [
    (stem_set(lower), stem_set(upper))
    for lower, upper in (
        ("gte gteq ge gt min above over greater", "lte lteq le lt max below under less"),
        ("since after newer", "until till before older"),
        ("from", "to through thru"),
        ("start begin earliest oldest", "end latest expires expiry deadline"),
    )
]
QUANTITY_KEYWORDS = frozenset[str]().union(*_KEYWORD_GROUPS[0])
TEMPORAL_KEYWORDS = frozenset[str]().union(*_KEYWORD_GROUPS[1])
_KEYWORDS = frozenset[str]().union(*(lower | upper for lower, upper in _KEYWORD_GROUPS))
_EXPIRY_KEYWORDS = stem_set("expires expiry deadline")
# APIs use `after`, `since`, `until` and `end` in both senses, so those names leave it open.
_INCLUSIVE_KEYWORDS = stem_set("gte gteq ge lte lteq le min max")
_STRICT_KEYWORDS = stem_set("gt lt above over greater below under less")
_DATE_WORDS = stem_set("date time datetime timestamp day")
_NAME_FILLERS = _DATE_WORDS | stem_set("at on or than equal not filter range is where query search last")

_IS_INCLUSIVE = re.compile(r"\binclusive|\bor equal|\bequal(?: to)? or|\b(?:on|at) or\b|\bor (?:on|at)\b", re.I).search
_IS_STRICT = re.compile(r"(?<!mutually )\bexclusive|\bstrictly|\b(?:not |non-?)inclu(?:sive|ded|ding)", re.I).search
_MENTIONS_DATE = re.compile(r"\b(?:date|day|time|datetime|timestamp|iso|yyyy|rfc ?3339)", re.I).search
_MENTIONS_CURSOR = re.compile(r"\b(?:cursor|token|id|pagination)\b", re.I).search
_QUANTITY_PHRASE = re.compile(r"^(?:the )?(minimum|maximum) (?!number|count|results|items|page|size)", re.I)
_DATE_PHRASE = re.compile(r"\b(since|after|until|before) (?:this|that|the (?:given|specified))\b", re.I)
_MENTIONS_EPOCH = re.compile(r"unix|epoch", re.I).search


class Bound(NamedTuple):
    """One end of a range."""

    name: str
    """The name of the parameter."""
    member: str
    """The property that holds the bound if the parameter is an object, otherwise empty."""
    keyword: str
    is_upper: bool
    is_inclusive: bool | None
    """None if neither the name nor the description states it."""
    attribute: frozenset[str]
    """The stems of the name that say what is compared: `price` for `max_price`, none for `since`."""
    spec: ParameterSpec
    date_format: str
    """`date`, `date-time`, `seconds` or `milliseconds` since the Unix epoch, or empty if it takes no date."""

    def convert_date(self, text: str, is_inclusive: bool) -> str | int | None:
        """Return the argument for a comparison with the ISO 8601 date or time `text`, or None if there is none."""
        try:
            if "T" in text:
                if self.date_format == "date":
                    return None if self.spec.format else text
                return text if self.date_format == "date-time" else self._convert_instant(text)
            day = date.fromisoformat(text)
            if self.date_format == "date":
                return (day + timedelta(self._compute_shift(is_inclusive))).isoformat()
            # "Until Monday" and "after Monday" both divide time at the end of that day.
            is_end_of_day = self.is_upper == is_inclusive
            instant = f"{day}T{'23:59:59' if is_end_of_day else '00:00:00'}Z"
            if self.is_inclusive is not None and self.is_inclusive != is_inclusive:
                moment = datetime.fromisoformat(instant) + timedelta(seconds=self._compute_shift(is_inclusive))
                instant = moment.isoformat().replace("+00:00", "Z")
            return instant if self.date_format == "date-time" else self._convert_instant(instant)
        except ValueError, OverflowError:
            return None

    def convert_number(self, number: int | float, is_inclusive: bool) -> int | float | str | None:
        """Return the argument for a comparison with `number`, or None if the bound would lose matching records."""
        if self.spec.type == "integer":
            if number != int(number):
                number, is_inclusive = floor(number) if self.is_upper else ceil(number), True
            number = int(number) + self._compute_shift(is_inclusive)
        elif is_inclusive and self.is_inclusive is False:
            return None
        argument = str(number) if self.spec.type == "string" else number
        return argument if not self.spec.enum or argument in self.spec.enum else None

    def _compute_shift(self, is_inclusive: bool) -> int:
        """Return the step that makes this bound on a discrete scale equal a comparison of the given strictness."""
        if self.is_inclusive in (None, is_inclusive):
            return 0
        return 1 if self.is_upper == is_inclusive else -1

    def _convert_instant(self, text: str) -> int | str:
        moment = datetime.fromisoformat(text)
        seconds = int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
        timestamp = seconds * 1000 if self.date_format == "milliseconds" else seconds
        return str(timestamp) if self.spec.type == "string" else timestamp


def find_bounds(endpoint: EndpointSpec, is_write: bool) -> list[Bound]:
    """Return the bounds among the parameters of `endpoint` and the properties of its object parameters."""
    bounds = []
    for parameter in endpoint.parameters:
        if parameter.location in ("header", "cookie"):
            continue
        name = parameter.wire_name or parameter.name
        for member, spec in _list_members(endpoint, parameter) if parameter.type == "object" else [("", parameter)]:
            parsed = _parse_name(f"{name} {member}") or (None if is_write else _parse_description(name, spec))
            if not parsed or spec.type not in ("", "string", "integer", "number"):
                continue
            keyword, is_upper, is_inclusive, attribute = parsed
            if keyword in _EXPIRY_KEYWORDS and not is_write:
                continue  # "valid until X" sets `expires_on`, but as a filter it tests equality
            description = spec.description[:300]
            is_inclusive = False if _IS_STRICT(description) else True if _IS_INCLUSIVE(description) else is_inclusive
            date_format = _detect_date_format(endpoint, spec, name, keyword)
            bounds.append(Bound(parameter.name, member, keyword, is_upper, is_inclusive, attribute, spec, date_format))
    return bounds


def _list_members(endpoint: EndpointSpec, parameter: ParameterSpec) -> Iterator[tuple[str, ParameterSpec]]:
    """Yield the properties of an object parameter that are just an operator, such as `gte` or `from`."""
    if parameter.schema is None or parameter.location == "whole_body":
        return
    schema, resolve = create_input_view(endpoint)
    shapes = SchemaSummarizer(resolve)
    for member, member_schema in shapes.summarize(schema["properties"].get(parameter.name)).properties.items():
        if (parsed := _parse_name(member)) and not parsed[3]:
            shape = shapes.summarize(member_schema)
            description = shape.description or parameter.description
            yield member, ParameterSpec(member, description, type=shape.type, format=shape.format)


@lru_cache(maxsize=1 << 14)
def _parse_name(name: str) -> tuple[str, bool, bool | None, frozenset[str]] | None:
    """Return a bound's keyword, whether it is upper and inclusive, and its attribute; None for any other name."""
    parts = name_stems(name.replace("<", " lte ").replace(">", " gte ").replace("[]", ""))
    if _KEYWORDS.isdisjoint(parts):
        return None
    keyword, is_upper = next(
        (part, part in upper) for lower, upper in _KEYWORD_GROUPS for part in parts if part in lower or part in upper
    )
    is_inclusive = True if keyword in _INCLUSIVE_KEYWORDS else False if keyword in _STRICT_KEYWORDS else None
    if "not" in parts:  # `not_before`
        is_upper, is_inclusive = not is_upper, not is_inclusive
    elif "equal" in parts or ("or" in parts and ("on" in parts or "at" in parts)):  # `on_or_after`
        is_inclusive = True
    elif "<" in name or ">" in name:  # Twilio's `DateSent<`
        is_inclusive = None
    return keyword, is_upper, is_inclusive, frozenset(parts) - _NAME_FILLERS - {keyword}


def _parse_description(name: str, spec: ParameterSpec) -> tuple[str, bool, bool | None, frozenset[str]] | None:
    """Like `_parse_name`, for a bound that only its description states: `date`, "Only orders after this day"."""
    if spec.type in ("integer", "number"):
        keywords = _QUANTITY_PHRASE.findall(spec.description[:40])
    else:
        keywords = _DATE_PHRASE.findall(spec.description[:120]) if spec.format in ("date", "date-time") else []
    return _parse_name(f"{keywords[0]} {name}") if len(keywords) == 1 else None


def _detect_date_format(endpoint: EndpointSpec, spec: ParameterSpec, name: str, keyword: str) -> str:
    if spec.format in ("date", "date-time", "datetime"):
        return "date" if spec.format == "date" else "date-time"
    text, is_numeric = f"{spec.format} {spec.unit} {spec.description[:300]}", spec.type in ("integer", "number")
    if is_numeric:  # Stripe states the unit of `created` only on the response field of that name
        fields = (field for field in endpoint.output_fields if field.name.rpartition(".")[2] == name)
        text += next((field.description for field in fields), "")
    if _MENTIONS_EPOCH(text) and (is_numeric or "ISO" not in text):
        return "milliseconds" if re.search(r"millis|\bms\b", text, re.I) else "seconds"
    parts = name_stems(name)
    if is_numeric or spec.enum or spec.format or "id" in parts:
        return ""
    is_date = not _DATE_WORDS.isdisjoint(parts) or _MENTIONS_DATE(text)
    if is_date or not (_MENTIONS_CURSOR(text) or (spec.description and keyword not in TEMPORAL_KEYWORDS)):
        return "date-time" if re.search(r"T?HH:MM|T\d\d:\d\d", text, re.I) else "date"
    return ""
