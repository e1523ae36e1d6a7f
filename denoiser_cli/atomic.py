"""Writing a file so that it is either whole or absent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from denoiser_cli.errors import DenoiserError


@contextmanager
def atomic_write(target: Path) -> Iterator[Path]:
    """Yield a hidden path to write to, and move it to `target` when the block ends without an error.

    The hidden name depends on the target's alone, so what a killed run leaves is reused and removed by the next.
    """
    partial = target.with_name(f".denoiser-{sha256(os.fsencode(target.name)).hexdigest()[:16]}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(target)
    except OSError as error:
        raise DenoiserError(f"{target}: cannot write: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()
