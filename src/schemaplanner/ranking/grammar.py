"""Shallow parsing of a query: its action, its grammatical number and the parts of a compound query."""

from collections.abc import Container, Iterator, Sequence

from msgspec import Struct

from schemaplanner.analysis.english import (
    CONNECTIVES,
    CORE_PREPOSITIONS,
    INTENT_WORDS,
    NOUN_LIKE_VERBS,
    PHRASAL_VERB_ACTIONS,
    POLYSEMOUS_VERB_ACTIONS,
    PRE_VERB_WORDS,
    QUESTION_ACTIONS,
    VERB_ACTIONS,
    Action,
)
from schemaplanner.ranking.query import QueryClause

ACTION_WORDS = frozenset((*VERB_ACTIONS, *QUESTION_ACTIONS, "new"))
"""A query without one of these words has no action."""
NO_ACTION = Action.NONE  # Enum attribute access is slow.
_MIN_PHRASE_LENGTH = 4  # Tokens on each side of an `and` that joins two requests rather than two nouns.
_MAX_KEYWORD_QUERY_LENGTH = 6  # A query with this few tokens is parsed as keywords in any order.
_CLAUSE_OPENERS = frozenset(("and", "so", "also"))


class QueryToken(Struct, gc=False):
    """A whitespace-delimited token of a query, analyzed against one version of a catalog."""

    text: str = ""
    """Without surrounding punctuation."""
    word: str = ""
    """In lower case and without a clitic such as `'s`. Empty for a value."""
    stem: str = ""
    terminator: str = ""
    """`.` or `?` if the token ends a sentence, `,` if it ends a grammatical clause."""
    is_plural: bool = False
    clauses: dict[str, QueryClause] = {}
    query_features: int = 0
    flags: int = 0
    """The parser's bit set of the additional passes that this token requires."""
    affects_next: bool = False
    first_term: str = ""
    last_term: str = ""
    phrase_continuations: Container[str] = ()
    """The stems that form a lexicon phrase when they follow `stem`."""
    name_variants: Sequence[str] = ()
    """The endpoint names that differ from `text` only in case and separators."""


START_TOKEN = QueryToken(terminator=".")
"""The sentinel before the first token."""


def classify_query_action(tokens: Sequence[QueryToken]) -> Action:
    """Return the action of the first imperative verb or question word in a position that allows one."""
    fallback = NO_ACTION
    for index, token in enumerate(tokens):
        word = token.word
        if word not in ACTION_WORDS:
            continue
        previous = tokens[index - 1] if index else START_TOKEN
        starts_clause = previous.terminator or previous.word in _CLAUSE_OPENERS
        if word in VERB_ACTIONS and (
            starts_clause
            or previous.word in PRE_VERB_WORDS
            or (len(tokens) <= _MAX_KEYWORD_QUERY_LENGTH and word not in NOUN_LIKE_VERBS)
        ):
            action = _disambiguate_verb(word, tokens, index + 1)
            if index or word not in NOUN_LIKE_VERBS:
                return action
            fallback = action
        elif word == "new" and previous.word == "a":
            fallback = Action.CREATE
        elif starts_clause and word in QUESTION_ACTIONS and not fallback:
            next_words = [next_token.word for next_token in tokens[index + 1 : index + 3]]
            if word == "how" and next_words[:1] == ["many"]:
                return Action.ASK_MANY
            if next_words[:1] != ["you"] and not (word == "how" and {"i", "to", "we"} & {*next_words}):
                return QUESTION_ACTIONS[word]
    return fallback


def _disambiguate_verb(verb: str, tokens: Sequence[QueryToken], next_index: int) -> Action:
    if verb in POLYSEMOUS_VERB_ACTIONS:
        markers, marked_action, default_action = POLYSEMOUS_VERB_ACTIONS[verb]
        return marked_action if next_index < len(tokens) and tokens[next_index].word in markers else default_action
    if particle_actions := PHRASAL_VERB_ACTIONS.get(verb):
        window = 1 if verb in ("kick", "set") else 6  # `kick off a build`, but `kick her off the team`
        for token in tokens[next_index : next_index + window]:
            if token.word in particle_actions:
                return particle_actions[token.word]
    return VERB_ACTIONS[verb]


def has_plural_object(tokens: Sequence[QueryToken]) -> bool:
    """Return whether `tokens` request many items. A plural after a preposition only qualifies the object."""
    for index, token in enumerate(tokens):
        if token.is_plural:
            return True
        if index > 1 and token.word in CORE_PREPOSITIONS:
            break
    return False


def split_compound_query(tokens: Sequence[QueryToken]) -> Iterator[Sequence[QueryToken]]:
    """Split `tokens` at sentence ends, at connectives, and at `and` before a verb or between long phrases."""
    start = 0
    for index in range(1, len(tokens)):
        previous, word = tokens[index - 1], tokens[index].word
        follows_and = previous.word == "and"
        if (
            previous.terminator in (".", "?")
            or word in CONNECTIVES
            or (word == "and" and index - start >= _MIN_PHRASE_LENGTH and _starts_long_phrase(tokens, index))
            or (
                (follows_and or previous.terminator == ",")
                and (
                    word in QUESTION_ACTIONS or (word in VERB_ACTIONS and (follows_and or word not in NOUN_LIKE_VERBS))
                )
            )
        ):
            yield tokens[start:index]
            start = index
    yield tokens[start:]


def _starts_long_phrase(tokens: Sequence[QueryToken], index: int) -> bool:
    phrase = tokens[index : index + _MIN_PHRASE_LENGTH]
    return len(phrase) == _MIN_PHRASE_LENGTH and not any(token.terminator for token in phrase[:-1])


def is_request(tokens: Sequence[QueryToken]) -> bool:
    """Return whether `tokens`, a part of a compound query, ask for something rather than give context."""
    return (
        tokens[-1].terminator == "?"
        or tokens[0].word == "and"
        or bool(classify_query_action(tokens))
        or any(token.word in INTENT_WORDS or token.word in CONNECTIVES for token in tokens)
    )
