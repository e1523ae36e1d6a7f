"""Results go to standard output; progress and messages to standard error. Users' text is never read as markup."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO


def result(text: str) -> None:
    _write(sys.stdout, text)


def message(text: str) -> None:
    _write(sys.stderr, text)


def _write(stream: TextIO, text: str) -> None:
    """A name that the stream cannot encode is shown with escapes, and does not stop the run."""
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


@contextmanager
def progress_bar(label: str, total: float, quiet: bool = False) -> Iterator[Callable[[float], None]]:
    """Yield a function that moves the bar on, from any thread. There is a bar only on a terminal."""
    if quiet or not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)


def silence_libraries() -> None:
    """Codecs log and warn about oddities in files that they still read; what matters reaches us as an error."""
    import logging
    import warnings

    logging.disable()
    warnings.filterwarnings("ignore", module="PIL|tifffile|imagecodecs|distributed")
