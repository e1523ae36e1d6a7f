"""PNG: pixels through imagecodecs, which keeps 16 bits; every ancillary chunk is copied unparsed."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import imagecodecs

from denoiser_cli.errors import DenoiserError
from denoiser_cli.images import exif, iptc
from denoiser_cli.images.formats import ANIMATION, WriteOptions
from denoiser_cli.images.limits import Extent
from denoiser_cli.images.picture import Metadata, Page, Picture

Chunk = tuple[bytes, bytes]
_HEADER_END = 33
_STAMP = b"dnST"  # private and not safe to copy, so that editors drop it
_STALE = (b"tRNS", b"hIST", b"iDOT", _STAMP)  # these describe the old pixel data
_COLOUR = (b"sRGB", b"gAMA", b"cHRM", b"mDCV", b"cLLI")
_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_XMP = b"XML:com.adobe.xmp"
_PROFILE = b"Raw profile type "
_MOST_METADATA_BYTES = 1 << 26
_INCHES_PER_METRE = 1 / 0.0254


def measure(path: Path) -> list[Extent]:
    with path.open("rb") as file:
        width, height = struct.unpack(">16xII", file.read(24))
    return [Extent(height, width)]


def read(path: Path) -> Picture:
    data = path.read_bytes()
    chunks = list(_chunks(data))
    named = dict(chunks)
    if b"acTL" in named:
        raise DenoiserError(ANIMATION)
    page = Page.from_samples(imagecodecs.png_decode(data))
    kept = [(name, _widen(name, body, named, page)) for name, body in chunks if name[:1].islower()]
    texts = _texts(chunks)
    private = ("the text chunks",) * any(key != _XMP and not key.startswith(_PROFILE) for key in texts)
    verbatim = [chunk for chunk in kept if chunk[0] not in _STALE]
    return Picture((page,), "PNG", _metadata(named, texts), verbatim=verbatim, private=private)


def write(picture: Picture, path: Path, options: WriteOptions) -> list[str]:
    samples = picture.pages[0].samples()
    # Denoised photos have few long repeats, so a short search for them costs little size and saves most of the time.
    if samples.itemsize == 1:
        encoded = imagecodecs.png_encode(samples, 4, filter=imagecodecs.PNG.FILTER.UP)
    else:
        encoded = imagecodecs.png_encode(
            samples, strategy=imagecodecs.PNG.STRATEGY.RLE, filter=imagecodecs.PNG.FILTER.PAETH
        )
    data = memoryview(encoded)
    chunks = _chunks_for(picture.metadata) if picture.verbatim is None else picture.verbatim
    closing = [(_STAMP, options.stamp)] * bool(options.stamp) + [(b"IEND", b"")]
    with path.open("wb") as file:
        file.writelines([data[:_HEADER_END], *map(_pack, chunks), data[_HEADER_END:-12], *map(_pack, closing)])
    return []


def _chunks(data: bytes) -> Iterator[Chunk]:
    """All but the pixel data."""
    position, name = 8, b""
    while name != b"IEND":
        if position + 12 > len(data):
            raise ValueError("it ends too early")
        size, name = struct.unpack_from(">I4s", data, position)
        if name != b"IDAT":
            yield name, data[position + 8 : position + 8 + size]
        position += size + 12


def _pack(chunk: Chunk) -> bytes:
    name, body = chunk
    return struct.pack(">I4s", len(body), name) + body + struct.pack(">I", zlib.crc32(name + body))


def _widen(name: bytes, body: bytes, named: dict[bytes, bytes], page: Page) -> bytes:
    """Restate the two chunks whose form depends on a palette, a depth or a colour key that has been expanded."""
    depth, colour_type = named[b"IHDR"][8:10]
    if name == b"bKGD" and colour_type == 3:
        return b"".join(bytes([0, value]) for value in named[b"PLTE"][body[0] * 3 :][:3])
    if name == b"bKGD" and depth < 8:
        return (int.from_bytes(body) * 255 // (2**depth - 1)).to_bytes(2)
    if name == b"sBIT" and page.alpha and b"tRNS" in named:
        return body + bytes([page.pixels.itemsize * 8])
    return body


def _inflate(body: bytes) -> bytes:
    return zlib.decompressobj().decompress(body, _MOST_METADATA_BYTES)


def _texts(chunks: list[Chunk]) -> dict[bytes, bytes]:
    """Each text's key, with its value where that is metadata that other formats hold too."""
    texts = {}
    for name, body in chunks:
        if name in _TEXT:
            key, _, value = body.partition(b"\0")
            texts[key] = b""
            if key == _XMP or key.startswith(_PROFILE):
                with suppress(zlib.error, ValueError, IndexError):  # a broken one is still copied as it is
                    texts[key] = _text_value(name, key, value)
    return texts


def _text_value(name: bytes, key: bytes, value: bytes) -> bytes:
    if name == b"zTXt":
        value = _inflate(value[1:])
    elif name == b"iTXt":
        text = value[2:].split(b"\0", 2)[2]
        value = _inflate(text) if value[0] else text
    if key == _XMP:
        return value
    _, length, digits = value.split(maxsplit=2)  # ImageMagick's form: a name, a length and hexadecimal lines
    return bytes.fromhex(b"".join(digits.split())[: 2 * int(length)].decode())


def _metadata(named: dict[bytes, bytes], texts: dict[bytes, bytes]) -> Metadata:
    icc = dpi = None
    with suppress(KeyError, zlib.error):
        icc = _inflate(named[b"iCCP"].partition(b"\0")[2][1:])
    if named.get(b"pHYs", b"")[8:] == b"\1":
        across, down = struct.unpack(">IIx", named[b"pHYs"])
        dpi = (across / _INCHES_PER_METRE, down / _INCHES_PER_METRE)
    block = named.get(b"eXIf") or texts.get(_PROFILE + b"exif") or texts.get(_PROFILE + b"APP1", b"")
    records = texts.get(_PROFILE + b"iptc") or texts.get(_PROFILE + b"8bim", b"")
    cicp = named.get(b"cICP", b"")
    return Metadata(
        icc=icc,
        cicp=(cicp[0], cicp[1]) if len(cicp) == 4 else None,
        png_colour=tuple((name, named[name]) for name in _COLOUR if name in named),
        exif=block.removeprefix(exif.PREFIX) or None,
        xmp=texts.get(_XMP) or texts.get(_PROFILE + b"xmp") or None,
        iptc=records if records.startswith(b"\x1c") else iptc.unwrap(records),
        dpi=dpi,
    )


def _chunks_for(metadata: Metadata) -> list[Chunk]:
    chunks = list(metadata.png_colour)
    if metadata.icc:
        chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)))
    if metadata.cicp:
        chunks.append((b"cICP", bytes([*metadata.cicp, 0, 1])))
    if metadata.dpi:
        chunks.append((b"pHYs", struct.pack(">IIB", *(round(dpi * _INCHES_PER_METRE) for dpi in metadata.dpi), 1)))
    if metadata.exif:
        chunks.append((b"eXIf", metadata.exif))
    if metadata.xmp:
        chunks.append((b"iTXt", _XMP + bytes(5) + metadata.xmp))
    if metadata.iptc:
        resources = iptc.wrap(metadata.iptc)
        text = f"\niptc\n{len(resources):8}\n{resources.hex()}\n".encode()
        chunks.append((b"zTXt", _PROFILE + b"iptc\0\0" + zlib.compress(text)))
    return chunks
