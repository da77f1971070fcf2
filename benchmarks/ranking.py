"""How often each ranker finds the right endpoint on the labelled sets, and how well ours says that nothing fits.

A lexical peer runs on two texts, with and without the parameters' descriptions, and its better result on each set is
shown. The embedding model sees the texts that HybridPlanner embeds, and shares its cache.
"""

from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np
from platformdirs import user_cache_path

from benchmarks.common import create_parser, report_metric
from benchmarks.labelled import fitting_pools, read_set
from benchmarks.peers import CONTENDERS, K, detailed_text, operation_text
from schemaplanner import SchemaPlanner, ToolRegistry
from schemaplanner.evaluation import check_labels, measure
from schemaplanner.semantic import DEFAULT_MODEL, HybridPlanner
from schemaplanner.semantic.models import open_model
from schemaplanner.semantic.texts import endpoint_texts
from schemaplanner.semantic.vectors import VectorStore, embed_query, unit

SEVEN = ("azure-mcp", "restbench", "toole", "bfcl-live", "stabletoolbench", "seal-tools", "functionchat-ko")
EVERYDAY, ABSTAIN = "everyday", "azure-mcp-abstain"
OURS, LEXICAL_PEERS = ("default", "hybrid"), ("bm25s", "fastmcp")
RANKERS = (*OURS, *LEXICAL_PEERS, "embeddings")

model_named = cache(open_model)


def variants(name, planner, options):
    """The ranker in each of its settings, as `measure` takes it. Peers are always confident."""
    if name in LEXICAL_PEERS:
        searches = [CONTENDERS[name](planner.registry.tools(), text) for text in (operation_text, detailed_text)]
        return [lambda query, search=search: (search(query), True) for search in searches]
    if name == "embeddings":
        return [nearest(planner.entries(), model_named(options.model), options.cache)]
    if name == "hybrid":
        planner = HybridPlanner(planner, model_named(options.model), cache=options.cache)

    def rank(query):
        result = planner.search(query, K)
        return [hit.id for hit in result.hits], result.confident

    return [rank]


def nearest(entries, model, folder):
    texts = [endpoint_texts(entry) for entry in entries]
    vectors = VectorStore(model, folder).get_vectors([text for pair in texts for text in pair])
    matrix = unit(np.array([vectors[full] + vectors[short] for full, short in texts]))

    def rank(query):
        rows = np.argsort(-(matrix @ embed_query(model, query)), kind="stable")[:K]
        return [entries[row].id for row in rows], True

    return rank


def measure_set(name, tools, rows, options):
    """Reports by ranker, under the set's name; those of the abstention set also under `far-` and `near-`."""
    planner = SchemaPlanner(ToolRegistry(tools))
    check_labels(rows, set(planner.entries().ids))
    parts = {name: rows}
    if name == ABSTAIN:
        parts |= {start: [row for row in rows if str(row.id).startswith(start)] for start in ("far-", "near-")}
    reports = {part: {} for part in parts}
    for ranker in options.only:
        if name != ABSTAIN or ranker in OURS:
            settings = variants(ranker, planner, options)
            for part, chosen in parts.items():
                measured = [measure(chosen, rank) for rank in settings]
                reports[part][ranker] = max(measured, key=lambda result: result.ndcg_at_10 or 0)
    return reports


def mean_of(reports, sets, ranker, figure):
    return fmean(getattr(reports[name][ranker], figure) for name in sets)


def print_table(reports, averaged, options):
    lines = [(name, [name], "ndcg_at_10") for name in averaged]
    if averaged:
        lines.append((f"**Mean of {len(averaged)}**", averaged, "ndcg_at_10"))
    for label, sets in [("Mean", averaged)] if options.own else [(EVERYDAY, {EVERYDAY} & reports.keys())]:
        if sets:
            lines += [(f"{label}, first hit", sets, "first_hit"), (f"{label}, top five", sets, "top_five")]
    print(f"| nDCG@10, unless named | {' | '.join(options.only)} |\n|---|{'--:|' * len(options.only)}")
    for label, sets, figure in lines:
        print(f"| {label} | {' | '.join(f'{mean_of(reports, sets, name, figure):.3f}' for name in options.only)} |")


def report_ranking(reports, averaged, ranker):
    default = ranker == "default"
    if EVERYDAY in reports:
        report_metric("everyday, first hit", reports[EVERYDAY][ranker].first_hit, at_least=0.5 if default else None)
        report_metric("everyday, top five", reports[EVERYDAY][ranker].top_five, at_least=0.78 if default else 0.85)
    if set(averaged) == set(SEVEN):
        mean = mean_of(reports, SEVEN, ranker, "ndcg_at_10")
        report_metric("mean nDCG@10 of the seven", mean, at_least=0.78 if default else 0.8)
    for name in averaged:
        if peers := [reports[name][peer].ndcg_at_10 for peer in LEXICAL_PEERS if peer in reports[name]]:
            report_metric(
                f"{name}, lead over the best lexical peer", reports[name][ranker].ndcg_at_10 - max(peers), at_least=0
            )


def report_confidence(reports, ranker):
    targets = {EVERYDAY: 0.75, "far-": 0.95, "near-": 0.6}
    for name, results in reports.items():
        if (flagged := results[ranker].unanswerable_flagged) is not None and name != ABSTAIN:
            report_metric(
                f"{name}, {results[ranker].unanswerable} unanswerable, flagged", flagged, at_least=targets.get(name)
            )
    for name, results in reports.items():
        if (kept := results[ranker].right_kept_confident) is not None:
            report_metric(f"{name}, right first hits kept confident", kept, at_least=0.75)


def main():
    arguments = create_parser(__doc__)
    add = arguments.add_argument
    add("--only", nargs="+", choices=RANKERS, default=RANKERS, help="the rankers to run")
    add("--sets", nargs="+", help="the sets to run, or with --own the pools")
    add("--own", action="store_true", help="run on the model-labelled pools that the weights were fitted on")
    add("--model", default=DEFAULT_MODEL)
    add("--cache", type=Path, default=user_cache_path("schemaplanner") / "embeddings", help="a folder for vectors")
    options = arguments.parse_args()
    if options.own:
        sets = (pool for pool in fitting_pools(options.data) if not options.sets or pool[0] in options.sets)
    else:
        names = options.sets or (*SEVEN, EVERYDAY, ABSTAIN)
        sets = ((name, *read_set(options.data / "sets" / name, options.data)) for name in names)
    reports = {part: results for chosen in sets for part, results in measure_set(*chosen, options).items()}
    averaged = [name for name in reports if options.own or name in SEVEN]
    print_table(reports, averaged, options)
    for ranker in OURS:
        if ranker in options.only:
            print(f"\n## {ranker}")
            report_ranking(reports, averaged, ranker)
            report_confidence(reports, ranker)


if __name__ == "__main__":
    main()
