"""The sections of benchmarks.speed on planning, starting up and the other public paths."""

import random
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.common import report_metric
from benchmarks.labelled import read_set
from benchmarks.peers import Original, Ours
from benchmarks.speed_changes import register_and_find
from benchmarks.startup import medians
from benchmarks.workload import BETWEEN, FRESH, LENGTHS, STEADY, built, in_turns, queries, settle, size_of, timer
from schemaplanner import PlanRequest, SchemaPlanner
from schemaplanner.model.results import MAX_QUERY_LENGTH
from schemaplanner.semantic import HybridPlanner
from scripts.benchmark_candidate_index import SELECTIVE, synthetic_tools

NO_ORIGINAL = "Give --original to compare with schemarouter."
_VECTORS = np.random.default_rng(0)


def plan(tools, options):
    if not options.original:
        print(NO_ORIGINAL)
        return
    size = size_of(tools)
    with closing(Original(options.original, tools)) as original:
        for kind in LENGTHS:
            ours, requests = Ours(tools), list(map(PlanRequest, queries(tools, kind, FRESH + BETWEEN + STEADY)))
            label, target, budget = f"{size:,} real, {kind}", 2000 if size == 10_000 else None, 10 * options.budget
            _compare_plans(f"{label}, fresh", ours, original, requests[:FRESH], target, budget)
            for request in requests[FRESH:-STEADY]:
                ours.planner.plan(request)
            _compare_plans(f"{label}, steady", ours, original, requests[-STEADY:], target, budget)
    tools = synthetic_tools(1000)
    with closing(Original(options.original, tools)) as original:
        ours = Ours(tools)
        _, theirs = original.timed("plan", SELECTIVE.query, SELECTIVE.arguments)
        if theirs != [call.id for call in ours.planner.plan(SELECTIVE).calls]:
            raise RuntimeError(f"the two plan different calls in the selective case; schemarouter's are {theirs}")
        _compare_plans("selective synthetic, one request repeated", ours, original, [SELECTIVE] * 2000, 2, None)


def _compare_plans(label, ours, original, requests, target, budget):
    timers = {
        "ours": timer(ours.planner.plan),
        "schemarouter": lambda request: original.timed("plan", request.query, request.arguments)[0],
    }
    settle()
    times = in_turns(timers, requests, budgets={"schemarouter": budget})
    for name, run in times.items():
        report_metric(f"{label}: {name}, median of {len(run):,} plans, ms", 1e3 * median(run))
    report_metric(
        f"{label}: schemarouter / ours", median(times["schemarouter"]) / median(times["ours"]), at_least=target
    )


def imports(options):
    commands = {
        "import schemaplanner": [sys.executable, "-c", "import schemaplanner"],
        "schemaplanner --help": [str(Path(sys.executable).with_name("schemaplanner")), "--help"],
        "from schemaplanner import SchemaPlanner": [sys.executable, "-c", "from schemaplanner import SchemaPlanner"],
    }
    peer = {"import schemarouter": [options.original, "-c", "import schemarouter"]} if options.original else {}
    with tempfile.TemporaryDirectory() as work:
        times = medians(commands | peer, 9, Path(work), endings=[[]])
    for name, value in times.items():
        report_metric(f"{name}, ms", value)
    if not peer:
        print(NO_ORIGINAL)
        return
    for name, target in zip(commands, (0.5, 0.5, None), strict=True):
        report_metric(f"{name} / import schemarouter", times[name] / times["import schemarouter"], at_most=target)


def modes(data):
    tools, rows = read_set(data / "sets" / "everyday", data)
    ours = Ours(tools)
    planners = {"indexed": ours.planner, "exhaustive": SchemaPlanner(ours.registry, candidate_index=False)}
    for planner in planners.values():
        planner.plan("warm up")
    settle()
    asked = [row.query for row in rows]
    timers = {name: timer(planner.plan) for name, planner in planners.items()}
    for label in ("first pass", "same requests again"):
        times = {name: median(run) for name, run in in_turns(timers, asked, block=20).items()}
        for name, value in times.items():
            report_metric(f"everyday, {label}: {name} plan, ms", 1e3 * value)
        report_metric(f"everyday, {label}: exhaustive / indexed", times["exhaustive"] / times["indexed"], at_least=100)
    equal = sum(planners["indexed"].plan(query) == planners["exhaustive"].plan(query) for query in asked)
    report_metric("everyday: equal plans", equal, at_least=len(asked))


