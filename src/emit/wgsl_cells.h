#pragma once

#include <string>
#include <vector>

#include "kernel/ir.h"

namespace samebits::emit {

/// A memory as a WGSL array. WGSL's narrowest cell has 32 bits, so several small elements share one. The
/// array holds vectors of cells where that lets an access move them together.
struct Cells {
  std::string name;
  DType dtype = DType::UInt32;
  int element_bits = 32;
  int elements_per_cell = 1;
  int cells_per_vector = 1;
  /// Threads that store to parts of one cell need atomics, and WGSL then allows no other access.
  bool is_atomic = false;
  bool is_loaded = false;
  bool is_stored = false;

  [[nodiscard]] int elements_per_vector() const { return elements_per_cell * cells_per_vector; }
  /// That of the array's items.
  [[nodiscard]] std::string type() const;
  [[nodiscard]] std::string element_mask() const;
  [[nodiscard]] std::string load(const std::string& cell) const;
  [[nodiscard]] std::string store(const std::string& cell, const std::string& value) const;
};

/// One for each memory of a legalised kernel.
std::vector<Cells> lay_out_cells(const kernel::Kernel& kernel);

}  // namespace samebits::emit
