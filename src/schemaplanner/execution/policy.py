"""Which calls may run, and which need a user's approval."""

import re
import shlex
from collections.abc import Awaitable, Callable, Iterable, Mapping
from fnmatch import translate
from typing import Any

from msgspec import Struct

from schemaplanner.errors import RefusedError
from schemaplanner.model.results import Entry, Plan, PlannedCall
from schemaplanner.model.specs import Effect

_EFFECT_DESCRIPTIONS = {"write": "writes", "destructive": "is destructive", "unknown": "is not marked read-only"}
_PLAN_REMEDY = "check it and pass it to call(), or give the router approve="


class Approval(Struct, frozen=True):
    """A call that runs only if the approval callback returns True."""

    id: str
    effect: Effect
    arguments: Mapping[str, Any]
    reason: str


Approver = Callable[[Approval], bool | Awaitable[bool]]


class Objection(Struct, frozen=True):
    """Why a call needs approval, and what the user can do instead."""

    reason: str
    remedy: str


class Policy:
    """Reads run. Any other call needs an `allow` pattern or approval, and `deny` wins over both."""

    def __init__(self, allow: Iterable[str], deny: Iterable[str]) -> None:
        self.deny_patterns = _split_patterns(deny)
        self._is_allowed = _compile_patterns(_split_patterns(allow))
        self._is_denied = _compile_deny_patterns(self.deny_patterns)

    def is_visible(self, endpoint_id: str) -> bool:
        return not self._is_denied(endpoint_id)

    def check_visible(self, endpoint_id: str) -> None:
        if self._is_denied(endpoint_id):
            raise RefusedError(f"{endpoint_id[:200]} is refused by a deny rule")

    def find_unmatched_deny_patterns(self, endpoint_ids: Iterable[str]) -> list[str]:
        """Return the deny patterns that match none of `endpoint_ids`, which is read no further than necessary."""
        matchers = {pattern: _compile_deny_patterns([pattern]) for pattern in self.deny_patterns}
        for endpoint_id in filter(self._is_denied, endpoint_ids) if matchers else ():
            matchers = {pattern: matches for pattern, matches in matchers.items() if not matches(endpoint_id)}
            if not matchers:
                break
        return list(matchers)

    def find_objection(self, entry: Entry, read_only: bool) -> Objection | None:
        """Return why a call of `entry` needs approval, if it does. With `read_only`, all but a read raise."""
        if entry.spec.effect == "read":
            return None
        effect = _EFFECT_DESCRIPTIONS[entry.spec.effect]
        if read_only:
            raise RefusedError(f"{entry.id} {effect}, so a read-only call cannot run it")
        if self._is_allowed(entry.id):
            return None
        remedy = f"the user can add --allow {shlex.quote(entry.id)} (in Python: allow= or approve=)"
        return Objection(f"it {effect} and no allow pattern covers it", remedy)


def find_plan_objection(plan: Plan, call: PlannedCall) -> Objection | None:
    """Return why `call` may not be what the request of `plan` asked for, if there is any doubt."""
    reasons = []
    if plan.ambiguous:
        reasons.append(f"the plan is ambiguous, as the request may also mean {' or '.join(plan.alternatives)}")
    if call.unbound_constraints:
        reasons.append(f"no argument or field expresses {', '.join(map(repr, call.unbound_constraints))}")
    if effect := _EFFECT_DESCRIPTIONS.get(call.spec.effect):
        if not call.named:
            reasons.append(f"it {effect} and was ranked rather than named")
        elif inferred_names := [name for name in call.arguments if call.origins.get(name) != "supplied"]:
            reasons.append(f"it {effect} and took {', '.join(inferred_names)} from the request's text")
    return Objection("; ".join(reasons), _PLAN_REMEDY) if reasons else None


def _split_patterns(patterns: Iterable[str]) -> list[str]:
    texts = [patterns] if isinstance(patterns, str) else patterns or ()
    return [pattern.strip() for text in texts for pattern in re.split(r"[,\n]", text) if pattern.strip()]


def _compile_deny_patterns(patterns: list[str]) -> Callable[[str], object]:
    """Also match what the author may have meant: a whole tool, a bare endpoint name, a client's spelling, any case."""
    spellings = []
    for pattern in patterns:
        qualified_pattern = re.sub(r"/|__|:", ".", pattern.removeprefix("mcp__"), count=1)
        spellings += [pattern, f"{pattern}.*", f"*.{pattern}", qualified_pattern, f"{qualified_pattern}.*"]
    return _compile_patterns(spellings, re.IGNORECASE)


def _compile_patterns(patterns: list[str], flags: int = 0) -> Callable[[str], object]:
    """`*` and `?` are the only wildcards, since ids may hold brackets."""
    return re.compile("|".join(translate(pattern.replace("[", "[[]")) for pattern in patterns) or "(?!)", flags).match
