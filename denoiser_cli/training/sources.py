"""The files of a training set: finding them, holding some back, and reading them for the network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from denoiser_cli.engine.levels import choose_levels
from denoiser_cli.errors import DenoiserError
from denoiser_cli.images import find_pictures, read_picture, read_size
from denoiser_cli.images.pairs import match_pairs, pair_folders

FEW_FILES = 20  # a smaller set holds back a strip of every picture instead of whole files
STRIP = 1 / 8
MOST_HELD_BACK = 32


@dataclass(frozen=True)
class Source:
    clean: Path
    noisy: Path | None
    pixels: int
    part: Literal["whole", "top", "strip"] = "whole"

    def read(self) -> list[np.ndarray]:
        """Planes of H x W x C, as uint8 or as float16 in 0..1. A pair has its noisy channels after its clean ones."""
        halves = [read_picture(path).planes() for path in (self.clean, self.noisy) if path]
        if [plane.shape[:2] for plane in halves[0]] != [plane.shape[:2] for plane in halves[-1]]:
            raise DenoiserError(f"{self.noisy}: its pages or channels differ from those of {self.clean}")
        if any(half[0].dtype != np.uint8 for half in halves):
            shared = halves[0][0].dtype == halves[-1][0].dtype  # then as `denoise` would map the noisy half
            levels = [choose_levels(halves[-1] if shared else half) for half in halves]
            halves = [
                [mapping.encode(plane).astype(np.float16) for plane in half]
                for mapping, half in zip(levels, halves, strict=True)
            ]
        return [self._cut(np.concatenate(np.broadcast_arrays(*planes), 2)) for planes in zip(*halves, strict=True)]

    def _cut(self, plane: np.ndarray) -> np.ndarray:
        rows = int(len(plane) * STRIP)
        if self.part == "whole" or not rows:
            return plane
        return plane[:-rows] if self.part == "top" else plane[-rows:]


def find_sources(paths: Sequence[Path], halves: tuple[Path, Path] | None = None) -> list[Source]:
    """Clean pictures and folders of them, folders of pairs, or the noisy and the clean folder in `halves`."""
    files: list[tuple[Path, Path | None]] = (
        [(pair.clean, pair.noisy) for pair in match_pairs(*halves)] if halves else []
    )
    for path in paths:
        if folders := pair_folders(path):
            files += [(pair.clean, pair.noisy) for pair in match_pairs(*folders)]
        elif found := find_pictures(path) if path.is_dir() else [path]:
            files += [(picture, None) for picture in found]
        else:
            raise DenoiserError(f"{path}: no pictures found")
    if len({noisy is None for _, noisy in files}) > 1:
        raise DenoiserError(f"{', '.join(map(str, paths))}: give either pairs or clean pictures, not both")
    return [Source(clean, noisy, int(np.prod(read_size(clean)))) for clean, noisy in files]


def split(sources: Sequence[Source], share: float) -> tuple[list[Source], list[Source]]:
    """What to train on and what to validate on: the same for every seed, so that runs can be compared."""
    if len(sources) < FEW_FILES:
        return [replace(one, part="top") for one in sources], [replace(one, part="strip") for one in sources]
    shuffled = [sources[index] for index in np.random.default_rng(0).permutation(len(sources))]
    held = min(max(round(share * len(sources)), 2), MOST_HELD_BACK)
    return shuffled[held:], shuffled[:held]


def shards(sources: Sequence[Source], most_pixels: int) -> list[list[Source]]:
    """Groups of about equal size that each fit in memory."""
    count = min(-(-sum(source.pixels for source in sources) // most_pixels), len(sources))
    return [list(sources[start::count]) for start in range(count)]
