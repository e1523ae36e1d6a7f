"""Exporting a checkpoint's PyTorch network as an OpenVINO graph. `python -m` this file to renew the shipped graphs."""

import json
import warnings
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile, ZipInfo

import torch
from torch import Tensor, nn

from denoiser_cli.engine.graphs import SHIPPED, Variant, fingerprint, graph_name
from denoiser_cli.engine.openvino_runtime import openvino
from denoiser_cli.engine.torch_backend import from_unit, geometry_of, to_unit
from denoiser_cli.models import checkpoint, registry
from denoiser_cli.models.integer import freeze


class _OnTiles(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, tiles: Tensor) -> Tensor:
        return from_unit(self.network(to_unit(tiles)), tiles.dtype)


def _as_native(operation: Callable[..., Any], order: str, node: Any) -> Any:
    """A pixel shuffle. At a free size the converter would make reshapes and transposes of it, at twice the cost."""
    return operation(node.get_input(0), order, int(node.get_values_from_const_input(1, dtype=int))).outputs()


def _put_blocks_first(layer: nn.Conv2d) -> None:
    """Order the outputs by pixel, then by channel, so that the shuffle copies whole runs of channels."""
    for parameter in layer.parameters():
        parameter.data = parameter.data.unflatten(0, (-1, 4)).transpose(0, 1).flatten(0, 1)


def export(path: Path, variant: Variant) -> bytes:
    """A zip file of the graph, its weights and its geometry. 'int8' graphs take 8-bit tiles, 'float' ones floats."""
    from openvino._offline_transformations import compress_quantize_weights_transformation
    from openvino.frontend import ConversionExtension
    from openvino.tools.ovc import convert_model

    network = checkpoint.load(path).network
    for layer in network.shuffled_layers():
        _put_blocks_first(layer)
    order = "blocks_first" if network.shuffled_layers() else "depth_first"
    freeze(network, integer=variant == "int8")
    geometry = geometry_of(network)
    shape = (1, geometry.multiple, 2 * geometry.multiple, geometry.channels)
    example = torch.zeros(shape, dtype=torch.uint8 if variant == "int8" else torch.float32)
    free = [-1, -1, -1, geometry.channels]
    shuffles = [
        ConversionExtension("aten::pixel_shuffle", partial(_as_native, openvino.opset13.depth_to_space, order)),
        ConversionExtension(
            "aten::pixel_unshuffle", partial(_as_native, openvino.opset13.space_to_depth, "depth_first")
        ),
    ]
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        model = convert_model(_OnTiles(network).eval(), example_input=example, input=free, extension=shuffles)
    compress_quantize_weights_transformation(model)

    file = BytesIO()
    with TemporaryDirectory() as folder, ZipFile(file, "w") as archive:
        openvino.save_model(model, Path(folder, "graph.xml"), compress_to_fp16=False)
        for name in "graph.xml", "graph.bin":
            archive.writestr(ZipInfo(name), Path(folder, name).read_bytes())
        archive.writestr(ZipInfo("geometry.json"), json.dumps(asdict(geometry)))
    return file.getvalue()


def renew_shipped() -> None:
    """Only the default model's graphs ship, so that it never needs torch on a CPU."""
    path = registry.locate("fast")
    SHIPPED.mkdir(exist_ok=True)
    for old in SHIPPED.glob("*.zip"):
        old.unlink()
    for variant in "int8", "float":
        (SHIPPED / graph_name(fingerprint(path), variant)).write_bytes(export(path, variant))


if __name__ == "__main__":
    renew_shipped()
