"""DMET: "Dynamic Mask-Enhanced Transformer for Generalizable Deep Image Denoising", Zhu, Li, Wang, Su and Jiang, 2025.

A reconstruction: the paper has no code and gives no sizes, so those follow its ancestor, "Masked Image Training for
Generalizable Deep Image Denoising" (Chen et al., 2023). Features are B x H/2 x W/2 x C tokens throughout.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from denoiser_cli.models.attention import ShiftedAttention
from denoiser_cli.models.network import Network
from denoiser_cli.models.texture_mask import TextureMap, hide_pixels
from denoiser_cli.multiples import round_up
from denoiser_cli.settings import require

LOCAL_MEAN = 33  # tokens: about one training crop


@dataclass(frozen=True)
class DMETConfig:
    channels: int = 3
    width: int = 60
    groups: int = 4
    blocks: int = 6  # in each group
    heads: int = 6
    window: int = 8  # tokens
    masking: bool = True  # both masks, which act in training only
    mask_base: float = 0.7  # a pixel is hidden with chance mask_base + mask_texture * (1 - texture)
    mask_texture: float = 0.2
    mask_factor: bool = True  # scale that chance by a uniform draw per sample
    mask_blur: float = 0.5
    mask_fill: Literal["nearby", "rescale", "zero"] = "nearby"  # 'zero' is the paper's plain product
    mask_per_channel: bool = False
    attention_mask: float = 0.75  # share of keys left out
    channel_branch: bool = True
    texture_gate: bool = True

    def __post_init__(self) -> None:
        require(self.channels in (1, 3), "channels must be 1 or 3")
        require(self.width >= 6 and self.window, "width must be at least 6, and window positive")
        require(self.heads and self.width % self.heads == 0, "heads must divide width")
        require(self.mask_base + self.mask_texture <= 1, "mask_base + mask_texture must be at most 1")
        require(self.attention_mask <= 1, "attention_mask must be at most 1")


PAPER = DMETConfig()
_SHIPPED = DMETConfig(width=48, groups=2, blocks=4, heads=3, mask_fill="rescale", mask_per_channel=True)


class TokenConv(nn.Conv2d):
    """A 3 x 3 convolution over B x H x W x C."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)

    def forward(self, tokens: Tensor) -> Tensor:
        return super().forward(tokens.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def _local_mean(tokens: Tensor) -> Tensor:
    """The mean over a sliding square, of the positions that lie inside the picture."""
    planes, reach = tokens.permute(0, 3, 1, 2), LOCAL_MEAN // 2
    planes = F.avg_pool2d(planes, (1, LOCAL_MEAN), 1, (0, reach), count_include_pad=False)
    return F.avg_pool2d(planes, (LOCAL_MEAN, 1), 1, (reach, 0), count_include_pad=False).permute(0, 2, 3, 1)


class ChannelBranch(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.bottleneck = nn.Sequential(TokenConv(width, width // 3), nn.GELU(), TokenConv(width // 3, width))
        self.squeeze, self.excite = nn.Linear(width, width // 6), nn.Linear(width // 6, width)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = self.bottleneck(tokens)
        squeezed = self.squeeze(tokens)  # commutes with the mean, which then covers a sixth of the channels
        pooled = squeezed.mean((1, 2), keepdim=True) if self.training else _local_mean(squeezed)
        return tokens * self.excite(F.gelu(pooled)).sigmoid()


class Block(nn.Module):
    def __init__(self, config: DMETConfig, shifted: bool) -> None:
        super().__init__()
        width, drop_keys = config.width, config.attention_mask * config.masking
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = ShiftedAttention(width, config.heads, config.window, (shifted, shifted), drop_keys=drop_keys)
        self.channel = ChannelBranch(width) if config.channel_branch else None
        self.gate = nn.Linear(1, 1) if config.channel_branch and config.texture_gate else None
        self.mlp = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))

    def forward(self, tokens: Tensor, texture: Tensor) -> Tensor:
        normed = self.norm1(tokens)
        mixed = self.attn(normed)
        if self.channel is not None:
            gate = 0.5 if self.gate is None else (texture * self.gate.weight + self.gate.bias).sigmoid().to(mixed.dtype)
            local = self.channel(normed)
            mixed = local + gate * (mixed - local)
        tokens = tokens + mixed
        return tokens + self.mlp(self.norm2(tokens))


class Group(nn.Module):
    def __init__(self, config: DMETConfig) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(Block(config, shifted=index % 2 == 1) for index in range(config.blocks))
        self.conv = TokenConv(config.width, config.width)

    def forward(self, tokens: Tensor, texture: Tensor) -> Tensor:
        inner = tokens
        for block in self.blocks:
            inner = block(inner, texture)
        return tokens + self.conv(inner)


class DMET(Network):
    presets: ClassVar = {
        "default": _SHIPPED,
        "unmasked": replace(_SHIPPED, masking=False),
        "paper": PAPER,
        "uniform-mask": replace(PAPER, mask_base=0.8, mask_texture=0.0, channel_branch=False),
        "texture-mask": replace(PAPER, channel_branch=False),
        "no-gate": replace(PAPER, texture_gate=False),
    }

    def __init__(self, config: DMETConfig) -> None:
        super().__init__(config)
        self.texture = TextureMap(config.channels, config.width)
        self.stem = nn.Conv2d(4 * config.channels, config.width, 3, padding=1)
        self.groups = nn.ModuleList(Group(config) for _ in range(config.groups))
        self.tail = nn.Conv2d(config.width, 4 * config.channels, 3, padding=1)

        self.multiple = 2 * config.window
        self.margin = round_up(32, self.multiple)
        self.bytes_per_pixel = 30 * config.width

    def forward(self, noisy: Tensor) -> Tensor:
        centred = noisy - 0.5
        texture = self.texture(centred)
        if self.training and self.config.masking:
            centred = self._masked(centred, texture.detach())
        texture = F.avg_pool2d(texture, 2).permute(0, 2, 3, 1)
        tokens = self.stem(F.pixel_unshuffle(centred, 2)).permute(0, 2, 3, 1)
        for group in self.groups:
            tokens = group(tokens, texture)
        # No skip from the input, which would pass unseen noise straight through.
        return F.pixel_shuffle(self.tail(tokens.permute(0, 3, 1, 2)), 2).float() + 0.5

    def _masked(self, centred: Tensor, texture: Tensor) -> Tensor:
        config = self.config
        chance = config.mask_base + config.mask_texture * (1 - texture)
        if config.mask_factor:
            chance = chance * torch.rand_like(chance[:, :, :1, :1])
        return hide_pixels(centred, chance, config.mask_blur, config.mask_fill, config.mask_per_channel)
