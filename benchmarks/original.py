"""Run by the interpreter that has `schemarouter`. Reads a line of tools, then requests, and answers each in JSON."""

import gc
import json
import runpy
import sys
import time
from pathlib import Path

from schemarouter import InMemoryRegistry, PlanRequest, SchemaPlanner, ToolSpec

resident_megabytes = runpy.run_path(str(Path(__file__).with_name("memory.py")))["resident_megabytes"]


def build(tools):
    before, start = resident_megabytes(), time.perf_counter()
    registry = InMemoryRegistry()
    registry.update_many(tools)
    planner = SchemaPlanner(registry)
    planner.plan("zzyzx")  # builds the index, and matches nothing
    figures = {"seconds": time.perf_counter() - start, "megabytes": resident_megabytes() - before}
    return planner, {**figures, "endpoints": sum(len(tool.endpoints) for tool in registry.tools())}


def main():
    tools = [ToolSpec(**tool) for tool in json.loads(sys.stdin.readline()) if tool["endpoints"]]
    planner, figures = build(tools)
    gc.freeze()
    print(json.dumps(figures), flush=True)
    for line in sys.stdin:
        method, query, arguments = json.loads(line)
        request = PlanRequest(query=query, arguments=arguments)
        start = time.perf_counter()
        found = planner.plan(request).calls if method == "plan" else planner.retrieve(request, k=10).candidates
        elapsed = time.perf_counter() - start
        print(json.dumps([elapsed, [f"{item.tool}.{item.endpoint}" for item in found]]), flush=True)


if __name__ == "__main__":
    main()
