"""Giving back what denoising took from, or added to, the mean of each neighbourhood.

A network's small bias is a large error in a dim region of a measurement, and smoothing under a curve darkens. The loss
is gathered in a bilateral grid (blocks by tiers of brightness), so that a bright region never corrects a dim neighbour.
"""

import numpy as np

from denoiser_cli import srgb
from denoiser_cli.engine.levels import Levels, working_type
from denoiser_cli.strips import strips

_BLOCK = 16  # with the blur, about a Gaussian of 14 pixels: too wide to bring visible noise back
_TIER = 0.5  # of the display range
_GAINS = (-0.5, 1.0)  # at most a stop either way, so that a removed firefly does not become a blotch


def restore_local_mean(stored: np.ndarray, result: np.ndarray, levels: Levels) -> None:
    """Correct `result` in place. Both are H x W x C in the stored type."""
    for channel in range(stored.shape[2]):
        _apply(_loss_rates(stored[..., channel], result[..., channel], levels), result[..., channel], levels)


def _place(values: np.ndarray, levels: Levels) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sample's lower tier, its way to the next, and its share of a correction: for light, in proportion to it."""
    finite = np.isfinite(values)
    unit = np.where(finite, levels.unit(values), 0).clip(0, levels.reach).astype(np.float32)
    position = (srgb.from_linear(unit) if levels.linear else unit) / _TIER
    tier = position.astype(np.intp)
    return tier, position - tier.astype(np.float32), (unit + 0.001) * finite if levels.linear else finite


def _loss_rates(stored: np.ndarray, result: np.ndarray, levels: Levels) -> np.ndarray:
    """Block rows x block columns x tiers: the loss per share, as a fraction of the range."""
    height, width = stored.shape
    columns, tiers = -(-width // _BLOCK), int(srgb.from_linear(np.array(levels.reach)) / _TIER + 0.01) + 2
    sums = []
    for rows in strips(height, width, _BLOCK):
        tier, way, share = _place(result[rows], levels)
        with np.errstate(invalid="ignore"):
            loss = np.nan_to_num(levels.unit(stored[rows]) - levels.unit(result[rows]))
        block_rows = np.arange(len(tier))[:, None] // _BLOCK
        cell = ((block_rows * columns + np.arange(width) // _BLOCK) * tiers + tier).ravel()
        cells = (int(block_rows[-1, 0]) + 1) * columns * tiers
        totals = [
            np.bincount(cell, (values * (1 - way)).ravel(), cells)
            + np.bincount(cell + 1, (values * way).ravel(), cells)
            for values in (loss, share)
        ]
        sums.append(np.stack(totals, axis=-1).reshape(-1, columns, tiers, 2).astype(np.float32))
    padded = np.pad(np.concatenate(sums), ((1, 1), (1, 1), (0, 0), (0, 0)), mode="edge")
    blurred = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    blurred = blurred[:, :-2] + 2 * blurred[:, 1:-1] + blurred[:, 2:]
    rates = blurred[..., 0] / np.maximum(blurred[..., 1], 1e-20)
    if levels.linear:
        return rates.clip(*_GAINS)
    rates[..., round(1 / _TIER) :] = 0  # at the top a bias is negligible, and saturation has falsified the input's mean
    return rates


def _apply(rates: np.ndarray, result: np.ndarray, levels: Levels) -> None:
    height, width = result.shape
    random = np.random.default_rng(0)
    left, right, across = _between(np.arange(width), rates.shape[1])
    for rows in strips(height, width):
        above, below, down = _between(np.arange(rows.start, rows.stop), len(rates))
        lines = rates[above] + (rates[below] - rates[above]) * down[:, None, None]
        tier, way, share = _place(result[rows], levels)
        start = np.arange(len(lines))[:, None] * lines[0].size + tier
        rate = np.zeros(tier.shape, working_type(result))
        for column, nearness in ((left, 1 - across), (right, across)):
            cell = start + column * rates.shape[2]
            rate += nearness * (lines.take(cell) * (1 - way) + lines.take(cell + 1) * way)
        change = rate * share * (levels.white - levels.black)
        if result.dtype.kind != "f":
            change = np.floor(change + random.random(change.shape, np.float32))  # rounding would lose a fraction
        result[rows] = levels.add(result[rows], change)


def _between(pixels: np.ndarray, blocks: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The blocks whose centres lie on either side of each pixel, and its way from the first to the second."""
    position = ((pixels + 0.5) / _BLOCK - 0.5).clip(0, blocks - 1)
    before = position.astype(np.intp)
    return before, np.minimum(before + 1, blocks - 1), (position - before).astype(np.float32)
