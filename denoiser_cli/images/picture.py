"""What a file holds, apart from how it is stored."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from denoiser_cli.images import exif

# "grey" is any number of channels that are denoised apart; a "mask" is never denoised.
Colour = Literal["grey", "rgb", "cmyk", "mask"]
Transfer = Literal["auto", "display", "linear"]


@dataclass(frozen=True)
class Metadata:
    """What can move from one format to another."""

    icc: bytes | None = None
    cicp: tuple[int, int] | None = None  # colour primaries and transfer curve, as H.273 numbers
    png_colour: tuple[tuple[bytes, bytes], ...] = ()  # chunks such as gAMA, by name
    exif: bytes | None = None  # from the byte-order mark on
    xmp: bytes | None = None
    iptc: bytes | None = None  # bare IIM records
    dpi: tuple[float, float] | None = None

    @property
    def orientation(self) -> int:
        return exif.orientation(self.exif)

    def stripped(self) -> "Metadata":
        """Only colour and orientation."""
        return Metadata(self.icc, self.cicp, self.png_colour, exif.of_orientation(self.orientation))


@dataclass(frozen=True, eq=False)
class Page:
    """One two-dimensional image: a photo, a slice of a stack or a layer of a render."""

    pixels: np.ndarray  # H x W x C in the stored type and orientation; larger is brighter, for inks too
    colour: Colour
    extra: np.ndarray | None = None  # H x W x K samples that pass through untouched
    alpha: Literal["straight", "premultiplied"] | None = None  # what the first extra sample is
    bits: int | None = None  # when fewer than the type's
    series: Hashable = 0  # pages of one series, such as a channel over Z and T, share one scaling

    @classmethod
    def from_samples(cls, samples: np.ndarray, bits: int | None = None) -> "Page":
        """From H x W, or H x W x C with C of 1 (grey), 2 (grey and alpha), 3 (RGB) or 4 (RGBA)."""
        samples = np.atleast_3d(samples)
        colour: Colour = "rgb" if samples.shape[2] >= 3 else "grey"
        if samples.shape[2] in (2, 4):
            return cls(samples[..., :-1], colour, samples[..., -1:], "straight", bits)
        return cls(samples, colour, bits=bits)

    @property
    def white(self) -> float:
        """The nominal largest value."""
        if self.pixels.dtype.kind == "f":
            return 1.0
        return 2**self.bits - 1 if self.bits else int(np.iinfo(self.pixels.dtype).max)

    def samples(self) -> np.ndarray:
        """The pixels and the extra samples as one contiguous array, which is H x W if it has one channel."""
        samples = self.pixels if self.extra is None else np.dstack([self.pixels, self.extra])
        return np.ascontiguousarray(samples[..., 0] if samples.shape[2] == 1 else samples)

    def planes(self) -> list[np.ndarray]:
        if self.colour == "mask":
            return []
        together = 0 if self.colour == "grey" else 3
        apart = [self.pixels[..., index : index + 1] for index in range(together, self.pixels.shape[2])]
        return [self.pixels[..., :3], *apart] if together else apart

    def _with_planes(self, supply: Iterator[np.ndarray]) -> "Page":
        planes = [next(supply) for _ in self.planes()]
        if not planes:
            return self
        pixels = planes[0] if len(planes) == 1 else np.dstack(planes)
        if self.alpha == "premultiplied" and self.extra is not None:
            # Any colour that bled into empty pixels would glow when the picture is laid over another.
            pixels = np.where((self.extra[..., :1] == 0) & (self.pixels == 0), self.pixels, pixels)
        return replace(self, pixels=pixels)


@dataclass(frozen=True, eq=False)
class Picture:
    pages: tuple[Page, ...]
    format: str = "PNG"
    metadata: Metadata = field(default_factory=Metadata)
    transfer: Transfer = "auto"  # "auto" when the file does not say
    scientific: bool = False  # the file says that its values are measurements
    coding: Any = None  # how `format` stored the pixels; only its own module looks inside
    verbatim: Any = None  # all the metadata as `format` stored it, written back in place of `metadata`
    private: tuple[str, ...] = ()  # names of the things that only `format` can hold
    notes: tuple[str, ...] = ()  # what the file holds that no output will
    origin: tuple[int, int] | None = None  # top and left in the file, once cropped

    @classmethod
    def from_array(cls, samples: np.ndarray) -> "Picture":
        return cls((Page.from_samples(samples),))

    @property
    def size(self) -> tuple[int, int]:
        """Height and width of the first page, as stored."""
        height, width = self.pages[0].pixels.shape[:2]
        return height, width

    def planes(self) -> list[np.ndarray]:
        """The H x W x C arrays (C is 1 or 3) that get denoised, in the stored type and without alpha."""
        return [plane for page in self.pages for plane in page.planes()]

    def with_planes(self, planes: Sequence[np.ndarray]) -> "Picture":
        """The same picture with other values in place of `planes()`."""
        if [(new.shape, new.dtype) for new in planes] != [(old.shape, old.dtype) for old in self.planes()]:
            raise ValueError("the new planes must match the old in number, shape and type")
        supply = iter(planes)
        return replace(self, pages=tuple(page._with_planes(supply) for page in self.pages))

    def cropped(self, rows: slice, columns: slice) -> "Picture":
        """A part of every page, in stored coordinates."""
        pages = tuple(
            replace(
                page, pixels=page.pixels[rows, columns], extra=None if page.extra is None else page.extra[rows, columns]
            )
            for page in self.pages
        )
        top, left = self.origin or (0, 0)
        return replace(self, pages=pages, origin=(top + rows.start, left + columns.start))

    def stripped(self) -> "Picture":
        """Without any metadata but colour and orientation."""
        return replace(self, metadata=self.metadata.stripped(), verbatim=None)
