"""The shipped weights, run as users run them, on public-domain pictures that training never saw."""

import subprocess
import sys
from functools import cache

import numpy as np
import pytest
import torch
from pictures import psnr
from PIL import Image
from scoring import run, with_noise
from skimage import data

from denoiser_cli import Denoiser
from denoiser_cli.engine import engine
from denoiser_cli.engine.graphs import SHIPPED, graph_name
from denoiser_cli.engine.torch_backend import TorchBackend
from denoiser_cli.models.registry import ARCHITECTURES
from denoiser_cli.noise.kinds import add_noise
from denoiser_cli.noise.spec import parse_noise

CLEAN = data.astronaut()[:288, 96:384]
NOISY = with_noise(CLEAN, 15)
BLIND = ["fast", "hwformer"]


@cache
def shipped(model, **options):
    return Denoiser(model, device="cpu", **options)


def quality(result, clean=CLEAN):
    return psnr(result / 255, clean / 255)


def test_models_lists_what_ships():
    assert all(name in run("models") for name in ARCHITECTURES)
    assert "hwformer-paper" in run("models --presets")


@pytest.mark.parametrize("model", ARCHITECTURES)
def test_noise_goes_and_tiles_do_not_show(model):
    whole = shipped(model)(NOISY)
    assert quality(whole) > quality(NOISY) + 6
    assert quality(shipped(model, tile=96)(NOISY), whole) > 50


def test_shipped_graphs_are_the_shipped_network(monkeypatch):
    default, exact = shipped("fast"), shipped("fast", precision="fp32")
    names = {graph_name(default.engine.fingerprint, variant) for variant in ("int8", "float")}
    assert {path.name for path in SHIPPED.iterdir()} == names
    monkeypatch.setattr(engine, "_open_backend", TorchBackend)
    original = Denoiser("fast", device="cpu", precision="fp32")(NOISY)
    assert np.abs(exact(NOISY).astype(int) - original).max() <= 1
    assert quality(default(NOISY)) > quality(original) - 0.05


def test_int8_changes_no_more_of_a_clean_picture_than_float32():
    for clean in CLEAN, data.coffee()[:192, 200:392]:
        clean = shipped("fast", precision="fp32")(clean)
        changed = [np.mean(shipped("fast", **options)(clean) != clean) for options in ({}, {"precision": "fp32"})]
        assert changed[0] <= changed[1]


def test_the_default_needs_no_torch_on_a_cpu(tmp_path):
    Image.fromarray(NOISY).save(tmp_path / "a.jpg")
    Image.fromarray(NOISY[..., 0].astype(np.uint16) * 257).save(tmp_path / "b.png")
    script = "import sys; sys.modules['torch'] = None; from denoiser_cli.cli.app import main; main()"
    subprocess.run(
        [sys.executable, "-c", script, "denoise", tmp_path, "-o", tmp_path / "out", "--device=cpu"], check=True
    )
    assert len(list((tmp_path / "out").iterdir())) == 2


@pytest.mark.parametrize("model", BLIND)
def test_flat_colours_stay(model):
    colours = [(0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 0, 255), (33, 25, 23)]
    for colour in [*colours, *np.random.default_rng(0).integers(0, 256, (6, 3))]:
        flat = np.full((96, 96, 3), colour, np.uint8)
        assert np.array_equal(shipped(model)(flat), flat), colour


@pytest.mark.parametrize("model", BLIND)
def test_mean_colour_holds(model):
    drift = (shipped(model)(with_noise(CLEAN, 10)).astype(float) - CLEAN).mean((0, 1))
    assert np.abs(drift).max() < 0.5


@pytest.mark.parametrize("model", BLIND)
@pytest.mark.parametrize(("light", "sigma"), [(220, 0), (255, 3), (120, 3), (220, 10)])
def test_lone_stars_are_not_taken_for_salt(model, light, sigma):
    sky = np.full((96, 96, 3), 12, np.uint8)
    stars = tuple(np.random.default_rng(1).integers(4, 92, (2, 10)))
    sky[stars] = light
    assert shipped(model)(with_noise(sky, sigma))[stars].mean() > 0.85 * light


@pytest.mark.parametrize("model", BLIND)
def test_faint_grey_grain_goes_from_a_soft_picture(model):
    soft = np.array(Image.fromarray(CLEAN[64:112, 96:144]).resize((192, 192), Image.Resampling.BICUBIC))
    grainy = np.rint(soft + np.random.default_rng(0).normal(0, 2, (192, 192, 1))).clip(0, 255).astype(np.uint8)
    assert quality(shipped(model)(grainy), soft) > quality(grainy, soft) + 2


def test_the_result_does_not_depend_on_where_the_mosaic_starts():
    clean = torch.from_numpy(CLEAN).permute(2, 0, 1)[None].expand(3, -1, -1, -1) / 255
    shots = add_noise(clean, parse_noise("camera:30"), torch.Generator().manual_seed(0))[0]
    for shot in (shots.clamp(0, 1) * 255).round().byte().permute(0, 2, 3, 1).numpy():
        moved = [shipped("fast")(shot[y:, x:])[1 - y :, 1 - x :] for y in (0, 1) for x in (0, 1)]
        assert np.ptp([quality(result, CLEAN[1:, 1:]) for result in moved]) < 0.2


def test_a_16_bit_gradient_gets_no_bands():
    ramp = np.linspace(20_000, 44_000, 2048)[None, :, None].repeat(96, 0).repeat(3, 2).astype(np.uint16)
    assert np.abs(np.diff(shipped("fast")(ramp)[48, 96:-96].astype(int), axis=0)).max() < 257  # an 8-bit step
