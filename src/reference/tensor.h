#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "reference/interpreter.h"

namespace samebits::reference {

using Sizes = std::vector<std::int64_t>;

std::int64_t element_count(std::span<const std::int64_t> shape);
Sizes row_major_strides(std::span<const std::int64_t> shape);

/// Filled with zeros. Throws OutOfMemoryError.
Tensor allocate(DType dtype, std::span<const std::int64_t> shape);

// Consecutive elements from row-major position `first` on, as zero-extended bits.
void load(const Tensor& tensor, std::int64_t first, std::span<std::uint64_t> elements);
void store(std::span<const std::uint64_t> elements, Tensor& tensor, std::int64_t first);

// Along the last axis, as graph::Reduce and graph::Scan define them.
Tensor reduce(Op op, const Tensor& x);
Tensor scan(const Tensor& x);

}  // namespace samebits::reference
