"""Array in, array out: tiles go through a backend in batches, and their margins are thrown away."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import numpy as np

from denoiser_cli.engine import eight_bit, passes
from denoiser_cli.engine.devices import MOST_FLOAT_PIXELS, local_devices
from denoiser_cli.engine.flat import sparing_flat
from denoiser_cli.engine.graphs import fingerprint
from denoiser_cli.engine.tiling import Geometry, Tile, plan_tiles
from denoiser_cli.errors import DenoiserError, unknown
from denoiser_cli.models.registry import locate
from denoiser_cli.settings import require

PRECISIONS = ("auto", "fp32", "bf16", "fp16", "int8")


class Mapping(Protocol):
    """How stored values become the network's input and back. Applied tile by tile, on any thread."""

    def encode(self, stored: np.ndarray) -> np.ndarray:
        """H x W x C stored values as finite float32, display-referred, mostly within 0..1."""

    def decode(self, stored: np.ndarray, noisy: np.ndarray, clean: np.ndarray) -> np.ndarray:
        """The result in the stored type, given a tile, its encoded form and the network's unclamped output."""


class Backend(Protocol):
    geometry: Geometry
    description: str
    most_pixels: int  # in one call
    threads: int  # calls worth having under way at once

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        """N x H x W x C tiles that fit the geometry, uint8 or float32, to the same. May raise MemoryError."""


@dataclass(frozen=True)
class EngineSettings:
    model: str = "fast"
    device: str = "auto"
    precision: str = "auto"
    tile: int | None = None
    ensemble: bool = False
    overlap: bool = False


class _EightBit:
    """For averaging passes, which should round only once."""

    def encode(self, stored: np.ndarray) -> np.ndarray:
        return eight_bit.to_float(stored)

    def decode(self, stored: np.ndarray, noisy: np.ndarray, clean: np.ndarray) -> np.ndarray:
        return eight_bit.from_float(clean)


def _open_backend(path: Path, device: str, precision: str) -> Backend:
    if device == "cpu" and find_spec("openvino"):
        from denoiser_cli.engine.openvino_backend import OpenVINOBackend

        return OpenVINOBackend(path, precision)
    from denoiser_cli.engine.torch_backend import TorchBackend

    return TorchBackend(path, device, precision)


class Engine:
    def __init__(self, settings: EngineSettings) -> None:
        precision = settings.precision.lower()
        if precision not in PRECISIONS:
            raise unknown("precision", settings.precision, PRECISIONS)
        require((settings.tile or 0) >= 0, "tile must be 0 or more")
        path = locate(settings.model)
        self.settings, self.fingerprint = settings, fingerprint(path)
        self.backend = _open_backend(path, local_devices(settings.device)[0], precision)
        self.description = self.backend.description

    def run(
        self, pixels: np.ndarray, mapping: Mapping | None = None, progress: Callable[[int], None] | None = None
    ) -> np.ndarray:
        """Denoise H x W x C pixels, C being 1 or 3: uint8 or float32 in 0..1, or anything with a `mapping`."""
        if mapping is None and pixels.dtype == np.uint8 and (self.settings.ensemble or self.settings.overlap):
            mapping = _EightBit()
        result, reported = np.empty(pixels.shape, pixels.dtype), 0
        while True:
            most_pixels, done = self.backend.most_pixels, 0
            if mapping or pixels.dtype != np.uint8:
                most_pixels = min(most_pixels, MOST_FLOAT_PIXELS)
            batches = self._batches(pixels, most_pixels)
            threads = ThreadPoolExecutor(self.backend.threads)
            try:
                apply = threads.map if len(batches) > 1 else map
                for count in apply(partial(self._run_batch, pixels, result, mapping), batches):
                    done += count
                    if progress and done > reported:
                        progress(done - reported)
                        reported = done
                return result
            except MemoryError as error:
                self._shrink(batches, pixels, error)
            finally:
                threads.shutdown(cancel_futures=True)

    def _batches(self, pixels: np.ndarray, most_pixels: int) -> list[list[Tile]]:
        by_shape = defaultdict(list)
        for tile in plan_tiles(
            pixels.shape[0], pixels.shape[1], self.backend.geometry, self.settings.tile, most_pixels
        ):
            by_shape[tile.shape].append(tile)
        batches = []
        for (height, width), tiles in by_shape.items():
            size = max(most_pixels // (height * width), 1)
            batches += [tiles[start : start + size] for start in range(0, len(tiles), size)]
        return batches

    def _shrink(self, failed: list[list[Tile]], pixels: np.ndarray, error: MemoryError) -> None:
        """Plan for half as many pixels a call from now on, unless that is as small as it gets."""

        def largest(batches: list[list[Tile]]) -> int:
            return max(len(batch) * batch[0].shape[0] * batch[0].shape[1] for batch in batches)

        smaller = max(largest(failed) // 2, 1)
        if largest(self._batches(pixels, smaller)) >= largest(failed):
            advice = "free some or try --device cpu" if self.settings.tile is None else "leave out --tile"
            raise DenoiserError(f"out of memory on {self.description}: {advice}") from error
        self.backend.most_pixels = smaller

    def _run_batch(self, pixels: np.ndarray, result: np.ndarray, mapping: Mapping | None, batch: list[Tile]) -> int:
        geometry = self.backend.geometry
        network: passes.Pass = partial(sparing_flat, self.backend, geometry.multiple)
        network = partial(passes.fitted, network, geometry)
        network = partial(passes.ensemble, network) if self.settings.ensemble else network
        network = partial(passes.overlapped, network) if self.settings.overlap else network
        stored = [pixels[tile.seen] for tile in batch]
        noisy = [mapping.encode(part) for part in stored] if mapping else stored
        clean = network(np.stack(noisy) if len(noisy) > 1 else noisy[0][None])
        for index, tile in enumerate(batch):
            parts = stored[index], noisy[index], clean[index]
            result[tile.kept] = (mapping.decode(*parts) if mapping else clean[index])[tile.inner]
        return sum(result[tile.kept][..., 0].size for tile in batch)
