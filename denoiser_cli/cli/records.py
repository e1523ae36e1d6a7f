"""Scores and other text that go to a file of the user's choice, without replacing anything else."""

from collections.abc import Iterable
from pathlib import Path

from denoiser_cli.atomic import atomic_write
from denoiser_cli.cli import console
from denoiser_cli.errors import DenoiserError, UsageError
from denoiser_cli.images.stamp import read_stamp

STANDARD_OUTPUT = Path("-")


def check_targets(targets: list[Path], protected: Iterable[Path], stamp: str, overwrite: bool) -> None:
    """Before any work: a file is replaced unasked only if it is empty or the same request wrote it."""
    places = {target.resolve() for target in targets}
    if len(places) < len(targets):
        raise UsageError("two outputs name the same file")
    for path in protected if targets else ():
        if path.resolve() in places:
            raise UsageError(f"{path}: is a picture or model of this run; name another file for the output")
    for target in targets:
        if target == STANDARD_OUTPUT or not target.exists():
            continue
        if not target.is_file():
            raise UsageError(f"{target}: is not a plain file; name one, or - for standard output")
        if not overwrite and target.stat().st_size and read_stamp(target) != stamp.encode():
            raise DenoiserError(f"{target}: exists and is from other inputs or settings; --overwrite replaces it")


def deliver(text: str, target: Path) -> None:
    """A file name in the text that is not valid Unicode is written with escapes."""
    if target == STANDARD_OUTPUT:
        console.document(text.replace("\r\n", "\n").removesuffix("\n"))
        return
    with atomic_write(target) as partial:
        partial.write_bytes(text.encode(errors="backslashreplace"))
