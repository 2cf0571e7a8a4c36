"""Inside a trace, a number or a size must behave as it does in the eager program."""

import copy
import fractions
import math

import numpy as np
import pytest
from support import assert_same_bits

import samebits as sb

NUMBERS = [
    0,
    1,
    -1,
    2,
    7,
    -7,
    2**53 + 1,
    2**62,
    2**63 - 1,
    -(2**63) + 1,
    -(2**63),
    0.0,
    -0.0,
    0.1,
    -2.5,
    3.0,
    2.0**53,
    1e308,
    math.inf,
    math.nan,
]

EXPRESSIONS = """
    a + b; a - b; a * b; a / b; a // b; a % b; divmod(a, b); 3 - a; 1 / a; 7 // a; 7 % a; divmod(7, a); -a; +a
    abs(a); a ** 2; a ** -0.5; 1.5 ** a; a ** 3.0; pow(a, 2, 5); a + True; a + 2**80; a * a * a; a + 1j; a < b
    a <= b; a == b; a != b; a > b; a >= b; a == None; a == "a"; a < "a"; max(a, b); bool(a); not a; a or b
    a & b; 1 | a; a ^ b; a >> 1; 1 << a % 8; ~a; int(a); float(a); round(a); round(a, 1); math.floor(a)
    math.ceil(a); math.sqrt(a); math.isnan(a); "abc"[a]; "ab" * (a % 3); range(a % 4); str(a); f"{a:.2f}"
    "%s" % a; {1: 2}.get(a); isinstance(a, int); isinstance(a, float); hasattr(a, "shape"); a.real
    a.bit_length(); copy.deepcopy(a); np.float32(2) * a; a * np.float32(2); np.sqrt(a); np.asarray(a)
    np.ones(1, np.float16) + a; Fraction(1, 3) + a
"""


def outcome(function, *args):
    try:
        with np.errstate(all="ignore"):
            return repr(function(*args))
    except Exception as error:
        return type(error)


@pytest.mark.parametrize("text", [text.strip() for text in EXPRESSIONS.strip().replace("\n", ";").split(";")])
def test_python_gives_the_same_value_or_exception(text):
    names = {"math": math, "np": np, "copy": copy, "Fraction": fractions.Fraction}
    eager = eval(f"lambda a, b: {text}", names)
    compiled = sb.compile(eager)
    for a in NUMBERS:
        for b in NUMBERS if " b" in text else [0]:
            assert outcome(compiled, a, b) == outcome(eager, a, b), (a, b)


@pytest.mark.parametrize(
    "text", ["a + b", "a - b", "a * b", "a / b", "a // b", "a % b", "-a", "a ** -0.5", "b ** 2.0"]
)
def test_arithmetic_that_reaches_an_array_is_never_stale(text):
    x = sb.ones(1, dtype=sb.float64, device="reference")
    eager = eval(f"lambda x, a, b: (x * ({text}),)")
    compiled = sb.compile(eager)
    for a in NUMBERS:
        for b in NUMBERS:
            assert outcome(compiled, x, a, b) == outcome(eager, x, a, b), (a, b)


def test_arithmetic_on_sizes_and_numbers_stays_symbolic(device):
    def f(x, temperature, offset):
        assert isinstance(offset, int)
        rows, n = x.shape
        half = x[:, : n // 2] if n > 2 and temperature > 0 else x
        return sb.reshape(half, (rows * (n // 2),)) * (n**-0.5 / temperature) + (offset + x.size) % 5

    compiled = sb.compile(f, shapeless=True)
    for n, temperature, offset in [(4, 0.7, 3), (6, 1.3, 9), (10, 0.1, 2)]:
        x = sb.ones((n - 1, n), device=device)
        assert_same_bits(compiled(x, temperature, offset), f(x, temperature, offset))
    assert compiled.stats().traces == 1


def test_returned_sizes_are_plain_and_fresh():
    compiled = sb.compile(lambda x: (x.shape, len(x), {x.size: x.size / 2}), shapeless=True)
    for n in (2, 5, 2):
        result = compiled(sb.ones((n, 3)))
        assert result == ((n, 3), n, {3 * n: 1.5 * n})
        assert type(result[0][0]) is int


def test_a_number_may_be_an_axis_a_count_or_an_element():
    def f(x, axis, count):
        return [sb.sum(x, axis=axis) + sb.asarray([count]) for _ in range(count)]

    compiled, x = sb.compile(f), sb.asarray([[1, 2], [3, 4]])
    for axis, count in [(0, 1), (1, 1), (1, 2)]:
        assert [y.tolist() for y in compiled(x, axis, count)] == [y.tolist() for y in f(x, axis, count)]
