"""Converting an invalid value to the one valid value that it can mean."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from schemaplanner.execution.validation.argument_names import rename_keys
from schemaplanner.execution.validation.json_values import is_special_value
from schemaplanner.execution.validation.schema_validator import SchemaValidator
from schemaplanner.json_codec import decode_json, encode_json, format_json
from schemaplanner.json_schema.subschemas import (
    JsonSchema,
    get_types,
    iterate_subschemas,
    list_member_schemas,
    list_parts,
    list_property_names,
)

ValuePath = tuple[str | int, ...]
FileConverter = Callable[[str | bytes, list[JsonSchema], ValuePath], Any]

_MAX_DEPTH = 100  # Each level of a value takes up to four Python frames.
_MAX_BRANCH_COUNT = 1024
_MAX_INTEGER_DIGITS = 400
_JSON_TYPES = {dict: "object", list: "array", str: "string", bytes: "string", bool: "boolean", type(None): "null"}
_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
_OMISSION_STRINGS = ("", "null", "None", "undefined")
_PYTHON_CONSTANTS = {"True": "true", "False": "false", "None": "null"}
_CODE_FENCE = re.compile(r"(?s)^```(?:json)?\s*(.*?)\s*```$")
_LOOSE_NUMBER = re.compile(r"([-+]?)(?=\.?\d)(\d*)(?:\.(\d*))?", re.ASCII)
_PYTHON_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*+"?|'([^'\\]*+)'|\b(?:True|False|None)\b""", re.DOTALL)
# Only between letters: `-created` and `created` are opposite sort orders, and `1-2` is not `12`.
_ENUM_SEPARATOR = re.compile(r"(?<=[^\W\d_])[ _-](?=[^\W\d_])")


def reject_json_text(root: JsonSchema) -> JsonSchema:
    """Edit and return `root`, so that a schema with `properties` or `items` but no `type` rejects their JSON text.

    Many documents omit `type` there. Such a string is then coerced, where it would otherwise be sent as a string.
    """
    for _, schema in iterate_subschemas(root):
        if schema.keys().isdisjoint(("type", "not", "enum", "const")) and (types := _infer_container_types([schema])):
            schema["not"] = {"type": "string", "pattern": r"^\s*\{" if "object" in types else r"^\s*\["}
    return root


class _Branch(NamedTuple):
    """One way to satisfy some schemas: a choice of one subschema from each of their `anyOf`s."""

    schemas: list[Any]
    """The original schemas and the chosen subschemas."""
    parts: list[JsonSchema]
    """The same with all that they include through `$ref` and `allOf`."""
    types: frozenset[str]
    """The allowed JSON types, where `number` implies `integer`. Empty if the branch declares none."""
    choices: list[Any] | None
    """The values of `enum` or `const`."""
    property_names: frozenset[str]

    def allows_type(self, json_type: str) -> bool:
        return not self.types or json_type in self.types


