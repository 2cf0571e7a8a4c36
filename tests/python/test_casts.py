"""Casts against NumPy and ml_dtypes, which share no code with samebits."""

import numpy as np
import pytest
from support import FLOATS, assert_same_bits, require

import samebits as sb

NARROW = [dtype for dtype in FLOATS if dtype.itemsize <= 2]


def every_value(dtype):
    return np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)


def check_casts(values, device, targets):
    targets = [dtype for dtype in targets if device.support(dtype).buffer != sb.Support.absent]
    results = sb.compile(lambda x: [x.astype(dtype) for dtype in targets])(sb.asarray(values, device=device))
    for dtype, result in zip(targets, results, strict=True):
        # Each source fits float32 exactly, so the oracle rounds once too.
        with np.errstate(all="ignore"):
            assert_same_bits(result, values.astype(np.float32).astype(dtype))


@pytest.mark.parametrize("source", [*NARROW, sb.int8, sb.uint8, sb.int16, sb.uint16], ids=str)
def test_every_8_and_16_bit_value_to_every_float(device, source):
    require(device, source)
    check_casts(every_value(source), device, FLOATS)


@pytest.mark.parametrize("target", NARROW, ids=str)
def test_float32_at_and_beside_every_tie(device, target):
    with np.errstate(all="ignore"):
        values = every_value(target).astype(np.float64)
        steps = np.unique(values[np.isfinite(values)])
        beyond = 2 * steps[-1] - steps[-2]
        steps = np.concatenate([[-beyond], steps, [beyond]])
        ties = ((steps[:-1] + steps[1:]) / 2).astype(np.float32)
    check_casts(
        np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)]), device, [target]
    )


def test_saturation_is_an_option(device):
    x = sb.asarray([464.0, 465.0, -1e9], device=device)
    assert_same_bits(x.astype(sb.float8_e4m3fn).astype(sb.float32), np.float32([448, np.nan, np.nan]))
    assert x.astype(sb.float8_e4m3fn, saturate=True).tolist() == [448, 448, -448]
