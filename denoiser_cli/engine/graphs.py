"""Where exported graphs are kept: the default model's in the package, any other in the user's cache."""

import json
from contextlib import suppress
from dataclasses import dataclass
from hashlib import file_digest
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, Literal
from zipfile import BadZipFile, ZipFile

from denoiser_cli.atomic import atomic_write
from denoiser_cli.engine.tiling import Geometry
from denoiser_cli.errors import DenoiserError
from denoiser_cli.models.registry import WEIGHTS

Variant = Literal["int8", "float"]
SHIPPED = WEIGHTS / "graphs"
GRAPH_VERSION = 3  # raise it when a network's code or the export changes, so that cached graphs are made anew
MOST_CACHED = 16


@dataclass(frozen=True)
class Graph:
    xml: bytes
    weights: bytes
    geometry: Geometry


def fingerprint(checkpoint: Path) -> str:
    try:
        with checkpoint.open("rb") as file:
            return file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        raise DenoiserError(f"{checkpoint}: cannot read: {error.strerror}") from error


def graph_name(checkpoint_fingerprint: str, variant: Variant) -> str:
    return f"{checkpoint_fingerprint}-{variant}-v{GRAPH_VERSION}.zip"


def read_graph(file: Path | BinaryIO) -> Graph:
    with ZipFile(file) as archive:
        geometry = Geometry(**json.loads(archive.read("geometry.json")))
        return Graph(archive.read("graph.xml"), archive.read("graph.bin"), geometry)


def load_graph(checkpoint: Path, variant: Variant) -> Graph:
    name = graph_name(fingerprint(checkpoint), variant)
    if (SHIPPED / name).exists():
        return read_graph(SHIPPED / name)
    from platformdirs import user_cache_path

    cache = user_cache_path("denoiser", appauthor=False) / "graphs"
    with suppress(OSError, BadZipFile):
        return read_graph(cache / name)
    from denoiser_cli.engine.export import export

    data = export(checkpoint, variant)
    with suppress(DenoiserError, OSError):  # a read-only home costs time, nothing else
        with atomic_write(cache / name) as partial:
            partial.write_bytes(data)
        for old in sorted(cache.glob("*.zip"), key=lambda path: path.stat().st_mtime)[:-MOST_CACHED]:
            old.unlink()
    return read_graph(BytesIO(data))
