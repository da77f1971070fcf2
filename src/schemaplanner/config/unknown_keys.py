"""Detection of unsupported settings that may restrict a server. Ignoring one would run the server unrestricted."""

import re
from difflib import get_close_matches

from schemaplanner.config.values import Setting, list_settings, normalize_key
from schemaplanner.errors import LoadError

# A setting with one of these words restricts nothing if it is false or empty.
_DENY_WORDS = (
    "deny|denied|disallow|block|blacklist|exclu|disabl|forbid|prohibit|reject|banned|restrict|hidden|hide|omit|ignore"
    "|readonly|sandbox|isolat|jail|approv|confirm|consent|safemode|dryrun"
)
# A setting with one of these words restricts nothing if it is true.
_ALLOW_WORDS = "allow|whitelist|includ|enabl"
_NEUTRAL_WORDS = "only|permi|polic|filter|^(?:acl|access|accesscontrol|ask|roots)$"

_RESTRICTION = re.compile(f"{_DENY_WORDS}|{_ALLOW_WORDS}|{_NEUTRAL_WORDS}|tool(?:set)?s$")
_SUBJECT = "(?:permissions|(?:mcp)?(?:servers?|tools?)?)"
_INFLECTION = "(?:d?ed?|als?|y|ies|s|ions?|ssions?|tted|den)?(?:list)?"
_FILE_RESTRICTION = re.compile(f"{_SUBJECT}(?:{_DENY_WORDS}|{_ALLOW_WORDS}|{_NEUTRAL_WORDS}){_INFLECTION}{_SUBJECT}")
_MISSPELLABLE_KEYS = ("disabled", "enabled", "disabledtools", "enabledtools", "excludetools", "includetools", "sandbox")


def check_unknown_key(setting: Setting) -> None:
    """Raise `LoadError` if the key of `setting`, or a key nested in its value, looks like a restriction."""
    key, value = normalize_key(setting.key.rpartition(".")[2]), setting.value
    other_words, deny_word_count = re.subn(_DENY_WORDS, "", key)
    if deny_word_count and not value and not re.search(f"{_ALLOW_WORDS}|{_NEUTRAL_WORDS}", other_words):
        return
    if value is True and not deny_word_count and not re.search(_NEUTRAL_WORDS, key) and re.search(_ALLOW_WORDS, key):
        return
    if (
        _RESTRICTION.search(key)
        or get_close_matches(key, _MISSPELLABLE_KEYS, cutoff=0.8)
        or (isinstance(value, str) and normalize_key(value) == "readonly")
    ):
        raise build_restriction_error(setting.key)
    for member in value if isinstance(value, list) else [value]:
        for nested_key, nested_value in list_settings(member):
            check_unknown_key(Setting(f"{setting.key}.{nested_key}", nested_value))


def check_unknown_file_key(setting: Setting) -> None:
    """Like `check_unknown_key`, outside the entries, where most of a client's settings concern no server."""
    if _FILE_RESTRICTION.fullmatch(normalize_key(setting.key)):
        check_unknown_key(setting)


def build_restriction_error(key: str) -> LoadError:
    return LoadError(f"{key!r} may be a restriction, and it cannot be enforced; remove it to run the server without it")
