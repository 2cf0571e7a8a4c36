#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "samebits/dtype.h"
#include "samebits/export.h"

namespace samebits {

/// What `astype` gives, for elements in the host's memory. It involves no device and no trace, so it suits
/// literals: doubles can become bfloat16 for a device that has no float64.
SAMEBITS_API std::vector<std::byte> cast_elements(std::span<const std::byte> elements, DType from, DType to);

}  // namespace samebits
