#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/op.h"
#include "samebits/ops/indexing.h"

namespace samebits::ops {

/// For an array on whose elements the shape of the caller's result depends. A traced value is a TraceError.
void require_elements(std::string_view caller, const Array& x);

bool has_mask(const std::vector<Index>& items);

/// The same indexing with integer arrays in place of masks.
struct Unmasked {
  Unmasked(const Array& x, const std::vector<Index>& masked);

  /// `x`, with an axis of size 1 for each 0-d mask to index.
  Array array;
  std::vector<Index> items;
};

/// A scatter as a `where`, which never reads the mask and so works in a trace. Absent unless the index's only
/// array is a mask, and all that it picks get the same value.
std::optional<Array> scatter_by_where(std::optional<Op> op, const Array& x, const std::vector<Index>& items,
                                      const Operand& value);

}  // namespace samebits::ops
