"""The main verb of an identifier, a summary or a description, classified by whether it changes state."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise, takewhile

from schemaplanner.analysis.english import STOP_WORDS, parse_word_set
from schemaplanner.analysis.words import split_words as split_plain_words
from schemaplanner.sources.openapi.verbs import (
    AMBIGUOUS,
    CHANGE,
    COMPUTING_VERBS,
    DESTRUCTIVE_VERBS,
    NOUN,
    OTHER,
    READ,
    WordClass,
    classify_verb,
    classify_word,
    get_base_form,
)

_MAX_SENTENCE_LENGTH = 160
_MAX_DESCRIPTION_LENGTH = 600

_DETERMINERS = parse_word_set("a an the all this your my it them")
_CONJUNCTIONS = parse_word_set("and or then")
_SUBORDINATORS = parse_word_set("to that which who you if when")
_NON_VERBS = STOP_WORDS | parse_word_set(
    """all given when where how who once after before during within only note whether either both each like not
    currently since unlike without through over under"""
)

_SPLIT_VERB_HEADS = parse_word_set("log sign shut power roll opt clean kick un de re")
_SPLIT_VERB = re.compile(
    rf"\b(un|de|re|(?:{'|'.join(sorted(_SPLIT_VERB_HEADS))})(?= (?:out|off|up|down|back|on|in)\b)) "
)
_NAME_SEPARATOR = re.compile(r"[/.:]+|_(?=[A-Z])")
_MARKUP = re.compile(r"<[^<>]*>|&#?\w+;")
_LABEL = re.compile(r"\W*(?:[Dd]escription|[Ss]ummary|\w+(?::| -) |(?<=\[)[^\]]*\](?!\())")
"""What precedes the first sentence: `### Description`, `CRUD:`, `[BETA]`."""
_COMMON_READ = re.compile("(?:<p>)?(?:Get|List|Return|Retrieve|Fetche?|Provide|Show|Describe|Searche?)s? [^-]")
_COMMON_READ_EXCEPTION = re.compile(" (?:[Aa]nd|[Oo]r|[Tt]hen|[Nn]ew|[Tt]emporary|[Ff]resh) ")
_SENTENCE_END = re.compile(r"[.!?]\s|\n\s*\n")
_SUBJECT = "(?:end ?point|api|method|call|operation|request|service|resource|route|function|action|url)"
_PREAMBLE = re.compile(
    r"(?:(?:use[ds]?|call) (?:\w+ ){0,4}?to |(?:allow|enable|permit)s? (?:\w+ ){0,5}?to |lets? (?:you|users) "
    rf"|(?:this|the) (?:\w+ ){{0,2}}?{_SUBJECT} |{_SUBJECT} (?:to|that|for) |handles? get (?:request )?(?:to|for) "
    r"|(?:this|it|will|can be|is|you can|also|to|tries to|attempts? to|please|bulk|batch|\w{4,}(?<!p)ly) )*"
)
"""What precedes the verb of a sentence: "this endpoint allows you to permanently"."""
_SIDE_EFFECT = re.compile(
    rf"(?:[Tt]his {_SUBJECT}(?: will)?|This will|It will|will also)(?: also)? ([a-z]+) "
    "(?:an?|the|all|it|them|your) (?!users? to )"
)
_NEW_CREDENTIAL = re.compile(
    r"(?:\b(?:new|temporary|fresh) (?:\w+ ){0,2}|^(?:generate|create|issue|request|obtain|acquire)s? (?:\w+ ){0,4})"
    r"(?:tokens?|(?:api|auth|access) key|session|nonce|otp|credentials)\b"
)


@lru_cache(maxsize=1 << 14)
def split_words(text: str) -> tuple[str, ...]:
    """Return the words of `text`, with split verbs (`log out`, `de-authenticate`) joined."""
    tokens = split_plain_words(text)
    return tuple(tokens if _SPLIT_VERB_HEADS.isdisjoint(tokens) else _SPLIT_VERB.sub(r"\1", " ".join(tokens)).split())


def is_destructive(identifier: str) -> bool:
    """Return whether the first verb is destructive: true for `chat_delete`, false for `createDeleteRequest`."""
    verbs = (word for word in split_words(identifier) if classify_word(word) in (READ, CHANGE))
    return next(verbs, "") in DESTRUCTIVE_VERBS


def classify_operation_id(operation_id: str) -> WordClass:
    """Classify `operation_id` by its last part that has a verb: in `DenyAssignments_List`, that is `List`."""
    strongest_class = OTHER
    for part in reversed(_NAME_SEPARATOR.split(operation_id)):
        word_class = classify_identifier(part)
        if word_class not in (OTHER, NOUN):
            return word_class
        strongest_class = max(strongest_class, word_class)
    return strongest_class


@lru_cache(maxsize=1 << 14)
def classify_identifier(identifier: str) -> WordClass:
    """Classify `identifier` by its first unambiguous verb (`get` in `getDeleteStatus`), or by its outer words."""
    tokens = tuple(takewhile(lambda token: token not in ("for", "by", "of"), split_words(identifier)))
    if not tokens:
        return OTHER
    if _has_joined_change(tokens):
        return CHANGE
    for index, token in enumerate(tokens):
        if classify_word(token) in (READ, CHANGE):
            word_class = classify_verb(token, tokens[index + 1 :])
            # A later `get` is either the main verb (`notifyGetList`) or the HTTP method (`delete_user_get`).
            return min(word_class, AMBIGUOUS) if "get" in tokens[index:] else word_class
    return max(classify_verb(tokens[0], tokens[1:]), classify_verb(tokens[-1], tokens[:-1]))


def classify_prose(text: str) -> WordClass:
    """Classify a summary or description by the verb that its first sentence starts with."""
    if not text:
        return OTHER
    opening = text[:_MAX_SENTENCE_LENGTH]
    if _COMMON_READ.match(opening) and not _COMMON_READ_EXCEPTION.search(opening):  # a fast path for most texts
        return READ
    # In OData, a function has no side effects; an action has.
    return READ if opening.startswith("Invoke function") else _classify_opening(opening)


@lru_cache(maxsize=1 << 12)
def _classify_opening(text: str) -> WordClass:
    text = _MARKUP.sub(" ", text)
    if label := _LABEL.match(text):
        text = text[label.end() :].strip() or text
    sentence = " ".join(split_words(_SENTENCE_END.split(text.strip(), 1)[0]))
    clause = _PREAMBLE.sub("", sentence, 1)
    if not clause:
        return OTHER
    first, *rest = tokens = clause.split()
    verb = get_base_form(first)
    word_class = classify_verb(verb, rest)
    if _NEW_CREDENTIAL.search(clause) or (word_class and _has_changing_clause(tokens)):
        return CHANGE
    if word_class == READ:
        return READ
    if _DETERMINERS.isdisjoint(rest[:1]) or verb in _NON_VERBS or verb.endswith(("ing", "ed")):
        return OTHER if word_class == NOUN and verb != first else word_class  # "Orders" is a plural
    # Only a verb takes an object, so also a word outside the vocabulary may change state.
    return CHANGE if word_class and verb not in COMPUTING_VERBS else max(word_class, AMBIGUOUS)


def mentions_side_effect(description: str) -> bool:
    """Return whether a later sentence states a change: "This request sets the queue pointer"."""
    if "his " not in description and " will " not in description:  # much faster than the search
        return False
    verbs = map(get_base_form, _SIDE_EFFECT.findall(description, 0, _MAX_DESCRIPTION_LENGTH))
    return any(classify_word(verb) >= AMBIGUOUS and verb not in COMPUTING_VERBS for verb in verbs)


def _has_joined_change(tokens: Sequence[str]) -> bool:
    """Return whether a conjunction precedes a state-changing verb: `getOrCreate`, `fetch_and_lock`."""
    return not _CONJUNCTIONS.isdisjoint(tokens) and any(
        first in _CONJUNCTIONS and classify_word(get_base_form(second)) >= AMBIGUOUS
        for first, second in pairwise(tokens)
    )


def _has_changing_clause(tokens: Sequence[str]) -> bool:
    """Return whether a sentence has a second main verb that changes state: "Gets the mail and marks it as read"."""
    if _CONJUNCTIONS.isdisjoint(tokens):
        return False
    main_clause = list(takewhile(lambda token: token not in _SUBORDINATORS, tokens))
    verb_ends = [3, *(index for index, token in enumerate(main_clause) if index > 3 and token in _DETERMINERS)]
    return any(_has_joined_change(main_clause[end - 2 : end]) for end in verb_ends)
