"""The options that commands share, and the registry or planner that they stand for."""

import functools
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import click
import msgspec
from click.core import ParameterSource

import schemaplanner
from schemaplanner.cli.output import print_diagnostic, show_progress
from schemaplanner.errors import LoadError
from schemaplanner.json_codec import decode_json
from schemaplanner.model.specs import EFFECTS

if TYPE_CHECKING:
    from schemaplanner import SchemaPlanner, ToolSpec
    from schemaplanner.registry.base import Registry

Command = Callable[..., None]

_WARNINGS_SHOWN = 8


class SourceOptions(NamedTuple):
    """What the source options say. Nothing is read or started until a method is called."""

    documents: tuple[str, ...] = ()
    config: str | None = None
    catalog: str | None = None
    overlays: tuple[str, ...] = ()
    allow_refs: tuple[str, ...] = ()

    def load_tools(self) -> list[ToolSpec]:
        """The tools of `--from`, with their warnings printed."""
        tools: list[ToolSpec] = []
        with show_progress("Loading", len(self.documents)) as advance:
            for name, source in map(split_name, self.documents):
                tools += schemaplanner.load(
                    source, name, allow_refs=self.allow_refs, progress=lambda _, files: advance(1 / files)
                )
                advance(0 if os.path.isdir(source) else 1)  # a folder has moved the bar file by file
        for overlay in self.overlays:
            from schemaplanner.sources.overlay import apply_overlay

            tools = apply_overlay(tools, overlay)
        for key, count in Counter(tool.key for tool in tools).items():
            if count > 1:
                raise LoadError(f"{count} sources are called {key!r}; tell them apart with NAME=SOURCE")
        warnings = [f"{tool.key}: {warning}" for tool in tools for warning in tool.warnings]
        for warning in warnings[:_WARNINGS_SHOWN]:
            print_diagnostic(warning)
        if len(warnings) > _WARNINGS_SHOWN:
            print_diagnostic(
                f"and {len(warnings) - _WARNINGS_SHOWN:,} more; `schemaplanner list --warnings` shows them all"
            )
        return tools

    @contextmanager
    def open_registry(self) -> Iterator[Registry]:
        """`--from` over the stored catalog, which is handed out unread and never written to."""
        loaded = schemaplanner.ToolRegistry(self.load_tools()) if self.documents else None
        if not self.catalog and (self.documents or self.config):
            yield schemaplanner.ToolRegistry() if loaded is None else loaded
            return
        location = self.catalog or get_default_catalog()
        if not self.catalog and not os.path.exists(location):
            raise LoadError(
                "no sources: give --from FILE_OR_URL or --config FILE, or store one with `schemaplanner add SOURCE`"
            )
        with schemaplanner.open_registry(location, create=False) as stored:
            if loaded is None:
                yield stored
            else:
                from schemaplanner.registry.layered import LayeredRegistry

                yield LayeredRegistry(stored, loaded)

    @contextmanager
    def open_planner(self, ranker: RankerOptions | None = None) -> Iterator[SchemaPlanner]:
        """A planner over all sources, with its index built. The servers of `--config` run until the block ends."""
        with ExitStack() as stack:
            if self.config:
                from schemaplanner.cli.access import AccessOptions

                access = AccessOptions(
                    allow=(), deny=(), base_urls=(), token_variables=(), header_variables=(), timeout=60
                )
                with show_progress("Starting"):
                    router = stack.enter_context(access.open_router(self, list))
                unavailable = router.unavailable()
                if (
                    unavailable
                    and len(unavailable) == len(router.pool.upstreams)
                    and not router.registry.list_tool_keys()
                ):
                    raise LoadError("; ".join(f"{key} is unavailable: {reason}" for key, reason in unavailable.items()))
                for key, reason in unavailable.items():
                    print_diagnostic(f"{key} is unavailable: {reason}")
                planner = router.planner  # it hides the tools that the config disables
            else:
                planner = schemaplanner.SchemaPlanner(stack.enter_context(self.open_registry()))
            planner.warm_up = False  # a command asks too few requests to gain by it
            with show_progress("Indexing"):
                planner = (ranker or RankerOptions()).over(planner, hides=bool(self.config))
                planner.view()
            yield planner


class RankerOptions(msgspec.Struct, frozen=True):
    """What the ranking options say."""

    index: bool = True
    semantic: bool = False
    model: str | None = None

    def over(self, planner: SchemaPlanner, hides: bool) -> Any:
        """This planner or its exhaustive twin, perhaps inside a `HybridPlanner`."""
        if not self.index:
            visible = set(planner.entries().ids).__contains__ if hides else None
            planner = schemaplanner.SchemaPlanner(planner.registry, candidate_index=False, visible=visible)
        if not self.semantic:
            return planner
        from schemaplanner.semantic import DEFAULT_MODEL, HybridPlanner

        return HybridPlanner(planner, self.model or DEFAULT_MODEL)


