"""Attention against PyTorch's `scaled_dot_product_attention`: time, error and memory."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import samebits as sb
from bench.machine import Job
from bench.measure import alternate
from bench.report import Row
from bench.workloads import Input

if TYPE_CHECKING:
    from bench.modes import Run

HEADS, KEY_HEADS, SIZE, PAGE = 32, 8, 128, 16


@dataclass(frozen=True)
class Case:
    dtype: str
    batch: int
    queries: int
    keys: int

    @property
    def name(self) -> str:
        return f"{self.dtype.replace('loat', '')} {self.batch}x{self.queries}x{self.keys}"

    def inputs(self, run: Run) -> list[sb.Array]:
        """With deviation 1."""
        shapes = [(HEADS, self.queries), (KEY_HEADS, self.keys), (KEY_HEADS, self.keys)]
        specs = [Input(self.dtype, (self.batch, heads, length, SIZE)) for heads, length in shapes]
        return [run.machine.normal(spec, seed) / 2 for seed, spec in enumerate(specs)]


CASES = {
    "cuda": [
        *(Case("bfloat16", batch, 1, 4096) for batch in (1, 32)),
        *(Case("bfloat16", 1, length, length) for length in (512, 4096)),
        Case("float32", 1, 1, 4096),
        Case("float32", 1, 512, 512),
    ],
    "cpu": [Case("float32", 1, 1, 4096), Case("float32", 1, 512, 512)],
}
MEMORY_LENGTHS = (4096, 40960)


def attention(run: Run) -> None:
    """causal attention, dense and paged, with 32 heads and 8 key heads of 128"""
    title = (
        f"Microseconds: {run.machine.method}, median of {run.rounds}. Each is batch x queries x keys. "
        "Errors are against float64, in millionths of the results' deviation."
    )
    columns = ["samebits", "torch", "x torch", "TFLOPS", "paged", "x dense", "error", "torch error", "bits"]
    table = run.table("attention", title, columns)
    for case in CASES[run.device]:
        run.add(table, case.name, functools.partial(_measure, run, case))

    table = run.table(
        "attention-memory", "Megabytes that a call takes, its result included.", ["result", "taken"]
    )
    for length in MEMORY_LENGTHS if run.device == "cuda" else ():
        for queries in (1, length):
            case = Case("bfloat16", 1, queries, length)
            run.add(table, case.name, functools.partial(_gpu_memory, run, case))


def _dense(q: sb.Array, k: sb.Array, v: sb.Array) -> sb.Array:
    return sb.attention(q, k, v, causal=True)


def _in_pages(q: sb.Array, k: sb.Array, v: sb.Array) -> list[sb.Array]:
    """The arguments of `paged_attention`, with the pages in random order."""
    batch, _, keys, _ = k.shape
    table = np.random.default_rng(0).permutation(batch * keys // PAGE).astype(np.int32)
    order = sb.asarray(np.argsort(table), device=q.device)
    pools = [sb.permute_dims(x, (0, 2, 1, 3)).reshape(-1, PAGE, KEY_HEADS, SIZE)[order] for x in (k, v)]
    numbers = [
        sb.asarray(x, device=q.device) for x in (table.reshape(batch, -1), np.full(batch, keys, np.int32))
    ]
    return [sb.permute_dims(q, (0, 2, 1, 3)).reshape(-1, HEADS, SIZE).copy(), *pools, *numbers]


def _measure(run: Run, case: Case) -> Row:
    import torch

    def theirs(q: Any, k: Any, v: Any) -> Any:
        return torch.nn.functional.scaled_dot_product_attention(
            q, k, v, is_causal=case.queries > 1, enable_gqa=True
        )

    arrays = case.inputs(run)
    pages = _in_pages(*arrays)
    sb.synchronize()
    tensors = [torch.from_dlpack(x) for x in arrays]
    wait = next(peer.wait for peer in run.peers if peer.name == "torch")
    jobs = {
        "samebits": Job(functools.partial(sb.compile(_dense), *arrays), sb.synchronize, is_queued=True),
        "paged": Job(
            functools.partial(sb.compile(lambda *x: sb.paged_attention(*x, causal=True)), *pages),
            sb.synchronize,
            is_queued=True,
        ),
        "torch": Job(functools.partial(theirs, *tensors), wait, is_queued=True),
    }
    results = {name: job.call() for name, job in jobs.items()}
    times = alternate(run.machine, jobs, run.rounds)

    # The first sequence's first group of heads stands for the rest.
    group = HEADS // KEY_HEADS
    exact = theirs(*(x[:1, :heads].double() for x, heads in zip(tensors, (group, 1, 1), strict=True)))
    error = {
        name: float((torch.from_dlpack(results[name])[:1, :group] - exact).std() / exact.std()) * 1e6
        for name in ("samebits", "torch")
    }
    last = [arrays[0][:1, :group, -1:], arrays[1][:1, :1], arrays[2][:1, :1]]
    wanted = np.asarray(_dense(*(x.to_device("reference") for x in last))).tobytes()
    got = (results["samebits"][0, :group, -1], results["paged"][case.queries - 1, :group])
    pairs = case.batch * case.queries * (case.keys - (case.queries - 1) / 2)
    return {
        "name": case.name,
        **times,
        "x torch": times["samebits"] / times["torch"],
        "TFLOPS": 4 * HEADS * SIZE * pairs / times["samebits"] / 1e6,
        "x dense": times["paged"] / times["samebits"],
        "error": error["samebits"],
        "torch error": error["torch"],
        "bits": "same" if all(np.asarray(x).tobytes() == wanted for x in got) else "DIFFER",
    }


def _gpu_memory(run: Run, case: Case) -> Row:
    """CUDA's pool keeps all that is freed, so the fall in free memory is the peak."""
    import torch

    arrays = case.inputs(run)
    compiled = sb.compile(_dense)
    compiled(*arrays)
    sb.release_memory()
    before = torch.cuda.mem_get_info()[0]
    result = compiled(*arrays)
    sb.synchronize()
    taken = before - torch.cuda.mem_get_info()[0]
    return {"name": case.name, "result": result.size * result.dtype.itemsize / 1e6, "taken": taken / 1e6}
