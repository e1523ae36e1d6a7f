"""The before-and-after picture."""

from dataclasses import replace

import numpy as np

from denoiser_cli.api import picture_levels
from denoiser_cli.engine.levels import Levels
from denoiser_cli.images import Metadata, Page, Picture, exif
from denoiser_cli.strips import strips

_GAP = 4


def side_by_side(before: Picture, after: Picture, transfer: str) -> Picture:
    """The first page of each, upright, in 8 bits and scaled as the network saw it; the input is on the left."""
    levels = picture_levels(before, transfer)
    left, right = (exif.upright(_shown(each.pages[0], levels), before.metadata.orientation) for each in (before, after))
    gap = np.full((len(left), _GAP, left.shape[2]), 255, np.uint8)
    as_stored = before.pages[0].colour != "cmyk" and not levels[0].linear
    colour = replace(before.metadata.stripped(), exif=None) if as_stored else Metadata()
    return replace(Picture.from_array(np.hstack([left, gap, right])), metadata=colour)


def _shown(page: Page, levels: list[Levels]) -> np.ndarray:
    planes = page.planes()
    shown = np.empty(planes[0].shape, np.uint8)
    for rows in strips(*planes[0].shape[:2]):
        black_ink = levels[1].encode(planes[1][rows]) if page.colour == "cmyk" else 1
        shown[rows] = np.rint(levels[0].encode(planes[0][rows]) * black_ink * 255)
    return shown
