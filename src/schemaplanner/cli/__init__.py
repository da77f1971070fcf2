"""The `schemaplanner` command: the table of commands, and the one place where an error becomes a line."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import Any, NoReturn

import click

from schemaplanner.cli.output import print_diagnostic
from schemaplanner.errors import SchemaPlannerError

# name -> ("module:attribute", summary). The summaries live here so that `--help` imports no command.
_COMMANDS = {
    "search": ("search:search", "Rank the endpoints that match a request."),
    "plan": ("search:plan", "Choose calls, with their arguments and response fields."),
    "explain": ("search:explain", "Itemise one endpoint's score for a request."),
    "describe": ("browse:describe", "Show an endpoint's parameters and response fields."),
    "list": ("browse:list_", "List the sources, or their endpoints."),
    "explore": ("explore:explore", "Try requests on a local web page."),
    "eval": ("evaluate:evaluate", "Measure the ranking on a labelled set."),
    "add": ("catalog:add", "Store a source in the catalog, or update it."),
    "remove": ("catalog:remove", "Remove a source from the catalog."),
    "call": ("call:call", "Call one endpoint."),
    "serve": ("serve:serve", "Serve all sources as one small MCP server."),
}


class _Commands(click.Group):
    """Imports a command when it is run, and ends every failure with one line."""

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Run as the whole process, which may then be tuned for a quick start and end."""
        gc.set_threshold(100_000)  # imports and catalogs make many objects and few cycles
        atexit.register(gc.freeze)  # spares a last walk over all of them
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a busy thread for each core
        self.main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in _COMMANDS:
            ctx.fail(f"no command is called {cmd_name!r}; use one of {', '.join(_COMMANDS)}")
        module, _, attribute = _COMMANDS[cmd_name][0].partition(":")
        command: click.Command = getattr(import_module(f"{__name__}.{module}"), attribute)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except KeyboardInterrupt:  # before Click's own handler, which adds an empty line
            raise click.Abort from None
        except BrokenPipeError:
            # The reader has what it wanted. Python flushes once more at exit, which must not fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(141)

    def main(self, *args: Any, **kwargs: Any) -> NoReturn:
        for name, mode in (("stdin", "r"), ("stderr", "w")):
            if getattr(sys, name) is None:  # the shell has closed it
                setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            if sys.stdout is None:
                raise click.ClickException(f"standard output is closed; to discard it, redirect it to {os.devnull}")
            sys.exit(super().main(*args, **{**kwargs, "standalone_mode": False}) or 0)
        except Exception as error:
            if os.environ.get("SCHEMAPLANNER_DEBUG"):
                raise
            message, status = _explain(error)
        print_diagnostic(message, "error")
        sys.exit(status)


def _explain(error: Exception) -> tuple[str, int]:
    """The message and the exit status."""
    match error:
        case ExceptionGroup():
            return _explain(error.exceptions[0])
        case click.Abort():
            return "interrupted", 130
        case click.UsageError():
            command = error.ctx.command_path if error.ctx else "schemaplanner"
            return f"{error.format_message().rstrip('.')} (see `{command} --help`)", 2
        case click.ClickException():
            return error.format_message(), error.exit_code
        case SchemaPlannerError():
            return str(error), 1
        case RecursionError():
            return "a value in the request or a source is nested too deeply to be shown", 1
        case OSError(strerror=str(cause)):
            return f"{error.filename}: {cause}" if error.filename else cause, 1
    return f"unexpected {type(error).__name__}: {error}; set SCHEMAPLANNER_DEBUG=1 for the traceback", 1


@click.group(
    "schemaplanner",
    cls=_Commands,
    invoke_without_command=True,
    subcommand_metavar="COMMAND [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="schemaplanner", message="schemaplanner %(version)s")
@click.pass_context
def main(context: click.Context) -> None:
    """Find the right endpoint among thousands of tools, plan its call and run it safely.

    \b
      schemaplanner plan "get the latest release" --from github=github.json
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())
