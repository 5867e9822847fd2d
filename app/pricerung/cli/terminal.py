"""Tables on standard output, and progress and warnings on standard error."""

import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from pricerung.progress import Progress

if isinstance(sys.stdout, io.TextIOWrapper):
    sys.stdout.reconfigure(errors="replace")  # A Windows pipe cannot take every sign or name.

# Names come from users' files: they are never markup.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)


def printable(text: str) -> str:
    """Without the control characters by which a name in a file could steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def say(text: str, style: str = "") -> None:
    out.print(printable(text), style=style, soft_wrap=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        err.print(Text.assemble(("Warning: ", "yellow"), printable(warning)))


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[str]], figures: Sequence[str] = ()
) -> None:
    """The columns named in `figures` are set to the right, and never wrapped."""
    columns = [
        Column(header, justify="right", no_wrap=True)
        if header in figures
        else Column(header, overflow="fold")
        for header in headers
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    if out.is_terminal:
        out.print(table)
        return
    # A pipe or a file has no width to fit, and whole lines are easier to search.
    for line in out.render_lines(table, out.options.update_width(1000), pad=False):
        say("".join(segment.text for segment in line).rstrip())


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal, and a line if numba has to compile."""
    bar = progress.Progress(
        progress.SpinnerColumn(),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=err,
        transient=True,
        disable=not err.is_terminal,
    )
    with bar:
        task = bar.add_task("Starting", total=1)
        with _compile_notice():
            yield lambda share, step: bar.update(task, completed=share, description=printable(step))


@contextmanager
def _compile_notice() -> Iterator[None]:
    from numba.core import event

    class Notice(event.Listener):
        said = False

        def on_start(self, event: object) -> None:
            if not self.said:
                self.said = True
                err.print("Compiling the numerical code. That takes up to a minute, and only once.")

        def on_end(self, event: object) -> None:
            pass

    # numba sends this event only when its cache has no compiled copy.
    with event.install_listener("numba:compile", Notice()):
        yield
