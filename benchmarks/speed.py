"""Our speed beside bm25s, tantivy, FastMCP and schemarouter, on real operations and queries that are each seen once.

search   text in to ten ids out. "Fresh" is the first 300 queries on a new index in a new process; "steady" is 2,000
         more after 5,000 others. FastMCP and schemarouter answer as many as --budget allows, and skip the 5,000.
build    time from loaded tools to a first answer, and the memory kept, in a new process; then one small registration
plan     plan() against schemarouter, on real endpoints, fresh and steady, and on its best case
edits    latency and memory after a thousand edits, and latency while edits go on
imports  `import schemaplanner` and `--help` against `import schemarouter`
modes    the indexed and the exhaustive mode on the everyday set
paths    the other public paths
million  the directory under eight namespaces (only if named)
"""

import statistics
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks import speed_changes, speed_paths
from benchmarks.common import compute_percentile, create_parser, load_directory_tools, report_metric
from benchmarks.peers import CONTENDERS, Original
from benchmarks.workload import (
    BETWEEN,
    FRESH,
    LENGTHS,
    STEADY,
    in_turns,
    isolated,
    prefix,
    queries,
    settle,
    size_of,
    timer,
)

SECTIONS = ("search", "build", "plan", "edits", "imports", "modes", "paths", "million")
PEERS = ("bm25s", "tantivy", "fastmcp", "schemarouter")


def search_times(tools, kind, options):
    """Seconds for each query, by phase and contender."""
    first, *asked = queries(tools, kind, 1 + FRESH + BETWEEN + STEADY)
    searches = {name: CONTENDERS[name](tools) for name in ("schemaplanner", *options.peers) if name in CONTENDERS}
    timers = {name: timer(search) for name, search in searches.items()}
    budgets = dict.fromkeys(("fastmcp", "schemarouter"), options.budget)
    with ExitStack() as stack:
        if speed_changes.runs_original(options, tools):
            original = stack.enter_context(closing(Original(options.original, tools)))
            timers["schemarouter"] = lambda query: original.timed("retrieve", query)[0]
        for run in timers.values():
            run(first)  # compiles bm25s's kernel
        if "tantivy" in searches:
            searches["tantivy"].tune(asked[FRESH : FRESH + 400])
        settle()
        fresh = in_turns(timers, asked[:FRESH], budgets=budgets)
        in_turns({name: run for name, run in timers.items() if name not in budgets}, asked[FRESH:-STEADY])
        steady = in_turns(timers, asked[-STEADY:], budgets=budgets)
    for name, search in searches.items():
        if name not in budgets and sum(bool(search(query)) for query in asked[:100]) < 50:
            raise RuntimeError(f"{name} finds nothing for most queries, so its times mean nothing")
    return {"fresh": fresh, "steady": steady}


def search(catalogs, options):
    medians = {}
    for tools in catalogs:
        size = size_of(tools)
        for kind in options.kinds:
            phases = isolated(search_times, tools, kind, options)
            print(f"\n{size:,} endpoints, {kind} queries, microseconds\n")
            print("| | fresh median | fresh p99 | steady median | steady p99 | queries |\n|---|--:|--:|--:|--:|--:|")
            for name in phases["fresh"]:
                runs = [times[name] for times in phases.values()]
                cells = [cell for run in runs for cell in _median_and_tail(run)]
                print(f"| {name} | {' | '.join(cells)} | {sum(map(len, runs)):,} |")
            print()
            for phase, times in phases.items():
                medians[kind, phase, size] = {name: statistics.median(run) for name, run in times.items()}
                _report_ratios(f"{size:,} {kind} {phase}", size, medians[kind, phase, size], times["schemaplanner"])
    if options.chart:
        draw(medians, options.kinds, options.chart)


def _median_and_tail(run):
    return f"{1e6 * statistics.median(run):,.0f}", f"{1e6 * compute_percentile(run, 0.99):,.0f}" if len(
        run
    ) >= 100 else "-"


