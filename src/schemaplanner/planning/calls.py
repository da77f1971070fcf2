"""Turn the chosen hits into calls, and account for each part of the request."""

from collections.abc import Callable, Sequence

from schemaplanner.model.results import Hit, Plan, PlannedCall, PlanRequest, SearchResult
from schemaplanner.planning.ambiguity import MAX_ALTERNATIVES, find_alternatives, list_contenders
from schemaplanner.planning.arguments.binding import bind_arguments
from schemaplanner.planning.constraints import find_unbound_constraints
from schemaplanner.planning.parts import divide_request
from schemaplanner.planning.response_fields.selection import select_fields
from schemaplanner.ranking.query import Query

RankPart = Callable[[PlanRequest, Hit], tuple[Query, Hit, Sequence[Hit]]]
"""Returns the query for a part of the request, the given hit with its score for that part, and the best hits."""


def build_plan(
    request: PlanRequest, query: Query, result: SearchResult, hits: Sequence[Hit], named: Sequence[bool], rank: RankPart
) -> Plan:
    """Return a plan with a call for each of `hits`. `result` holds the best hits for the whole request."""
    bindings = [bind_arguments(request, hit.entry.spec) for hit in hits]
    parts = divide_request(request, hits, bindings)
    planned_ids = {hit.entry.id for hit in hits}
    calls, warnings, alternatives = [], list(result.warnings), list[str]()
    for hit, binding, is_named, (part, foreign) in zip(hits, bindings, named, parts, strict=True):
        fields = select_fields(request, hit.entry.spec, binding.expressed)
        constraints = find_unbound_constraints(request, hit.entry, binding, fields, foreign)
        arguments = binding.arguments, binding.origins, binding.missing
        calls.append(PlannedCall(hit.entry, hit.score, hit.stage, *arguments, fields, is_named, constraints))
        warnings += binding.warnings
        if not is_named and len(alternatives) < MAX_ALTERNATIVES:
            part_query, contender, others = (query, hit, result.hits) if part is request else rank(part, hit)
            others = [other for other in others if other.entry.id not in planned_ids]
            contenders = list_contenders(part_query, contender, others)
            rivals = find_alternatives(part.query, part_query, contenders, binding, result.confident)
            alternatives += [rival for rival in rivals if rival not in alternatives]
    del alternatives[MAX_ALTERNATIVES:]
    version = result.registry_version
    return Plan(calls, result.confident, result.unmatched, version, warnings, bool(alternatives), alternatives)
