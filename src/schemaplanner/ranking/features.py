"""The terms of an endpoint and their weights, which depend only on that endpoint and its tool.

This is BM25F with fixed length pivots: the occurrences of a term in all zones are summed, and the sum saturates.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from schemaplanner.analysis.analyzers import PLURAL_ANALYZER, WORD_ANALYZER, Analyzer, analyze_strings
from schemaplanner.analysis.identifiers import normalize_identifier
from schemaplanner.caching import BoundedCache
from schemaplanner.model.results import Entry
from schemaplanner.model.specs import EndpointSpec, FieldSpec, ParameterSpec, ToolSpec
from schemaplanner.ranking.query import MAX_TERM_WEIGHT
from schemaplanner.ranking.weights import FITTED_WEIGHTS

# The first character of a term identifies its namespace.
ANYWHERE_PREFIX = "'"
HEAD_PREFIX = "^"
"""The zones that state the endpoint's topic. Expansions match only in this namespace."""
BIGRAM_PREFIX, PLURAL_PREFIX, NAME_PREFIX, TOOL_PREFIX = "&", "+", "=", "#"
ARGUMENT_PREFIX, FIELD_PREFIX, FIELD_PATH_PREFIX = "$", ".", "/"

HALF_SATURATION = 128
SATURATION = (*(max(2, MAX_TERM_WEIGHT * total // (total + HALF_SATURATION)) for total in range(4095)), MAX_TERM_WEIGHT)
"""The weight of a term, indexed by the sum of its occurrence weights."""

MAX_TOOL_DESCRIPTION_LENGTH = 600
MAX_DETAIL_DESCRIPTION_LENGTH = 300
"""The number of indexed characters in the description of a parameter or a top-level field."""
_MAX_ENUM_VALUES = 100
_MAX_SENTENCE_LENGTH = 300
_SENTENCE_END_PATTERN = re.compile(r"\.\s|!\s|\?\s|\n\s*\n|。")  # `re` is faster if each branch starts with a literal.
_PATH_PARAMETER_PATTERN = re.compile(r"\{[^{}]*\}")


class TermNamespace(NamedTuple):
    """The prefix and the weighting with which a zone's terms are indexed."""

    prefix: str
    weight: int
    pivot: int

    def compute_occurrence_weight(self, zone_length: Any) -> Any:
        """Return the weight of one occurrence in a zone of `zone_length` terms, an int or an array of ints."""
        if self.pivot:
            return 1 + self.weight * self.pivot // (self.pivot + zone_length)
        return self.weight + 0 * zone_length  # Broadcasts to the shape of `zone_length`.


TermMode = Literal["all", "distinct", "bigrams"]
"""Which terms a zone indexes. Bigrams are distinct, and never span two strings."""
ZoneStrings = tuple[Collection[str], ...]


class Zone(NamedTuple):
    name: str
    namespaces: Sequence[TermNamespace]
    analyzer: Analyzer
    """Zones that share a namespace prefix must have the same analyzer."""
    term_mode: TermMode


class ZoneExtractor(NamedTuple):
    """Extracts the strings of `zones` from one component of an entry. The index reads a shared component only once."""

    get_component: Callable[[Entry], Any]
    extract_strings: Callable[[Any], ZoneStrings]
    zones: Sequence[Zone]


def analyze_zones(entry: Entry) -> Iterator[tuple[Zone, Collection[str]]]:
    """Yield each zone of `entry` that has any string, with its terms."""
    for get_component, extract_strings, zones in ZONE_EXTRACTORS:
        for zone, strings in zip(zones, extract_strings(get_component(entry)), strict=True):
            if not strings:
                continue
            if zone.term_mode == "bigrams":
                term_lists = (analyze_strings(zone.analyzer, (string,)) for string in strings)
                yield zone, {f"{first} {second}" for terms in term_lists for first, second in pairwise(terms)}
            else:
                terms = analyze_strings(zone.analyzer, strings)
                yield zone, set(terms) if zone.term_mode == "distinct" else list(terms)


def compute_term_weights(entry: Entry) -> dict[str, int]:
    totals_by_prefix: dict[str, dict[str, int]] = {}
    for zone, terms in analyze_zones(entry):
        for namespace in zone.namespaces:
            weight = namespace.compute_occurrence_weight(len(terms))
            if namespace.prefix not in totals_by_prefix and zone.term_mode != "all":
                totals_by_prefix[namespace.prefix] = dict.fromkeys(terms, weight)
                continue
            totals = totals_by_prefix.setdefault(namespace.prefix, {})
            for term in terms:
                totals[term] = totals[term] + weight if term in totals else weight
    table_size = len(SATURATION)
    return {
        prefix + term: SATURATION[total] if total < table_size else MAX_TERM_WEIGHT
        for prefix, totals in totals_by_prefix.items()
        for term, total in totals.items()
    }


def normalize_route(method: str, path: str) -> str:
    """Return `method` and `path` without the names of the path parameters: `GET /users/{}`."""
    return f"{method} {_PATH_PARAMETER_PATTERN.sub('{}', path)}"


def normalize_field_path(path: str) -> str:
    """Return the last two segments of the dotted `path`, without case or separators."""
    return ".".join(map(_normalize_name, path.split(".")[-2:]))


def get_title(spec: EndpointSpec) -> str:
    return spec.summary or _get_first_sentence(spec.description)


def _get_first_sentence(text: str) -> str:
    if match := _SENTENCE_END_PATTERN.search(text, 0, _MAX_SENTENCE_LENGTH):
        return text[: match.end()]
    if len(text) <= _MAX_SENTENCE_LENGTH:
        return text
    return text[: text.rfind(" ", 0, _MAX_SENTENCE_LENGTH) + 1 or _MAX_SENTENCE_LENGTH]


def _extract_endpoint_strings(spec: EndpointSpec) -> ZoneStrings:
    name, first_sentence = spec.name, _get_first_sentence(spec.description)
    title, exact_names, segments = spec.summary or first_sentence, [name, *spec.aliases], []
    if spec.http:
        route = normalize_route(spec.http.method, spec.http.path)
        exact_names.append(route)
        segments = route[len(spec.http.method) :].replace("{}", "").replace("/", " ").replace("#", " ").split()
    resource = segments[-1:]
    # The first word of a title is usually a verb, as in `Lists`.
    plurals = [token for token in (name, *resource, *title.split()[1:]) if "s" in token]
    return (
        *((name,), (title,), resource, (name, title, *resource), (name, title), plurals),
        *((first_sentence,) if spec.summary else (), (spec.description[len(first_sentence) :],)),
        *(spec.aliases, spec.tags, segments, exact_names),
    )


def _extract_tool_strings(tool: ToolSpec) -> ZoneStrings:
    names = {tool.key, tool.name, *tool.aliases}
    return [*names, tool.title], [tool.description[:MAX_TOOL_DESCRIPTION_LENGTH]], names


def _extract_parameter_strings(parameters: Sequence[ParameterSpec]) -> ZoneStrings:
    lists: tuple[list[str], ...] = [], [], [], []
    required_names, optional_names, descriptions, enum_values = lists
    for parameter in parameters:
        names = required_names if parameter.required else optional_names
        names.append(parameter.name)
        if parameter.aliases:
            names += parameter.aliases
        descriptions.append(parameter.description[:MAX_DETAIL_DESCRIPTION_LENGTH])
        if parameter.enum:
            enum_values += map(str, parameter.enum[:_MAX_ENUM_VALUES])
    return *lists, required_names + optional_names


def _extract_field_strings(fields: Sequence[FieldSpec]) -> ZoneStrings:
    lists: tuple[list[str], ...] = [], [], [], [], []
    top_names, aliases, units, descriptions, paths = lists
    # Sets, because a response may declare hundreds of paths with few distinct segments.
    nested_names: set[str] = set()
    deep_names: set[str] = set()
    previous_parent = None
    for field in fields:
        parent, dot, name = field.name.rpartition(".")
        if dot:
            if parent != previous_parent:  # Siblings are adjacent.
                previous_parent, segments = parent, parent.split(".")
                level_names = nested_names if len(segments) == 1 else deep_names
                level_names.update(segments)
                path_prefix = _normalize_name(segments[-1]) + "."
            level_names.add(name)
            paths.append(path_prefix + _normalize_name(name))
        else:
            top_names.append(name)
            descriptions.append(field.description[:MAX_DETAIL_DESCRIPTION_LENGTH])
        if field.aliases or field.unit:
            aliases += field.aliases
            units.append(field.unit)
            paths += [normalize_field_path(alias) for alias in field.aliases if "." in alias]
    all_names = [*top_names, *nested_names, *deep_names, *aliases]
    return top_names, nested_names, deep_names, aliases + units, descriptions, all_names, paths


def _create_zone(
    name: str,
    term_mode: TermMode = "distinct",
    prefixes: str = ANYWHERE_PREFIX + HEAD_PREFIX,
    analyzer: Analyzer = WORD_ANALYZER,
) -> Zone:
    namespaces = [TermNamespace(prefix, *FITTED_WEIGHTS.zones[name][prefix]) for prefix in prefixes]
    return Zone(name, namespaces, analyzer, term_mode)


def _create_exact_zone(name: str, prefix: str, analyzer: Analyzer = ()) -> Zone:
    """Return a zone whose terms have `MAX_TERM_WEIGHT` regardless of its length."""
    return Zone(name, [TermNamespace(prefix, len(SATURATION) - 1, 0)], analyzer, "distinct")


_normalize_name = BoundedCache(normalize_identifier, 1 << 16).__getitem__
_NAME_ANALYZER: Analyzer = (lambda name: (_normalize_name(name),),)

_ENDPOINT_ZONES = [
    *(_create_zone("name"), _create_zone("title", "all"), _create_zone("resource", "all"), _create_zone("label")),
    _create_zone("word pairs", "bigrams", BIGRAM_PREFIX),
    _create_zone("plurals", "distinct", PLURAL_PREFIX, PLURAL_ANALYZER),
    *(_create_zone("first sentence", "all"), _create_zone("description", "all")),
    *(_create_zone("aliases"), _create_zone("tags"), _create_zone("path")),
    _create_exact_zone("exact name", NAME_PREFIX),
]
_TOOL_ZONES = [_create_zone("tool name"), _create_zone("tool description"), _create_exact_zone("tool key", TOOL_PREFIX)]
_PARAMETER_ZONES = [
    _create_zone("required parameters"),
    *(_create_zone(name, prefixes=ANYWHERE_PREFIX) for name in ("optional parameters", "parameter descriptions")),
    _create_zone("allowed values"),
    _create_exact_zone("parameters", ARGUMENT_PREFIX, _NAME_ANALYZER),
]
_FIELD_ZONES = [
    _create_zone("fields"),
    *(_create_zone(name, prefixes=ANYWHERE_PREFIX) for name in ("nested fields", "deep fields")),
    *(_create_zone("field aliases"), _create_zone("field descriptions", prefixes=ANYWHERE_PREFIX)),
    _create_exact_zone("field names", FIELD_PREFIX, _NAME_ANALYZER),
    _create_exact_zone("field paths", FIELD_PATH_PREFIX),
]
ZONE_EXTRACTORS = (
    ZoneExtractor(attrgetter("spec"), _extract_endpoint_strings, _ENDPOINT_ZONES),
    ZoneExtractor(attrgetter("owner"), _extract_tool_strings, _TOOL_ZONES),
    ZoneExtractor(attrgetter("spec.parameters"), _extract_parameter_strings, _PARAMETER_ZONES),
    ZoneExtractor(attrgetter("spec.output_fields"), _extract_field_strings, _FIELD_ZONES),
)
