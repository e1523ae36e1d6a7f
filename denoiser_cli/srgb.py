"""The sRGB curve, continued above white as a logarithm so that no highlight is lost."""

import numpy as np

_SLOPE_AT_WHITE = 1.055 / 2.4


def from_linear(light: np.ndarray) -> np.ndarray:
    """Display values for linear light; 1 is white on both sides."""
    shown = np.where(light <= 0.0031308, light * 12.92, 1.055 * np.clip(light, 0.0031308, 1) ** (1 / 2.4) - 0.055)
    return shown + _SLOPE_AT_WHITE * np.log(np.maximum(light, 1))


def to_linear(shown: np.ndarray) -> np.ndarray:
    """The inverse of `from_linear`."""
    light = np.where(shown <= 0.04045, shown / 12.92, ((np.clip(shown, 0.04045, 1) + 0.055) / 1.055) ** 2.4)
    return light * np.exp(np.maximum(shown - 1, 0) / _SLOPE_AT_WHITE)
