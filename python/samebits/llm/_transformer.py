"""The definition of the model. Receipts depend on its every bit, so its arithmetic can never change."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import samebits as sb
from samebits.llm._checkpoint import Config
from samebits.llm._ranks import Ranks
from samebits.llm._weights import Layer, Linear, Matrix


class Batch(NamedTuple):
    """Where the tokens of a call belong. Those of a sequence are neighbours."""

    positions: sb.Array  # for each token
    pages: sb.Array  # for each token
    slots: sb.Array  # for each token, within its page
    table: sb.Array  # for each sequence, its pages
    lengths: sb.Array  # for each sequence, with these tokens
    counts: sb.Array | None  # for each sequence, its tokens here; None if each has one


@dataclass
class Store:
    """Holds a layer's pool. A call replaces it here before it returns, so that Ctrl-C cannot lose it."""

    pool: sb.Array


def _fixed(x: sb.Array, first_axis: int = 0) -> sb.Array:
    """Ties a shapeless trace to sizes that never change, so that its kernels have them as constants."""
    return x.reshape((*x.shape[:first_axis], *map(int, x.shape[first_axis:])))


def _linear(x: sb.Array, linear: Linear, scale: sb.Array | None = None) -> sb.Array:
    if isinstance(linear.weight, sb.Quantized):
        y = sb.quantized_matmul(x, linear.weight)
    else:
        y = sb.matmul(x, _fixed(linear.weight).mT, dtype=sb.float32)
    y = y if scale is None else y * scale
    return y if linear.bias is None else y + linear.bias


def _split(parts: list[sb.Array], widths: list[int]) -> Iterator[sb.Array]:
    """Columns of these widths in turn. None of them straddles two parts."""
    start = 0
    for width in widths:
        if start == parts[0].shape[1]:
            parts, start = parts[1:], 0
        yield parts[0][:, start : start + width]
        start += width


class Transformer:
    """The steps of a model, which take the weights as arguments so that layers share their kernels.

    Activations are float32. A layer's pool is (pages, PAGE, key heads and then value heads, head size).
    """

    def __init__(self, config: Config, device: sb.Device, ranks: Ranks) -> None:
        self._config, self._ranks = config, ranks
        self._frequencies = sb.asarray(config.rope.frequencies.astype(np.float32), device=device, copy=True)
        self.key_heads = len(ranks.share(config.key_heads))
        self._heads = self.key_heads * config.heads // config.key_heads

    def _normed(self, x: sb.Array, weight: sb.Array, *linears: Linear) -> list[sb.Array]:
        """Products of the RMS norm of x. Its division comes after them, so that its sum runs beside them."""
        scale = 1 / sb.sqrt(sb.mean(x * x, axis=-1, keepdims=True) + self._config.eps)
        weighted = x * _fixed(weight)
        return [_linear(weighted, linear, scale) for linear in linears]

    def _head_norm(self, x: sb.Array, weight: sb.Array | None) -> sb.Array:
        return x if weight is None else sb.rms_norm(x, _fixed(weight), eps=self._config.eps)

    def _rope(self, x: sb.Array, positions: sb.Array) -> sb.Array:
        amplitude = self._config.rope.amplitude
        return sb.rope(x, positions[:, None], frequencies=self._frequencies, amplitude=amplitude)

    @sb.compile(shapeless=True)
    def embed(self, tokens: sb.Array, table: Matrix) -> sb.Array:
        rows = (
            sb.dequantize(table, indices=tokens) if isinstance(table, sb.Quantized) else _fixed(table)[tokens]
        )
        return rows.astype(sb.float32)

    @sb.compile(shapeless=True, donate="store")
    def _attend(self, x: sb.Array, layer: Layer, store: Store, batch: Batch) -> sb.Array:
        count, heads, key_heads, size = x.shape[0], self._heads, self.key_heads, self._config.head_size
        products = self._normed(x, layer.attention_norm, *layer.qkv)
        widths = [heads * size, key_heads * size, key_heads * size]
        q, k, v = (each.reshape(count, -1, size) for each in _split(products, widths))
        q = self._rope(self._head_norm(q, layer.q_norm), batch.positions)
        kv = sb.concat([self._rope(self._head_norm(k, layer.k_norm), batch.positions), v], axis=1)
        if store.pool.dtype == sb.float16:
            kv = sb.clip(kv, -65504, 65504)
        pool = store.pool = store.pool.at[batch.pages, batch.slots].set(kv)
        attended = sb.paged_attention(
            q,
            pool[:, :, :key_heads],
            pool[:, :, key_heads:],
            batch.table,
            batch.lengths,
            query_counts=batch.counts,
            causal=True,
            window=layer.window,
        )
        return attended.reshape(count, heads * size)

    @sb.compile(shapeless=True)
    def _gate(self, x: sb.Array, layer: Layer) -> sb.Array:
        gate, up = self._normed(x, layer.mlp_norm, layer.gate, layer.up)
        return sb.silu(gate) * up

    @sb.compile(shapeless=True)
    def _add_product(self, x: sb.Array, y: sb.Array, linear: Linear) -> sb.Array:
        own = self._ranks.share(self._config.width)
        return x[:, own.start : own.stop] + _linear(y, linear)

    def layers(self, x: sb.Array, layers: list[Layer], stores: list[Store], batch: Batch) -> sb.Array:
        config, gather = self._config, self._ranks.gather
        queries = config.heads * config.head_size
        for layer, store in zip(layers, stores, strict=True):
            attended = self._attend(x, layer, store, batch)
            attended = gather(attended, queries, queries // config.key_heads)
            x = gather(self._add_product(x, attended, layer.output), config.width)
            gated = gather(self._gate(x, layer), config.mlp_width)
            x = gather(self._add_product(x, gated, layer.down), config.width)
        return x

    @sb.compile(shapeless=True, donate="stores")
    def fused_layers(self, x: sb.Array, layers: list[Layer], stores: list[Store], batch: Batch) -> sb.Array:
        """`layers` as one call, for a process that has no other ranks to wait for."""
        assert batch.lengths.shape[0] <= x.shape[0]  # which spares `prepare` the other cases
        return self.layers(_fixed(x, 1), layers, stores, batch)

    @sb.compile(shapeless=True)
    def head(self, x: sb.Array, picks: sb.Array, norm: sb.Array, output: Linear) -> sb.Array:
        """This rank's share of the logits, for the picked rows."""
        return self._normed(_fixed(x, 1)[picks], norm, output)[0]
