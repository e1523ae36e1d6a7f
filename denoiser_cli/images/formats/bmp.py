"""BMP: read through Pillow; written here, because Pillow's writer keeps neither alpha nor the colour space."""

import io
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL.BmpImagePlugin import BmpImageFile

from denoiser_cli.images.formats import WriteOptions
from denoiser_cli.images.formats.pillow import open_as, to_array
from denoiser_cli.images.limits import Extent
from denoiser_cli.images.picture import Metadata, Page, Picture
from denoiser_cli.multiples import round_up
from denoiser_cli.strips import strips

_FILE_HEADER, _PLAIN_HEADER, _V4_HEADER, _V5_HEADER = 14, 40, 108, 124
_COLOUR_SPACE = slice(_FILE_HEADER + 56, _FILE_HEADER + _V4_HEADER)  # its kind, end points and gammas
_SRGB, _EMBEDDED, _LINKED = b"BGRs", b"DEBM", b"KNIL"
_PLAIN, _BIT_FIELDS = 0, 3
_INCHES_PER_METRE = 39.3701


@dataclass(frozen=True)
class _Coding:
    colour_space: bytes | None = None
    declares_alpha: bool = True  # many programs put alpha in the spare fourth byte without saying so


def measure(path: Path) -> list[Extent]:
    with open_as(BmpImageFile, path) as image:
        return [Extent(image.height, image.width)]


def read(path: Path) -> Picture:
    data = path.read_bytes()
    start, header, _, signed_height, _, bits, compression = struct.unpack_from("<10xIIiiHHI", data.ljust(34))
    with open_as(BmpImageFile, io.BytesIO(data)) as image:
        samples = to_array(image.convert({"1": "L", "P": "RGB"}.get(image.mode, image.mode)))
        dpi = image.info.get("dpi")
    undeclared = header >= _PLAIN_HEADER and (bits, compression, samples.shape[2]) == (32, _PLAIN, 3)
    if undeclared:
        spare = np.frombuffer(data, np.uint8, samples.size // 3 * 4, start)[3::4].reshape(samples.shape[:2])
        samples = np.dstack([samples, spare[::-1] if signed_height > 0 else spare]) if spare.any() else samples
    space = data[_COLOUR_SPACE] if header >= _V4_HEADER and not data[_COLOUR_SPACE].startswith(_LINKED) else None
    icc = None
    if header == _V5_HEADER and space and space.startswith(_EMBEDDED):
        offset, size = struct.unpack_from("<II", data, _FILE_HEADER + 112)
        icc = data[_FILE_HEADER + offset :][:size]
    metadata = Metadata(icc=icc, dpi=dpi if dpi and all(dpi) else None)
    return Picture((Page.from_samples(samples),), "BMP", metadata, coding=_Coding(space, not undeclared))


def write(picture: Picture, path: Path, options: WriteOptions) -> list[str]:
    page, coding, icc = picture.pages[0], picture.coding or _Coding(), picture.metadata.icc or b""
    samples = np.atleast_3d(page.samples())
    height, width, channels = samples.shape
    order = {1: [0], 2: [0, 0, 0, 1], 3: [2, 1, 0], 4: [2, 1, 0, 3]}[channels]
    stride = round_up(width * len(order), 4)
    palette = b"".join(bytes([level] * 3 + [0]) for level in range(256)) if channels == 1 else b""
    masked = bool(page.alpha) and coding.declares_alpha
    header_bytes = _V5_HEADER if masked or icc or coding.colour_space else _PLAIN_HEADER
    start = _FILE_HEADER + header_bytes + len(palette)
    end = start + stride * height
    density = [round(dpi * _INCHES_PER_METRE) for dpi in picture.metadata.dpi or (0, 0)]
    header = struct.pack("<IiiHHI", header_bytes, width, height, 1, 8 * len(order), _BIT_FIELDS if masked else _PLAIN)
    header += struct.pack("<IIIII", stride * height, *density, len(palette) // 4, 0)
    header += struct.pack("<4I", 0xFF0000, 0xFF00, 0xFF, 0xFF000000) if masked else bytes(16)
    header += struct.pack("52s", _EMBEDDED if icc else coding.colour_space or _SRGB)
    header += struct.pack("<4I", 4, end - _FILE_HEADER if icc else 0, len(icc), 0)
    with path.open("wb") as file:
        file.write(struct.pack("<2sI4xI", b"BM", end + len(icc) + len(options.stamp), start))
        file.write(header[:header_bytes] + palette)
        for rows in strips(height, width):
            block = samples[::-1][rows][..., order].reshape(-1, width * len(order))
            file.write(np.pad(block, ((0, 0), (0, stride - block.shape[1]))).tobytes())
        file.write(icc + options.stamp)
    return []
