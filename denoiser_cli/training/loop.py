"""The training loop."""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from threading import Event

import torch
from torch import Tensor, distributed

from denoiser_cli.engine.devices import local_devices
from denoiser_cli.errors import DenoiserError
from denoiser_cli.models import checkpoint
from denoiser_cli.training.feed import Feed
from denoiser_cli.training.learner import Learner, mean_psnr
from denoiser_cli.training.plan import Plan
from denoiser_cli.training.pool import Pool
from denoiser_cli.training.recipe import Recipe
from denoiser_cli.training.record import Record, restore, write_log, write_state
from denoiser_cli.training.samples import make_samples
from denoiser_cli.training.sources import Source, shards, split

VALIDATIONS, VALIDATION_BATCHES, FEWEST_STEPS_BETWEEN = 20, 16, 50
LOG_ROWS = 200
SECONDS_BETWEEN_SAVES = 60


@dataclass(frozen=True)
class Status:
    record: Record
    progress: float  # 0..1
    loss: float
    steps_per_second: float
    seconds_left: float


@contextmanager
def joined(device_name: str) -> Iterator[torch.device]:
    """This process's device, inside the process group when `torchrun` started it."""
    devices = local_devices(device_name)
    device = torch.device(devices[int(os.environ.get("LOCAL_RANK", 0)) % len(devices)])
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def _agreed(values: list[float], device: torch.device) -> list[float]:
    """The largest of each value over all processes, whose clocks and signals differ."""
    if not distributed.is_initialized():
        return values
    tensor = torch.tensor(values, dtype=torch.float64, device=device)
    distributed.all_reduce(tensor, distributed.ReduceOp.MAX)
    return tensor.tolist()


def _progress(recipe: Recipe, record: Record) -> float:
    """The share of the run that is done, by whichever bound is nearer."""
    by_steps = record.step / recipe.steps if recipe.steps else 0
    if not recipe.minutes:
        return min(by_steps, 1)
    spent, left = max(record.seconds - record.set_up_seconds, 0), recipe.minutes * 60 - record.seconds
    return min(max(by_steps, spent / (spent + left)), 1) if left > 0 else 1


class _Keeper:
    """Validates, and writes the best weights, the log and the state. Only the first process does."""

    def __init__(self, plan: Plan, learner: Learner, held_back: tuple[Tensor, Tensor]) -> None:
        self.plan, self.learner, self.held_back = plan, learner, held_back

    def log(self, row: dict[str, float], validate: bool) -> None:
        if rank():
            return
        record, recipe = self.plan.record, self.plan.recipe
        if validate:
            psnr = self.learner.score(*self.held_back)
            row = row | {"validation_psnr": round(psnr, 4)}
            if not record.step:
                record.input_psnr, record.start_psnr = mean_psnr(*self.held_back), psnr
            if psnr > record.best_psnr:
                record.best_psnr, record.best_step = psnr, record.step
                training = {"recipe": record.recipe, "pictures": record.files, "init": record.init, "step": record.step}
                best = checkpoint.Checkpoint(recipe.model, self.learner.kept, training | {"validation_psnr": psnr})
                checkpoint.save(self.plan.output, best, recipe.half_weights)
        record.log.append({"step": record.step, "seconds": round(record.seconds, 1)} | row)
        write_log(self.plan.output, record)

    def save_state(self) -> None:
        state = self.learner.state()
        if not rank() and all(tensor.isfinite().all() for tensor in state.values()):
            write_state(self.plan.output, self.plan.record, state)


def train(
    plan: Plan, sources: Sequence[Source], device: torch.device, report: Callable[[Status], None], stop: Event
) -> bool:
    """Train until the recipe's bound, or until `stop` is set. Returns whether the bound was reached."""
    recipe, record, channels = plan.recipe, plan.record, plan.network.config.channels
    origin = time.monotonic() - record.seconds
    learner = Learner(plan.network, recipe, device)
    sample_device = device if device.type == "cuda" else torch.device("cpu")
    taught, held = split(sources, recipe.validation)
    held = shards(held, recipe.pool_megapixels * 10**6)[0]
    count = VALIDATION_BATCHES * recipe.batch
    held_back = make_samples(Pool(held, recipe, sample_device), replace(recipe, jitter=False), count, channels, [0])
    keeper = _Keeper(plan, learner, held_back)
    _agreed([0], device)  # every process has made its plan before the first one writes
    if plan.resumed:
        restore(plan.output, learner.state())
    if not (plan.resumed and plan.output.exists()):
        record.best_psnr = -math.inf
        keeper.log({}, validate=True)
        keeper.save_state()

    first_step, progress, stopped = record.step, _progress(recipe, record), 0.0
    validated_at = max((row["step"] for row in record.log if "validation_psnr" in row), default=0)
    losses: list[Tensor] = []
    saved_at, reported_at, reported_step = record.seconds, record.seconds, record.step
    batches = Feed(taught, recipe, channels, sample_device, rank()).batches(record.step)
    while progress < 1 and not stopped:
        batch = next(batches)
        if device.type != "cuda" or record.step == first_step:  # a CUDA graph advances the generator by itself
            torch.manual_seed(hash((recipe.seed, rank(), record.step)))
        rate = recipe.rate_at(record.step, progress)
        losses.append(learner.step(*batch, record.step, rate).clone())
        record.step += 1
        record.seconds, stopped = _agreed([time.monotonic() - origin, stop.is_set()], device)
        if record.step == 1:
            record.set_up_seconds = record.seconds
        before, progress = progress, _progress(recipe, record)

        validate = progress == 1 or (
            int(progress * VALIDATIONS) > int(before * VALIDATIONS)
            and record.step - validated_at >= FEWEST_STEPS_BETWEEN
        )
        validated_at = record.step if validate else validated_at
        row_due = validate or int(progress * LOG_ROWS) > int(before * LOG_ROWS)
        if row_due or stopped or record.seconds - reported_at > 2:
            loss = float(torch.stack(losses).mean())
            if not math.isfinite(loss):
                kept = f"kept the best weights, of step {record.best_step}"
                raise DenoiserError(f"{plan.output}: the loss is NaN by step {record.step}; {kept}. Try a lower rate")
            if row_due:
                keeper.log({"rate": float(f"{rate:.4g}"), "loss": float(f"{loss:.5g}")}, validate)
                losses = []
            speed = (record.step - reported_step) / (record.seconds - reported_at + 1e-9)
            by_steps = (recipe.steps - record.step) / speed if recipe.steps else math.inf
            by_time = recipe.minutes * 60 - record.seconds if recipe.minutes else math.inf
            report(Status(record, progress, loss, speed, max(min(by_steps, by_time), 0)))
            reported_at, reported_step = record.seconds, record.step
        if validate or stopped or record.seconds - saved_at > SECONDS_BETWEEN_SAVES:
            keeper.save_state()
            saved_at = record.seconds
    return progress == 1
