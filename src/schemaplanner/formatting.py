"""Shortening and joining strings for messages."""

from collections.abc import Iterable


def truncate_text(text: str, max_length: int) -> str:
    """Return `text`, or its start and an ellipsis in `max_length` characters."""
    return text if len(text) <= max_length else text[: max_length - 1].rstrip() + "…"


def format_single_line(text: str, max_length: int = 1500) -> str:
    """Return `text` with its whitespace collapsed, truncated to `max_length` characters."""
    return truncate_text(" ".join(text[: 4 * max_length].split()), max_length)


def format_name_list(names: Iterable[str], max_count: int = 12) -> str:
    """Return the first `max_count` of the sorted `names`, and how many more there are."""
    sorted_names = sorted(names)
    remainder = f" and {len(sorted_names) - max_count:,} more" if len(sorted_names) > max_count else ""
    return ", ".join(sorted_names[:max_count]) + remainder or "none"


def format_suggestion(unknown_name: str, known_names: Iterable[str]) -> str:
    """Return a hint at the member of `known_names` that is closest to `unknown_name`, or "" if none is close."""
    from difflib import get_close_matches

    names_by_key = {name.casefold(): name for name in known_names}
    matches = get_close_matches(unknown_name[:200].casefold(), names_by_key, n=1)
    return f" (did you mean {names_by_key[matches[0]]!r}?)" if matches else ""


def format_cause(error: BaseException) -> str:
    """Return the message of `error`, or of the first error in its group."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    # From this marker on, Pydantic quotes the input and lists every alternative that it tried.
    return str(error).partition(" [type=")[0] or type(error).__name__
