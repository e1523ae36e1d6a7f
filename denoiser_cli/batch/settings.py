"""Everything that a run was asked for, in a form that can be sent to another machine."""

from dataclasses import dataclass, field

from denoiser_cli import __version__
from denoiser_cli.api import Denoiser
from denoiser_cli.batch.crop import Crop
from denoiser_cli.engine.engine import EngineSettings
from denoiser_cli.images import Limits
from denoiser_cli.images.stamp import make_stamp


@dataclass(frozen=True)
class Settings(EngineSettings):
    strength: float = 1.0
    luminance: float = 1.0
    colour: float = 1.0
    transfer: str = "auto"
    quality: int | None = None
    strip_metadata: bool = False
    crop: Crop | None = None
    overwrite: bool = False
    dry_run: bool = False
    limits: Limits = field(default_factory=Limits)

    def load(self, device: str | None = None) -> Denoiser:
        return Denoiser(
            self.model,
            strength=self.strength,
            luminance=self.luminance,
            colour=self.colour,
            transfer=self.transfer,
            device=device or self.device,
            precision=self.precision,
            tile=self.tile,
            ensemble=self.ensemble,
            overlap=self.overlap,
        )

    def stamp(self, source_digest: str, weights_fingerprint: str) -> bytes:
        """Covers every setting that shapes the output. The device does not, so a job can be finished elsewhere."""
        incidental = ("model", "device", "overwrite", "dry_run", "limits")
        shaping = {name: value for name, value in vars(self).items() if name not in incidental}
        return make_stamp(__version__, source_digest, weights_fingerprint, shaping)
