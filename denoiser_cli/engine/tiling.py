"""Cutting a picture into overlapping tiles that start on the network's window grid."""

from dataclasses import dataclass
from itertools import product
from math import isqrt

from denoiser_cli.multiples import round_up

Box = tuple[slice, slice]


@dataclass(frozen=True)
class Geometry:
    """What a network asks of its input. See `Network`."""

    channels: int
    multiple: int
    margin: int
    bytes_per_pixel: int

    def rounded(self, size: int) -> int:
        return round_up(size, self.multiple)


@dataclass(frozen=True)
class Tile:
    seen: Box  # what the network gets
    kept: Box  # what is used of its result, in the picture's coordinates

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(span.stop - span.start for span in self.seen)

    @property
    def inner(self) -> tuple[slice, ...]:
        """`kept`, in the tile's own coordinates."""
        return tuple(slice(k.start - s.start, k.stop - s.start) for s, k in zip(self.seen, self.kept, strict=True))


def _spans(size: int, length: int, geometry: Geometry) -> list[tuple[slice, slice]]:
    """Windows of one length along an axis, the last moved back to end with the padded picture."""
    last = max(geometry.rounded(size) - length, 0)
    starts = [*range(0, last, max(length - 2 * geometry.margin, 1)), last]
    cuts = [0, *(start + geometry.margin for start in starts[1:]), size]
    return [(slice(start, min(start + length, size)), slice(*cuts[i : i + 2])) for i, start in enumerate(starts)]


def _even_length(size: int, longest: int, geometry: Geometry) -> int:
    """The shortest window with which the fewest windows of at most `longest` cover `size`."""
    overlap = 2 * geometry.margin
    core = max(longest // geometry.multiple * geometry.multiple - overlap, overlap, geometry.multiple)
    count = max(-(-(size - overlap) // core), 1)
    return geometry.rounded(-(-(size + (count - 1) * overlap) // count))


def plan_tiles(height: int, width: int, geometry: Geometry, side: int | None, most_pixels: int) -> list[Tile]:
    """Tiles with a kept part of `side` (0: one piece), or if that is None the least work within `most_pixels` each."""
    if side is None:
        square = isqrt(most_pixels)
        heights = {_even_length(height, square * eighths // 8, geometry) for eighths in range(4, 17)}
        options = [(tall, _even_length(width, most_pixels // tall, geometry)) for tall in sorted(heights)]
        options += [(_even_length(height, most_pixels // geometry.rounded(width), geometry), geometry.rounded(width))]

        def cost(option: tuple[int, int]) -> tuple[int, int]:
            count = len(_spans(height, option[0], geometry)) * len(_spans(width, option[1], geometry))
            return max(option[0] * option[1], most_pixels), count * option[0] * option[1]

        tall, wide = min(options, key=cost)
    else:
        tall = wide = geometry.rounded(side or max(height, width)) + 2 * geometry.margin
    pairs = product(_spans(height, tall, geometry), _spans(width, wide, geometry))
    return [Tile((rows[0], columns[0]), (rows[1], columns[1])) for rows, columns in pairs]
