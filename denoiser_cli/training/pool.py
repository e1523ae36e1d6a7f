"""Pictures of any size in one flat tensor on the training device, from which a batch of crops is a single gather."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from denoiser_cli.training.drawn import draw
from denoiser_cli.training.recipe import Recipe
from denoiser_cli.training.sources import Source

DRAWN_PER_FILE, MOST_DRAWN = 2, 800


@dataclass
class _Plane:
    pixels: np.ndarray
    weight: float
    grey: bool


def _scaled(plane: np.ndarray, scale: float) -> np.ndarray:
    if scale == 1:
        return plane
    size = (round(plane.shape[1] * scale), round(plane.shape[0] * scale))
    if plane.dtype == np.uint8 and plane.shape[2] == 3:
        return np.array(Image.fromarray(plane).resize(size, Image.Resampling.LANCZOS))
    channels = np.moveaxis(plane if plane.dtype == np.uint8 else plane.astype(np.float32), 2, 0)
    resized = [np.array(Image.fromarray(one).resize(size, Image.Resampling.LANCZOS)) for one in channels]
    return np.dstack(resized).astype(plane.dtype)


def _texture(plane: np.ndarray) -> float:
    """The mean step between neighbours, in 8-bit levels."""
    rows = plane[::8, :, 0].astype(np.float32) * (1 if plane.dtype == np.uint8 else 255)
    return float(np.abs(np.diff(rows)).mean()) if rows.shape[1] > 1 else 0


def _load(source: Source, recipe: Recipe) -> list[_Plane]:
    """A file's planes. Files weigh alike whatever their size, but textured ones teach more and count for more."""
    planes = []
    for whole in source.read():
        scales = [scale for scale in recipe.scales if min(whole.shape[:2]) * scale >= recipe.crop and not source.noisy]
        for pixels in (_scaled(whole, scale) for scale in scales or [1]):
            grey = pixels.shape[2] < 3
            weight = 1 if source.noisy else (1 + _texture(pixels)) ** 0.7
            planes.append(_Plane(pixels.repeat(3, 2) if grey else pixels, weight, grey))
    return [_Plane(plane.pixels, plane.weight / len(planes), plane.grey) for plane in planes]


def _mirrored(place: Tensor, size: Tensor) -> Tensor:
    """Positions past the end of a picture that is smaller than a crop, reflected back into it."""
    place = place % (2 * size)
    return torch.minimum(place, 2 * size - 1 - place)


class Pool:
    def __init__(self, sources: Sequence[Source], recipe: Recipe, device: torch.device, first_drawn: int = 0) -> None:
        self.paired, self.side = sources[0].noisy is not None, recipe.crop
        count = min(max(DRAWN_PER_FILE * len(sources), 20), MOST_DRAWN) if recipe.drawn and not self.paired else 0
        with ThreadPoolExecutor(min(torch.get_num_threads(), 4)) as threads:
            loading = threads.map(lambda source: _load(source, recipe), sources)
            drawn = [draw(first_drawn + index) for index in range(count)]
            planes = [plane for loaded in loading for plane in loaded]
        weight = sum(plane.weight for plane in planes) * recipe.drawn / (1 - recipe.drawn)
        planes += [_Plane(pixels, weight / count, False) for pixels in drawn]
        weights = np.array([plane.weight for plane in planes])
        self.chances = weights / weights.sum()
        self.grey = np.array([plane.grey for plane in planes])
        self.sizes = np.array([plane.pixels.shape[:2] for plane in planes])
        ends = self.sizes.prod(1).cumsum()
        self.starts = ends - self.sizes.prod(1)

        self.white = 255 if all(plane.pixels.dtype == np.uint8 for plane in planes) else 1
        dtype = torch.uint8 if self.white == 255 else torch.float16
        self.pixels = torch.empty(int(ends[-1]), 6 if self.paired else 3, dtype=dtype, device=device)
        for start, end in zip(self.starts[::-1], ends[::-1], strict=True):
            pixels = planes.pop().pixels  # let go of each as it is copied
            pixels = pixels / np.float32(255) if pixels.dtype == np.uint8 and self.white == 1 else pixels
            self.pixels[start:end] = torch.from_numpy(pixels.reshape(end - start, -1))

    def crops(self, count: int, rng: np.random.Generator) -> tuple[Tensor, np.ndarray]:
        """Float crops of count x C x side x side, each in one of the 8 orientations, and which are grey."""
        chosen = rng.choice(len(self.chances), count, p=self.chances)
        sizes = self.sizes[chosen]
        corners = rng.integers(0, np.maximum(sizes - self.side, 0) + 1)
        table = np.column_stack([self.starts[chosen], sizes, corners, rng.integers(0, 2, (count, 3))])
        columns = torch.from_numpy(table).to(self.pixels.device).T[..., None, None]
        start, height, width, top, left, flip_rows, flip_columns, transpose = columns
        steps = torch.arange(self.side, device=self.pixels.device)
        rows = _mirrored(top + torch.where(flip_rows == 1, steps.flip(0), steps), height) * width + start
        across = _mirrored(left + torch.where(flip_columns == 1, steps.flip(0), steps), width)
        places = torch.where(transpose == 1, rows, across) + torch.where(transpose == 1, across, rows).mT
        crops = self.pixels.index_select(0, places.flatten()).reshape(count, self.side, self.side, -1)
        return crops.permute(0, 3, 1, 2).contiguous().float() / self.white, self.grey[chosen]
