#pragma once

#include "samebits/array.h"

namespace samebits::ops {

/// The float32 noise that `random::categorical` adds to the logits at these row-major positions. The keys are
/// valid, and their batch broadcasts with the leading axes of `positions`.
Array gumbel_noise(const Array& key, const Array& positions);

}  // namespace samebits::ops
