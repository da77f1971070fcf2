"""Telling the secrets of a connection from its ordinary settings, which must not be redacted from results."""

import os
import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from urllib.parse import unquote

from schemaplanner.config.connections import Api, McpServer

_MIN_SECRET_LENGTH = 4
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r"auth|authorization|bearer|cookies?|creds?|credentials?|jwt|keys?|mnemonic|passphrase|pat|pin|pw|pwd|session|sid"
    r"|sessionid|sig|signature|\w*(?:secret|token)s?|(?:api|access|auth|private|master|secret|license|app)key"
)
_PASSWORD_WORD = re.compile(r"\w*(?:password|passwd)s?|(?:db|pg|user|admin|root|smtp)?pass")
# A name that ends in one of these words describes a secret or a resource: `TOKEN_FILE`, `AUTH_MODE`, `TENANT_ID`.
_LOCATION_WORD = re.compile(r"dir|directory|endpoint|file|path|uri|url|command|length|mode|type|required|enabled")
_IDENTIFIER_WORD = re.compile(
    r"account|agent|branch|bucket|channel|commit|database|db|domain|host|ids?|index|model|name|org|organization"
    r"|project|ref|region|sha|subscription|team|tenant|user|username|version|workspace|zone"
)
_NON_SECRET_KEY = re.compile(r"(?:project|space|issue|partition|primary|sort|cache|team) keys?$|max \w*tokens?$")
_NON_SECRET_VALUE = re.compile(
    r"(?i:true|false|none|null|basic|bearer|oauth2?|token|default|required|optional|enabled|disabled|interactive)"
    r"|[a-z][a-z\d+]*://.*|(?:~|\.{1,2}|[A-Za-z]:)[/\\].*|[\w./-]+\.(?:json|pem|key|txt|ya?ml|p12|env)"
)
# The user and password of a Go or Oracle connection string.
_DSN_PASSWORD = re.compile(r"^[\w.-]+[:/]([^\s/@:]+)@(?:tcp\(|unix\(|[\w.-]+:\d|//)")
_AUTHORIZATION = re.compile(r"(?i)\b(bearer|basic|token|bot|apikey|key) +(\S+)")
_ASSIGNMENT = re.compile(r"""([A-Za-z_][\w.-]*)["']?\s*[:=]\s*(?!//)("[^"]*"|'[^']*'|(?:[A-Za-z]+ )?[^\s&;,"']+)""")
_URL = re.compile(r"(?i)[a-z][a-z\d+]*://(?:([^/\s]+)@)?[^/?\s]*([^?#\s]*)")
_UUID = re.compile(r"[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}")
_PROJECT_KEY = re.compile(r"[A-Z]{2,8}")
_KEY_PREFIX = re.compile(r"(?:[srp]k[-_]|gh[opsur]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|hf_|ntn_|eyJ)\S{12,}")


def list_secrets(connection: Api | McpServer) -> set[str]:
    """Return the secrets in the credentials, headers, environment, arguments and URLs of `connection`."""
    settings = [*connection.headers.items(), *connection.variables.items()]
    credentials: list[str] = []
    if isinstance(connection, Api):
        credentials += [connection.token, *connection.credentials.values()]
        settings += [("url", connection.base_url), ("url", connection.openapi)]
    else:
        settings += [("url", connection.url), *connection.env.items()]
        settings += ((name, value) for name, value in os.environ.items() if name.lower().endswith("_proxy"))
        for previous, argument in pairwise(["", *connection.args]):
            is_flag_value = previous.startswith("-") and "=" not in previous and not argument.startswith("--")
            settings.append((previous if is_flag_value else "name", argument))
            settings += pairwise(argument.split()) if " --" in argument else ()  # The script of `sh -c`.
        if not isinstance(connection.oauth, bool | None):
            credentials.append(connection.oauth.get("client_secret") or "")
    return find_secrets(settings).union(*map(split_credential, credentials))


