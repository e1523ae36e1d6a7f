"""What the formats that come from video codecs share: WebP, AVIF and HEIC."""

from collections.abc import Callable

SRGB_CICP = (1, 13)
_UNSPECIFIED_CICP = (2, 2)


def encode_no_worse(
    encode: Callable[[int], bytes], quality: int | None, source_bytes: int, ladder: tuple[int, ...] = (90, 100)
) -> bytes:
    """Encode at `quality` if given. These files do not say what theirs was, so else spend at least as many bytes."""
    for step in [quality] if quality else ladder:
        data = encode(step)
        if len(data) >= source_bytes:
            break
    return data


def unusual_cicp(primaries: int, curve: int) -> tuple[int, int] | None:
    """None for the colour tags that every reader assumes anyway."""
    return None if (primaries, curve) in (SRGB_CICP, _UNSPECIFIED_CICP) else (primaries, curve)
