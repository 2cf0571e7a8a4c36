#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "core/dtypes.h"
#include "core/op.h"

/// Elementwise operations on short runs of elements, so that the operation and its types are looked up once
/// for many. Each element is held as zero-extended bits.
namespace samebits::host {

inline constexpr std::size_t kMaxLanes = 512;

using Lanes = std::array<std::uint64_t, kMaxLanes>;
/// Each has as many elements as the result, and may be the result. Those beyond the arity are not read.
using Arguments = std::array<const std::uint64_t*, 3>;

void evaluate_lanes(Op op, DType operand, DType result, const Arguments& arguments,
                    std::span<std::uint64_t> results);

// Its three parts.
void evaluate_integers(Op op, DType operand, const Arguments& arguments, std::span<std::uint64_t> results);
void evaluate_floats(Op op, DType operand, const Arguments& arguments, std::span<std::uint64_t> results);
void cast_lanes(DType from, DType to, const std::uint64_t* source, std::span<std::uint64_t> results);

std::uint64_t saturating_cast(std::uint64_t bits, DType from, DType to);

inline std::int64_t sign_extend(std::uint64_t bits, int width) {
  return static_cast<std::int64_t>(bits << (64 - width)) >> (64 - width);
}

template <class Float>
using BitsOf = std::conditional_t<sizeof(Float) == 4, std::uint32_t, std::uint64_t>;

template <class Float>
Float to_float(std::uint64_t bits) {
  return std::bit_cast<Float>(static_cast<BitsOf<Float>>(bits));
}

inline std::uint64_t to_bits(float value) { return std::bit_cast<std::uint32_t>(value); }
inline std::uint64_t to_bits(double value) { return std::bit_cast<std::uint64_t>(value); }
inline std::uint64_t to_bits(bool value) { return value ? 1 : 0; }

}  // namespace samebits::host
