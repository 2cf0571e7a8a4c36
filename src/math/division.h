// floor_divide and remainder of floats, with the meaning of NumPy's // and %.
#pragma once

#include "math/float_bits.h"

namespace samebits::math {
namespace detail {

// a mod b exactly, for positive operands whose quotient is at most 2^precision. The rounded quotient is then
// right or one too large, and the fma loses nothing.
template <template <class> class V, class T>
V<T> short_modulo(V<T> a, V<T> b) {
  const V<T> rest = fma(-trunc(a / b), b, a);
  return select(rest < T(0), rest + b, rest);
}

// A positive finite number as digits * 2^(field - bias - mantissa bits), where `digits` is an integer.
template <template <class> class V, class T>
struct IntegerForm {
  explicit IntegerForm(V<T> x)
      : field(maximum(bits_of(x) >> Layout<T>::kMantissaBits, Bits<T>{1})),
        digits(convert<T>(bits_of(x) - ((field - Bits<T>{1}) << Layout<T>::kMantissaBits))) {}

  V<Bits<T>> field;
  V<T> digits;
};

// a mod b exactly, for finite a >= b > 0: long division, one mantissa's worth of bits at a time.
template <template <class> class V, class T>
V<T> long_modulo(V<T> a, V<T> b) {
  using L = Layout<T>;
  const IntegerForm<V, T> dividend(a);
  const IntegerForm<V, T> divisor(b);
  V<T> rest = short_modulo(dividend.digits, divisor.digits);
  V<Bits<T>> bits_left = dividend.field - divisor.field;
  for (int done = 0; done < 2 * L::kMaxExponent; done += L::kPrecision) {
    const V<Bits<T>> step = minimum(bits_left, Bits<T>{L::kPrecision});
    rest = short_modulo(rest * from_exponent_field<T>(step + L::kBias), divisor.digits);
    bits_left = bits_left - step;
  }
  return rest * two_to_the<T>(1 - L::kPrecision) * from_exponent_field<T>(divisor.field);
}

// C's fmod: exact, and of the sign of x.
template <template <class> class V, class T>
V<T> truncated_remainder(V<T> x, V<T> y) {
  const V<T> a = abs(x);
  const V<T> b = abs(y);
  const V<bool> is_undefined = (a == kInfinity<T>) | (b == T(0));
  const V<bool> is_long = (a / b >= two_to_the<T>(Layout<T>::kPrecision)) & !is_undefined;
  const V<T> rest = rarely(is_long, [&] { return long_modulo(a, b); }, select(a < b, a, short_modulo(a, b)));
  return select(is_undefined, kNaN<T>, times_sign_of(rest, x));
}

// Whether flooring the quotient differs from truncating it.
template <template <class> class V, class T>
V<bool> opposes_divisor(V<T> rest, V<T> divisor) {
  return (rest != T(0)) & ((rest < T(0)) ^ (divisor < T(0)));
}

}  // namespace detail

template <template <class> class V, class T>
V<T> remainder(V<T> x, V<T> y) {
  const V<T> rest = detail::truncated_remainder(x, y);
  return math::copysign(select(detail::opposes_divisor(rest, y), rest + y, rest), y);
}

template <template <class> class V, class T>
V<T> floor_divide(V<T> x, V<T> y) {
  const V<T> rest = detail::truncated_remainder(x, y);
  const V<T> truncated = (x - rest) / y;
  const V<T> quotient = select(detail::opposes_divisor(rest, y), truncated - T(1), truncated);
  // The quotient is an integer but for its roundings.
  const V<T> below = floor(quotient);
  const V<T> nearest = select(quotient - below > T(0.5), below + T(1), below);
  return select(y == T(0), x / y, math::copysign(nearest, x / y));
}

}  // namespace samebits::math
