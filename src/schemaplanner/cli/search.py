"""`schemaplanner search`, `plan` and `explain`."""

import functools
import json
from typing import Any

import click
from msgspec.structs import replace

from schemaplanner import Plan, PlannedCall, PlanRequest, SchemaPlanner, SearchResult
from schemaplanner.cli.options import (
    Command,
    RankerOptions,
    SourceOptions,
    filter_options,
    json_option,
    parse_json_object,
    ranker_options,
    source_options,
)
from schemaplanner.cli.output import (
    format_count,
    format_headline,
    print_diagnostic,
    print_json,
    print_line,
    print_table,
)
from schemaplanner.formatting import format_name_list
from schemaplanner.model.prose import format_route
from schemaplanner.ranking.weights import PINNED_BOOST


def request_options(command: Command) -> Command:
    """Add the query and what may go with it to a command, which receives them as `request: PlanRequest`."""

    @click.argument("words", metavar="QUERY", nargs=-1)
    @click.option("--concept", "concepts", metavar="TEXT", multiple=True, help="Something the response should hold.")
    @click.option("--args", "arguments", metavar="JSON", callback=parse_json_object, help="Known arguments, or @FILE.")
    @click.option("--prefer-tool", "preferred_tools", metavar="KEY", multiple=True, help="Rank this source first.")
    @click.option("--prefer-endpoint", "preferred_endpoints", metavar="ID", multiple=True, help="Rank this id first.")
    @filter_options
    @functools.wraps(command)
    def with_request(words: tuple[str, ...], keys: tuple[str, ...], effects: tuple[Any, ...], **options: Any) -> None:
        signals = {
            name: options.pop(name) for name in ("concepts", "arguments", "preferred_tools", "preferred_endpoints")
        }
        if not words and not any(signals.values()):
            then = ", and then an ID" if "name" in options else ""
            raise click.UsageError(f'give a QUERY, such as "cancel order 1042"{then}')
        command(request=PlanRequest(" ".join(words), **signals, sources=keys, effects=effects), **options)

    return with_request


@click.command()
@click.option(
    "-k", "--limit", "k", type=click.IntRange(1), default=10, show_default=True, metavar="N", help="Hits a page."
)
@click.option("--offset", type=click.IntRange(0), default=0, metavar="N", help="Skip this many hits.")
@request_options
@source_options
@ranker_options
@json_option
def search(
    request: PlanRequest, k: int, offset: int, sources: SourceOptions, ranker: RankerOptions, as_json: bool
) -> None:
    """Rank the endpoints that match QUERY, best first."""
    with sources.open_planner(ranker) as planner:
        result = planner.search(request, k=k, offset=offset)
        if as_json:
            print_json(result)
        elif result.hits:
            _print_hits(result, offset, ranker.semantic)
        elif result.total:
            print_line(f"Nothing at offset {offset:,}: the search has {format_count(result.total, 'hit')}.")
        _print_doubts(result, planner, found=result.total > 0, as_json=as_json)


@click.command()
@click.option("--max-calls", type=click.IntRange(1), default=1, show_default=True, metavar="N", help="Calls at most.")
@request_options
@source_options
@ranker_options
@json_option
def plan(request: PlanRequest, max_calls: int, sources: SourceOptions, ranker: RankerOptions, as_json: bool) -> None:
    """Choose the calls that answer QUERY, with their arguments and response fields. Nothing is called."""
    with sources.open_planner(ranker) as planner:
        result = planner.plan(replace(request, max_calls=max_calls))
        if as_json:
            print_json(result)
        else:
            for number, call in enumerate(result.calls):
                if number:
                    print_line()
                _print_call(call)
        _print_doubts(result, planner, found=bool(result.calls), as_json=as_json)


@click.command()
@request_options
@click.argument("name", metavar="ID")
@source_options
@ranker_options
@json_option
def explain(request: PlanRequest, name: str, sources: SourceOptions, ranker: RankerOptions, as_json: bool) -> None:
    """Itemise the score of endpoint ID for QUERY, whether it wins or loses."""
    with sources.open_planner(ranker) as planner:
        result = planner.explain(request, planner.entry(name).id)
        if as_json:
            print_json(result)
            return
        place = f"rank {result.rank:,}" if result.rank else "not among the hits"
        print_line(f"{result.id}: score {result.score:,}, {place}", bold=True)
        if result.parts:
            rows = [(part.points, part.signal, part.asked, part.matched) for part in result.parts]
            print_table(("points", "signal", "asked", "matched"), rows, right={"points"})
        if result.unmatched:
            print_line(f"It does not match: {', '.join(result.unmatched)}")
        if result.rank != 1:
            for best in planner.search(request, k=1).hits:
                print_line(f"First is {best.id}, with score {best.score:,}.")


def _print_hits(result: SearchResult, offset: int, staged: bool) -> None:
    headers = ("#", "score", *["stage"] * staged, "id", "effect", "summary")
    rows = [
        (
            rank,
            "pinned" if hit.score >= PINNED_BOOST else hit.score,
            *[hit.stage] * staged,
            hit.id,
            hit.spec.effect,
            format_headline(hit.spec),
        )
        for rank, hit in enumerate(result.hits, offset + 1)
    ]
    print_table(headers, rows, right={"#", "score"})
    if (end := offset + len(rows)) < result.total:
        print_line(f"{offset + 1:,}-{end:,} of {result.total:,}; --offset {end} shows more.", dim=True)


def _print_call(call: PlannedCall) -> None:
    print_line(call.id, bold=True)
    arguments = [
        f"{name} = {json.dumps(value, ensure_ascii=False)}  ({call.origins.get(name, 'supplied')})"
        for name, value in call.arguments.items()
    ]
    lines: dict[str, list[str]] = {
        "summary": [format_headline(call.spec)],
        "route": [format_route(call.spec)],
        "effect": [call.spec.effect],
        "arguments": arguments,
        "missing": [", ".join(call.missing)],
        "unbound": list(call.unbound_constraints),
        "fields": [", ".join(call.fields) or "the whole response"],
    }
    for label, values in lines.items():
        for number, value in enumerate(filter(None, values)):
            print_line(
                f"  {'' if number else label:<9}  {value}", fg="yellow" if label in ("missing", "unbound") else None
            )


def _print_doubts(result: SearchResult | Plan, planner: SchemaPlanner, *, found: bool, as_json: bool) -> None:
    """The flag belongs to the answer, so it goes to standard output unless that is reserved for JSON."""
    for warning in result.warnings:
        print_diagnostic(warning)
    lines = []
    if not result.confident:
        lines.append("Not confident: even the best match is weak." if found else "Not confident: nothing matches.")
    if isinstance(result, Plan) and result.ambiguous:
        lines.append(f"Ambiguous: these are nearly as likely: {', '.join(result.alternatives)}")
    if result.unmatched and not (result.confident and as_json):
        lines.append(f"Unmatched words: {', '.join(result.unmatched)}")
    if not result.confident:
        lines.append(f"Sources: {format_name_list(planner.sources())}")
    for line in lines:
        print_line(line, err=as_json, fg=None if result.confident and not line.startswith("Ambiguous") else "yellow")
