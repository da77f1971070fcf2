"""Small values that fit a JSON Schema, as a caller who has read the schema would write them."""

import math
import random
import re
import string
import warnings
from re import _parser
from typing import Any

warnings.filterwarnings("ignore", "Possible (set|nested)", FutureWarning)  # about the documents' own patterns

_DEEPEST = 12
_LETTERS = string.ascii_letters + string.digits + "-_:/. "


class Examples:
    def __init__(self, root: dict[str, Any], seed: int) -> None:
        self._defs, self._random = root.get("$defs", {}), random.Random(seed)

    def of(self, schema: Any, depth: int = 0) -> Any:
        schema = self._merged(schema)
        if "const" in schema or schema.get("enum"):
            return schema["const"] if "const" in schema else self._random.choice(schema["enum"])
        kinds = schema.get("type") or ("object" if "properties" in schema or schema["required"] else "string")
        kind = kinds if isinstance(kinds, str) else min(kinds, key=lambda kind: kind == "null")
        if kind == "object":
            return self._object(schema, depth) if depth < _DEEPEST else {}
        if kind == "array":
            count = max(schema.get("minItems", 0), depth < 2)
            return [self.of(schema.get("items"), depth + 1) for _ in range(count)]
        if kind in ("integer", "number"):
            low = max(schema.get("minimum", -math.inf), schema.get("exclusiveMinimum", -math.inf) + 1)
            value = min(max(1, low), schema.get("maximum", math.inf), schema.get("exclusiveMaximum", math.inf) - 1)
            return math.ceil(value / schema["multipleOf"]) * schema["multipleOf"] if "multipleOf" in schema else value
        return self._text(schema) if kind == "string" else {"boolean": True, "null": None}[kind]

    def _object(self, schema: dict[str, Any], depth: int) -> dict[str, Any]:
        properties, names = schema.get("properties", {}), schema["required"]
        spare = [name for name in [*properties, "key"] if name not in names]
        lacking = max(schema.get("minProperties", 0), depth == 0 and bool(properties)) - len(names)
        other = schema.get("additionalProperties")
        return {name: self.of(properties.get(name, other), depth + 1) for name in [*names, *spare[: max(lacking, 0)]]}

    def _merged(self, schema: Any) -> dict[str, Any]:
        """One flat schema: all of `allOf`, and one branch of each choice."""
        schema = schema if isinstance(schema, dict) else {}
        parts = [self._defs[schema["$ref"].rpartition("/")[2]]] if "$ref" in schema else []
        parts += schema.get("allOf", [])
        parts += (self._random.choice(schema[key]) for key in ("oneOf", "anyOf") if schema.get(key))
        merged: dict[str, Any] = {"required": []}
        for part in (*map(self._merged, parts), schema):
            properties = merged.get("properties", {})
            for name, each in part.get("properties", {}).items():
                properties = properties | {name: {"allOf": [properties[name], each]} if name in properties else each}
            required = list(dict.fromkeys([*merged["required"], *part.get("required", [])]))
            merged = merged | part | {"required": required} | ({"properties": properties} if properties else {})
        return {key: value for key, value in merged.items() if key not in ("$ref", "allOf", "oneOf", "anyOf")}

    def _text(self, schema: dict[str, Any]) -> str:
        shortest, longest = max(schema.get("minLength", 1), 1), schema.get("maxLength", 10**6)
        try:
            pattern = _parser.parse(re.sub(r"\\p\{\w+\}", "a", schema["pattern"]))
        except KeyError, re.error:
            return "a b&é".ljust(shortest, "x")[:longest]  # with what has to be escaped
        texts = (self._matching(pattern, repeats) for repeats in (1, 0, 2, 3, shortest // 2, shortest - 1, shortest))
        return next((text for text in texts if shortest <= len(text) <= longest), "a" * shortest)

    def _matching(self, pattern: Any, repeats: int) -> str:
        text = ""
        for operator, value in pattern:
            match str(operator):
                case "LITERAL":
                    text += chr(value)
                case "IN" | "ANY" | "NOT_LITERAL":
                    single = re._compiler.compile(_parser.SubPattern(pattern.state, [(operator, value)]))
                    text += next(filter(single.match, _LETTERS + string.punctuation), "a")
                case "MAX_REPEAT" | "MIN_REPEAT":
                    text += self._matching(value[2], repeats) * min(max(value[0], repeats), value[1])
                case "SUBPATTERN":
                    text += self._matching(value[3], repeats)
                case "BRANCH":
                    text += self._matching(self._random.choice(value[1]), repeats)
        return text
