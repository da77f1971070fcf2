"""Building an HTTP request from validated arguments. No value can choose the host, leave the path or add a header."""

import re
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote

import httpx2

from schemaplanner.errors import ArgumentError, RefusedError, UnavailableError
from schemaplanner.json_schema.subschemas import get_keyword
from schemaplanner.model.bundle import list_parameter_parts
from schemaplanner.model.request_bodies import list_body_variants, select_body_variant
from schemaplanner.model.results import Entry
from schemaplanner.model.specs import EndpointSpec, HttpSpec, ParameterSpec
from schemaplanner.sources.config import Api
from schemaplanner.transports.http import styles
from schemaplanner.transports.http.bodies import encode_form, encode_request_body
from schemaplanner.transports.http.credentials import (
    RESERVED_HEADERS,
    check_scheme_names,
    format_basic_auth,
    select_credentials,
)

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_PARENT_SEGMENT = re.compile(r"(?:^|[/\\])\.\.(?:$|[/\\;])")
_DOT_SEGMENT = re.compile(r"/(?:\.|%2e){1,2}(?:$|[/;])", re.IGNORECASE)
_HTTP_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_TEMPLATE_CHARACTERS = "/?:@!$&'()*+,;=%"
_BASE_URL_OPTIONS = '"baseUrl" in the config, --base-url, or Api(base_url=...)'


class _BaseUrl(NamedTuple):
    origin: str
    path: str
    query: str
    userinfo: str


def list_provided_parameters(entry: Entry, api: Api) -> list[str]:
    """Return the names of the required parameters that the client or `api` supplies."""
    http = entry.spec.http
    assert http
    credentials = select_credentials(http, api)
    provided = {(location, name.lower()) for location, name, _ in credentials}
    if len(credentials) > len(api.headers):  # A key that is sent in a header also stands for its query alternative.
        schemes = (requirement[0] for requirement in http.security if len(requirement) == 1)
        provided.update((scheme.location, scheme.name.lower()) for scheme in schemes)
    provided.update(("header", name) for name in RESERVED_HEADERS)
    fixed_queries = (api.base_url.partition("?")[2], http.path.partition("#")[0].partition("?")[2])
    provided.update(("query", name.lower()) for query in fixed_queries for name, _ in parse_qsl(query))
    return [
        parameter.name
        for parameter in entry.spec.parameters
        if parameter.required and (parameter.location, styles.get_wire_name(parameter).lower()) in provided
    ]


def build_request(entry: Entry, arguments: Mapping[str, Any], api: Api) -> httpx2.Request:
    """Return the request for `arguments`, which `EndpointValidator.validate_arguments` has returned."""
    http = entry.spec.http
    assert http
    credentials = select_credentials(http, api)
    if not credentials:
        check_scheme_names(entry.id, http, api)
    base_url = _select_base_url(entry, http, api, bool(credentials))
    if base_url.userinfo:
        credentials.insert(0, ("header", "Authorization", format_basic_auth(base_url.userinfo)))
    variants = list_body_variants(entry.spec)
    try:
        return _assemble_request(variants[select_body_variant(variants, arguments)], arguments, base_url, credentials)
    except (ValueError, httpx2.InvalidURL, RecursionError) as error:
        raise ArgumentError(f"{entry.id} was not called: {error}") from None


