"""One file, from its header to its outputs. The same function runs on a thread here and on a cluster's worker."""

import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from hashlib import file_digest
from pathlib import Path

from denoiser_cli.api import Denoiser
from denoiser_cli.atomic import discard_partial
from denoiser_cli.batch.compare import side_by_side
from denoiser_cli.batch.plan import Job, Outcome, Status
from denoiser_cli.batch.settings import Settings
from denoiser_cli.errors import DenoiserError
from denoiser_cli.images import Picture, write_picture
from denoiser_cli.images.files import PictureFile, blame
from denoiser_cli.images.stamp import read_stamp


@dataclass(frozen=True)
class Worker:
    """What the place where a job runs provides."""

    denoiser: Callable[[], Denoiser]  # may wait for the model, so it is called as late as can be
    advance: Callable[[float], None] = lambda share: None  # told what share of the file has just been denoised
    room_for: Callable[[int], AbstractContextManager[object]] = lambda pixels: nullcontext()


def run_job(job: Job, settings: Settings, worker: Worker) -> Outcome:
    """A file's failure is an outcome. Only a model that does not load raises, since no file can do without it."""
    start = time.perf_counter()
    try:
        status, notes = _run(job, settings, worker)
    except DenoiserError as error:
        worker.denoiser()
        return Outcome(job.source, job.target, "failed", str(error), seconds=time.perf_counter() - start)
    return Outcome(job.source, job.target, status, None, tuple(notes), time.perf_counter() - start)


def _run(job: Job, settings: Settings, worker: Worker) -> tuple[Status, list[str]]:
    file = PictureFile(job.source, settings.limits)
    with blame(job.source), job.source.open("rb") as stream:
        digest = file_digest(stream, "sha256").hexdigest()

    def stamp() -> bytes:
        return settings.stamp(digest, worker.denoiser().engine.fingerprint)

    existing = [path for path in job.outputs if os.path.lexists(path)]
    if not settings.overwrite:
        for path in existing:
            if read_stamp(path) != stamp():
                raise DenoiserError(
                    f"{path}: exists and was not made from {job.source} with these settings; --overwrite replaces it"
                )
        if existing == job.outputs:
            for path in [] if settings.dry_run else existing:
                discard_partial(path)
            return "skipped", []
    _check_writable(job.target)
    if settings.dry_run:
        return "planned", []

    with worker.room_for(sum(extent.pixels for extent in file.extents)):
        result, comparison = _denoise(file, job, settings, worker)
        if settings.strip_metadata:
            result = result.stripped()
        notes = write_picture(result, job.target, job.format or result.format, settings.quality, stamp())
        if comparison and job.comparison:
            write_picture(comparison, job.comparison, stamp=stamp())
    return "written", notes


def _denoise(file: PictureFile, job: Job, settings: Settings, worker: Worker) -> tuple[Picture, Picture | None]:
    """The input's pixels are freed on return, before the encoder needs its own copy of the result."""
    whole = source = file.read()
    denoiser = worker.denoiser()
    with blame(job.source, "cannot denoise"):
        if settings.crop:
            surroundings, window = settings.crop.windows(whole)
            source = whole.cropped(*surroundings)
        total = sum(plane.shape[0] * plane.shape[1] for plane in source.planes())
        result = denoiser.picture(source, lambda pixels: worker.advance(pixels / total), whole)
        if settings.crop:
            source, result = source.cropped(*window), result.cropped(*window)
        return result, side_by_side(source, result, settings.transfer) if job.comparison else None


def _check_writable(target: Path) -> None:
    """Fail before the slow part where that can be known."""
    folder = next(parent for parent in target.absolute().parents if os.path.lexists(parent))
    if not os.path.isdir(folder):  # noqa: PTH112
        raise DenoiserError(f"{target}: cannot write: {folder} is not a folder")
    if not os.access(folder, os.W_OK):
        raise DenoiserError(f"{target}: cannot write: no permission to write in {folder}")
