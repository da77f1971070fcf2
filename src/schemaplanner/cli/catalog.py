"""`add` and `remove`: the commands that change the stored catalog."""

import hashlib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import click
import msgspec

from schemaplanner.cli.options import (
    SourceOptions,
    allow_refs_option,
    catalog_option,
    get_default_catalog,
    json_option,
    overlay_option,
    split_name,
)
from schemaplanner.cli.output import format_count, print_diagnostic, print_json, print_line, show_progress
from schemaplanner.documents.reading import read_document
from schemaplanner.errors import LoadError, RegistryError, build_unknown_tool_error
from schemaplanner.formatting import format_name_list
from schemaplanner.model.specs import ToolSpec
from schemaplanner.registry.base import validate_batch
from schemaplanner.sources.loading import SKIPPED_FILE_PREFIX
from schemaplanner.sources.overlay import apply_overlay
from schemaplanner.storage.codec import PackedTool
from schemaplanner.storage.compare import Difference, compare
from schemaplanner.storage.corrections import OverlayEntry, select_entries
from schemaplanner.storage.stored_registry import StoredRegistry, WriteConflictError, open_registry
from schemaplanner.storage.synchronization import CatalogUpdate

_CORRECTION_MESSAGES = {
    "dropped": "dropped the stored corrections",
    "reapplied": "re-applied the stored corrections (--drop-overlay discards them)",
    "stored": "stored the overlay",
}


@click.command()
@click.argument("sources", metavar="[NAME=]SOURCE...", nargs=-1, required=True)
@catalog_option
@overlay_option
@click.option("--drop-overlay", is_flag=True, help="Discard the corrections that are stored for these sources.")
@allow_refs_option
@json_option
def add(
    sources: tuple[str, ...],
    catalog: str | None,
    overlays: tuple[str, ...],
    drop_overlay: bool,
    allow_refs: tuple[str, ...],
    as_json: bool,
) -> None:
    """Store files, folders or URLs in the catalog, all or none.

    Adding a source again updates it, and applies the overlays that were stored with it before any new --overlay.
    """
    loaded_sources = [(source, SourceOptions((source,), allow_refs=allow_refs).load_tools()) for source in sources]
    tools = validate_batch(tool for _, source_tools in loaded_sources for tool in source_tools)
    entries = _read_overlays(overlays, list(tools.values()))
    new_entries = {key: select_entries(entries, key, tools) for key in tools}
    with open_registry(catalog or get_default_catalog()) as registry:
        with show_progress("Storing"):
            while True:  # Start again if another process has changed these tools, or their corrections, meanwhile.
                update = CatalogUpdate(registry.packed(), new_entries, drop_overlay, registry.list_damaged_keys(tools))
                for source, source_tools in loaded_sources:
                    _add_source(update, source, source_tools, tools)
                with suppress(WriteConflictError):
                    if update.batch:
                        registry.commit_packed(update.batch, replace=True, expected_tools=update.stored_tools)
                    break
        for warning in update.warnings:
            print_diagnostic(warning)
        if update.unrecorded_keys:
            print_diagnostic(
                f"no overlays were recorded for {format_name_list(update.unrecorded_keys)}: "
                "aliases, units and stricter effects "
                "were kept, but pass --overlay once more to restore any other correction"
            )
        _finish_command(registry, update.differences.values(), update.correction_statuses, as_json)


@click.command()
@click.argument("keys", metavar="KEY...", nargs=-1, required=True)
@catalog_option
@json_option
def remove(keys: tuple[str, ...], catalog: str | None, as_json: bool) -> None:
    """Remove tools from the catalog, all or none. `schemaplanner list` shows their keys."""
    with open_registry(catalog or get_default_catalog(), create=False) as registry:
        for key in keys:
            if key not in registry.packed():
                raise build_unknown_tool_error(key, registry.packed())
        differences = [compare(key, registry.packed().get(key), None) for key in set(keys)]
        registry.commit_packed(dict.fromkeys(keys), replace=True)
        _finish_command(registry, differences, {}, as_json)


