from io import BytesIO

import numpy as np
import pytest
import torch
from PIL import Image

from denoiser_cli import UsageError
from denoiser_cli.noise.camera import _Camera
from denoiser_cli.noise.draws import Draws
from denoiser_cli.noise.kinds import add_noise
from denoiser_cli.noise.spec import KINDS, parse_noise

LEVELS = {"speckle": "0.04", "salt-pepper": "0.5", "jpeg": "30"}


def noised(clean, text, seed=0):
    return add_noise(clean, parse_noise(text), torch.Generator().manual_seed(seed))


@pytest.mark.parametrize(
    ("text", "variance", "tolerance"),
    [
        ("gaussian:25", (25 / 255) ** 2, 0.02),
        ("speckle:0.04", 0.04 * 0.46**2, 0.02),
        ("salt-pepper:0.1", 0.1 * (0.46**2 + 0.54**2) / 2, 0.02),
        ("poisson:30", 0.46 / 30, 0.02),
        ("correlated:10", (10 / 255) ** 2, 0.05),
        ("camera:5", (5 / 255) ** 2, 0.2),
        ("gaussian:3+gaussian:4", (5 / 255) ** 2, 0.02),
    ],
)
@pytest.mark.parametrize("channels", [1, 3])
def test_level_means_what_it_says(text, variance, tolerance, channels):
    error = noised(torch.full((32, channels, 64, 64), 0.46), text)[0] - 0.46
    assert float(error.square().mean()) == pytest.approx(variance, rel=tolerance)
    assert abs(float(error.mean())) < 0.005


@pytest.mark.parametrize(("text", "correlated"), [("gaussian:9", False), ("correlated:9", True), ("camera:9", True)])
def test_neighbours_share_noise_only_where_they_should(text, correlated):
    error = noised(torch.full((16, 3, 48, 48), 0.5), text)[0] - 0.5
    likeness = float((error[..., 1:] * error[..., :-1]).mean() / error.square().mean())
    assert likeness > 0.3 if correlated else abs(likeness) < 0.02


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (2, 3, 2, 5), (3, 3, 17, 33), (3, 1, 20, 7)])
def test_any_shape_and_repeatable(kind, shape):
    clean = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    before, text = clean.clone(), f"{kind}:{LEVELS.get(kind, 20)}"
    noisy = noised(clean, text)[0]
    assert noisy.shape == shape
    assert noisy.isfinite().all()
    assert torch.equal(noisy, noised(clean, text)[0])
    assert torch.equal(clean, before)


def test_range_draws_a_level_for_each_picture():
    noisy, (levels,) = noised(torch.zeros(50, 3, 64, 64), "gaussian:5-50")
    assert 5 <= levels.min() < 10
    assert 45 < levels.max() <= 50
    assert torch.allclose(noisy.std((1, 2, 3)) * 255, levels, rtol=0.04)


def test_jpeg_in_a_batch_is_the_codec_on_each_picture():
    pixels = np.random.default_rng(0).integers(0, 256, (6, 32, 48, 3), np.uint8)
    noisy, (qualities,) = noised(torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255, "jpeg:50-51")
    for picture, result, quality in zip(pixels, noisy.permute(0, 2, 3, 1) * 255, qualities, strict=True):
        Image.fromarray(picture).save(file := BytesIO(), "JPEG", quality=int(quality))
        assert np.array_equal(np.asarray(Image.open(file))[1:-1], result.round().numpy()[1:-1])


def test_text_is_read_as_people_type_it():
    assert str(parse_noise(" Poisson: 30.0 + SALT_PEPPER:1e-3 - .01")) == "poisson:30+salt-pepper:0.001-0.01"


@pytest.mark.parametrize(
    "text", ["gausian:5", "gaussian", "gaussian:-5", "gaussian:9-3", "jpeg:101", "poisson:0", "speckle:0,04"]
)
def test_wrong_text_is_refused(text):
    with pytest.raises(UsageError):
        parse_noise(text)


def test_only_a_plain_raw_conversion_has_its_mean_shifted_by_noise():
    draws = Draws(torch.Generator().manual_seed(0), 32)
    model = _Camera(torch.full((32, 1, 1, 1), 15.0), draws)
    noise = model.noise(torch.full((32, 3, 96, 96), 0.4), draws.normal(1, 96, 96) * 0.08)
    shifts, processed = noise.mean((1, 2, 3)) * 255, model.processed.flatten()
    assert abs(shifts[processed].mean()) < 0.2
    assert shifts[~processed].mean() < -1


def test_camera_noise_favours_no_place_in_the_mosaic():
    noise = noised(torch.full((200, 3, 16, 16), 0.5), "camera:25")[0] - 0.5
    spreads = torch.stack([noise[..., y::2, x::2].std((0, 2, 3)) for y in (0, 1) for x in (0, 1)])
    assert (spreads.amax(0) / spreads.amin(0)).max() < 1.07
