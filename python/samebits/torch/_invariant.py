"""What the option `invariant` takes from PyTorch as well. Parameters are named as in ATen's schemas."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch._decomp import get_decompositions

import samebits as sb
from samebits import Array
from samebits.torch._attention import attention
from samebits.torch._nodes import convert
from samebits.torch._operations import INEXACT, Table

_COMPOSITES = (
    "_native_batch_norm_legit_no_training native_group_norm _fused_rms_norm linalg_vector_norm _safe_softmax "
    "elu celu glu hardsigmoid hardswish log_sigmoid_forward mish lerp addcdiv"
)
# PyTorch's own definitions of these, in operations that the backend fuses.
DECOMPOSITIONS = get_decompositions(
    [torch.ops.aten._native_batch_norm_legit.default]  # what batch norm for inference first turns into
    + [getattr(torch.ops.aten, name) for name in _COMPOSITES.split()]
)


def _product(result: sb.DType, **operands: Array) -> Array:
    return sb.matmul(*operands.values())


def _biased_product(result: sb.DType, self: Array, beta: float, alpha: float, **operands: Array) -> Array:
    """Rounds the product before the bias is added.

    `linear` is `addmm` or else `mm` and `add`, by its input's strides, and those can change with the batch.
    """
    product = _product(result, **operands)
    product = product if alpha == 1 else product * alpha
    return product if beta == 0 else product + (self if beta == 1 else self * beta)


def _convolution(
    result: sb.DType,
    input: Array,
    weight: Array,
    bias: Array | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
    **_: Any,
) -> Array:
    """A product of each filter with each window, whose terms are in the order of the filter's elements."""
    filters, _channels, *kernel = weight.shape
    rank = len(kernel)
    # One number stands for every axis.
    stride, padding, dilation = (list(x) * (rank // len(x)) for x in (stride, padding, dilation))
    windows = sb.pad(input, [(0, 0), (0, 0), *((width, width) for width in padding)])
    places = []
    for i, size in enumerate(kernel):
        axis = 2 + 2 * i
        places.append((windows.shape[axis] - dilation[i] * (size - 1) - 1) // stride[i] + 1)
        index = sb.arange(places[i])[:, None] * stride[i] + sb.arange(size) * dilation[i]
        windows = sb.take(windows, index, axis=axis)  # the axis becomes two: a place, and an offset from it

    batch, terms = input.shape[0], math.prod(weight.shape[1:])
    windows = sb.permute_dims(windows, (0, 1, *range(3, windows.ndim, 2), *range(2, windows.ndim, 2)))
    columns = sb.reshape(windows, (batch, groups, terms, math.prod(places)))
    y = sb.reshape(weight, (groups, filters // groups, terms)) @ columns
    y = sb.reshape(y, (batch, filters, *places))
    return y if bias is None else y + sb.reshape(bias, (filters, *[1] * rank))


def _embedding(result: sb.DType, weight: Array, indices: Array, **_: Any) -> Array:
    # PyTorch refuses a negative index, where `take` would count from the end.
    return sb.take(weight, sb.where(indices < 0, indices - weight.shape[0], indices), axis=0)


def _var_mean(result: sb.DType, self: Array, dim: Any, correction: Any, keepdim: bool) -> tuple[Array, Array]:
    variance = INEXACT["var.correction"](result, self, dim=dim, correction=correction, keepdim=keepdim)
    return variance, INEXACT["mean.dim"](result, self, dim=dim, keepdim=keepdim)


LOOKUPS: Table = {"embedding.default": _embedding}

# Exact on integers, and in samebits' order on floats.
SUMS: Table = {
    **{f"{name}.default": _product for name in ("mm", "bmm", "mv", "dot")},
    **{f"{name}.default": _biased_product for name in ("addmm", "baddbmm", "addmv")},
    "convolution.default": _convolution,
    "attention.default": attention,
    "cumsum.default": lambda result, self, dim, **_: sb.cumulative_sum(convert(self, result), axis=dim),
    "var_mean.correction": _var_mean,
}
