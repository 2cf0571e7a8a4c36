"""Views, copies, functions and reductions of ATen, in samebits. Parameters are named as in ATen's schemas."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import samebits as sb
from samebits import Array
from samebits.torch._nodes import convert, opmath

Table = dict[str, Callable[..., Any]]
Axes = Sequence[int] | int | None


def _along(x: Array, dim: int, index: Any) -> Array:
    return x[(slice(None),) * (dim % x.ndim) + (index,)]


def _transpose(self: Array, dim0: int, dim1: int) -> Array:
    axes = list(range(self.ndim))
    axes[dim0], axes[dim1] = axes[dim1], axes[dim0]
    return sb.permute_dims(self, axes)


def _expand(self: Array, size: Sequence[int], **_: Any) -> Array:
    own = (1,) * (len(size) - self.ndim) + self.shape
    return sb.broadcast_to(self, tuple(old if new == -1 else new for old, new in zip(own, size, strict=True)))


def _squeeze(self: Array, dim: Axes = None) -> Array:
    axes = range(self.ndim) if dim is None else [dim] if isinstance(dim, int) else dim
    return sb.squeeze(self, tuple(axis for axis in axes if self.shape[axis] == 1))


def _split_with_sizes(self: Array, split_sizes: Sequence[int], dim: int) -> list[Array]:
    parts, start = [], 0
    for size in split_sizes:
        parts.append(_along(self, dim, slice(start, start + size)))
        start = start + size
    return parts


def _split(self: Array, split_size: int, dim: int) -> list[Array]:
    count = (self.shape[dim] + split_size - 1) // split_size
    return [_along(self, dim, slice(i * split_size, (i + 1) * split_size)) for i in range(count)]


def _slice(self: Array, dim: int, start: int | None, end: int | None, step: int) -> Array:
    return _along(self, dim, slice(start, None if end == 2**63 - 1 else end, step))


VIEWS: Table = {
    "getitem": lambda self, index: self[index],
    "alias.default": lambda self: self,
    "detach.default": lambda self: self,
    "view.default": lambda self, size: sb.reshape(self, tuple(size)),
    "_unsafe_view.default": lambda self, size: sb.reshape(self, tuple(size)),
    "t.default": lambda self: self.T,
    "transpose.int": _transpose,
    "permute.default": lambda self, dims: sb.permute_dims(self, dims),
    "expand.default": _expand,
    "unsqueeze.default": lambda self, dim: sb.expand_dims(self, dim),
    "squeeze.default": _squeeze,
    "squeeze.dim": _squeeze,
    "squeeze.dims": _squeeze,
    "select.int": lambda self, dim, index: _along(self, dim, index),
    "slice.Tensor": _slice,
    "split.Tensor": _split,
    "split_with_sizes.default": _split_with_sizes,
    "unbind.int": lambda self, dim: sb.unstack(self, axis=dim),
}


# The functions of the tables below also take `result`, the dtype that PyTorch gives.


def _axes(dim: Axes) -> Any:
    """An empty list means every axis."""
    return dim if isinstance(dim, int) else tuple(dim) if dim else None


def _reduction(reduce: Callable[..., Array]) -> Callable[..., Array]:
    return lambda result, self, dim=None, keepdim=False: reduce(self, axis=_axes(dim), keepdims=keepdim)


def _total(reduce: Callable[..., Array]) -> Callable[..., Array]:
    def total(result: sb.DType, self: Array, dim: Axes = None, keepdim: bool = False, **_: Any) -> Array:
        return reduce(convert(self, result), axis=_axes(dim), keepdims=keepdim)

    return total


def _cat(result: sb.DType, tensors: Sequence[Array], dim: int) -> Array:
    return sb.concat([convert(x, result) for x in tensors], axis=dim)


def _filled(value: float | None) -> Callable[..., Array]:
    def fill(result: sb.DType, self: Any = None, size: Sequence[int] = (), **rest: Any) -> Array:
        number = rest.get("fill_value", rest.get("s", value))
        return sb.broadcast_to(convert(number, result), tuple(size) if self is None else self.shape)

    return fill


EXACT: Table = {
    "clone.default": lambda result, self, **_: self,
    "cat.default": _cat,
    "stack.default": lambda result, tensors, dim: sb.stack([convert(x, result) for x in tensors], axis=dim),
    "flip.default": lambda result, self, dims: sb.flip(self, axis=tuple(dims)),
    "scalar_tensor.default": _filled(None),
    **{f"{name}.default": _filled(None) for name in ("full", "full_like")},
    **{f"{name}.default": _filled(0) for name in ("zeros", "zeros_like")},
    **{f"{name}.default": _filled(1) for name in ("ones", "ones_like")},
    "argmax.default": _reduction(sb.argmax),
    "argmin.default": _reduction(sb.argmin),
    **{f"any.{overload}": _reduction(sb.any) for overload in ("default", "dim")},
    **{f"all.{overload}": _reduction(sb.all) for overload in ("default", "dim")},
}

# Exact on integers. On floats the order decides a sum, and which of two zeros is the extreme.
REDUCTIONS: Table = {
    "sum.default": _total(sb.sum),
    "sum.dim_IntList": _total(sb.sum),
    **{name: _reduction(sb.max) for name in ("amax.default", "max.default")},
    **{name: _reduction(sb.min) for name in ("amin.default", "min.default")},
}


def _wide(x: Any, result: sb.DType) -> Array:
    return convert(convert(x, result), opmath(result))


def _function(function: Callable[..., Array]) -> Callable[..., Array]:
    """Computed in float32 or wider, and rounded once."""
    return lambda result, self, **rest: function(_wide(self, result), **rest)


def _gelu(x: Array, approximate: str) -> Array:
    if approximate == "tanh":
        return 0.5 * x * (1 + sb.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * (x * x * x))))
    return 0.5 * x * (1 + sb.erf(x * math.sqrt(0.5)))


def _power(x: Array, exponent: float) -> Array:
    if abs(exponent) != 0.5:
        return sb.pow(x, exponent)
    return sb.sqrt(x) if exponent > 0 else sb.rsqrt(x)  # as in PyTorch, NaN for -inf


def _rescaled(x: Array, axes: Sequence[int]) -> tuple[Array, Array]:
    """Float32 rows whose squares neither overflow nor vanish, and their unit, which for most rows is 1."""
    high = sb.max(x, axis=axes, keepdims=True)
    peak = sb.maximum(high, -sb.min(x, axis=axes, keepdims=True))
    power = sb.bitcast(sb.bitcast(peak, sb.uint32) & 0x7F800000, sb.float32)
    unit = sb.where((power > 2.0**40) | (power < 2.0**-30), sb.clip(power, 2.0**-126, 2.0**126), 1)
    # Up here, the square of the mean's rounding error overflows, so equal elements must become zeros.
    return x * (1 / unit) - sb.where(power > 2.0**86, high / unit, 0), unit


def _spread(function: Callable[..., Array], degree: int) -> Callable[..., Array]:
    """`var` or `std`, with the range of the double precision in which PyTorch's CPU kernel works."""

    def spread(
        result: sb.DType, self: Array, dim: Sequence[int] | None, correction: float | None, keepdim: bool
    ) -> Array:
        x = _wide(self, result)
        axes = tuple(dim or range(x.ndim))
        x, unit = _rescaled(x, axes) if result in (sb.float32, sb.bfloat16) else (x, 1)
        correction = 1 if correction is None else correction
        if math.prod(x.shape[axis] for axis in axes) > correction:
            y = function(x, axis=axes, correction=correction, keepdims=True)
        else:  # PyTorch divides by 0
            y = function(x, axis=axes, keepdims=True) / 0
        for _ in range(degree):
            y = y * unit
        return y if keepdim else sb.squeeze(y, axes)

    return spread


