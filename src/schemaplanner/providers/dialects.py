"""An endpoint's arguments in the part of JSON Schema that a provider accepts. One bad keyword fails a whole request."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from msgspec.json import encode

from schemaplanner.json_schema.schema import typed
from schemaplanner.model.bundle import create_input_view
from schemaplanner.model.specs import EndpointSpec
from schemaplanner.providers.keys import PORTABLE_KEY, Position, is_readable
from schemaplanner.providers.schemas import flattened, inlined, shortened

# Regular expressions differ between providers. These are the constructs that they do not share.
_UNSHARED_SYNTAX = re.compile(r"\(\?[^:]|\\[AZNUa1-9]|\[\[|--|&&|~~|\|\||[*+?}]\+|\{,")


class Dialect(NamedTuple):
    """What a provider allows in the schema of a tool's arguments."""

    keys: re.Pattern[str] | None = None
    """Legal property keys, at any depth."""
    lacks: Collection[str] = ()
    """Keywords that it does not know."""
    choices: tuple[type, ...] = (str, int, float, bool, type(None))
    """What `enum` and `const` may hold. Never objects, whose keys might have been renamed."""

    def arguments(self, spec: EndpointSpec, max_bytes: int) -> dict[str, Any]:
        """A plain object schema of at most `max_bytes`, without references."""
        schema, targets = create_input_view(spec)
        position = Position([schema], targets)
        root, budget = _plain_object(schema, position), max_bytes
        while True:
            result = {"type": "object", "properties": {}} | self._rewritten(
                inlined(root, budget, position.targets), position
            )
            size = len(encode(result))
            if size <= max_bytes:
                return result
            budget = budget * max_bytes // size - max_bytes // 100  # stand-ins and `items` took more than was left

    def _rewritten(self, schema: dict[str, Any], position: Position) -> dict[str, Any]:
        out = {keyword: value for keyword, value in schema.items() if keyword not in self.lacks}
        if "const" in schema and "const" in self.lacks:
            out["enum"] = [schema["const"]]
        if not all(type(choice) in self.choices for choice in out.get("enum", ())):
            del out["enum"]
        if "const" in out and type(out["const"]) not in self.choices:
            del out["const"]
        if "pattern" in out and not _is_portable(out["pattern"]):
            del out["pattern"]
        if "properties" in schema or "required" in schema:
            out |= self._members(schema, position)
        if "anyOf" in schema:
            out["anyOf"] = [self._rewritten(branch, position) for branch in schema["anyOf"]]
        if "prefixItems" in schema:
            out["prefixItems"] = [self._rewritten(item, position.items) for item in schema["prefixItems"]]
        if "items" in schema or "array" in out.get("type", ()):  # OpenAI and Gemini refuse an array without `items`
            out["items"] = self._rewritten(schema.get("items", {}), position.items)
        if isinstance(schema.get("additionalProperties"), dict):
            out["additionalProperties"] = self._rewritten(schema["additionalProperties"], position.others)
        return out

    def _members(self, schema: dict[str, Any], position: Position) -> dict[str, Any]:
        required, declared = schema.get("required", []), schema.get("properties", {})
        names, properties = {}, {}
        for key in declared | dict.fromkeys(required):  # Gemini wants each required key declared
            name = names[key] = position.stand_ins[key] if self.keys and not self.keys.fullmatch(key) else key
            member = declared.get(key, {})
            properties[name] = self._rewritten(member, position.member(key))
            if name != key and not is_readable(key, name):
                properties[name]["title"] = shortened(key, 200)
        return {"properties": properties} | ({"required": [names[key] for key in required]} if required else {})


def _is_portable(pattern: str) -> bool:
    try:
        return not _UNSHARED_SYNTAX.search(pattern) and bool(re.compile(pattern))
    except re.error, OverflowError, RecursionError:
        return False


def _plain_object(schema: Mapping[str, Any], position: Position) -> dict[str, Any]:
    """No provider takes alternatives at the root, so the arguments of all of them are offered as optional."""
    own, _ = flattened(schema, position.targets)
    properties = dict(typed(own, "properties", dict))
    for key, schemas in position.properties.items():
        if schemas and key not in properties:
            distinct = list({encode(variant): variant for variant in schemas}.values())
            properties[key] = distinct[0] if len(distinct) == 1 else {"anyOf": distinct}
    kept: dict[str, Any] = {
        word: own[word] for word in ("required", "additionalProperties", "patternProperties") if word in own
    }
    return {"type": "object", "properties": properties, **kept}


OPENAI = Dialect()
ANTHROPIC = Dialect(re.compile(r"[A-Za-z0-9_.-]{1,64}"))
GEMINI = Dialect(
    PORTABLE_KEY,
    {"const", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "uniqueItems"}
    | {"examples", "deprecated", "contentMediaType", "contentEncoding"},
    (str, int, float),
)
