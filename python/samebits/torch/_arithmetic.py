"""The elementwise operations that can give eager's bits, each with the formulas that it may stand for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import samebits as sb

Formula = Callable[..., sb.Array]


@dataclass(frozen=True)
class Arithmetic:
    operands: tuple[str, ...]
    """Names in the schema. A formula takes them in this order, and None for one that is absent."""
    formulas: tuple[Formula, ...]
    promotes: bool = True
    """Whether the operands, other than a condition, are converted to a common type."""


def _of(operands: str, *formulas: Formula, promotes: bool = True) -> Arithmetic:
    return Arithmetic(tuple(operands.split()), formulas, promotes)


def _scaled_sum(operands: str, plain: Formula, sign: int) -> Arithmetic:
    return _of(
        f"{operands} alpha",
        lambda a, b, alpha: plain(a, b) if alpha is None else sb.fma(sign * alpha, b, a),
        lambda a, b, alpha: plain(a, b if alpha is None else alpha * b),
    )


def _reciprocal(x: Any) -> Any:
    """Of a plain number, in double precision."""
    return 1 / x if isinstance(x, sb.Array) or x != 0 else math.copysign(math.inf, x)


def _extremes(extreme: Formula, beats: Formula) -> tuple[Formula, ...]:
    """They differ in which of two zeros they pick."""
    return (
        extreme,
        lambda a, b: sb.where(beats(b, a) | sb.isnan(b), b, a),
        lambda a, b: sb.where(beats(a, b) | sb.isnan(a), a, b),
    )


_MAXIMA = _extremes(sb.maximum, sb.greater)
_MINIMA = _extremes(sb.minimum, sb.less)


def _clamp(maximum: Formula, minimum: Formula) -> Formula:
    def formula(x: sb.Array, low: Any, high: Any) -> sb.Array:
        x = x if low is None else maximum(x, low)
        return x if high is None else minimum(x, high)

    return formula


_CLAMPS = tuple(map(_clamp, _MAXIMA, _MINIMA))

_UNARY = {"neg": sb.negative, "abs": sb.abs, "bitwise_not": sb.bitwise_invert} | {
    name: getattr(sb, name) for name in ("floor", "ceil", "trunc", "round", "sqrt", "reciprocal")
}
_BINARY = {
    "mul": sb.multiply,
    "remainder": sb.remainder,
    "floor_divide": sb.floor_divide,
    "copysign": sb.copysign,
    "eq": sb.equal,
    "ne": sb.not_equal,
    "lt": sb.less,
    "le": sb.less_equal,
    "gt": sb.greater,
    "ge": sb.greater_equal,
    "bitwise_and": sb.bitwise_and,
    "bitwise_or": sb.bitwise_or,
    "bitwise_xor": sb.bitwise_xor,
    "__lshift__": sb.bitwise_left_shift,
    "__rshift__": sb.bitwise_right_shift,
}

ARITHMETIC: dict[str, Arithmetic] = {
    **{name: _of("self", function) for name, function in _UNARY.items()},
    **{name: _of("self other", function) for name, function in _BINARY.items()},
    **{
        name: _of("self", getattr(sb, name), promotes=False)
        for name in ("logical_not", "isnan", "isinf", "signbit")
    },
    **{
        name: _of("self other", getattr(sb, name), promotes=False)
        for name in ("logical_and", "logical_or", "logical_xor")
    },
    "add": _scaled_sum("self other", sb.add, 1),
    "sub": _scaled_sum("self other", sb.subtract, -1),
    "rsub": _scaled_sum("other self", sb.subtract, -1),
    "div": _of("self other", sb.divide, lambda a, b: a * _reciprocal(b), sb.floor_divide),
    "rsqrt": _of("self", lambda x: 1 / sb.sqrt(x), lambda x: 1 / sb.sqrt(x.astype(sb.float64))),
    "pow": _of(  # for the exponents 2, 3, -1, -2, 0.5 and -0.5
        "self",
        lambda x: x * x,
        lambda x: x * x * x,
        lambda x: 1 / x,
        lambda x: 1 / (x * x),
        sb.sqrt,
        lambda x: 1 / sb.sqrt(x),
    ),
    "addcmul": _of(
        "self tensor1 tensor2 value",
        lambda x, a, b, scale: sb.fma(scale * a, b, x),
        lambda x, a, b, scale: sb.fma(scale, a * b, x),
        lambda x, a, b, scale: x + scale * a * b,
    ),
    "sign": _of("self", lambda x: sb.where(x > 0, 1, sb.where(x < 0, -1, 0))),
    "maximum": _of("self other", *_MAXIMA),
    "minimum": _of("self other", *_MINIMA),
    "clamp": _of("self min max", *_CLAMPS),
    "clamp_min": _of("self min", *_MAXIMA),
    "clamp_max": _of("self max", *_MINIMA),
    "hardtanh": _of("self min_val max_val", *_CLAMPS),
    "relu": _of("self", lambda x: sb.maximum(x, 0), lambda x: sb.where(x < 0, 0, x)),
    "leaky_relu": _of("self negative_slope", lambda x, slope: sb.where(x > 0, x, x * slope)),
    "where": _of("condition self other", sb.where),
    "masked_fill": _of("mask value self", sb.where),
}


def cast_to(dtype: sb.DType) -> Arithmetic:
    def by_way_of(middle: sb.DType) -> Formula:
        return lambda x: x.astype(dtype if x.dtype == dtype else middle)

    formulas = [by_way_of(dtype)]
    if sb.isdtype(dtype, "integral"):
        formulas.append(by_way_of(sb.int64))
    elif dtype != sb.bool and dtype.itemsize < 4:
        formulas.insert(0, by_way_of(sb.float32))
        formulas.append(lambda x: x.astype(sb.float32).astype(dtype, saturate=True))
        formulas.append(lambda x: x.astype(dtype, saturate=True))
    return _of("self", *formulas, promotes=False)
