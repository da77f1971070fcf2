"""Conversion of clients' timeout settings to seconds."""

import math

from schemaplanner.config.clients import Client
from schemaplanner.config.connections import DEFAULT_STARTUP_TIMEOUT_SECONDS
from schemaplanner.config.entry import Entry
from schemaplanner.config.values import Setting, find_settings, normalize_key
from schemaplanner.config.variables import Variables
from schemaplanner.errors import LoadError

_MAX_PLAUSIBLE_SECONDS = 3600
_MIN_PLAUSIBLE_MILLISECONDS = 1000


def read_timeouts(entry: Entry, client: Client, variables: Variables) -> dict[str, float]:
    """Return those of the fields `startup_timeout_sec` and `tool_timeout_sec` that the entry sets."""
    fields: dict[str, float] = {}
    if setting := entry.pop_setting("timeout"):
        try:
            fields = _read_client_timeout(setting, entry, client, variables)
        except LoadError as error:  # Clients fall back to their defaults too.
            entry.warnings.append(f"{error}, so it is ignored")
    for field_name, millisecond_keys in (
        ("startup_timeout_sec", ("startup_timeout_ms", "connectionTimeout")),
        ("tool_timeout_sec", ("tool_timeout_ms",)),
    ):
        if setting := entry.pop_setting(field_name, *millisecond_keys):
            units_per_second = 1 if normalize_key(setting.key).endswith("sec") else 1000
            fields[field_name] = _parse_positive_number(setting, variables) / units_per_second
    return fields


def _read_client_timeout(setting: Setting, entry: Entry, client: Client, variables: Variables) -> dict[str, float]:
    if isinstance(setting.value, dict):  # OpenCode 2
        return {
            field_name: _parse_positive_number(member, variables) / 1000
            for field_name, keys in (
                ("startup_timeout_sec", ["startup"]),
                ("tool_timeout_sec", ["request", "execution"]),
            )
            for member in find_settings(setting.value, *keys, parent_key=f"{setting.key}.")
        }
    number = _parse_positive_number(setting, variables)
    if number < client.min_timeout:
        raise LoadError(f"{setting.key!r} is below {client.name}'s minimum of {client.min_timeout} milliseconds")
    unit = client.timeout_unit or ("s" if number < _MIN_PLAUSIBLE_MILLISECONDS else "ms")
    if not client.timeout_unit and _MIN_PLAUSIBLE_MILLISECONDS <= number <= _MAX_PLAUSIBLE_SECONDS:
        entry.warnings.append(f"{setting.key!r} is read as milliseconds; to give seconds, use 'tool_timeout_sec'")
    seconds = number / 1000 if unit == "ms" else number
    if client.timeout_covers_startup and seconds > DEFAULT_STARTUP_TIMEOUT_SECONDS:
        return {"startup_timeout_sec": seconds, "tool_timeout_sec": seconds}
    return {"tool_timeout_sec": seconds}


def _parse_positive_number(setting: Setting, variables: Variables) -> float:
    text = variables.expand_string(setting) if isinstance(setting.value, str) else str(setting.value)
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise LoadError(f"{setting.key!r} must be a positive number")
    return number
