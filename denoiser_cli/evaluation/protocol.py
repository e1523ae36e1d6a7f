"""The choices that change a score. They are printed and stored with it, and a baseline must share them."""

from dataclasses import dataclass
from enum import StrEnum

from denoiser_cli.noise.form import NoiseForm

PSNR_CEILING_DB = 100.0


class Channels(StrEnum):
    ALL = "all"
    LUMA = "y"


class SsimWindow(StrEnum):
    UNIFORM = "uniform"
    GAUSSIAN = "gaussian"


@dataclass(frozen=True)
class Protocol:
    seed: int = 0
    noise_form: NoiseForm = NoiseForm.STORED
    grey: bool = False
    border: int = 0
    channels: Channels = Channels.ALL
    ssim_window: SsimWindow = SsimWindow.UNIFORM
    data_range: float | None = None

    def describe(self, synthetic: bool) -> dict[str, str]:
        """Each choice in words, by topic. `synthetic` says whether noise was added to the pictures."""
        channels = "all together, without alpha" if self.channels is Channels.ALL else "luma (BT.601, 16-235)"
        peak = "full range of the clean picture's type" if self.data_range is None else f"{self.data_range:g}"
        window = "7x7 uniform" if self.ssim_window is SsimWindow.UNIFORM else "11x11 Gaussian, sigma 1.5,"
        return {
            "Noise": f"seed {self.seed}, {self.noise_form.describe()}" if synthetic else "as in the files",
            "Result": "as written to a file, so clipped and rounded if that holds integers",
            "Channels": "made grey (BT.601) before anything else" if self.grey else channels,
            "Border": f"{self.border} px left out",
            "PSNR": f"per picture, then averaged; peak: {peak}; at most {PSNR_CEILING_DB:g} dB",
            "SSIM": f"{window} window",
        }
