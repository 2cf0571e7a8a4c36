#pragma once

#include <array>
#include <cstdint>

#include "samebits/dtype.h"

namespace samebits {

inline constexpr int kDTypeCount = static_cast<int>(DType::Float8E5M2) + 1;

inline constexpr std::array<DType, kDTypeCount> kAllDTypes = [] {
  std::array<DType, kDTypeCount> all{};
  for (int i = 0; i < kDTypeCount; ++i) all[i] = static_cast<DType>(i);
  return all;
}();

constexpr bool is_signed_integer(DType t) { return t >= DType::Int8 && t <= DType::Int64; }
constexpr bool is_unsigned_integer(DType t) { return t >= DType::UInt8 && t <= DType::UInt64; }
constexpr bool is_integer(DType t) { return is_signed_integer(t) || is_unsigned_integer(t); }
constexpr bool is_float(DType t) { return t >= DType::Float16; }
constexpr bool is_float8(DType t) { return t >= DType::Float8E4M3FN; }
/// The floats whose operations are float32's, rounded once.
constexpr bool is_narrow_float(DType t) { return is_float(t) && t != DType::Float32 && t != DType::Float64; }

/// Bits in memory: 8 for bool.
inline int bit_width(DType t) { return static_cast<int>(item_size(t)) * 8; }
/// Ones in the low `bit_width(t)` bits. A value's bits are always held zero-extended in a uint64.
inline std::uint64_t bit_mask(DType t) { return ~std::uint64_t{0} >> (64 - bit_width(t)); }

DType integer_dtype(int bits, bool is_signed);
inline DType unsigned_twin(DType t) { return integer_dtype(bit_width(t), false); }

/// The bits of the least and greatest values: the infinities, where the type has them.
std::uint64_t lowest_bits(DType t);
std::uint64_t highest_bits(DType t);

}  // namespace samebits
