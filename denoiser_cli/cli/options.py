"""Options that mean the same in every command."""

from typing import Annotated

import typer

from denoiser_cli.noise import form

Model = Annotated[str, typer.Option("--model", "-m", help="A shipped model (see 'denoiser models') or a checkpoint.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]
Precision = Annotated[str, typer.Option(help="auto (the fastest that is safe here), fp32, bf16, fp16 or int8.")]
Tile = Annotated[
    int | None,
    typer.Option(min=0, show_default="from free memory", help="Tile side in pixels; 0 runs a picture in one piece."),
]
Ensemble = Annotated[bool, typer.Option("--ensemble", help="Average the 8 flips and rotations; 8 times slower.")]
Overlap = Annotated[
    bool, typer.Option("--overlap", help="Average overlapping tiles as the HWformer paper does; 16 times slower.")
]
Seed = Annotated[int, typer.Option(min=0, help="Seed of everything that is drawn at random.")]
NoiseForm = Annotated[
    form.NoiseForm, typer.Option(help="stored: clipped and rounded; clipped: not rounded; unclipped: neither.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print failures only.")]
