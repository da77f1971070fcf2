"""Measure any ranker on labelled requests."""

import math
import os
import time
from collections.abc import Callable, Container, Iterable, Sequence
from pathlib import Path
from statistics import fmean

import msgspec
from msgspec import Struct

from schemaplanner.documents.reading import read_text
from schemaplanner.errors import LoadError

DEPTH = 10
"""How many hits are judged."""

Ranker = Callable[[str], tuple[Sequence[str], bool]]
"""A query to the ids of its hits, best first, and whether the ranker is confident."""


class LabelledRequest(Struct, frozen=True):
    """One row of `queries.jsonl`. Other keys are ignored."""

    query: str
    relevant: tuple[tuple[str, str], ...]
    """The right endpoints, each as tool key and endpoint name. Empty if nothing answers the query."""
    id: str | int = ""
    any: bool = False
    """Whether one right endpoint is enough. Otherwise the query needs all of them."""

    @property
    def relevant_ids(self) -> list[str]:
        return list(dict.fromkeys(f"{tool}.{endpoint}" for tool, endpoint in self.relevant))


class Outcome(Struct, frozen=True):
    """What a ranker made of one request."""

    id: str | int
    query: str
    relevant: Sequence[str]
    hits: Sequence[str]
    confident: bool
    rank: int | None
    """The place of the first right hit, from 1."""
    ndcg: float
    milliseconds: float


class Report(Struct, frozen=True):
    """Rates are between 0 and 1, and None where the set has no request to take them over."""

    answerable: int
    unanswerable: int
    first_hit: float | None
    """The share of answerable requests whose first hit is right."""
    top_five: float | None
    """The share of answerable requests with a right hit among the first five."""
    ndcg_at_10: float | None
    unanswerable_flagged: float | None
    """The share of unanswerable requests that are not confident."""
    right_kept_confident: float | None
    """The share of right first hits that are confident."""
    wrong_flagged: float | None
    """The share of answerable requests without a right first hit that are not confident."""
    median_ms: float | None
    p95_ms: float | None
    misses: Sequence[Outcome]
    """Wrong first hits and confident answers to unanswerable requests, worst first."""


def read_requests(path: str | os.PathLike[str]) -> list[LabelledRequest]:
    """The rows of a JSON Lines file. A row without an id is named after its line."""
    requests = []
    for number, line in enumerate(read_text(Path(path)).split("\n"), 1):
        if line.strip():
            try:
                request = msgspec.json.decode(line, type=LabelledRequest)
            except (msgspec.DecodeError, RecursionError) as error:
                shape = '{"query": "...", "relevant": [["tool", "endpoint"]]}'
                raise LoadError(f"{path}, line {number}: {error}; each line must be like {shape}") from error
            requests.append(request if request.id != "" else msgspec.structs.replace(request, id=f"line {number}"))
    if not requests:
        raise LoadError(f"{path} holds no requests; write one JSON object a line")
    return requests


def check_labels(requests: Iterable[LabelledRequest], ids: Container[str]) -> None:
    """Refuse labels that name none of these endpoints, since they would pass for the ranker's misses."""
    unknown = [(request.id, label) for request in requests for label in request.relevant_ids if label not in ids]
    if unknown:
        row, label = unknown[0]
        others = f" (nor do {len(unknown) - 1:,} other labels)" if len(unknown) > 1 else ""
        raise LoadError(
            f"the label {label!r} of request {row!r} names no endpoint{others}; `schemaplanner list` shows the ids"
        )


def measure(requests: Iterable[LabelledRequest], ranker: Ranker) -> Report:
    """Run each request once. Build the ranker's index beforehand, or the first request's time includes it."""
    outcomes = [_run(request, ranker) for request in requests]
    answerable = [outcome for outcome in outcomes if outcome.relevant]
    unanswerable = [outcome for outcome in outcomes if not outcome.relevant]
    wrong = [outcome for outcome in answerable if outcome.rank != 1]
    misses = wrong + [outcome for outcome in unanswerable if outcome.confident]
    times = sorted(outcome.milliseconds for outcome in outcomes)
    return Report(
        answerable=len(answerable),
        unanswerable=len(unanswerable),
        first_hit=_mean([outcome.rank == 1 for outcome in answerable]),
        top_five=_mean([outcome.rank is not None and outcome.rank <= 5 for outcome in answerable]),
        ndcg_at_10=_mean([outcome.ndcg for outcome in answerable]),
        unanswerable_flagged=_mean([not outcome.confident for outcome in unanswerable]),
        right_kept_confident=_mean([outcome.confident for outcome in answerable if outcome.rank == 1]),
        wrong_flagged=_mean([not outcome.confident for outcome in wrong]),
        median_ms=_percentile(times, 0.5),
        p95_ms=_percentile(times, 0.95),
        misses=sorted(misses, key=lambda outcome: (outcome.ndcg, not outcome.relevant, not outcome.confident)),
    )


def _run(request: LabelledRequest, ranker: Ranker) -> Outcome:
    start = time.perf_counter()
    ids, confident = ranker(request.query)
    milliseconds = (time.perf_counter() - start) * 1000
    hits, relevant = list(ids[:DEPTH]), request.relevant_ids
    needed = 1 if request.any else min(len(relevant), DEPTH)
    ranks = sorted(hits.index(label) + 1 for label in relevant if label in hits)[:needed]
    ndcg = _gain(ranks) / _gain(range(1, needed + 1)) if ranks else 0.0
    rank = ranks[0] if ranks else None
    return Outcome(request.id, request.query, relevant, hits, bool(confident), rank, ndcg, milliseconds)


def _gain(ranks: Iterable[int]) -> float:
    return sum(1 / math.log2(rank + 1) for rank in ranks)


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def _percentile(ordered: Sequence[float], share: float) -> float | None:
    return ordered[math.ceil(share * len(ordered)) - 1] if ordered else None
