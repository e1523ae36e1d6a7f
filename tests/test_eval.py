import csv
import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image
from scoring import load, photo, run, save, scores, with_noise
from skimage import color, metrics

from denoiser_cli.evaluation.scores import PictureScore, Result, Scores, read_scores
from denoiser_cli.evaluation.tables import to_csv, to_markdown


@pytest.fixture(autouse=True)
def pairs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, name in enumerate(("a.png", "b.png")):
        save(f"pairs/clean/{name}", photo(index))
        save(f"pairs/noisy/{name}", with_noise(photo(index), 20))
        save(f"other/{name}", with_noise(photo(index), 5))


def assert_equals_scikit_image(psnr, ssim, result, clean, peak, **window):
    result, clean = (np.atleast_3d(pixels).astype(float) for pixels in (result, clean))
    assert psnr == pytest.approx(metrics.peak_signal_noise_ratio(clean, result, data_range=peak), abs=0.003)
    expected = metrics.structural_similarity(clean, result, data_range=peak, channel_axis=2, **window)
    assert ssim == pytest.approx(expected, abs=0.0001)


def test_scores_are_those_of_the_files_that_denoise_writes():
    kinds = {
        "lossy.jpg": (lambda x: x, 255),
        "lossy2.webp": (lambda x: x, 255),
        "grey.png": (lambda x: x[..., 1], 255),
        "deep.tif": (lambda x: x.astype(np.uint16) * 257, 65535),
        "float.tif": (lambda x: x.astype(np.float32) / 255, 1),
    }
    for name, (convert, _) in kinds.items():
        save(f"pairs/clean/{name}", convert(photo()))
        save(f"pairs/noisy/{name}", convert(with_noise(photo(), 20)))
    run("denoise pairs/noisy -o out")
    (result,) = scores("pairs")["results"]
    assert len(result["images"]) == 7
    assert result["psnr"] == pytest.approx(np.mean([image["psnr"] for image in result["images"]]))
    assert result["seconds_per_megapixel"] > 0
    for image in result["images"]:
        name = image["name"]
        clean, peak = load(f"pairs/clean/{name}"), kinds.get(name, (None, 255))[1]
        assert_equals_scikit_image(image["psnr"], image["ssim"], load(f"out/{name}"), clean, peak)
        assert_equals_scikit_image(image["input_psnr"], image["input_ssim"], load(f"pairs/noisy/{name}"), clean, peak)


@pytest.mark.parametrize(
    ("options", "prepare", "peak", "window"),
    [
        ("--border 4", lambda x: x[4:-4, 4:-4], 255, {}),
        ("--channels y", lambda x: color.rgb2ycbcr(x)[..., 0], 255, {}),
        ("--grey", lambda x: np.rint(x @ [0.299, 0.587, 0.114]), 255, {}),
        ("--data-range 100", lambda x: x, 100, {}),
        ("--ssim-window gaussian", lambda x: x, 255, {"gaussian_weights": True, "use_sample_covariance": False}),
    ],
)
def test_protocol_options(options, prepare, peak, window):
    image = scores(f"pairs/clean --results other {options}")["results"][0]["images"][0]
    assert_equals_scikit_image(
        image["psnr"], image["ssim"], prepare(load("other/a.png")), prepare(photo()), peak, **window
    )
    assert image["input_psnr"] is None


def test_unclipped_noise_has_its_textbook_psnr_and_the_result_is_still_clipped():
    save("black.png", np.zeros((100, 100, 3), np.uint8))
    (unclipped,), (clipped,) = (
        scores(f"black.png --noise gaussian:25 --strength 0 --noise-form {form}")["results"]
        for form in ("unclipped", "clipped")
    )
    assert unclipped["input_psnr"] == pytest.approx(20.17, abs=0.1)
    assert clipped["input_psnr"] == pytest.approx(23.18, abs=0.15)
    assert unclipped["psnr"] == pytest.approx(clipped["input_psnr"], abs=0.01)


@pytest.mark.parametrize(
    "convert", [lambda x: x.astype(np.uint16) * 257, lambda x: x / np.float32(255), lambda x: x.astype(np.float32)]
)
def test_results_of_another_type_score_the_same(convert):
    for name in "ab":
        save(f"typed/{name}.tif", convert(load(f"other/{name}.png")))
    plain, typed = scores("pairs --results other --results typed --ciede2000")["results"]
    for measure in ("psnr", "ssim", "ciede2000"):
        assert typed[measure] == pytest.approx(plain[measure], abs=1e-4)


def test_identical_pictures_give_valid_json():
    (result,) = scores("pairs --results pairs/clean")["results"]
    assert (result["psnr"], result["ssim"]) == (100, 1)


def test_models_and_cases_side_by_side_repeat_exactly():
    command = "pairs/clean --noise gaussian:10-30 --noise speckle:0.04 --model fast --model FAST"
    first, second = ([(r["model"], r["case"], r["psnr"]) for r in scores(command)["results"]] for _ in range(2))
    assert first == second
    assert len(set(first)) == 4


