"""The benchmark's command line."""

import argparse
import functools
import os
import sys
import traceback
from pathlib import Path

from bench.cliffs import CLIFFS
from bench.libraries import PEERS
from bench.machine import Cpu, Cuda, CudaByWallClock, Machine
from bench.measure import attempt
from bench.modes import MODES, Run
from bench.products import NAMES
from bench.workloads import DEFAULT_ROWS, all_workloads

# Without these, page faults on fresh outputs make the peers look up to ten times slower than their kernels.
ALLOCATOR_SETTINGS = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "17179869184",
    "MALLOC_ARENA_MAX": "1",
    # Otherwise NumPy's threads spin on through the next library's turn.
    "OPENBLAS_THREAD_TIMEOUT": "20",
}


def parse_arguments() -> argparse.Namespace:
    def names(text: str) -> list[str]:
        return [] if text == "none" else text.split(",")

    def seeds(text: str) -> range:
        return range(*map(int, text.split(":")))

    parser = argparse.ArgumentParser(
        prog="./dev bench",
        epilog="modes:\n" + "\n".join(f"  {name:<11} {mode.__doc__}" for name, mode in MODES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("modes", nargs="*", default=["throughput"], metavar="MODE")
    parser.add_argument("--device", choices=DEFAULT_ROWS, default="cpu")
    parser.add_argument("--only", type=names, default=[], metavar="A,B", help="workloads (default: all)")
    parser.add_argument("--peers", type=names, default=list(PEERS), metavar="torch,jax,mlx|none")
    parser.add_argument("--rows", type=int, help=f"the size of the workloads (default: {DEFAULT_ROWS})")
    parser.add_argument("--rounds", type=int, help="samples of each time (default: 7 on the CPU, 3 on CUDA)")
    parser.add_argument(
        "--seeds", type=seeds, default=Run.seeds, metavar="[FIRST:]END", help="of the graphs (default: 1000)"
    )
    parser.add_argument("--wall-clock", action="store_true", help="on CUDA, where CUPTI is not available")
    parser.add_argument(
        "--out", type=Path, default=Path("build/bench"), help="the folder for JSON and charts"
    )
    arguments = parser.parse_args()
    workloads = [each.name for each in all_workloads(1)] + [*NAMES] + [cliff.name for cliff in CLIFFS]
    for given, known in ((arguments.modes, MODES), (arguments.only, workloads), (arguments.peers, PEERS)):
        if unknown := set(given) - set(known):
            parser.error(f"{', '.join(unknown)}: choose from {', '.join(known)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    device = arguments.device
    if device == "cpu" and not ALLOCATOR_SETTINGS.keys() <= os.environ.keys():
        os.execve(sys.executable, sys.orig_argv, ALLOCATOR_SETTINGS | os.environ)  # glibc reads them at start

    machine: Machine = Cpu() if device == "cpu" else CudaByWallClock() if arguments.wall_clock else Cuda()
    peers = [
        attempt(f"{name} is left out", functools.partial(PEERS[name], device)) for name in arguments.peers
    ]
    arguments.out.mkdir(parents=True, exist_ok=True)
    run = Run(
        device=device,
        machine=machine,
        peers=[peer for peer in peers if peer is not None],
        rows=arguments.rows or DEFAULT_ROWS[device],
        rounds=arguments.rounds or machine.rounds,
        only=arguments.only,
        folder=arguments.out,
        seeds=arguments.seeds,
    )
    for mode in arguments.modes:
        try:
            MODES[mode](run)
        except Exception:
            traceback.print_exc()
            run.has_failed = True
    print(f"\nJSON and charts are in {arguments.out}")
    return int(run.has_failed)


if __name__ == "__main__":
    sys.exit(main())
