"""Everything that commands print. Text from catalogs, servers and users stays text."""

import re
import shutil
import sys
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from schemaplanner import EndpointSpec

# What a terminal would obey or hide: controls, line and direction overrides, invisible characters, lone surrogates.
_ACTIVE = r"\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ud800-\udfff\ufeff\U000e0000-\U000e007f"
_ACTIVE_IN_TEXT = re.compile(rf"[\x00-\x1f{_ACTIVE}]")
_ACTIVE_IN_JSON = re.compile(f"[{_ACTIVE}]")
_LINE_BREAKS = re.compile(r"[\t\r\n]+")
_COLOURS = {"error": "red", "warning": "yellow"}
_PROGRESS_DELAY = 0.5
_bar_shown = threading.Lock()  # work within work draws no second bar


def escape_control_characters(text: object) -> str:
    """One line in which every control character is spelled out."""
    return _ACTIVE_IN_TEXT.sub(lambda match: ascii(match[0])[1:-1], _LINE_BREAKS.sub(" ", str(text)))


def print_line(text: object = "", **options: Any) -> None:
    """Print one line. `options` are those of `click.secho`; styles show on a terminal only."""
    click.secho(escape_control_characters(text), **options)


def print_diagnostic(text: object, kind: str = "warning") -> None:
    """Print `kind: text` as one line on standard error."""
    start = "\r\x1b[K" if _bar_shown.locked() else ""  # takes the bar's line; the bar goes on below
    click.echo(
        f"{start}{click.style(f'{kind}:', fg=_COLOURS.get(kind), bold=True)} {escape_control_characters(text)}",
        err=True,
    )


def print_json(value: Any) -> None:
    """Print a result, or plain values, as JSON in UTF-8."""
    import json

    from schemaplanner.json_codec import mask_numbers, unmask_numbers
    from schemaplanner.model.results import to_json_value

    text = json.dumps(mask_numbers(to_json_value(value)), indent=2, ensure_ascii=False)
    click.echo(unmask_numbers(_ACTIVE_IN_JSON.sub(lambda match: json.dumps(match[0])[1:-1], text).encode()))


def format_headline(spec: EndpointSpec) -> str:
    return f"(deprecated) {spec.headline}" if spec.deprecated else spec.headline


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], *, right: Collection[str] = (), cut: bool = True
) -> None:
    """Print aligned columns, one line a row. On a terminal the last column is cut to fit; ids never are.

    Rich's own table would take longer to import than a search takes, and minutes to lay out a large catalog.
    """
    lines = [
        list(headers),
        *([f"{cell:,}" if type(cell) is int else escape_control_characters(cell) for cell in row] for row in rows),
    ]
    widths = [max(size for line in lines if (size := _width(line[n])) <= 80) for n in range(len(headers))]
    room = shutil.get_terminal_size().columns if cut and sys.stdout.isatty() else None
    texts = []
    for line in lines:
        cells = []
        for header, width, cell in zip(headers, widths, line, strict=True):
            padding = " " * (width - _width(cell))
            cells.append(padding + cell if header in right else cell + padding)
        start, last = "".join(f"{cell}  " for cell in cells[:-1]), cells[-1].rstrip()
        if room and _width(last) > (left := max(room - _width(start), 12)):
            from rich.cells import set_cell_size

            last = set_cell_size(last, left - 1) + "…"
        texts.append((start + last).rstrip())
    click.echo("\n".join([click.style(texts[0], bold=True), *texts[1:]]))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


@contextmanager
def show_progress(label: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Show a bar on standard error, if that is a terminal and the work turns out long.

    The block gets a function to call with each finished step, or share of a step.
    """
    if not sys.stderr.isatty() or _bar_shown.locked():
        yield lambda steps=1: None
        return
    done, finished = 0.0, threading.Event()

    def advance(steps: float = 1) -> None:
        nonlocal done
        done += steps

    def draw() -> None:
        if finished.wait(_PROGRESS_DELAY):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        with Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False
        ) as bar:
            task = bar.add_task(
                escape_control_characters(label), total=None
            )  # it pulses until there is progress to show
            while not finished.wait(0.1):
                bar.update(task, completed=done, total=total if done else None)

    painter = threading.Thread(target=draw, daemon=True)
    with _bar_shown:
        painter.start()
        try:
            yield advance
        finally:
            finished.set()
            painter.join()
