"""Converting the response of an MCP server to a result or an error."""

import re
from base64 import b64decode
from typing import Any

import msgspec
from msgspec import Raw

from schemaplanner.auth.redaction import SecretRedactor
from schemaplanner.errors import CallError, UnavailableError, build_no_response_error
from schemaplanner.formatting import format_cause, format_single_line
from schemaplanner.json_codec import JsonLimitError, decode_json, format_json
from schemaplanner.model.calls import CallResult, Media, parse_json_or_text
from schemaplanner.model.results import Entry
from schemaplanner.network import NOT_SENT_ERRORS
from schemaplanner.transports.http.responses import build_reported_error, build_status_error
from schemaplanner.transports.mcp.exchanges import Exchange

_REQUIRED_STRINGS = {
    "text": ("text",),
    "image": ("data", "mimeType"),
    "audio": ("data", "mimeType"),
    "resource_link": ("uri", "name"),
}
# With these, a server that is itself a client says that it lost the response.
_LOST_RESPONSE_MESSAGE = re.compile(
    r"(?i)timed out|timeout (?:exceeded|after|of)|(?:request|read) ?timeout|connection (?:closed|reset|lost)"
)


def convert_tool_result(endpoint_id: str, raw_result: Raw) -> CallResult:
    """Return the result for the JSON of a `tools/call` result. Raises ValueError if that is not one."""
    result = CallResult(endpoint_id, response_bytes=len(raw_result))
    members = msgspec.json.decode(raw_result, type=dict[str, Raw])
    raw_structured_content = members.pop("structuredContent", Raw(b"null"))
    mcp_result = result.mcp_result = {key: decode_json(value) for key, value in members.items()}
    content = mcp_result.get("content") or []
    if "content" not in mcp_result and raw_structured_content == Raw(b"null"):  # Show what it holds instead.
        payload = {key: mcp_result.pop(key) for key in members if key not in ("_meta", "isError", "resultType")}
        content = [payload] if payload else []
    mcp_result["content"] = list(map(_sanitize_block, content if isinstance(content, list) else [content]))
    texts, attachments = _read_blocks(mcp_result["content"], result)
    try:
        structured_content = decode_json(raw_structured_content)
    except JsonLimitError as error:
        result.data, result.message, result.mcp_result = bytes(raw_structured_content).decode(), "\n".join(texts), None
        result.warnings.append(f"{error}, so the structured content is shown as text")
        return result
    if structured_content is not None:
        result.structured, mcp_result["structuredContent"] = True, structured_content
        result.data = structured_content
        result.message = "" if _repeats_content(texts, structured_content) else "\n".join(texts)
        result.wraps_message = (
            bool(texts) and isinstance(result.data, dict) and [*result.data.values()] == ["\n".join(texts)]
        )
        if (
            attachments
            and (shown_content := _remove_attachments(structured_content, attachments)) != structured_content
        ):
            result.source_text = format_json(shown_content)
    elif len(texts) == 1:
        result.set_text(texts[0])
    elif texts:
        values, result.data = list(map(parse_json_or_text, texts)), "\n".join(texts)
        if not any(isinstance(value, str) for value in values):
            result.data, result.source_text, result.is_verbatim = values, result.data, True
    return result


def build_exchange_error(entry: Entry, exchange: Exchange, redactor: SecretRedactor) -> CallError:
    """Return the error for an `exchange` that has no result. It says "not called" only where that is certain."""
    http_response, effect = exchange.http_response, entry.spec.effect
    status = http_response.status_code if http_response and not http_response.is_success else None
    if exchange.response:
        cause = format_single_line(redactor.redact_text(format_rpc_error(exchange.response.error)), 4000)
        cause += f" (HTTP {status})" if status else ""
        if _LOST_RESPONSE_MESSAGE.search(cause):
            return build_no_response_error(entry.id, effect, cause, status)
        return build_reported_error(entry, cause, status)
    if http_response and http_response.is_error:
        return build_status_error(entry, http_response, exchange.http_body, redactor)
    cause = format_single_line(redactor.redact_text(format_exchange_failure(exchange)), 500)
    if exchange.request_id is None or (isinstance(exchange.failure, NOT_SENT_ERRORS) and not http_response):
        return UnavailableError(f"{entry.id} was not called: {entry.tool} is unavailable: {cause}")
    return build_no_response_error(entry.id, effect, cause, status)


def format_exchange_failure(exchange: Exchange) -> str:
    """Return why `exchange` has no result. The text is not redacted."""
    status = exchange.http_response.status_code if exchange.http_response else 200
    cause = (
        format_rpc_error(exchange.response.error) if exchange.response else format_cause(exchange.failure or OSError())
    )
    return cause if status < 300 else f"HTTP {status}: {cause}"


def format_rpc_error(raw_error: Raw) -> str:
    """Return the message of a JSON-RPC error object, followed by its data."""
    try:
        match decode_json(raw_error):
            case {"message": str(message), "data": data} if data:
                return f"{message} {format_json(data)}"
            case {"message": str(message)} | str(message):
                return message
    except ValueError:
        pass
    return bytes(raw_error).decode(errors="replace")


def _sanitize_block(block: Any) -> dict[str, Any]:
    """Return `block` if it is a content block of a known type, and otherwise a text block with its JSON."""
    match block:
        case {"type": "resource", "resource": {"text": str()} | {"blob": str()}}:
            return block  # type: ignore[no-any-return]
        case {"type": str(block_type)} if block_type in _REQUIRED_STRINGS:
            if all(isinstance(block.get(key), str) for key in _REQUIRED_STRINGS[block_type]):
                return block  # type: ignore[no-any-return]
    return {"type": "text", "text": block if isinstance(block, str) else format_json(block)}


def _read_blocks(blocks: list[dict[str, Any]], result: CallResult) -> tuple[list[str], set[str]]:
    """Set `result.media` from `blocks`, and return their texts and the base64 of the media."""
    texts, attachments, media = [], set(), []
    for block in blocks:
        part = block["resource"] if block["type"] == "resource" else block
        if block["type"] == "resource_link":
            texts.append(format_json(block))
        elif block["type"] in ("text", "resource") and isinstance(part.get("text"), str):
            texts.append(part["text"])
        else:
            encoded_data = part["blob" if block["type"] == "resource" else "data"]
            try:
                media.append(Media(str(part.get("mimeType") or "application/octet-stream"), b64decode(encoded_data)))
                attachments.add(encoded_data)
            except ValueError:
                texts.append(format_json(block))
                result.warnings.append("a binary part is not valid base64, so its block is shown as text")
    result.media = media
    return texts, attachments - {""}


def _repeats_content(texts: list[str], structured_content: Any) -> bool:
    """Return whether `texts` are the JSON copy of `structured_content` that the protocol asks servers to add."""
    values = list(map(parse_json_or_text, texts))
    members = structured_content.values() if isinstance(structured_content, dict) else ()
    originals = [structured_content, *(member for member in members if isinstance(member, dict | list))]
    return any(values in (original, [original]) for original in originals)


def _remove_attachments(value: Any, attachments: set[str]) -> Any:
    """Return `value` without its copies of media, which a model would have to read as text."""
    if isinstance(value, dict):
        return {key: _remove_attachments(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_remove_attachments(item, attachments) for item in value]
    return "(attached)" if isinstance(value, str) and value in attachments else value
