// Correctly rounded arithmetic for hardware that flushes subnormals, or whose division and square root are
// only close. It takes an exact fma on normal numbers, and forms no float subnormal along the way.
#pragma once

#include "math/float_bits.h"

namespace samebits::math::unflushed {
namespace detail {

using namespace math::detail;  // NOLINT(google-build-using-namespace)

template <class T>
inline constexpr Bits<T> kMagnitude = Layout<T>::kSignBit - 1;
template <class T>
inline constexpr Bits<T> kFraction = Layout<T>::kImplicitOne - 1;
template <class T>
inline constexpr Bits<T> kOne = Layout<T>::kBias << Layout<T>::kMantissaBits;

template <template <class> class V, class T>
V<Bits<T>> magnitude_of(V<T> x) {
  return bits_of(x) & kMagnitude<T>;
}

template <template <class> class V, class T>
V<SignedBits<T>> field_of(V<T> x) {
  return bitcast<SignedBits<T>>(magnitude_of(x) >> Layout<T>::kMantissaBits);
}

// Zero, infinite or NaN: the values that no scaling changes.
template <template <class> class V, class T>
V<bool> is_special(V<T> x) {
  return magnitude_of(x) - Bits<T>{1} >= Layout<T>::kExponentMask - 1;
}

// mantissa * 2^exponent, where the mantissa is special or of a magnitude in [1, 2). A zero's exponent is
// below that of any other number.
template <template <class> class V, class T>
struct Normalised {
  using Exponent = V<SignedBits<T>>;

  explicit Normalised(V<T> x) {
    constexpr SignedBits<T> kBias = Layout<T>::kBias;
    const V<bool> is_subnormal = magnitude_of(x) < Layout<T>::kImplicitOne;
    const V<T> lifted = select(is_subnormal, bitcast<T>(magnitude_of(x) | kOne<T>) - T(1), x);
    const auto digits = (bits_of(lifted) & kFraction<T>) | (bits_of(x) & Layout<T>::kSignBit) | kOne<T>;
    mantissa = select(is_special(x), x, bitcast<T>(digits));
    exponent = field_of(lifted) - select(is_subnormal, Exponent(2 * kBias - 1), Exponent(kBias));
  }

