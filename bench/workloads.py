"""The workloads, written once from primitives. `xp` is a library's spelling of them (see libraries.py)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

VOCABULARY = 151936
DEFAULT_ROWS = {"cuda": 16384, "cpu": 4096}


@dataclass(frozen=True)
class Input:
    dtype: str
    shape: tuple[int, ...]
    batch_axis: int | None = 0
    """The axis that becomes the first of each output, so that a sample along it can be checked alone."""
    non_negative: bool = False


@dataclass(frozen=True)
class Workload:
    name: str
    graph: Callable[..., Any]
    inputs: tuple[Input, ...]


def cast(xp: Any, x: Any) -> Any:
    return xp.cast(x, "bfloat16")


def where_less(xp: Any, a: Any, b: Any) -> Any:
    return xp.where(a < b, a, b)


def swiglu(xp: Any, g: Any, u: Any) -> Any:
    return g * (1 / (1 + xp.exp(-g))) * u


def gelu_tanh(xp: Any, x: Any) -> Any:
    return 0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def softcap(xp: Any, x: Any) -> Any:
    return xp.tanh(x / 30) * 30


def adamw(xp: Any, p: Any, g: Any, m: Any, v: Any) -> Any:
    """The tenth step of torch.optim.AdamW with its default settings."""
    rate, beta1, beta2, epsilon, decay, step = 1e-3, 0.9, 0.999, 1e-8, 0.01, 10
    m = beta1 * m + (1 - beta1) * g
    v = beta2 * v + (1 - beta2) * g * g
    denominator = xp.sqrt(v) / math.sqrt(1 - beta2**step) + epsilon
    return p * (1 - rate * decay) - rate / (1 - beta1**step) * (m / denominator), m, v


def add_rmsnorm(xp: Any, x: Any, r: Any, w: Any) -> Any:
    h = x + r
    f = xp.cast(h, "float32")
    return h, xp.cast(f / xp.sqrt(xp.row_mean(f * f) + 1e-6), "bfloat16") * w


def layernorm(xp: Any, x: Any, w: Any, b: Any) -> Any:
    d = x - xp.row_mean(x)
    return d / xp.sqrt(xp.row_mean(d * d) + 1e-5) * w + b


def softmax(xp: Any, x: Any) -> Any:
    return xp.cast(xp.softmax(xp.cast(x, "float32")), "bfloat16")


def min_p(xp: Any, x: Any) -> Any:
    p = xp.softmax(x)
    return xp.where(p >= xp.row_max(p) * 0.3, x, -math.inf)


def log_softmax(xp: Any, x: Any) -> Any:
    f = xp.cast(x, "float32")
    d = f - xp.row_max(f)
    return xp.cast(d - xp.log(xp.row_sum(xp.exp(d))), "bfloat16")


def rope(xp: Any, x: Any, c: Any, s: Any) -> Any:
    a, b = x[..., :64], x[..., 64:]
    return xp.concat([a * c - b * s, b * c + a * s])


def quantize_fp8(xp: Any, x: Any) -> Any:
    f = xp.cast(x, "float32")
    s = xp.row_max(abs(f)) / 448
    return xp.cast(f / s, "float8_e4m3fn"), s


def transpose_add(xp: Any, a: Any, b: Any) -> Any:
    return a + b.T


def column_sum(xp: Any, x: Any) -> Any:
    return xp.column_sum(xp.cast(x, "float32"))


def all_workloads(rows: int, columns: int = 4096) -> list[Workload]:
    f32, bf16 = Input("float32", (rows, columns)), Input("bfloat16", (rows, columns))
    f32_weight, bf16_weight = Input("float32", (columns,), None), Input("bfloat16", (columns,), None)
    angles = Input("bfloat16", (rows, 1, 64))

    def logits(count: int, dtype: str = "float32") -> tuple[Input]:
        return (Input(dtype, (max(count, 1), VOCABULARY)),)

    return [
        Workload("cast", cast, (f32,)),
        Workload("where_less", where_less, (f32, f32)),
        Workload("swiglu", swiglu, (bf16, bf16)),
        Workload("gelu_tanh", gelu_tanh, (bf16,)),
        Workload("softcap", softcap, (f32,)),
        Workload("adamw", adamw, (f32, f32, f32, replace(f32, non_negative=True))),
        Workload("add_rmsnorm", add_rmsnorm, (bf16, bf16, bf16_weight)),
        Workload("layernorm", layernorm, (f32, f32_weight, f32_weight)),
        Workload("softmax", softmax, (bf16,)),
        Workload("min_p_1", min_p, logits(1)),
        Workload("min_p_32", min_p, logits(32)),
        Workload("min_p_big", min_p, logits(rows // 32)),
        Workload("log_softmax", log_softmax, logits(rows // 16, "bfloat16")),
        Workload("rope", rope, (Input("bfloat16", (rows, 32, 128)), angles, angles)),
        Workload("quantize_fp8", quantize_fp8, (bf16,)),
        Workload("transpose_add", transpose_add, (f32, Input("float32", (columns, rows), 1))),
        Workload("column_sum", column_sum, (Input("bfloat16", (rows, columns), 1),)),
    ]
