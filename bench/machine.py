"""What differs between devices: where inputs are made, the copy that sets the floor, and the clock."""

import abc
import functools
import math
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

import samebits as sb
from bench.workloads import Input, Workload


@dataclass(frozen=True)
class Job:
    """Something to time: `call` starts it, and `wait` returns when the result that it is given is done."""

    call: Callable[[], Any]
    wait: Callable[[Any], None]
    is_queued: bool = False
    """Whether a GPU gets all the calls before it starts on them, as it does a model's layers."""

    def run(self, calls: int = 1) -> None:
        for _ in range(calls - 1):
            self.call()
        self.wait(self.call())

    def wall_microseconds(self, calls: int = 1) -> float:
        start = time.perf_counter()
        self.run(calls)
        return (time.perf_counter() - start) * 1e6 / calls


class Machine(abc.ABC):
    method: str
    rounds: int

    def inputs(self, workload: Workload) -> list[sb.Array]:
        """Normal with deviation 2, or the magnitudes of such numbers, and different for each input."""
        return [self.normal(spec, seed) for seed, spec in enumerate(workload.inputs)]

    @abc.abstractmethod
    def normal(self, spec: Input, seed: int) -> sb.Array: ...

    @abc.abstractmethod
    def copy(self, size: int) -> Job:
        """A plain copy of this many bytes."""

    @abc.abstractmethod
    def sample(self, job: Job, calls: int | None = None) -> float:
        """Microseconds per call."""


class Cpu(Machine):
    method = "wall time"
    rounds = 7

    def __init__(self) -> None:
        self._threads = sb.thread_count()
        self._pool = ThreadPoolExecutor(self._threads)
        self._numbers: dict[int, np.ndarray[Any, Any]] = {}

    def normal(self, spec: Input, seed: int) -> sb.Array:
        count = math.prod(spec.shape)
        if seed not in self._numbers or self._numbers[seed].size < count:
            self._numbers[seed] = 2 * np.random.default_rng(seed).standard_normal(count, np.float32)
        # Copied by NumPy into memory that is aligned as JAX needs it to share.
        dtype = sb.DType[spec.dtype].dtype
        memory = np.empty(count * dtype.itemsize + 64, np.uint8)
        values = memory[-memory.ctypes.data % 64 :][: count * dtype.itemsize].view(dtype)
        numbers = self._numbers[seed][:count]
        values[...] = np.abs(numbers) if spec.non_negative else numbers
        return sb.asarray(values.reshape(spec.shape))

    def copy(self, size: int) -> Job:
        sources, targets = (np.array_split(np.ones(size, np.uint8), self._threads) for _ in range(2))
        return Job(lambda: list(self._pool.map(np.copyto, targets, sources)), lambda _: None)

    def sample(self, job: Job, calls: int | None = None) -> float:
        time.sleep(0.02)  # lets the previous library's threads stop spinning
        first = job.wall_microseconds()
        if first > 200_000:
            return first
        return job.wall_microseconds(calls or math.ceil(5000 / first))


def _covered(spans: list[tuple[float, float]]) -> float:
    """The length of their union. A kernel that starts early overlaps the one before."""
    total, reached = 0.0, -math.inf
    for start, end in sorted(spans):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total


class Cuda(Machine):
    method = "device time from CUPTI"
    rounds = 3
    QUEUEING_CYCLES = 4_000_000

    def __init__(self) -> None:
        import torch

        self._torch = torch
        warnings.filterwarnings("ignore", module="torch.*profiler")

    def normal(self, spec: Input, seed: int) -> sb.Array:
        torch = self._torch
        torch.manual_seed(seed)
        values = (2 * torch.randn(spec.shape, device="cuda")).to(getattr(torch, spec.dtype))
        if spec.non_negative:
            values.abs_()
        torch.cuda.synchronize()
        return sb.asarray(values)

    def copy(self, size: int) -> Job:
        source = self._torch.randn(size // 4, device="cuda")
        copy = functools.partial(self._torch.empty_like(source).copy_, source)
        return Job(copy, lambda _: self._torch.cuda.synchronize())

    def sample(self, job: Job, calls: int | None = None) -> float:
        """The time for which some kernel or copy is running, whichever library launched it."""
        calls = calls or 20
        profiler = self._torch.profiler
        for _ in range(3):
            job.run(2)
            with profiler.profile(activities=[profiler.ProfilerActivity.CUDA]) as profile:
                time.sleep(0.002)  # records that seem to predate the start are dropped
                if job.is_queued:
                    self._torch.cuda._sleep(self.QUEUEING_CYCLES)
                job.run(calls)
                self._torch.cuda.synchronize()
                time.sleep(0.002)
            spans = [
                (event.time_range.start, event.time_range.end)
                for event in profile.events()
                if event.device_type == self._torch.autograd.DeviceType.CUDA
                and not getattr(event, "is_user_annotation", False)
                and "spin_kernel" not in event.name
            ]
            if spans and len(spans) % calls == 0:
                return _covered(spans) / calls
        raise RuntimeError(f"CUPTI recorded {len(spans)} activities in {calls} calls; try --wall-clock")


class CudaByWallClock(Cuda):
    """For machines where CUPTI is not allowed. Kernels shorter than a launch then show the launch's time."""

    method = "wall time of queued calls"

    def sample(self, job: Job, calls: int | None = None) -> float:
        job.run(2)
        return job.wall_microseconds(calls or 100)
