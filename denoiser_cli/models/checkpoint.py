"""The checkpoint format: one safetensors file, with a JSON description under the metadata key 'denoiser'."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from denoiser_cli.atomic import atomic_write
from denoiser_cli.errors import DenoiserError, UsageError
from denoiser_cli.models import registry

if TYPE_CHECKING:
    from torch import Tensor

    from denoiser_cli.models.network import Network

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    architecture: str
    network: "Network"
    training: Mapping[str, Any]  # how it was made; informative only


def write_tensors(path: Path, tensors: Mapping[str, "Tensor"], description: Mapping[str, Any]) -> None:
    from safetensors.torch import save

    metadata = {"denoiser": json.dumps({"format_version": FORMAT_VERSION, **description})}
    data = save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, metadata)
    with atomic_write(path) as partial:
        partial.write_bytes(data)


def read_description(path: Path) -> dict[str, Any]:
    """The JSON description of a file that `write_tensors` made."""
    try:
        with safe_open(path, "numpy") as file:
            description = json.loads((file.metadata() or {})["denoiser"])
        newer = description["format_version"] > FORMAT_VERSION
    except (SafetensorError, OSError, ValueError, TypeError) as error:
        raise DenoiserError(f"{path}: damaged, or not a checkpoint ({error})") from error
    except KeyError as error:
        raise DenoiserError(f"{path}: a safetensors file, but not one that denoiser wrote") from error
    if newer:
        raise DenoiserError(f"{path}: written by a newer release of denoiser; upgrade to open it")
    return description


def count_parameters(path: Path) -> int:
    with safe_open(path, "numpy") as file:
        return sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118


def is_integer_ready(path: Path) -> bool:
    if _is_torch_file(path):
        return False
    architecture = registry.ARCHITECTURES.get(read_description(path).get("architecture", ""))
    return bool(architecture and architecture.integer_ready)


def _is_torch_file(path: Path) -> bool:
    """Whether the content is what `torch.save` writes: a zip archive, or before PyTorch 1.6 a pickled magic number."""
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"\x80\x02\x8a\x0a")


def save(path: Path, checkpoint: Checkpoint, half: bool = False) -> None:
    network = checkpoint.network
    tensors = {name: tensor.half() if half else tensor for name, tensor in network.state_dict().items()}
    description = {"architecture": checkpoint.architecture, "config": asdict(network.config)}
    write_tensors(path, tensors, {**description, "training": checkpoint.training})


def load(model: str | Path) -> Checkpoint:
    """A shipped name, a checkpoint or an HWformer authors' file, on the CPU in eval mode."""
    from safetensors.torch import load_file

    from denoiser_cli.models import authors

    path = registry.locate(model)
    if _is_torch_file(path):
        description, tensors = authors.read(path)
    else:
        description, tensors = read_description(path), load_file(path)
    try:
        network = registry.rebuild(description["architecture"], description["config"])
    except (UsageError, KeyError, AttributeError) as error:
        raise DenoiserError(f"{path}: damaged checkpoint: {error}") from error
    expected = {name: tensor.shape for name, tensor in network.state_dict().items()}
    for name in sorted(expected.keys() | tensors.keys()):
        if name not in tensors or tensors[name].shape != expected.get(name):
            raise DenoiserError(f"{path}: tensor '{name}' is missing or does not fit {description['architecture']}")
        if not tensors[name].isfinite().all():
            raise DenoiserError(f"{path}: damaged checkpoint: tensor '{name}' is not finite")
    network.load_state_dict(tensors)
    return Checkpoint(description["architecture"], network.eval(), description.get("training", {}))
