"""Command-line, data-loading, timing and reporting helpers of the benchmarks."""

import argparse
import random
import resource
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec

import schemaplanner


def create_parser(description: str | None) -> argparse.ArgumentParser:
    """Return an argument parser that requires `--data`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the data directory described in docs/benchmarks.md")
    return parser


def list_documents(data_directory: Path) -> dict[str, Path]:
    """Return the paths of the API directory's OpenAPI documents, by a unique tool name."""
    root = data_directory / "directory"
    return {path.relative_to(root).with_suffix("").as_posix(): path for path in sorted(root.rglob("*.json"))}


def load_directory_tools(
    data_directory: Path, endpoint_count: int | None = None, seed: int = 0
) -> Iterator[schemaplanner.ToolSpec]:
    """Yield the API directory's tools, shuffled by `seed`. The last is truncated to total exactly `endpoint_count`."""
    documents = list(list_documents(data_directory).items())
    random.Random(seed).shuffle(documents)
    remaining_count = sys.maxsize if endpoint_count is None else endpoint_count
    for name, path in documents:
        for tool in schemaplanner.load(path, name=name):
            yield msgspec.structs.replace(tool, endpoints=tool.endpoints[:remaining_count])
            remaining_count -= len(tool.endpoints)
            if remaining_count <= 0:
                return


def measure_seconds(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def compute_percentile(values: Iterable[float], fraction: float) -> float:
    """Return the percentile of `values` at `fraction`, which is between 0 and 1."""
    sorted_values = sorted(values)
    return sorted_values[min(len(sorted_values) - 1, int(fraction * len(sorted_values)))]


def get_peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def report_metric(label: str, value: float, *, at_least: float | None = None, at_most: float | None = None) -> bool:
    """Print `value` with its target, and return whether it is within `at_least` and `at_most`."""
    is_met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
    target = f">= {at_least:g}" if at_least is not None else f"<= {at_most:g}" if at_most is not None else ""
    status = f"  (target {target}: {'met' if is_met else 'MISSED'})" if target else ""
    print(f"{label}: {value:,.{0 if abs(value) >= 100 else 3}f}{status}", flush=True)
    return is_met
