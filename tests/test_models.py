import json
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from networks import noise, saved, small
from safetensors.torch import load_file, save_file

from denoiser_cli import DenoiserError, UsageError
from denoiser_cli.models import checkpoint, registry
from denoiser_cli.models.texture_mask import hide_pixels


@pytest.mark.parametrize(
    ("architecture", "preset", "channels", "count"),
    [
        ("hwformer", "paper", 3, 40_062_419),
        ("hwformer", "paper", 1, 40_060_113),
        ("hwformer", "star", 3, 2_521_967),
        ("hwformer", "default", 3, 3_308_399),
        ("dmet", "paper", 3, 1_434_840),
        ("dmet", "paper", 1, 1_425_112),
    ],
)
def test_parameter_counts(architecture, preset, channels, count):
    with torch.device("meta"):
        network = registry.build(architecture, preset, {"channels": channels})
    assert sum(parameter.numel() for parameter in network.parameters()) == count


@pytest.mark.parametrize("architecture", registry.ARCHITECTURES)
def test_every_preset_builds_and_keeps_the_shape(architecture):
    presets = registry.network_class(architecture).presets
    assert len(set(presets.values())) == len(presets)
    for preset in presets:
        with torch.device("meta"):
            network = registry.build(architecture, preset).eval()
            shape = (1, 3, network.multiple, 2 * network.multiple)
            assert network(torch.empty(shape)).shape == shape
        assert 2 * network.margin % network.multiple == 0


def authors_state():
    """The release's layout, filled as for its reference vector."""
    shapes = {"head.0": (64, 3, 3, 3), "tail": (3, 64, 3, 3)}
    shapes |= {f"head.{i}.body.{j}": (64, 64, 5, 5) for i in (1, 2) for j in (0, 2)}
    tables = {}
    for block in "body1", "body3":
        shapes |= {f"{block}.{name}": (64, 64, 3, 3) for name in ("q_conv", "k_conv", "v_conv", "conv1", "conv2")}
        shapes |= {f"{block}.norm{name}": (2304,) for name in "qkv"} | {f"{block}.proj": (2304, 2304)}
        tables[f"{block}.relative_position_bias_table"] = (961, 36)
    for layer in (f"body2.0.layers.{i}" for i in range(8)):
        inner = {"norm1": (576,), "norm2": (576,), "attn.qkv": (1728, 576), "attn.proj": (576, 576)}
        inner |= {"mlp.fc1": (1024, 1600), "mlp.fc2": (576, 1024)}
        shapes |= {f"{layer}.{name}": shape for name, shape in inner.items()}
        tables[f"{layer}.attn.relative_position_bias_table"] = (961, 9)

    def draw(key, shape):
        return np.random.RandomState(zlib.crc32(key.encode())).standard_normal(shape)

    state = {key: draw(key, shape) for key, shape in tables.items()}
    for name, shape in shapes.items():
        weight = draw(f"{name}.weight", shape)
        state[f"{name}.weight"] = weight / np.sqrt(np.prod(shape[1:])) if len(shape) > 1 else 1 + 0.1 * weight
        state[f"{name}.bias"] = 0.1 * draw(f"{name}.bias", shape[:1])
    assert len(state) == 154
    return {key: torch.from_numpy(value).float() for key, value in state.items()}


def test_authors_file_gives_the_reference_vector(tmp_path):
    unused = [
        "sub_mean.weight",
        "body1.relative_position_index",
        "body2.0.layers.0.attn_mask",
        "body2.0.layer.norm1.bias",
    ]
    state = authors_state() | dict.fromkeys(unused, torch.zeros(1))
    torch.save({"net": {f"module.{key}": value for key, value in state.items()}, "epoch": 3}, tmp_path / "model.t7")
    network = checkpoint.load(tmp_path / "model.t7").network
    with torch.no_grad():
        result = network(torch.from_numpy(np.random.RandomState(0).rand(1, 3, 96, 192)).float())[0]
    places = [(0, 0, 0), (1, 47, 95), (2, 48, 96), (0, 95, 191), (1, 10, 150)]
    found = [float(value) for value in (*(result[place] for place in places), result.mean(), result.std())]
    assert found == pytest.approx([1.0085, 2.0478, -3.3817, -0.5775, 5.2653, 1.4859, 4.7419], abs=1e-3)


def test_pickled_code_is_not_run(tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"tail.bias": Touches()}, tmp_path / "model.pth")
    with pytest.raises(DenoiserError, match="pickled code"):
        checkpoint.load(tmp_path / "model.pth")
    assert not (tmp_path / "ran").exists()


