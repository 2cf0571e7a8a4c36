"""The calls whose kernels compare_kernels.py compares. Together they reach every schedule.

Any commit since release 0.1.0 can compile them, but for those of an operation that it lacks.
"""

import functools
import math
import mmap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import samebits as sb
from bench import workloads
from bench.libraries import SAMEBITS_PRIMITIVES
from decoder import Config, Decoder
from decoder_hashes import weight_shapes


@dataclass(frozen=True)
class Case:
    name: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    donate: tuple[int, ...] = ()


def array(dtype: str, *shape: int) -> sb.Array:
    """An array whose pages are never touched, so that it takes no memory, and whose alignment is fixed."""
    element = sb.DType[dtype].dtype
    memory = mmap.mmap(-1, math.prod(shape) * element.itemsize, flags=mmap.MAP_PRIVATE)
    return sb.asarray(np.frombuffer(memory, element).reshape(shape))


f32 = functools.partial(array, "float32")
bf16 = functools.partial(array, "bfloat16")
i32 = functools.partial(array, "int32")


def case(name: str, function: Callable[..., Any], *arguments: Any, donate: tuple[int, ...] = ()) -> Case:
    """Names the case after its first array too, so that one function can be tried at many shapes."""
    first = arguments[0]
    return Case(f"{name}-{first.dtype.name}-{'x'.join(map(str, first.shape))}", function, arguments, donate)


def benchmark() -> Iterator[Case]:
    seen = set()
    for rows in workloads.DEFAULT_ROWS.values():
        for workload in workloads.all_workloads(rows):
            if (workload.name, workload.inputs) not in seen:
                seen.add((workload.name, workload.inputs))
                inputs = (array(each.dtype, *each.shape) for each in workload.inputs)
                function = functools.partial(workload.graph, SAMEBITS_PRIMITIVES)
                yield case(f"bench-{workload.name}", function, *inputs)


