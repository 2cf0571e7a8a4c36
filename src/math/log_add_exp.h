// logaddexp(x, y) = larger + log(1 + exp(smaller - larger)). The two terms cancel where exp(x) + exp(y) is
// near 1. The second has 8 bits to spare for that, and a branch takes over where they do not suffice.
#pragma once

#include <array>

#include "math/coefficients.h"
#include "math/exponential.h"
#include "math/fixed_point.h"
#include "math/float_bits.h"
#include "math/logarithm.h"
#include "math/pair.h"
#include "math/polynomial.h"

namespace samebits::math {
namespace detail {

// a * b + c, where the product is well below c.
template <template <class> class V, class T>
Pair<V, T> add_small_product(V<T> a, V<T> b, Pair<V, T> c) {
  const V<T> sum = fma(a, b, c.high);
  return {sum, fma(a, b, c.high - sum) + c.low};
}

// a * b + c, where the product is zero or above c, and `a` has only a bit or two.
template <template <class> class V, class T>
Pair<V, T> add_large_product(V<T> a, Pair<V, T> b, Pair<V, T> c) {
  const V<T> sum = fma(a, b.high, c.high);
  return {sum, (fma(a, b.high, -sum) + c.high) + fma(a, b.low, c.low)};
}

template <template <class> class V, class T>
struct Quotient {
  Pair<V, T> numerator;
  Pair<V, T> denominator;
};

// exp(x), from exp(r) = (c + 6r) / (c - 6r) with c = 6r coth(r/2). All but 12 + r^2 of c is tiny.
template <template <class> class V, class T>
Quotient<V, T> exp_as_quotient(Pair<V, T> x) {
  const auto [power, r, r_error] = exp_terms(x);
  const V<T> square = r * r;
  const V<T> tail = square * square * polynomial(square, Coefficients<T>::kCoth);
  const V<T> rounded = fma(r, r, tail + T(12));
  const Pair<V, T> c{rounded, fma(r, r, T(12) - rounded) + tail};
  const Pair<V, T> above = add_small_product(V<T>(T(6)), r, c);
  return {{power.times(above.high), power.times(fma(above.high, r_error, above.low))},
          add_small_product(V<T>(T(-6)), r, c)};
}

// log((2 + t) / (2 - t)) = t + t^3/12 + ...
template <template <class> class V, class T>
Pair<V, T> log_ratio(Pair<V, T> t) {
  using C = Coefficients<T>;
  const Pair<V, T> square = exact_product(t.high, t.high);
  const Pair<V, T> cube = square * t.high;
  const V<T> series =
      fma(polynomial(square.high, C::kPreciseLogRatio, 1), square.high, C::kPreciseLogRatioLow[0]);
  const V<T> from_low_words = fma(fma(square.high, T(0.25), T(1)), t.low, cube.low * C::kPreciseLogRatio[0]);
  return add_small_product(V<T>(C::kPreciseLogRatio[0]), cube.high,
                           Pair<V, T>{t.high, fma(cube.high, series, from_low_words)});
}

// log(1 + exp(x)) for x <= 0. With 1 + exp(x) = 2^n (2 + t) / (2 - t) and n = 0 or 1, the division that finds
// t also does that of exp.
template <template <class> class V, class T>
Pair<V, T> log_one_plus_exp(Pair<V, T> x) {
  using C = Coefficients<T>;
  const auto [p, q] = exp_as_quotient(x);
  const V<T> n = select(x.high > C::kLogOfSqrtTwoLessOne, V<T>(T(1)), T(0));
  const Pair<V, T> half_p{p.high * T(0.5), p.low * T(0.5)};
  const Pair<V, T> t = add_large_product(-n, q, p) / add_large_product(fma(n, T(0.5), T(1)), q, half_p);
  return add_large_product(n, Pair<V, T>::constant(C::kLn2), log_ratio(t));
}

// (expm1(larger) + exp(smaller)) 2^n F, where F is N! units of the last place, to within a few such units.
// The factor F makes the first N Taylor coefficients integers, so that a loop can compute them.
template <template <class> class V, class T>
struct ExcessOverOne {
  using Word = Bits<T>;
  using Fixed = Fraction<V, T>;

  // For operands whose exponentials sum to nearly 1.
  ExcessOverOne(V<T> larger, V<T> smaller) {
    using C = Coefficients<T>;
    // With u = -larger, r = -smaller - n ln(2) and g(x) = (1 - exp(-x)) / x, the excess times 2^n is
    // 1 - r g(r) - 2^n u g(u). The offset in n keeps both r and 2^n u below 0.99, unless u is a subnormal so
    // coarse that only the sign of the result counts.
    n = convert<Word>(fma(smaller, -C::kLog2E[0], T(-0.4)));
    const Fixed r = Fixed::of(ceil(smaller) - smaller) - Fixed::constant(C::kLn2Digits) * n;
    const Fixed u = Fixed::of(-larger);
    const V<T> scaled_u = SplitPower<V, T>(n + SplitPower<V, T>::kBias).times(-larger);

    using Series = std::array<std::array<V<Word>, Fixed::kWords>, 3>;
    const auto horner_step = [&](V<uint32_t> step, const Series& series) {
      const Fixed coefficient{series[0]};
      return Series{(coefficient * convert<Word>(C::kFactorialTerms - step)).words,
                    (coefficient - r * Fixed{series[1]}).words, (coefficient - u * Fixed{series[2]}).words};
    };
    const auto [one, g_of_r, g_of_u] =
        iterate(C::kFactorialTerms, Series{Fixed::constant({0, 0, 1}).words}, horner_step);
    scaled = Fixed{one} - r * Fixed{g_of_r} - Fixed::of(minimum(scaled_u, T(0.99))) * Fixed{g_of_u};
  }

  V<Word> n;
  Fixed scaled;
};

// log1p(expm1(larger) + exp(smaller)). docs/accuracy.md says why a Fraction has enough bits.
template <template <class> class V, class T>
V<T> cancelling_logaddexp(V<T> larger, V<T> smaller) {
  const ExcessOverOne<V, T> excess(larger, smaller);
  const Pair<V, T> scaled =
      normalized(excess.scaled.signed_value() * Pair<V, T>::constant(Coefficients<T>::kInverseFactorial));
  const SplitPower<V, T> power(SplitPower<V, T>::kBias - excess.n);
  const Pair<V, T> logarithm = log_of_mantissa(power.times(scaled.high));
  return math::copysign(logarithm.high + (logarithm.low + power.times(scaled.low)), scaled.high);
}

}  // namespace detail

template <template <class> class V, class T>
V<T> logaddexp(V<T> x, V<T> y) {
  constexpr int kSpareBits = 8;
  const V<T> larger = maximum(x, y);
  const V<T> smaller = minimum(x, y);
  const V<T> sum = (detail::log_one_plus_exp(detail::exact_sum(smaller, -larger)) + larger).rounded();
  const V<bool> cancels = abs(sum) * -detail::two_to_the<T>(kSpareBits) > larger;
  return rarely_by_lane(cancels, detail::cancelling_logaddexp<V, T>, larger, smaller,
                        select(abs(larger) == detail::kInfinity<T>, larger, sum));
}

}  // namespace samebits::math
