"""Operands on which two ways of rounding an operation are likely to part."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import torch

import samebits as sb
from samebits.torch._nodes import DTYPES

_COUNT = 2048
# Two float32 formulas that differ in their last bit part in about one float16 result in ten thousand.
_COUNT_FOR_RARE_ROUNDINGS = 1 << 18
_NARROW = (ml_dtypes.bfloat16, np.float16, ml_dtypes.float8_e4m3fn)
_SPECIAL_FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, math.inf, -math.inf, math.nan, 1e-40]
# The last two round differently to 16 bits if they go by way of float32.
_SPECIAL_INTEGERS = [0, 1, -1, 2, -7, 127, -128, -(2**63), 2**30 + 2**22 + 1, 2**62 + 2**54 + 1]
_SCALARS: dict[type, list[Any]] = {
    float: [0.3371, -1234.567, 0.0, 3e-6],
    int: [1237, -7, 0, 49],
    bool: [True, False, False, True],
}


@dataclass(frozen=True)
class Operand:
    """An argument whose value is known only at run time."""

    dtype: Any
    """PyTorch's, or the type of a Python number."""
    device: torch.device | None = None
    is_single: bool = True
    has_axes: bool = False


def trials(operands: dict[str, Operand], is_bounded: bool) -> Iterator[dict[str, Any]]:
    """Values for the operands, the quickest first. With `is_bounded`, floats are in the range of int32."""
    many = [name for name, operand in operands.items() if not operand.is_single]
    columns = {name: _column(operands[name], place, is_bounded) for place, name in enumerate(many)}
    singles = {name: operand for name, operand in operands.items() if operand.is_single}

    def scalars(turn: int) -> dict[str, Any]:
        return {name: _scalar(operand, turn, place) for place, (name, operand) in enumerate(singles.items())}

    for turn in range(1 if not singles else 4 if many else 64):
        yield columns | scalars(turn)
    if len(many) == 1 and (operand := operands[many[0]]).dtype in (torch.bfloat16, torch.float16):
        every_value = np.arange(1 << 16, dtype=np.uint16).view(DTYPES[operand.dtype].dtype)
        yield {many[0]: _tensor(every_value, operand, is_bounded)} | scalars(0)
    elif any(operands[name].dtype in (torch.bfloat16, torch.float16) for name in many):
        count = _COUNT_FOR_RARE_ROUNDINGS
        yield {name: _column(operands[name], i, is_bounded, count) for i, name in enumerate(many)} | scalars(
            0
        )


def _scalar(operand: Operand, turn: int, place: int) -> Any:
    kind = operand.dtype
    if isinstance(kind, torch.dtype):
        kind = float if kind.is_floating_point else bool if kind == torch.bool else int
    value: Any = _SCALARS[kind][(turn + place * (1 + turn // 4)) % 4]
    if turn >= 16 and kind is not bool:
        value = kind(np.random.default_rng([turn, place]).standard_normal() * 300)
    if operand.device is None:
        return value
    wide = torch.tensor([value] if operand.has_axes else value, dtype=kind)
    return wide.to(operand.dtype).to(operand.device)


def _column(operand: Operand, place: int, is_bounded: bool, count: int = _COUNT) -> Any:
    dtype, random = DTYPES[operand.dtype], np.random.default_rng(place)
    if dtype == sb.bool:
        return _tensor(random.random(count) < 0.5, operand, False)
    # Over the first two operands, each special value meets each other one.
    grid = np.arange(100) // 10 if place == 1 else np.arange(100) * (place + 1) % 10
    any_bits = np.frombuffer(random.bytes(count // 4 * dtype.itemsize), dtype.dtype)
    rest = count - len(grid) - len(any_bits)
    if operand.dtype.is_floating_point:
        ordinary = 2 * random.standard_normal(rest)
        ordinary[:96] = np.concatenate([_near_ties(ordinary[:32], narrow) for narrow in _NARROW])
        chosen = np.concatenate([np.array(_SPECIAL_FLOATS)[grid], ordinary])
    else:
        chosen = np.concatenate([np.array(_SPECIAL_INTEGERS)[grid], random.integers(-70, 70, rest)])
    with np.errstate(all="ignore"):
        return _tensor(np.concatenate([chosen.astype(dtype.dtype), any_bits]), operand, is_bounded)


def _near_ties(values: Any, narrow: Any) -> Any:
    """Just past halfway between two neighbours of a narrow type, by less than float32 can hold."""
    low = values.astype(narrow)
    high = (low.view(f"u{low.itemsize}") + 1).view(narrow)
    return (low.astype(np.float64) + high.astype(np.float64)) / 2 * (1 + 2.0**-40)


def _tensor(values: Any, operand: Operand, is_bounded: bool) -> Any:
    if is_bounded and operand.dtype.is_floating_point:
        with np.errstate(all="ignore"):
            values = np.where(np.abs(values.astype(np.float64)) < 2**31, values, np.zeros_like(values))
    return torch.from_numpy(values.view(np.uint8)).view(operand.dtype).to(operand.device)
