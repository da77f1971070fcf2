"""A score, taken apart."""

from collections.abc import Iterator

from schemaplanner.analysis.words import split_words, stem_word
from schemaplanner.model.results import Entry, ScorePart
from schemaplanner.ranking import features, weights
from schemaplanner.ranking.priors import STATIC_FEATURE_NAMES, get_prior_weights
from schemaplanner.ranking.query import Query, QueryClause
from schemaplanner.ranking.scorer import DocumentFeatures, compute_prior, find_best_terms, score_clause

_TRAITS_SHOWN = 3


def explain_score(entry: Entry, profile: DocumentFeatures, query: Query) -> tuple[list[ScorePart], list[str]]:
    """The parts of the score, and the words that earned nothing."""
    zones: dict[str, list[str]] = {}
    for zone, terms in features.analyze_zones(entry):
        for term in set(terms):
            for channel in zone.namespaces:
                zones.setdefault(channel.prefix + term, []).append(zone.name)
    spelling = _spelling(entry)
    parts = [part for probe in query.clauses for part in _probe_parts(profile, probe, zones, spelling)]
    if lift := query.document_boosts.get(entry.id):
        parts.append(_lift_part(entry, lift))
    if parts:
        parts.append(
            ScorePart("prior", "form of the request", _weightiest_traits(profile, query), compute_prior(profile, query))
        )
    return parts, [probe.text for probe in query.clauses if probe.expected_score and not score_clause(profile, probe)]


def _probe_parts(
    profile: DocumentFeatures, probe: QueryClause, zones: dict[str, list[str]], spelling: dict[str, str]
) -> Iterator[ScorePart]:
    """One part for each word that matched, whichever channels it matched in."""
    earned: dict[str, tuple[int, str]] = {}
    bests = find_best_terms(profile, probe)
    # A word is shown with the zones of the widest channel in which it matched.
    for gain, term in sorted(
        bests, key=lambda best: best[1].startswith((features.HEAD_PREFIX, features.PLURAL_PREFIX))
    ):
        if gain:
            so_far, first = earned.get(term[1:], (0, term))
            earned[term[1:]] = so_far + gain, first
    for word, (gain, term) in earned.items():
        asked, matched = (" ".join(spelling.get(w, w) for w in text.split(" ")) for text in (probe.text, word))
        places = ", ".join([zone for zone in zones[term] if zone != "label"][:3])
        yield ScorePart(
            _signal(probe, term), asked if probe.signal == "pair" else probe.text, f"{matched} in {places}", gain
        )


def _spelling(entry: Entry) -> dict[str, str]:
    """For each stem, the first word of the endpoint that has it, since stems such as `deliveri` puzzle a reader."""
    spec = entry.spec
    texts = [
        spec.name,
        spec.summary,
        spec.description,
        spec.http.path if spec.http else "",
        entry.owner.description[:600],
    ]
    texts += (f"{parameter.name} {parameter.description[:300]}" for parameter in spec.parameters)
    texts += (f"{field.name} {field.description[:300]}" for field in spec.output_fields)
    return {stem_word(word): word for word in reversed(dict.fromkeys(split_words(" ".join(texts))))}


def _signal(probe: QueryClause, term: str) -> str:
    if probe.signal.endswith("hint"):
        return "hint"
    if not probe.signal.endswith("word") and probe.signal not in ("filler", "character"):
        return probe.signal
    if term[1:] in (probe.text, stem_word(probe.text)):
        return "word"
    return (
        "substring" if term[0] == features.FIELD_PREFIX else "spelling" if probe.signal == "unknown word" else "related"
    )


def _lift_part(entry: Entry, lift: int) -> ScorePart:
    if lift >= weights.EXACT_ID_BOOST:
        return ScorePart("preferred" if lift >= weights.PREFERRED_ENDPOINT_BOOST else "name", entry.id, "its id", lift)
    return ScorePart("part", "one part of the request", "best for that part", lift)


def _weightiest_traits(profile: DocumentFeatures, query: Query) -> str:
    effects = [
        (name, weight * value)
        for name, weight, value in zip(
            STATIC_FEATURE_NAMES, get_prior_weights(query.query_features), profile.static_features, strict=True
        )
    ]
    effects.sort(key=lambda effect: -abs(effect[1]))
    return ", ".join(f"{name} {effect:+}" for name, effect in effects[:_TRAITS_SHOWN] if effect)
