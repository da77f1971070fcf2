"""Compare identifiers with concepts: by stem and substring, never by synonym."""

from schemaplanner.analysis.words import extract_stems, split_words, stem_word

MIN_SUBSTRING_LENGTH = 4
"""A shorter concept matches whole words only, so that `Si` does not match `density`."""


def normalize_identifier(name: str) -> str:
    """Return `name` without case or separators, so that `page_size` equals `pageSize`."""
    joined = name.replace("_", "")
    return joined.lower() if joined.isascii() and joined.isalnum() else "".join(split_words(name))


def count_common_prefix(first: str, second: str) -> int:
    """Return the length of the longest common prefix of `first` and `second`."""
    index, end = 0, min(len(first), len(second))
    while index < end and first[index] == second[index]:
        index += 1
    return index


def extract_root(concept: str) -> str:
    """Return the prefix that the inflections of `concept` share: `quer` for `queries`."""
    normalized = normalize_identifier(concept)
    prefix = normalized[: count_common_prefix(normalized, stem_word(normalized))]
    return prefix if len(prefix) >= MIN_SUBSTRING_LENGTH else normalized


def matches_concept(concept: str, name: str) -> bool:
    """Return whether `name`, a field's name, path or alias, contains all stems of `concept` or its root."""
    concept_stems, root = set(extract_stems(concept)), extract_root(concept)
    return bool(concept_stems) and (
        concept_stems <= set(extract_stems(name))
        or (len(root) >= MIN_SUBSTRING_LENGTH and root in normalize_identifier(name))
    )
