#!/usr/bin/env python3
"""Derives every coefficient and irrational constant of src/math and writes src/math/coefficients.h.

Each polynomial is a weighted minimax fit (Remez exchange on a fine grid), rounded one coefficient at a time
so that the later ones absorb the rounding of the earlier ones. With --check, fails if the header differs.
"""

import argparse
import itertools
import math
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import mpmath as mp

Real: TypeAlias = Any  # mpmath has no type stubs
Function: TypeAlias = Callable[[Real], Real]

HEADER = Path(__file__).resolve().parent.parent / "src" / "math" / "coefficients.h"
GRID_POINTS = 400  # even, so that no point lies on a removable singularity in the middle of an interval
WORKING_BITS = 320
FRACTION_WORDS = 3  # as in src/math/fixed_point.h


@dataclass(frozen=True)
class Format:
    name: str
    suffix: str
    width: int
    precision: int
    max_exponent: int

    def pick(self, for_float: Any, for_double: Any) -> Any:
        return for_float if self.name == "float" else for_double

    def words(self, value: Real, count: int) -> list[Real]:
        """Splits value into `count` numbers of this format, largest first, whose sum is closest to it."""
        words = []
        for _ in range(count):
            with mp.workprec(self.precision):
                words.append(+mp.mpf(value))
            value -= words[-1]
        return words

    def literal(self, value: Real) -> str:
        mantissa, exponent = float(value).hex().split("p")
        return f"{mantissa.rstrip('0').rstrip('.')}p{exponent}{self.suffix}"


FORMATS = (Format("float", "F", 32, 24, 127), Format("double", "", 64, 53, 1023))


@dataclass(frozen=True)
class Fit:
    """A polynomial P with `terms` coefficients that minimises |weight * (P - target)| on the interval."""

    name: str
    use: str
    terms: int
    interval: tuple[Real, Real]
    target: Function
    weight: Function
    two_word_terms: int = 0  # so many of the first coefficients also get a low word


@dataclass(frozen=True)
class Sample:
    x: Real
    target: Real
    weight: Real

    def error(self, coefficients: Sequence[Real]) -> Real:
        value = mp.mpf(0)
        for coefficient in reversed(coefficients):
            value = value * self.x + coefficient
        return self.weight * (value - self.target)


def sample(fit: Fit) -> list[Sample]:
    low, high = map(mp.mpf, fit.interval)
    angles = (mp.pi * (2 * i + 1) / (2 * GRID_POINTS) for i in range(GRID_POINTS))
    grid = ((high + low) / 2 - (high - low) / 2 * mp.cos(angle) for angle in angles)
    return [Sample(x, fit.target(x), abs(fit.weight(x))) for x in grid]


def alternating_peaks(errors: Sequence[Real], count: int) -> list[int]:
    """Indices of `count` extrema of alternating sign, the largest among them."""
    peaks = [0]
    for i, error in enumerate(errors):
        if (error < 0) != (errors[peaks[-1]] < 0):
            peaks.append(i)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = i
    while len(peaks) > count:
        del peaks[0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1]
    return peaks


