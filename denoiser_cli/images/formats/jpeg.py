"""JPEG: pixels through Pillow; metadata segments and whatever follows the picture are copied unparsed."""

import io
import struct
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, JpegImagePlugin

from denoiser_cli.errors import DenoiserError
from denoiser_cli.images import exif, iptc, stamp
from denoiser_cli.images.formats import WriteOptions
from denoiser_cli.images.formats.pillow import open_as, to_array, to_image
from denoiser_cli.images.ifd import Entry
from denoiser_cli.images.limits import Extent
from denoiser_cli.images.picture import Metadata, Page, Picture

Segment = tuple[int, bytes]
_APP0, _APP1, _APP2, _APP13, _APP14, _APP15, _COMMENT, _SCAN = 0xE0, 0xE1, 0xE2, 0xED, 0xEE, 0xEF, 0xFE, 0xDA
_XMP, _ICC, _PHOTOSHOP, _MPF = b"http://ns.adobe.com/xap/1.0/\0", b"ICC_PROFILE\0", b"Photoshop 3.0\0", b"MPF\0"
_MPF_ENTRIES = 0xB002
_SEGMENT_BYTES = 65533
_MOST_PIXELS_PER_BYTE = 1024  # Huffman coding needs a bit or more for each block of 64
_LEAST_QUALITY = 95  # coarser tables would put blocks back where the noise was


@dataclass(frozen=True)
class _Coding:
    tables: list[list[int]]  # one per component
    subsampling: int


@dataclass(frozen=True)
class _Verbatim:
    segments: list[Segment]
    trailer: bytes  # gain map, depth map, second view or video
    trailer_offset: int  # from the multi-picture header, whose offsets count from itself


def measure(path: Path) -> list[Extent]:
    with open_as(JpegImagePlugin.JpegImageFile, path) as image:
        return [Extent(image.height, image.width)]


def read(path: Path) -> Picture:
    data = path.read_bytes()
    with open_as(JpegImagePlugin.JpegImageFile, io.BytesIO(data)) as image:
        if image.height * image.width > max(len(data) * _MOST_PIXELS_PER_BYTE, 50e6):
            raise ValueError(f"too short for {image.width} x {image.height} pixels")
        samples = to_array(image)
        page = Page(np.invert(samples, out=samples), "cmyk") if image.mode == "CMYK" else Page.from_samples(samples)
        tables = [image.quantization[component[3]] for component in image.layer]
        coding = _Coding(tables, max(0, JpegImagePlugin.get_sampling(image)) if image.mode == "RGB" else 0)
        info = image.info
    segments, scan = _split(data)
    kept = [item for item in segments if _is_metadata(item[0]) and not item[1].startswith(stamp.PREFIX)]
    end = data.find(b"\xff\xd9", scan) + 2
    trailer = data[end:] if end > scan else b""
    verbatim = _Verbatim(kept, trailer, end - _index_position(segments))
    metadata = Metadata(
        icc=info.get("icc_profile"),
        exif=_payload(kept, _APP1, exif.PREFIX) or None,
        xmp=_payload(kept, _APP1, _XMP) or None,
        iptc=iptc.unwrap(_payload(kept, _APP13, _PHOTOSHOP)),
        dpi=info.get("dpi") if info.get("jfif_unit") else None,
    )
    private = ["the comment"] * ("comment" in info) + ["the attached pictures or video"] * bool(trailer.strip(b"\0"))
    return Picture((page,), "JPEG", metadata, coding=coding, verbatim=verbatim, private=tuple(private))


def write(picture: Picture, path: Path, options: WriteOptions) -> list[str]:
    page, notes = picture.pages[0], list[str]()
    if max(picture.size) > 65500:
        raise DenoiserError("JPEG holds at most 65,500 pixels a side")
    coding = picture.coding or _Coding([[255] * 64] * page.pixels.shape[2], 0)
    buffer = io.BytesIO()
    if options.quality:
        to_image(page).save(buffer, "JPEG", quality=options.quality, subsampling=coding.subsampling)
    else:
        to_image(page).save(buffer, "JPEG", qtables=_tables(coding), subsampling=coding.subsampling)
    data = buffer.getvalue()
    encoded, scan = _split(data)

    verbatim = picture.verbatim or _Verbatim(_segments_for(picture.metadata, notes), b"", 0)
    # Adobe's segment says how the components are to be read, so it must describe the new data.
    segments = [item for item in verbatim.segments if not _is_adobe(item) or (item[1][11:12] == b"\1")]
    trailer = verbatim.trailer
    if picture.origin and trailer:
        segments, trailer = [item for item in segments if not item[1].startswith(_MPF)], b""
        notes.append("the attached pictures or video do not fit a crop and are left out")
    if options.stamp:
        leading = [marker for marker, _ in segments[:2]]
        place = 2 if leading == [_APP0, _APP1] else int(leading[:1] in ([_APP0], [_APP1]))
        segments.insert(place, (_APP15, options.stamp))
    segments += [item for item in encoded if not _is_metadata(item[0]) or _is_adobe(item)]
    end = len(_join(segments)) + len(data) - scan
    shift = end - _index_position(segments) - verbatim.trailer_offset
    segments = [(marker, _reindex(body, end, shift) if body.startswith(_MPF) else body) for marker, body in segments]
    with path.open("wb") as file:
        file.writelines([_join(segments), memoryview(data)[scan:], trailer])
    return notes


