"""Deciding whether scores pass: thresholds on the means, and each picture against an earlier evaluation."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from denoiser_cli.errors import UsageError
from denoiser_cli.evaluation.protocol import Protocol
from denoiser_cli.evaluation.scores import Result, Scores, read_scores

MOST_PICTURES_NAMED = 5


def threshold_misses(scores: Scores, min_psnr: float | None, min_ssim: float | None) -> Iterator[str]:
    for result in scores.results:
        for measure, least in (("psnr", min_psnr), ("ssim", min_ssim)):
            mean = result.mean(measure)
            if least is not None and (mean is None or not mean >= least):
                shown = "of no pictures" if mean is None else f"{mean:.4f}"
                yield f"{result.model} on {result.case}: mean {measure.upper()} {shown} is below {least:g}"


@dataclass(frozen=True)
class Baseline:
    path: Path
    earlier: dict[tuple[str, str], Result]  # by the present run's model and case

    @classmethod
    def load(cls, path: Path, protocol: Protocol, planned: Scores, names: list[str]) -> "Baseline":
        """Read a baseline, refusing before any work one that cannot be compared with the planned run."""
        stored = read_scores(path)
        then, now = asdict(Protocol()) | stored.protocol, asdict(protocol)
        if changed := [f"{key} was {then[key]}, is {now.get(key)}" for key in then if then[key] != now.get(key)]:
            raise UsageError(f"{path}: made with another protocol: {'; '.join(changed)}")
        # With one model on each side the names need not agree: that is how a new checkpoint meets an old one.
        by_case_alone = all(len({result.model for result in side.results}) == 1 for side in (stored, planned))
        earlier = {}
        for result in planned.results:
            twins = [r for r in stored.results if r.case == result.case and (by_case_alone or r.model == result.model)]
            if not twins:
                raise UsageError(f"{path}: holds no scores of {result.model} on {result.case}")
            _refuse_other_pictures(path, {image.name for image in twins[0].images} ^ set(names), "on one side only")
            earlier[result.model, result.case] = twins[0]
        return cls(path, earlier)

    def misses(self, scores: Scores, psnr_tolerance: float, ssim_tolerance: float) -> Iterator[str]:
        """A line for each picture that got worse by more than a tolerance."""
        for result in scores.results:
            before = {image.name: image for image in self.earlier[result.model, result.case].images}
            changed = {image.name for image in result.images if image.digest != before[image.name].digest}
            _refuse_other_pictures(self.path, changed, "with other pixels")
            for now in result.images:
                then = before[now.name]
                if not (then.psnr - now.psnr <= psnr_tolerance and then.ssim - now.ssim <= ssim_tolerance):
                    yield (
                        f"{now.name}: worse with {result.model} on {result.case}: "
                        f"PSNR {then.psnr:.3f} to {now.psnr:.3f} dB, SSIM {then.ssim:.4f} to {now.ssim:.4f}"
                    )


def _refuse_other_pictures(path: Path, names: set[str], how: str) -> None:
    if names:
        listed = ", ".join(sorted(names)[:MOST_PICTURES_NAMED])
        raise UsageError(f"{path}: made from other pictures: {len(names)} {how}, such as {listed}")
