"""Elementwise functions. Each gives the bits that the array operation of its name does."""

from __future__ import annotations

from collections.abc import Callable

import samebits as sb
from samebits._core import _Handle
from samebits.lang._values import Term, Value, apply, handle, in_common, wrap


def _describe(function: Callable[..., Value], name: str) -> None:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Each lane's `{name}`, with the bits of the array operation."
    if name == "multiply_high":  # which arrays lack
        function.__doc__ = "The upper half of the full product of two unsigned integers."


def _unary(name: str) -> Callable[[Value], Value]:
    def function(x: Value, /) -> Value:
        return apply(name, x)

    _describe(function, name)
    return function


def _binary(name: str) -> Callable[[Term, Term], Value]:
    def function(a: Term, b: Term, /) -> Value:
        return apply(name, a, b)

    _describe(function, name)
    return function


abs = _unary("abs")
sqrt = _unary("sqrt")
floor = _unary("floor")
ceil = _unary("ceil")
trunc = _unary("trunc")
round = _unary("round")
rsqrt = _unary("rsqrt")
exp = _unary("exp")
expm1 = _unary("expm1")
log = _unary("log")
log1p = _unary("log1p")
log2 = _unary("log2")
log10 = _unary("log10")
sin = _unary("sin")
cos = _unary("cos")
tan = _unary("tan")
asin = _unary("asin")
acos = _unary("acos")
atan = _unary("atan")
sinh = _unary("sinh")
cosh = _unary("cosh")
tanh = _unary("tanh")
asinh = _unary("asinh")
acosh = _unary("acosh")
atanh = _unary("atanh")
erf = _unary("erf")
erfinv = _unary("erfinv")
sigmoid = _unary("sigmoid")
isnan = _unary("isnan")
isinf = _unary("isinf")
isfinite = _unary("isfinite")
signbit = _unary("signbit")
minimum = _binary("minimum")
maximum = _binary("maximum")
floor_divide = _binary("floor_divide")
remainder = _binary("remainder")
pow = _binary("pow")
atan2 = _binary("atan2")
hypot = _binary("hypot")
logaddexp = _binary("logaddexp")
copysign = _binary("copysign")
nextafter = _binary("nextafter")
multiply_high = _binary("multiply_high")


def fma(a: Term, b: Term, c: Term, /) -> Value:
    """`a * b + c`, rounded once."""
    return apply("fma", a, b, c)


def where(condition: Value, a: Term, b: Term, /) -> Value:
    """Computes both branches, and picks one for each lane."""
    branches = in_common(a, b, lanes=getattr(condition, "lanes", 1))
    return wrap(_Handle.apply("where", [handle(condition, sb.bool, branches[0].lanes()), *branches]))


def packed_dot(a: Term, b: Term, total: Term, /, *, signed: bool) -> Value:
    """`total` plus the four products of the bytes in the uint32 words `a` and `b`, as an int32 that wraps.

    `signed` is for the bytes of `a`. Those of `b` always are.
    """
    lanes = max(getattr(term, "lanes", 1) for term in (a, b, total))
    words = [handle(term, sb.uint32, lanes) for term in (a, b)]
    return wrap(_Handle.packed_dot(words[0], signed, words[1], handle(total, sb.int32, lanes)))


def popcount(bits: Value, /) -> Value:
    """The number of bits that are set in a uint32, as in a ballot."""
    pairs = Value(bits, sb.uint32) - (bits >> 1 & 0x5555_5555)
    nibbles = (pairs & 0x3333_3333) + (pairs >> 2 & 0x3333_3333)
    return ((nibbles + (nibbles >> 4) & 0x0F0F_0F0F) * 0x0101_0101 >> 24).astype(sb.int32)
