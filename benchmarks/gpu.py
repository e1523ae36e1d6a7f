"""Megapixels per second on a CUDA device, from an 8-bit array in host memory to another, beside FFDNet's network.

    python benchmarks/gpu.py [MODEL ...]

FFDNet runs with random weights, which cost the same time as its own, in one piece and in channels-last bfloat16.
"""

import sys
from collections.abc import Callable
from itertools import pairwise
from statistics import median
from timeit import repeat

import numpy as np
import torch
from torch import nn

from denoiser_cli.engine.engine import Engine, EngineSettings
from denoiser_cli.engine.torch_backend import from_unit, to_unit


def ffdnet() -> Callable[[np.ndarray], np.ndarray]:
    layers = [(nn.Conv2d(a, b, 3, padding=1), nn.ReLU(inplace=True)) for a, b in pairwise([13, *[96] * 11, 12])]
    body = nn.Sequential(*[layer for pair in layers for layer in pair][:-1]).cuda().bfloat16()

    @torch.inference_mode()
    def run(pixels: np.ndarray) -> np.ndarray:
        folded = nn.functional.pixel_unshuffle(to_unit(torch.from_numpy(pixels[None]).cuda()), 2)
        folded = torch.cat([folded, torch.full_like(folded[:, :1], 0.1)], 1)
        clean = nn.functional.pixel_shuffle(body(folded.to(torch.bfloat16, memory_format=torch.channels_last)), 2)
        return from_unit(clean.float(), torch.uint8).contiguous().cpu().numpy()

    return run


def main() -> None:
    print(torch.cuda.get_device_name())
    runners = {"ffdnet": ffdnet()}
    for model in sys.argv[1:] or ["fast", "hwformer", "dmet"]:
        runners[model] = Engine(EngineSettings(model, "cuda")).run
    for shape in (1200, 1600, 3), (3000, 4000, 3), (6000, 8000, 3):
        pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        megapixels = shape[0] * shape[1] / 1e6
        for name, run in runners.items():
            seconds = repeat("run(pixels)", repeat=4, number=1, globals={"run": run, "pixels": pixels})[1:]
            print(f"{megapixels:4.0f} MP  {name:12} {megapixels / median(seconds):7.0f} MP/s", flush=True)


if __name__ == "__main__":
    main()
