"""HWformer: "Heterogeneous Window Transformer for Image Denoising", Tian, Zheng, Lin, Li and Zhang, 2024.

Written from the architecture's description; where the paper and the authors' release differ, this follows the release.
Global blocks (the paper's GTE) attend over 6 x 6 cells, and enclose directional layers (TDE) over 3 x 3 cells.
"""

from dataclasses import dataclass, replace
from math import lcm
from typing import ClassVar, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from denoiser_cli.models.attention import ShiftedAttention, WindowAttention, from_windows, to_windows
from denoiser_cli.models.network import Network, zeroed
from denoiser_cli.multiples import round_up
from denoiser_cli.settings import require

CELL, GLOBAL_CELL = 3, 6
STAR = [7 * r + q for r in range(7) for q in range(7) if 3 in (r, q) or r == q or r + q == 6]


@dataclass(frozen=True)
class HWformerConfig:
    channels: int = 3
    width: int = 16
    head_kernel: int = 3
    global_blocks: int = 2  # half before the directional layers, the rest after
    global_heads: int = 6
    global_window: int = 96  # pixels
    global_scale: float = 0  # of the logits; 0 is the usual 1 / sqrt(head length)
    global_qkv: Literal["conv", "linear"] = "conv"
    shifts: str = "HVNHVNHV"  # one directional layer each: Horizontal, Vertical or No shift
    heads: int = 2
    window: int = 48  # pixels
    wrap_mask: bool = True
    feed_forward: Literal["star", "full", "plain", "none"] = "full"  # 25 taps, all 49, the token alone, or no step
    drop_path: float = 0  # stochastic depth of the last layer
    centre: bool = True  # feed the picture as -2..2, which half precision holds without loss

    def __post_init__(self) -> None:
        require(self.channels in (1, 3), "channels must be 1 or 3")
        require(self.width and self.head_kernel % 2, "width must be positive and head_kernel odd")
        require(set(self.shifts) <= set("HVN"), "shifts must be made of the letters H, V and N")
        require(self.drop_path < 1, "drop_path must be under 1")
        for prefix, cell in ("", CELL), ("global_", GLOBAL_CELL):
            heads, window = getattr(self, f"{prefix}heads"), getattr(self, f"{prefix}window")
            require(heads and self.width * cell**2 % heads == 0, f"{prefix}heads must divide {cell**2} x width")
            require(window and window % cell == 0, f"{prefix}window must be a multiple of {cell}")


PAPER = HWformerConfig(
    width=64, head_kernel=5, global_heads=36, global_scale=1, heads=9, feed_forward="star", drop_path=0.1, centre=False
)
_PLAIN = replace(PAPER, feed_forward="plain")


def _conv(inputs: int, outputs: int, kernel: int = 3) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)


def _fold(features: Tensor, cell: int) -> Tensor:
    """B x C x H x W -> B x H/cell x W/cell x (C * cell * cell) tokens."""
    return F.pixel_unshuffle(features, cell).permute(0, 2, 3, 1)


def _unfold(tokens: Tensor, cell: int) -> Tensor:
    return F.pixel_shuffle(tokens.permute(0, 3, 1, 2), cell).contiguous(memory_format=torch.channels_last)


class HeadBlock(nn.Module):
    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.body = nn.Sequential(_conv(width, width, kernel), nn.ReLU(inplace=True), _conv(width, width, kernel))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features)


