"""Sorting against NumPy on the CPU and PyTorch on a GPU, and `top_k` against PyTorch."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

import samebits as sb
from bench.cliffs.cliff import Cliff
from bench.libraries import Samebits, Torch
from bench.machine import Job

if TYPE_CHECKING:
    from bench.modes import Run

LONG = (10_000_000,)


def _input(run: "Run", dtype: str, shape: tuple[int, ...], is_sorted: bool = False) -> sb.Array:
    """Normal floats or uniform integers, with all their bits in use."""
    random = np.random.default_rng(0)
    if is_sorted:
        values = np.arange(shape[0], dtype=dtype)
    elif dtype.startswith("int"):
        values = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, np.dtype(dtype))
    else:
        values = random.standard_normal(shape).astype(dtype)
    x = sb.asarray(values).to_device(run.device)
    sb.Device(run.device).synchronize()
    return x


def _torch_job(run: "Run", x: sb.Array, call: Callable[[Any], Any]) -> Job:
    torch = Torch(run.device)
    return Job(functools.partial(call, torch.adopt(x)), torch.wait)


def _sort(name: str, function: str, dtype: str, shape: tuple[int, ...], is_sorted: bool = False) -> Cliff:
    def jobs(run: "Run") -> tuple[Job, Job]:
        x = _input(run, dtype, shape, is_sorted)
        ours = Job(functools.partial(getattr(sb, function), x), Samebits(run.device).wait)
        if run.device == "cpu":
            return ours, Job(functools.partial(getattr(np, function), np.asarray(x)), lambda _: None)
        return ours, _torch_job(run, x, lambda tensor: getattr(tensor, function)())

    return Cliff(name, "np or torch", jobs)


def _top_k(k: int, rows: int, length: int) -> Cliff:
    def jobs(run: "Run") -> tuple[Job, Job]:
        x = _input(run, "float32", (rows, length))
        ours = Job(lambda: sb.top_k(x, k), Samebits(run.device).wait)
        return ours, _torch_job(run, x, lambda tensor: tensor.topk(k))

    return Cliff(f"top-{k}-of-{rows}x{length}", "torch", jobs)


CLIFFS = [
    _sort("sort-float32", "sort", "float32", LONG),
    _sort("sort-float64", "sort", "float64", LONG),
    _sort("sort-int32", "sort", "int32", LONG),
    _sort("sort-int64", "sort", "int64", LONG),
    _sort("sort-sorted", "sort", "int32", (1 << 23,), is_sorted=True),
    _sort("argsort-float32", "argsort", "float32", (2_000_000,)),
    _sort("sort-1024x2000", "sort", "float32", (1024, 2000)),
    _top_k(8, 4096, 128),
    _top_k(8, 4096, 512),
]
