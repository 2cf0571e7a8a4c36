#pragma once

#include <cstdint>

#include "core/dtypes.h"
#include "kernel/builder.h"

namespace samebits::kernel {

/// The number that these zero-extended bits stand for in a signed type of this width.
inline std::int64_t signed_value(std::uint64_t bits, DType dtype) {
  const int unused = 64 - bit_width(dtype);
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

/// A simpler value with the same bits as this pure instruction, if there is one. An ill-typed instruction is
/// left alone, for the verifier to find.
Value fold(Builder& builder, const Instruction& instruction);

}  // namespace samebits::kernel
