import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import saved

from denoiser_cli import DenoiserError, UsageError
from denoiser_cli.engine import engine as engine_module
from denoiser_cli.engine import passes
from denoiser_cli.engine.engine import Engine, EngineSettings
from denoiser_cli.engine.tiling import Geometry, plan_tiles
from denoiser_cli.engine.torch_backend import TorchBackend
from denoiser_cli.models.registry import ARCHITECTURES

RNG = np.random.default_rng(0)
PICTURE = RNG.integers(0, 256, (250, 333, 3), np.uint8)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return {architecture: saved(folder, architecture) for architecture in ARCHITECTURES}


@pytest.fixture
def on_torch(monkeypatch):
    """Engines that run as on a GPU, or on a CPU without OpenVINO."""
    monkeypatch.setattr(engine_module, "_open_backend", TorchBackend)


def engine(model, **options):
    return Engine(EngineSettings(model, **{"device": "cpu", "precision": "fp32"} | options))


def gap(a, b):
    return np.abs(a.astype(float) - b).max()


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    size=st.tuples(st.integers(1, 700), st.integers(1, 700)),
    multiple=st.sampled_from([8, 16, 96]),
    halves=st.integers(1, 6),
    side=st.none() | st.just(0) | st.integers(20, 400),
    most=st.integers(1, 300_000),
)
def test_tiles_cover_once_on_the_grid_with_their_margin(size, multiple, halves, side, most):
    geometry, covered = Geometry(3, multiple, halves * multiple // 2, 1), np.zeros(size, int)
    tiles = plan_tiles(*size, geometry, side, most)
    for tile in tiles:
        covered[tile.kept] += 1
        for seen, kept, whole in zip(tile.seen, tile.kept, size, strict=True):
            assert seen.start % multiple == 0
            assert seen.start <= max(kept.start - geometry.margin, 0)
            assert min(kept.stop + geometry.margin, whole) <= seen.stop <= whole
        assert side is not None or np.prod(tile.shape) <= max(most, (4 * geometry.margin) ** 2)
    assert (covered == 1).all()
    assert side != 0 or len(tiles) == 1


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_tiles_do_not_show(models, on_torch, architecture):
    whole = engine(models[architecture], tile=0).run(PICTURE)
    assert gap(whole, PICTURE) > 5
    assert gap(engine(models[architecture], tile=48).run(PICTURE), whole) <= 1


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_exported_graph_is_the_pytorch_network_at_any_size(models, monkeypatch, architecture):
    exported = engine(models[architecture])
    monkeypatch.setattr(engine_module, "_open_backend", TorchBackend)
    original = engine(models[architecture])
    for shape in (1, 1, 3), (2, 3, 1), (97, 5, 3), (100, 130, 3):
        pixels = RNG.random(shape, np.float32)
        result = exported.run(pixels)
        assert (result.shape, result.dtype) == (shape, np.float32)
        assert gap(result, original.run(pixels)) < 2e-4


def test_only_areas_of_one_exact_colour_are_left_alone(models, on_torch):
    pixels = PICTURE.copy()
    pixels[:, 100:] = 200, 30, 90
    pixels[123, 250, 2] += 1
    changed = (engine(models["fast"], tile=48).run(pixels) != pixels).any(2)
    assert changed[:, :104].mean() > 0.95
    assert changed[120:124, 248:252].any()
    changed[116:128, 244:256] = False
    assert not changed[:, 104:].any()


def test_grey_network_takes_colour_channel_by_channel(tmp_path, on_torch):
    grey = engine(saved(tmp_path, "fast", channels=1))
    assert np.array_equal(grey.run(PICTURE)[..., 1:2], grey.run(PICTURE[..., 1:2]))


def test_ensemble_makes_the_result_turn_with_the_picture(models, on_torch):
    run, pixels = engine(models["fast"], ensemble=True).run, PICTURE[:30, :41]
    assert gap(run(np.rot90(pixels)), np.rot90(run(pixels))) <= 1
    assert gap(run(pixels), engine(models["fast"]).run(pixels)) > 1


@pytest.mark.parametrize("size", [(5, 7), (96, 96), (130, 201)])
def test_overlap_uses_window_edges_only_at_the_border(size):
    def spoils_edges(tiles):
        result = tiles + 1
        result[:, 24:-24, 24:-24] = tiles[:, 24:-24, 24:-24]
        return result

    tiles = RNG.random((2, *size, 3), np.float32)
    assert np.allclose(passes.overlapped(spoils_edges, tiles), spoils_edges(tiles), atol=1e-6)


def test_overflow_in_half_precision_is_redone_in_float32(models, on_torch):
    half = engine(models["fast"], precision="bf16")
    half.backend.network.register_forward_hook(lambda *io: io[2] / 0 if torch.is_autocast_enabled("cpu") else None)
    assert np.array_equal(half.run(PICTURE), engine(models["fast"]).run(PICTURE))


def test_running_out_of_memory_shrinks_the_tiles(models, on_torch):
    limit, done = 20_000, []

    def small_card(network, inputs):
        if inputs[0][:, 0].numel() > limit:
            raise torch.OutOfMemoryError

    starved = engine(models["fast"])
    starved.backend.network.register_forward_pre_hook(small_card)
    assert gap(starved.run(PICTURE, progress=done.append), engine(models["fast"]).run(PICTURE)) <= 1
    assert sum(done) == 250 * 333
    limit = 0
    with pytest.raises(DenoiserError, match="out of memory"):
        starved.run(PICTURE)


def test_damaged_cached_graph_is_made_anew(models):
    before = engine(models["fast"]).run(PICTURE)
    from platformdirs import user_cache_path

    (cached,) = (user_cache_path("denoiser", appauthor=False) / "graphs").glob(
        f"{engine(models['fast']).fingerprint}-float*"
    )
    cached.write_bytes(cached.read_bytes()[:999])
    assert np.array_equal(engine(models["fast"]).run(PICTURE), before)


def test_export_loads_no_telemetry_and_opens_no_socket(models, tmp_path):
    script = f"""
import sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(event))
from denoiser_cli import Denoiser
Denoiser({models["fast"]!r}, device="cpu")
assert "openvino.tools.ovc" in sys.modules and not any(name.startswith("openvino_telemetry.") for name in sys.modules)
"""
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache"), "CI": ""}
    subprocess.run([sys.executable, "-c", script], env=os.environ | home, check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]


def test_precision_follows_the_instructions_that_are_switched_on(models, monkeypatch):
    engine(models["fast"])  # oneDNN reads its switch once, and should not keep this test's
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "avx2")
    assert engine(models["dmet"], precision="auto").description == "cpu, fp32"
    with pytest.raises(UsageError, match="cannot compute in bf16"):
        engine(models["fast"], precision="bf16")


def test_wrong_settings_are_named(models, tmp_path):
    Path(tmp_path, "cut.safetensors").write_bytes(Path(models["fast"]).read_bytes()[:5000])
    for kind, model, options, message in [
        (UsageError, "hwfromer", {}, "did you mean 'hwformer'"),
        (UsageError, models["fast"], {"device": "gpu0"}, "unknown device"),
        (UsageError, models["fast"], {"precision": "fp8"}, "unknown precision"),
        (UsageError, models["dmet"], {"precision": "int8"}, "int8 needs"),
        (DenoiserError, models["fast"], {"device": "cuda:99"}, "not available"),
        (DenoiserError, str(tmp_path / "none.safetensors"), {}, "no such checkpoint"),
        (DenoiserError, str(tmp_path / "cut.safetensors"), {}, "cut.safetensors: damaged"),
    ]:
        with pytest.raises(DenoiserError, match=message) as caught:
            engine(model, **options)
        assert caught.type is kind


@needs_cuda
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_cuda_agrees_with_the_cpu(models, on_torch, architecture):
    on_gpu = engine(models[architecture], device="cuda", precision="auto", tile=96)
    assert gap(on_gpu.run(PICTURE), engine(models[architecture]).run(PICTURE)) <= 2