class GlobalBlock(WindowAttention):
    def __init__(self, config: HWformerConfig) -> None:
        width, length = config.width, config.width * GLOBAL_CELL**2
        super().__init__(length, config.global_heads, config.global_window // GLOBAL_CELL, config.global_scale)
        self.window, self.convolves = config.global_window, config.global_qkv == "conv"
        self.q_conv, self.k_conv, self.v_conv = (
            _conv(width, width) if self.convolves else nn.Linear(length, length) for _ in range(3)
        )
        self.normq, self.normk, self.normv = (nn.LayerNorm(length) for _ in range(3))
        self.conv1, self.conv2 = _conv(width, width), _conv(width, width)

    def forward(self, features: Tensor) -> Tensor:
        height, width = features.shape[2:]
        windows = to_windows(features.permute(0, 2, 3, 1), self.window).permute(0, 3, 1, 2)
        query, key, value = (
            norm(_fold(layer(windows), GLOBAL_CELL) if self.convolves else layer(_fold(windows, GLOBAL_CELL)))
            for layer, norm in ((self.q_conv, self.normq), (self.k_conv, self.normk), (self.v_conv, self.normv))
        )
        windows = windows + _unfold(self.attend(query, key, value), GLOBAL_CELL)
        features = from_windows(windows.permute(0, 2, 3, 1), height, width).permute(0, 3, 1, 2)
        return features + self.conv2(F.gelu(self.conv1(features)))


class FeedForward(nn.Module):
    """Reads the 7 x 7 pixels around each cell, or a star of them, as a strided convolution."""

    taps: Tensor

    def __init__(self, width: int, kind: str) -> None:
        super().__init__()
        self.width, self.kind = width, kind
        self.fc1 = nn.Linear(width * {"star": len(STAR), "full": 49, "plain": CELL**2}[kind], 16 * width)
        self.fc2 = nn.Linear(16 * width, CELL**2 * width)
        self.register_buffer("taps", torch.eye(49)[STAR], persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        if self.kind == "plain":
            return self.fc2(F.gelu(self.fc1(tokens)))
        pixels = F.pad(_unfold(tokens, CELL), (2, 2, 2, 2), mode="reflect")
        kernel = self.fc1.weight.unflatten(1, (self.width, -1))
        kernel = kernel @ self.taps if self.kind == "star" else kernel
        hidden = F.conv2d(pixels, kernel.unflatten(2, (7, 7)), self.fc1.bias, stride=CELL)
        return self.fc2(F.gelu(hidden.permute(0, 2, 3, 1)))


class DirectionalLayer(nn.Module):
    def __init__(self, config: HWformerConfig, shift: str, drop_rate: float) -> None:
        super().__init__()
        length = config.width * CELL**2
        self.drop_rate = drop_rate
        self.norm1 = nn.LayerNorm(length)
        axes = (shift == "V", shift == "H")
        self.attn = ShiftedAttention(length, config.heads, config.window // CELL, axes, config.wrap_mask)
        self.feeds_forward = config.feed_forward != "none"
        if self.feeds_forward:
            self.norm2, self.mlp = nn.LayerNorm(length), FeedForward(config.width, config.feed_forward)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self._drop(self.attn(self.norm1(tokens)))
        return tokens + self._drop(self.mlp(self.norm2(tokens))) if self.feeds_forward else tokens

    def _drop(self, branch: Tensor) -> Tensor:
        if self.training and self.drop_rate:
            return branch * F.dropout(torch.ones_like(branch[:, :1, :1, :1]), self.drop_rate)
        return branch


class HWformer(Network):
    presets: ClassVar = {
        "default": HWformerConfig(),
        "wide": HWformerConfig(width=24, global_heads=12, heads=3),
        "star": HWformerConfig(feed_forward="star"),
        "paper": PAPER,
        "no-shift": replace(_PLAIN, global_blocks=0, shifts="N" * 10),
        "horizontal": replace(_PLAIN, global_blocks=0, shifts="NH" * 5),
        "vertical": replace(_PLAIN, global_blocks=0, shifts="NV" * 5),
        "directional": replace(_PLAIN, global_blocks=0, shifts="NHV" * 3 + "N"),
        "global-only": replace(PAPER, global_blocks=10, shifts=""),
        "no-feed-forward": replace(PAPER, feed_forward="none"),
        "plain-feed-forward": _PLAIN,
        "linear-qkv": replace(_PLAIN, global_qkv="linear"),
    }

    def __init__(self, config: HWformerConfig) -> None:
        super().__init__(config)
        width, before, last = config.width, config.global_blocks // 2, max(len(config.shifts) - 1, 1)
        self.head = nn.Sequential(
            _conv(config.channels, width), *(HeadBlock(width, config.head_kernel) for _ in range(2))
        )
        self.before = nn.Sequential(*(GlobalBlock(config) for _ in range(before)))
        self.layers = nn.Sequential(
            *(DirectionalLayer(config, shift, config.drop_path * i / last) for i, shift in enumerate(config.shifts))
        )
        self.after = nn.Sequential(*(GlobalBlock(config) for _ in range(config.global_blocks - before)))
        self.tail = zeroed(_conv(width, config.channels))

        self.multiple = lcm(config.window, config.global_window if config.global_blocks else 1)
        self.margin = round_up(96, self.multiple) // 2
        self.bytes_per_pixel = 60 * width

    def forward(self, noisy: Tensor) -> Tensor:
        centre = self.config.centre
        features = self.before(self.head((noisy * 255 - 128) / 64 if centre else noisy))
        features = self.after(_unfold(self.layers(_fold(features, CELL)), CELL))
        return noisy - self.tail(features).float() / (16 if centre else 1)
