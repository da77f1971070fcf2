"""From a file, a stream or a URL to a parsed document, whatever its extension says."""

import json
import os
import re
import time
from collections.abc import Mapping
from typing import IO, Any
from urllib.parse import urlsplit

import msgspec

from schemaplanner.documents.formats import reject_text_format
from schemaplanner.documents.literals import LiteralTracker
from schemaplanner.errors import LoadError

MAX_BYTES = 128 << 20
MAX_CONTAINERS = 5_000_000
"""Each costs up to a hundred times its bytes in memory."""
_FETCH_SECONDS = 120
_MAX_REDIRECTS = 10
_BLANK = re.compile(r"\s*")
_JSON_START = re.compile(r"\s*+(?:[{\[]|//|/\*)")
_FLOW_YAML = re.compile(r"[\s\[]*+\{\s*+['\w]")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# Each pattern runs past strings up to its next find, without backtracking, so that any text takes linear time.
_STRING = r'"(?:[^"\\]++|\\.?)*+"?'
_COMMENT = re.compile(rf'((?:[^"/]++|{_STRING}|/(?![/*]))*+)(//[^\n]*|/\*.*?(?:\*/|\Z)|\Z)', re.DOTALL)
_TRAILING_COMMA = re.compile(rf'((?:[^",]++|{_STRING}|,(?!\s*+[}}\]]))*+)(,|\Z)', re.DOTALL)


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def get_origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def redact_url(url: str) -> str:
    """A URL for a message, without the parts that may hold a secret."""
    return re.sub(r"(?<=//)[^/]*@|\?.*", "", url, flags=re.DOTALL)


def read_document(path: str | os.PathLike[str]) -> Any:
    return parse_document(_read_file(path), str(path))


def read_text(path: str | os.PathLike[str]) -> str:
    return _decode(_read_file(path), str(path))


def _read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe or a device
            _check_size(size, str(path))
            return file.read() if size else read_stream(file, str(path))
    except (OSError, ValueError) as error:
        raise LoadError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def read_stream(stream: IO[bytes], origin: str) -> bytes:
    data = stream.read(MAX_BYTES + 1)
    _check_size(len(data), origin)
    return data


def fetch(url: str, headers: Mapping[str, str], *, leave_origin: bool) -> tuple[bytes, str]:
    """The body at a URL, and the URL after redirects. `headers` never go to another origin."""
    import httpx2

    from schemaplanner.network import ProxyAwareTransport, enforce_deadline

    deadline = time.monotonic() + _FETCH_SECONDS
    try:
        home = get_origin(url)
        with enforce_deadline(deadline), httpx2.Client(timeout=30, transport=ProxyAwareTransport()) as client:
            for _ in range(_MAX_REDIRECTS):
                with client.stream("GET", url, headers=dict(headers) if get_origin(url) == home else {}) as response:
                    if response.next_request is not None:
                        url = str(response.next_request.url)
                        if get_origin(url) != home and not leave_origin:
                            raise LoadError(f"it redirects to another origin, {redact_url(url)}")
                        continue
                    if not response.is_success:
                        raise LoadError(f"{redact_url(url)} answered {response.status_code} {response.reason_phrase}")
                    body = bytearray()
                    for chunk in response.iter_bytes():
                        body += chunk
                        _check_size(len(body), redact_url(url))
                    return bytes(body), url
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        if time.monotonic() >= deadline:
            raise LoadError(f"{redact_url(url)} took over {_FETCH_SECONDS} s; download it and load the file") from error
        raise LoadError(f"cannot fetch {redact_url(url)}: {error or type(error).__name__}") from error
    raise LoadError(f"{redact_url(url)} redirects more than {_MAX_REDIRECTS} times")


