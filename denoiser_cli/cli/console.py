"""Results go to standard output; progress and messages to standard error. Users' text is never read as markup."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

_ESCAPES = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}  # a file's name may hold them


def result(line: str) -> None:
    _write(sys.stdout, line.translate(_ESCAPES))


def message(line: str) -> None:
    _write(sys.stderr, line.translate(_ESCAPES))


def document(text: str) -> None:
    """A table or a record, whose maker has already escaped what users wrote."""
    _write(sys.stdout, text)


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
