"""The parts of a Swagger 2.0 description, converted to their OpenAPI 3.0 form."""

from typing import Any
from urllib.parse import urlsplit

from schemaplanner.documents.reading import is_url
from schemaplanner.documents.values import as_flag, as_object, as_text, as_texts
from schemaplanner.model.media_types import FORM, MULTIPART_FORM, get_essence

_PARAMETER_KEYS = frozenset(("name", "in", "description", "required", "collectionFormat", "allowEmptyValue"))
_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}


def build_servers(root: dict[str, Any], operation: dict[str, Any], uri: str) -> list[dict[str, str]]:
    """Return the Server Objects. A missing scheme or host is that of the document's own URL. HTTPS comes first."""
    document_url = urlsplit(uri if is_url(uri) else "https:")
    host = as_text(root.get("host")).rstrip("/") or document_url.netloc.rpartition("@")[2]
    base_path = "/" + as_text(root.get("basePath")).lstrip("/")
    if not host or is_url(host):
        return [{"url": host + base_path}]
    schemes = [each for each in as_texts(operation.get("schemes") or root.get("schemes")) if each in ("http", "https")]
    return [
        {"url": f"{scheme}://{host}{base_path}"} for scheme in sorted(schemes or [document_url.scheme], reverse=True)
    ]


def extract_schema(parameter: dict[str, Any]) -> dict[str, Any]:
    """Return the schema keywords among the fields of `parameter`."""
    return {key: value for key, value in parameter.items() if key not in _PARAMETER_KEYS}


def convert_collection_format(parameter: dict[str, Any]) -> dict[str, Any]:
    """Return `style` and `explode` for a `collectionFormat`, whose default is csv."""
    if parameter.get("type") != "array":
        return {}
    collection_format = as_text(parameter.get("collectionFormat"))
    return {"style": _STYLES.get(collection_format, ""), "explode": collection_format == "multi"}


def build_request_body(parameters: list[dict[str, Any]], consumes: tuple[str, ...]) -> dict[str, Any]:
    """Return the `requestBody` for one `body` parameter or some `formData` ones."""
    for parameter in parameters:
        if parameter["in"] == "body":
            media = {"schema": parameter.get("schema")}
            return parameter | {"content": dict.fromkeys(consumes or ("application/json",), media)}
    properties = {each["name"]: extract_schema(each) | _extract_description(each) for each in parameters}
    required = [each["name"] for each in parameters if as_flag(each.get("required"))]
    has_file = any("file" in (each.get("type"), as_object(each.get("items")).get("type")) for each in parameters)
    media_types = [each for each in map(get_essence, consumes) if each in (FORM, MULTIPART_FORM)] or [FORM]
    media = {
        "schema": {"type": "object", "properties": properties, "required": required},
        "encoding": {each["name"]: convert_collection_format(each) for each in parameters},
    }
    return {"required": bool(required), "content": dict.fromkeys([MULTIPART_FORM] if has_file else media_types, media)}


def _extract_description(parameter: dict[str, Any]) -> dict[str, Any]:
    return {"description": parameter["description"]} if "description" in parameter else {}
