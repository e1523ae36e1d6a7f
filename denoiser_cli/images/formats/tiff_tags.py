"""TIFF tags. tifffile will not write EXIF or GPS directories, so whole directories are appended to what it wrote."""

import json
import re
import struct
from contextlib import suppress
from html import escape
from itertools import islice
from mmap import ACCESS_READ, mmap
from pathlib import Path

from denoiser_cli.images import exif
from denoiser_cli.images.ifd import ASCII, RATIONAL, SHORT, UNDEFINED, Directory, Entry, Layout
from denoiser_cli.images.picture import Metadata, Page, Picture

_DESCRIPTION, _SAMPLES, _X_RESOLUTION, _Y_RESOLUTION, _UNIT, _COLOUR_MAP, _EXTRA = 270, 277, 282, 283, 296, 320, 338
_SUB_DIRECTORIES, _XMP, _IPTC, _ICC, _LAYERS = 330, 700, 33723, 34675, 37724
_RESOLUTION = {_X_RESOLUTION, _Y_RESOLUTION, _UNIT}
# How the old pixel data were laid out, coded or bounded.
_STRUCTURE = {256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 280, 281, 284, 288, 289, 292, 293, 317, 322, 323, 324}
_STRUCTURE |= {325, _SUB_DIRECTORIES, _EXTRA, 339, 347, 400, *range(512, 522), *range(529, 533), 32997, 32998, _LAYERS}
_COLOUR_AND_ORIENTATION = {254, exif.ORIENTATION, 301, 318, 319, _COLOUR_MAP, 332, _ICC, 42113}
# The tags of a first directory that belong in an EXIF block too.
_EXIF = {269, _DESCRIPTION, 271, 272, exif.ORIENTATION, 305, 306, 315, 316, 18246, 33432, 34665, 34853}
_EXIF |= set(range(40091, 40096))


def read_directories(path: Path, most: int | None = None) -> tuple[Layout, list[Directory]]:
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
        layout = Layout.of(data)
        try:
            return layout, list(islice(layout.directories(data), most))
        except struct.error as error:
            raise ValueError("it ends too early") from error


def replace_directories(path: Path, directories: list[Directory], stamp: bytes) -> None:
    """Lay these tags over those of the file's pages, and end the file with the stamp."""
    layout, written = read_directories(path, len(directories))
    with path.open("r+b") as file:
        file.write(bytes(file.seek(0, 2) % 2))
        first = file.tell()
        for index, (base, tags) in enumerate(zip(written, directories, strict=True)):
            structure = {tag: entry for tag, entry in base.items() if tag not in _RESOLUTION}
            file.write(layout.pack(structure | tags, file.tell(), last=index == len(written) - 1))
        file.write(stamp)
        file.seek(layout.offset.size)
        file.write(layout.offset.pack(first))


def of_samples(layout: Layout, count: int, extra_kinds: tuple[int, ...]) -> Directory:
    tags: Directory = {_SAMPLES: layout.entry(SHORT, count)}
    return tags | {_EXTRA: layout.entry(SHORT, *extra_kinds)} if extra_kinds else tags


def notes_on(directories: list[Directory]) -> tuple[str, ...]:
    left_out = {
        _SUB_DIRECTORIES: "the smaller pyramid levels are left out",
        _LAYERS: "Photoshop's layers are left out, because they would hide the denoised picture",
    }
    return tuple(note for tag, note in left_out.items() if any(tag in directory for directory in directories))


def for_output(source: Directory, picture: Picture, page: Page, name: str) -> Directory:
    """The tags of a source page that still hold for the page as it will be written to a file called `name`."""
    tags = {tag: entry for tag, entry in source.items() if tag not in _STRUCTURE}
    if page.colour != "grey":
        tags.pop(_COLOUR_MAP, None)
    if picture.coding and not picture.verbatim:
        return {tag: entry for tag, entry in tags.items() if tag in _COLOUR_AND_ORIENTATION}
    if text := _bytes(tags, _DESCRIPTION):
        text = _renamed(text, name)
        tags[_DESCRIPTION] = Entry(ASCII, _resized(text, picture.size) if picture.origin else text)
    return tags


def _renamed(text: bytes, name: str) -> bytes:
    """OME-XML names the file that holds its planes, and would send a reader back to the noisy one."""
    own = re.search(rb'<(?:\w+:)?OME\b[^>]*\bUUID="([^"]+)"', text)
    if not own:
        return text
    quoted = escape(name).encode(errors="replace")
    return re.sub(rb'(?<=FileName=")[^"]*(?="\s*>\s*' + re.escape(own[1]) + rb")", lambda _: quoted, text)


def _resized(text: bytes, size: tuple[int, int]) -> bytes:
    """A stack's description after a crop, in OME's form or tifffile's."""
    for axis, length in zip(b"YX", size, strict=True):
        text = re.sub(rb'\bSize%c="\d+"' % axis, b'Size%c="%d"' % (axis, length), text)
    with suppress(ValueError, KeyError, TypeError, IndexError):
        fields = json.loads(text.rstrip(b"\0"))
        shape = fields["shape"]
        rows = fields["axes"].index("Y") if "axes" in fields else len(shape) - 2 - (len(shape) > 2 and shape[-1] <= 4)
        shape[rows : rows + 2] = size
        return json.dumps(fields).encode() + b"\0"
    return text


def _bytes(directory: Directory, tag: int) -> bytes | None:
    entry = directory.get(tag)
    return entry.value if isinstance(entry, Entry) else None


def to_metadata(layout: Layout, directory: Directory, with_description: bool = True) -> Metadata:
    wanted = _EXIF if with_description else _EXIF - {_DESCRIPTION}
    per_inch = {2: 1.0, 3: 2.54}.get(int(layout.number(directory, _UNIT, 2)), 0)
    across, down = (layout.number(directory, tag, 0) * per_inch for tag in (_X_RESOLUTION, _Y_RESOLUTION))
    return Metadata(
        icc=_bytes(directory, _ICC),
        exif=exif.build(layout.order, {tag: entry for tag, entry in directory.items() if tag in wanted}),
        xmp=_bytes(directory, _XMP),
        iptc=_bytes(directory, _IPTC),
        dpi=(across, down) if across and down else None,
    )


def from_metadata(metadata: Metadata) -> tuple[Layout, Directory]:
    """The file takes the EXIF block's byte order, so that no value has to be understood."""
    layout, block = exif.parse(metadata.exif)
    tags = {tag: entry for tag, entry in block.items() if tag not in _STRUCTURE}
    for tag, kind, value in (
        (_ICC, UNDEFINED, metadata.icc),
        (_XMP, 1, metadata.xmp),
        (_IPTC, UNDEFINED, metadata.iptc),
    ):
        if value:
            tags[tag] = Entry(kind, value)
    if metadata.dpi:
        tags[_UNIT] = layout.entry(SHORT, 2)
        for tag, dpi in zip((_X_RESOLUTION, _Y_RESOLUTION), metadata.dpi, strict=True):
            tags[tag] = layout.entry(RATIONAL, min(round(dpi * 100), 2**32 - 1), 100)
    return layout, tags
