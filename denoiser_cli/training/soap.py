"""SOAP (Vyas and others, 2024): Adam, run in the eigenbasis of each weight's gradient covariance along every axis.

Neighbouring pixels and colours are so alike that a few directions dominate every gradient of a denoiser. This basis
sets those apart from the faint ones that carry the detail.
"""

import torch
from torch import Tensor

from denoiser_cli.training.optimiser import Optimiser, by_shape, gradient_of

BETAS, COVARIANCE_DECAY = (0.95, 0.99), 0.98
STEPS_PER_COVARIANCE, STEPS_PER_BASIS, STARTING_STEPS = 2, 20, 10
SETTLED_STEPS, SETTLED_SLOWDOWN = 2000, 4  # by then the bases drift slowly, and are renewed less often
LONGEST_AXIS = 800  # a longer one stays unrotated: its basis would cost more than the network


def _boxed(weight: Tensor) -> Tensor:
    """A view as outputs x taps x inputs."""
    return weight.movedim(1, -1).view(len(weight), -1, weight.shape[1]) if weight.ndim > 1 else weight.view(-1, 1, 1)


def _turned(boxes: Tensor, axis: int, matrices: Tensor) -> Tensor:
    """Each of N boxes, multiplied along one of its three axes by its own matrix."""
    if axis == 1:
        return (matrices.mT @ boxes.flatten(2)).view(boxes.shape)
    return matrices.mT[:, None] @ boxes if axis == 2 else (boxes.flatten(1, 2) @ matrices).view(boxes.shape)


class _Group:
    """Weights of one shape, stacked so that each operation covers all of them."""

    def __init__(self, weights: list[Tensor]) -> None:
        self.weights = weights
        shape = (len(weights), *_boxed(weights[0]).shape)
        self.mean, self.square = weights[0].new_zeros(shape), weights[0].new_zeros(shape)
        axes = [axis for axis in (1, 2, 3) if weights[0].ndim > 1 and 1 < shape[axis] <= LONGEST_AXIS]
        self.bases = {axis: torch.eye(shape[axis]).to(self.mean).repeat(len(weights), 1, 1) for axis in axes}
        self.covariances = {axis: torch.zeros_like(basis) for axis, basis in self.bases.items()}

    def gradients(self) -> Tensor:
        return torch.stack([_boxed(gradient_of(weight)) for weight in self.weights])

    def rotated(self, boxes: Tensor, dtype: torch.dtype, back: bool = False) -> Tensor:
        for axis, basis in self.bases.items():
            boxes = _turned(boxes.to(dtype), axis, (basis.mT if back else basis).to(dtype))
        return boxes.float()

    def track_covariances(self) -> None:
        gradients = self.gradients()
        for axis, covariance in self.covariances.items():
            rows = gradients.flatten(1, 2).mT if axis == 3 else gradients.movedim(axis, 1).flatten(2)
            covariance.baddbmm_(rows, rows.mT, beta=COVARIANCE_DECAY)

    def renew_bases(self) -> None:
        """One round of orthogonal iteration, which follows the eigenvectors as they drift."""
        mean = self.rotated(self.mean, torch.float32, back=True)
        for axis, basis in self.bases.items():
            covariance = self.covariances[axis]
            scale = covariance.diagonal(0, 1, 2).mean(1)[:, None, None] + 1e-30
            stretched = basis.baddbmm(covariance / scale, basis, beta=1e-6)
            basis.copy_(torch.linalg.qr(stretched.cpu()).Q)  # not every GPU backend has QR
        self.mean.copy_(self.rotated(mean, torch.float32))
        # Momentum may have turned into a direction that has seen no gradient, as colour has none in grey pictures.
        self.square.clamp_(min=self.mean.square())


class Soap(Optimiser):
    def __init__(self, weights: list[Tensor], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(weights[0].device, weight_decay, dtype)
        self.groups = [_Group(group) for group in by_shape(weights)]

    def state(self) -> dict[str, Tensor]:
        tensors = super().state()
        for index, group in enumerate(self.groups):
            tensors |= {f"mean.{index}": group.mean, f"square.{index}": group.square}
            tensors |= {f"basis.{index}.{axis}": one for axis, one in group.bases.items()}
            tensors |= {f"covariance.{index}.{axis}": one for axis, one in group.covariances.items()}
        return tensors

    @torch.no_grad()
    def step(self) -> None:
        self.count += 1
        size = self.rate * (1 - BETAS[1] ** self.count).sqrt() / (1 - BETAS[0] ** self.count)
        for group in self.groups:
            gradients = group.rotated(group.gradients(), self.dtype)
            group.mean.lerp_(gradients, 1 - BETAS[0])
            group.square.mul_(BETAS[1]).addcmul_(gradients, gradients, value=1 - BETAS[1])
            updates = group.rotated(group.mean / group.square.sqrt().add_(1e-12), self.dtype, back=True).mul_(size)
            if group.weights[0].ndim > 1:
                torch._foreach_mul_(group.weights, 1 - self.rate * self.weight_decay)
            torch._foreach_sub_([_boxed(weight) for weight in group.weights], updates.unbind())

    @torch.no_grad()
    def adapt(self, step: int) -> None:
        starting, slowdown = step < STARTING_STEPS, SETTLED_SLOWDOWN if step > SETTLED_STEPS else 1
        for group in self.groups:
            if starting or step % (STEPS_PER_COVARIANCE * slowdown) == 0:
                group.track_covariances()
            if starting or step % (STEPS_PER_BASIS * slowdown) == 0:
                group.renew_bases()
        if step + 1 == STARTING_STEPS:  # moments taken in the first, rough bases would hide the faint directions
            torch._foreach_zero_([self.count, *(one for group in self.groups for one in (group.mean, group.square))])
