"""Which file becomes which, settled before any work starts."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from denoiser_cli.errors import DenoiserError, UsageError
from denoiser_cli.images import find_pictures
from denoiser_cli.images.formats import format_for_suffix, has_picture_suffix
from denoiser_cli.images.sniff import sniff
from denoiser_cli.images.stamp import read_stamp

Status = Literal["written", "planned", "skipped", "ignored", "failed"]


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path
    format: str | None = None  # None keeps the source's, whatever the names say
    comparison: Path | None = None

    @property
    def outputs(self) -> list[Path]:
        return [self.target, self.comparison] if self.comparison else [self.target]


@dataclass(frozen=True)
class Outcome:
    source: Path
    target: Path | None
    status: Status
    error: str | None = None
    notes: tuple[str, ...] = ()
    seconds: float = 0.0


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    settled: list[Outcome] = field(default_factory=list)  # inputs that need no job

    def fail(self, source: Path, error: DenoiserError) -> None:
        self.settled.append(Outcome(source, None, "failed", str(error)))


def make_plan(inputs: Sequence[Path], output: Path | None, compare: bool = False) -> Plan:
    """Raises `UsageError` if two outputs would share a name or one would replace an input."""
    plan = Plan()
    inputs = list(dict.fromkeys(inputs))
    jobs = []
    for source, target, kind in _mirror(inputs, output, plan):
        comparison = target.with_name(f"{target.name}.compare.png") if compare else None
        jobs.append(Job(source, target, kind, comparison))
    # Earlier results are only denoised again when there is nothing else, for then the user must mean them.
    earlier = {job.source for job in jobs if read_stamp(job.source)} if len(jobs) > 1 else set()
    if all(job.source in earlier for job in jobs):
        earlier = set()
    plan.settled += [Outcome(source, None, "ignored") for source in sorted(earlier)]
    plan.jobs = without_clashes([job for job in jobs if job.source not in earlier])
    return plan


def _mirror(inputs: list[Path], output: Path | None, plan: Plan) -> Iterator[tuple[Path, Path, str | None]]:
    """Each picture with its output, and the format where `output` picks one."""
    if output and len(inputs) == 1 and has_picture_suffix(output) and not any(map(os.path.isdir, (inputs[0], output))):
        kind = format_for_suffix(output)
        if kind is None:
            raise UsageError(f"{output}: raw files cannot be written; name a .tif")
        yield inputs[0], output, kind.name
        return
    if output and os.path.isfile(output):  # noqa: PTH113 (unlike Path.is_file, this never raises)
        raise UsageError(f"{output}: is a file, but -o has to name a folder here")
    for given in inputs:
        if not os.path.isdir(given):  # noqa: PTH112
            name = _output_name(given, "" if output else "_denoised")
            yield given, (output or given.parent) / name, None
            continue
        named = given if given.name not in ("", "..") else given.resolve()
        if output:
            root = output if len(inputs) == 1 else output / named.name
        else:
            root = named.parent / f"{named.name}_denoised"
        failures = len(plan.settled)
        pictures = find_pictures(given, plan.fail)
        if not pictures and len(plan.settled) == failures:
            plan.fail(given, DenoiserError(f"{given}: no pictures in this folder"))
        for source in pictures:
            yield source, root / source.parent.relative_to(given) / _output_name(source, ""), None


def _output_name(source: Path, tag: str) -> str:
    stem, suffix = source.stem, source.suffix
    if stem.lower().endswith(".ome"):  # readers know OME-TIFF by the double extension
        stem, suffix = stem[:-4], stem[-4:] + suffix
    with suppress(OSError, DenoiserError):  # the job will report it
        if sniff(source).name == "raw":
            suffix = ".tif"
    return stem + tag + suffix


def _identity(path: Path) -> tuple[int, int] | str | None:
    """The same for every name of one file, links included; None if there is none."""
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def without_clashes(jobs: list[Job]) -> list[Job]:
    """Drops a job that repeats another, and raises on any other two that meet."""
    real = cache(os.path.realpath)
    sources = {_identity(job.source): job.source for job in jobs}
    sources.pop(None, None)
    writers: dict[str, Job] = {}
    for job in jobs:
        for path in job.outputs:
            if original := sources.get(_identity(path)):
                raise UsageError(f"{path}: would replace the input {original}; choose another output with -o")
            key = f"{real(path.parent)}/{path.name}"
            first = writers.setdefault(key.casefold() if sys.platform in ("win32", "darwin") else key, job)
            if first is not job and _identity(first.source) != _identity(job.source):
                raise UsageError(f"{path}: both {first.source} and {job.source} would be written here")
    return list(dict.fromkeys(writers.values()))
