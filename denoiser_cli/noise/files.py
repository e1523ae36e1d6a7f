"""Writing noisy copies of files and folders."""

import json
import os
import threading
from collections import Counter
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from denoiser_cli import __version__
from denoiser_cli.batch.plan import Job, Outcome, Plan, make_plan, without_clashes
from denoiser_cli.errors import DenoiserError, UsageError
from denoiser_cli.images import read_picture, write_picture
from denoiser_cli.images.files import blame
from denoiser_cli.images.formats import has_picture_suffix
from denoiser_cli.images.lossless import LOSSLESS_FORMATS, lossless
from denoiser_cli.images.sniff import sniff
from denoiser_cli.images.stamp import make_stamp, read_stamp
from denoiser_cli.images.values import content_digest
from denoiser_cli.noise.form import NoiseForm
from denoiser_cli.noise.pictures import noisy_picture
from denoiser_cli.noise.spec import Noise

MOST_THREADS = 4
_one_at_a_time = threading.Lock()  # adding noise is parallel itself, and takes many times the picture's memory


@dataclass(frozen=True)
class Request:
    noise: Noise
    seed: int
    form: NoiseForm

    def stamp(self, inputs: object) -> bytes:
        return make_stamp(__version__, self, inputs)


@dataclass(frozen=True)
class PairJob(Job):
    clean_copy: Path = Path()

    @property
    def outputs(self) -> list[Path]:
        return [self.target, self.clean_copy]


def plan_noise(inputs: Sequence[Path], output: Path | None, form: NoiseForm, pairs: bool) -> Plan:
    """Outputs laid out as `denoise` would, but in a lossless format unless `output` names another."""
    if output is None:
        if pairs:
            raise UsageError("--pairs needs -o, the folder in which it makes noisy/ and clean/")
        plans = [make_plan([given], _beside(given, form)) for given in inputs]
    else:
        plans = [make_plan(inputs, output / "noisy" if pairs else output)]
    mirrored = [job for plan in plans for job in plan.jobs]
    namesakes = Counter(_without_suffix(job.target) for job in mirrored)
    jobs = []
    for job in mirrored:
        if output and job.format:
            if form is not NoiseForm.STORED and job.format != "TIFF":
                raise UsageError(f"{job.target}: noise that is not rounded needs floats; name a .tif")
            jobs.append(job)
            continue
        name = job.target
        if namesakes[_without_suffix(name)] > 1 and _lossless_name(job.source, name, form) != name:
            name = name.with_stem(name.stem + job.source.suffix)  # a.jpg beside a.png becomes a.jpg.png
        target = _lossless_name(job.source, name, form)
        if output and pairs:
            copy = output / "clean" / name.relative_to(output / "noisy")
            jobs.append(PairJob(job.source, target, clean_copy=_lossless_name(job.source, copy, NoiseForm.STORED)))
        else:
            jobs.append(Job(job.source, target))
    return Plan(without_clashes(jobs), [outcome for plan in plans for outcome in plan.settled])


def _without_suffix(path: Path) -> str:
    return str(path.with_suffix("")).casefold()


def _beside(given: Path, form: NoiseForm) -> Path:
    named = given if given.name not in ("", "..") else given.resolve()
    if given.is_dir():
        return named.parent / f"{named.name}_noisy"
    suffix = given.suffix if has_picture_suffix(given) else ".png"
    return _lossless_name(given, given.with_name(f"{given.stem}_noisy{suffix}"), form)


def _lossless_name(source: Path, target: Path, form: NoiseForm) -> Path:
    with suppress(OSError, DenoiserError):  # the job will report it
        kind = sniff(source).name
        if form is not NoiseForm.STORED and kind != "TIFF":
            return target.with_suffix(".tif")
        if kind not in LOSSLESS_FORMATS:
            return target.with_suffix(".png")
    return target


def run_jobs(jobs: Sequence[Job], request: Request, overwrite: bool) -> Generator[tuple[Outcome, str], None, None]:
    """Each job's outcome in order, with its noise as drawn. Close the generator to stop the work."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as pool:
        yield from pool.map(lambda job: _run_job(job, request, overwrite), jobs)


def _run_job(job: Job, request: Request, overwrite: bool) -> tuple[Outcome, str]:
    try:
        clean = read_picture(job.source)
        stamp = request.stamp((job.source.stem, content_digest(job.source)))
        kept = [] if overwrite else [path for path in job.outputs if os.path.lexists(path)]
        for path in kept:
            if not path.is_file() or read_stamp(path) != stamp:
                raise DenoiserError(f"{path}: exists and is not {job.source} with this noise; --overwrite replaces it")
        with _one_at_a_time, blame(job.source, "cannot add noise"):
            clean = lossless(clean)
            noisy, drawn = noisy_picture(clean, job.source, request.noise, request.seed, request.form)
        if kept == job.outputs:
            return Outcome(job.source, job.target, "skipped"), str(drawn)
        record = stamp + f" noise={drawn} seed={request.seed} ".encode()
        notes = write_picture(noisy, job.target, job.format or noisy.format, stamp=record)
        if isinstance(job, PairJob):
            write_picture(clean, job.clean_copy, clean.format, stamp=stamp)
    except DenoiserError as error:
        return Outcome(job.source, job.target, "failed", str(error)), ""
    return Outcome(job.source, job.target, "written", notes=tuple(notes)), str(drawn)


def to_json(done: Sequence[tuple[Outcome, str]], request: Request, stamp: str) -> str:
    files = [
        {"input": str(outcome.source), "output": str(outcome.target), "noise": drawn}
        for outcome, drawn in done
        if drawn
    ]
    settings = {"noise": str(request.noise), "seed": request.seed, "noise_form": request.form}
    return json.dumps({"version": __version__, "stamp": stamp, **settings, "files": files}, indent=2) + "\n"