def _assemble_request(
    spec: EndpointSpec, arguments: Mapping[str, Any], base_url: _BaseUrl, credentials: list[tuple[str, str, str]]
) -> httpx2.Request:
    assert spec.http
    path, _, template_query = _expand_path(spec, spec.http.path, arguments).partition("?")
    fixed_fields = [field for query in (base_url.query, template_query) for field in query.split("&") if field]
    headers = {"user-agent": "schemaplanner", "accept": _format_accept(spec.http), "accept-encoding": "gzip, deflate"}
    fields: dict[str, list[str]] = {"query": [], "cookie": []}
    for parameter in spec.parameters:
        if (value := arguments.get(parameter.name)) is None:
            continue
        if parameter.location in ("query", "querystring", "cookie"):
            own_fields = _serialize_fields(parameter, value)
            if isinstance(value, dict):
                _check_field_names(spec, parameter, own_fields, fixed_fields)
            fields["cookie" if parameter.location == "cookie" else "query"] += own_fields
        elif (
            parameter.location == "header" and (name := styles.get_wire_name(parameter).lower()) not in RESERVED_HEADERS
        ):
            headers[name] = styles.serialize_string(parameter, value, str)
    for location, name, secret in credentials:
        if location == "header":
            headers[name.lower()] = secret
        else:
            prefix = f"{styles.percent_encode(name)}="
            fields[location] = [field for field in fields[location] if not field.startswith(prefix)]
            fields[location].append(prefix + (styles.percent_encode(secret) if location == "query" else secret))
    if fields["cookie"]:
        headers["cookie"] = "; ".join(filter(None, [*fields["cookie"], headers.get("cookie")]))
    content = None
    if body := encode_request_body(spec, arguments):
        headers["content-type"], content = body
    query = "&".join(fixed_fields + [field for field in fields["query"] if field not in fixed_fields])
    url = f"{base_url.origin}{base_url.path}{path}{'?' if query else ''}{query}"
    encoded_headers = [_encode_header(name, value) for name, value in headers.items()]
    if content is None and spec.http.method == "GET" and "host" not in headers:
        # With `stream`, httpx2 skips its slow search for the headers to add, of which a GET needs only this one.
        encoded_headers.insert(0, (b"host", base_url.origin.partition("//")[2].encode()))
        return httpx2.Request("GET", url, headers=encoded_headers, stream=httpx2.ByteStream(b""))
    return httpx2.Request(spec.http.method, url, headers=encoded_headers, content=content)


def _serialize_fields(parameter: ParameterSpec, value: Any) -> list[str]:
    """Return the `name=value` fields of a query or cookie parameter."""
    if parameter.location == "querystring":
        if isinstance(value, dict) and "json" not in parameter.media_type:
            return list(filter(None, encode_form(EndpointSpec(parameter.name), value).split("&")))
        return [styles.percent_encode(styles.format_value(value))] if value != "" else []
    is_verbatim = parameter.location == "cookie" and parameter.style == "cookie"
    pairs = styles.serialize_pairs(parameter, value, is_url_encoded=not is_verbatim)
    if is_verbatim and any(
        not _HTTP_TOKEN.fullmatch(name) or ";" in text or text != text.strip() for name, text in pairs
    ):
        raise ValueError(f"{parameter.name}: a cookie is sent as it is, so escape `;` and surrounding whitespace in it")
    return list(map("=".join, pairs))


def _check_field_names(
    spec: EndpointSpec, parameter: ParameterSpec, fields: list[str], fixed_fields: list[str]
) -> None:
    """An object's keys become parameters. One that replaces another, such as `Action`, could make a read a write."""
    siblings = (other for other in spec.parameters if other.location == parameter.location and other != parameter)
    names, fixed_names = ({unquote(field.partition("=")[0]) for field in each} for each in (fields, fixed_fields))
    reserved_names = {"_method", *fixed_names, *map(styles.get_wire_name, siblings)} - {styles.get_wire_name(parameter)}
    if conflicts := names & reserved_names:
        raise ValueError(f"{parameter.name} cannot set the parameter {min(conflicts)}")


def _select_base_url(entry: Entry, http: HttpSpec, api: Api, has_credentials: bool) -> _BaseUrl:
    if api.base_url:
        if base_url := _parse_base_url(api.base_url):
            return base_url
        raise UnavailableError(f"the base URL of {entry.tool} must be a URL that starts with http:// or https://")
    base_urls = list(filter(None, map(_parse_base_url, http.servers)))
    if has_credentials:
        document_url = _parse_base_url(api.openapi)
        base_urls = [url for url in base_urls if document_url and url.origin == document_url.origin]
        if not base_urls:
            raise RefusedError(
                f"the credentials of {entry.tool} go only to an origin that you name, not to one that its document "
                f"chose; give {_BASE_URL_OPTIONS}"
            )
    if not base_urls:
        raise UnavailableError(f"the document of {entry.tool} names no usable server; give {_BASE_URL_OPTIONS}")
    secure_origin = base_urls[0].origin.replace("http:", "https:")
    return next((url for url in base_urls if url.origin == secure_origin), base_urls[0])


