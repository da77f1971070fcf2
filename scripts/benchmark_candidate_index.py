"""Time `plan()` and count its scorer calls, with and without the index. Fails if the two modes plan differently."""

import argparse
import sys
import time

from schemaplanner import EndpointSpec, FieldSpec, ParameterSpec, PlanRequest, SchemaPlanner, ToolRegistry, ToolSpec

SELECTIVE = PlanRequest("salinity", arguments={"buoy": "B7"})
BROAD = PlanRequest("read the latest metric value for this station")


class CountingPlanner(SchemaPlanner):
    scorer_calls = 0

    def _score_endpoint(self, *arguments):
        self.scorer_calls += 1
        return super()._score_endpoint(*arguments)


def synthetic_endpoints(count):
    """Name, description, parameter and field of each. All are alike but for the middle one."""
    for number in range(count):
        if number == count // 2:
            yield "probe", "Sea water salinity at a buoy", "buoy", "salinity"
        else:
            yield "read", f"Read the latest metric {number} of a station", "station", f"metric_{number}"


def synthetic_tools(count):
    return [
        ToolSpec(f"tool_{number}", endpoints=[EndpointSpec(name, text, [ParameterSpec(parameter)], [FieldSpec(field)])])
        for number, (name, text, parameter, field) in enumerate(synthetic_endpoints(count))
    ]


def measure(registry, request, candidate_index, iterations):
    planner = CountingPlanner(registry, candidate_index=candidate_index)
    plan = planner.plan(request)  # builds the index, or analyses every endpoint
    planner.scorer_calls, start = 0, time.perf_counter()
    for _ in range(iterations):
        planner.plan(request)
    return plan, time.perf_counter() - start, planner.scorer_calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", type=int, default=1000)
    parser.add_argument("--iterations", type=int, default=50)
    options = parser.parse_args()
    if min(options.tools, options.iterations) < 1:
        parser.error("--tools and --iterations must be at least 1")
    registry = ToolRegistry(synthetic_tools(options.tools))
    print(f"{'case':<11}{'mode':<12}{'elapsed ms':>11}{'ms a plan':>11}{'scorer calls':>14}{'a plan':>8}")
    for case, request in (("selective", SELECTIVE), ("broad", BROAD)):
        plans = []
        for mode in ("indexed", "exhaustive"):
            plan, elapsed, calls = measure(registry, request, mode == "indexed", options.iterations)
            plans.append(plan)
            each = f"{1e3 * elapsed / options.iterations:>11.3f}"
            print(f"{case:<11}{mode:<12}{1e3 * elapsed:>11.2f}{each}{calls:>14,}{calls // options.iterations:>8,}")
        if plans[0] != plans[1]:
            sys.exit(f"the plans differ in the {case} case:\n{plans[0]}\n{plans[1]}")
    print("Both modes gave the same plans.")


if __name__ == "__main__":
    main()
