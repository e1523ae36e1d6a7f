"""Colour arithmetic on H x W x C arrays of sRGB values, C being 1 or 3."""

import numpy as np

from denoiser_cli.evaluation.metrics import strips

BT601 = np.array([0.299, 0.587, 0.114], np.float32)
SRGB_TO_XYZ = np.array([[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]])
D65_WHITE = np.array([0.95047, 1.0, 1.08883])


def grey(pixels: np.ndarray) -> np.ndarray:
    """One channel of the same type, as OpenCV makes it."""
    if pixels.shape[2] == 1:
        return pixels
    values = _weighted(pixels)
    return (values if pixels.dtype.kind == "f" else np.rint(values)).astype(pixels.dtype)


def luma(pixels: np.ndarray, data_range: float) -> np.ndarray:
    """The unrounded Y of MATLAB's `rgb2ycbcr`. A grey picture stays as it is, as in the papers' scripts."""
    return pixels if pixels.shape[2] == 1 else _weighted(pixels) * (219 / 255) + data_range * 16 / 255


def ciede2000(a: np.ndarray, b: np.ndarray, data_range: float) -> float:
    """The mean over pixels of the CIEDE2000 colour difference."""
    total = sum(float(_difference(*(_lab(x[rows], data_range) for x in (a, b))).sum()) for rows in strips(a))
    return total / a[..., 0].size


def _weighted(pixels: np.ndarray) -> np.ndarray:
    return np.einsum("yxc,c->yx", pixels, BT601)[..., None]


def _lab(pixels: np.ndarray, data_range: float) -> np.ndarray:
    """3 x N: lightness, a and b of each pixel."""
    rgb = np.multiply(pixels.reshape(-1, pixels.shape[2]).T, 1 / data_range, dtype=np.float32, order="C")
    linear = np.where(rgb > 0.04045, ((np.maximum(rgb, 0) + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = np.einsum("ij,jn->in", (SRGB_TO_XYZ / D65_WHITE[:, None]).astype(np.float32), linear)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def _difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Sharma, Wu and Dalal's formulation (2005), with angles in degrees."""
    lightness, a, b = np.stack([first, second], axis=1)
    a = a * (1.5 - 0.5 * _vividness(np.sqrt(a * a + b * b).mean(axis=0)))
    chroma = np.sqrt(a * a + b * b)
    hue = np.degrees(np.arctan2(b, a))
    turn = hue[1] - hue[0]
    turn -= 360 * np.rint(turn / 360)
    mean_hue, mean_chroma = hue[0] + turn / 2, chroma.mean(axis=0)
    mean_hue -= 360 * np.floor(mean_hue / 360)
    ripple = 1 - 0.17 * _cos(mean_hue - 30) + 0.24 * _cos(2 * mean_hue)
    ripple += 0.32 * _cos(3 * mean_hue + 6) - 0.20 * _cos(4 * mean_hue - 63)
    off_middle = (lightness.mean(axis=0) - 50) ** 2
    by_lightness = (lightness[1] - lightness[0]) / (1 + 0.015 * off_middle / np.sqrt(20 + off_middle))
    by_chroma = (chroma[1] - chroma[0]) / (1 + 0.045 * mean_chroma)
    by_hue = 2 * np.sqrt(chroma[0] * chroma[1]) * np.sin(np.radians(turn / 2)) / (1 + 0.015 * mean_chroma * ripple)
    blue_rotation = -2 * _vividness(mean_chroma) * np.sin(np.radians(60 * np.exp(-(((mean_hue - 275) / 25) ** 2))))
    return np.sqrt(by_lightness**2 + by_chroma**2 + by_hue**2 + blue_rotation * by_chroma * by_hue)


def _vividness(chroma: np.ndarray) -> np.ndarray:
    power = (chroma / 25) ** 7
    return np.sqrt(power / (power + 1))


def _cos(degrees: np.ndarray) -> np.ndarray:
    return np.cos(np.radians(degrees))
