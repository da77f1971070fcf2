"""Priors: the term-independent part of a score, bilinear in the query features and an endpoint's static features."""

from functools import cache

from schemaplanner.analysis.analyzers import analyze_text
from schemaplanner.analysis.english import NOUN_LIKE_VERBS, VERB_ACTIONS, Action
from schemaplanner.analysis.words import split_words
from schemaplanner.caching import BoundedCache
from schemaplanner.model.specs import EndpointSpec
from schemaplanner.ranking.features import get_title
from schemaplanner.ranking.weights import FITTED_WEIGHTS

# The names of the query features and of the static features are keys of weights.json.
_FORM_FEATURES = ("always", "id", "a/b pair", "other value", "quotation", "proper name", "plural")
QUERY_FEATURE_BITS = {
    name: 1 << index for index, name in enumerate((*_FORM_FEATURES, *(action.name.lower() for action in Action)))
}
"""The types of value that a query contains, whether it asks for many items, and its action."""

_ENDPOINT_ACTIONS = [action for action in Action if action < Action.ASK]
STATIC_FEATURE_NAMES = (
    *(f"does {action.name.lower()}" for action in _ENDPOINT_ACTIONS),
    *("deprecated", "read-only", "destructive", "one item", "needs an id", "needs nothing", "needs text"),
    "adjacent path parameters",
    *("path depth", "name length", "title length", "description length", "required parameters", "parameters", "fields"),
)
_ONE_HOT_ACTIONS = [bytes(action == other for other in _ENDPOINT_ACTIONS) for action in _ENDPOINT_ACTIONS]
_ACTIONS_BY_METHOD = {"POST": Action.CREATE, "PUT": Action.UPDATE}


@cache
def get_prior_weights(query_features: int) -> tuple[int, ...]:
    """Return the weight of each of `STATIC_FEATURE_NAMES` for the bit set `query_features`."""
    rows = [FITTED_WEIGHTS.priors[name] for name, bit in QUERY_FEATURE_BITS.items() if bit & query_features]
    return tuple(sum(row[name] for row in rows) for name in STATIC_FEATURE_NAMES)


def extract_static_features(spec: EndpointSpec, term_counts: tuple[int, int] | None = None) -> bytes:
    """Return one byte for each of `STATIC_FEATURE_NAMES`. `term_counts` are those of the name and title, if known."""
    name_length, title_length = term_counts or (len(analyze_text(spec.name)), len(analyze_text(get_title(spec))))
    path = spec.http.path if spec.http else ""
    required_count, needs_id, needs_text = 0, False, False
    for parameter in spec.parameters:
        if parameter.required:
            required_count += 1
            if parameter.location == "path" or _is_id_name(parameter.name):
                needs_id = True
            elif parameter.type == "string":
                needs_text = True
    return _ONE_HOT_ACTIONS[classify_endpoint_action(spec)] + bytes(
        (
            spec.deprecated or "deprecated" in spec.summary.lower() or "deprecated" in spec.description[:40].lower(),
            spec.effect == "read",
            spec.effect == "destructive",
            path.rstrip("/").endswith("}"),
            needs_id,
            not required_count,
            needs_text,
            "}/{" in path,
            min(6, max(0, path.count("/") - path.count("{"))),
            min(8, name_length),
            min(10, title_length),
            min(11, len(spec.description).bit_length()),
            min(5, required_count),
            min(6, len(spec.parameters).bit_length()),
            min(10, len(spec.output_fields).bit_length()),
        )
    )


def classify_endpoint_action(spec: EndpointSpec) -> Action:
    """Return the action that the HTTP method and effect of `spec` determine, or else the action of its verb."""
    method = spec.http.method if spec.http else ""
    if method == "DELETE":
        return Action.DELETE
    if method == "PATCH":
        return Action.UPDATE
    summary_action = _find_leading_action(spec.summary)
    if summary_action and spec.effect != "read":
        return summary_action
    name_action = _find_name_action(spec.name)
    action = summary_action or name_action or _find_leading_action(spec.description)
    if spec.effect != "read":
        return action or _ACTIONS_BY_METHOD.get(method, Action.NONE)
    if Action.SEARCH in (action, name_action) and "search" in f"{spec.name} {spec.summary}".lower():
        return Action.SEARCH
    return Action.LIST if spec.returns_list or Action.LIST in (action, name_action) else Action.GET


def _find_name_action(name: str) -> Action | None:
    """Return the action of a verb in `name`, preferring one that cannot be a noun, as in `issue_delete`."""
    action = None
    for word in split_words(name):
        if word in VERB_ACTIONS and word not in ("post", "put"):  # An HTTP method does not identify the action.
            action = VERB_ACTIONS[word]
            if word not in NOUN_LIKE_VERBS:
                break
    return action


def _find_leading_action(text: str) -> Action | None:
    word, get_action = text[:24].lstrip().partition(" ")[0].lower(), VERB_ACTIONS.get
    return get_action(word) or get_action(word.removesuffix("s")) or get_action(word.removesuffix("es"))


_is_id_name = BoundedCache[str, bool](lambda name: split_words(name)[-1:] == ["id"], 1 << 14).__getitem__
