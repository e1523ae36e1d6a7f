"""File to picture and back: pixels, alpha and metadata. Each codec is imported when a file first needs it."""

from denoiser_cli.images.files import read_picture, read_size, write_picture
from denoiser_cli.images.find import find_pictures
from denoiser_cli.images.limits import Limits
from denoiser_cli.images.picture import Metadata, Page, Picture

__all__ = ["Limits", "Metadata", "Page", "Picture", "find_pictures", "read_picture", "read_size", "write_picture"]
