#pragma once

#include "device/backend.h"

namespace samebits::probe {

/// Multiplies two matrices with the target's MatrixDot or TileDot, after an asynchronous copy of one of them.
class MatrixTrial {
 public:
  MatrixTrial(const Target& target, bool uses_tile_dot);

  [[nodiscard]] const std::string& text() const { return source_.text; }
  [[nodiscard]] const Source& source() const { return source_; }
  /// False if the kernel does not compile, or a sum is wrong.
  [[nodiscard]] bool passes(device::Backend& backend) const;

 private:
  Source source_;
};

}  // namespace samebits::probe
