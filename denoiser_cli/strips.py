"""Walking over a large picture a few rows at a time, so that temporary arrays stay small."""

from collections.abc import Iterator

_STRIP_PIXELS = 1 << 18


def strips(height: int, width: int, multiple: int = 1) -> Iterator[slice]:
    """Slices that cover the rows; each starts on a multiple of `multiple`."""
    step = max(1, _STRIP_PIXELS // (width * multiple)) * multiple
    for top in range(0, height, step):
        yield slice(top, min(top + step, height))
