"""Giving back what denoising took from, or added to, the mean of each neighbourhood.

A network's small bias is a large error in a dim region of a measurement, and smoothing under a curve darkens.
"""

import numpy as np

from denoiser_cli.engine.levels import Levels, working_type
from denoiser_cli.strips import strips

_BLOCK = 8
_BLUR_PASSES = 3  # with the block, about a Gaussian of 10 pixels: too wide to bring visible noise back
_LARGEST_GAIN = 0.5  # so that a removed firefly does not become a blotch


def restore_local_mean(stored: np.ndarray, result: np.ndarray, levels: Levels) -> None:
    """Correct `result` in place. Both are H x W x C in the stored type."""
    height, width = stored.shape[:2]
    rates, counts = [], []
    for rows in strips(height, width, _BLOCK):
        with np.errstate(invalid="ignore"):
            difference = np.subtract(stored[rows], result[rows], dtype=working_type(stored))
        weight = _weight(result[rows], levels)
        rate = _block_sums(np.nan_to_num(difference, copy=False)) / np.maximum(_block_sums(weight), 1e-30)
        rates.append(rate.clip(-_LARGEST_GAIN, _LARGEST_GAIN) if levels.linear else rate)
        counts.append(_block_sums((weight > 0).astype(np.float32)))
    count = np.concatenate(
        counts
    )  # blocks count by area, not by brightness, or a lamp would decide for its surroundings
    rate = _blur(np.concatenate(rates) * count) / np.maximum(_blur(count), 1e-30)
    random = np.random.default_rng(0)
    for rows in strips(height, width):
        spread = _enlarge(_enlarge(rate, np.arange(rows.start, rows.stop), 0), np.arange(width), 1)
        change = spread * _weight(result[rows], levels)
        if stored.dtype.kind != "f":
            change = np.floor(change + random.random(change.shape, np.float32))  # rounding would lose a fraction
        result[rows] = levels.add(result[rows], change)


def _weight(values: np.ndarray, levels: Levels) -> np.ndarray:
    """Each sample's share of a correction: for light, in proportion to it, so that highlights cast no halo."""
    finite = np.isfinite(values)
    if not levels.linear:
        return finite.astype(np.float32)
    span = levels.white - levels.black
    return np.where(
        finite, (values.astype(working_type(values)) - levels.black).clip(0, span * levels.peak) + span / 1000, 0
    )


def _block_sums(values: np.ndarray) -> np.ndarray:
    for axis in (0, 1):
        values = np.add.reduceat(values, np.arange(0, values.shape[axis], _BLOCK), axis)
    return values


def _blur(values: np.ndarray) -> np.ndarray:
    for _ in range(_BLUR_PASSES):
        padded = np.pad(values, ((1, 1), (1, 1), (0, 0)), mode="edge")
        rows = padded[:-2] + 2 * padded[1:-1] + padded[2:]
        values = (rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 16
    return values


def _enlarge(blocks: np.ndarray, pixels: np.ndarray, axis: int) -> np.ndarray:
    """Interpolate between block centres at these pixel positions."""
    position = ((pixels + 0.5) / _BLOCK - 0.5).clip(0, blocks.shape[axis] - 1)
    before = position.astype(int)
    after = np.minimum(before + 1, blocks.shape[axis] - 1)
    share = (position - before).astype(np.float32).reshape((-1,) + (1,) * (2 - axis))
    return blocks.take(before, axis) * (1 - share) + blocks.take(after, axis) * share
