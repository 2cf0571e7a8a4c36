"""The measurements that `./dev bench MODE` can make."""

import dataclasses
import functools
import multiprocessing
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import samebits as sb
from bench.attention import attention
from bench.cliffs import cliffs
from bench.graphs import graphs
from bench.libraries import Library, Samebits
from bench.machine import Cpu, Cuda, Job, Machine
from bench.measure import Comparison, alternate, as_tuple, attempt, size_in_bytes, warmed
from bench.products import products
from bench.report import Row, Table
from bench.sampling import sampling
from bench.webgpu import webgpu
from bench.workloads import DEFAULT_ROWS, Input, Workload, all_workloads, where_less

SWEPT_LENGTHS = (7, 33, 127, 512, 1001, 4097, 32001, 151936, 1_000_000)
SHORT_LENGTHS = (2, 7, 12, 16, 33, 64, 80, 127, 128, 300)
SWEPT_COUNTS = (1, 2, 7, 33, 255, 1024)


@dataclasses.dataclass
class Run:
    device: str
    machine: Machine
    peers: list[Library]
    rows: int
    rounds: int
    only: Sequence[str]
    folder: Path
    seeds: range = range(1000)
    has_failed: bool = False

    @property
    def libraries(self) -> list[Library]:
        return [Samebits(self.device), *self.peers]

    def workloads(
        self, rows: int | None = None, columns: int = 4096, default: Sequence[str] = ()
    ) -> list[Workload]:
        names = self.only or default
        return [w for w in all_workloads(rows or self.rows, columns) if not names or w.name in names]

    def table(self, mode: str, title: str, columns: Sequence[str]) -> Table:
        facts = {
            "hardware": sb.Device(self.device).description,
            "threads": sb.thread_count(),
            "versions": {library.name: library.version for library in self.libraries},
        }
        return Table(title, columns, self.folder / f"{self.device}-{mode}.json", facts)

    def add(self, table: Table, name: str, measure: Callable[[], Row]) -> None:
        row = attempt(name, measure) or {"name": name, "bits": "FAILED"}
        self.has_failed |= row.get("bits", "same") != "same"
        table.add(row)

    def compare(self, mode: str, workloads: Sequence[Workload], libraries: Sequence[Library]) -> None:
        names = [library.name for library in libraries]
        title = f"Microseconds: {self.machine.method}, median of {self.rounds}. Ratios are for {names[0]}."
        table = self.table(mode, title, ["floor", *names, "x floor", "x best", "kernels", "bits"])
        # A copy too large for any cache, whatever the size of the workloads.
        comparison = Comparison(self.machine, libraries, DEFAULT_ROWS[self.device] * 4096 * 4, self.rounds)
        for workload in workloads:
            self.add(table, workload.name, functools.partial(comparison, workload))
        table.add_summary("geometric mean", ["x floor", "x best"])
        attempt("chart", lambda: table.draw(names))


