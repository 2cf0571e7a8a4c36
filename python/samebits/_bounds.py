"""What stands for the varying arguments in `Compiled.prepare`."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any

from samebits import errors


def _int64(value: Any, what: str) -> int:
    if not hasattr(value, "__index__"):
        raise errors.TypeError(f"{what} must be an int, but got {type(value).__name__}")
    if abs(number := operator.index(value)) >= 2**63:
        raise errors.ValueError(f"{what} of {number} does not fit in int64")
    return number


class Bounds:
    """For `prepare`: an int argument, or a size, that takes every value from `low` to `high`, both included.

    Where one object appears several times, those places have the same value in any one call.

    Example:
        >>> total = sb.compile(lambda x, n: x[:n].sum(), shapeless=True)
        >>> total.prepare(sb.arange(8.0), sb.Bounds(1, 8))
        >>> total(sb.arange(8.0), 3).item()
        3.0
    """

    def __init__(self, low: int, high: int) -> None:
        self.low, self.high = _int64(low, "a bound"), _int64(high, "a bound")
        if self.low > self.high:
            raise errors.ValueError(f"the bounds from {low} to {high} hold no value")

    def __repr__(self) -> str:
        return f"Bounds({self.low}, {self.high})"


class Varying:
    """For `prepare`: a row-major array like `example`, but of any size within the bounds along `axes`.

    The example may be a tuple, list or dict of arrays, which all vary alike.

    Example:
        >>> rows = sb.Varying(sb.ones((1, 4)), {0: sb.Bounds(1, 64)})
        >>> sb.compile(sb.add, shapeless=True).prepare(rows, rows)
    """

    def __init__(self, example: Any, axes: Mapping[int, Bounds]) -> None:
        if not isinstance(axes, Mapping) or not all(isinstance(each, Bounds) for each in axes.values()):
            raise errors.TypeError(f"axes must map each axis to its Bounds, but got {axes!r}")
        self.example = example
        self.axes = {_int64(axis, "an axis"): bounds for axis, bounds in axes.items()}

    def __repr__(self) -> str:
        return f"Varying({self.example!r}, {self.axes})"
