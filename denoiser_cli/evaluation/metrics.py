"""Full-reference measures of H x W x C arrays. Each works in strips that fit the cache, whatever the picture's size."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from denoiser_cli.evaluation.protocol import PSNR_CEILING_DB, SsimWindow

STRIP_VALUES = 1 << 15
SSIM_TILE_WIDTH = 512


def strips(picture: np.ndarray) -> Iterator[slice]:
    rows = max(1, STRIP_VALUES // picture[0].size)
    return (slice(top, top + rows) for top in range(0, len(picture), rows))


def mean_squared_error(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for rows in strips(a):
        difference = np.subtract(a[rows], b[rows], dtype=np.result_type(a, b, np.float32))
        total += float(np.square(difference, out=difference).sum())
    return total / a.size


def psnr(mean_squared_error: float, data_range: float) -> float:
    """In dB, up to a ceiling that gives identical pictures a finite score. NaN stays NaN."""
    share = mean_squared_error / data_range**2
    return PSNR_CEILING_DB if share <= 10 ** (-PSNR_CEILING_DB / 10) else -10 * math.log10(share)


def ssim(a: np.ndarray, b: np.ndarray, data_range: float, window: SsimWindow = SsimWindow.UNIFORM) -> float:
    """Wang et al.'s index, averaged over channels and over the positions where the whole window fits."""
    height, width, channels = a.shape
    # Single precision is enough unless values far beyond the range drown the constants in rounding error.
    reach = max(abs(float(extreme)) for extreme in (a.min(), a.max(), b.min(), b.max()))
    dtype = np.float32 if reach <= 2 * data_range else np.float64
    down, across = (_weights(window, side).astype(dtype) for side in (height, width))
    samples = len(down) * len(across)
    bias = (samples - 1) / samples if window is SsimWindow.UNIFORM and samples > 1 else 1.0
    # Doubled because the moments are those of a + b and a - b, which takes four filters instead of five.
    c1, c2 = 2 * 0.01**2, 2 * 0.03**2 * bias
    height, width = height - len(down) + 1, width - len(across) + 1
    rows = STRIP_VALUES // (min(width, SSIM_TILE_WIDTH) * channels)
    total = 0.0
    for top in range(0, height, rows):
        for left in range(0, width, SSIM_TILE_WIDTH):
            tile = np.s_[top : top + rows + len(down) - 1, left : left + SSIM_TILE_WIDTH + len(across) - 1]
            x, y = (np.multiply(side[tile], 1 / data_range, dtype=dtype, order="C") for side in (a, b))
            sum_level, sum_variance = _moments(x + y, down, across)
            gap_level, gap_variance = _moments(x - y, down, across)
            sum_level += c1
            sum_variance += c2
            index = (sum_level - gap_level) * (sum_variance - gap_variance)
            index /= (sum_level + gap_level) * (sum_variance + gap_variance)
            total += float(index.sum())
    return total / (height * width * channels)


def _weights(window: SsimWindow, side: int) -> np.ndarray:
    """One axis of the window, cut down to fit a picture that is smaller than it."""
    radius = min(3 if window is SsimWindow.UNIFORM else 5, (side - 1) // 2)
    offsets = np.arange(-radius, radius + 1)
    weights = np.ones(len(offsets)) if window is SsimWindow.UNIFORM else np.exp(-(offsets**2) / (2 * 1.5**2))
    return weights / weights.sum()


def _moments(values: np.ndarray, down: np.ndarray, across: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squared mean and the variance under each position of the window."""
    level = np.square(_filter(values, down, across))
    return level, _filter(np.square(values), down, across) - level


def _filter(values: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    height, _, channels = values.shape
    lines = np.einsum("yxk,k->yx", sliding_window_view(values.reshape(height, -1), len(down), axis=0), down)
    taps = sliding_window_view(lines, (len(across) - 1) * channels + 1, axis=1)[..., ::channels]
    return np.einsum("yxk,k->xy", taps, across, order="F").T  # this order keeps x the innermost loop for grey too
