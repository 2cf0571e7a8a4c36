// The hyperbolic functions and their inverses.
#pragma once

#include "math/coefficients.h"
#include "math/exponential.h"
#include "math/float_bits.h"
#include "math/logarithm.h"
#include "math/pair.h"
#include "math/polynomial.h"

namespace samebits::math {
namespace detail {

// Below this, x^2 vanishes beside 1, and above its reciprocal 1 vanishes beside x^2.
template <class T>
inline constexpr T kNegligibleRoot = two_to_the<T>(-(Layout<T>::kPrecision + 1) / 2);

// exp(x)/2 and exp(-x)/2 are `rising` exp(r) and `falling` exp(-r), both times power.second.
template <template <class> class V, class T>
struct HyperbolicWeights {
  explicit HyperbolicWeights(const SplitPower<V, T>& power)
      : rising(power.first * T(0.5)), falling(invert_power_of_two(power.first) * T(0.5)) {
    const V<T> inverse = invert_power_of_two(power.second);
    falling = falling * inverse * inverse;
  }

  V<T> rising;
  V<T> falling;
};

// log(x + sqrt(x^2 + offset)), for an offset of 1 or -1.
template <template <class> class V, class T>
V<T> log_of_sum_with_root(V<T> x, T offset) {
  const Pair<V, T> sum = square_root(normalized(exact_product(x, x) + offset)) + x;
  const V<bool> is_large = x > 1 / kNegligibleRoot<T>;  // there the sum is 2x, which may overflow
  const Pair<V, T> logarithm = log_of_pair(choose(is_large, Pair<V, T>{x, T(0)}, sum));
  const V<T> extra_binades = select(is_large, V<T>(T(1)), T(0));
  const V<T> result = (logarithm + Pair<V, T>::constant(Coefficients<T>::kLn2) * extra_binades).rounded();
  return select((x == kInfinity<T>) | is_nan(x), x, result);
}

}  // namespace detail

template <template <class> class V, class T>
V<T> sinh(V<T> x) {
  const auto up = detail::exp_terms(abs(x));
  const detail::ExpTerms<V, T> down{up.power, -up.head, -up.head_error};
  const auto [rising, falling] = detail::HyperbolicWeights<V, T>(up.power);
  const V<T> leading = fma(rising + falling, up.head, rising - falling);
  const V<T> rising_tail = rising * up.tail();
  return detail::times_sign_of((leading + fma(-falling, down.tail(), rising_tail)) * up.power.second, x);
}

template <template <class> class V, class T>
V<T> cosh(V<T> x) {
  const auto terms = detail::exp_terms(abs(x));
  const auto [rising, falling] = detail::HyperbolicWeights<V, T>(terms.power);
  const V<T> mantissa = terms.mantissa().rounded();
  return fma(rising, mantissa, falling / mantissa) * terms.power.second;
}

// A polynomial near zero, and 1 - 2 / (exp(2x) + 1) beyond. There the error of exp is damped, so a short
// polynomial for 2^f and a one-word log2(e) are enough.
template <template <class> class V, class T>
V<T> tanh(V<T> x) {
  using C = detail::Coefficients<T>;
  constexpr T kSaturation = T(detail::Layout<T>::kPrecision) / 2;
  constexpr T kShifter = detail::kIntegerShifter<T> + detail::Layout<T>::kMaxExponent;
  constexpr T kScale = 2 * C::kLog2E[0];
  const V<T> a = minimum(abs(x), kSaturation);

  const V<T> square = a * a;
  const V<T> small = fma(square * detail::polynomial(square, C::kTanh), a, a);

  const auto large = [&] {
    const V<T> shifted = fma(a, kScale, kShifter);
    const V<T> f = fma(a, kScale, kShifter - shifted);
    const V<T> mantissa = fma(detail::polynomial(f, C::kExp2), f, T(1));
    return T(1) - T(2) / fma(mantissa, detail::from_exponent_field<T>(detail::bits_of(shifted)), T(1));
  };
  // Whole arrays often stay small, as where tanh is a soft limit.
  return detail::times_sign_of(rarely(a >= C::kTanhSmallLimit, large, small), x);
}

template <template <class> class V, class T>
V<T> asinh(V<T> x) {
  const V<T> a = abs(x);
  const V<T> result = detail::times_sign_of(detail::log_of_sum_with_root(a, T(1)), x);
  return select(a < detail::kNegligibleRoot<T>, x, result);
}

template <template <class> class V, class T>
V<T> acosh(V<T> x) {
  const V<T> result = detail::log_of_sum_with_root(x, T(-1));
  return select(x < T(1), detail::kNaN<T>, select(x == T(1), T(0), result));
}

// log((1 + x) / (1 - x)) / 2
template <template <class> class V, class T>
V<T> atanh(V<T> x) {
  const V<T> one = T(1);
  const V<T> a = abs(x);
  const auto above = detail::ordered_sum(one, a);
  const auto below = detail::ordered_sum(one, -a);
  const V<T> inside = detail::log_of_pair(above / below).rounded() * T(0.5);
  const V<T> result = select(a == one, detail::kInfinity<T>, select(a > one, detail::kNaN<T>, inside));
  return select((a < detail::kNegligibleRoot<T>) | is_nan(x), x, detail::times_sign_of(result, x));
}

}  // namespace samebits::math
