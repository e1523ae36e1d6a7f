"""From what the user asked for to a recipe, a network and the record of a new or resumed run."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import torch

from denoiser_cli.errors import DenoiserError, unknown
from denoiser_cli.models import checkpoint, registry
from denoiser_cli.models.network import Network
from denoiser_cli.multiples import round_up
from denoiser_cli.settings import require, with_settings
from denoiser_cli.training.recipe import RECIPE_KEYS, Recipe, changed, read_recipe
from denoiser_cli.training.record import Record, log_path, read_record, state_path

DEFAULT_MINUTES = 60


@dataclass(frozen=True)
class Request:
    output: Path
    settings: Mapping[str, Any]  # fields of the recipe or of the network's config
    recipe: str | None = None
    init: str | None = None
    resume: bool = False
    overwrite: bool = False


@dataclass(frozen=True)
class Plan:
    output: Path
    recipe: Recipe
    network: Network
    record: Record
    resumed: bool


def plan(request: Request, files: int, device: torch.device) -> Plan:
    output = request.output
    require(not output.is_dir(), f"{output}: is a folder; -o names the checkpoint file")
    require(output != state_path(output), f"{output}: that extension is for the run's state; use .safetensors")
    if request.resume and state_path(output).exists():
        return _resumed(request, files)
    for path in output, state_path(output), log_path(output):
        if path.exists() and not request.overwrite:
            hint = "--resume goes on with its run, " if state_path(output).exists() else ""
            raise DenoiserError(f"{path}: exists; {hint}--overwrite replaces it")

    start = checkpoint.load(request.init) if request.init else None
    model = request.settings.get("model", start.architecture if start else "fast")
    registry.network_class(model)
    situations = ["cpu"] * (device.type != "cuda") + ["fine_tune"] * bool(start)
    recipe = read_recipe(request.recipe or model, situations)
    if start:
        require(model == start.architecture, f"--init {request.init} is a {start.architecture}, not a {model}")
        recipe = replace(recipe, model=model, config=asdict(start.network.config))
    recipe = _with_user_settings(recipe, request.settings)

    torch.manual_seed(recipe.seed)
    network = registry.build(recipe.model, recipe.preset, recipe.config)
    if start:
        shapes = [{name: t.shape for name, t in one.state_dict().items()} for one in (network, start.network)]
        same = shapes[0] == shapes[1] and "preset" not in request.settings
        require(same, f"--init {request.init} fixes the network's size: leave out presets and sizes")
        network.load_state_dict(start.network.state_dict())
    recipe = replace(
        recipe,
        config=asdict(network.config),
        crop=round_up(recipe.crop, network.multiple),
        minutes=recipe.minutes or (0.0 if recipe.steps else DEFAULT_MINUTES),
    )
    recipe = with_settings(Recipe(), asdict(recipe))  # as a resumed run will read it back
    init = Path(request.init).name if request.init else None
    return Plan(output, recipe, network, Record(asdict(recipe), files, init), resumed=False)


def _with_user_settings(recipe: Recipe, settings: Mapping[str, Any]) -> Recipe:
    model = settings.get("model", recipe.model)
    config_keys = [item.name for item in fields(registry.network_class(model).presets["default"])]
    for key in settings.keys() - {*RECIPE_KEYS, *config_keys}:
        raise unknown("setting", key, RECIPE_KEYS + config_keys)
    config = {key: value for key, value in settings.items() if key in config_keys}
    return changed(recipe, {"config": config} | {key: settings[key] for key in settings.keys() - config.keys()})


def _resumed(request: Request, files: int) -> Plan:
    """The stored run. Its bound may change, and any other setting that is given again must be the same."""
    record, state = read_record(request.output), state_path(request.output)
    stored = with_settings(Recipe(), record.recipe)
    recipe = _with_user_settings(stored, request.settings)
    network = registry.rebuild(stored.model, stored.config)
    recipe = replace(recipe, crop=round_up(recipe.crop, network.multiple))
    for key in RECIPE_KEYS:
        same = key in ("steps", "minutes") or getattr(recipe, key) == getattr(stored, key)
        require(same, f"{state}: this run has another {key}; --resume can change only --steps and --minutes")
    require(files == record.files, f"{state}: this run has {record.files} pictures, not {files}")
    record.recipe = asdict(recipe)
    return Plan(request.output, recipe, network, record, resumed=True)
