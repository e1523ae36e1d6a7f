"""What an evaluation found, and its stored form. A file of any format version opens in every later release."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from statistics import fmean
from typing import Any

from denoiser_cli import __version__
from denoiser_cli.errors import UsageError

FORMAT_VERSION = 1
AVERAGED = ("psnr", "ssim", "input_psnr", "input_ssim", "ciede2000", "input_ciede2000")


@dataclass(frozen=True)
class PictureScore:
    name: str
    digest: str  # of the pixels that were read, to tell whether two evaluations saw the same picture
    megapixels: float
    data_range: float
    psnr: float
    ssim: float
    ciede2000: float | None = None
    input_psnr: float | None = None
    input_ssim: float | None = None
    input_ciede2000: float | None = None
    seconds: float | None = None
    noise: str | None = None  # with each level as it was drawn for this picture

    @property
    def gain(self) -> float | None:
        return None if self.input_psnr is None else self.psnr - self.input_psnr


@dataclass
class Result:
    """One model, or one folder of another tool's results, on one case."""

    model: str
    case: str
    images: list[PictureScore] = field(default_factory=list)

    def mean(self, measure: str) -> float | None:
        """The mean over pictures, or None where there are none or the measure was not taken."""
        values = [getattr(image, measure) for image in self.images]
        return None if not values or None in values else fmean(values)

    @property
    def seconds_per_megapixel(self) -> float | None:
        seconds, megapixels = self.mean("seconds"), self.mean("megapixels")
        return seconds / megapixels if seconds is not None and megapixels else None


@dataclass
class Scores:
    protocol: dict[str, Any]  # the fields of `Protocol`
    protocol_text: dict[str, str]
    settings: dict[str, Any]
    stamp: str  # equal for two runs of the same models and settings on the same files
    results: list[Result]
    failures: list[str] = field(default_factory=list)  # pictures that could not be scored
    misses: list[str] = field(default_factory=list)  # thresholds missed, and pictures worse than the baseline

    @property
    def passed(self) -> bool:
        return not self.failures and not self.misses


def to_json(scores: Scores) -> str:
    document = {"format_version": FORMAT_VERSION, "version": __version__, "stamp": scores.stamp}
    results = [
        {"model": result.model, "case": result.case}
        | {measure: result.mean(measure) for measure in AVERAGED}
        | {"seconds_per_megapixel": result.seconds_per_megapixel, "images": list(map(asdict, result.images))}
        for result in scores.results
    ]
    whole = document | {"passed": scores.passed} | vars(scores) | {"results": results}
    return json.dumps(whole, indent=2, allow_nan=False) + "\n"


def read_scores(path: Path) -> Scores:
    try:
        document = json.loads(path.read_bytes())
        if document["format_version"] > FORMAT_VERSION:
            raise UsageError(f"{path}: written by a newer release (format {document['format_version']}): upgrade")
        results = [
            Result(str(result["model"]), str(result["case"]), list(_picture_scores(result["images"])))
            for result in document["results"]
        ]
        return Scores(**_known(Scores, document | {"protocol": dict(document["protocol"]), "results": results}))
    except OSError as error:
        raise UsageError(f"{path}: cannot read: {error.strerror}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path}: not a whole file of scores, as 'denoiser eval --json' writes them") from error


def _picture_scores(images: list[dict[str, Any]]) -> Iterable[PictureScore]:
    for image in images:
        if not (math.isfinite(image["psnr"]) and math.isfinite(image["ssim"])):
            raise ValueError("a score is not finite")
        yield PictureScore(**_known(PictureScore, image))


def _known(kind: type, stored: dict[str, Any]) -> dict[str, Any]:
    """The entries that are fields of a dataclass, so that a release may add keys without a new format version."""
    return {entry.name: stored[entry.name] for entry in fields(kind) if entry.name in stored}
