import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scoring import load, photo, run, save, scores

from denoiser_cli.noise.spec import KINDS


@pytest.fixture(autouse=True)
def clean(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("clean/a.png", photo(0))
    save("clean/deep/b.JPG", photo(1))


def test_a_picture_gets_the_same_noise_whatever_lies_beside_it():
    run("synth-noise clean -o first --noise gaussian:5-50 --seed 3")
    save("clean/0.png", photo(0))
    run("synth-noise clean -o second --noise gaussian:5-50 --seed 3")
    run("synth-noise clean/deep/b.JPG --noise gaussian:5-50 --seed 3")
    run("synth-noise clean/a.png -o reseeded.png --noise gaussian:5-50 --seed 4")
    assert Path("first/a.png").read_bytes() == Path("second/a.png").read_bytes()
    assert np.array_equal(load("first/deep/b.png"), load("clean/deep/b_noisy.png"))
    assert not np.array_equal(load("second/0.png"), load("second/a.png"))
    assert not np.array_equal(load("reseeded.png"), load("first/a.png"))


@pytest.mark.parametrize(
    "noise",
    [f"{kind}:{0.05 if KINDS[kind].highest == 1 else 20}" for kind in KINDS] + ["poisson:10-99+gaussian:5+jpeg:60-90"],
)
def test_eval_adds_the_noise_that_synth_noise_writes(noise):
    save("clean/stack.tif", np.stack([photo(index)[..., 0] for index in range(2)]).astype(np.uint16) * 257)
    save("clean/dot.png", photo(0, 1, 1))
    run(f"synth-noise clean -o noisy --noise {noise} --seed 7")
    (result,) = scores(f"clean --noise {noise} --seed 7 --results noisy")["results"]
    assert len(result["images"]) == 4
    assert result["psnr"] < 70
    for image in result["images"]:
        assert (image["psnr"], image["ssim"]) == (image["input_psnr"], image["input_ssim"])


@pytest.mark.parametrize(("dtype", "white"), [("uint8", 255), ("uint16", 65535), ("float32", 1)])
def test_the_recorded_level_is_the_one_in_the_file(dtype, white):
    save("grey.tif", np.full((3, 100, 100, 1), white / 2).astype(dtype)[..., 0])
    command = "synth-noise grey.tif -o noisy.tif --noise gaussian:5-30 --json -"
    (file,) = json.loads(run(command))["files"]
    noisy = load("noisy.tif")
    assert noisy.dtype == dtype
    assert noisy.std(axis=(1, 2)) * 255 / white == pytest.approx(float(file["noise"].split(":")[1]), rel=0.03)
    assert not np.array_equal(noisy[0], noisy[1])
    assert file["noise"].encode() in Path("noisy.tif").read_bytes()
    assert json.loads(run(command))["files"] == [file]


def test_unrounded_noise_is_written_as_floats():
    for form in ("stored", "clipped", "unclipped"):
        run(f"synth-noise clean -o {form} --noise gaussian:50 --noise-form {form}")
    unclipped = load("unclipped/a.tif")
    assert unclipped.min() < 0 < 1 < unclipped.max()
    assert np.array_equal(unclipped.clip(0, 1), load("clipped/a.tif"))
    assert np.array_equal(np.rint(unclipped.clip(0, 1) * 255), load("stored/a.png"))


def test_alpha_and_gaps_pass_through():
    rgba = np.dstack([photo(), photo()[..., 0]])
    holed = np.full((20, 20), 0.5, np.float32)
    holed[3, 4] = np.nan
    save("odd/a.png", rgba)
    save("odd/b.tif", holed)
    run("synth-noise odd --noise poisson:30+jpeg:80")
    assert np.array_equal(load("odd_noisy/a.png")[..., 3], rgba[..., 3])
    assert np.array_equal(np.isnan(load("odd_noisy/b.tif")), np.isnan(holed))


def test_pairs_are_ready_for_eval():
    run("synth-noise clean -o set --pairs --noise gaussian:25")
    assert Image.open("set/noisy/deep/b.png").format == "PNG"
    assert np.array_equal(load("set/clean/deep/b.png"), load("clean/deep/b.JPG"))
    (as_pairs,), (direct,) = (scores(options)["results"] for options in ("set", "clean --noise gaussian:25"))
    assert as_pairs["psnr"] == direct["psnr"]


def test_nothing_is_replaced_unasked():
    run("synth-noise clean -o noisy --noise gaussian:25")
    first = Path("noisy/a.png").read_bytes()
    assert "already done" in run("synth-noise clean -o noisy --noise gaussian:25")
    assert "--overwrite" in run("synth-noise clean -o noisy --noise gaussian:10", 1)
    assert Path("noisy/a.png").read_bytes() == first
    run("synth-noise clean -o noisy --noise gaussian:10 --overwrite")
    assert Path("noisy/a.png").read_bytes() != first
    assert "would replace the input" in run("synth-noise clean -o . --pairs --noise gaussian:10 --overwrite", 2)
    save("more/a.png", photo(2))
    assert "both" in run("synth-noise clean/a.png more/a.png -o mixed --noise gaussian:10", 2)


def test_names_that_differ_only_in_extension_stay_apart():
    save("clean/a.jpg", photo(2))
    run("synth-noise clean -o set --pairs --noise gaussian:10")
    assert [image["name"] for image in scores("set")["results"][0]["images"]] == ["a.jpg.png", "a.png", "deep/b.png"]


def test_a_bad_file_is_named_and_the_rest_are_done():
    Path("clean/bad.png").write_bytes(b"text")
    assert re.search(r"denoiser: \S+bad.png", run("synth-noise clean -o noisy --noise gaussian:25", 1))
    assert sorted(path.name for path in Path("noisy").rglob("*.*")) == ["a.png", "b.png"]
