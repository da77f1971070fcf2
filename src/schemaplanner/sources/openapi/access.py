"""The servers and security requirements of operations."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from schemaplanner.documents.reading import is_url, redact_url
from schemaplanner.documents.values import as_list, as_object, as_text, as_texts
from schemaplanner.errors import LoadError
from schemaplanner.model.specs import SecurityScheme
from schemaplanner.sources.openapi import swagger
from schemaplanner.sources.openapi.references import References

_Security = tuple[tuple[SecurityScheme, ...], ...]

# As in: prefixed with "token", `Bearer <key>`, or the Bearer scheme.
_KEY_PREFIX = re.compile(
    r"""(?:prepended with|prefixed with|prefix) ["'`](\w+) ?["'`]|\b(Bearer|Token)(?: [<{]|(?<=Bearer) scheme)"""
)


class AccessResolver:
    """The servers and security of one document. Operations with equal declarations share the same tuples."""

    def __init__(self, root: dict[str, Any], uri: str, references: References, warnings: list[str]) -> None:
        self._root = root
        self._uri = uri
        self._references = references
        self._warnings = warnings
        self._urls: dict[str, tuple[str, ...]] = {}
        self._securities: dict[tuple[tuple[str, ...], ...], _Security] = {}
        self._root_urls = self._resolve_servers(
            swagger.build_servers(root, {}, uri) if "swagger" in root else root.get("servers")
        )

    def list_servers(self, operation: dict[str, Any], path_item: dict[str, Any]) -> tuple[str, ...]:
        if "schemes" in operation and "swagger" in self._root:
            return self._resolve_servers(swagger.build_servers(self._root, operation, self._uri))
        declared = operation.get("servers") or path_item.get("servers")
        return self._resolve_servers(declared) if declared else self._root_urls

    def list_security_requirements(self, operation: dict[str, Any]) -> _Security:
        declared = as_list(operation.get("security", self._root.get("security")))
        names = tuple(tuple(each) for each in declared if isinstance(each, dict))
        if names not in self._securities:
            self._securities[names] = tuple(tuple(map(self._resolve_scheme, each)) for each in dict.fromkeys(names))
        return self._securities[names]

    def _resolve_servers(self, declared: Any) -> tuple[str, ...]:
        key = repr(declared)
        if key not in self._urls:
            servers = declared if isinstance(declared, list) else [declared]
            self._urls[key] = tuple(dict.fromkeys(map(self._resolve_url, servers or [None])))
        return self._urls[key]

    def _resolve_url(self, server: Any) -> str:
        url = as_text(server if isinstance(server, str) else as_object(server).get("url")).strip()
        for name, variable in as_object(as_object(server).get("variables")).items():
            default, choices = as_object(variable).get("default"), as_texts(as_object(variable).get("enum"))
            if default is not None or choices:
                url = url.replace(f"{{{name}}}", choices[0] if default is None else as_text(default))
        if is_url(self._uri) and "://" not in url:
            with suppress(ValueError):  # A call reports the malformed URL.
                url = urljoin(redact_url(self._uri), url or "/")
        elif url.startswith("//"):
            url = f"https:{url}"
        return url.rstrip("/") or "/"

    def _resolve_scheme(self, name: str) -> SecurityScheme:
        section = "securityDefinitions" if "swagger" in self._root else "components/securitySchemes"
        try:
            scheme = self._references.follow({"$ref": f"#/{section}/{name.replace('~', '~0').replace('/', '~1')}"})
        except LoadError as error:
            self._warnings.append(f"security scheme {name!r}: its kind is unknown: {error}")
            scheme = {}
        kind = as_text(scheme.get("scheme" if scheme.get("type") == "http" else "type")).lower()
        if kind == "apikey" and scheme.get("in") in ("header", "query", "cookie") and as_text(scheme.get("name")):
            is_authorization = scheme["in"] == "header" and as_text(scheme["name"]).lower() == "authorization"
            match = _KEY_PREFIX.search(as_text(scheme.get("description"))) if is_authorization else None
            prefix = "".join(match.groups("")) if match else ""
            return SecurityScheme(name, "api_key", scheme["in"], as_text(scheme["name"]), prefix)
        if kind in ("bearer", "oauth2", "openidconnect"):
            return SecurityScheme(name, "bearer")
        return SecurityScheme(name, "basic" if kind == "basic" else "other")
