"""Telling a file's format from its content."""

import re
import stat
import struct
from contextlib import suppress
from mmap import ACCESS_READ, mmap
from pathlib import Path

from denoiser_cli.errors import DenoiserError
from denoiser_cli.images.formats import FORMATS, Format, has_picture_suffix
from denoiser_cli.images.ifd import Layout

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "raw": rb"II\*\0.{4}CR\x02|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD-RAW|.{4}ftypcrx |II.{4}HEAPCCDR|\0MRM",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "WebP": rb"RIFF.{4}WEBP",
    "AVIF": rb".{4}ftyp(.{4}){0,8}avi[fs]",
    "HEIC": rb".{4}ftyp(.{4}){0,8}he[iv][cxms]",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "EXR": rb"v/1\x01",
}
_MAKE, _SUB_DIRECTORIES, _DNG_VERSION = 271, 330, 50706


def sniff(path: Path) -> Format:
    """Raises `OSError`, or a `DenoiserError` that does not name the file."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise DenoiserError("not a regular file")
    with path.open("rb") as file:
        head = file.read(64)
    if not head:
        raise DenoiserError("the file is empty")
    for name, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return FORMATS["raw" if name == "TIFF" and _is_raw(path) else name]
    raise DenoiserError(f"not a picture in a supported format ({', '.join(FORMATS)})")


def is_picture(path: Path) -> bool:
    """Whether the file is named like a picture or starts like one."""
    if has_picture_suffix(path):
        return True
    try:
        sniff(path)
    except (OSError, DenoiserError):
        return False
    return True


def _is_raw(path: Path) -> bool:
    """Most raw formats are TIFF outside, and would read as a thumbnail or a grey mosaic."""
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data, suppress(struct.error):
        first = next(Layout.of(data).directories(data), {})
        by_name = path.suffix.lower() in FORMATS["raw"].suffixes
        return _DNG_VERSION in first or (_MAKE in first and (by_name or _SUB_DIRECTORIES in first))
    return False
