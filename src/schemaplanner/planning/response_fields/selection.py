"""Choose the response fields that a request asks for. Losing one is worse than keeping a few too many."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from schemaplanner.analysis.analyzers import is_plural
from schemaplanner.analysis.english import parse_word_set
from schemaplanner.analysis.tokens import ARTICLES, EDGE, MARGIN, PREPOSITIONS, Token, get_lower, stem_set, tokenize
from schemaplanner.model.results import PlanRequest
from schemaplanner.model.specs import EndpointSpec
from schemaplanner.planning.clauses import find_negations
from schemaplanner.planning.response_fields.exclusions import find_excluded_fields, remove_fields
from schemaplanner.planning.response_fields.tree import Outline, outline_of

_QUESTIONS = parse_word_set("""
    what what's whats which who who's whom whose when when's where where's how how's why whether
""")
_AUXILIARIES = parse_word_set("is are was were does do did has have")
_RETURNING = parse_word_set("return returns returning tell")
_IDLE = stem_set(
    "get show list give tell fetch find see know look check return read view display retrieve use set go come latest"
)
_EVERYTHING = stem_set("detail info information full whole entire")
_MOST_UNEXPLAINED = 4
_FILTERING = parse_word_set("by since before after until than")


def select_fields(request: PlanRequest, endpoint: EndpointSpec, argument_indexes: Iterable[int] = ()) -> list[str]:
    """Return the dotted paths that `request` asks for, with their records' identifiers. Empty means the whole response.

    The tokens at `argument_indexes` are filters of a list, and name no field.
    """
    if not endpoint.output_fields:
        return []
    tokens = tokenize(request.query)
    said = set(map(get_lower, tokens))
    is_question = tokens[MARGIN].lower in _AUXILIARIES or not said.isdisjoint(_QUESTIONS)
    reads = endpoint.effect == "read" or (endpoint.effect == "unknown" and not endpoint.http)
    asks = is_question or reads or not said.isdisjoint(_RETURNING)  # a command says what to do, not what to report
    if not (asks or request.concepts):
        return []
    outline = outline_of(endpoint)
    negations = find_negations(tokens)
    ignored = set(argument_indexes if outline.is_list else ()).union(*(span for span, _ in negations))
    chosen = _asked(tokens, ignored, outline, is_question, several="and" in said) if asks else set()
    if chosen is not None:
        chosen.update(*map(outline.concept, request.concepts))
    paths = outline.paths(frozenset(chosen)).copy() if chosen else []
    excluded = [name for span, _ in negations for name in find_excluded_fields(tokens, span, outline)]
    return (remove_fields(paths, excluded, outline) or remove_fields([], excluded, outline)) if excluded else paths


def _asked(
    tokens: Sequence[Token], ignored: set[int], outline: Outline, is_question: bool, several: bool
) -> set[int] | None:
    """Return the fields that the words ask for, or None if a requested noun names no field."""
    asked: list[str] = []
    questions: list[str] = []
    strange: set[str] = set()
    leads = several and tokens[MARGIN].stem in outline.known  # "host and port for ..."
    most_unknown = _MOST_UNEXPLAINED if is_question or leads else 1
    for at, word in enumerate(tokens[MARGIN:-MARGIN], MARGIN):
        stem = word.stem
        if at in ignored:
            continue
        if not word.stems:
            if word.lower in _QUESTIONS:
                after = tokens[at + 1].lower
                questions.append(f"how {after}" if after in ("many", "much") else word.lower.removesuffix("'s"))
        elif stem in _IDLE and not (
            _is_listed(tokens, at) and (is_plural(word.lower) or tokens[at - 1].lower == "the")
        ):
            continue
        elif stem in _EVERYTHING and not asked:
            return set()
        elif word.is_value:
            if outline.known.issuperset(word.stems):
                asked += word.stems
            elif word.kind != "setting" and _is_listed(tokens, at) and not outline.subject.issuperset(word.stems):
                return None  # "the status and the VAT"
        elif stem in outline.subject and _is_requested_record(tokens, at, outline):
            return None
        elif not _narrows(tokens, at, outline, is_question):
            asked += word.stems
            if stem and stem not in outline.subject and not outline.may_mean(stem):
                strange.add(stem)
                if len(strange) > most_unknown:
                    return set()  # as below, but without working out the response's shape
    if not (asked or questions) or (not is_question and outline.subject.issuperset(asked)):
        return set()
    chosen, loose, unknown = _named(asked, outline, is_question)
    if len(unknown) > most_unknown:
        return set()  # among so many other words, one that is also a field's name is chance
    # A question about one record that names one of its fields has its answer, whatever its other words.
    is_settled = is_question and not outline.is_list and not (chosen | loose).isdisjoint(outline.outermost)
    is_requested = bool(unknown) and (not is_question or _may_name_a_field(tokens, unknown, outline.subject))
    unexplained = is_requested or (bool(unknown) and not is_settled)
    named = set(chosen)  # one question's answers must not stand in for another's
    for question in set(questions):
        if answers := outline.answers(question):
            if several or not outline.has_answer(named, question):
                chosen.update(answers)
            if question not in ("how many", "how much", "why") and not several:
                unexplained = False  # "who" and "when" settle the kind of answer, whatever the verb
    if unexplained and (chosen or loose):
        if is_requested:
            return None  # the word may name any field, at any depth
        chosen.update(outline.plain if chosen or is_question else ())
    if chosen and tokens[MARGIN].lower in _AUXILIARIES:  # the status may answer "has it shipped"
        chosen.update(outline.word("status").exact, outline.word("state").exact)
    return chosen | loose if chosen or is_question else chosen


def _is_listed(tokens: Sequence[Token], index: int) -> bool:
    """Return whether the token at `index` is an item of a list, as both nouns of "the status and the VAT" are."""
    previous = tokens[index - 1 - (tokens[index - 1].lower in ARTICLES)]
    word, following = tokens[index : index + 2]
    if word.mark == "," or following.lower == "and":
        return previous.lower not in PREPOSITIONS and (not previous.stem or previous.stem in _IDLE or not word.is_value)
    return (previous.lower == "and" or previous.mark == ",") and (bool(word.mark) or following.kind == "function")


def _is_requested_record(tokens: Sequence[Token], index: int, outline: Outline) -> bool:
    """Return whether the endpoint's own noun at `index` is requested beside fields, as in "order 7 and its status"."""
    previous = tokens[index - 1 - (tokens[index - 1].lower in ARTICLES)]
    following = tokens[index + 1 + tokens[index + 1].is_value]
    is_first = following.lower in ("and", "with", "including", "plus") and (previous is EDGE or previous.stem in _IDLE)
    return (is_first or _is_listed(tokens, index)) and not outline.word(tokens[index].stem).exact


