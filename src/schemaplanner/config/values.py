"""Lookup of keys in any spelling, and parsing of loosely typed values.

Error messages name the key and never quote its value, which may be a secret.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from schemaplanner.errors import LoadError

_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "no", "n", "off", "0"), False),
}
_COMMENT_KEY = re.compile(r"\s*(?:[^\w\s]|_|(?:comment|note)s?\d*$)", re.IGNORECASE)
_ARGUMENT_LIST = re.compile(r"\(.*?\)(?=\s*(?:,|$))", re.DOTALL)
_NAME_IN_STRING = re.compile(r"""(?:[^\s,;"'\[\]()]|\([^)]*\))+""")
_UNSUPPORTED_PATTERN = re.compile(r"^!|^$|[\^|\\{(]|\$$|\.\+")


class Setting(NamedTuple):
    """A value, with its key as the file spells it."""

    key: str
    value: Any

    def convert_value[T](self, expected_type: type[T]) -> T:
        """Return the value as `expected_type`. A number may be quoted."""
        try:
            return msgspec.convert(self.value, expected_type, strict=False)
        except msgspec.ValidationError as error:
            raise LoadError(f"{self.key!r} is invalid: {error}") from None

    def parse_boolean(self) -> bool:
        return self.parse_choice(_BOOLEANS, "true or false")

    def parse_choice[T](self, choices: Mapping[str, T], description: str = "") -> T:
        """Return the item of `choices` whose key is the value, ignoring case."""
        try:
            return choices[str(self.value).strip().lower()]
        except KeyError:
            raise LoadError(f"{self.key!r} must be {description or 'one of ' + ', '.join(choices)}") from None

    def parse_names(self) -> list[str]:
        """Return a list of strings, or the names in one string that separates them with commas or spaces."""
        if isinstance(self.value, str):
            return _NAME_IN_STRING.findall(self.value)
        return [name.strip() for name in self.convert_value(list[str])]

    def parse_tool_patterns(self) -> list[str]:
        """Return wildcard patterns. `tool(arguments)` stands for the whole tool, as in Gemini CLI."""
        names = (name for item in self.parse_names() for name in _ARGUMENT_LIST.sub("", item).split(",") if item)
        patterns = [name.strip() for name in names]
        if any(_UNSUPPORTED_PATTERN.search(pattern) for pattern in patterns):
            raise LoadError(f"{self.key!r} has an unsupported pattern; use tool names with the wildcards * and ?")
        return patterns

    def list_members(self) -> list[Setting]:
        """Return the members of a mapping, without comments and nulls."""
        return list_settings(self.convert_value(dict[str, Any]))


def normalize_key(key: str) -> str:
    """Return `key` without case and punctuation, so that `disabledTools` equals `disabled-tools`."""
    return "".join(filter(str.isalnum, key.lower()))


def normalize_keys(*keys: str) -> list[str]:
    """Return the distinct normalized `keys`, in order."""
    return list(dict.fromkeys(map(normalize_key, keys)))


def is_comment(key: str, value: object) -> bool:
    """Return whether a member is a comment, or is commented out as in `_env`. A flag such as `_disabled` is neither."""
    return bool(_COMMENT_KEY.match(key)) and not isinstance(value, bool)


def list_settings(mapping: object) -> list[Setting]:
    """Return the members of `mapping` without comments and nulls, or nothing if it is not a mapping."""
    members = mapping.items() if isinstance(mapping, dict) else ()
    return [Setting(key, value) for key, value in members if value is not None and not is_comment(key, value)]


def find_settings(mapping: object, *paths: str, parent_key: str = "") -> Iterator[Setting]:
    """Yield every spelling of each dotted path: `mcp.servers` finds `mcpServers` and `{"mcp": {"servers": ...}}`."""
    for path in normalize_keys(*paths):
        for key, value in list_settings(mapping):
            if (normalized_key := normalize_key(key)) == path:
                yield Setting(parent_key + key, value)
            elif normalized_key and path.startswith(normalized_key):
                yield from find_settings(value, path.removeprefix(normalized_key), parent_key=f"{parent_key}{key}.")


def find_value(mapping: object, *paths: str, default: Any = None) -> Any:
    """Return the value of the first of `paths` that `mapping` has."""
    return next((setting.value for setting in find_settings(mapping, *paths)), default)
