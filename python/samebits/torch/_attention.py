"""PyTorch's `scaled_dot_product_attention`, with bits that neither the batch nor its padding changes."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import torch

import samebits as sb
from samebits import Array
from samebits.torch._nodes import Unsupported

_SDPA = torch.ops.aten.scaled_dot_product_attention.default
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_LARGEST_HEAD = 256
# Models hide a key by adding -inf, the least float, or a number as mild as -10,000.
_HIDING_BIAS = -9000


def _pytorch_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
) -> torch.Tensor:
    result: torch.Tensor = _SDPA._op_dk(
        _COMPOSITE, query, key, value, attn_mask, 0.0, is_causal, scale=scale, enable_gqa=enable_gqa
    )
    return result


# Stands for the whole call in a graph. It has PyTorch's strides, and PyTorch's kernel should it fall back.
_whole = torch.library.custom_op("samebits::attention", _pytorch_attention, mutates_args=())
_whole.register_fake(_pytorch_attention)


def _keep_whole(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    tensors = [x for x in (query, key, value, attn_mask) if x is not None]
    if dropout_p or any(x.is_nested or (x.requires_grad and torch.is_grad_enabled()) for x in tensors):
        return _SDPA._op_dk(
            _COMPOSITE, query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
        )
    return _whole(query, key, value, attn_mask, is_causal, scale, enable_gqa)


@contextlib.contextmanager
def attention_kept_whole() -> Iterator[None]:
    """While tracing, makes each call one node.

    PyTorch would otherwise choose among five kernels, one of them a sequence of products, by the mask and the
    sizes. It does that before it consults a table of decompositions.
    """
    before = dict(_SDPA.py_kernels)
    _SDPA.py_kernels[_COMPOSITE] = _keep_whole
    _SDPA._dispatch_cache.clear()
    try:
        yield
    finally:
        _SDPA.py_kernels.clear()
        _SDPA.py_kernels.update(before)
        _SDPA._dispatch_cache.clear()


def check_attention(query: Any, value: Any) -> None:
    if query.dtype == torch.float64:
        raise Unsupported("samebits has no attention in float64")
    if max(query.shape[-1], value.shape[-1]) > _LARGEST_HEAD:
        raise Unsupported(f"a head is larger than {_LARGEST_HEAD}")


def _first_key(mask: Array) -> Array:
    """Where each sequence begins after its padding: the first key that one of its queries sees.

    To avoid NaN, masks often let a query of padding see itself, or every key. So such queries do not count.
    """
    seen = mask if mask.dtype == sb.bool else mask > _HIDING_BIAS
    count = sb.count_nonzero(seen, axis=-1, keepdims=True)
    return sb.argmax(sb.any(seen & (count > 1) & (count < seen.shape[-1]), axis=(1, 2)), axis=-1)


def attention(
    result: sb.DType,
    query: Array,
    key: Array,
    value: Array,
    attn_mask: Array | None,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
) -> Array:
    queries, keys = query.shape[-2], key.shape[-2]
    has_heads = enable_gqa or max(query.ndim, key.ndim, value.ndim) > 3
    own_axes = 3 if has_heads else 2
    batch = sb.broadcast_shapes(*(x.shape[:-own_axes] for x in (query, key, value)))

    def with_four_axes(x: Array) -> Array:
        own = (1, 1, 1, *x.shape[-own_axes:])[-3:]
        whole = sb.broadcast_to(x, (*batch, *own[-own_axes:]))
        return sb.reshape(whole, (math.prod(batch), *own))

    def with_heads(x: Array, heads: int) -> Array:
        if x.shape[1] == heads:
            return x
        return sb.repeat(x, heads // x.shape[1], axis=1)

    q, k, v = map(with_four_axes, (query, key, value))
    heads = max(x.shape[1] for x in (q, k, v))
    key_heads = k.shape[1] if k.shape[1] == v.shape[1] else heads
    q, k, v = with_heads(q, heads), with_heads(k, key_heads), with_heads(v, key_heads)

    mask = None if attn_mask is None else with_four_axes(attn_mask)
    start = 0 if mask is None else -_first_key(mask)
    if is_causal and queries != keys:  # PyTorch aligns the first query with the first key, and not the last
        earlier = sb.arange(keys) <= sb.arange(queries)[:, None]
        hidden = False if mask is None or mask.dtype == sb.bool else -sb.inf
        mask, is_causal = sb.where(earlier, True if mask is None else mask, hidden), False

    # Only with a scale of 1 does adding a mask of zeros give the bits of having no mask.
    scaled = q.astype(sb.float32) * (1 / math.sqrt(q.shape[-1]) if scale is None else scale)
    attended = sb.attention(scaled, k, v, scale=1, causal=is_causal, mask=mask, start=start)
    return sb.reshape(attended, (*batch, *attended.shape[-own_axes:]))
