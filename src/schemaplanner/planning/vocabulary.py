"""The words by which a request can refer to an endpoint, grouped by what they say about it."""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache

from schemaplanner.analysis.english import (
    FILLER_WORDS,
    NOUN_LIKE_VERBS,
    STOP_WORDS,
    VERB_ACTIONS,
    Action,
    parse_word_set,
)
from schemaplanner.analysis.tokens import name_stems, per_endpoint, stem_set
from schemaplanner.caching import BoundedCache
from schemaplanner.model.specs import EndpointSpec, ToolSpec
from schemaplanner.planning.response_fields.tree import outline_of
from schemaplanner.ranking.priors import classify_endpoint_action

GENERIC_STEMS = stem_set(" ".join(FILLER_WORDS | STOP_WORDS)) | stem_set("""
    get list show fetch retrieve return read view display find search look lookup see check give pull grab bring browse
    enumerate describe inspect obtain print query call run use go come put take make say ask mean try exist
    contain belong
    detail info information data record entry item result object resource overview summary full whole entire complete
    current present existing given specified single particular multiple various set collection content everything
    api endpoint tool operation request response system app service method function http json
    id identifier number name right moment asap cheers appreciate sorry dear mate love happen happening stuff bit lot
    mind chance worry rush hurry all my me by out up about who whose whom whether one only
""")
"""Stems that neither select an endpoint nor restrict its result."""
DEFAULT_ORDER_WORDS = parse_word_set("first last top latest newest recent next")
"""Words that the default order of most lists satisfies."""
_VERB_STEMS = stem_set(" ".join(VERB_ACTIONS.keys() - NOUN_LIKE_VERBS)) | stem_set("post patch")
_MENTIONS_CALLER = re.compile(r"current ?user|authenticated|\b(?:me|my|own|self|myself)\b").search
_PATH_NOISE = re.compile(r"\{[^{}]*\}|\bv?\d[\w.]*")
_MAX_DESCRIPTION_LENGTH = 400
_STEM_CACHE_SIZE = 64


class Vocabulary:
    """The stems of one endpoint. A rival of the planned call needs few of them, so the rest are lazy."""

    def __init__(self, endpoint: EndpointSpec) -> None:
        self._endpoint = endpoint
        self._path = _PATH_NOISE.sub("", endpoint.http.path).rstrip("/") if endpoint.http else ""
        self._names = [stem_set(text) - GENERIC_STEMS for text in (endpoint.name, endpoint.headline) if text]
        self.labels = [stems - _VERB_STEMS for stems in self._names]
        """The nouns of the name, and those of the headline."""
        action = classify_endpoint_action(endpoint)
        self.is_read = action < Action.CREATE if endpoint.effect == "unknown" else endpoint.effect == "read"
        """By the effect, or by the endpoint's verb if the effect is unknown."""
        self.is_collection = self.is_read and (endpoint.returns_list or action in (Action.LIST, Action.SEARCH))
        self.required = {each.name for each in endpoint.parameters if each.required and each.location != "header"}

    @cached_property
    def subject(self) -> frozenset[str]:
        """What the endpoint is about: its name, headline, path and aliases."""
        return stem_set(" ".join((self._path, *self._endpoint.aliases))).union(*self._names) - GENERIC_STEMS

    @cached_property
    def is_personal(self) -> bool:
        """Whether it is about the caller's own records."""
        return bool(_MENTIONS_CALLER(f"{self._path} {self.text}"))

    def has_field(self, stem: str) -> bool:
        return outline_of(self._endpoint).may_mean(stem)

    def _search_details(self, stem: str) -> bool:
        return stem in self._parameter_stems or stem in self.description or self.has_field(stem)

    @cached_property
    def mentions(self) -> Callable[[str], bool]:
        """Whether a stem occurs in the description, a parameter's name or a field's name."""
        return BoundedCache(self._search_details, _STEM_CACHE_SIZE).__getitem__

    @cached_property
    def _parameter_stems(self) -> frozenset[str]:
        return frozenset(stem for parameter in self._endpoint.parameters for stem in name_stems(parameter.name))

    @cached_property
    def text(self) -> str:
        """The name, summary and start of the description, in lower case."""
        endpoint = self._endpoint
        return f"{endpoint.name} {endpoint.summary} {endpoint.description[:_MAX_DESCRIPTION_LENGTH]}".lower()

    @cached_property
    def description(self) -> frozenset[str]:
        return stem_set(" ".join((self._endpoint.description[:_MAX_DESCRIPTION_LENGTH], *self._endpoint.tags)))


get_vocabulary = per_endpoint(Vocabulary)


def get_tool_stems(tool: ToolSpec) -> frozenset[str]:
    return _stem_texts((tool.key, tool.title, *tool.aliases))


def get_tool_description_stems(tool: ToolSpec) -> frozenset[str]:
    return _stem_texts((tool.description[:_MAX_DESCRIPTION_LENGTH],))


@lru_cache(maxsize=1 << 10)
def _stem_texts(texts: tuple[str, ...]) -> frozenset[str]:
    return stem_set(" ".join(texts))