def _read_overlays(paths: Iterable[str], tools: list[ToolSpec]) -> list[OverlayEntry]:
    """Return the entries of the overlay files at `paths`. Raises `LoadError` for a name that `tools` lack."""
    entries: list[OverlayEntry] = []
    for path in paths:
        document = read_document(path)
        try:
            overlay = msgspec.convert(document, dict[str, Any])
            tools = apply_overlay(tools, overlay)
        except (LoadError, msgspec.ValidationError) as error:
            raise LoadError(f"{path}: {str(error).removeprefix('the overlay: ')}") from error
        entries += overlay.items()
    return entries


def _add_source(update: CatalogUpdate, source: str, tools: Sequence[ToolSpec], loaded_keys: Collection[str]) -> None:
    origin = _origin(source)
    removed_keys = list(_iterate_missing_keys(update.stored_tools.values(), origin, loaded_keys))
    if any(warning.startswith(SKIPPED_FILE_PREFIX) for tool in tools for warning in tool.warnings):
        for key in removed_keys:
            update.warnings.append(f"kept {key}, which a skipped file may hold; `schemaplanner remove` removes it")
        removed_keys = []
    for tool in tools:
        if tool.key in update.stored_tools and split_name(source)[0] is None:
            _refuse_namesake(update.stored_tools[tool.key], tool, origin)
    update.add_source(tools, origin, removed_keys)


def _origin(text: str) -> str:
    """Recognises a source when it is added again. A URL's userinfo and query play no part, not even hashed."""
    name, source = split_name(text)
    if source == "-":
        return ""
    if "://" in source:
        url = urlsplit(source)
        source = url.netloc.rpartition("@")[2] + url.path
    else:
        source = os.path.abspath(source)
    return hashlib.sha256(os.fsencode(f"{name}={source}")).hexdigest()[:16]


def _iterate_missing_keys(
    stored_tools: Iterable[PackedTool], origin: str, loaded_keys: Collection[str]
) -> Iterator[str]:
    """Yield the keys of the `stored_tools` that came from `origin` and are not among `loaded_keys`."""
    for tool in stored_tools:
        with suppress(RegistryError):
            if origin and tool.key not in loaded_keys and tool.origin == origin:
                yield tool.key


def _refuse_namesake(old: PackedTool, new: ToolSpec, origin: str) -> None:
    """Many unrelated documents are called `openapi.json`."""
    names: set[str] = set()
    with suppress(RegistryError):
        names = set(old.endpoint_names())
    if names and old.origin != origin and 2 * sum(endpoint.name in names for endpoint in new.endpoints) < len(names):
        raise RegistryError(
            f"the catalog's {old.key!r} came from another source and has other endpoints; "
            f"give this one a name (NAME=SOURCE), or replace that one ({old.key}=SOURCE)"
        )


def _finish_command(
    registry: StoredRegistry,
    differences: Iterable[Difference],
    correction_statuses: Mapping[str, list[str]],
    as_json: bool,
) -> None:
    """Print the outcome for each tool, and renew the index cache."""
    outcomes = [(difference, correction_statuses.get(difference.key, [])) for difference in sorted(differences)]
    if as_json:
        tools = [{**difference._asdict(), "corrections": statuses} for difference, statuses in outcomes]
        print_json({"version": registry.version, "tools": tools})
    else:
        for difference, statuses in outcomes:
            _print_outcome(difference, statuses)
        print_line(f"catalog version {registry.version}")
    # The change is stored whatever becomes of this. It spares the next search the wait.
    with suppress(RegistryError), show_progress("Indexing"):
        registry.load_saved_index()


def _print_outcome(difference: Difference, correction_statuses: list[str]) -> None:
    print_line(f"{difference.status} {difference.key} ({format_count(difference.endpoints, 'endpoint')})")
    for label in ("added", "changed", "removed") if difference.status == "changed" else ():
        if names := getattr(difference, label):
            print_line(f"  {len(names):,} {label}: {format_name_list(names)}")
    for status in correction_statuses:
        print_line(f"  {_CORRECTION_MESSAGES[status]}")
