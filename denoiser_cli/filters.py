"""Spatial filters on B x C x H x W tensors."""

import torch
import torch.nn.functional as F
from torch import Tensor


def gaussian_blur(pictures: Tensor, sigma: Tensor | float, radius: int) -> Tensor:
    """Blur with one sigma, or one per sample (B x 1 x 1 x 1), repeating the edge."""
    offsets = torch.arange(-radius, radius + 1, device=pictures.device).reshape(1, 1, 1, -1)
    taps = (-0.5 * (offsets / (sigma + 1e-6)) ** 2).softmax(-1)
    blurred = F.pad(pictures, (radius,) * 4, mode="replicate")
    for axis in (3, 2):  # as sums of shifted copies: faster than a convolution with a group for every plane
        padded, size = blurred, pictures.shape[axis]
        blurred = padded.narrow(axis, 0, size) * taps[..., :1]
        for shift in range(1, 2 * radius + 1):
            blurred.addcmul_(padded.narrow(axis, shift, size), taps[..., shift : shift + 1])
    return blurred
