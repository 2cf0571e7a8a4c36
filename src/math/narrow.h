// Conversions between float and the 16-bit and 8-bit floats, in the vocabulary of scalar.h.
// No result depends on arithmetic with a float subnormal, so they are exact on devices that flush those.
#pragma once

#include <cstdint>
#include <type_traits>

namespace samebits::math {

struct NarrowFormat {
  uint32_t exponent_bits;
  uint32_t mantissa_bits;
  bool has_infinity;
  float largest;  // finite value

  constexpr uint32_t width() const { return 1 + exponent_bits + mantissa_bits; }
  constexpr uint32_t bias() const { return (1U << (exponent_bits - 1)) - 1; }
  constexpr uint32_t sign_bit() const { return 1U << (width() - 1); }
  // All ones but the sign is a NaN in every format.
  constexpr uint32_t nan() const { return sign_bit() - 1; }
  // The code after that of `largest`: infinity, or NaN where there is none.
  constexpr uint32_t overflow() const { return has_infinity ? sign_bit() - (1U << mantissa_bits) : nan(); }

  // How the format lines up with float.
  constexpr bool is_truncated_float() const { return exponent_bits == 8; }
  constexpr uint32_t dropped_bits() const { return 23 - mantissa_bits; }
  constexpr uint32_t float_rebias() const { return (127 - bias()) << 23; }
  constexpr uint32_t smallest_normal_as_float() const { return float_rebias() + (1U << 23); }

  constexpr bool operator==(const NarrowFormat&) const = default;
};

inline constexpr NarrowFormat kFloat16{5, 10, true, 65504.0F};
inline constexpr NarrowFormat kBFloat16{8, 7, true, 0x1.FEp127F};
inline constexpr NarrowFormat kFloat8E4M3FN{4, 3, false, 448.0F};
inline constexpr NarrowFormat kFloat8E5M2{5, 2, true, 57344.0F};

// The code nearest to x, ties to even, in the low bits.
template <template <class> class V>
V<uint32_t> narrow(V<float> x, NarrowFormat format) {
  const uint32_t dropped = format.dropped_bits();
  const V<uint32_t> bits = bitcast<uint32_t>(x);
  if (format.is_truncated_float()) {
    const V<uint32_t> is_odd = (bits >> dropped) & 1U;
    return select(is_nan(x), format.nan(), (bits + ((1U << (dropped - 1)) - 1) + is_odd) >> dropped);
  }

  const uint32_t overflow_as_float = (format.overflow() << dropped) + format.float_rebias();
  const V<uint32_t> magnitude = minimum(bits & 0x7FFFFFFFU, overflow_as_float);
  const V<uint32_t> binade = maximum(magnitude & 0x7F800000U, format.smallest_normal_as_float());
  // Adding a power of two whose ULP is the format's ULP in this binade makes the hardware do the rounding.
  const V<uint32_t> shifter = binade + (dropped << 23);
  const V<uint32_t> ulps = bitcast<uint32_t>(bitcast<float>(magnitude) + bitcast<float>(shifter)) - shifter;
  V<uint32_t> code = ((binade - format.smallest_normal_as_float()) >> dropped) + ulps;
  if (format.has_infinity) code = select(is_nan(x), format.nan(), code);
  return code | ((bits >> (32 - format.width())) & format.sign_bit());
}

// The exact value of the code in the low bits.
template <template <class> class V>
V<float> widen(V<uint32_t> code, NarrowFormat format) {
  const uint32_t dropped = format.dropped_bits();
  if (format.is_truncated_float()) return bitcast<float>(code << dropped);

  const V<uint32_t> magnitude = (code & (format.sign_bit() - 1)) << dropped;
  const V<uint32_t> as_normal = magnitude + format.float_rebias();
  // A subnormal code has no implicit one. Of the two readings, the right one is always the smaller.
  const V<float> smallest_normal = bitcast<float>(V<uint32_t>(format.smallest_normal_as_float()));
  const V<uint32_t> as_subnormal = bitcast<uint32_t>(fma(bitcast<float>(as_normal), 2.0F, -smallest_normal));
  const V<uint32_t> value = select(magnitude >= (format.overflow() << dropped), magnitude | 0x7F800000U,
                                   minimum(as_normal, as_subnormal));
  return bitcast<float>(value | ((code << (32 - format.width())) & 0x80000000U));
}

// x truncated to a float, with the last bit set if that lost anything. The bit keeps an inexact value off the
// ties of every narrower format, so narrow(round_to_odd(x)) is a single rounding of x.
template <template <class> class V, class S>
V<float> round_to_odd(V<S> x) {
  if constexpr (std::is_same_v<S, double>) {
    const V<float> nearest = convert<float>(x);
    const V<double> rounded = convert<double>(nearest);
    const V<uint32_t> bits = bitcast<uint32_t>(nearest);
    const V<uint32_t> truncated = select(abs(rounded) > abs(x), bits - 1U, bits);
    return bitcast<float>(select(rounded == x, bits, truncated | 1U));
  } else if constexpr (std::is_signed_v<S>) {
    const V<bool> is_negative = x < S{0};
    const V<float> magnitude =
        math::round_to_odd(convert<std::make_unsigned_t<S>>(select(is_negative, -x, x)));
    return select(is_negative, -magnitude, magnitude);
  } else {
    // With the bit below the leading one cleared, the conversion cannot round up into the next binade.
    const V<uint32_t> exponent = bitcast<uint32_t>(convert<float>(x & ~(x >> S{1}))) >> 23U;
    constexpr uint32_t kLastExactExponent = 127 + 23;
    const V<S> excess_bits = convert<S>(maximum(exponent, kLastExactExponent) - kLastExactExponent);
    const V<S> lost = (V<S>(S{1}) << excess_bits) - S{1};
    return convert<float>((x | ((x & lost) + lost)) & ~lost);
  }
}

}  // namespace samebits::math
