"""WebP, through Pillow."""

import io
import struct
from dataclasses import dataclass
from pathlib import Path

from PIL.WebPImagePlugin import WebPImageFile

from denoiser_cli.errors import DenoiserError
from denoiser_cli.images import exif
from denoiser_cli.images.formats import ANIMATION, WriteOptions
from denoiser_cli.images.formats.lossy import encode_no_worse
from denoiser_cli.images.formats.pillow import open_as, to_array, to_image
from denoiser_cli.images.limits import Extent
from denoiser_cli.images.picture import Metadata, Page, Picture


@dataclass(frozen=True)
class _Coding:
    lossless: bool
    source_bytes: int


def measure(path: Path) -> list[Extent]:
    with open_as(WebPImageFile, path) as image:
        return [Extent(image.height, image.width)]


def read(path: Path) -> Picture:
    data = path.read_bytes()
    with open_as(WebPImageFile, io.BytesIO(data)) as image:
        if image.is_animated:
            raise DenoiserError(ANIMATION)
        page = Page.from_samples(to_array(image))
        block = image.info.get("exif", b"").removeprefix(exif.PREFIX)
        metadata = Metadata(icc=image.info.get("icc_profile"), exif=block or None, xmp=image.info.get("xmp"))
    return Picture((page,), "WebP", metadata, coding=_Coding(b"VP8 " not in _chunk_names(data), len(data)))


def write(picture: Picture, path: Path, options: WriteOptions) -> list[str]:
    image, metadata = to_image(picture.pages[0]), picture.metadata
    coding = picture.coding or _Coding(options.quality is None, 0)

    def encode(quality: int) -> bytes:
        buffer = io.BytesIO()
        tags = {"icc_profile": metadata.icc, "exif": metadata.exif or b"", "xmp": metadata.xmp or b""}
        image.save(buffer, "WebP", lossless=coding.lossless, quality=quality, exact=True, **tags)
        return buffer.getvalue()

    if coding.lossless:
        data = encode(25)  # here the number is effort, not quality
    else:
        data = encode_no_worse(encode, options.quality, 0 if picture.origin else coding.source_bytes)
    body = data[8:]
    if options.stamp:
        body += struct.pack("<4sI", b"dnst", len(options.stamp)) + options.stamp + bytes(len(options.stamp) % 2)
    path.write_bytes(struct.pack("<4sI", b"RIFF", len(body)) + body)
    return []


def _chunk_names(data: bytes) -> list[bytes]:
    names, position = [], 12
    while position + 8 <= len(data):
        name, size = struct.unpack_from("<4sI", data, position)
        names.append(name)
        position += 8 + size + size % 2
    return names
