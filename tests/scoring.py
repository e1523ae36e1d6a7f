"""What the tests of eval and synth-noise share."""

import json
import logging
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from skimage import data
from typer.testing import CliRunner

from denoiser_cli.cli.app import app
from denoiser_cli.errors import DenoiserError

PHOTO = data.astronaut()


def photo(index=0, height=48, width=64):
    return PHOTO[40 + 30 * index :, 150 + 7 * index :][:height, :width].copy()


def with_noise(pixels, sigma, seed=0):
    return np.rint(pixels + np.random.default_rng(seed).normal(0, sigma, pixels.shape)).clip(0, 255).astype(np.uint8)


def save(path, pixels):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".tif":
        tifffile.imwrite(path, pixels, photometric="rgb" if pixels.shape[-1] == 3 else "minisblack")
    else:
        Image.fromarray(pixels).save(path)


def load(path):
    return tifffile.imread(path) if Path(path).suffix == ".tif" else np.array(Image.open(path))


def run(command, status=0):
    """Everything that the command printed. The words may be given as one string if none holds a space."""
    done = CliRunner().invoke(app, command.split() if isinstance(command, str) else command)
    logging.disable(logging.NOTSET)  # the command switches it off for the whole process
    if isinstance(done.exception, DenoiserError):
        assert done.exception.exit_status == status, done.exception
        return str(done.exception)
    if not isinstance(done.exception, SystemExit | None):
        raise done.exception
    assert done.exit_code == status, done.output
    return done.output


def scores(options, status=0):
    run(f"eval {options} --json scores.json --overwrite", status)
    return json.loads(Path("scores.json").read_text(), parse_constant=lambda name: 1 / 0)