def get_default_catalog() -> str:
    from platformdirs import user_data_path

    return str(user_data_path("schemaplanner", appauthor=False) / "catalog.db")


def is_catalog_on_command_line() -> bool:
    """Whether the catalog comes from the command line rather than the environment."""
    return click.get_current_context().get_parameter_source("catalog") is ParameterSource.COMMANDLINE


def _missing(catalog: str) -> bool:
    return "://" not in catalog and not os.path.exists(os.path.expanduser(catalog))


def split_name(text: str) -> tuple[str | None, str]:
    """`[NAME=]SOURCE` in its parts. An `=` inside a URL or the name of an existing file is no separator."""
    name, equals, source = text.partition("=")
    if not equals or "://" in name or os.path.exists(text):
        return None, text
    if not name or not source:
        raise click.UsageError(f"{text!r} is not of the form NAME=SOURCE")
    return name, source


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON for programs.")
catalog_option = click.option(
    "--catalog",
    metavar="DB",
    envvar="SCHEMAPLANNER_CATALOG",
    show_envvar=True,
    help="A stored catalog: a file or a postgresql:// URL. The default is in your data folder.",
)
overlay_option = click.option(
    "--overlay",
    "overlays",
    metavar="FILE",
    multiple=True,
    help="Aliases, units and corrections for the loaded sources.",
)
allow_refs_option = click.option(
    "--allow-refs", metavar="PLACE", multiple=True, help="Another folder or origin that a `$ref` may read."
)


def source_options(command: Command) -> Command:
    """Add the source options to a command, which receives them as `sources: Sources`."""

    @click.option(
        "--from",
        "documents",
        metavar="[NAME=]SOURCE",
        multiple=True,
        help="An OpenAPI document or a tool list: a file, a folder, a URL, or - for standard input. Repeatable.",
    )
    @click.option("--config", metavar="FILE", help="An MCP client's config file. Its servers are started.")
    @catalog_option
    @overlay_option
    @allow_refs_option
    @functools.wraps(command)
    def with_sources(**options: Any) -> None:
        sources = SourceOptions(*(options.pop(name) for name in SourceOptions._fields))
        if sources.overlays and not sources.documents:
            raise click.UsageError("--overlay applies to --from; for a stored source, give it to `schemaplanner add`")
        if (
            (sources.documents or sources.config)
            and not is_catalog_on_command_line()
            and _missing(sources.catalog or "")
        ):
            sources = sources._replace(catalog=None)  # the variable points at a catalog that is yet to be filled
        command(sources=sources, **options)

    return with_sources


def ranker_options(command: Command) -> Command:
    """Add the ranking options to a command, which receives them as `ranker: Ranker`."""

    @click.option("--no-index", is_flag=True, help="Score every endpoint. The result is the same, only slower.")
    @click.option("--semantic", is_flag=True, help="Also rank by embeddings (needs the extra `semantic`).")
    @click.option("--model", metavar="MODEL", help="--semantic, with this Hugging Face name, folder or URL#MODEL.")
    @functools.wraps(command)
    def with_ranker(no_index: bool, semantic: bool, model: str | None, **options: Any) -> None:
        command(ranker=RankerOptions(not no_index, semantic or bool(model), model), **options)

    return with_ranker


def filter_options(command: Command) -> Command:
    """Add the filters to a command, which receives them as `keys` and `effects`."""
    by_source = click.option("--source", "keys", metavar="KEY", multiple=True, help="Only this source's endpoints.")
    by_effect = click.option(
        "--effect", "effects", type=click.Choice(EFFECTS), multiple=True, help="Only endpoints with this effect."
    )
    return by_source(by_effect(command))


def parse_json_object(context: click.Context, parameter: click.Parameter, text: str | None) -> dict[str, Any]:
    """The callback of an option that takes a JSON object: inline, `@FILE`, or `@-` for standard input."""
    if text is None:
        return {}
    try:
        if text.startswith("@"):
            with click.open_file(text[1:], encoding="utf-8-sig") as file:
                text = file.read()
        return msgspec.convert(decode_json(text), dict[str, Any])
    except ValueError as error:
        raise click.BadParameter(f"""{error}; give a JSON object such as '{{"id": 7}}'""") from error
