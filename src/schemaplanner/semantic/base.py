"""The interface of an embedding model, and its error."""

from collections.abc import Callable

from numpy.typing import ArrayLike

from schemaplanner.errors import PlanningError

Model = Callable[[list[str]], ArrayLike]
"""Returns a vector for each endpoint text.

Optional attributes: `embed_queries`, of the same type, embeds requests; `identity`, a str, keys the cached vectors.
"""

MAX_TIMEOUT_SECONDS = 2_000_000  # Connecting raises OverflowError from 2**31 milliseconds on.


class EmbeddingError(PlanningError):
    """An embedding model or its cache cannot be used."""


def format_cause(cause: BaseException | str) -> str:
    """Return `cause` as one line of at most 200 characters."""
    return " ".join(str(cause).split())[:200] or type(cause).__name__
