"""YAML 1.2 as JSON values, built from libyaml's events.

PyYAML's own loaders read YAML 1.1 (`on` is true, dates are objects), and their composer recurses in C without a limit.
"""

import re
from typing import Any

import yaml

from schemaplanner.documents.literals import LiteralTracker
from schemaplanner.errors import LoadError

MAX_DEPTH = 300
MAX_ALIASED_SIZE = 20_000_000
"""What aliases may add to a document, roughly in bytes of JSON."""

_NODE_SIZE = 8
_WORDS: dict[str, bool | None] = {
    spelling: value
    for word, value in (("true", True), ("false", False), ("null", None), ("~", None), ("", None))
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?\d{1,100})|(?P<based>0o[0-7]{1,100}|0x[0-9a-fA-F]{1,100})"
    r"|[-+]?(?:\.\d+|\d{1,100}(?:\.\d*)?)(?:[eE][-+]?\d{1,2})?",
    re.ASCII,
)
_TYPED_TAGS = frozenset(f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null"))
_MERGE = object()


def parse_yaml(text: str, origin: str) -> Any:
    """The document, or a list if there are several. Keys are always text."""
    literals = LiteralTracker()
    parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(text)
    try:
        documents = [document for document in _build(parser.get_event, literals) if document is not None]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        where = f"{origin}, line {mark.line + 1}, column {mark.column + 1}" if mark else origin
        raise LoadError(f"{where}: cannot read the YAML: {_invisible_cause(text, mark) or error.problem}") from error
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise LoadError(f"{origin}, line {line}: cannot read the YAML: {error.reason}") from error
    if not documents:
        raise LoadError(f"{origin}, line 1: the document is empty")
    return literals.resolve_literals(documents[0] if len(documents) == 1 else documents)


def _invisible_cause(text: str, mark: Any) -> str:
    """libyaml's own messages do not name the characters that an editor does not show."""
    lines = text.split("\n", mark.line + 1)[max(mark.line - 1, 0) : mark.line + 1] if mark else [""]
    if lines and lines[-1].lstrip(" ").startswith("\t"):
        return "the line is indented with a tab; use spaces"
    if any(":\xa0" in line or line.lstrip(" ").startswith("\xa0") for line in lines):
        return "this line or the one before has a no-break space; use a plain space"
    return ""


def _build(next_event: Any, literals: LiteralTracker) -> list[Any]:
    values: list[Any] = []  # of the open collection; in a mapping, keys and values take turns
    in_mapping = False
    outer: list[tuple[list[Any], bool, str | None, int]] = []
    anchors: dict[str, tuple[Any, int]] = {}
    size = aliased = 0
    while (event := next_event()) is not None:
        kind = type(event)
        if kind is yaml.ScalarEvent:
            value, weight = event.value, len(event.value) + _NODE_SIZE
            size += weight
            if in_mapping and not len(values) % 2:
                value = _MERGE if value == "<<" and event.implicit[0] else value
            elif (event.implicit[0] and event.tag is None) or event.tag in _TYPED_TAGS:
                value = _parse_scalar(value, literals)
            if event.anchor:
                anchors[event.anchor] = (event.value if value is _MERGE else value), weight
            values.append(value)
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            if len(outer) >= MAX_DEPTH:
                raise _refusal(event, f"it is nested more than {MAX_DEPTH} levels deep")
            outer.append((values, in_mapping, event.anchor, size))
            values, in_mapping = [], kind is yaml.MappingStartEvent
            size += _NODE_SIZE
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            value = _mapping(values, event) if in_mapping else values
            values, in_mapping, anchor, size_before = outer.pop()
            if anchor:
                anchors[anchor] = value, size - size_before
            values.append(value)
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise _refusal(event, f"the alias *{event.anchor} has no finished anchor before it; use $ref instead")
            value, weight = anchors[event.anchor]
            size += weight
            aliased += weight
            if aliased > MAX_ALIASED_SIZE:
                raise _refusal(event, f"its aliases expand to over {MAX_ALIASED_SIZE // 10**6} MB; use $ref instead")
            values.append(value)
    return values


def _parse_scalar(text: str, literals: LiteralTracker) -> Any:
    """Return the value of an unquoted scalar, or a placeholder if that value would be printed differently."""
    if text in _WORDS:
        return _WORDS[text] if text == text.lower() else literals.mark_scalar(text, _WORDS[text])
    number = _NUMBER.fullmatch(text)
    if number is None:
        return text
    if not number["decimal"] and not number["based"]:
        return literals.parse_float(text)
    value = int(text, 0 if number["based"] else 10)
    return value if str(value) == text else literals.mark_scalar(text, value)


def _mapping(values: list[Any], event: Any) -> dict[str, Any]:
    result: dict[str, Any] = {}
    pairs = iter(values)
    for key, value in zip(pairs, pairs, strict=True):
        if key is not _MERGE:
            result[key if type(key) is str else str(key)] = value
            continue
        for merged in value if isinstance(value, list) else [value]:
            if not isinstance(merged, dict):
                raise _refusal(event, "the merge key << needs a mapping or a list of mappings")
            result.update({name: each for name, each in merged.items() if name not in result})
    return result


def _refusal(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
