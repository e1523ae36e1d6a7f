"""Reading the HWformer authors' `.pth` and `.t7` files, without running pickled code."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from denoiser_cli.errors import DenoiserError
from denoiser_cli.models.hwformer import PAPER

_UNUSED = re.compile(r"^(sub_mean|add_mean|body2\.0\.layer)\.|\.(relative_position_index|attn_mask)$")
_PREFIXES = {"body1.": "before.0.", "body2.0.layers.": "layers.", "body3.": "after.0."}


def own_name(name: str) -> str:
    for theirs, ours in _PREFIXES.items():
        if name.startswith(theirs):
            return ours + name.removeprefix(theirs)
    return name


def read(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The description and tensors that a checkpoint of ours would hold."""
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise DenoiserError(f"{path}: damaged, or holds pickled code, which is never run") from error
    state = state.get("net", state) if isinstance(state, dict) else None
    if not isinstance(state, dict) or not all(isinstance(tensor, Tensor) for tensor in state.values()):
        raise DenoiserError(f"{path}: not an HWformer state dict")
    state = {str(name).removeprefix("module."): tensor for name, tensor in state.items()}
    tensors = {own_name(name): tensor for name, tensor in state.items() if not _UNUSED.search(name)}
    if "tail.bias" not in tensors:
        raise DenoiserError(f"{path}: not an HWformer state dict")
    config = asdict(PAPER) | {"channels": tensors["tail.bias"].numel()}
    return {"architecture": "hwformer", "config": config}, tensors
