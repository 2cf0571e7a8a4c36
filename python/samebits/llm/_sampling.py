"""From a row of logits to its token and its hash, on the device. Receipts depend on both."""

from __future__ import annotations

import hashlib
import math
import numbers
import operator
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import samebits as sb
from samebits import errors


def checked_integer(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise errors.TypeError(f"{name} must be an integer, but is {value!r}")
    if not least <= (number := operator.index(value)) <= most:
        bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise errors.ValueError(f"{name} must be {bounds}, but is {number}")
    return number


def _checked_real(name: str, value: Any, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise errors.TypeError(f"{name} must be a number, but is {value!r}")
    if value < 0 or not value <= most:
        raise errors.ValueError(f"{name} must be from 0 to {most:g}, but is {value}")
    return float(value)


@dataclass(frozen=True)
class Sampling:
    """All that decides a completion besides the model and the prompt. `Model.generate` describes the fields.

    Example:
        >>> from samebits import llm
        >>> llm.Sampling(max_tokens=8, temperature=1, top_k=40).temperature
        1.0
    """

    max_tokens: int
    temperature: float = 0.0
    top_k: int | None = None
    top_p: float = 1.0
    min_p: float = 0.0
    seed: int = 0
    stop_tokens: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        checked = {
            "max_tokens": checked_integer("max_tokens", self.max_tokens, 0),
            "temperature": _checked_real("temperature", self.temperature, 1e30),
            "top_k": None if self.top_k is None else checked_integer("top_k", self.top_k, 1),
            "top_p": _checked_real("top_p", self.top_p, 1),
            "min_p": _checked_real("min_p", self.min_p, 1),
            "seed": checked_integer("seed", self.seed, 0, 2**64 - 1),
            "stop_tokens": tuple(checked_integer("a stop token", each, 0) for each in self.stop_tokens),
        }
        if checked["top_p"] == 0:
            raise errors.ValueError("top_p must be above 0")
        for name, value in checked.items():
            object.__setattr__(self, name, value)


def options(sampling: Sampling, vocabulary: int) -> dict[str, Any]:
    """The arguments of `sb.sample`."""
    if sampling.temperature == 0:
        return {"temperature": 0.0}
    top_k = sampling.top_k and min(sampling.top_k, vocabulary)
    return {
        "temperature": sampling.temperature,
        "top_k": top_k,
        "top_p": sampling.top_p,
        "min_p": sampling.min_p,
    }


def hash_rows(logits: sb.Array) -> sb.Array:
    """The sum of SplitMix64's finaliser over each logit's index and bits, so any one change shows."""
    bits = sb.where(
        sb.isnan(logits), 0x7FC00000, sb.bitcast(logits, sb.uint32)
    )  # a NaN's bits are unspecified
    z = sb.arange(logits.shape[-1], dtype=sb.uint64, device=logits.device) << 32 | bits.astype(sb.uint64)
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9
    z = (z ^ z >> 27) * 0x94D049BB133111EB
    return sb.sum(z ^ z >> 31, axis=-1)


def pick(
    logits: sb.Array, seeds: sb.Array, positions: sb.Array, options: dict[str, Any]
) -> tuple[sb.Array, sb.Array]:
    """Each row's token, and that again beside the row's hash."""
    logits = logits.reshape(logits.shape[0], int(logits.shape[1]))
    tokens = sb.sample(sb.random.fold_in(sb.random.key(seeds), positions), logits, **options)
    return tokens.astype(sb.int32), sb.stack([tokens.astype(sb.uint64), hash_rows(logits)], axis=1)


@sb.compile(shapeless=True, donate="record")
def choose(
    logits: sb.Array,
    seeds: sb.Array,
    positions: sb.Array,
    record: sb.Array,
    step: int,
    options: dict[str, Any],
) -> tuple[sb.Array, sb.Array]:
    """The tokens at `positions + step`, which also go with their hashes into `record`: (rows, steps, 2)."""
    tokens, pairs = pick(logits, seeds, positions + step, options)
    return tokens, sb.slice_update(record, np.s_[:, step], pairs)


def digest(tokens: Sequence[int], hashes: Sequence[int]) -> str:
    pairs = (struct.pack("<QI", each, token) for token, each in zip(tokens, hashes, strict=True))
    return hashlib.sha256(b"".join(pairs)).hexdigest()
