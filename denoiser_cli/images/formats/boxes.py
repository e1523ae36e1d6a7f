"""The box structure that AVIF and HEIC share: reading an image's properties, and adding metadata to a new file."""

import re
import struct
from collections.abc import Iterator

Box = tuple[bytes, bytes]
_TRANSFORMS = (b"clap", b"irot", b"imir")  # a reader must apply these, to alpha as well
_ALPHA = re.compile(rb"auxiliary:alpha|auxid:1")
_FULL = bytes(4)  # version 0, no flags


def split(data: bytes) -> Iterator[Box]:
    position = 0
    while position + 8 <= len(data):
        size, name = struct.unpack_from(">I4s", data, position)
        header = 16 if size == 1 else 8
        size = int.from_bytes(data[position + 8 : position + 16]) if size == 1 else size or len(data) - position
        yield name, data[position + header : position + size]
        position += max(size, header)


def pack(*boxes: Box) -> bytes:
    return b"".join(struct.pack(">I4s", len(body) + 8, name) + body for name, body in boxes)


def stamp_box(stamp: bytes) -> bytes:
    return pack((b"free", stamp)) if stamp else b""


class Container:
    def __init__(self, data: bytes) -> None:
        self._top = dict(split(data))
        self._meta = dict(split(self._top[b"meta"][4:]))
        self._primary = int.from_bytes(self._meta[b"pitm"][4:])
        groups = dict(split(self._meta[b"iprp"]))
        self._properties = list(split(groups[b"ipco"]))
        self._uses = _associations(groups[b"ipma"])

    @property
    def is_sequence(self) -> bool:
        return b"moov" in self._top

    @property
    def notes(self) -> tuple[str, ...]:
        """On the attached images, other than alpha, that no output will have."""
        kinds = [body.rstrip(b"\0") for name, body in self._properties if name == b"auxC"]
        attached = b"tmap" in self._meta[b"iinf"] or any(not _ALPHA.search(kind) for kind in kinds)
        return ("the attached gain or depth maps are left out",) * attached

    @property
    def premultiplied(self) -> bool:
        return b"prem" in dict(split(self._meta.get(b"iref", _FULL)[4:]))

    def properties(self) -> list[Box]:
        """Those of the primary image. One that is a grid of tiles is given its tiles' codec settings too."""
        own = [self._properties[index - 1] for index, _ in self._uses[self._primary] if index]
        coded = [box for box in self._properties if box[0] == b"av1C"]
        return own if b"av1C" in dict(own) else own + coded[:1]

    def extended(self, properties: list[Box], exif: bytes | None, xmp: bytes | None) -> bytes:
        """A file fresh from libavif, with these added. Its items have 16-bit numbers and one extent each."""
        for name, body in properties:
            self._properties.append((name, body))
            for item in self._uses if name in _TRANSFORMS else [self._primary]:
                self._uses[item].append((len(self._properties), name in _TRANSFORMS))
        if self._meta[b"iloc"][:6] != _FULL + b"\x44\0":
            raise ValueError("the encoder's item table has an unknown layout")
        old_start = len(pack((b"ftyp", self._top[b"ftyp"]), (b"meta", self._top[b"meta"]))) + 8
        extents = [
            (item, at - old_start, size) for item, at, size in struct.iter_unpack(">H4xII", self._meta[b"iloc"][8:])
        ]
        media, entries, references = self._top[b"mdat"], self._meta[b"iinf"][6:], self._meta.get(b"iref", _FULL)
        for kind, block in ((b"Exif\0", exif and bytes(4) + exif), (b"mime\0application/rdf+xml\0", xmp)):
            if block:
                item = len(extents) + 1
                extents.append((item, len(media), len(block)))
                media += block
                entries += pack((b"infe", struct.pack(">B3xHH", 2, item, 0) + kind))
                references += pack((b"cdsc", struct.pack(">HHH", item, 1, self._primary)))
        uses = b"".join(
            struct.pack(">HB", item, len(used)) + bytes(index | essential << 7 for index, essential in used)
            for item, used in self._uses.items()
        )
        meta = self._meta | {
            b"iinf": _FULL + len(extents).to_bytes(2) + entries,
            b"iprp": pack((b"ipco", pack(*self._properties)), (b"ipma", _FULL + len(self._uses).to_bytes(4) + uses)),
        }
        if references != _FULL:
            meta[b"iref"] = references

        def head(start: int) -> bytes:
            table = b"".join(struct.pack(">HHHII", item, 0, 1, start + at, size) for item, at, size in extents)
            meta[b"iloc"] = _FULL + b"\x44\0" + len(extents).to_bytes(2) + table
            return pack((b"ftyp", self._top[b"ftyp"]), (b"meta", _FULL + pack(*meta.items())))

        return head(len(head(0)) + 8) + pack((b"mdat", media))


def _associations(table: bytes) -> dict[int, list[tuple[int, bool]]]:
    """For each item, the numbers (from 1) of its properties and whether each is essential."""
    item_bytes, index_bytes = 4 if table[0] else 2, 2 if table[3] & 1 else 1
    flag = 1 << (8 * index_bytes - 1)
    uses, position = {}, 8
    while position < len(table):
        item, count = int.from_bytes(table[position : position + item_bytes]), table[position + item_bytes]
        start = position + item_bytes + 1
        position = start + count * index_bytes
        values = [int.from_bytes(table[at : at + index_bytes]) for at in range(start, position, index_bytes)]
        uses[item] = [(value & (flag - 1), value >= flag) for value in values]
    return uses
