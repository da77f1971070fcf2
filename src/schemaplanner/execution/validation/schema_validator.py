"""A compiled JSON Schema, with messages that say how to correct a violation."""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import islice
from typing import Any

import jsonschema_rs
from jsonschema_rs import ValidationError
from jsonschema_rs import ValidationErrorKind as Kind

from schemaplanner.formatting import format_name_list, format_single_line, format_suggestion
from schemaplanner.json_codec import exceeds_depth, format_json
from schemaplanner.json_schema.subschemas import JsonSchema, iterate_subschemas, replace_one_of
from schemaplanner.model.bundle import DEFINITION_PREFIX

# Locating a violation takes far more stack than detecting it, and a stack overflow in the validator ends the process.
_MAX_LOCATED_DEPTH = 32
_SCHEMA_URI = "urn:schema"


class SchemaValidator:
    """Validates against a bundled `schema`, which it edits: `oneOf` becomes `anyOf`, and invalid patterns are removed.

    It never fetches a reference. `to_instance` replaces the Python types in a value that jsonschema_rs rejects. Each
    method raises ValueError for a value that is nested too deeply to validate.
    """

    def __init__(self, schema: JsonSchema, to_instance: Callable[[Any], Any]) -> None:
        self.schema = schema
        self._to_instance = to_instance
        for _, subschema in iterate_subschemas(schema):
            replace_one_of(subschema)  # Real documents have overlapping branches, where `oneOf` rejects every value.
        try:
            self._root = _compile_schema(schema)
        except ValidationError:
            _remove_invalid_patterns(schema)
            self._root = _compile_schema(schema)
        self._validators: dict[int, jsonschema_rs.Validator] = {id(schema): self._root}

    def resolve_ref(self, ref: str) -> Any:
        return self.schema["$defs"][ref.removeprefix(DEFINITION_PREFIX)]

    def is_valid(self, value: Any) -> bool:
        return self._evaluate(self._root, value)

    def matches_all(self, value: Any, subschemas: Iterable[JsonSchema | bool]) -> bool:
        """Return whether `value` is valid under each of `subschemas`, which are objects within `self.schema`."""
        return all(
            subschema if isinstance(subschema, bool) else self._evaluate(self._get_validator(subschema), value)
            for subschema in subschemas
        )

    def list_violations(self, value: Any, max_count: int) -> list[str]:
        """Return messages for the first `max_count` violations in `value`."""
        if self.is_valid(value):
            return []
        if exceeds_depth(value, _MAX_LOCATED_DEPTH):
            return ["an invalid value is nested too deeply to say where"]
        instance = self._to_instance(value)
        if max_count > 1:
            return [_format_violation(error) for error in islice(self._root.iter_errors(instance), max_count)]
        try:
            self._root.validate(instance)  # Unlike `iter_errors`, it stops at the first violation.
        except ValidationError as error:
            return [_format_violation(error)]
        return []

    def _evaluate(self, validator: jsonschema_rs.Validator, value: Any) -> bool:
        try:
            return validator.is_valid(value)
        except ValueError:  # Converting every value first would cost more than validating it.
            return validator.is_valid(self._to_instance(value))

    def _get_validator(self, subschema: JsonSchema) -> jsonschema_rs.Validator:
        if id(subschema) not in self._validators:
            steps = (str(step).replace("~", "~0").replace("/", "~1") for step in self._paths[id(subschema)])
            self._validators[id(subschema)] = jsonschema_rs.validator_at(
                _SCHEMA_URI, "/" + "/".join(steps), registry=self._registry, offline=True, validate_formats=False
            )
        return self._validators[id(subschema)]

    @cached_property
    def _paths(self) -> dict[int, tuple[str | int, ...]]:
        return {id(subschema): path for path, subschema in iterate_subschemas(self.schema)}

    @cached_property
    def _registry(self) -> jsonschema_rs.Registry:
        return jsonschema_rs.Registry([(_SCHEMA_URI, self.schema)], draft=jsonschema_rs.Draft202012)


def _compile_schema(schema: JsonSchema) -> jsonschema_rs.Validator:
    return jsonschema_rs.Draft202012Validator(schema, offline=True, validate_formats=False)


def _is_valid_pattern(pattern: str) -> bool:
    try:
        _compile_schema({"pattern": pattern})
    except ValidationError:
        return False
    return True


def _remove_invalid_patterns(root: JsonSchema) -> None:
    """Remove the regular expressions that do not compile. Bundling has removed all other invalid keywords."""
    subschemas = dict(iterate_subschemas(root))
    for path, schema in subschemas.items():
        invalid_names = [name for name in schema.get("patternProperties", ()) if not _is_valid_pattern(name)]
        for name in invalid_names:
            del schema["patternProperties"][name]
            schema["additionalProperties"] = True  # Any name might have matched.
        if "pattern" in schema and not _is_valid_pattern(schema["pattern"]):
            del schema["pattern"]
        elif not invalid_names:
            continue
        for index, step in enumerate(path):
            if step in ("not", "if") and path[:index] in subschemas:  # A weaker condition would reject more values.
                subschemas[path[:index]].pop(step, None)


def _format_violation(error: ValidationError, depth: int = 0) -> str:
    path, kind = ".".join(map(str, error.instance_path)), error.kind
    if isinstance(kind, Kind.Required):
        return f"{f'{path}.' if path else ''}{kind.property} is required"
    if isinstance(kind, Kind.AnyOf) and depth < 2:
        return ", or ".join(dict.fromkeys(_format_violation(errors[0], depth + 1) for errors in kind.context[:4]))
    if isinstance(kind, Kind.Enum):
        hint = format_suggestion(str(error.instance), (option for option in kind.options if isinstance(option, str)))
        options = format_name_list(map(format_json, kind.options), 40)
        message = f"{error.instance!r:.80} is not allowed{hint}; use one of {options}"
    else:  # The message starts with the value, which may be long.
        message = error.message if len(error.message) <= 240 else f"{error.message[:80]}…{error.message[-160:]}"
    return format_single_line(f"{path}: {message}" if path else message, 800)
