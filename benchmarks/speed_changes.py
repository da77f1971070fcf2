"""The sections of benchmarks.speed that build and change a catalog."""

import random
from contextlib import closing
from itertools import chain
from statistics import fmean, median

from msgspec.structs import replace

from benchmarks.common import load_directory_tools, measure_seconds, report_metric
from benchmarks.memory import resident_megabytes
from benchmarks.peers import CONTENDERS, Original, Ours
from benchmarks.workload import (
    BETWEEN,
    FRESH,
    STEADY,
    built,
    in_turns,
    isolated,
    queries,
    settle,
    size_of,
    small_tool,
    timer,
)

BUILDS = 3
EDITS = 1000
NAMESPACES = 8


def runs_original(options, tools):
    return options.original and "schemarouter" in options.peers and size_of(tools) <= options.original_limit


def measured_build(make, tools):
    """The search, its seconds up to a first answer, and the megabytes that it holds beyond the tools."""

    def ready(tools):
        search = make(tools)
        search("get a record")
        return search

    ready([small_tool(number) for number in range(4)])  # imports and compiles, and meets hardly any word
    settle()
    before = resident_megabytes()
    search, elapsed = built(ready, tools)
    return search, elapsed, resident_megabytes() - before


def register_and_find(ours, number):
    tool = small_tool(number)

    def act():
        ours.registry.register(tool)
        return ours(f"get a {tool.name} record")

    found, elapsed = built(act)
    if found[0] != f"{tool.name}.get_record":
        raise RuntimeError(f"the new tool {tool.name} was not found: {found}")
    return elapsed


def build(options):
    for size in options.sizes:
        # A fork would pay for copying each page of tools that it reads.
        runs = [isolated(_build, size, options, start="spawn") for _ in range(BUILDS)]
        sizes, tables, times = zip(*runs, strict=True)
        rows = {name: [median(table[name][part] for table in tables) for part in (0, 1)] for name in tables[0]}
        size, full, edit = sizes[0], rows["schemaplanner"][0], median(chain(*times))
        print(f"\n| {size:,} endpoints, median of {BUILDS} | build, s | memory, MB |\n|---|--:|--:|")
        for name, (elapsed, megabytes) in rows.items():
            print(f"| {name} | {elapsed:,.3f} | {megabytes:,.1f} |")
        print()
        if "bm25s" in rows:
            report_metric(f"{size:,}: our build / bm25s's", full / rows["bm25s"][0], at_most=2)
        report_metric(f"{size:,}: register a small tool and find it, first, ms", 1e3 * median(run[0] for run in times))
        report_metric(f"{size:,}: register a small tool and find it, median, ms", 1e3 * edit)
        report_metric(f"{size:,}: full build / that median", full / edit, at_least=500 if size > 100_000 else None)


def _build(size, options):
    """The catalog's size, each contender's seconds and megabytes, and the seconds of our small registrations."""
    tools = list(load_directory_tools(options.data, size))
    names = [name for name in ("schemaplanner", *options.peers) if name in CONTENDERS]
    made = {name: measured_build(CONTENDERS[name], tools) for name in names}
    rows = {name: figures for name, (_, *figures) in made.items()}
    if runs_original(options, tools):
        with closing(Original(options.original, tools)) as original:
            rows["schemarouter"] = original.build["seconds"], original.build["megabytes"]
    settle()
    return size_of(tools), rows, [register_and_find(made["schemaplanner"][0], number) for number in range(100, 141)]


def edits(tools):
    asked = queries(tools, "short", FRESH + BETWEEN + STEADY + 2 * EDITS)
    asked, during, later = asked[: -2 * EDITS], asked[-2 * EDITS : -EDITS], asked[-EDITS:]

    def megabytes(changed):
        """In a process of its own, or the second index would fill the gaps that the first left in the heap."""
        before, ours = resident_megabytes(), Ours(tools)
        if changed:
            _edit(ours, tools, during)
        for query in asked:
            ours(query)
        return resident_megabytes() - before

    memory = [isolated(megabytes, changed) for changed in (False, True)]
    fresh, edited = Ours(tools), Ours(tools)
    times = _edit(edited, tools, during)
    settle()
    latency = in_turns({"fresh": timer(fresh), "edited": timer(edited)}, asked)
    label = f"{size_of(tools):,} endpoints, {EDITS:,} edits"
    for name, summary in (("median", median), ("mean", fmean), ("slowest", max)):
        report_metric(f"{label}: an edit and a search, {name}, ms", 1e3 * summary(times))
    for name, phase in ((f"first {FRESH} searches", slice(FRESH)), ("steady searches", slice(-STEADY, None))):
        ratio = median(latency["edited"][phase]) / median(latency["fresh"][phase])
        report_metric(f"{label}: {name} / a fresh build's", ratio, at_most=1.1)
    report_metric(f"{label}: a fresh build's memory, MB", memory[0])
    report_metric(f"{label}: memory / a fresh build's", memory[1] / memory[0], at_most=1.1)
    answers = ([replace(ours.planner.search(query), registry_version=0) for ours in (edited, fresh)] for query in asked)
    different = sum(one != other for one, other in answers)
    report_metric(f"{label}: results unlike a fresh build's", different, at_most=0)
    changing = median(_between_edits(edited, tools, later)) / median(latency["fresh"][-STEADY:])
    report_metric(f"{label}: searches with an edit before every tenth / a fresh build's steady ones", changing)


def _between_edits(ours, tools, asked):
    rng = random.Random(1)
    for number, query in enumerate(asked):
        if number % 10 == 0:
            ours.registry.register(replace(rng.choice(tools), description=f"Revision {number}"), True)
            ours.planner.view()
        yield measure_seconds(ours, query)


def _edit(ours, tools, asked):
    """Real tools are replaced, removed and put back, and small ones come and go, so the content ends as it began."""
    rng, registry, asked, times = random.Random(0), ours.registry, iter(asked), []

    def edit(change, *arguments):
        change(*arguments)
        ours(next(asked))

    for number in range(EDITS // 5):
        real, small = rng.choice(tools), small_tool(number)
        changes = [
            (registry.register, small),
            (registry.register, replace(real, description=f"Revision {number}"), True),
            (registry.remove, real.key),
            (registry.register, real),
            (registry.remove, small.key),
        ]
        times += [measure_seconds(edit, *change) for change in changes]
    return times


def million(options):
    one, many = (isolated(_copies, count, options, start="spawn") for count in (1, NAMESPACES))
    for name in one:
        report_metric(f"{name}, one namespace", one[name])
        report_metric(f"{name}, {NAMESPACES} namespaces", many[name])
        if name != "endpoints":
            report_metric(f"{name}, growth", many[name] / one[name], at_most=NAMESPACES)


def _copies(count, options):
    """The copies share their specs, which would otherwise take most of the memory."""
    tools = list(load_directory_tools(options.data, options.sizes[-1]))
    copies = [replace(tool, namespace=f"copy{number}") for number in range(count) for tool in tools]
    ours, elapsed, megabytes = measured_build(Ours, copies)
    figures = {"endpoints": size_of(copies), "build, s": elapsed, "memory, MB": megabytes}
    settle()
    for kind in options.kinds:
        times = list(map(timer(ours), queries(tools, kind, FRESH + BETWEEN + STEADY)))
        figures[f"{kind} fresh search, µs"] = 1e6 * median(times[:FRESH])
        figures[f"{kind} steady search, µs"] = 1e6 * median(times[-STEADY:])
    return figures
