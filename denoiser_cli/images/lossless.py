"""The formats whose files give back exactly the values that were written."""

from denoiser_cli.images.convert import convert
from denoiser_cli.images.formats import FORMATS
from denoiser_cli.images.picture import Picture

LOSSLESS_FORMATS = ("PNG", "TIFF", "EXR", "BMP")


def lossless(picture: Picture) -> Picture:
    """The picture in its own format if that is lossless, or else as PNG."""
    return picture if picture.format in LOSSLESS_FORMATS else convert(picture, FORMATS["PNG"])
