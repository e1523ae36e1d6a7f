"""The stream of batches: made many at a time, from one shard of the files after another."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import torch
from torch import Tensor

from denoiser_cli.training.pool import MOST_DRAWN, Pool
from denoiser_cli.training.recipe import Recipe
from denoiser_cli.training.samples import make_samples
from denoiser_cli.training.sources import Source, shards

CPU_CHUNK_PIXELS = 2**21
GPU_BYTES_PER_CHUNK_PIXEL = 2500  # of the card's memory, most of which is left to the network


class Feed:
    """A step's batch depends on the seed, the rank and the step's number alone, so a resumed run sees the same."""

    def __init__(
        self, sources: Sequence[Source], recipe: Recipe, channels: int, device: torch.device, rank: int
    ) -> None:
        self.recipe, self.channels, self.device, self.rank = recipe, channels, device, rank
        self.shards = shards(sources, recipe.pool_megapixels * 10**6)
        pixels = CPU_CHUNK_PIXELS
        if device.type == "cuda":
            pixels = torch.cuda.get_device_properties(device).total_memory // GPU_BYTES_PER_CHUNK_PIXEL
        self.chunk_steps = min(max(pixels // (recipe.batch * recipe.crop**2), 1), 64)
        chunk_pixels = self.chunk_steps * recipe.batch * recipe.crop**2
        self.chunks_per_shard = max(recipe.pool_megapixels * 10**6 // chunk_pixels, 1)  # about one pass over it
        self._pools: dict[int, Pool] = {}

    def batches(self, first_step: int) -> Iterator[tuple[Tensor, Tensor]]:
        first_chunk, skip = divmod(first_step, self.chunk_steps)
        chunks = self._prefetched(first_chunk) if self.device.type == "cuda" else map(self._chunk, count(first_chunk))
        for noisy, clean in chunks:
            yield from list(zip(noisy.split(self.recipe.batch), clean.split(self.recipe.batch), strict=True))[skip:]
            skip = 0

    def _chunk(self, index: int) -> tuple[Tensor, Tensor]:
        shard = (index // self.chunks_per_shard + self.rank) % len(self.shards)
        if shard not in self._pools:
            self._pools.clear()
            self._pools[shard] = Pool(self.shards[shard], self.recipe, self.device, (shard + 1) * MOST_DRAWN)
        size, seed = self.chunk_steps * self.recipe.batch, (self.recipe.seed, self.rank + 1, index)
        return make_samples(self._pools[shard], self.recipe, size, self.channels, seed)

    def _prefetched(self, first_chunk: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Chunks made on another thread and stream, so that the JPEG codec does not hold up the GPU."""
        stream = torch.cuda.Stream(self.device)

        def make(index: int) -> tuple[Tensor, Tensor]:
            with torch.cuda.stream(stream):
                chunk = self._chunk(index)
            stream.synchronize()
            return chunk

        with ThreadPoolExecutor(1) as thread:
            coming = thread.submit(make, first_chunk)
            for index in count(first_chunk + 1):
                chunk = coming.result()
                for tensor in chunk:
                    tensor.record_stream(torch.cuda.current_stream(self.device))
                coming = thread.submit(make, index)
                yield chunk
