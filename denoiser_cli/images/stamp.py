"""The short mark by which an output says what it was made from.

Every format stores it as plain text near the start or the end of the file, so one search finds it without a codec.
"""

import re
from hashlib import sha256
from pathlib import Path

PREFIX = b"denoiser-stamp:"
_PATTERN = re.compile(PREFIX + rb"[0-9a-f]{32}")
_HEAD_BYTES, _TAIL_BYTES = 66_000, 256  # the head has room for a JPEG's largest EXIF segment


def make_stamp(*ingredients: object) -> bytes:
    return PREFIX + sha256(repr(ingredients).encode()).hexdigest()[:32].encode()


def read_stamp(path: Path) -> bytes | None:
    """None for a file that this program did not write, or that cannot be read."""
    try:
        if not path.is_file():  # opening a pipe would wait for ever
            return None
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
            file.seek(max(0, file.seek(0, 2) - _TAIL_BYTES))
            found = _PATTERN.search(file.read()) or _PATTERN.search(head)
    except OSError:
        return None
    return found.group() if found else None
