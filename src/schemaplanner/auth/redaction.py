"""Replacing secrets by `***` in strings, JSON values, results and other libraries' logs."""

import html
import json
import logging
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from schemaplanner.json_codec import format_json
from schemaplanner.model.calls import CallResult, Headers, Media

REDACTED = "***"
REDACTION_WARNING = f"a configured secret was redacted: {REDACTED} is not the real value, so do not write it back"
MIN_DISTINCT_SECRET_LENGTH = 12
"""A shorter secret may occur by chance, so it is redacted only as a whole word, and only for its own source."""

# These log URLs, headers and messages.
_LIBRARY_LOGGERS = ("httpx2", "httpcore2.http11", "mcp.client.sse", "mcp.client.streamable_http")


class SecretRedactor:
    """Redacts secrets as they are, and percent-encoded, escaped for JSON or HTML, or in base64."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: frozenset[str] = frozenset()
        self._patterns: list[tuple[str, str]] = []
        self.add_secrets(secrets)

    def add_secrets(self, secrets: Iterable[str]) -> None:
        self._secrets = self._secrets.union(secrets)
        spellings = {spelling for secret in self._secrets for spelling in _list_spellings(secret)}
        self._patterns = [_build_pattern(spelling) for spelling in sorted(spellings, key=len, reverse=True)]

    def redact_text(self, text: str) -> str:
        for anchor, pattern in self._patterns:
            if anchor in text:
                text = re.sub(pattern, REDACTED, text)
        return text

    def redact_value(self, value: Any) -> Any:
        """Return the JSON `value` itself if it holds no secret, and otherwise a redacted copy."""
        if not self._patterns or not value:
            return value
        text = value if isinstance(value, str) else format_json(value)
        if not any(anchor in text for anchor, _ in self._patterns):
            return value
        redacted_value = self._redact_members(value)
        return value if redacted_value == value else redacted_value

    def redact_result(self, result: CallResult) -> None:
        """Redact every part of `result` in place, and add a warning if that changed anything."""
        if not self._patterns:
            return
        original = result.data, result.source_text, result.message, result.links, result.headers, result.media
        result.data, result.source_text, result.message, result.links = map(self.redact_value, original[:4])
        if result.headers:
            result.headers = Headers(self.redact_value(dict(result.headers)).items())
        if result.media:
            result.media = [Media(media.type, self._redact_bytes(media.data)) for media in result.media]
        result.warnings = self.redact_value(result.warnings)
        redacted = result.data, result.source_text, result.message, result.links, result.headers, result.media
        mcp_result, result.mcp_result = result.mcp_result, self._redact_mcp_result(result.mcp_result)
        if redacted != original or result.mcp_result != mcp_result:
            result.warnings.append(REDACTION_WARNING)

    def install_log_filter(self) -> None:
        for name in _LIBRARY_LOGGERS:
            logging.getLogger(name).addFilter(self._redact_record)

    def remove_log_filter(self) -> None:
        for name in _LIBRARY_LOGGERS:
            logging.getLogger(name).removeFilter(self._redact_record)

    def _redact_members(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.redact_text(value)
        if isinstance(value, dict):
            return {self.redact_text(key): self._redact_members(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._redact_members(item) for item in value]
        return REDACTED if isinstance(value, int | float | Decimal) and str(value) in self._secrets else value

    def _redact_bytes(self, data: bytes) -> bytes:
        return self.redact_text(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def _redact_mcp_result(self, mcp_result: dict[str, Any] | None) -> dict[str, Any] | None:
        if mcp_result is None:
            return None
        blocks = [self._redact_block(block) for block in mcp_result["content"]]
        return {key: blocks if key == "content" else self.redact_value(value) for key, value in mcp_result.items()}

    def _redact_block(self, block: dict[str, Any]) -> dict[str, Any]:
        """Return a redacted content block or resource. Its `type` stays, and its base64 stays valid."""
        redacted_block = {}
        for key, value in block.items():
            if key == "resource" and isinstance(value, dict):
                value = self._redact_block(value)
            elif key in ("blob", "data") and isinstance(value, str):
                with suppress(ValueError):
                    if (redacted_data := self._redact_bytes(data := b64decode(value))) != data:
                        value = b64encode(redacted_data).decode()
            elif key != "type":
                value = self.redact_value(value)
            redacted_block[key] = value
        return redacted_block

    def _redact_record(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self.redact_text(record.getMessage()), ()
        if record.exc_info:
            record.exc_text = self.redact_text(logging.Formatter().formatException(record.exc_info))
            record.exc_info = None
        return True


def _list_spellings(secret: str) -> set[str]:
    """Return `secret` and its base64, also as the user of Basic authentication and within a longer encoded text."""
    data = secret.encode(errors="replace")
    spellings = {secret, b64encode(data).decode().rstrip("="), b64encode(data + b":").decode().rstrip("=")}
    if len(secret) >= MIN_DISTINCT_SECRET_LENGTH:
        # At each of the three alignments, the groups of three bytes that lie wholly inside the secret.
        spellings.update(b64encode(data[start : len(data) - (len(data) - start) % 3]).decode() for start in range(3))
    return spellings


def _build_pattern(secret: str) -> tuple[str, str]:
    """Return a substring that every spelling of `secret` contains, which is quick to look for, and their pattern."""
    anchor = max(re.findall(r"[A-Za-z0-9]+", secret), key=len, default="")
    pattern = "".join(map(_build_character_pattern, secret))
    if len(secret) < MIN_DISTINCT_SECRET_LENGTH:
        pattern = rf"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{{2}})|(?<=\\[nrt])){pattern}(?![A-Za-z0-9])"
    return anchor, pattern


def _build_character_pattern(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    percent_encoded = "".join(f"%{byte:02X}" for byte in character.encode(errors="replace"))
    code_point = ord(character)
    spellings = [percent_encoded, quote(percent_encoded), html.escape(character), f"&#{code_point};"]
    spellings += [f"&#x{code_point:x};", "+" if character == " " else character]
    patterns = list(map(re.escape, spellings))
    # JSON within JSON doubles the backslashes.
    escapes = {json.dumps(character)[1:-1], f"\\u{code_point:04x}", f"\\{character}"}
    patterns += (re.escape(escape).replace(r"\\", r"\\{1,8}") for escape in sorted(escapes))
    return f"(?i:{'|'.join(dict.fromkeys([*patterns, re.escape(character)]))})"
