// pow, rsqrt and hypot.
#pragma once

#include "math/exponential.h"
#include "math/float_bits.h"
#include "math/logarithm.h"
#include "math/pair.h"

namespace samebits::math {

// exp(y log|x|), with so little error before the last rounding that a representable power comes out exact.
template <template <class> class V, class T>
V<T> pow(V<T> x, V<T> y) {
  const V<T> base = abs(x);
  const auto [n, f] = detail::reduce_maybe_subnormal_for_log(base);
  auto logarithm = detail::normalized(detail::add_binades(n, detail::precise_log_of_mantissa(f)));
  logarithm.high = detail::with_log_special_cases(base, logarithm.high);
  const auto terms = detail::exp_terms(logarithm * y);
  const V<T> magnitude = select(base == T(1), T(1), terms.power.times(terms.mantissa().rounded()));

  const V<bool> is_integer = (trunc(y) == y) & !is_nan(y);
  const V<bool> is_odd = is_integer & (trunc(y * T(0.5)) * T(2) != y);
  const V<bool> is_complex = (x < T(0)) & (base < detail::kInfinity<T>)&!is_integer;
  const V<T> power = select(is_odd, detail::times_sign_of(magnitude, x), magnitude);
  return select(y == T(0), T(1), select(is_complex, detail::kNaN<T>, power));
}

template <template <class> class V, class T>
V<T> rsqrt(V<T> x) {
  return T(1) / sqrt(x);
}

template <template <class> class V, class T>
V<T> hypot(V<T> x, V<T> y) {
  // Scaling brings the square of the larger operand well inside the normal range.
  constexpr int kSafeExponent = detail::Layout<T>::kMaxExponent / 3;
  constexpr int kScaleExponent = detail::Layout<T>::kMaxExponent * 3 / 4;
  const V<T> larger = maximum(abs(x), abs(y));
  const V<T> smaller = minimum(abs(x), abs(y));
  V<T> scale = T(1);
  scale =
      select(larger > detail::two_to_the<T>(kSafeExponent), detail::two_to_the<T>(-kScaleExponent), scale);
  scale =
      select(larger < detail::two_to_the<T>(-kSafeExponent), detail::two_to_the<T>(kScaleExponent), scale);
  const V<T> a = larger * scale;
  const V<T> b = smaller * scale;
  const V<T> length = sqrt(fma(a, a, b * b)) * detail::invert_power_of_two(scale);
  constexpr T kInfinity = detail::kInfinity<T>;
  return select((abs(x) == kInfinity) | (abs(y) == kInfinity), kInfinity, length);
}

}  // namespace samebits::math
