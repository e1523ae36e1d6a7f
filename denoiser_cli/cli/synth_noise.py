"""`denoiser synth-noise`."""

from pathlib import Path
from typing import Annotated

import typer

from denoiser_cli.cli import console, options
from denoiser_cli.errors import UsageError
from denoiser_cli.noise.form import NoiseForm
from denoiser_cli.noise.spec import KINDS, parse_noise


def synth_noise(
    inputs: Annotated[list[Path], typer.Argument(readable=False, help="Clean pictures and folders of them.")],
    noise: Annotated[
        list[str], typer.Option(help=f"KIND:LEVEL or KIND:LOW-HIGH, chained with +. Kinds: {', '.join(KINDS)}.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", show_default="NAME_noisy beside the input", help="A folder, or one file."),
    ] = None,
    seed: options.Seed = 0,
    pairs: Annotated[bool, typer.Option("--pairs", help="Write noisy/ and clean/, for train and eval.")] = False,
    noise_form: options.NoiseForm = NoiseForm.STORED,
    json: Annotated[Path | None, typer.Option(help="List the drawn levels here; - for standard output.")] = None,
    overwrite: options.Overwrite = False,
    quiet: options.Quiet = False,
) -> None:
    """Write copies of clean pictures with seeded noise, without lossy compression."""
    if len(noise) > 1:
        raise UsageError(f"give one --noise; to apply several in turn, write {'+'.join(noise)}")
    parsed = parse_noise(noise[0])

    from contextlib import closing

    from denoiser_cli.cli import records
    from denoiser_cli.noise.files import Request, plan_noise, run_jobs, to_json

    console.silence_libraries()
    request = Request(parsed, seed, noise_form)
    plan = plan_noise(inputs, output, noise_form, pairs)
    stamp = request.stamp(plan.jobs).decode()
    if json:
        pictures = [path for job in plan.jobs for path in (job.source, *job.outputs)]
        records.check_targets([json], pictures, stamp, overwrite)
    done = [(outcome, "") for outcome in plan.settled]
    with (
        console.progress_bar("Adding noise", len(plan.jobs), quiet) as advance,
        closing(run_jobs(plan.jobs, request, overwrite)) as running,
    ):
        for outcome, drawn in running:
            done.append((outcome, drawn))
            advance(1)
            for note in [] if quiet else outcome.notes:
                console.message(f"{outcome.target}: {note}")
            if drawn and not quiet and json != records.STANDARD_OUTPUT:
                remark = ", already done" if outcome.status == "skipped" else ""
                console.result(f"{outcome.source} -> {outcome.target} ({drawn}{remark})")
    for outcome, _ in done:
        if outcome.error:
            console.message(f"denoiser: {outcome.error}")
        elif outcome.status == "ignored" and not quiet:
            console.message(f"{outcome.source}: passed over, since this program wrote it")
    if json:
        records.deliver(to_json(done, request, stamp), json)
    if any(outcome.error for outcome, _ in done):
        raise typer.Exit(1)