class Coercer:
    """Converts values for the schema of `validator`. With `allows_omission`, an invalid null or "" means absent."""

    def __init__(self, validator: SchemaValidator, *, allows_omission: bool = True) -> None:
        self.validator = validator
        self._allows_omission = allows_omission
        self._branches: dict[tuple[int, ...], list[_Branch]] = {}

    def coerce_object(self, value: dict[str, Any]) -> dict[str, Any]:
        """Return `value` with each invalid member converted where the schema allows exactly one interpretation.

        Valid members are unchanged, and the result may still be invalid. Raises ValueError for an ambiguous member.
        """
        result = self._coerce(value, [self.validator.schema], (), {})
        return result if isinstance(result, dict) else value

    def convert_special_values(self, value: dict[str, Any], convert_file: FileConverter) -> dict[str, Any]:
        """Return `value` with 12.0 as 12 where only an integer is valid, and each file passed to `convert_file`."""
        return dict(self._convert_special_values(value, [self.validator.schema], (), convert_file))

    def may_convert(self, special_names: set[str | None]) -> bool:
        """Return whether `convert_special_values` may change a value that has these `special_names`."""
        return None in special_names or "*" in self._integer_names or not self._integer_names.isdisjoint(special_names)

    @cached_property
    def _integer_names(self) -> set[str]:
        """The names of the properties, at any depth, whose value or items may be integers. `*` is any name."""
        members = []
        for _, schema in iterate_subschemas(self.validator.schema):
            members += schema.get("properties", {}).items()
            others = (schema.get("additionalProperties"), *schema.get("patternProperties", {}).values())
            members += (("*", other) for other in others)
        keywords = ("allOf", "anyOf", "items", "prefixItems")
        return {
            name
            for name, member in members
            for part in list_parts([member], self.validator.resolve_ref, keywords)
            if "integer" in _create_branch([], [part]).types and "number" not in get_types(part)
        }

    def _coerce(self, value: Any, schemas: list[Any], path: ValuePath, memo: dict[Any, Any]) -> Any:
        if len(path) > _MAX_DEPTH or self.validator.matches_all(value, schemas):
            return value
        key = (id(value), *map(id, schemas))  # Without the memo, nested unions take exponential time.
        if key not in memo:
            memo[key] = value, value  # The result for a recursive `default`. It also keeps `id(value)` in use.
            memo[key] = self._select_interpretation(value, schemas, path, memo), value
        return memo[key][0]

    def _select_interpretation(self, value: Any, schemas: list[Any], path: ValuePath, memo: dict[Any, Any]) -> Any:
        branches = self._list_branches(schemas)
        # If the type is right, another type would only evade a constraint such as `maximum`.
        has_valid_type = _allows_any_value(branches, _get_json_type(value))
        # `[1, 2]` for an array of arrays could be one row or two, so only a property's value is wrapped in an array.
        can_wrap = not has_valid_type and bool(path) and isinstance(path[-1], str)
        candidates = []
        valid_candidates = defaultdict[tuple[bool, bool], dict[bytes, Any]](dict)
        for branch in branches:
            for converted in _iterate_conversions(value, branch, has_valid_type, can_wrap):
                candidate, rank = converted, (False, False)
                if isinstance(converted, dict):
                    # A property that only another branch declares shows that the caller means that branch.
                    other_names = converted.keys() - branch.property_names
                    is_intended = all(other_names.isdisjoint(other.property_names) for other in branches)
                    candidate = self._coerce_object(converted, branch, is_intended, path, memo)
                    rank = not is_intended, not candidate.keys() <= converted.keys()
                elif isinstance(converted, list):
                    candidate = [
                        self._coerce(item, list_member_schemas(branch.parts, index), (*path, index), memo)
                        for index, item in enumerate(converted)
                    ]
                candidates.append(candidate)
                if self.validator.matches_all(candidate, branch.schemas):
                    valid_candidates[rank][encode_json(candidate)] = candidate
        if valid_candidates:
            return _get_unique_candidate(value, valid_candidates[min(valid_candidates)], path)
        # A partial conversion lets validation report only the remaining violations.
        return candidates[0] if len(candidates) == 1 else value

    def _coerce_object(
        self, value: dict[str, Any], branch: _Branch, fills_defaults: bool, path: ValuePath, memo: dict[Any, Any]
    ) -> dict[str, Any]:
        parts = self._add_conditional_parts(value, branch.parts)
        names = {name: name for name in list_property_names(parts)}
        required_names = dict.fromkeys(name for part in parts for name in part.get("required", ()))
        is_closed = any(
            part.get(key) is False for part in parts for key in ("additionalProperties", "unevaluatedProperties")
        )
        has_patterns = any("patternProperties" in part for part in parts)
        value = rename_keys(value, names, names if is_closed and not has_patterns else required_names)
        result, omitted_values = {}, {}
        for name, item in value.items():
            schemas = list_member_schemas(parts, name)
            result[name] = self._coerce(item, schemas, (*path, name), memo)
            if self._allows_omission and name in names and self._is_omission(result[name], schemas):
                omitted_values[name] = result.pop(name)
        for name in required_names:
            if name not in result:
                defaults = self._list_defaults(list_member_schemas(parts, name), (*path, name), memo)
                if defaults and fills_defaults:
                    result[name] = deepcopy(defaults[0])
                elif name in omitted_values:
                    result[name] = omitted_values[name]
        return result

    def _is_omission(self, value: Any, schemas: list[Any]) -> bool:
        is_omission_string = value in _OMISSION_STRINGS and not _allows_any_value(
            self._list_branches(schemas), "string"
        )
        return (value is None or is_omission_string) and not self.validator.matches_all(value, schemas)

    def _list_defaults(self, schemas: list[Any], path: ValuePath, memo: dict[Any, Any]) -> list[Any]:
        """Return the valid values for a required property that is absent: its `default`, or its only choice."""
        branches = self._list_branches(schemas)
        defaults = [part["default"] for branch in branches for part in branch.parts if "default" in part]
        if len(branches) == 1 and len(choices := branches[0].choices or ()) == 1:
            defaults += choices
        defaults = [self._coerce(default, schemas, path, memo) for default in defaults[:2]]
        return [default for default in defaults if self.validator.matches_all(default, schemas)]

    def _convert_special_values(self, value: Any, schemas: list[Any], path: ValuePath, convert: FileConverter) -> Any:
        branches = self._list_branches(schemas)
        if len(branches) > 1:
            branches = [each for each in branches if self.validator.matches_all(value, each.schemas)] or branches
        if isinstance(value, float | Decimal):
            is_integer = all("integer" in branch.types and "number" not in branch.types for branch in branches)
            number = Decimal(format_json(value))  # `int(1e23)` would have other digits.
            return int(number) if is_integer and number.adjusted() < _MAX_INTEGER_DIGITS else value
        if isinstance(value, str | bytes):
            return convert(value, [part for branch in branches for part in branch.parts], path)
        parts, result = self._add_conditional_parts(value, branches[0].parts), value.copy()
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(item, dict | list) or is_special_value(item):
                result[key] = self._convert_special_values(item, list_member_schemas(parts, key), (*path, key), convert)
        return result

    def _add_conditional_parts(self, value: Any, parts: list[JsonSchema]) -> list[JsonSchema]:
        """Return `parts` and the `then`, `else` and `dependentSchemas` in them that apply to `value`."""
        schemas = []
        for part in parts:
            if "if" in part:
                schemas.append(part.get("then" if self.validator.matches_all(value, [part["if"]]) else "else"))
            if "dependentSchemas" in part:
                schemas += (schema for name, schema in part["dependentSchemas"].items() if name in value)
        return parts + list_parts(schemas, self.validator.resolve_ref) if schemas else parts

    def _list_branches(self, schemas: list[Any]) -> list[_Branch]:
        """Return the branches of `schemas`. Beyond `_MAX_BRANCH_COUNT`, their `anyOf`s are not expanded."""
        key = tuple(map(id, schemas))
        if key not in self._branches:
            branches = []
            pending: list[tuple[list[Any], frozenset[int]]] = [(schemas, frozenset())]
            for chosen_schemas, expanded_ids in pending:
                parts = list_parts(chosen_schemas, self.validator.resolve_ref)
                union = next((part for part in parts if "anyOf" in part and id(part) not in expanded_ids), None)
                if union is None:
                    branches.append(_create_branch(chosen_schemas, parts))
                elif len(pending) + len(union["anyOf"]) > _MAX_BRANCH_COUNT:
                    branches = [_create_branch(schemas, list_parts(schemas, self.validator.resolve_ref))]
                    break
                else:
                    pending += (([*chosen_schemas, each], expanded_ids | {id(union)}) for each in union["anyOf"])
            self._branches[key] = branches
        return self._branches[key]