def _may_name_a_field(tokens: Sequence[Token], unknown: set[str], subject: frozenset[str]) -> bool:
    """Whether a word that matches nothing stands where a question names its answer.

    That is in its first phrase ("which meeting room is it in"), in its last if it asks for a yes or no ("is the file
    locked"), or in a list ("size and flavour").
    """
    places = [at for at, word in enumerate(tokens) if word.stem and word.stem not in _IDLE]
    places = [at for at in places if tokens[at].stem not in subject and not tokens[at].is_value] or places or [0]
    focus = places[-1] if tokens[MARGIN].lower in _AUXILIARIES else places[0]
    return any(
        at - focus in (0, 1) or "," in (tokens[at - 1].mark, tokens[at].mark) or _is_joined(tokens, at)
        for at in places
        if tokens[at].stem in unknown
    )


def _is_joined(tokens: Sequence[Token], at: int) -> bool:
    """Whether it is in the few words that follow an "and" or "or", or just before one."""
    return any(word.lower in ("and", "or") for word in tokens[max(at - 5, 0) : at + 2])


def _narrows(tokens: Sequence[Token], at: int, outline: Outline, is_question: bool) -> bool:
    """Whether a word says which records are wanted, or what a value is, and not what to report."""
    before, word = tokens[at - 1], tokens[at]
    stem = word.stem
    if before.lower in _FILTERING or (not is_question and outline.is_filter(stem)):
        return True
    if tokens[at + 1].is_value and not word.mark:
        return stem in outline.subject or stem in outline.inputs or stem not in outline.known
    describes = not is_question and (before.kind == "number" or word.lower.endswith("ed"))
    return describes and stem not in outline.subject and stem in outline.inputs


def _named(asked: list[str], outline: Outline, is_question: bool) -> tuple[set[int], set[int], set[str]]:
    """The fields that the words name, those that they may mean, and the words that mean nothing here."""
    chosen: set[int] = set()
    loose: set[int] = set()
    unknown: set[str] = set()
    named, subject = set(asked), outline.subject
    for stem in named:
        fields, exact, related, qualified = outline.word(stem)
        if stem in subject:  # "the release" is the response itself, unless a plain field has that name
            loose.update(exact if is_question or not outline.is_list else ())
        elif fields or related:
            chosen.update(fields)
            loose.update(() if exact else related)
        else:
            unknown.add(stem)
        for field, others in qualified:
            if not named.isdisjoint(others) and not (stem in subject and subject.issuperset(named & others)):
                chosen.add(field)
    for first, second in pairwise(asked):
        if first + second in outline.known and not (first in subject and second in subject):
            chosen.update(outline.word(first + second).fields)
    return chosen, loose, unknown