def _report_ratios(label, size, medians, ours):
    targets = {"bm25s": 2, "tantivy": 2 if size > 100_000 else 1 if size >= 10_000 else None}
    for name, target in targets.items():
        if name in medians:
            report_metric(f"{label}: {name} / ours", medians[name] / medians["schemaplanner"], at_least=target)
    report_metric(f"{label}: our p99 / median", compute_percentile(ours, 0.99) / medians["schemaplanner"], at_most=5)


def draw(medians, kinds, path):
    from matplotlib.figure import Figure

    colours = dict(zip(("schemaplanner", *PEERS), ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#666666"), strict=True))
    sizes = sorted({size for _, _, size in medians})
    figure = Figure(figsize=(10, 4.8), layout="constrained")
    panels = figure.subplots(1, len(kinds), sharey=True, squeeze=False)[0]
    for panel, kind in zip(panels, kinds, strict=True):
        for name, phase in [("schemaplanner", "fresh"), *((name, "steady") for name in colours)]:
            points = {size: 1e6 * row[name] for size in sizes if name in (row := medians[kind, phase, size])}
            if points:
                label, style = (f"{name}, first {FRESH} queries", "o:") if phase == "fresh" else (name, "o-")
                width = 2.6 if name == "schemaplanner" else 1.5
                panel.loglog(list(points), list(points.values()), style, color=colours[name], label=label, lw=width)
        panel.set(title=f"{kind.title()} queries ({LENGTHS[kind][0]} to {LENGTHS[kind][-1]} words)", xlabel="Endpoints")
        panel.set_xticks(sizes, [f"{size:,}" for size in sizes])
        panel.minorticks_off()
        panel.yaxis.set_major_formatter(lambda value, _: _duration(value))
        panel.grid(alpha=0.3)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Median time from text to top ten")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(path, dpi=140)


def _duration(microseconds):
    unit, scale = ("s", 1e6) if microseconds >= 1e6 else ("ms", 1e3) if microseconds >= 1e3 else ("µs", 1)
    return f"{microseconds / scale:g} {unit}"


def endpoints(text):
    return None if text == "all" else int(text)


def main():
    arguments = create_parser(__doc__)
    add = arguments.add_argument
    add("--only", nargs="+", choices=SECTIONS, default=SECTIONS[:-1], help="the sections to run")
    add("--sizes", nargs="+", type=endpoints, default=[1000, 10_000, None], help="numbers of endpoints, or `all`")
    add("--kinds", nargs="+", choices=LENGTHS, default=list(LENGTHS), help="the queries to search for")
    add("--peers", nargs="*", choices=PEERS, default=PEERS)
    add("--original", metavar="PYTHON", help="an interpreter that has schemarouter, which is left out without it")
    add("--original-limit", type=int, default=10_000, help="the largest catalog to give it: each takes it minutes")
    add("--budget", type=float, default=3, help="seconds of queries for a slow peer in each measurement")
    add("--chart", type=Path, nargs="?", const=Path("docs/latency.png"), help="draw search time against size")
    options = arguments.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    options.sizes.sort(key=lambda size: size or sys.maxsize)
    loaded = []
    if {"search", "plan", "edits", "paths"} & {*options.only}:
        loaded = list(load_directory_tools(options.data, options.sizes[-1]))
    settle()
    sections = {
        "search": lambda: search([prefix(loaded, size) for size in options.sizes], options),
        "build": lambda: speed_changes.build(options),
        "plan": lambda: isolated(speed_paths.plan, prefix(loaded, 10_000), options),
        "edits": lambda: isolated(speed_changes.edits, loaded),
        "imports": lambda: speed_paths.imports(options),
        "modes": lambda: isolated(speed_paths.modes, options.data),
        "paths": lambda: isolated(speed_paths.paths, loaded),
        "million": lambda: speed_changes.million(options),
    }
    for name in options.only:
        print(f"\n## {name}")
        sections[name]()


if __name__ == "__main__":
    main()