def parse_document(data: bytes, origin: str) -> Any:
    """JSON (comments and trailing commas allowed), JSON Lines (as a list) or YAML 1.2. `origin` starts any error."""
    if len(data) > MAX_CONTAINERS and data.count(b"[") + data.count(b"{") > MAX_CONTAINERS:
        raise LoadError(f"{origin} has more than {MAX_CONTAINERS:,} objects and lists; split it into several documents")
    try:
        try:
            literals = LiteralTracker()
            return literals.resolve_literals(msgspec.json.Decoder(float_hook=literals.parse_float).decode(data))
        except ValueError:  # anything but clean JSON takes the slower way
            return _parse_text(_decode(data, origin), origin)
    except RecursionError:
        raise LoadError(f"{origin} is nested too deeply; use $ref for deep schemas") from None
    except MemoryError:
        raise LoadError(f"{origin} does not fit in memory; split it into several documents") from None


def _check_size(size: int, origin: str) -> None:
    if size > MAX_BYTES:
        raise LoadError(f"{origin} is larger than the limit of {MAX_BYTES >> 20} MB; split it into several documents")


def _decode(data: bytes, origin: str) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise LoadError(f"{origin}, line {line}: not UTF-8 or UTF-16 text; save it as UTF-8") from error


def _parse_text(text: str, origin: str) -> Any:
    start = _skip_blanks(text, 0)
    if start == len(text):
        raise LoadError(f"{origin}, line 1: the document is empty")
    line = text.count("\n", 0, start) + 1
    if text.startswith("```", start):
        raise LoadError(f"{origin}, line {line}: this is a Markdown code fence; remove the lines that start with ```")
    reject_text_format(text, origin)
    if text.startswith("<", start):
        raise LoadError(f"{origin}, line {line}: this is HTML or XML; give the raw JSON or YAML, not a page about it")
    return _parse_json(text, origin) if _JSON_START.match(text) else _parse_yaml(text, origin)


def _skip_blanks(text: str, start: int) -> int:
    blanks = _BLANK.match(text, start)
    return blanks.end() if blanks else start


def _parse_yaml(text: str, origin: str) -> Any:
    from schemaplanner.documents.yaml12 import parse_yaml

    return parse_yaml(text, origin)


def _parse_json(text: str, origin: str) -> Any:
    try:
        try:
            return _parse_json_values(text)
        except json.JSONDecodeError as error:
            if not text.startswith(("/", ",", "}", "]"), error.pos):
                raise
        for pattern in (_COMMENT, _TRAILING_COMMA):
            text = pattern.sub(_blanked, text)
        return _parse_json_values(text)
    except json.JSONDecodeError as error:
        where = f"{origin}, line {error.lineno}, column {error.colno}"
        if error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated"):
            raise LoadError(f"{where}: the JSON ends too early; the file seems to be cut off") from error
        if not _FLOW_YAML.match(text):
            raise LoadError(f"{where}: not valid JSON: {error.msg}") from error
    except ValueError as error:  # an integer with thousands of digits
        raise LoadError(f"{origin}: not valid JSON: {str(error).partition(';')[0]}") from error
    return _parse_yaml(text, origin)


def _blanked(match: re.Match[str]) -> str:
    """What was skipped to reach the match stays. The rest turns into spaces, so that positions hold."""
    return match[1] + re.sub(r"\S", " ", match[2])


def _parse_json_values(text: str) -> Any:
    """The standard parser knows positions, and takes NaN, raw line breaks in strings and one value after another."""
    literals = LiteralTracker()
    decoder = json.JSONDecoder(strict=False, parse_constant=lambda _: None, parse_float=literals.parse_float)
    values, position = [], 0
    while (position := _skip_blanks(text, position)) < len(text):
        value, position = decoder.raw_decode(text, position)
        values.append(value)
    document = literals.resolve_literals(values[0] if len(values) == 1 else values)
    if _SURROGATE.search(text):  # half a pair, left by cutting a text short, could be neither stored nor printed
        return json.loads(json.dumps(document, ensure_ascii=False).encode(errors="replace"))
    return document
