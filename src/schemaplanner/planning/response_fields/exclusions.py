"""Response fields that a request excludes, as in "get order 1042 without the total"."""

from collections.abc import Sequence
from itertools import groupby

from schemaplanner.analysis.english import parse_word_set
from schemaplanner.analysis.tokens import Token, name_stems
from schemaplanner.planning.response_fields.tree import Outline

_DEFINITE_ARTICLES = parse_word_set("the its their")
_FIELD_NOUNS = parse_word_set("field fields column columns property properties attribute attributes")
_IGNORED_WORDS = _FIELD_NOUNS | parse_word_set(
    "include including show showing return returning need want out leave leaving"
)
_FILTER_WORDS = parse_word_set("are is aren't isn't have has having haven't ones those")


def find_excluded_fields(tokens: Sequence[Token], negation: range, outline: Outline) -> list[str]:
    """Return the paths of the fields that `negation` names, or an empty list unless all of its nouns are fields.

    In a list, "without the total" excludes a field, but "without a total" filters the records.
    """
    words = {token.lower for token in tokens[negation.start - 1 : negation.stop]}
    if not words.isdisjoint(_FILTER_WORDS) or (outline.is_list and words.isdisjoint(_DEFINITE_ARTICLES | _FIELD_NOUNS)):
        return []
    paths: list[str] = []
    for stems in _split_noun_phrases(tokens[negation.start + 1 : negation.stop]):
        if not (matches := _match_fields(stems, outline)):
            return []
        paths += matches
    return paths if remove_fields([], paths, outline) else []


def _split_noun_phrases(tokens: Sequence[Token]) -> list[list[str]]:
    phrases: list[list[str]] = [[]]
    for token in tokens:
        if token.kind != "function" and token.lower not in _IGNORED_WORDS:
            phrases[-1] += token.stems or name_stems(token.text) or [token.text]
        if token.mark or token.lower in ("and", "or", "nor"):
            phrases.append([])
    return list(filter(None, phrases))


def _match_fields(stems: Sequence[str], outline: Outline) -> list[str]:
    """Return the shallowest fields whose names hold the last of `stems` and whose paths hold them all."""
    matches = sorted(
        (set(name) != set(stems), field.name.count("."), field.name)
        for field, name in zip(outline.fields, outline.names, strict=True)
        if stems[-1] in name and outline.subject.union(name_stems(field.name)).issuperset(stems)
    )
    best = next((list(group) for _, group in groupby(matches, key=lambda match: match[:2])), [])
    # The array of a page is the result itself: "without the items" cannot mean it.
    return [
        path for _, _, path in best if not (outline.is_list and path in outline.children and _is_page(path, outline))
    ]


def _is_page(path: str, outline: Outline) -> bool:
    return "." not in path and outline.depths[outline.children[path][0]] == 0


def remove_fields(paths: Sequence[str], excluded: Sequence[str], outline: Outline) -> list[str]:
    """Return `paths`, or all declared fields if it is empty, without `excluded`. A parent gives way to its children."""
    remaining = []
    for path in paths or _list_children("", outline):
        if any(name.startswith(f"{path}.") for name in excluded):
            remaining += remove_fields(_list_children(path, outline), excluded, outline)
        elif not any(f"{path}.".startswith(f"{name}.") for name in excluded):
            remaining.append(path)
    return remaining


def _list_children(path: str, outline: Outline) -> list[str]:
    """Return the paths one step below `path`, including parents that only their descendants declare."""
    prefix = f"{path}." if path else ""
    names = (field.name.removeprefix(prefix) for field in outline.fields if field.name.startswith(prefix))
    return list(dict.fromkeys(prefix + name.partition(".")[0] for name in names))
