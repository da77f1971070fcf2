"""Converting the response of an HTTP API to a result or an error."""

import re
from email.message import Message
from functools import lru_cache

import httpx2

from schemaplanner.auth.redaction import SecretRedactor
from schemaplanner.errors import CallError, UpstreamError, build_no_response_error
from schemaplanner.formatting import format_single_line
from schemaplanner.json_codec import JsonLimitError, decode_json, format_json, repair_json
from schemaplanner.model.calls import REPAIRED_JSON_WARNING, CallResult, Headers, Media, has_duplicate_keys
from schemaplanner.model.prose import strip_html
from schemaplanner.model.results import Entry
from schemaplanner.transports.http.links import parse_links, resolve_url

_TEXT_TYPE = re.compile(r"text/.*|.*(?:json|jsonl|json-seq|xml|yaml|javascript|urlencoded|csv|graphql)")
_BINARY_TYPE = re.compile(r"(?:image|audio|video|font)/.*|application/(?:pdf|.*protobuf|.*msgpack|cbor)")
_INFORMATIVE_HEADER = re.compile(
    r"^(?:etag|last-modified|content-range|content-disposition|retry-after|deprecation|sunset|warning)$"
    r"|total|pagin|cursor|continuation|has-?more|asyncoperation|operation-location|\b(?:next|pages?|count)\b"
)
_CREDENTIAL_HEADERS = frozenset(("set-cookie", "set-cookie2", "authorization", "proxy-authorization"))
_LOGIN_PATH = re.compile(
    r"(?i)(?:/(?:log[_-]?[io]n|sign[_-]?in|authorize|authenticate)(?:[_-]?(?:form|page|required))?"
    r"(?:\.(?:html?|php|aspx?|jsp|do|action))?|/sessions?/(?:new|expired))/?$|^/(?:login|sso|saml|o?auth2?)(?:/|$)"
)
# A proxy sends these statuses when it has forwarded the request but got no usable response.
_PROXY_FAILURE_STATUSES = frozenset((502, 504, 520, 522, 524, 527, 598, 599))
_PROXY_FAILURE_TEXT = re.compile(r"(?i)time[d -]*out|\breset\b|backend|upstream|application error")


def convert_response(entry: Entry, response: httpx2.Response, body: bytes, redactor: SecretRedactor) -> CallResult:
    """Return the result for a successful `response`, or raise the error that it stands for."""
    status = response.status_code
    headers = dict(response.headers.items())  # httpx2 scans all headers for each lookup.
    result = CallResult(entry.id, status=status, headers=_select_headers(entry, headers), response_bytes=len(body))
    if link_header := headers.get("link"):
        result.links = parse_links(link_header, str(response.request.url))
    if location := headers.get("location"):
        location = resolve_url(location, str(response.request.url))
    if location and response.has_redirect_location:
        _check_redirect(entry, response, redactor.redact_text(location))
        result.data = {"location": location}
        result.warnings.append(f"HTTP {status}: the redirect to `location` was not followed")
    elif status >= 300 and status != 304:
        raise build_status_error(entry, response, body, redactor)
    else:
        result.links |= {"location": location} if location else {}
        if body:
            _decode_body(result, entry, headers, body)
    return result


def build_status_error(entry: Entry, response: httpx2.Response, body: bytes, redactor: SecretRedactor) -> CallError:
    """Return the error for a `response` whose status is not a success, quoting the start of its `body`."""
    status = response.status_code
    error_text = body[:100_000].decode(_get_charset(response), "replace")
    error_text = redactor.redact_text(error_text.encode(errors="replace").decode())
    if "html" in response.headers.get("content-type", ""):
        error_text = redactor.redact_text(strip_html(error_text))
    cause = f"HTTP {status} {response.reason_phrase}".rstrip()
    cause += f", retry after {response.headers['retry-after']}" if "retry-after" in response.headers else ""
    cause += f": {format_single_line(error_text)}" if error_text.strip() else ""
    return build_reported_error(entry, cause, status)


def build_reported_error(entry: Entry, cause: str, status: int | None) -> CallError:
    """Return the error for a failure that was reported with `status`. A proxy's leaves the outcome unknown."""
    if status in _PROXY_FAILURE_STATUSES or (status == 503 and _PROXY_FAILURE_TEXT.search(cause)):
        return build_no_response_error(entry.id, entry.spec.effect, cause, status)
    if status in (500, 503) and entry.spec.effect != "read":
        cause += "; it may have partly taken effect, so check before retrying"
    return UpstreamError(f"{entry.id} failed: {cause}", status)


