"""`denoiser models`."""

from typing import Annotated

import typer


def models(
    presets: Annotated[
        bool, typer.Option("--presets", help="List the sizes, ablations and recipes of 'train'.")
    ] = False,
) -> None:
    """List the models that ship."""
    from rich.console import Console
    from rich.table import Table

    from denoiser_cli.models.checkpoint import count_parameters
    from denoiser_cli.models.registry import ARCHITECTURES, locate, network_class
    from denoiser_cli.training.recipe import read_recipe, shipped_recipes

    if presets:
        table = Table("model", "--preset", "--recipe", box=None)
        for name in ARCHITECTURES:
            recipes = [recipe for recipe in shipped_recipes() if read_recipe(recipe).model == name]
            table.add_row(name, ", ".join(network_class(name).presets), ", ".join(recipes))
    else:
        table = Table("model", "parameters", "file", "purpose", box=None)
        for name, architecture in ARCHITECTURES.items():
            path = locate(name)
            size = f"{path.stat().st_size / 1e6:.1f} MB"
            table.add_row(name, f"{count_parameters(path) / 1e6:.2f} M", size, architecture.purpose)
    Console().print(table)
