"""Files in arguments: their `data:` URL form, and the schemas that describe them."""

import re
from base64 import b16encode, b32encode, b64decode, b64encode, urlsafe_b64encode
from collections.abc import Callable, Sequence
from typing import NamedTuple
from urllib.parse import unquote, unquote_to_bytes

from schemaplanner.json_schema.subschemas import JsonSchema, get_keyword

OCTET_STREAM = "application/octet-stream"

# RFC 2397, except that the media type or `;base64` is required, so that ordinary text is not mistaken for a file.
_DATA_URL = re.compile(
    r"data:(?=[\w.+-]+/|[^,]*;base64,)([\w.+-]+/[\w.+-]+)?((?:; ?[\w-]+=[^;,]*)*)(;base64)?,", re.ASCII | re.IGNORECASE
)
_ENCODERS: dict[str, Callable[[bytes], bytes]] = {
    "byte": b64encode,
    "base64": b64encode,
    "base64url": urlsafe_b64encode,
    "base32": b32encode,
    "base16": b16encode,
}


class File(NamedTuple):
    content: bytes
    media_type: str = ""
    filename: str = ""


def is_file(value: object) -> bool:
    """Return whether `value` is bytes or a `data:` URL."""
    return isinstance(value, bytes) or (isinstance(value, str) and _DATA_URL.match(value) is not None)


def get_file_type(value: object) -> str:
    """Return the media type that the `data:` URL `value` states, or ""."""
    match = _DATA_URL.match(value) if isinstance(value, str) else None
    return (match[1] or "").lower() if match else ""


def parse_file(value: str | bytes) -> File:
    """Return the file given as bytes, text or a `data:` URL. Raises ValueError for invalid base64."""
    if isinstance(value, bytes):
        return File(value)
    if not (match := _DATA_URL.match(value)):
        return File(value.encode())
    options = {name.strip().lower(): text for name, _, text in (item.partition("=") for item in match[2].split(";"))}
    content = unquote_to_bytes(value[match.end() :])
    if match[3]:
        digits = content.translate(bytes.maketrans(b"-_", b"+/"), delete=b" \t\r\n")
        try:
            content = b64decode(digits + b"=" * (-len(digits) % 4), validate=True)
        except ValueError:
            raise ValueError("the content of a data: URL is not valid base64") from None
    charset = options.get("charset", "")
    media_type = f"{match[1]}; charset={charset}" if match[1] and re.fullmatch(r"[\w-]+", charset) else match[1] or ""
    return File(content, media_type, unquote(options.get("name") or options.get("filename", "")))


def format_data_url(content: bytes) -> str:
    return f"data:{OCTET_STREAM};base64,{b64encode(content).decode()}"


def get_content_encoder(parts: Sequence[JsonSchema]) -> Callable[[bytes], bytes] | None:
    """Return the function that gives bytes the text encoding that the schema `parts` declare, such as base64."""
    names = (str(part.get(keyword)).lower() for keyword in ("contentEncoding", "format") for part in parts)
    return next((_ENCODERS[name] for name in names if name in _ENCODERS), None)


def is_binary_schema(parts: Sequence[JsonSchema]) -> bool:
    """Return whether the schema `parts` describe a file's bytes, in the keywords of any OpenAPI version."""
    media_type = get_keyword(parts, "contentMediaType")
    has_binary_type = isinstance(media_type, str) and not re.match(r"text/|[^;]*json", media_type)
    return has_binary_type or any(
        part.get(keyword) in ("binary", "file") for part in parts for keyword in ("type", "format", "contentEncoding")
    )
