import csv
import filecmp
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
from networks import SMALL
from PIL import Image
from safetensors.torch import load_file
from typer.testing import CliRunner

from denoiser_cli import DenoiserError, UsageError
from denoiser_cli.cli.app import app
from denoiser_cli.models import checkpoint
from denoiser_cli.training import learner
from denoiser_cli.training.drawn import draw
from denoiser_cli.training.feed import Feed
from denoiser_cli.training.pool import Pool
from denoiser_cli.training.recipe import Ingredient, Recipe, read_recipe, shipped_recipes
from denoiser_cli.training.record import read_record
from denoiser_cli.training.samples import make_samples
from denoiser_cli.training.sources import find_sources, split

CPU = torch.device("cpu")
RNG = np.random.default_rng(0)


def quick(model="fast", device="cpu"):
    settings = SMALL[model] | {"crop": 24, "batch": 2, "drawn": 0, "warm_up": 5}
    return ["--model", model, "--device", device, *(f"--set={key}={value!r}" for key, value in settings.items())]


def train(*arguments):
    result = CliRunner().invoke(app, ["train", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def save(path, pixels):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path)


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    """Mixed sizes and depths, grey among colour, and one smaller than a crop."""
    folder = tmp_path_factory.mktemp("pictures")
    for index in range(3):
        save(folder / f"{index}.png", draw(6 + index)[: 60 + 20 * index, :70])
    save(folder / "grey.png", draw(17)[:50, :50, 0].astype(np.uint16) * 257)
    save(folder / "tiny.JPG", draw(18)[:3, :5])
    return folder


@pytest.mark.parametrize("model", SMALL)
def test_training_improves_on_the_start(pictures, tmp_path, model):
    output = tmp_path / "mine.safetensors"
    summary = train(pictures, "-o", output, "--steps", 80, "--noise", "gaussian:40", *quick(model), "--set=rate=5e-3")
    record = read_record(output)
    assert record.best_psnr > record.start_psnr + 1
    assert f"{record.best_psnr:.2f} dB" in summary
    assert checkpoint.load(output).training["validation_psnr"] == record.best_psnr
    with (tmp_path / "mine.log.csv").open() as log:
        assert [int(row["step"]) for row in csv.DictReader(log)] == list(range(81))


@pytest.mark.parametrize(
    ("model", "blow"), [("dmet", signal.SIGINT), ("fast", signal.SIGINT), ("fast", signal.SIGKILL)]
)
def test_a_stopped_run_resumes_to_the_same_bytes(pictures, tmp_path, model, blow):
    arguments = [pictures, "--steps", 70, "--seed", 3, *quick(model), "--set=average=0.9"]
    whole, broken = tmp_path / "whole.safetensors", tmp_path / "broken.safetensors"
    train(*arguments, "-o", whole)
    with subprocess.Popen([sys.executable, "-m", "denoiser_cli", "train", *map(str, arguments), "-o", broken]) as run:
        log = tmp_path / "broken.log.csv"
        while run.poll() is None and not (log.exists() and len(log.read_text().splitlines()) > 4):
            time.sleep(0.005)
        run.send_signal(blow)
    assert run.returncode == (130 if blow == signal.SIGINT else -blow)
    assert read_record(broken).step < 70
    train(pictures, "-o", broken, "--resume", "--device", "cpu")
    assert filecmp.cmp(broken, whole, shallow=False)  # pytest would take minutes to show a difference of bytes


def test_a_run_stored_in_format_1_opens_and_goes_on(pictures, tmp_path):
    for path in Path(__file__).parent.glob("run-format-1.*"):
        shutil.copy(path, tmp_path)
    output = tmp_path / "run-format-1.safetensors"
    stored = read_record(output)
    assert checkpoint.load(output).training["validation_psnr"] == stored.best_psnr
    assert checkpoint.load(output).network.config.grid == 32  # what `fast` had before it stored that field
    train(pictures, "-o", output, "--resume", "--steps", 60, "--device", "cpu")
    resumed = read_record(output)
    assert (stored.step, resumed.step) == (30, 60)
    assert checkpoint.load(output).network.config.grid == 32
    assert resumed.log[: len(stored.log)] == stored.log
    assert resumed.log[31]["loss"] < stored.log[1]["loss"] - 0.3  # it went on from what it had learnt


def test_two_processes_train_one_model(pictures, tmp_path):
    arguments = [str(pictures), "--steps", "20", "--noise", "gaussian:40", *quick(), "--set=loss=psnr"]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "denoiser_cli", "train"]
    done = subprocess.run([*launcher, *arguments, "-o", tmp_path / "two.safetensors"], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("held-back")) == (0, 1), done.stderr
    train(*arguments, "-o", tmp_path / "one.safetensors")
    one, two = (read_record(tmp_path / f"{name}.safetensors") for name in ("one", "two"))
    assert two.best_psnr > two.start_psnr
    assert abs(two.log[1]["loss"] - one.log[1]["loss"]) > 1e-3  # the second process brought other samples


