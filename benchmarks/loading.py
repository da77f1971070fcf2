"""Loading real OpenAPI documents: beside FastMCP, per operation on the largest, and the whole directory.

Each measurement runs in a fresh process, so that its peak memory is its own. Times are CPU time.
"""

import json
import multiprocessing
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.common import create_parser, get_peak_megabytes, list_documents, report_metric
from schemaplanner import SchemaPlanner, ToolRegistry, load

LARGE = {"GitHub": "github.com/api.github.com", "Stripe": "stripe.com", "Kubernetes": "kubernetes.io"}
GRAPH = "microsoft.com/graph-beta"
METHODS = {"get", "put", "post", "delete", "options", "head", "patch", "trace"}


def alone(measure: Callable[..., Any], *arguments: object) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(measure, arguments)


def ours(path: Path) -> tuple[float, float, int]:
    """Seconds, megabytes added to the peak, and operations."""
    memory, start = get_peak_megabytes(), time.process_time()
    (tool,) = load(path)
    return time.process_time() - start, get_peak_megabytes() - memory, len(tool.endpoints)


def fastmcp(path: Path) -> float:
    import asyncio

    import httpx2
    from fastmcp import FastMCP

    client = httpx2.AsyncClient(base_url="http://127.0.0.1")  # never used: listing makes no request
    start = time.process_time()
    asyncio.run(FastMCP.from_openapi(json.loads(path.read_bytes()), client=client).list_tools())
    return time.process_time() - start


def parsing_alone(paths: list[Path]) -> tuple[float, list[int]]:
    """The time in `json.loads`, and the operations that each document spells out."""
    total, counts = 0.0, []
    for path in paths:
        data = path.read_bytes()
        start = time.process_time()
        document = json.loads(data)
        total += time.process_time() - start
        items = [item for key, item in document.get("paths", {}).items() if not key.startswith("x-")]
        counts.append(sum(len(METHODS & item.keys()) for item in items))
    return total, counts


def whole_directory(paths: dict[str, Path]) -> tuple[float, list[int], int, float, float]:
    start = time.process_time()
    tools = [tool for name, path in paths.items() for tool in load(path, name=name)]
    elapsed, loaded = time.process_time() - start, get_peak_megabytes()
    SchemaPlanner(ToolRegistry(tools)).search("list the open pull requests")
    warnings = sum(len(tool.warnings) for tool in tools)
    return elapsed, [len(tool.endpoints) for tool in tools], warnings, loaded, get_peak_megabytes()


def beside_fastmcp(paths: dict[str, Path]) -> list[bool]:
    met = []
    for label, name in LARGE.items():
        mine, theirs = alone(ours, paths[name])[0], alone(fastmcp, paths[name])
        met.append(report_metric(f"{label}: FastMCP's {theirs:.2f} s over our {mine:.3f} s", theirs / mine, at_least=5))
    return met


def scaling(paths: dict[str, Path]) -> list[bool]:
    small, large = alone(ours, paths[LARGE["GitHub"]]), alone(ours, paths[GRAPH])
    print(f"Microsoft Graph beta: {large[2]:,} operations, {large[0]:.2f} s, {large[1]:.0f} MB")
    ratios = {what: large[at] / large[2] / (small[at] / small[2]) for at, what in enumerate(("time", "memory"))}
    return [
        report_metric(f"Graph's {what} per operation over GitHub's", ratio, at_most=2) for what, ratio in ratios.items()
    ]


def directory(paths: dict[str, Path]) -> list[bool]:
    baseline, spelled = alone(parsing_alone, list(paths.values()))
    elapsed, found, warnings, loaded, indexed = alone(whole_directory, paths)
    print(f"{len(found):,} documents, {warnings} warnings, {loaded:,.0f} MB before the index")
    return [
        report_metric("operations (more where a path is a $ref)", sum(found), at_least=sum(spelled)),
        report_metric(
            "documents that lost an operation", sum(a < b for a, b in zip(found, spelled, strict=True)), at_most=0
        ),
        report_metric(f"our {elapsed:.1f} s over {baseline:.1f} s in json.loads", elapsed / baseline, at_most=5),
        report_metric("peak MB with the index", indexed, at_most=1500),
    ]


def main() -> int:
    parts = {"fastmcp": beside_fastmcp, "scaling": scaling, "directory": directory}
    options = create_parser(__doc__)
    options.add_argument("--only", choices=parts)
    arguments = options.parse_args()
    paths = list_documents(arguments.data)
    met = [each for name, part in parts.items() if arguments.only in (None, name) for each in part(paths)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
