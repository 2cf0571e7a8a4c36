// The steps of attention that are not plain sums of products. docs/numerics.md defines the whole.
//
// Weights are powers of two, relative to an integer exponent, so bringing two sums to one exponent is exact.
// No value is below 2^-40, so each is a multiple of 2^-63 and no sum of their products is subnormal.
#pragma once

#include <cstdint>
#include <limits>

#include "math/polynomial.h"

namespace samebits::math::attention {

/// Keys are cut into segments of this length, at absolute positions.
inline constexpr int kSegment = 128;
/// The terms of one chain of fmas, in a score and in a segment's sum of values.
inline constexpr int kChain = 8;
/// A score's chains are first summed in blocks of this many terms, since long sums lose more in rounding.
inline constexpr int kScoreBlock = 32;

/// The exponent of a sum without terms.
inline constexpr float kLowestExponent = std::numeric_limits<float>::lowest();
/// That of a key that may not be seen, whose weight is 0 beside any other.
inline constexpr float kHidden = -std::numeric_limits<float>::infinity();
/// A weight or a sum that is further below the greatest counts as 0.
inline constexpr float kLeastShift = -39;

template <template <class> class V>
V<float> flushed(V<float> x) {
  return select(abs(x) < 0x1p-40F, 0.0F, x);
}

/// The integer nearest to `logit * to_base_2`, kept finite.
template <template <class> class V>
V<float> exponent_of(V<float> logit, V<float> to_base_2) {
  const V<float> t = logit * to_base_2;
  const V<float> above = select(t < kLowestExponent, kLowestExponent, t);
  return rint(select(above > -kLowestExponent, -kLowestExponent, above));
}

/// `x * 2^shift`, for an integer `shift` that is not positive.
template <template <class> class V>
V<float> shifted(V<float> x, V<float> shift) {
  constexpr float kToLowBits = 0x1.8p23F + 127;
  return select(shift < kLeastShift, 0.0F,
                x * bitcast<float>(bitcast<std::uint32_t>(shift + kToLowBits) << 23U));
}

/// `2^(logit * to_base_2 - greatest)`. The polynomial is within 1.1 units of 2^-24 on [-0.5, 0.5].
template <template <class> class V>
V<float> weight_of(V<float> logit, V<float> to_base_2, V<float> exponent, V<float> greatest) {
  constexpr float kExp2[] = {
      1, 0x1.62e43p-1F, 0x1.ebfbdcp-3F, 0x1.c6af7ap-5F, 0x1.3b2dd2p-7F, 0x1.5f0948p-10F, 0x1.417a9cp-13F};
  // The fraction is large only for a logit so huge that its own rounding error is.
  const V<float> fraction = fma(logit, to_base_2, -exponent);
  return shifted(detail::polynomial(select(abs(fraction) > 1.0F, 0.0F, fraction), kExp2),
                 exponent - greatest);
}

/// Adds a segment's sums to those of the segments before it. The side with the lower exponent is scaled down.
template <template <class> class V>
class Merge {
 public:
  Merge(V<float> so_far, V<float> segment)
      : is_rising_(segment > so_far),
        exponent_(select(is_rising_, segment, so_far)),
        factor_(shifted(V<float>(1.0F), -abs(segment - so_far))) {}

  [[nodiscard]] V<float> exponent() const { return exponent_; }
  V<float> operator()(V<float> so_far, V<float> segment) const {
    return flushed(fma(select(is_rising_, so_far, segment), factor_, select(is_rising_, segment, so_far)));
  }

 private:
  V<bool> is_rising_;
  V<float> exponent_;
  V<float> factor_;
};

}  // namespace samebits::math::attention
