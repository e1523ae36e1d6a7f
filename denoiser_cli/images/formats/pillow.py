"""Opening files with Pillow, and moving pixels between it and numpy."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import IO, TypeVar

import numpy as np
from PIL import Image

from denoiser_cli.images.picture import Page
from denoiser_cli.strips import strips

Opened = TypeVar("Opened", bound=Image.Image)
_opening = threading.Lock()


def open_as(plugin: Callable[[Path | IO[bytes]], Opened], source: Path | IO[bytes]) -> Opened:
    """Read a header without Pillow's size limit, which is lower than ours and belongs to the whole process."""
    with _opening:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return plugin(source)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def to_array(image: Image.Image) -> np.ndarray:
    """H x W x C. Copied in strips, because `np.asarray` holds two more copies of the whole at its peak."""
    image.load()
    samples = np.empty((image.height, image.width, len(image.getbands())), np.uint8)
    for rows in strips(image.height, image.width):
        samples[rows] = np.atleast_3d(np.asarray(image.crop((0, rows.start, image.width, rows.stop))))
    return samples


def to_image(page: Page) -> Image.Image:
    samples = page.samples()
    if page.colour == "cmyk":
        return Image.frombytes("CMYK", samples.shape[1::-1], (255 - samples).tobytes())
    return Image.fromarray(samples)
