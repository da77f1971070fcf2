"""Matching the names in a caller's arguments to the declared ones."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from schemaplanner.json_codec import decode_json
from schemaplanner.model.specs import ParameterSpec

# Operators are significant: `created<` must not match `created>`.
_NAME_SEPARATORS = re.compile(r"[\s_.$@\[\]-]+")
_WRAPPER_LOCATIONS = {
    **dict.fromkeys(("arguments", "args", "kwargs", "params", "parameters", "input"), ""),
    **dict.fromkeys(("body", "requestbody", "json", "payload", "data"), "body"),
    **dict.fromkeys(("query", "queryparams", "queryparameters"), "query"),
    **dict.fromkeys(("path", "pathparams", "pathparameters"), "path"),
    "headers": "header",
}
"""The names under which callers group arguments, and the parameter location that each implies."""


def normalize_name(name: str) -> str:
    return _NAME_SEPARATORS.sub("", name).casefold()


def rename_keys(value: dict[str, Any], declared_names: Mapping[str, str], targets: Collection[str]) -> dict[str, Any]:
    """Return `value` with each undeclared key renamed, if it differs from one name only in case and separators.

    `declared_names` maps names and aliases to names. Other than an alias, a key is renamed only to one of `targets`.
    """
    unknown_keys = [key for key in value if declared_names.get(key) != key]
    if not unknown_keys:
        return value
    names_by_key = defaultdict(set)
    for spelling, name in declared_names.items():
        names_by_key[normalize_name(spelling)].add(name)
    renames = {}
    for key in unknown_keys:
        if key in declared_names:
            renames[key] = declared_names[key]
        elif len(matches := names_by_key[normalize_name(key)]) == 1 and (name := min(matches)) in targets:
            renames[key] = name
    counts = Counter([*renames.values(), *value])
    return {renames[key] if key in renames and counts[renames[key]] == 1 else key: item for key, item in value.items()}


class ArgumentNameResolver:
    """Maps the names and grouping of a caller's arguments to `parameters`.

    `nested_names` holds the declared property names of each parameter that is an object. If `is_open`, undeclared
    names are valid, so they are changed only to supply a missing required argument.
    """

    def __init__(
        self, parameters: Sequence[ParameterSpec], nested_names: Mapping[str, Collection[str]], is_open: bool
    ) -> None:
        self._parameters = parameters
        self._names = {alias: parameter.name for parameter in parameters for alias in parameter.aliases}
        self._names |= {parameter.name: parameter.name for parameter in parameters}
        self._nested_names = nested_names
        self._is_open = is_open
        self._targets = {parameter.name for parameter in parameters if parameter.required or not is_open}

    def resolve_names(self, arguments: dict[str, Any]) -> dict[str, Any]:
        arguments = rename_keys(arguments, self._names, self._targets)
        for key in [key for key in arguments if key not in self._names]:
            arguments = self._unwrap_group(arguments, key)
        return arguments if self._is_open else self._wrap_properties(arguments)

    def _unwrap_group(self, arguments: dict[str, Any], key: str) -> dict[str, Any]:
        """Return `arguments` with the members of a wrapper object such as `body` in place of `key`."""
        location, group = _WRAPPER_LOCATIONS.get(normalize_name(key)), arguments[key]
        if location is not None and isinstance(group, str):
            with suppress(ValueError, RecursionError):
                group = decode_json(group)
        if location is None or not isinstance(group, dict):
            return arguments
        # Where one name has two locations, `id` within `body` is the parameter `body_id`.
        names = {each.wire_name: each.name for each in self._parameters if each.wire_name and each.location == location}
        members = self.resolve_names({names.get(name) or name: value for name, value in group.items()})
        siblings = {name: value for name, value in arguments.items() if name != key}
        has_conflict = any(name in siblings and siblings[name] != value for name, value in members.items())
        if has_conflict or (self._is_open and self._targets.isdisjoint(members.keys() - siblings.keys())):
            return arguments
        return siblings | members

    def _wrap_properties(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Return `arguments` with the undeclared ones nested in the one absent object parameter that declares all."""
        undeclared = {name: value for name, value in arguments.items() if name not in self._names}
        owners = [name for name, names in self._nested_names.items() if all(key in names for key in undeclared)]
        if not undeclared or len(owners) != 1 or owners[0] in arguments:
            return arguments
        return {name: value for name, value in arguments.items() if name in self._names} | {owners[0]: undeclared}
