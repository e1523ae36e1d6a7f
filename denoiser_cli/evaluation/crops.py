"""Full-size crops of the pictures that scored worst, kept in bounded memory for the report."""

from bisect import insort
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from denoiser_cli.evaluation.scores import PictureScore, Result

CROP_HEIGHT, CROP_WIDTH = 256, 352
SEARCH_CELL = 32  # crops start on this grid
OVERVIEW_SIDE = 128
FULL_ERROR = 0.15  # the share of the range at which the error map is brightest


@dataclass(frozen=True)
class Crop:
    """The part of a picture where the result is furthest from the clean one. Arrays are H x W x C uint8."""

    score: PictureScore
    picture_size: tuple[int, int]  # width, height
    corner: tuple[int, int]  # left, top
    noisy: np.ndarray | None
    result: np.ndarray
    clean: np.ndarray
    error: np.ndarray
    overview: np.ndarray


class WorstCrops:
    """For each model on each case, crops of the `count` pictures with the lowest PSNR, the lowest first."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._kept: dict[tuple[str, str], list[Crop]] = defaultdict(list)

    def of(self, result: Result) -> list[Crop]:
        return self._kept[result.model, result.case]

    def offer(
        self, result: Result, score: PictureScore, noisy: np.ndarray | None, denoised: np.ndarray, clean: np.ndarray
    ) -> None:
        """Consider a picture, given as H x W x C arrays that span `score.data_range`."""
        kept = self.of(result)
        if len(kept) < self.count or (kept and score.psnr < kept[-1].score.psnr):
            insort(kept, _crop(score, noisy, denoised, clean), key=lambda crop: crop.score.psnr)
            del kept[self.count :]


def _crop(score: PictureScore, noisy: np.ndarray | None, denoised: np.ndarray, clean: np.ndarray) -> Crop:
    height, width, _ = clean.shape
    top, left = _worst_corner(denoised, clean)
    part = np.s_[top : top + CROP_HEIGHT, left : left + CROP_WIDTH]
    step = max(1, max(height, width) // (4 * OVERVIEW_SIDE))
    overview = clean[::step, ::step]
    # Few deep pictures fill their type's range (12-bit counts in a 16-bit file), so they are stretched to be seen.
    black, white = (0, 255) if clean.dtype == np.uint8 else np.percentile(overview, (0.1, 99.9))
    span = float(white - black) or score.data_range

    def shown(pixels: np.ndarray) -> np.ndarray:
        return _to_bytes((pixels.astype(np.float32) - black) / span)

    error = np.sqrt(_squared_error(denoised[part], clean[part])) / (span * FULL_ERROR)
    return Crop(
        score,
        (width, height),
        (left, top),
        None if noisy is None else shown(noisy[part]),
        shown(denoised[part]),
        shown(clean[part]),
        _to_bytes(error[..., None]),
        shown(overview),
    )


def _worst_corner(denoised: np.ndarray, clean: np.ndarray) -> tuple[int, int]:
    height, width, _ = clean.shape
    bands = (np.s_[top : top + SEARCH_CELL] for top in range(0, height, SEARCH_CELL))
    starts = np.arange(0, width, SEARCH_CELL)
    cells = np.array([np.add.reduceat(_squared_error(denoised[b], clean[b]).sum(axis=0), starts) for b in bands])
    window = np.minimum(cells.shape, (CROP_HEIGHT // SEARCH_CELL, CROP_WIDTH // SEARCH_CELL))
    totals = sliding_window_view(cells, tuple(window)).sum(axis=(2, 3))
    top, left = (int(index) * SEARCH_CELL for index in np.unravel_index(totals.argmax(), totals.shape))
    return max(0, min(top, height - CROP_HEIGHT)), max(0, min(left, width - CROP_WIDTH))


def _squared_error(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    difference = np.subtract(a, b, dtype=np.float32)
    return np.einsum("yxc,yxc->yx", difference, difference) / difference.shape[2]


def _to_bytes(shares: np.ndarray) -> np.ndarray:
    return np.rint(shares.clip(0, 1) * 255).astype(np.uint8)
