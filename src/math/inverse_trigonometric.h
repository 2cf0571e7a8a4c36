// asin, acos, atan and atan2. Each finds a small angle, and reflects it into place.
#pragma once

#include "math/coefficients.h"
#include "math/float_bits.h"
#include "math/pair.h"
#include "math/polynomial.h"

namespace samebits::math {
namespace detail {

// quarter_turns * pi/2 + direction * angle, rounded once. Both factors are zero or powers of two.
template <template <class> class V, class T>
V<T> place_angle(V<T> quarter_turns, V<T> direction, Pair<V, T> angle) {
  constexpr const auto& kHalfPi = Coefficients<T>::kHalfPi;
  const Pair<V, T> sum = ordered_sum(quarter_turns * kHalfPi[0], direction * angle.high);
  return sum.high + fma(direction, angle.low, fma(quarter_turns, kHalfPi[1], sum.low));
}

// asin(a) near zero, and otherwise acos(a) / 2, which is asin(sqrt((1 - a) / 2)).
template <template <class> class V, class T>
Pair<V, T> small_arcsine(V<T> a, V<bool> is_near_zero) {
  const V<T> square = select(is_near_zero, a * a, fma(a, T(-0.5), T(0.5)));
  const V<T> sine = select(is_near_zero, a, sqrt(square));
  return {sine, sine * (square * polynomial(square, Coefficients<T>::kAsin))};
}

// For a ratio in [0, 1].
template <template <class> class V, class T>
Pair<V, T> small_arctangent(V<T> ratio) {
  return {ratio, odd_tail(ratio, Coefficients<T>::kAtan)};
}

}  // namespace detail

template <template <class> class V, class T>
V<T> asin(V<T> x) {
  const V<T> one = T(1);
  const V<bool> is_near_zero = abs(x) <= T(0.5);
  const auto angle = detail::small_arcsine(abs(x), is_near_zero);
  const V<T> quarter_turns = select(is_near_zero, T(0), one);
  return detail::times_sign_of(detail::place_angle(quarter_turns, select(is_near_zero, one, T(-2)), angle),
                               x);
}

template <template <class> class V, class T>
V<T> acos(V<T> x) {
  const V<T> sign = detail::times_sign_of(V<T>(T(1)), x);
  const V<bool> is_near_zero = abs(x) <= T(0.5);
  const auto angle = detail::small_arcsine(abs(x), is_near_zero);
  const V<T> quarter_turns = select(is_near_zero, T(1), T(1) - sign);
  return detail::place_angle(quarter_turns, select(is_near_zero, -sign, sign + sign), angle);
}

template <template <class> class V, class T>
V<T> atan(V<T> x) {
  const V<T> one = T(1);
  const V<bool> is_steep = abs(x) > one;
  const auto angle = detail::small_arctangent(select(is_steep, one / abs(x), abs(x)));
  const V<T> quarter_turns = select(is_steep, one, T(0));
  return detail::times_sign_of(detail::place_angle(quarter_turns, select(is_steep, T(-1), one), angle), x);
}

template <template <class> class V, class T>
V<T> atan2(V<T> y, V<T> x) {
  const V<T> rise = abs(y);
  const V<T> run = abs(x);
  const V<T> smaller = minimum(rise, run);
  const V<T> larger = maximum(rise, run);
  const V<T> ratio = select(smaller == T(0), T(0), select(rise == run, T(1), smaller / larger));
  const V<bool> is_steep = rise > run;
  const V<T> sign = detail::times_sign_of(V<T>(T(1)), x);
  const V<T> quarter_turns = select(is_steep, T(1), T(1) - sign);
  const auto angle = detail::small_arctangent(ratio);
  return detail::times_sign_of(detail::place_angle(quarter_turns, select(is_steep, -sign, sign), angle), y);
}

}  // namespace samebits::math
