"""`load()`: find out what a source is, read it, and hand it to the loader for its format."""

import gc
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, ValuesView
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec.structs import replace

from schemaplanner.documents import reading
from schemaplanner.documents.formats import reject_document_format
from schemaplanner.documents.values import as_list, as_object, as_text, describe_value
from schemaplanner.errors import LoadError
from schemaplanner.model.specs import ToolSpec
from schemaplanner.sources.function_definitions import (
    build_tool_from_definitions,
    explain_non_definition,
    find_definitions,
    has_definition_list,
)
from schemaplanner.sources.openapi.document import is_openapi, tool_from_openapi
from schemaplanner.sources.openapi.references import Place

_SUFFIXES = frozenset((".json", ".jsonl", ".ndjson", ".jsonc", ".yaml", ".yml"))
_UNNAMED = "tools"
SKIPPED_FILE_PREFIX = "skipped: "
"""Starts the warning about a folder's file that could not be loaded."""


def load(
    source: Any,
    name: str | None = None,
    *,
    namespace: str | None = None,
    overlay: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    allow_refs: Iterable[str | os.PathLike[str]] = (),
    headers: Mapping[str, str] | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> list[ToolSpec]:
    """The tools of a file, a folder, a URL, standard input (`"-"`), a parsed document, functions or a module.

    `name` defaults to the file's stem. It is the namespace of a folder's tools; a dump's servers keep their own names.
    `overlay` adds aliases and units. `allow_refs` lists more folders and URL prefixes that a `$ref` may read. `headers`
    go with requests to a URL's own origin. `progress(done, total)` is called for each file of a folder.

    What cannot be loaded is listed in each tool's `warnings`. If nothing can, this raises `LoadError`.
    """
    allowed = [allow_refs] if isinstance(allow_refs, str | os.PathLike) else allow_refs
    place = Place(allowed=[os.fspath(each) for each in allowed], headers=headers or {})
    tools = _load(source, name or None, place, progress)
    if namespace:
        tools = [replace(tool, namespace=".".join(filter(None, (namespace, tool.namespace)))) for tool in tools]
    if overlay is not None:
        from schemaplanner.sources.overlay import apply_overlay

        tools = apply_overlay(tools, overlay)
    return tools


def _load(source: Any, name: str | None, place: Place, progress: Callable[[int, int], object] | None) -> list[ToolSpec]:
    if isinstance(source, bytes):
        return _load_bytes(source, name, _UNNAMED, "the document", place)
    if not isinstance(source, str | os.PathLike):
        return _load_objects(source, name, place)
    if source == "-":
        data = reading.read_stream(sys.stdin.buffer, "standard input")
        return _load_bytes(data, name, "stdin", "standard input", place)
    if isinstance(source, str) and reading.is_url(source):
        data, url = reading.fetch(source, place.headers, leave_origin=True)
        if reading.get_origin(url) != reading.get_origin(source):
            place = place._replace(headers={})
        parts, origin = urlsplit(source), reading.redact_url(source)
        stem = PurePosixPath(unquote(parts.path)).stem or parts.hostname or _UNNAMED
        return _load_bytes(data, name, stem, origin, place._replace(uri=url))
    if isinstance(source, str) and ("\n" in source or source.startswith(('{"', "[{"))):
        raise LoadError("the source is a document's text, not a path or a URL; pass it as bytes, or parse it first")
    if source == "":
        raise LoadError("the source is empty; give a file, a folder or a URL")
    path = Path(os.path.expanduser(source))
    if os.path.isdir(path):
        return _load_folder(path, name, place, progress)
    return _load_file(path, name, path.stem, place)


def _load_bytes(data: bytes, name: str | None, stem: str, origin: str, place: Place) -> list[ToolSpec]:
    with _collector_paused():
        return _tools(reading.parse_document(data, origin), name, stem, origin, place)


def _load_file(path: Path, name: str | None, stem: str, place: Place) -> list[ToolSpec]:
    with _collector_paused():
        uri = Path(os.path.abspath(path)).as_uri()
        return _tools(reading.read_document(path), name, stem, str(path), place._replace(uri=uri))


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A parsed document is millions of containers and no cycles. Searching it for some would double the load time."""
    if was_on := gc.isenabled():  # a thread that finds it off must not switch it off behind the one that restores it
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _load_folder(
    folder: Path, name: str | None, place: Place, progress: Callable[[int, int], object] | None
) -> list[ToolSpec]:
    paths, parts = sorted(_documents_under(folder)), set[Path]()
    place = place._replace(allowed=[*place.allowed, str(folder)], parts=parts)
    loaded: dict[Path, list[ToolSpec]] = {}
    failed: dict[Path, str] = {}
    for done, path in enumerate(paths, 1):
        try:
            loaded[path] = _load_file(path, None, path.relative_to(folder).with_suffix("").as_posix(), place)
        except LoadError as error:
            failed[path] = str(error)
        if progress:
            progress(done, len(paths))
    tools: dict[str, ToolSpec] = {}
    for path, found in loaded.items():
        if parts and path.resolve() in parts and not any(each.http for tool in found for each in tool.endpoints):
            continue  # a part of another description
        for tool in found:
            key = f"{path.relative_to(folder).as_posix()}/{tool.name}" if tool.name in tools else tool.name
            tools[key] = replace(tool, name=key, namespace=name)
    skipped = [error for path, error in failed.items() if path.resolve() not in parts]
    if not tools:
        raise LoadError(
            f"nothing in {folder} can be loaded: {skipped[0] if skipped else 'it has no JSON or YAML file'}"
        )
    first, *rest = tools.values()
    if name and not rest:
        first = replace(first, name=name, namespace=None)
    return [replace(first, warnings=(*first.warnings, *(SKIPPED_FILE_PREFIX + each for each in skipped))), *rest]


def _documents_under(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [each for each in folders if not each.startswith(".") and each != "node_modules"]
        paths = (Path(parent, file) for file in files if not file.startswith("."))
        yield from (path for path in paths if path.suffix.lower() in _SUFFIXES and path.is_file())


def _load_objects(source: Any, name: str | None, place: Place) -> list[ToolSpec]:
    if isinstance(source, Iterator | tuple | ValuesView):
        source = list(source)
    members = source if isinstance(source, list) else [source]
    if members and all(isinstance(each, ToolSpec) for each in members):
        return [replace(each, name=name) for each in members] if name and len(members) == 1 else list(members)
    if isinstance(source, ModuleType):
        from schemaplanner.sources.python.callables import public_functions

        members, name = public_functions(source), name or source.__name__.rpartition(".")[2]
    if any(map(callable, members)):
        from schemaplanner.sources.python.callables import tool_from_callables

        return [tool_from_callables(name or _UNNAMED, members)]
    with _collector_paused():
        try:
            document = msgspec.json.decode(msgspec.json.encode(source, enc_hook=_plain))
        except RecursionError:
            raise LoadError("the document contains itself or is nested too deeply; use $ref for that") from None
        except (TypeError, ValueError) as error:
            raise LoadError(f"the source is neither a path, a URL, functions nor JSON data: {error}") from error
        return _tools(document, name, _UNNAMED, "the document", place)


def _plain(value: Any) -> Any:
    """The SDKs of MCP and of the model providers hold definitions in Pydantic models."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):  # round-trip YAML parsers subclass the scalars
        return int(value) if isinstance(value, int) else float(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def _tools(document: Any, name: str | None, stem: str, origin: str, place: Place) -> list[ToolSpec]:
    if is_openapi(document):
        if document.keys().isdisjoint(("paths", "x-ms-paths", "webhooks", "components")):
            raise LoadError(f"{origin} has no `paths`; the description is empty or cut off")
        return [tool_from_openapi(name or stem, document, place)]
    if not has_definition_list(document):  # a manifest that lists its tools may resemble a package.json
        reject_document_format(document, origin)
    servers = document if isinstance(document, list) else as_list(as_object(document).get("servers"))
    if any(_is_server(each, named=servers is document) for each in servers):
        return _server_tools(servers, name or stem)
    definitions = find_definitions(document)
    if definitions is None:
        raise LoadError(f"{origin} {_why_unknown(document)}")
    tool = build_tool_from_definitions(name or stem, definitions, as_text(as_object(document).get("description")))
    if tool.warnings and not tool.endpoints:
        raise LoadError(f"{origin} has no usable function: {tool.warnings[0]}")
    return [tool]


def _is_server(value: Any, *, named: bool) -> bool:
    return isinstance(value, dict) and "tools" in value and (not named or ("name" in value and "type" not in value))


def _server_tools(servers: list[Any], stem: str) -> list[ToolSpec]:
    tools: dict[str, ToolSpec] = {}
    for position, value in enumerate(servers, 1):
        server = as_object(value)
        name = as_text(server.get("name")) or stem
        while name in tools:
            name += f"_{position}"
        definitions = find_definitions(server.get("tools"))
        tool = build_tool_from_definitions(name, definitions or (), as_text(server.get("description")))
        warnings = (f"server {position}: it has no list of tools",) if definitions is None else tool.warnings
        tools[name] = replace(tool, title=as_text(server.get("title")), warnings=warnings)
    return list(tools.values())


def _why_unknown(document: Any) -> str:
    keys = as_object(document)
    if "mcpServers" in keys or isinstance(keys.get("servers"), dict):
        return "is an MCP client's config, and loading never starts a server; use --config or Router.from_config"
    if "jsonrpc" in keys and "error" in keys:
        return f"is an error reply, not a list of tools: {as_text(as_object(keys['error']).get('message'))[:200]!r}"
    reason = explain_non_definition(document[0] if isinstance(document, list) else document)
    return f"is neither an OpenAPI description nor a list of tools: {reason or f'it is {describe_value(document)}'}"