def _create_branch(schemas: list[Any], parts: list[JsonSchema]) -> _Branch:
    enums = [
        [part["const"]] if "const" in part else part["enum"] for part in parts if "const" in part or "enum" in part
    ]
    choices = min(enums, key=len, default=None)
    type_sets = [get_types(part) for part in parts if "type" in part] or [
        set(map(_get_json_type, choices or ())) or _infer_container_types(parts)
    ]
    types = set.intersection(*(types | {"integer"} if "number" in types else types for types in type_sets))
    return _Branch(schemas, parts, frozenset(types), choices, frozenset(list_property_names(parts)))


def _infer_container_types(parts: list[JsonSchema]) -> set[str]:
    return {
        name for part in parts for keyword, name in (("properties", "object"), ("items", "array")) if keyword in part
    }


def _get_unique_candidate(value: Any, candidates: dict[bytes, Any], path: ValuePath) -> Any:
    """Return the only one of `candidates`, which are keyed by their JSON. `[12]` and `12` count as one."""
    keys = [key for key in candidates if not (key.startswith(b"[") and key[1:-1] in candidates)]
    if len(keys) > 1:
        name, choices = ".".join(map(str, path)), " or ".join(f"{key.decode():.80}" for key in keys[:3])
        raise ValueError(f"{name or 'the arguments'}: {format_json(value):.80} is ambiguous; give {choices}")
    return candidates[keys[0]]


