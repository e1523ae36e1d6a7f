"""EXIF blocks. They are copied as bytes wherever they can be, and parsed only for the orientation or for TIFF."""

import struct

import numpy as np

from denoiser_cli.images.ifd import SHORT, Directory, Layout

PREFIX = b"Exif\0\0"
ORIENTATION = 274


def parse(block: bytes | None) -> tuple[Layout, Directory]:
    """The first directory, with its EXIF and GPS ones; empty when the block is absent or beyond reading."""
    try:
        layout = Layout.of(block or b"")
        return layout, next(layout.directories(block or b""), {})
    except (ValueError, struct.error):
        return Layout(), {}


def build(order: str, directory: Directory) -> bytes | None:
    if not directory:
        return None
    return (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, 8) + Layout(order).pack(directory, 8)


def orientation(block: bytes | None) -> int:
    layout, directory = parse(block)
    value = int(layout.number(directory, ORIENTATION, 1))
    return value if 1 <= value <= 8 else 1


def of_orientation(value: int) -> bytes | None:
    """A block that holds nothing else."""
    return None if value == 1 else build("<", {ORIENTATION: Layout().entry(SHORT, value)})


def turns(value: int) -> tuple[bool, bool, bool]:
    """How to show stored pixels: whether to reverse the rows, reverse the columns, and then swap the two."""
    return value in (3, 4, 6, 7), value in (2, 3, 7, 8), value >= 5


def upright(pixels: np.ndarray, value: int) -> np.ndarray:
    flip_rows, flip_columns, swap = turns(value)
    pixels = pixels[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1]
    return pixels.swapaxes(0, 1) if swap else pixels
