"""Divide a request among the calls of a plan, so that each call accounts only for its own part."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from schemaplanner.analysis.english import parse_word_set
from schemaplanner.analysis.tokens import get_close_stems, locate_tokens, tokenize
from schemaplanner.model.results import Hit, PlanRequest
from schemaplanner.planning.arguments.binding import Binding
from schemaplanner.planning.arguments.slots import slots_of
from schemaplanner.planning.clauses import split_clauses
from schemaplanner.planning.response_fields.tree import outline_of
from schemaplanner.planning.vocabulary import GENERIC_STEMS, get_vocabulary

_BACK_REFERENCES = parse_word_set("it its them their they he she his her that those these same there too")


class Part(NamedTuple):
    request: PlanRequest
    """The text and the concepts that are about one call."""
    foreign: set[int]
    """The indexes of the whole query's tokens that are about other calls."""


def divide_request(request: PlanRequest, hits: Sequence[Hit], bindings: Sequence[Binding]) -> list[Part]:
    """Return the part of `request` for each hit, and remove from `bindings` the options taken from other clauses."""
    if len(hits) < 2:
        return [Part(request, set())] * len(hits)
    tokens, offsets = tokenize(request.query), locate_tokens(request.query)
    clauses = list(filter(None, split_clauses(tokens)))
    phrases, owner = [list[range]() for _ in hits], 0
    for clause in clauses:  # an "and" may also join two nouns that need a call each
        starts = [index for index in clause if index == clause.start or tokens[index].lower == "and"]
        for phrase in map(range, starts, [*starts[1:], clause.stop], strict=True):
            stems = {stem for index in phrase for stem in tokens[index].stems} - GENERIC_STEMS
            affinities = [_measure_affinity(stems, phrase, *call) for call in zip(hits, bindings, strict=True)]
            if any(max(affinities)[:2]):  # otherwise the phrase continues the previous one
                owner = affinities.index(max(affinities))
            phrases[owner].append(phrase)
    parts = []
    for hit, binding, own_phrases in zip(hits, bindings, phrases, strict=True):
        foreign = set(range(len(tokens))).difference(*own_phrases)
        own_clauses = set[int]().union(*(clause for clause in clauses if not foreign.issuperset(clause)))
        if own_clauses and not any(tokens[index].lower in _BACK_REFERENCES for index in own_clauses):
            _drop_options_outside(own_clauses, hit, binding)
        text = " ".join(request.query[offsets[phrase.start][0] : offsets[phrase[-1]][1]] for phrase in own_phrases)
        concepts = tuple(filter(outline_of(hit.spec).concept, request.concepts))
        parts.append(
            Part(replace(request, query=text or ("" if concepts else request.query), concepts=concepts), foreign)
        )
    return parts


def _measure_affinity(stems: set[str], phrase: range, hit: Hit, binding: Binding) -> tuple[int, int, int]:
    """Return a key that is greatest for the call that `phrase`, which holds `stems`, is about."""
    subject = get_vocabulary(hit.spec).subject
    matches = sum([2 if stem in subject else not subject.isdisjoint(get_close_stems(stem)) for stem in stems])
    return matches, len(binding.expressed.keys() & phrase), -len(subject - stems)


def _drop_options_outside(indexes: set[int], hit: Hit, binding: Binding) -> None:
    """Remove the optional arguments from other tokens: in "list 5 tickets, then list orders", the orders' limit."""
    retained = {name for index, name in binding.expressed.items() if index in indexes}
    for name, origin in list(binding.origins.items()):
        if origin != "supplied" and name not in retained and name not in slots_of(hit.spec).required:
            del binding.arguments[name], binding.origins[name]
