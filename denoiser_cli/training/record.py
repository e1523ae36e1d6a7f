"""What a run keeps beside its checkpoint: the log, and the state that `--resume` goes on from."""

import csv
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from torch import Tensor

from denoiser_cli.atomic import atomic_write
from denoiser_cli.errors import DenoiserError
from denoiser_cli.models.checkpoint import read_description, write_tensors

LOG_COLUMNS = ["step", "seconds", "rate", "loss", "validation_psnr"]


@dataclass
class Record:
    """How far a run has come."""

    recipe: dict[str, Any]
    files: int
    init: str | None = None
    step: int = 0
    seconds: float = 0
    set_up_seconds: float = 0  # until the first step was done; the schedule leaves them out
    input_psnr: float = math.nan
    start_psnr: float = math.nan
    best_psnr: float = -math.inf
    best_step: int = 0
    log: list[dict[str, float]] = field(default_factory=list)


def state_path(output: Path) -> Path:
    return output.with_suffix(".state")


def log_path(output: Path) -> Path:
    return output.with_suffix(".log.csv")


def write_log(output: Path, record: Record) -> None:
    with atomic_write(log_path(output)) as partial, partial.open("w", newline="") as file:
        writer = csv.DictWriter(file, LOG_COLUMNS)
        writer.writeheader()
        writer.writerows(record.log)


def write_state(output: Path, record: Record, tensors: dict[str, Tensor]) -> None:
    write_tensors(state_path(output), tensors, {"run": asdict(record)})


def read_record(output: Path) -> Record:
    try:
        return Record(**read_description(state_path(output))["run"])
    except (KeyError, TypeError) as error:
        raise DenoiserError(f"{state_path(output)}: not the state of a training run") from error


def restore(output: Path, tensors: dict[str, Tensor]) -> None:
    stored = load_file(state_path(output))
    for name, tensor in tensors.items():
        if name not in stored or stored[name].shape != tensor.shape:
            raise DenoiserError(f"{state_path(output)}: damaged: tensor '{name}' is missing or does not fit")
        tensor.copy_(stored[name])
