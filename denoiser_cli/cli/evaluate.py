"""`denoiser eval`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from denoiser_cli.cli import console, options
from denoiser_cli.errors import UsageError
from denoiser_cli.evaluation.protocol import Channels, Protocol, SsimWindow
from denoiser_cli.noise.form import NoiseForm
from denoiser_cli.noise.spec import parse_noise

if TYPE_CHECKING:
    from denoiser_cli.evaluation.tables import Summary

UNLIMITED_WIDTH = 10_000


def _option(panel: str, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, **more)


def evaluate(
    source: Annotated[Path | None, typer.Argument(help="Clean pictures, or a folder of pairs.")] = None,
    noise: Annotated[list[str] | None, typer.Option(help="A case of noise, such as gaussian:25; repeatable.")] = None,
    model: Annotated[
        list[str] | None, typer.Option("--model", "-m", show_default="fast", help="A model or checkpoint; repeatable.")
    ] = None,
    results: Annotated[list[Path] | None, typer.Option(help="A folder of another tool's results; repeatable.")] = None,
    noisy: Annotated[Path | None, typer.Option(help="The noisy halves of pairs.")] = None,
    clean: Annotated[Path | None, typer.Option(help="The clean halves of pairs.")] = None,
    seed: options.Seed = 0,
    noise_form: options.NoiseForm = NoiseForm.STORED,
    grey: Annotated[bool, _option("Protocol", "Make the pictures grey first.", "--grey", "--gray")] = False,
    border: Annotated[int, _option("Protocol", "Pixels to leave out on each side.", min=0)] = 0,
    channels: Annotated[Channels, _option("Protocol", "Score all channels, or luma alone.")] = Channels.ALL,
    ssim_window: Annotated[SsimWindow, _option("Protocol", "7x7 uniform or 11x11 Gaussian.")] = SsimWindow.UNIFORM,
    data_range: Annotated[float | None, _option("Protocol", "The peak value.", show_default="the type's")] = None,
    ciede2000: Annotated[bool, _option("Protocol", "Also measure the mean colour error.", "--ciede2000")] = False,
    min_psnr: Annotated[float | None, _option("Gate", "Fail if any model's mean on any case is lower.")] = None,
    min_ssim: Annotated[float | None, _option("Gate", "The same for SSIM.")] = None,
    baseline: Annotated[Path | None, _option("Gate", "Fail if a picture is worse than in this --json file.")] = None,
    tolerance: Annotated[float, _option("Gate", "How many dB below its baseline a picture may be.", min=0)] = 0.05,
    ssim_tolerance: Annotated[float, _option("Gate", "The same for SSIM.", min=0)] = 0.002,
    per_picture: Annotated[bool, _option("Output", "Also print a row for each picture.", "--per-picture")] = False,
    json: Annotated[Path | None, _option("Output", "Write all scores and settings; - for standard output.")] = None,
    csv: Annotated[Path | None, _option("Output", "Write a row for each picture.")] = None,
    markdown: Annotated[Path | None, _option("Output", "Write the table and the protocol.")] = None,
    report: Annotated[Path | None, _option("Output", "Write an HTML page that shows the worst pictures.")] = None,
    report_pictures: Annotated[int, _option("Output", "How many pictures the report shows.", min=0)] = 24,
    overwrite: options.Overwrite = False,
    quiet: options.Quiet = False,
    strength: Annotated[float, typer.Option(help="As for denoise.")] = 1.0,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    tile: options.Tile = None,
    ensemble: options.Ensemble = False,
    overlap: options.Overlap = False,
) -> None:
    """Score models on clean pictures with seeded noise, or on pairs, and fail below a threshold."""
    from denoiser_cli.api import Denoiser
    from denoiser_cli.cli import records
    from denoiser_cli.evaluation import gate, tables
    from denoiser_cli.evaluation.dataset import find_items
    from denoiser_cli.evaluation.run import Evaluation
    from denoiser_cli.evaluation.scores import to_json
    from denoiser_cli.images.pairs import pair_folders

    if bool(source) == bool(clean) or (source and noisy):
        raise UsageError("give a folder or picture to score, or else --noisy and --clean")
    if data_range is not None and not 0 < data_range < math.inf:
        raise UsageError(f"--data-range must be above 0, not {data_range:g}")
    if baseline and json and baseline.resolve() == json.resolve() and not overwrite:
        raise UsageError(f"{json}: is the baseline; name another file for --json, or add --overwrite to renew it")
    noises = [parse_noise(text) for text in noise or []]
    console.silence_libraries()
    if source:
        noisy, clean = pair_folders(source) or (None, source)
    assert clean
    items = find_items(clean, noisy, results or [])
    denoisers = {
        name: Denoiser(
            name, strength=strength, device=device, precision=precision, tile=tile, ensemble=ensemble, overlap=overlap
        )
        for name in model or ([] if results else ["fast"])
    }
    protocol = Protocol(seed, noise_form, grey, border, channels, ssim_window, data_range)
    evaluation = Evaluation(items, denoisers, noises, protocol, ciede2000, report_pictures if report else 0)
    scores = evaluation.scores
    earlier = gate.Baseline.load(baseline, protocol, scores, [item.name for item in items]) if baseline else None
    targets = [target for target in (json, csv, markdown, report) if target]
    inputs = [*map(Path, denoisers), *(path for item in items for path in item.files)]
    records.check_targets(targets, inputs, scores.stamp, overwrite)

    with console.progress_bar("Scoring", len(items), quiet) as advance:
        for item in items:
            evaluation.score(item)
            advance(1)
    scores.misses += gate.threshold_misses(scores, min_psnr, min_ssim)
    scores.misses += earlier.misses(scores, tolerance, ssim_tolerance) if earlier else []

    if not quiet and records.STANDARD_OUTPUT not in targets:
        if per_picture:
            _print_table(tables.summary(scores, per_picture=True))
        _print_table(tables.summary(scores))
        console.document("\n".join(f"{topic}: {text}" for topic, text in scores.protocol_text.items()))
    for line in scores.failures + scores.misses:
        console.message(f"denoiser: {line}")
    for target, render in ((json, to_json), (csv, tables.to_csv), (markdown, tables.to_markdown)):
        if target:
            records.deliver(render(scores), target)
    if report:
        from denoiser_cli.evaluation.report import to_html

        records.deliver(to_html(scores, evaluation.crops), report)
    if not scores.passed:
        raise typer.Exit(1)


def _print_table(summary: "Summary") -> None:
    """At its own width, since fitting it to a narrow terminal would cut numbers short."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from denoiser_cli.evaluation.tables import TEXT_COLUMNS

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, title in enumerate(summary.header):
        table.add_column(title.replace(" ", "\n"), justify="left" if index < TEXT_COLUMNS else "right")
    for row in summary.rows:
        table.add_row(*(cell if cell.isprintable() else ascii(cell) for cell in row))
    screen = Console(width=UNLIMITED_WIDTH, markup=False, highlight=False, emoji=False)
    with screen.capture() as captured:
        screen.print(table)
    console.document(captured.get())
