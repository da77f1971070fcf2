"""The class and attribute names of the stored format, mapped to their Python names."""

from msgspec import Struct

from schemaplanner.json_schema.schema import Definitions
from schemaplanner.model.specs import EndpointSpec, FieldSpec, HttpSpec, ParameterSpec, SecurityScheme, ToolSpec

# Stored class name: (class, {stored attribute name: Python attribute name}). The codec instantiates only these classes.
# Never change a stored name: a rename in Python changes only the value. Append a new attribute, which needs a default.
STORED_SPECS: dict[str, tuple[type[Struct], dict[str, str]]] = {
    "ToolSpec": (
        ToolSpec,
        {
            "name": "name",
            "description": "description",
            "endpoints": "endpoints",
            "namespace": "namespace",
            "title": "title",
            "aliases": "aliases",
            "warnings": "warnings",
        },
    ),
    "EndpointSpec": (
        EndpointSpec,
        {
            "name": "name",
            "description": "description",
            "parameters": "parameters",
            "output_fields": "output_fields",
            "summary": "summary",
            "aliases": "aliases",
            "tags": "tags",
            "effect": "effect",
            "deprecated": "deprecated",
            "returns_list": "returns_list",
            "http": "http",
            "input_schema": "input_schema",
            "output_schema": "output_schema",
            "definitions": "definitions",
            "function": "function",
        },
    ),
    "ParameterSpec": (
        ParameterSpec,
        {
            "name": "name",
            "description": "description",
            "required": "required",
            "aliases": "aliases",
            "type": "type",
            "format": "format",
            "enum": "enum",
            "unit": "unit",
            "schema": "schema",
            "location": "location",
            "wire_name": "wire_name",
            "style": "style",
            "explode": "explode",
            "allow_reserved": "allow_reserved",
            "media_type": "media_type",
            "part_media_types": "part_media_types",
        },
    ),
    "FieldSpec": (
        FieldSpec,
        {
            "name": "name",
            "description": "description",
            "aliases": "aliases",
            "type": "type",
            "unit": "unit",
        },
    ),
    "HttpSpec": (
        HttpSpec,
        {
            "method": "method",
            "path": "path",
            "servers": "servers",
            "body_type": "body_type",
            "body_required": "body_required",
            "body_schema": "body_schema",
            "accept": "accept",
            "security": "security",
            "alternative_bodies": "alternative_bodies",
            "response_headers": "response_headers",
        },
    ),
    "Credential": (
        SecurityScheme,
        {
            "scheme": "scheme",
            "kind": "kind",
            "location": "location",
            "name": "name",
            "prefix": "prefix",
        },
    ),
    "Definitions": (
        Definitions,
        {
            "schemas": "schemas",
            "dialect": "dialect",
        },
    ),
}
