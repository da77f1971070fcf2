"""How often the reads that `Router.execute` runs by default are the right endpoint, on model-labelled requests.

A plan runs if it is confident and unambiguous, and has no missing argument and no unbound constraint. The ambiguity
weights are fitted on the development catalogs. The held-out catalogs and the set `everyday` are only tested on.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.common import create_parser, report_metric
from benchmarks.labelled import OWN, read_set
from schemaplanner import Plan, SchemaPlanner, ToolRegistry
from schemaplanner.evaluation import LabelledRequest, read_requests

# A catalog joins unlike APIs, so that the labels stay complete. Most have about 1,100 endpoints.
DEVELOPMENT_CATALOGS = """
    jira+digitalocean+twitter+gdrive+shipengine+soundcloud gitlab+stripe+youtube+gcalendar+docker+telegram
    gitea+linode+xero+peertube bitbucket+trello+iam+jumpseller+classroom appwrite+discourse+postman+devto
    assistant functions plugins marketplace
"""
HELD_OUT_CATALOGS = """
    box+zoom+hetzner+mailchimp+airflow asana+twilio+vercel+vimeo+square+gmail
    netlify+launchdarkly+mastodon+shutterstock+s3 servers
"""
PLANNING_REQUESTS = Path(__file__).with_name("planning_requests")

Catalog = tuple[SchemaPlanner, list[LabelledRequest]]


class Outcome(NamedTuple):
    """A confident plan for a read that misses no argument."""

    request: LabelledRequest
    plan: Plan

    @property
    def is_right(self) -> bool:
        return self.plan.calls[0].id in self.request.relevant_ids

    @property
    def is_run(self) -> bool:
        return not (self.plan.ambiguous or self.plan.calls[0].unbound_constraints)


def load_catalog(directories: Sequence[Path], data: Path) -> Catalog:
    """Return a planner over the sets in `directories`, and their requests that need at most one call."""
    sets = [read_set(directory, data) for directory in directories]
    tools = [tool for set_tools, _ in sets for tool in set_tools]
    requests = {request.query: request for _, set_requests in sets for request in set_requests}
    names = {directory.name for directory in directories}
    for path in sorted(PLANNING_REQUESTS.glob("*/queries.jsonl")):
        requests = {each.query: each for each in read_requests(path) if each.relevant[0][0] in names} | requests
    single_call_requests = [request for request in requests.values() if request.any or len(request.relevant) < 2]
    return SchemaPlanner(ToolRegistry(tools), warm_up=False), single_call_requests


def load_catalogs(catalog_names: str, data: Path) -> Iterator[Catalog]:
    for name in catalog_names.split():
        yield load_catalog([OWN / part for part in name.split("+")], data)


def collect_outcomes(planner: SchemaPlanner, requests: Sequence[LabelledRequest]) -> Iterator[Outcome]:
    for request in requests:
        plan = planner.plan(request.query)
        if plan.confident and plan.calls[0].spec.effect == "read" and not plan.calls[0].missing:
            yield Outcome(request, plan)


def report_outcomes(name: str, outcomes: Sequence[Outcome]) -> bool:
    right_count = sum(outcome.is_right for outcome in outcomes)
    run_count = sum(outcome.is_run for outcome in outcomes)
    right_run_count = sum(outcome.is_run and outcome.is_right for outcome in outcomes)
    report_metric(
        f"{name}: right among complete, confident reads ({right_count}/{len(outcomes)})", right_count / len(outcomes)
    )
    right_plans = [outcome.plan for outcome in outcomes if outcome.is_right]
    report_metric(f"{name}: right ones that are ambiguous", fmean(plan.ambiguous for plan in right_plans))
    report_metric(
        f"{name}: right ones with a constraint", fmean(bool(plan.calls[0].unbound_constraints) for plan in right_plans)
    )
    precision, recall = right_run_count / max(run_count, 1), right_run_count / right_count
    return all(
        [
            report_metric(
                f"{name}: right among those that run ({right_run_count}/{run_count})", precision, at_least=0.95
            ),
            report_metric(f"{name}: right ones that run ({right_run_count}/{right_count})", recall, at_least=0.5),
        ]
    )


def main() -> bool:
    options = create_parser(__doc__)
    options.add_argument("--misses", action="store_true", help="print the development requests that go wrong")
    options.add_argument("--semantic", action="store_true", help="plan with HybridPlanner and its default model")
    arguments = options.parse_args()
    splits = {
        "development": load_catalogs(DEVELOPMENT_CATALOGS, arguments.data),
        "held_out": load_catalogs(HELD_OUT_CATALOGS, arguments.data),
        "everyday": [load_catalog([arguments.data / "sets" / "everyday"], arguments.data)],
    }
    targets_met = []
    for name, catalogs in splits.items():
        if arguments.semantic:
            from schemaplanner.semantic import HybridPlanner

            catalogs = ((HybridPlanner(planner), requests) for planner, requests in catalogs)
        outcomes = [outcome for catalog in catalogs for outcome in collect_outcomes(*catalog)]
        for outcome in outcomes:
            if arguments.misses and name == "development" and outcome.is_run != outcome.is_right:
                call, verdict = outcome.plan.calls[0], "wrong" if outcome.is_run else "refused"
                print(f"  {verdict}: {outcome.request.query}: {call.id} {call.unbound_constraints}")
        targets_met.append(report_outcomes(name, outcomes))
    return all(targets_met)


if __name__ == "__main__":
    sys.exit(not main())
