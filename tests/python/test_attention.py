"""Attention against float64 and PyTorch. Its formula runs in docs/numerics.md."""

import numpy as np
import pytest
from support import assert_same_bits, normal, require_module

import samebits as sb


def operands(queries, keys, size=16, heads=4, key_heads=2, batch=2, dtype=np.float32):
    shapes = [(heads, queries), (key_heads, keys), (key_heads, keys)]
    return [(normal(batch, *shape, size, seed=seed) / 2).astype(dtype) for seed, shape in enumerate(shapes)]


def in_float64(q, k, v, scale=None, causal=False, window=None, mask=None, softcap=None):
    q, k, v = (x.astype(np.float64) for x in (q, k, v))
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], axis=1) for x in (k, v))
    scores = q @ k.swapaxes(-1, -2) * (q.shape[-1] ** -0.5 if scale is None else scale)
    if softcap:
        scores = softcap * np.tanh(scores / softcap)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    ahead = np.arange(k.shape[2]) - np.arange(k.shape[2] - q.shape[2], k.shape[2])[:, None]
    scores = np.where((causal & (ahead > 0)) | (abs(ahead) >= (window or np.inf)), -np.inf, scores)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True, initial=-1e300))
    return weights @ v / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"causal": True, "scale": -0.7},
        {"scale": 0, "window": 9, "mask": normal(150)},
        {"causal": True, "window": 130, "softcap": 1.5},
        {"mask": normal(2, 1, 20, 150) > 0},
        {"mask": np.where(normal(150) > 1, -np.inf, normal(4, 1, 150)), "softcap": 2},
    ],
    ids=lambda options: "-".join(options),
)
def test_the_options_mean_what_they_do_elsewhere(options):
    q, k, v = operands(20, 150)
    np.testing.assert_allclose(sb.attention(q, k, v, **options), in_float64(q, k, v, **options), atol=3e-6)


def test_queries_before_the_first_key_see_nothing():
    q, k, v = operands(5, 3)
    np.testing.assert_allclose(
        sb.attention(q, k, v, causal=True), in_float64(q, k, v, causal=True), atol=1e-6
    )
    assert_same_bits(sb.attention(q, k[:, :, :0], v[:, :, :0]), np.zeros_like(q))
    assert sb.attention(q[:, :, :0], k, v).shape == (2, 4, 0, 16)


