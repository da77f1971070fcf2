"""One server entry, with its keys in any client's spelling and a record of those that nothing has read."""

from collections.abc import Iterator
from typing import Any

from schemaplanner.config.unknown_keys import check_unknown_key
from schemaplanner.config.values import Setting, list_settings, normalize_key, normalize_keys
from schemaplanner.errors import LoadError
from schemaplanner.json_codec import exceeds_depth

_MAX_DEPTH = 50
# Descriptions, the client's own state, and settings that only widen what it runs without a prompt.
_HARMLESS_KEYS = normalize_keys(
    *("name", "displayName", "serverName", "title", "description", "icon", "faviconUrl", "version", "metadata"),
    *("source", "gallery", "bundled", "remote", "remoteConfigured", "required", "supports_parallel_tool_calls"),
    *("alwaysLoad", "autoApprove", "autoApproved", "autoApprovedTools", "alwaysAllow", "trust"),
)
# Cline and Continue nest connection settings in `transport` and `requestOptions`, and earlier Zed in `command`.
_NESTING_KEYS = ("transport", "requestoptions", "command")


class Entry:
    def __init__(self, name: str, content: Any) -> None:
        if not isinstance(content, dict):
            raise LoadError("its entry is not an object")
        if exceeds_depth(content, _MAX_DEPTH):
            raise RecursionError(f"the entry is nested more than {_MAX_DEPTH} levels deep")
        self.name = name
        self.warnings: list[str] = []
        self._unread = list(_flatten_settings(content))

    def peek_settings(self, *keys: str) -> list[Setting]:
        """Return the unread settings that are spellings of `keys`, in the order of `keys`."""
        return [
            setting for key in normalize_keys(*keys) for setting in self._unread if normalize_key(setting.key) == key
        ]

    def pop_settings(self, *keys: str) -> list[Setting]:
        """Like `peek_settings`, and mark the settings as read."""
        settings = self.peek_settings(*keys)
        self._unread = [setting for setting in self._unread if setting not in settings]
        return settings

    def pop_setting(self, *keys: str) -> Setting | None:
        """Return the first setting among `keys`, and warn about any other that has a different value."""
        settings = self.pop_settings(*keys)
        for setting in settings[1:]:
            if setting.value != settings[0].value:
                self.warnings.append(f"the key {setting.key!r} is ignored, because {settings[0].key!r} is set")
        return settings[0] if settings else None

    def list_unread_settings(self) -> list[Setting]:
        return [setting for setting in self._unread if normalize_key(setting.key) not in _HARMLESS_KEYS]

    def report_ignored(self, settings: list[Setting], parent_key: str = "") -> None:
        """Warn about each of `settings`. Raise `LoadError` if one may be a restriction."""
        for key, value in settings:
            check_unknown_key(Setting(parent_key + key, value))
            self.warnings.append(f"the key {parent_key + key!r} is ignored")


def _flatten_settings(content: dict[str, Any]) -> Iterator[Setting]:
    """Yield the top-level settings before the nested ones, which they override."""
    nested_settings = []
    for setting in list_settings(content):
        if normalize_key(setting.key) in _NESTING_KEYS and isinstance(setting.value, dict):
            renamed_keys = {"path": "command"} if setting.key == "command" else {}
            nested_settings += [Setting(renamed_keys.get(key, key), value) for key, value in setting.list_members()]
        else:
            yield setting
    yield from nested_settings
