import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import color, data, metrics

from denoiser_cli.evaluation.colour import ciede2000, luma
from denoiser_cli.evaluation.metrics import mean_squared_error, psnr, ssim
from denoiser_cli.evaluation.protocol import SsimWindow

PHOTO = np.tile(data.astronaut(), (1, 2, 1)) / 255


def pair(height, width, channels, dtype, white, sigma, seed=0):
    clean = PHOTO[:height, :width, :channels]
    noisy = (clean + np.random.default_rng(seed).normal(0, sigma, clean.shape)).clip(0, 1)
    return (noisy * white).astype(dtype), (clean * white).astype(dtype)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    height=st.integers(11, 90),
    width=st.integers(11, 40) | st.integers(515, 530),
    channels=st.sampled_from([1, 3]),
    kind=st.sampled_from(
        [
            ("uint8", 255, 255),
            ("uint16", 65535, 65535),
            ("uint32", 2**32 - 1, 2**32 - 1),
            ("int16", -30000, 65535),
            ("float16", 1, 1),
            ("float32", 1, 1),
            ("float32", 900, 1),
        ]
    ),
    sigma=st.sampled_from([0.002, 0.02, 0.3]),
    window=st.sampled_from(SsimWindow),
)
def test_psnr_and_ssim_equal_scikit_image(height, width, channels, kind, sigma, window):
    dtype, white, data_range = kind
    a, b = pair(height, width, channels, dtype, white, sigma)
    x, y = a.astype(float), b.astype(float)
    gaussian = {"gaussian_weights": True, "use_sample_covariance": False} if window == "gaussian" else {}
    expected = metrics.structural_similarity(x, y, data_range=data_range, channel_axis=2, **gaussian)
    assert ssim(a, b, data_range, window) == pytest.approx(expected, abs=1e-4)
    expected = metrics.peak_signal_noise_ratio(x, y, data_range=data_range)
    assert psnr(mean_squared_error(a, b), data_range) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("size", [(1, 1), (2, 30), (6, 5), (20, 20)])
def test_any_size_scores_and_identical_pictures_score_best(size):
    a, b = pair(*size, 3, "uint8", 255, 0.2)
    assert psnr(mean_squared_error(b, b), 255) == 100
    assert ssim(b, b, 255) == 1
    assert ssim(a, b, 255) < 1


def test_nan_is_not_mistaken_for_a_perfect_score():
    assert np.isnan(psnr(float("nan"), 1))


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("sigma", [0.02, 0.5])
def test_ciede2000_equals_scikit_image(channels, sigma):
    a, b = pair(200, 300, channels, "uint8", 255, sigma)
    labs = (color.rgb2lab(np.broadcast_to(x, (200, 300, 3))) for x in (a, b))
    assert ciede2000(a, b, 255) == pytest.approx(color.deltaE_ciede2000(*labs).mean(), abs=2e-3)


def test_luma_is_matlabs():
    pixels = data.astronaut()[:50]
    np.testing.assert_allclose(luma(pixels, 255)[..., 0], color.rgb2ycbcr(pixels)[..., 0], atol=1e-3)
