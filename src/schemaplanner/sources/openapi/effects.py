"""The effect of an HTTP operation, inferred from its method and from the verbs that document it.

Reads run without approval, so a GET that may change state is `unknown`. Many verbs are also nouns (`release`, `run`):
the more often a word is a noun, the more the rest of the operation must support reading it as a verb.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from schemaplanner.model.specs import Effect
from schemaplanner.sources.openapi.phrases import (
    classify_identifier,
    classify_operation_id,
    classify_prose,
    is_destructive,
    mentions_side_effect,
    split_words,
)
from schemaplanner.sources.openapi.verbs import AMBIGUOUS, CHANGE, NOUN, READ, WordClass

_SAFE_METHODS = frozenset(("GET", "HEAD", "OPTIONS", "TRACE", "QUERY", "PROPFIND", "REPORT", "SEARCH"))
_METHOD_AFFIX = re.compile(r"^(?:GET|HEAD|POST|PUT|PATCH)[_ -]|(?:Using|_)(?:GET|HEAD|POST|PUT|PATCH)(?:_?\d+)?$")
_PATH_SEPARATOR = re.compile(r"[/.:#?&=;(),]+")
_PATH_SUFFIX = re.compile(r"(?:\.(?:json|xml|php|aspx?|do|cgi|html?|\{\w+\})|/v\d+)/?$")
_AWS_ACTION = re.compile(r"[#?&]Action=(\w+)")
_AWS_READ = re.compile(
    "(Batch)?(Get(?!(Session|Federation)Token)|List|Describe|Search|Check|Validate|Retrieve|Download|Lookup|Query"
    "|Select|Estimate|Simulate|Decode)"
)
_LOGIN_PATH = re.compile(
    r"[/:](?:authorize|log_?in|sign_?in|o?auth2?/(?:\w+/)?(?:\w+_)?token"
    r"|(?:get|request|refresh|generate|new)[_-]?token)/?$",
    re.IGNORECASE,
)
"""By convention these start a session or issue a token, although their summaries often start with "Get"."""
_REDIRECT_PARAMETER = re.compile(r"redirect_?ur[il]", re.IGNORECASE)
_CONFIRMATION_PATH = re.compile(
    r"^(?=.*(?:verif|validat|confirm)).*(?:mail|sender|phone|registration|signup)", re.IGNORECASE
)
_ONE_TIME_PARAMETER = re.compile(
    r"(?:(?:verif|validat|confirm|activat)\w*(?:key|code|token)|token|code|otp|hash)$", re.IGNORECASE
)
_WRITE_SCOPE = re.compile(r"(?<![a-z])(write|execute)(?![a-z])")
_READ_SCOPE = re.compile("read|view", re.IGNORECASE)


class Evidence(NamedTuple):
    """The parts of an operation that indicate its effect."""

    method: str
    path: str
    operation_id: str = ""
    summary: str = ""
    description: str = ""
    parameter_names: Sequence[str] = ()
    actions: Sequence[str] = ()
    """The values of a parameter that selects what is done, such as `action`."""
    scopes: Sequence[str] = ()
    """The OAuth scopes that the operation accepts."""
    statuses: Collection[str] = ()
    """The keys of its `responses`."""
    returns_list: bool = False


def infer_effect(evidence: Evidence) -> Effect:
    """Return the effect of an operation. A safe method is `read` unless `evidence` suggests a state change."""
    if evidence.method == "DELETE":
        return "destructive"
    operation = _Operation(evidence)
    if evidence.method not in _SAFE_METHODS:
        return "destructive" if is_destructive(operation.name) or is_destructive(operation.last_literal) else "write"
    if action := _AWS_ACTION.search(evidence.path):  # AWS's query APIs offer every action as a GET
        return "read" if _AWS_READ.match(action[1]) else "unknown"
    return "unknown" if operation.may_change_state() else "read"


class _Operation:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._path = _PATH_SUFFIX.sub("", evidence.path)
        self._segments = list(filter(None, _PATH_SEPARATOR.split(self._path)))
        self._literals = [segment for segment in self._segments if "{" not in segment]
        self.last_literal = self._literals[-1] if self._literals else ""
        self.name = _METHOD_AFFIX.sub("", evidence.operation_id)

    def may_change_state(self) -> bool:
        """Weigh the evidence from the most reliable to the least: prose, then identifiers, then the response."""
        evidence = self._evidence
        summary, description = classify_prose(evidence.summary), classify_prose(evidence.description)
        if CHANGE in (summary, description) or mentions_side_effect(evidence.description):
            return True
        if not evidence.returns_list and self._is_authentication_step():
            return True
        name = classify_operation_id(self.name)
        path = READ if "get" in self._literals[-2:] else classify_identifier(self.last_literal)
        read_count = (READ in (summary, description)) + (name == READ) + evidence.returns_list
        if read_count < 2 and any(classify_identifier(action) >= AMBIGUOUS for action in evidence.actions):
            return True  # with more evidence of a read, `action=delete` filters a log
        if READ in (summary, description):
            return self._contradicts_prose(name, path, summary, description)
        if (
            CHANGE in (name, path)
            or (summary == AMBIGUOUS and read_count < 2)
            or (description == AMBIGUOUS and name != READ)
        ):
            return True
        return not evidence.returns_list and self._has_weak_evidence(name, path, summary)

    def _is_authentication_step(self) -> bool:
        """Return whether this is a login, a browser redirect flow, or the link that confirms an address."""
        names = self._evidence.parameter_names
        return bool(
            _LOGIN_PATH.search(self._path)
            or any(map(_REDIRECT_PARAMETER.match, names))
            or (any(map(_ONE_TIME_PARAMETER.match, names)) and _CONFIRMATION_PATH.match(self._path))
        )

    def _contradicts_prose(self, name: WordClass, path: WordClass, summary: WordClass, description: WordClass) -> bool:
        """Return whether the identifiers outweigh a summary or description that starts with a reading verb."""
        if summary == description and self._evidence.summary != self._evidence.description:
            return name == path == CHANGE
        if name == CHANGE:
            return True
        if path == CHANGE and not self._evidence.returns_list:
            return name != READ or len(split_words(self.last_literal)) == 1  # in `/buyOrders`, part of a noun
        return summary == AMBIGUOUS and name != READ and max(name, path) >= AMBIGUOUS

    def _has_weak_evidence(self, name: WordClass, path: WordClass, summary: WordClass) -> bool:
        """Return whether words that may be nouns, the statuses or the scopes suggest a change."""
        ends_with_literal = self._segments[-1:] == [self.last_literal]
        if name == AMBIGUOUS or (path == AMBIGUOUS and (ends_with_literal or name != READ)):
            return True
        if READ in (name, path):
            return False
        follows_parameter = "{" in "".join(self._segments[-2:-1])
        if path == NOUN and ends_with_literal and (follows_parameter or NOUN in (name, summary)):
            return True  # `/posts/{id}/like`, unlike `/post/{id}`
        if name == NOUN and len(split_words(self.name)) > 1 and (summary == NOUN or not self._evidence.summary):
            return True
        statuses = (
            self._evidence.statuses if self._evidence.method == "GET" else ()
        )  # 204 is usual for HEAD and OPTIONS
        scopes = self._evidence.scopes
        return (
            CHANGE in map(classify_identifier, self._literals)
            or ("200" not in statuses and any(status in statuses for status in ("201", "202", "204")))
            or (bool(scopes) and all(_WRITE_SCOPE.search(scope) and not _READ_SCOPE.search(scope) for scope in scopes))
        )
