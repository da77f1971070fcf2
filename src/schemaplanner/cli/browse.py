"""`schemaplanner describe` and `list`."""

import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import click

from schemaplanner import EndpointSpec, FieldSpec, ParameterSpec, PlanRequest, SchemaPlanner
from schemaplanner.cli.options import SourceOptions, filter_options, json_option, source_options
from schemaplanner.cli.output import (
    format_count,
    format_headline,
    print_diagnostic,
    print_json,
    print_line,
    print_table,
)
from schemaplanner.describe import describe as description
from schemaplanner.describe import list_fields_under
from schemaplanner.formatting import format_name_list
from schemaplanner.model.prose import format_description, format_route
from schemaplanner.registry.base import Registry

_FIELDS_SHOWN = 40
_JSON_BYTES = 200_000


@click.command()
@click.argument("name", metavar="ID")
@click.option("--under", metavar="PATH", default="", help="Only the response fields below this dotted path.")
@click.option("--all", "everything", is_flag=True, help=f"Every response field, not just the outer {_FIELDS_SHOWN}.")
@source_options
@json_option
def describe(name: str, under: str, everything: bool, sources: SourceOptions, as_json: bool) -> None:
    """Show the parameters and response fields of endpoint ID. A name that only one source has serves too."""
    with _planner(sources) as planner:
        entry = planner.entry(name)
    spec = entry.spec
    fields = list_fields_under(spec.output_fields, under)
    if under and not fields:
        outer = format_name_list({field.name.partition(".")[0] for field in spec.output_fields})
        raise click.UsageError(f"{entry.id} declares no field {under!r}; its outer fields are: {outer}")
    if as_json:
        place = {"id": entry.id, "tool": entry.tool, "endpoint": spec.name, "summary": spec.summary}
        details = {"parameters": spec.parameters, "output_fields": fields}
        print_json(place | description(entry, _JSON_BYTES, under=under) | details)
        return
    print_line(entry.id, bold=True)
    print_line(", ".join(filter(None, (format_route(spec), f"effect: {spec.effect}", "deprecated" * spec.deprecated))))
    _print_text(spec)
    print_line()
    if spec.parameters:
        rows = [(p.name, _type(p), "yes" * p.required, p.location, _about(p)) for p in spec.parameters]
        print_table(("parameter", "type", "required", "in", "description"), rows)
    else:
        print_line("It takes no parameters.")
    print_line()
    _print_fields(fields, len(fields) if everything else _FIELDS_SHOWN)


@click.command("list")
@click.argument("named", metavar="[KEY]...", nargs=-1)
@click.option("--summary", is_flag=True, help="One line for each source, not for each endpoint.")
@click.option("--warnings", is_flag=True, help="What could not be loaded from each source.")
@filter_options
@source_options
@json_option
def list_(
    named: tuple[str, ...],
    keys: tuple[str, ...],
    effects: tuple[Any, ...],
    summary: bool,
    warnings: bool,
    sources: SourceOptions,
    as_json: bool,
) -> None:
    """List the endpoints of all sources, or of those with these KEYs."""
    request = PlanRequest(sources=named + keys, effects=effects)
    with _planner(sources) as planner:
        if warnings:
            registry = _registry(planner)  # a source without endpoints has warnings too
            chosen = planner.sources(request) if request.sources or effects else sorted(registry.list_tool_keys())
            rows: list[dict[str, Any]] = [
                {"tool": key, "warning": text} for key in chosen for text in registry.warnings(key)
            ]
            total = format_count(len(rows), "warning")
        elif summary:
            rows = [{"tool": key, "endpoints": count} for key, count in planner.sources(request).items()]
            total = _total(sum(row["endpoints"] for row in rows), len(rows))
        else:
            entries = list(planner.entries(request))
            rows = [
                {"id": entry.id}
                | ({"tool": entry.tool, "endpoint": entry.spec.name} if as_json else {})
                | {"effect": entry.spec.effect, "summary": format_headline(entry.spec)}
                for entry in entries
            ]
            total = _total(len(rows), len({entry.tool for entry in entries}))
    if as_json:
        print_json(rows)
        return
    if rows:
        print_table(list(rows[0]), [list(row.values()) for row in rows], right={"endpoints"}, cut=not warnings)
    print_line(total, dim=True)


@contextmanager
def _planner(sources: SourceOptions) -> Iterator[SchemaPlanner]:
    """A search's result says when the catalog is out of reach. These commands have to ask."""
    with sources.open_planner() as planner:
        yield planner
        if stale := _registry(planner).stale:
            print_diagnostic(stale)


def _registry(planner: SchemaPlanner) -> Registry:
    return cast(Registry, planner.registry)  # a command's sources are always one of our own registries


def _total(endpoints: int, sources: int) -> str:
    return f"{format_count(endpoints, 'endpoint')} in {format_count(sources, 'source')}"


def _print_text(spec: EndpointSpec) -> None:
    width = min(shutil.get_terminal_size().columns, 100) if sys.stdout.isatty() else 100
    if text := format_description(spec):
        print_line()
    for paragraph in text.splitlines():
        for line in textwrap.wrap(paragraph, width, break_long_words=False, break_on_hyphens=False) or [""]:
            print_line(line)


def _print_fields(fields: Sequence[FieldSpec], most: int) -> None:
    if not fields:
        print_line("It declares no response fields.")
        return
    outer = set(sorted(fields, key=lambda field: field.name.count("."))[:most])
    print_table(
        ("field", "type", "description"), [(f.name, _type(f), _start(f.description)) for f in fields if f in outer]
    )
    if len(fields) > most:
        print_line(f"{most:,} of {len(fields):,} fields; --under PATH or --all shows more.", dim=True)


def _type(spec: ParameterSpec | FieldSpec) -> str:
    detail = spec.unit or (spec.format if isinstance(spec, ParameterSpec) else "")
    return f"{spec.type} ({detail})" if detail else spec.type


def _about(parameter: ParameterSpec) -> str:
    choices = f"[{format_name_list(map(str, parameter.enum))}]" if parameter.enum else ""
    return f"{choices} {_start(parameter.description)}".strip()


def _start(text: str) -> str:
    line = " ".join(text[:1000].split())
    return line if len(line) <= 160 else line[:159].rstrip() + "…"