def test_nan_stops_the_run_and_keeps_good_weights(pictures, tmp_path, monkeypatch):
    calls, loss = iter(range(999)), learner.LOSSES["root"]
    monkeypatch.setitem(learner.LOSSES, "root", lambda *batch: loss(*batch) * (np.nan if next(calls) > 60 else 1))
    with pytest.raises(DenoiserError, match="NaN by step 62"):
        train(pictures, "-o", tmp_path / "m.safetensors", "--steps", 100, "--noise", "gaussian:40", *quick())
    assert checkpoint.load(tmp_path / "m.safetensors").training["step"] == 50
    assert all(tensor.isfinite().all() for tensor in load_file(tmp_path / "m.state").values())


def test_fine_tuning_on_noisy_twins_and_guarding_outputs(pictures, tmp_path):
    for half in "noisy", "clean":
        for index in range(2):
            save(tmp_path / half / f"{index}.png", RNG.normal(120, 25, (64, 64)).clip(0, 255).astype(np.uint8))
    first, second = tmp_path / "first.safetensors", tmp_path / "second.safetensors"
    train(pictures, "-o", first, "--minutes", 0.02, *quick())
    before = first.read_bytes()
    with pytest.raises(DenoiserError, match="--overwrite"):
        train(tmp_path, "-o", first, "--steps", 1)
    with pytest.raises(UsageError, match="another rate"):
        train(pictures, "-o", first, "--resume", "--set=rate=1")
    assert first.read_bytes() == before
    train(tmp_path, "--init", first, "-o", second, "--steps", 40, "--device=cpu", "--set=crop=24", "--set=rate=5e-3")
    record = read_record(second)
    assert record.best_psnr > record.start_psnr + 0.5
    assert checkpoint.load(second).network.config == checkpoint.load(first).network.config


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "bach=3"], "did you mean 'batch'"),
        (["--model", "dmet", "--set", "mask_bse=0.5"], "did you mean 'mask_base'"),
        (["--model", "hwformer", "--preset", "papr"], "did you mean 'paper'"),
        (["--recipe", "dmet-papr"], "did you mean 'dmet-paper'"),
        (["--set", "loss=l2"], "did you mean 'l1'"),
    ],
)
def test_unknown_names_get_the_nearest(pictures, tmp_path, arguments, message):
    with pytest.raises(UsageError, match=message):
        train(pictures, "-o", tmp_path / "m.safetensors", *arguments)
    assert not list(tmp_path.iterdir())


def test_recipe_files(tmp_path):
    assert read_recipe("hwformer").mix == read_recipe("fast").mix
    assert [one.noise for one in read_recipe("dmet").mix] == ["gaussian:15"]
    assert all(name.startswith(read_recipe(name).model) for name in shipped_recipes())
    paper = read_recipe("hwformer-paper")
    assert [paper.rate_at(0, (epoch - 0.5) / 28) / 1e-4 for epoch in (14, 15, 22, 28)] == [1, 1 / 2, 1 / 4, 1 / 128]
    (tmp_path / "mine.toml").write_bytes(b'\xef\xbb\xbfbase = "fast"\r\nbatch = 5\r\n[cpu]\r\ncrop = 40\r\n')
    assert read_recipe(str(tmp_path / "mine.toml"), ["cpu"]) == replace(read_recipe("fast", ["cpu"]), batch=5, crop=40)


