"""The spans of a request that restrict it, but that no argument or field of a call expresses."""

from collections.abc import Collection, Iterator, Sequence

from schemaplanner.analysis.tokens import MARGIN, Token, stem_set, tokenize
from schemaplanner.model.results import Entry, PlanRequest
from schemaplanner.planning.arguments.binding import Binding
from schemaplanner.planning.arguments.slots import slots_of
from schemaplanner.planning.clauses import split_clauses
from schemaplanner.planning.constraints.classifier import MARKED_WORDS, TokenClassifier
from schemaplanner.planning.constraints.spans import extend_span, quote_spans
from schemaplanner.planning.constraints.supplied import SuppliedArguments
from schemaplanner.planning.response_fields.exclusions import find_excluded_fields
from schemaplanner.planning.response_fields.tree import outline_of
from schemaplanner.planning.vocabulary import GENERIC_STEMS, get_tool_stems, get_vocabulary

_NEGATION_STEMS = stem_set("not no non never without except excluding")


def find_unbound_constraints(
    request: PlanRequest, entry: Entry, binding: Binding, fields: Sequence[str], foreign: Collection[int] = ()
) -> list[str]:
    """Return the spans of `request.query` that the call ignores. The tokens in `foreign` belong to other calls."""
    tokens = tokenize(request.query)
    constraints = [
        (span, kind)
        for span, kind in (*binding.rejected, *_classify_remaining_tokens(tokens, entry, binding))
        if span.start not in foreign or span[-1] not in foreign
        if not (kind == "negation" and _is_expressed_negation(tokens, span, entry, fields))
    ]
    if constraints and request.arguments:
        constraints = SuppliedArguments(tokens, slots_of(entry.spec), binding).drop_covered(constraints)
    return quote_spans(request.query, tokens, [span for span, _ in constraints]) if constraints else []


def _is_expressed_negation(tokens: Sequence[Token], span: range, entry: Entry, fields: Sequence[str]) -> bool:
    """Return whether the negation excludes fields, or is the endpoint's own, as for "List unread messages"."""
    if fields and find_excluded_fields(tokens, span, outline_of(entry.spec)):
        return True
    stems = {stem for token in tokens[span.start + 1 : span.stop] for stem in token.stems}
    own_stems = slots_of(entry.spec).subject
    is_negative = not own_stems.isdisjoint(_NEGATION_STEMS) or any(f"un{stem}" in own_stems for stem in stems)
    return is_negative and bool(stems) and all(stem in own_stems or f"un{stem}" in own_stems for stem in stems)


def _classify_remaining_tokens(tokens: Sequence[Token], entry: Entry, binding: Binding) -> Iterator[tuple[range, str]]:
    """Yield the span and the kind of each constraint among the tokens that extraction neither bound nor rejected."""
    subject = get_vocabulary(entry.spec).subject | get_tool_stems(entry.owner)
    candidates = {
        index
        for index, token in enumerate(tokens[MARGIN:-MARGIN], MARGIN)
        if token.lower in MARKED_WORDS or not (token.kind == "function" or token.stem in GENERIC_STEMS)
        if token.stem not in subject and index not in binding.expressed
    }.difference(*(span for span, _ in binding.rejected))
    if not candidates:
        return
    classifier, clauses = TokenClassifier(tokens, entry, binding, subject), split_clauses(tokens)
    for clause in clauses:
        if not (indexes := [index for index in clause if index in candidates]):
            continue
        is_remark = len(clauses) > 1 and classifier.is_remark(clause)
        if not is_remark and (command := classifier.find_other_command(clause, indexes)):
            yield command, "command"
        if not is_remark or classifier.is_collection:  # the story around a request for one record cannot narrow it
            for index in indexes:
                if kind := classifier.classify_value(index) or (not is_remark and classifier.classify_word(index)):
                    yield extend_span(tokens, index, clause, kind, binding.expressed), kind
