"""Reading and writing picture files, with every failure turned into one line that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from denoiser_cli.atomic import atomic_write
from denoiser_cli.errors import DenoiserError
from denoiser_cli.images.convert import convert
from denoiser_cli.images.formats import FORMATS, WriteOptions, format_for_suffix
from denoiser_cli.images.limits import Limits
from denoiser_cli.images.picture import Picture
from denoiser_cli.images.sniff import sniff


@contextmanager
def blame(path: Path, problem: str = "cannot read") -> Iterator[None]:
    """Codecs raise errors of every type on bad data, and none of them names the file."""
    try:
        yield
    except DenoiserError as error:
        raise DenoiserError(f"{path}: {error}") from error
    except MemoryError as error:
        raise DenoiserError(f"{path}: not enough memory") from error
    except Exception as error:
        text = error.args[0].decode(errors="replace") if error.args and isinstance(error.args[0], bytes) else str(error)
        cause = getattr(error, "strerror", None) or " ".join(text.split()) or type(error).__name__
        raise DenoiserError(f"{path}: {problem}: {cause}") from error


class PictureFile:
    """A file whose header has been read and found within the limits."""

    def __init__(self, path: Path, limits: Limits | None = None) -> None:
        self.path = path
        with blame(path):
            kind = sniff(path)
            self._codec = kind.codec()
        self._problem = f"damaged or cut-off {kind.name} file"
        with blame(path, self._problem):
            self.extents = self._codec.measure(path)
            (limits or Limits()).check(self.extents, path.stat().st_size)

    def read(self) -> Picture:
        with blame(self.path, self._problem):
            return self._codec.read(self.path)


def read_size(path: Path) -> tuple[int, int]:
    """Height and width of the first page as stored, from the header alone."""
    return PictureFile(path).extents[0][:2]


def read_picture(path: Path, limits: Limits | None = None) -> Picture:
    return PictureFile(path, limits).read()


def write_picture(
    picture: Picture, path: Path, format: str | None = None, quality: int | None = None, stamp: bytes = b""
) -> list[str]:
    """Write atomically, replacing what is there, and return a note on each thing that could not be kept.

    Without `format` the name's extension picks it, or else the picture's own.
    """
    kind = FORMATS[format] if format else format_for_suffix(path) or FORMATS[picture.format]
    with atomic_write(path) as partial, blame(path, "cannot write"):
        fitted = convert(picture, kind)
        notes = kind.codec().write(fitted, partial, WriteOptions(path.name, quality, stamp))
    return [*fitted.notes, *notes]
