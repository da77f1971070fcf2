"""Each adapter against its framework's own keyword search, on the same tool objects and requests.

Times are those of the search hook alone, interleaved. Needs the extras `langchain`, `pydantic-ai` and `fastmcp`.
"""

import asyncio
import inspect
import random
import sys
import time
from statistics import mean, median

from fastmcp.server.transforms.search import BM25SearchTransform
from fastmcp.tools import Tool
from langchain.agents.middleware.tool_search import BM25ToolRetriever
from langchain_core.tools import StructuredTool
from pydantic_ai import ToolDefinition
from pydantic_ai.toolsets._tool_search import keywords_search

from benchmarks import common
from schemaplanner import load
from schemaplanner.evaluation import read_requests
from schemaplanner.integrations import fastmcp, langchain, pydantic_ai
from schemaplanner.model.bundle import input_schema


def langchain_searches(definitions):
    tools = [StructuredTool(name=name, description=text, args_schema=schema) for name, text, schema in definitions]

    def search(retriever):
        return lambda query: [hit.tool.name for hit in retriever.retrieve(query, tools, None)]

    return search(langchain.Retriever()), search(BM25ToolRetriever())


def pydantic_ai_searches(definitions):
    tools = [
        ToolDefinition(name=name, description=text, parameters_json_schema=schema) for name, text, schema in definitions
    ]

    def search(strategy):
        return lambda query: strategy(None, [query], tools)

    return search(pydantic_ai.tool_search().strategy), search(keywords_search)


def fastmcp_searches(definitions):
    tools = [Tool(name=name, description=text, parameters=schema) for name, text, schema in definitions]

    def search(transform):
        async def names(query):
            return [tool.name for tool in await transform._search(tools, query)]

        return names

    return search(fastmcp.tool_search()), search(BM25SearchTransform())


async def race(searches, requests):
    """For each search, the seconds of each request and whether its first five held a right tool."""
    results = [([], []) for _ in searches]
    for query, right in requests:
        for search, (seconds, found) in zip(searches, results, strict=True):
            start = time.process_time()
            names = search(query)
            names = await names if inspect.isawaitable(names) else names
            seconds.append(time.process_time() - start)
            found.append(not right.isdisjoint(names[:5]))
    return results


def main():
    parser = common.create_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=["azure-mcp", "seal-tools"], help="sets with one function list")
    parser.add_argument("--requests", type=int, default=100)
    options, met = parser.parse_args(), []
    for name in options.sets:
        folder = options.data / "sets" / name
        tools = load(folder / "sources" / "catalog.json")
        names = {f"{tool.key}.{spec.name}": spec.name for tool in tools for spec in tool.endpoints}
        definitions = [(spec.name, spec.description, input_schema(spec)) for tool in tools for spec in tool.endpoints]
        rows = [row for row in read_requests(folder / "queries.jsonl") if row.relevant_ids]
        rows = random.Random(0).sample(rows, min(options.requests, len(rows)))
        requests = [(row.query, {names[right] for right in row.relevant_ids}) for row in rows]
        for searches in (langchain_searches, pydantic_ai_searches, fastmcp_searches):
            label = f"{name} ({len(definitions):,} tools), {searches.__name__.removesuffix('_searches')}"
            (ours, we_found), (theirs, they_found) = asyncio.run(race(searches(definitions), requests))
            print(f"{label}: first search {ours[0]:.3f} s against {theirs[0]:.3f} s")
            print(f"{label}: later searches {1000 * median(ours):.2f} ms against {1000 * median(theirs):.2f} ms")
            met.append(common.report_metric(f"{label}: times as fast", median(theirs) / median(ours), at_least=2))
            met.append(common.report_metric(f"{label}: right in five", mean(we_found), at_least=mean(they_found)))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
