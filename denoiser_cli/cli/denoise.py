"""`denoiser denoise`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from denoiser_cli.atomic import atomic_write
from denoiser_cli.cli import console, options
from denoiser_cli.errors import UsageError

if TYPE_CHECKING:
    from denoiser_cli.batch.plan import Outcome

_SUMMARY = {
    "written": "denoised",
    "planned": "would be denoised",
    "skipped": "already done",
    "ignored": "passed over as earlier results",
    "failed": "failed",
}


def denoise(
    inputs: Annotated[list[Path], typer.Argument(readable=False, help="Pictures and folders of pictures.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            readable=False,
            show_default="NAME_denoised beside the input",
            help="A folder, or for one picture a file, whose extension picks the format.",
        ),
    ] = None,
    model: options.Model = "fast",
    strength: Annotated[float, typer.Option(help="0 returns the input, 1 the model's result.")] = 1.0,
    luminance: Annotated[float, typer.Option(help="Strength on brightness noise alone; lower keeps grain.")] = 1.0,
    colour: Annotated[float, typer.Option("--colour", "--color", help="Strength on colour noise alone.")] = 1.0,
    transfer: Annotated[str, typer.Option(help="What the values are: auto, display or linear (light).")] = "auto",
    crop: Annotated[
        str | None, typer.Option(metavar="LEFT,TOP,WIDTH,HEIGHT", help="Write only this part, to try settings.")
    ] = None,
    compare: Annotated[bool, typer.Option("--compare", help="Also write before and after side by side.")] = False,
    quality: Annotated[
        int | None, typer.Option(min=1, max=100, show_default="no lower than the input", help="For lossy formats.")
    ] = None,
    strip_metadata: Annotated[
        bool, typer.Option("--strip-metadata", help="Remove all metadata but colour and orientation.")
    ] = False,
    overwrite: options.Overwrite = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be done, and write no picture.")] = False,
    quiet: options.Quiet = False,
    json: Annotated[Path | None, typer.Option(help="Write each file's outcome here; - for standard output.")] = None,
    max_megapixels: Annotated[float, typer.Option(min=0, help="Refuse larger pictures.")] = 1200,
    max_pages: Annotated[int, typer.Option(min=1, help="Refuse longer stacks.")] = 100_000,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    tile: options.Tile = None,
    ensemble: options.Ensemble = False,
    overlap: options.Overlap = False,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Spread the files over this Dask scheduler's workers.")
    ] = None,
) -> None:
    """Denoise pictures and folders, keeping format, depth, alpha and metadata."""
    from contextlib import closing

    from denoiser_cli.batch import summary
    from denoiser_cli.batch.cluster import run_on_cluster
    from denoiser_cli.batch.crop import Crop
    from denoiser_cli.batch.local import run_locally
    from denoiser_cli.batch.plan import make_plan
    from denoiser_cli.batch.settings import Settings
    from denoiser_cli.images import Limits
    from denoiser_cli.images.sniff import is_picture

    settings = Settings(
        model=model,
        device=device,
        precision=precision,
        tile=tile,
        ensemble=ensemble,
        overlap=overlap,
        strength=strength,
        luminance=luminance,
        colour=colour,
        transfer=transfer,
        quality=quality,
        strip_metadata=strip_metadata,
        crop=None if crop is None else Crop.parse(crop),
        overwrite=overwrite,
        dry_run=dry_run,
        limits=Limits(max_megapixels, max_pages),
    )
    if json and (is_picture(json) or json.resolve() == Path(model).resolve()):
        raise UsageError(f"{json}: --json names the file for the summary, which must not be a picture or the model")
    json_to_stdout = json == Path("-")
    console.silence_libraries()
    plan = make_plan(inputs, output, compare)
    outcomes = list(plan.settled)
    with console.progress_bar("Denoising", len(plan.jobs), quiet or dry_run) as advance:
        if cluster and not dry_run:
            running = run_on_cluster(cluster, plan.jobs, settings, advance)
        else:
            running = run_locally(plan.jobs, settings, advance)
        with closing(running):
            for outcome in running:
                outcomes.append(outcome)
                if not quiet:
                    _report(outcome, with_result=not json_to_stdout)

    failures = [outcome for outcome in outcomes if outcome.status == "failed"]
    for failure in sorted(failures, key=lambda outcome: outcome.source):
        console.message(f"denoiser: {failure.error}")
    if len(outcomes) > 1 and not quiet:
        counts = summary.count(outcomes)
        console.message(", ".join(f"{number} {_SUMMARY[status]}" for status, number in counts.items() if number))
    if json_to_stdout:
        console.document(summary.to_json(outcomes, settings))
    elif json:
        with atomic_write(json) as partial:
            partial.write_text(summary.to_json(outcomes, settings) + "\n", encoding="utf-8")
    if failures:
        raise typer.Exit(1)


def _report(outcome: "Outcome", with_result: bool) -> None:
    for note in outcome.notes:
        console.message(f"{outcome.target}: {note}")
    if with_result and outcome.status != "failed":
        remark = "" if outcome.status == "written" else f" ({_SUMMARY[outcome.status]})"
        console.result(f"{outcome.source} -> {outcome.target}{remark}")
