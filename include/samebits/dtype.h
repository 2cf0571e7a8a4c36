#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "samebits/export.h"

namespace samebits {

enum class DType : std::uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Float8E4M3FN,
  Float8E5M2,
};

/// NumPy's spelling, such as "bfloat16".
SAMEBITS_API std::string_view name(DType dtype);
SAMEBITS_API DType dtype_named(std::string_view name);
SAMEBITS_API std::size_t item_size(DType dtype);

/// The type in which arrays of these two types meet. Throws TypeError if there is none.
SAMEBITS_API DType result_type(DType a, DType b);

// Host elements of the float types that C++20 lacks. They hold bits; `astype` converts. Their names
// differ from DType's, so that `using enum DType` clashes with none.
struct F16 {
  std::uint16_t bits;
};
struct BF16 {
  std::uint16_t bits;
};
struct F8E4M3FN {
  std::uint8_t bits;
};
struct F8E5M2 {
  std::uint8_t bits;
};

/// The dtype of the host element type `T`.
template <class T>
inline constexpr DType dtype_of = [] {
  using std::is_same_v;
  if constexpr (is_same_v<T, bool>) {
    return DType::Bool;
  } else if constexpr (std::integral<T>) {
    constexpr DType smallest = std::is_signed_v<T> ? DType::Int8 : DType::UInt8;
    constexpr int doublings = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    return static_cast<DType>(static_cast<int>(smallest) + doublings);
  } else if constexpr (is_same_v<T, float>) {
    return DType::Float32;
  } else if constexpr (is_same_v<T, double>) {
    return DType::Float64;
  } else if constexpr (is_same_v<T, F16>) {
    return DType::Float16;
  } else if constexpr (is_same_v<T, BF16>) {
    return DType::BFloat16;
  } else if constexpr (is_same_v<T, F8E4M3FN>) {
    return DType::Float8E4M3FN;
  } else {
    static_assert(is_same_v<T, F8E5M2>, "this C++ type has no samebits dtype");
    return DType::Float8E5M2;
  }
}();

}  // namespace samebits
