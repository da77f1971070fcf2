"""Time a whole `schemaplanner search` process on the stored directory, against a small catalog and against bm25s.

The other commands that read a catalog are timed on the stored directory alone.

bm25s maps its saved index and reads only its hits' ids. It is timed twice: as installed beside numba and SciPy, and
at its best, with those and its progress bars kept from loading, one BLAS thread and no garbage collection.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import create_parser, load_directory_tools, measure_seconds, report_metric
from benchmarks.peers import bm25s_index, corpus
from schemaplanner import SchemaPlanner, open_registry

QUERIES = (
    "create an issue in a repository",
    "list the messages in my mail folder",
    "refund a payment",
    "restart a virtual machine",
    "what is the weather in Lisbon",
)
PROGRAM = str(Path(sys.executable).with_name("schemaplanner"))

PEER = """
import gc, os, sys
folder, lean, query = sys.argv[1:]
if lean:
    sys.modules.update(dict.fromkeys(["numba", "scipy", "jax", "tqdm"]))
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.disable()
import bm25s, Stemmer
index = bm25s.BM25.load(folder, mmap=True, load_corpus=True, show_progress=False)
tokens = bm25s.tokenize([query], stopwords="en", stemmer=Stemmer.Stemmer("english"), show_progress=False)
hits, scores = index.retrieve(tokens, k=10, show_progress=False)
for hit, score in zip(hits[0], scores[0]):
    print(score, hit["text"])
"""
NUMPY = "import os; os.environ['OPENBLAS_NUM_THREADS'] = '1'; import numpy"


def store(data: Path, path: Path, endpoints: int | None) -> None:
    with open_registry(path) as registry:
        if not registry.version:
            report_metric(
                f"{path.name}: load and store, s",
                measure_seconds(registry.update_many, load_directory_tools(data, endpoints)),
            )
        report_metric(f"{path.name}: index and cache, s", measure_seconds(registry.load_saved_index))
        report_metric(f"{path.name}: endpoints", sum(SchemaPlanner(registry).sources().values()))
    report_metric(f"{path.name}: catalog, MB", path.stat().st_size / 1e6)
    report_metric(f"{path.name}: cache, MB", Path(f"{path}.index").stat().st_size / 1e6)


def save_peer(catalog: Path, folder: Path) -> None:
    with open_registry(catalog) as registry:
        ids, texts = corpus(registry.tools())
    bm25s_index(texts).save(folder, corpus=ids, show_progress=False)


def medians(commands: dict[str, list[str]], rounds: int, work: Path, endings: list[list[str]]) -> dict[str, float]:
    """Milliseconds for each command. They take turns, and all run from compiled modules, as an installation does.

    Each round adds the next of `endings` to every command.
    """
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(work / "compiled")}

    def run(command: list[str]) -> None:
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)

    times: dict[str, list[float]] = {name: [] for name in commands}
    for turn in range(rounds + 1):
        for name, command in commands.items():
            times[name].append(measure_seconds(run, [*command, *endings[turn % len(endings)]]))
    return {name: 1000 * statistics.median(values[1:]) for name, values in times.items()}


def other_commands(catalog: Path, work: Path) -> None:
    with open_registry(catalog) as registry:
        hit = SchemaPlanner(registry).search(QUERIES[0]).hits[0].id
    commands = {
        "plan": ["plan", QUERIES[0]],
        "explain": ["explain", QUERIES[0], hit],
        "describe": ["describe", hit],
        "search --offset 10000": ["search", QUERIES[1], "--offset", "10000"],
        "search -k 1000": ["search", QUERIES[1], "-k", "1000"],
        "list --summary --effect read": ["list", "--summary", "--effect", "read"],
        "list --warnings": ["list", "--warnings"],
        "list": ["list"],
    }
    whole = {name: [PROGRAM, *words, "--catalog", str(catalog)] for name, words in commands.items()}
    for name, value in medians(whole, 3, work, [[]]).items():
        report_metric(f"{name}, ms", value)


def main() -> None:
    options = create_parser(__doc__)
    options.add_argument("--rounds", type=int, default=15)
    options.add_argument("--keep", type=Path, help="a folder in which the catalogs are kept for the next run")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.keep or Path(scratch)
        store(arguments.data, work / "small.db", 10)
        store(arguments.data, work / "large.db", None)
        if not (work / "bm25s").exists():
            save_peer(work / "large.db", work / "bm25s")
        search = [PROGRAM, "search", "--catalog"]
        peer = [sys.executable, "-c", PEER, str(work / "bm25s")]
        commands = {
            "small catalog": [*search, str(work / "small.db")],
            "large catalog": [*search, str(work / "large.db")],
            "bm25s as installed": [*peer, ""],
            "bm25s at its best": [*peer, "lean"],
            "importing NumPy alone": [sys.executable, "-c", NUMPY],
        }
        times = medians(commands, arguments.rounds, work, [[query] for query in QUERIES])
        other_commands(work / "large.db", work)
    for name, value in times.items():
        report_metric(f"{name}, ms", value)
    for name, target in (("small catalog", 2), ("bm25s as installed", 0.5), ("bm25s at its best", 0.5)):
        report_metric(f"large catalog / {name}", times["large catalog"] / times[name], at_most=target)
    report_metric(
        "importing NumPy alone / bm25s at its best", times["importing NumPy alone"] / times["bm25s at its best"]
    )


if __name__ == "__main__":
    main()