def test_thresholds_apply_to_each_mean():
    (result,) = scores("pairs --results other")["results"]
    psnr, ssim = result["psnr"], result["ssim"]
    assert "7x7 uniform" in run(f"eval pairs --results other --min-psnr {psnr} --min-ssim {ssim}")
    assert "other on pairs: mean PSNR" in run(f"eval pairs --results other --min-psnr {psnr + 0.01}", 1)
    assert "mean SSIM" in run(f"eval pairs --results other --min-ssim {ssim + 0.001}", 1)
    assert not scores("pairs --results other --results pairs/noisy --min-psnr 30", 1)["passed"]


def test_a_baseline_names_what_got_worse():
    run("eval pairs --results other --json base.json")
    run("eval pairs --results other --baseline base.json --tolerance 0 --ssim-tolerance 0")
    save("newer/a.png", with_noise(photo(0), 1))
    save("newer/b.png", with_noise(photo(1), 5.2))
    (miss,) = scores("pairs --results newer --baseline base.json --ssim-tolerance 1", 1)["misses"]
    assert miss.startswith("b.png: worse")
    run("eval pairs --results newer --baseline base.json --tolerance 1", 1)
    run("eval pairs --results newer --baseline base.json --tolerance 1 --ssim-tolerance 0.05")


def test_a_baseline_of_something_else_is_refused():
    run("eval pairs --results other --json base.json")
    command = "eval pairs --results other --baseline base.json"
    assert "border was 0, is 2" in run(f"{command} --border 2", 2)
    assert "no scores" in run("eval pairs/clean --results other --baseline base.json", 2)
    assert "is the baseline" in run(f"{command} --json base.json", 2)
    save("pairs/noisy/a.png", photo())
    assert "other pixels, such as a.png" in run(command, 2)
    for folder in ("pairs/noisy", "pairs/clean", "other"):
        Path(folder, "b.png").unlink()
    assert "one side only, such as b.png" in run(command, 2)
    text = Path("base.json").read_text()
    for damaged in (text[:100], "[]", "{}", text.replace('"psnr": ', '"psnr": NaN, "was": ')):
        Path("base.json").write_text(damaged)
        assert "not a whole file of scores" in run(command, 2)
    Path("base.json").write_text(json.dumps({"format_version": 99}))
    assert "newer release" in run(command, 2)


def test_format_1_keeps_opening():
    (result,) = read_scores(Path(__file__).parent / "scores-format-1.json").results
    assert (result.model, result.case, round(result.mean("psnr"))) == ("other", "pairs", 34)


def test_bad_pictures_never_pass():
    Path("empty").mkdir()
    assert "no pictures" in run("eval empty --noise gaussian:25", 1)
    Path("pairs/clean/cut.png").write_bytes(Path("pairs/clean/a.png").read_bytes()[:900])
    save("pairs/clean/nan.tif", np.full((9, 9), np.nan, np.float32))
    document = scores("pairs/clean --noise gaussian:25 --report report.html", 1)
    assert [Path(line.split(": ")[0]).name for line in document["failures"]] == ["cut.png", "nan.tif"]
    assert len(document["results"][0]["images"]) == 2
    assert scores("pairs/clean/nan.tif --noise gaussian:25 --report report.html", 1)["results"][0]["psnr"] is None
    Path("other/b.png").unlink()
    assert "b.png: unmatched" in run("eval pairs/noisy --results other", 1)


def test_only_the_same_evaluation_replaces_its_files():
    outputs = "--json s.json --csv s.csv --markdown s.md --report s.html"
    run(f"eval pairs --results other {outputs}")
    run(f"eval pairs --results other {outputs} --min-psnr 1")
    before = Path("s.json").read_bytes()
    assert "--overwrite" in run(f"eval pairs --results other {outputs} --border 1", 1)
    assert Path("s.json").read_bytes() == before
    run("eval pairs --results other --csv other/a.png --overwrite", 2)
    assert Image.open("other/a.png").size == (64, 48)


@pytest.mark.parametrize("name", ["=1+1", "@SUM(A1)", "-2", "a|b *c* _d_ `e` ~~f~~", "<b>[x](y)&amp;\\", "1. x"])
def test_names_stay_text_in_csv_and_markdown(name):
    found = Scores({}, {}, {}, "", [Result(name, "pairs", [PictureScore(name, "", 1, 255, -3, 0.5)])], [name])
    (row,) = csv.DictReader(to_csv(found).splitlines())
    assert row["name"] == row["model"] == ("'" + name if name[0] in "=@-" else name)
    assert row["psnr"] == "-3"
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(to_markdown(found))
    assert (
        sum([(child.type, child.content) for child in token.children or []] == [("text", name)] for token in tokens)
        == 2
    )


def test_the_table_shows_names_as_they_are():
    shutil.copytree("other", "[bold]x[red]")
    assert "[bold]x[red]  pairs  b.png" in run("eval pairs --results [bold]x[red] --per-picture")


def test_memory_and_report_do_not_grow_with_the_pictures():
    pixels = photo(0, 150, 200)
    peaks, sizes = [], []
    for count in (4, 4, 40):  # the first run imports what the others need
        for index in range(count):
            save(f"{count}/clean/{index}.bmp", pixels)
            save(f"{count}/out/{index}.bmp", with_noise(pixels, 50 - index))
        tracemalloc.start()
        run(f"eval {count}/clean --results {count}/out --report {count}.html --report-pictures 2")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        sizes.append(Path(f"{count}.html").stat().st_size)
    assert peaks[2] - peaks[1] < 5 * pixels.nbytes
    assert sizes[2] < 1.1 * sizes[1]
