#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

namespace samebits::device {

/// What a GPU's pool allocates for a request. There are eight sizes for each doubling, so that similar
/// requests share blocks and at most an eighth is wasted.
inline std::size_t size_class(std::size_t size) {
  constexpr std::size_t kLeast = 512;
  if (size <= kLeast) return kLeast;
  const std::size_t step = std::max(kLeast, std::bit_floor(size) / 8);
  // A size so large that this wraps is left for the driver to refuse.
  return std::max(size, (size + step - 1) & ~(step - 1));
}

}  // namespace samebits::device
