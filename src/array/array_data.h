#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "core/access.h"
#include "registry/devices.h"
#include "samebits/array.h"
#include "symbolic/number.h"

namespace samebits::array {

using Extents = std::vector<std::int64_t>;

/// An array's dtype, shape and strides. Shared, so that a cached call need not build it again.
struct Geometry {
  DType dtype = DType::Float32;
  Shape shape{};

  // Only for an array that has elements.
  Extents extents{};
  Extents strides{};
  std::int64_t count = 0;
  bool is_contiguous = true;
  /// The least and greatest element offsets from element (0, ..., 0).
  std::int64_t lowest = 0;
  std::int64_t highest = -1;

  /// Checks the rank and the sizes. Empty strides mean row-major.
  static std::shared_ptr<const Geometry> make(DType dtype, Extents extents, Extents strides = {});

  [[nodiscard]] std::size_t byte_count() const { return count * item_size(dtype); }
  /// Whether some elements may share memory.
  [[nodiscard]] bool may_overlap_itself() const;
};

void check_rank(std::size_t rank);
Extents extents_of(const Shape& shape);

}  // namespace samebits::array

namespace samebits::detail {

struct ArrayData {
  std::shared_ptr<const array::Geometry> geometry{};
  DeviceState* device = nullptr;
  /// False if it was made without a device, and so goes along to that of the arrays it meets.
  bool is_placed = true;

  // An array with elements.
  std::shared_ptr<device::Storage> storage{};
  std::int64_t offset = 0;  ///< in elements
  bool is_read_only = false;
  // See array/donation.h.
  std::optional<std::uint64_t> generation{};  ///< of the storage, when the elements were made
  mutable bool was_donated = false;

  // A traced value.
  std::uint64_t trace = 0;
  std::int32_t node = 0;  ///< a graph::NodeId

  /// The address of element (0, ..., 0).
  [[nodiscard]] std::byte* first() const {
    return storage->address + offset * static_cast<std::int64_t>(item_size(geometry->dtype));
  }
};

inline Array Access::array(ArrayData data) {
  if (data.storage && !data.generation) data.generation = data.storage->generation;
  return Array(std::make_shared<const ArrayData>(std::move(data)));
}

/// The symbolic part of a Dim or a Scalar.
struct TracedNumber {
  symbolic::Number number;
  std::uint64_t trace;
};

}  // namespace samebits::detail
