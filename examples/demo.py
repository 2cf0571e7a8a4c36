"""Runs min-p and a cast, eager and compiled: kernels, times, and whether the bits match."""

import statistics
import sys
import time
from collections.abc import Callable

import numpy as np

import samebits as sb


def min_p(logits: sb.Array) -> sb.Array:
    p = sb.softmax(logits, axis=-1)
    return sb.where(p >= sb.max(p, axis=-1, keepdims=True) * 0.3, logits, -sb.inf)


def to_bfloat16(x: sb.Array) -> sb.Array:
    return x.astype(sb.bfloat16)


def logits(device: sb.Device) -> sb.Array:
    """A batch of 32, for a language model's vocabulary."""
    return sb.asarray(2 * np.random.default_rng(0).standard_normal((32, 151936), np.float32), device=device)


def milliseconds(function: Callable[[sb.Array], sb.Array], x: sb.Array) -> float:
    def once() -> float:
        start = time.perf_counter()
        sb.synchronize(function(x))
        return (time.perf_counter() - start) * 1000

    return statistics.median(once() for _ in range(11))


def main() -> int:
    device = sb.Device(sys.argv[1] if len(sys.argv) > 1 else None)
    x = logits(device)
    print(f"float32{list(x.shape)} on {device}: {device.description}\n")
    print(f"{'':12}{'kernels':>8}{'eager ms':>10}{'compiled ms':>13}  bits of compiled, eager and reference")

    all_same = True
    for function in (min_p, to_bfloat16):
        compiled = sb.compile(function)
        results = compiled(x), function(x), function(x.to_device("reference"))
        same = len({np.asarray(result).tobytes() for result in results}) == 1
        all_same &= same
        times = f"{milliseconds(function, x):10.2f}{milliseconds(compiled, x):13.2f}"
        verdict = "the same" if same else "DIFFERENT"
        print(f"{function.__name__:12}{compiled.kernel_count(x):8}{times}  {verdict}")
    print(f"\n{sb.compile(min_p).explain(x)}")
    return 0 if all_same else 1


if __name__ == "__main__":
    sys.exit(main())
