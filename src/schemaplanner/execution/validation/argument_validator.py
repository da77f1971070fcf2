"""Validation and correction of the arguments of one endpoint with one request media type."""

from collections.abc import Callable, Collection
from decimal import Decimal
from functools import cached_property, partial
from typing import Any

from schemaplanner.execution.validation.argument_names import ArgumentNameResolver
from schemaplanner.execution.validation.coercion import Coercer, reject_json_text
from schemaplanner.execution.validation.file_arguments import convert_file_argument
from schemaplanner.execution.validation.schema_validator import SchemaValidator
from schemaplanner.formatting import format_name_list, format_suggestion
from schemaplanner.json_codec import format_json
from schemaplanner.json_schema.subschemas import (
    COMPOSITION_KEYWORDS,
    JsonSchema,
    list_member_schemas,
    list_parts,
    list_property_names,
)
from schemaplanner.model.bundle import body_schema, input_schema
from schemaplanner.model.request_bodies import collect_body_properties
from schemaplanner.model.specs import BODY_LOCATIONS, EndpointSpec, ParameterSpec

_MAX_VIOLATION_COUNT = 10
_MAX_UNKNOWN_NAME_COUNT = 5
_LOCATIONS_WITHOUT_NULL = ("query", "querystring", "header", "cookie")
_OPEN_OBJECT_KEYWORDS = ("additionalProperties", "patternProperties", "unevaluatedProperties")


