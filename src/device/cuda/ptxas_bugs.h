#pragma once

#include <string_view>

namespace samebits::device::cuda {

/// Whether this PTX selects between the constants -0.0 and 1.0 or -1.0. When it optimises, ptxas 13.0 takes
/// that for a condition converted to a float, which gives +0.0. The source cannot avoid it, since NVVM folds
/// such selects together from many things, as from the negation of a converted bool.
bool selects_negative_zero_or_one(std::string_view ptx);

}  // namespace samebits::device::cuda
