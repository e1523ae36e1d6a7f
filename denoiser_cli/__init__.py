"""Remove noise from pictures: `Denoiser("fast")(array)`."""

from typing import TYPE_CHECKING, Any

from denoiser_cli.errors import DenoiserError, UsageError

if TYPE_CHECKING:
    from denoiser_cli.api import Denoiser

__version__ = "0.5.0"
__all__ = ["Denoiser", "DenoiserError", "UsageError", "__version__"]


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that `denoiser --help` does not wait for numpy."""
    if name == "Denoiser":
        from denoiser_cli.api import Denoiser

        return Denoiser
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
