"""The part of a picture that `--crop` names."""

import re
from dataclasses import dataclass

from denoiser_cli.errors import DenoiserError, UsageError
from denoiser_cli.images import Picture, exif

Window = tuple[slice, slice]
_CONTEXT = 96  # pixels around a crop that the network sees too; a multiple of every model's grid


@dataclass(frozen=True)
class Crop:
    """In the picture as a viewer shows it."""

    left: int
    top: int
    width: int
    height: int

    @classmethod
    def parse(cls, text: str) -> "Crop":
        found = re.fullmatch(r"(\d+),(\d+),(\d+),(\d+)", text.replace(" ", ""))
        crop = found and cls(*map(int, found.groups()))
        if not crop or not crop.width or not crop.height:
            raise UsageError(f"--crop takes LEFT,TOP,WIDTH,HEIGHT in pixels, such as 100,200,512,512, not '{text}'")
        return crop

    def windows(self, picture: Picture) -> tuple[Window, Window]:
        """In stored rows and columns: the crop with its surroundings, and the crop within those."""
        if any(page.pixels.shape[:2] != picture.size for page in picture.pages):
            raise DenoiserError("cannot be cropped, because its pages differ in size")
        *flips, swap = exif.turns(picture.metadata.orientation)
        spans = [(self.top, self.height), (self.left, self.width)][:: -1 if swap else 1]
        outer, inner = [], []
        for (start, length), size, flip in zip(spans, picture.size, flips, strict=True):
            if start >= size:
                height, width = picture.size[:: -1 if swap else 1]
                raise DenoiserError(f"the crop lies outside the picture, which is {width} x {height}")
            stop = min(start + length, size)
            start, stop = (size - stop, size - start) if flip else (start, stop)
            first = max(0, start // _CONTEXT - 1) * _CONTEXT
            outer.append(slice(first, stop + _CONTEXT))
            inner.append(slice(start - first, stop - first))
        return (outer[0], outer[1]), (inner[0], inner[1])
