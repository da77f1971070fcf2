"""Descriptions as a reader should see them. OpenAPI allows HTML in them, which would only cost a model tokens."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from schemaplanner.model.specs import EndpointSpec

# Only HTML's own tags are markup: `<name>` and `List<T>` are text.
_BLOCKS = "p|div|h[1-6]|ul|ol|dl|pre|table|blockquote|note|important|fullname|html|head|title|body|center|hr"
_LINES = "br|li|tr|dt"
_CELLS = "td|th|dd"
_INLINE = "a|b|i|u|em|strong|code|tt|span|sub|sup|img|small|font|thead|tbody|meta|link|!doctype"
_TAG = rf"<(/?)(?:({_BLOCKS})|({_LINES})|({_CELLS})|{_INLINE})(?:\s[^<>]*)?/?>"
_MARKUP = rf"(?i)(`[^`\n]*`)|{_TAG}|(&#?\w+;)"
_HTML = rf"(?i)</(?:{_BLOCKS}|{_LINES}|{_CELLS}|{_INLINE})>|<br ?/?>|^\s*<p>|&#?\w+;"
_UNSHOWN = r"(?is)<(style|script)\b.*?(?:</\1>|\Z)"


def strip_html(text: str) -> str:
    """The text without its HTML. Tags that it is about stay: in backticks, never closed, or beside the word HTML."""
    if ("<" not in text and "&" not in text) or not re.search(_HTML, text):
        return text
    if "HTML" in text and not text.lstrip().startswith("<"):
        return text
    if re.search("(?i)<(?:html|head|body)", text):
        text = re.sub(_UNSHOWN, "", text)
    return re.sub(r"\n\s*\n[ ]*", "\n\n", re.sub(_MARKUP, _replacement, text)).strip()


def _replacement(match: re.Match[str]) -> str:
    from html import unescape

    code, closing, block, line, cell, entity = match.groups()
    if code or entity:
        return code or unescape(entity)
    return "\n\n" if block else "" if closing else "\n" if line else " " if cell else ""


def format_description(spec: EndpointSpec) -> str:
    """The summary and the description, without saying the former twice."""
    summary, description = strip_html(spec.summary).strip(), strip_html(spec.description).strip()
    return description if description.startswith(summary.rstrip(".")) else f"{summary}\n\n{description}".strip()


def format_route(spec: EndpointSpec) -> str:
    """`METHOD /path`, or "" for an endpoint that is not reached over HTTP."""
    return f"{spec.http.method} {spec.http.path}" if spec.http else ""
