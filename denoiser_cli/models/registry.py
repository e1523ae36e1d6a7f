"""The architectures by name, and the weights that ship for each."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from denoiser_cli.errors import DenoiserError, unknown
from denoiser_cli.settings import with_settings

if TYPE_CHECKING:
    from denoiser_cli.models.network import Network

_PACKAGE = Path(__file__).parents[1]
WEIGHTS = _PACKAGE / "weights" if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent / "weights"  # wheel or clone


@dataclass(frozen=True)
class Architecture:
    location: str  # imported on first use, since it needs torch
    purpose: str  # of the shipped weights
    integer_ready: bool = False  # trains on an 8-bit grid (see `integer`), so int8 inference is safe


ARCHITECTURES = {
    "fast": Architecture("denoiser_cli.models.fast:Fast", "The default. Any photo or noise, no settings.", True),
    "hwformer": Architecture("denoiser_cli.models.hwformer:HWformer", "Better on camera noise; much slower."),
    "dmet": Architecture(
        "denoiser_cli.models.dmet:DMET", "Research: trained on Gaussian sigma 15 only, to test on noise it never saw."
    ),
}


def network_class(architecture: str) -> "type[Network]":
    if architecture not in ARCHITECTURES:
        raise unknown("architecture", architecture, ARCHITECTURES)
    return resolve_name(ARCHITECTURES[architecture].location)


def build(architecture: str, preset: str = "default", settings: Mapping[str, Any] | None = None) -> "Network":
    """An untrained network: a named preset with `settings` on top."""
    kind = network_class(architecture)
    if preset not in kind.presets:
        raise unknown(f"{architecture} preset", preset, kind.presets)
    return kind(with_settings(kind.presets[preset], settings or {}))


def rebuild(architecture: str, config: Mapping[str, Any]) -> "Network":
    """The network of a stored config. A field added since takes the config class's default, which means 'as before'."""
    kind = network_class(architecture)
    return kind(with_settings(type(kind.presets["default"])(), config))


def locate(model: str | Path) -> Path:
    """The file that `--model` means: a shipped name in any letter case, or a path."""
    if str(model).lower() in ARCHITECTURES:
        return WEIGHTS / f"{str(model).lower()}.safetensors"
    path = Path(model).expanduser()
    if path.is_file():
        return path
    if path.suffix or len(path.parts) > 1:
        raise DenoiserError(f"{path}: no such checkpoint file")
    raise unknown("model", str(model), ARCHITECTURES)
