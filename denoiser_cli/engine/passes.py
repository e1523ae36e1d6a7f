"""Ways to run a network over a batch of N x H x W x C tiles. Each wraps another."""

from collections.abc import Callable
from itertools import product

import numpy as np

from denoiser_cli.engine.tiling import Geometry

Pass = Callable[[np.ndarray], np.ndarray]
OVERLAP_WINDOW = 96


def fitted(network: Pass, geometry: Geometry, tiles: np.ndarray) -> np.ndarray:
    """Any size, and grey or colour whichever the network takes."""
    _, height, width, channels = tiles.shape
    if channels > geometry.channels:
        return np.concatenate([fitted(network, geometry, tiles[..., [index]]) for index in range(channels)], 3)
    extra = [(0, geometry.rounded(size) - size) for size in (height, width)]
    if extra != [(0, 0), (0, 0)]:
        tiles = np.pad(tiles, [(0, 0), *extra, (0, 0)], "reflect")
    if channels == geometry.channels:
        return network(np.ascontiguousarray(tiles))[:, :height, :width]
    result = network(np.concatenate([tiles] * 3, 3))[:, :height, :width]
    total = result[..., :1].astype(np.promote_types(tiles.dtype, np.uint16)) + result[..., 1:2] + result[..., 2:]
    return ((total + 1) // 3).astype(np.uint8) if tiles.dtype == np.uint8 else total / 3


def ensemble(network: Pass, tiles: np.ndarray) -> np.ndarray:
    """The mean over the 8 flips and right-angle rotations."""
    total = np.zeros_like(tiles)
    for turns, flip in product(range(4), (1, -1)):
        total += np.rot90(network(np.rot90(tiles[:, ::flip], turns, (1, 2))), -turns, (1, 2))[:, ::flip]
    return total / 8


def overlapped(network: Pass, tiles: np.ndarray) -> np.ndarray:
    """The HWformer release's test: the mean of the middle halves of windows that lie a quarter apart."""
    total, votes = np.zeros_like(tiles), np.zeros((*tiles.shape[1:3], 1), np.float32)
    columns = _overlapping(tiles.shape[2])
    for top, rows in _overlapping(tiles.shape[1]):
        band = tiles[:, top : top + OVERLAP_WINDOW]
        results = network(np.concatenate([band[:, :, left : left + OVERLAP_WINDOW] for left, _ in columns]))
        for (left, kept), result in zip(columns, np.split(results, len(columns)), strict=True):
            total[:, top:, left:][:, rows, kept] += result[:, rows, kept]
            votes[top:, left:][rows, kept] += 1
    return total / votes


def _overlapping(size: int) -> list[tuple[int, slice]]:
    """Each window's start, and the part of it that counts."""
    step, length = OVERLAP_WINDOW // 4, min(size, OVERLAP_WINDOW)
    last = size - length
    starts = [*range(0, last, step), last]
    return [(start, slice(step if start else 0, 3 * step if start < last else length)) for start in starts]
