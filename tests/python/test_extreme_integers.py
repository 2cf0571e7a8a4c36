"""An integer near the ends of int64 means what it does in Python, as an argument and as a literal."""

import numpy as np
import pytest
from support import assert_same_bits

import samebits as sb

# The small ones come first, so that the others meet a trace that was made for them.
INTEGERS = [2, -2, 2**31 - 1, 2**31, -(2**31) - 1, 2**63 - 2, 2**63 - 1, -(2**63) + 1, -(2**63)]
X = np.arange(25).reshape(5, 5)


def near(k):
    """An offset of the same meaning, which NumPy can take."""
    return max(-9, min(k, 9))


def unit(k):
    return 1 if k > 0 else -1


# samebits' formula, and NumPy's if it differs.
FORMULAS = [
    ("sb.roll(x, k, axis=1)", "np.roll(x, k % 5, axis=1)"),
    ("sb.roll(x, k)", "np.roll(x, k % 25)"),
    ("sb.tril(x[2:], k=k)", "np.tril(x[2:], near(k))"),
    ("sb.triu(x, k=k)", "np.triu(x, near(k))"),
    ("sb.eye(len(x), k=k, dtype=x.dtype) * x", "np.eye(5, k=near(k), dtype=x.dtype) * x"),
    ("sb.arange(k, k - unit(k), -unit(k), dtype=x.dtype) + x * 0", "k + x * 0"),
    ("sb.arange(0, unit(k), k, dtype=x.dtype) + x", "x"),
    ("x[2:][k:]", None),
    ("x[2:][:k]", None),
    ("x[2:][::k]", None),
    ("x[2:][k::-1]", None),
    ("x[2:][:k:-2]", None),
    ("x + k % x.shape[0]", None),
    ("x + k % -x.shape[0]", None),
    ("x + k // -x.shape[0]", None),
    ("x + x.shape[0] // k", None),
    ("x + min(max(k, 2 - x.shape[0]), x.shape[0] - 2)", None),
]


@pytest.mark.parametrize(("text", "numpy_text"), FORMULAS, ids=[text for text, _ in FORMULAS])
def test_agrees_with_numpy(text, numpy_text):
    eager = eval(f"lambda x, k: {text}")
    oracle = eval(f"lambda x, k: {numpy_text or text}")
    specialised, shapeless = sb.compile(eager), sb.compile(eager, shapeless=True)
    for k in INTEGERS:
        with_literal = sb.compile(lambda x, k=k: eager(x, k), shapeless=True)
        x = sb.asarray(X)
        for result in (eager(x, k), specialised(x, k), shapeless(x, k), with_literal(x)):
            assert_same_bits(result, oracle(X, k))


def test_the_largest_bounds_leave_a_slice_shapeless():
    trim = sb.compile(lambda x: x[2:][-(2**63) : 2**63 - 1] * 2, shapeless=True)
    for size in (5, 9, 6):
        assert_same_bits(trim(np.arange(size)), np.arange(2, size) * 2)
    assert trim.stats().traces == 1
