"""Writing a file so that it is either whole or absent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from denoiser_cli.errors import DenoiserError


@contextmanager
def atomic_write(target: Path) -> Iterator[Path]:
    """Yield a hidden path to write to, and move it to `target` when the block ends without an error."""
    partial = usual = _usual_partial(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.touch(exist_ok=False)
        except FileExistsError:  # a killed run's, or that of another run at work: two must not write into one file
            partial = usual.with_name(usual.name + os.urandom(4).hex())
        yield partial
        partial.replace(target)
    except OSError as error:
        raise DenoiserError(f"{target}: cannot write: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()
        if partial != usual:
            discard_partial(target)


def discard_partial(target: Path) -> None:
    """Remove whatever killed runs left while they wrote `target`."""
    usual = _usual_partial(target)
    with suppress(OSError):
        for leftover in usual.parent.glob(f"{usual.name}*") if usual.exists() else ():
            leftover.unlink()


def _usual_partial(target: Path) -> Path:
    return target.with_name(f".denoiser-{sha256(os.fsencode(target.name)).hexdigest()[:16]}.part")
