"""How much of the network's change is applied."""

from dataclasses import dataclass

import numpy as np

from denoiser_cli.errors import UsageError

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True)
class Strength:
    overall: float = 1.0
    luminance: float = 1.0
    colour: float = 1.0

    def __post_init__(self) -> None:
        for name, value in (("strength", self.overall), ("luminance", self.luminance), ("colour", self.colour)):
            if not 0 <= value <= 1:
                raise UsageError(f"{name} must be between 0 and 1, not {value:g}")

    def changes(self, channels: int) -> bool:
        """Whether a plane with so many channels is changed at all."""
        return bool(self.overall and (self.luminance or (self.colour and channels == 3)))

    def scale(self, change: np.ndarray) -> np.ndarray:
        """`change` is H x W x C, display-referred."""
        if change.shape[2] == 1 or self.luminance == self.colour:
            return change * (self.overall * self.luminance)
        luma = (change * _LUMA).sum(axis=2, keepdims=True)
        return self.overall * (self.luminance * luma + self.colour * (change - luma))
