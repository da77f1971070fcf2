"""How often a GET that changes state is classified as `read`, and how often a plain read is classified as `unknown`.

The samples are in effects_labels/, and its SOURCE.md says how they were drawn and labelled.
"""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from benchmarks.common import create_parser, list_documents, report_metric
from schemaplanner import load

LABEL_DIRECTORY = Path(__file__).with_name("effects_labels")


def load_effects(paths: dict[str, Path], document_names: Iterable[str]) -> dict[tuple[str, str], str]:
    """Return the effect of each operation, keyed by its document name and its method and path."""
    return {
        (name, f"{endpoint.http.method} {endpoint.http.path}"): endpoint.effect
        for name in document_names
        for endpoint in load(paths[name])[0].endpoints
        if endpoint.http
    }


def report_sample(name: str, rows: list[list[str]], effects: dict[tuple[str, str], str], *, verbose: bool) -> bool:
    """Print both error rates of one sample, and return whether they meet their targets."""
    label_counts = Counter(label for _, _, label in rows)
    print(f"\n## {name}: {len(rows)} operations, {label_counts['unclear']} of them unclear and left out")
    results = []
    for label, wrong_effect, max_percent in (("change", "read", 1), ("read", "unknown", 5)):
        errors = [row for row in rows if row[2] == label and effects[row[0], row[1]] == wrong_effect]
        title = f"% of `{label}` classified as `{wrong_effect}` ({len(errors)} of {label_counts[label]})"
        results.append(report_metric(title, 100 * len(errors) / label_counts[label], at_most=max_percent))
        for document_name, operation, _ in errors if verbose else ():
            print(f"  {document_name}: {operation}")
    return all(results)


def main() -> int:
    options = create_parser(__doc__)
    options.add_argument("--verbose", action="store_true", help="list the misclassified operations")
    arguments = options.parse_args()
    samples = {
        path.stem: [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()]
        for path in sorted(LABEL_DIRECTORY.glob("*.tsv"))
    }
    effects = load_effects(list_documents(arguments.data), {row[0] for rows in samples.values() for row in rows})
    results = [report_sample(name, rows, effects, verbose=arguments.verbose) for name, rows in samples.items()]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
