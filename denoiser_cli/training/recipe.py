"""Everything that decides a training run's result, and the TOML files that hold it."""

import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from denoiser_cli.errors import DenoiserError, unknown
from denoiser_cli.models.registry import WEIGHTS
from denoiser_cli.noise.spec import parse_noise
from denoiser_cli.settings import require, with_settings

SITUATIONS = ("cpu", "fine_tune")  # tables of a recipe file that apply on a CPU, and with --init


@dataclass(frozen=True)
class Ingredient:
    """One kind of sample. Each pair of numbers is a range, drawn evenly in the logarithm."""

    noise: str = "gaussian:25"
    share: float = 1.0
    grey: float = 0.1  # share of these samples that is turned grey before the noise
    colourless: float = 0  # share whose noise is made grey, while the picture keeps its colour
    zoom: tuple[float, ...] = (1.0, 1.0)  # real photos are softer per pixel than training pictures
    exposure: tuple[float, ...] = (1.0, 1.0)
    gamma: tuple[float, ...] = (1.0, 1.0)
    rough: float = 0  # share of these scenes that is sharpened, and share that is given a grainy surface

    def __post_init__(self) -> None:
        parse_noise(self.noise)
        require(self.share > 0, "share must be above 0")
        for name in "zoom", "exposure", "gamma":
            span = getattr(self, name)
            require(len(span) == 2 and 0 < span[0] <= span[1], f"{name} must be [low, high], both above 0")


@dataclass(frozen=True)
class Recipe:
    model: str = "fast"
    preset: str = "default"
    config: dict = field(default_factory=dict)  # fields of the network's config, on top of the preset
    steps: int = 0  # the run ends at whichever bound comes first; 0 is no bound
    minutes: float = 0
    seed: int = 0

    mix: tuple[Ingredient, ...] = (Ingredient(),)
    crop: int = 96
    batch: int = 16  # in each process
    scales: tuple[float, ...] = (1.0,)  # each clean picture is used at these sizes
    jitter: bool = False  # vary colour and tone of the clean pictures
    drawn: float = 0  # share of samples cut from generated pictures
    rounded: float = 1  # share of noisy samples rounded to 8 bits
    validation: float = 0.05  # share of the files held back
    pool_megapixels: int = 250  # pictures held in memory at once

    loss: Literal["root", "psnr", "mse", "sse", "l1"] = "psnr"
    optimiser: Literal["soap", "muon", "adam"] = "muon"
    rate: float = 1.5e-3
    weight_decay: float = 0.01
    warm_up: int = 100  # steps
    cool_down: float = 0.7  # final share of the run, over which the rate falls to zero
    halvings: tuple[float, ...] = ()  # shares of the run at which the rate halves
    average: float = 0  # decay of a moving average of the weights, which is then what is kept
    compile: bool = False  # on CUDA
    half_weights: bool = False  # store the checkpoint as float16

    def __post_init__(self) -> None:
        require(self.mix, "mix needs at least one entry")
        require(self.crop and self.batch and self.pool_megapixels, "crop, batch and pool_megapixels must be above 0")
        require(self.scales and all(0 < scale <= 1 for scale in self.scales), "scales must be above 0 and at most 1")
        for name in "drawn", "validation", "average":
            require(getattr(self, name) < 1, f"{name} must be under 1")

    def rate_at(self, step: int, progress: float) -> float:
        warm = min((step + 1) / self.warm_up, 1) if self.warm_up else 1
        cool = min((1 - progress) / self.cool_down, 1) if self.cool_down else 1
        return self.rate * warm * cool / 2 ** sum(progress >= share for share in self.halvings)


RECIPE_KEYS = [item.name for item in fields(Recipe)]


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(WEIGHTS.glob("*.toml"))}


def read_recipe(name: str, situations: Collection[str] = (), _children: tuple[Path, ...] = ()) -> Recipe:
    """A shipped recipe or a file. Its key `base` names another recipe, which it changes."""
    path = shipped_recipes().get(name.lower(), Path(name))
    if not path.suffix and not path.is_file():
        raise unknown("recipe", name, shipped_recipes())
    require(path.resolve() not in _children, f"{path}: is its own base")
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise DenoiserError(f"{path}: cannot read the recipe: {getattr(error, 'strerror', error)}") from error
    base = Recipe()
    if parent := str(values.pop("base", "")):
        parent = parent if parent.lower() in shipped_recipes() else str(path.parent / parent)
        base = read_recipe(parent, situations, (*_children, path.resolve()))
    tables = {situation: values.pop(situation, {}) for situation in SITUATIONS}
    try:
        recipe = changed(base, values)
        for situation in SITUATIONS:
            require(isinstance(tables[situation], dict), f"{situation} must be a table")
            recipe = changed(recipe, tables[situation]) if situation in situations else recipe
    except DenoiserError as error:
        raise type(error)(f"{path}: {error}") from error
    return recipe


def changed(recipe: Recipe, values: Mapping[str, Any]) -> Recipe:
    """`recipe` with `values` on top. Setting one bound clears the other, and `config` is merged."""
    values = dict(values)
    if values.keys() & {"steps", "minutes"}:
        values = {"steps": 0, "minutes": 0, **values}
    if isinstance(values.get("config"), dict):
        values["config"] = recipe.config | values["config"]
    return with_settings(recipe, values)


def parse_assignment(text: str) -> tuple[str, Any]:
    """`KEY=VALUE` with a TOML value; a bare word is a string."""
    key, equals, value = (part.strip() for part in text.partition("="))
    require(equals, f"--set {text}: write KEY=VALUE")
    key = key.lower().replace("-", "_").removeprefix("config.")
    try:
        return key, tomllib.loads(f"value = {value.lower() if value in ('True', 'False') else value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value
