"""AVIF: pixels through imagecodecs, which keeps 10 and 12 bits and alpha exactly; the metadata is added in `boxes`."""

import io
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL.AvifImagePlugin import AvifImageFile

from denoiser_cli.errors import DenoiserError
from denoiser_cli.images import exif
from denoiser_cli.images.formats import ANIMATION, WriteOptions
from denoiser_cli.images.formats.boxes import Box, Container, stamp_box
from denoiser_cli.images.formats.lossy import SRGB_CICP, encode_no_worse, unusual_cicp
from denoiser_cli.images.formats.pillow import open_as
from denoiser_cli.images.limits import Extent
from denoiser_cli.images.picture import Metadata, Page, Picture

_COPIED = (b"pasp", b"clli", b"mdcv", b"cclv", b"amve", b"clap")
_IDENTITY_MATRIX, _BT601 = 0, 6  # only lossless files use the first
# For each EXIF orientation: quarter turns anticlockwise, then the mirror axis.
_TURNS = {2: (0, 1), 3: (2, None), 4: (0, 0), 5: (1, 0), 6: (3, None), 7: (3, 0), 8: (1, None)}
_SPEED = 8


@dataclass(frozen=True)
class _Coding:
    chroma: str = "444"
    matrix: int = _BT601
    source_bytes: int = 0
    properties: list[Box] = field(default_factory=list)


def measure(path: Path) -> list[Extent]:
    with open_as(AvifImageFile, path) as image:
        if image.is_animated:
            raise DenoiserError(ANIMATION)
        return [Extent(image.height, image.width)]


def read(path: Path) -> Picture:
    data = path.read_bytes()
    container = Container(data)
    properties = container.properties()
    flags = dict(properties)[b"av1C"][2]
    bits = 12 if flags & 0x20 else 10 if flags & 0x40 else None
    page = Page.from_samples(imagecodecs.avif_decode(data, 0), bits)
    if page.alpha and container.premultiplied:
        raise DenoiserError("AVIF with premultiplied alpha is not supported; save it with straight alpha")
    tags = [struct.unpack(">HHH", body[4:10]) for name, body in properties if (name, body[:4]) == (b"colr", b"nclx")]
    primaries, curve, matrix = tags[0] if tags else (*SRGB_CICP, _BT601)
    with open_as(
        AvifImageFile, io.BytesIO(data)
    ) as image:  # which folds the rotation and mirror boxes into the EXIF block
        block = image.info.get("exif", b"").removeprefix(exif.PREFIX)
        cicp = unusual_cicp(primaries, curve)
        metadata = Metadata(image.info.get("icc_profile"), cicp, exif=block or None, xmp=image.info.get("xmp"))
    chroma = {0x0C: "420", 0x08: "422"}.get(flags & 0x0C, "444")
    coding = _Coding(chroma, matrix, len(data), [box for box in properties if box[0] in _COPIED])
    return Picture((page,), "AVIF", metadata, coding=coding, notes=container.notes)


def write(picture: Picture, path: Path, options: WriteOptions) -> list[str]:
    page, metadata, coding = picture.pages[0], picture.metadata, picture.coding or _Coding()
    samples, bits, notes = page.samples(), page.bits, []
    if samples.itemsize > 1 and not bits:
        samples, bits = samples >> np.uint16(4), 12
        notes.append("AVIF cannot hold 16 bits (written as 12)")
    lossless = coding.matrix == _IDENTITY_MATRIX
    primaries, curve = metadata.cicp or ((2, 2) if metadata.icc else SRGB_CICP)

    def encode(quality: int) -> bytes:
        level = 100 if lossless else min(quality, 99)  # 100 would switch to lossless RGB
        colour: dict[str, Any] = {"primaries": primaries, "transfer": curve, "matrix": coding.matrix}
        chroma = coding.chroma if page.colour == "rgb" else None
        return bytes(
            imagecodecs.avif_encode(samples, level, speed=_SPEED, bitspersample=bits, pixelformat=chroma, **colour)
        )

    data = encode_no_worse(encode, options.quality, 0 if lossless or picture.origin else coding.source_bytes)
    properties = [(b"colr", b"prof" + metadata.icc)] if metadata.icc else []
    properties += [box for box in coding.properties if not (picture.origin and box[0] == b"clap")]
    quarters, mirror = _TURNS.get(metadata.orientation, (0, None))
    properties += [(b"irot", bytes([quarters]))] if quarters else []
    properties += [] if mirror is None else [(b"imir", bytes([mirror]))]
    only_orientation = set(exif.parse(metadata.exif)[1]) == {exif.ORIENTATION}
    data = Container(data).extended(properties, None if only_orientation else metadata.exif, metadata.xmp)
    path.write_bytes(data + stamp_box(options.stamp))
    return notes
