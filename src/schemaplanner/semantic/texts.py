"""What is embedded for an endpoint and for a request."""

import re

from schemaplanner.model.results import Entry, PlanRequest

_JOINTS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_MARKUP = re.compile(r"<[^<>]*>|\]\([^()]*\)|https?://\S+|[*`#\[]")


def _spaced(name: str) -> str:
    return " ".join(_JOINTS.sub(" ", name).split())


def endpoint_texts(entry: Entry) -> tuple[str, str]:
    """A full text and a short one. The mean of their vectors finds more than either does."""
    spec = entry.spec
    description = " ".join(_MARKUP.sub(" ", spec.description[:600]).split())[:240]
    summary = "" if description.startswith(spec.summary) else f"{spec.summary[:160]}. "
    return f"{_spaced(entry.tool)}: {_spaced(spec.name)}. {summary}{description}".strip(), spec.headline or _spaced(
        spec.name
    ) or spec.name


def request_text(request: PlanRequest) -> str:
    """The request as it stands: dropping its values, or embedding its clauses apart, finds no more."""
    return " ".join((request.query[:2000], *map(_spaced, request.concepts))).strip()[:2000]
