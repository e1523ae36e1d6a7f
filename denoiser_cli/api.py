"""The Python interface, which the commands use too."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import get_args

import numpy as np

from denoiser_cli.engine.engine import Engine, EngineSettings
from denoiser_cli.engine.highlights import blend_highlights, highlight_levels
from denoiser_cli.engine.levels import Levels, choose_levels
from denoiser_cli.engine.local_mean import restore_local_mean
from denoiser_cli.engine.strength import Strength
from denoiser_cli.errors import UsageError, unknown
from denoiser_cli.images import Picture, read_picture, write_picture
from denoiser_cli.images.picture import Transfer

Progress = Callable[[int], None]


class Denoiser:
    """A loaded model with its settings. Make one and call it often, from any thread."""

    def __init__(
        self,
        model: str | PathLike[str] = "fast",
        *,
        strength: float = 1.0,
        luminance: float = 1.0,
        colour: float = 1.0,
        transfer: str = "auto",
        device: str = "auto",
        precision: str = "auto",
        tile: int | None = None,
        ensemble: bool = False,
        overlap: bool = False,
    ) -> None:
        if transfer not in get_args(Transfer):
            raise unknown("transfer", transfer, get_args(Transfer))
        self.transfer = transfer
        self.strength = Strength(strength, luminance, colour)
        self.engine = Engine(EngineSettings(fspath(model), device, precision, tile, ensemble, overlap))

    def __call__(self, array: np.ndarray) -> np.ndarray:
        """Denoise H x W, or H x W x C with C from 1 to 4 (the last of 2 or 4 is alpha), into a new array like it."""
        array = np.asarray(array)
        if array.ndim not in (2, 3) or not array.size or np.atleast_3d(array).shape[2] > 4:
            raise UsageError(f"expected an array of H x W, or H x W x C with 1 to 4 channels, not {array.shape}")
        if array.dtype.kind not in "uif":
            raise UsageError(f"expected an array of integers or floats, not {array.dtype}")
        native = array.astype(array.dtype.newbyteorder("="), copy=False)
        result = self.picture(Picture.from_array(native)).pages[0].samples()
        return result.reshape(array.shape).astype(array.dtype, copy=False)

    def file(self, source: str | PathLike[str], target: str | PathLike[str], *, overwrite: bool = False) -> list[str]:
        """Denoise one file into another, whose extension picks the format. Returns notes on what could not be kept."""
        source, target = Path(source), Path(target)
        picture = read_picture(source)
        if target.exists() and target.samefile(source):
            raise UsageError(f"{target}: is the input, which is never replaced")
        if target.exists() and not overwrite:
            raise UsageError(f"{target}: exists; pass overwrite=True to replace it")
        return write_picture(self.picture(picture), target)

    def picture(self, picture: Picture, progress: Progress | None = None, whole: Picture | None = None) -> Picture:
        """What `denoise` writes for this picture. If it is a crop, `whole` gives the scaling of the uncropped one.

        `progress` is told how many pixels of `picture.planes()` have just been finished.
        """
        levels = picture_levels(whole or picture, self.transfer)
        planes = [self._plane(*pair, progress) for pair in zip(picture.planes(), levels, strict=True)]
        linear = any(mapping.linear for mapping in levels)
        return replace(picture.with_planes(planes), transfer="linear" if linear else "display")

    def _plane(self, stored: np.ndarray, levels: Levels, progress: Progress | None) -> np.ndarray:
        if not self.strength.changes(stored.shape[2]):
            return stored.copy()
        levels = replace(levels, strength=self.strength)
        ordinary = stored.dtype == np.uint8 and levels == Levels(0, 255, 255)
        result = self.engine.run(stored, None if ordinary else levels, progress)
        if levels.reach > levels.peak:
            # These pixels are counted already, but a caller stops the work from within `progress`.
            highlights = self.engine.run(
                stored, highlight_levels(levels), (lambda _: progress(0)) if progress else None
            )
            blend_highlights(result, highlights, levels)
        if levels.measured:
            restore_local_mean(stored, result, levels)
        return result


def picture_levels(picture: Picture, transfer: str = "auto") -> list[Levels]:
    """The mapping for each of `picture.planes()`; a channel has the same one all through a stack."""
    keys: list[Hashable] = []
    series: dict[Hashable, list[np.ndarray]] = defaultdict(list)
    whites = {}
    for page in picture.pages:
        for index, plane in enumerate(page.planes()):
            keys.append((page.series, index, plane.dtype))
            series[keys[-1]].append(plane)
            whites[keys[-1]] = page.white
    transfer = picture.transfer if transfer == "auto" else transfer
    chosen = {key: choose_levels(planes, whites[key], transfer, picture.scientific) for key, planes in series.items()}
    return [chosen[key] for key in keys]
