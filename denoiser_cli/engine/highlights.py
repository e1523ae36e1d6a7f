"""A second, darker exposure for the highlights of linear data.

Squeezing many stops into the network's range would flatten everything else until it took texture for noise.
"""

from dataclasses import replace

import numpy as np

from denoiser_cli.engine.levels import Levels
from denoiser_cli.strips import strips

_DARKER = 64


def highlight_levels(levels: Levels) -> Levels:
    """The mapping that shows all that lies between `levels.peak` and `levels.reach`."""
    factor = min(levels.reach, levels.peak * _DARKER)
    white = levels.black + (levels.white - levels.black) * factor
    return replace(levels, white=white, peak=levels.reach / factor, reach=levels.reach / factor)


def blend_highlights(result: np.ndarray, highlights: np.ndarray, levels: Levels) -> None:
    """Fade `result` in place into `highlights`, over the last stop before its own exposure clips."""
    for rows in strips(*result.shape[:2]):
        with np.errstate(invalid="ignore"):
            brightness = np.nan_to_num(levels.unit(result[rows]), posinf=0).clip(0, levels.peak) / levels.peak
            difference = highlights[rows].astype(brightness.dtype) - result[rows]
            result[rows] = levels.add(result[rows], difference * (2 * brightness - 1).clip(0))
