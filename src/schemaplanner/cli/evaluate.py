"""`schemaplanner eval`."""

from pathlib import Path

import click
from msgspec.structs import replace

from schemaplanner.cli.options import (
    RankerOptions,
    SourceOptions,
    is_catalog_on_command_line,
    json_option,
    ranker_options,
    source_options,
)
from schemaplanner.cli.output import format_count, print_json, print_line, print_table, show_progress
from schemaplanner.evaluation import DEPTH, Outcome, Report, check_labels, measure, read_requests


@click.command("eval")
@click.argument("folder", metavar="SET_FOLDER", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--misses", type=click.IntRange(0), default=5, show_default=True, metavar="N", help="How many misses to show."
)
@source_options
@ranker_options
@json_option
def evaluate(folder: Path, misses: int, sources: SourceOptions, ranker: RankerOptions, as_json: bool) -> None:
    """Measure the ranking on the requests in SET_FOLDER/queries.jsonl.

    The catalog is SET_FOLDER/sources, if there is such a folder, and whatever the options add.
    """
    requests = read_requests(folder / "queries.jsonl")
    if (folder / "sources").is_dir():
        # A set's figures must not depend on what happens to be in the user's environment.
        documents = (str(folder / "sources"), *sources.documents)
        sources = sources._replace(
            documents=documents, catalog=sources.catalog if is_catalog_on_command_line() else None
        )
    with sources.open_planner(ranker) as planner, show_progress("Measuring", len(requests)) as advance:
        ids = set(planner.entries().ids)
        check_labels(requests, ids)

        def rank(query: str) -> tuple[list[str], bool]:
            result = planner.search(query, k=DEPTH)
            advance()
            return [hit.id for hit in result.hits], result.confident

        planner.search(requests[0].query)  # what is set up on first use is no part of a request's time
        report = measure(requests, rank)
    if as_json:
        print_json(replace(report, misses=report.misses[:misses]))
        return
    print_line(
        f"{format_count(len(requests), 'request')} ({report.unanswerable:,} unanswerable) "
        f"on {format_count(len(ids), 'endpoint')}"
    )
    print_line()
    _print_figures(report)
    if shown := report.misses[:misses]:
        print_line()
        print_line(f"Worst misses ({len(shown):,} of {len(report.misses):,})", bold=True)
        for miss in shown:
            _print_miss(miss)


def _print_figures(report: Report) -> None:
    figures = {
        "first hit": report.first_hit,
        "top five": report.top_five,
        "nDCG@10": report.ndcg_at_10,
        "unanswerable flagged": report.unanswerable_flagged,
        "right first hits kept confident": report.right_kept_confident,
        "wrong first hits flagged": report.wrong_flagged,
        "median latency, ms": report.median_ms,
        "95th percentile latency, ms": report.p95_ms,
    }
    rows = [(label, "-" if value is None else f"{value:8.3f}") for label, value in figures.items()]
    print_table(("measure", "value"), rows, right={"value"})


def _print_miss(miss: Outcome) -> None:
    place = f"rank {miss.rank}" if miss.rank else f"not in the top {DEPTH}"
    print_line(f"{miss.id}: {miss.query}")
    print_line(f"  wanted  {', '.join(miss.relevant)} ({place})" if miss.relevant else "  wanted  nothing")
    print_line(f"  got     {miss.hits[0] if miss.hits else 'nothing'}{'' if miss.confident else ' (not confident)'}")
