"""The options on policy and credentials, and the router that they stand for."""

import functools
import logging
import os
import signal
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import click
from msgspec.structs import replace

from schemaplanner.cli.options import Command, SourceOptions
from schemaplanner.cli.output import print_diagnostic
from schemaplanner.errors import LoadError
from schemaplanner.formatting import format_name_list
from schemaplanner.logs import logger
from schemaplanner.registry.base import Registry
from schemaplanner.router import MAX_TIMEOUT_SECONDS, Router
from schemaplanner.sources.config import Api, Connection, check_usable, read_config

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class AccessOptions(NamedTuple):
    """What may run, and how the APIs of `--from` and `--catalog` are reached."""

    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    base_urls: tuple[str, ...] = ()
    token_variables: tuple[str, ...] = ()
    header_variables: tuple[str, ...] = ()
    timeout: float = 60

    @contextmanager
    def open_router(
        self, sources: SourceOptions, select_keys: Callable[[dict[str, Connection]], list[str]], **options: Any
    ) -> Iterator[Router]:
        """Yield a router for the entries of `select_keys`. It is closed when the block ends, also by a signal."""
        with sources.open_registry() as registry, _exit_on_signals():
            connect = read_config(sources.config) if sources.config else {}
            if sources.config and not connect:
                print_diagnostic(f"{sources.config} has no enabled server, other than this gateway")
            self._attach(connect, registry)
            selected = {key: connect[key] for key in select_keys(connect)}
            check_usable(selected)
            with (
                _print_warnings(connect.keys() - selected.keys()),
                Router(
                    registry, connect=selected, allow=self.allow, deny=self.deny, timeout=self.timeout, **options
                ) as router,
            ):
                yield router

    def _attach(self, connect: dict[str, Connection], registry: Registry) -> None:
        if not (self.base_urls or self.token_variables or self.header_variables):
            return
        keys = {
            *registry.list_tool_keys(),
            *(key for key, connection in connect.items() if isinstance(connection, Api)),
        }

        def each(option: str, texts: tuple[str, ...]) -> Iterator[tuple[str, Api, str]]:
            for text in texts:
                key, equals, value = text.partition("=")
                if not equals or "://" in key:
                    key, value = next(iter(keys)) if len(keys) == 1 else "", text
                if key not in keys:
                    raise click.UsageError(
                        f"give {option} NAME=..., where NAME is one of the APIs: {format_name_list(keys)}"
                    )
                api = connect.get(key)
                yield key, api if isinstance(api, Api) else Api(), value

        for key, api, url in each("--base-url", self.base_urls):
            # The credentials of a config entry belong to the origin that is named beside them.
            connect[key] = replace(api, base_url=url, token="", credentials={}, headers={})
        for key, api, variable in each("--token-env", self.token_variables):
            connect[key] = replace(api, token=_variable("--token-env", variable))
        for key, api, text in each("--header-env", self.header_variables):
            header, _, variable = text.partition(":")
            connect[key] = replace(api, headers={**api.headers, header: _variable("--header-env", variable.strip())})


def _variable(option: str, name: str) -> str:
    if not os.environ.get(name):
        # Only what looks like a name is repeated, in case the secret itself was given.
        named = f"{name} " if name.isidentifier() and name.isupper() else ""
        raise LoadError(f"the environment variable {named}that {option} names is not set")
    return os.environ[name]


@contextmanager
def _print_warnings(unstarted_keys: Collection[str]) -> Iterator[None]:
    """Print the package's warnings, unless the log has a handler already."""

    class WarningPrinter(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            pattern = getattr(record, "fields", {}).get("pattern")
            # A deny pattern may be meant for a server that this command did not start.
            if not (pattern and unstarted_keys) or ("." in pattern and not _may_name(pattern, unstarted_keys)):
                print_diagnostic(record.getMessage())

    handler = logging.NullHandler() if logger.level == logging.INFO else WarningPrinter(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _may_name(pattern: str, keys: Collection[str]) -> bool:
    return any(fnmatchcase(key.lower().partition(".")[0], pattern.lower().partition(".")[0]) for key in keys)


@contextmanager
def _exit_on_signals() -> Iterator[None]:
    """Unwind on the first signal, and let no second one interrupt the ending of child processes."""

    def leave(number: int, frame: object) -> None:
        for each in _SIGNALS:
            signal.signal(each, signal.SIG_IGN)
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    heeded = [each for each in _SIGNALS if each.name != "SIGHUP" or signal.getsignal(each) != signal.SIG_IGN]  # nohup
    previous = {number: signal.signal(number, leave) for number in heeded}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def access_options(command: Command) -> Command:
    """Add the options on policy and credentials to a command, which receives them as `access: Access`."""

    @click.option("--allow", metavar="PATTERN", multiple=True, help="Let these ids run although they are not reads.")
    @click.option("--deny", metavar="PATTERN", multiple=True, help="Hide and refuse these ids. Wins over --allow.")
    @click.option("--base-url", "base_urls", metavar="[NAME=]URL", multiple=True, help="Where an API is.")
    @click.option(
        "--token-env",
        "token_variables",
        metavar="[NAME=]VARIABLE",
        multiple=True,
        help="The environment variable with an API's key, bearer token or user:password. Needs --base-url.",
    )
    @click.option(
        "--header-env",
        "header_variables",
        metavar="[NAME=]HEADER:VARIABLE",
        multiple=True,
        help="A header for an API, with its value in an environment variable. Needs --base-url.",
    )
    @click.option(
        "--timeout",
        type=click.FloatRange(0, MAX_TIMEOUT_SECONDS, min_open=True),
        default=60,
        metavar="SECONDS",
        help="The time that a call may take (60).",
    )
    @functools.wraps(command)
    def with_access(**options: Any) -> None:
        command(access=AccessOptions(*(options.pop(name) for name in AccessOptions._fields)), **options)

    return with_access
