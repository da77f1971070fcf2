"""Whether requests can be built for real operations, and what a call costs over a bare one.

Requests are built for a seeded sample of the directory's operations, from generated values for the required arguments,
and never sent. One counts as valid if the router's checks pass, h11 accepts it as HTTP, every required parameter is in
its location, and the body parses as its media type. Calls go to servers on loopback.
"""

import asyncio
import email
import json
import random
import re
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote
from xml.etree import ElementTree

import h11
import httpx2
import msgspec
from mcp import Client, StdioServerParameters

from benchmarks import common, upstreams
from benchmarks.schema_values import Examples
from schemaplanner import CallError, Router, load
from schemaplanner.execution.validation.endpoint_validator import EndpointValidator
from schemaplanner.model.bundle import body_schema, input_schema
from schemaplanner.model.results import Entry, iterate_entries
from schemaplanner.sources.config import Api, McpServer
from schemaplanner.transports.http.requests import build_request, list_provided_parameters

METHODS = {"get", "put", "post", "delete", "options", "head", "patch", "trace"}
API = Api(base_url="http://127.0.0.1/base", token="token")
MAX_ATTEMPTS = 4


def sample_operations(data: Path, size: int, seed: int) -> Iterator[Entry]:
    """Yield a uniform sample of the directory's operations. Only the documents in the sample are loaded."""
    operations = []
    for name, path in common.list_documents(data).items():
        items = msgspec.json.decode(path.read_bytes()).get("paths") or {}
        count = sum(len(METHODS.intersection(item)) for route, item in items.items() if route.startswith("/"))
        operations += ((name, path, index) for index in range(count))
    indexes_by_document = defaultdict(list)
    for name, path, index in random.Random(seed).sample(operations, size):
        indexes_by_document[name, path].append(index)
    for (name, path), indexes in indexes_by_document.items():
        entries = [entry for tool in load(path, name=name) for entry in iterate_entries(tool)]
        yield from (entries[index] for index in indexes)


def generate_arguments(entry: Entry, seed: int) -> dict[str, Any]:
    """Return the required arguments, and for an operation with a body always some body."""
    schema, parameters = input_schema(entry.spec), entry.spec.parameters
    examples = Examples(schema, seed)
    selected = [p for p in parameters if p.location != "body" and (p.required or p.location == "whole_body")]
    arguments = {p.name: examples.of(schema["properties"][p.name]) for p in selected}
    if members := {p.wire_name or p.name: p.name for p in parameters if p.location == "body"}:
        body_root = body_schema(entry.spec) or {}
        body = Examples(body_root, seed).of(body_root)
        arguments |= {members.get(name, name): value for name, value in body.items()} if isinstance(body, dict) else {}
    return arguments


def check_request(entry: Entry, request: httpx2.Request) -> None:
    """Assert that `request` is valid, without the code that built it."""
    http = entry.spec.http
    h11.Request(method=request.method, target=request.url.raw_path, headers=request.headers.raw)
    template = re.split(r"\{[^{}]+\}", re.split("[?#]", http.path)[0])
    path = unquote(request.url.raw_path.decode().partition("?")[0])
    assert re.fullmatch("/base" + ".+".join(re.escape(unquote(piece)) for piece in template), path, re.S), "wrong path"
    sent_names = {"query": request.url.params, "header": request.headers, "cookie": request.headers.get("cookie", "")}
    for p in entry.spec.parameters:
        if (
            p.required
            and p.location in sent_names
            and p.type != "object"
            and p.name not in list_provided_parameters(entry, API)
        ):
            assert p.style == "deepObject" or (p.wire_name or p.name) in sent_names[p.location], (
                "a parameter is not sent"
            )
    media_type = request.headers.get("content-type", "")
    assert media_type or not http.body_required, "the body is not sent"
    if any(p.location == "whole_body" and p.type == "string" for p in entry.spec.parameters):
        return  # the caller's own text
    if media_type.startswith("multipart/"):
        message = email.message_from_bytes(f"Content-Type: {media_type}\r\n\r\n".encode() + request.read())
        assert message.is_multipart() or request.read().count(b"\n") == 1, "not multipart"
    elif "urlencoded" in media_type:
        parse_qsl(request.read().decode("ascii"), strict_parsing=True, keep_blank_values=True)
    elif media_type.partition(";")[0].endswith("xml"):
        ElementTree.fromstring(request.read())
    elif "json" in media_type:
        json.loads(request.read())