def find_secrets(settings: Iterable[tuple[str, str]]) -> set[str]:
    """Return the secrets in `settings`, which are pairs of a name and a value."""
    secrets: set[str] = set()
    for name, value in settings:
        # A value may hold settings of its own: a query, a connection string, JSON, or `NAME=value` for Docker.
        nested_settings = [(key, unquote(item.strip("\"'"))) for key, item in _ASSIGNMENT.findall(value)]
        for setting_name, setting_value in [(name, value.strip()), *nested_settings]:
            if _is_secret(setting_name, setting_value):
                secrets |= split_credential(setting_value)
        for url_secret in _iterate_url_secrets(value):
            secrets |= split_credential(url_secret)
    return secrets


def split_credential(credential: str) -> set[str]:
    """Return the forms in which an upstream may echo `credential`: `Bearer x` and `user:x` may come back as `x`."""
    credential = credential.strip()
    if authorization := _AUTHORIZATION.fullmatch(credential):
        scheme, credential = authorization.groups()
        if scheme.lower() == "basic":
            with suppress(ValueError):
                return {credential} | split_credential(b64decode(credential, validate=True).decode())
    user, _, password = credential.partition(":")
    cookie_values = re.findall(r"(?:^|; *)[\w.-]+=([^;=][^;]{7,})", credential)
    parts = {
        credential,
        credential.rstrip("="),
        password,
        *cookie_values,
        *filter(_looks_random, [user, *credential.split()]),
    }
    return {part for part in parts if len(part) >= _MIN_SECRET_LENGTH}


def _is_secret(name: str, value: str) -> bool:
    words = [word.lower() for word in _NAME_WORD.findall(name)] or [""]
    is_long_random = any(map(_looks_random, re.findall(r"[A-Za-z\d]{16,}", value)))
    if _KEY_PREFIX.fullmatch(value) and _looks_random(value):
        return True
    if _NON_SECRET_VALUE.fullmatch(value) or _LOCATION_WORD.fullmatch(words[-1]) or "public" in words:
        return False
    if any(map(_PASSWORD_WORD.fullmatch, words)) or (name in ("-u", "--user") and re.match(r"[^\d:]+:\D", value)):
        return True
    if value.startswith("/") and not is_long_random:
        return False
    if _SECRET_WORD.fullmatch(words[-1]) or words[-2:] == ["session", "id"]:
        is_ordinary_key = _NON_SECRET_KEY.search(" ".join(words)) or (
            words[-1] == "key" and _PROJECT_KEY.fullmatch(value)
        )
        return is_long_random or not is_ordinary_key
    if any(map(_SECRET_WORD.fullmatch, words)):
        return is_long_random or bool(
            _UUID.fullmatch(value) and words[-2:-1] != ["tenant"] and words[-2:-1] != ["client"]
        )
    is_single_value = not _ASSIGNMENT.match(value) and len(value.split()) <= 2 and not value.startswith("/")
    return is_long_random and is_single_value and not _IDENTIFIER_WORD.fullmatch(words[-1])


def _iterate_url_secrets(text: str) -> Iterator[str]:
    yield from _DSN_PASSWORD.findall(text)
    for userinfo, path in _URL.findall(text):
        if ":" in userinfo or _looks_random(userinfo):
            yield from (userinfo, unquote(userinfo))
        # Hosted servers and webhooks take their key as a path segment. One after a collection's name is an id.
        for parent, segment in pairwise(path.split("/")):
            if (
                len(segment) >= 20
                and _looks_random(segment)
                and not _IDENTIFIER_WORD.fullmatch(parent.removesuffix("s"))
            ):
                yield segment


def _looks_random(value: str) -> bool:
    """Return whether `value` was generated, unlike `production`, `eu-west-1` or `report2027`."""
    return bool(_UUID.search(value)) or any(
        len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z](?![a-z]{2})", run)) >= 2
        for run in re.findall(r"[A-Za-z\d]{8,}", value)
    )
