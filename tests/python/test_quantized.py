"""Quantised weights, against the `gguf` and `mlx` packages and the definition in docs/numerics.md."""

import copy
import re

import ml_dtypes
import numpy as np
import pytest
from support import ROOT, assert_same_bits, normal, require_module

import samebits as sb

gguf = require_module("gguf")

# The bytes of a block at which d and m start.
GGUF_SCALES = {
    "Q8_0": [0],
    "Q4_0": [0],
    "Q4_1": [0, 2],
    "Q5_0": [0],
    "Q5_1": [0, 2],
    "Q4_K": [0, 2],
    "Q5_K": [0, 2],
    "Q6_K": [208],
    "MXFP4": [0],
}
FLOATS = [np.float32, np.float16, ml_dtypes.bfloat16]
AFFINE = [(bits, group) for bits in (4, 8) for group in (32, 64, 128)]


@pytest.fixture(autouse=True)
def _quiet_overflow():
    with np.errstate(all="ignore"):
        yield


def random_bytes(format, *shape, seed=0):
    """Blocks for weights of this shape, as (..., blocks of a row, bytes of a block)."""
    length, size = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[format]]
    return np.random.default_rng(seed).integers(0, 256, (*shape[:-1], shape[-1] // length, size), np.uint8)


def with_scales(format, blocks, *scales):
    blocks = blocks.copy()
    for start, scale in zip(GGUF_SCALES[format], scales, strict=False):
        field = np.full((*blocks.shape[:-1], 1), scale, np.uint8 if format == "MXFP4" else np.float16)
        blocks[..., start : start + field.itemsize] = field.view(np.uint8)
    return blocks


def random_scales(format, blocks):
    shape = (*blocks.shape[:-1], 1)
    if format == "MXFP4":
        return [np.random.default_rng(1).integers(120, 130, shape)]
    return [normal(*shape, seed=start).astype(np.float16) / 64 for start in GGUF_SCALES[format]]


def as_rows(blocks):
    return blocks.reshape(*blocks.shape[:-2], blocks.shape[-2] * blocks.shape[-1])


def gguf_rows(format, *shape, seed=0):
    blocks = random_bytes(format, *shape, seed=seed)
    return as_rows(with_scales(format, blocks, *random_scales(format, blocks)))


def weights(format, *shape, seed=0, device=None):
    return sb.Quantized.from_gguf(gguf_rows(format, *shape, seed=seed), format, device=device)


def gguf_values(rows, format):
    return gguf.dequantize(rows, gguf.GGMLQuantizationType[format])


@pytest.fixture(scope="module")
def definition():
    """The names that the manual's NumPy defines."""
    blocks = re.findall(r"^```python\n(.*?)^```$", (ROOT / "docs/numerics.md").read_text(), re.M | re.S)
    names = {}
    exec(next(block for block in blocks if "def quantized_product" in block), names)
    return names


# Unpacking


@pytest.mark.parametrize("format", GGUF_SCALES)
def test_any_bytes_unpack_as_gguf_unpacks_them(format):
    rows = as_rows(random_bytes(format, 2, 35, 1024))  # with NaN, infinite and subnormal scales
    w = sb.Quantized.from_gguf(rows, format)
    assert (w.shape, w.format, w.dtype, w.device) == ((2, 35, 1024), format, sb.float32, sb.Device("cpu"))
    assert_same_bits(sb.dequantize(w), gguf_values(rows, format))


def test_every_mxfp4_exponent():
    rows = as_rows(with_scales("MXFP4", random_bytes("MXFP4", 256, 32), np.arange(256).reshape(-1, 1, 1)))
    assert_same_bits(sb.dequantize(sb.Quantized.from_gguf(rows, "MXFP4")), gguf_values(rows, "MXFP4"))


@pytest.mark.parametrize(("bits", "group"), AFFINE)
def test_affine_weights_unpack_as_mlx_unpacks_them(bits, group):
    mx = require_module("mlx.core")
    for dtype in FLOATS:
        floats = mx.array(normal(2, 19, 256)).astype(getattr(mx, np.dtype(dtype).name))
        words, scales, biases = mx.quantize(floats, group, bits, stream=mx.cpu)
        expected = mx.dequantize(words, scales, biases, group, bits, stream=mx.cpu)
        scales, biases, expected = (
            np.array(each.astype(mx.float32)).astype(dtype) for each in (scales, biases, expected)
        )
        w = sb.Quantized.from_affine(np.array(words), scales, biases, group_size=group, bits=bits)
        assert (w.shape, w.format) == ((2, 19, 256), f"affine{bits}_{group}")
        assert_same_bits(sb.dequantize(w), expected)


@pytest.mark.parametrize("format", GGUF_SCALES)
def test_weights_take_about_their_size_in_the_file(format):
    rows = gguf_rows(format, 64, 512)
    assert rows.nbytes <= sb.Quantized.from_gguf(rows, format).nbytes <= 1.03 * rows.nbytes


def test_a_tensor_that_many_threads_repack():
    rows = gguf_rows("Q8_0", 3, 350, 2048)
    assert_same_bits(sb.dequantize(sb.Quantized.from_gguf(rows, "Q8_0")), gguf_values(rows, "Q8_0"))


def test_blocks_may_be_strided_or_unaligned_and_are_not_kept():
    rows = gguf_rows("Q5_1", 10, 64)
    shifted = np.concatenate([np.zeros(1, np.uint8), rows.ravel()])[1:].reshape(rows.shape)
    for view in shifted, rows[::-2], np.asfortranarray(rows), rows[:, 24:]:
        expected = gguf_values(np.ascontiguousarray(view), "Q5_1")
        w = sb.Quantized.from_gguf(view, "Q5_1")
        view[...] ^= 0x10
        assert_same_bits(sb.dequantize(w), expected)


@pytest.mark.parametrize("shape", [(40, 512), (3, 5, 256)])
def test_looking_up_rows(device, shape):
    rows = gguf_rows("Q6_K", *shape)
    w, indices = sb.Quantized.from_gguf(rows, "Q6_K", device=device), np.int32([[2, -1], [0, 2]])
    expected = gguf_values(rows, "Q6_K")[indices]
    lookup = sb.compile(lambda w, indices: sb.dequantize(w, indices=indices) * 2, shapeless=True)
    indices = sb.asarray(indices, device=device)
    assert_same_bits(sb.dequantize(w, indices=indices), expected)
    assert_same_bits(lookup(w, indices), expected * 2)
    assert lookup.kernel_count(w, indices) == 1  # so the rest of the table is never written out


def test_a_row_of_padding_cannot_be_looked_up():
    with pytest.raises(IndexError, match="index 5 is out of range for an axis of size 5"):
        sb.dequantize(weights("Q8_0", 5, 32), indices=np.int32([5]))


# Rounding


def awkward_floats(rows, length):
    w = normal(rows, length)
    w[0] = 0
    w[1] = -0.0
    w[2] = np.resize(np.r_[127, np.arange(-15, 16) + 0.5], length)  # ties
    w[3] = np.resize(np.r_[127, np.nextafter(np.float32(0.5), 0), np.arange(30) / 4], length)
    w[4] = np.resize([1, -8, 8, 3.5], length)  # the largest magnitude with either sign first
    w[5] = -w[4]
    w[6] *= 1e-6
    return w


@pytest.mark.parametrize("format", ["Q8_0", "Q4_0"])
def test_quantize_rounds_as_gguf_does(device, format):
    for floats in awkward_floats(21, 96), awkward_floats(32, 64).astype(np.float16).reshape(2, 16, 64):
        expected = gguf.quantize(floats.astype(np.float32), gguf.GGMLQuantizationType[format])
        w = sb.quantize(sb.asarray(floats, device=device), format)
        assert (w.shape, w.device) == (floats.shape, device)
        assert_same_bits(sb.dequantize(w.to_device("cpu")), gguf_values(expected, format))


@pytest.mark.parametrize("length", [128, 256])
def test_the_native_formats_round_as_a_product_rounds_x(definition, length):
    floats, x = awkward_floats(21, 1280), normal(3, 1280)
    floats[7] *= 1e-11  # its scale counts as zero
    codes, scales = definition["round_blocks"](floats.reshape(21, -1, length))
    w = sb.quantize(floats, f"int8_{length}")
    assert_same_bits(sb.dequantize(w), (codes.astype(np.float32) * scales[..., None]).reshape(floats.shape))
    assert_same_bits(
        sb.quantized_matmul(x, w), [definition["quantized_product"](r, codes, scales) for r in x]
    )


# The product


def rows_of_every_magnitude(length):
    """Blocks on both sides of the least scale, subnormal ones, and sums that overflow."""
    magnitudes = np.float32([1, 1, 2**-35, 2**-36, 2**-130, 2**100, 2**124])
    x = normal(len(magnitudes), length) * magnitudes[:, None]
    x[1] *= np.repeat(np.exp2(np.resize(np.float32([0, -9, 11, -60]), length // 32)), 32)
    return x


@pytest.mark.parametrize("format", GGUF_SCALES)
def test_gguf_products_follow_the_definition(definition, format):
    blocks = random_bytes(format, 19, 2304)
    scales = random_scales(format, blocks)
    if format == "MXFP4":
        scales[0][:4] = np.reshape([0, 87, 88, 254], (4, 1, 1))
    w = sb.Quantized.from_gguf(as_rows(with_scales(format, blocks, *scales)), format)

    def integers(*unit_scales):
        values = gguf_values(as_rows(with_scales(format, blocks, *unit_scales)), format)
        return values.astype(np.int32).reshape(*blocks.shape[:2], -1)

    if format == "MXFP4":
        terms = [integers(128), np.ldexp(np.float32(1), scales[0][..., 0] - 128)]
    else:
        terms = [integers(1, 0), scales[0][..., 0].astype(np.float32)]
    if len(scales) == 2:
        sign = -1 if format.endswith("_K") else 1
        terms += [sign * integers(0, 1), sign * scales[1][..., 0].astype(np.float32)]
    x = rows_of_every_magnitude(2304)
    assert_same_bits(sb.quantized_matmul(x, w), [definition["quantized_product"](row, *terms) for row in x])


@pytest.mark.parametrize(
    ("bits", "group", "dtype"), [(*each, FLOATS[i % 3]) for i, each in enumerate(AFFINE)]
)
def test_affine_products_follow_the_definition(definition, bits, group, dtype):
    words = np.random.default_rng(0).integers(0, 2**32, (19, 1152 * bits // 32), np.uint32)
    codes = words[..., None] >> np.arange(0, 32, bits, dtype=np.uint32) & 2**bits - 1
    codes = codes.reshape(19, -1, group).astype(np.int32)
    scales, biases = (normal(19, 1152 // group, seed=seed) for seed in (1, 2))
    scales[:3] *= 2**-41
    biases[1:4] *= 2**-41
    scales, biases = scales.astype(dtype), biases.astype(dtype)
    w = sb.Quantized.from_affine(words, scales, biases, group_size=group, bits=bits)
    terms = codes, scales.astype(np.float32), np.ones_like(codes), biases.astype(np.float32)
    x = rows_of_every_magnitude(1152)
    assert_same_bits(sb.quantized_matmul(x, w), [definition["quantized_product"](row, *terms) for row in x])


@pytest.mark.parametrize("format", ["Q8_0", "Q4_K"])
def test_the_product_is_near_that_of_the_floats(format):
    w, x = weights(format, 64, 1024), normal(4, 1024)
    exact = x.astype(np.float64) @ np.asarray(sb.dequantize(w), np.float64).T
    assert np.linalg.norm(np.asarray(sb.quantized_matmul(x, w)) - exact) < 0.01 * np.linalg.norm(exact)


@pytest.mark.parametrize("dtype", FLOATS[1:])
def test_narrow_floats_are_widened_and_the_result_is_rounded_once(dtype):
    w, x = weights("Q8_0", 7, 64), normal(2, 3, 64, dtype=dtype)
    expected = np.asarray(sb.quantized_matmul(x.astype(np.float32), w)).astype(dtype)
    assert_same_bits(sb.quantized_matmul(x, w), expected)


def test_each_row_takes_its_own_expert():
    rows, x = gguf_rows("Q4_0", 3, 20, 64), normal(5, 64)
    experts = np.array([[0, 2], [1, 1], [2, -3], [-1, 0], [1, 2]])
    alone = [np.asarray(sb.quantized_matmul(x, sb.Quantized.from_gguf(each, "Q4_0"))) for each in rows]
    expected = [[alone[expert][row] for expert in chosen] for row, chosen in enumerate(experts)]
    stacked = sb.Quantized.from_gguf(rows, "Q4_0")
    assert_same_bits(sb.quantized_matmul(x[:, None], stacked, experts=experts), expected)
    assert_same_bits(sb.quantized_matmul(x, stacked, experts=np.array(1, np.uint8)), alone[1])


@pytest.mark.parametrize(("m", "n", "k"), [(0, 3, 32), (2, 0, 32), (2, 3, 0)])
def test_empty_shapes(device, m, n, k):
    x = sb.ones((m, k), device=device)
    for w in weights("Q4_0", n, k, device=device), sb.quantize(sb.ones((n, k), device=device), "Q4_0"):
        assert sb.dequantize(w).shape == (n, k)
        assert sb.dequantize(w, indices=sb.zeros(0, dtype=sb.int32)).shape == (0, k)
        for product in sb.quantized_matmul, sb.compile(sb.quantized_matmul):
            assert_same_bits(product(x, w), np.zeros((m, n), np.float32))
    no_experts = weights("Q4_0", 0, n, k, device=device)
    assert sb.quantized_matmul(x[:0], no_experts, experts=sb.zeros(0, dtype=sb.int32)).shape == (0, n)


# Compiled functions and devices


def test_weights_as_arguments_are_traced_for_each_format_and_shape():
    layer = sb.compile(
        lambda x, layer: sb.quantized_matmul(x, layer["w"]) + layer["w"].shape[0], shapeless=True
    )
    calls = [("Q4_0", 5, 2, 1), ("Q4_0", 5, 3, 1), ("Q4_0", 6, 3, 2), ("MXFP4", 6, 3, 3), ("Q4_0", 5, 7, 3)]
    for seed, (format, n, m, traces) in enumerate(calls):
        w, x = weights(format, n, 64, seed=seed), normal(m, 64)
        assert_same_bits(layer(x, {"w": w}), sb.quantized_matmul(x, w) + n)
        assert layer.stats().traces == traces
    with pytest.raises(sb.ShapeError, match="take rows of 64 elements"):
        layer(normal(7, 96), {"w": w})


def test_weights_may_be_captured_made_and_returned():
    floats, x = normal(5, 64), normal(2, 64)
    w = sb.quantize(floats, "Q8_0")
    expected = sb.quantized_matmul(x, w)
    assert_same_bits(sb.compile(lambda x: sb.quantized_matmul(x, w))(x), expected)
    first, made, last = sb.compile(lambda f: (f[0], sb.quantize(f, "Q8_0"), f[-1]))(floats)
    assert_same_bits(sb.quantized_matmul(x, made), expected)
    assert_same_bits(sb.stack([first, last]), floats[[0, -1]])
    assert sb.audit(sb.quantized_matmul, x, w).ok


def test_weights_move_between_devices(device):
    w, x = weights("Q5_K", 17, 256), normal(2, 256)
    moved = w.to_device(device)
    assert (moved.device, moved.nbytes) == (device, w.nbytes)
    assert_same_bits(sb.quantized_matmul(sb.asarray(x, device=device), moved), sb.quantized_matmul(x, w))
    assert_same_bits(sb.dequantize(moved.to_device("cpu")), sb.dequantize(w))


def test_weights_describe_themselves_and_can_be_copied():
    w = weights("Q4_K", 3, 256)
    assert repr(w) == "Quantized(shape=(3, 256), format='Q4_K', device='cpu')"
    assert_same_bits(sb.dequantize(copy.deepcopy({"w": w})["w"]), sb.dequantize(w))


# Errors


def from_gguf(shape, format, dtype=np.uint8):
    return sb.Quantized.from_gguf(np.zeros(shape, dtype), format)


def from_affine(words=(2, 8), scales=(2, 1), dtypes=(np.uint32, np.float16, np.float16), **options):
    arrays = (np.zeros(shape, dtype) for shape, dtype in zip((words, scales, scales), dtypes, strict=True))
    return sb.Quantized.from_affine(*arrays, **options)


def product(x, w=(3, 32), experts=None, dtype=np.float32):
    return sb.quantized_matmul(np.zeros(x, dtype), weights("Q8_0", *w), experts=experts)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: from_gguf((2, 35), "Q8_0"), sb.ShapeError, "35 bytes is no whole number of Q8_0 blocks"),
        (lambda: from_gguf((2, 84), "Q2_K"), ValueError, "unknown format 'Q2_K'; the formats are Q8_0, "),
        (lambda: from_gguf((2, 132), "int8_128"), ValueError, "unknown format 'int8_128'"),
        (lambda: from_gguf((2, 34), "Q8_0", np.int8), TypeError, "must be uint8, not int8"),
        (lambda: from_gguf(34, "Q8_0"), sb.ShapeError, r"a stack of matrices, not of shape \(34"),
        (lambda: from_affine(bits=3), ValueError, "not 3 bits in groups of 64"),
        (lambda: from_affine(group_size=0), ValueError, "not 4 bits in groups of 0"),
        (lambda: from_affine(words=(2, 9)), sb.ShapeError, "72 codes is no whole number of groups of 64"),
        (lambda: from_affine(scales=(2, 2)), sb.ShapeError, r"need scales and biases of shape \(2, 1\)"),
        (lambda: from_affine(dtypes=("i4", "f2", "f2")), TypeError, "words must be uint32, not int32"),
        (lambda: from_affine(dtypes=("u4", "f8", "f8")), TypeError, "scales must be float32, .* not float64"),
        (lambda: from_affine(dtypes=("u4", "f2", "f4")), TypeError, "but the biases are float32"),
        (lambda: sb.quantize(normal(2, 256), "Q4_K"), ValueError, "cannot make the format 'Q4_K'; it makes"),
        (lambda: sb.quantize(normal(2, 96), "int8_128"), sb.ShapeError, "96 weights is no whole number"),
        (lambda: sb.quantize(np.zeros((2, 32), np.int8), "Q8_0"), TypeError, "not int8"),
        (lambda: sb.dequantize(normal(2, 32)), TypeError, "expected quantised weights"),
        (
            lambda: sb.dequantize(weights("Q8_0", 2, 32), indices=normal(1)),
            TypeError,
            "indices must be integers",
        ),
        (lambda: product((2, 64)), sb.ShapeError, r"take rows of 32 elements, but x has shape \(2, 64\)"),
        (lambda: product(()), sb.ShapeError, r"x has shape \(\)"),
        (lambda: product(32, dtype=np.float64), TypeError, "x must be float32, .* not float64"),
        (lambda: product(32, (4, 3, 32)), ValueError, "need an expert for each row"),
        (lambda: product(32, experts=np.int32([0])), ValueError, "are not stacked"),
        (lambda: product(32, (4, 3, 32), normal(1)), TypeError, "experts must be integers, not float32"),
        (lambda: product((2, 32), (4, 3, 32), np.int32([0, 1, 2])), sb.ShapeError, "do not broadcast"),
        (lambda: product((2, 32), (4, 3, 32), np.eye(2, dtype=int)), sb.ShapeError, "an axis of size 1"),
        (
            lambda: sb.matmul(normal(2, 3), normal(4, 3, 3), experts=np.eye(2, dtype=int)),
            sb.ShapeError,
            "an axis of",
        ),
        (lambda: sb.matmul(normal(2), normal(2), dtype=sb.int32), TypeError, "cannot add up floats in int32"),
        (lambda: sb.matmul(normal(32), weights("Q8_0", 2, 32)), TypeError, "quantized_matmul and dequantize"),
        (lambda: product((2, 32), (4, 3, 32), np.int32([0, 4])), IndexError, "expert .* index 4 is out of"),
        (lambda: product(32, (4, 3, 32), np.int64([-(2**32)])), IndexError, "expert .* is out of range"),
        (
            lambda: sb.compile(lambda b: sb.Quantized.from_gguf(b, "Q8_0"))(np.zeros((1, 34), np.uint8)),
            sb.TraceError,
            "cannot repack a traced value",
        ),
        (
            lambda: sb.quantized_matmul(normal(32), weights("Q8_0", 2, 32, device="reference")),
            sb.DeviceError,
            "reference",
        ),
    ],
)
def test_bad_input_is_an_error_that_names_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()
