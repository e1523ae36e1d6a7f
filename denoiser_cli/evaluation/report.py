"""The report: one HTML page that holds its own pictures and needs no network."""

import io
from base64 import b64encode
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from denoiser_cli import __version__
from denoiser_cli.evaluation.crops import FULL_ERROR, OVERVIEW_SIDE, WorstCrops
from denoiser_cli.evaluation.plot import plots
from denoiser_cli.evaluation.scores import Scores
from denoiser_cli.evaluation.tables import TEXT_COLUMNS, summary

ERROR_COLOURS = ((0, 0, 0), (80, 20, 110), (200, 60, 80), (250, 160, 20), (255, 255, 200))
ERROR_SHADES = 16


def to_html(scores: Scores, crops: WorstCrops) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(lossless=_lossless, heat_map=_heat_map, thumbnail=_thumbnail)
    return environment.get_template("report.html").render(
        scores=scores,
        table=summary(scores),
        text_columns=TEXT_COLUMNS,
        plots=plots(scores.results),
        models=list(dict.fromkeys(result.model for result in scores.results)),
        crops=crops,
        error_colours=ERROR_COLOURS,
        full_error=FULL_ERROR,
        version=__version__,
    )


def _lossless(pixels: np.ndarray) -> str:
    """A lossy format would itself remove noise and add artefacts."""
    return _data_url(_image(pixels), "webp", lossless=True, method=1, quality=0)


def _heat_map(error: np.ndarray) -> str:
    image = _image(error // (256 // ERROR_SHADES))
    stops = np.linspace(0, ERROR_SHADES - 1, len(ERROR_COLOURS))
    palette = [np.interp(np.arange(ERROR_SHADES), stops, channel) for channel in zip(*ERROR_COLOURS, strict=True)]
    image.putpalette(np.array(palette, np.uint8).T.tobytes())
    return _data_url(image, "png", bits=4)


def _thumbnail(pixels: np.ndarray) -> str:
    image = _image(pixels)
    image.thumbnail((OVERVIEW_SIDE, OVERVIEW_SIDE))
    return _data_url(image, "jpeg")


def _image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _data_url(image: Image.Image, kind: str, **options: Any) -> str:
    data = io.BytesIO()
    image.save(data, kind, **options)
    return f"data:image/{kind};base64,{b64encode(data.getvalue()).decode()}"
