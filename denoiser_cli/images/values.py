"""Facts about a picture's values that noise and scores are measured against."""

from contextlib import suppress
from dataclasses import dataclass
from hashlib import file_digest, sha256
from pathlib import Path

import numpy as np

from denoiser_cli.errors import DenoiserError
from denoiser_cli.images.picture import Picture
from denoiser_cli.strips import strips


@dataclass(frozen=True)
class ValueRange:
    black: float
    white: float

    @property
    def span(self) -> float:
        return self.white - self.black

    def to_unit(self, stored: np.ndarray) -> np.ndarray:
        unit = np.subtract(stored, self.black, dtype=np.float32)
        unit /= self.span
        return unit

    def to_stored(self, unit: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """H x W x C shares of the range, clipped to it and rounded to the type."""
        stored = np.empty(unit.shape, dtype)
        for rows in strips(*unit.shape[:2]):
            values = unit[rows].clip(0, 1).astype(np.result_type(dtype, np.float32)) * self.span + self.black
            stored[rows] = values if dtype.kind == "f" else np.rint(values)
        return stored


def value_range(picture: Picture) -> ValueRange:
    """All that an integer type can hold; for floats 0..1, widened to take in the picture's finite values."""
    bounds: list[float] = []
    for page in picture.pages:
        for plane in page.planes():
            if plane.dtype.kind == "f":
                finite = np.isfinite(plane)
                bounds += [plane.min(initial=0, where=finite), plane.max(initial=1, where=finite)]
            else:
                bounds += [np.iinfo(plane.dtype).min, page.white]
    if not bounds:
        raise DenoiserError("holds only a mask, and no picture")
    return ValueRange(min(map(float, bounds)), max(map(float, bounds)))


def content_digest(path: Path) -> str | None:
    """Of a file's bytes. None if there are none to read, which reading it as a picture will report."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file_digest(file, "sha256").hexdigest()
    return None


def pixel_digest(*pictures: Picture) -> str:
    """Equal for pictures whose planes are equal, whatever their format and metadata."""
    digest = sha256()
    for plane in (plane for picture in pictures for plane in picture.planes()):
        digest.update(f"{plane.shape}{plane.dtype.name}".encode())
        for rows in strips(*plane.shape[:2]):
            digest.update(plane[rows].tobytes())
    return digest.hexdigest()[:16]
