"""The `denoiser` program. Command modules import the library inside their function, to keep `--help` quick."""

import sys
from typing import Annotated

import typer

from denoiser_cli import __version__
from denoiser_cli.cli import console
from denoiser_cli.cli.denoise import denoise
from denoiser_cli.cli.evaluate import evaluate
from denoiser_cli.cli.models import models
from denoiser_cli.cli.synth_noise import synth_noise
from denoiser_cli.cli.train import train
from denoiser_cli.errors import DenoiserError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(denoise)
app.command()(synth_noise)
app.command("eval")(evaluate)
app.command()(train)
app.command()(models)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"denoiser {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Remove noise from pictures, and keep everything else."""


def main() -> None:
    try:
        app(prog_name="denoiser")
    except DenoiserError as error:
        console.message(f"denoiser: {error}")
        sys.exit(error.exit_status)
    except OSError as error:  # a path that cannot even be looked at: no permission, or too long a name
        console.message(f"denoiser: {error.filename}: {error.strerror}" if error.filename else f"denoiser: {error}")
        sys.exit(1)
