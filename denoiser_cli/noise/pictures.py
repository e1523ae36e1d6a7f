"""Seeded noise on a whole picture: what `synth-noise` writes and `eval` scores."""

import unicodedata
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import numpy as np
import torch

from denoiser_cli.images import Picture
from denoiser_cli.images.values import ValueRange, pixel_digest, value_range
from denoiser_cli.noise.form import NoiseForm
from denoiser_cli.noise.kinds import add_noise
from denoiser_cli.noise.spec import Noise, Step


def noisy_picture(clean: Picture, path: Path, noise: Noise, seed: int, form: NoiseForm) -> tuple[Picture, Noise]:
    """The picture with noise, and that noise with each level as it was drawn.

    The draws depend on the seed, the pixels and the file's name without folder and extension, and on nothing else.
    In a form that is not rounded, the result is float32 with the clean picture's range brought to 0..1.
    """
    key = ascii((seed, unicodedata.normalize("NFC", path.stem), pixel_digest(clean)))
    generator = torch.Generator().manual_seed(int.from_bytes(sha256(key.encode()).digest()[:7]))
    scale = value_range(clean)
    noise = _drawn(noise, generator)
    planes = (_noisy_plane(plane, scale, noise, generator, form) for plane in clean.planes())
    return (clean if form is NoiseForm.STORED else _as_floats(clean)).with_planes(list(planes)), noise


def _drawn(noise: Noise, generator: torch.Generator) -> Noise:
    """One level for each step, shared by all the pages of a stack and short enough to be written down exactly."""
    _, levels = add_noise(torch.zeros(1, 1, 1, 1), noise, generator)
    steps = []
    for step, level in zip(noise.steps, levels, strict=True):
        short = min(max(float(f"{level.item():.4g}"), step.low), step.high)
        steps.append(Step(step.kind, short, short))
    return Noise(tuple(steps))


def _noisy_plane(
    stored: np.ndarray, scale: ValueRange, noise: Noise, generator: torch.Generator, form: NoiseForm
) -> np.ndarray:
    unit = scale.to_unit(stored)
    gaps = ~np.isfinite(stored) if stored.dtype.kind == "f" else np.s_[:0]
    unit[gaps] = 0
    noisy = add_noise(torch.from_numpy(unit).permute(2, 0, 1)[None], noise, generator)[0][0].permute(1, 2, 0).numpy()
    if form is NoiseForm.STORED:
        noisy = scale.to_stored(noisy, stored.dtype)
    elif form is NoiseForm.CLIPPED:
        noisy = noisy.clip(0, 1)
    noisy[gaps] = stored[gaps]
    return noisy


def _as_floats(picture: Picture) -> Picture:
    pages = []
    for page in picture.pages:
        if page.planes():
            extra = None if page.extra is None else np.divide(page.extra, page.white, dtype=np.float32)
            page = replace(page, pixels=np.empty(page.pixels.shape, np.float32), extra=extra, bits=None)
        pages.append(page)
    return Picture(tuple(pages), "TIFF", picture.metadata, "display")
