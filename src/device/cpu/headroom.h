#pragma once

#include <cstddef>

// LLVM ends the process when an allocation or a mapping fails. So the system is asked for more than LLVM will
// need before it is entered, while a refusal can still be an OutOfMemoryError.
namespace samebits::device::cpu {

/// Checks for room for this many bytes, besides those of the other Headrooms that are alive.
class Headroom {
 public:
  explicit Headroom(std::size_t bytes);
  ~Headroom();
  Headroom(const Headroom&) = delete;
  Headroom& operator=(const Headroom&) = delete;

 private:
  std::size_t bytes_;
};

/// Checks that the process may make some hundreds more mappings. It takes as many system calls.
void require_spare_mappings(std::size_t loaded_kernels);

}  // namespace samebits::device::cpu