@lru_cache(maxsize=256)
def _parse_base_url(text: str) -> _BaseUrl | None:
    try:
        url = httpx2.URL(text.strip())
        if url.scheme not in ("http", "https") or not url.host or "{" in text or (url.port or 0) > 65535:
            return None
    except httpx2.InvalidURL, UnicodeError:
        return None
    path, _, query = url.raw_path.decode().partition("?")
    return _BaseUrl(f"{url.scheme}://{url.netloc.decode()}", path.rstrip("/"), query, unquote(url.userinfo.decode()))


def _expand_path(spec: EndpointSpec, template: str, arguments: Mapping[str, Any]) -> str:
    """Return the path, and any query, of `template` with the values of its placeholders."""
    parameters = {styles.get_wire_name(each): each for each in spec.parameters if each.location == "path"}
    pieces = _PLACEHOLDER.split(template.partition("#")[0])  # A `#` suffix only distinguishes operations.
    path = quote(pieces[0], safe=_TEMPLATE_CHARACTERS)
    for index in range(1, len(pieces), 2):
        placeholder = pieces[index]
        parameter = parameters.get(placeholder) or parameters.get(placeholder.strip("+*"))
        if parameter is None or (value := arguments.get(parameter.name)) is None:
            raise ValueError(f"its path needs a value for {placeholder}")
        text = styles.serialize_string(parameter, value, _select_path_escape(parameter, placeholder, "?" in path))
        if path == "/" and parameter.allow_reserved:  # Azure's `/{scope}` takes `/subscriptions/...`.
            text = text.removeprefix("/")
        # An empty value addresses the collection, unless the document makes it the default of the last segment.
        if value == "" or not text.strip("/"):
            is_last_segment = "/" not in "".join(pieces[index + 1 :]).partition("?")[0].rstrip("/")
            if not (
                value == "" and is_last_segment and get_keyword(list_parameter_parts(spec, parameter), "default") == ""
            ):
                raise ValueError(f"{parameter.name} cannot be empty")
        if _PARENT_SEGMENT.search(unquote(unquote(text))):  # Some servers decode `..%2F` before they route.
            raise ValueError(f"{parameter.name} cannot have a `..` segment")
        path += text + quote(pieces[index + 1], safe=_TEMPLATE_CHARACTERS)
    path = path if not path or path.startswith(("/", "?")) else f"/{path}"
    if _DOT_SEGMENT.search(path.partition("?")[0]):
        raise ValueError("its path would have a `.` or `..` segment")
    return path


def _select_path_escape(parameter: ParameterSpec, placeholder: str, is_in_query: bool) -> styles.Escape:
    if parameter.allow_reserved or placeholder.startswith("+"):
        reserved = styles.RESERVED_IN_QUERY if is_in_query else styles.RESERVED_IN_PATH
        return partial(styles.encode_reserved, reserved=reserved)
    is_greedy = parameter.style == "greedy" or placeholder != placeholder.strip("+*")
    return partial(styles.percent_encode, safe="/") if is_greedy else styles.percent_encode


def _format_accept(http: HttpSpec) -> str:
    json_types = [media_type for media_type in http.accept if "json" in media_type]
    return ", ".join(json_types or http.accept) or "application/json, */*;q=0.8"


def _encode_header(name: str, value: str) -> tuple[bytes, bytes]:
    if not _HTTP_TOKEN.fullmatch(name) or _CONTROL_CHARACTER.search(value):
        raise ValueError(f"the header {name!r:.80} cannot be sent: it holds a line break or a forbidden character")
    if value != value.strip(" \t"):
        raise ValueError(f"the header {name!r:.80} cannot start or end with whitespace, which HTTP discards")
    return name.encode(), styles.encode_text(value)
