#pragma once

#include "device/backend.h"

namespace samebits::probe {

/// Runs every shuffle and a ballot. WebGPU does not promise that a subgroup's threads are neighbours.
class WarpTrial {
 public:
  explicit WarpTrial(const Target& target);

  [[nodiscard]] const std::string& text() const { return source_.text; }
  /// False if the kernel does not compile, or a value comes from the wrong thread.
  [[nodiscard]] bool passes(device::Backend& backend) const;

 private:
  Source source_;
};

}  // namespace samebits::probe
