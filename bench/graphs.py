"""Compiled against eager execution, on random programs."""

import functools
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import samebits as sb
from bench.libraries import Samebits
from bench.machine import Job
from bench.measure import attempt, size_in_bytes
from bench.random_graphs import random_graph
from bench.report import Row

if TYPE_CHECKING:
    from bench.modes import Run

TARGETS = {"x time": 1.2, "x memory": 1.5}
LISTED = 10
# A graph that seems to miss its target gets the later numbers of rounds too, since noise only adds time.
ROUNDS = (2, 6, 24)
CLEAR_REFS = Path("/proc/self/clear_refs")


def _microseconds(job: Job, device: str) -> float:
    if device != "cpu" or sb.thread_count() > 1:
        return job.wall_microseconds()
    start = time.thread_time()  # which other processes do not disturb
    job.run()
    return (time.thread_time() - start) * 1e6


def peak_bytes(call: Callable[[], Any]) -> int:
    """How far a call raises the resident memory of this process, on Linux."""

    def resident(field: str) -> int:
        return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    sb.release_memory()
    CLEAR_REFS.write_text("5")  # resets the peak
    before = resident("VmRSS")
    call()
    return resident("VmHWM") - before


def _have_same_bits(a: sb.Array, b: sb.Array) -> bool:
    x, y = (np.asarray(each.to_device("cpu")) for each in (a, b))
    return bool(np.all((x.view(np.uint32) == y.view(np.uint32)) | (np.isnan(x) & np.isnan(y))))


def measure(seed: int, device: str) -> Row:
    graph = random_graph(seed, device)
    compiled = sb.compile(graph.function)
    wait = Samebits(device).wait
    jobs = {
        "compiled": Job(functools.partial(compiled, *graph.inputs), wait),
        "eager": Job(functools.partial(graph.function, *graph.inputs), wait),
    }
    is_same = all(map(_have_same_bits, *(job.call() for job in jobs.values())))
    row: Row = {"name": f"seed {seed}", "bits": "same" if is_same else "DIFFER", "source": graph.source}
    row["kernels"] = compiled.kernel_count(*graph.inputs)
    for rounds in ROUNDS:
        for _ in range(rounds):
            for name, job in jobs.items():
                row[name] = min(row.get(name, float("inf")), _microseconds(job, device))
        row["x time"] = row["compiled"] / row["eager"]
        if row["x time"] <= 1:
            break
    if device == "cpu" and CLEAR_REFS.exists():
        ours, eager = (size_in_bytes(graph.inputs) + peak_bytes(job.call) for job in jobs.values())
        row["x memory"] = ours / eager
    return row


def graphs(run: "Run") -> None:
    """Compiled over eager, in time and peak memory, on seeded random graphs. Lists the worst."""
    rows = [attempt(f"seed {seed}", functools.partial(measure, seed, run.device)) for seed in run.seeds]
    run.has_failed |= any(row is None or row["bits"] != "same" for row in rows)
    rows = [row for row in rows if row is not None]

    title = f"The worst of {len(rows)} graphs: least microseconds, and peak resident memory with the inputs."
    table = run.table("graphs", title, ["compiled", "eager", *TARGETS, "kernels", "bits"])
    columns = [column for column in TARGETS if rows and column in rows[0]]
    listed = [row for row in rows if row["bits"] != "same"]
    for column in columns:
        worst = sorted(rows, key=lambda row: -row[column])[:LISTED]
        listed += [row for row in worst if row not in listed]
    for row in listed:
        table.add(row)
    table.add({"name": "median of all", **{c: statistics.median(row[c] for row in rows) for c in columns}})
    table.add(
        {"name": "graphs over the target", **{c: sum(row[c] > TARGETS[c] for row in rows) for c in columns}}
    )
