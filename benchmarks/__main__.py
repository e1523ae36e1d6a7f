"""Time `denoiser` and any peers on the same files, in turns, and print a Markdown table."""

import argparse
import json
import os
import platform
import shlex
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import median

from benchmarks.commands import PROGRAM, add_peer_option, filled
from benchmarks.jobs import JOBS, SMALL, Inputs, Job
from benchmarks.measure import Run, RunFailed, measure
from denoiser_cli import __version__

OURS = "denoiser"


@dataclass
class Entry:
    """One tool on one job."""

    job: str
    tool: str
    runs: list[Run] = field(default_factory=list)
    failure: str | None = None

    @property
    def seconds(self) -> float:
        return median(run.seconds for run in self.runs)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="jobs:\n" + "\n".join(f"  {name:12} {job.summary}" for name, job in JOBS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="default: all")
    add_peer_option(parser, "{model} is the job's model")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs of each tool on each job (default 3)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiply the pictures' sides and number")
    parser.add_argument("--inputs", type=Path, help="keep the generated inputs in this folder, and reuse them")
    parser.add_argument("--json", type=Path, help="also write every run to this file")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(JOBS):
        parser.error(f"no such job: {', '.join(sorted(unknown))}")
    if arguments.repeats < 1 or arguments.scale <= 0:
        parser.error("--repeats and --scale must be positive")
    if len({OURS, *dict(arguments.peer)}) <= len(arguments.peer):
        parser.error(f"each peer needs a name of its own, other than '{OURS}'")
    return arguments


def prepare(inputs: Inputs, folder: Path, scale: float) -> Path:
    """Make the inputs in another process, since this one's memory would count towards every tool's peak."""
    target = folder / f"scale-{scale:g}" / inputs.file_name
    with ProcessPoolExecutor(1) as pool:
        pool.submit(_make, inputs, target, scale).result()
    return target


def _make(inputs: Inputs, target: Path, scale: float) -> None:
    from benchmarks.scenes import make_inputs

    make_inputs(inputs, target, scale)


def run_once(template: list[str], job: Job, source: Path) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, source.name)
        run = measure(filled(template, input=source, output=output, model=job.model))
        if not output.exists() or (output.is_dir() and len(list(output.iterdir())) < len(list(source.iterdir()))):
            raise RunFailed("it did not write every output")
    return run


def run_job(name: str, arguments: argparse.Namespace, folder: Path) -> list[Entry]:
    """Each tool first runs untimed on one small picture, which fills the disk cache and any cache of its own."""
    job = JOBS[name]
    tools = {OURS: [*PROGRAM, *(job.arguments or ("denoise", "--model", "{model}"))]}
    if not job.arguments:
        tools |= {peer: shlex.split(command) for peer, command in arguments.peer}
    warm_up = replace(SMALL, name="warm-up", sizes=SMALL.sizes * min(2, len(job.inputs.sizes)))
    small, source = (prepare(inputs, folder, arguments.scale) for inputs in (warm_up, job.inputs))
    entries = [Entry(name, tool) for tool in tools]
    for turn in range(1 + arguments.repeats):
        for entry in (entry for entry in entries if not entry.failure):
            try:
                run = run_once(tools[entry.tool], job, source if turn else small)
            except RunFailed as error:
                entry.failure = str(error)
            else:
                entry.runs += [run] if turn else []
    return entries


def row(entry: Entry, ours: Entry) -> str:
    if entry.failure:
        return f"| {entry.job} | {entry.tool} | failed: {entry.failure} | | | |"
    seconds = [run.seconds for run in entry.runs]
    ratio = "" if ours.failure else f"{entry.seconds / ours.seconds:.2f}x"
    peak = max(run.peak_megabytes for run in entry.runs)
    spread = f"{min(seconds):.2f}-{max(seconds):.2f}"
    return f"| {entry.job} | {entry.tool} | {entry.seconds:.2f} | {spread} | {ratio} | {peak:.0f} |"


def main() -> None:
    arguments = parse_arguments()
    machine = f"{platform.platform()}, {os.cpu_count()} CPUs, Python {platform.python_version()}"
    print(f"denoiser {__version__}; {machine}; median of {arguments.repeats}; scale {arguments.scale:g}\n")
    print("| Job | Tool | Seconds | Range | Time against ours | Peak MB |\n|---|---|---:|---:|---:|---:|", flush=True)
    everything = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.jobs or JOBS:
            entries = run_job(name, arguments, arguments.inputs or Path(scratch))
            print("\n".join(row(entry, entries[0]) for entry in entries), flush=True)
            everything += entries
    if arguments.json:
        record = {"version": __version__, "machine": machine, "scale": arguments.scale, "peers": dict(arguments.peer)}
        arguments.json.write_text(json.dumps(record | {"entries": list(map(asdict, everything))}, indent=2))
    sys.exit(any(entry.failure for entry in everything if entry.tool == OURS))


if __name__ == "__main__":
    main()
