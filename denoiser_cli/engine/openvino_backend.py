"""Running an exported graph on the CPU with OpenVINO, which has int8 kernels and starts without torch."""

import os
import platform
import re
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from denoiser_cli.engine import eight_bit
from denoiser_cli.engine.devices import CPU_WORKING_BYTES, MOST_FLOAT_PIXELS
from denoiser_cli.engine.graphs import Variant, load_graph
from denoiser_cli.engine.openvino_runtime import openvino
from denoiser_cli.models.checkpoint import is_integer_ready
from denoiser_cli.settings import require

MOST_PIXELS = {"int8": 3_500_000, "float": MOST_FLOAT_PIXELS}  # about 400 MB; larger tiles are no faster
_HINTS = {"fp32": "f32", "bf16": "bf16", "fp16": "f16", "int8": "f32"}
# A call uses every core anyway, and OpenVINO deadlocks if two threads hand it their first arrays at once.
_ONE_AT_A_TIME = Lock()


def _float_precisions(core: Any) -> set[str]:
    """OpenVINO reports what the hardware has, but its kernels obey oneDNN's switch, and crash if asked for more."""
    able = {name.lower() for name in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")}
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA", "")
    switched_off = re.fullmatch(r"SSE41|AVX|AVX2.*|AVX512_CORE(_VNNI)?", limit.upper())
    return {"fp32"} if switched_off else able & {"fp32", "bf16", "fp16"}


class OpenVINOBackend:
    threads = 2  # one prepares a tile while the other's runs

    def __init__(self, path: Path, precision: str) -> None:
        self._path, self._core = path, openvino.Core()
        able = _float_precisions(self._core)
        require(precision in ("auto", "int8", *able), f"this CPU cannot compute in {precision}; use --precision auto")
        integer = is_integer_ready(path) and platform.machine().lower() in ("x86_64", "amd64")
        require(integer or precision != "int8", f"{path.name}: int8 needs a model trained for it, and an x86 CPU")
        self._integer = integer and precision in ("auto", "int8")
        self._float = precision if precision in able else "bf16" if "bf16" in able else "fp32"
        self.description = f"cpu, {'int8' if self._integer else self._float}"
        variant: Variant = "int8" if self._integer else "float"
        self._graphs = {variant: load_graph(path, variant)}
        self._compiled: dict[Variant, Any] = {}
        self.geometry = self._graphs[variant].geometry
        self.most_pixels = min(CPU_WORKING_BYTES // self.geometry.bytes_per_pixel, MOST_PIXELS[variant])
        with _ONE_AT_A_TIME:
            self._model(variant)

    def _model(self, variant: Variant) -> Any:
        if variant not in self._compiled:
            graph = self._graphs.pop(variant, None) or load_graph(self._path, variant)
            model = self._core.read_model(graph.xml, graph.weights)
            hint = _HINTS["int8" if variant == "int8" else self._float]
            settings = {"INFERENCE_PRECISION_HINT": hint, "ENABLE_CPU_PINNING": False}
            self._compiled[variant] = self._core.compile_model(model, "CPU", settings)
        return self._compiled[variant]

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        """Only 8-bit tiles go through int8: its rounding would show in deeper ones."""
        variant: Variant = "int8" if tiles.dtype == np.uint8 else "float"
        if variant == "int8" and not self._integer:
            return eight_bit.from_float(self(eight_bit.to_float(tiles)))
        with _ONE_AT_A_TIME:
            request = self._model(variant).create_infer_request()
            return request.infer([tiles], share_inputs=True, share_outputs=True)[0]
