"""The clauses of a query, and the scopes of its negations."""

from collections.abc import Sequence

from schemaplanner.analysis.english import CONNECTIVES, NOUN_LIKE_VERBS, QUESTION_ACTIONS, VERB_ACTIONS, parse_word_set
from schemaplanner.analysis.tokens import EDGE, MARGIN, NEGATIONS, Token, get_lower

_EXCLUDING = parse_word_set(
    "without except excluding exclude omit omitting minus sans besides ignore ignoring skipping"
)
_EXCLUDING_BEFORE_ARTICLE = parse_word_set("skip hide drop but")
_EXCLUDING_PAIRS = {"other": "than", "rather": "than", "instead": "of", "apart": "from", "aside": "from"}
_EXCLUDING_PAIRS |= dict.fromkeys(("leave", "leaving", "filter", "filtering"), "out")
_NEGATION_STARTS = NEGATIONS.union(_EXCLUDING, _EXCLUDING_BEFORE_ARTICLE, _EXCLUDING_PAIRS)
_UNIVERSALS = parse_word_set("all everything anything everyone anyone every any")
# After a negation, these words make it an idiom or a remark about the speaker.
_IDIOM_WORDS = parse_word_set("""
    mind know remember recall find seem think understand sure certain care worry worries rush hurry problem idea
    forget too only just bother matter
""")
_TRANSPARENT_WORDS = parse_word_set("""
    longer include including show showing return returning need want give marked currently having contain containing
""")
_SCOPE_ENDS = parse_word_set("in of for from with on at by to sorted ordered sort limit please so because but then")
_SUBORDINATORS = parse_word_set("because so")
_MAX_SCOPE_LENGTH = 24


def starts_command(tokens: Sequence[Token], index: int) -> bool:
    """Return whether the token at `index`, which follows a conjunction or a comma, is a verb or a question word."""
    word, following = tokens[index], tokens[index + 1]
    if word.lower in NOUN_LIKE_VERBS or word.lower in ("list", "find"):
        has_object = following.kind != "function" or following.lower in ("the", "a", "an", "it", "them", "all", "my")
        return has_object and not word.mark
    return word.lower in VERB_ACTIONS or word.lower in QUESTION_ACTIONS


def split_clauses(tokens: Sequence[Token]) -> list[range]:
    """Return the token indexes of each clause. Punctuation or a conjunction before a verb ends a clause."""
    clauses, start = [], MARGIN
    for index in range(MARGIN + 1, len(tokens) - MARGIN):
        previous, word = tokens[index - 1], tokens[index].lower
        if (
            (previous.mark and previous.mark not in ":)")
            or word in CONNECTIVES
            or word in _SUBORDINATORS
            or (word == "and" and starts_command(tokens, index + 1))
        ):
            clauses.append(range(start, index))
            start = index
    return [*clauses, range(start, len(tokens) - MARGIN)]


def find_negations(tokens: Sequence[Token]) -> list[tuple[range, list[int]]]:
    """Return each negation's token indexes, and the indexes of the words and values that it negates."""
    negations: list[tuple[range, list[int]]] = []
    if _NEGATION_STARTS.isdisjoint(map(get_lower, tokens)):
        return negations
    scope_end = 0
    for index in [index for index, token in enumerate(tokens) if token.lower in _NEGATION_STARTS]:
        if index >= scope_end and (length := _measure_negation(tokens, index)):
            operands = _find_operands(tokens, index + length, tokens[index].lower not in NEGATIONS - _EXCLUDING)
            scope_end = operands[-1] + 1 if operands else index + length
            negations.append((range(index, scope_end), operands))
    return negations


def _measure_negation(tokens: Sequence[Token], index: int) -> int:
    """Return the token count of the negating phrase at `index`, or 0 if the word negates nothing there."""
    previous, word, following = tokens[index - 1 : index + 2]
    if word.mark or following is EDGE:
        return int(word.lower in NEGATIONS and word.lower != "no" and previous.lower != "or")
    if word.lower in _EXCLUDING_PAIRS:
        return 2 if following.lower == _EXCLUDING_PAIRS[word.lower] else 0
    if word.lower == "but":
        return int(any(token.lower in _UNIVERSALS for token in tokens[index - 2 : index]))
    if word.lower in _EXCLUDING_BEFORE_ARTICLE:
        return int(
            following.lower in ("the", "its", "their")
            and index > MARGIN + 1
            and (previous.kind != "word" or bool(previous.mark))
        )
    if word.lower.startswith(("can", "could")) and previous.lower in ("i", "we") and tokens[index - 2].mark:
        return 0  # "I can't make visit 310"
    is_number_sign = word.lower == "no" and previous.kind == "word" and following.kind in ("number", "id")
    return int(not (is_number_sign or previous.lower in ("why", "or") or following.lower in _IDIOM_WORDS))


def _find_operands(tokens: Sequence[Token], start: int, continues_after_and: bool) -> list[int]:
    operands: list[int] = []
    for index in range(start, min(start + _MAX_SCOPE_LENGTH, len(tokens) - MARGIN)):
        previous, word, following = tokens[index - 1 : index + 2]
        if previous.mark:
            is_list_item = word.mark or following is EDGE or following.lower in ("and", "or", "nor")
            if previous.mark != "," or not operands or not (is_list_item or word.lower in ("or", "nor")):
                break
        if word.lower == "and" and (not continues_after_and or starts_command(tokens, index + 1)):
            break
        if operands and word.lower in _SCOPE_ENDS and previous.lower not in ("and", "or", "nor"):
            break
        if word.kind != "function" and (operands or word.lower not in _TRANSPARENT_WORDS):
            operands.append(index)
    return operands
