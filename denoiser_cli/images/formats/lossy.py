"""Choosing a quality for formats whose files do not say what theirs was."""

from collections.abc import Callable

_HIGH, _HIGHEST = 90, 100


def encode_no_worse(encode: Callable[[int], bytes], quality: int | None, source_bytes: int) -> bytes:
    """Encode at `quality` if given. Otherwise spend at least the source's bytes on the picture, or all it can take."""
    data = encode(quality or _HIGH)
    return data if quality or len(data) >= source_bytes else encode(_HIGHEST)