def test_huge_logits_and_the_lowest_float_as_a_mask_give_no_nan():
    q, k, v = operands(3, 140)
    np.testing.assert_allclose(
        sb.attention(q * 1e15, k * 1e15, v), in_float64(q * 1e15, k * 1e15, v), atol=1e-6
    )
    lowest = np.full(140, np.finfo(np.float32).min)
    np.testing.assert_allclose(sb.attention(q, k, v, mask=lowest), in_float64(0 * q, k, v), atol=1e-6)
    half = np.full((1, 1, 2, 64), 40, np.float16)  # q . k = 102,400
    assert_same_bits(sb.attention(half, half, half), half)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize(
    ("queries", "keys", "size"),
    [(1, 8, 128), (1, 64, 128), (1, 128, 64), (1, 512, 64), (1, 4096, 128), (96, 96, 64)],
)
def test_it_is_as_accurate_as_pytorch(dtype, queries, keys, size):
    torch = require_module("torch")
    batch = max(4096 // (queries * keys), 1)  # over few rows, the deviation is that of the worst one
    q, k, v = operands(queries, keys, size, heads=16, key_heads=4, batch=batch, dtype=sb.DType[dtype].dtype)
    exact = in_float64(q, k, v, causal=True)
    tensors = [torch.from_dlpack(sb.asarray(x)) for x in (q, k, v)]
    theirs = torch.nn.functional.scaled_dot_product_attention(
        *tensors, is_causal=queries > 1, enable_gqa=True
    )
    ours = np.asarray(sb.attention(q, k, v, causal=True), np.float64)
    assert (ours - exact).std() <= (theirs.double().numpy() - exact).std()


def test_the_error_of_a_short_decoding_step_does_not_grow():
    q, k, v = operands(1, 64, 128, heads=16, key_heads=4, batch=1)
    assert (np.asarray(sb.attention(q, k, v), np.float64) - in_float64(q, k, v)).std() < 2.7e-8


def test_a_window_has_the_same_bits_over_a_trimmed_cache(device):
    q, k, v = (sb.asarray(x, device=device) for x in operands(1, 1212, batch=1))
    whole = sb.attention(q, k, v, causal=True, window=512)
    assert_same_bits(sb.attention(q, k[:, :, 700:], v[:, :, 700:], causal=True, window=512, start=700), whole)


def test_padding_on_the_left_changes_no_bit():
    q, k, v = operands(1, 200)
    padding = np.array([0, 37])
    batched = sb.attention(q, k, v, mask=(np.arange(200) >= padding[:, None])[:, None, None], start=-padding)
    assert_same_bits(batched[1:], sb.attention(q[1:], k[1:, :, 37:], v[1:, :, 37:]))


def test_every_way_of_hiding_a_key_gives_the_same_bits():
    q, k, v = operands(20, 20, size=128)
    seen = np.tri(20, dtype=bool)
    for mask in (seen, np.where(seen, 0, -np.inf), np.where(seen, 0, np.finfo(np.float32).min)):
        assert_same_bits(sb.attention(q, k, v, mask=mask), sb.attention(q, k, v, causal=True))


def test_a_float8_cache_is_read_as_its_values():
    q, k, v = operands(2, 40)
    k, v = sb.astype(k, sb.float8_e4m3fn), sb.astype(v, sb.float8_e5m2)
    assert_same_bits(sb.attention(q, k, v), sb.attention(q, k.astype(sb.float32), v.astype(sb.float32)))


def test_a_serving_step_writes_and_reads_its_pools_in_place():
    @sb.compile(shapeless=True, donate=("keys", "values"))
    def step(keys, values, table, lengths, q, k, v):
        where = table[sb.arange(lengths.shape[0]), (lengths - 1) // 4], (lengths - 1) % 4
        keys, values = keys.at[where].set(k), values.at[where].set(v)
        return keys, values, sb.paged_attention(q, keys, values, table, lengths, causal=True)

    q, k, v = operands(11, 11)
    whole = np.asarray(sb.attention(q, k, v, causal=True))
    keys, values = (sb.full((6, 4, 2, 16), sb.nan) for _ in range(2))
    address = np.asarray(keys).ctypes.data
    for i in range(11):
        table, lengths = np.int32([[5, 0, 3], [1, 4, 2]]), np.int32([i + 1] * 2)
        keys, values, result = step(keys, values, table, lengths, q[:, :, i], k[:, :, i], v[:, :, i])
        assert_same_bits(result, whole[:, :, i])
    assert np.asarray(keys).ctypes.data == address
    assert step.stats().traces == 1


def dense(q=(1, 4, 2, 8), k=(1, 2, 3, 8), v=None, dtype=np.float32, **options):
    return sb.attention(np.zeros(q, dtype), np.zeros(k, np.float32), np.zeros(v or k, np.float32), **options)


def paged(table=((0,), (1,)), lengths=(1, 1), tokens=2, **options):
    pool = np.zeros((2, 4, 1, 8), np.float32)
    return sb.paged_attention(
        np.zeros((tokens, 1, 8), np.float32), pool, pool, np.array(table), np.array(lengths), **options
    )


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: dense(q=(4, 2, 8)), sb.ShapeError, r"q must have the shape \(batch, heads, queries, size\)"),
        (lambda: dense(q=(2, 4, 2, 8)), sb.ShapeError, "differ in their batch"),
        (lambda: dense(q=(1, 3, 2, 8)), sb.ShapeError, "3 query heads cannot share 2 key heads"),
        (lambda: dense(q=(1, 4, 2, 9)), sb.ShapeError, "queries have size 9, but keys have size 8"),
        (lambda: dense(v=(1, 2, 4, 8)), sb.ShapeError, "do not match values"),
        (lambda: dense(v=(1, 2, 3, 257)), sb.ShapeError, "from 1 to 256, not 257"),
        (lambda: dense(dtype=np.float64), TypeError, "not float64"),
        (lambda: dense(window=0), ValueError, "counts the token itself"),
        (lambda: dense(scale=np.nan), ValueError, "scale must be"),
        (lambda: dense(softcap=0), ValueError, "softcap must be"),
        (lambda: dense(mask=np.ones((3, 2), bool)), sb.ShapeError, "does not broadcast to"),
        (lambda: dense(mask=np.ones(3, int)), TypeError, "a mask is bool"),
        (lambda: dense(start=np.zeros(2, int)), sb.ShapeError, "one element for each of the 1 sequences"),
        (lambda: paged(tokens=3), sb.ShapeError, "give query_counts"),
        (lambda: paged(lengths=(1.0, 1.0)), TypeError, "lengths must be integers"),
        (lambda: paged(table=((0,), (2**32,))), IndexError, "a page is not in the pool"),
        (lambda: paged(lengths=(1, 5)), IndexError, "index 5"),
        (lambda: paged(tokens=4, causal=True), IndexError, "the lengths: index 2"),
        (lambda: paged(query_counts=np.array([2, 1])), IndexError, "query counts"),
    ],
)
def test_bad_input_names_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("size", [1, 5])
def test_a_head_of_one_element_or_a_broadcast_one_is_padded_with_zeros(size, device):
    def attend(q, k, v):
        return sb.attention(*(sb.broadcast_to(x, (*x.shape[:3], size)) for x in (q, k, v)))

    q, k, v = operands(3, 7, size=1)
    expected = attend(*(sb.asarray(x, device="reference") for x in (q, k, v)))
    wanted = in_float64(*(np.repeat(x, size, -1) for x in (q, k, v)))
    np.testing.assert_allclose(np.asarray(expected.to_device("cpu")), wanted, atol=1e-5)
    for function in attend, sb.compile(attend):
        assert_same_bits(function(*(sb.asarray(x, device=device) for x in (q, k, v))), expected)
