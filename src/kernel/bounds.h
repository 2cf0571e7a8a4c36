#pragma once

#include "kernel/builder.h"

namespace samebits::kernel {

/// Whether the vector number `index` lies within `size` elements. If not, the fault record says so.
Value check_bounds(Builder& builder, MemoryId fault, Value index, Value size, int lanes);

}  // namespace samebits::kernel