class ArgumentValidator:
    """Validates the arguments of `spec`, which is one of the body `variants` of an endpoint."""

    def __init__(self, spec: EndpointSpec, variants: list[EndpointSpec]) -> None:
        self._spec, self._variants = spec, variants
        self._parameters = {parameter.name: parameter for parameter in spec.parameters}
        self._required_names = {parameter.name for parameter in spec.parameters if parameter.required}
        self._non_null_names = {each.name for each in spec.parameters if each.location in _LOCATIONS_WITHOUT_NULL}
        self._body_parameters = {
            each.wire_name or each.name: each for each in spec.parameters if each.location == "body"
        }
        self._input_coercers = {frozenset[str](): self._create_coercer(input_schema(spec))}
        self._inputs = self._input_coercers[frozenset()].validator
        schema = body_schema(spec) if self._body_parameters else None
        self._body_coercer = self._create_coercer(schema) if schema else None
        owner = self._inputs if spec.http is None else self._body_coercer and self._body_coercer.validator
        parts = _list_object_parts(owner, [owner.schema]) if owner else []
        self._known_names = {*self._parameters, *list_property_names(parts)}
        # The upstream would ignore a mistyped name, so an undeclared one is invalid unless the schema expects some.
        self._is_open = any(
            part.get(keyword, False) is not False for part in parts for keyword in _OPEN_OBJECT_KEYWORDS
        )
        if spec.input_schema is not None and not self._known_names:
            self._is_open |= not any(keyword in part for part in parts for keyword in _OPEN_OBJECT_KEYWORDS)

    def is_valid(
        self,
        arguments: dict[str, Any],
        special_names: set[str | None],
        get_provided_names: Callable[[], Collection[str]],
    ) -> bool:
        """Return whether `arguments` need no correction. `special_names` is the result of `copy_json_value`."""
        coercers = (self._input_coercers[frozenset()], self._body_coercer)
        if special_names and any(coercer.may_convert(special_names) for coercer in coercers if coercer):
            return False
        if not (arguments.keys() <= self._known_names or (self._is_open and not self._aliases & arguments.keys())):
            return False
        if self._non_null_names and any(arguments[name] is None for name in self._non_null_names & arguments.keys()):
            return False
        if not self._get_input_coercer(arguments, get_provided_names).validator.is_valid(arguments):
            return False
        properties = collect_body_properties(self._spec, arguments) if self._body_coercer else None
        return self._body_coercer is None or properties is None or self._body_coercer.validator.is_valid(properties)

    def resolve_names(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return arguments if arguments.keys() <= self._known_names else self._name_resolver.resolve_names(arguments)

    def correct_arguments(
        self, arguments: dict[str, Any], get_provided_names: Callable[[], Collection[str]]
    ) -> dict[str, Any]:
        """Return `arguments` in their valid form, or raise a ValueError that lists the remaining violations."""
        arguments = {
            name: self._split_delimited_value(name, value)
            for name, value in self.resolve_names(arguments).items()
            if value is not None or not self._omits_null(name)
        }
        unknown_names = [] if self._is_open else [name for name in arguments if name not in self._known_names]
        arguments = {name: value for name, value in arguments.items() if self._is_open or name in self._known_names}
        violations = self._format_unknown_names(unknown_names)
        inputs = self._get_input_coercer(arguments, get_provided_names)
        arguments = inputs.coerce_object(arguments)
        if self._body_coercer and (properties := collect_body_properties(self._spec, arguments)) is not None:
            convert_file = partial(convert_file_argument, self._spec, self._body_parameters)
            properties = self._body_coercer.coerce_object(properties)
            properties = self._body_coercer.convert_special_values(properties, convert_file)
            arguments = self._replace_body_properties(arguments, properties)
        arguments = inputs.convert_special_values(
            arguments, partial(convert_file_argument, self._spec, self._parameters)
        )
        violations += inputs.validator.list_violations(arguments, _MAX_VIOLATION_COUNT)
        if self._body_coercer and not violations and properties is not None:
            violations += self._body_coercer.validator.list_violations(properties, _MAX_VIOLATION_COUNT)
        if violations:
            raise ValueError("; ".join(violations[:_MAX_VIOLATION_COUNT]))
        return arguments

    def _create_coercer(self, schema: JsonSchema) -> Coercer:
        # In a JSON Merge Patch (RFC 7396), null deletes a property, so omitting it would change the request.
        is_merge_patch = self._spec.http is not None and "merge-patch" in self._spec.http.body_type
        return Coercer(SchemaValidator(reject_json_text(schema), _to_instance), allows_omission=not is_merge_patch)

    def _get_input_coercer(
        self, arguments: dict[str, Any], get_provided_names: Callable[[], Collection[str]]
    ) -> Coercer:
        """Return the coercer for the input schema, in which the connection's parameters are optional."""
        provided_names = frozenset(() if self._required_names <= arguments.keys() else get_provided_names())
        if provided_names not in self._input_coercers:
            required_names = [name for name in self._inputs.schema.get("required", ()) if name not in provided_names]
            self._input_coercers[provided_names] = self._create_coercer(
                self._inputs.schema | {"required": required_names}
            )
        return self._input_coercers[provided_names]

    def _omits_null(self, name: str) -> bool:
        """Return whether a null for `name` cannot be sent: it is outside the body, or in another variant's body."""
        if name in self._parameters:
            return name in self._non_null_names
        return any(parameter.name == name for variant in self._variants for parameter in variant.parameters)

    def _split_delimited_value(self, name: str, value: Any) -> Any:
        """Return `"a,b"` as a list if `name` is an array that is sent in exactly that form."""
        parameter = self._parameters.get(name)
        if not (isinstance(value, str) and "," in value and parameter and _is_comma_delimited(parameter)):
            return value
        schemas = list_member_schemas([self._inputs.schema], name)
        return (
            value
            if value.lstrip().startswith(("[", "{")) or self._inputs.matches_all(value, schemas)
            else value.split(",")
        )

    def _replace_body_properties(self, arguments: dict[str, Any], properties: dict[str, Any]) -> dict[str, Any]:
        names = {wire_name: parameter.name for wire_name, parameter in self._body_parameters.items()}
        result = {
            name: value
            for name, value in arguments.items()
            if name in self._parameters and self._parameters[name].location != "body"
        }
        return result | {names.get(wire_name, wire_name): value for wire_name, value in properties.items()}

    def _format_unknown_names(self, names: list[str]) -> list[str]:
        if not names:
            return []
        messages = [
            f"unknown argument {name!r:.80}{format_suggestion(name, self._parameters)}"
            for name in names[:_MAX_UNKNOWN_NAME_COUNT]
        ]
        message = f"the arguments are: {format_name_list(self._parameters, 40)}"
        listed_names = set(self._known_names)
        for variant in self._variants:
            body_names = {parameter.name for parameter in variant.parameters if parameter.location in BODY_LOCATIONS}
            if variant.http and not body_names <= listed_names:
                message += f" (or, for {variant.http.body_type}: {format_name_list(body_names, 40)})"
                listed_names |= body_names
        return [*messages, message]

    @cached_property
    def _aliases(self) -> set[str]:
        return {alias for parameter in self._spec.parameters for alias in parameter.aliases} - self._known_names

    @cached_property
    def _name_resolver(self) -> ArgumentNameResolver:
        parts = _list_object_parts(self._inputs, [self._inputs.schema])
        nested_names = {
            name: list_property_names(_list_object_parts(self._inputs, list_member_schemas(parts, name)))
            for name, parameter in self._parameters.items()
            if parameter.type == "object"
        }
        # A name that resolves to a property of another variant's body selects that variant.
        other_parameters = (
            each for variant in self._variants for each in variant.parameters if each.location == "body"
        )
        parameters = [*self._spec.parameters, *(each for each in other_parameters if each.name not in self._parameters)]
        return ArgumentNameResolver(parameters, nested_names, self._is_open)


def _list_object_parts(validator: SchemaValidator, schemas: list[Any]) -> list[JsonSchema]:
    return list_parts(schemas, validator.resolve_ref, (*COMPOSITION_KEYWORDS, "then", "else"))


def _is_comma_delimited(parameter: ParameterSpec) -> bool:
    is_joined = parameter.explode is False or parameter.location in ("path", "header")
    return parameter.type == "array" and is_joined and parameter.style in ("", "form", "simple")


def _to_instance(value: Any) -> Any:
    """Return `value` with plain Decimals for numeric subclasses, and for bytes a string of the same length."""
    if isinstance(value, dict):
        return {key: _to_instance(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_to_instance(item) for item in value]
    if isinstance(value, float | Decimal) and type(value) is not float:
        return Decimal(format_json(value))
    return value.decode("latin-1") if isinstance(value, bytes) else value
