"""Many concurrent MCP clients on the gateway's HTTP port, with one of its two servers killed midway.

Each call carries a text of its own, which must come back from the server that it was sent to. Memory is the gateway's
resident size after the first fifth of the calls and at the end.
"""

import argparse
import asyncio
import json
import os
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from mcp import Client

from benchmarks import common, upstreams

SERVERS = ("steady", "doomed")
HANG = 60


def resident_megabytes(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1000


class Soak:
    def __init__(self, url: str, gateway: int, calls: int) -> None:
        self.url, self.gateway, self.calls = url, gateway, calls
        self.numbers = iter(range(calls))
        self.counts: Counter[str] = Counter()
        self.pids: dict[str, list[int]] = {name: [] for name in SERVERS}
        self.memory: list[float] = []

    async def client(self, mode: str) -> None:
        async with Client(self.url, mode=mode) as client:
            for number in self.numbers:
                if number in (self.calls // 5, self.calls - 1):
                    self.memory.append(resident_megabytes(self.gateway))
                if number == self.calls // 2:
                    os.kill(self.pids["doomed"][0], signal.SIGKILL)
                self.counts[await self.call(client, SERVERS[number % 2], f"call {number}")] += 1

    async def call(self, client: Client, server: str, text: str) -> str:
        try:
            async with asyncio.timeout(HANG):
                reply = await client.call_tool("call_read_tool", {"id": f"{server}.echo", "arguments": {"text": text}})
        except TimeoutError:
            return "hung"
        if reply.is_error:
            return f"{server} failed"
        answer = reply.structured_content
        if answer["pid"] not in self.pids[server]:
            self.pids[server].append(answer["pid"])
        return "right" if (answer["text"], answer["server"]) == (text, server) else "crossed"

    async def run(self, clients: int) -> None:
        async with Client(self.url) as client:
            while "unavailable" in (await client.call_tool("search_tools")).content[0].text:
                await asyncio.sleep(0.2)
        await asyncio.gather(*(self.client(("auto", "legacy")[n % 2]) for n in range(clients)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="not used")
    parser.add_argument("--calls", type=int, default=10_000)
    parser.add_argument("--clients", type=int, default=50)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        config, log = Path(folder, "mcp.json"), Path(folder, "log")
        config.write_text(json.dumps({"mcpServers": {name: upstreams.build_command("mcp", name) for name in SERVERS}}))
        command = upstreams.build_gateway_command(config, "--http", "0")
        with (
            log.open("w") as stderr,
            subprocess.Popen([command["command"], *command["args"]], stderr=stderr) as gateway,
        ):
            try:
                while not (lines := [line for line in log.read_text().splitlines() if "listening" in line]):
                    assert gateway.poll() is None, log.read_text()
                    time.sleep(0.1)
                soak, began = Soak(json.loads(lines[0])["url"], gateway.pid, options.calls), time.monotonic()
                asyncio.run(soak.run(options.clients))
                common.report_metric("calls a second", options.calls / (time.monotonic() - began))
            finally:
                gateway.terminate()
    counts, pids = soak.counts, [str(pid) for found in soak.pids.values() for pid in found]
    common.report_metric("right replies", counts["right"], at_least=options.calls - options.clients)
    common.report_metric("failed calls to the killed server", counts["doomed failed"], at_most=options.clients)
    for outcome in ("hung", "crossed", "steady failed"):
        common.report_metric(outcome, counts[outcome], at_most=0)
    common.report_metric("server processes in all", len(pids), at_least=3, at_most=3)
    left = subprocess.run(["ps", "-o", "pid=", "-p", ",".join(pids)], capture_output=True).stdout.split()
    common.report_metric("server processes left", len(left), at_most=0)
    common.report_metric(f"memory growth from {soak.memory[0]:.0f} MB, MB", soak.memory[1] - soak.memory[0], at_most=3)


if __name__ == "__main__":
    main()
