"""Formats that cannot be loaded, recognised so that the error can name them."""

import re
from typing import Any

from schemaplanner.documents.values import as_object
from schemaplanner.errors import LoadError

_SIGNATURE_LENGTH = 1 << 16
_CONVERT = "convert it to OpenAPI"
_WRITE_DEFINITIONS = "describe its operations as function definitions, or serve it through an MCP server"

_TEXT_FORMATS = (
    ("a RAML description", _CONVERT, r"\A#%RAML"),
    ("an API Blueprint", _CONVERT, r"\AFORMAT: 1A"),
    ("a WSDL description", _WRITE_DEFINITIONS, r"\A\s*<[\s\S]*?(?:schemas\.xmlsoap\.org/wsdl|www\.w3\.org/ns/wsdl)"),
    ("a WADL description", _CONVERT, r"\A\s*<[\s\S]*?wadl\.dev\.java\.net"),
    ("an OData metadata document", _CONVERT, r"\A\s*(?=<)[\s\S]*?<edmx:Edmx"),
    ("a Protocol Buffers file", _WRITE_DEFINITIONS, r"^(?:(?:syntax|edition) ?= ?[\"'](?:proto|20)\d|message \w+ ?\{)"),
    ("a Smithy model", _CONVERT, r"^namespace [\w.]++\s*$"),
    ("a GraphQL schema", _WRITE_DEFINITIONS, r"^(?:schema|(?:extend )?(?:type|input|interface) \w[^:\n{]*+) ?\{"),
)
"""A name, advice, and a pattern. A line that matches at column 0 cannot be part of a JSON or YAML description."""

_DOCUMENT_FORMATS = (
    ("a Google Discovery document", _CONVERT, ("kind=discovery#", "discoveryVersion", "name rootUrl resources")),
    ("a Postman collection", _CONVERT, ("info item", "info._postman_id", "collection.item", "name requests order")),
    ("an Insomnia export", _CONVERT, ("__export_format", "_type=export", "type=.insomnia.rest")),
    ("an HTTP Archive (HAR)", _CONVERT, ("log.entries",)),
    ("a Swagger 1.x description", _CONVERT, ("swaggerVersion", "apiVersion apis")),
    ("a Smithy model", _CONVERT, ("smithy",)),
    ("a botocore service model", _CONVERT, ("metadata.protocol operations", "metadata operations shapes")),
    ("an AsyncAPI description", "it describes messages, not calls", ("asyncapi",)),
    ("an OpenRPC description", _WRITE_DEFINITIONS, ("openrpc",)),
    ("a GraphQL introspection result", _WRITE_DEFINITIONS, ("__schema", "data.__schema")),
    ("an Arazzo workflow", "load the OpenAPI descriptions that it names", ("arazzo",)),
    ("an OpenAPI Overlay", "apply it first, and load the result", ("overlay actions",)),
    ("a plugin manifest", "load the description at its `api.url`", ("name_for_model api.url",)),
    (
        "a JSON Schema",
        'to use it as arguments, load {"name": NAME, "inputSchema": SCHEMA}',
        ("$schema=json-schema.org", "type=object properties"),
    ),
    (
        "a package.json",
        "it describes no API",
        ("dependencies name", "devDependencies", "scripts name", "name version main", "name version license"),
    ),
)
"""A name, advice, and alternative signatures. Each lists dotted paths that must exist; `=text` must be in the value."""


def reject_text_format(text: str, origin: str) -> None:
    """Raise `LoadError` if `text` is in a known format other than JSON and YAML."""
    for name, advice, pattern in _TEXT_FORMATS:
        if re.search(pattern, text[:_SIGNATURE_LENGTH], re.MULTILINE):
            raise _build_format_error(origin, name, advice)


def reject_document_format(document: Any, origin: str) -> None:
    """Raise `LoadError` if the parsed `document` is in a known format that has no loader."""
    for name, advice, signatures in _DOCUMENT_FORMATS:
        if any(all(_matches_condition(document, each) for each in signature.split()) for signature in signatures):
            raise _build_format_error(origin, name, advice)


def _matches_condition(document: Any, condition: str) -> bool:
    path, _, substring = condition.partition("=")
    value = document
    for key in path.split("."):
        value = as_object(value).get(key)
    return isinstance(value, str) and substring in value if substring else value is not None


def _build_format_error(origin: str, name: str, advice: str) -> LoadError:
    return LoadError(f"{origin} is {name}, which cannot be loaded; {advice}")
