"""Programs in which fusing everything would repeat work, or read memory in a bad order."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

import samebits as sb
from bench.cliffs.cliff import Cliff
from bench.libraries import Samebits
from bench.machine import Job
from bench.random_graphs import costly
from bench.workloads import Input

if TYPE_CHECKING:
    from bench.modes import Run

Inputs = Callable[["Run"], list[sb.Array]]


def _floats(*shapes: tuple[int, ...]) -> Inputs:
    return lambda run: [run.machine.normal(Input("float32", shape), i) for i, shape in enumerate(shapes)]


def _job(run: "Run", function: Callable[..., Any], *inputs: sb.Array) -> Job:
    return Job(functools.partial(function, *inputs), Samebits(run.device).wait)


def _against_eager(name: str, function: Callable[..., Any], inputs: Inputs, shapeless: bool = False) -> Cliff:
    def jobs(run: "Run") -> tuple[Job, Job]:
        arrays = inputs(run)
        return _job(run, sb.compile(function, shapeless=shapeless), *arrays), _job(run, function, *arrays)

    return Cliff(name, "eager", jobs)


def _table_and_indices(run: "Run") -> list[sb.Array]:
    indices = np.random.default_rng(0).integers(0, 100, 4_000_000, np.int32)
    return [*_floats((100,))(run), sb.asarray(indices, device=run.device)]


def _scaled_weights(rows: int) -> Inputs:
    def inputs(run: "Run") -> list[sb.Array]:
        x, weights, scales = _floats((rows, 4096), (4096, 4096), (4096, 1))(run)
        return [x, (weights * 16).astype(sb.int8), scales.astype(sb.float16)]

    return inputs


def _plus_row(row: sb.Array, matrix: sb.Array) -> sb.Array:
    return costly(row) + matrix


def _look_up(table: sb.Array, indices: sb.Array) -> sb.Array:
    return costly(table)[indices]


def _plus_positions(x: sb.Array, angles: sb.Array) -> sb.Array:
    return x + sb.concat([sb.sin(angles), sb.cos(angles)], axis=-1)


def _transposed_max(a: sb.Array) -> sb.Array:
    return sb.max(a.T)


def _running_sums(x: sb.Array) -> sb.Array:
    total = x
    for i in range(100):
        total = total + sb.cumulative_sum(x * (i + 2), axis=-1)
    return total


def _scaled_product(x: sb.Array, weights: sb.Array, scales: sb.Array) -> sb.Array:
    return x @ (weights * scales).mT


def _max_against_numpy(run: "Run") -> tuple[Job, Job]:
    (a,) = _floats((2048, 2048))(run)
    return _job(run, sb.compile(_transposed_max), a), Job(np.asarray(a).T.max, lambda _: None)


def _two_rows_against_one(run: "Run") -> tuple[Job, Job]:
    x, *weights = _scaled_weights(2)(run)
    product = sb.compile(_scaled_product)
    return _job(run, product, x, *weights), _job(run, product, x[:1], *weights)


CLIFFS = [
    _against_eager("costly_row", _plus_row, _floats((2000,), (2000, 2000))),
    _against_eager("costly_row_shapeless", _plus_row, _floats((2000,), (2000, 2000)), shapeless=True),
    _against_eager("costly_column", _plus_row, _floats((40_000, 1), (40_000, 100))),
    _against_eager("costly_table", _look_up, _table_and_indices),
    _against_eager("costly_table_shapeless", _look_up, _table_and_indices, shapeless=True),
    _against_eager("concat_of_sines", _plus_positions, _floats((32, 256, 512), (256, 256))),
    _against_eager("transposed_max", _transposed_max, _floats((2048, 2048))),
    Cliff("transposed_max_numpy", "NumPy", _max_against_numpy, devices=("cpu",)),
    _against_eager("running_sums", _running_sums, _floats((2048, 1024))),
    _against_eager("scaled_weights", _scaled_product, _scaled_weights(2)),
    Cliff("scaled_weights_two_rows", "one row", _two_rows_against_one),
]