def _at_constant_size(run: Run, lengths: Sequence[int]) -> list[tuple[int, int]]:
    return [(max(run.rows * 4096 // length, 1), length) for length in lengths]


def _at_shapes(run: Run, shapes: Sequence[tuple[int, int]]) -> list[Workload]:
    return [
        dataclasses.replace(workload, name=f"{workload.name} {count}x{length}")
        for count, length in shapes
        for workload in run.workloads(count, length, default=["softmax"])
    ]


def throughput(run: Run) -> None:
    """The workloads, beside the floor and the peers."""
    run.compare("throughput", run.workloads(), run.libraries)


def shapeless(run: Run) -> None:
    """Shapeless kernels against those specialised to one shape: the workloads, then short rows."""
    libraries = [Samebits(run.device, shapeless=True), Samebits(run.device)]
    run.compare("shapeless", run.workloads(), libraries)
    run.compare("shapeless-short-rows", _at_shapes(run, _at_constant_size(run, SHORT_LENGTHS)), libraries)


def sweep(run: Run) -> None:
    """Row lengths from 7 to 1,000,000 at a constant size, then row counts from 1 up."""
    shapes = _at_constant_size(run, SWEPT_LENGTHS) + [(count, 4096) for count in SWEPT_COUNTS]
    run.compare("sweep", _at_shapes(run, shapes), run.libraries)


def cast(run: Run) -> None:
    """Narrowing casts over a float32 copy, for which 0.75 is the limit."""
    source = Input("float32", (run.rows, 4096))
    inputs = run.machine.inputs(Workload("source", where_less, (source,)))
    jobs = {"float32 copy": run.machine.copy(size_in_bytes(inputs))}
    for dtype in ("float16", "bfloat16"):
        workload = Workload(dtype, lambda xp, x, dtype=dtype: xp.cast(x, dtype), (source,))
        jobs[dtype] = warmed(Samebits(run.device), workload, inputs)
    calls = 200 if run.device == "cuda" else 10
    title = f"Microseconds: {run.machine.method}, median of 11 alternating samples of {calls} calls."
    table = run.table("cast", title, ["time", "over copy"])
    times = alternate(run.machine, jobs, 11, calls)
    for name, microseconds in times.items():
        table.add(
            {"name": name, "time": microseconds, "over copy": f"{microseconds / times['float32 copy']:.3f}"}
        )


def _host_microseconds(job: Job, calls: int = 200) -> float:
    call = job.call
    start = time.perf_counter()
    for _ in range(calls):
        result = call()
    elapsed = time.perf_counter() - start
    job.wait(result)
    return elapsed * 1e6 / calls


def overhead(run: Run) -> None:
    """The host's time for one cached call on 256 elements, from Python and from C++."""
    workload = Workload("where_less", where_less, (Input("float32", (256,)),) * 2)
    inputs = run.machine.inputs(workload)
    table = run.table("overhead", "Microseconds of host time for a call, median of 51 samples.", ["time"])

    def from_python(library: Library) -> Row:
        job = warmed(library, workload, inputs)
        return {"name": library.name, "time": statistics.median(_host_microseconds(job) for _ in range(51))}

    for library in run.libraries:
        run.add(table, library.name, functools.partial(from_python, library))
    program = Path(sb.__file__).parents[2] / "bench" / "call_overhead"
    if program.exists():
        name = "samebits from C++"
        run.add(
            table, name, lambda: {"name": name, "time": float(subprocess.check_output([program, run.device]))}
        )


def _in_fresh_process(function: Callable[..., Any], *args: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *args).result()


def _warm_library(device: str) -> tuple[Machine, Library]:
    machine, library = Cuda() if device == "cuda" else Cpu(), Samebits(device)
    other = Workload("other", lambda xp, x: x * x - 1, (Input("float32", (1 << 20,)),))
    warmed(library, other, machine.inputs(other))
    return machine, library


def _first_call_milliseconds(device: str, workloads: Sequence[Workload], cache: str) -> dict[str, float]:
    os.environ["SAMEBITS_CACHE_DIR"] = cache
    os.environ["CUDA_CACHE_DISABLE"] = "1"  # NVRTC has a cache of its own
    machine, library = _warm_library(device)
    times: dict[str, float] = {}
    for workload in workloads:
        inputs = machine.inputs(workload)
        # Leaves memory for the outputs in the pool, so that page faults are not counted as compiling.
        spare = [array.copy() for array in inputs] + [inputs[0].astype(t) for t in (sb.bfloat16, sb.uint8)]
        library.wait(spare)
        del spare
        function = library.compile(workload.graph)
        job = Job(functools.partial(function, *inputs), library.wait)
        milliseconds = (job.wall_microseconds() - job.wall_microseconds()) / 1000
        # A workload that found another's kernel in memory is left for the next process.
        if not times or function.stats().compiles + function.stats().disk_hits > 0:
            times[workload.name] = milliseconds
    return times


def latency(run: Run) -> None:
    """The first call, with nothing cached and from the disk cache."""
    table = run.table(
        "latency", "Milliseconds that the first call takes more than the second.", ["cold", "disk"]
    )
    cold: dict[str, float] = {}
    disk: dict[str, float] = {}
    while left := [workload for workload in run.workloads() if workload.name not in cold]:
        with tempfile.TemporaryDirectory() as cache:
            for times in (cold, disk):
                times.update(_in_fresh_process(_first_call_milliseconds, run.device, left, cache))
    for workload in run.workloads():
        table.add({"name": workload.name, "cold": cold[workload.name], "disk": disk[workload.name]})
    table.add_summary("median", ["cold", "disk"], statistics.median)


def _kilobytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _megabytes_beyond_outputs(workload: Workload) -> float:
    machine, library = _warm_library("cpu")
    inputs = machine.inputs(workload)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _kilobytes("VmRSS")
    outputs = as_tuple(library.compile(workload.graph)(*inputs))
    return (_kilobytes("VmHWM") - before) / 1024 - size_in_bytes(outputs) / 2**20


def scaling(run: Run) -> None:
    """Ten times the data, and on Linux CPUs the memory that a call needs besides its outputs."""
    title = (
        "Microseconds for a tenth of the rows and for all; peak resident megabytes, the compiler's included."
    )
    table = run.table("scaling", title, ["tenth", "all", "x time", "x data", "extra MB"])

    def measure(small: Workload, large: Workload) -> Row:
        inputs = {"tenth": run.machine.inputs(small), "all": run.machine.inputs(large)}
        jobs = {name: warmed(Samebits(run.device), large, arrays) for name, arrays in inputs.items()}
        row: Row = {"name": large.name, **alternate(run.machine, jobs, run.rounds)}
        row["x time"] = row["all"] / row["tenth"]
        row["x data"] = size_in_bytes(inputs["all"]) / size_in_bytes(inputs["tenth"])
        if run.device == "cpu" and Path("/proc/self/clear_refs").exists():
            row["extra MB"] = _in_fresh_process(_megabytes_beyond_outputs, large)
        return row

    for small, large in zip(run.workloads(max(run.rows // 10, 1)), run.workloads(), strict=True):
        if small != large:
            run.add(table, large.name, functools.partial(measure, small, large))


MODES = {
    mode.__name__: mode
    for mode in (
        throughput,
        overhead,
        latency,
        shapeless,
        cast,
        scaling,
        sweep,
        sampling,
        products,
        attention,
        cliffs,
        graphs,
        webgpu,
    )
}
