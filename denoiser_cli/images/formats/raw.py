"""Camera raw, developed by LibRaw to 16-bit sRGB with the camera's white balance. The result is a TIFF."""

import io
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import rawpy
from PIL import ImageCms, JpegImagePlugin

from denoiser_cli.errors import DenoiserError
from denoiser_cli.images import exif
from denoiser_cli.images.formats import WriteOptions, tiff_tags
from denoiser_cli.images.ifd import SHORT
from denoiser_cli.images.limits import Extent
from denoiser_cli.images.picture import Metadata, Page, Picture

_ORIENTATIONS = {0: 1, 1: 2, 3: 3, 2: 4, 4: 5, 6: 6, 7: 7, 5: 8}  # by LibRaw's flip
_PROFILE_DATE = slice(24, 36)


def measure(path: Path) -> list[Extent]:
    with path.open("rb") as file, rawpy.RawPy() as raw:
        raw.open_buffer(file)
        return [Extent(raw.sizes.height, raw.sizes.width)]


def read(path: Path) -> Picture:
    with path.open("rb") as file, rawpy.imread(file) as raw:
        orientation = _ORIENTATIONS.get(raw.sizes.flip, 1)
        metadata = _camera_metadata(path, raw)
        pixels = raw.postprocess(
            output_bps=16, use_camera_wb=True, no_auto_bright=True, gamma=(2.4, 12.92), user_flip=0
        )
    layout, tags = exif.parse(metadata.exif)
    block = exif.build(layout.order, tags | {exif.ORIENTATION: layout.entry(SHORT, orientation)})
    page = Page.from_samples(pixels)
    metadata = replace(metadata, exif=block, icc=_srgb_profile() if page.colour == "rgb" else None)
    return Picture((page,), "TIFF", metadata, transfer="display")


def write(picture: Picture, path: Path, options: WriteOptions) -> list[str]:
    raise DenoiserError("raw files can only be read")


def _camera_metadata(path: Path, raw: rawpy.RawPy) -> Metadata:
    """From the file's first directory where it is laid out like TIFF, or else from its preview."""
    with suppress(ValueError):
        layout, (directory,) = tiff_tags.read_directories(path, 1)
        return tiff_tags.to_metadata(layout, directory)
    with suppress(rawpy.LibRawError, SyntaxError, TypeError):
        info = JpegImagePlugin.JpegImageFile(io.BytesIO(bytes(raw.extract_thumb().data))).info
        return Metadata(exif=info.get("exif", b"").removeprefix(exif.PREFIX), xmp=info.get("xmp"))
    return Metadata()


def _srgb_profile() -> bytes:
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    profile[_PROFILE_DATE] = bytes([7, 208, 0, 1, 0, 1]) + bytes(6)  # a fixed date, so that every run gives equal bytes
    return bytes(profile)
