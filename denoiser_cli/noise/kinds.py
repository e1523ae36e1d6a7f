"""The noise kinds, as batched operations on B x C x H x W pictures in 0..1 with one level per sample."""

from collections.abc import Callable

import torch
from torch import Tensor

from denoiser_cli.filters import gaussian_blur
from denoiser_cli.noise.camera import camera
from denoiser_cli.noise.draws import Draws
from denoiser_cli.noise.jpeg import jpeg
from denoiser_cli.noise.spec import KINDS, Noise, Step


def gaussian(clean: Tensor, sigma: Tensor, draws: Draws) -> Tensor:
    return clean + draws.normal(*clean.shape[1:]) * (sigma / 255)


def speckle(clean: Tensor, variance: Tensor, draws: Draws) -> Tensor:
    return clean * (1 + (3 * variance).sqrt() * (2 * draws.unit(*clean.shape[1:]) - 1))


def salt_pepper(clean: Tensor, share: Tensor, draws: Draws) -> Tensor:
    draw = draws.unit(*clean.shape[1:])
    return torch.where(draw < share, (draw < share / 2).to(clean.dtype), clean)


def poisson(clean: Tensor, peak: Tensor, draws: Draws) -> Tensor:
    return torch.poisson(clean.clamp_min(0) * peak, draws.generator) / peak


def correlated(clean: Tensor, sigma: Tensor, draws: Draws) -> Tensor:
    """Blurred white noise, with a drawn grain size and a drawn share that the channels have in common."""
    channels, height, width = clean.shape[1:]
    radius = 4
    size = (height + 2 * radius, width + 2 * radius)
    grain, common = draws.log_uniform(0.4, 1.5), draws.uniform(-0.5, 1.1).clamp(0, 1)
    white = draws.normal(channels, *size) * (1 - common).sqrt() + draws.normal(1, *size) * common.sqrt()
    field = gaussian_blur(white, grain, radius)[..., radius:-radius, radius:-radius]
    impulse = clean.new_zeros(len(clean), 1, 2 * radius + 1, 2 * radius + 1)
    impulse[..., radius, radius].fill_(1)
    gain = gaussian_blur(impulse, grain, radius).square().sum((2, 3), keepdim=True).sqrt()
    return clean + field * (sigma / 255 / gain)


_APPLY: dict[str, Callable[[Tensor, Tensor, Draws], Tensor]] = {
    "gaussian": gaussian,
    "speckle": speckle,
    "salt-pepper": salt_pepper,
    "poisson": poisson,
    "correlated": correlated,
    "camera": camera,
    "jpeg": jpeg,
}


def _draw_level(step: Step, draws: Draws) -> Tensor:
    draw = draws.log_uniform if KINDS[step.kind].logarithmic and step.low else draws.uniform
    level = draw(step.low, step.high)
    return level.round() if step.kind == "jpeg" else level


def add_noise(clean: Tensor, noise: Noise, generator: torch.Generator) -> tuple[Tensor, list[Tensor]]:
    """The noisy pictures, neither clipped nor rounded, and for each step the level drawn for each picture."""
    draws = Draws(generator, len(clean))
    levels = [_draw_level(step, draws) for step in noise.steps]
    for step, level in zip(noise.steps, levels, strict=True):
        clean = _APPLY[step.kind](clean, level, draws)
    return clean, [level.flatten() for level in levels]
