"""Running jobs on this machine: several files at once, so that decoding and encoding overlap with the network."""

import os
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from queue import SimpleQueue

from denoiser_cli.api import Denoiser
from denoiser_cli.batch.job import Worker, run_job
from denoiser_cli.batch.plan import Job, Outcome
from denoiser_cli.batch.settings import Settings
from denoiser_cli.engine.devices import local_devices

_LEAST_THREADS_PER_DEVICE, _MOST_THREADS_PER_DEVICE = 3, 16
_PIXELS_PER_THREAD = 13_000_000


class _Budget:
    """Bounds the pixels that are in memory at once. A picture larger than the whole budget runs alone."""

    def __init__(self, pixels: int) -> None:
        self._total = self._free = pixels
        self._changed = threading.Condition()
        self._turn = threading.Lock()  # or small pictures would overtake a large one for ever

    @contextmanager
    def room_for(self, pixels: int) -> Iterator[None]:
        pixels = min(pixels, self._total)
        with self._turn, self._changed:
            self._changed.wait_for(lambda: self._free >= pixels)
            self._free -= pixels
        try:
            yield
        finally:
            with self._changed:
                self._free += pixels
                self._changed.notify_all()


def run_locally(
    jobs: Sequence[Job], settings: Settings, advance: Callable[[float], None]
) -> Generator[Outcome, None, None]:
    """Outcomes as they come. `advance` is told of each share of a file that is done. Close it to stop the work."""
    devices = local_devices(settings.device)[: len(jobs)] if len(jobs) > 1 else [settings.device]
    per_device = min(max((os.cpu_count() or 1) // len(devices), _LEAST_THREADS_PER_DEVICE), _MOST_THREADS_PER_DEVICE)
    budget = _Budget(per_device * len(devices) * _PIXELS_PER_THREAD)
    stopped = threading.Event()
    seats: SimpleQueue[Future[Denoiser]] = SimpleQueue()

    def run(job: Job) -> Outcome:
        done = 0.0

        def step(share: float) -> None:
            nonlocal done
            if stopped.is_set():
                raise CancelledError
            done += share
            advance(share)

        seat = seats.get()
        try:
            outcome = run_job(job, settings, Worker(seat.result, step, budget.room_for))
        finally:
            seats.put(seat)
        advance(1 - done)
        return outcome

    with ThreadPoolExecutor(per_device * len(devices)) as pool:
        try:
            models = [pool.submit(settings.load, device) for device in devices]
            for model in models * per_device:
                seats.put(model)
            futures = [pool.submit(run, job) for job in jobs]
            for model in models:
                model.result()
            for future in as_completed(futures):
                yield future.result()
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)
