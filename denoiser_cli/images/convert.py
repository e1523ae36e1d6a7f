"""Fitting a picture into another format: all that it can hold, and a note on all that it cannot."""

import io
from dataclasses import replace

import numpy as np

from denoiser_cli import srgb
from denoiser_cli.errors import DenoiserError
from denoiser_cli.images import exif
from denoiser_cli.images.formats import Format
from denoiser_cli.images.picture import Page, Picture
from denoiser_cli.strips import strips

_METADATA_NAMES = {
    "icc": "the ICC profile",
    "cicp": "the colour tags",
    "png_colour": "PNG's colour chunks",
    "exif": "EXIF",
    "xmp": "XMP",
    "iptc": "IPTC",
    "dpi": "the resolution",
}


def convert(picture: Picture, target: Format) -> Picture:
    if picture.format == target.name and (picture.coding is not None or picture.verbatim is not None):
        return picture
    if len(picture.pages) > 1 and not target.stacks:
        raise DenoiserError(f"{target.name} holds one page and the picture has {len(picture.pages)}; write a TIFF")
    lost = list(picture.private) if picture.format != target.name else []
    metadata = picture.metadata
    pages = []
    for page in picture.pages:
        if page.colour == "cmyk" and not target.cmyk:
            page, metadata = _cmyk_to_rgb(page, metadata.icc), replace(metadata, icc=None)
            lost.append("CMYK (converted to sRGB)")
        if not target.stacks:
            page = _fit_samples(page, target, lost)
        page = _fit_depth(page, target, picture.transfer == "linear", lost)
        if "exif" not in target.holds:
            turned = Page.from_samples(exif.upright(page.samples(), metadata.orientation))
            page = replace(page, pixels=turned.pixels, extra=turned.extra)
        pages.append(page)
    for name, label in _METADATA_NAMES.items():
        if getattr(metadata, name) and name not in target.holds:
            lost.append(label)
    notes = (f"{target.name} cannot hold {', '.join(dict.fromkeys(lost))}",) if lost else ()
    return Picture(tuple(pages), target.name, metadata, notes=picture.notes + notes)


def _cmyk_to_rgb(page: Page, icc: bytes | None) -> Page:
    from PIL import Image, ImageCms

    inks = 255 - _rescale(page.pixels, 0, page.white, np.dtype(np.uint8), 255)
    image = Image.frombytes("CMYK", inks.shape[1::-1], inks.tobytes())
    shown = icc and ImageCms.profileToProfile(image, io.BytesIO(icc), ImageCms.createProfile("sRGB"), outputMode="RGB")
    pixels = _rescale(np.asarray(shown or image.convert("RGB")), 0, 255, page.pixels.dtype, page.white)
    return replace(page, pixels=pixels, colour="rgb")


def _fit_samples(page: Page, target: Format, lost: list[str]) -> Page:
    """Leave grey or RGB, and at most an alpha of the kind that the format expects."""
    if page.colour == "grey" and page.pixels.shape[2] > 1:
        raise DenoiserError(f"{target.name} cannot hold {page.pixels.shape[2]} separate channels; write a TIFF")
    if page.extra is None:
        return page
    if page.extra.shape[2] > bool(page.alpha):
        lost.append("the extra channels")
    if page.alpha and not target.alpha:
        lost.append("alpha")
    if not (page.alpha and target.alpha):
        return replace(page, extra=None, alpha=None)
    alpha = page.extra[..., :1]
    page = replace(page, extra=alpha)
    if page.alpha == "premultiplied" and not target.linear:
        straight = page.pixels * np.float32(page.white) / np.where(alpha > 0, alpha, page.white)
        pixels = _rescale(straight, 0, page.white, page.pixels.dtype, page.white)
        return replace(page, pixels=pixels, alpha="straight")
    return page


def _fit_depth(page: Page, target: Format, linear: bool, lost: list[str]) -> Page:
    stored = page.pixels.dtype
    if not target.types or (stored.name in target.types and not page.bits and (linear or not target.linear)):
        return page
    dtype = np.dtype(target.types[-1] if stored.itemsize > 1 else target.types[0])
    white = 1 if dtype.kind == "f" else np.iinfo(dtype).max
    low, high = 0.0, page.white
    if dtype.kind == "f":
        linear = linear or stored.kind == "i"  # signed values are measurements, and keep their units
        high = 1 if stored.kind == "i" else high
    elif stored.kind != "u" or stored.itemsize > dtype.itemsize:
        lost.append(f"{stored.name} values (written as {dtype.name})")
        if stored.kind != "u" and not linear:
            finite = page.pixels[np.isfinite(page.pixels)]
            if finite.size and (stored.kind == "i" or finite.min() < -0.5 or finite.max() > 2):
                low, high = float(finite.min()), float(finite.max())
    curve = 0 if linear == target.linear or (linear and stored.kind != "f") else 1 if linear else -1
    extra = None if page.extra is None else _rescale(page.extra, 0, page.white, dtype, white)
    return replace(page, pixels=_rescale(page.pixels, low, high, dtype, white, curve), extra=extra, bits=None)


def _rescale(values: np.ndarray, low: float, high: float, dtype: np.dtype, white: float, curve: int = 0) -> np.ndarray:
    """Map `low`..`high` to 0..`white`, applying the sRGB curve (1) or undoing it (-1) on the way."""
    result = np.empty(values.shape, dtype)
    for rows in strips(*values.shape[:2]):
        unit = (values[rows].astype(np.float64) - low) / ((high - low) or 1)
        if curve:
            unit = srgb.from_linear(unit) if curve > 0 else srgb.to_linear(unit)
        result[rows] = unit if dtype.kind == "f" else np.rint(np.nan_to_num(unit).clip(0, 1) * white)
    return result
