"""Layers that train on the 8-bit grid which integer inference uses, so that it needs no calibration.

Activations are multiples of a step: 0..255 steps after a ReLU and -128..127 elsewhere. The grid is fixed and the
network learns to fit its features to it. Floating-point inference keeps the clamps and skips the rounding.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WEIGHT_STEPS = 63  # 7 bits: with 8, the pairwise 16-bit sums of x86 CPUs without VNNI overflow


class _RoundThrough(torch.autograd.Function):
    """Rounds to multiples of `step`, with the gradient of the identity."""

    @staticmethod
    def forward(_: object, x: Tensor, step: Tensor | float) -> Tensor:
        return (x / step).round_().mul_(step)

    @staticmethod
    def backward(_: object, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient, None


_round_through = _RoundThrough.apply


class OnGrid(nn.Module):
    """Clamps to the grid's range, which for an unsigned grid is also the ReLU."""

    def __init__(self, step: float, signed: bool) -> None:
        super().__init__()
        self.step = step
        self.low, self.high = (-128, 127) if signed else (0, 255)
        self.integer = False

    def forward(self, x: Tensor) -> Tensor:
        if self.integer:
            return torch.fake_quantize_per_tensor_affine(x, self.step, 0, self.low, self.high)
        bounds = self.low * self.step, self.high * self.step
        return _round_through(F.hardtanh(x, *bounds), self.step) if self.training else x.clamp_(*bounds)


class DeadZone(nn.Module):
    """In integer inference, sets values within `size` of zero to zero."""

    def __init__(self, size: float) -> None:
        super().__init__()
        self.size, self.integer = size, False

    def forward(self, x: Tensor) -> Tensor:
        return x * (x.abs() > self.size) if self.integer else x


class GridConv(nn.Conv2d):
    """A convolution whose weights are rounded to 7 bits per output channel."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, stride, padding=(kernel - stride) // 2)
        self.frozen = self.integer = False

    def _steps(self) -> Tensor:
        return self.weight.detach().abs().amax((1, 2, 3), keepdim=True).clamp_min(1e-6) / WEIGHT_STEPS

    def freeze(self, integer: bool) -> None:
        self.steps = self._steps()
        self.zeros = torch.zeros(self.out_channels, dtype=torch.int32)
        self.weight.data = _round_through(self.weight.data, self.steps)
        self.frozen, self.integer = True, integer

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight if self.frozen else _round_through(self.weight, self._steps())
        if self.integer:
            weight = torch.fake_quantize_per_channel_affine(weight, self.steps.flatten(), self.zeros, 0, -127, 127)
        return self._conv_forward(x, weight, self.bias)


def freeze(network: nn.Module, integer: bool = False) -> None:
    """Round the weights once, for inference. With `integer`, mark every grid for a runtime's int8 kernels."""
    for layer in network.modules():
        if isinstance(layer, GridConv):
            layer.freeze(integer)
        elif isinstance(layer, OnGrid | DeadZone):
            layer.integer = integer
