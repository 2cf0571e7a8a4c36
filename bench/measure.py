"""Times one workload in every library, in turns, and checks samebits' result."""

import functools
import statistics
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import samebits as sb
from bench.libraries import SAMEBITS_PRIMITIVES, Library
from bench.machine import Job, Machine
from bench.report import Row
from bench.workloads import Workload

SAMPLED_ROWS = 4


def attempt(what: str, work: Callable[[], Any]) -> Any:
    """The result, or None after printing why there is none. One failure must not cost the whole run."""
    try:
        return work()
    except Exception as error:
        print(f"  {what}: {type(error).__name__}: {str(error)[:600]}", file=sys.stderr, flush=True)
        return None


def as_tuple(result: Any) -> tuple[sb.Array, ...]:
    return result if isinstance(result, tuple) else (result,)


def size_in_bytes(arrays: Sequence[sb.Array]) -> int:
    return sum(array.size * array.dtype.itemsize for array in arrays)


def warmed(library: Library, workload: Workload, inputs: Sequence[sb.Array]) -> Job:
    job = Job(functools.partial(library.compile(workload.graph), *map(library.adopt, inputs)), library.wait)
    job.run(2)
    return job


def alternate(
    machine: Machine, jobs: dict[str, Job], rounds: int, calls: int | None = None
) -> dict[str, float]:
    """The median microseconds of each job that does not fail."""
    samples: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name in list(samples):
            if (sample := attempt(name, functools.partial(machine.sample, jobs[name], calls))) is None:
                del samples[name]
            else:
                samples[name].append(sample)
    return {name: statistics.median(times) for name, times in samples.items()}


def _sample(array: sb.Array, axis: int | None) -> sb.Array:
    """A few rows, spread out and including the last, on the reference interpreter."""
    if axis is not None:
        last = array.shape[axis] - 1
        step = max(last // (SAMPLED_ROWS - 1), 1)
        array = array[(slice(None),) * axis + (slice(last % step, None, step),)]
    return array.to_device("reference")


def matches_reference(workload: Workload, inputs: Sequence[sb.Array], outputs: Sequence[sb.Array]) -> bool:
    """A row has the same bits in any batch, so the interpreter need only run some."""
    sampled = [_sample(array, spec.batch_axis) for array, spec in zip(inputs, workload.inputs, strict=True)]
    expected = as_tuple(workload.graph(SAMEBITS_PRIMITIVES, *sampled))
    return all(
        np.asarray(_sample(got, 0)).tobytes() == np.asarray(wanted).tobytes()
        for got, wanted in zip(outputs, expected, strict=True)
    )


class Comparison:
    """samebits, which comes first among the libraries, against the others and against a copy."""

    def __init__(self, machine: Machine, libraries: Sequence[Library], copy_size: int, rounds: int) -> None:
        self._machine, self._libraries, self._rounds = machine, libraries, rounds
        self._copy, self._copy_size = machine.copy(copy_size), copy_size

    def __call__(self, workload: Workload) -> Row:
        inputs = self._machine.inputs(workload)
        jobs = {"copy": self._copy}
        for library in self._libraries:
            job = attempt(
                f"{workload.name}, {library.name}", functools.partial(warmed, library, workload, inputs)
            )
            if job is not None:
                jobs[library.name] = job
        ours, *others = (library.name for library in self._libraries)
        if ours not in jobs:
            return {"name": workload.name, "bits": "FAILED"}

        outputs = as_tuple(jobs[ours].call())
        moved = size_in_bytes([*inputs, *outputs])
        matches = attempt(f"{workload.name}, check", lambda: matches_reference(workload, inputs, outputs))
        outputs = ()

        times = alternate(self._machine, jobs, self._rounds)
        row: Row = {"name": workload.name, "bits": {True: "same", False: "DIFFER", None: "FAILED"}[matches]}
        row["kernels"] = self._libraries[0].compile(workload.graph).kernel_count(*inputs)
        if "copy" in times:
            row["floor"] = times.pop("copy") * moved / (2 * self._copy_size)
        row.update(times)
        if ours in times and "floor" in row:
            row["x floor"] = times[ours] / row["floor"]
        if ours in times and (peers := [times[name] for name in others if name in times]):
            row["x best"] = times[ours] / min(peers)
        return row
