"""Running a model on a noisy picture, against the clock, to get what `denoise` would write."""

import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from denoiser_cli.api import Denoiser
from denoiser_cli.engine.levels import Levels
from denoiser_cli.images import Picture, read_picture, write_picture
from denoiser_cli.images.lossless import LOSSLESS_FORMATS

WARM_UP = slice(0, 256)


class Unclamped(Levels):
    """Shows the network unrounded noise just as it was drawn, below 0 and above 1 too."""

    def encode(self, stored: np.ndarray) -> np.ndarray:
        return stored


class TimedModel:
    def __init__(self, denoiser: Denoiser) -> None:
        self.denoiser = denoiser
        self._warm: set[np.dtype] = set()  # a backend may compile anew for each type

    def run(self, noisy: Picture, unrounded: bool) -> tuple[Picture, float]:
        """The result and the seconds that it took, without loading the model or coding a file."""
        if (dtype := noisy.pages[0].pixels.dtype) not in self._warm:
            self._denoise(replace(noisy, pages=noisy.pages[:1]).cropped(WARM_UP, WARM_UP), unrounded)
            self._warm.add(dtype)
        start = time.perf_counter()
        result = self._denoise(noisy, unrounded)
        seconds = time.perf_counter() - start
        return _as_written(result), seconds

    def _denoise(self, noisy: Picture, unrounded: bool) -> Picture:
        if not unrounded:
            return self.denoiser.picture(noisy)
        mapping = Unclamped(0, 1, strength=self.denoiser.strength)
        return noisy.with_planes([self.denoiser.engine.run(plane, mapping) for plane in noisy.planes()])


def _as_written(result: Picture) -> Picture:
    """With the loss of the format's encoder. A raw file's result is written without loss."""
    if result.format in (*LOSSLESS_FORMATS, "raw"):
        return result
    with TemporaryDirectory() as scratch:
        write_picture(result, Path(scratch, "result"), result.format)
        return read_picture(Path(scratch, "result"))
