#pragma once

#include <array>

#include "samebits/array.h"

namespace samebits::ops {

/// Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"), on uint32 words that
/// broadcast.
std::array<Array, 4> philox(std::array<Array, 4> counter, std::array<Array, 2> key);

}  // namespace samebits::ops
