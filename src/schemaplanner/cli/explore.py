"""`schemaplanner explore`."""

import sys
import threading
from contextlib import suppress

import click

from schemaplanner.cli.options import SourceOptions, source_options
from schemaplanner.cli.output import format_count, print_line
from schemaplanner.explore.server import HOST, listen, server


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="The default is any free port.")
@click.option("--open/--no-open", "browse", default=None, help="Open a browser. The default on a terminal is to do so.")
@source_options
def explore(port: int, browse: bool | None, sources: SourceOptions) -> None:
    """Serve a page, to this machine only, that shows a request's hits, scores and plan. It calls no endpoint."""
    with listen(port) as listener, sources.open_planner() as planner:
        url = f"http://{HOST}:{listener.getsockname()[1]}/"
        size = format_count(sum(planner.sources().values()), "endpoint")
        with suppress(KeyboardInterrupt):  # the ordinary way to stop
            print_line(f"Exploring {size} at {url} (Ctrl-C stops)")
            if browse or (browse is None and sys.stdout.isatty()):
                threading.Thread(target=click.launch, args=[url], daemon=True).start()
            server(planner).run([listener])
