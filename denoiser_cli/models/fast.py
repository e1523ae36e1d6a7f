"""The default network: a small blind U-Net that starts at half resolution.

It has no normalisation, pooling or attention, so it is purely local, and every layer lives on an 8-bit grid.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import torch.nn.functional as F
from torch import Tensor, nn

from denoiser_cli.models.integer import DeadZone, GridConv, OnGrid
from denoiser_cli.models.network import Network, zeroed
from denoiser_cli.multiples import round_up
from denoiser_cli.settings import require

LEVEL = 1 / 32  # one 8-bit level of the input, as the network sees it
TAIL_UNIT = 16  # the tail's output for a change from black to white
# In levels. Rounding to the grid jitters the result by about a third of one, which would tip clean pixels to the next.
LEAST_CHANGE = 0.75


@dataclass(frozen=True)
class FastConfig:
    channels: int = 3
    widths: tuple[int, ...] = (64, 80, 96)  # at 1/2, 1/4, 1/8 ... of the resolution
    down_blocks: tuple[int, ...] = (1, 1, 2)  # one count per width
    up_blocks: tuple[int, ...] = (2, 2)  # one count per width but the last
    # Steps of the activations per unit; a power of two keeps them exact in bfloat16. Stored configs that lack the
    # field get this default, so change the preset's value instead.
    grid: int = 32

    def __post_init__(self) -> None:
        require(self.channels in (1, 3), "channels must be 1 or 3")
        require(self.grid, "grid must be positive")
        require(self.widths and all(self.widths), "widths must be positive")
        require(
            len(self.widths) == len(self.down_blocks) == len(self.up_blocks) + 1,
            "down_blocks needs one count per width, and up_blocks one fewer",
        )


class Block(nn.Module):
    def __init__(self, width: int, step: float) -> None:
        super().__init__()
        self.first, self.second = GridConv(width, width), zeroed(GridConv(width, width))
        self.relu, self.grid = OnGrid(step, signed=False), OnGrid(step, signed=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.grid(self.second(self.relu(self.first(x))) + x)


def _stages(widths: tuple[int, ...], counts: tuple[int, ...], step: float) -> nn.ModuleList:
    pairs = zip(widths, counts, strict=False)
    return nn.ModuleList(nn.Sequential(*(Block(width, step) for _ in range(count))) for width, count in pairs)


class Fast(Network):
    presets: ClassVar = {
        "default": FastConfig(grid=64),
        "tiny": FastConfig(widths=(16, 32), down_blocks=(1, 1), up_blocks=(1,)),
    }

    def __init__(self, config: FastConfig) -> None:
        super().__init__(config)
        widths, step = config.widths, 1 / config.grid
        self.input_grid, self.grid = OnGrid(LEVEL, signed=True), OnGrid(step, signed=True)
        self.head = GridConv(config.channels, widths[0], 6, stride=2)
        self.encoders = _stages(widths, config.down_blocks, step)
        self.decoders = _stages(widths, config.up_blocks, step)
        self.downs = nn.ModuleList(GridConv(fine, coarse, 2, stride=2) for fine, coarse in pairwise(widths))
        self.ups = nn.ModuleList(GridConv(coarse, 4 * fine, 1) for fine, coarse in pairwise(widths))
        self.tail = zeroed(GridConv(widths[0], 4 * config.channels))
        self.dead_zone = DeadZone(LEAST_CHANGE / 255 * TAIL_UNIT)
        self._start_quiet()

        self.multiple = 2 ** len(widths)
        counts = [*enumerate(config.down_blocks), *enumerate(config.up_blocks)]
        reach = 4 + sum(2 * count * 2 ** (level + 1) for level, count in counts)
        self.margin = round_up(reach, self.multiple)
        self.bytes_per_pixel = 8 * widths[0]

    def _start_quiet(self) -> None:
        """Start nearly blind to flat colour and to the coarse levels, which training would otherwise learn to mute."""
        head = self.head.weight.data
        head.sub_(0.9 * head.mean((2, 3), keepdim=True)).mul_(2)
        for name, parameter in self.named_parameters():
            parameter.data *= 0 if name.endswith("bias") else 0.05 if name.startswith("ups") else 1

    def shuffled_layers(self) -> list[nn.Conv2d]:
        return [*self.ups, self.tail]

    def forward(self, noisy: Tensor) -> Tensor:
        levels = (noisy * 255 - 128) * LEVEL  # an 8-bit picture lands exactly on the grid
        x = self.encoders[0](self.grid(self.head(levels if self.training else self.input_grid(levels))))
        skips = []
        for down, encoder in zip(self.downs, self.encoders[1:], strict=True):
            skips.append(x)
            x = encoder(self.grid(down(x)))
        for up, decoder in zip(self.ups[::-1], self.decoders[::-1], strict=True):
            x = decoder(self.grid(skips.pop() + F.pixel_shuffle(self.grid(up(x)), 2)))
        return noisy + F.pixel_shuffle(self.dead_zone(self.tail(x)), 2).float() / TAIL_UNIT
