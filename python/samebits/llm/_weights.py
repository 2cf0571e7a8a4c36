"""A checkpoint's tensors on a device, one at a time."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import samebits as sb
from samebits import errors
from samebits.llm._checkpoint import FLOATS, Checkpoint, widened
from samebits.llm._ranks import Ranks

Matrix = sb.Array | sb.Quantized
Progress = Callable[[str, int, int], None]
# What `quantize` may be, and the length of its blocks.
BLOCKS = {"Q8_0": 32, "Q4_0": 32, "int8_128": 128, "int8_256": 256}


class Linear(NamedTuple):
    weight: Matrix
    bias: sb.Array | None


class Layer(NamedTuple):
    attention_norm: sb.Array
    qkv: tuple[Linear, ...]  # neighbours of one format are one matrix
    q_norm: sb.Array | None
    k_norm: sb.Array | None
    output: Linear
    mlp_norm: sb.Array
    gate: Linear
    up: Linear
    down: Linear
    window: int | None


class Weights(NamedTuple):
    embedding: Matrix
    layers: list[Layer]
    norm: sb.Array
    output: Linear
    is_quantized: bool


def check_quantize(checkpoint: Checkpoint, quantize: str | None) -> None:
    if quantize is None:
        return
    if quantize not in list(BLOCKS):
        raise errors.ValueError(f"quantize must be None or one of {', '.join(BLOCKS)}, but is {quantize!r}")
    for name, (shape, stored, _) in checkpoint.tensors.items():
        if stored not in FLOATS:
            raise errors.ValueError(f"quantize is for float weights, but {name} is quantised already")
        if len(shape) == 2 and shape[1] % BLOCKS[quantize]:
            raise errors.ValueError(
                f"quantize={quantize!r} needs rows of a multiple of {BLOCKS[quantize]}, "
                f"but {name} has {shape[1]}"
            )


def _as_array(part: np.ndarray) -> sb.Array:
    return sb.bitcast(part, sb.bfloat16) if part.dtype == np.uint16 else sb.asarray(part)


def load_weights(
    checkpoint: Checkpoint, device: sb.Device, quantize: str | None, ranks: Ranks, progress: Progress
) -> Weights:
    config, tensors = checkpoint.config, checkpoint.tensors

    def joined(shares: dict[str, range]) -> list[np.ndarray]:
        """The parts of tensors of one format, with the given rows of each, one after the other."""
        pieces = [
            [part[rows.start : rows.stop] for part in tensors[name].read()] for name, rows in shares.items()
        ]
        return (
            pieces[0] if len(pieces) == 1 else [np.concatenate(parts) for parts in zip(*pieces, strict=True)]
        )

    def vector(shares: dict[str, range]) -> sb.Array | None:
        if not shares.keys() <= tensors.keys():
            return None
        floats = [widened(joined({name: rows})[0]) for name, rows in shares.items()]
        return sb.asarray(np.concatenate(floats), device=device, copy=True)

    def norm(name: str) -> sb.Array:
        return sb.asarray(widened(tensors[f"{name}.weight"].read()[0]), device=device, copy=True)

    def matrix(shares: dict[str, range]) -> Matrix:
        stored, parts = tensors[next(iter(shares))].format, list(map(_as_array, joined(shares)))
        if stored in FLOATS:
            floats = sb.asarray(parts[0], device=device, copy=None if quantize else True)
            return floats if quantize is None else sb.quantize(floats, quantize)
        if isinstance(stored, str):
            return sb.Quantized.from_gguf(parts[0], stored, device=device)
        return sb.Quantized.from_affine(parts[0], parts[1], parts[2], stored[0], stored[1], device=device)

    def linear(shares: dict[str, range]) -> Linear:
        weight, bias = (
            {f"{name}.{kind}": rows for name, rows in shares.items()} for kind in ("weight", "bias")
        )
        return Linear(matrix(weight), vector(bias))

    def by_rows(name: str) -> Linear:
        return linear({name: ranks.share(tensors[f"{name}.weight"].shape[0])})

    def by_heads(prefix: str) -> tuple[Linear, ...]:
        rows = {}
        for name in (f"{prefix}.attn_{role}" for role in "qkv"):
            total = tensors[f"{name}.weight"].shape[0]
            rows[name] = ranks.share(total, total // config.key_heads)
        runs = itertools.groupby(
            rows, lambda name: (tensors[f"{name}.weight"].format, f"{name}.bias" in tensors)
        )
        return tuple(linear({name: rows[name] for name in run}) for _, run in runs)

    # The largest first, while the least else is in memory beside their copies.
    embedding = matrix({"token_embd.weight": range(config.vocabulary)})
    if "output.weight" in tensors or ranks.count > 1:
        output = by_rows("output" if "output.weight" in tensors else "token_embd")
    else:
        output = Linear(embedding, None)
    sb.release_memory(device)
    layers = []
    for number, window in enumerate(config.windows):
        progress("loading layer", number + 1, len(config.windows))
        prefix = f"blk.{number}"
        layers.append(
            Layer(
                attention_norm=norm(f"{prefix}.attn_norm"),
                qkv=by_heads(prefix),
                q_norm=norm(f"{prefix}.attn_q_norm") if config.norms_heads else None,
                k_norm=norm(f"{prefix}.attn_k_norm") if config.norms_heads else None,
                output=by_rows(f"{prefix}.attn_output"),
                mlp_norm=norm(f"{prefix}.ffn_norm"),
                gate=by_rows(f"{prefix}.ffn_gate"),
                up=by_rows(f"{prefix}.ffn_up"),
                down=by_rows(f"{prefix}.ffn_down"),
                window=window,
            )
        )
    for each in {device.name, "cpu"}:
        sb.release_memory(each)
    is_quantized = quantize is not None or any(tensor.format not in FLOATS for tensor in tensors.values())
    return Weights(embedding, layers, norm("output_norm"), output, is_quantized)
