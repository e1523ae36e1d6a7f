"""DMET's texture map, and the training-time input mask that it guides."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from denoiser_cli.filters import gaussian_blur


class TextureMap(nn.Module):
    """The gradient strength of learned features, B x 1 x H x W in 0..1."""

    typical_peak: Tensor

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, width, 3)
        # Stands in for the picture's own peak at inference, which would tie each tile to the whole picture.
        self.register_buffer("typical_peak", torch.zeros(()))

    def forward(self, centred: Tensor) -> Tensor:
        # Sobel commutes with the convolution, whose bias it cancels, and is far cheaper on the picture's few channels.
        edges = F.pad(centred, (2, 2, 2, 2), mode="replicate")
        across, down = edges[..., 2:] - edges[..., :-2], edges[..., 2:, :] - edges[..., :-2, :]
        sobel_x = across[..., :-2, :] + 2 * across[..., 1:-1, :] + across[..., 2:, :]
        sobel_y = down[..., :-2] + 2 * down[..., 1:-1] + down[..., 2:]
        along_x, along_y = (F.conv2d(sobel, self.conv.weight) for sobel in (sobel_x, sobel_y))
        strength = ((along_x * along_x + along_y * along_y).sum(1, keepdim=True).float() + 1e-12).sqrt()
        if not self.training:
            return (strength / (self.typical_peak + 1e-6)).clamp(max=1)
        peak = strength.amax((1, 2, 3), keepdim=True)
        old, new = self.typical_peak, peak.detach().mean()
        old.copy_(torch.where(old > 0, 0.99 * old + 0.01 * new, new))
        return strength / (peak + 1e-6)


def hide_pixels(centred: Tensor, chance: Tensor, blur_sigma: float, filling: str, per_channel: bool) -> Tensor:
    """Hide each pixel with its `chance` (B x 1 x H x W), through a blurred mask."""
    kept = (torch.rand_like(centred if per_channel else chance) >= chance).float()
    weight = gaussian_blur(kept, blur_sigma, radius=1) if blur_sigma else kept
    if filling == "nearby":
        nearby = gaussian_blur(kept * centred, 1.0, radius=4) / (gaussian_blur(kept, 1.0, radius=4) + 1e-6)
        return weight * centred + (1 - weight) * nearby
    if filling == "rescale":
        return weight * centred / (1 - chance).clamp_min(0.01)
    return weight * centred
