"""How large a picture may claim to be. Checked from the header, before any pixel is decoded."""

from dataclasses import dataclass
from typing import NamedTuple

from denoiser_cli.errors import DenoiserError

_BELIEVABLE_PIXELS_PER_BYTE = 16


class Extent(NamedTuple):
    height: int
    width: int
    pages: int = 1

    @property
    def pixels(self) -> int:
        return self.height * self.width * self.pages


@dataclass(frozen=True)
class Limits:
    megapixels: float = 1200
    pages: int = 100_000

    def check(self, extents: list[Extent], file_bytes: int) -> None:
        """No page may pass the pixel limit; all together may only in a file large enough to hold them."""
        pages = sum(extent.pages for extent in extents)
        if pages > self.pages:
            raise DenoiserError(f"has {pages:,} pages, over the limit of {self.pages:,}; raise it with --max-pages")
        claimed = sum(extent.pixels for extent in extents)
        if claimed <= file_bytes * _BELIEVABLE_PIXELS_PER_BYTE:
            claimed = max(extent.height * extent.width for extent in extents)
        if claimed > self.megapixels * 1e6:
            raise DenoiserError(
                f"claims {claimed / 1e6:,.1f} megapixels, over the limit of {self.megapixels:,g};"
                " raise it with --max-megapixels"
            )
