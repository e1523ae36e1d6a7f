"""Moving pixels between Pillow and numpy."""

import numpy as np
from PIL import Image

from denoiser_cli.images.picture import Page
from denoiser_cli.strips import strips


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
