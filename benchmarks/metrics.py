"""The time of our PSNR and SSIM as a share of scikit-image's: `python -m benchmarks.metrics`."""

import time
from collections.abc import Callable
from functools import partial
from timeit import repeat

import numpy as np
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from denoiser_cli.evaluation.metrics import mean_squared_error, psnr, ssim

CASES = (
    ((321, 481, 3), "uint8", 255),
    ((512, 512, 1), "uint8", 255),
    ((1000, 2000, 3), "uint8", 255),
    ((1024, 1024, 1), "uint16", 65535),
    ((1000, 2000, 3), "float32", 1),
)


def ours(a: np.ndarray, b: np.ndarray, peak: float) -> tuple[float, float]:
    return psnr(mean_squared_error(a, b), peak), ssim(a, b, peak)


def theirs(a: np.ndarray, b: np.ndarray, peak: float) -> tuple[float, float]:
    return peak_signal_noise_ratio(a, b, data_range=peak), structural_similarity(a, b, data_range=peak, channel_axis=2)


def seconds(work: Callable[[], object]) -> float:
    return min(repeat(work, timer=time.process_time, repeat=3, number=1))


def main() -> None:
    print("| Picture | Our ms | scikit-image's ms | Share |\n|---|---:|---:|---:|")
    for shape, dtype, peak in CASES:
        a, b = (np.random.default_rng(0).random((2, *shape)) * peak).astype(dtype)
        our, their = (1000 * seconds(partial(score, a, b, peak)) for score in (ours, theirs))
        print(f"| {' x '.join(map(str, shape))}, {dtype} | {our:.1f} | {their:.1f} | {our / their:.2f} |")


if __name__ == "__main__":
    main()