  V<T> mantissa;
  Exponent exponent;
};

// x * 2^shift, for a shift that is not positive. A term that is too small to matter stays large enough to
// break a tie.
template <template <class> class V, class T>
V<T> aligned(V<T> x, V<SignedBits<T>> shift) {
  constexpr SignedBits<T> kFarthest = -2 * Layout<T>::kPrecision - 8;
  return x * from_exponent_field<T>(bitcast<Bits<T>>(maximum(shift, kFarthest)) + Layout<T>::kBias);
}

// Rounds (x + error) * 2^exponent once, where x is the float nearest to that sum.
template <template <class> class V, class T>
V<T> scaled(V<T> x, V<T> error, V<SignedBits<T>> exponent) {
  using L = Layout<T>;
  using Word = V<Bits<T>>;
  using Signed = SignedBits<T>;
  constexpr Bits<T> kUnit = 1;
  // Two more bits keep an inexact value off the ties of a subnormal's shorter mantissa.
  const Word nudge = select(has_sign_bit(times_sign_of(error, x)), Word(Bits<T>{0} - kUnit), Word(kUnit));
  const Word digits = (((bits_of(x) & kFraction<T>) | L::kImplicitOne) << Bits<T>{2}) +
                      select(magnitude_of(error) == Bits<T>{0}, Bits<T>{0}, nudge);
  const V<Signed> field = field_of(x) + exponent;
  const Word lost =
      bitcast<Bits<T>>(minimum(maximum(Signed{3} - field, Signed{2}), Signed{L::kPrecision + 4}));
  const Word kept = (digits + (Word(kUnit) << (lost - kUnit)) - kUnit + ((digits >> lost) & kUnit)) >> lost;
  const Word base = bitcast<Bits<T>>(minimum(maximum(field - Signed{1}, Signed{0}), Signed{2 * L::kBias}));
  const Word magnitude = minimum((base << L::kMantissaBits) + kept, L::kExponentMask);
  return select(is_special(x), x, times_sign_of(bitcast<T>(magnitude), x));
}

// What rounding lost of a + b.
template <template <class> class V, class T>
V<T> error_of_sum(V<T> a, V<T> b) {
  const V<T> from_b = (a + b) - a;
  return (a - ((a + b) - from_b)) + (b - from_b);
}

// Each gains as many bits as the hardware's estimate has, which is at least 18.
template <class T>
inline constexpr int kRefinements = Layout<T>::kPrecision / 18 + 1;

// The nearest quotient of two mantissas, whatever the hardware's last bits are.
template <template <class> class V, class T>
V<T> nearest_quotient(V<T> a, V<T> b) {
  const V<T> reciprocal = T(1) / b;
  V<T> near = a * reciprocal;
  for (int i = 0; i < kRefinements<T>; ++i) near = fma(fma(-b, near, a), reciprocal, near);
  const V<T> rest = fma(-b, near, a);
  const V<T> next = bitcast<T>(
      select(has_sign_bit(times_sign_of(rest, a)), bits_of(near) - Bits<T>{1}, bits_of(near) + Bits<T>{1}));
  const V<T> nearest = select(magnitude_of(fma(-b, next, a)) < magnitude_of(rest), next, near);
  return select(is_special(a) | is_special(b), a * reciprocal, nearest);
}

// The same for the root of a number in [1, 4), by Tuckerman's test.
template <template <class> class V, class T>
V<T> nearest_root(V<T> a) {
  V<T> near = sqrt(a);
  const V<T> slope = T(0.5) / near;
  for (int i = 0; i < kRefinements<T>; ++i) near = fma(fma(-near, near, a), slope, near);
  const V<T> above = bitcast<T>(bits_of(near) + Bits<T>{1});
  const V<T> below = bitcast<T>(bits_of(near) - Bits<T>{1});
  return select(fma(-near, above, a) > T(0), above, select(fma(-near, below, a) > T(0), near, below));
}

}  // namespace detail

template <template <class> class V, class T>
V<T> add(V<T> a, V<T> b) {
  const detail::Normalised<V, T> x(a);
  const detail::Normalised<V, T> y(b);
  const auto top = maximum(x.exponent, y.exponent);
  // A subnormal sum is exact.
  return detail::scaled(
      detail::aligned(x.mantissa, x.exponent - top) + detail::aligned(y.mantissa, y.exponent - top),
      V<T>(T(0)), top);
}

template <template <class> class V, class T>
V<T> multiply(V<T> a, V<T> b) {
  const detail::Normalised<V, T> x(a);
  const detail::Normalised<V, T> y(b);
  const V<T> product = x.mantissa * y.mantissa;
  return detail::scaled(product, fma(x.mantissa, y.mantissa, -product), x.exponent + y.exponent);
}

// The error is from Boldo and Muller, "Exact and approximated error of the FMA", 2011.
template <template <class> class V, class T>
V<T> multiply_add(V<T> a, V<T> b, V<T> c) {
  const detail::Normalised<V, T> x(a);
  const detail::Normalised<V, T> y(b);
  const detail::Normalised<V, T> z(c);
  const auto top = maximum(x.exponent + y.exponent, z.exponent);
  const V<T> factor = detail::aligned(x.mantissa, x.exponent + y.exponent - top);
  const V<T> addend = detail::aligned(z.mantissa, z.exponent - top);
  const V<T> sum = fma(factor, y.mantissa, addend);
  const V<T> high = factor * y.mantissa;
  const V<T> low = fma(factor, y.mantissa, -high);
  const V<T> rest = addend + low;
  const V<T> error =
      (((high + rest) - sum) + detail::error_of_sum(high, rest)) + detail::error_of_sum(addend, low);
  return detail::scaled(sum, error, top);
}

// `is_exact` tells whether the hardware rounds correctly when nothing is subnormal.
template <template <class> class V, class T>
V<T> divide(V<T> a, V<T> b, bool is_exact) {
  const detail::Normalised<V, T> x(a);
  const detail::Normalised<V, T> y(b);
  const V<T> quotient = is_exact ? x.mantissa / y.mantissa : detail::nearest_quotient(x.mantissa, y.mantissa);
  return detail::scaled(quotient, detail::times_sign_of(fma(-y.mantissa, quotient, x.mantissa), b),
                        x.exponent - y.exponent);
}

template <template <class> class V, class T>
V<T> square_root(V<T> a, bool is_exact) {
  using Signed = detail::SignedBits<T>;
  const detail::Normalised<V, T> x(a);
  const V<T> even = select((x.exponent & Signed{1}) == Signed{0}, x.mantissa, x.mantissa * T(2));
  const V<T> root = is_exact ? sqrt(even) : detail::nearest_root(even);
  const auto shift = bitcast<detail::Bits<T>>(x.exponent >> Signed{1}) << detail::Layout<T>::kMantissaBits;
  return select(x.mantissa < T(0), detail::kNaN<T>,
                select(detail::is_special(a), a, bitcast<T>(detail::bits_of(root) + shift)));
}

// A quick result, which is the right one unless it is in doubt.
template <template <class> class V, class T>
struct Guess {
  V<T> value;
  V<bool> is_in_doubt;
};

// The two guesses below hold for a first operand that is zero, or at least 2 to this power in magnitude.
template <class T>
inline constexpr int kLeastToGuess =
    1 - detail::Layout<T>::kMaxExponent + 2 * detail::Layout<T>::kPrecision + 8;

namespace detail {

// Rounds near + rest * slope, where the true slope is only known to 19 bits. As in Ziv's test, if both ends
// of that interval round alike then so does all of it.
template <template <class> class V, class T>
Guess<V, T> corrected(V<T> near, V<T> rest, V<T> slope) {
  const V<T> low = fma(rest, slope * T(1 - 0x1p-19), near);
  const V<T> high = fma(rest, slope * T(1 + 0x1p-19), near);
  const V<bool> is_finite = bits_of(low) * Bits<T>{2} < 2 * Layout<T>::kExponentMask;
  // The sum loses the sign of a zero.
  return {bitcast<T>(bits_of(low) | (bits_of(near) & Layout<T>::kSignBit)),
          (bits_of(low) != bits_of(high)) | !is_finite};
}

}  // namespace detail

template <template <class> class V, class T>
Guess<V, T> guess_quotient(V<T> a, V<T> b) {
  constexpr auto kLeast = std::bit_cast<detail::Bits<T>>(detail::two_to_the<T>(-100));
  constexpr auto kGreatest = std::bit_cast<detail::Bits<T>>(detail::two_to_the<T>(54));
  const V<T> reciprocal = T(1) / b;
  const V<T> near = a * reciprocal;
  const Guess<V, T> guess = detail::corrected(near, fma(-b, near, a), reciprocal);
  return {guess.value, guess.is_in_doubt | (detail::magnitude_of(b) - kLeast > kGreatest - kLeast)};
}

template <template <class> class V, class T>
Guess<V, T> guess_root(V<T> a) {
  const V<T> near = sqrt(a);
  const V<T> nonzero = bitcast<T>(maximum(detail::magnitude_of(near), detail::Layout<T>::kImplicitOne));
  const Guess<V, T> guess = detail::corrected(near, fma(-near, near, a), T(0.5) / nonzero);
  return {guess.value, guess.is_in_doubt | (detail::bits_of(a) > detail::Layout<T>::kSignBit)};
}

}  // namespace samebits::math::unflushed
