"""TIFF directories, which EXIF uses too, copied entry by entry without interpreting their values."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from mmap import mmap
from typing import NamedTuple

ASCII, SHORT, LONG, RATIONAL, UNDEFINED, LONG8 = 2, 3, 4, 5, 7, 16
_TYPE_BYTES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 17: 8, 18: 8}
_EXIF, _GPS, _INTEROPERABILITY = 34665, 34853, 40965


class Entry(NamedTuple):
    type: int
    value: bytes  # in the byte order of its file


Directory = dict[int, "Entry | Directory"]


@dataclass(frozen=True)
class Layout:
    """Byte order and offset width of a TIFF structure."""

    order: str = "<"
    big: bool = False

    @classmethod
    def of(cls, data: bytes | mmap) -> "Layout":
        if data[:2] not in (b"II", b"MM"):
            raise ValueError("no TIFF header")
        return cls("<" if data[:2] == b"II" else ">", b"+" in data[2:4])

    @property
    def offset(self) -> struct.Struct:
        """An offset. The header is two of these long, and the second leads to the first directory."""
        return struct.Struct(self.order + ("Q" if self.big else "I"))

    @property
    def _count(self) -> struct.Struct:
        return struct.Struct(self.order + ("Q" if self.big else "H"))

    @property
    def _entry(self) -> struct.Struct:
        return struct.Struct(self.order + ("HHQ8s" if self.big else "HHI4s"))

    def entry(self, kind: int, *numbers: int) -> Entry:
        code = {SHORT: "H", LONG: "I", RATIONAL: "I", LONG8: "Q"}[kind]
        return Entry(kind, struct.pack(f"{self.order}{len(numbers)}{code}", *numbers))

    def number(self, directory: Directory, tag: int, default: float) -> float:
        """The first value of an unsigned or rational tag."""
        entry = directory.get(tag)
        if not isinstance(entry, Entry) or not entry.value:
            return default
        if entry.type == RATIONAL:
            above, below = struct.unpack_from(self.order + "II", entry.value)
            return above / below if below else default
        return int.from_bytes(entry.value[: _TYPE_BYTES[entry.type]], "little" if self.order == "<" else "big")

    def directories(self, data: bytes | mmap) -> Iterator[Directory]:
        """The chain of directories. Raises `struct.error` where it leads out of the data."""
        (position,) = self.offset.unpack_from(data, self.offset.size)
        seen = {0}
        while position not in seen:
            seen.add(position)
            directory, link = self._read(data, position, (_EXIF, _GPS))
            yield directory
            (position,) = self.offset.unpack_from(data, link)

    def _read(self, data: bytes | mmap, position: int, children: tuple[int, ...]) -> tuple[Directory, int]:
        start = position + self._count.size
        end = start + self._count.unpack_from(data, position)[0] * self._entry.size
        if end > len(data):
            raise struct.error("a directory runs past the end of the file")
        directory: Directory = {}
        for tag, kind, count, field in self._entry.iter_unpack(data[start:end]):
            size = _TYPE_BYTES.get(kind, 0) * count
            (target,) = self.offset.unpack(field)
            if tag in children:
                with suppress(struct.error):  # editors often leave a pointer to a directory that they dropped
                    directory[tag] = self._read(data, target, (_INTEROPERABILITY,) if tag == _EXIF else ())[0]
            elif 0 < size <= len(field):
                directory[tag] = Entry(kind, field[:size])
            elif size and target + size <= len(data):
                directory[tag] = Entry(kind, data[target : target + size])
        return directory, end

    def pack(self, directory: Directory, position: int, last: bool = True) -> bytes:
        """A directory and its values, to be stored at an even `position`. Unless `last`, the next must follow it."""
        start = position + self._count.size + len(directory) * self._entry.size + self.offset.size
        table, values = [self._count.pack(len(directory))], bytearray()
        for tag, entry in sorted(directory.items()):
            field = self.offset.pack(start + len(values))
            if isinstance(entry, dict):
                table.append(self._entry.pack(tag, LONG8 if self.big else LONG, 1, field))
                values += self.pack(entry, start + len(values))
                continue
            if len(entry.value) <= len(field):
                field = entry.value
            else:
                values += entry.value + bytes(len(entry.value) % 2)
            table.append(self._entry.pack(tag, entry.type, len(entry.value) // _TYPE_BYTES[entry.type], field))
        return b"".join([*table, self.offset.pack(0 if last else start + len(values)), values])
