#pragma once

#include <cstdint>
#include <memory_resource>
#include <span>
#include <utility>
#include <vector>

#include "samebits/array.h"

namespace samebits::array {

/// The stretches of memory that some arrays of one device span, for finding overlaps without trying each
/// pair.
class Footprints {
 public:
  Footprints(std::span<const Array* const> arrays, std::pmr::memory_resource* memory);

  /// How many of the arrays may share memory with this one, which counts itself unless it is empty.
  [[nodiscard]] std::ptrdiff_t overlapping(const Array& array) const;

 private:
  /// A byte of the device's address space, or of one storage where memory has no address.
  using Position = std::pair<std::uintptr_t, std::uintptr_t>;
  static std::pair<Position, Position> ends_of(const Array& array);

  // Each sorted on its own.
  std::pmr::vector<Position> begins_;
  std::pmr::vector<Position> ends_;
};

}  // namespace samebits::array
