// exp, expm1 and sigmoid. All write x = n ln(2) + r, so that exp(x) = 2^n exp(r) with |r| <= ln(2)/2.
#pragma once

#include <utility>

#include "math/coefficients.h"
#include "math/float_bits.h"
#include "math/pair.h"
#include "math/polynomial.h"

namespace samebits::math {
namespace detail {

// Well past overflow and underflow of exp, while 2^n is still a product of two normal numbers.
template <class T>
inline constexpr T kExpLimit = Layout<T>::kMaxExponent + 1;

template <template <class> class V, class T>
V<T> clamp_for_exp(V<T> x) {
  return minimum(maximum(x, -kExpLimit<T>), kExpLimit<T>);
}

template <template <class> class V, class T>
struct ExpReduction {
  // `bias` is added to the n in `field`.
  ExpReduction(V<T> x, Bits<T> bias)
      : shifted(fma(x, Coefficients<T>::kLog2E[0], kIntegerShifter<T> + T(bias))),
        n(shifted - (kIntegerShifter<T> + T(bias))),
        head(fma(n, -Coefficients<T>::kLn2[0], x)) {}

  // Holds n + bias in its low bits.
  V<Bits<T>> field() const { return bits_of(shifted); }
  V<T> r() const { return fma(n, -Coefficients<T>::kLn2[1], head); }

  V<T> shifted;
  V<T> n;
  V<T> head;  // r but for the low word of ln(2); it is exact
};

// 2^n as two factors, so that a product with it overflows or turns subnormal only in its last rounding.
template <template <class> class V, class T>
struct SplitPower {
  static constexpr Bits<T> kBias = 2 * Layout<T>::kBias;

  // The low bits of `field` hold n + kBias.
  explicit SplitPower(V<Bits<T>> field)
      : first(bitcast<T>((field << (Layout<T>::kMantissaBits - 1)) & Layout<T>::kExponentMask)),
        second(bitcast<T>((field << Layout<T>::kMantissaBits) - bits_of(first))) {}

  V<T> times(V<T> x) const { return x * first * second; }

  // The same for a positive x, on a device that flushes. Below the least normal number, a sum with 1 has the
  // digits of the subnormal, rounded in the same place.
  V<T> times_unflushed(V<T> x) const {
    constexpr Bits<T> kOne = Layout<T>::kBias << Layout<T>::kMantissaBits;
    const V<T> lifted = bitcast<T>(bits_of(second) + (kOne - Layout<T>::kImplicitOne));
    const V<T> subnormal = bitcast<T>(bits_of(fma(x * first, lifted, T(1))) - kOne);
    return select(bits_of(times(x)) < Layout<T>::kImplicitOne + 1, subnormal, times(x));
  }

  V<T> first;   // 2^floor(n/2)
  V<T> second;  // 2^ceil(n/2)
};

// exp(x) = power * (1 + head + tail), to well beyond working precision.
template <template <class> class V, class T>
struct ExpTerms {
  SplitPower<V, T> power;
  V<T> head;
  V<T> head_error;  // r - head

  V<T> tail() const {
    const V<T> r = head + head_error;
    return fma(r * r, polynomial(r, Coefficients<T>::kExpm1), head_error);
  }

  Pair<V, T> mantissa() const {
    const Pair<V, T> sum = ordered_sum(V<T>(T(1)), head);
    return {sum.high, sum.low + tail()};
  }
};

template <template <class> class V, class T>
ExpTerms<V, T> exp_terms(V<T> x) {
  const ExpReduction<V, T> reduction(clamp_for_exp(x), SplitPower<V, T>::kBias);
  return {SplitPower<V, T>(reduction.field()), reduction.head, reduction.n * -Coefficients<T>::kLn2[1]};
}

template <template <class> class V, class T>
ExpTerms<V, T> exp_terms(Pair<V, T> x) {
  ExpTerms<V, T> terms = exp_terms(x.high);
  // Beyond the clamp the low word is meaningless, and may be NaN.
  terms.head_error = terms.head_error + select(abs(x.high) < kExpLimit<T>, x.low, T(0));
  return terms;
}

// expm1(r) / r for a reduced r.
template <template <class> class V, class T>
V<T> exp_slope(V<T> r) {
  return fma(polynomial(r, Coefficients<T>::kExp), r, T(1));
}

// exp(x) as a mantissa near 1, and the power of two that it is multiplied by.
template <template <class> class V, class T>
std::pair<V<T>, SplitPower<V, T>> exp_factors(V<T> x) {
  const ExpReduction<V, T> reduction(clamp_for_exp(x), SplitPower<V, T>::kBias);
  const V<T> r = reduction.r();
  const V<T> mantissa = fma(exp_slope(r), r, T(1));
  return {mantissa, SplitPower<V, T>(reduction.field())};
}

}  // namespace detail

template <template <class> class V, class T>
V<T> exp(V<T> x) {
  const auto [mantissa, power] = detail::exp_factors(x);
  return power.times(mantissa);
}

// The same bits, on a device that flushes subnormals.
template <template <class> class V, class T>
V<T> unflushed_exp(V<T> x) {
  const auto [mantissa, power] = detail::exp_factors(x);
  return power.times_unflushed(mantissa);
}

template <template <class> class V, class T>
V<T> expm1(V<T> x) {
  const auto terms = detail::exp_terms(x);
  const V<T> scale = terms.power.first;
  // The ones cancel exactly before anything small is added.
  const V<T> leading = fma(scale, terms.head, scale - detail::invert_power_of_two(terms.power.second));
  return math::copysign(fma(scale, terms.tail(), leading) * terms.power.second, x);
}

// With exp(-x) = exp(r) / s, the result is s / (s + exp(r)). The power of two s is exact even when subnormal,
// so one division rounds the whole tail, and exp(r) is never rounded on its own.
template <template <class> class V, class T>
V<T> sigmoid(V<T> x) {
  using Layout = detail::Layout<T>;
  constexpr T kSaturation = Layout::kPrecision;
  constexpr int kHeadroom = Layout::kMaxExponent / 2;  // keeps the exponent field of s positive
  const V<T> clamped = minimum(maximum(x, -detail::kExpLimit<T>), kSaturation);
  const detail::ExpReduction<V, T> reduction(clamped, Layout::kBias + kHeadroom);
  const V<T> s = detail::from_exponent_field<T>(reduction.field()) * detail::two_to_the<T>(-kHeadroom);
  const V<T> r = -reduction.r();
  const auto leading = detail::ordered_sum(V<T>(T(1)), s);  // inexact only where the result rounds to 1
  return s / (leading.high + fma(detail::exp_slope(r), r, leading.low));
}

}  // namespace samebits::math
