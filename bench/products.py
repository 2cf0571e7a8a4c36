"""Matrix products: quantised ones against the time to read their weights, and `matmul` against the BLAS."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import samebits as sb
from bench.machine import Job
from bench.measure import alternate
from bench.report import Row
from bench.workloads import Input

if TYPE_CHECKING:
    from bench.modes import Run

WEIGHT_SHAPES = ((14336, 4096), (4096, 14336))
# For each GGUF format: the weights and bytes of a block, and the top bytes of its scales.
GGUF_BLOCKS = {
    "Q8_0": (32, 34, [1]),
    "Q4_0": (32, 18, [1]),
    "Q4_K": (256, 144, [1, 3]),
    "Q6_K": (256, 210, [209]),
}
FORMATS = (*GGUF_BLOCKS, "int8_256")
NAMES = (*FORMATS, "float32", "bfloat16")
QUANTISED_ROWS = (1, 16, 512)
# (dtype, the counts of rows, the shapes of the weights)
MATMULS: dict[str, list[tuple[str, Sequence[int], Sequence[tuple[int, int]]]]] = {
    "cuda": [("float32", (1, 8, 64, 512), WEIGHT_SHAPES), ("bfloat16", (1, 8, 512), WEIGHT_SHAPES)],
    "cpu": [("float32", (1, 8, 64, 512), [(2048, 2048)]), ("float32", (67, 509), [(2051, 1999)])],
}
# Weights are used in turn from a set of at least this many bytes, so that no cache holds them.
ROTATED_BYTES = 256 << 20
CHECKED = 4


def products(run: Run) -> None:
    """quantised products and matmul; --only takes formats and dtypes"""
    wanted = [name for name in NAMES if not run.only or name in run.only]
    title = f"Microseconds: {run.machine.method}, median of {run.rounds}."

    columns = ["read", "1 row", "x read", "16 rows", "x 1 row", "512 rows", "TOPS", "x float32", "bits"]
    table = run.table("quantised", f"{title} Rounding the activations is included.", columns)
    for name, shape in itertools.product([name for name in wanted if name in FORMATS], WEIGHT_SHAPES):
        label = f"{name} {shape[0]}x{shape[1]}"
        run.add(table, label, functools.partial(_quantised, run, label, name, shape))

    columns = ["samebits", "numpy", "torch", "x best", "bits"]
    table = run.table("matmul", f"{title} Each is M x N x K, with the weights as `w.mT` and as `w`.", columns)
    for dtype, counts, shapes in MATMULS[run.device]:
        for (n, k), is_transposed, rows in itertools.product(shapes, (True, False), counts):
            label = f"{dtype.replace('loat', '')} {rows}x{n}x{k} {'w.mT' if is_transposed else 'w'}"
            if dtype in wanted:
                measure = functools.partial(_matmul, run, label, dtype, (rows, n, k), is_transposed)
                run.add(table, label, measure)


def _in_turn(function: Callable[[Any], Any], weights: Sequence[Any], wait: Callable[[Any], None]) -> Job:
    turns = itertools.cycle(weights)
    job = Job(lambda: function(next(turns)), wait, is_queued=True)
    job.run(2)
    return job


def _copies(size: int) -> int:
    return math.ceil(ROTATED_BYTES / size)


def _same_bits(got: sb.Array, wanted: sb.Array) -> bool:
    return np.asarray(got).tobytes() == np.asarray(wanted).tobytes()


def _weights(run: Run, name: str, shape: tuple[int, int]) -> Callable[[int, str], sb.Quantized]:
    """What makes the first rows of one seeded matrix on a device."""
    if name not in GGUF_BLOCKS:
        floats = run.machine.normal(Input("float32", shape), 1)
        return lambda rows, device: sb.quantize(floats[:rows].to_device(device), name)
    length, size, scale_bytes = GGUF_BLOCKS[name]
    blocks = np.random.default_rng(0).integers(0, 256, (shape[0], shape[1] // length, size), np.uint8)
    blocks[..., scale_bytes] &= 0xAF  # keeps each scale small and finite
    return lambda rows, device: sb.Quantized.from_gguf(blocks[:rows].reshape(rows, -1), name, device=device)


def _quantised(run: Run, label: str, name: str, shape: tuple[int, int]) -> Row:
    n, k = shape
    make = _weights(run, name, shape)
    weights = [make(n, run.device)]
    size = weights[0].nbytes
    weights += [make(n, run.device) for _ in range(_copies(size) - 1)]
    x = run.machine.normal(Input("float32", (max(QUANTISED_ROWS), k)), 0)
    product = sb.compile(sb.quantized_matmul)
    jobs = {
        str(rows): _in_turn(functools.partial(product, x[:rows]), weights, sb.synchronize)
        for rows in QUANTISED_ROWS
    }
    floats = run.machine.normal(Input("float32", shape), 1)
    jobs["float32"] = _in_turn(sb.compile(lambda w: x @ w.mT), [floats], sb.synchronize)
    # A GPU reads at the rate of a copy's reads and writes together. A CPU is timed on a plain maximum.
    if run.device == "cpu":
        words = [sb.full(size // 4, i, dtype=sb.int32).reshape(n, -1) for i in range(len(weights))]
        jobs["read"] = _in_turn(sb.compile(lambda w: sb.max(w, axis=1)), words, sb.synchronize)
    else:
        jobs["read"] = run.machine.copy(2 * ROTATED_BYTES)
    times = alternate(run.machine, jobs, run.rounds)
    read = times["read"] * (1 if run.device == "cpu" else size / (4 * ROTATED_BYTES))

    wanted = sb.quantized_matmul(x[:CHECKED].to_device("reference"), make(CHECKED, "reference"))
    is_same = all(
        _same_bits(product(x[:rows], weights[0])[:CHECKED, :CHECKED], wanted[:rows])
        for rows in QUANTISED_ROWS
    )
    return {
        "name": label,
        "read": read,
        "1 row": times["1"],
        "x read": times["1"] / read,
        "16 rows": times["16"],
        "x 1 row": times["16"] / times["1"],
        "512 rows": times["512"],
        "TOPS": 2 * 512 * n * k / times["512"] / 1e6,
        "x float32": times["float32"] / times["512"],
        "bits": "same" if is_same else "DIFFER",
    }


def _matmul(run: Run, label: str, dtype: str, sizes: tuple[int, int, int], is_transposed: bool) -> Row:
    m, n, k = sizes
    x = run.machine.normal(Input(dtype, (m, k)), 0)
    weights = [run.machine.normal(Input(dtype, (n, k) if is_transposed else (k, n)), 1)]
    if run.device != "cpu":
        weights += [weights[0].copy() for _ in range(_copies(n * k * x.dtype.itemsize) - 1)]
    sb.synchronize()

    def product(x: Any, w: Any) -> Any:
        return x @ (w.mT if is_transposed else w)

    compiled = sb.compile(product)
    jobs = {"samebits": _in_turn(functools.partial(compiled, x), weights, sb.synchronize)}
    if run.device == "cpu":
        arrays = [np.asarray(w) for w in weights]
        jobs["numpy"] = _in_turn(functools.partial(product, np.asarray(x)), arrays, lambda _: None)
    # PyTorch leaves TF32 off unless it is asked.
    for peer in (peer for peer in run.peers if peer.name == "torch"):
        tensors = [peer.adopt(w) for w in weights]
        jobs["torch"] = _in_turn(functools.partial(product, peer.adopt(x)), tensors, peer.wait)
    row: Row = {"name": label, **alternate(run.machine, jobs, run.rounds)}
    if peers := [row[name] for name in ("numpy", "torch") if name in row]:
        row["x best"] = row["samebits"] / min(peers)

    last = weights[0][-CHECKED:] if is_transposed else weights[0][:, -CHECKED:]
    wanted = product(x[-CHECKED:].to_device("reference"), last.to_device("reference"))
    row["bits"] = "same" if _same_bits(compiled(x, weights[0])[-CHECKED:, -CHECKED:], wanted) else "DIFFER"
    return row