def maps() -> Iterator[Case]:
    for size in (1, 7, 12, 1001, 1 << 20):
        yield case("map", lambda x, scale: x * scale + 1, f32(size), 0.5)
    for dtype in ("bool", "int8", "uint16", "int64", "float16", "float64", "float8_e4m3fn", "float8_e5m2"):
        yield case("casts", lambda x: (x.astype(sb.float32) * 3).astype(x.dtype), array(dtype, 64, 1000))
    yield case("integers", lambda a, b: (a // b + a % 7) ^ (a << b), i32(4096), i32(4096))
    yield case("trigonometry", lambda x: sb.sin(x) + sb.atan2(x, sb.erf(x)), f32(4096))
    yield case("power", lambda x, y: sb.log1p(x**y), f32(4096), f32(4096))
    yield case("random", lambda key: sb.random.normal(key, (64, 1000)), array("uint32", 2))
    yield case("tiny-rows", lambda x, y: x * x[:, :1] + y, f32(90_000, 3), f32(3))
    yield case("outer", lambda x, y: x[:, None] - y, f32(300), f32(500))
    yield case("shared-divisor", lambda x, y: x / y, f32(1024, 1024), f32(1024, 1))
    yield case("table", lambda x: sb.tanh(sb.exp(x) * x), array("float16", 1 << 22))
    yield case("wide-indices", lambda x: sb.broadcast_to(x, (1 << 32, *x.shape))[-1] * 3, f32(70, 37))


def layouts() -> Iterator[Case]:
    for x in (f32(2, 131, 70), bf16(132, 200), array("uint8", 1024, 1024)):
        yield case("transpose", lambda x: x.mT * 3, x)
    yield case("permute", lambda x: sb.permute_dims(x, (0, 2, 1, 3)) + 1, bf16(4, 128, 8, 64))
    yield case("every-other", lambda x: x + 1, f32(512, 1024)[:, ::2])
    yield case("misaligned", lambda x: x + 1, f32(512, 1024)[:, 1:])
    yield case("reversed", lambda x: x + 1, f32(512, 1024)[::-1, ::-1])
    yield case("strided-softmax", sb.softmax, f32(512, 1024).mT)
    yield case("concat", lambda a, b: sb.concat([a, sb.flip(b, axis=1)], axis=1), f32(64, 37), f32(64, 128))
    yield case("stack", lambda a, b: sb.stack([a + b, a - b], axis=-1), f32(64, 128), f32(64, 128))
    yield case("pad-roll", lambda x: sb.roll(sb.pad(x, 2), 5, axis=1), f32(60, 100))
    yield case("embedding", lambda table, tokens: table[tokens] * 2, bf16(32000, 576), i32(4, 16))
    yield case("gather", lambda x, at: sb.take_along_axis(x, at, axis=1), f32(64, 1000), i32(64, 8))

    def append(cache: sb.Array, row: sb.Array, at: int) -> sb.Array:
        return sb.slice_update(cache, np.s_[:, at : at + 1], row * 2)

    yield case("update", append, bf16(8, 512, 64), bf16(8, 1, 64), 17)
    yield case("update-donated", append, bf16(8, 512, 64), bf16(8, 1, 64), 17, donate=(0,))
    yield case("map-donated", lambda x, y: x * 2 + y, f32(512, 1024), f32(512, 1024), donate=(0,))


def normalized(x: sb.Array) -> sb.Array:
    """Two reductions, one after the other, and then a store for each element."""
    shifted = x.astype(sb.float32) - sb.min(x, axis=-1, keepdims=True)
    return (shifted / sb.sum(shifted * shifted, axis=-1, keepdims=True)).astype(x.dtype)


def interleavings() -> Iterator[Case]:
    def turn(x: sb.Array, cos: sb.Array, sin: sb.Array) -> sb.Array:
        a, b = x[..., ::2], x[..., 1::2]
        return sb.stack([a * cos - b * sin, b * cos + a * sin], axis=-1).reshape(x.shape)

    def turn_in_float32(x: sb.Array, cos: sb.Array, sin: sb.Array) -> sb.Array:
        return turn(x.astype(sb.float32), cos, sin).astype(x.dtype)

    yield case("pairs", turn, bf16(32, 2048, 128), bf16(2048, 64), bf16(2048, 64))
    yield case("pairs-cast", turn_in_float32, bf16(32, 2048, 128), f32(2048, 64), f32(2048, 64))
    yield case("every-other", lambda x: x[::2] * 2, f32(1 << 20))
    yield case("grey", lambda x: x[..., 0] * 0.3 + x[..., 1] * 0.6 + x[..., 2] * 0.1, f32(512, 512, 3))


def reductions() -> Iterator[Case]:
    short = [(3, 7), (40_000, 7), (20_000, 16), (37, 33), (8192, 64), (4096, 100), (4096, 128)]
    whole_and_ragged_tiles = [(512, 1000), (512, 1024), (512, 1025), (512, 2304), (64, 8200)]
    for shape in [*short, *whole_and_ragged_tiles, (9, 40_000), (2, 140_004), (300, 600_000)]:
        yield case("rows", normalized, f32(*shape))
    for shape in [(4096, 12), (512, 1152), (64, 32_768)]:
        yield case("rows", normalized, bf16(*shape))
    for shape in [(500, 12), (100, 4096), (2998, 40), (41_000, 8), (64, 200_000)]:
        yield case("columns", lambda x: sb.sum(x, axis=0), f32(*shape))
    yield case("column-softmax", lambda x: sb.softmax(x, axis=0), f32(300, 512))
    for x in (f32(1_060_001), f32(1 << 26), i32(5000)):
        yield case("total", sb.sum, x)
    yield case("row-sums", lambda x: sb.sum(x, axis=-1), f32(2048, 50_000))
    yield case("two-axes", lambda x: sb.mean(x, axis=(0, 2)), f32(32, 64, 196))
    yield case("variance", lambda x: sb.var(x, axis=-1), array("float64", 9, 1100))
    yield case("argmax", lambda x: sb.argmax(x, axis=-1), bf16(8, 32000))
    yield case("any-prod", lambda x: (sb.any(x > 0, axis=-1), sb.prod(x, axis=-1)), f32(256, 300))
    for x in (f32(4096, 16), f32(4, 50_000), f32(1 << 25), i32(64, 1000)):
        yield case("scan", lambda x: sb.cumulative_sum(x, axis=-1), x)
    yield case("column-scan", lambda x: sb.cumulative_sum(x, axis=0), f32(300, 512))


def products() -> Iterator[Case]:
    for x, weights in [
        (f32(1, 576), f32(1536, 576)),
        (f32(3, 1152), f32(512, 1152)),
        (f32(4, 1000), f32(512, 1000)),
        (bf16(8, 4096), bf16(4096, 4096)),
    ]:
        yield case("linear", lambda x, weights: x @ weights.mT, x, weights)
    yield case("matmul", sb.matmul, f32(4, 512), f32(512, 1024))
    yield case("matmul", sb.matmul, bf16(8, 16, 64), bf16(8, 64, 200))


def tiled_products() -> Iterator[Case]:
    yield case("tiled-linear", lambda x, weights: x @ weights.mT, f32(64, 1100), f32(256, 1100))
    if not hasattr(sb, "quantized_matmul"):
        return
    for format, rows in [("Q4_0", 1), ("int8_256", 200)]:
        weights = sb.quantize(f32(512, 2048), format)
        yield case(f"quantized-{format}", functools.partial(_times, weights), bf16(rows, 2048))


def _times(weights: "sb.Quantized", x: sb.Array) -> sb.Array:
    return sb.quantized_matmul(x, weights)


def attention() -> Iterator[Case]:
    if not hasattr(sb, "attention"):
        return
    cache, pool = bf16(2, 2, 1000, 64), bf16(100, 16, 2, 64)
    for queries in (1, 1000):
        yield case(
            "attention",
            lambda q, k, v: sb.attention(q, k, v, causal=True),
            bf16(2, 8, queries, 64),
            cache,
            cache,
        )

    def paged(q: sb.Array, pool: sb.Array, table: sb.Array, lengths: sb.Array, counts: sb.Array) -> sb.Array:
        return sb.paged_attention(q, pool, pool, table, lengths, query_counts=counts, causal=True)

    yield case("paged-attention", paged, bf16(9, 8, 64), pool, i32(3, 40), i32(3), i32(3))


def sampling() -> Iterator[Case]:
    for x in (f32(16, 100), f32(16, 1000), f32(100_000)):
        yield case("sort", sb.sort, x)
    yield case("argsort", sb.argsort, bf16(2, 5000))
    yield case("searchsorted", sb.searchsorted, f32(1000), f32(64))
    yield case("top-k", lambda x: sb.top_k(x, 50), f32(4, 151_936))

    def sample(logits: sb.Array, keys: sb.Array) -> sb.Array:
        return sb.sample(keys, logits, temperature=0.8, top_k=50, top_p=0.9, min_p=0.05)

    yield case("sample", sample, f32(3, 32000), array("uint32", 3, 2))

    if not hasattr(sb, "log_probability"):
        return

    def sample_rows(logits: sb.Array, keys: sb.Array, temperature: sb.Array, k: sb.Array) -> sb.Array:
        return sb.sample(keys, logits, temperature=temperature, top_k=k, top_p=0.9, max_top_k=64)

    yield case("sample-rows", sample_rows, f32(3, 32000), array("uint32", 3, 2), f32(3), array("int32", 3))


def scatters() -> Iterator[Case]:
    if not hasattr(sb.Array, "at"):
        return

    def remember(pool: sb.Array, pages: sb.Array, slots: sb.Array, keys: sb.Array) -> sb.Array:
        return pool.at[pages, slots].set(keys)

    yield case("scatter", remember, bf16(512, 16, 8, 128), i32(32), i32(32), bf16(32, 8, 128), donate=(0,))
    yield case("scatter-add", lambda x, at, rows: x.at[at].add(rows), f32(1000, 64), i32(3000), f32(3000, 64))


def decoder_steps() -> Iterator[Case]:
    if not hasattr(sb, "Bounds"):  # the example uses more than release 0.1.0 has
        return
    config = Config(num_hidden_layers=1)
    for dtype, batch, count in [("float32", 1, 1), ("bfloat16", 3, 5)]:
        weights = {
            f"model.{name}.weight": array(dtype, *size) for name, size in weight_shapes(config).items()
        }
        cache = tuple(array(dtype, batch, config.num_key_value_heads, 64, config.head_size) for _ in "kv")
        forward = Decoder(config, weights, compiled=False).forward
        yield case(f"decoder-{dtype}", forward, i32(batch, count), [cache], 9, 0.8, 0, donate=(1,))


def corpus() -> Iterator[Case]:
    for part in (
        benchmark,
        maps,
        layouts,
        interleavings,
        reductions,
        products,
        tiled_products,
        attention,
        sampling,
        scatters,
        decoder_steps,
    ):
        yield from part()