def differs(architecture, settings, training):
    """Whether the setting changes the output, with the same weights and draws."""
    plain, switched = small(architecture), small(architecture, **settings)
    switched.load_state_dict(plain.state_dict())
    results = []
    for network in plain, switched:
        torch.manual_seed(2)
        results.append(network.train(training)(noise(plain)))
    return not torch.equal(*results)


@pytest.mark.parametrize("settings", [{"shifts": "NVN"}, {"shifts": "HHN"}, {"wrap_mask": False}, {"global_scale": 1}])
def test_hwformer_switches_change_the_result(settings):
    assert differs("hwformer", settings, training=False)


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("hwformer", {"drop_path": 0.5}),
        ("dmet", {"masking": False}),
        ("dmet", {"mask_base": 0.3}),
        ("dmet", {"mask_texture": 0}),
        ("dmet", {"mask_factor": False}),
        ("dmet", {"mask_blur": 1}),
        ("dmet", {"mask_fill": "zero"}),
        ("dmet", {"mask_per_channel": not registry.network_class("dmet").presets["default"].mask_per_channel}),
        ("dmet", {"attention_mask": 0.2}),
    ],
)
def test_masks_act_in_training_only(architecture, settings):
    assert differs(architecture, settings, training=True)
    assert not differs(architecture, settings, training=False)


@pytest.mark.parametrize(
    ("architecture", "settings", "changed"),
    [
        ("hwformer", {"feed_forward": "star"}, ["fc1.weight"]),
        ("hwformer", {"feed_forward": "plain"}, ["fc1.weight"]),
        ("hwformer", {"feed_forward": "none"}, ["mlp", "norm2"]),
        ("hwformer", {"global_qkv": "linear"}, ["_conv"]),
        ("hwformer", {"global_blocks": 0}, ["before", "after"]),
        ("hwformer", {"head_kernel": 5}, ["head"]),
        ("hwformer", {"window": 24}, ["attn.relative_position_bias_table"]),
        ("hwformer", {"global_window": 12}, [".0.relative_position_bias_table"]),
        ("dmet", {"channel_branch": False}, ["channel", "gate"]),
        ("dmet", {"texture_gate": False}, ["gate"]),
    ],
)
def test_structural_switches_touch_only_their_layers(architecture, settings, changed):
    plain, switched = (
        {(name, tensor.shape) for name, tensor in small(architecture, **more).state_dict().items()}
        for more in ({}, settings)
    )
    names = {name for name, _ in plain ^ switched}
    assert names
    assert all(any(part in name for part in changed) for name in names)


def test_mask_hides_the_stated_share_and_fillings_keep_the_mean():
    torch.manual_seed(0)
    picture, chance = torch.full((1, 3, 200, 200), 0.4), torch.full((1, 1, 200, 200), 0.7)
    assert float((hide_pixels(picture, chance, 0, "zero", False) == 0).float().mean()) == pytest.approx(0.7, abs=0.01)
    for filling in "nearby", "rescale":
        assert float(hide_pixels(picture, chance, 0.5, filling, True).mean()) == pytest.approx(0.4, abs=0.01)


@pytest.mark.parametrize("architecture", registry.ARCHITECTURES)
def test_checkpoint_round_trip(tmp_path, architecture):
    network, loaded = small(architecture, channels=1), checkpoint.load(saved(tmp_path, architecture, channels=1))
    assert (loaded.architecture, loaded.network.config) == (architecture, network.config)
    with torch.no_grad():
        assert torch.equal(loaded.network(noise(network)), network(noise(network)))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda tensors, description: tensors.pop("tail.bias"), "tail.bias"),
        (lambda tensors, description: tensors["tail.bias"].fill_(float("nan")), "not finite"),
        (lambda tensors, description: description.update(format_version=2), "newer release"),
        (lambda tensors, description: description.update(architecture="other"), "unknown architecture"),
        (lambda tensors, description: description.pop("config"), "damaged"),
    ],
)
def test_damaged_checkpoints_are_named(tmp_path, damage, cause):
    path = Path(saved(tmp_path, "fast"))
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    description = checkpoint.read_description(path)
    damage(tensors, description)
    save_file(tensors, tmp_path / "bad.safetensors", {"denoiser": json.dumps(description)})
    with pytest.raises(DenoiserError, match=f"bad.safetensors.*{cause}"):
        checkpoint.load(tmp_path / "bad.safetensors")


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"widht": 8}, "did you mean 'width'"), ({"width": "wide"}, "type int"), ({"heads": 7}, "must divide")],
)
def test_wrong_config_is_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        registry.build("hwformer", settings=settings)
