"""Running jobs on an existing Dask cluster whose workers see the same files under the same paths."""

import os
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import lru_cache

from denoiser_cli.api import Denoiser
from denoiser_cli.batch.job import Worker, run_job
from denoiser_cli.batch.plan import Job, Outcome
from denoiser_cli.batch.settings import Settings
from denoiser_cli.errors import DenoiserError, UsageError

_CONNECT_SECONDS = 10


def run_on_cluster(
    address: str, jobs: Sequence[Job], settings: Settings, advance: Callable[[float], None]
) -> Generator[Outcome, None, None]:
    """Like `run_locally`. Dask gives a dead worker's files to another, and atomic writes make that safe."""
    try:
        from distributed import Client, as_completed
    except ModuleNotFoundError as error:
        raise DenoiserError("--cluster needs the 'cluster' extra: pip install 'denoiser-cli[cluster]'") from error
    if os.path.isfile(settings.model):  # noqa: PTH113 (unlike Path.is_file, this never raises)
        settings = replace(settings, model=os.path.realpath(settings.model))
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise UsageError(f"--cluster takes a scheduler's address, such as tcp://host:8786, not '{address}'") from error
    except (OSError, RuntimeError) as error:
        raise DenoiserError(f"{address}: no Dask scheduler answers") from error
    with client:
        futures = client.map(
            _run_remotely, [_absolute(job) for job in jobs], settings=settings, run=client.id, pure=False
        )
        by_future = dict(zip(futures, jobs, strict=True))
        for future in as_completed(futures, loop=client.loop):
            job = by_future[future]
            try:
                outcome = replace(future.result(), source=job.source, target=job.target)
            except DenoiserError:
                raise
            except Exception as error:  # a lost scheduler, or a file that killed every worker that tried it
                cause = " ".join(f"{type(error).__name__}: {error}".split())
                outcome = Outcome(job.source, job.target, "failed", f"{job.source}: the cluster gave up: {cause}")
            advance(1)
            yield outcome


def _absolute(job: Job) -> Job:
    return Job(job.source.absolute(), job.target.absolute(), job.format, job.comparison and job.comparison.absolute())


@lru_cache(maxsize=1)
def _denoiser(settings: Settings, run: str) -> Denoiser:
    """Loaded once per worker and run: a checkpoint may change between runs under the same name."""
    return settings.load()


def _run_remotely(job: Job, settings: Settings, run: str) -> Outcome:
    return run_job(job, settings, Worker(lambda: _denoiser(settings, run)))
