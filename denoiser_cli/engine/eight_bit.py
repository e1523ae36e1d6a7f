"""8-bit pixels as floats and back, for whatever cannot take them as they are."""

import numpy as np


def to_float(stored: np.ndarray) -> np.ndarray:
    return stored / np.float32(255)


def from_float(values: np.ndarray) -> np.ndarray:
    return np.rint(values.clip(0, 1) * 255).astype(np.uint8)
