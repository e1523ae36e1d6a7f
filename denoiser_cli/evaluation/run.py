"""Running an evaluation, with one picture in memory at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from denoiser_cli.api import Denoiser
from denoiser_cli.errors import DenoiserError, UsageError
from denoiser_cli.evaluation.colour import grey
from denoiser_cli.evaluation.compare import Measures, Reference
from denoiser_cli.evaluation.crops import WorstCrops
from denoiser_cli.evaluation.dataset import Item
from denoiser_cli.evaluation.models import TimedModel
from denoiser_cli.evaluation.protocol import Protocol
from denoiser_cli.evaluation.scores import PictureScore, Result, Scores
from denoiser_cli.images import Picture, read_picture
from denoiser_cli.images.files import blame
from denoiser_cli.images.lossless import lossless
from denoiser_cli.images.stamp import make_stamp
from denoiser_cli.images.values import content_digest, pixel_digest
from denoiser_cli.noise.form import NoiseForm
from denoiser_cli.noise.spec import Noise

PAIRS_CASE, RESULTS_CASE = "pairs", "results"
UNSCORABLE = "cannot score"


@dataclass(frozen=True)
class Sample:
    """One picture in one case."""

    name: str
    case: str
    reference: Reference
    digest: str
    noisy: Picture | None = None
    noisy_planes: list[np.ndarray] | None = None  # in the reference's units
    before: Measures | None = None
    drawn: Noise | None = None


class Evaluation:
    """Models and folders of results, on pairs and on each case of synthetic noise. `score` fills in `scores`."""

    def __init__(
        self,
        items: Sequence[Item],
        denoisers: Mapping[str, Denoiser],
        noises: Sequence[Noise],
        protocol: Protocol,
        colour_error: bool = False,
        crop_count: int = 0,
    ) -> None:
        self.protocol, self.colour_error = protocol, colour_error
        self.models = {name: TimedModel(denoiser) for name, denoiser in denoisers.items()}
        self.cases: dict[str, Noise | None] = {PAIRS_CASE: None} if items[0].noisy else {}
        self.cases |= {str(noise): noise for noise in noises}
        folders = list(items[0].results)
        if denoisers and not self.cases:
            raise UsageError("a model needs noisy pictures: add --noise, or give a folder with noisy/ and clean/")
        if folders and len(self.cases) > 1:
            raise UsageError("--results belongs to one case: give pairs or one --noise, not more")
        if clashes := set(folders) & set(denoisers):
            raise UsageError(f"'{min(clashes)}' names both a model and results; rename the folder")
        self.cases = self.cases or {RESULTS_CASE: None}
        self._results = {(name, case): Result(name, case) for case in self.cases for name in [*denoisers, *folders]}
        self.crops = WorstCrops(-(-crop_count // len(self._results)))
        models = {name: _describe(denoiser) for name, denoiser in denoisers.items()}
        files = [(item.name, *map(content_digest, item.files)) for item in items]
        stamp = make_stamp(protocol, list(self._results), models, colour_error, files).decode()
        settings = {"cases": list(self.cases), "models": models, "results": folders}
        text = protocol.describe(synthetic=bool(noises))
        self.scores = Scores(asdict(protocol), text, settings, stamp, list(self._results.values()))

    def score(self, item: Item) -> None:
        """Score one picture everywhere. What fails is added to `scores.failures`, and the rest goes on."""
        with self._noting_failure():
            clean = self._read(item.clean)
            for case, noise in self.cases.items():
                sample = self._sample(item, clean, case, noise)
                for name, model in self.models.items():
                    with self._noting_failure(), blame(item.noisy or item.clean, UNSCORABLE):
                        self._run(name, model, sample)
                for name, path in item.results.items():
                    with self._noting_failure():
                        result = self._read(path)
                        with blame(path, UNSCORABLE):
                            self._record(name, sample, sample.reference.align(result), None)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except DenoiserError as error:
            self.scores.failures.append(str(error))

    def _read(self, path: Path) -> Picture:
        picture = read_picture(path)
        if not self.protocol.grey:
            return picture
        picture = lossless(picture)
        pages = (replace(p, pixels=grey(p.pixels), colour="grey") if p.colour == "rgb" else p for p in picture.pages)
        return replace(picture, pages=tuple(pages))

    def _sample(self, item: Item, clean: Picture, case: str, noise: Noise | None) -> Sample:
        with blame(item.clean, UNSCORABLE):
            clean = lossless(clean) if noise else clean
            reference = Reference(clean, self.protocol, self.colour_error)
            if noise:
                from denoiser_cli.noise.pictures import noisy_picture  # imports torch, which pairs do not need

                noisy, drawn = noisy_picture(clean, item.clean, noise, self.protocol.seed, self.protocol.noise_form)
                planes = noisy.planes()
                if self.protocol.noise_form is not NoiseForm.STORED:
                    planes = [plane * reference.range.span + reference.range.black for plane in planes]
                before = reference.measure(planes)
                return Sample(item.name, case, reference, pixel_digest(clean), noisy, planes, before, drawn)
        if not item.noisy:
            return Sample(item.name, case, reference, pixel_digest(clean))
        noisy = self._read(item.noisy)
        with blame(item.noisy, UNSCORABLE):
            planes = reference.align(noisy)
            before = reference.measure(planes)
        return Sample(item.name, case, reference, pixel_digest(clean, noisy), noisy, planes, before)

    def _run(self, name: str, model: TimedModel, sample: Sample) -> None:
        assert sample.noisy
        reference = sample.reference
        unrounded = bool(sample.drawn) and self.protocol.noise_form is not NoiseForm.STORED
        result, seconds = model.run(sample.noisy, unrounded)
        self._record(name, sample, reference.round(result) if unrounded else reference.align(result), seconds)

    def _record(self, name: str, sample: Sample, planes: list[np.ndarray], seconds: float | None) -> None:
        reference = sample.reference
        before = {f"input_{key}": value for key, value in asdict(sample.before).items()} if sample.before else {}
        score = PictureScore(
            name=sample.name,
            digest=sample.digest,
            noise=str(sample.drawn) if sample.drawn else None,
            megapixels=sum(plane[..., 0].size for plane in planes) / 1e6,
            data_range=reference.data_range,
            seconds=seconds,
            **asdict(reference.measure(planes)),
            **before,
        )
        result = self._results[name, sample.case]
        result.images.append(score)
        middle = (len(planes) - 1) // 2
        noisy = sample.noisy_planes[middle] if sample.noisy_planes else None
        self.crops.offer(result, score, noisy, planes[middle], reference.planes[middle])


def _describe(denoiser: Denoiser) -> dict[str, object]:
    engine = denoiser.engine
    facts = {"fingerprint": engine.fingerprint, "runs_on": engine.description, "strength": denoiser.strength.overall}
    return asdict(engine.settings) | facts