def _layer_norm(
    result: sb.DType, input: Array, normalized_shape: Sequence[int], weight: Any, bias: Any, eps: float
) -> tuple[Array, Array, Array]:
    x, axes = _wide(input, result), tuple(range(-len(normalized_shape), 0))
    mean = sb.mean(x, axis=axes, keepdims=True)
    deviation = x - mean
    scale = sb.rsqrt(sb.mean(deviation * deviation, axis=axes, keepdims=True) + eps)
    y = deviation * scale
    y = y if weight is None else y * weight.astype(x.dtype)
    return y if bias is None else y + bias.astype(x.dtype), mean, scale


_ELEMENTARY = (
    "sqrt rsqrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh "
    "erf erfinv sigmoid"
)

INEXACT: Table = {
    **{f"{name}.default": _function(getattr(sb, name)) for name in _ELEMENTARY.split()},
    "silu.default": _function(lambda x: x / (1 + sb.exp(-x))),
    "gelu.default": _function(_gelu),
    "softplus.default": _function(
        lambda x, beta, threshold: sb.where(x * beta > threshold, x, sb.log1p(sb.exp(x * beta)) / beta)
    ),
    "pow.Tensor_Scalar": _function(_power),
    "pow.Tensor_Tensor": lambda result, self, exponent: sb.pow(_wide(self, result), _wide(exponent, result)),
    "pow.Scalar": lambda result, self, exponent: sb.pow(
        convert(self, opmath(result)), _wide(exponent, result)
    ),
    "mean.default": _total(sb.mean),
    "mean.dim": _total(sb.mean),
    "var.correction": _spread(sb.var, 2),
    "std.correction": _spread(sb.std, 1),
    "logsumexp.default": _function(
        lambda x, dim, keepdim: sb.logsumexp(x, axis=_axes(dim), keepdims=keepdim)
    ),
    "_softmax.default": _function(lambda x, dim, half_to_float: sb.softmax(x, axis=dim)),
    "_log_softmax.default": _function(lambda x, dim, half_to_float: sb.log_softmax(x, axis=dim)),
    "native_layer_norm.default": _layer_norm,
}
