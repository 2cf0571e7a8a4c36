#include "schedule/unpack.h"

#include <bit>

#include "kernel/staged.h"

namespace samebits::schedule {
namespace {

using PackedBytes = kernel::Staged<std::uint32_t>;

constexpr std::uint32_t kOnes = 0x0101'0101;

PackedBytes nibbles_of(PackedBytes word, int half) { return word >> 4 * half & 15 * kOnes; }

/// Looks nibbles up in kE2M1Codes. All but the last line works on the whole word, so its two quads share
/// that.
PackedBytes decode_e2m1(PackedBytes word, int half) {
  constexpr std::uint32_t kNibbleOnes = 0x1111'1111;
  // The low three bits stand for themselves, except that 5, 6 and 7 stand for 1, 2 and 5 more.
  const PackedBytes one_more = word & word >> 2U & kNibbleOnes;
  const PackedBytes two_more = word & word >> 1U & 2 * kNibbleOnes;
  const PackedBytes magnitudes = (word & 7 * kNibbleOnes) + one_more + two_more + (one_more << 1U & two_more);
  const PackedBytes signs = word & 8 * kNibbleOnes;
  const PackedBytes negatives = magnitudes & ((signs - (signs >> 3U)) | signs);
  return nibbles_of(12 * kNibbleOnes - negatives, half) + nibbles_of(magnitudes ^ negatives, half);
}

}  // namespace

kernel::Value unpack_quad(kernel::Builder& builder, const quantization::Format& format, kernel::Value low,
                          kernel::Value high, int half, kernel::Value place) {
  if (format.low_bits == 8) return low;
  const kernel::Staging staging(builder);
  if (format.coding == quantization::Coding::E2M1) return decode_e2m1(PackedBytes(low), half).value();
  const PackedBytes nibbles = nibbles_of(PackedBytes(low), half);
  if (format.high_bits == 0) return nibbles.value();
  const PackedBytes shifted = PackedBytes(high) >> PackedBytes(place) * format.high_bits;
  if (format.high_bits == 2) return (nibbles | (shifted << 4U & 0x30 * kOnes)).value();
  return (nibbles | (shifted << (4 - 4 * half) & 0x10 * kOnes)).value();
}

kernel::Value unpack_scale(kernel::Builder& builder, kernel::Value stored) {
  using Float = kernel::Staged<float>;
  const kernel::Staging staging(builder);
  const DType dtype = builder.type(stored).dtype;
  if (dtype == DType::UInt8) {
    constexpr std::uint32_t kToFloat32 = quantization::kExponentBias - 127;
    constexpr std::uint32_t kLeast =
        (std::bit_cast<std::uint32_t>(quantization::kLeastScale) >> 23U) + kToFloat32;
    const kernel::Staged<std::uint32_t> exponent(builder.cast(stored, DType::UInt32));
    return bitcast<float>(select(exponent < kLeast, 0U, (exponent - kToFloat32) << 23U)).value();
  }
  const Float scale(builder.cast(stored, DType::Float32));
  if (dtype == DType::Float16) return scale.value();  // none is that small
  return select(abs(scale) < quantization::kLeastScale, 0.0F, scale).value();
}

}  // namespace samebits::schedule
