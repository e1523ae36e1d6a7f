"""Values of every type and range are denoised alike and keep their units; and the Python interface."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import noisy, psnr, random_samples, save_photo, scene

from denoiser_cli import Denoiser, UsageError, srgb
from denoiser_cli.api import picture_levels
from denoiser_cli.engine.levels import choose_levels
from denoiser_cli.images import Page, Picture, read_picture

TYPES = ["uint8", "int8", "uint16", ">u2", "int16", "uint32", "int32", "float16", "float32", "float64"]
FORMS = {
    "16-bit": (lambda unit: np.rint(unit * 65535).astype(np.uint16), lambda stored: stored / 65535),
    "12-in-16-bit": (lambda unit: np.rint(unit * 4095 + 500).astype(np.uint16), lambda stored: (stored - 500.0) / 4095),
    "signed": (lambda unit: np.rint(unit * 2000 - 1024).astype(np.int16), lambda stored: (stored + 1024) / 2000),
    "display float": (lambda unit: unit.astype(np.float32), lambda stored: stored),
    "tiny units": (lambda unit: unit * 1e-9 + 1, lambda stored: (stored - 1) / 1e-9),
    "linear float": (lambda unit: srgb.to_linear(unit).astype(np.float32), srgb.from_linear),
}


@pytest.fixture(scope="module")
def denoiser():
    return Denoiser(device="cpu")


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 20), st.integers(1, 20), st.sampled_from([(), (1,), (2,), (3,), (4,)]), st.sampled_from(TYPES))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_array_keeps_its_shape_type_and_alpha(denoiser, height, width, channels, dtype):
    array = random_samples((height, width, *channels), np.dtype(dtype).newbyteorder("=")).astype(dtype)
    array.flags.writeable = False
    result = denoiser(array)
    assert (result.shape, result.dtype, np.isfinite(result).all()) == (array.shape, array.dtype, True)
    if channels in ((2,), (4,)):
        np.testing.assert_array_equal(result[..., -1], array[..., -1])


@pytest.mark.parametrize("form", FORMS)
def test_one_picture_gains_about_the_same_in_every_form(denoiser, form):
    store, load = FORMS[form]
    picture = noisy(0, 192, 192)
    as_8_bit = psnr(denoiser(picture) / 255, scene(192, 192))
    assert as_8_bit > psnr(picture / 255, scene(192, 192)) + 5
    assert psnr(load(denoiser(store(picture / 255))), scene(192, 192)) > as_8_bit - 1


@pytest.mark.parametrize("form", ["display float", "linear float"])
def test_untagged_floats_are_told_apart_unless_the_user_says(form):
    plane = FORMS[form][0](noisy() / 255)
    assert choose_levels([plane]).linear == (form == "linear float")
    assert choose_levels([plane], transfer="linear").linear
    assert not choose_levels([plane], transfer="display").linear


@pytest.mark.parametrize(
    ("dtype", "offset", "dim", "bright"),
    [
        ("uint16", 100, 20, 3500),
        ("uint16", 0, 3, 60),
        ("float32", 0, 8, 900),
        ("int16", -50, 10, 400),
        ("uint16", 0, 400, 50000),
    ],
)
def test_the_mean_of_a_dim_region_holds(denoiser, dtype, offset, dim, bright):
    photons = np.full((128, 256), float(dim))
    photons[:, 160:] = bright
    counts = (np.random.default_rng(0).poisson(photons) + offset).astype(dtype)
    before, after = (values[:, :120].astype(float) - offset for values in (counts, denoiser(counts)))
    assert after.mean() == pytest.approx(before.mean(), rel=0.01)
    assert after.std() < before.std() * 0.7


def test_a_render_keeps_its_highlights_and_its_energy(denoiser):
    light = srgb.to_linear(scene(128, 128))
    light[40:72, 40:72] = 500
    render = (light * np.random.default_rng(0).gamma(16, 1 / 16, light.shape)).astype(np.float32)
    result = denoiser(render)
    for region in (np.s_[44:68, 44:68], np.s_[96:], np.s_[76:84, 40:72]):
        assert result[region].mean() == pytest.approx(light[region].mean(), rel=0.04)
        assert np.std(result[region] / light[region]) < np.std(render[region] / light[region]) * 0.6


@pytest.mark.parametrize("form", ["display float", "linear float"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_nan_and_infinity_stay_where_they_are(denoiser, form):
    store, load = FORMS[form]
    whole = store(noisy() / 255)
    holed = whole.copy()
    holed[10, 10], holed[40, 50, 1], holed[70, 90] = np.nan, np.inf, -np.inf
    result, finite = denoiser(holed), np.isfinite(holed)
    np.testing.assert_array_equal(result[~finite], holed[~finite])
    assert np.abs(load(result[finite]) - load(denoiser(whole)[finite])).max() < 0.06
    assert np.isnan(denoiser(np.full((4, 4), np.nan))).all()


def test_a_stack_has_one_scaling_per_channel(tmp_path):
    fading = np.array([1, 0.6, 0.3])[:, None, None, None] * np.array([4, 60])[:, None, None] * noisy(channels=1)[..., 0]
    tifffile.imwrite(tmp_path / "in.tif", fading.astype(np.uint16), imagej=True, metadata={"axes": "TCYX"})
    levels = picture_levels(read_picture(tmp_path / "in.tif"))
    assert levels == levels[:2] * 3
    assert levels[1].white / levels[0].white == pytest.approx(15, rel=0.05)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_strength_zero_returns_the_input(dtype):
    array = random_samples((9, 13, 3), dtype)
    np.testing.assert_array_equal(Denoiser(strength=0)(array), array, strict=True)


def test_strength_luminance_and_colour_share_out_the_change():
    picture = noisy(sigma=8)  # weak enough that no partial change is clipped
    choices = [{}, {"strength": 0.5}, {"colour": 0}, {"luminance": 0}]
    full, half, luminance, colour = (
        Denoiser(precision="fp32", **each)(picture) - picture.astype(float) for each in choices
    )
    assert np.abs(half - full / 2).max() <= 1.5
    assert np.abs(luminance + colour - full).max() <= 2
    assert np.ptp(luminance, axis=2).mean() < 0.01 < luminance.std()
    assert np.abs(colour @ [0.299, 0.587, 0.114]).mean() < 0.3 < colour.std()


def test_colour_does_not_bleed_into_empty_premultiplied_pixels(denoiser):
    samples = np.dstack([noisy(), np.full((96, 128), 255, np.uint8)])
    samples[::7, ::7] = 0
    result = denoiser.picture(Picture((replace(Page.from_samples(samples), alpha="premultiplied"),)))
    assert not result.pages[0].pixels[::7, ::7].any()


@pytest.mark.parametrize("array", [np.zeros(5), np.zeros((0, 4)), np.zeros((3, 8, 8)), np.zeros((4, 4), bool)])
def test_an_array_that_is_no_picture_is_refused(denoiser, array):
    with pytest.raises(UsageError, match="expected an array"):
        denoiser(array)


def test_the_file_call_never_replaces_by_accident(denoiser, tmp_path):
    source, target = save_photo(tmp_path / "a.png"), tmp_path / "b.tif"
    assert denoiser.file(source, target) == []
    np.testing.assert_array_equal(tifffile.imread(target), denoiser(noisy(0, 40, 56)))
    with pytest.raises(UsageError, match="exists"):
        denoiser.file(source, target)
    with pytest.raises(UsageError, match="is the input"):
        denoiser.file(source, source, overwrite=True)
