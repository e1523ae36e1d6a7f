"""`denoiser denoise` as a user or a script meets it."""

import errno
import json
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from pictures import noisy, opened, psnr, save_photo, save_tagged_jpeg, scene
from PIL import Image, ImageOps

from denoiser_cli import Denoiser
from denoiser_cli.atomic import atomic_write
from denoiser_cli.batch import local
from denoiser_cli.batch.settings import Settings
from denoiser_cli.cli.app import main
from denoiser_cli.images.formats import png

COMMAND = [sys.executable, "-m", "denoiser_cli", "denoise"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and links")


@pytest.fixture
def denoise(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, and returns its exit status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["denoiser", "denoise", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    yield run
    logging.disable(logging.NOTSET)


def contents(folder="."):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


def statuses(denoise, *arguments):
    return {
        Path(file["input"]).name: file["status"] for file in json.loads(denoise(*arguments, "--json", "-")[1])["files"]
    }


def test_one_file_is_denoised_beside_itself_as_the_api_would(denoise):
    Image.fromarray(noisy()).save("photo.png")
    assert denoise("photo.png") == (0, "photo.png -> photo_denoised.png\n", "")
    result = np.asarray(opened(Path("photo_denoised.png")))
    assert psnr(result / 255, scene()) > psnr(noisy() / 255, scene()) + 5
    np.testing.assert_array_equal(result, Denoiser()(noisy()))


def test_a_tree_is_mirrored_whatever_its_names(denoise):
    names = ["a.jpg", "a.png", "B.JPEG", "港 [bold]/é [1].TIF", "deep/er/x.webp"]
    for name in names:
        save_photo(Path("in", name))
    save_photo(Path("in/really_a_png.jpg"), format="PNG")
    save_photo(Path("in/no_extension"), format="JPEG")
    for name in (".hidden.jpg", ".cache/a.jpg"):
        save_photo(Path("in", name))
    for name in ("._a.jpg", "notes.txt"):
        Path("in", name).write_text("not a picture")
    status, out, _ = denoise("in", "-o", "out")
    assert (status, set(contents("out"))) == (0, {*names, "really_a_png.jpg", "no_extension"})
    assert opened(Path("out/really_a_png.jpg")).format == "PNG"
    assert "港 [bold]" in out


def test_several_inputs_and_the_output_name(denoise):
    for name in ("one/a.png", "two/a.png", "b.ome.tif"):
        save_photo(Path(name))
    assert denoise("one", "two", "b.ome.tif", "b.ome.tif", "-o", "out")[0] == 0
    assert set(contents("out")) == {"one/a.png", "two/a.png", "b.ome.tif"}
    assert denoise("one", "b.ome.tif")[0] == denoise("b.ome.tif", "-o", "new/b.JPG")[0] == 0
    assert {"one_denoised/a.png", "b_denoised.ome.tif"} < set(contents())
    assert opened(Path("new/b.JPG")).format == "JPEG"


def test_its_own_results_are_not_denoised_again(denoise):
    save_photo(Path("in/a.png"))
    denoise("in/a.png")
    denoise("in", "-o", "in/clean", "--compare")
    before = contents()
    assert denoise("in", "-o", "in/clean")[0] == denoise("in/a.png", "in/a_denoised.png")[0] == 0
    assert contents() == before
    assert statuses(denoise, "in/a_denoised.png") == {"a_denoised.png": "written"}


@posix_only
def test_links_that_loop_end(denoise):
    save_photo(Path("in/sub/a.png"))
    save_photo(Path("neighbour.png"))
    Path("in/sub/back").symlink_to("..")
    Path("in/up").symlink_to("..")
    Path("in/self").symlink_to("self")
    assert (denoise("in", "-o", "out")[0], list(contents("out"))) == (0, ["sub/a.png"])


@pytest.mark.parametrize(
    "arguments",
    [
        "in/a.png -o in/a.png",
        "in/a.png -o in",
        "in -o in/../in",
        "in -o in/sub",
        "in/a.png in/sub/a.png -o out",
        "in/a.png in/a_denoised.png",
        "in/a.png -o linked.png",
        "in/a.png -o out --json in/a.png",
        "in -o linked.png",
    ],
)
def test_no_flags_lose_an_original_and_clashes_stop_before_any_work(denoise, arguments):
    for seed, name in enumerate(["in/a.png", "in/sub/a.png", "in/a_denoised.png"]):
        save_photo(Path(name), seed)
    os.link("in/a.png", "linked.png")
    before = contents()
    status, _, err = denoise(*arguments.split(), "--overwrite")
    assert (status, err.count("\n"), contents()) == (2, 1, before)


def test_an_old_output_is_skipped_only_if_this_run_would_make_it(denoise):
    save_photo(Path("a.png"))
    assert [statuses(denoise, "a.png")["a.png"] for _ in range(2)] == ["written", "skipped"]
    first = Path("a_denoised.png").read_bytes()
    for other in (["--strength", 0.5], ["--strip-metadata"], ["--crop", "0,0,8,8"]):
        assert denoise("a.png", *other)[0] == 1
    save_photo(Path("a.png"), seed=1)
    status, _, err = denoise("a.png")
    assert (status, Path("a_denoised.png").read_bytes()) == (1, first)
    assert "--overwrite" in err
    assert denoise("a.png", "--overwrite")[0] == 0
    assert Path("a_denoised.png").read_bytes() != first


def test_bad_files_are_named_and_do_not_stop_the_rest(denoise):
    data = save_photo(Path("in/good.jpg")).read_bytes()
    for name, content in {"empty.png": b"", "cut.jpg": data[:-200], "text.tif": b"hello"}.items():
        Path("in", name).write_bytes(content)
    status, out, err = denoise("in", "missing.png", "-o", "out", "--quiet", "--json", "summary.json")
    assert (status, out, list(contents("out"))) == (1, "", ["in/good.jpg"])
    causes = ["cut.jpg: damaged or cut-off", "empty.png: the file is empty", "text.tif: not a picture", "missing.png"]
    assert all(cause in line for cause, line in zip(causes, err.splitlines(), strict=True))
    counts = json.loads(Path("summary.json").read_text())["counts"]
    assert (counts["written"], counts["failed"]) == (1, 4)


@pytest.mark.parametrize(
    ("arguments", "expected", "cause"),
    [
        ("--model fsat", 2, "fast"),
        ("--model broken.safetensors", 1, "broken.safetensors"),
        ("--device tpu", 2, "tpu"),
        ("--strength nan", 2, "between 0 and 1"),
        ("--transfer liner", 2, "linear"),
        ("--crop 1,2,3", 2, "LEFT,TOP"),
        ("--crop 900,0,5,5", 1, "outside"),
        ("--max-megapixels 0.001", 1, "over the limit"),
        ("-o a.png/b.png", 1, "cannot write"),
        ("-o b.dng", 2, "cannot be written"),
    ],
)
def test_a_bad_request_gets_one_line(denoise, arguments, expected, cause):
    save_photo(Path("a.png"))
    Path("broken.safetensors").write_bytes(b"junk")
    status, out, err = denoise("a.png", *arguments.split())
    assert (status, out, err.count("\n"), len(contents())) == (expected, "", 1, 2)
    assert cause in err


def test_a_full_disk_keeps_the_old_output_and_leaves_nothing(denoise, monkeypatch):
    def fill_up(picture, path, options):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    save_photo(Path("a.png"))
    denoise("a.png")
    before = contents()
    monkeypatch.setattr(png, "write", fill_up)
    assert denoise("a.png", "--overwrite") == (
        1,
        "",
        "denoiser: a_denoised.png: cannot write: No space left on device\n",
    )
    assert (contents(), len(os.listdir())) == (before, 2)  # noqa: PTH208


def test_two_writers_of_one_output_do_not_mix_and_a_dead_one_leaves_nothing(tmp_path):
    target = tmp_path / "a.png"
    dead = [atomic_write(target), atomic_write(target)]
    for writer in dead:
        writer.__enter__().write_bytes(b"half")
    with atomic_write(target) as partial, partial.open("ab") as file:
        file.write(b"whole")
    assert contents(tmp_path) == {"a.png": b"whole"}


@posix_only
def test_a_pipe_is_refused_and_a_name_that_is_not_text_works(denoise):
    save_photo(Path("in/a.png"))
    os.mkfifo("in/pipe.png")
    if sys.platform == "linux":
        save_photo(Path(os.fsdecode(b"in/\xff.png")))
    status, _, err = denoise("in", "-o", "out")
    assert (status, set(contents("out"))) == (1, set(contents("in")))
    assert "pipe.png: not a regular file" in err


def test_a_dry_run_writes_nothing(denoise):
    save_photo(Path("in/a.png"))
    assert statuses(denoise, "in", "-o", "out", "--dry-run") == {"a.png": "planned"}
    assert not Path("out").exists()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_crop_is_that_part_of_the_result_as_a_viewer_shows_it(denoise, orientation):
    source = save_tagged_jpeg(Path("a.jpg"), orientation)
    denoise(source, "-o", "whole.png")
    denoise(source, "-o", "part.png", "--crop", "3,5,20,11", "--compare")
    before, whole, part = (
        np.asarray(ImageOps.exif_transpose(opened(Path(name)))) for name in (source, "whole.png", "part.png")
    )
    np.testing.assert_array_equal(part, whole[5:16, 3:23])
    comparison = np.asarray(opened(Path("part.png.compare.png")))
    np.testing.assert_array_equal(comparison[:, :20], before[5:16, 3:23])
    np.testing.assert_array_equal(comparison[:, -20:], part)


@posix_only
@pytest.mark.parametrize(("sent", "expected"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_stopped_run_is_finished_by_the_next(denoise, sent, expected):
    for seed in range(150):
        save_photo(Path(f"in/{seed}.png"), seed)
    with subprocess.Popen([*COMMAND, "in", "-o", "out"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(getattr(signal, sent))
        _, err = process.communicate()
    assert (process.returncode, b"Traceback" in err) == (expected, False)
    for path in Path("out").glob("*.png"):
        opened(path).load()
    assert set(statuses(denoise, "in", "-o", "out").values()) == {"skipped", "written"}
    assert {path.name for path in Path("out").iterdir()} == set(contents("in"))


def test_a_jpeg_on_the_cpu_needs_no_heavy_import(denoise):
    save_photo(Path("a.jpg"))
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "a.jpg", "--device", "cpu"]
    trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
    assert "numpy" in imported
    assert not imported & {"torch", "tifffile", "imagecodecs", "OpenEXR", "rich.progress", "distributed"}


def test_every_local_gpu_gets_files(denoise, monkeypatch):
    used, load = set(), Settings.load

    def load_on_cpu(settings, device):
        denoiser = load(settings, "cpu")
        run = denoiser.engine.run
        denoiser.engine.run = lambda *arguments: used.add(device) or run(*arguments)
        return denoiser

    monkeypatch.setattr(local, "local_devices", lambda device: ["cuda:0", "cuda:1"])
    monkeypatch.setattr(Settings, "load", load_on_cpu)
    for seed in range(4):
        save_photo(Path(f"in/{seed}.png"), seed)
    assert (denoise("in")[0], used) == (0, {"cuda:0", "cuda:1"})


def test_pictures_larger_than_the_memory_budget_take_turns(denoise, monkeypatch):
    inside, most, picture = [], [], Denoiser.picture

    def watched(*arguments):
        inside.append(1)
        time.sleep(0.02)
        most.append(len(inside))
        inside.pop()
        return picture(*arguments)

    monkeypatch.setattr(Denoiser, "picture", watched)
    for seed in range(6):
        save_photo(Path(f"in/{seed}.png"), seed)
    denoise("in", "-o", "together")
    assert max(most) > 1
    most.clear()
    monkeypatch.setattr(local, "_PIXELS_PER_THREAD", 1)
    denoise("in", "-o", "alone")
    assert most == [1] * 6


def test_a_cluster_writes_the_same_bytes_though_a_worker_is_killed(denoise):
    import psutil
    from distributed import Client, LocalCluster

    for seed in range(60):
        save_photo(Path(f"in/{seed}.{'jpg' if seed % 2 else 'tif'}"), seed)
    denoise("in", "-o", "local")
    quiet = {"dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as cluster,
        Client(cluster) as client,
    ):
        victim = psutil.Process(min(client.run(os.getpid).values()))
        done_at_kill = []

        def kill_once_under_way():
            deadline = time.monotonic() + 30
            while not any(Path("remote").glob("[0-9]*")) and time.monotonic() < deadline:
                time.sleep(0.002)
            victim.kill()
            done_at_kill.append(len(list(Path("remote").glob("[0-9]*"))))

        killer = threading.Thread(target=kill_once_under_way)
        killer.start()
        status = denoise("in", "-o", "remote", "--cluster", cluster.scheduler_address)[0]
        killer.join()
        assert denoise("in", "-o", "other", "--cluster", cluster.scheduler_address, "--model", "fsat")[0] == 2
    assert 0 < done_at_kill[0] < 60
    assert (status, contents("remote")) == (0, contents("local"))
