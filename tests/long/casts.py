#!/usr/bin/env python3
"""Casts every float32 to each narrow float with samebits, and compares the bits with ml_dtypes and NumPy."""

import argparse
import sys
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

import samebits as sb

TARGETS: dict[str, Any] = {
    "bfloat16": ml_dtypes.bfloat16,
    "float16": np.float16,
    "float8_e4m3fn": ml_dtypes.float8_e4m3fn,
    "float8_e5m2": ml_dtypes.float8_e5m2,
}
RUN_LENGTH = 2**20


def expected_casts(inputs: npt.NDArray[np.float32], target: str) -> npt.NDArray[Any]:
    with np.errstate(all="ignore"):
        first, last = inputs[[0, -1]].astype(TARGETS[target])
        # Rounding is monotonic, and NumPy takes minutes over the runs that overflow or underflow as a whole.
        return np.full(inputs.shape, first) if first == last else inputs.astype(TARGETS[target])


def wrong_inputs(bits: npt.NDArray[np.uint32], target: str, device: str) -> npt.NDArray[np.uint32]:
    inputs = bits.view(np.float32)
    expected = expected_casts(inputs, target)
    code_type = f"uint{8 * expected.itemsize}"
    narrowed = sb.astype(sb.asarray(inputs, device=device), getattr(sb, target))
    codes = np.asarray(sb.bitcast(narrowed, getattr(sb, code_type)))
    differing = np.flatnonzero(codes != expected.view(code_type))
    # The sign and payload of a NaN are unspecified.
    are_nan = np.isnan(codes[differing].view(expected.dtype)) & np.isnan(expected[differing])
    return np.asarray(bits[differing[~are_nan]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--stride", type=int, default=1, help="check only every so many runs of 2^20 inputs")
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    options = parser.parse_args()
    if options.stride < 1:
        parser.error("the stride must be at least 1")

    offsets = np.arange(RUN_LENGTH, dtype=np.uint32)
    starts = range(0, 2**32, RUN_LENGTH * options.stride)
    for target in options.targets:
        for start in starts:
            wrong = wrong_inputs(offsets + np.uint32(start), target, options.device)
            if wrong.size:
                sys.exit(f"{target}: the cast of the float32 with bits {wrong[0]:#010x} is wrong")
        print(f"{target}: all {len(starts) * RUN_LENGTH:,} inputs agree", flush=True)


if __name__ == "__main__":
    main()
