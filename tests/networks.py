"""Small networks with random weights in every layer."""

import torch

from denoiser_cli.models import checkpoint, registry

SMALL = {
    "fast": {"widths": [16, 32], "down_blocks": [1, 1], "up_blocks": [1]},
    "hwformer": {"width": 4, "heads": 2, "global_heads": 2, "window": 12, "global_window": 24, "shifts": "HVN"},
    "dmet": {"width": 12, "groups": 1, "blocks": 2, "heads": 2},
}


def small(architecture, **settings):
    torch.manual_seed(0)
    network = registry.build(architecture, settings=SMALL[architecture] | settings)
    for parameter in network.parameters():
        if not parameter.any():
            parameter.data.normal_(0, 0.05)
    with torch.no_grad():
        network.train()(noise(network))  # DMET notes its texture peak
    return network.eval()


def noise(network, multiples=2):
    side = multiples * network.multiple
    return torch.rand(2, network.config.channels, side, side, generator=torch.Generator().manual_seed(1))


def saved(folder, architecture, **settings):
    path = folder / f"{architecture}.safetensors"
    checkpoint.save(path, checkpoint.Checkpoint(architecture, small(architecture, **settings), {}))
    return str(path)