def _allows_any_value(branches: Sequence[_Branch], json_type: str) -> bool:
    """Return whether one of `branches` allows `json_type` and has no `enum`."""
    return any(branch.choices is None and branch.allows_type(json_type) for branch in branches)


def _get_json_type(value: Any) -> str:
    return _JSON_TYPES.get(type(value)) or ("integer" if type(value) is int or is_special_value(value) else "number")


def _iterate_conversions(value: Any, branch: _Branch, has_valid_type: bool, can_wrap: bool) -> Iterator[Any]:
    """Yield what `value` may mean in a type of `branch`. The members of arrays and objects are not converted."""
    match value:
        case None:
            return
        case dict() | list() if branch.allows_type(_get_json_type(value)):
            yield value
        case dict() | list() if any("json" in part.get("contentMediaType", "") for part in branch.parts):
            yield format_json(value)
        # For a string without an enum, `["a"]` could also mean its JSON text.
        case [item] if not (has_valid_type or _allows_any_value([branch], "string") or isinstance(item, list | None)):
            yield from _iterate_scalar_conversions(item, branch)
        case str() | int() | float() | Decimal() if isinstance(value, str) or not has_valid_type:
            yield from _iterate_scalar_conversions(value, branch)
    if can_wrap and "array" in branch.types and not isinstance(value, list):
        start = value.lstrip()[:5] if isinstance(value, str) else ""
        if not start.startswith("[") and value not in _OMISSION_STRINGS:  # `[` starts an array, even a malformed one.
            yield [value]
            if start and "," in value and not start.startswith(("{", "data:")):
                yield [item.strip() for item in value.split(",")]


def _iterate_scalar_conversions(value: Any, branch: _Branch) -> Iterator[Any]:
    if isinstance(value, dict | bytes):
        if _get_json_type(value) in branch.types:
            yield value
        return
    text = value if isinstance(value, str) else format_json(value)
    if "boolean" in branch.types and (boolean := _BOOLEANS.get(text.strip().lower())) is not None:
        yield boolean
    for parsed in _parse_literal(text):
        if not isinstance(parsed, str | bool) and _get_json_type(parsed) in branch.types:
            yield parsed
    if branch.choices is not None:
        strings = [choice for choice in branch.choices if isinstance(choice, str)]
        yield from [text] if text in strings else [each for each in strings if _fold_choice(each) == _fold_choice(text)]
        if isinstance(value, bool):
            yield from (each for each in strings if _BOOLEANS.get(each.lower()) is value)
    elif "string" in branch.types and text is not value:
        yield text


def _parse_literal(text: str) -> list[Any]:
    """Return the value of `text` as JSON or as a simple Python literal such as `['a', True]`, in a list."""

    def to_json_token(match: re.Match[str]) -> str:
        return _PYTHON_CONSTANTS.get(match[0], match[0]) if match[1] is None else format_json(match[1])

    text = _CODE_FENCE.sub(r"\1", text.strip())
    if number := _LOOSE_NUMBER.fullmatch(text):
        sign, whole, fraction = number.groups()
        text = f"{sign.strip('+')}{whole or 0}{f'.{fraction}' if fraction else ''}"
    try:
        value = decode_json(_PYTHON_TOKEN.sub(to_json_token, text))
    except ValueError:
        return []
    return _parse_literal(value) if isinstance(value, str) and value[:1] in ("{", "[") else [value]  # Encoded twice.


def _fold_choice(text: str) -> str:
    return _ENUM_SEPARATOR.sub("", text.strip()).casefold()
