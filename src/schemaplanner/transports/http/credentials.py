"""Which of an API's secrets an operation gets, and where in the request."""

import re
from base64 import b64encode

from schemaplanner.errors import UnavailableError
from schemaplanner.formatting import format_name_list
from schemaplanner.model.specs import HttpSpec, SecurityScheme
from schemaplanner.sources.config import Api

_DEFAULT_SCHEME = SecurityScheme("", "bearer")
_AUTH_SCHEME_PREFIX = re.compile(r"[A-Za-z][\w.+-]* +\S", re.ASCII)
_TOKEN_PREFIXES = ("bearer ", "token ", "bot ")
_LOCATIONS = ("header", "cookie", "query")  # In order of preference: servers and proxies log URLs.
RESERVED_HEADERS = frozenset(
    {"host", "content-length", "transfer-encoding", "connection", "upgrade", "te", "expect", "accept-encoding"}
    | {"proxy-authorization", "x-http-method-override", "x-http-method", "x-method-override"}
)
"""The headers that determine a request's target, method or framing. No argument or security scheme sets them."""


def select_credentials(http: HttpSpec, api: Api) -> list[tuple[str, str, str]]:
    """Return the location, name and value of each secret to send. Of two with one name, the later applies."""
    credentials = []
    for scheme in _select_requirement(http, api) if api.token or api.credentials else ():
        secret = api.credentials.get(scheme.scheme, api.token).strip()
        if scheme.kind == "basic":
            is_complete = _AUTH_SCHEME_PREFIX.match(secret) and not _is_user_password(secret)
            credentials.append(("header", "Authorization", secret if is_complete else format_basic_auth(secret)))
        elif scheme.kind == "bearer" or scheme.prefix:
            value = secret if _AUTH_SCHEME_PREFIX.match(secret) else f"{scheme.prefix or 'Bearer'} {secret}"
            credentials.append(("header", "Authorization", value))
        elif scheme.location != "header" or scheme.name.lower() not in RESERVED_HEADERS:
            credentials.append((scheme.location, scheme.name, secret))
    return credentials + [("header", name, value.strip()) for name, value in api.headers.items()]


def format_basic_auth(user_password: str) -> str:
    return "Basic " + b64encode((user_password if ":" in user_password else f"{user_password}:").encode()).decode()


def check_scheme_names(endpoint_id: str, http: HttpSpec, api: Api) -> None:
    """Raise for a request without credentials if `api` has some: a mistyped scheme name would show only as a 401."""
    if api.credentials and http.security and all(http.security):
        expected = " or ".join(" and ".join(each.scheme for each in requirement) for requirement in http.security[:8])
        raise UnavailableError(
            f"{endpoint_id} needs credentials for {expected}; it has {format_name_list(api.credentials)}"
        )


def _select_requirement(http: HttpSpec, api: Api) -> tuple[SecurityScheme, ...]:
    """Return the security requirement that `api.credentials` satisfy, or else one that `api.token` completes."""
    token, candidates = api.token.strip(), []
    for index, requirement in enumerate(http.security):
        missing = [scheme for scheme in requirement if scheme.scheme not in api.credentials]
        ranks = _rank_scheme(missing[0], token) if len(missing) == 1 and token else None
        if requirement and (ranks or not missing):
            is_improbable, kind_rank = ranks or (False, 0)
            location_rank = max(_LOCATIONS.index(scheme.location) for scheme in requirement)
            candidates.append((len(missing), is_improbable, location_rank, kind_rank, index))
    if candidates:
        return http.security[min(candidates)[-1]]
    return (_DEFAULT_SCHEME,) if token else ()  # Many documents declare no scheme.


def _rank_scheme(scheme: SecurityScheme, token: str) -> tuple[bool, int] | None:
    """Return whether `token` is unlikely to be for `scheme`, and the scheme's rank; None if it cannot take a token."""
    is_user_password = _is_user_password(token)
    has_prefix = not is_user_password and _AUTH_SCHEME_PREFIX.match(token) is not None
    if scheme.kind == "basic":
        is_basic = is_user_password or token.lower().startswith("basic ")
        return not (is_basic or has_prefix), 0 if is_basic else 3
    if scheme.kind == "bearer" or (has_prefix and scheme.name.lower() == "authorization"):
        return False, 1
    return (False, 2) if scheme.kind == "api_key" else None


def _is_user_password(secret: str) -> bool:
    return ":" in secret and not secret.lower().startswith(_TOKEN_PREFIXES)
