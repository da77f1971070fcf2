"""`serve`: the gateway."""

import gc
import os
from contextlib import ExitStack, suppress
from functools import partial
from urllib.parse import urlsplit

import click

from schemaplanner.cli.access import AccessOptions, access_options
from schemaplanner.cli.json_log import log_json_lines
from schemaplanner.cli.options import SourceOptions, source_options
from schemaplanner.concurrency import run_blocking_coroutine
from schemaplanner.execution.truncation import MIN_RESULT_BYTES
from schemaplanner.gateway.server import mcp_server
from schemaplanner.gateway.stdio import StdioStreams
from schemaplanner.gateway.toolbox import DEFAULT_MAX_BYTES, Toolbox
from schemaplanner.gateway.web import create_app, create_listener, serve_http
from schemaplanner.logs import log_event
from schemaplanner.network import is_loopback_host
from schemaplanner.sources.config import Connection, McpServer

_TOKEN_VARIABLE = "SCHEMAPLANNER_TOKEN"


@click.command()
@source_options
@access_options
@click.option("--http", "port", type=click.IntRange(0, 65535), metavar="PORT", help="Serve HTTP instead of stdio.")
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help=f"The interface for --http. Any but loopback needs a bearer token in {_TOKEN_VARIABLE}.",
)
@click.option(
    "--max-bytes",
    type=click.IntRange(4 * MIN_RESULT_BYTES),
    default=DEFAULT_MAX_BYTES,
    metavar="N",
    help=f"The size at which a result is cut ({DEFAULT_MAX_BYTES}).",
)
@click.option("--semantic", is_flag=True, help="Also rank by embeddings (needs the extra `semantic`).")
@click.option("--model", metavar="MODEL", help="--semantic, with this Hugging Face name, folder or URL#MODEL.")
def serve(
    sources: SourceOptions,
    access: AccessOptions,
    port: int | None,
    host: str,
    max_bytes: int,
    semantic: bool,
    model: str | None,
) -> None:
    """Serve all sources as one MCP server with four tools: search, describe, call a read, call a write.

    \b
      schemaplanner serve --config ~/.cursor/servers.json --allow 'github.issues/*'
    """
    token = os.environ.get(_TOKEN_VARIABLE, "").strip() or None
    if not is_loopback_host(host) and not (token and port is not None):
        raise click.UsageError(f"--host {host} needs --http, and a bearer token in the variable {_TOKEN_VARIABLE}")
    planner = None
    if semantic or model:
        from schemaplanner.semantic import DEFAULT_MODEL, HybridPlanner

        planner = partial(HybridPlanner, model=model or DEFAULT_MODEL)

    def select_keys(connect: dict[str, Connection]) -> list[str]:
        return [key for key, connection in connect.items() if not _is_own_url(connection, port)]

    gc.set_threshold(2000)  # The other commands end soon and hardly collect. This one leaves cycles with each request.
    with ExitStack() as stack:
        log_handler = stack.enter_context(log_json_lines())
        # Take the streams or the port before any server starts.
        channel = StdioStreams() if port is None else stack.enter_context(create_listener(host, port))
        router = stack.enter_context(access.open_router(sources, select_keys, planner=planner, wait=0))
        log_handler.redact_text = router.pool.redactor.redact_text
        toolbox = Toolbox(router, max_bytes)
        if isinstance(channel, StdioStreams):
            serving = channel.serve(mcp_server(toolbox, masks_numbers=True))
        else:
            log_event("listening", url=f"http://{f'[{host}]' if ':' in host else host}:{channel.getsockname()[1]}/mcp")
            serving = serve_http(create_app(toolbox, token, is_local=is_loopback_host(host)), channel)
        # On the router's own event loop, a call has no thread to cross.
        run_blocking_coroutine(router.pool.event_loop.run(serving, blocking=True))


def _is_own_url(connection: Connection, port: int | None) -> bool:
    """Return whether `connection` points at this gateway."""
    with suppress(ValueError):
        url = urlsplit(connection.url if isinstance(connection, McpServer) else "")
        return port is not None and url.scheme == "http" and is_loopback_host(url.hostname) and url.port == port
    return False
