"""The analyzers that convert text to index terms."""

import re
from collections.abc import Callable, Collection, Iterable
from itertools import chain

from schemaplanner.analysis.english import STOP_WORDS
from schemaplanner.analysis.lexicon import load_lexicon
from schemaplanner.analysis.words import ASCII_WORD_PATTERN, split_words, stem_word
from schemaplanner.caching import BoundedCache

Analyzer = tuple[Callable[[str], Collection[str]], ...]
"""A chain of filters. Each maps one output string of the previous filter to strings, and the last outputs terms."""

_MARKUP_PATTERN = re.compile(r'https?://[^\s)"]+|<[^<>]{1,200}>')
_CONCATENATION_MARKER = " "  # Suffix of a subtoken that is the concatenation of its token's words.


def is_plural(word: str) -> bool:
    return word[-1:] == "s" and len(word) > 2 and word[-2] not in "sui" and word not in STOP_WORDS


def analyze_strings(analyzer: Analyzer, strings: Collection[str]) -> Iterable[str]:
    """Return the terms that `analyzer` outputs for all `strings`, in order."""
    output: Iterable[str] = strings
    if analyzer is WORD_ANALYZER:  # Fast path. Joining is safe unless an HTML tag could span two strings.
        text = " ".join(strings)
        output = chain.from_iterable(map(_split_tokens, strings)) if "<" in text else _split_tokens(text)
        analyzer = (get_token_terms,)
    for token_filter in analyzer:
        output = chain.from_iterable(map(token_filter, output))
    return output


def analyze_text(text: str) -> list[str]:
    """Return the stems of the content words of `text`, in order, without URLs and HTML tags."""
    return list(analyze_strings(WORD_ANALYZER, (text,)))


def _split_tokens(text: str) -> list[str]:
    return (_MARKUP_PATTERN.sub(" ", text) if "<" in text or "://" in text else text).split()


def _split_subtokens(token: str) -> list[str]:
    """Return the words of `token`, in any case. `GitHub`, `s3` and `k8s` also yield their concatenation."""
    if token.isalpha() and token.isascii() and token[1:].islower():
        return [token]
    words = ASCII_WORD_PATTERN.findall(token) if token.isascii() else list(get_token_words(token))
    if 1 < len(words) <= 3 and (joined := "".join(words)).isascii() and joined.lower() in token.lower():
        words.append(joined.lower() + _CONCATENATION_MARKER)
    return words


def _analyze_subtoken(subtoken: str) -> tuple[str, ...]:
    if subtoken[-1] != _CONCATENATION_MARKER:
        return get_token_terms(subtoken.lower()) if subtoken.isascii() else _get_non_ascii_word_terms(subtoken)
    joined = subtoken[:-1]
    if joined.isalpha():
        return (stem,) if (stem := stem_word(joined)) in load_lexicon() else ()
    return (joined,) if len(joined) <= 6 else ()


def _analyze_word(word: str) -> tuple[str, ...]:
    if word in STOP_WORDS or (len(word) == 1 and word.isascii() and not word.isdigit()):
        return ()
    stem = stem_word(word)
    subwords = load_lexicon().split_compound(word, stem)
    return (stem, *[stem_word(subword) for subword in subwords if subword not in STOP_WORDS])


def _analyze_token(token: str) -> tuple[str, ...]:
    # An ASCII word is also a token, so the token cache serves as the word cache.
    if token.isascii():
        if (token.isalpha() and token.islower()) or token.isdigit():
            return _analyze_word(token)
        if token.isalpha() and token.istitle():
            return get_token_terms(token.lower())
    terms: list[str] = []
    for subtoken in _split_subtokens(token):
        terms += _analyze_subtoken(subtoken)
    return tuple(terms)


def _stem_if_plural(subtoken: str) -> tuple[str, ...]:
    word = subtoken.lower() if subtoken.isascii() else subtoken
    return (stem_word(word),) if is_plural(word) else ()


get_token_words = BoundedCache[str, tuple[str, ...]](lambda token: tuple(split_words(token)), 1 << 16).__getitem__
get_token_terms = BoundedCache(_analyze_token, 1 << 17).__getitem__
_get_non_ascii_word_terms = BoundedCache(_analyze_word, 1 << 16).__getitem__

WORD_ANALYZER: Analyzer = (_split_tokens, _split_subtokens, _analyze_subtoken)
PLURAL_ANALYZER: Analyzer = (_split_subtokens, _stem_if_plural)
