"""The `Link` header (RFC 8288)."""

import re
from contextlib import suppress
from urllib.parse import urljoin

_QUOTED_STRING = r'"(?:[^"\\]|\\.)*+"'
_LINK = re.compile(rf'<([^<>]*)>((?:[^,"<]|{_QUOTED_STRING})*+)')
_PARAMETER = re.compile(rf';\s*([\w*-]+)\s*=\s*({_QUOTED_STRING}|[^;"]*)')


def parse_links(link_header: str, request_url: str) -> dict[str, str]:
    """Return the first target of each relation in `link_header`, resolved against `request_url`."""
    links: dict[str, str] = {}
    for target, parameter_text in _LINK.findall(link_header):
        # Only the first occurrence of a parameter counts.
        parameters = {name.lower(): value for name, value in reversed(_PARAMETER.findall(parameter_text))}
        if "anchor" not in parameters:  # An anchor makes it a link of another resource.
            for relation in parameters.get("rel", "").strip("\"' ").lower().split():
                links.setdefault(relation, resolve_url(target.strip(), request_url))
    return links


def resolve_url(reference: str, base_url: str) -> str:
    """Return `reference` as an absolute URL, or unchanged if it is malformed."""
    with suppress(ValueError):
        if "://" not in reference.partition("?")[0]:
            return urljoin(base_url, reference)
    return reference
