"""The `denoiser` program. Command modules import the library inside their function, to keep `--help` quick."""

import sys
from typing import Annotated

import typer

from denoiser_cli import __version__
from denoiser_cli.cli.denoise import denoise
from denoiser_cli.errors import DenoiserError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(denoise)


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
        print(f"denoiser: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
