"""TIFF and stacks: pixels through tifffile, page for page; each page's own tags are then put back (`tiff_tags`)."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage

from denoiser_cli.errors import DenoiserError
from denoiser_cli.images.formats import WriteOptions, tiff_tags
from denoiser_cli.images.ifd import LONG, SHORT, Directory, Layout
from denoiser_cli.images.limits import Extent
from denoiser_cli.images.picture import Colour, Page, Picture

_COLOURS: dict[int, Colour] = {
    PHOTOMETRIC.MINISWHITE: "grey",
    PHOTOMETRIC.MINISBLACK: "grey",
    PHOTOMETRIC.PALETTE: "grey",
    PHOTOMETRIC.RGB: "rgb",
    PHOTOMETRIC.SEPARATED: "cmyk",
    PHOTOMETRIC.MASK: "mask",
}
_PHOTOMETRICS = {"grey": PHOTOMETRIC.MINISBLACK, "rgb": PHOTOMETRIC.RGB, "cmyk": PHOTOMETRIC.SEPARATED}
_ALPHAS: dict[int, Any] = {EXTRASAMPLE.ASSOCALPHA: "premultiplied", EXTRASAMPLE.UNASSALPHA: "straight"}
_PREDICTABLE = (COMPRESSION.LZW, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE, COMPRESSION.ZSTD, COMPRESSION.LZMA)
_KEPT = (COMPRESSION.NONE, COMPRESSION.PACKBITS, *_PREDICTABLE)
_CLASSIC_BYTES = 2**32 - 2**28
_WIDTH, _BITS, _PHOTOMETRIC = 256, 258, 262


@dataclass(frozen=True)
class _PageCoding:
    photometric: int
    compression: int = COMPRESSION.ADOBE_DEFLATE
    predictor: bool = True
    planar: bool = False
    tile: tuple[int, int] | None = None
    extrasamples: tuple[int, ...] = ()


@dataclass(frozen=True)
class _Coding:
    layout: Layout
    pages: list[_PageCoding]
    directories: list[Directory]  # fewer than the pages when the first stands for a whole stack


def measure(path: Path) -> list[Extent]:
    extents = []
    with _open(path) as tiff:
        for index in range(len(tiff.pages)):
            page = tiff.pages.get(index).aspage()
            extents.append(Extent(page.imagelength, page.imagewidth, -(-page.samplesperpixel // 5)))
        if len(extents) == 1 and _stands_for_stack(tiff):
            extents = [extents[0]._replace(pages=tiff.series[0].size // tiff.pages.first.size)]
    if not extents:
        raise ValueError("it has no page")
    return extents


def read(path: Path) -> Picture:
    layout, directories = tiff_tags.read_directories(path)
    with _open(path) as tiff:
        for flavour in ("lsm", "stk", "ndpi"):
            if flavour in tiff.flags:
                raise DenoiserError(f"{flavour.upper()} is a maker's own kind of TIFF; export it as OME-TIFF first")
        stored = [tiff.pages.get(index).aspage() for index in range(len(directories))]
        for page in stored:
            _check(page)
        if len(stored) == 1 and _stands_for_stack(tiff):
            arrays = list(tiff.series[0].asarray().reshape(-1, *stored[0].shaped))
            stored *= len(arrays)
        else:
            arrays = [page.asarray(squeeze=False) for page in stored]
        if tiff.is_imagej and (tiff.imagej_metadata or {}).get("images", 1) > len(arrays):
            raise ValueError("it holds fewer images than it says")
        series = _series_keys(tiff, len(stored))
        pairs = [_page(page, array, tiff.is_imagej) for page, array in zip(stored, arrays, strict=True)]
        scientific = tiff.is_imagej or tiff.is_ome
        described = scientific or tiff.is_shaped
        notes = tiff_tags.notes_on(directories)
    return Picture(
        tuple(replace(page, series=key) for (page, _), key in zip(pairs, series, strict=True)),
        "TIFF",
        tiff_tags.to_metadata(layout, directories[0], with_description=not described),
        scientific=scientific,
        coding=_Coding(layout, [coding for _, coding in pairs], directories),
        verbatim=True,
        private=("the axes and calibration",) * scientific,
        notes=notes,
    )


def write(picture: Picture, path: Path, options: WriteOptions) -> list[str]:
    coding = picture.coding or _default_coding(picture)
    stored_bytes = sum(page.pixels.nbytes + getattr(page.extra, "nbytes", 0) for page in picture.pages)
    worst_case = stored_bytes * (1 if coding.pages[0].compression == COMPRESSION.NONE else 1.5)
    layout = replace(coding.layout, big=coding.layout.big or worst_case > _CLASSIC_BYTES)
    # ImageJ reads only the first directory, and expects every image to follow the first without a gap.
    alike = len(set(coding.pages)) == 1 and coding.pages[0].compression == COMPRESSION.NONE and not coding.pages[0].tile
    with path.open("wb") as file, tifffile.TiffWriter(file, bigtiff=layout.big, byteorder=layout.order) as writer:  # type: ignore[arg-type]
        pairs = zip(picture.pages, coding.pages, strict=True)
        corrections = [_write_page(writer, layout, page, page_coding, alike) for page, page_coding in pairs]
    directories = [
        tiff_tags.for_output(directory, picture, page, options.name) | correction
        for directory, page, correction in zip(coding.directories, picture.pages, corrections, strict=False)
    ]
    tiff_tags.replace_directories(path, directories, options.stamp)
    return []


def _open(path: Path) -> TiffFile:
    return TiffFile(path, _multifile=False, is_scanimage=False, is_mmstack=False, is_ndtiff=False)


def _stands_for_stack(tiff: TiffFile) -> bool:
    return (tiff.is_imagej or tiff.is_shaped) and tiff.series[0].size > tiff.pages.first.size


def _check(page: TiffPage) -> None:
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))) > page.parent.filehandle.size:
        raise ValueError("it ends too early")
    if page.dtype is None or page.dtype.kind == "c" or page.imagedepth > 1 or not isinstance(page.bitspersample, int):
        raise DenoiserError("TIFF with complex samples, mixed depths or volume tiles is not supported")


def _series_keys(tiff: TiffFile, count: int) -> list[Hashable]:
    """For each page, its series and channel."""
    keys: list[Hashable] = list(range(count))
    for number, series in enumerate(tiff.series):
        pages = series.size // series.keyframe.size
        within = series.axes.find("C")
        stride = math.prod(series.shape[within + 1 :]) // series.keyframe.size if within >= 0 else 0
        indices = range(pages) if len(tiff.pages) < count else [page and page.index for page in series]
        for position, index in enumerate(indices):
            if isinstance(index, int) and index < count:
                keys[index] = (number, position // stride % series.shape[within] if stride else 0)
    return keys


def _page(stored: TiffPage, array: np.ndarray, imagej: bool) -> tuple[Page, _PageCoding]:
    samples = np.moveaxis(array[:, 0, ..., 0], 0, 2) if array.shape[0] > 1 else array[0, 0]
    photometric: int = stored.photometric
    bits = stored.bitspersample
    if photometric == PHOTOMETRIC.YCBCR and stored.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
        photometric = PHOTOMETRIC.RGB  # the codec has converted it
    if photometric == PHOTOMETRIC.PALETTE and not imagej and stored.colormap is not None:
        # In ImageJ's files the palette only tints intensities; anywhere else it holds the colours.
        palette = (stored.colormap.T >> (8 if stored.colormap.max() > 255 else 0)).astype(np.uint8)
        samples = np.dstack([palette[samples[..., 0].astype(np.uint16)], samples[..., 1:].astype(np.uint8)])
        photometric, bits = PHOTOMETRIC.RGB, 8
    if photometric not in _COLOURS:
        name = getattr(photometric, "name", photometric)
        raise DenoiserError(f"TIFF in the {name} colour space is not supported; save it as RGB, grey or CMYK")
    colour = _COLOURS[photometric]
    if bits < 8 and colour != "mask":
        samples, bits = (samples.astype(np.uint16) * 255 // (2**bits - 1)).astype(np.uint8), 8

    kinds = tuple(map(int, stored.extrasamples))
    alpha = _ALPHAS.get(kinds[0]) if kinds else None
    count = samples.shape[2] - len(kinds) if colour != "grey" or alpha else samples.shape[2]
    if colour == "rgb":
        count = 3
    if colour == "cmyk" and count != 4:
        raise DenoiserError(f"TIFF with {count} inks is not supported; save it as RGB, grey or CMYK")
    packed = samples.dtype.kind == "u" and bits < samples.itemsize * 8
    extra = samples[..., count:] if samples.shape[2] > count else None
    page = Page(samples[..., :count], colour, extra, alpha, bits if packed else None)
    coding = _PageCoding(
        photometric,
        stored.compression if stored.compression in _KEPT else COMPRESSION.ADOBE_DEFLATE,
        stored.predictor > 1 or stored.compression not in _KEPT,
        stored.planarconfig == PLANARCONFIG.SEPARATE and samples.shape[2] > 1,
        (stored.tilelength, stored.tilewidth) if stored.is_tiled and not packed else None,
        kinds,
    )
    return _flip_inks(page, coding), coding


def _flip_inks(page: Page, coding: _PageCoding) -> Page:
    """Between the file's 'larger is darker' and the page's 'larger is brighter', either way."""
    if coding.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.SEPARATED) and page.pixels.dtype.kind == "u":
        return replace(page, pixels=page.white - page.pixels)
    return page


def _default_coding(picture: Picture) -> _Coding:
    layout, directory = tiff_tags.from_metadata(picture.metadata)
    kinds = {name: (int(kind),) for kind, name in _ALPHAS.items()}
    pages = [_PageCoding(_PHOTOMETRICS[page.colour], extrasamples=kinds.get(page.alpha, ())) for page in picture.pages]
    return _Coding(layout, pages, [directory] * len(pages))


def _write_page(writer: tifffile.TiffWriter, layout: Layout, page: Page, coding: _PageCoding, alike: bool) -> Directory:
    """Returns the tags that must replace tifffile's."""
    samples = _flip_inks(page, coding).samples()
    channels = 1 if samples.ndim == 2 else samples.shape[2]
    planar = coding.planar and not page.bits
    corrections: Directory = {_PHOTOMETRIC: layout.entry(SHORT, coding.photometric)}
    if page.bits:
        # tifffile packs odd depths only uncompressed and little-endian, so it is handed the packed rows as bytes.
        corrections[_WIDTH] = layout.entry(LONG, samples.shape[1])
        corrections[_BITS] = layout.entry(SHORT, *[page.bits] * channels)
        corrections |= tiff_tags.of_samples(layout, channels, coding.extrasamples)
        rows = samples.reshape(len(samples), -1)
        packed = imagecodecs.packints_encode(rows.ravel(), page.bits, runlen=rows.shape[1])
        samples = np.frombuffer(packed, np.uint8).reshape(len(rows), -1)
    several = samples.ndim == 3
    writer.write(
        np.moveaxis(samples, 2, 0) if planar else samples,
        photometric=_PHOTOMETRICS[page.colour] if several else PHOTOMETRIC.MINISBLACK,
        planarconfig=("separate" if planar else "contig") if several else None,
        extrasamples=(coding.extrasamples or None) if several else None,
        compression=coding.compression,
        compressionargs={"level": 3} if coding.compression == COMPRESSION.ADOBE_DEFLATE else None,
        predictor=coding.predictor and coding.compression in _PREDICTABLE and not page.bits and _predictable(samples),
        tile=coding.tile,
        contiguous=alike,
        metadata=None,
        software=False,
    )
    return corrections


def _predictable(samples: np.ndarray) -> bool:
    return samples.dtype.kind == "f" or (samples.dtype.kind != "b" and samples.itemsize <= 4)
