// The bit layout of float and double, and the operations that only rearrange it.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace samebits::math {
namespace detail {

template <class T>
using Bits = std::conditional_t<std::is_same_v<T, float>, uint32_t, uint64_t>;
template <class T>
using SignedBits = std::make_signed_t<Bits<T>>;

template <class T>
struct Layout {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>);

  static constexpr int kPrecision = std::numeric_limits<T>::digits;
  static constexpr int kMaxExponent = std::numeric_limits<T>::max_exponent - 1;
  static constexpr Bits<T> kWidth = 8 * sizeof(T);
  static constexpr Bits<T> kMantissaBits = kPrecision - 1;
  static constexpr Bits<T> kBias = kMaxExponent;
  static constexpr Bits<T> kSignBit = Bits<T>{1} << (kWidth - 1);
  static constexpr Bits<T> kImplicitOne = Bits<T>{1} << kMantissaBits;
  static constexpr Bits<T> kExponentMask = kSignBit - kImplicitOne;
};

template <class T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();
template <class T>
inline constexpr T kNaN = std::numeric_limits<T>::quiet_NaN();
template <class T>
inline constexpr T kSmallestNormal = std::numeric_limits<T>::min();

// For a constant in the normal range.
template <class T>
constexpr T two_to_the(int exponent) {
  return std::bit_cast<T>(Bits<T>(exponent + Layout<T>::kMaxExponent) << Layout<T>::kMantissaBits);
}

// A sum with this constant is rounded to an integer, which can then be read from the low bits.
template <class T>
inline constexpr T kIntegerShifter = T(1.5) * two_to_the<T>(Layout<T>::kPrecision - 1);

template <template <class> class V, class T>
V<Bits<T>> bits_of(V<T> x) {
  return bitcast<Bits<T>>(x);
}

// The power of two whose biased exponent is in the low bits of the argument.
template <class T, template <class> class V>
V<T> from_exponent_field(V<Bits<T>> field) {
  return bitcast<T>(field << Layout<T>::kMantissaBits);
}

// 1 / power without a division, for a power of two whose reciprocal is normal.
template <template <class> class V, class T>
V<T> invert_power_of_two(V<T> power) {
  return bitcast<T>((2 * Layout<T>::kBias << Layout<T>::kMantissaBits) - bits_of(power));
}

template <template <class> class V, class T>
V<bool> has_sign_bit(V<T> x) {
  return bitcast<SignedBits<T>>(x) < SignedBits<T>{0};
}

// Negates x if `sign` has its sign bit set.
template <template <class> class V, class T>
V<T> times_sign_of(V<T> x, V<T> sign) {
  return bitcast<T>(bits_of(x) ^ (bits_of(sign) & Layout<T>::kSignBit));
}

}  // namespace detail

template <template <class> class V, class T>
V<T> copysign(V<T> magnitude, V<T> sign) {
  return detail::times_sign_of(abs(magnitude), sign);
}

template <template <class> class V, class T>
V<T> nextafter(V<T> from, V<T> toward) {
  constexpr detail::Bits<T> kStep = 1;
  const auto bits = detail::bits_of(from);
  const V<bool> grows = (from < toward) ^ detail::has_sign_bit(from);
  const V<T> neighbour = bitcast<T>(select(grows, bits + kStep, bits - kStep));
  const V<T> least = bitcast<T>((detail::bits_of(toward) & detail::Layout<T>::kSignBit) | kStep);
  const V<T> next = select(from == toward, toward, select(from == T(0), least, neighbour));
  return select(is_nan(from) | is_nan(toward), detail::kNaN<T>, next);
}

}  // namespace samebits::math
