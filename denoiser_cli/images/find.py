"""Finding the pictures in a folder."""

import os
from collections.abc import Callable
from pathlib import Path

from denoiser_cli.errors import DenoiserError
from denoiser_cli.images.sniff import is_picture


def find_pictures(folder: Path, on_error: Callable[[Path, DenoiserError], None] | None = None) -> list[Path]:
    """Every file under `folder` that is named like a picture or starts like one, sorted, without hidden ones.

    Links are followed, and each folder is visited once. One that cannot be listed raises, or goes to `on_error`.
    """
    found: list[Path] = []
    visited = set(folder.resolve().parents)  # a link that leads back up must not bring in the folder's neighbours
    pending = [folder]
    while pending:
        current = pending.pop()
        if current.resolve() in visited:
            continue
        visited.add(current.resolve())
        try:
            entries = sorted(os.scandir(current), key=lambda entry: entry.name)
        except OSError as error:
            failure = DenoiserError(f"{current}: cannot list: {error.strerror}")
            if on_error is None:
                raise failure from error
            on_error(current, failure)
            continue
        for entry in entries:
            if entry.name.startswith("."):
                continue
            path = current / entry.name
            if os.path.isdir(path):  # noqa: PTH112 (unlike Path.is_dir, this never raises)
                # Links wait until last, so that a folder is mirrored under its real name where it has one.
                pending.insert(0 if entry.is_symlink() else len(pending), path)
            elif is_picture(path):
                found.append(path)
    return sorted(found)
