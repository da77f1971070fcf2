"""Normalization of clients' OAuth settings to the keys of `McpServer.oauth`."""

from typing import Any

from schemaplanner.config.entry import Entry
from schemaplanner.config.values import Setting, normalize_key
from schemaplanner.config.variables import Variables

_FIELD_NAMES = {
    "clientid": "client_id",
    "clientsecret": "client_secret",
    "callbackport": "callback_port",
    **dict.fromkeys(("scopes", "scope"), "scopes"),
    **dict.fromkeys(("redirecturi", "redirecturl", "callbackurl"), "redirect_uri"),
    **dict.fromkeys(("metadataurl", "authservermetadataurl"), "metadata_url"),
    **dict.fromkeys(("resource", "oauthresource"), "resource"),
}


def read_oauth(entry: Entry, variables: Variables) -> dict[str, Any] | bool | None:
    """Return the entry's OAuth settings, a boolean if it only turns OAuth on or off, or None if it has none."""
    options, flags = entry.pop_settings("scopes", "oauth_resource"), []
    for section in entry.pop_settings("oauth", "auth"):  # Cursor's section is `auth`.
        if isinstance(section.value, dict):
            flags.append(True)
            for option in section.list_members():
                if normalize_key(option.key) == "enabled":
                    flags.append(option.parse_boolean())
                elif normalize_key(option.key) in _FIELD_NAMES:
                    options.append(option)
                else:
                    entry.report_ignored([option], f"{section.key}.")
        elif normalize_key(section.key) == "oauth":
            flags.append(section.parse_boolean())
        elif section.value != "oauth":  # Codex names its default authentication flow here.
            entry.report_ignored([section])
    if not all(flags):
        return False
    fields: dict[str, Any] = {}
    for option in options:
        field_name = _FIELD_NAMES[normalize_key(option.key)]
        items = option.value if field_name == "scopes" and isinstance(option.value, list) else [option.value]
        text = " ".join(variables.expand_string(Setting(option.key, item)) for item in items)
        if field_name == "callback_port":
            fields[field_name] = Setting(option.key, text).convert_value(int)
        else:
            fields[field_name] = text.split() if field_name == "scopes" else text
    return fields or (True if flags else None)
