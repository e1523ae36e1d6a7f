"""Writing a file so that it is either whole or absent."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from denoiser_cli.errors import DenoiserError


@contextmanager
def atomic_write(target: Path) -> Iterator[Path]:
    """Yield a hidden path to write to, and move it to `target` when the block ends without an error."""
    workspace = _workspace(target)
    try:
        workspace.mkdir(parents=True, exist_ok=True)
        partial = workspace / os.urandom(8).hex()  # two runs at once must not write into one file
        yield partial
        partial.replace(target)
    except OSError as error:
        raise DenoiserError(f"{target}: cannot write: {error.strerror or error}") from error
    finally:
        discard_partial(target)


def discard_partial(target: Path) -> None:
    """Remove whatever a killed run left while it wrote `target`."""
    shutil.rmtree(_workspace(target), ignore_errors=True)


def _workspace(target: Path) -> Path:
    return target.with_name(f".denoiser-{sha256(os.fsencode(target.name)).hexdigest()[:16]}.part")
