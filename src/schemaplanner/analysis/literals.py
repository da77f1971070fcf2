"""Recognize the literal values in a query, such as URLs, dates and ids."""

import re

QUOTATION_PATTERN = re.compile(r""""[^"]*"|“[^“”]*”|`[^`]*`|(?<!\w)'[^']*'(?!\w)|‘[^‘’]*’(?!\w)|「[^「」]*」""")

_LITERAL_PATTERN = re.compile(
    r"""(?P<url>[a-z][a-z0-9+.-]{1,15}://\S+|www\.\S+)
      | (?P<email>[\w.+-]+@[\w-]+(?:\.[\w-]+)+)
      | (?P<date>\d{4}-\d\d-\d\d(?:T[\d:.]+(?:Z|[+-][\d:]+)?)?|\d\d?/\d\d?/\d{2,4})
      | (?P<time>\d\d?:\d\d(?::\d\d)?(?:[ap]m)?|\d\d?[ap]m)
      | (?P<ip>\d{1,3}(?:\.\d{1,3}){3}(?:/\d\d?)?)
      | (?P<phone>\+\d[\d-]{6,})
      | (?P<money>[$€£¥]\d[\d,.]*k?)
      | (?P<number>[#-]?\d[\d,]*(?:\.\d+)?%?)
      | (?P<version>v\d+(?:\.\w+)+(?:-[\w.]+)?|\d+\.\d+\.\d+(?:-[\w.]+)?)
      | (?P<mention>@[\w.-]+)
      | (?P<hashtag>\#[\w-]+)
      | (?P<domain>(?:[\w-]+\.)+(?:com|org|net|io|dev|co|app|edu|gov|ai)(?:/\S*)?)
      | (?P<path>(?:~|\.{1,2}|[a-z]:)?[/\\][^\s{}]+|[\w./-]*[\w-]\.(?-i:[a-z][a-z0-9]{1,3})|[\w.-]+/[\w./-]*/[\w.-]*)
      | (?P<pair>[\w.-]+/[\w.-]+)
      | (?P<id>(?=[\w:-]{5})(?=(?:[a-z_:-]*\d){3}|(?:[a-z_:-]*\d+[a-z]){2})[\w:-]+
            | [a-z]+-\d+ | (?-i:[A-Z]\d[A-Z\d]{5,}))""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_PUNCTUATION = ",;:!?()[]<>\"'`“”‘’"


def strip_punctuation(token: str) -> str:
    """Return `token` without surrounding punctuation and a possessive `'s`."""
    return token.lstrip(_PUNCTUATION).rstrip(_PUNCTUATION + ".").removesuffix("'s").removesuffix("’s")


def classify_literal(token: str) -> str | None:
    """Return the name of the `_LITERAL_PATTERN` group that matches the stripped `token`, or None for a word."""
    if token.isalpha():
        return None
    if token.isdigit():
        return "number"
    match = _LITERAL_PATTERN.fullmatch(token[:200])  # The length limit bounds backtracking.
    return match.lastgroup if match else None