def test_crops_are_whole_pieces_in_all_orientations_with_pairs_aligned(tmp_path):
    pixels = np.arange(12 * 20, dtype=np.uint8).reshape(12, 20)
    save(tmp_path / "clean" / "a.png", pixels)
    save(tmp_path / "noisy" / "a.png", pixels + 1)
    crops = (Pool(find_sources([tmp_path]), Recipe(crop=8), CPU).crops(100, RNG)[0] * 255).round().numpy()
    assert (crops[:, 3:] == crops[:, :3] + 1).all()
    steps = {(*np.unique(np.diff(crop[0], axis=0)), *np.unique(np.diff(crop[0], axis=1))) for crop in crops}
    assert steps == {(a * i, b * j) for a, b in ((1, 20), (20, 1)) for i in (1, -1) for j in (1, -1)}


def test_a_set_larger_than_memory_is_seen_whole_and_validation_is_apart(tmp_path):
    for shade in range(24):
        save(tmp_path / f"{shade}.png", np.full((400, 400), shade, np.uint8))
    taught, held = split(find_sources([tmp_path]), 0.1)
    recipe = replace(read_recipe("dmet-paper"), pool_megapixels=1, crop=16)
    feed = Feed(taught, recipe, 3, CPU, 0)
    batches = islice(feed.batches(0), len(feed.shards) * feed.chunks_per_shard * feed.chunk_steps)
    seen = {round(float(value) * 255) for _, clean in batches for value in clean[:, 0, 0, 0]}
    assert max(sum(source.pixels for source in shard) for shard in feed.shards) <= 10**6
    assert seen == set(range(24)) - {int(source.clean.stem) for source in held}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
@pytest.mark.parametrize("model", SMALL)
def test_cuda_training_improves_on_the_start(pictures, tmp_path, model):
    options = [*quick(model, "cuda"), "--set=rate=5e-3", "--set=compile=false"]
    train(pictures, "-o", tmp_path / "m.safetensors", "--steps", 200, "--noise", "gaussian:40", *options)
    record = read_record(tmp_path / "m.safetensors")
    assert record.best_psnr > record.start_psnr + 1


@pytest.mark.parametrize(("grey", "rough", "grainy"), [(0, 0, False), (0, 1, True), (1, 1, False)])
def test_a_rough_surface_belongs_to_the_target_and_only_in_colour(tmp_path, grey, rough, grainy):
    save(tmp_path / "wall.png", np.full((40, 40, 3), (150, 120, 90), np.uint8))
    recipe = Recipe(mix=(Ingredient("gaussian:0", grey=grey, rough=rough),), crop=32, rounded=0)
    noisy, clean = make_samples(Pool(find_sources([tmp_path]), recipe, CPU), recipe, 8, 3, [0])
    assert torch.equal(noisy, clean)
    assert (clean.std((2, 3)) > 1e-3).all() if grainy else (clean.std((2, 3)) < 1e-5).all()


@pytest.mark.parametrize("grey", [0, 1])
def test_colourless_noise_is_alike_in_every_channel(tmp_path, grey):
    save(tmp_path / "a.png", np.full((64, 64, 3), (150, 120, 90), np.uint8))
    recipe = Recipe(mix=(Ingredient("gaussian:5", grey=grey, colourless=1),), crop=32, rounded=0)
    noisy, clean = make_samples(Pool(find_sources([tmp_path]), recipe, CPU), recipe, 8, 3, [0])
    noise = (noisy - clean) * 255
    assert noise.std() > 2
    assert noise.diff(dim=1).abs().max() < 1e-3
    assert bool(clean.diff(dim=1).any()) != grey
