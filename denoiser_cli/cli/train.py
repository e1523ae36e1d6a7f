"""`denoiser train`."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated, Any

import typer

from denoiser_cli.cli import console, options
from denoiser_cli.settings import require

if TYPE_CHECKING:
    from denoiser_cli.training.loop import Status

SECONDS_BETWEEN_LINES = 30  # when standard error is no terminal


def train(
    output: Annotated[Path, typer.Option("--output", "-o", help="The checkpoint to write.", show_default=False)],
    paths: Annotated[list[Path] | None, typer.Argument(help="Clean pictures, or folders of them or of pairs.")] = None,
    noisy: Annotated[Path | None, typer.Option(help="The noisy halves of pairs; goes with --clean.")] = None,
    clean: Annotated[Path | None, typer.Option(help="The other halves: clean, or a second noisy capture.")] = None,
    model: Annotated[str | None, typer.Option("--model", "-m", help="The architecture.", show_default="fast")] = None,
    preset: Annotated[str | None, typer.Option(help="A named size or ablation of it.")] = None,
    init: Annotated[str | None, typer.Option(help="Start from this shipped model or checkpoint.")] = None,
    noise: Annotated[
        list[str] | None, typer.Option(help="Noise for clean pictures; repeat to mix.", show_default="the model's mix")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Stop after this many steps.")] = None,
    minutes: Annotated[float | None, typer.Option(min=0.01, help="Stop after this long.", show_default="60")] = None,
    recipe: Annotated[str | None, typer.Option(help="A shipped recipe's name, or a TOML file.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Set a field of the recipe or the network.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Seed of weights and samples.", show_default="0")] = None,
    device: options.Device = "auto",
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run that wrote this output.")] = False,
    overwrite: options.Overwrite = False,
    quiet: options.Quiet = False,
) -> None:
    """Train a model on clean pictures with added noise, or on pairs."""
    from denoiser_cli.models.registry import ARCHITECTURES
    from denoiser_cli.noise.spec import parse_noise
    from denoiser_cli.training.recipe import parse_assignment
    from denoiser_cli.training.sources import find_sources

    require(bool(noisy) == bool(clean), "--noisy and --clean go together")
    require(paths or noisy, "give pictures to train on, or --noisy and --clean")
    if model and model.lower() not in ARCHITECTURES and Path(model).is_file() and not init:
        model, init = None, model
    mix = [{"noise": str(parse_noise(text))} for text in noise] if noise else None
    flags = {"model": model and model.lower(), "preset": preset, "mix": mix}
    numbers = {"steps": steps, "minutes": minutes, "seed": seed}
    settings: dict[str, Any] = dict(map(parse_assignment, assignments or []))
    settings |= {key: value for key, value in (flags | numbers).items() if value is not None}
    console.silence_libraries()
    sources = find_sources(paths or [], (noisy, clean) if noisy and clean else None)
    require(not (noise and sources[0].noisy), "--noise is for clean pictures; pairs bring their own")

    from denoiser_cli.training import loop
    from denoiser_cli.training.plan import Request, plan
    from denoiser_cli.training.record import log_path

    with loop.joined(device) as chosen:
        run = plan(Request(output, settings, recipe, init, resume, overwrite), len(sources), chosen)
        quiet = quiet or loop.rank() > 0
        if not quiet:
            size = sum(parameter.numel() for parameter in run.network.parameters())
            data = f"{len(sources)} {'pairs' if sources[0].noisy else 'pictures'}"
            start = f", from step {run.record.step}" if run.resumed else ""
            console.message(f"Training {run.recipe.model} ({size:,} parameters) on {data}, on {chosen}{start}")
        with _stop_on_signal() as stop, _live_status(quiet) as report:
            finished = loop.train(run, sources, chosen, report, stop)
    record = run.record
    if not finished:
        console.message(f"denoiser: stopped at step {record.step}; add --resume to go on")
        raise typer.Exit(130)
    if not quiet:
        console.result(
            f"{output}: {record.best_psnr:.2f} dB on held-back samples at step {record.best_step} of {record.step} "
            f"(starting model {record.start_psnr:.2f}, noisy input {record.input_psnr:.2f}); log in {log_path(output)}"
        )


@contextmanager
def _stop_on_signal() -> Iterator[Event]:
    """Ctrl-C or a polite kill lets the step finish and the state be saved. A second one acts at once."""
    stop = Event()
    earlier = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def put_back() -> None:
        for number, handler in earlier.items():
            signal.signal(number, handler)

    def handle(*_: object) -> None:
        stop.set()
        put_back()

    for number in earlier:
        signal.signal(number, handle)
    try:
        yield stop
    finally:
        put_back()


@contextmanager
def _live_status(quiet: bool) -> Iterator[Callable[["Status"], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    terminal = Console(stderr=True)
    hidden = quiet or not terminal.is_terminal
    printed_at = -float("inf")
    with Progress(BarColumn(15), TextColumn("{task.description}"), console=terminal, disable=hidden) as bar:
        task = bar.add_task("loading pictures", total=1)

        def report(status: "Status") -> None:
            nonlocal printed_at
            line = _describe(status)
            bar.update(task, completed=status.progress, description=line)
            if hidden and not quiet and (time.monotonic() - printed_at > SECONDS_BETWEEN_LINES or status.progress == 1):
                console.message(line)
                printed_at = time.monotonic()

        yield report


def _describe(status: "Status") -> str:
    record = status.record
    psnr = next((row["validation_psnr"] for row in reversed(record.log) if "validation_psnr" in row), 0)
    left = timedelta(seconds=round(status.seconds_left)) if record.step > 1 else "?"
    return (
        f"step {record.step}  loss {status.loss:.4g}  {psnr:.2f} dB (start {record.start_psnr:.2f})  "
        f"{status.steps_per_second:.1f} steps/s  {left} left"
    )
