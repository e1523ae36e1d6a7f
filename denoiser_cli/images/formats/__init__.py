"""The file formats: what each can hold, and the module that reads and writes it."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from denoiser_cli.errors import DenoiserError
from denoiser_cli.images.limits import Extent
from denoiser_cli.images.picture import Picture

ANIMATION = "an animation, and only still pictures are supported; save its frames as separate files"


@dataclass(frozen=True)
class WriteOptions:
    name: str  # that the file will have in the end
    quality: int | None
    stamp: bytes


class Codec(Protocol):
    """What each module here provides. Its errors leave the file's name out; the caller adds it."""

    def measure(self, path: Path) -> list[Extent]: ...

    def read(self, path: Path) -> Picture: ...

    def write(self, picture: Picture, path: Path, options: WriteOptions) -> list[str]:
        """Returns a note on each thing that was left out."""


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    module: str
    types: tuple[str, ...] = ()  # that other formats are converted to, narrowest first; empty for any
    holds: tuple[str, ...] = ("icc", "exif", "xmp")  # fields of Metadata
    alpha: bool = True
    cmyk: bool = False
    stacks: bool = False  # any number of pages and channels
    linear: bool = False
    extra: str | None = None  # that installs its library

    def codec(self) -> Codec:
        try:
            return cast(Codec, import_module(f"{__name__}.{self.module}"))
        except ModuleNotFoundError as error:
            if not self.extra:
                raise
            raise DenoiserError(
                f"{self.name} files need the '{self.extra}' extra: pip install 'denoiser-cli[{self.extra}]'"
            ) from error


_PHOTO = ("icc", "exif", "xmp", "iptc", "dpi")
_VIDEO = ("icc", "exif", "xmp", "cicp")
_RAW = (".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".orf", ".rw2", ".raf", ".pef", ".srw", ".3fr")
FORMATS = {
    kind.name: kind
    for kind in (
        Format("JPEG", (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"), "jpeg", ("uint8",), _PHOTO, alpha=False, cmyk=True),
        Format("PNG", (".png",), "png", ("uint8", "uint16"), (*_PHOTO, "cicp", "png_colour")),
        Format("TIFF", (".tif", ".tiff", ".btf"), "tiff", (), _PHOTO, cmyk=True, stacks=True),
        Format("WebP", (".webp",), "webp", ("uint8",)),
        Format("AVIF", (".avif",), "avif", ("uint8", "uint16"), _VIDEO),
        Format("BMP", (".bmp",), "bmp", ("uint8",), ("icc", "dpi")),
        Format("EXR", (".exr",), "exr", ("float16", "float32"), (), linear=True),
        Format("HEIC", (".heic", ".heif", ".hif"), "heic", ("uint8", "uint16"), _VIDEO, extra="heic"),
        Format("raw", _RAW, "raw", extra="raw"),
    )
}


def has_picture_suffix(path: Path) -> bool:
    return any(path.suffix.lower() in kind.suffixes for kind in FORMATS.values())


def format_for_suffix(path: Path) -> Format | None:
    """The format that an output's name asks for. Raw files are only read."""
    suffix = path.suffix.lower()
    return next((kind for kind in FORMATS.values() if suffix in kind.suffixes and kind.name != "raw"), None)
