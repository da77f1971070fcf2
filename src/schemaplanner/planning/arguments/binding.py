"""The arguments of a planned call: those supplied with the request, then those that its text gives."""

from collections.abc import Mapping
from itertools import filterfalse
from typing import Any

from msgspec import Struct

from schemaplanner.formatting import format_name_list
from schemaplanner.model.results import PlanRequest
from schemaplanner.model.specs import EndpointSpec
from schemaplanner.planning.arguments.extraction import extract
from schemaplanner.planning.arguments.slots import Slots, loose, slots_of

_MOST_HINTS = 20  # looking for near misses is slow


class Binding(Struct):
    """The arguments of one call."""

    arguments: dict[str, Any]
    origins: dict[str, str]
    """For each argument: `supplied`, or `text: ` and the rule that found it."""
    missing: list[str]
    warnings: list[str]
    expressed: dict[int, str] = {}
    """By token index: the argument that expresses the token, or "" for the endpoint's name or a supplied value."""
    expressed_stems: set[str] = set()
    rejected: list[tuple[range, str]] = []
    """The token indexes and the kind of each comparison or negation that no parameter expresses."""


def bind_arguments(request: PlanRequest, endpoint: EndpointSpec) -> Binding:
    """Supplied arguments win over the text. A required argument that neither settles is missing, never guessed."""
    slots = slots_of(endpoint)
    binding = Binding({}, {}, [], [])
    arguments = binding.arguments
    if request.arguments:
        _bind_supplied(request.arguments, endpoint, slots, binding)
    if request.query:
        reading = extract(request.query, slots, arguments)
        for name, (value, rule) in reading.found.items():
            if name not in arguments:
                arguments[name] = value
                binding.origins[name] = f"text: {rule}"
        binding.expressed = {index: name for index, name in reading.sources.items() if not name or name in arguments}
        binding.expressed_stems = {stem for index in binding.expressed for stem in reading.tokens[index].stems}
        binding.rejected = reading.rejected
        binding.warnings += reading.warnings
    binding.missing = list(filterfalse(arguments.__contains__, slots.required))
    return binding


def _bind_supplied(supplied: Mapping[str, Any], endpoint: EndpointSpec, slots: Slots, binding: Binding) -> None:
    arguments = binding.arguments
    arguments.update((name, value) for name, value in supplied.items() if name in slots.by_name)
    # An alias beats a respelling, whatever their order in the request.
    for name in sorted(supplied.keys() - arguments.keys(), key=lambda name: (not slots.aliased(name), name)):
        meant = [slot.name for slot in slots.aliased(name) or slots.by_loose_name.get(loose(name)) or ()]
        if len(meant) == 1 and meant[0] not in arguments:
            arguments[meant[0]] = supplied[name]
            continue
        if len(meant) == 1:
            reason = f"{meant[0]!r} is already given"
        elif meant:
            reason = f"it could mean any of {format_name_list(meant)}"
        else:
            hint = _hint(name, slots) if len(binding.warnings) < _MOST_HINTS else ""
            reason = f"{endpoint.name} has no such parameter{hint}"
        binding.warnings.append(f"the argument {name[:80]!r} is not sent: {reason}")
    binding.origins = dict.fromkeys(arguments, "supplied")


def _hint(name: str, slots: Slots) -> str:
    from difflib import get_close_matches

    key = loose(name[:80])
    near = get_close_matches(key, slots.by_loose_name, cutoff=0.7)
    near = near or [known for known in slots.by_loose_name if len(key) > 1 and key in known][:3]
    names = dict.fromkeys(slot.name for known in near for slot in slots.by_loose_name[known])
    if names:
        return f"; did you mean {' or '.join(map(repr, names))}?"
    return f"; it takes {format_name_list(slots.by_name)}"
