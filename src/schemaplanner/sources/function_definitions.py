"""Function definitions in the formats of MCP, OpenAI, Anthropic, Gemini and Bedrock."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from schemaplanner.documents.values import as_object, as_text, as_texts, describe_value, refs_in
from schemaplanner.errors import LoadError
from schemaplanner.formatting import format_name_list
from schemaplanner.json_schema.scalars import json_type
from schemaplanner.json_schema.schema import FragmentResolver, Schema
from schemaplanner.json_schema.summary import SchemaSummarizer
from schemaplanner.model.specs import Effect, EndpointSpec, ParameterSpec, ToolSpec
from schemaplanner.sources.outputs import Output, Outputs

_LIST_KEYS = ("tools", "functions", "functionDeclarations", "function_declarations")
_WRAPPER_KEYS = ("result", "toolConfig", "config", "body", "params")
_INPUT_KEYS = ("inputSchema", "input_schema", "parameters", "parametersJsonSchema", "parameters_json_schema")
_OUTPUT_KEYS = ("outputSchema", "output_schema", "responseJsonSchema", "response_json_schema", "response")
_BARE_KEYS = frozenset(("name", "description", "title", "annotations", "tags", *_OUTPUT_KEYS))
_DEFINITION_KEYS = _BARE_KEYS | {*_INPUT_KEYS, "required", "examples", "returns", "responses", "metadata", "_meta"}
_FOREIGN_KEYS = frozenset(("kind", "apiVersion", "$schema", "type"))
_SCHEMA_KEYWORDS = frozenset(("properties", "$ref", "allOf", "anyOf", "oneOf", "additionalProperties", "$defs"))


def find_definitions(document: Any) -> list[Any] | None:
    """The definitions in a list, a request body or a JSON-RPC reply. None if it is none of these."""
    if isinstance(document, list):
        found = list(_flattened(document))
        return found if not found or any(_is_definition(each) for each in found) else None
    if not isinstance(document, dict):
        return None
    if lists := [document[key] for key in _LIST_KEYS if isinstance(document.get(key), list)]:
        return [each for entries in lists for each in _flattened(entries)]
    if _is_definition(document):
        return [document]
    wrapped = (find_definitions(document[key]) for key in _WRAPPER_KEYS if isinstance(document.get(key), dict))
    return next((found for found in wrapped if found is not None), None)


def has_definition_list(document: Any) -> bool:
    """Return whether `document` has a list under a key that holds definitions, such as `tools`."""
    return any(isinstance(as_object(document).get(key), list) for key in _LIST_KEYS)


def _flattened(entries: list[Any]) -> Iterator[Any]:
    """An entry may hold several definitions: a page of a reply, a Gemini tool, a line of JSON Lines."""
    for entry in entries:
        inner = find_definitions(entry)
        yield from [entry] if inner is None else inner


def _unwrapped(definition: Mapping[str, Any]) -> Mapping[str, Any]:
    wrapped = (definition.get(key) for key in ("function", "toolSpec", "custom"))
    return next((inner for inner in wrapped if isinstance(inner, dict)), definition)


def _is_definition(value: Any) -> bool:
    """A name alone does not make a function of a record or of a package.json."""
    inner = _unwrapped(as_object(value))
    if "name" not in inner or explain_non_definition(value):
        return False
    takes_input = not inner.keys().isdisjoint(_INPUT_KEYS)
    return inner is not value or inner.get("type") == "function" or inner.keys() <= _BARE_KEYS or takes_input


def explain_non_definition(value: Any) -> str:
    """Return why `value` is not a function definition although it resembles one, or "".

    Pipelines, templates and logged calls also have a `name` and `parameters`. An object schema settles the doubt.
    """
    inner = _unwrapped(as_object(value))
    if "name" not in inner:
        return ""
    if "arguments" in inner and inner.keys().isdisjoint(_INPUT_KEYS):
        return f"{inner['name']!r:.80} has `arguments` and no schema, so it is a call or a prompt"
    parameters = inner.get("parameters")
    if "parameters" not in inner or _is_object_schema(parameters) or inner is not value:
        return ""
    if inner.get("type") == "function" or (isinstance(parameters, str) and parameters.lstrip().startswith("{")):
        return ""
    if (
        any(parameters.values() if isinstance(parameters, dict) else [parameters])
        and _parse_shorthand(parameters) is None
    ):
        return f"the `parameters` of {inner['name']!r:.80} are values, not a JSON Schema"
    if foreign_keys := [
        key
        for key, member in inner.items()
        if key in _FOREIGN_KEYS or (key not in _DEFINITION_KEYS and member and isinstance(member, dict | list))
    ]:
        key_list = format_name_list(foreign_keys, 6)
        return f"{inner['name']!r:.80} has no object schema, and keys that functions lack: {key_list}"
    return ""


def _is_object_schema(value: Any) -> bool:
    schema = as_object(value)
    if not _SCHEMA_KEYWORDS.isdisjoint(schema) or isinstance(schema.get("required"), list):
        return True
    declared_type = json_type(as_text(schema.get("type")))
    return declared_type == "object" or bool(declared_type and len(schema) == 1)


def _parse_shorthand(parameters: Any) -> dict[str, Any] | None:
    """Return the object schema for a list of named schemas, or a map from names to schemas or type names; else None."""
    if isinstance(parameters, list) and all(as_text(as_object(each).get("name")) for each in parameters):
        return {"type": "object", "properties": {as_text(each["name"]): each for each in parameters}}
    if not isinstance(parameters, dict):
        return None
    properties = {
        name: {"type": each} if isinstance(each, str) and json_type(each) else each for name, each in parameters.items()
    }
    is_schema_map = all(isinstance(each, dict) for each in properties.values())
    return {"type": "object", "properties": properties} if is_schema_map else None


def build_tool_from_definitions(name: str, definitions: Iterable[Any], description: str = "") -> ToolSpec:
    """One tool with an endpoint for each definition. What cannot be used is listed in its warnings."""
    endpoints: dict[str, EndpointSpec] = {}
    warnings: list[str] = []
    for position, definition in enumerate(definitions, 1):
        visibility = as_object(as_object(as_object(definition).get("_meta")).get("ui")).get("visibility")
        if visibility is not None and "model" not in as_texts(visibility):  # MCP Apps hides such a tool from models.
            continue
        try:
            endpoint = build_endpoint_from_definition(definition, warnings)
        except LoadError as error:
            warnings.append(f"definition {position}: skipped: {error}")
            continue
        if endpoints.setdefault(endpoint.name, endpoint) != endpoint:
            warnings.append(f"definition {position}: skipped: an earlier definition has the name {endpoint.name!r}")
    return ToolSpec(name, description, tuple(endpoints.values()), warnings=warnings)


def build_endpoint_from_definition(definition: Mapping[str, Any], warnings: list[str] | None = None) -> EndpointSpec:
    """The endpoint for one definition. Partial losses are added to `warnings`; without a name it is a `LoadError`."""
    inner = _unwrapped(as_object(definition))
    name = as_text(inner.get("name"))
    if not name:
        raise LoadError(f"a function definition needs a name, but this is {describe_value(definition)}")
    warnings = [] if warnings is None else warnings
    # `parameters` of any other type get their own warning.
    if isinstance(inner.get("parameters", {}), dict | list) and (reason := explain_non_definition(definition)):
        warnings.append(f"{name}: this may not be a function definition: {reason}")
    try:
        return _endpoint(name, inner, warnings)
    except RecursionError:
        raise LoadError(f"the schema of {name!r} is nested too deeply") from None


def _endpoint(name: str, definition: Mapping[str, Any], warnings: list[str]) -> EndpointSpec:
    inputs = _schema(name, definition, _INPUT_KEYS, warnings)
    outputs = _schema(name, definition, _OUTPUT_KEYS, warnings)
    if inputs and not _is_object_schema(inputs):
        inputs = _parse_shorthand(inputs) or inputs
    if inputs is not None:
        inputs = _with_required_list(inputs, definition)
    input_shapes, output_shapes = SchemaSummarizer.within(inputs), SchemaSummarizer.within(outputs)
    parameters = tuple(_parameters(inputs, input_shapes))
    output = Output() if outputs is None else Outputs(output_shapes).of(outputs)
    flaws = dict.fromkeys(input_shapes.flaws + output_shapes.flaws)
    warnings += (f"{name}: a schema accepts anything, because {flaw}" for flaw in flaws)
    annotations = as_object(definition.get("annotations"))
    return EndpointSpec(
        name=name,
        description=as_text(definition.get("description")),
        summary=as_text(definition.get("title")) or as_text(annotations.get("title")),
        parameters=parameters,
        output_fields=output.fields,
        returns_list=output.is_list,
        tags=as_texts(definition.get("tags")),
        effect=_infer_effect(annotations),
        deprecated=definition.get("deprecated") is True,
        input_schema=inputs,
        output_schema=outputs,
    )


def _schema(name: str, definition: Mapping[str, Any], keys: tuple[str, ...], warnings: list[str]) -> Any:
    key = next((key for key in keys if definition.get(key) not in (None, [])), None)
    if key is None:
        return None
    schema = definition[key]
    if isinstance(schema, dict) and schema.keys() == {"json"} and key == "inputSchema":  # Bedrock
        schema = schema["json"]
    if isinstance(schema, list):
        schema = _parse_shorthand(schema) or schema
    if isinstance(schema, str) and schema.lstrip().startswith("{"):  # logs and data sets hold schemas as text
        with suppress(msgspec.DecodeError):
            schema = msgspec.json.decode(schema)
    if not isinstance(schema, dict):
        warnings.append(f"{name}: {key} is ignored: it is {describe_value(schema)}, not a schema")
        return None
    resolve = FragmentResolver(schema)
    for ref in refs_in(schema):
        if resolve(ref) is None:
            warnings.append(f"{name}: {key}: the $ref {ref!r} is not inside the schema, so it accepts anything")
    return schema


def _with_required_list(schema: dict[str, Any], definition: Mapping[str, Any]) -> dict[str, Any]:
    """Hand-written definitions also put `required` beside the schema, or on each property."""
    flagged = [
        name for name, each in as_object(schema.get("properties")).items() if as_object(each).get("required") is True
    ]
    extra = [*as_texts(definition.get("required")), *flagged]
    return schema | {"required": list(dict.fromkeys([*as_texts(schema.get("required")), *extra]))} if extra else schema


def _parameters(schema: dict[str, Any] | None, shapes: SchemaSummarizer) -> Iterator[ParameterSpec]:
    root = shapes.summarize(schema)
    for name in (*root.properties, *sorted(root.required - root.properties.keys())):
        if name:
            member = root.properties.get(name)
            shape = shapes.summarize(member)
            yield ParameterSpec(
                name=name,
                description=shape.description,
                required=name in root.required,
                type=shape.type,
                format=shape.format,
                enum=shape.enum,
                schema=Schema(as_object(member)),
            )


def _infer_effect(annotations: Mapping[str, Any]) -> Effect:
    """Return the effect by MCP's hints and their defaults. A name proves nothing: only the server knows what it runs.

    MCP gives `destructiveHint` no meaning for a read-only tool, so its default of true there is no contradiction.
    """
    read_only = annotations.get("readOnlyHint", annotations.get("read_only_hint"))
    destructive = annotations.get("destructiveHint", annotations.get("destructive_hint"))
    if read_only is True:
        return "read"
    if destructive is False:
        return "write"
    return "destructive" if destructive is True or read_only is False else "unknown"