def paths(tools):
    ours, rng, size = Ours(tools), random.Random(0), size_of(tools)
    planner = ours.planner
    keys = [tool.key for tool in tools if tool.endpoints]
    ids = [f"{tool.key}.{spec.name}" for tool in tools for spec in tool.endpoints]
    short, long = queries(tools, "short", 2000), queries(tools, "long", 2000)

    def essay():
        return " ".join(rng.sample(long, 400))[:MAX_QUERY_LENGTH]

    def typo():
        words = short.pop().split()
        word = max(words, key=len)
        place = rng.randrange(len(word))
        return " ".join(word[:place] + rng.choice("aeinrst") + word[place:] if w == word else w for w in words)

    def having(**settings):
        return lambda: PlanRequest(short.pop(), **{name: make() for name, make in settings.items()})

    cases = {
        "search": (planner.search, short.pop),
        "search, k = 1,000": (lambda query: planner.search(query, 1000), short.pop),
        "search, k = all": (lambda query: planner.search(query, size), short.pop),
        "search, offset 1,000": (lambda query: planner.search(query, 10, 1000), short.pop),
        "search, 20,000 characters": (planner.search, essay),
        "search, a typo": (planner.search, typo),
        "search, an id": (planner.search, lambda: rng.choice(ids)),
        "search, one source": (planner.search, having(sources=lambda: rng.choice(keys))),
        "search, reads only": (planner.search, having(effects=lambda: "read")),
        "search, a preferred tool": (planner.search, having(preferred_tools=lambda: rng.choice(keys))),
        "search, concepts": (planner.search, having(concepts=lambda: short.pop().split()[:2])),
        "plan": (planner.plan, short.pop),
        "plan, three calls": (planner.plan, lambda: PlanRequest(rng.choice(long), max_calls=3)),
        "plan, 20,000 characters": (planner.plan, essay),
        "candidates": (planner.candidates, short.pop),
        "explain": (lambda pair: planner.explain(*pair), lambda: (short.pop(), rng.choice(ids))),
        "entry": (planner.entry, lambda: rng.choice(ids)),
        "entries, one source": (planner.entries, lambda: PlanRequest(sources=rng.choice(keys))),
        "sources": (lambda _: planner.sources(), str),
    }
    planner.plan("warm up")
    settle()
    print(f"\n| {size:,} endpoints, ms | first | median | slowest |\n|---|--:|--:|--:|")
    for name, (action, make) in cases.items():
        _print_row(name, in_turns({name: timer(action)}, [make() for _ in range(50)], budgets={name: 2})[name])
    _print_row("register a small tool and find it", [register_and_find(ours, number) for number in range(50)])
    hiding = SchemaPlanner(ours.registry, visible=lambda name: "delete" not in name.lower())
    _print_row("search under a policy (the first builds)", [built(hiding.search, short.pop())[1] for _ in range(50)])
    hybrid = ours.planner = HybridPlanner(planner, _random_vectors, cache=False)
    hybrid.view()
    _print_row("hybrid search", [built(hybrid.search, short.pop())[1] for _ in range(50)])
    _print_row("hybrid: register a small tool and find it", [register_and_find(ours, n) for n in range(50, 100)])


def _random_vectors(texts):
    """Of the default model's length, and without its time."""
    return _VECTORS.standard_normal((len(texts), 384), np.float32)


def _print_row(name, times):
    print(f"| {name} | {1e3 * times[0]:,.3f} | {1e3 * median(times):,.3f} | {1e3 * max(times):,.3f} |")
