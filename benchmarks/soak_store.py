"""Kill a writer with SIGKILL at random moments, and check the catalog after each kill, on SQLite and PostgreSQL.

Batch n stores three tools, all marked n, as version n. The writer acknowledges each batch once its call has returned,
and now and then renews the index cache, so that kills also land there. Then time how soon a write is seen.
"""

import argparse
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from itertools import count
from pathlib import Path

from benchmarks.cluster import Cluster
from benchmarks.common import report_metric
from schemaplanner import EndpointSpec, SchemaPlanner, ToolSpec, open_registry

SLOTS = 5


def batch(number: int) -> list[ToolSpec]:
    """Two tools that every batch replaces, and one of a few that keep older batches in sight."""
    noise = random.Random(number).randbytes(20_000).hex()  # does not compress, so a batch spans many pages
    endpoints = [EndpointSpec("mark", f"batch {number}", output_schema={"title": noise})]
    return [ToolSpec(name, str(number), endpoints) for name in ("first", f"slot{number % SLOTS}", "last")]


def content_at(version: int) -> dict[str, ToolSpec]:
    return {tool.key: tool for number in range(max(1, version - SLOTS), version + 1) for tool in batch(number)}


def write_until_killed(location: str, cache: Path, pipe: int) -> None:
    with open_registry(location, cache_dir=cache) as registry:
        os.write(pipe, b"%d\n" % registry.version)
        for number in count(registry.version + 1):
            registry.update_many(batch(number), replace=True)
            os.write(pipe, b"%d\n" % number)
            if number % 4 == 0:
                registry.load_saved_index()


def kill_a_writer(location: str, cache: Path, after: float) -> int:
    """The last batch that it acknowledged."""
    reading, writing = os.pipe()
    if not (writer := os.fork()):
        try:
            write_until_killed(location, cache, writing)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        os._exit(1)
    os.close(writing)
    with open(reading, "rb") as pipe:
        lines = [pipe.readline(), pipe.readline()]  # Its start, and one batch however slow the machine is.
        time.sleep(after)
        os.kill(writer, signal.SIGKILL)
        if os.waitstatus_to_exitcode(os.waitpid(writer, 0)[1]) != -signal.SIGKILL:
            raise RuntimeError("the writer failed before it was killed")
        return int([*lines, *pipe][-1])


def soak(location: str, cache: Path, kills: int, seed: int = 0) -> Counter[str]:
    moments, seen = random.Random(seed), Counter[str]()
    for _ in range(kills):
        acknowledged = kill_a_writer(location, cache, moments.uniform(0, 0.08))
        if os.path.exists(f"{location}-journal"):
            seen["kills inside a transaction"] += 1
        with tempfile.TemporaryDirectory() as empty, open_registry(location, cache_dir=empty) as registry:
            version = registry.version  # read with no cache, so the tools come from the database itself
            seen["half batches"] += {tool.key: tool for tool in registry.tools()} != content_at(version)
        seen["lost batches"] += max(0, acknowledged - version)
        seen["stored but not yet acknowledged"] += version > acknowledged
        with open_registry(location, cache_dir=cache) as registry:
            found = {hit.tool: hit.spec for hit in SchemaPlanner(registry).search("mark").hits}
            expected = content_at(registry.version)
            seen["wrong searches"] += found != {key: tool.endpoints[0] for key, tool in expected.items()}
        seen["batches"] = version
    return seen


def delay(location: str, cache: Path, tools: int) -> float:
    """Seconds until a process that never rests from Python code sees another's batch of so many tools."""
    with open_registry(location, cache_dir=cache) as registry:
        before, (reading, writing) = registry.version, os.pipe()
        if not (writer := os.fork()):
            registry.update_many([ToolSpec(f"tool{n}", str(before)) for n in range(tools)], replace=True)
            os.write(writing, b"%f" % time.monotonic())
            os._exit(0)
        os.close(writing)
        while registry.version == before:
            pass
        seen = time.monotonic()
    os.waitpid(writer, 0)
    with open(reading) as pipe:
        return seen - float(pipe.read())


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--kills", type=int, default=200)
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--data", help="not needed; accepted like the other benchmarks' option")
    arguments = options.parse_args()
    met = []
    with tempfile.TemporaryDirectory() as folder, Cluster(fsync=True) as cluster:
        for name, location in (("SQLite", f"{folder}/catalog.db"), ("PostgreSQL", cluster.url())):
            seen = soak(location, Path(folder, name), arguments.kills, arguments.seed)
            print(f"{name}: {arguments.kills} kills")
            for label, number in seen.items():
                fault = label.startswith(("half", "lost", "wrong"))
                met.append(report_metric(f"  {label}", number, at_most=0 if fault else None))
            for tools in (1, 2000):
                slowest = max(delay(location, Path(folder, name), tools) for _ in range(5))
                met.append(
                    report_metric(f"  a busy reader sees a batch of {tools:,} tools after, s", slowest, at_most=1)
                )
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
