"""Give our models and any peers the same noisy files, score them with `denoiser eval`, and print a Markdown table."""

import argparse
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from PIL import Image

from benchmarks.commands import PROGRAM, add_peer_option, filled
from denoiser_cli.evaluation.scores import PictureScore, read_scores

BEST_PSNR = 60  # dB: a cap, or one untouched clean picture would decide the mean


@dataclass(frozen=True)
class Case:
    folder: str
    sigma: int  # what a peer is told: the true level, or the one at which FFDNet scores best
    noise: str = ""  # without it, the folder holds pairs
    published: float | None = None  # the HWformer paper's score


CASES = [
    Case("CC15", 15),
    Case("PolyU62", 10),
    Case("SIDD10", 50),
    Case("FMD12", 35),
    Case("CBSD68", 15, "gaussian:15"),
    Case("CBSD68", 25, "gaussian:25"),
    Case("CBSD68", 50, "gaussian:50"),
    Case("McMaster", 25, "gaussian:25", 33.36),
    Case("Set12", 25, "gaussian:25", 30.92),
    Case("CBSD68", 30, "speckle:0.04"),
    Case("CBSD68", 10, "salt-pepper:0.004"),
    Case("CBSD68", 35, "poisson:30"),
    Case("CBSD68", 0, "gaussian:0"),
]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument("sets", type=Path, help="a folder with any of the test sets; the others are left out")
    parser.add_argument("--model", action="append", default=[], help="a model or checkpoint; repeatable")
    add_peer_option(parser, "{sigma} is the noise level")
    parser.add_argument("--keep", type=Path, help="keep pictures and scores here, and reuse a column of the same name")
    arguments = parser.parse_args()
    if not any((arguments.sets / case.folder).is_dir() for case in CASES):
        parser.error(f"{arguments.sets}: holds none of {', '.join(sorted({case.folder for case in CASES}))}")
    return arguments


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{shlex.join(map(str, command))}: exit {done.returncode}: {done.stderr.strip()}")


def prepare(case: Case, source: Path, noisy: Path) -> Path:
    """Write the noisy files without loss, so that no tool's JPEG encoder is scored. Returns the clean folder."""
    if case.noise:
        _run(*PROGRAM, "synth-noise", source, "-o", noisy, "--noise", case.noise, "--overwrite")
        return source
    noisy.mkdir(parents=True, exist_ok=True)
    for path in (source / "noisy").iterdir():
        Image.open(path).save(noisy / f"{path.stem}.png", compress_level=1)
    return source / "clean"


def score(template: list[str], case: Case, noisy: Path, clean: Path, results: Path) -> list[PictureScore]:
    record = results.with_name(f"{results.name}.json")
    if not record.exists():
        _run(*filled(template, input=noisy, output=results, sigma=case.sigma))
        _run(*PROGRAM, "eval", "--noisy", noisy, "--clean", clean, "--results", results, "--json", record)
    return read_scores(record).results[0].images


def cell(pictures: list[PictureScore], case: Case) -> str:
    """The mean, and in brackets the largest loss if a noisy picture came out worse than it went in."""
    mean = fmean(min(picture.psnr, BEST_PSNR) for picture in pictures)
    least = min(picture.gain or 0 for picture in pictures)
    return f"{mean:.2f}" + (f" ({least:.2f})" if least < 0 and case.sigma else "")


def row(case: Case, tools: dict[str, list[str]], sets: Path, work: Path) -> list[str]:
    work /= f"{case.folder}-{case.noise.replace(':', '-') or 'real'}"
    clean = prepare(case, sets / case.folder, work / "noisy")
    columns = [score(tool, case, work / "noisy", clean, work / "results" / name) for name, tool in tools.items()]
    before = fmean(min(picture.input_psnr or 0, BEST_PSNR) for picture in columns[0])
    noise = f"`{case.noise}`" if case.noise else "real"
    return [case.folder, noise, f"{before:.2f}", *(cell(one, case) for one in columns), str(case.published or "")]


def main() -> None:
    arguments = parse_arguments()
    models = arguments.model or ([] if arguments.peer else ["fast"])
    tools = {Path(model).stem: [*PROGRAM, "denoise", "--model", model] for model in models}
    tools |= {name: shlex.split(command) for name, command in arguments.peer}
    print(f"| Set | Noise | Input | {' | '.join(tools)} | HWformer paper |\n|---|---|{'---:|' * (len(tools) + 2)}")
    with tempfile.TemporaryDirectory() as scratch:
        for case in CASES:
            if (arguments.sets / case.folder).is_dir():
                print(
                    f"| {' | '.join(row(case, tools, arguments.sets, arguments.keep or Path(scratch)))} |", flush=True
                )


if __name__ == "__main__":
    main()
