"""Eight readers search and plan while a writer edits the catalog. Samples are then replayed in the exhaustive mode."""

import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from benchmarks.common import create_parser, load_directory_tools, report_metric
from benchmarks.workload import queries, small_tool
from schemaplanner import PlanRequest, SchemaPlanner, ToolRegistry

READERS = 8


def write(registry, tools, stop):
    """Edit until told to stop. Returns what each version held, from the writer's own record."""
    rng, held = random.Random(0), {tool.key: tool for tool in tools}
    history, pool = {registry.version: tools}, [*tools, *map(small_tool, range(20))]

    def revised(tool):
        kept = [spec for spec in tool.endpoints if rng.random() < 0.8]
        return replace(tool, endpoints=kept, description=f"{tool.description} Revision {len(history)}.")

    while not stop.wait(rng.choice((0, 0, 0.002, 0.02, 0.4))):  # bursts, and lulls in which readers share caches
        if held and rng.random() < 0.25:
            registry.remove(held.pop(rng.choice(list(held))).key)
        else:
            batch = [revised(tool) for tool in rng.sample(pool, rng.choice((1, 1, 1, 3)))]
            registry.update_many(batch, replace=True)
            held |= {tool.key: tool for tool in batch}
        history[registry.version] = list(held.values())
    return history


def read(planner, asked, seed, quota, stop):
    """The number of answers, and a uniform sample of them."""
    rng, count, samples = random.Random(seed), 0, []
    while not stop.is_set():
        effects = ["read"] if rng.random() < 0.2 else []
        request = PlanRequest(rng.choice(asked), effects=effects, max_calls=rng.choice((1, 3)))
        method, arguments = rng.choice([("plan", ()), ("search", (10,)), ("search", (50, 5))])
        known = planner.registry.version
        result = getattr(planner, method)(request, *arguments)
        if result.registry_version < known:
            raise RuntimeError(f"an answer from version {result.registry_version} came after version {known}")
        count += 1
        place = len(samples) if len(samples) < quota else rng.randrange(count)
        if place < quota:
            samples[place : place + 1] = [(method, (request, *arguments), result)]
    return count, samples


def differs(sample, history):
    method, arguments, result = sample
    exhaustive = SchemaPlanner(ToolRegistry(history[result.registry_version]), candidate_index=False)
    expected = replace(getattr(exhaustive, method)(*arguments), registry_version=result.registry_version)
    if result != expected:
        print(f"{method}{arguments}:\n  indexed    {result}\n  exhaustive {expected}")
    return result != expected


def main():
    arguments = create_parser(__doc__)
    arguments.add_argument("--seconds", type=float, default=60)
    arguments.add_argument("--endpoints", type=int, default=2000)
    arguments.add_argument("--samples", type=int, default=15, help="answers replayed for each reader")
    options = arguments.parse_args()
    tools = list(load_directory_tools(options.data, options.endpoints))
    asked = [*queries(tools, "short", 2000), *queries(tools, "long", 500)]
    asked += [f"get a {small_tool(number).name} record" for number in range(20)] * 10
    registry, stop = ToolRegistry(tools), threading.Event()
    planner = SchemaPlanner(registry)
    sys.setswitchinterval(1e-4)  # so that threads are interrupted inside a search
    with ThreadPoolExecutor(READERS + 1) as threads:
        writer = threads.submit(write, registry, tools, stop)
        readers = [threads.submit(read, planner, asked, seed, options.samples, stop) for seed in range(READERS)]
        try:
            time.sleep(options.seconds)
        finally:
            stop.set()
    history, results = writer.result(), [reader.result() for reader in readers]  # a thread's error is raised here
    samples = [sample for _, kept in results for sample in kept]
    print("No thread raised an error.")
    report_metric("edits", len(history) - 1)
    report_metric("answers", sum(count for count, _ in results))
    report_metric("samples", len(samples))
    versions = report_metric(
        "versions among them", len({result.registry_version for *_, result in samples}), at_least=2
    )
    equal = report_metric(
        "unlike the exhaustive mode's", sum(differs(sample, history) for sample in samples), at_most=0
    )
    sys.exit(not (versions and equal))


if __name__ == "__main__":
    main()
