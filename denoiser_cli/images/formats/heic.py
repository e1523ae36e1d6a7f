"""HEIC, through pillow-heif, which hands over pixels that are already upright."""

import io
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif

from denoiser_cli.errors import DenoiserError
from denoiser_cli.images import exif
from denoiser_cli.images.formats import ANIMATION, WriteOptions
from denoiser_cli.images.formats.boxes import Container, stamp_box
from denoiser_cli.images.formats.lossy import encode_no_worse, unusual_cicp
from denoiser_cli.images.limits import Extent
from denoiser_cli.images.picture import Metadata, Page, Picture

_COPIED: tuple[str, ...] = (
    "chroma",
    "nclx_profile",
    "pixel_aspect_ratio",
    "content_light_level",
    "mastering_display_colour_volume",
)
_COPIED += ("ambient_viewing_environment", "thumbnails")
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_LOSSLESS = -1
_QUALITIES = (75, 90, 100)  # x265's scale is steep: 75 is already finer than what phones write


@dataclass(frozen=True)
class _Coding:
    settings: dict[str, Any] = field(default_factory=lambda: {"chroma": 444})
    source_bytes: int = 0


def measure(path: Path) -> list[Extent]:
    width, height = pillow_heif.open_heif(path).size
    return [Extent(height, width)]


def read(path: Path) -> Picture:
    data = path.read_bytes()
    heif = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    container = Container(data)
    if len(heif) > 1 or container.is_sequence:
        raise DenoiserError(f"a burst or {ANIMATION}")
    info = heif.info
    page = Page.from_samples(np.array(heif), info["bit_depth"] if info["bit_depth"] > 8 else None)
    if page.alpha and heif.premultiplied_alpha:
        page = replace(page, alpha="premultiplied")
    pillow_heif.set_orientation(info)  # the tags still ask for the turn that has been made
    tags = info.get("nclx_profile")
    metadata = Metadata(
        icc=info.get("icc_profile") or None,
        cicp=unusual_cicp(tags["color_primaries"], tags["transfer_characteristics"]) if tags else None,
        exif=(info.get("exif") or b"").removeprefix(exif.PREFIX) or None,
        xmp=info.get("xmp"),
    )
    coding = _Coding({key: info[key] for key in _COPIED if info.get(key)}, len(data))
    return Picture((page,), "HEIC", metadata, coding=coding, verbatim=info.get("metadata"), notes=container.notes)


def write(picture: Picture, path: Path, options: WriteOptions) -> list[str]:
    page, metadata, coding = picture.pages[0], picture.metadata, picture.coding or _Coding()
    samples = np.atleast_3d(page.samples())
    mode = _MODES[samples.shape[2]].replace("A", "a" if page.alpha == "premultiplied" else "A")
    notes = []
    if samples.itemsize > 1:
        mode += f";{page.bits or 16}"
        notes = [] if page.bits else ["HEIC cannot hold 16 bits (written as 10)"]
    settings = {"icc_profile": metadata.icc, "xmp": metadata.xmp, "metadata": picture.verbatim or []} | coding.settings
    settings["exif"] = metadata.exif and exif.PREFIX + metadata.exif
    if metadata.cicp:
        settings |= {"color_primaries": metadata.cicp[0], "transfer_characteristics": metadata.cicp[1]}
    identity = coding.settings.get("nclx_profile", {}).get("matrix_coefficients") == 0
    if identity:
        settings["matrix_coefficients"] = 0

    def encode(quality: int) -> bytes:
        buffer = io.BytesIO()
        speed = {"preset": "fast"}
        pillow_heif.encode(
            mode, picture.size[::-1], samples.tobytes(), buffer, quality=quality, enc_params=speed, **settings
        )
        return buffer.getvalue()

    if identity or page.alpha:  # alpha is coded like the colour, and must not change
        data = encode(_LOSSLESS)
    else:
        data = encode_no_worse(encode, options.quality, 0 if picture.origin else coding.source_bytes, _QUALITIES)
    path.write_bytes(data + stamp_box(options.stamp))
    return notes
