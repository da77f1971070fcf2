"""Validation of a call's arguments and response against the schemas of its endpoint."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

from schemaplanner.errors import ArgumentError
from schemaplanner.execution.validation.argument_validator import ArgumentValidator
from schemaplanner.execution.validation.json_values import copy_json_value
from schemaplanner.execution.validation.schema_projection import project_schema
from schemaplanner.execution.validation.schema_validator import SchemaValidator
from schemaplanner.json_codec import decode_json, encode_json, strip_literals
from schemaplanner.model.bundle import output_schema
from schemaplanner.model.request_bodies import list_body_variants, select_body_variant
from schemaplanner.model.results import Entry

_MAX_LOCATED_RESPONSE_BYTES = 2**20
_PROJECTION_CACHE_SIZE = 8


class EndpointValidator:
    """The compiled schemas of one endpoint."""

    def __init__(self, entry: Entry) -> None:
        self.id, self.spec = entry.id, entry.spec
        self._variants = list_body_variants(entry.spec)
        self._argument_validators: dict[int, ArgumentValidator] = {}

    def validate_arguments(
        self, raw_arguments: object, get_provided_names: Callable[[], Collection[str]] = tuple
    ) -> dict[str, Any]:
        """Return a valid copy of `raw_arguments`, or raise an `ArgumentError` that lists their violations.

        `get_provided_names` returns the parameters that the connection supplies, such as an API key.
        """
        if isinstance(raw_arguments, str):
            with suppress(ValueError, RecursionError):
                raw_arguments = decode_json(raw_arguments)
        if type(raw_arguments) is not dict and not isinstance(raw_arguments, Mapping):
            raise ArgumentError(f"the arguments of {self.id} must be an object of names and values")
        special_names: set[str | None] = set()
        try:
            arguments: dict[str, Any] = copy_json_value(raw_arguments, special_names)
        except (ValueError, RecursionError) as error:
            raise ArgumentError(f"the arguments of {self.id} are not JSON values: {error}") from None
        try:
            validator = self._select_validator(arguments)
            if validator.is_valid(arguments, special_names, get_provided_names):
                return arguments
            return self._correct_arguments(validator.resolve_names(arguments), get_provided_names)
        except (ValueError, RecursionError) as error:
            raise ArgumentError(f"{self.id} was not called: {error}") from None

    def get_response_warnings(self, data: Any, fields: Sequence[str] = ()) -> list[str]:
        """Return a warning if `data` violates the response schema; with `fields`, only at or below those paths."""
        try:
            validator = self._response_validator
            if validator is None or validator.is_valid(data):
                return []
            if fields:
                validator = self._get_projected_validator(_add_wrapper_keys(data, fields))
                if validator.is_valid(data):
                    return []
            is_large = len(encode_json(data)) > _MAX_LOCATED_RESPONSE_BYTES
            violations = ["it is too large to say where"] if is_large else validator.list_violations(data, 1)
        except (ValueError, RecursionError) as error:
            return [f"the response was not validated against its schema: {error!s:.200}"]
        return [f"the response departs from its schema: {violation}" for violation in violations]

    def _select_validator(self, arguments: dict[str, Any]) -> ArgumentValidator:
        index = select_body_variant(self._variants, arguments)
        if index not in self._argument_validators:
            self._argument_validators[index] = ArgumentValidator(self._variants[index], self._variants)
        return self._argument_validators[index]

    def _correct_arguments(
        self, arguments: dict[str, Any], get_provided_names: Callable[[], Collection[str]]
    ) -> dict[str, Any]:
        validator = self._select_validator(arguments)
        arguments = validator.correct_arguments(arguments, get_provided_names)
        # The request is built for the variant that the final arguments select.
        final_validator = self._select_validator(arguments)
        if final_validator is validator:
            return arguments
        return final_validator.correct_arguments(arguments, get_provided_names)

    @cached_property
    def _response_validator(self) -> SchemaValidator | None:
        schema = output_schema(self.spec)
        return SchemaValidator(schema, strip_literals) if schema else None

    @cached_property
    def _get_projected_validator(self) -> Callable[[frozenset[str]], SchemaValidator]:
        assert self._response_validator
        schema = self._response_validator.schema
        return lru_cache(_PROJECTION_CACHE_SIZE)(
            lambda paths: SchemaValidator(project_schema(schema, paths), strip_literals)
        )


def _add_wrapper_keys(data: Any, fields: Sequence[str]) -> frozenset[str]:
    """Return `fields`, with those that `data` lacks at its top level also below each key that may wrap its rows."""
    if not isinstance(data, dict):
        return frozenset(fields)
    wrapper_keys = [key for key, value in data.items() if isinstance(value, list) or len(data) == 1]
    nested_paths = [path for path in fields if path not in data and path.partition(".")[0] not in data]
    return frozenset((*fields, *(f"{key}.{path}" for key in wrapper_keys[:32] for path in nested_paths)))
