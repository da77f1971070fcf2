"""The gateway's sizes and round trips, through the SDK's client on stdio.

The catalog is GitHub's API with the saved tool lists of five reference servers. FastMCP's BM25 search gets the same
catalog, queries and client. A proxied call is compared with the same call made straight to the server.
"""

import asyncio
import json
import statistics
import tempfile
from pathlib import Path
from typing import Any, TextIO

from mcp import Client, StdioServerParameters, stdio_client

from benchmarks import common, upstreams
from benchmarks.calls import ratio
from schemaplanner.evaluation import read_requests

SERVERS = ("filesystem", "memory", "everything", "git", "time")
PEER_QUERIES = 20  # FastMCP takes long over each


def client(command: dict[str, Any], log: TextIO) -> Client:
    return Client(stdio_client(StdioServerParameters(**command), log))


def text_bytes(result: Any) -> int:
    assert not result.is_error, result.content
    return sum(len(block.text.encode()) for block in result.content)


async def measure(data: Path, folder: Path, rounds: int) -> None:
    everyday = data / "sets" / "everyday"
    github, lists = everyday / "sources" / "github.json", [data / "mcp" / f"{name}.json" for name in SERVERS]
    queries = [row.query for row in read_requests(everyday / "queries.jsonl")]
    some = queries[:: len(queries) // PEER_QUERIES]
    config = folder / "mcp.json"
    config.write_text(json.dumps({"mcpServers": {"echo": upstreams.build_command("mcp", "echo")}}))
    sources = [word for path in (github, *lists) for word in ("--from", str(path))]
    with (folder / "log").open("w") as log:
        async with (
            client(upstreams.build_gateway_command(config, *sources), log) as ours,
            client(upstreams.build_command("fastmcp", *map(str, (github, *lists))), log) as theirs,
            client(upstreams.build_command("mcp", "echo"), log) as direct,
        ):
            listed = (await ours.list_tools()).model_dump_json(by_alias=True, exclude_none=True)
            common.report_metric("tool list, bytes", len(listed.encode()), at_most=4000)
            sizes = [text_bytes(await ours.call_tool("search_tools", {"query": query})) for query in queries]
            common.report_metric("search reply, median bytes", statistics.median(sizes))
            common.report_metric("search reply, most bytes", max(sizes), at_most=3000)
            sizes = [text_bytes(await theirs.call_tool("search_tools", {"query": query})) for query in some]
            common.report_metric("FastMCP's search reply, median bytes", statistics.median(sizes))

            def searching(server: Client) -> Any:
                turns = iter(some)
                return lambda: server.call_tool("search_tools", {"query": next(turns)})

            await ratio("FastMCP's search", searching(theirs), searching(ours), PEER_QUERIES, at_least=20)
            proxied = {"id": "echo.echo", "arguments": {"text": "hi"}}
            assert (await ours.call_tool("call_read_tool", proxied)).structured_content["text"] == "hi"
            await ratio(
                "proxied call",
                lambda: ours.call_tool("call_read_tool", proxied),
                lambda: direct.call_tool("echo", proxied["arguments"]),
                rounds,
                at_most=2.5,
            )


def main() -> None:
    parser = common.create_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=2000, help="timed calls of each kind")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(options.data, Path(folder), options.rounds))


if __name__ == "__main__":
    main()
