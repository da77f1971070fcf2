"""Word splitting and stemming, shared by catalogs and queries."""

import re
import threading
import unicodedata
from functools import lru_cache
from itertools import pairwise

import Stemmer

# Scripts without spaces between words, or with agglutinated suffixes: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
_UNSPACED_SCRIPTS = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
)
# Vowel signs of Indic scripts are marks, which `\w` excludes although they are part of the word.
_LETTER = rf"(?:[^\W\d_{_UNSPACED_SCRIPTS}]|[\u0900-\u0963\u0970-\u0dff])"
_RUN_PATTERN = re.compile(rf"[{_UNSPACED_SCRIPTS}]+|{_LETTER}+|\d+")
ASCII_WORD_PATTERN = re.compile(r"[A-Za-z][a-z]+|[a-z]|[0-9]+|[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])")
_is_unspaced = re.compile(f"[{_UNSPACED_SCRIPTS}]").match
_ACCENT_PATTERN = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670\u00ad\u200c\u200d]")
_is_plural_acronym = re.compile("[b-df-hj-np-tv-xz][b-df-hj-np-rtv-xz]s").match  # Snowball skips `prs` and `vms`.
_SINGULARS = {
    **{plural: plural[:-1] for plural in ("cpus", "gpus", "menus", "skus", "vcpus")},
    **{plural: plural[:-2] for plural in ("aliases", "atlases", "biases", "buses", "canvases", "lenses")},
    "quizzes": "quiz",
    "analyses": "analysis",
    "children": "child",
    "criteria": "criterion",
    "diagnoses": "diagnosis",
    "indices": "index",
    "matrices": "matrix",
    "shelves": "shelf",
    "vertices": "vertex",
}
"""Plurals whose Snowball stem differs from that of their singular."""
_ASCII_FOLDING_TABLE = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})

_stemmers = threading.local()  # A Stemmer is not thread-safe.


def split_words(text: str) -> list[str]:
    """Return the words of `text` in lower case without accents: `getHTTPStatus_v2` has get, http, status, v and 2.

    A run of a script without spaces yields its characters and character bigrams.
    """
    if text.isascii():
        return " ".join(ASCII_WORD_PATTERN.findall(text)).lower().split()
    normalized = unicodedata.normalize("NFC", _ACCENT_PATTERN.sub("", unicodedata.normalize("NFKD", text)))
    words: list[str] = []
    for run in _RUN_PATTERN.findall(normalized):
        if _is_unspaced(run):
            words += run
            words += (run[start : start + 2] for start in range(len(run) - 1))
        elif run.isascii():
            words += split_words(run)
        else:
            spaced = "".join(
                f" {char}" if last.islower() and char.isupper() else char for last, char in pairwise(" " + run)
            )
            words += spaced.casefold().translate(_ASCII_FOLDING_TABLE).split()
    return words


def stem_word(word: str) -> str:
    """Return the English Snowball stem of the lower-case `word`."""
    if len(word) == 3 and _is_plural_acronym(word):
        return word[:2]
    word = _SINGULARS.get(word, word)
    try:
        stemmer = _stemmers.english
    except AttributeError:
        stemmer = _stemmers.english = Stemmer.Stemmer("english", 0)
    stem: str = stemmer.stemWord(word)
    return stem


@lru_cache(maxsize=1 << 16)
def extract_stems(name: str) -> tuple[str, ...]:
    """Return the stems of the words of `name`, a short string."""
    return tuple(map(stem_word, split_words(name)))
