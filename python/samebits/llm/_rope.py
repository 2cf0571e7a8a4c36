"""RoPE's frequencies under each scaling.

They are part of a model's bits, so powers and logarithms come from samebits and not from the host's libm.
Every step is in float64, and the frequencies are rounded to float32 once.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import samebits as sb
from samebits.llm._settings import Settings

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Rope:
    frequencies: Floats
    amplitude: float = 1.0


def _exact(x: float | Floats) -> sb.Array:
    return sb.asarray(x, dtype=sb.float64, device="reference")  # the interpreter, which compiles nothing


def _log(x: float) -> float:
    return float(sb.log(_exact(x)))


def plain(base: float, head_size: int) -> Floats:
    return np.asarray(1 / _exact(base) ** _exact(np.arange(0, head_size, 2) / head_size))


def _blend(frequencies: Floats, factor: float, kept: Floats) -> Floats:
    kept = np.clip(kept, 0, 1)
    return kept * frequencies + (1 - kept) * (frequencies / factor)


def llama3(base: float, head_size: int, original_context: int, scaling: Settings) -> Rope:
    low, high = scaling.positive("low_freq_factor"), scaling.positive("high_freq_factor")
    if high < low:
        scaling.refuse("high_freq_factor", "it must be at least low_freq_factor")
    frequencies = plain(base, head_size)
    turns = original_context * frequencies / (2 * math.pi)
    kept = (turns - low) / (high - low) if high > low else np.where(turns > low, 1.0, 0.0)
    return Rope(_blend(frequencies, scaling.positive("factor"), kept))


def yarn_amplitude(factor: float, strength: float = 1.0) -> float:
    return 0.1 * strength * _log(factor) + 1 if factor > 1 else 1.0


def yarn(
    base: float,
    head_size: int,
    original_context: int,
    factor: float,
    betas: tuple[float, float],
    truncate: bool = True,
) -> Floats:
    """Keeps the pairs that turn more than `betas[0]` times in the original context, and scales those that
    turn fewer than `betas[1]` times."""
    first, last = (head_size * _log(original_context / (b * 2 * math.pi)) / (2 * _log(base)) for b in betas)
    if truncate:
        first, last = math.floor(first), math.ceil(last)
    first, last = max(first, 0), min(last, head_size - 1)
    ramp = (np.arange(head_size // 2) - first) / (last - first or 0.001)
    return _blend(plain(base, head_size), factor, 1 - ramp)
