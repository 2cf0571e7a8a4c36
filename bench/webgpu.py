"""The workloads on WebGPU, beside the same GPU's own backend."""

from __future__ import annotations

import functools
import statistics
from typing import TYPE_CHECKING

import numpy as np

import samebits as sb
from bench.libraries import Samebits
from bench.measure import as_tuple, warmed
from bench.report import Row
from bench.workloads import Workload

if TYPE_CHECKING:
    from bench.modes import Run

CALLS = 200


def _bits(array: sb.Array) -> bytes:
    return np.asarray(array).tobytes()


def _measure(run: Run, workload: Workload) -> Row:
    inputs = run.machine.inputs(workload)
    jobs = {
        device: warmed(Samebits(device), workload, [array.to_device(device) for array in inputs])
        for device in (run.device, "webgpu")
    }
    own, portable = (as_tuple(job.call()) for job in jobs.values())
    matches = all(_bits(a) == _bits(b) for a, b in zip(own, portable, strict=True))
    row: Row = {"name": workload.name, "bits": "same" if matches else "DIFFER"}
    for device, job in jobs.items():
        row[device] = statistics.median(job.wall_microseconds(CALLS) for _ in range(run.rounds))
    return row | {"ratio": row["webgpu"] / row[run.device]}


def webgpu(run: Run) -> None:
    """The workloads on WebGPU, over their time on the device itself."""
    title = f"Microseconds: wall time of {CALLS} queued calls, median of {run.rounds}."
    table = run.table("webgpu", title, [run.device, "webgpu", "ratio", "bits"])
    for workload in run.workloads():
        run.add(table, workload.name, functools.partial(_measure, run, workload))
    table.add_summary("geometric mean", ["ratio"])