def _is_metadata(marker: int) -> bool:
    return _APP0 <= marker <= _APP15 or marker == _COMMENT


def _is_adobe(segment: Segment) -> bool:
    return segment[0] == _APP14 and segment[1].startswith(b"Adobe")


def _split(data: bytes) -> tuple[list[Segment], int]:
    """The segments before the first scan, and where that starts."""
    segments: list[Segment] = []
    position = 2
    while True:
        position = data.index(b"\xff", position)
        marker = data[position + 1]
        if marker == _SCAN:
            return segments, position
        if marker in (0x00, 0xFF) or 0xD0 <= marker <= 0xD9:  # padding, or a marker with no body
            position += 1
            continue
        end = position + 2 + int.from_bytes(data[position + 2 : position + 4])
        segments.append((marker, data[position + 4 : end]))
        position = end


def _join(segments: list[Segment]) -> bytes:
    return b"\xff\xd8" + b"".join(struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body for marker, body in segments)


def _payload(segments: list[Segment], wanted: int, prefix: bytes) -> bytes:
    return b"".join(body[len(prefix) :] for marker, body in segments if marker == wanted and body.startswith(prefix))


def _index_position(segments: list[Segment]) -> int:
    """Where the multi-picture header lies in a file that starts with these segments."""
    for index, (_, body) in enumerate(segments):
        if body.startswith(_MPF):
            return len(_join(segments[:index])) + 4 + len(_MPF)
    return 0


def _reindex(body: bytes, primary_bytes: int, shift: int) -> bytes:
    """The multi-picture index after the first picture has changed its length."""
    layout, directory = exif.parse(body[len(_MPF) :])
    entries = directory.get(_MPF_ENTRIES)
    if not isinstance(entries, Entry) or len(entries.value) % 16:
        return body
    row = struct.Struct(layout.order + "IIII")
    rows = (
        row.pack(flags, size, offset + shift, links) if offset else row.pack(flags, primary_bytes, 0, links)
        for flags, size, offset, links in row.iter_unpack(entries.value)
    )
    return body.replace(entries.value, b"".join(rows))


@cache
def _coarsest_tables() -> list[list[int]]:
    buffer = io.BytesIO()
    Image.new("RGB", (1, 1)).save(buffer, "JPEG", quality=_LEAST_QUALITY)
    buffer.seek(0)
    return list(JpegImagePlugin.JpegImageFile(buffer).quantization.values())


def _tables(coding: _Coding) -> list[list[int]]:
    """Step by step, the finer of the source's quantisation and our own."""
    luminance, chroma = _coarsest_tables()
    if len(coding.tables) == 3:
        groups = [[coding.tables[0], luminance], [*coding.tables[1:], chroma]]
    else:
        groups = [[*coding.tables, luminance]]
    return [np.min(group, axis=0).clip(1).tolist() for group in groups]


def _segments_for(metadata: Metadata, notes: list[str]) -> list[Segment]:
    unit, density = (1, [min(65535, max(1, round(value))) for value in metadata.dpi]) if metadata.dpi else (0, [1, 1])
    segments = [(_APP0, b"JFIF\0\1\1" + struct.pack(">BHHH", unit, *density, 0))]
    for name, marker, prefix, body in (
        ("EXIF", _APP1, exif.PREFIX, metadata.exif),
        ("XMP", _APP1, _XMP, metadata.xmp),
        ("IPTC", _APP13, _PHOTOSHOP, metadata.iptc and iptc.wrap(metadata.iptc)),
    ):
        if body and len(prefix + body) > _SEGMENT_BYTES:
            notes.append(f"JPEG cannot hold {name} of more than 64 kB")
            body = exif.of_orientation(metadata.orientation) if name == "EXIF" else None
        if body:
            segments.append((marker, prefix + body))
    icc, step = metadata.icc or b"", _SEGMENT_BYTES - len(_ICC) - 2
    parts = [icc[start : start + step] for start in range(0, len(icc), step)]
    return segments + [(_APP2, _ICC + bytes([number, len(parts)]) + part) for number, part in enumerate(parts, 1)]
