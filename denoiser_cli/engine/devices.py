"""Which devices there are, and what they can compute in. Settling on the CPU imports no torch."""

import ctypes
import platform
import re
import sys
from typing import TYPE_CHECKING

from denoiser_cli.errors import DenoiserError, unknown

if TYPE_CHECKING:
    import torch

CPU_WORKING_BYTES = 1_500_000_000  # for one call of a network, counted as float32
MOST_FLOAT_PIXELS = 1_300_000  # in one batch on the host, where a mapping makes several copies of them


def _may_have_gpu() -> bool:
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    drivers = ["nvcuda.dll"] if sys.platform == "win32" else ["libcuda.so.1", "libamdhip64.so"]
    return any(map(_loads, drivers))


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def local_devices(device: str) -> list[str]:
    """Every device that `--device` covers: 'auto' and 'cuda' mean all GPUs of this machine."""
    name = device.strip().lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise unknown("device", device, ["auto", "cpu", "cuda", "cuda:N", "mps"])
    if name == "cpu" or (name == "auto" and not _may_have_gpu()):
        return ["cpu"]
    import torch

    present = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present += ["mps"] * torch.backends.mps.is_available()
    if name == "auto":
        return present or ["cpu"]
    chosen = [found for found in present if name in (found, found.partition(":")[0])]
    if not chosen:
        raise DenoiserError(f"device '{device}' is not available; PyTorch finds {', '.join(['cpu', *present])}")
    return chosen


def has_bfloat16(device: "torch.device") -> bool:
    """Whether the hardware computes in bfloat16 itself. Emulated, it is slower than float32."""
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    instructions = torch.cpu._is_avx512_bf16_supported() or platform.machine() == "aarch64"
    return device.type == "cpu" and instructions and torch.ops.mkldnn._is_mkldnn_bf16_supported()
