"""Fit the weights of planning/ambiguity.py on the development catalogs, and print them for pasting into that file.

It also prints the cross-validated precision and recall of the reads that would run, for choosing `MAX_ODDS`.
"""

import zlib
from math import log
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import create_parser
from benchmarks.execution_gate import DEVELOPMENT_CATALOGS, load_catalogs
from schemaplanner import PlanRequest
from schemaplanner.planning import ambiguity
from schemaplanner.planning.arguments.binding import bind_arguments

# The same APIs in other combinations, so that each request meets other rivals.
EXTRA_CATALOGS = """
    jira+stripe+peertube gitlab+digitalocean+xero+gdrive+discourse+twitter
    gitea+trello+docker+jumpseller+youtube+gcalendar+postman
    bitbucket+linode+shipengine+soundcloud+telegram+classroom+devto+appwrite
"""
CLASS_COUNT = ambiguity.RIVAL_COUNT + 2  # the first hit, its rivals and the tail
RIVAL_FEATURE_COUNT = len(ambiguity.RIVAL_WEIGHTS)
FEATURE_COUNT = RIVAL_FEATURE_COUNT + len(ambiguity.TAIL_WEIGHTS)
L2_PENALTY = 3
FOLD_COUNT = 5


class Sample(NamedTuple):
    features: np.ndarray
    """One row for each class."""
    is_present: np.ndarray
    label: int
    weight: float
    fold: int
    is_complete_read: bool
    has_constraints: bool


def collect_samples(data: Path):
    for planner, requests in load_catalogs(DEVELOPMENT_CATALOGS + EXTRA_CATALOGS, data):
        for request in requests:
            plan, hits = planner.plan(request.query), planner.search(request.query).hits
            query = planner.view()._prepare(request.query)[0]
            if not hits or len(hits := ambiguity.list_contenders(query, hits[0], hits[1:])) < 2:
                continue
            call = plan.calls[0]
            binding = bind_arguments(PlanRequest(request.query), call.spec)
            contest = ambiguity.Contest(request.query, query, hits, binding)
            rivals, tail = contest.describe_rivals(), contest.describe_tail()
            features, is_present = np.zeros((CLASS_COUNT, FEATURE_COUNT)), np.arange(CLASS_COUNT) <= len(rivals)
            features[1 : len(rivals) + 1, :RIVAL_FEATURE_COUNT] = rivals or 0
            features[-1, RIVAL_FEATURE_COUNT:], is_present[-1] = tail or 0, bool(tail)
            ranks = [rank for rank, hit in enumerate(hits[: len(rivals) + 1]) if hit.id in request.relevant_ids]
            if not tail and not (ranks and rivals):
                continue
            # The plans that would otherwise run matter most.
            is_read, has_constraints = call.spec.effect == "read", bool(call.unbound_constraints)
            is_complete_read = is_read and plan.confident and not call.missing
            weight = 0.1 * (1 + 2 * is_read) * (1 + plan.confident) * (2 - has_constraints) * (1 + is_complete_read)
            fold = zlib.crc32(str(request.relevant[0][0] if request.relevant else request.id).encode()) % FOLD_COUNT
            label = ranks[0] if ranks else CLASS_COUNT - 1
            yield Sample(features / ambiguity.UNIT, is_present, label, weight, fold, is_complete_read, has_constraints)


def predict_probabilities(samples: Sample, weights: np.ndarray) -> np.ndarray:
    odds = np.exp(np.clip(samples.features @ weights, -30, 30)) * samples.is_present
    return odds / odds.sum(axis=1, keepdims=True)


def fit_weights(samples: Sample, is_training: np.ndarray) -> np.ndarray:
    """Minimize the weighted cross-entropy with Newton's method."""
    weights, sample_weights = np.zeros(FEATURE_COUNT), (samples.weight * is_training)[:, None]
    for _ in range(12):
        probabilities = predict_probabilities(samples, weights)
        residuals = (probabilities - np.eye(CLASS_COUNT)[samples.label]) * sample_weights
        gradient = np.einsum("nk,nkf->f", residuals, samples.features) + L2_PENALTY * weights
        centered = samples.features - np.einsum("nk,nkf->nf", probabilities, samples.features)[:, None]
        hessian = np.einsum("nk,nkf,nkg->fg", probabilities * sample_weights, centered, centered)
        weights -= np.linalg.solve(hessian + L2_PENALTY * np.eye(FEATURE_COUNT), gradient)
    return weights


def main() -> None:
    samples = Sample(*map(np.array, zip(*collect_samples(create_parser(__doc__).parse_args().data), strict=True)))
    odds = np.zeros(len(samples.label))
    for fold in range(FOLD_COUNT):  # the requests of one API share a fold
        is_test = samples.fold == fold
        odds[is_test] = 1 / predict_probabilities(samples, fit_weights(samples, ~is_test))[is_test, 0] - 1
    losses = np.log1p(np.where(samples.label == 0, odds, 1 / odds))
    print(f"log loss {np.average(losses, weights=samples.weight):.4f}")
    is_right = samples.is_complete_read & (samples.label == 0)
    for max_odds in (64, 96, 128, 144, 160, 192, 256):
        is_run = samples.is_complete_read & ~samples.has_constraints & (256 * odds <= max_odds)
        count = np.sum(is_run & is_right)
        print(f"MAX_ODDS {max_odds}: precision {count / is_run.sum():.3f}, recall {count / is_right.sum():.3f}")
    weights = iter(fit_weights(samples, samples.fold >= 0) * 256 / log(2))
    for name in ("RIVAL_WEIGHTS", "TAIL_WEIGHTS"):
        print(f"{name} = { {feature: round(next(weights)) for feature in getattr(ambiguity, name)} }")


if __name__ == "__main__":
    main()
