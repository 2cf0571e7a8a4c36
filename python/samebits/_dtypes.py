"""Questions about dtypes, as the array API standard asks them."""

import functools
from dataclasses import dataclass

import numpy as np

from samebits import _core, errors
from samebits._core import DType
from samebits.typing import ArrayLike, DTypeLike

_SIGNED = frozenset({DType.int8, DType.int16, DType.int32, DType.int64})
_UNSIGNED = frozenset({DType.uint8, DType.uint16, DType.uint32, DType.uint64})
_FLOATS = frozenset(DType) - _SIGNED - _UNSIGNED - {DType.bool}
_KINDS = {
    "bool": frozenset({DType.bool}),
    "signed integer": _SIGNED,
    "unsigned integer": _UNSIGNED,
    "integral": _SIGNED | _UNSIGNED,
    "real floating": _FLOATS,
    "complex floating": frozenset(),
    "numeric": _SIGNED | _UNSIGNED | _FLOATS,
}


@dataclass(frozen=True)
class FloatInfo:
    """The limits of a floating-point dtype. `eps` is the gap above 1, and `min` is `-max`."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


@dataclass(frozen=True)
class IntegerInfo:
    """The limits of an integer dtype."""

    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(x: DTypeLike | ArrayLike) -> DType:
    return _core._as_dtype(x if isinstance(x, DType | type) else getattr(x, "dtype", x))  # type: ignore[arg-type]


def isdtype(dtype: DTypeLike, kind: DTypeLike | tuple[DTypeLike, ...]) -> bool:
    """Whether `dtype` is this dtype or of this kind, such as "integral" or "real floating".

    Args:
        kind: A dtype, a kind, or a tuple of them. The kinds are "bool", "signed integer", "unsigned integer",
            "integral", "real floating", "complex floating" and "numeric".
    """
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if isinstance(kind, str) and kind not in _KINDS:
        raise errors.ValueError(f"{kind!r} is not a kind of dtype; the kinds are {', '.join(_KINDS)}")
    return _core._as_dtype(dtype) in (_KINDS[kind] if isinstance(kind, str) else {_core._as_dtype(kind)})


def finfo(type: DTypeLike | ArrayLike, /) -> FloatInfo:
    """The width, precision and range of a floating-point dtype, or of an array's.

    Example:
        >>> sb.finfo(sb.float8_e4m3fn).max
        448.0
    """
    dtype = _dtype_of(type)
    if dtype not in _FLOATS:
        raise errors.TypeError(f"finfo takes a floating-point dtype, not {dtype}")
    import ml_dtypes

    info = ml_dtypes.finfo(dtype.dtype)
    return FloatInfo(
        info.bits, float(info.eps), float(info.max), float(info.min), float(info.smallest_normal), dtype
    )


def iinfo(type: DTypeLike | ArrayLike, /) -> IntegerInfo:
    """The width and range of an integer dtype, or of an array's."""
    dtype = _dtype_of(type)
    if dtype not in _KINDS["integral"]:
        raise errors.TypeError(f"iinfo takes an integer dtype, not {dtype}")
    info = np.iinfo(dtype.dtype)
    return IntegerInfo(info.bits, info.max, info.min, dtype)


def result_type(*arrays_and_dtypes: DTypeLike | ArrayLike | float) -> DType:
    """The dtype in which these arrays, dtypes and plain numbers meet.

    Example:
        >>> sb.result_type(sb.float16, sb.bfloat16), sb.result_type(sb.int8, 1)
        (samebits.float32, samebits.int8)
    """
    typed = [x for x in arrays_and_dtypes if not isinstance(x, int | float) or isinstance(x, np.generic)]
    if not typed:
        raise errors.ValueError("result_type needs at least one array or dtype")
    dtype = functools.reduce(_core._promote, map(_dtype_of, typed))
    if dtype not in _FLOATS and any(isinstance(x, float) for x in arrays_and_dtypes):
        return DType.float32
    if dtype == DType.bool and any(isinstance(x, int) and not isinstance(x, bool) for x in arrays_and_dtypes):
        return DType.int64
    return dtype


def can_cast(from_: DTypeLike | ArrayLike, to: DTypeLike, /) -> bool:
    """Whether promotion leads from one dtype to the other."""
    source, target = _dtype_of(from_), _core._as_dtype(to)
    try:
        return _core._promote(source, target) == target
    except errors.TypeError:
        return False
