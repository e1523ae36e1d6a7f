"""One training step, and the score on held-back samples."""

from collections.abc import Callable
from copy import deepcopy
from importlib.util import find_spec

import torch
from torch import Tensor, distributed

from denoiser_cli.engine.devices import has_bfloat16
from denoiser_cli.models.network import Network
from denoiser_cli.training.muon import Muon
from denoiser_cli.training.optimiser import Optimiser
from denoiser_cli.training.recipe import Recipe
from denoiser_cli.training.soap import Soap

STEPS_BEFORE_CAPTURE = 3
BEST_PSNR = 50  # dB: a cap, or untouched clean samples would decide which weights are best


def _mse(a: Tensor, b: Tensor) -> Tensor:
    return (a - b).square().mean((1, 2, 3))


LOSSES: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    # Halfway between PSNR and the RMS error: weak noise still counts, but its gradients no longer drown the rest.
    "root": lambda result, clean, _: (_mse(result, clean) + 3e-5).pow(0.25).mean(),
    # PSNR itself, so that weak noise counts as much as strong. The floor keeps smooth crops from dominating.
    "psnr": lambda result, clean, noisy: (_mse(result, clean) + 0.03 * _mse(noisy, clean) + 3e-5).log().mean(),
    "mse": lambda result, clean, _: _mse(result, clean).mean(),
    "sse": lambda result, clean, _: (result - clean).square().sum() / (2 * len(clean)),
    "l1": lambda result, clean, _: (result - clean).abs().mean(),
}


def _optimiser(network: Network, recipe: Recipe, dtype: torch.dtype) -> Optimiser:
    weights: list[Tensor] = list(network.parameters())
    if recipe.optimiser == "soap":
        return Soap(weights, recipe.weight_decay, dtype)
    return Muon(weights, network.hidden_matrices() if recipe.optimiser == "muon" else [], recipe.weight_decay, dtype)


class Learner:
    def __init__(self, network: Network, recipe: Recipe, device: torch.device) -> None:
        self.recipe, self.device = recipe, device
        self.network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.kept = deepcopy(self.network) if recipe.average else self.network
        """The network to validate and to save."""
        self.dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
        self.optimiser = _optimiser(network, recipe, self.dtype)
        on_cuda = device.type == "cuda"
        torch.backends.cudnn.benchmark = on_cuda
        compiles = recipe.compile and on_cuda and find_spec("triton")
        self._loss = torch.compile(self._eager_loss, dynamic=False) if compiles else self._eager_loss
        self._capture_stream = torch.cuda.Stream(device) if on_cuda and not distributed.is_initialized() else None
        self._eager_steps = 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def state(self) -> dict[str, Tensor]:
        """Every tensor that a resumed run needs; copy into them to restore it."""
        parts = {"network": self.network.state_dict(), "optimiser": self.optimiser.state()}
        parts |= {"average": self.kept.state_dict()} if self.recipe.average else {}
        return {f"{part}.{name}": tensor for part, tensors in parts.items() for name, tensor in tensors.items()}

    def step(self, noisy: Tensor, clean: Tensor, step: int, rate: float) -> Tensor:
        """Learn from one batch and return its loss, without waiting for the device."""
        self.optimiser.rate.fill_(rate)
        loss = self._run_or_replay_step(noisy, clean)
        self.optimiser.adapt(step)
        return loss

    def _run_or_replay_step(self, noisy: Tensor, clean: Tensor) -> Tensor:
        if self._graph is None:
            self._batch = [x.to(self.device, memory_format=torch.channels_last, copy=True) for x in (noisy, clean)]
            if self._capture_stream is None:
                return self._step(*self._batch)
            if self._eager_steps < STEPS_BEFORE_CAPTURE:
                self._eager_steps += 1
                self._capture_stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(self._capture_stream):
                    loss = self._step(*self._batch)
                self._capture_stream.synchronize()
                return loss
            # A step is hundreds of short kernels. Launched one by one they leave a large GPU mostly idle.
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=self._capture_stream, capture_error_mode="thread_local"):
                self._graph_loss = self._step(*self._batch)
        torch._foreach_copy_(self._batch, [noisy, clean])
        self._graph.replay()
        return self._graph_loss

    @torch.no_grad()
    def score(self, noisy: Tensor, clean: Tensor) -> float:
        """Mean PSNR in dB, with the network as `denoise` runs it."""
        self.kept.eval()
        batches = noisy.to(self.device, memory_format=torch.channels_last).split(self.recipe.batch)
        result = torch.cat([self._run(self.kept, batch) for batch in batches])
        self.network.train()
        return mean_psnr(result.to(clean.device), clean)

    def _run(self, network: Network, noisy: Tensor) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16, cache_enabled=False):
            return network(noisy)

    def _eager_loss(self, noisy: Tensor, clean: Tensor) -> Tensor:
        return LOSSES[self.recipe.loss](self._run(self.network, noisy), clean, noisy)

    def _step(self, noisy: Tensor, clean: Tensor) -> Tensor:
        self.network.zero_grad()
        loss = self._loss(noisy, clean)
        loss.backward()
        loss = loss.detach()
        if distributed.is_initialized():
            _average_over_processes([loss, *(p.grad for p in self.network.parameters() if p.grad is not None)])
        self.optimiser.step()
        if self.recipe.average:
            self._update_average()
        return loss

    @torch.no_grad()
    def _update_average(self) -> None:
        weight = (10 / (self.optimiser.count + 9)).clamp_min(1 - self.recipe.average)  # short runs forget faster
        for kept, current in zip(self.kept.parameters(), self.network.parameters(), strict=True):
            kept.lerp_(current, weight)
        for kept_buffer, buffer in zip(self.kept.buffers(), self.network.buffers(), strict=True):
            kept_buffer.copy_(buffer)


def mean_psnr(result: Tensor, clean: Tensor) -> float:
    return float((-10 * _mse(result.clamp(0, 1), clean).log10()).clamp(max=BEST_PSNR).mean())


def _average_over_processes(tensors: list[Tensor]) -> None:
    flat = torch.cat([tensor.flatten() for tensor in tensors]) / distributed.get_world_size()
    distributed.all_reduce(flat)
    for tensor, part in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
        tensor.copy_(part.view(tensor.shape))
