"""What the learner needs of an optimiser. All state is in tensors, so that a CUDA graph can replay a step."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor


class Optimiser(ABC):
    def __init__(self, device: torch.device, weight_decay: float, dtype: torch.dtype) -> None:
        self.weight_decay, self.dtype = weight_decay, dtype
        self.rate, self.count = torch.zeros((), device=device), torch.zeros((), device=device)

    def state(self) -> dict[str, Tensor]:
        return {"count": self.count}

    @abstractmethod
    def step(self) -> None:
        """Move the weights, by the same operations every time."""

    def adapt(self, step: int) -> None:  # noqa: B027
        """Work that follows only some steps, and so stays out of the graph."""


def gradient_of(weight: Tensor) -> Tensor:
    return torch.zeros_like(weight) if weight.grad is None else weight.grad


def by_shape(weights: Iterable[Tensor]) -> list[list[Tensor]]:
    groups = defaultdict(list)
    for weight in weights:
        groups[weight.shape].append(weight)
    return list(groups.values())
