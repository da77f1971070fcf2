"""`call`: one endpoint, from the shell."""

import sys
from typing import Any

import click

from schemaplanner.cli.access import AccessOptions, access_options
from schemaplanner.cli.options import SourceOptions, json_option, parse_json_object, source_options
from schemaplanner.cli.output import escape_control_characters, print_diagnostic, print_json
from schemaplanner.execution.truncation import MIN_RESULT_BYTES
from schemaplanner.model.calls import CallResult
from schemaplanner.sources.config import Api, Connection


@click.command()
@click.argument("endpoint_id", metavar="ID")
@click.option(
    "--args", "arguments", metavar="JSON", callback=parse_json_object, help="The arguments: JSON, @FILE or @-."
)
@click.option("--fields", metavar="A,B.C", multiple=True, help="The dotted paths of the response to keep.")
@click.option("--max-bytes", type=click.IntRange(MIN_RESULT_BYTES), metavar="N", help="Cut the result to this size.")
@source_options
@access_options
@json_option
def call(
    endpoint_id: str,
    arguments: dict[str, Any],
    fields: tuple[str, ...],
    max_bytes: int | None,
    sources: SourceOptions,
    access: AccessOptions,
    as_json: bool,
) -> None:
    """Call one endpoint. Only reads run, unless --allow covers it.

    \b
      schemaplanner call github.repos/get --args '{"owner": "python", "repo": "cpython"}' --fields stargazers_count \\
        --from github.json --base-url https://api.github.com --token-env GITHUB_TOKEN
    """

    qualified = "." in endpoint_id

    def select_keys(connect: dict[str, Connection]) -> list[str]:
        """Only the entry that the id names. All of them are needed to find a bare name, or to correct a wrong id."""
        named = [key for key in connect if endpoint_id.startswith((f"{key}.", f"{key}/"))]
        if not named and qualified and (sources.documents or sources.catalog):  # these start nothing
            return [key for key, each in connect.items() if isinstance(each, Api) and not each.openapi]
        return named or list(connect)

    with access.open_router(
        sources, select_keys, max_bytes=max_bytes, wait=access.timeout if qualified else 10
    ) as router:
        router.planner.warm_up = False
        result = router.call(endpoint_id, arguments, [path for text in fields for path in text.split(",")])
    result.rest = None  # the remainder ended with the router
    print_json(result.to_dict()) if as_json else _print_result(result)


def _print_result(result: CallResult) -> None:
    """Print the data on standard output, byte for byte unless that is a terminal, and the rest on standard error."""
    is_terminal = sys.stdout.isatty()
    is_text = isinstance(result.data, str) or result.wraps_message or result.is_verbatim
    if (is_text or (result.source_text and not is_terminal)) and (text := result.format_data()) is not None:
        if is_terminal:
            click.echo("\n".join(escape_control_characters(line.expandtabs()) for line in text.splitlines()))
        else:
            click.echo(text.encode(), nl=False)
    elif result.data is not None:
        print_json(result.data)
    elif len(result.media) == 1 and not is_terminal:
        click.echo(result.media[0].data, nl=False)
        result.media = []
    elif not result.media:
        print_diagnostic(result.format_parts()[0], "note")
    if result.message and not result.wraps_message:
        print_diagnostic(result.message, "note")
    for label, value in (*result.links.items(), *result.headers.items()):
        print_diagnostic(value, escape_control_characters(label))
    for media in result.media:
        print_diagnostic(f"{len(media.data):,} bytes of {media.type} are not shown; --json has them", "note")
    for warning in (*result.warnings, *(f"{cut}; raise --max-bytes or give --fields" for cut in result.cuts)):
        print_diagnostic(warning)
