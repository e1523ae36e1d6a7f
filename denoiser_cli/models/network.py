"""What every network tells the engine and the trainer about itself."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor, nn


class Network(nn.Module):
    """Maps noisy B x channels x H x W float32 pictures in 0..1 to clean ones, unclamped."""

    presets: ClassVar[Mapping[str, Any]]
    """Named configs, each a frozen dataclass with a `channels` field. 'default' is the one that ships."""

    multiple: int
    """H and W must be multiples of this, and tiles start at multiples of it."""
    margin: int
    """The context that a tile needs on each side, in pixels. Twice this is a multiple of `multiple`."""
    bytes_per_pixel: int
    """Working memory of a float32 pass."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config

    def hidden_matrices(self) -> list[Tensor]:
        """The weights of layers that mix features with features, which Muon trains; Adam takes the rest."""
        layers = (layer for layer in self.modules() if isinstance(layer, nn.Conv2d | nn.Linear))
        return [layer.weight for layer in layers if min(layer.weight.shape[:2]) > 12]

    def shuffled_layers(self) -> list[nn.Conv2d]:
        """If every pixel shuffle is by 2 and takes a convolution's output, those convolutions; the export is faster."""
        return []


def zeroed(layer: nn.Conv2d) -> nn.Conv2d:
    """`layer` with all parameters at zero, so that the branch it ends starts as a no-op."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
