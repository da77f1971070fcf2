"""What the page shows, as plain values. Each answer is taken from one version of the catalog."""

from typing import Annotated, Any

from msgspec import DecodeError, Meta, Struct, json
from msgspec.structs import replace

from schemaplanner import Hit, PlanningError, PlanRequest, SchemaPlanner, SearchResult
from schemaplanner.model.prose import format_route
from schemaplanner.model.results import Entry, Explanation, to_json_value
from schemaplanner.model.specs import Effect
from schemaplanner.ranking.weights import PINNED_BOOST

_PAGE = 8


class Question(Struct, forbid_unknown_fields=True):
    """What the page sends."""

    query: str = ""
    concepts: list[str] = []
    arguments: str = ""
    """JSON text, here and in the answer: JavaScript would round a long numeric id."""
    sources: list[str] = []
    effects: list[Effect] = []
    offset: Annotated[int, Meta(ge=0)] = 0
    id: str = ""

    def request(self) -> PlanRequest:
        try:
            arguments = json.decode(self.arguments.strip() or "{}", type=dict[str, Any])
        except DecodeError as error:
            raise PlanningError('the arguments must be a JSON object, such as {"id": 7}') from error
        return PlanRequest(self.query, self.concepts, arguments, sources=self.sources, effects=self.effects)


def catalog(planner: SchemaPlanner, question: Question) -> dict[str, Any]:
    return {"sources": sorted(planner.sources().items()), "pinned": PINNED_BOOST, "page": _PAGE}


def hits(planner: SchemaPlanner, question: Question) -> dict[str, Any]:
    """One page of hits, each with the parts of its score."""
    view, request = planner.view(), question.request()
    result = view.search(request, _PAGE, question.offset)
    scored = [_scored(hit.entry, view.explain(request, hit.id)) for hit in result.hits]
    return {**to_json_value(result), "hits": scored}


def ids(planner: SchemaPlanner, question: Question) -> list[str]:
    """Completions for a half-typed id."""
    return [hit.id for hit in planner.search(question.id, _PAGE).hits]


def endpoint(planner: SchemaPlanner, question: Question) -> dict[str, Any]:
    """Any endpoint's score, the call that would be planned for it, and the endpoint that beat it."""
    view, request = planner.view(), question.request()
    entry = view.entry(question.id)
    explanation = view.explain(request, entry.id)
    plan = view.plan_hits(request, SearchResult([Hit(entry, explanation.score)], True, (), 1, view.version))
    call = plan.calls[0]
    winners = [hit for hit in view.search(request, 1).hits if hit.id != entry.id]
    return _scored(entry, explanation) | {
        "call": to_json_value(
            replace(call, arguments={name: json.encode(v).decode() for name, v in call.arguments.items()})
        ),
        "warnings": plan.warnings,
        "alternatives": [] if winners else view.plan(request).alternatives,
        "winner": to_json_value(view.explain(request, winners[0].id)) if winners else None,
    }


def _scored(entry: Entry, explanation: Explanation) -> dict[str, Any]:
    spec = entry.spec
    about = {
        "summary": spec.headline,
        "route": format_route(spec),
        "effect": spec.effect,
        "deprecated": spec.deprecated,
    }
    return {**to_json_value(explanation), **about}
