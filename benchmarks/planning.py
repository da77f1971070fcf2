"""Arguments and response fields, planned for the right endpoint and compared with model-labelled rows.

The rules were developed on planning_requests/development. The APIs of planning_requests/held_out, and the set
`everyday`, are only tested on. Only rows with `arguments` count towards precision and recall.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, mean, median
from typing import Any

from benchmarks.common import create_parser, measure_seconds, report_metric
from schemaplanner.model.results import PlanRequest
from schemaplanner.model.specs import EndpointSpec
from schemaplanner.planning.arguments.binding import bind_arguments
from schemaplanner.planning.response_fields.selection import select_fields
from schemaplanner.sources import load

ROWS = Path(__file__).parent / "planning_requests"
Case = tuple[dict[str, Any], EndpointSpec]


def cases(folder: Path, data: Path) -> Iterator[Case]:
    """Each answerable row with its first relevant endpoint."""
    if not (folder / "sources").is_dir():
        listed = json.loads((folder / "sources.json").read_bytes())
        sources = {name: data / "directory" / path for name, path in listed.items()}
    else:
        sources = {path.stem: path for path in (folder / "sources").glob("*.json")}
    tools = [tool for name, path in sources.items() for tool in load(path, name=name)]
    endpoints = {(tool.key, endpoint.name): endpoint for tool in tools for endpoint in tool.endpoints}
    for row in map(json.loads, (folder / "queries.jsonl").read_bytes().splitlines()):
        if row["relevant"]:
            yield row, endpoints[tuple(row["relevant"][0])]


def same(found: Any, labelled: Any) -> bool:
    """Labels do not tell `7` from `"7"`, which is the schema's choice."""
    return found == labelled or str(found) == str(labelled)


def survives(path: str, kept: list[str]) -> bool:
    return not kept or any(path == name or path.startswith(f"{name}.") for name in kept)


def judge_arguments(name: str, rows: list[Case], verbose: bool) -> list[bool]:
    right = given = labelled = 0
    for row, endpoint in rows:
        if "arguments" in row:
            binding, labels = bind_arguments(PlanRequest(row["query"]), endpoint), row["arguments"]
            good = {key for key, value in binding.arguments.items() if key in labels and same(value, labels[key])}
            right, given, labelled = right + len(good), given + len(binding.arguments), labelled + len(labels)
            wrong = {key: (value, binding.origins[key]) for key, value in binding.arguments.items() if key not in good}
            if verbose and (wrong or len(good) < len(labels)):
                print(f"  {row['query']}\n    wrong {wrong}, missed {[key for key in labels if key not in good]}")
    return [
        report_metric(f"{name}: argument precision ({given} bound)", right / max(given, 1), at_least=0.95),
        report_metric(f"{name}: argument recall ({labelled} labelled)", right / labelled, at_least=0.65),
    ]


def judge_fields(name: str, rows: list[Case], verbose: bool) -> list[bool]:
    survived, shares, sizes, whole = [], [], [], []
    for row, endpoint in rows:
        kept = select_fields(PlanRequest(row["query"]), endpoint)
        if not endpoint.output_fields:
            continue
        if not row.get("fields"):
            whole.append(not kept)
            continue
        lost = [path for path in row["fields"] if not survives(path, kept)]
        survived += [path not in lost for path in row["fields"]]
        shares.append(mean(survives(field.name, kept) for field in endpoint.output_fields))
        sizes.append(len(endpoint.output_fields))
        if verbose and (lost or shares[-1] > 0.6):
            print(f"  {row['query']}\n    lost {lost}, kept {shares[-1]:.2f}: {kept[:12]}")
    return [
        report_metric(f"{name}: labelled fields that survive ({len(survived)})", mean(survived), at_least=0.92),
        report_metric(f"{name}: declared fields that survive, mean over rows", mean(shares), at_most=0.4),
        report_metric(f"{name}: declared fields that survive, pooled", fmean(shares, sizes), at_most=0.4),
        report_metric(f"{name}: whole response where no field is labelled ({len(whole)} rows)", mean(whole)),
    ]


def microseconds(rows: list[Case]) -> float:
    def both(request: PlanRequest, endpoint: EndpointSpec) -> None:
        bind_arguments(request, endpoint)
        select_fields(request, endpoint)

    requests = [(PlanRequest(row["query"]), endpoint) for row, endpoint in rows]
    passes = [[measure_seconds(both, *pair) for pair in requests] for _ in range(15)]
    return median(map(min, zip(*passes, strict=True))) * 1e6


def main() -> bool:
    options = create_parser(__doc__)
    options.add_argument("--misses", action="store_true", help="print the development rows that go wrong")
    arguments = options.parse_args()
    met = []
    for folder in (ROWS / "development", ROWS / "held_out", arguments.data / "sets" / "everyday"):
        rows = list(cases(folder, arguments.data))
        verbose = arguments.misses and folder.name == "development"
        met += judge_arguments(folder.name, rows, verbose) + judge_fields(folder.name, rows, verbose)
        met.append(report_metric(f"{folder.name}: median microseconds for both, warm", microseconds(rows)))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
