"""The torch.compile backend beside eager and Inductor: compile time, run time and differing elements."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch

import samebits as sb
from bench.__main__ import ALLOCATOR_SETTINGS
from samebits.torch import Backend

Case = tuple[Callable[..., Any], list[Any]]


def normal(device: str, dtype: Any, *shapes: tuple[int, ...]) -> list[Any]:
    return [(2 * torch.randn(shape, device=device)).to(dtype) for shape in shapes]


def rope(device: str, rows: int) -> Case:
    def function(x: Any, c: Any, s: Any) -> Any:
        a, b = x.chunk(2, -1)
        return torch.cat([a * c - b * s, b * c + a * s], -1)

    return function, normal(device, torch.bfloat16, (rows, 32, 128), (rows, 1, 64), (rows, 1, 64))


def swiglu(device: str, rows: int) -> Case:
    return lambda g, u: g * (1 / (1 + torch.exp(-g))) * u, normal(device, torch.bfloat16, *[(rows, 4096)] * 2)


def distilgpt2(device: str, _: int) -> Case:
    """The architecture with seeded weights, on 128 tokens."""
    import transformers

    model = (
        transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6, use_cache=False)).eval().to(device)
    )
    return lambda tokens: model(tokens, logits_to_keep=1).logits, [
        torch.randint(50257, (1, 128), device=device)
    ]


def vit(device: str, _: int) -> Case:
    """ViT-Base with seeded weights, on one image."""
    import transformers

    model = transformers.ViTForImageClassification(transformers.ViTConfig(num_labels=1000)).eval().to(device)
    return lambda image: model(image).logits, normal(device, torch.float32, (1, 3, 224, 224))


CASES = {case.__name__: case for case in (rope, swiglu, distilgpt2, vit)}


def seconds(function: Callable[..., Any], inputs: list[Any], calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        function(*inputs)
    if inputs[0].is_cuda:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def measure(name: str, case: Case, backends: dict[str, Any], rounds: int) -> None:
    function, inputs = case
    expected = function(*inputs)
    runs, first_calls = {"eager": function}, {}
    for label, backend in backends.items():
        runs[label] = torch.compile(function, backend=backend)
        first_calls[label] = f"{seconds(runs[label], inputs):.2f}"
    times: dict[str, list[float]] = {label: [] for label in runs}
    for _ in range(rounds):
        for label, run in runs.items():
            time.sleep(0.05)  # lets the previous one's threads stop spinning
            warming = seconds(run, inputs)
            times[label].append(seconds(run, inputs, max(int(0.02 / warming), 1)))
    for label, run in runs.items():
        differs = float((run(*inputs) != expected).float().mean())
        milliseconds = 1e3 * statistics.median(times[label])
        print(
            f"{name:<12}{label:<10}{first_calls.get(label, '-'):>14}{milliseconds:>10.3f}{differs:>10.1%}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-torch", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", default=",".join(CASES), metavar="A,B")
    parser.add_argument("--no-inductor", action="store_true")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    if options.device == "cpu" and not ALLOCATOR_SETTINGS.keys() <= os.environ.keys():
        os.execve(sys.executable, sys.orig_argv, ALLOCATOR_SETTINGS | os.environ)  # glibc reads them at start

    torch.manual_seed(0)
    torch.set_num_threads(sb.thread_count())
    print(
        f"{sb.Device(options.device).description}; {sb.thread_count()} threads; PyTorch {torch.__version__}"
    )
    print(f"{'':<22}{'first call, s':>14}{'ms':>10}{'differs':>10}")
    with tempfile.TemporaryDirectory() as empty, torch.no_grad():
        os.environ.update(SAMEBITS_CACHE_DIR=f"{empty}/samebits", TORCHINDUCTOR_CACHE_DIR=f"{empty}/inductor")
        backends: dict[str, Any] = {"samebits": Backend()} | (
            {} if options.no_inductor else {"inductor": "inductor"}
        )
        for backend in backends.values():  # what a process pays only once is not compile time
            torch.compile(lambda x: x.sin() + 1, backend=backend)(torch.ones(8, device=options.device))
        for name in options.only.split(","):
            case = CASES[name](options.device, 4096 if options.device == "cpu" else 16384)
            measure(name, case, backends, options.rounds)
    print(backends["samebits"].report)


if __name__ == "__main__":
    main()