def is_login_redirect(response: httpx2.Response) -> bool:
    """Return whether `response` sends a request for something else to a login page. A permanent move never does."""
    location_path = re.sub(r"^[^/]*//[^/]*|[?#].*", "", response.headers.get("location", ""))
    is_temporary = response.status_code not in (301, 308)
    return is_temporary and bool(_LOGIN_PATH.search(location_path)) and not _LOGIN_PATH.search(response.url.path)


def _get_charset(response: httpx2.Response) -> str:
    """Return the declared charset of `response` if that is an encoding of text, and otherwise UTF-8."""
    charset = _parse_content_type(response.headers.get("content-type", ""))[1]
    try:
        b"a".decode(charset, "replace")
    except LookupError, ValueError:
        return "utf-8"
    return charset


def _check_redirect(entry: Entry, response: httpx2.Response, location: str) -> None:
    """Raise unless the redirect, which was not followed, is how the API delivers its result."""
    status, is_read, is_login = response.status_code, entry.spec.effect == "read", is_login_redirect(response)
    if not is_login and (status == 303 or (status == 302 and is_read)):
        return
    cause = f"HTTP {status} redirects to {format_single_line(location)}, which is not followed"
    cause += "; that is a login page, so check the credentials" if is_login else ""
    if status in (302, 303):  # A server sends these both after a write and instead of it.
        raise build_no_response_error(entry.id, entry.spec.effect, cause, status)
    raise UpstreamError(f"{entry.id} failed: {cause}", status)


def _select_headers(entry: Entry, headers: dict[str, str]) -> Headers:
    assert entry.spec.http
    declared_names = entry.spec.http.response_headers
    includes_all = entry.spec.http.method in ("HEAD", "OPTIONS")  # Headers are all that these methods return.
    return Headers(
        (name, value)
        for name, value in headers.items()
        if (includes_all or name in declared_names or _is_informative_header(name)) and name not in _CREDENTIAL_HEADERS
    )


@lru_cache(maxsize=256)
def _is_informative_header(name: str) -> bool:
    return bool(_INFORMATIVE_HEADER.search(name))


@lru_cache(maxsize=256)
def _parse_content_type(content_type: str) -> tuple[str, str, bool]:
    """Return the media type, its charset, and whether it is a type of text."""
    media_type = content_type.partition(";")[0].strip().lower()
    message = Message()
    message["content-type"] = content_type
    return media_type, message.get_content_charset() or "utf-8", bool(_TEXT_TYPE.fullmatch(media_type))


def _decode_body(result: CallResult, entry: Entry, headers: dict[str, str], body: bytes) -> None:
    media_type, charset, is_text_type = _parse_content_type(headers.get("content-type", ""))
    try:
        is_binary = not is_text_type and (b"\0" in body or _BINARY_TYPE.fullmatch(media_type))
        text = None if is_binary else body.decode(charset).encode().decode()  # UTF-7 can hold lone surrogates.
    except LookupError, ValueError:
        text = None
        if is_text_type:
            result.warnings.append(f"the response is not valid {charset[:40]} text, so it is returned as bytes")
    if text is None:
        result.media = [Media(media_type or "application/octet-stream", body)]
    elif media_type.endswith(("/json", "+json")):
        # Whitespace is not data in the records that an operation declares, but it is in a file.
        result.is_verbatim = "content-disposition" in headers
        _decode_json_body(result, text, may_be_file=result.is_verbatim or not entry.spec.output_fields)
    elif is_text_type or not media_type:
        result.set_text(text)
    else:
        result.data = text


def _decode_json_body(result: CallResult, text: str, may_be_file: bool) -> None:
    json_text = text.removeprefix("\ufeff")
    try:
        try:
            result.data = decode_json(json_text)
        except JsonLimitError:
            raise
        except ValueError:
            result.data = decode_json(repair_json(json_text))
            result.warnings.append(REPAIRED_JSON_WARNING)
    except ValueError as error:
        cause = error if isinstance(error, JsonLimitError) else "the response is not the JSON that it claims to be"
        result.data = text
        result.warnings.append(f"{cause}, so it is shown as text")
        return
    compact_text = format_json(result.data)
    if (compact_text != text or result.data is None) and (may_be_file or has_duplicate_keys(text, compact_text)):
        result.source_text = text
