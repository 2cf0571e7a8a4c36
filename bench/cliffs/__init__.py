"""Ordinary programs at the corners of fusion and of the schedules."""

import functools
from typing import TYPE_CHECKING

from bench.cliffs import fusion, sorting, strides
from bench.cliffs.cliff import Cliff
from bench.measure import alternate
from bench.report import Row

if TYPE_CHECKING:
    from bench.modes import Run

CLIFFS = [*fusion.CLIFFS, *sorting.CLIFFS, *strides.CLIFFS]


def _time(run: "Run", cliff: Cliff) -> Row:
    jobs = dict(zip(("samebits", "peer"), cliff.jobs(run), strict=True))
    for job in jobs.values():
        job.run(2)
    times = alternate(run.machine, jobs, run.rounds)
    return {"name": cliff.name, **times, "x peer": times["samebits"] / times["peer"], "against": cliff.peer}


def cliffs(run: "Run") -> None:
    """Recomputation, sorting, long sums and strides, against eager execution or another library."""
    title = f"Microseconds: {run.machine.method}, median of {run.rounds}."
    table = run.table("cliffs", title, ["samebits", "peer", "x peer", "against"])
    for cliff in CLIFFS:
        if run.device in cliff.devices and (not run.only or cliff.name in run.only):
            run.add(table, cliff.name, functools.partial(_time, run, cliff))
