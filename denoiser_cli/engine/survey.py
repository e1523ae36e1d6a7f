"""Statistics of planes of any size, from a bounded and repeatable sample of them."""

from collections.abc import Sequence

import numpy as np

from denoiser_cli import srgb

_SAMPLE_BLOCKS = 1 << 16
_LEAST_BLOCKS = 256  # for any statement about noise


class Survey:
    def __init__(self, planes: Sequence[np.ndarray]) -> None:
        random = np.random.default_rng(0)
        blocks = np.concatenate([_blocks(plane, _SAMPLE_BLOCKS // len(planes) + 1, random) for plane in planes])
        finite = np.isfinite(blocks)
        self._blocks = blocks[finite.all(axis=1)]  # N x 4: two by two neighbours of one channel
        self._values = np.sort(blocks[finite]) if finite.any() else np.zeros(1)

    def quantile(self, share: float) -> float:
        return float(self._values[round(share * (len(self._values) - 1))])

    def median_above(self, floor: float) -> float:
        return float(np.median(self._values[self._values > floor]))

    def share_at(self, value: float) -> float:
        return float(np.mean(self._values == value))

    def bounds(self) -> tuple[float, float]:
        """The least and the largest value, but for far outliers such as hot pixels."""
        low, high = self.quantile(0.001), self.quantile(0.999)
        reach = (high - low) / 2 or np.inf
        return max(self.quantile(0), low - reach), min(self.quantile(1), high + reach)

    def looks_linear(self, likely: bool) -> bool:
        """Whether the values span too many stops to show, or the sRGB curve would make their noise more even.

        `likely` says which way a close call goes.
        """
        low, high = self.bounds()
        if high - low > 16 * (self.quantile(0.9) - low) > 0:
            return True
        if len(self._blocks) < _LEAST_BLOCKS:
            return False
        unit = ((self._blocks - low) / (high - low)).clip(0, 1)
        return _unevenness(srgb.from_linear(unit)) < _unevenness(unit) + (0.25 if likely else -0.1)

    def shadow_noise(self) -> float:
        """The noise's standard deviation in the darkest quarter, in stored units."""
        return float(_noise_by_level(self._blocks)[0]) if len(self._blocks) >= _LEAST_BLOCKS else 0.0


def _blocks(plane: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    height, width = plane.shape[:2]
    count = min(count, height * width)
    top, left = random.integers(max(1, height - 1), size=count), random.integers(max(1, width - 1), size=count)
    bottom, right = np.minimum(top + 1, height - 1), np.minimum(left + 1, width - 1)
    corners = [plane[top, left], plane[top, right], plane[bottom, left], plane[bottom, right]]
    return np.stack(corners, axis=-1).reshape(-1, 4).astype(np.float64)


def _noise_by_level(blocks: np.ndarray) -> np.ndarray:
    """Robust noise estimates for four equal shares of the blocks, darkest first."""
    diagonal = np.abs(blocks[:, 0] - blocks[:, 1] - blocks[:, 2] + blocks[:, 3]) / 2
    return np.array([np.median(part) for part in np.array_split(diagonal[blocks.sum(axis=1).argsort()], 4)]) / 0.6745


def _unevenness(blocks: np.ndarray) -> float:
    """The logarithm of the ratio of the strongest noise to the weakest, leaving out levels that have none."""
    noise = _noise_by_level(blocks)
    noise = noise[noise > 0]
    return float(np.log(noise.max() / noise.min())) if len(noise) else 0.0
