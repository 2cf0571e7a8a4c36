#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "core/fail.h"

namespace samebits {

inline std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum))
    fail<ValueError>("a size or integer overflows 64 bits: ", a, " + ", b);
  return sum;
}

inline std::int64_t checked_subtract(std::int64_t a, std::int64_t b) {
  std::int64_t difference = 0;
  if (__builtin_sub_overflow(a, b, &difference))
    fail<ValueError>("a size or integer overflows 64 bits: ", a, " - ", b);
  return difference;
}

inline std::int64_t checked_multiply(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    fail<ValueError>("a size or integer overflows 64 bits: ", a, " * ", b);
  }
  return product;
}

// The divisor is positive.
template <class Integer = std::int64_t>
constexpr Integer divide_down(std::type_identity_t<Integer> a, std::type_identity_t<Integer> b) {
  return a / b - (a % b < 0 ? 1 : 0);
}
constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }

constexpr int power_of_two_above(int n) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(n))); }
constexpr int power_of_two_below(int n) { return static_cast<int>(std::bit_floor(static_cast<unsigned>(n))); }
/// Of a power of two.
constexpr int exponent_of(std::int64_t n) { return std::countr_zero(static_cast<std::uint64_t>(n)); }

}  // namespace samebits
