"""Bringing stored values of any type and range to the 0..1 that the networks know, and back."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from denoiser_cli import srgb
from denoiser_cli.engine.strength import Strength
from denoiser_cli.engine.survey import Survey

_ONE_EXPOSURE, _FIRST_OF_TWO = 4.0, 2.0  # peaks, as multiples of white


@dataclass(frozen=True)
class Levels:
    """An engine `Mapping`. Only the network's change is mapped back, so nothing outside the range is clamped."""

    black: float
    white: float
    ceiling: float | None = None  # the largest integer that the file can store, if less than the type's
    linear: bool = False
    peak: float = 1.0  # linear only: the brightest value shown to the network, as a multiple of white
    reach: float = 1.0  # likewise the brightest in the picture; any beyond `peak` need a second exposure
    measured: bool = False  # the values are quantities, whose local mean has to hold
    strength: Strength = field(default_factory=Strength)

    def unit(self, stored: np.ndarray) -> np.ndarray:
        """Black as 0 and white as 1, with no curve and no clipping."""
        return (stored.astype(working_type(stored)) - self.black) / (self.white - self.black)

    def encode(self, stored: np.ndarray) -> np.ndarray:
        unit = self.unit(stored)
        if stored.dtype.kind == "f":
            unit = _fill_gaps(unit)
        unit = unit.clip(0, self.peak).astype(np.float32, copy=False)
        return srgb.from_linear(unit) / self._shown_peak if self.linear else unit

    def decode(self, stored: np.ndarray, noisy: np.ndarray, clean: np.ndarray) -> np.ndarray:
        change = self.strength.scale(clean - noisy)
        if self.linear:
            after = (noisy + change).clip(0, 1.05)  # an overshoot would grow exponentially
            change = srgb.to_linear(after * self._shown_peak) - srgb.to_linear(noisy * self._shown_peak)
        return self.add(stored, change.astype(working_type(stored), copy=False) * (self.white - self.black))

    def add(self, stored: np.ndarray, change: np.ndarray) -> np.ndarray:
        """`stored + change` in the stored type. NaN and infinities stay, and no new ones appear."""
        total = stored.astype(working_type(stored)) + change
        if stored.dtype.kind == "f":
            largest = np.finfo(stored.dtype).max
            return np.where(np.isfinite(stored), total.clip(-largest, largest).astype(stored.dtype), stored)
        limits = np.iinfo(stored.dtype)
        return np.rint(total).clip(limits.min, self.ceiling or limits.max).astype(stored.dtype)

    @property
    def _shown_peak(self) -> float:
        return float(srgb.from_linear(np.array(self.peak)))


def choose_levels(
    planes: Sequence[np.ndarray], white: float | None = None, transfer: str = "auto", scientific: bool = False
) -> Levels:
    """One mapping for all these H x W x C planes.

    `white` is the file's nominal largest value, by default the type's. `transfer` is "auto", "display" or "linear".
    """
    dtype = planes[0].dtype
    floating = dtype.kind == "f"
    white = white or (1.0 if floating else int(np.iinfo(dtype).max))
    nominal = Levels(0, white, None if floating else white)
    if dtype == np.uint8 and transfer != "linear" and not scientific:
        return nominal
    survey = Survey(planes)
    low, high = survey.bounds()
    if high <= low:
        return replace(nominal, black=low, white=low + max(1, abs(low)), measured=True)

    linear = transfer == "linear"
    if transfer == "auto":
        # Integers are nearly always fit to be seen as they are. The curve is for when it would hide the shadows' noise.
        linear = survey.looks_linear(floating and low >= 0) and (floating or survey.shadow_noise() < (high - low) / 255)
    in_range = dtype.kind != "i" and not scientific and low >= 0 and white / 2 < high <= white
    if linear:
        if in_range and survey.share_at(white) > 1e-4 and survey.quantile(0.5) > white / 100:
            return replace(nominal, linear=True)  # a finished picture, clipped at white and merely stored as light
        bright = max(min(survey.quantile(0.95) - low, 8 * (survey.median_above(low) - low)), (high - low) / 1e4)
        reach = (high - low) / bright
        peak = reach if reach <= _ONE_EXPOSURE else _FIRST_OF_TWO
        return replace(nominal, black=low, white=low + bright, linear=True, peak=peak, reach=reach, measured=True)
    if in_range:
        clipped = survey.share_at(0) + survey.share_at(white) > 1e-4
        return replace(nominal, measured=planes[0].shape[2] == 1 and not clipped)
    return replace(nominal, black=low, white=high, measured=True)


def working_type(stored: np.ndarray) -> np.dtype:
    """The narrowest float that holds these values exactly."""
    return np.promote_types(stored.dtype, np.float32)


def _fill_gaps(values: np.ndarray) -> np.ndarray:
    """Put the mean of its finite neighbours in place of each NaN or infinity, or else zero."""
    finite = np.isfinite(values)
    if finite.all():
        return values
    values = np.where(finite, values, 0)
    return np.where(finite, values, _neighbour_sum(values) / np.maximum(_neighbour_sum(finite.astype(np.float32)), 1))


def _neighbour_sum(values: np.ndarray) -> np.ndarray:
    padded = np.pad(values, ((1, 1), (1, 1), (0, 0)))
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    return rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]
