"""From the tokens of a constraint to its text in the request."""

from collections.abc import Container, Iterable, Sequence

from schemaplanner.analysis.analyzers import is_plural
from schemaplanner.analysis.english import VERB_ACTIONS
from schemaplanner.analysis.tokens import ARTICLES, MONTHS, NAMING, PREPOSITIONS, TOPICAL, Token, locate_tokens
from schemaplanner.planning.arguments.slots import ID_WORDS
from schemaplanner.planning.constraints.classifier import PERIOD_MODIFIERS, PERIODS, SUPERLATIVES

_LEADING_WORDS = PREPOSITIONS.union(ARTICLES, NAMING, TOPICAL, PERIOD_MODIFIERS, SUPERLATIVES) - {"up", "off"}
_MAX_SPAN_COUNT = 20


def extend_span(tokens: Sequence[Token], index: int, clause: range, kind: str, expressed: Container[int]) -> range:
    """Return the phrase around the token at `index`: its label, its preposition and the word that it introduces."""
    start, stop = index, index + 1
    if kind in ("value", "name", "negation"):
        start -= tokens[start - 1].stem in ID_WORDS
        label = tokens[start - 1]
        start -= (
            bool(label.stem)
            and start - 1 not in expressed
            and not (label.lower in VERB_ACTIONS or is_plural(label.lower))
        )
    while start > clause.start and tokens[start - 1].lower in _LEADING_WORDS and start - 1 not in expressed:
        start -= 1
    while start < index and tokens[start].lower in ("the", "a", "an", "my", "our"):
        start += 1
    following = tokens[stop]
    if kind == "condition":
        stop = clause.stop
    elif kind == "name":
        stop += following.kind == "capitalized" and not tokens[index].mark
    elif kind == "time":
        stop += following.stem in PERIODS or following.lower in MONTHS
    elif kind in ("comparison", "order", "count"):
        stop += following.lower == "by"
        stop += tokens[stop].kind != "function" and stop not in expressed
    return range(max(start, clause.start), min(stop, clause.stop))


def quote_spans(query: str, tokens: Sequence[Token], spans: Iterable[range]) -> list[str]:
    """Return the text of `spans` as written. Those that at most one function word separates are merged."""
    merged: list[range] = []
    for span in sorted(spans, key=lambda span: span.start):
        gap = tokens[merged[-1].stop - 1 : span.start] if merged else ()
        if merged and len(gap) < 3 and all(t.kind == "function" for t in gap[1:]) and not any(t.mark for t in gap):
            merged[-1] = range(merged[-1].start, max(span.stop, merged[-1].stop))
        else:
            merged.append(span)
    offsets = locate_tokens(query)
    texts = (query[offsets[span.start][0] : offsets[span[-1]][1]].rstrip(",;:.!?)").lstrip("(") for span in merged)
    return list(dict.fromkeys(texts))[:_MAX_SPAN_COUNT]
