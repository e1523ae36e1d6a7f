"""Muon for the hidden matrices and AdamW for the rest.

Muon is by Keller Jordan and others (2024). `torch.optim.Muon` takes no convolutions and handles one matrix at a time.
"""

import torch
from torch import Tensor

from denoiser_cli.training.optimiser import Optimiser, by_shape, gradient_of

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


class Muon(Optimiser):
    """With no `hidden` matrices this is plain Adam."""

    def __init__(self, weights: list[Tensor], hidden: list[Tensor], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(weights[0].device, weight_decay, dtype)
        self.groups = by_shape(hidden)
        self.momenta = [group[0].new_zeros(len(group), *group[0].shape).flatten(2) for group in self.groups]
        self.others = [one for one in weights if all(one is not matrix for matrix in hidden)]
        self.adam_share = 0.5 if hidden else 1.0
        self.moments = self.others[0].new_zeros(2, sum(one.numel() for one in self.others))

    def state(self) -> dict[str, Tensor]:
        return super().state() | {"adam": self.moments} | {f"muon.{i}": one for i, one in enumerate(self.momenta)}

    @torch.no_grad()
    def step(self) -> None:
        for group, momentum in zip(self.groups, self.momenta, strict=True):
            gradient = torch.stack([gradient_of(matrix) for matrix in group]).flatten(2)
            update = gradient.lerp(momentum.lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
            update = _orthogonalised((update / (update.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(self.dtype))
            weights = torch.stack(group)
            update = update.float().reshape(weights.shape) * (ADAM_RMS * max(momentum.shape[1:]) ** 0.5)
            torch._foreach_copy_(group, (weights - self.rate * (update + self.weight_decay * weights)).unbind())

        gradient = torch.cat([gradient_of(one).flatten() for one in self.others])
        self.count += 1
        mean = self.moments[0].lerp_(gradient, 1 - BETAS[0]) / (1 - BETAS[0] ** self.count)
        square = self.moments[1].lerp_(gradient.square(), 1 - BETAS[1]) / (1 - BETAS[1] ** self.count)
        updates = (mean / (square.sqrt() + 1e-8) * (self.rate * self.adam_share)).split(
            [p.numel() for p in self.others]
        )
        torch._foreach_sub_(self.others, [update.view(p.shape) for update, p in zip(updates, self.others, strict=True)])
