"""OpenEXR: the colour channels are replaced; the header, the other channels and the other parts are written back."""

import io
import re
import struct
from dataclasses import dataclass, replace
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

import numpy as np
import OpenEXR

from denoiser_cli.errors import DenoiserError
from denoiser_cli.images.formats import WriteOptions
from denoiser_cli.images.limits import Extent
from denoiser_cli.images.picture import Page, Picture

_BEAUTY = re.compile(r"(^|[._])(|combined|composite|beauty|rgba?|colou?r|c|image|main|left|right)$", re.IGNORECASE)
_DATA = re.compile(r"normal|albedo|depth|position|vector|motion|crypto|mask|variance|(^|\.)(n|p|uv|id)$", re.IGNORECASE)
_LOSSY = ("B44", "DWA")
_STAMP = "denoiser"
_ESSENTIAL = {"compression", "dataWindow", "displayWindow", "lineOrder", "name", "pixelAspectRatio", "tiles", "type"}
_ESSENTIAL |= {"chromaticities", "colorInteropID", "adoptedNeutral", "whiteLuminance", "view", "multiView"}


@dataclass(frozen=True)
class _Part:
    header: dict[str, Any]
    channels: dict[str, np.ndarray]  # that pass through


@dataclass(frozen=True)
class _Coding:
    parts: list[_Part]
    places: list[tuple[int, list[str]]]  # for each page, its part and the names of its channels


def measure(path: Path) -> list[Extent]:
    extents = []
    with path.open("rb") as file:
        for part in OpenEXR.File(file, header_only=True).parts:
            if part.type() in (OpenEXR.deepscanline, OpenEXR.deeptile):
                raise DenoiserError("deep EXR is not supported; flatten it first")
            if any(channel.xSampling * channel.ySampling > 1 for channel in part.header["channels"]):
                raise DenoiserError("EXR with subsampled chroma is not supported; save it as RGB")
            (left, top), (right, bottom) = (map(int, corner) for corner in part.header["dataWindow"])
            extents.append(Extent(bottom - top + 1, right - left + 1))
    return extents


def read(path: Path) -> Picture:
    with path.open("rb") as file:
        tiled = [part.type() == OpenEXR.tiledimage for part in OpenEXR.File(file, header_only=True).parts]
        with mmap(file.fileno(), 0, access=ACCESS_READ) as data:
            if not _is_whole(data, tiled):
                raise ValueError("it ends too early")
        file.seek(0)
        stored = OpenEXR.File(file, separate_channels=True).parts
    if len(stored) != len(tiled):
        raise ValueError("its pixels cannot be decoded")
    parts = [_Part(dict(part.header), {name: item.pixels for name, item in part.channels.items()}) for part in stored]
    places = _colour_layers(parts)
    pages = []
    for number, (index, names) in enumerate(places):
        channels = parts[index].channels
        pixels = np.dstack([channels.pop(name) for name in names])
        alpha = channels.get(names[0][:-1] + "A")
        page = Page(pixels, "rgb" if len(names) == 3 else "grey", series=number)
        pages.append(page if alpha is None else replace(page, extra=alpha[..., None], alpha="premultiplied"))
    others = sum(len(part.channels) for part in parts) - sum(page.extra is not None for page in pages)
    private = ("the other channels",) * (others > 0) + ("the chromaticities",) * ("chromaticities" in parts[0].header)
    pyramid = any("tiles" in part.header and part.header["tiles"].mode != OpenEXR.ONE_LEVEL for part in parts)
    return Picture(
        tuple(pages),
        "EXR",
        transfer="linear",
        coding=_Coding(parts, places),
        verbatim=True,
        private=private,
        notes=("the smaller mipmap levels are left out",) * pyramid,
    )


