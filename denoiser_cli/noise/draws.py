"""Random values for a batch, drawn on its device so that a GPU never waits for the host."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Draws:
    """Per-sample values have the shape count x 1 x 1 x 1."""

    generator: torch.Generator
    count: int

    def unit(self, *shape: int) -> Tensor:
        return torch.rand(self.count, *shape, generator=self.generator, device=self.generator.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(self.count, *shape, generator=self.generator, device=self.generator.device)

    def uniform(self, low: float, high: float) -> Tensor:
        return low + (high - low) * self.unit(1, 1, 1)

    def log_uniform(self, low: float, high: float) -> Tensor:
        return low * self.uniform(0, math.log(high / low)).exp()

    def chance(self, probability: float) -> Tensor:
        return self.unit(1, 1, 1) < probability
