"""Hypothesis compares with NumPy, an oracle from outside. `--hypothesis-profile long` tries far more."""

import hypothesis.extra.numpy as hnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_bits, require

import samebits as sb

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "float32", "float64"]
SHAPES = hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5)
FULL_SHAPES = hnp.array_shapes(min_dims=1, max_dims=3, max_side=7)

ARITHMETIC = (
    "add subtract multiply floor_divide remainder equal not_equal less less_equal greater greater_equal"
)
BITWISE = "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift"
EXACT = {
    "integer": (
        "negative abs square sign bitwise_invert logical_not",
        f"{ARITHMETIC} minimum maximum {BITWISE}",
    ),
    "float": (
        "negative abs square sqrt reciprocal floor ceil trunc round isnan isinf isfinite",
        f"{ARITHMETIC} divide nextafter logical_and logical_or logical_xor",
    ),
}
ROUNDED = "exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
ROUNDED_BINARY = "pow atan2 hypot"


def apply_all(xp, unary, binary, a, b):
    results = {name: getattr(xp, name)(a) for name in unary.split()}
    return results | {name: getattr(xp, name)(a, b) for name in binary.split()}


compiled_apply_all = sb.compile(apply_all)


def on(device, *arrays):
    require(device, *(array.dtype for array in arrays))
    return [sb.asarray(array, device=device) for array in arrays]


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
@given(data=st.data())
def test_exact_operations(device, dtype, data):
    a, b = (data.draw(hnp.arrays(dtype, 37)) for _ in range(2))
    names = EXACT["float" if dtype in FLOATS else "integer"]
    with np.errstate(all="ignore"):
        expected = apply_all(np, *names, a, b)
        if dtype == "float16":  # the standard has nextafter(0, -0) == -0, which NumPy's float16 ignores
            expected["nextafter"] = np.where(a == b, b, expected["nextafter"])
    for name, result in compiled_apply_all(sb, *names, *on(device, a, b)).items():
        assert_same_bits(result, expected[name], name)


@given(a=hnp.arrays("float32", 37), b=hnp.arrays("float32", 37))
def test_elementary_functions_are_within_two_ulps_of_float64(device, a, b):
    with np.errstate(all="ignore"):
        expected = apply_all(np, ROUNDED, ROUNDED_BINARY, a.astype(np.float64) + 0, b.astype(np.float64) + 0)
        for name, result in compiled_apply_all(
            sb, ROUNDED, ROUNDED_BINARY, *on(device, a + 0, b + 0)
        ).items():
            got, wanted = np.asarray(result), expected[name].astype(np.float32)
            close = np.abs(got - expected[name]) <= 2 * np.spacing(np.abs(wanted)).astype(np.float64)
            assert (close | (got == wanted) | (np.isnan(got) & np.isnan(wanted))).all(), name


@given(data=st.data(), shapes=hnp.mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_dims=4))
def test_broadcasting_and_integer_promotion(device, data, shapes):
    a, b = (data.draw(hnp.arrays(st.sampled_from(INTEGERS[:-1]), shape)) for shape in shapes.input_shapes)
    require(device, np.result_type(a, b))
    assert_same_bits(sb.subtract(*on(device, a, b)), np.subtract(a, b))


@given(data=st.data(), shape=SHAPES)
def test_indexing_and_updates(device, data, shape):
    a = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    index = data.draw(hnp.basic_indices(shape, allow_newaxis=True))
    (x,) = on(device, a)
    assert_same_bits(x[index], a[index])
    updated = a.copy()
    updated[index] = -a[index]
    assert_same_bits(sb.compile(lambda x: sb.slice_update(x, index, -x[index]))(x), updated)


@given(data=st.data(), a=hnp.arrays(st.sampled_from(["bool", "int8", "uint16", "int64"]), FULL_SHAPES))
def test_integer_reductions_over_any_axes(device, data, a):
    require(device, sb.int64)
    axes, keepdims = data.draw(st.none() | hnp.valid_tuple_axes(a.ndim)), data.draw(st.booleans())
    axis = data.draw(st.integers(-a.ndim, a.ndim - 1))

    def reductions(xp, x):
        results = [
            f(x, axis=axes, keepdims=keepdims) for f in (xp.sum, xp.prod, xp.min, xp.max, xp.any, xp.all)
        ]
        return results + [f(x, axis=axis) for f in (xp.argmin, xp.argmax, xp.cumulative_sum)]

    for result, expected in zip(sb.compile(reductions)(sb, *on(device, a)), reductions(np, a), strict=True):
        assert_same_bits(result, expected)


@given(data=st.data(), a=hnp.arrays("float32", FULL_SHAPES, elements=st.floats(-100, 100, width=32)))
def test_statistics(device, data, a):
    axes = data.draw(st.none() | hnp.valid_tuple_axes(a.ndim, min_size=1))

    def statistics(xp, x):
        return [f(x, axis=axes) for f in (xp.sum, xp.mean, xp.var, xp.std)]

    results = sb.compile(statistics)(sb, *on(device, a))
    for result, expected in zip(results, statistics(np, a.astype(np.float64)), strict=True):
        np.testing.assert_allclose(np.asarray(result), expected, rtol=1e-5, atol=1e-3)
