"""Reading of `.env` files. Messages give line numbers and never quote the file, which holds secrets."""

import re
from collections.abc import Iterator
from io import StringIO
from pathlib import Path
from typing import NamedTuple

from schemaplanner.documents.reading import read_text
from schemaplanner.errors import LoadError

_VARIABLE_NAME = re.compile(r"[\w.-]+")
_SINGLE_QUOTED = re.compile(r"[^=]*=\s*'")
# A name must be followed by a value, so that the padding at the end of a PEM block does not match.
_ASSIGNMENT_IN_VALUE = re.compile(r"\n\s*(?:export\s+)?[A-Z_][A-Z0-9_]*=[^=\s]")


class Assignment(NamedTuple):
    name: str
    value: str
    is_literal: bool
    """The value is in single quotes, where variables are not substituted."""


def read_env_file(path: Path) -> Iterator[Assignment]:
    """Yield the assignments in `path`. Raise `LoadError` for a line that python-dotenv would skip or misread."""
    from dotenv.parser import parse_stream

    for name, value, (source, first_line), is_invalid in parse_stream(StringIO(read_text(path), newline=None)):
        line = first_line + source.removesuffix(source.lstrip()).count("\n")  # `source` starts with any blank lines.
        if is_invalid or (name and not _VARIABLE_NAME.fullmatch(name)):
            raise LoadError(f"{path}, line {line}: expected NAME=VALUE, with any quote closed")
        if name and value is not None:
            if "\n" in source.strip() and _ASSIGNMENT_IN_VALUE.search(source.strip()):
                raise LoadError(
                    f"{path}, line {line}: the quoted value includes the assignments below it; "
                    "close the quote, or write its line breaks as \\n"
                )
            yield Assignment(name, value, bool(_SINGLE_QUOTED.match(source)))