def write(picture: Picture, path: Path, options: WriteOptions) -> list[str]:
    if picture.coding:
        parts = [_Part(_header(part.header, picture), _window(part, picture)) for part in picture.coding.parts]
        for page, (index, names) in zip(picture.pages, picture.coding.places, strict=True):
            parts[index].channels.update(zip(names, np.moveaxis(page.pixels, 2, 0), strict=True))
    else:
        parts = [_new_part(picture.pages[0])]
    if options.stamp:
        parts[0].header[_STAMP] = options.stamp.decode()
    stored = [
        OpenEXR.Part(
            part.header,
            {name: np.ascontiguousarray(pixels) for name, pixels in part.channels.items()},
            part.header.get("name", ""),
        )
        for part in parts
    ]
    buffer = io.BytesIO()  # the library does not report every failed write to a file
    OpenEXR.File(stored).write(buffer)
    path.write_bytes(buffer.getbuffer())
    return []


def _is_whole(data: mmap, tiled: list[bool]) -> bool:
    """Whether the last block of pixels ends within the file. The library only prints warnings when it does not."""
    multipart = data[5] & 0x10
    position = 8
    while True:
        while data[position]:  # an attribute: name, type, size and value
            position = data.find(b"\0", data.find(b"\0", position) + 1) + 1
            position += 4 + struct.unpack_from("<I", data, position)[0]
        position += 1
        if not multipart or not data[position]:
            break
    position += bool(multipart)
    first, last = len(data), 0
    while position < first:  # the table of the blocks' offsets ends where the first block starts
        offset = int.from_bytes(data[position : position + 8], "little")
        first, last, position = min(first, offset), max(last, offset), position + 8
    part = int.from_bytes(data[last : last + 4], "little") if multipart else 0
    size_at = last + (4 if multipart else 0) + (16 if tiled[part] else 4)
    return first > 0 and size_at + 4 + int.from_bytes(data[size_at : size_at + 4], "little") <= len(data)


def _colour_layers(parts: list[_Part]) -> list[tuple[int, list[str]]]:
    """The finished picture's channels, or else those of every layer that holds light and not data."""
    layers = []
    for index, part in enumerate(parts):
        floats = {name for name, pixels in part.channels.items() if pixels.dtype.kind == "f"}
        for prefix in sorted({name[: name.rfind(".") + 1] for name in floats}):
            # A layer's own Y is as likely a vector's as a luminance.
            for letters in ("RGB", "rgb") if prefix + "X" in floats else ("RGB", "rgb", "Y"):
                names = [prefix + letter for letter in letters]
                if floats.issuperset(names):
                    label = prefix[:-1] or (part.header.get("name", "") if len(parts) > 1 else "")
                    layers.append((label, index, names))
                    break
    light = [layer for layer in layers if not _DATA.search(layer[0])]
    chosen = [layer for layer in light if _BEAUTY.search(layer[0])] or light
    if not chosen:
        raise DenoiserError("no colour to denoise: the EXR has neither R, G and B channels nor Y")
    return [(index, names) for _, index, names in chosen]


def _header(source: dict[str, Any], picture: Picture) -> dict[str, Any]:
    stale = ("channels", "chunkCount", _STAMP)
    header = {
        key: value for key, value in source.items() if key not in stale and (picture.verbatim or key in _ESSENTIAL)
    }
    if header["compression"].name.startswith(_LOSSY):
        header["compression"] = OpenEXR.ZIP_COMPRESSION  # or the channels that pass through would change
    if "tiles" in header:
        header["tiles"].mode = OpenEXR.ONE_LEVEL
    if picture.origin:
        corner = header["dataWindow"][0] + np.array(picture.origin[::-1], np.int32)
        header["dataWindow"] = header["displayWindow"] = (corner, corner + np.array(picture.size[::-1], np.int32) - 1)
    return header


def _window(part: _Part, picture: Picture) -> dict[str, np.ndarray]:
    if not picture.origin:
        return dict(part.channels)
    (top, left), (height, width) = picture.origin, picture.size
    return {name: pixels[top : top + height, left : left + width] for name, pixels in part.channels.items()}


def _new_part(page: Page) -> _Part:
    pixels = page.pixels * page.extra if page.alpha == "straight" and page.extra is not None else page.pixels
    channels = dict(zip("RGB" if page.colour == "rgb" else "Y", np.moveaxis(pixels, 2, 0), strict=True))
    if page.extra is not None:
        channels["A"] = page.extra[..., 0]
    return _Part({"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}, channels)
