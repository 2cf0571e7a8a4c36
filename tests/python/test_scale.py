"""Many arrays, many axes and many elements: sizes at which anything worse than linear would never finish."""

import re

import numpy as np
import pytest
from support import assert_same_bits, normal

import samebits as sb


def on(device, arrays):
    return [sb.asarray(array, device=device) for array in arrays]


@pytest.mark.parametrize("axis", [0, 1])
def test_stacking_thousands_of_arrays_eagerly(device, axis):
    rows = list(normal(2001, 3))
    stacked = sb.stack(on(device, rows), axis=axis)
    assert stacked.device == device
    assert_same_bits(stacked, np.stack(rows, axis=axis))


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_joining_many_ragged_and_empty_parts_eagerly(device, dtype):
    parts = [normal(2, 0 if 32 <= i < 64 else i % 4, dtype=dtype, seed=i) for i in range(97)]
    assert_same_bits(sb.concat(on(device, parts), axis=1), np.concatenate(parts, axis=1))


def test_many_parts_go_to_the_device_of_any_that_has_one():
    parts = [sb.ones(1)] * 40
    placed = sb.ones(1, device="reference")
    assert sb.concat([*parts, placed]).device == placed.device
    assert (sb.concat(parts) + placed).device == placed.device
    with pytest.raises(sb.errors.DeviceError, match="different devices"):
        sb.concat([sb.ones(1, device="cpu"), *parts, placed])


def test_a_shapeless_concat_of_many_parts_is_never_stale():
    join = sb.compile(lambda parts: sb.concat([part[1:] for part in parts]), shapeless=True)

    def check(sizes):
        parts = [normal(size, seed=i) for i, size in enumerate(sizes)]
        assert_same_bits(join(parts), np.concatenate([part[1:] for part in parts]))

    check([3] * 100)
    check([4] * 100)
    assert join.stats().traces == 1
    check([3] * 98 + [2, 4])
    check([3] * 98 + [4, 2])


def test_a_shapeless_concat_of_a_thousand_parts_is_planned():
    assert sb.compile(sb.concat, shapeless=True).kernel_count([sb.ones(3)] * 1000) < 1000


def test_a_shapeless_slice_of_twenty_axes():
    rank = 20
    items = (slice(1, None),) * rank
    trim = sb.compile(lambda x: x[items] + 1, shapeless=True)
    for last in (2, 3):
        x = np.broadcast_to(normal(2, last), (2,) * (rank - 1) + (last,))
        assert_same_bits(trim(x), x[items] + 1)


def test_many_strided_arrays_fit_the_arguments_of_a_gpu_kernel():
    strided = np.ones((4,) * 6, np.float32)[(slice(None, None, -2),) * 6]
    source = sb.compile(lambda xs: sum(xs), shapeless=True).source("cuda", [strided] * 70)
    counts = [signature.count(",") + 1 for signature in re.findall(r"__global__[^{]*", source)]
    assert 100 < max(counts) < 512


@pytest.mark.parametrize("name", ["cpu", "reference"])
def test_an_array_too_large_to_read_is_out_of_memory(name):
    huge = sb.broadcast_to(sb.ones(1, device=name), (2**50,))
    for operation in (sb.negative, sb.cumulative_sum):
        with pytest.raises(sb.errors.OutOfMemoryError):
            operation(huge)
    assert (huge[:2] + 1).tolist() == [2, 2]
