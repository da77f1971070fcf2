"""The specs of a catalog. Only names are required, and any sequence that is passed in becomes a tuple."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

from msgspec import Struct
from msgspec.structs import force_setattr

from schemaplanner.errors import SpecError
from schemaplanner.json_schema.schema import Definitions, Schema
from schemaplanner.json_schema.summary import SchemaSummarizer
from schemaplanner.model.prose import strip_html

Effect = Literal["read", "write", "destructive", "unknown"]
EFFECTS: tuple[Effect, ...] = get_args(Effect)

Location = Literal["argument", "path", "query", "querystring", "header", "cookie", "body", "whole_body"]
"""Where a parameter is sent. `argument` is for a function or MCP tool, and `body` is one property of an HTTP body."""
BODY_LOCATIONS = ("body", "whole_body")


def _normalize_attributes(spec: Any, *sequence_attributes: str) -> None:
    if not isinstance(spec.name, str) or not spec.name:
        raise SpecError(f"{type(spec).__name__} needs a non-empty str as its name, got {spec.name!r}")
    if spec.description is None:
        force_setattr(spec, "description", "")
    for attribute in sequence_attributes:
        value = getattr(spec, attribute)
        if type(value) is not tuple:
            force_setattr(spec, attribute, (value,) if isinstance(value, str) else tuple(value))


def _freeze_schema(spec: Struct, attribute: str) -> None:
    value = getattr(spec, attribute)
    if value is not None and type(value) is not Schema:
        force_setattr(spec, attribute, Schema(value))


class FieldSpec(Struct, frozen=True, gc=False):
    """One field of a response, named by its dotted path. Arrays are transparent: `items.name`."""

    name: str
    description: str = ""
    aliases: Sequence[str] = ()
    type: str = ""
    """The JSON type, or "" if it is not known."""
    unit: str = ""

    def __post_init__(self) -> None:
        # Large catalogs build millions of these, so the usual case skips the general checks.
        if not (self.aliases == () and self.name and type(self.name) is type(self.description) is str):
            _normalize_attributes(self, "aliases")


class ParameterSpec(Struct, frozen=True, gc=False):
    """One argument of an endpoint. `type`, `format` and `enum` summarize `schema`, or replace it."""

    name: str
    """The key in a call's arguments, unique within the endpoint."""
    description: str = ""
    required: bool = False
    aliases: Sequence[str] = ()
    type: str = ""
    format: str = ""
    enum: Sequence[str | int | float | bool | None] = ()
    """The allowed values; for an array, those of its items."""
    unit: str = ""
    schema: Mapping[str, Any] | None = None
    location: Location = "argument"
    wire_name: str = ""
    """The name in the HTTP request, where it differs from `name` (one name may occur in two locations)."""
    style: str = ""
    """The OpenAPI style, `tabDelimited`, or `greedy` for a path value with slashes; "" is the location's default."""
    explode: bool | None = None
    allow_reserved: bool = False
    media_type: str = ""
    """Set for a parameter with `content`, and for a body property with its own `encoding`."""
    part_media_types: tuple[str, ...] = ()
    """For a multipart body that is an array: the media type of each part. The last applies to all further parts."""

    def __post_init__(self) -> None:
        _normalize_attributes(self, "aliases", "enum")
        if self.schema is not None and type(self.schema) is not Schema:
            shape = SchemaSummarizer.within(self.schema).summarize(self.schema)
            for attribute in ("description", "type", "format", "enum"):
                force_setattr(self, attribute, getattr(self, attribute) or getattr(shape, attribute))
            _freeze_schema(self, "schema")


class SecurityScheme(Struct, frozen=True, gc=False):
    """One security scheme that an operation requires. It never holds a secret."""

    scheme: str
    kind: Literal["api_key", "bearer", "basic", "other"]
    """OAuth 2 and OpenID Connect count as `bearer`."""
    location: Literal["header", "query", "cookie"] = "header"
    name: str = "Authorization"
    prefix: str = ""
    """The word that the scheme's description puts before an API key in the `Authorization` header."""


class HttpSpec(Struct, frozen=True, gc=False):
    """How an endpoint is reached over HTTP."""

    method: str
    """In upper case."""
    path: str
    """As in the document, with any `#` suffix."""
    servers: tuple[str, ...] = ()
    """With variables substituted; relative only if the document gives no base."""
    body_type: str = ""
    """The request's media type, or "" if it has no body."""
    body_required: bool = False
    body_schema: Schema | None = None
    accept: tuple[str, ...] = ()
    security: tuple[tuple[SecurityScheme, ...], ...] = ()
    """Alternatives, each needing all of its credentials. An empty alternative makes them optional."""
    alternative_bodies: tuple[tuple[str, Schema | None, tuple[ParameterSpec, ...]], ...] = ()
    """The media type, schema and parameters of each other body, for arguments that `body_type` cannot hold."""
    response_headers: tuple[str, ...] = ()
    """The lowercase names of the headers that a successful response declares."""


class EndpointSpec(Struct, frozen=True, gc=False):
    """One operation of a tool."""

    name: str
    description: str = ""
    parameters: Sequence[ParameterSpec] = ()
    output_fields: Sequence[FieldSpec] = ()
    summary: str = ""
    """An OpenAPI summary or an MCP title."""
    aliases: Sequence[str] = ()
    tags: Sequence[str] = ()
    effect: Effect = "unknown"
    deprecated: bool = False
    returns_list: bool = False
    """Whether the response is an array, or a page that wraps one."""
    http: HttpSpec | None = None
    input_schema: Mapping[str, Any] | None = None
    """The source's own schema of all arguments, if it has one. Otherwise `parameters` define it."""
    output_schema: Mapping[str, Any] | None = None
    definitions: Definitions | None = None
    function: Any = None
    """The Python function behind the endpoint. A stored catalog omits it."""

    def __post_init__(self) -> None:
        _normalize_attributes(self, "parameters", "output_fields", "aliases", "tags")
        _freeze_schema(self, "input_schema")
        _freeze_schema(self, "output_schema")
        if self.effect not in EFFECTS:
            raise SpecError(f"endpoint {self.name!r} has the effect {self.effect!r}; use one of {', '.join(EFFECTS)}")

    @property
    def headline(self) -> str:
        """One short line that says what the endpoint does, without HTML."""
        text = strip_html((self.summary or self.description).strip()[:1000])
        line = " ".join(text.partition("\n\n")[0].split())
        sentence, stop, _ = line.partition(". ")
        line = sentence + stop.rstrip()
        return line if len(line) <= 120 else line[:119].rstrip() + "…"


class ToolSpec(Struct, frozen=True):
    """An API, an MCP server or a module."""

    name: str
    description: str = ""
    endpoints: Sequence[EndpointSpec] = ()
    namespace: str | None = None
    title: str = ""
    aliases: Sequence[str] = ()
    warnings: Sequence[str] = ()
    """What could not be loaded from the source, each with its location."""

    def __post_init__(self) -> None:
        _normalize_attributes(self, "endpoints", "aliases", "warnings")

    @property
    def key(self) -> str:
        return f"{self.namespace}.{self.name}" if self.namespace else self.name
