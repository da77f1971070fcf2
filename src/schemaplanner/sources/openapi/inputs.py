"""An operation's parameters and request body, as one flat list of uniquely named parameters."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec.structs import replace

from schemaplanner.documents.values import as_flag, as_list, as_object, as_text
from schemaplanner.errors import LoadError
from schemaplanner.json_schema.schema import Schema
from schemaplanner.json_schema.summary import SchemaSummarizer
from schemaplanner.model.files import OCTET_STREAM
from schemaplanner.model.media_types import FORM, MULTIPART_FORM, get_body_format, get_essence
from schemaplanner.model.specs import Location, ParameterSpec
from schemaplanner.sources.openapi import swagger
from schemaplanner.sources.openapi.references import References

LOCATIONS = frozenset(("path", "query", "querystring", "header", "cookie"))
_IGNORED_HEADERS = frozenset(("accept", "content-type", "authorization"))
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_GREEDY_PLACEHOLDER = re.compile(r"\{(?:\*.*|.*(?:[+*]|:path))\}")
_WILDCARD_TYPES = ("*/*", "application/*")
_FILE_SCHEMA = {"type": "string", "format": "binary"}


class RequestBody(NamedTuple):
    parameters: tuple[ParameterSpec, ...] = ()
    media_type: str = ""
    required: bool = False
    schema: Schema | None = None


@lru_cache(maxsize=1024)
def rank_media_type(media_type: str) -> int:
    """Return a lower rank for the media types that represent arguments and results best."""
    essence = get_essence(media_type)
    if essence == "application/json":
        return 0
    if essence.endswith(("+json", "/json")):
        return 2 if "*" in essence or "json-patch" in essence else 1
    return 3 if essence in _WILDCARD_TYPES else {FORM: 4, MULTIPART_FORM: 5}.get(essence, 6)


def select_media_type(content: Any) -> tuple[str, dict[str, Any]]:
    """Return the preferred media type of a `content` map, and its Media Type Object."""
    if type(content) is not dict or not content:
        return "", {}
    media_type = min(content, key=rank_media_type)
    return media_type or "*/*", as_object(content[media_type])


class ParameterBuilder:
    """Builds the parameters of one document. Operations that declare the same parameter share its spec."""

    def __init__(self, references: References, shapes: SchemaSummarizer) -> None:
        self._references = references
        self._shapes = shapes
        self._specs: dict[tuple[Any, ...], ParameterSpec] = {}
        self._body_properties: dict[tuple[Schema, bool], tuple[ParameterSpec, ...]] = {}

    def build_parameter(self, declared: dict[str, Any], context: str) -> ParameterSpec | None:
        """Return the spec of a Parameter Object, or None for a header that OpenAPI says to ignore."""
        name, location = declared["name"], declared["in"]
        if location == "header" and name.lower() in _IGNORED_HEADERS:
            return None
        media_type, schema = "", declared.get("schema")
        if schema is None and "content" in declared:
            media_type, media = select_media_type(declared["content"])
            schema = self._references.follow(media).get("schema")
            declared = {key: declared.get(key) for key in ("description", "required")}  # Styles need a `schema`.
        elif schema is None:
            schema = swagger.extract_schema(declared) if "type" in declared or "enum" in declared else {}
            declared = swagger.convert_collection_format(declared) | declared
        if as_flag(declared.get("x-ms-skip-url-encoding")):
            declared = declared | {"allowReserved": True}
        required = location == "path" or bool(as_flag(declared.get("required")))
        return self._build_spec(name, location, schema, required, declared, media_type, context)

    def build_bodies(self, declared: dict[str, Any], context: str) -> list[RequestBody]:
        """Return the preferred body of a Request Body Object, then those that can hold other arguments."""
        content = declared.get("content")
        if type(content) is not dict or not content:
            if content or "schema" in declared:
                raise LoadError("it needs a `content` object with a schema for each media type")
            return []
        media_types = sorted(content, key=rank_media_type)
        bodies = list(self._iterate_bodies(declared, media_types[0], context))
        for media_type in media_types[1:]:
            with suppress(LoadError):  # An unreadable alternative must not cost the preferred body.
                for body in self._iterate_bodies(declared, media_type, context):
                    if not any(_is_redundant(body, earlier_body) for earlier_body in bodies):
                        bodies.append(body)
        return bodies

    def _iterate_bodies(self, declared: dict[str, Any], media_type: str, context: str) -> Iterator[RequestBody]:
        """Yield the body for `media_type` as it is declared, then its other forms, such as a file."""
        media = self._references.follow(as_object(declared["content"][media_type]))
        media_type, schema = media_type or "*/*", media.get("schema")
        if "itemSchema" in media and get_body_format(media_type) != "raw":
            array_schema = {"type": "array", "items": media["itemSchema"]}
            schema = array_schema if schema is None else {"allOf": [array_schema, schema]}
        shape = self._shapes.summarize(schema)
        if shape.format in ("binary", "file") and shape.type == "object" and not shape.properties:
            schema = _FILE_SCHEMA  # Azure's documents describe a stream so.
        if "*" in media_type and rank_media_type(media_type) < 6:
            is_file = shape.format in ("binary", "file") or "contentMediaType" in as_object(schema)
            is_wildcard = get_essence(media_type) in _WILDCARD_TYPES
            if not is_file:
                yield self._build_body(declared, "application/json", schema, media, context)
            if is_file or (is_wildcard and shape.type in ("", "string")):
                file_type = media_type if is_wildcard else OCTET_STREAM
                yield self._build_body(declared, file_type, schema if is_file else _FILE_SCHEMA, media, context)
            return
        yield self._build_body(declared, media_type, schema, media, context)
        if get_body_format(media_type) == "json_sequence":
            if shape.type != "array":  # Before `itemSchema`, the schema described one record or the whole text.
                array_schema = {"type": "array", "items": schema if shape.type == "object" else {}}
                yield self._build_body(declared, media_type, array_schema, media, context)
            if schema is not None and shape.type != "string":
                yield self._build_body(declared, media_type, _FILE_SCHEMA, media, context)

    def _build_body(
        self, declared: dict[str, Any], media_type: str, schema: Any, media: dict[str, Any], context: str
    ) -> RequestBody:
        shape, stored_schema = self._shapes.summarize(schema), self._references.keep(schema, context)
        required = as_flag(declared.get("required"))
        if shape.properties and shape.type != "array":
            # Most authors omit `required` from a body that is required, so only an explicit false makes it optional.
            encodings = as_object(media.get("encoding")) if get_body_format(media_type) in ("form", "multipart") else {}
            if parameters := self._flatten_body(schema, stored_schema, required is not False, encodings, context):
                return RequestBody(parameters, media_type, bool(required), stored_schema)
        if schema is None and rank_media_type(media_type) == 6:
            schema = {"type": "string"} if media_type.startswith("text/") else _FILE_SCHEMA
        # An object with only `readOnly` properties needs no argument.
        needs_argument = bool(required) and (shape.type == "array" or not shape.properties)
        options = {"description": declared.get("description")}
        parameter = self._build_spec("body", "whole_body", schema, needs_argument, options, "", context)
        if "prefixEncoding" in media or "itemEncoding" in media:
            part_encodings = map(as_object, [*as_list(media.get("prefixEncoding")), media.get("itemEncoding")])
            part_media_types = tuple(as_text(encoding.get("contentType")) for encoding in part_encodings)
            parameter = replace(parameter, part_media_types=part_media_types)
        return RequestBody((parameter,), media_type, bool(required), stored_schema)

    def _flatten_body(
        self, schema: Any, stored_schema: Schema, is_required: bool, encodings: dict[str, Any], context: str
    ) -> tuple[ParameterSpec, ...]:
        key = stored_schema, is_required
        if not encodings and key in self._body_properties:
            return self._body_properties[key]
        shape = self._shapes.summarize(schema)
        parameters = []
        for name in (*shape.properties, *sorted(shape.required.difference(shape.properties))):
            member = shape.properties.get(name)
            if name and not self._shapes.summarize(member).read_only:
                encoding = as_object(encodings.get(name))
                required, media_type = is_required and name in shape.required, as_text(encoding.get("contentType"))
                parameters.append(self._build_spec(name, "body", member, required, encoding, media_type, context))
        return tuple(parameters) if encodings else self._body_properties.setdefault(key, tuple(parameters))

    def _build_spec(
        self,
        name: str,
        location: Location,
        schema: Any,
        required: bool,
        options: dict[str, Any],
        media_type: str,
        context: str,
    ) -> ParameterSpec:
        """`options` is the Parameter or Encoding Object that says how the value is serialized."""
        stored_schema = self._references.keep(schema, context)
        description, style = as_text(options.get("description")), as_text(options.get("style"))
        explode, allow_reserved = as_flag(options.get("explode")), bool(as_flag(options.get("allowReserved")))
        key = (name, location, stored_schema.json, required, description, style, explode, allow_reserved, media_type)
        spec = self._specs.get(key)
        if spec is None:
            shape = self._shapes.summarize(schema)
            spec = self._specs[key] = ParameterSpec(
                name=name,
                description=description or shape.description,
                required=required,
                type=shape.type,
                format=shape.format,
                enum=shape.enum,
                schema=stored_schema,
                location=location,
                style=style,
                explode=explode,
                allow_reserved=allow_reserved,
                media_type=media_type,
            )
        return spec


def _is_redundant(body: RequestBody, earlier_body: RequestBody) -> bool:
    """Return whether `earlier_body` holds all arguments that `body` does. Multipart and raw bodies add files."""
    body_format = get_body_format(body.media_type)
    is_string = body.parameters[0].location == "whole_body" and body.parameters[0].type in ("", "string")
    adds_files = body_format == "multipart" or (is_string and body_format != "json")
    return body.schema == earlier_body.schema and (body.media_type == earlier_body.media_type or not adds_files)


def normalize_placeholders(path: str, parameters: list[ParameterSpec]) -> tuple[str, list[ParameterSpec]]:
    """Return `path` with `{name}` for `:name`, `{name+}` and the like, and `parameters` with what those imply."""
    parameters = list(parameters)
    for index, spec in enumerate(parameters):
        if spec.location == "path" and f"{{{spec.name}}}" not in path:
            name = re.escape(spec.name)
            if match := re.search(rf"(?<=/):{name}(?!\w)|\{{[+*]*{name}(?:[+*?]|:[^{{}}]*)?\}}", path):
                path = f"{path[: match.start()]}{{{spec.name}}}{path[match.end() :]}"
                if match[0].startswith("{+"):
                    parameters[index] = replace(spec, allow_reserved=True)
                elif _GREEDY_PLACEHOLDER.fullmatch(match[0]) and spec.type != "array":
                    parameters[index] = replace(spec, style="greedy")
    return path, parameters


def arrange_parameters(declared: list[ParameterSpec], body: RequestBody, path: str) -> tuple[ParameterSpec, ...]:
    """Return the path parameters in the order of `path`, then the other `declared` ones, then those of `body`."""
    path_parameters = {spec.name: spec for spec in declared if spec.location == "path"}
    sent_path = path.partition("#")[0]
    parameters = [
        # A placeholder needs a value even if the document does not declare it.
        path_parameters.get(name) or ParameterSpec(name, required=True, location="path")
        for name in dict.fromkeys(_PLACEHOLDER.findall(path))
        if name in path_parameters or f"{{{name}}}" in sent_path
    ]
    parameters += (spec for spec in declared if spec.location != "path")
    parameters += body.parameters
    used_names = {spec.name for spec in parameters}
    if len(used_names) < len(parameters):
        earlier_names = set()
        for index, spec in enumerate(parameters):
            if spec.name in earlier_names:
                name = "request_body" if spec.location == "whole_body" else f"{spec.location}_{spec.name}"
                while name in used_names:
                    name += "_"
                used_names.add(name)
                parameters[index] = replace(spec, name=name, wire_name=spec.name)
            earlier_names.add(spec.name)
    return tuple(parameters)
