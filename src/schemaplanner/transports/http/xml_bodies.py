"""XML request bodies, as described by the XML Objects in a schema."""

import re
from typing import Any

from schemaplanner.json_schema.schema import typed
from schemaplanner.json_schema.subschemas import (
    COMPOSITION_KEYWORDS,
    JsonSchema,
    list_member_schemas,
    list_parts,
    list_property_names,
)
from schemaplanner.model.bundle import create_resolver, is_legacy_dialect
from schemaplanner.model.specs import EndpointSpec
from schemaplanner.transports.http.styles import format_value

_XML_NAME = re.compile(r"[^\W\d][\w.:-]*")
_FORBIDDEN_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# A parser normalizes a literal carriage return, and in an attribute also tabs and line feeds.
_TEXT_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"})
_ATTRIBUTE_ESCAPES = _TEXT_ESCAPES | str.maketrans({'"': "&quot;", "\n": "&#10;", "\t": "&#9;"})
_NIL_ATTRIBUTES = {"xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance", "xsi:nil": "true"}


def serialize_xml(spec: EndpointSpec, schemas: list[JsonSchema], value: Any, default_name: str = "") -> str:
    """Return `value` as an XML document. `schemas` are in the source's own form, since a bundle omits `xml`."""
    document = _XmlSerializer(spec).serialize_document(schemas, value, default_name)
    if match := _FORBIDDEN_CHARACTER.search(document):
        raise ValueError(f"an XML body cannot hold the character {match[0]!r}")
    return document


class _XmlSerializer:
    def __init__(self, spec: EndpointSpec) -> None:
        self._resolve = create_resolver(spec)
        self._is_legacy = is_legacy_dialect(spec)

    def serialize_document(self, schemas: list[JsonSchema], value: Any, default_name: str) -> str:
        parts = self._list_parts(schemas)
        options = _merge_options(parts)
        name = _get_component_name(schemas) or default_name
        is_unnamed = options.get("nodeType") == "none" or not (name or "name" in options)
        if is_unnamed and isinstance(value, dict) and len(value) == 1:
            [(name, value)] = value.items()  # The only property is the root element.
            schemas = list_member_schemas(parts, name)
        return self._serialize_node(name or "request", value, schemas, None)

    def _list_parts(self, schemas: list[Any]) -> list[JsonSchema]:
        return list_parts(schemas, self._resolve, COMPOSITION_KEYWORDS)

    def _serialize_node(self, name: str, value: Any, schemas: list[Any], attributes: dict[str, str] | None) -> str:
        """Return the markup of `value`, or add it to its parent's `attributes`, which are None for the root."""
        parts = self._list_parts(schemas)
        options = _merge_options(parts)
        node_type = _get_node_type(options, value)
        if attributes is None or node_type == "element":
            return self._serialize_element(options.get("name") or name, value, parts, options)
        if value is None:
            return ""
        if node_type == "attribute":
            # An attribute without a prefix is in no namespace.
            prefix = options.get("prefix") or (f"ns{len(attributes)}" if "namespace" in options else "")
            attributes[_qualify_name(options.get("name") or name, prefix, options, attributes)] = format_value(value)
            return ""
        if node_type == "cdata":
            text = format_value(value).replace("]]>", "]]]]><![CDATA[>").replace("\r", "]]>&#13;<![CDATA[")
            return f"<![CDATA[{text}]]>"
        if self._is_legacy:  # Such documents, like those of AWS, name the items of an unwrapped array on the array.
            name = options.get("name") or name
        return self._serialize_content(name, value, parts, attributes)

    def _serialize_element(self, name: str, value: Any, parts: list[JsonSchema], options: dict[str, Any]) -> str:
        attributes = dict(_NIL_ATTRIBUTES) if value is None else {}
        # A `$ref` that is itself an element contains the element of its target.
        if (
            parts
            and typed(parts[0], "xml", dict).get("nodeType") == "element"
            and "$ref" in parts[0]
            and value is not None
        ):
            options = _merge_options(parts[:1])
            target = {"$ref": parts[0]["$ref"]}
            content = self._serialize_node(_get_component_name([target]), value, [target], attributes)
        else:
            content = self._serialize_content(name, value, parts, attributes)
        tag = _qualify_name(name, options.get("prefix", ""), options, attributes)
        markup = "".join(f' {key}="{text.translate(_ATTRIBUTE_ESCAPES)}"' for key, text in attributes.items())
        return f"<{tag}{markup}>{content}</{tag}>"

    def _serialize_content(self, name: str, value: Any, parts: list[JsonSchema], attributes: dict[str, str]) -> str:
        members: list[tuple[Any, Any]]
        if isinstance(value, dict):  # The schema's order comes first, since an `xs:sequence` requires it.
            members = [
                (key, value[key]) for key in dict.fromkeys([*list_property_names(parts), *value]) if key in value
            ]
        elif isinstance(value, list):
            members = list(enumerate(value))
        else:
            return format_value(value).translate(_TEXT_ESCAPES)
        return "".join(
            [
                self._serialize_node(
                    key if isinstance(key, str) else name, item, list_member_schemas(parts, key), attributes
                )
                for key, item in members
            ]
        )


def _merge_options(parts: list[JsonSchema]) -> dict[str, Any]:
    """Return the fields of the XML Objects in `parts`, where an outer one overrides an inner one."""
    fields = (field for part in reversed(parts) for field in typed(part, "xml", dict).items())
    return {
        key: value
        for key, value in fields
        if (value and isinstance(value, str)) or (value is True and key in ("attribute", "wrapped"))
    }


def _get_node_type(options: dict[str, Any], value: Any) -> str:
    if "nodeType" in options:
        return str(options["nodeType"])
    if "attribute" in options:
        return "attribute"
    return "none" if isinstance(value, list) and "wrapped" not in options else "element"


def _get_component_name(schemas: list[JsonSchema]) -> str:
    return next((str(schema["$ref"]).rpartition("/")[2] for schema in schemas if "$ref" in schema), "")


def _qualify_name(name: str, prefix: str, options: dict[str, Any], attributes: dict[str, str]) -> str:
    """Return `name` with `prefix`, and add the declaration of its namespace to `attributes`."""
    qualified_name = f"{prefix}:{name}" if prefix and ":" not in name else name
    if not _XML_NAME.fullmatch(qualified_name) or (prefix and not _XML_NAME.fullmatch(prefix)):
        raise ValueError(f"{qualified_name!r:.80} cannot be the name of an XML element or attribute")
    if "namespace" in options:
        prefix = qualified_name.rpartition(":")[0]
        attributes[f"xmlns:{prefix}" if prefix else "xmlns"] = options["namespace"]
    return qualified_name