def remez(samples: Sequence[Sample], terms: int) -> list[Real]:
    reference = [(2 * i + 1) * len(samples) // (2 * terms + 2) for i in range(terms + 1)]
    for _ in range(40):
        points = [samples[i] for i in reference]
        rows = [[p.x**k for k in range(terms)] + [(-1) ** i / p.weight] for i, p in enumerate(points)]
        *coefficients, level = mp.lu_solve(rows, [p.target for p in points])
        errors = [s.error(coefficients) for s in samples]
        if max(map(abs, errors)) <= 1.001 * abs(level):
            return list(coefficients)
        reference = alternating_peaks(errors, terms + 1)
    raise ArithmeticError("the Remez exchange did not converge")


def round_coefficients(fit: Fit, samples: Sequence[Sample], fmt: Format) -> list[list[Real]]:
    """Rounds from the constant term up, cancelling each rounding by least squares in the remaining terms."""
    coefficients = remez(samples, fit.terms)
    moments = [mp.fsum(s.weight**2 * s.x**k for s in samples) for k in range(2 * fit.terms - 1)]
    rounded = []
    for k in range(fit.terms):
        rounded.append(fmt.words(coefficients[k], 2 if k < fit.two_word_terms else 1))
        if rest := range(k + 1, fit.terms):
            lost = coefficients[k] - sum(rounded[k])
            gram = [[moments[i + j] for j in rest] for i in rest]
            for i, change in zip(rest, mp.lu_solve(gram, [lost * moments[i + k] for i in rest]), strict=True):
                coefficients[i] += change
    return rounded


def odd_fit(name: str, label: str, terms: int, limit: Real, f: Function, two_word_terms: int = 0) -> Fit:
    def target(z: Real) -> Real:
        return (f(mp.sqrt(z)) / mp.sqrt(z) - 1) / z

    def weight(z: Real) -> Real:
        return z * mp.sqrt(z) / f(mp.sqrt(z))

    use = f"{label} = x + x^3 P(x^2) for |x| <= {mp.nstr(mp.mpf(limit), 4)}"
    return Fit(name, use, terms, (0, mp.mpf(limit) ** 2), target, weight, two_word_terms)


def limits(fmt: Format) -> dict[str, float]:
    """The points at which functions change method. The fits depend on them, so they are exported too."""
    return {
        "kTanhSmallLimit": fmt.pick(0.75, 0.75),
        "kErfSmallLimit": 1.125,
        "kErfSaturation": fmt.pick(4.0, 6.0),
        "kErfinvCentralLimit": fmt.pick(5.0, 6.25),
        "kErfinvCentralOrigin": fmt.pick(2.5, 3.125),
        "kErfinvTailOrigin": fmt.pick(3.0, 4.0),
    }


def exponential_fits(fmt: Format) -> Iterator[Fit]:
    def exp_tail(r: Real) -> Real:
        return (mp.expm1(r) - r) / r**2

    reduced = (-0.3467, 0.3467)  # ln(2) / 2, and room for the rounding of the quotient
    use = "exp(r) = 1 + r + r^2 P(r) for |r| <= ln(2)/2"
    yield Fit("kExp", use, fmt.pick(5, 10), reduced, exp_tail, lambda r: r**2 / mp.exp(r))
    use = "expm1(r) = r + r^2 P(r) for |r| <= ln(2)/2"
    yield Fit("kExpm1", use, fmt.pick(6, 11), reduced, exp_tail, lambda r: r**2 / mp.expm1(r))
    use = "2^f = 1 + f P(f) for |f| <= 1/2"
    yield Fit("kExp2", use, fmt.pick(5, 11), (-0.5, 0.5), lambda f: (2**f - 1) / f, lambda f: f / 2**f)

    def coth_term(z: Real) -> Real:
        return 6 * mp.sqrt(z) * mp.coth(mp.sqrt(z) / 2)

    # The weight gives the error of exp(r), which is found from this.
    yield Fit(
        "kCoth",
        "6r coth(r/2) = 12 + r^2 + r^4 P(r^2) for |r| <= ln(2)/2",
        fmt.pick(2, 5),
        (0, reduced[1] ** 2),
        lambda z: (coth_term(z) - 12 - z) / z**2,
        lambda z: z**2 * mp.sqrt(z) / 12,
    )
    yield odd_fit("kTanh", "tanh(x)", fmt.pick(5, 12), limits(fmt)["kTanhSmallLimit"], mp.tanh)


def logarithm_fits(fmt: Format) -> Iterator[Fit]:
    def log_ratio(t: Real) -> Real:
        return 2 * mp.atanh(t / 2)

    if fmt.name == "float":
        yield Fit(
            "kLog1p",
            "log(1 + f) = f + f^2 P(f) for sqrt(1/2) <= 1 + f <= sqrt(2)",
            9,
            (mp.sqrt(0.5) - 1, mp.sqrt(2) - 1),
            lambda f: (mp.log1p(f) - f) / f**2,
            lambda f: f**2 / mp.log1p(f),
        )
    limit = 6 - 4 * mp.sqrt(2)  # where the ratio is sqrt(2)
    label = "log((2 + x) / (2 - x))"
    yield odd_fit("kLogRatio", label, fmt.pick(3, 7), limit, log_ratio)
    yield odd_fit("kPreciseLogRatio", label, fmt.pick(4, 9), limit, log_ratio, two_word_terms=1)


def trigonometric_fits(fmt: Format) -> Iterator[Fit]:
    limit = mp.mpf(0.795)  # pi / 4, and room for the rounding of the quotient
    yield odd_fit("kSin", "sin(x)", fmt.pick(3, 6), limit, mp.sin)
    yield Fit(
        "kCos",
        "cos(x) = 1 - x^2/2 + x^4 P(x^2) for |x| <= 0.795",
        fmt.pick(3, 6),
        (0, limit**2),
        lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2,
        lambda z: z**2 / mp.cos(mp.sqrt(z)),
    )
    yield odd_fit("kAsin", "asin(x)", fmt.pick(5, 12), 0.5, mp.asin)
    yield odd_fit("kAtan", "atan(x)", fmt.pick(9, 20), 1, mp.atan)


def error_function_fits(fmt: Format) -> Iterator[Fit]:
    limit = limits(fmt)
    small = limit["kErfSmallLimit"]
    yield Fit(
        "kErfSmall",
        "erf(x) = x + x P(x^2) for |x| <= kErfSmallLimit",
        fmt.pick(7, 13),
        (0, small**2),
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
    )
    # The weight is the slope of P^4. Its floor keeps P near its target even where erf rounds to 1.
    yield Fit(
        "kErfLarge",
        "erf(x) = 1 - P(x - kErfSmallLimit)^4 up to kErfSaturation",
        fmt.pick(8, 20),
        (0, limit["kErfSaturation"] - small),
        lambda u: mp.root(mp.erfc(u + small), 4),
        lambda u: 4 * (mp.erfc(u + small) + mp.ldexp(1, -fmt.precision)) ** 0.75,
    )

    def erfinv_fit(name: str, use: str, terms: int, interval: tuple[Real, Real], w_of: Function) -> Fit:
        def ratio(u: Real) -> Real:
            x = mp.sqrt(-mp.expm1(-w_of(u)))
            return mp.erfinv(x) / x

        return Fit(name, use, terms, interval, ratio, lambda u: 1 / ratio(u), two_word_terms=2)

    central, origin = limit["kErfinvCentralLimit"], limit["kErfinvCentralOrigin"]
    use = "erfinv(x) = x P(w - kErfinvCentralOrigin) for w = -log(1 - x^2) <= kErfinvCentralLimit"
    yield erfinv_fit(
        "kErfinvCentral", use, fmt.pick(10, 24), (-origin, central - origin), lambda u: u + origin
    )
    tail_origin = limit["kErfinvTailOrigin"]
    interval = (mp.sqrt(central) - tail_origin, mp.sqrt((fmt.precision - 1) * mp.ln2) - tail_origin)
    use = "erfinv(x) = x P(sqrt(w) - kErfinvTailOrigin) for larger w"
    yield erfinv_fit("kErfinvTail", use, fmt.pick(10, 31), interval, lambda u: (u + tail_origin) ** 2)


def split_into_words(bits: int, count: int, fmt: Format) -> list[int]:
    return [(bits >> (fmt.width * i)) % 2**fmt.width for i in reversed(range(count))]


def two_over_pi_words(fmt: Format) -> list[int]:
    """A zero word, then as many bits of 2/pi as the reduction of the largest finite number reads."""
    count = (fmt.max_exponent - fmt.precision - 1 + fmt.width) // fmt.width + 4
    with mp.workprec(fmt.width * (count + 1)):
        bits = int(mp.floor(mp.ldexp(2 / mp.pi, fmt.width * (count - 1))))
    return split_into_words(bits, count, fmt)


def array(name: str, element_type: str, literals: Sequence[str]) -> Iterator[str]:
    yield f"static constexpr {element_type} {name}[] = {{"
    yield from textwrap.wrap(", ".join(literals) + "};", 108, initial_indent="    ", subsequent_indent="    ")


def members(fmt: Format) -> Iterator[str]:
    def reals(name: str, values: Sequence[Real]) -> Iterator[str]:
        return array(name, fmt.name, [fmt.literal(value) for value in values])

    def digits(name: str, words: Sequence[int]) -> Iterator[str]:
        return array(name, f"uint{fmt.width}_t", [f"0x{word:0{fmt.width // 4}X}" for word in words])

    def real(name: str, value: Real) -> str:
        return f"static constexpr {fmt.name} {name} = {fmt.literal(fmt.words(value, 1)[0])};"

    for name, limit in limits(fmt).items():
        yield f"static constexpr {fmt.name} {name} = {limit}{fmt.suffix};"
    yield real("kSqrtHalf", mp.sqrt(0.5))
    yield real("kTwoOverPi", 2 / mp.pi)
    yield real("kLogOfSqrtTwoLessOne", mp.log(mp.sqrt(2) - 1))
    yield ""
    yield "// Each of these is the sum of its words."
    yield from reals("kLn2", fmt.words(mp.log(2), 2))
    yield from reals("kLog2E", fmt.words(1 / mp.log(2), 2))
    yield from reals("kLog10E", fmt.words(1 / mp.log(10), 2))
    yield from reals("kHalfPi", fmt.words(mp.pi / 2, 3))
    yield ""
    yield "// The binary digits of 2/pi. The point follows the first word."
    yield from digits("kTwoOverPiDigits", two_over_pi_words(fmt))

    one = 2 ** (FRACTION_WORDS * fmt.width)
    terms = next(n for n in itertools.count() if math.factorial(n + 1) >= one // 2)
    yield ""
    yield "// For Fraction: ln(2), the largest N for which N! units are below 1/2, and the inverse of those."
    yield from digits("kLn2Digits", split_into_words(int(mp.nint(mp.log(2) * one)), FRACTION_WORDS, fmt))
    yield f"static constexpr uint32_t kFactorialTerms = {terms};"
    yield from reals("kInverseFactorial", fmt.words(one / mp.factorial(terms), 2))

    for family in (exponential_fits, logarithm_fits, trigonometric_fits, error_function_fits):
        for fit in family(fmt):
            samples = sample(fit)
            rounded = round_coefficients(fit, samples, fmt)
            coefficients = [sum(words) for words in rounded]
            error = max(abs(s.error(coefficients)) for s in samples)
            yield ""
            yield f"// {fit.use}; error 2^{math.log2(error):.1f}."
            yield from reals(fit.name, [words[0] for words in rounded])
            if fit.two_word_terms:
                yield from reals(f"{fit.name}Low", [words[1] for words in rounded[: fit.two_word_terms]])


def header_lines() -> Iterator[str]:
    yield "// Generated by tools/coefficients.py; do not edit. Polynomials list their constant term first."
    yield from ("#pragma once", "", "#include <cstdint>", "", "namespace samebits::math::detail {", "")
    yield from ("template <class T>", "struct Coefficients;", "", "// clang-format off")
    for fmt in FORMATS:
        yield from ("template <>", f"struct Coefficients<{fmt.name}> {{")
        yield from (f"  {line}".rstrip() for line in members(fmt))
        yield from ("};", "")
    yield from ("// clang-format on", "", "}  // namespace samebits::math::detail", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="compare with the header instead of writing it")
    check = parser.parse_args().check
    with mp.workprec(WORKING_BITS):
        text = "\n".join(header_lines())
    if not check:
        HEADER.write_text(text)
    elif HEADER.read_text() != text:
        sys.exit(f"{HEADER} is out of date: run tools/coefficients.py")


if __name__ == "__main__":
    main()