def measure_valid_requests(data: Path, size: int, seed: int) -> None:
    outcomes: Counter[str] = Counter()
    for entry in sample_operations(data, size, seed):
        validator, outcome, reason = EndpointValidator(entry), "valid", None
        for attempt in range(MAX_ATTEMPTS):  # generated values can miss a rule
            try:
                arguments = validator.validate_arguments(
                    generate_arguments(entry, attempt), partial(list_provided_parameters, entry, API)
                )
                check_request(entry, build_request(entry, arguments, API))
                outcome = "valid"
                break
            except CallError as error:
                outcome, reason = "refused", error
            except Exception as error:
                outcome, reason = "wrong", f"{entry.id}: {error!r}"
                break
        outcomes[outcome] += 1
        if outcome != "valid":
            print(f"  {outcome}: {reason!s:.300}")
    common.report_metric(f"valid requests of {size:,}, share", outcomes["valid"] / size, at_least=0.99)
    common.report_metric("malformed requests or unclear failures", outcomes["wrong"], at_most=0)


async def measure_ratio(
    label: str, routed: Callable[[], Any], bare: Callable[[], Any], rounds: int, **target: float
) -> None:
    """Report the ratio of the median times of two actions, which alternate so that both meet the same noise."""
    times: tuple[list[float], list[float]] = [], []
    for _ in range(rounds):
        for action, durations in zip((routed, bare), times, strict=True):
            start = time.perf_counter()
            if isinstance(result := action(), Awaitable):
                await result
            durations.append(time.perf_counter() - start)
    first, second = (1000 * statistics.median(durations[rounds // 10 :]) for durations in times)
    common.report_metric(f"{label} ({first:.2f} ms against {second:.2f} ms), ratio", first / second, **target)


async def measure_overhead(rounds: int) -> None:
    parameters = [
        {"name": "id", "in": "path", "schema": {"type": "integer"}},
        {"name": "view", "in": "query", "schema": {"enum": ["full", "brief"]}},
    ]
    item = {"properties": {"id": {"type": "integer"}, "name": {"type": "string"}, "tags": {"type": "array"}}}
    responses = {"200": {"content": {"application/json": {"schema": item}}}}
    operation = {"operationId": "get", "parameters": parameters, "responses": responses}
    tools = load({"openapi": "3.1.0", "paths": {"/items/{id}": {"get": operation}}}, name="api")
    with upstreams.start_http_server() as url, httpx2.Client(headers={"Authorization": "Bearer token"}) as blocking:
        connect = {"api": Api(base_url=url, token="token"), "mcp": McpServer(**upstreams.build_command("mcp", "echo"))}
        async with (
            Router(tools, connect=connect, wait=60) as router,
            httpx2.AsyncClient(headers=blocking.headers) as http,
            Client(StdioServerParameters(**upstreams.build_command("mcp", "echo"))) as client,
        ):
            get, echo = ("api.get", {"id": 7, "view": "full"}), ("mcp.echo", {"text": "hi"})

            async def bare_get() -> Any:
                return (await http.get(f"{url}/items/7?view=full")).json()

            for label, routed, bare in [
                ("HTTP call", lambda: router.call(*get), lambda: blocking.get(f"{url}/items/7?view=full").json()),
                ("HTTP acall", lambda: router.acall(*get), bare_get),
                ("MCP call", lambda: router.call(*echo), lambda: client.call_tool("echo", echo[1])),
                ("MCP acall", lambda: router.acall(*echo), lambda: client.call_tool("echo", echo[1])),
            ]:
                await measure_ratio(label, routed, bare, rounds, at_most=1.3)


def main() -> None:
    parser = common.create_parser(__doc__)
    parser.add_argument("--sample", type=int, default=5000, help="operations; 0 skips that part")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=2000, help="timed calls of each kind; 0 skips that part")
    options = parser.parse_args()
    if options.rounds:
        asyncio.run(measure_overhead(options.rounds))
    if options.sample:
        measure_valid_requests(options.data, options.sample, options.seed)


if __name__ == "__main__":
    main()
