"""Turning crops into noisy and clean training samples, in batched operations on the pool's device."""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from denoiser_cli.filters import gaussian_blur
from denoiser_cli.noise.colour import luma
from denoiser_cli.noise.draws import Draws
from denoiser_cli.noise.kinds import add_noise
from denoiser_cli.noise.spec import Noise, parse_noise
from denoiser_cli.training.pool import Pool
from denoiser_cli.training.recipe import Ingredient, Recipe

GRAIN_SIZES = (0.3, 0.75), (1.0, 2.0), (1.0, 2.5)  # of a rough surface's grains, lumps and patches, in pixels


def _jittered(clean: Tensor, draws: Draws) -> Tensor:
    """Vary hue, saturation and tone, so that a few hundred pictures stand for many more."""
    clean = torch.where(draws.chance(0.15), clean.flip(1), clean)
    clean = torch.where(draws.chance(0.15), clean.roll(1, 1), clean)
    clean = torch.lerp(luma(clean), clean, torch.where(draws.chance(0.4), draws.log_uniform(0.5, 2.2), 1))
    tint = 1 + 0.3 * (draws.unit(3, 1, 1) - 0.5) * draws.chance(0.3)
    gain = torch.where(draws.chance(0.4), draws.uniform(0.65, 1.25), 1)
    gamma = torch.where(draws.chance(0.4), draws.log_uniform(0.7, 1.45), 1)
    return (clean * (tint * gain)).clamp(0, 1) ** gamma


def _field(like: Tensor, size: Tensor, draws: Draws) -> Tensor:
    """One plane per sample of random blobs of about that size, with unit spread."""
    field = gaussian_blur(draws.normal(1, *like.shape[2:]), size, radius=4)
    return field / field.std((2, 3), keepdim=True)


def _roughened(clean: Tensor, share: float, draws: Draws) -> Tensor:
    """Gravel, sand and stone are rare among the pictures, and a network that has not met them takes them for noise."""
    brightness = clean.mean(1, keepdim=True)
    tone = gaussian_blur(brightness, 1.2, radius=3)
    clean = clean + (brightness - tone) * draws.uniform(0.3, 1.5) * draws.chance(share)
    if clean.shape[1] == 3:  # in grey, nothing would tell such a surface from noise
        fine, coarse, patches = (_field(clean, draws.uniform(*size), draws) for size in GRAIN_SIZES)
        grain = (fine + coarse * draws.uniform(0.1, 0.6)) * (patches * draws.uniform(0.15, 0.6)).exp()  # noise is even
        grain = grain * draws.log_uniform(0.03, 0.25) * draws.chance(share)
        region = (tone - tone.mean((2, 3), keepdim=True)) * draws.uniform(-60, 60) + draws.uniform(-1, 4)
        clean = clean * (1 + grain * region.sigmoid())
    return clean.clamp(0, 1)


def _staged(clean: Tensor, ingredient: Ingredient, draws: Draws) -> Tensor:
    """The scene as this kind of sample shows it: enlarged, turned, roughened and darkened."""
    if ingredient.zoom != (1, 1):
        turn = torch.where(draws.chance(0.5), draws.uniform(0, 2 * math.pi), 0)
        scale = 1 / draws.log_uniform(*ingredient.zoom)
        cos, sin = (scale * turn.cos())[:, 0], (scale * turn.sin())[:, 0]
        side = clean.shape[-1]
        x = (torch.arange(side, device=clean.device) * 2 + 1) / side - 1
        grid = torch.stack([cos * x - sin * x[:, None], sin * x + cos * x[:, None]], -1)
        clean = F.grid_sample(clean, grid, "bicubic", "reflection", align_corners=False).clamp(0, 1)
    if ingredient.rough:
        clean = _roughened(clean, ingredient.rough, draws)
    if ingredient.gamma != (1, 1):
        clean = clean ** draws.log_uniform(*ingredient.gamma)
    return (clean * draws.log_uniform(*ingredient.exposure)).clamp(max=1)


def _shot(scene: Tensor, noise: Noise, rng: np.random.Generator, generator: torch.Generator) -> Tensor:
    """The noisy scene. Half of all JPEGs have their blocks off the corner, as in a photo that was cropped or turned."""
    cropped = any(step.kind == "jpeg" for step in noise.steps) and rng.random() < 0.5
    left, top = rng.integers(0, 8, 2).tolist() if cropped else (0, 0)
    shot = add_noise(F.pad(scene, (left, 0, top, 0), mode="replicate"), noise, generator)[0]
    return shot[..., top:, left:].clamp(0, 1)


def make_samples(pool: Pool, recipe: Recipe, count: int, channels: int, seed: Sequence[int]) -> tuple[Tensor, Tensor]:
    """`count` noisy and clean samples, which depend on the pool and the seed alone."""
    rng = np.random.default_rng(seed)
    crops, grey = pool.crops(count, rng)
    if pool.paired:
        clean, noisy = crops.split(3, 1)
        return (noisy, clean) if channels == 3 else (luma(noisy), luma(clean))

    generator = torch.Generator(crops.device).manual_seed(int(rng.integers(2**62)))
    crops = _jittered(crops, Draws(generator, count)) if recipe.jitter else crops
    shares = np.array([ingredient.share for ingredient in recipe.mix])
    kinds = rng.choice(len(shares), count, p=shares / shares.sum())
    grey = grey | (channels == 1) | (rng.random(count) < np.array([one.grey for one in recipe.mix])[kinds])
    groups = 2 * kinds + grey
    order = torch.from_numpy(groups.argsort(kind="stable")).to(crops.device)
    names, sizes = np.unique(groups, return_counts=True)

    noisy, clean = crops.new_empty(2, count, channels, *crops.shape[2:])
    for group, members in zip(names, order.split(sizes.tolist()), strict=True):
        ingredient, draws = recipe.mix[group // 2], Draws(generator, len(members))
        scene = _staged(luma(crops[members]) if group % 2 else crops[members], ingredient, draws)
        shot = _shot(scene, parse_noise(ingredient.noise), rng, generator)
        if ingredient.colourless and not group % 2:
            shot = torch.where(draws.chance(ingredient.colourless), (scene + luma(shot - scene)).clamp(0, 1), shot)
        shot = torch.where(draws.chance(recipe.rounded), (shot * 255).round() / 255, shot)
        noisy[members], clean[members] = shot.expand(-1, channels, -1, -1), scene.expand(-1, channels, -1, -1)
    return noisy, clean
