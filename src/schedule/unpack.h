#pragma once

#include "core/quantization.h"
#include "kernel/builder.h"

/// From the stored words of quantised weights (see core/quantization.h) to the operands of integer dots. A
/// value's lanes are neighbouring rows of a panel.
namespace samebits::schedule {

/// The codes of quad `4 * half + place` of a chunk, as the bytes of a uint32. The zero point is still in
/// them. `low` and `high` are the words that hold that quad; `high` is no value if the format has no high
/// bits.
kernel::Value unpack_quad(kernel::Builder& builder, const quantization::Format& format, kernel::Value low,
                          kernel::Value high, int half, kernel::Value place);

/// A stored d or m as float32, or 0 if it is below kLeastScale.
kernel::Value unpack_scale(kernel::Builder& builder, kernel::Value stored);

}  // namespace samebits::schedule
