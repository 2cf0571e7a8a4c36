"""Running sums of long rows, and loads and stores with small strides."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

import samebits as sb
from bench.cliffs.cliff import Cliff
from bench.libraries import Samebits, Torch
from bench.machine import Job
from bench.workloads import Input

if TYPE_CHECKING:
    from bench.modes import Run

Jobs = tuple[Job, Job]


def _running_sum(run: "Run", *, rows: int, numpy: bool = False) -> Jobs:
    x = run.machine.normal(Input("float32", (rows, 2**25 // rows)), 0)
    ours = Job(lambda: sb.cumulative_sum(x, axis=-1), Samebits(run.device).wait)
    if numpy:
        return ours, Job(functools.partial(np.cumsum, np.asarray(x), -1), lambda _: None)
    torch = Torch(run.device)
    # PyTorch has a faster kernel for a vector than for a matrix of one row.
    return ours, Job(functools.partial(torch.adopt(x).squeeze(0).cumsum, -1), torch.wait)


def _turned(stack: Callable[..., Any], x: Any, cos: Any, sin: Any) -> Any:
    a, b = x[..., ::2], x[..., 1::2]
    return stack([a * cos - b * sin, b * cos + a * sin], axis=-1).reshape(x.shape)


def _rope(run: "Run", *, tables: str, is_builtin: bool = False) -> Jobs:
    """RoPE on neighbouring pairs in bfloat16. With float32 tables it works in float32, and casts back."""
    import torch

    heads, tokens, size = (128 if run.device == "cuda" else 32), 2048, 128
    specs = [Input("bfloat16", (heads, tokens, size)), *[Input(tables, (tokens, size // 2))] * 2]
    inputs = [run.machine.normal(spec, seed) for seed, spec in enumerate(specs)]
    peer = Torch(run.device)
    theirs = peer.compile(lambda _, x, cos, sin: _turned(torch.stack, x, cos, sin).to(x.dtype))
    ours = sb.compile(
        lambda x, cos, sin: (
            sb.rope(x, 0, interleaved=True) if is_builtin else _turned(sb.stack, x, cos, sin).astype(x.dtype)
        )
    )
    return (
        Job(functools.partial(ours, *inputs), Samebits(run.device).wait),
        Job(functools.partial(theirs, *map(peer.adopt, inputs)), peer.wait),
    )


CLIFFS = [
    Cliff("running-sum", "torch.cumsum", functools.partial(_running_sum, rows=1)),
    Cliff("running-sums-8", "torch.cumsum", functools.partial(_running_sum, rows=8)),
    Cliff("running-sum-numpy", "numpy.cumsum", functools.partial(_running_sum, rows=1, numpy=True), ("cpu",)),
    Cliff("rope-pairs", "torch.compile", functools.partial(_rope, tables="bfloat16")),
    Cliff("rope-pairs-float32", "torch.compile", functools.partial(_rope, tables="float32")),
    Cliff("rope-interleaved", "torch.compile", functools.partial(_rope, tables="float32", is_builtin=True)),
]
