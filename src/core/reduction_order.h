#pragma once

#include <bit>
#include <cstdint>

#include "core/dtypes.h"
#include "core/op.h"

namespace samebits {

/// The contract reduces a row in tiles of this many elements. See "The order of a sum" in docs/numerics.md.
inline constexpr int kTile = 1024;

/// Whether the order in which a reduction combines its elements decides the bits.
inline bool is_ordered(Op op, DType dtype) {
  return is_float(dtype) && op != Op::Minimum && op != Op::Maximum;
}

/// The value that changes no bit of what it is combined with: -0.0 for a float sum.
inline std::uint64_t identity_bits(Op op, DType dtype) {
  if (op == Op::Maximum) return lowest_bits(dtype);
  if (op == Op::Minimum) return highest_bits(dtype);
  const double identity = op == Op::Add ? -0.0 : 1.0;
  if (dtype == DType::Float32) return std::bit_cast<std::uint32_t>(static_cast<float>(identity));
  if (dtype == DType::Float64) return std::bit_cast<std::uint64_t>(identity);
  return op == Op::Add ? 0 : 1;
}

}  // namespace samebits
