"""Running a network in PyTorch: on every GPU, and on CPUs that OpenVINO does not serve."""

from dataclasses import fields
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from denoiser_cli.engine.devices import CPU_WORKING_BYTES, has_bfloat16
from denoiser_cli.engine.tiling import Geometry
from denoiser_cli.models import checkpoint
from denoiser_cli.models.integer import freeze
from denoiser_cli.models.network import Network
from denoiser_cli.settings import require

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
MOST_GPU_PIXELS = 2**22  # fills any GPU; smaller calls let copies overlap with computing


def geometry_of(network: Network) -> Geometry:
    sizes = {item.name: getattr(network, item.name) for item in fields(Geometry) if item.name != "channels"}
    return Geometry(network.config.channels, **sizes)


def to_unit(tiles: Tensor) -> Tensor:
    """N x H x W x C, 8-bit or float, as the N x C x H x W floats that a network takes."""
    return (tiles.float() / 255 if tiles.dtype == torch.uint8 else tiles).permute(0, 3, 1, 2)


def from_unit(result: Tensor, dtype: torch.dtype) -> Tensor:
    return ((result * 255).clamp(0, 255).round().byte() if dtype == torch.uint8 else result).permute(0, 2, 3, 1)


class TorchBackend:
    def __init__(self, path: Path, device: str, precision: str) -> None:
        require(precision != "int8", f"--precision int8 needs OpenVINO on an x86 CPU, not PyTorch on {device}")
        self.device = torch.device(device)
        if precision == "auto":
            precision = "fp16" if self.device.type != "cpu" else "bf16" if has_bfloat16(self.device) else "fp32"
        self.description, self.dtype = f"{device}, {precision}", DTYPES[precision]
        self.network = checkpoint.load(path).network
        freeze(self.network)
        self.network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.geometry = geometry_of(self.network)
        self.threads = 3 if self.device.type == "cuda" else 1
        memory = torch.cuda.mem_get_info(self.device)[0] // 4 if self.device.type == "cuda" else CPU_WORKING_BYTES
        self.most_pixels = min(memory // self.geometry.bytes_per_pixel, MOST_GPU_PIXELS)

    @torch.inference_mode()
    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        try:
            pixels = torch.tensor(tiles, device=self.device)
            noisy = to_unit(pixels)
            with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
                clean = self.network(noisy)
            if self.dtype != torch.float32 and not clean.sum().isfinite():
                clean = self.network(noisy)
            return from_unit(clean, pixels.dtype).contiguous().cpu().numpy()
        except torch.OutOfMemoryError as error:
            raise MemoryError from error
