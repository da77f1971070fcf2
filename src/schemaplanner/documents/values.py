"""Reading values from documents that may hold anything in any place."""

from typing import Any

from schemaplanner.formatting import format_name_list

_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
DATA_KEYWORDS = ("example", "examples", "default", "const", "enum")


def as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: Any) -> str:
    """Return a string as it is, and an unquoted scalar (`operationId: 404`, `default: true`) as text; else ""."""
    return value if type(value) is str else str(value).lower() if type(value) in (int, float, bool) else ""


def as_texts(value: Any) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(filter(None, map(as_text, as_list(value))))


def as_flag(value: Any) -> bool | None:
    """A boolean, also if it is quoted; None for anything else."""
    if type(value) is str:
        return {"true": True, "false": False}.get(value.lower())
    return value if type(value) is bool else None


def describe_value(value: Any) -> str:
    """A few words on a value that is not what was expected."""
    if isinstance(value, dict):
        return (
            f"an object with the keys {format_name_list((repr(key)[:40] for key in value), 6)}"
            if value
            else "an empty object"
        )
    names = {
        list: "a list",
        str: "plain text",
        type(None): "null",
        bool: "a boolean",
        int: "a number",
        float: "a number",
    }
    return names.get(type(value), f"a {type(value).__name__}")


def refs_in(schema: Any) -> list[str]:
    """The distinct `$ref`s of a schema, without those that are only data in an example or an extension."""
    refs: dict[str, None] = {}
    nodes = [schema]
    for node in nodes:
        if isinstance(node, list):
            nodes += node
        elif isinstance(node, dict):
            for keyword, value in node.items():
                if keyword == "$ref" and isinstance(value, str):
                    refs[value] = None
                elif keyword in _NAMED_SCHEMAS:
                    nodes += as_object(value).values()
                elif keyword not in DATA_KEYWORDS and not keyword.startswith("x-"):
                    nodes.append(value)
    return list(refs)
