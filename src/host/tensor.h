#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "samebits/dtype.h"

namespace samebits::host {

using Sizes = std::vector<std::int64_t>;

/// Row-major elements on the host.
struct Tensor {
  DType dtype = DType::Float32;
  std::vector<std::int64_t> shape{};
  std::vector<std::byte> bytes{};
};

/// Copies strided host elements. `first` points at element (0, ..., 0), and strides count elements.
Tensor gather_strided(const std::byte* first, DType dtype, std::span<const std::int64_t> shape,
                      std::span<const std::int64_t> strides);
/// The reverse.
void scatter_strided(const Tensor& tensor, std::byte* first, std::span<const std::int64_t> strides);

std::int64_t element_count(std::span<const std::int64_t> shape);
Sizes row_major_strides(std::span<const std::int64_t> shape);

/// Filled with zeros. Throws OutOfMemoryError.
Tensor allocate(DType dtype, std::span<const std::int64_t> shape);

// Consecutive elements from row-major position `first` on, as zero-extended bits.
void load(const Tensor& tensor, std::int64_t first, std::span<std::uint64_t> elements);
void store(std::span<const std::uint64_t> elements, Tensor& tensor, std::int64_t first);

/// The element at this row-major position, as zero-extended bits.
inline std::uint64_t bits_at(const Tensor& tensor, std::int64_t position) {
  std::uint64_t bits = 0;
  load(tensor, position, {&bits, 1});
  return bits;
}

/// The integer at this position, as an index from the start of an axis. A negative one counts from the end.
/// Throws IndexError if it is out of range.
std::int64_t checked_index(const Tensor& indices, std::int64_t position, std::int64_t extent);

}  // namespace samebits::host
