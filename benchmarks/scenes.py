"""Noisy pictures with the statistics of photographs, made from a seed: overlapping shapes, shading and texture."""

from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, ImageDraw, ImageFilter

from benchmarks.jobs import Inputs
from denoiser_cli.atomic import atomic_write

SHAPES_PER_MEGAPIXEL = 1500
STRIP_ROWS = 256
SMALLEST_SIDE = 16


def make_inputs(inputs: Inputs, target: Path, scale: float) -> None:
    """Write the files that are missing, with their sides and their number multiplied by `scale`."""
    for index, size in enumerate(inputs.sizes[: max(2, round(len(inputs.sizes) * scale))]):
        path = target if len(inputs.sizes) == 1 else target / f"{index:04}{inputs.suffix}"
        if path.exists():
            continue
        width, height = (max(SMALLEST_SIDE, round(side * scale)) for side in size)
        random = np.random.default_rng(index)
        scene = _scene(width, height, random).convert("L" if inputs.grey else "RGB")
        pages = [_capture(scene, inputs.bits, random) for _ in range(inputs.pages)]
        with atomic_write(path) as partial:
            if inputs.suffix == ".tif":
                tifffile.imwrite(partial, np.stack(pages), photometric="minisblack")
            elif inputs.suffix == ".png":
                partial.write_bytes(imagecodecs.png_encode(pages[0], level=1))
            else:
                Image.fromarray(pages[0]).save(partial, "jpeg", quality=92)


def _scene(width: int, height: int, random: np.random.Generator) -> Image.Image:
    """The dead-leaves model: a few large shapes and many small ones, in muted colours, through a soft lens."""
    scene = Image.new("RGB", (width, height), (110, 120, 130))
    draw = ImageDraw.Draw(scene)
    radii = (6 * (1 + random.pareto(1.2, 8 + width * height * SHAPES_PER_MEGAPIXEL // 10**6))).clip(max=500)
    for radius in np.sort(radii)[::-1]:
        colour = (random.uniform(20, 220) + random.normal(0, 22, 3)).clip(0, 255).astype(int)
        circle = (random.uniform(0, width), random.uniform(0, height), radius)
        draw.regular_polygon(circle, int(random.choice([3, 4, 5, 40])), random.uniform(0, 360), tuple(colour))
    return scene.filter(ImageFilter.GaussianBlur(0.7))


def _capture(scene: Image.Image, bits: int, random: np.random.Generator) -> np.ndarray:
    """The scene with shading and fine texture, and with noise that grows with brightness as a sensor's does."""
    width, height = scene.size
    layers = [
        (cell, Image.fromarray(depth * random.standard_normal((height // cell + 1, width // cell + 1), np.float32)))
        for cell, depth in ((256, 0.12), (32, 0.05), (4, 0.03))
    ]
    strips = []
    for top in range(0, height, STRIP_ROWS):
        box = np.array([0, top, width, min(top + STRIP_ROWS, height)])
        strip = scene.crop(box.tolist())
        shading = [layer.resize(strip.size, Image.Resampling.BICUBIC, (box / cell).tolist()) for cell, layer in layers]
        light = (np.atleast_3d(np.asarray(strip)) * (1 + np.array(shading).sum(axis=0))[..., None] / 255).clip(0, 1)
        light += np.sqrt(0.002 * light + 0.0002) * random.standard_normal(light.shape, np.float32)
        strips.append(np.rint(light.clip(0, 1) * (2**bits - 1)).astype(f"uint{bits}"))
    return np.concatenate(strips).squeeze()
