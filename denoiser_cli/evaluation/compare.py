"""Scoring one picture against its clean twin under a protocol."""

import math
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from denoiser_cli.errors import DenoiserError
from denoiser_cli.evaluation.colour import ciede2000, luma
from denoiser_cli.evaluation.metrics import mean_squared_error, psnr, ssim
from denoiser_cli.evaluation.protocol import Channels, Protocol
from denoiser_cli.images import Picture
from denoiser_cli.images.values import value_range


@dataclass(frozen=True)
class Measures:
    psnr: float
    ssim: float
    ciede2000: float | None


class Reference:
    """A clean picture. All the planes of a stack count together, as one picture."""

    def __init__(self, clean: Picture, protocol: Protocol, colour_error: bool) -> None:
        self.protocol, self.colour_error = protocol, colour_error
        self.range = value_range(clean)
        self.data_range = protocol.data_range or self.range.span
        self.planes = clean.planes()
        self._white = clean.pages[0].white
        _require_finite(self.planes)
        if 2 * protocol.border >= min(side for plane in self.planes for side in plane.shape[:2]):
            raise DenoiserError(f"a border of {protocol.border} px leaves nothing to score")

    def align(self, picture: Picture) -> list[np.ndarray]:
        """The planes of another picture, in the clean one's units."""
        planes = picture.planes()
        if [plane.shape[:2] for plane in planes] != [plane.shape[:2] for plane in self.planes]:
            raise DenoiserError("differs from the clean picture in size or in its number of pages or channels")
        _require_finite(planes)
        factor = self._white / picture.pages[0].white
        if factor == 1:
            return planes
        # Another type may hold the same share of its own white, or the same numbers: floats often keep raw counts.
        theirs, ours = (fmean(np.abs(plane).mean(dtype=float) for plane in side) for side in (planes, self.planes))
        if ours and theirs and abs(math.log(theirs / ours)) < abs(math.log(theirs * factor / ours)):
            return planes
        return [np.multiply(plane, factor, dtype=np.float32) for plane in planes]

    def round(self, picture: Picture) -> list[np.ndarray]:
        """The planes of a picture of floats from 0 to 1, clipped and rounded to the clean one's type."""
        planes = picture.planes()
        _require_finite(planes)
        return [self.range.to_stored(plane, clean.dtype) for plane, clean in zip(planes, self.planes, strict=True)]

    def measure(self, planes: list[np.ndarray]) -> Measures:
        border = self.protocol.border
        inner = np.s_[border : -border or None, border : -border or None]
        # A grey picture meets an RGB one when a tool writes only RGB.
        pairs = [np.broadcast_arrays(a[inner], b[inner]) for a, b in zip(planes, self.planes, strict=True)]
        colour = None
        if self.colour_error:
            colour = fmean([ciede2000(a, b, self.data_range) for a, b in pairs], [a[..., 0].size for a, _ in pairs])
        if self.protocol.channels is Channels.LUMA:
            pairs = [(luma(a, self.data_range), luma(b, self.data_range)) for a, b in pairs]
        sizes = [a.size for a, _ in pairs]
        error = fmean([mean_squared_error(a, b) for a, b in pairs], sizes)
        similarity = fmean([ssim(a, b, self.data_range, self.protocol.ssim_window) for a, b in pairs], sizes)
        if not math.isfinite(error + similarity + (colour or 0)):
            raise DenoiserError("its values are too large to score")
        return Measures(psnr(error, self.data_range), similarity, colour)


def _require_finite(planes: list[np.ndarray]) -> None:
    if not all(plane.dtype.kind != "f" or np.isfinite(plane).all() for plane in planes):
        raise DenoiserError("holds NaN or infinite values, which cannot be scored")
