"""Muon for the hidden matrices and AdamW for the rest, with all state in tensors so that a CUDA graph can replay it.

Muon is by Keller Jordan and others (2024). `torch.optim.Muon` takes no convolutions and handles one matrix at a time.
"""

from collections import defaultdict

import torch
from torch import Tensor

from denoiser_cli.models.network import Network
from denoiser_cli.training.recipe import Recipe

MOMENTUM, BETAS = 0.95, (0.9, 0.99)
ADAM_RMS = 0.2  # the typical size of Adam's update, which Muon's is scaled to


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Push the singular values of N x rows x columns matrices towards 1, by a Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=-4.7750, alpha=2.0315), matrices, beta=3.4445)
    return matrices


class Optimiser:
    def __init__(self, network: Network, recipe: Recipe, dtype: torch.dtype) -> None:
        self.weight_decay, self.dtype = recipe.weight_decay, dtype
        self.groups: dict[torch.Size, list[Tensor]] = defaultdict(list)
        hidden = network.hidden_matrices() if recipe.optimiser == "muon" else []
        for matrix in hidden:
            self.groups[matrix.shape].append(matrix)
        self.momenta = [group[0].new_zeros(len(group), *shape).flatten(2) for shape, group in self.groups.items()]

        self.others: list[Tensor] = [one for one in network.parameters() if all(one is not matrix for matrix in hidden)]
        self.adam_share = 0.5 if hidden else 1.0
        self.moments = self.others[0].new_zeros(2, sum(one.numel() for one in self.others))
        self.rate, self.count = self.moments.new_zeros(()), self.moments.new_zeros(())

    def state(self) -> dict[str, Tensor]:
        return {"count": self.count, "adam": self.moments} | {f"muon.{i}": one for i, one in enumerate(self.momenta)}

    @torch.no_grad()
    def step(self) -> None:
        for group, momentum in zip(self.groups.values(), self.momenta, strict=True):
            gradient = torch.stack([_gradient(matrix) for matrix in group]).flatten(2)
            update = gradient.lerp(momentum.lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
            update = _orthogonalised((update / (update.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(self.dtype))
            weights = torch.stack(group)
            update = update.float().reshape(weights.shape) * (ADAM_RMS * max(momentum.shape[1:]) ** 0.5)
            torch._foreach_copy_(group, (weights - self.rate * (update + self.weight_decay * weights)).unbind())

        gradient = torch.cat([_gradient(one).flatten() for one in self.others])
        self.count += 1
        mean = self.moments[0].lerp_(gradient, 1 - BETAS[0]) / (1 - BETAS[0] ** self.count)
        square = self.moments[1].lerp_(gradient.square(), 1 - BETAS[1]) / (1 - BETAS[1] ** self.count)
        updates = (mean / (square.sqrt() + 1e-8) * (self.rate * self.adam_share)).split(
            [p.numel() for p in self.others]
        )
        torch._foreach_sub_(self.others, [update.view(p.shape) for update, p in zip(updates, self.others, strict=True)])


def _gradient(parameter: Tensor) -> Tensor:
    return torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
